#include <pthread.h>

#include "probe.h"

typedef struct job {
    opmeter_context *context;
    opmeter_span span;
} job;

static void *end_span(void *data) {
    opmeter_event_end(((job *)data)->context, ((job *)data)->span);
    return NULL;
}

static void *begin_span(void *data) {
    ((job *)data)->span = opmeter_event_begin(((job *)data)->context, "orphan", OPMETER_EVENT_OP, 0, 0);
    return NULL;
}

static void *run_inner_op(void *data) {
    job *self = data;
    opmeter_span span = opmeter_event_begin_child(self->context, self->span, "tile", OPMETER_EVENT_DELEGATE_OP, 0, 0);
    now += 40;
    opmeter_event_end(self->context, span);
    return NULL;
}

static void *run_own_op(void *data) {
    op_for(((job *)data)->context, "own", 1, 3);
    return NULL;
}

CASE(a_span_ended_elsewhere_shows_at_once_and_only_once) {
    job self = {context, opmeter_event_begin(context, "async", OPMETER_EVENT_OP, 0, 0)};
    now = 50;
    on_another_thread(end_span, &self);
    on_another_thread(end_span, &self);
    now = 900;
    for (int i = 0; i < 2; i++) {
        look_at(context);
        CHECK(row_of("async").time.count == 1 && row_of("async").self_ns == 50);
        CHECK(lost("stray_end") == 1 && lost("open_span") == 0);
        op_for(context, "later", 1, 1);
    }
}

CASE(a_span_outlives_its_thread) {
    job self = {context, 0};
    on_another_thread(begin_span, &self);
    on_another_thread(run_own_op, &self);
    look_at(context);
    CHECK_EQ(lost("open_span"), 1);
    now = 70;
    opmeter_event_end(context, self.span);
    on_another_thread(run_own_op, &self);
    look_at(context);
    CHECK(row_of("orphan").time.count == 1 && row_of("orphan").self_ns == 70 && count_of(OPMETER_TABLE_LOSSES) == 0);
}

CASE(a_parent_on_another_thread_lends_its_run_and_partition) {
    opmeter_span run = opmeter_run_begin(context, "model", OPMETER_PHASE_WARMUP);
    job self = {context, opmeter_event_begin(context, "DELEGATE", OPMETER_EVENT_OP, 7, 0)};
    on_another_thread(run_inner_op, &self);
    opmeter_event_end(context, self.span);
    opmeter_run_end(context, run);
    look_at(context);
    opmeter_row tile = row_of("tile");
    CHECK(is(tile.id.model, "model") && tile.id.phase == OPMETER_PHASE_WARMUP && tile.id.parent == 7);
    CHECK(row_of("DELEGATE").self_ns == 40 && runs_of("model", OPMETER_PHASE_WARMUP).overlap_ns == 0);
    on_another_thread(run_inner_op, &self);
    look_at(context);
    CHECK_EQ(lost("unknown_parent"), 1);
}

enum { THREADS = 4, RUNS = 300, OPS = 20 };

static void *make_runs(void *context) {
    for (int i = 0; i < RUNS; i++) {
        opmeter_span run = opmeter_run_begin(context, NULL, OPMETER_PHASE_STEADY);
        opmeter_pass_start(context, "pass");
        for (int op = 0; op < OPS; op++) opmeter_event_end(context, opmeter_event_begin(context, "ADD", OPMETER_EVENT_OP, 0, 0));
        opmeter_pass_end(context, "pass");
        opmeter_run_end(context, run);
    }
    return NULL;
}

CASE(threads_in_runs_at_once_lose_nothing_to_snapshots) {
    CHECK_OK(opmeter_context_new(NULL, &context));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&threads[i], NULL, make_runs, context), 0);
    for (int i = 0; i < 5; i++) look_at(context);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    look_at(context);
    opmeter_run_entry runs = runs_of("", OPMETER_PHASE_STEADY);
    CHECK(runs.time.count == THREADS * RUNS && row_of("pass").time.count == THREADS * RUNS);
    CHECK_EQ(row_of("ADD").time.count, THREADS * RUNS * OPS);
    CHECK_EQ(row_of("ADD").self_ns + row_of("pass").self_ns + runs.unattributed_ns, runs.time.total_ns + runs.overlap_ns);
    CHECK_EQ(count_of(OPMETER_TABLE_THREADS), THREADS);
    opmeter_context_free(context);
}
