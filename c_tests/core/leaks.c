/* Runs, ops and passes that an exception leaves open, and an op that is stuck. */
#include "workload.h"

/* One run in `period` throws in its second op. A catcher ends the run; without one, both stay open. */
static void throw_in_runs(opmeter_context *context, int runs, int period, int has_catcher) {
    int thrown = 0;
    for (int i = 0; i < runs; i++) {
        opmeter_span run = begin_run(context, "m");
        op_for(context, "first", 0, 10);
        opmeter_span second = opmeter_event_begin(context, "second", OPMETER_EVENT_OP, 1, 0);
        now += 20;
        if (i % period == 0) {
            thrown++;
            if (has_catcher) opmeter_run_end(context, run);
            continue;
        }
        opmeter_event_end(context, second);
        now += 5;
        opmeter_run_end(context, run);
    }
    examine(context);
    int clean = runs - thrown;
    CHECK_EQ(lost("overflow") + lost("out_of_memory") + lost("stray_end"), 0);
    CHECK_EQ(lost("open_span") + lost("abandoned_span"), has_catcher ? thrown : 2 * thrown);
    CHECK_EQ(entries("open_spans", "model=m") + lost("abandoned_span"), has_catcher ? thrown : 2 * thrown);
    CHECK(row_of("first").time.count == (uint64_t)runs && row_of("second").time.count == (uint64_t)clean);
    CHECK_NS(row_of("first").time.total_ns, 10 * runs);
    CHECK_NS(row_of("second").time.total_ns, 20 * clean);
    CHECK_NS(row_of("second").self_ns, 20 * clean);
    opmeter_run_entry ended = runs_of("m", OPMETER_PHASE_STEADY);
    CHECK_EQ(ended.time.count, has_catcher ? runs : clean);
    CHECK_EQ(ended.overlap_ns, 0);
    CHECK_NS(ended.time.total_ns, 35 * clean + (has_catcher ? 30 * thrown : 0));
    CHECK_NS(ended.attributed_ns, 30 * clean + (has_catcher ? 10 * thrown : 0));
    CHECK_PATHS(3, 2);
}

WORKLOAD(a_catcher_ends_the_run_but_not_its_op, MIB) { throw_in_runs(context, 100 + scaled(20000), 100, 1); }
WORKLOAD(nobody_ends_the_run_or_its_op, MIB) { throw_in_runs(context, 100 + scaled(20000), 100, 0); }
WORKLOAD(more_runs_leak_than_a_thread_keeps, 16 * MIB) { throw_in_runs(context, 100 + scaled(60000), 2, 0); }

WORKLOAD(ops_leak_in_runs_that_go_on, 2 * MIB) {
    enum { OPS = 20 };
    int runs = scaled(3000), leaked = 0;
    for (int i = 0; i < runs; i++) {
        opmeter_span run = begin_run(context, "m");
        for (int op = 0; op < OPS; op++) {
            opmeter_span span = opmeter_event_begin(context, "op", OPMETER_EVENT_OP, op, 0);
            now += 10;
            if (random_below(50)) opmeter_event_end(context, span);
            else leaked++;
        }
        opmeter_run_end(context, run);
    }
    examine(context);
    CHECK_EQ(lost("overflow") + lost("abandoned_span"), 0);
    CHECK_EQ(lost("open_span"), leaked);
    CHECK_EQ(figure("ops", "count", "model=m"), runs * OPS - leaked);
    CHECK_NS(figure("ops", "total_ns", ALL), 10 * (runs * OPS - leaked));
    CHECK_EQ(figure("runs", "attributed_ns", ALL), figure("ops", "self_ns", ALL));
    CHECK_NS(figure("runs", "unattributed_ns", ALL), 10 * leaked);
    /* Until its run ends, an op that leaked looks like the caller of the rest. The budget bounds those paths. */
}

static void compile(opmeter_context *context) {
    opmeter_pass_start(context, "pipeline");
    now += 10;
    opmeter_pass_start(context, "dce");
    now += 1000;
    opmeter_pass_end(context, "dce");
    opmeter_pass_end(context, "pipeline");
    now += 500;
}

