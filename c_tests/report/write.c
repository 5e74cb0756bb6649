/* Writing a report to a buffer, a callback and a path, with each option. */
#include <stddef.h>

#include "sample.h"

static opmeter_profile *profile;

/* The text lasts until the next call. */
static const char *report(const char *format, opmeter_format_options options) {
    static opmeter_buffer *buffer;
    opmeter_buffer_free(buffer);
    if (!options.struct_size) options.struct_size = sizeof options;
    CHECK_OK(opmeter_profile_write_buffer(profile, format, &options, &buffer));
    CHECK_EQ(strlen(opmeter_buffer_data(buffer)), opmeter_buffer_size(buffer));
    return opmeter_buffer_data(buffer);
}

#define REPORT(format, ...) report(format, (opmeter_format_options){__VA_ARGS__})

typedef struct {
    char bytes[1 << 17];
    size_t size;
} sink;

static opmeter_status collect(void *user_data, const char *bytes, size_t size) {
    sink *out = user_data;
    CHECK(out->size + size < sizeof out->bytes);
    memcpy(out->bytes + out->size, bytes, size);
    out->bytes[out->size += size] = '\0';
    return OPMETER_OK;
}

static opmeter_status refuse(void *calls, const char *bytes, size_t size) {
    (void)bytes, (void)size;
    ++*(int *)calls;
    return 42;
}

static const char *contents(const char *path) {
    static sink out;
    FILE *file = fopen(path, "rb");
    CHECK(file);
    out.bytes[fread(out.bytes, 1, sizeof out.bytes - 1, file)] = '\0';
    fclose(file);
    return out.bytes;
}

static void every_way_out_gives_the_same_bytes(void) {
    const char *formats[] = {"text", "csv", "json", "html"};
    const char *paths[] = {"run.unknown", "run.CSV", "run.json", "run.html"};
    for (int i = 0; i < 4; i++) {
        static sink out;
        out.size = 0;
        CHECK_OK(opmeter_profile_write_callback(profile, formats[i], NULL, collect, &out));
        CHECK_CONTAINS(out.bytes, "dense");
        CHECK_STREQ(REPORT(formats[i], 0), out.bytes);
        CHECK_OK(opmeter_profile_write(profile, NULL, NULL, paths[i]));
        CHECK_STREQ(contents(paths[i]), out.bytes);
    }
    CHECK_OK(opmeter_profile_write(profile, "short", NULL, "run.json"));
    CHECK_STREQ(contents("run.json"), REPORT("short", 0));
}

static void options_choose_the_rows(void) {
    CHECK_CONTAINS(REPORT("csv", .limit = 1), "\nsteady,net,op,1,,7,MATMUL,dense,1,2,4000,4000,");
    CHECK(!strstr(REPORT("csv", .limit = 1), "WHILE"));
    CHECK_CONTAINS(REPORT("csv", .limit = 1, .sort = OPMETER_SORT_TOTAL), "WHILE,1,2,4200,200,");
    CHECK_CONTAINS(REPORT("csv", .limit = 1, .sort = OPMETER_SORT_NAME), "ADD");
    CHECK_CONTAINS(REPORT("csv", .group = OPMETER_GROUP_GRAPH), "graph 0,2,4,4600,600,");
    CHECK_CONTAINS(REPORT("csv", .group = OPMETER_GROUP_LAYER), "head,head,1,2,");
    CHECK_CONTAINS(REPORT("csv", .phase = OPMETER_PHASE_WARMUP), "\nwarmup,net,op,1,,7,");
    CHECK(!strstr(REPORT("csv", .has_graph = 1, .graph = 0), "MATMUL"));
    CHECK(!strstr(REPORT("csv", .filter = str("DENSE")), "WHILE"));
    CHECK(!strstr(REPORT("csv", .kinds = OPMETER_EVENT_PASS), "WHILE"));
    CHECK_CONTAINS(REPORT("csv", .kinds = ~OPMETER_EVENT_PASS), "WHILE");
    CHECK(!strstr(REPORT("csv", .kinds = ~OPMETER_EVENT_PASS), "inline"));
    CHECK(!strstr(REPORT("csv", .model = str("")), "WHILE"));
    CHECK_CONTAINS(REPORT("csv", .model = str("")), "inline");
    CHECK(strchr(REPORT("text", .color = 1), '\033') && !strchr(REPORT("text", 0), '\033'));
    /* An older struct ends before the field. */
    size_t older = offsetof(opmeter_format_options, limit);
    CHECK_CONTAINS(REPORT("csv", .struct_size = older, .limit = 1), "WHILE");
}

static void check_refused(opmeter_status status, opmeter_status wanted, const char *cause) {
    CHECK_EQ(status, wanted);
    CHECK_CONTAINS(opmeter_last_error(), cause);
}

static void errors_name_their_cause_and_change_nothing(void) {
    const opmeter_status invalid = OPMETER_ERROR_INVALID_ARGUMENT;
    const size_t size = sizeof(opmeter_format_options);
    const struct {
        opmeter_format_options options;
        const char *cause;
    } wrong[] = {
        {{.struct_size = 3}, "struct_size"},
        {{.struct_size = size, .sort = 99}, "sort 99"},
        {{.struct_size = size, .group = 99}, "group 99"},
        {{.struct_size = size, .phase = 99}, "phase 99"},
        {{.struct_size = size, .kinds = 512}, "kind 512"},
        {{.struct_size = size, .has_graph = 1, .graph = -2}, "graph -2"},
        {{.struct_size = size, .filter = {NULL, 4}}, "filter"},
    };
    CHECK_OK(opmeter_profile_write(profile, NULL, NULL, "kept.csv"));
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        check_refused(opmeter_profile_write(profile, "text", &wrong[i].options, "kept.csv"), invalid,
                      wrong[i].cause);
    check_refused(opmeter_profile_write(profile, "yaml", NULL, "kept.csv"), invalid, "csv, json");
    CHECK_STREQ(contents("kept.csv"), REPORT("csv", 0));

    check_refused(opmeter_profile_write(profile, NULL, NULL, "no/run.txt"), OPMETER_ERROR_IO, "no/run.txt");
    check_refused(opmeter_profile_write(profile, NULL, NULL, NULL), invalid, "path");
    opmeter_buffer *buffer = NULL;
    check_refused(opmeter_profile_write_buffer(NULL, NULL, NULL, &buffer), invalid, "profile");
    check_refused(opmeter_profile_write_buffer(profile, NULL, NULL, NULL), invalid, "out");
    CHECK(!buffer && opmeter_buffer_size(NULL) == 0 && !*opmeter_buffer_data(NULL));
    check_refused(opmeter_profile_write_callback(profile, NULL, NULL, NULL, NULL), invalid, "write");
    int calls = 0;
    check_refused(opmeter_profile_write_callback(profile, "html", NULL, refuse, &calls),
                  OPMETER_ERROR_CALLBACK, "42");
    CHECK_EQ(calls, 1);
}

int main(void) {
    profile = sample_profile();
    every_way_out_gives_the_same_bytes();
    options_choose_the_rows();
    errors_name_their_cause_and_change_nothing();
    opmeter_profile_free(profile);
    return 0;
}
