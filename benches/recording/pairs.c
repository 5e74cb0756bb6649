/* The cost of a begin and end pair. All subjects take turns in one process, batch by batch, and each
 * figure is the median of the ratios within a round. Arguments name peers' shared objects. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"
#include "ours.h"

enum { ROUNDS = 600, WARM_UP_ROUNDS = 20, PAIRS_PER_BATCH = 10000, MAX_CONTESTANTS = 64 };

typedef struct contestant {
    const subject *subject;
    const workload *ops;
    void *state;
    /* A second thread records into the same state for as long as the batch takes. */
    int has_company;
    size_t laps;
    uint64_t pairs;
    double ns[ROUNDS];
} contestant;

static contestant contestants[MAX_CONTESTANTS];
static size_t contestant_count;

static contestant *enter(const subject *subject, const workload *ops) {
    if (contestant_count == MAX_CONTESTANTS) fail("too many subjects");
    contestant *entry = &contestants[contestant_count++];
    *entry = (contestant){.subject = subject, .ops = ops, .state = subject->start(ops)};
    entry->laps = PAIRS_PER_BATCH / ops->op_count;
    return entry;
}

static struct {
    sem_t wake;
    contestant *with;
    atomic_int is_running, should_stop;
} company;

/* Keeps the calling thread on the nth processor that it may use, if there is one. */
static void pin(const cpu_set_t *allowed, int nth) {
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, allowed) || nth-- > 0) continue;
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        sched_setaffinity(0, sizeof one, &one);
        return;
    }
}

static void *keep_company(void *allowed) {
    pin(allowed, 1);
    while (sem_wait(&company.wake) == 0 && company.with) {
        contestant *with = company.with;
        uint64_t pairs = 0;
        do {
            with->subject->run(with->state, with->ops, 5);
            pairs += 5 * with->ops->op_count;
            company.is_running = 1;
        } while (!company.should_stop);
        with->pairs += pairs;
        company.is_running = 0;
    }
    return NULL;
}

static double time_batch(contestant *entry) {
    if (entry->has_company) {
        company.with = entry;
        company.should_stop = 0;
        sem_post(&company.wake);
        while (!company.is_running) sched_yield();
    }
    uint64_t start = now_ns();
    entry->subject->run(entry->state, entry->ops, entry->laps);
    uint64_t elapsed = now_ns() - start;
    company.should_stop = 1;
    while (company.is_running) sched_yield();
    if (entry->subject->rest) entry->subject->rest(entry->state);
    entry->pairs += entry->laps * entry->ops->op_count;
    return (double)elapsed / (double)(entry->laps * entry->ops->op_count);
}

/* A batch runs slower just after a peer has slept, so no subject may always have that place. */
static void shuffle(contestant **order) {
    static unsigned seed = 1;
    for (size_t i = 0; i < contestant_count; i++) {
        size_t other = (size_t)rand_r(&seed) % (i + 1);
        order[i] = other < i ? order[other] : NULL;
        order[other] = &contestants[i];
    }
}

static void race(void) {
    cpu_set_t allowed;
    pthread_t second;
    sched_getaffinity(0, sizeof allowed, &allowed);
    sem_init(&company.wake, 0, 0);
    pthread_create(&second, NULL, keep_company, &allowed);
    pin(&allowed, 0);
    contestant *order[MAX_CONTESTANTS];
    for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
        shuffle(order);
        for (size_t i = 0; i < contestant_count; i++) order[i]->ns[round < 0 ? 0 : round] = time_batch(order[i]);
    }
    company.with = NULL;
    sem_post(&company.wake);
    pthread_join(second, NULL);
    sched_setaffinity(0, sizeof allowed, &allowed);
    for (size_t i = 0; i < contestant_count; i++) {
        uint64_t recorded = contestants[i].subject->finish(contestants[i].state);
        if (recorded != contestants[i].pairs)
            fail("%s recorded %llu of %llu pairs", contestants[i].subject->name,
                 (unsigned long long)recorded, (unsigned long long)contestants[i].pairs);
    }
}

/* The time of `of` over that of `to`, round by round; without `to`, the time itself. */
static spread ratio(const contestant *of, const contestant *to) {
    double ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) ratios[round] = of->ns[round] / (to ? to->ns[round] : 1);
    return spread_of(ratios, ROUNDS);
}

