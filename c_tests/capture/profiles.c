/* Saving, loading, merging and comparing profiles through the C ABI. */
#include <math.h>

#include "check.h"

static const char *const TYPES[] = {"CONV_2D", "ADD", "MUL", "SOFTMAX"};
enum { OPS = 4, RUNS = 20 };

static uint64_t tick(void *now) { return *(uint64_t *)now += 1000; }

/* Op `slow` takes twice as long as usual. */
static opmeter_profile *record(uint64_t jitter_ns, int slow) {
    uint64_t now = 0;
    opmeter_context_options options = {.struct_size = sizeof options, .timeline_capacity = 64,
                                       .now_ns = tick, .clock_data = &now};
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(&options, &context));
    opmeter_pass_start(context, "optimize");
    opmeter_span span = opmeter_event_begin(context, "load \xff\"", OPMETER_EVENT_DEFAULT, -1, -1);
    opmeter_event_end(context, span);
    opmeter_pass_end(context, "optimize");
    opmeter_event_end(context, span);
    for (int run = 0; run < RUNS; run++) {
        for (int op = 0; op < OPS; op++) {
            uint64_t ns = ((uint64_t)(OPS - op) * 10000000 + jitter_ns) * (op == slow ? 2 : 1);
            opmeter_event_add(context, TYPES[op], OPMETER_EVENT_OP, ns, op, 0);
        }
        opmeter_telemetry_report_event(context, "Invoke", 0);
    }
    opmeter_profile *profile;
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    opmeter_context_free(context);
    return profile;
}

static opmeter_buffer *render(const opmeter_profile *profile, const char *format) {
    opmeter_buffer *buffer;
    CHECK_OK(opmeter_profile_write_buffer(profile, format, NULL, &buffer));
    return buffer;
}

static void check_same_in_every_format(const opmeter_profile *a, const opmeter_profile *b) {
    static const char *const formats[] = {
        "text",         "short",      "csv",         "json",    "tflite", "tflite-short",
        "tflite-csv",   "tflite-proto", "xla-passes", "xla-profile", "capture", "chrome",
        "pprof",        "folded",     "prometheus",  "html"};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        opmeter_buffer *ours = render(a, formats[i]), *theirs = render(b, formats[i]);
        size_t size = opmeter_buffer_size(ours);
        if (size == 0 || size != opmeter_buffer_size(theirs) ||
            memcmp(opmeter_buffer_data(ours), opmeter_buffer_data(theirs), size) != 0)
            FAIL("the %s outputs differ or are empty", formats[i]);
        opmeter_buffer_free(ours);
        opmeter_buffer_free(theirs);
    }
}

static void a_loaded_capture_equals_the_live_snapshot(void) {
    opmeter_profile *live = record(0, -1), *from_file, *from_bytes;
    CHECK_OK(opmeter_profile_write(live, NULL, NULL, "live.opm"));
    CHECK_OK(opmeter_profile_load("live.opm", &from_file));
    opmeter_buffer *bytes = render(live, "capture");
    size_t size = opmeter_buffer_size(bytes);
    CHECK_OK(opmeter_profile_load_bytes(opmeter_buffer_data(bytes), size, &from_bytes));
    opmeter_buffer_free(bytes);
    check_same_in_every_format(live, from_file);
    check_same_in_every_format(live, from_bytes);
    opmeter_profile_free(live);
    opmeter_profile_free(from_file);
    opmeter_profile_free(from_bytes);
}

