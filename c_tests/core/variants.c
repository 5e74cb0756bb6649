/* Variants, and what a host says about an op's cost and failure. */
#include <opmeter/inline.h>

#include "workload.h"

static void run_variant(opmeter_context *context, const char *variant, uint32_t phase, uint64_t ns) {
    opmeter_span run = opmeter_run_begin_variant(context, "llm", variant, phase);
    op_for(context, "dot", 0, ns);
    opmeter_run_end(context, run);
}

static void describe(opmeter_context *context, const char *model, const char *variant, uint64_t flops) {
    opmeter_op_info op = {.struct_size = sizeof op, .model = opmeter_str_of(model), .variant = opmeter_str_of(variant),
                          .given = OPMETER_GIVEN_FLOPS, .flops = flops};
    CHECK_OK(opmeter_context_describe_op(context, &op));
}

WORKLOAD(each_variant_has_its_own_rows_warm_up_and_costs, MIB) {
    describe(context, "llm", NULL, 5);
    describe(context, "llm", "prefill", 900);
    for (int i = 0; i <= 300; i++) {
        uint32_t phase = i ? OPMETER_PHASE_STEADY : OPMETER_PHASE_WARMUP;
        run_variant(context, "prefill", phase, 1000);
        for (int token = 0; token < 3; token++) run_variant(context, "decode", token ? OPMETER_PHASE_STEADY : phase, 10);
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("warmup.runs", "model=llm count=1"), 2);
    CHECK_EQ(entries("runs", "variant=prefill count=300") + entries("runs", "variant=decode count=902"), 2);
    CHECK_NS(figure("runs", "max_ns", "variant=decode"), 10);
    CHECK_NS(figure("runs", "min_ns", "variant=prefill"), 1000);
    CHECK_EQ(figure("ops", "total_flops", "variant=prefill"), 300 * 900);
    CHECK_EQ(figure("ops", "total_flops", "variant=decode"), 902 * 5);
}

WORKLOAD(no_variant_has_three_spellings, MIB) {
    run_variant(context, NULL, OPMETER_PHASE_STEADY, 1);
    run_variant(context, "", OPMETER_PHASE_STEADY, 1);
    opmeter_run_end(context, begin_run(context, "llm"));
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(figure("runs", "count", "model=llm variant="), 3);
}

WORKLOAD(a_model_and_a_variant_are_never_one_text, MIB) {
    char reused[] = "bc";
    for (int i = 0; i < 3; i++) {
        opmeter_run_end(context, opmeter_run_begin_variant(context, "ab", "c", OPMETER_PHASE_STEADY));
        opmeter_run_end(context, begin_run(context, "abc"));
        opmeter_run_end(context, opmeter_run_begin_variant_n(context, "a\0b", 3, "cd", 1, OPMETER_PHASE_STEADY));
        opmeter_run_end(context, opmeter_run_begin_variant_n(context, "ab", 1, "b\0c", 3, OPMETER_PHASE_STEADY));
        opmeter_run_end(context, opmeter_run_begin_variant(context, "a", reused, OPMETER_PHASE_STEADY));
        reused[1]++;
    }
    examine(context);
    CHECK(entries("runs", "count=3") == 4 && entries("runs", "count=1") == 3);
}

static void *help(void *data) {
    job *self = data;
    child_for(self->context, self->span, "helper", 3, 5);
    return NULL;
}

WORKLOAD(all_that_is_inside_a_run_takes_its_variant, MIB) {
    job self = {.context = context, .span = opmeter_run_begin_variant(context, "llm", "decode", OPMETER_PHASE_STEADY)};
    opmeter_pass_start(context, "jit");
    opmeter_event_add(context, "added", OPMETER_EVENT_OP, 0, 1, 0);
    opmeter_pass_end(context, "jit");
    on_another_thread(help, &self);
    opmeter_span inner = begin_run(context, "draft");
    op_for(context, "guess", 0, 7);
    opmeter_run_end(context, inner);
    op_for(context, "verify", 2, 9);
    opmeter_run_end(context, self.span);
    examine(context);
    CHECK_EQ(entries("passes", "variant=decode"), 1);
    CHECK_EQ(entries("ops", "model=llm variant=decode"), 3);
    CHECK_EQ(entries("ops", "type=guess model=draft variant="), 1);
}

WORKLOAD(a_description_that_fits_no_model_gets_a_warning, MIB) {
    describe(context, NULL, NULL, 1000);
    run_variant(context, NULL, OPMETER_PHASE_STEADY, 10);
    examine(context);
    CHECK_EQ(entries("ops", "flops=null"), 1);
    CHECK_EQ(entries("warnings", "key=unmatched_description"), 1);
}

WORKLOAD(flops_and_bytes_count_without_each_other, MIB) {
    opmeter_event_details flops = {.struct_size = sizeof flops, .given = OPMETER_GIVEN_FLOPS, .flops = 1000, .bytes = 7};
    opmeter_event_details bytes = {.struct_size = sizeof bytes, .given = OPMETER_GIVEN_BYTES, .flops = 7, .bytes = 64};
    opmeter_event_end_with(context, opmeter_event_begin(context, "dot", OPMETER_EVENT_OP, 0, 0), &flops);
    opmeter_event_add_with(context, "copy", OPMETER_EVENT_OP, 5, 1, 0, &bytes);
    examine(context);
    CHECK_EQ(entries("ops", "type=dot flops=1000 bytes=null"), 1);
    CHECK_EQ(entries("ops", "type=copy flops=null bytes=64"), 1);
}

WORKLOAD(a_delegates_failure_is_on_its_own_op, MIB) {
    for (int i = 0; i < 3; i++) {
        opmeter_span run = begin_run(context, NULL);
        op_for(context, "innocent", 1, 10);
        opmeter_span partition = opmeter_event_begin(context, "partition", OPMETER_EVENT_OP, 5, 0);
        opmeter_span gemv = opmeter_event_begin(context, "gemv", OPMETER_EVENT_DELEGATE_OP, 1, 0);
        opmeter_telemetry_report_delegate_op_event(context, "npu", 1, 0, OPMETER_SOURCE_CUSTOM_DELEGATE, 42);
        opmeter_event_end(context, gemv);
        opmeter_event_end(context, partition);
        opmeter_run_end(context, run);
    }
    examine(context);
    CHECK_EQ(row_of("gemv").failure_count, 3);
    CHECK_EQ(figure("ops", "failure_count", ALL), 3);
}

WORKLOAD(a_failure_stays_in_its_variant, MIB) {
    run_variant(context, "prefill", OPMETER_PHASE_STEADY, 1);
    opmeter_span run = opmeter_run_begin_variant(context, "llm", "decode", OPMETER_PHASE_STEADY);
    op_for(context, "dot", 0, 1);
    opmeter_telemetry_report_op_event(context, "dot", 0, 0, OPMETER_CODE_ERROR);
    opmeter_run_end(context, run);
    examine(context);
    CHECK_EQ(entries("ops", "variant=prefill failure_count=0") + entries("ops", "variant=decode failure_count=1"), 2);
}
