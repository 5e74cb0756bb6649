/* The main function of the programs that use workload.h. An argument picks the cases that have it in their names. */
#include "workload.h"

#include "query.h"

static struct {
    const char *name;
    void (*run)(opmeter_context *);
    size_t budget;
} cases[64];
static size_t case_count;
static char *json;
static uint64_t seed;
int is_scripted;

void add_workload(const char *name, void (*run)(opmeter_context *), size_t budget) {
    CHECK(case_count < sizeof cases / sizeof *cases);
    cases[case_count].name = name;
    cases[case_count].run = run;
    cases[case_count++].budget = budget;
}

void examine(opmeter_context *context) {
    look_at(context);
    free(json);
    json = strdup(report("json"));
}

uint64_t figure(const char *path, const char *key, const char *format, ...) {
    char filter[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(filter, sizeof filter, format, arguments);
    va_end(arguments);
    return json_sum(json, path, filter, key);
}

const char *losses(void) {
    static char causes[512];
    opmeter_loss_entry loss = {.struct_size = sizeof loss};
    int size = causes[0] = 0;
    for (size_t i = 0; opmeter_profile_get_loss(snapshot, i, &loss) == OPMETER_OK; i++)
        if (!is(loss.cause, "timeline_dropped"))
            size += sprintf(causes + size, "%s%.*s", size ? " " : "", (int)loss.cause.size, loss.cause.data);
    return causes;
}

void check_paths(const char *file, int line, size_t most, size_t deepest) {
    const char *folded = report("folded");
    size_t paths = 0, frames = 1;
    for (const char *at = folded; *at; at++) {
        paths += *at == '\n';
        frames = *at == '\n' ? 1 : frames + (*at == ';');
        if (paths > most || frames > deepest)
            check_fail(file, line, "path %zu has %zu frames, in:\n%.3000s", paths, frames, folded);
    }
    if (!paths) check_fail(file, line, "there are no call paths");
}

const char *numbered(const char *stem, int number) {
    static _Thread_local char texts[4][64];
    static _Thread_local unsigned used;
    char *text = texts[used++ % 4];
    snprintf(text, sizeof *texts, "%s%d", stem, number);
    return text;
}

uint32_t random_below(uint32_t bound) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(seed >> 33) % bound;
}

opmeter_span begin_span(opmeter_context *context, const char *name) {
    return opmeter_event_begin(context, name, OPMETER_EVENT_DEFAULT, -1, -1);
}

opmeter_span begin_run(opmeter_context *context, const char *model) {
    return opmeter_run_begin(context, model, OPMETER_PHASE_STEADY);
}

void child_for(opmeter_context *context, opmeter_span parent, const char *type, int64_t index, uint64_t ns) {
    opmeter_span span = opmeter_event_begin_child(context, parent, type, OPMETER_EVENT_OP, index, 0);
    now += ns;
    opmeter_event_end(context, span);
}

void end_with_detail(opmeter_context *context, opmeter_span span, const char *detail) {
    opmeter_event_details details = {.struct_size = sizeof details, .detail = {detail, strlen(detail)}};
    opmeter_event_end_with(context, span, &details);
}

static void expect_the_same_from_a_capture(void) {
    opmeter_buffer *capture, *again;
    opmeter_profile *loaded;
    CHECK_OK(opmeter_profile_write_buffer(snapshot, "capture", NULL, &capture));
    CHECK_OK(opmeter_profile_load_bytes(opmeter_buffer_data(capture), opmeter_buffer_size(capture), &loaded));
    CHECK_OK(opmeter_profile_write_buffer(loaded, "json", NULL, &again));
    const char *read_back = opmeter_buffer_data(again);
    size_t same = 0;
    while (json[same] && json[same] == read_back[same]) same++;
    if (json[same] != read_back[same])
        FAIL("a capture turns\n%.200s\ninto\n%.200s", json + same, read_back + same);
    opmeter_buffer_free(again);
    opmeter_profile_free(loaded);
    opmeter_buffer_free(capture);
}

typedef enum { SCRIPTED, REAL, LIVE } way;
static const char *const ways[] = {"on the scripted clock", "on the real clock", "with a live file"};
#ifdef __linux__
static const way last_way = LIVE;
#else
static const way last_way = REAL;
#endif

static void run_case(size_t index, way how) {
    fprintf(stderr, "%s, %s\n", cases[index].name, ways[how]);
    is_scripted = how == SCRIPTED;
    now = seed = 1000;
    char live_path[256];
    snprintf(live_path, sizeof live_path, "%s.live", cases[index].name);
    opmeter_context_options options = {
        .struct_size = sizeof options, .memory_budget = cases[index].budget, .live_path = how == LIVE ? live_path : NULL};
    opmeter_context *context;
    if (is_scripted) context = scripted_context(options);
    else CHECK_OK(opmeter_context_new(&options, &context));
    cases[index].run(context);
    CHECK(snapshot);
    expect_the_same_from_a_capture();
    look_at(NULL);
    opmeter_context_free(context);
    if (how == LIVE) CHECK_EQ(remove(live_path), 0);
}

int main(int argc, char **argv) {
    size_t chosen = 0;
    for (size_t i = 0; i < case_count; i++) {
        if (argc > 1 && !strstr(cases[i].name, argv[1])) continue;
        for (way how = SCRIPTED; how <= last_way; how++) run_case(i, how);
        chosen++;
    }
    free(json);
    return chosen == 0;
}
