/* Calls every function with good arguments, then with each one spoiled. arguments.py writes the calls. */
#include "check.h"

typedef struct TfLiteDelegate TfLiteDelegate;
typedef struct TfLiteTelemetryProfilerStruct TfLiteTelemetryProfilerStruct;

enum { SLOTS = 3 };
static const char HLO[] = "HloModule m\nENTRY e {\n  p = f32[2] parameter(0)\n  ROOT n = f32[2] negate(p)\n}\n";
static const char COSTS[] = "op_cost_map { key: 0 value: 1 }";
static const size_t op_counts[] = {1};
static const int64_t slot_cycles[SLOTS] = {9, 8, 7};
static const uint64_t slot_calls[SLOTS] = {0, 1, 0};
static const opmeter_pair pair = {{"x", 1}, {"x", 1}};

/* One of each object, with something in each table, and "x" for every name. */
static struct {
    opmeter_context *context, *receiver;
    opmeter_thread *thread;
    opmeter_span span;
    opmeter_track track;
    opmeter_event_id id;
    opmeter_listener_id listener;
    opmeter_profile *profile;
    opmeter_buffer *buffer;
    opmeter_diff *diff;
    opmeter_module *module;
    opmeter_cost_map *cost_map;
    opmeter_analysis *analysis;
    opmeter_counter_layout *counter_layout;
    opmeter_summary *summary;
    TfLiteDelegate *tflite_delegate;
} f;

static opmeter_status discard(void *data, const char *bytes, size_t size) {
    (void)data, (void)bytes, (void)size;
    return OPMETER_OK;
}

static opmeter_status visit(void *data, int64_t op_index, int64_t graph_index, const opmeter_module_op *op,
                            const opmeter_module_graph *graph) {
    (void)data, (void)graph_index, (void)graph, (void)op_index, (void)op;
    return OPMETER_OK;
}

static opmeter_status find_key(void *data, int64_t op, int64_t graph, opmeter_str name, int64_t *key) {
    (void)data, (void)graph, (void)name;
    *key = op;
    return OPMETER_OK;
}

static opmeter_status heuristic(void *data, const opmeter_module_op *op, uint64_t default_size, uint64_t *cost) {
    (void)data, (void)op;
    *cost = default_size;
    return OPMETER_OK;
}

static opmeter_status analytic(void *data, const opmeter_module_op *op, opmeter_estimate *estimate) {
    (void)data, (void)op, (void)estimate;
    return OPMETER_OK;
}

static void make_context(void) {
    opmeter_context_options options = {.struct_size = sizeof options, .timeline_capacity = 16};
    CHECK_OK(opmeter_context_new(&options, &f.context));
    CHECK_OK(opmeter_context_new(&options, &f.receiver));
    CHECK_OK(opmeter_event_register(f.context, "x", OPMETER_EVENT_OP, 0, 0, &f.id));
    opmeter_listener listener = {.struct_size = sizeof listener};
    CHECK_OK(opmeter_context_add_listener(f.context, &listener, &f.listener));
    f.thread = opmeter_context_thread(f.context);
    opmeter_span run = opmeter_run_begin(f.context, "x", OPMETER_PHASE_STEADY);
    opmeter_event_details details = {.struct_size = sizeof details, .detail = {"x", 1}};
    opmeter_event_add_with(f.context, "x", OPMETER_EVENT_OP, 1000, 0, 0, &details);
    opmeter_telemetry_report_event(f.context, "x", OPMETER_CODE_OK);
    opmeter_telemetry_report_setting_pairs(f.context, "x", 0, &pair, 1);
    opmeter_run_end(f.context, run);
    f.span = opmeter_thread_begin(f.thread, f.id);
    f.track = opmeter_track_begin(f.context, "x", NULL);
}

static void make_fixture(void) {
    make_context();
    opmeter_counter_layout_info info = {sizeof info, {"x", 1}, 1, op_counts, 1, &pair.key, 1};
    CHECK_OK(opmeter_counter_layout_new(&info, &f.counter_layout));
    CHECK_OK(opmeter_context_add_counters(f.context, f.counter_layout, slot_cycles, slot_calls, SLOTS));
    CHECK_OK(opmeter_context_snapshot(f.context, &f.profile));
    CHECK_OK(opmeter_profile_write_buffer(f.profile, "capture", NULL, &f.buffer));
    const opmeter_profile *profile = f.profile;
    CHECK_OK(opmeter_diff_new(&profile, 1, &profile, 1, NULL, &f.diff));
    CHECK_OK(opmeter_module_parse_hlo(HLO, strlen(HLO), &f.module));
    CHECK_OK(opmeter_cost_map_parse(COSTS, strlen(COSTS), 1, &f.cost_map));
    opmeter_analysis_options both = {sizeof both, .cost_models = OPMETER_ANALYSIS_HEURISTIC | OPMETER_ANALYSIS_ANALYTIC};
    CHECK_OK(opmeter_analysis_new(&both, &f.analysis));
    CHECK_OK(opmeter_analysis_run(f.analysis, f.module, NULL));
#ifndef _WIN32
    CHECK_OK(opmeter_tflite_delegate_new(f.receiver, NULL, &f.tflite_delegate));
#endif
}