/* `bound` is the most that the ratio may be, or if negative the least; 0 only publishes it. */
static void compare(const char *what, const contestant *of, const contestant *to, double bound) {
    char target[32];
    spread times = ratio(of, to);
    snprintf(target, sizeof target, bound < 0 ? "at least %gx" : "at most %gx", bound < 0 ? -bound : bound);
    print_row(what, bound == 0 ? NULL : target, bound < 0 ? times.median >= -bound : times.median <= bound,
              "%.2fx (%.2f to %.2f), %.1f ns", times.median, times.low, times.high, ratio(of, NULL).median);
}

static void enter_peers(const char *path, const workload *ops) {
    void *library = dlopen(path, RTLD_NOW);
    const subject *(*subjects)(void);
    if (!library || !(*(void **)&subjects = dlsym(library, "peer_subjects"))) fail("%s", dlerror());
    for (const subject *peer = subjects(); peer->name; peer++) enter(peer, ops);
}

static const contestant *first_named(const char *name) {
    for (size_t i = 0; i < contestant_count; i++)
        if (strcmp(contestants[i].subject->name, name) == 0) return &contestants[i];
    fail("no subject is named %s", name);
}

int main(int argc, char **argv) {
    static const double targets[WAY_COUNT] = {2.2, 1.25, 1.5, 1.15};
    static const char *const loads[] = {"10,000 ops", "two threads", "two contexts"};
    const workload few = make_workload(200), many = make_workload(10000);

    contestant *floor = enter(&floor_subject, &few), *plain[WAY_COUNT], *loaded[WAY_COUNT][3];
    for (int way = 0; way < WAY_COUNT; way++) {
        plain[way] = enter(&ways[way], &few);
        loaded[way][0] = enter(&ways[way], &many);
        loaded[way][2] = enter(&ways_in_two_contexts[way], &few);
        loaded[way][1] = enter(&ways[way], &few);
        loaded[way][1]->has_company = 1;
    }
    contestant *idle[] = {enter(&null_context, &few), enter(&stopped_context, &few)};
    contestant *others[] = {enter(&pass_pair, &few), enter(&telemetry_call, &few), enter(&with_process_memory, &few)};
    others[2]->laps = 1;
    contestant *heard = enter(&with_listener, &few), *two_reads = enter(&system_floor, &few), *system[2], *live[2];
    for (int way = 0; way < 2; way++) {
        system[way] = enter(&with_system_clock[way], &few);
        live[way] = enter(&with_live_file[way], &few);
    }
    contestant *large_live = enter(&with_live_file[1], &many);
    size_t first_peer = contestant_count;
    for (int i = 1; i < argc; i++) enter_peers(argv[i], &few);
    race();

    printf("A pair over 200 ops, against the floor of %.1f ns: median (quartiles), time\n", ratio(floor, NULL).median);
    for (int way = 0; way < WAY_COUNT; way++) compare(ways[way].name, plain[way], floor, targets[way]);
    for (int i = 0; i < 2; i++) compare(idle[i]->subject->name, idle[i], floor, 0.1);
    for (int i = 0; i < 3; i++) compare(others[i]->subject->name, others[i], floor, 0);
    compare(heard->subject->name, heard, floor, 3);

    printf("\nAgainst two reads of the system clock, %.1f ns\n", ratio(two_reads, NULL).median);
    for (int way = 0; way < 2; way++) compare(system[way]->subject->name, system[way], two_reads, 1.25);

    printf("\nWith `opmeter top` reading, against the same way without a live file\n");
    for (int way = 0; way < 2; way++) compare(live[way]->subject->name, live[way], plain[way], 1.05);
    compare("the same with 10,000 ops", large_live, loaded[1][0], 0);

    printf("\nUnder load, against the same way with 200 ops, one thread and one context\n");
    for (int load = 0; load < 3; load++)
        for (int way = 0; way < WAY_COUNT; way++) {
            char what[96];
            snprintf(what, sizeof what, "%s, %s", loads[load], ways[way].name);
            compare(what, loaded[way][load], plain[way], 1.15);
        }

    if (first_peer < contestant_count) printf("\nPeers, against ours\n");
    for (size_t i = first_peer; i < contestant_count; i++) {
        const subject *peer = contestants[i].subject;
        char what[96];
        snprintf(what, sizeof what, "%s / %s", peer->name, peer->ours);
        compare(what, &contestants[i], first_named(peer->ours), -peer->target);
    }
    return 0;
}
