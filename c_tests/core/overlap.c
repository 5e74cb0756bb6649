/* Runs and spans that are in flight together, as a server's are. */
#include <semaphore.h>

#include "workload.h"

enum order { OLDEST_FIRST, NEWEST_FIRST, AT_RANDOM };

/* Removes one of `count` numbers, which are in the order that they came. */
static int take(int *numbers, int count, enum order order) {
    int at = order == OLDEST_FIRST ? 0 : order == NEWEST_FIRST ? count - 1 : (int)random_below(count);
    int taken = numbers[at];
    memmove(numbers + at, numbers + at + 1, (count - at - 1) * sizeof *numbers);
    return taken;
}

/* Request `i` is of kind `i % kinds`. Each op names its run, and takes a time that tells the kind. */
static void serve(opmeter_context *context, enum order order, int models, int variants) {
    enum { IN_FLIGHT = 16, MOST = 10000, MOST_KINDS = 64 };
    static opmeter_span runs[MOST];
    static uint64_t began[MOST];
    int kinds = models * variants, each = scaled(MOST - MOST_KINDS) / kinds + 1, open[IN_FLIGHT], count = 0;
    uint64_t total_ns[MOST_KINDS] = {0};
    for (int next = 0; next < each * kinds || count;) {
        if (next < each * kinds && (count == 0 || (count < IN_FLIGHT && random_below(3)))) {
            runs[next] = opmeter_run_begin_variant(context, numbered("m", next % models),
                                                   numbered("v", next % kinds / models), OPMETER_PHASE_STEADY);
            began[next] = now;
            child_for(context, runs[next], "first", 0, 10);
            open[count++] = next++;
        } else {
            int done = take(open, count--, order);
            child_for(context, runs[done], "last", 1, 100 + done % kinds);
            total_ns[done % kinds] += now - began[done];
            opmeter_run_end(context, runs[done]);
        }
        now += 1;
    }
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("runs", ALL), kinds);
    CHECK_EQ(entries("ops", "count=%d", each), 2 * kinds);
    for (int kind = 0; kind < kinds; kind++) {
        char which[64];
        snprintf(which, sizeof which, "model=m%d variant=v%d", kind % models, kind / models);
        uint64_t attributed_ns = figure("runs", "attributed_ns", "%s", which);
        CHECK_EQ(figure("runs", "count", "%s", which), each);
        CHECK_NS(figure("runs", "total_ns", "%s", which), total_ns[kind]);
        CHECK_NS(figure("ops", "self_ns", "%s", which), each * (110 + kind));
        CHECK_EQ(figure("runs", "overlap_ns", "%s", which), 0);
        CHECK_EQ(attributed_ns, figure("ops", "self_ns", "%s", which));
    }
    CHECK_PATHS(3 * kinds, 2);
}

WORKLOAD(runs_end_oldest_first, MIB) { serve(context, OLDEST_FIRST, 1, 1); }
WORKLOAD(runs_end_newest_first, MIB) { serve(context, NEWEST_FIRST, 1, 1); }
WORKLOAD(runs_end_at_random, MIB) { serve(context, AT_RANDOM, 1, 1); }
WORKLOAD(variants_end_oldest_first, 2 * MIB) { serve(context, OLDEST_FIRST, 1, 7); }
WORKLOAD(variants_end_newest_first, 2 * MIB) { serve(context, NEWEST_FIRST, 1, 7); }
WORKLOAD(variants_end_at_random, 2 * MIB) { serve(context, AT_RANDOM, 1, 7); }
WORKLOAD(models_end_oldest_first, 4 * MIB) { serve(context, OLDEST_FIRST, 9, 3); }
WORKLOAD(models_end_at_random, 4 * MIB) { serve(context, AT_RANDOM, 9, 3); }

/* Whatever the order, each moment is the self time of the newest open span. */
static void juggle(opmeter_context *context, enum order order, int in_flight, int names) {
    enum { MOST = 20000, MOST_NAMES = 200 };
    static opmeter_span spans[MOST];
    static uint64_t began[MOST];
    static int open[MOST], name_of[MOST];
    uint64_t calls[MOST_NAMES] = {0}, sum_ns[MOST_NAMES] = {0}, self_ns[MOST_NAMES] = {0};
    int all = in_flight + scaled(MOST - in_flight - 1), count = 0;
    /* A name with few calls may never overlap another span, and then it really is nested. */
    if (all < 50 * names) all = 50 * names;
    for (int next = 0; next < all || count;) {
        if (next < all && (count < in_flight / 2 || (count < in_flight && random_below(2)))) {
            name_of[next] = (int)random_below(names);
            spans[next] = begin_span(context, numbered("s", name_of[next]));
            began[next] = now;
            open[count++] = next++;
        } else {
            int done = take(open, count--, order);
            opmeter_event_end(context, spans[done]);
            calls[name_of[done]]++;
            sum_ns[name_of[done]] += now - began[done];
        }
        uint64_t step = 1 + random_below(9);
        now += step;
        if (count) self_ns[name_of[open[count - 1]]] += step;
    }
    examine(context);
    CHECK_LOSSES("");
    for (int name = 0; name < names; name++) {
        if (!calls[name]) continue;
        opmeter_row row = row_of(numbered("s", name));
        CHECK_EQ(row.time.count, calls[name]);
        CHECK_NS(row.self_ns, self_ns[name]);
        CHECK(row.self_ns <= row.time.total_ns);
        /* Spans that end newest first are nested, and recursion.c has their totals. */
        if (order != NEWEST_FIRST && calls[name] > 500) CHECK_NS(row.time.total_ns, sum_ns[name]);
    }
    if (order != NEWEST_FIRST) CHECK_PATHS(names, 1);
}

