/* What servers and thread pools do: overlapping runs, many spans in flight, many threads, variants and
 * tracks. Each figure is the median of the ratios of two workloads that take turns. */
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "measure.h"

enum { ROUNDS = 200, BATCH = 5000, MOST_IN_FLIGHT = 5000, OPS_IN_A_RUN = 3 };

typedef struct server {
    opmeter_context *context;
    void (*request)(struct server *);
    size_t in_flight, served;
    uint64_t random;
    /* The open spans, or the tracks. */
    uint64_t open[MOST_IN_FLIGHT];
} server;

/* The thread's own time, so that waiting for a turn is not part of it. */
static double thread_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static size_t allocated_kb(void) {
    struct mallinfo2 info = mallinfo2();
    return (info.uordblks + info.hblkhd) / 1024;
}

static size_t random_below(server *s, size_t limit) {
    s->random = s->random * 6364136223846793005u + 1;
    return (s->random >> 33) % limit;
}

static void do_ops(opmeter_context *context, opmeter_span parent, int count) {
    for (int op = 0; op < count; op++)
        opmeter_event_end(context, opmeter_event_begin_child(context, parent, "ADD", OPMETER_EVENT_OP, op, 0));
}

/* With none in flight, each run ends before the next begins. */
static void overlapping_run(server *s) {
    opmeter_span run = opmeter_run_begin(s->context, "model", OPMETER_PHASE_STEADY);
    do_ops(s->context, run, OPS_IN_A_RUN);
    opmeter_span *oldest = s->in_flight ? &s->open[s->served % s->in_flight] : &run;
    opmeter_run_end(s->context, *oldest);
    *oldest = run;
}

static void leaking_run(server *s) {
    opmeter_span run = opmeter_run_begin(s->context, "model", OPMETER_PHASE_STEADY);
    do_ops(s->context, run, OPS_IN_A_RUN);
    if (s->served % 100) opmeter_run_end(s->context, run);
}

static void replace_span(server *s, size_t slot) {
    opmeter_event_end(s->context, s->open[slot]);
    s->open[slot] = opmeter_event_begin(s->context, "request", OPMETER_EVENT_DEFAULT, -1, -1);
}

static void oldest_first(server *s) { replace_span(s, s->served % s->in_flight); }
static void in_random_order(server *s) { replace_span(s, random_below(s, s->in_flight)); }

static void run_variant(server *s, const char *variant, const opmeter_event_details *details) {
    opmeter_span run = opmeter_run_begin_variant(s->context, "model", variant, OPMETER_PHASE_STEADY);
    for (int op = 0; op < 10; op++) {
        opmeter_span span = opmeter_event_begin(s->context, "ADD", OPMETER_EVENT_OP, op, 0);
        if (details) opmeter_event_end_with(s->context, span, details);
        else opmeter_event_end(s->context, span);
    }
    opmeter_run_end(s->context, run);
}

static void no_variant(server *s) { run_variant(s, NULL, NULL); }
static void alternating_variants(server *s) { run_variant(s, s->served % 2 ? "decode" : "prefill", NULL); }
static void random_variants(server *s) { run_variant(s, random_below(s, 2) ? "decode" : "prefill", NULL); }

static void with_details(server *s) {
    opmeter_event_details details = {.struct_size = sizeof details, .detail = {"f32[8,128], f32[128,352]", 24}};
    run_variant(s, NULL, &details);
}

static void on_its_own_track(server *s) {
    opmeter_track track = opmeter_track_begin(s->context, "request", NULL);
    opmeter_track_switch(s->context, track);
    no_variant(s);
    opmeter_track_end(s->context, track);
}

static void on_a_device(server *s) {
    if (!s->open[0]) s->open[0] = opmeter_track_begin(s->context, "stream", "GPU:0");
    opmeter_track_event kernel = {.struct_size = sizeof kernel, .op_type = {"gemm", 4}, .kind = OPMETER_EVENT_OP, .duration_ns = 900};
    opmeter_span run = opmeter_run_begin(s->context, "model", OPMETER_PHASE_STEADY);
    for (; kernel.op_index < 10; kernel.op_index++) {
        kernel.start_ns = (10 * s->served + (uint64_t)kernel.op_index) * 1000;
        opmeter_track_add(s->context, s->open[0], &kernel);
    }
    opmeter_run_end(s->context, run);
}

static double serve_batch(server *s) {
    double start = thread_ns();
    for (int i = 0; i < BATCH; i++, s->served++) s->request(s);
    return (thread_ns() - start) / BATCH;
}

static void print_ratio(const char *what, double target, double *ratios, double *ns, size_t rounds) {
    char label[32];
    snprintf(label, sizeof label, "at most %gx", target);
    spread ratio = spread_of(ratios, rounds);
    print_row(what, target ? label : NULL, ratio.median <= target, "%.2fx (%.2f to %.2f), %.0f ns", ratio.median, ratio.low,
              ratio.high, spread_of(ns, rounds).median);
}

