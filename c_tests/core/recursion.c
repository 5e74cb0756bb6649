/* Whatever is inside itself counts once in its total. */
#include "workload.h"

/* Each level takes 100 itself, and the levels go round `names` names. */
static void descend(opmeter_context *context, uint32_t kind, int names, int levels, int branches) {
    int64_t index = kind == OPMETER_EVENT_OP ? levels % names : -1;
    opmeter_span span = opmeter_event_begin(context, numbered("f", levels % names), kind, index, index < 0 ? -1 : 0);
    now += 100;
    for (int i = 0; levels > 1 && i < branches; i++) descend(context, kind, names, levels - 1, branches);
    opmeter_event_end(context, span);
}

static void recurse(opmeter_context *context, uint32_t kind, int levels, int branches, int calls) {
    enum { RUNS = 3 };
    for (int i = 0; i < RUNS; i++) {
        opmeter_span run = begin_run(context, NULL);
        descend(context, kind, 1, levels, branches);
        opmeter_run_end(context, run);
    }
    examine(context);
    CHECK_LOSSES("");
    opmeter_row row = row_of("f0");
    CHECK_EQ(row.time.count, RUNS * calls);
    CHECK_NS(row.time.total_ns, RUNS * calls * 100);
    CHECK_NS(row.self_ns, RUNS * calls * 100);
    CHECK(row.time.total_ns <= runs_of("", OPMETER_PHASE_STEADY).time.total_ns);
    CHECK_PATHS(2, 2);
}

WORKLOAD(a_span_calls_itself, MIB) { recurse(context, OPMETER_EVENT_DEFAULT, 10, 1, 10); }
WORKLOAD(an_op_calls_itself, MIB) { recurse(context, OPMETER_EVENT_OP, 10, 1, 10); }
WORKLOAD(a_pass_calls_itself, MIB) { recurse(context, OPMETER_EVENT_PASS, 10, 1, 10); }
WORKLOAD(a_span_calls_itself_twice, MIB) { recurse(context, OPMETER_EVENT_DEFAULT, 12, 2, 4095); }
WORKLOAD(recursion_is_thousands_deep, 2 * MIB) { recurse(context, OPMETER_EVENT_DEFAULT, 3000, 1, 3000); }

WORKLOAD(spans_call_one_another_in_a_ring, MIB) {
    descend(context, OPMETER_EVENT_DEFAULT, 5, 500, 1);
    examine(context);
    CHECK_LOSSES("");
    for (int i = 0; i < 5; i++) {
        opmeter_row row = row_of(numbered("f", (500 - i) % 5));
        CHECK_EQ(row.time.count, 100);
        CHECK_NS(row.time.total_ns, (500 - i) * 100);
        CHECK_NS(row.self_ns, 100 * 100);
        CHECK(row.time.total_ns <= row_of("f0").time.max_ns);
    }
    CHECK_PATHS(15, 15);
}

WORKLOAD(an_event_that_is_added_inside_its_own_row_counts_once, MIB) {
    opmeter_span outer = begin_span(context, "parse");
    now += 100;
    opmeter_event_add(context, "parse", OPMETER_EVENT_DEFAULT, 1, -1, -1);
    opmeter_event_end(context, outer);
    examine(context);
    CHECK_EQ(row_of("parse").time.count, 2);
    CHECK_EQ(row_of("parse").time.total_ns, row_of("parse").time.max_ns);
}

WORKLOAD(recursion_is_still_seen_after_an_exception_unwinds_it, MIB) {
    opmeter_span outer = begin_span(context, "f0");
    now += 100;
    begin_span(context, "f0");
    opmeter_event_end(context, outer);
    for (int i = 0; i < 3; i++) descend(context, OPMETER_EVENT_DEFAULT, 1, 10, 1);
    examine(context);
    CHECK_EQ(row_of("f0").time.count, 31);
    CHECK_NS(row_of("f0").time.total_ns, 3100);
}
