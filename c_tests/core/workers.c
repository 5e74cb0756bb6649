/* Ops and passes that hand their work to a thread pool. */
#include "workload.h"

enum { POOL = 4 };

typedef struct task {
    opmeter_context *context;
    opmeter_span parent;
    const char *type;
    uint32_t kind;
    pthread_barrier_t step;
} task;

static void *work(void *data) {
    task *self = data;
    int64_t index = self->kind == OPMETER_EVENT_OP ? 0 : -1;
    opmeter_span span = opmeter_event_begin_child(self->context, self->parent, self->type, self->kind, index, index);
    pthread_barrier_wait(&self->step);
    pthread_barrier_wait(&self->step);
    opmeter_event_end(self->context, span);
    return NULL;
}

/* The pool's threads work side by side for `ns`. */
static void spread(opmeter_context *context, opmeter_span parent, const char *type, uint32_t kind, uint64_t ns) {
    task shared = {.context = context, .parent = parent, .type = type, .kind = kind};
    pthread_t threads[POOL];
    CHECK_EQ(pthread_barrier_init(&shared.step, NULL, POOL + 1), 0);
    for (int i = 0; i < POOL; i++) threads[i] = start(work, &shared);
    pthread_barrier_wait(&shared.step);
    now += ns;
    pthread_barrier_wait(&shared.step);
    for (int i = 0; i < POOL; i++) join(threads[i]);
    pthread_barrier_destroy(&shared.step);
}

WORKLOAD(a_pass_is_the_parent_of_workers, 2 * MIB) {
    opmeter_span pass = opmeter_event_begin(context, "lower", OPMETER_EVENT_PASS, -1, -1);
    spread(context, pass, "function", OPMETER_EVENT_DEFAULT, 100);
    opmeter_pass_end(context, "lower");
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("passes", "type=lower count=1 worker_threads=4"), 1);
    CHECK_EQ(figure("passes", "worker_ns", ALL), row_of("function").time.total_ns);
    CHECK_EQ(figure("spans", "helping_ns", ALL), row_of("function").self_ns);
    CHECK_NS(row_of("lower").time.total_ns, 100);
    CHECK_NS(row_of("lower").self_ns, 100);
    CHECK_NS(figure("passes", "worker_ns", ALL), 400);
    CHECK_CONTAINS(report("folded"), "lower;function");
}

WORKLOAD(the_shards_of_a_pass_are_no_calls, 2 * MIB) {
    opmeter_span pass = opmeter_event_begin(context, "lower", OPMETER_EVENT_PASS, -1, -1);
    spread(context, pass, "lower", OPMETER_EVENT_PASS, 100);
    opmeter_event_end(context, pass);
    examine(context);
    uint64_t passes;
    CHECK_OK(opmeter_context_count_passes(context, &passes));
    CHECK(passes == 1 && row_of("lower").time.count == 1);
    CHECK_NS(figure("passes", "worker_ns", "total_ns=100"), 400);
}

