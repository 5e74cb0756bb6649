/* The delegate and the telemetry profiler under an overhead budget, on the real runtime. */
#include "../../examples/tflite/inputs.h"
#include "rows.h"

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *);
TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter *, TfLiteDelegate *);
TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *, bool);
void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions *, int code,
                                          const void *registration, int oldest, int newest);
void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions *,
                                              void (*)(void *, const char *, va_list), void *);

enum { RUNS = 300, NODES = 277, LOGISTIC = 14 };
enum { DELEGATE = 1, TELEMETRY = 2, HOSTS_PROFILER = 4 };

typedef struct registration {
    void *init_to_prepare[3];
    TfLiteStatus (*invoke)(void *subgraph, void *node);
    void *rest[7];
} registration;

typedef struct {
    void *fields[10];
    registration kernel;
} node_entry;

static TfLiteModel *model;
static opmeter_context *context, *hosts;
static TfLiteDelegate *delegate;
static TfLiteInterpreter *interpreter;
static enum { SUCCEED, FAIL, CANCEL } order;
static bool was_hooked;
static int messages_about_while;

/* Stands in for the gates, which are in the middle of the loop's body. */
static TfLiteStatus gate(void *subgraph, void *node) {
    (void)subgraph;
    was_hooked = ((node_entry *)node)->kernel.invoke != gate;
    if (order == CANCEL) CHECK_EQ(TfLiteInterpreterCancel(interpreter), kTfLiteOk);
    return order == FAIL ? kTfLiteError : kTfLiteOk;
}

static void read_message(void *data, const char *format, va_list arguments) {
    char text[200];
    (void)data;
    vsnprintf(text, sizeof text, format, arguments);
    messages_about_while += strstr(text, "(WHILE) failed to invoke") != NULL;
}

/* The budget is so small that only the floor on a new variant's samples gives any. */
static void set_up(int ways) {
    static const registration gates = {.invoke = gate};
    opmeter_context_options budget = {.struct_size = sizeof budget, .overhead_percent = 0.001};
    opmeter_tflite_delegate_options no_warmup = {.struct_size = sizeof no_warmup,
                                                 .warmup_runs = -1};
    CHECK_OK(opmeter_context_new(&budget, &context));
    CHECK_OK(opmeter_context_new(NULL, &hosts));
    CHECK_OK(opmeter_tflite_delegate_new(context, &no_warmup, &delegate));
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsSetErrorReporter(options, read_message, NULL);
    TfLiteInterpreterOptionsEnableCancellation(options, true);
    TfLiteInterpreterOptionsAddBuiltinOp(options, LOGISTIC, &gates, 1, 1);
    if (ways & DELEGATE) TfLiteInterpreterOptionsAddDelegate(options, delegate);
    if (ways & (TELEMETRY | HOSTS_PROFILER))
        TfLiteInterpreterOptionsSetTelemetryProfiler(
            options, opmeter_tflite_profiler(ways & TELEMETRY ? context : hosts));
    CHECK(interpreter = TfLiteInterpreterCreate(model, options));
    TfLiteInterpreterOptionsDelete(options);
    CHECK_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
    order = SUCCEED, messages_about_while = 0;
}

static void tear_down(void) {
    TfLiteInterpreterDelete(interpreter);
    opmeter_tflite_delegate_free(delegate);
    opmeter_context_free(context);
    opmeter_context_free(hosts);
}

static void invoke(bool in_hosts_run) {
    fill_inputs(interpreter);
    opmeter_span run = in_hosts_run ? opmeter_run_begin(context, "host", OPMETER_PHASE_STEADY) : 0;
    CHECK_EQ(TfLiteInterpreterInvoke(interpreter) == kTfLiteOk, order == SUCCEED);
    if (run) opmeter_run_end(context, run);
}

static void invoke_until_unhooked(void) {
    int runs = 0;
    do invoke(false);
    while (was_hooked && ++runs < RUNS);
    CHECK(!was_hooked);
}

typedef struct {
    uint64_t runs, nodes, loops, gate_failures, loop_failures, failures;
} totals;

