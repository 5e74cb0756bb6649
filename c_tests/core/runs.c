#include "probe.h"

static void run_once(opmeter_context *context, const char *model, uint32_t phase, uint64_t ns) {
    opmeter_span run = opmeter_run_begin(context, model, phase);
    now += 7;
    opmeter_span loop = opmeter_event_begin(context, "WHILE", OPMETER_EVENT_OP, 0, 0);
    now += 3;
    op_for(context, "ADD", 1, ns);
    opmeter_event_end(context, loop);
    opmeter_run_end(context, run);
}

CASE(phases_and_models_stay_apart) {
    run_once(context, "a", OPMETER_PHASE_INIT, 9000);
    run_once(context, "a", OPMETER_PHASE_WARMUP, 500);
    run_once(context, "a", OPMETER_PHASE_STEADY, 10);
    run_once(context, "a", OPMETER_PHASE_STEADY, 20);
    run_once(context, "b", OPMETER_PHASE_STEADY, 40);
    op_for(context, "ADD", 1, 80);
    look_at(context);
    CHECK_EQ(count_of(OPMETER_TABLE_ROWS), 9);
    opmeter_run_entry steady = runs_of("a", OPMETER_PHASE_STEADY);
    CHECK(steady.time.count == 2 && steady.time.total_ns == 50);
    CHECK(steady.attributed_ns == 36 && steady.unattributed_ns == 14 && steady.overlap_ns == 0);
    CHECK_EQ(runs_of("a", OPMETER_PHASE_WARMUP).time.total_ns, 510);
    CHECK_EQ(runs_of("a", OPMETER_PHASE_INIT).time.total_ns, 9010);
    CHECK_EQ(runs_of("b", OPMETER_PHASE_STEADY).attributed_ns, 43);
    CHECK_EQ(opmeter_run_begin(context, "a", 3), 0);
}

CASE(added_time_beyond_the_run_is_shown_as_overlap) {
    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
    opmeter_event_add(context, "kernel", OPMETER_EVENT_OP, 100, 0, 0);
    now += 30;
    opmeter_run_end(context, run);
    look_at(context);
    opmeter_run_entry runs = runs_of("", OPMETER_PHASE_STEADY);
    CHECK(runs.attributed_ns == 100 && runs.unattributed_ns == 0 && runs.overlap_ns == 70);
}

CASE(a_span_left_open_by_a_run_is_in_no_later_run) {
    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_WARMUP);
    opmeter_span leaked = opmeter_event_begin(context, "leaked", OPMETER_EVENT_OP, 9, 0);
    now += 1000;
    opmeter_run_end(context, run);
    op_for(context, "outside", 0, 5);
    opmeter_event_end(context, leaked);
    run_once(context, NULL, OPMETER_PHASE_WARMUP, 10);
    look_at(context);
    CHECK_EQ(row_of("outside").id.phase, OPMETER_PHASE_STEADY);
    opmeter_run_entry runs = runs_of("", OPMETER_PHASE_WARMUP);
    CHECK(runs.attributed_ns == 13 && runs.unattributed_ns == 1007 && runs.overlap_ns == 0);
}

CASE(a_run_begun_while_stopped_still_gives_its_phase) {
    opmeter_context_stop(context);
    opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_WARMUP);
    opmeter_context_start(context);
    op_for(context, "first", 5, 1000);
    opmeter_run_end(context, run);
    run_once(context, NULL, OPMETER_PHASE_WARMUP, 10);
    look_at(context);
    CHECK_EQ(row_of("first").id.phase, OPMETER_PHASE_WARMUP);
    opmeter_run_entry runs = runs_of("", OPMETER_PHASE_WARMUP);
    CHECK(runs.time.count == 1 && runs.attributed_ns == 13 && count_of(OPMETER_TABLE_LOSSES) == 0);
}

CASE(checkpoints_come_at_boundaries_and_at_most_once_an_interval) {
    const char *path = "checkpoint.json";
    remove(path);
    CHECK_EQ(opmeter_context_set_checkpoint(context, NULL, "no/such/folder.json", 0), OPMETER_ERROR_IO);
    CHECK_OK(opmeter_context_set_checkpoint(context, NULL, path, 1000));
    op_for(context, "ADD", 0, 1);
    CHECK(remove(path) != 0);
    run_once(context, NULL, OPMETER_PHASE_STEADY, 10);
    CHECK(remove(path) == 0);
    run_once(context, NULL, OPMETER_PHASE_STEADY, 10);
    CHECK(remove(path) != 0);
    opmeter_pass_start(context, "outer");
    opmeter_pass_start(context, "inner");
    now += 1000;
    opmeter_pass_end(context, "inner");
    CHECK(remove(path) != 0);
    opmeter_pass_end(context, "outer");
    CHECK(remove(path) == 0);
    CHECK_OK(opmeter_context_set_checkpoint(context, NULL, NULL, 0));
    run_once(context, NULL, OPMETER_PHASE_STEADY, 5000);
    CHECK(remove(path) != 0);
}