/* Serves a million requests each way. Returns by how much memory grew in the last nine tenths. */
static size_t compare(const char *what, double target, void (*request)(server *), size_t in_flight,
                      void (*base_request)(server *), size_t base_in_flight) {
    static server ours, base;
    ours = (server){.context = new_context(NULL), .request = request, .in_flight = in_flight};
    base = (server){.context = new_context(NULL), .request = base_request, .in_flight = base_in_flight};
    double ratios[ROUNDS], ns[ROUNDS];
    size_t early_kb = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (round == ROUNDS / 10) early_kb = allocated_kb();
        ns[round] = serve_batch(&ours);
        ratios[round] = ns[round] / serve_batch(&base);
    }
    size_t grown_kb = allocated_kb() - early_kb;
    print_ratio(what, target, ratios, ns, ROUNDS);
    if (recorded_events(ours.context) < ROUNDS * BATCH - MOST_IN_FLIGHT) fail("%s: events were lost", what);
    opmeter_context_free(ours.context);
    opmeter_context_free(base.context);
    return grown_kb;
}

/* Threads that stay alive, and take turns so that nothing is contended. */
typedef struct pool {
    opmeter_context *context;
    int size, ops, laps;
    double spent_ns;
    sem_t done;
    struct member {
        struct pool *pool;
        pthread_t thread;
        sem_t turn;
    } *members;
} pool;

static void *take_turns(void *data) {
    struct member *self = data;
    pool *p = self->pool;
    for (sem_wait(&self->turn); p->laps; sem_wait(&self->turn)) {
        double start = thread_ns();
        for (int lap = 0; lap < p->laps; lap++)
            for (int op = 0; op < p->ops; op++)
                opmeter_event_end(p->context, opmeter_event_begin(p->context, "ADD", OPMETER_EVENT_OP, op, 0));
        p->spent_ns += thread_ns() - start;
        sem_post(&p->done);
    }
    return NULL;
}

static void start_pool(pool *p, int size, int ops, int laps) {
    *p = (pool){.context = new_context(NULL), .size = size, .ops = ops, .laps = laps};
    p->members = calloc((size_t)size, sizeof *p->members);
    sem_init(&p->done, 0, 0);
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 1 << 17);
    for (struct member *member = p->members; member < p->members + size; member++) {
        member->pool = p;
        sem_init(&member->turn, 0, 0);
        if (pthread_create(&member->thread, &small_stack, take_turns, member)) fail("cannot start %d threads", size);
    }
}

/* Returns the cost of a pair. */
static double give_turns(pool *p) {
    p->spent_ns = 0;
    for (int i = 0; i < p->size; i++) {
        sem_post(&p->members[i].turn);
        sem_wait(&p->done);
    }
    return p->spent_ns / p->size / p->laps / p->ops;
}

static void stop_pool(pool *p, int rounds) {
    if (recorded_events(p->context) != (uint64_t)p->size * (uint64_t)(p->ops * p->laps * rounds)) fail("events were lost");
    p->laps = 0;
    for (int i = 0; i < p->size; i++) {
        sem_post(&p->members[i].turn);
        pthread_join(p->members[i].thread, NULL);
    }
    opmeter_context_free(p->context);
    free(p->members);
}

static void many_threads(void) {
    enum { TURNS = 40, BUDGET_MB = 256 };
    pool few, many;
    double ratios[TURNS], ns[TURNS];
    start_pool(&few, 32, 30, 20);
    start_pool(&many, 1000, 30, 20);
    for (int round = 0; round < TURNS; round++) {
        /* The other pool has just swept the caches, which a small pool would not do to itself. */
        give_turns(&few);
        double base = give_turns(&few);
        ns[round] = give_turns(&many);
        ratios[round] = ns[round] / base;
    }
    print_ratio("a pair with 1,000 live threads / with 32", 1.5, ratios, ns, TURNS);
    stop_pool(&few, 2 * TURNS);
    stop_pool(&many, TURNS);

    size_t before_kb = allocated_kb();
    start_pool(&many, 64, 2000, 20);
    for (int round = 0; round < 5; round++) give_turns(&many);
    size_t used_mb = (allocated_kb() - before_kb) / 1024;
    stop_pool(&many, 5);
    print_row("64 threads of 2,000 ops, none overflowing", "default budget", used_mb <= BUDGET_MB, "%zu MB", used_mb);
}

int main(void) {
    printf("Servers\n");
    size_t grown_kb = compare("a run that overlaps the next / one that does not", 5, overlapping_run, 1, overlapping_run, 0);
    print_row("memory from 100,000 of those to a million", "flat", grown_kb <= 64, "%zu KB more", grown_kb);
    compare("the same with 5,000 in flight", 5, overlapping_run, MOST_IN_FLIGHT, overlapping_run, 0);
    grown_kb = compare("the same with 1 in 100 never ended", 5, leaking_run, 0, overlapping_run, 0);
    print_row("memory for those 9,000 open runs", NULL, 0, "%zu KB", grown_kb);
    compare("a pair with 5,000 spans in flight / with 8", 2, oldest_first, MOST_IN_FLIGHT, oldest_first, 8);
    compare("the same, ended in random order", 2, in_random_order, MOST_IN_FLIGHT, in_random_order, 8);
    many_threads();
    compare("a run of 10 ops, variants alternating / no variant", 1.1, alternating_variants, 0, no_variant, 0);
    compare("the same, variants at random", 0, random_variants, 0, no_variant, 0);
    compare("the same, a detail on each op", 0, with_details, 0, no_variant, 0);
    compare("the same, on a track of its own", 0, on_its_own_track, 0, no_variant, 0);
    compare("the same, its ops added to a device", 0, on_a_device, 0, no_variant, 0);
    return 0;
}