static void failures_name_their_cause_and_leave_the_output_alone(void) {
    const opmeter_status invalid = OPMETER_ERROR_INVALID_ARGUMENT;
    opmeter_profile *live = record(0, -1), *out = live;
    opmeter_buffer *bytes = render(live, "capture");
    size_t cut = opmeter_buffer_size(bytes) - 1;
    CHECK_EQ(opmeter_profile_load_bytes(opmeter_buffer_data(bytes), cut, &out),
             OPMETER_ERROR_INVALID_DATA);
    CHECK_CONTAINS(opmeter_last_error(), "cut short");
    CHECK_EQ(opmeter_profile_load_bytes(NULL, 0, &out), OPMETER_ERROR_INVALID_DATA);
    CHECK_EQ(opmeter_profile_load_bytes(NULL, 1, &out), invalid);
    CHECK_EQ(opmeter_profile_load("missing.opm", &out), OPMETER_ERROR_IO);
    CHECK_CONTAINS(opmeter_last_error(), "missing.opm");
    CHECK_EQ(opmeter_profile_load(".", &out), OPMETER_ERROR_IO);
    CHECK_EQ(opmeter_profile_write(live, "capture", NULL, "missing/run.opm"), OPMETER_ERROR_IO);

    const opmeter_profile *with_null[] = {live, NULL};
    CHECK_EQ(opmeter_profile_merge(with_null, 2, &out), invalid);
    CHECK_EQ(opmeter_profile_merge(with_null, 0, &out), invalid);
    CHECK(out == live);

    opmeter_diff *diff = NULL;
    opmeter_diff_options options = {.struct_size = sizeof options, .threshold = -1};
    CHECK_EQ(opmeter_diff_new(with_null, 1, with_null, 1, &options, &diff), invalid);
    options.threshold = 0;
    options.phase = 99;
    CHECK_EQ(opmeter_diff_new(with_null, 1, with_null, 1, &options, &diff), invalid);
    options.phase = 0;
    options.reserved = 1;
    CHECK_EQ(opmeter_diff_new(with_null, 1, with_null, 1, &options, &diff), invalid);
    CHECK_CONTAINS(opmeter_last_error(), "reserved");
    CHECK_EQ(opmeter_diff_new(with_null, 1, NULL, 0, NULL, &diff), invalid);
    CHECK(diff == NULL);
    opmeter_buffer_free(bytes);
    opmeter_profile_free(live);
}

static void merging_is_exact_in_any_order(void) {
    opmeter_profile *a = record(1, -1), *b = record(20, -1), *c = record(300, -1), *sum, *reversed;
    const opmeter_profile *forward[] = {a, b, c}, *backward[] = {c, b, a};
    CHECK_OK(opmeter_profile_merge(forward, 3, &sum));
    CHECK_OK(opmeter_profile_merge(backward, 3, &reversed));
    opmeter_profile_free(a);
    opmeter_profile_free(b);
    opmeter_profile_free(c);
    check_same_in_every_format(sum, reversed);

    opmeter_row row = {.struct_size = sizeof row};
    for (size_t i = 0; row.id.kind != OPMETER_EVENT_OP; i++)
        CHECK_OK(opmeter_profile_get_row(sum, i, &row));
    CHECK_EQ(row.time.count, 3 * RUNS);
    CHECK_EQ(row.time.total_ns, RUNS * (3 * 40000000LL + 321));
    CHECK_EQ(row.time.min_ns, 40000001);
    CHECK_EQ(row.time.max_ns, 40000300);
    opmeter_profile_free(sum);
    opmeter_profile_free(reversed);
}

static void a_diff_finds_the_slower_op(void) {
    opmeter_profile *profiles[6];
    for (int i = 0; i < 6; i++) profiles[i] = record((uint64_t)(i % 3) * 50000, i < 3 ? -1 : 2);
    const opmeter_profile *const *sides = (const opmeter_profile *const *)profiles;
    opmeter_diff *diff, *lenient;
    opmeter_diff_options options = {.struct_size = sizeof options, .threshold = 1.5};
    CHECK_OK(opmeter_diff_new(sides, 3, sides + 3, 3, NULL, &diff));
    CHECK_OK(opmeter_diff_new(sides, 3, sides + 3, 3, &options, &lenient));
    for (int i = 0; i < 6; i++) opmeter_profile_free(profiles[i]);

    opmeter_diff_summary summary = {.struct_size = sizeof summary};
    CHECK_OK(opmeter_diff_get_summary(lenient, &summary));
    CHECK_EQ(summary.verdict, OPMETER_VERDICT_UNCHANGED);
    CHECK_OK(opmeter_diff_get_summary(diff, &summary));
    CHECK_EQ(summary.verdict, OPMETER_VERDICT_REGRESSION);
    CHECK(summary.has_drift && summary.change_count == OPS + 2 && summary.total_count == 1);

    opmeter_change change = {.struct_size = sizeof change};
    CHECK_OK(opmeter_diff_get_change(diff, 0, &change));
    CHECK(change.id.index == 2 && change.id.op_type.size == 3);
    CHECK(memcmp(change.id.op_type.data, "MUL", 3) == 0);
    CHECK(change.verdict == OPMETER_VERDICT_REGRESSION && change.has_noise);
    CHECK(fabs(change.change - 1) < 0.02 && change.new_ns == 2 * change.base_ns);
    CHECK_OK(opmeter_diff_get_total(diff, 0, &change));
    CHECK(fabs(change.change - 0.2) < 0.02);
    CHECK_EQ(opmeter_diff_get_change(diff, summary.change_count, &change), OPMETER_ERROR_NOT_FOUND);

    opmeter_buffer *text;
    CHECK_OK(opmeter_diff_write_buffer(diff, NULL, NULL, &text));
    CHECK_CONTAINS(opmeter_buffer_data(text), "Regression");
    CHECK_EQ(opmeter_diff_write(diff, "html", NULL, "diff.html"), OPMETER_ERROR_INVALID_ARGUMENT);
    CHECK_OK(opmeter_diff_write(diff, NULL, NULL, "diff.json"));
    FILE *file = fopen("diff.json", "r");
    CHECK(file && fgetc(file) == '{' && fclose(file) == 0);
    opmeter_buffer_free(text);
    opmeter_diff_free(diff);
    opmeter_diff_free(lenient);
}

