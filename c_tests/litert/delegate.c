/* The delegate in a C host that has a context of its own, on the real runtime. */
#include <stdbool.h>

#include "../../examples/tflite/inputs.h"
#include "check.h"

typedef struct TfLiteOperator TfLiteOperator;
TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *);
TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter *, TfLiteDelegate *);
TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *, bool);
void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions *, int code,
                                          const void *registration, int oldest, int newest);
void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions *,
                                              void (*)(void *, const char *, va_list), void *);
TfLiteOperator *TfLiteOperatorCreate(int code, const char *name, int version, void *data);
void TfLiteOperatorSetInvoke(TfLiteOperator *, TfLiteStatus (*)(void *, void *));
void TfLiteOperatorDelete(TfLiteOperator *);

/* In one invoke of the model, without XNNPACK. */
enum { NODES = 277 };

static TfLiteModel *model;
static int runtime_errors;
static opmeter_context *context;
static TfLiteDelegate *delegate, *xnnpack;
static TfLiteInterpreterOptions *options;
static TfLiteInterpreter *interpreter;

static void count_error(void *data, const char *format, va_list arguments) {
    (void)data, (void)format, (void)arguments;
    runtime_errors++;
}

static void set_up(const opmeter_context_options *context_options) {
    opmeter_tflite_delegate_options no_warmup = {.struct_size = sizeof no_warmup,
                                                 .warmup_runs = -1};
    CHECK_OK(opmeter_context_new(context_options, &context));
    CHECK_OK(opmeter_tflite_delegate_new(context, &no_warmup, &delegate));
    xnnpack = TfLiteXNNPackDelegateCreate(NULL);
    options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsSetErrorReporter(options, count_error, NULL);
    runtime_errors = 0;
}

static void create(TfLiteDelegate *first, TfLiteDelegate *second) {
    TfLiteInterpreterOptionsAddDelegate(options, first);
    if (second) TfLiteInterpreterOptionsAddDelegate(options, second);
    CHECK(interpreter = TfLiteInterpreterCreate(model, options));
    CHECK_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
}

static void invoke(int times) {
    while (times--) {
        fill_inputs(interpreter);
        CHECK_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
    }
}

static void tear_down(void) {
    TfLiteInterpreterDelete(interpreter);
    TfLiteInterpreterOptionsDelete(options);
    TfLiteXNNPackDelegateDelete(xnnpack);
    opmeter_tflite_delegate_free(delegate);
    opmeter_context_free(context);
    CHECK_EQ(runtime_errors, 0);
}

typedef struct {
    uint64_t runs, nodes, operators, flops, open_or_stray;
    char warning[200];
} totals;

static opmeter_status keep_warning(void *data, const char *bytes, size_t size) {
    char *text = strndup(bytes, size), *found = strstr(text, "litert_warning_1");
    if (found) snprintf(((totals *)data)->warning, sizeof((totals *)data)->warning, "%s", found);
    free(text);
    return OPMETER_OK;
}

static totals count(void) {
    totals sum = {0};
    opmeter_profile *profile;
    opmeter_row row = {.struct_size = sizeof row};
    opmeter_run_entry run = {.struct_size = sizeof run};
    opmeter_loss_entry loss = {.struct_size = sizeof loss};
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    for (size_t i = 0; !opmeter_profile_get_run(profile, i, &run); i++) sum.runs += run.time.count;
    for (size_t i = 0; !opmeter_profile_get_row(profile, i, &row); i++) {
        *(row.id.kind == OPMETER_EVENT_OP ? &sum.nodes : &sum.operators) += row.time.count;
        if (row.id.kind == OPMETER_EVENT_OP) sum.flops += row.flops * row.time.count;
    }
    for (size_t i = 0; !opmeter_profile_get_loss(profile, i, &loss); i++)
        sum.open_or_stray += loss.count;
    CHECK_OK(opmeter_profile_write_callback(profile, "json", NULL, keep_warning, &sum));
    opmeter_profile_free(profile);
    return sum;
}

static void xnnpack_may_come_before_after_or_much_later(void) {
    set_up(NULL);
    create(delegate, NULL);
    invoke(1);
    totals stock = count();
    CHECK(stock.runs == 1 && stock.nodes == NODES && stock.operators == 0 && stock.flops > 0);
    opmeter_context_reset(context);
    CHECK_EQ(TfLiteInterpreterModifyGraphWithDelegate(interpreter, xnnpack), kTfLiteOk);
    CHECK_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
    invoke(1);
    totals later = count();
    CHECK(later.runs == 1 && later.nodes < NODES && later.operators > 0);
    CHECK_EQ(later.flops, stock.flops);
    tear_down();

    for (int is_before = 0; is_before <= 1; is_before++) {
        set_up(NULL);
        create(is_before ? xnnpack : delegate, is_before ? delegate : xnnpack);
        invoke(1);
        totals sum = count();
        CHECK(sum.runs == 1 && sum.nodes == later.nodes && sum.flops == stock.flops);
        CHECK_EQ(sum.operators, is_before ? 0 : later.operators);
        tear_down();
    }
}

static void a_hosts_profiler_is_left_alone(void) {
    opmeter_context *hosts;
    CHECK_OK(opmeter_context_new(NULL, &hosts));
    set_up(NULL);
    TfLiteInterpreterOptionsSetTelemetryProfiler(options, opmeter_tflite_profiler(hosts));
    create(delegate, xnnpack);
    invoke(2);
    totals ours = count();
    CHECK(ours.runs == 2 && ours.nodes > 0 && ours.operators == 0);
    CHECK_CONTAINS(ours.warning, "a profiler of its own");
    tear_down();
    context = hosts;
    CHECK(count().operators > 0);
    opmeter_context_free(hosts);
}

