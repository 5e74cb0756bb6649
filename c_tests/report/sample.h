/* A profile with known times, recorded on a clock that the test moves. */
#ifndef OPMETER_TESTS_REPORT_SAMPLE_H
#define OPMETER_TESTS_REPORT_SAMPLE_H

#include "check.h"

static inline opmeter_str str(const char *text) { return (opmeter_str){text, strlen(text)}; }

static inline uint64_t read_clock(void *now) { return *(uint64_t *)now; }

/* A loop of 100 ns of its own around a matmul, then an added duration: 350 ns and the matmul's. */
static inline void sample_run(opmeter_context *context, uint64_t *now, uint32_t phase,
                              uint64_t matmul_ns) {
    opmeter_span run = opmeter_run_begin(context, "net", phase);
    opmeter_span loop = opmeter_event_begin(context, "WHILE", OPMETER_EVENT_OP, 0, 0);
    *now += 100;
    opmeter_span matmul = opmeter_event_begin(context, "MATMUL", OPMETER_EVENT_OP, 7, 1);
    *now += matmul_ns;
    opmeter_event_end_with_metadata(context, matmul, 11, 12);
    opmeter_event_end(context, loop);
    *now += 250;
    opmeter_event_add(context, "ADD", OPMETER_EVENT_OP, 200, 1, 0);
    opmeter_run_end(context, run);
}

static inline opmeter_profile *sample_profile(void) {
    uint64_t now = 1000;
    opmeter_context_options options = {
        .struct_size = sizeof options, .now_ns = read_clock, .clock_data = &now};
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(&options, &context));
    opmeter_op_info matmul = {
        .struct_size = sizeof matmul, .model = str("net"), .graph_index = 1, .op_index = 7,
        .name = str("dense"), .layer = str("head"), .given = OPMETER_GIVEN_FLOPS, .flops = 4000};
    CHECK_OK(opmeter_context_describe_op(context, &matmul));

    sample_run(context, &now, OPMETER_PHASE_WARMUP, 9000);
    sample_run(context, &now, OPMETER_PHASE_STEADY, 3000);
    sample_run(context, &now, OPMETER_PHASE_STEADY, 1000);

    opmeter_pass_start(context, "inline");
    now += 70;
    opmeter_pass_fail(context, "inline", "too deep");
    opmeter_pass_add_sizes(context, "inline", 40, 55);
    opmeter_telemetry_report_delegate_op_event(context, "compile", 5, 2, OPMETER_SOURCE_GPU, 9);
    opmeter_pair setting = {str("threads"), str("4")};
    opmeter_telemetry_report_setting_pairs(context, "build", OPMETER_SOURCE_XNNPACK, &setting, 1);
    opmeter_pass_end(context, "never started");

    opmeter_profile *profile;
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    opmeter_context_free(context);
    return profile;
}

#endif
