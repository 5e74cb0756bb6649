#include "probe.h"

static void pass_for(opmeter_context *context, const char *name, uint64_t ns) {
    opmeter_pass_start(context, name);
    now += ns;
    opmeter_pass_end(context, name);
}

CASE(a_recursive_pass_counts_its_time_once) {
    opmeter_pass_start(context, "inline");
    now += 10;
    opmeter_pass_start(context, "simplify");
    now += 20;
    pass_for(context, "inline", 40);
    opmeter_pass_end(context, "simplify");
    opmeter_pass_end(context, "inline");
    look_at(context);
    opmeter_row row = row_of("inline");
    CHECK(row.id.kind == OPMETER_EVENT_PASS && row.time.count == 2 && row.time.total_ns == 70 && row.self_ns == 50);
    CHECK(row_of("simplify").time.total_ns == 60 && row_of("simplify").self_ns == 20);
}

CASE(recursion_may_be_deeper_than_call_paths_go) {
    for (int depth = 0; depth < 1000; depth++, now++) opmeter_pass_start(context, depth % 2 ? "odd" : "even");
    for (int depth = 999; depth >= 0; depth--) opmeter_pass_end(context, depth % 2 ? "odd" : "even");
    look_at(context);
    CHECK(row_of("even").time.total_ns == 1000 && row_of("odd").time.total_ns == 999);
    CHECK(row_of("even").self_ns == 500 && count_of(OPMETER_TABLE_LOSSES) == 0);
}

CASE(the_time_between_passes_is_reported) {
    now = 5000;
    pass_for(context, "dce", 10);
    now += 33;
    pass_for(context, "cse", 10);
    look_at(context);
    CHECK_CONTAINS(report("text"), "33 ns outside any pass");
    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
    now += 100;
    pass_for(context, "dce", 10);
    opmeter_run_end(context, run);
    look_at(context);
    CHECK_CONTAINS(report("text"), "133 ns outside any pass");
}

CASE(a_failed_pass_ends_and_keeps_its_error_and_sizes) {
    opmeter_pass_start(context, "layout");
    now += 10;
    opmeter_pass_fail(context, "layout", "INTERNAL");
    pass_for(context, "layout", 5);
    opmeter_pass_add_sizes(context, "layout", 90, 70);
    look_at(context);
    opmeter_row row = row_of("layout");
    CHECK(row.time.count == 2 && row.time.total_ns == 15 && row.failure_count == 1 && is(row.failure, "INTERNAL"));
    CHECK(row.sized_count == 1 && row.size_before == 90 && row.size_after == 70);
    CHECK_EQ(count_of(OPMETER_TABLE_LOSSES), 0);
}

static void mismatch(opmeter_context *context) {
    opmeter_pass_end(context, "never started");
    opmeter_pass_start(context, "a");
    opmeter_pass_end(context, "another name");
    opmeter_pass_start(context, "b");
    opmeter_pass_end(context, "a");
    opmeter_pass_end(context, "b");
    opmeter_pass_fail(context, "c", "LOST");
    look_at(context);
    CHECK(lost("mismatched_pass") == 4 && row_of("a").time.count == 1 && row_of("b").time.count == 1);
    CHECK_CONTAINS(report("text"), "c: LOST");
}

CASE(a_mismatched_end_is_counted_and_closes_no_other_pass) {
    mismatch(context);
    CHECK_OK(opmeter_context_new(NULL, &context));
    mismatch(context);
    opmeter_context_free(context);
}

CASE(starting_in_mid_pass_is_no_misuse) {
    opmeter_context_stop(context);
    opmeter_pass_start(context, "outer");
    opmeter_context_start(context);
    pass_for(context, "inner", 5);
    opmeter_pass_end(context, "outer");
    look_at(context);
    CHECK(count_of(OPMETER_TABLE_ROWS) == 1 && count_of(OPMETER_TABLE_LOSSES) == 0);
}
