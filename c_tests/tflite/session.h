/* A model in the real runtime, profiled through TFLite's telemetry profiler. */
#ifndef OPMETER_TESTS_TFLITE_SESSION_H
#define OPMETER_TESTS_TFLITE_SESSION_H

#include "inputs.h"
#include "rows.h"

enum { RUNS = 3 };
enum { PROFILED = 1, XNNPACK = 2 };

typedef struct {
    opmeter_context *context; /* NULL unless PROFILED */
    TfLiteModel *model;
    TfLiteDelegate *xnnpack;
    TfLiteInterpreter *interpreter;
} session;

static inline session session_open(const char *path, int flags) {
    session s = {.model = TfLiteModelCreateFromFile(path)};
    CHECK(s.model);
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    if (flags & PROFILED) {
        CHECK_OK(opmeter_context_new(NULL, &s.context));
        TfLiteInterpreterOptionsSetTelemetryProfiler(options, opmeter_tflite_profiler(s.context));
    }
    if (flags & XNNPACK) {
        s.xnnpack = TfLiteXNNPackDelegateCreate(NULL);
        TfLiteInterpreterOptionsAddDelegate(options, s.xnnpack);
    }
    s.interpreter = TfLiteInterpreterCreate(s.model, options);
    TfLiteInterpreterOptionsDelete(options);
    CHECK(s.interpreter);
    CHECK_EQ(TfLiteInterpreterAllocateTensors(s.interpreter), kTfLiteOk);
    fill_inputs(s.interpreter);
    return s;
}

static inline void *session_input(const session *s, int32_t index) {
    return TfLiteTensorData(TfLiteInterpreterGetInputTensor(s->interpreter, index));
}

static inline TfLiteStatus session_run(const session *s) {
    opmeter_span run = opmeter_run_begin(s->context, NULL, OPMETER_PHASE_STEADY);
    TfLiteStatus status = TfLiteInterpreterInvoke(s->interpreter);
    opmeter_run_end(s->context, run);
    return status;
}

/* Gives the profile, or NULL if there was no profiler. */
static inline opmeter_profile *session_close(session *s) {
    opmeter_profile *profile = NULL;
    TfLiteInterpreterDelete(s->interpreter);
    if (s->xnnpack) TfLiteXNNPackDelegateDelete(s->xnnpack);
    TfLiteModelDelete(s->model);
    if (s->context) {
        CHECK_OK(opmeter_context_snapshot(s->context, &profile));
        CHECK_EQ(table_size(profile, OPMETER_TABLE_LOSSES), 0);
    }
    opmeter_context_free(s->context);
    return profile;
}

static inline opmeter_profile *session_profile(session s) {
    for (int i = 0; i < RUNS; i++) CHECK_EQ(session_run(&s), kTfLiteOk);
    return session_close(&s);
}

/* What happened in each of the RUNS runs. */
typedef struct {
    uint64_t node_calls, operator_calls;
    size_t operator_rows, partitions;
} tally;

static inline int same_partition(opmeter_identity a, opmeter_identity b) {
    return a.graph == b.graph && a.parent == b.parent && a.parent_name.size == b.parent_name.size &&
           (!a.parent_name.size || !memcmp(a.parent_name.data, b.parent_name.data, a.parent_name.size));
}

static inline tally tally_of(const opmeter_profile *profile) {
    tally sum = {0};
    opmeter_identity previous = {0};
    uint64_t self_ns = 0;
    for (size_t i = 0; i < table_size(profile, OPMETER_TABLE_ROWS); i++) {
        opmeter_row row = row_at(profile, i);
        CHECK_EQ(row.time.count % RUNS, 0);
        self_ns += row.self_ns;
        if (row.id.kind == OPMETER_EVENT_OP) {
            sum.node_calls += row.time.count / RUNS;
            continue;
        }
        sum.partitions += sum.operator_rows == 0 || !same_partition(previous, row.id);
        sum.operator_rows++;
        sum.operator_calls += row.time.count / RUNS;
        previous = row.id;
    }

    /* No time is counted twice. Each figure is rounded to a nanosecond. */
    opmeter_run_entry runs = {.struct_size = sizeof runs};
    CHECK_OK(opmeter_profile_get_run(profile, 0, &runs));
    CHECK_EQ(runs.time.count, RUNS);
    uint64_t accounted_ns = self_ns + runs.unattributed_ns - runs.overlap_ns;
    CHECK(llabs((long long)(accounted_ns - runs.time.total_ns)) <=
          (long long)table_size(profile, OPMETER_TABLE_ROWS) + 3);
    return sum;
}

static inline void check_profiling_keeps_outputs(const char *path, int flags) {
    session plain = session_open(path, flags), profiled = session_open(path, flags | PROFILED);
    CHECK_EQ(session_run(&plain), kTfLiteOk);
    CHECK_EQ(session_run(&profiled), kTfLiteOk);
    CHECK_EQ(TfLiteInterpreterGetOutputTensorCount(plain.interpreter), 1);
    const TfLiteTensor *expected = TfLiteInterpreterGetOutputTensor(plain.interpreter, 0);
    const TfLiteTensor *actual = TfLiteInterpreterGetOutputTensor(profiled.interpreter, 0);
    size_t size = TfLiteTensorByteSize(expected);
    const char *bytes = TfLiteTensorData(expected);
    CHECK(memcmp(bytes, bytes + 1, size - 1) != 0); /* Not all zeros, which would prove nothing. */
    CHECK_EQ(TfLiteTensorByteSize(actual), size);
    CHECK(memcmp(TfLiteTensorData(actual), bytes, size) == 0);
    session_close(&plain);
    opmeter_profile_free(session_close(&profiled));
}

#endif