/* One op of 1 MFLOP waits 1000 for its pool, and then does a piece of 500 itself. */
static void run_pooled_op(opmeter_context *context, const char *type, uint32_t kind) {
    enum { RUNS = 5 };
    opmeter_op_info op = {.struct_size = sizeof op, .given = OPMETER_GIVEN_FLOPS, .flops = 1000000};
    CHECK_OK(opmeter_context_describe_op(context, &op));
    for (int i = 0; i < RUNS; i++) {
        int64_t index = kind == OPMETER_EVENT_OP ? 0 : -1;
        opmeter_span run = begin_run(context, NULL), dot = opmeter_event_begin(context, "dot", OPMETER_EVENT_OP, 0, 0);
        spread(context, dot, type, kind, 1000);
        opmeter_span own = opmeter_event_begin_child(context, dot, type, kind, index, index);
        now += 500;
        opmeter_event_end(context, own);
        opmeter_event_end(context, dot);
        opmeter_run_end(context, run);
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(row_of("dot").time.count, RUNS);
    CHECK_EQ(figure("totals", "total_flops", ALL), RUNS * 1000000);
    CHECK_NS(row_of("dot").time.total_ns, RUNS * 1500);
    CHECK_NS(figure("ops", "worker_ns", ALL), RUNS * POOL * 1000);
    CHECK_NS(figure("runs", "attributed_ns", ALL), RUNS * 1500);
    CHECK_EQ(entries("runs", "overlap_ns=0 worker_ns=null"), 1);
}

WORKLOAD(the_shards_of_an_op_add_no_calls_and_no_cost, 2 * MIB) {
    run_pooled_op(context, "dot", OPMETER_EVENT_OP);
    CHECK_EQ(count_of(OPMETER_TABLE_ROWS), 1);
    CHECK_EQ(row_of("dot").self_ns, row_of("dot").time.total_ns);
}

WORKLOAD(workers_with_rows_of_their_own_are_outside_the_run, 2 * MIB) {
    run_pooled_op(context, "tile", OPMETER_EVENT_DEFAULT);
    CHECK_EQ(row_of("tile").time.count, 5 * (POOL + 1));
    CHECK_EQ(row_of("dot").self_ns + row_of("tile").self_ns - figure("spans", "helping_ns", ALL),
             figure("runs", "attributed_ns", ALL));
}

static void *hand_on(void *data) {
    job *self = data;
    opmeter_span shard = opmeter_event_begin_child(self->context, self->span, "dot", OPMETER_EVENT_OP, 0, 0);
    opmeter_span pack = begin_span(self->context, "pack");
    now += 10;
    spread(self->context, pack, "copy", OPMETER_EVENT_DEFAULT, 100);
    opmeter_event_end(self->context, pack);
    now += 5;
    opmeter_event_end(self->context, shard);
    return NULL;
}

WORKLOAD(a_worker_has_spans_and_workers_of_its_own, 2 * MIB) {
    opmeter_span run = begin_run(context, "m");
    job self = {.context = context, .span = opmeter_event_begin(context, "dot", OPMETER_EVENT_OP, 0, 0)};
    on_another_thread(hand_on, &self);
    opmeter_event_end(context, self.span);
    opmeter_run_end(context, run);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("spans", "model=m"), 2);
    CHECK_NS(figure("ops", "worker_ns", "count=1 self_ns=115"), 115);
    CHECK_NS(figure("spans", "worker_ns", "type=pack"), 400);
    CHECK_EQ(figure("spans", "helping_ns", ALL), figure("spans", "self_ns", ALL));
}

static void *begin_late_worker(void *data) {
    job *self = data;
    self->span = opmeter_event_begin_child(self->context, self->span, "flush", OPMETER_EVENT_DEFAULT, -1, -1);
    return NULL;
}

WORKLOAD(a_worker_outlives_its_parent_and_its_thread, MIB) {
    opmeter_span parent = begin_span(context, "save");
    job self = {.context = context, .span = parent};
    on_another_thread(begin_late_worker, &self);
    now += 10;
    opmeter_event_end(context, parent);
    now += 90;
    opmeter_event_end(context, self.span);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(figure("spans", "worker_ns", "type=save"), row_of("flush").time.total_ns);
    CHECK_NS(figure("spans", "worker_ns", "total_ns=10"), 100);
}

WORKLOAD(a_thread_that_waits_for_its_pool_helps_another_op, 2 * MIB) {
    opmeter_track other = opmeter_track_begin(context, "other", NULL);
    opmeter_track_switch(context, other);
    opmeter_span their_run = begin_run(context, "m"), theirs = opmeter_event_begin(context, "dot", OPMETER_EVENT_OP, 0, 0);
    opmeter_track_switch(context, 0);
    opmeter_span our_run = begin_run(context, "m"), ours = opmeter_event_begin(context, "dot", OPMETER_EVENT_OP, 0, 0);
    now += 10;
    child_for(context, theirs, "dot", 0, 100);
    opmeter_span ends[] = {ours, our_run, theirs, their_run};
    for (int i = 0; i < 4; i++) opmeter_event_end(context, ends[i]);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(row_of("dot").time.count, 2);
    CHECK_NS(figure("ops", "worker_ns", "total_ns=220"), 100);
    CHECK_EQ(figure("runs", "overlap_ns", ALL), 0);
}
