/* Cycle counters, extra metrics and peaks, through the C ABI. */
#include <math.h>
#include <opmeter.h>
#include <pthread.h>

#include "check.h"

#define STR(text) {text, sizeof text - 1}

/* Graph 0 is a loop body with one dot. Graph 1, the entry, has a parameter and the loop. */
enum { SLOTS = 6, THREADS = 4, RUNS_A_THREAD = 50 };
static const size_t op_counts[] = {1, 2};
static const opmeter_str metric_names[] = {STR("spills")};
static const int64_t one_run[SLOTS] = {8100, 8000, 10000, 0, 9000, 3};
static const uint64_t calls[SLOTS] = {0, 4, 0, 0, 1, 0};

static opmeter_context *context;
static opmeter_counter_layout *layout;

static opmeter_counter_layout_info layout_info(double clock_ghz) {
  return (opmeter_counter_layout_info){.struct_size = sizeof(opmeter_counter_layout_info),
                                       .clock_ghz = clock_ghz,
                                       .op_counts = op_counts,
                                       .graph_count = 2,
                                       .metric_names = metric_names,
                                       .metric_count = 1};
}

static void describe(void) {
  static const int64_t body[] = {0};
  opmeter_graph_info entry = {.struct_size = sizeof entry, .graph_index = 1, .name = STR("main"), .is_entry = 1};
  opmeter_op_info dot = {.struct_size = sizeof dot, .op_type = STR("dot"), .name = STR("dot.1"),
                         .category = STR("matmul"),
                         .given = OPMETER_GIVEN_FLOPS | OPMETER_GIVEN_BYTES, .flops = 5000, .bytes = 100};
  opmeter_op_info loop = {.struct_size = sizeof loop, .graph_index = 1, .op_index = 1, .category = STR("while"),
                          .called_graphs = body, .called_graph_count = 1};
  CHECK_OK(opmeter_context_describe_graph(context, &entry));
  CHECK_OK(opmeter_context_describe_op(context, &dot));
  CHECK_OK(opmeter_context_describe_op(context, &loop));
}

static opmeter_profile *snapshot(void) {
  opmeter_profile *profile;
  CHECK_OK(opmeter_context_snapshot(context, &profile));
  return profile;
}

/* Lasts until the next call. */
static const char *report(const opmeter_profile *profile, const char *format, const opmeter_format_options *options) {
  static char text[1 << 16];
  opmeter_buffer *buffer;
  CHECK_OK(opmeter_profile_write_buffer(profile, format, options, &buffer));
  snprintf(text, sizeof text, "%s", opmeter_buffer_data(buffer));
  opmeter_buffer_free(buffer);
  return text;
}

static int64_t cycles(const opmeter_profile *profile, int64_t op_index, int64_t graph_index) {
  int64_t found;
  CHECK_OK(opmeter_profile_cycles(profile, NULL, op_index, graph_index, &found));
  return found;
}

static void *add_runs(void *unused) {
  for (int i = 0; i < RUNS_A_THREAD; i++) CHECK_OK(opmeter_context_add_counters(context, layout, one_run, calls, SLOTS));
  return unused;
}

