/* Many threads and many contexts. */
#include "host.h"

static void *record_three(void *context) {
    for (int i = 0; i < 3; i++) op(context, "op", 0);
    return NULL;
}

static void short_threads(void) {
    /* The timeline fills early, so that any later growth is a cost per thread. */
    opmeter_context_options options = {.struct_size = sizeof options, .timeline_capacity = 256};
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(&options, &context));
    int threads = scaled(10000);
    long long before = 0;
    for (int i = 0; i < threads; i++) {
        on_another_thread(record_three, context);
        if (i == threads / 10) before = heap_bytes();
    }
    CHECK_GROWTH(before, 64 << 10);
    look_at(context);
    CHECK_EQ(row_of("op").time.count, 3 * threads);
    release(context);
}

static void short_contexts(void) {
    int contexts = scaled(10000);
    long long before = 0;
    for (int i = 0; i < contexts; i++) {
        opmeter_context *context = real_context(0);
        record_three(context);
        look_at(context);
        CHECK_EQ(row_of("op").time.count, 3);
        release(context);
        if (i == contexts / 10) before = heap_bytes();
    }
    CHECK_GROWTH(before, 64 << 10);
}

enum { THREADS = 64, BURST = 300 };
static pthread_barrier_t step;
static int rounds;

/* A listener's state is freed by its finalizer, so a late callback is a use after free. */
typedef struct {
    atomic_long begins, ends;
} tally;
static atomic_int finalized;

static uint64_t on_begin(void *data, const opmeter_event *event) {
    CHECK(event->name.size > 0);
    ((tally *)data)->begins++;
    return (uintptr_t)data;
}

static void on_end(void *data, uint64_t handle, const int64_t *metadata) {
    CHECK(handle == (uintptr_t)data && !metadata);
    ((tally *)data)->ends++;
}

static void finalize(void *data) {
    CHECK(((tally *)data)->ends <= ((tally *)data)->begins);
    free(data);
    finalized++;
}

static atomic_int busy;

static void *record_in_bursts(void *context) {
    opmeter_event_id id;
    CHECK_OK(opmeter_event_register(context, "inner", OPMETER_EVENT_OP, 1, 0, &id));
    opmeter_thread *thread = opmeter_context_thread(context);
    for (int round = 0; round < rounds; round++) {
        pthread_barrier_wait(&step);
        for (int i = 0; i < BURST; i++) {
            opmeter_span outer = opmeter_event_begin(context, "outer", OPMETER_EVENT_OP, 0, 0);
            opmeter_span inner = opmeter_thread_begin(thread, id);
            /* With few cores, this is what lets the changes land inside open spans. */
            if (i % 64 == 0) sched_yield();
            opmeter_thread_end(thread, inner);
            opmeter_event_end(context, outer);
        }
        busy--;
        pthread_barrier_wait(&step);
    }
    return NULL;
}

static void disturb(opmeter_context *context, int with_resets) {
    opmeter_listener listener = {sizeof listener, calloc(1, sizeof(tally)), .on_begin = on_begin,
                                 .on_end = on_end, .finalize = finalize};
    opmeter_listener_id id;
    int finalized_before = finalized;
    CHECK_OK(opmeter_context_add_listener(context, &listener, &id));
    sched_yield();
    look_at(context);
    CHECK(all_rows().count <= 2 * THREADS * BURST);
    if (with_resets) opmeter_context_reset(context);
    CHECK_OK(opmeter_context_remove_listener(context, id));
    CHECK_EQ(finalized, finalized_before + 1);
    sched_yield();
    if (with_resets) opmeter_context_reset(context);
}

/* Rounds with resets alternate with rounds without, whose counts have to be exact. */
static void many_threads_through_changes(void) {
    opmeter_context_options options = {.struct_size = sizeof options, .timeline_capacity = 64};
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(&options, &context));
    rounds = 2 * scaled(5);
    pthread_t threads[THREADS];
    pthread_barrier_init(&step, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) threads[i] = start(record_in_bursts, context);
    for (int round = 0; round < rounds; round++) {
        int with_resets = round % 2 == 0;
        opmeter_context_reset(context);
        busy = THREADS;
        pthread_barrier_wait(&step);
        do disturb(context, with_resets);
        while (busy);
        pthread_barrier_wait(&step);
        look_at(context);
        CHECK_EQ(lost("stray_end") + lost("open_span") + lost("out_of_memory"), 0);
        if (with_resets) continue;
        CHECK_EQ(row_of("outer").time.count, THREADS * BURST);
        CHECK_EQ(row_of("inner").time.count, THREADS * BURST);
    }
    for (int i = 0; i < THREADS; i++) join(threads[i]);
    release(context);
}

int main(void) {
    short_threads();
    short_contexts();
    many_threads_through_changes();
}
