/* Compares builds of the library: a change against its parent, or a special case with and without.
 * Arguments are the paths of shared libraries. They take turns in one process, and each figure after
 * the first is the median of its differences from the first within a round. */
#include <stdio.h>
#include <stdlib.h>

#include <opmeter/loader.h>

#include "measure.h"

enum { ROUNDS = 400, WARM_UP_ROUNDS = 20, EVENTS_PER_BATCH = 10000, MAX_BUILDS = 16 };

typedef struct trial {
    const opmeter_api *api;
    opmeter_context *context;
    const workload *ops;
    opmeter_event_id *ids;
    uint64_t random;
    double ns[ROUNDS];
} trial;

#define EACH_OP for (size_t op = 0; op < t->ops->op_count; op++)

/* Each of these records one lap, and returns the number of its events. */

static size_t by_name(trial *t) {
    EACH_OP t->api->event_end(t->context, t->api->event_begin(t->context, t->ops->names[op], OPMETER_EVENT_OP, (int64_t)op, 0));
    return t->ops->op_count;
}

static size_t by_id(trial *t) {
    EACH_OP t->api->event_end(t->context, t->api->event_begin_id(t->context, t->ids[op]));
    return t->ops->op_count;
}

static size_t chained(trial *t) {
    opmeter_thread *thread = t->api->context_thread(t->context);
    opmeter_span span = 0;
    EACH_OP span = t->api->thread_next(thread, span, t->ids[op]);
    t->api->thread_end(thread, span);
    return t->ops->op_count;
}

static size_t passes(trial *t) {
    EACH_OP {
        t->api->pass_start(t->context, t->ops->names[op]);
        t->api->pass_end(t->context, t->ops->names[op]);
    }
    return t->ops->op_count;
}

static size_t statuses(trial *t) {
    EACH_OP t->api->telemetry_report_op_event(t->context, t->ops->names[op], (int64_t)op, 0, OPMETER_CODE_OK);
    return t->ops->op_count;
}

static size_t nested_in_a_run(trial *t) {
    opmeter_span run = t->api->run_begin(t->context, "model", OPMETER_PHASE_STEADY), outer = 0;
    EACH_OP {
        if (op % 4 == 0) outer = t->api->event_begin_id(t->context, t->ids[op]);
        else t->api->event_end(t->context, t->api->event_begin_id(t->context, t->ids[op]));
        if (op % 4 == 3) t->api->event_end(t->context, outer);
    }
    t->api->run_end(t->context, run);
    return t->ops->op_count + 1;
}

static size_t empty_runs(trial *t) {
    EACH_OP t->api->run_end(t->context, t->api->run_begin(t->context, "model", OPMETER_PHASE_STEADY));
    return t->ops->op_count;
}

/* Durations from 1 us, spread evenly over that many doublings. */
static size_t add_spread(trial *t, unsigned octaves) {
    opmeter_span run = t->api->run_begin(t->context, "model", OPMETER_PHASE_STEADY);
    EACH_OP {
        t->random = t->random * 6364136223846793005u + 1;
        uint64_t ns = (1024 + (t->random >> 54)) << (t->random >> 32 & 0xffff) * octaves / 0x10000;
        t->api->event_add(t->context, t->ops->names[op], OPMETER_EVENT_OP, ns, (int64_t)op, 0);
    }
    t->api->run_end(t->context, run);
    return t->ops->op_count + 1;
}

static size_t added_alike(trial *t) { return add_spread(t, 0); }
static size_t added_widely(trial *t) { return add_spread(t, 6); }

static void start(trial *t, const char *path, const workload *ops) {
    *t = (trial){.api = opmeter_load(path), .ops = ops, .ids = malloc(ops->op_count * sizeof *t->ids)};
    if (t->api->context_new(NULL, &t->context)) fail("%s: %s", path, t->api->last_error());
    EACH_OP if (t->api->event_register(t->context, ops->names[op], OPMETER_EVENT_OP, (int64_t)op, 0, &t->ids[op]))
        fail("%s: %s", path, t->api->last_error());
}

/* With one op, a batch is one event, after a sweep that leaves the caches as a real kernel would. */
static double time_batch(trial *t, size_t (*lap)(trial *)) {
    static volatile char sweep[2 << 20];
    size_t events = 0, wanted = t->ops->op_count == 1 ? 1 : EVENTS_PER_BATCH;
    for (size_t at = 0; wanted == 1 && at < sizeof sweep; at += 64) sweep[at] = (char)(sweep[at] + 1);
    now_ns();
    uint64_t begun = now_ns();
    while (events < wanted) events += lap(t);
    return (double)(now_ns() - begun) / (double)events;
}

static void compare(const char *what, size_t (*lap)(trial *), const workload *ops, char **paths, int builds) {
    static trial trials[MAX_BUILDS];
    int order[MAX_BUILDS];
    for (int i = 0; i < builds; i++) start(&trials[order[i] = i], paths[i], ops);
    for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
        for (int i = 0; i < builds; i++) {
            int other = i + rand() % (builds - i), build = order[other];
            order[other] = order[i];
            order[i] = build;
            trials[build].ns[round < 0 ? 0 : round] = time_batch(&trials[build], lap);
        }
    }
    for (int i = 1; i < builds; i++)
        for (int round = 0; round < ROUNDS; round++) trials[i].ns[round] -= trials[0].ns[round];
    printf("%-36s", what);
    for (int i = 0; i < builds; i++) {
        printf(i ? " %+7.1f" : " %7.1f", spread_of(trials[i].ns, ROUNDS).median);
        trials[i].api->context_free(trials[i].context);
        free(trials[i].ids);
    }
    printf("\n");
}

int main(int argc, char **argv) {
    char **paths = argv + 1;
    int builds = argc - 1;
    if (builds < 2 || builds > MAX_BUILDS) fail("name 2 to %d shared libraries", MAX_BUILDS);
    const workload one = make_workload(1), few = make_workload(200), many = make_workload(10000);
    printf("Nanoseconds an event for %s, then how much more each other build takes\n", paths[0]);
    compare("by name, cold caches", by_name, &one, paths, builds);
    compare("by id, cold caches", by_id, &one, paths, builds);
    compare("by name", by_name, &few, paths, builds);
    compare("by id", by_id, &few, paths, builds);
    compare("chained", chained, &few, paths, builds);
    compare("chained, 10,000 ops", chained, &many, paths, builds);
    compare("passes outside runs", passes, &few, paths, builds);
    compare("statuses", statuses, &few, paths, builds);
    compare("nested ops in a run", nested_in_a_run, &few, paths, builds);
    compare("empty runs", empty_runs, &few, paths, builds);
    compare("added, within a factor of 2", added_alike, &few, paths, builds);
    compare("added, over 64 times", added_widely, &few, paths, builds);
    compare("added, over 64 times, 10,000 ops", added_widely, &many, paths, builds);
    return 0;
}