static void runs_accumulate_and_survive_a_capture(void) {
  enum { RUNS = THREADS * RUNS_A_THREAD };
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&threads[i], NULL, add_runs, NULL), 0);
  for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_join(threads[i], NULL), 0);
  opmeter_peaks peaks = {.struct_size = sizeof peaks, .flops_per_second = 1e10, .bytes_per_second = 1e10};
  CHECK_OK(opmeter_context_set_peaks(context, &peaks));
  opmeter_profile *profile = snapshot();
  CHECK_OK(opmeter_profile_write(profile, "capture", NULL, "counters.opm"));
  opmeter_profile_free(profile);
  CHECK_OK(opmeter_profile_load("counters.opm", &profile));

  int64_t spills;
  CHECK_OK(opmeter_profile_extra_metric(profile, NULL, "spills", &spills));
  CHECK_EQ(spills, 3 * RUNS);
  CHECK_EQ(cycles(profile, 0, 0), 8000 * RUNS);
  CHECK_EQ(cycles(profile, 0, 1), 0);
  CHECK_EQ(cycles(profile, -1, 1), 10000 * RUNS);

  size_t row_count;
  CHECK_OK(opmeter_profile_count(profile, OPMETER_TABLE_ROWS, &row_count));
  CHECK_EQ(row_count, 2);
  opmeter_row dot = {.struct_size = sizeof dot}, loop = dot;
  CHECK_OK(opmeter_profile_get_row(profile, 0, &dot));
  CHECK_OK(opmeter_profile_get_row(profile, 1, &loop));
  CHECK(dot.id.op_type.size == 3 && !memcmp(dot.id.op_type.data, "dot", 3));
  CHECK(loop.id.op_type.size == 5 && !memcmp(loop.id.op_type.data, "while", 5));
  CHECK_EQ(dot.time.count, 4 * RUNS);
  CHECK_EQ(dot.self_ns, 4000 * RUNS);
  CHECK_EQ(loop.time.total_ns, 4500 * RUNS);
  CHECK_EQ(loop.self_ns, 500 * RUNS);

  /* Each of the dot's calls does 5,000 FLOPs in a microsecond, half of the peak. */
  CHECK_CONTAINS(report(profile, "text", NULL), "50.0%  compute");
  const char *module = report(profile, "xla-profile", NULL);
  CHECK_CONTAINS(module, "Extra metric spills: 600\nExecution profile for graph 0: (810 us @ f_nom)\n");
  CHECK_CONTAINS(module, "800.0 usec (       400.0 optimal) ::        5.00GFLOP/s");
  opmeter_format_options alone = {.struct_size = sizeof alone, .has_graph = 1, .graph = 1};
  const char *entry = report(profile, "xla-profile", &alone);
  CHECK(strstr(entry, "Execution profile for main: (1 ms @ f_nom)\n") == entry && !strstr(entry, "dot.1"));
  alone.graph = 2;
  CHECK_EQ(opmeter_profile_write(profile, "xla-profile", &alone, "-"), OPMETER_ERROR_NOT_FOUND);
  opmeter_profile_free(profile);
}

static void mistakes_are_refused_and_change_nothing(void) {
  opmeter_profile *before = snapshot();
  size_t slot = 99;
  CHECK_EQ(opmeter_counter_layout_slot(layout, 1, 0, &slot), OPMETER_ERROR_NOT_FOUND);
  CHECK_EQ(opmeter_counter_layout_slot(layout, 0, 2, &slot), OPMETER_ERROR_NOT_FOUND);
  CHECK_EQ(opmeter_counter_layout_metric_slot(layout, "absent", &slot), OPMETER_ERROR_NOT_FOUND);
  CHECK_EQ(slot, 99);
  int64_t value;
  CHECK_EQ(opmeter_profile_cycles(before, "other model", 0, 0, &value), OPMETER_ERROR_NOT_FOUND);
  CHECK_EQ(opmeter_profile_extra_metric(before, NULL, "absent", &value), OPMETER_ERROR_NOT_FOUND);
  CHECK_EQ(opmeter_context_add_counters(context, layout, one_run, NULL, SLOTS - 1), OPMETER_ERROR_INVALID_ARGUMENT);
  CHECK_CONTAINS(opmeter_last_error(), "the layout has 6 slots");
  opmeter_peaks peaks = {.struct_size = sizeof peaks, .bytes_per_second = -1};
  CHECK_EQ(opmeter_context_set_peaks(context, &peaks), OPMETER_ERROR_INVALID_ARGUMENT);

  opmeter_counter_layout *other;
  const double clocks[] = {0, -1, 1e-10, NAN, INFINITY};
  for (size_t i = 0; i < sizeof clocks / sizeof clocks[0]; i++) {
    opmeter_counter_layout_info info = layout_info(clocks[i]);
    CHECK_EQ(opmeter_counter_layout_new(&info, &other), OPMETER_ERROR_INVALID_ARGUMENT);
  }
  opmeter_counter_layout_info info = layout_info(3);
  CHECK_OK(opmeter_counter_layout_new(&info, &other));
  CHECK_EQ(opmeter_context_add_counters(context, other, one_run, NULL, SLOTS), OPMETER_ERROR_INVALID_ARGUMENT);
  CHECK_CONTAINS(opmeter_last_error(), "2 GHz");
  opmeter_counter_layout_free(other);
  const size_t endless[] = {SIZE_MAX, SIZE_MAX};
  info.op_counts = endless;
  CHECK_EQ(opmeter_counter_layout_new(&info, &other), OPMETER_ERROR_LIMIT);

  opmeter_context_stop(context);
  CHECK_OK(opmeter_context_add_counters(context, layout, one_run, NULL, SLOTS));
  opmeter_context_start(context);
  opmeter_profile *after = snapshot();
  CHECK_EQ(cycles(after, 0, 0), cycles(before, 0, 0));
  opmeter_profile_free(before);
  opmeter_profile_free(after);
}