static void a_stopped_context_records_nothing(void) {
    set_up(NULL);
    create(delegate, NULL);
    opmeter_context_stop(context);
    invoke(2);
    opmeter_context_start(context);
    invoke(1);
    totals sum = count();
    CHECK(sum.runs == 1 && sum.nodes == NODES && sum.open_or_stray == 0);
    tear_down();
}

static uint64_t readings, cancel_at;

static uint64_t cancelling_clock(void *data) {
    (void)data;
    if (++readings == cancel_at) CHECK_EQ(TfLiteInterpreterCancel(interpreter), kTfLiteOk);
    return readings;
}

static void a_cancelled_invoke_leaves_no_span_open(void) {
    opmeter_context_options clock = {
        .struct_size = sizeof clock, .now_ns = cancelling_clock};
    set_up(&clock);
    TfLiteInterpreterOptionsEnableCancellation(options, true);
    create(delegate, NULL);
    /* At every point of the loop's first step. */
    for (int delay = 1; delay < 30; delay++) {
        opmeter_context_reset(context);
        fill_inputs(interpreter);
        cancel_at = readings + delay;
        CHECK(TfLiteInterpreterInvoke(interpreter) != kTfLiteOk);
        totals sum = count();
        CHECK(sum.runs == 1 && sum.nodes < NODES && sum.open_or_stray == 0);
    }
    opmeter_context_reset(context);
    invoke(1);
    CHECK_EQ(count().nodes, NODES);
    runtime_errors = 0;
    tear_down();
}

static int opaque_calls;

static TfLiteStatus opaque_invoke(void *subgraph, void *node) {
    (void)subgraph, (void)node;
    opaque_calls++;
    return kTfLiteOk;
}

static void an_opaque_kernel_runs_untimed(void) {
    enum { SOFTMAX = 25 };
    TfLiteOperator *last_op = TfLiteOperatorCreate(SOFTMAX, NULL, 1, NULL);
    TfLiteOperatorSetInvoke(last_op, opaque_invoke);
    set_up(NULL);
    void *registration[11] = {[8] = last_op}; /* Only `registration_external` is set. */
    TfLiteInterpreterOptionsAddBuiltinOp(options, SOFTMAX, registration, 1, 1);
    create(delegate, NULL);
    invoke(2);
    totals sum = count();
    CHECK(opaque_calls == 2 && sum.runs == 2 && sum.nodes == 2 * (NODES - 1));
    CHECK_CONTAINS(sum.warning, "SOFTMAX cannot be timed");
    tear_down();
    TfLiteOperatorDelete(last_op);
}

static void an_interpreter_outlives_the_delegate_and_the_context(void) {
    set_up(NULL);
    create(delegate, xnnpack);
    invoke(1);
    opmeter_tflite_delegate_free(delegate);
    opmeter_context_free(context);
    delegate = NULL, context = NULL;
    CHECK_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
    invoke(2);
    tear_down();
}

static void bad_arguments_are_refused(void) {
    opmeter_tflite_delegate_options bad = {.struct_size = sizeof bad, .no_inner_events = 2};
    delegate = NULL;
    CHECK_OK(opmeter_context_new(NULL, &context));
    CHECK_EQ(opmeter_tflite_delegate_new(NULL, NULL, &delegate), OPMETER_ERROR_INVALID_ARGUMENT);
    CHECK_EQ(opmeter_tflite_delegate_new(context, NULL, NULL), OPMETER_ERROR_INVALID_ARGUMENT);
    CHECK_EQ(opmeter_tflite_delegate_new(context, &bad, &delegate), OPMETER_ERROR_INVALID_ARGUMENT);
    CHECK_CONTAINS(opmeter_last_error(), "no_inner_events");
    CHECK(!delegate);
    opmeter_context_free(context);
}

/* A context of zeros has none of the functions that the delegate needs. */
static void an_unknown_runtime_is_not_touched(void) {
    void *subgraph[64] = {0}, *zeros[64] = {0};
    set_up(NULL);
    struct {
        void *data;
        TfLiteStatus (*prepare)(void *, TfLiteDelegate *);
    } header;
    memcpy(&header, delegate, sizeof header);
    CHECK_EQ(header.prepare(subgraph, delegate), kTfLiteOk);
    CHECK(memcmp(subgraph, zeros, sizeof zeros) == 0);
    CHECK_CONTAINS(count().warning, "older than TFLite 2.14");
    /* A delegate that refused an interpreter is kept for good; this keeps it reachable. */
    static TfLiteDelegate *volatile refused;
    refused = delegate;
    (void)refused;
    interpreter = NULL;
    tear_down();
}

int main(void) {
    CHECK(model = TfLiteModelCreateFromFile(OPMETER_SOURCE_DIR
                                            "/examples/tflite/lstm_while_if.tflite"));
    xnnpack_may_come_before_after_or_much_later();
    a_hosts_profiler_is_left_alone();
    a_stopped_context_records_nothing();
    a_cancelled_invoke_leaves_no_span_open();
    an_opaque_kernel_runs_untimed();
    an_interpreter_outlives_the_delegate_and_the_context();
    bad_arguments_are_refused();
    an_unknown_runtime_is_not_touched();
    TfLiteModelDelete(model);
}