/* Each run has one op on the host, and a kernel of the same name and index on a device. */
static opmeter_profile *record_with_device(uint64_t kernel_ns) {
    uint64_t now = 0;
    opmeter_context_options options = {.struct_size = sizeof options, .now_ns = tick, .clock_data = &now};
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(&options, &context));
    opmeter_track stream = opmeter_track_begin(context, "stream", "GPU:0");
    opmeter_track_event kernel = {.struct_size = sizeof kernel, .op_type = {"MUL", 3}, .kind = OPMETER_EVENT_OP,
                                  .duration_ns = kernel_ns, .model = {"net", 3}, .variant = {"decode", 6}};
    for (int run = 0; run < RUNS; run++, kernel.start_ns += kernel_ns) {
        opmeter_span span = opmeter_run_begin_variant(context, "net", "decode", OPMETER_PHASE_STEADY);
        opmeter_event_end(context, opmeter_event_begin(context, "MUL", OPMETER_EVENT_OP, 0, 0));
        opmeter_run_end(context, span);
        opmeter_track_add(context, stream, &kernel);
    }
    opmeter_profile *profile;
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    opmeter_context_free(context);
    return profile;
}

static int is(opmeter_str text, const char *expected) {
    return text.size == strlen(expected) && memcmp(text.data, expected, text.size) == 0;
}

static void a_diff_says_which_variant_and_device_changed(void) {
    opmeter_profile *base = record_with_device(50000), *slower = record_with_device(150000);
    const opmeter_profile *sides[] = {base, slower};
    opmeter_diff *diff;
    CHECK_OK(opmeter_diff_new(sides, 1, sides + 1, 1, NULL, &diff));
    opmeter_profile_free(base);
    opmeter_profile_free(slower);

    opmeter_change change = {.struct_size = sizeof change};
    CHECK_OK(opmeter_diff_get_change(diff, 0, &change));
    CHECK(change.verdict == OPMETER_VERDICT_REGRESSION && is(change.variant, "decode") && is(change.device, "GPU:0"));
    CHECK_OK(opmeter_diff_get_change(diff, 1, &change));
    CHECK(change.verdict == OPMETER_VERDICT_UNCHANGED && is(change.variant, "decode") && is(change.device, ""));
    CHECK_OK(opmeter_diff_get_total(diff, 0, &change));
    CHECK(change.verdict == OPMETER_VERDICT_UNCHANGED && is(change.device, "") && change.new_ns < 50000);
    CHECK_OK(opmeter_diff_get_total(diff, 1, &change));
    CHECK(is(change.device, "GPU:0") && change.is_per_run && change.base_ns == 50000 && change.new_ns == 150000);
    opmeter_diff_free(diff);
}

int main(void) {
    a_loaded_capture_equals_the_live_snapshot();
    failures_name_their_cause_and_leave_the_output_alone();
    merging_is_exact_in_any_order();
    a_diff_finds_the_slower_op();
    a_diff_says_which_variant_and_device_changed();
    return 0;
}
