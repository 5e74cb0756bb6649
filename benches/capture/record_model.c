/* Records a capture of a model in the real TFLite runtime, optionally with one op made slower. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <opmeter.h>

#include "inputs.h"

/* On a busy machine the time can be up after very few runs. */
enum { WARMUP_RUNS = 3, FEWEST_RUNS = 50 };

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions *, int32_t count);

/* The layout of TfLiteTelemetryProfilerStruct. */
typedef struct Profiler Profiler;
struct Profiler {
    void *data;
    void (*event)(Profiler *, const char *name, uint64_t status);
    void (*op_event)(Profiler *, const char *name, int64_t op, int64_t graph, uint64_t status);
    void (*settings)(Profiler *, const char *name, const void *settings);
    uint32_t (*begin_op)(Profiler *, const char *name, int64_t op, int64_t graph);
    void (*end_op)(Profiler *, uint32_t handle);
    void (*timed_op)(Profiler *, const char *name, uint64_t microseconds, int64_t op, int64_t graph);
};

/* Passes every call on to opmeter, and spins before ending the span of one op. */
static Profiler *inner;
static struct {
    int64_t graph, op;
    double slowdown, began;
    uint32_t handle;
    bool is_open;
} slow = {.graph = -1, .op = -1};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void event(Profiler *self, const char *name, uint64_t status) {
    (void)self;
    inner->event(inner, name, status);
}

static void op_event(Profiler *self, const char *name, int64_t op, int64_t graph, uint64_t status) {
    (void)self;
    inner->op_event(inner, name, op, graph, status);
}

static void settings(Profiler *self, const char *name, const void *given) {
    (void)self;
    inner->settings(inner, name, given);
}

static void timed_op(Profiler *self, const char *name, uint64_t time, int64_t op, int64_t graph) {
    (void)self;
    inner->timed_op(inner, name, time, op, graph);
}

static uint32_t begin_op(Profiler *self, const char *name, int64_t op, int64_t graph) {
    (void)self;
    uint32_t handle = inner->begin_op(inner, name, op, graph);
    if (op == slow.op && graph == slow.graph) {
        slow.handle = handle;
        slow.is_open = true;
        slow.began = now();
    }
    return handle;
}

static void end_op(Profiler *self, uint32_t handle) {
    (void)self;
    if (slow.is_open && handle == slow.handle) {
        double until = slow.began + (now() - slow.began) * (1 + slow.slowdown);
        while (now() < until) continue;
        slow.is_open = false;
    }
    inner->end_op(inner, handle);
}

static void require(bool holds, const char *otherwise) {
    if (holds) return;
    fprintf(stderr, "record_model: %s %s\n", otherwise, opmeter_last_error());
    exit(1);
}

int main(int argc, char **argv) {
    require(argc == 4 || argc == 7, "usage: record_model MODEL CAPTURE SECONDS [GRAPH OP SLOWDOWN]");
    if (argc == 7) {
        slow.graph = atoll(argv[4]);
        slow.op = atoll(argv[5]);
        slow.slowdown = atof(argv[6]);
    }
    opmeter_context *context;
    require(opmeter_context_new(NULL, &context) == OPMETER_OK, "no context:");
    inner = (Profiler *)opmeter_tflite_profiler(context);
    Profiler wrapper = {NULL, event, op_event, settings, begin_op, end_op, timed_op};

    TfLiteModel *model = TfLiteModelCreateFromFile(argv[1]);
    require(model, "cannot load the model");
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsSetNumThreads(options, 1);
    TfLiteInterpreterOptionsSetTelemetryProfiler(options, (void *)&wrapper);
    TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
    require(interpreter && TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteOk,
            "cannot prepare the model");

    double deadline = 0;
    for (int i = 0; i < WARMUP_RUNS + FEWEST_RUNS || now() < deadline; i++) {
        if (i == WARMUP_RUNS) deadline = now() + atof(argv[3]);
        fill_inputs(interpreter);
        uint32_t phase = i < WARMUP_RUNS ? OPMETER_PHASE_WARMUP : OPMETER_PHASE_STEADY;
        opmeter_span run = opmeter_run_begin(context, NULL, phase);
        require(TfLiteInterpreterInvoke(interpreter) == kTfLiteOk, "a run failed");
        opmeter_run_end(context, run);
    }

    opmeter_profile *profile;
    require(opmeter_context_snapshot(context, &profile) == OPMETER_OK, "no snapshot:");
    require(opmeter_profile_write(profile, "capture", NULL, argv[2]) == OPMETER_OK, "no capture:");
    opmeter_profile_free(profile);
    TfLiteInterpreterDelete(interpreter);
    TfLiteInterpreterOptionsDelete(options);
    TfLiteModelDelete(model);
    opmeter_context_free(context);
    return 0;
}