static void end_case(void) {
    opmeter_tflite_delegate_free(f.tflite_delegate);
    opmeter_analysis_free(f.analysis);
    opmeter_cost_map_free(f.cost_map);
    opmeter_module_free(f.module);
    opmeter_diff_free(f.diff);
    opmeter_buffer_free(f.buffer);
    opmeter_profile_free(f.profile);
    opmeter_counter_layout_free(f.counter_layout);
    opmeter_context_free(f.context);
    opmeter_context_free(f.receiver);
}

static char current[256];
static int case_count, failures;

static void begin_case(const char *function, const char *fault) {
    snprintf(current, sizeof current, "%s {%s}", function, fault);
    /* Whatever crashes is the file's only line. */
    FILE *trail = fopen("last_case.txt", "w");
    CHECK(trail && fputs(current, trail) >= 0 && fclose(trail) == 0);
    case_count++;
    make_fixture();
}

/* An allowed NULL may change what the call is about, as with a model that the profile lacks. */
typedef enum { SUCCEEDS, IS_ALLOWED, IS_REFUSED } outcome;

static void expect(outcome wanted, opmeter_status status) {
#ifdef _WIN32
    if (wanted != IS_REFUSED && strstr(current, "tflite_delegate_new") && status == OPMETER_ERROR_UNSUPPORTED) return;
#endif
    if (wanted == IS_REFUSED ? status == OPMETER_ERROR_INVALID_ARGUMENT && *opmeter_last_error()
                             : status == OPMETER_OK || (wanted == IS_ALLOWED && status == OPMETER_ERROR_NOT_FOUND))
        return;
    printf("%s gave status %u: %s\n", current, status, status ? opmeter_last_error() : "");
    failures++;
}

/* A summary only exists inside a formatter's callback, so all the cases run in one. */
static opmeter_status run_cases(void *unused, opmeter_summary *lent) {
    (void)unused;
    f.summary = lent;
#include "bad_calls.inc"
    return OPMETER_OK;
}

/* The two exports that the header does not declare. The ABI check allows no others. */
TfLiteDelegate *tflite_plugin_create_delegate(const char *const *keys, const char *const *values, size_t count,
                                              void (*report_error)(const char *));
void tflite_plugin_destroy_delegate(TfLiteDelegate *delegate);

static void plugin_entry_points(void) {
    const char *key = "model", *null = NULL;
    CHECK(!tflite_plugin_create_delegate(NULL, &key, 1, NULL));
    CHECK(!tflite_plugin_create_delegate(&key, NULL, 1, NULL));
    CHECK(!tflite_plugin_create_delegate(&null, &key, 1, NULL));
    CHECK(!tflite_plugin_create_delegate(&key, &null, 1, NULL));
    tflite_plugin_destroy_delegate(NULL);
}

static void put(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

int main(void) {
    /* These say where a NULL path leads. */
    CHECK(!setenv("OPMETER_OUTPUT", "written", 1) && !setenv("TF_TFRT_MEASURED_COST_PATH", "costs.txt", 1));
    put("module.hlo", HLO);
    put("costs.txt", COSTS);
    make_fixture();
    opmeter_profile *profile = f.profile;
    f.profile = NULL;
    end_case();
    CHECK_OK(opmeter_profile_write(profile, NULL, NULL, "profile.opm"));
    opmeter_formatter formatter = {.struct_size = sizeof formatter, .write_output = run_cases};
    opmeter_format_options options = {.struct_size = sizeof options, .formatter = &formatter};
    opmeter_profile_write_callback(profile, "tflite", &options, discard, NULL);
    opmeter_profile_free(profile);
    plugin_entry_points();
    printf("%d calls\n", case_count);
    CHECK(case_count > 500);
    CHECK_EQ(failures, 0);
}