static void throw_in_passes(opmeter_context *context, int throws, int has_catcher) {
    enum { CLEAN = 10 };
    for (int i = 0; i < throws; i++) {
        opmeter_pass_start(context, "pipeline");
        opmeter_pass_start(context, "dce");
        now += 50;
        if (has_catcher) opmeter_pass_fail(context, "pipeline", "exception");
        for (int clean = 0; clean < CLEAN; clean++) compile(context);
    }
    examine(context);
    CHECK_LOSSES(has_catcher ? "mismatched_pass open_span" : "open_span");
    CHECK_EQ(entries("open_spans", "kind=pass type=dce"), throws);
    opmeter_row dce = row_of("dce"), pipeline = row_of("pipeline");
    CHECK(dce.time.count == (uint64_t)throws * CLEAN && dce.self_ns == dce.time.total_ns);
    CHECK_EQ(pipeline.time.count, throws * (CLEAN + has_catcher));
    CHECK_EQ(pipeline.failure_count, throws * has_catcher);
    CHECK_NS(dce.time.total_ns, throws * CLEAN * 1000);
    CHECK_NS(pipeline.time.total_ns, throws * (CLEAN * 1010 + has_catcher * 50));
    CHECK_NS(pipeline.self_ns, throws * CLEAN * 10);
    CHECK_PATHS(2, 2);

    const char *path = numbered("checkpoint.opm.", (int)getpid());
    CHECK_OK(opmeter_context_set_checkpoint(context, "capture", path, 0));
    for (int i = 0; i < 2; i++) {
        compile(context);
        CHECK_EQ(unlink(path), 0);
    }
}

WORKLOAD(a_catcher_ends_the_outer_pass, MIB) { throw_in_passes(context, 1, 1); }
WORKLOAD(a_catcher_often_ends_the_outer_pass, MIB) { throw_in_passes(context, scaled(500), 1); }
WORKLOAD(nobody_ends_the_passes, MIB) { throw_in_passes(context, 1, 0); }
WORKLOAD(often_nobody_ends_the_passes, MIB) { throw_in_passes(context, scaled(500), 0); }

WORKLOAD(a_span_that_is_left_open_lends_nothing_to_a_later_run, MIB) {
    opmeter_span run = opmeter_run_begin_variant(context, "old", "prefill", OPMETER_PHASE_WARMUP);
    opmeter_event_begin(context, "DELEGATE", OPMETER_EVENT_OP, 7, 0);
    opmeter_run_end(context, run);
    op_for(context, "outside", 0, 10);
    run = begin_run(context, "new");
    opmeter_event_add(context, "inner", OPMETER_EVENT_DELEGATE_OP, 0, 1, 0);
    opmeter_run_end(context, run);
    examine(context);
    CHECK_EQ(entries("ops", "type=outside model= variant="), 1);
    CHECK_EQ(entries("ops", "type=inner model=new variant= parent=null"), 1);
    CHECK_EQ(entries("open_spans", "type=DELEGATE model=old variant=prefill phase=warmup"), 1);
}

static void *watch(void *context) {
    examine(context);
    return NULL;
}

WORKLOAD(a_watchdog_sees_what_is_stuck, MIB) {
    opmeter_span run = opmeter_run_begin_variant(context, "m", "decode", OPMETER_PHASE_STEADY);
    op_for(context, "fine", 0, 10);
    opmeter_span stuck = opmeter_event_begin(context, "STUCK", OPMETER_EVENT_OP, 2, 0);
    now += 5000;
    on_another_thread(watch, context);
    CHECK_EQ(entries("open_spans", "thread=0"), 2);
    CHECK_EQ(entries("open_spans", "kind=op model=m variant=decode graph=0 index=2 type=STUCK"), 1);
    CHECK_NS(figure("open_spans", "elapsed_ns", "kind=op"), 5000);
    CHECK_NS(figure("open_spans", "elapsed_ns", "kind=run"), 5010);
    CHECK_CONTAINS(report("text"), "STUCK");
    opmeter_event_end(context, stuck);
    opmeter_run_end(context, run);
    examine(context);
    CHECK_EQ(entries("open_spans", ALL), 0);
    CHECK_LOSSES("");
}