static totals count(opmeter_context *in) {
    totals sum = {0};
    opmeter_profile *profile;
    opmeter_run_entry run = {.struct_size = sizeof run};
    opmeter_loss_entry loss = {.struct_size = sizeof loss};
    CHECK_OK(opmeter_context_snapshot(in, &profile));
    for (size_t i = 0; !opmeter_profile_get_run(profile, i, &run); i++) sum.runs += run.time.count;
    for (size_t i = 0; i < table_size(profile, OPMETER_TABLE_ROWS); i++) {
        opmeter_row row = row_at(profile, i);
        if (row.id.kind != OPMETER_EVENT_OP) continue;
        sum.nodes += row.time.count;
        sum.failures += row.failure_count;
        if (str_is(row.id.op_type, "LOGISTIC")) sum.gate_failures += row.failure_count;
        if (str_is(row.id.op_type, "WHILE"))
            sum.loops += row.time.count, sum.loop_failures += row.failure_count;
    }
    for (size_t i = 0; !opmeter_profile_get_loss(profile, i, &loss); i++)
        CHECK(str_is(loss.cause, "timeline_dropped"));
    opmeter_profile_free(profile);
    return sum;
}

static void hooks_are_in_for_exactly_the_sampled_runs(bool in_hosts_run) {
    uint64_t hooked = 0;
    set_up(DELEGATE);
    for (int run = 0; run < RUNS; run++) invoke(in_hosts_run), hooked += was_hooked;
    totals sum = count(context);
    CHECK_EQ(sum.runs, in_hosts_run ? 2 * RUNS : RUNS);
    CHECK(hooked > 5 && hooked < RUNS / 3);
    CHECK_EQ(sum.nodes, hooked * NODES);
    tear_down();
}

static void every_failure_reaches_its_nodes(int ways) {
    set_up(ways);
    for (int run = 0; run < RUNS; run++) {
        order = run % 3 == 2 ? FAIL : SUCCEED;
        invoke(ways == TELEMETRY);
    }
    totals sum = count(context);
    CHECK(sum.runs == RUNS && sum.loops < RUNS / 3);
    CHECK_EQ(sum.gate_failures, RUNS / 3);
    CHECK_EQ(sum.loop_failures, RUNS / 3);
    CHECK_EQ(sum.failures, 2 * RUNS / 3);
    CHECK_EQ(messages_about_while, RUNS / 3);
    if (ways & HOSTS_PROFILER) CHECK_EQ(count(hosts).loops, RUNS);
    tear_down();
}

static void every_cancelled_run_is_closed(int ways) {
    set_up(ways);
    for (uint64_t run = 1; run <= RUNS; run++) {
        order = run % 2 ? SUCCEED : CANCEL;
        invoke(false);
        if (run % 50 == 0) CHECK_EQ(count(context).runs, run);
    }
    totals sum = count(context);
    CHECK(sum.loop_failures == RUNS / 2 && sum.failures == RUNS / 2 && sum.loops < RUNS / 3);
    tear_down();
}

static void a_delegate_may_be_applied_while_hooks_are_out(void) {
    TfLiteDelegate *xnnpack = TfLiteXNNPackDelegateCreate(NULL);
    set_up(DELEGATE);
    invoke_until_unhooked();
    CHECK_EQ(TfLiteInterpreterModifyGraphWithDelegate(interpreter, xnnpack), kTfLiteOk);
    CHECK_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
    opmeter_context_reset(context);
    invoke(false);
    uint64_t nodes = count(context).nodes;
    for (int run = 1; run < RUNS; run++) invoke(false);
    totals sum = count(context);
    CHECK(sum.runs == RUNS && nodes > 0 && nodes < NODES && sum.loops < RUNS / 3);
    CHECK_EQ(sum.nodes, sum.loops * nodes);
    tear_down();
    TfLiteXNNPackDelegateDelete(xnnpack);
}

static void the_context_may_be_freed_while_hooks_are_out(void) {
    set_up(DELEGATE);
    invoke_until_unhooked();
    opmeter_tflite_delegate_free(delegate);
    opmeter_context_free(context);
    delegate = NULL, context = NULL;
    invoke(false);
    order = FAIL;
    invoke(false);
    CHECK_EQ(messages_about_while, 1);
    tear_down();
}

int main(void) {
    CHECK(model = TfLiteModelCreateFromFile(OPMETER_SOURCE_DIR
                                            "/examples/tflite/lstm_while_if.tflite"));
    hooks_are_in_for_exactly_the_sampled_runs(false);
    hooks_are_in_for_exactly_the_sampled_runs(true);
    every_failure_reaches_its_nodes(DELEGATE);
    every_failure_reaches_its_nodes(DELEGATE | HOSTS_PROFILER);
    every_failure_reaches_its_nodes(TELEMETRY);
    every_cancelled_run_is_closed(DELEGATE);
    every_cancelled_run_is_closed(DELEGATE | HOSTS_PROFILER);
    a_delegate_may_be_applied_while_hooks_are_out();
    the_context_may_be_freed_while_hooks_are_out();
    TfLiteModelDelete(model);
}