static void after_a_reset_events_take_the_place_of_counters(void) {
  opmeter_context_reset(context);
  opmeter_event_add(context, "dot", OPMETER_EVENT_OP, 2500, 0, 0);
  CHECK_OK(opmeter_context_set_graph_cycles(context, NULL, 0, 1));
  CHECK_OK(opmeter_context_set_graph_cycles(context, NULL, 0, 10000));
  CHECK_OK(opmeter_context_set_extra_metric(context, NULL, "batch", -8));
  opmeter_profile *profile = snapshot();
  CHECK_EQ(cycles(profile, 0, 0), 2500);
  const char *text = report(profile, "xla-profile", NULL);
  CHECK_CONTAINS(text, "Extra metric batch: -8\nExecution profile for graph 0: (10 us @ f_nom)\n");
  CHECK_CONTAINS(text, "2500 cycles (25.00% 25Σ)");
  CHECK(!strstr(text, "spills") && !strstr(text, "main"));
  opmeter_profile_free(profile);
}

static void an_analysed_module_gives_counters_their_types_costs_and_callees(void) {
  const char *hlo =
      "HloModule m\n"
      "answer { ROOT i = f32[1000] iota(), iota_dimension=0 }\n"
      "ENTRY main { p = f32[] parameter(0)\n ROOT c = f32[1000] call(), to_apply=answer }\n";
  opmeter_module *module;
  opmeter_analysis *analysis;
  CHECK_OK(opmeter_module_parse_hlo(hlo, strlen(hlo), &module));
  CHECK_OK(opmeter_analysis_new(NULL, &analysis));
  CHECK_OK(opmeter_analysis_run(analysis, module, NULL));
  opmeter_context_reset(context);
  CHECK_OK(opmeter_context_describe_module(context, NULL, analysis));
  opmeter_analysis_free(analysis);
  opmeter_module_free(module);
  CHECK_OK(opmeter_context_add_counters(context, layout, one_run, NULL, SLOTS));
  opmeter_profile *profile = snapshot();
  CHECK_CONTAINS(report(profile, "xla-profile", NULL), "0.500B/cycle :: %i = f32[1000]{0} iota()");
  opmeter_row call = {.struct_size = sizeof call};
  CHECK_OK(opmeter_profile_get_row(profile, 1, &call));
  CHECK_EQ(call.self_ns, 500);
  CHECK_CONTAINS(report(profile, "csv", NULL), ",call,c,");
  opmeter_profile_free(profile);
}

int main(void) {
  opmeter_counter_layout_info info = layout_info(2);
  CHECK_OK(opmeter_counter_layout_new(&info, &layout));
  CHECK_OK(opmeter_context_new(NULL, &context));
  describe();
  runs_accumulate_and_survive_a_capture();
  mistakes_are_refused_and_change_nothing();
  after_a_reset_events_take_the_place_of_counters();
  an_analysed_module_gives_counters_their_types_costs_and_callees();
  opmeter_context_free(context);
  opmeter_counter_layout_free(layout);
  return 0;
}