WORKLOAD(spans_end_oldest_first, MIB) { juggle(context, OLDEST_FIRST, 8, 1); }
WORKLOAD(spans_end_at_random, MIB) { juggle(context, AT_RANDOM, 8, 1); }
WORKLOAD(thousands_of_spans_end_oldest_first, 4 * MIB) { juggle(context, OLDEST_FIRST, 5000, 1); }
WORKLOAD(thousands_of_spans_end_at_random, 4 * MIB) { juggle(context, AT_RANDOM, 5000, 1); }
WORKLOAD(a_few_names_end_newest_first, 8 * MIB) { juggle(context, NEWEST_FIRST, 30, 5); }
WORKLOAD(a_few_names_end_at_random, 2 * MIB) { juggle(context, AT_RANDOM, 30, 5); }
WORKLOAD(many_names_end_oldest_first, 16 * MIB) { juggle(context, OLDEST_FIRST, 30, 200); }
WORKLOAD(many_names_end_newest_first, 32 * MIB) { juggle(context, NEWEST_FIRST, 30, 200); }
WORKLOAD(many_names_end_at_random, 16 * MIB) { juggle(context, AT_RANDOM, 30, 200); }

WORKLOAD(a_run_is_not_given_the_ops_of_one_that_overlaps_it, MIB) {
    for (int i = 0; i < 100; i++) {
        opmeter_span first = begin_run(context, "A");
        now += 10;
        opmeter_span second = begin_run(context, "B");
        now += 10;
        child_for(context, first, "ofA", 0, 1000);
        child_for(context, second, "ofB", 0, 300);
        now += 10;
        opmeter_run_end(context, first);
        now += 10;
        opmeter_run_end(context, second);
    }
    examine(context);
    opmeter_run_entry a = runs_of("A", OPMETER_PHASE_STEADY), b = runs_of("B", OPMETER_PHASE_STEADY);
    CHECK(a.attributed_ns == row_of("ofA").self_ns && b.attributed_ns == row_of("ofB").self_ns);
    CHECK(a.overlap_ns == 0 && b.overlap_ns == 0);
    CHECK_NS(a.time.total_ns, 133000);
    CHECK_NS(a.attributed_ns, 100000);
    CHECK_NS(b.attributed_ns, 30000);
    CHECK_PATHS(4, 2);
}

WORKLOAD(a_run_inside_overlapping_runs_of_another_model_is_part_of_one, MIB) {
    opmeter_span previous = 0;
    for (int i = 0; i < 100; i++) {
        opmeter_span run = begin_run(context, "llm"), draft = begin_run(context, "draft");
        op_for(context, "guess", 0, 10);
        opmeter_run_end(context, draft);
        opmeter_run_end(context, previous);
        op_for(context, "verify", 0, 100);
        previous = run;
    }
    opmeter_run_end(context, previous);
    examine(context);
    CHECK_NS(figure("runs", "attributed_ns", "model=llm"), 100 * 110);
}

WORKLOAD(a_reset_inside_a_run_is_no_overlap, MIB) {
    for (int i = 0; i < 2; i++) {
        opmeter_span run = begin_run(context, "llm");
        if (i == 0) opmeter_context_reset(context);
        opmeter_span draft = begin_run(context, "draft");
        op_for(context, "guess", 0, 10);
        opmeter_run_end(context, draft);
        opmeter_run_end(context, run);
    }
    examine(context);
    CHECK_NS(figure("runs", "attributed_ns", "model=llm count=1"), 10);
}

WORKLOAD(ops_without_a_parent_go_to_the_newest_run, MIB) {
    opmeter_span previous = 0;
    int runs = scaled(10000);
    for (int i = 0; i < runs; i++) {
        opmeter_span run = begin_run(context, "m");
        op_for(context, "before", 0, 10);
        opmeter_run_end(context, previous);
        op_for(context, "after", 1, 20);
        previous = run;
    }
    opmeter_run_end(context, previous);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("ops", "model=m count=%d", runs), 2);
    CHECK_EQ(figure("runs", "attributed_ns", ALL), figure("ops", "self_ns", ALL));
    CHECK_NS(figure("runs", "total_ns", ALL), 40 * runs - 10);
    CHECK_PATHS(3, 2);
}

WORKLOAD(overlapping_requests_do_not_multiply_a_large_model, 12 * MIB) {
    enum { OPS = 2500 };
    opmeter_span previous = 0;
    int requests = 3 + scaled(60);
    for (int i = 0; i < requests; i++) {
        opmeter_span request = begin_span(context, "request"), run = begin_run(context, "m");
        for (int op = 0; op < OPS; op++) op_for(context, "op", op, 1);
        opmeter_run_end(context, run);
        opmeter_event_end(context, previous);
        previous = request;
    }
    opmeter_event_end(context, previous);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(entries("ops", "model=m count=%d", requests), OPS);
    CHECK_NS(row_of("request").time.total_ns, (2 * requests - 1) * OPS);
    CHECK_PATHS(OPS + 2, 3);
}

enum { HANDED = 5000, AHEAD = 4 };
static struct {
    opmeter_span runs[HANDED];
    int count;
    sem_t ready, room;
} queue;

static void *produce(void *context) {
    for (int i = 0; i < queue.count; i++) {
        sem_wait(&queue.room);
        queue.runs[i] = begin_run(context, "m");
        sem_post(&queue.ready);
    }
    return NULL;
}

static void *consume(void *context) {
    for (int i = 0; i < queue.count; i++) {
        sem_wait(&queue.ready);
        for (int op = 0; op < 3; op++) child_for(context, queue.runs[i], "op", op, 10);
        opmeter_run_end(context, queue.runs[i]);
        sem_post(&queue.room);
    }
    return NULL;
}

static void open_queue(int count, int room) {
    queue.count = count;
    CHECK(sem_init(&queue.ready, 0, 0) == 0 && sem_init(&queue.room, 0, room) == 0);
}

static void expect_handed_runs(opmeter_context *context, int runs) {
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(figure("runs", "count", "model=m"), runs);
    CHECK_EQ(entries("ops", "model=m count=%d helping_ns=0", runs), 3);
    CHECK_EQ(figure("runs", "worker_ns", ALL), figure("ops", "total_ns", ALL));
    CHECK_NS(figure("runs", "worker_ns", ALL), 30 * runs);
    CHECK_EQ(figure("runs", "attributed_ns", ALL), 0);
    CHECK_PATHS(4, 2);
}

WORKLOAD(one_thread_begins_runs_and_another_does_them, MIB) {
    open_queue(scaled(HANDED - 1), AHEAD);
    pthread_t consumer = start(consume, context);
    produce(context);
    join(consumer);
    expect_handed_runs(context, queue.count);
}

WORKLOAD(the_thread_that_began_the_runs_has_exited, MIB) {
    int rounds = scaled(500);
    for (int i = 0; i < rounds; i++) {
        open_queue(AHEAD, AHEAD);
        on_another_thread(produce, context);
        /* A new thread takes over the memory of the one that exited. */
        if (i % 2) on_another_thread(consume, context);
        else consume(context);
    }
    expect_handed_runs(context, rounds * AHEAD);
    CHECK_NS(figure("runs", "total_ns", ALL), rounds * (30 + 60 + 90 + 120));
}

static pthread_barrier_t everyone;
static int ops_of_a_thread;

static void *run_twice_among_others(void *context) {
    for (int round = 0; round < 2; round++) {
        opmeter_span run = begin_run(context, "m");
        for (int op = 0; op < ops_of_a_thread; op++) op_for(context, "op", op, 1);
        opmeter_run_end(context, run);
        pthread_barrier_wait(&everyone);
    }
    return NULL;
}

static void crowd(opmeter_context *context, int threads, int ops) {
    pthread_t all[1000];
    pthread_attr_t small_stack;
    CHECK(pthread_attr_init(&small_stack) == 0 && pthread_attr_setstacksize(&small_stack, MIB) == 0);
    CHECK_EQ(pthread_barrier_init(&everyone, NULL, threads), 0);
    ops_of_a_thread = ops;
    for (int i = 0; i < threads; i++) CHECK_EQ(pthread_create(&all[i], &small_stack, run_twice_among_others, context), 0);
    for (int i = 0; i < threads; i++) join(all[i]);
    pthread_barrier_destroy(&everyone);
    examine(context);
    CHECK_LOSSES("");
    CHECK_EQ(figure("runs", "count", ALL), 2 * threads);
    CHECK_EQ(entries("ops", "type=op count=%d", 2 * threads), ops);
    CHECK_PATHS(ops + 1, 2);
}

WORKLOAD(many_threads_run_a_large_model, DEFAULT_BUDGET) { crowd(context, scaled(64), 2000); }
WORKLOAD(a_thousand_threads_are_alive_at_once, DEFAULT_BUDGET) { crowd(context, scaled(1000), 30); }
