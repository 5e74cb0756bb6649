/* Memory, allocations and start-up. */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "measure.h"
#include "ours.h"

/* The program's definitions take the C library's place, for the library under test too. */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
static _Atomic uint64_t allocations;

static void *counted(void *block) {
    allocations++;
    return block;
}

void *malloc(size_t size) { return counted(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void *realloc(void *block, size_t size) { return counted(__libc_realloc(block, size)); }
int posix_memalign(void **block, size_t alignment, size_t size) {
    return (*block = counted(__libc_memalign(alignment, size))) ? 0 : ENOMEM;
}

static size_t allocated_bytes(void) {
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static long resident_kb(void) {
    long size, resident;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || fscanf(file, "%ld %ld", &size, &resident) != 2) fail("cannot read /proc/self/statm");
    fclose(file);
    return resident * (sysconf(_SC_PAGESIZE) / 1024);
}

static void steady_state(void) {
    const workload ops = make_workload(200);
    const subject *way = &ways[0];
    uint64_t at_start = allocations;
    void *state = way->start(&ops);
    way->run(state, &ops, 10000000 / 200);
    if (allocations == at_start) fail("the library's allocations are not being counted");
    resident_kb();
    long resident = resident_kb();
    uint64_t before = allocations, bytes = allocated_bytes();
    way->run(state, &ops, 90000000 / 200);
    uint64_t made = allocations - before, grown = allocated_bytes() - bytes;
    long after = resident_kb();
    if (way->finish(state) != 100000000) fail("events were lost");
    print_row("allocations from 10 to 100 million events", "none", made == 0 && grown == 0, "%llu, of %llu bytes",
              (unsigned long long)made, (unsigned long long)grown);
    /* A histogram page that was set aside becomes resident when an outlier first lands on it. */
    print_row("resident memory over the same", "flat, within 2%", after - resident <= resident / 50, "%ld KB to %ld KB",
              resident, after);
}

/* Latencies spread over a factor of 4, with one in 50 up to 16 times longer still. */
static size_t bytes_for(size_t op_count) {
    const workload ops = make_workload(op_count);
    size_t before = allocated_bytes();
    opmeter_context *context = new_context(NULL);
    uint64_t random = 1;
    for (int lap = 0; lap < 200; lap++)
        for (size_t op = 0; op < op_count; op++) {
            random = random * 6364136223846793005u + 1442695040888963407u;
            uint64_t typical = 500 << op % 12, ns = typical + (random >> 33) % (3 * typical);
            if ((random >> 20) % 50 == 0) ns *= 1 + (random >> 28) % 16;
            opmeter_event_add(context, ops.names[op], OPMETER_EVENT_OP, ns, (int64_t)op, 0);
        }
    size_t bytes = allocated_bytes() - before;
    if (recorded_events(context) != 200 * op_count) fail("events were lost");
    opmeter_context_free(context);
    return bytes;
}

static void memory_per_op(void) {
    size_t fixed = bytes_for(1), per_op = (bytes_for(10001) - fixed) / 10000;
    print_row("allocated per op and thread", "at most 2 KB", per_op <= 2000, "%zu bytes", per_op);
    print_row("allocated for a context with one thread", NULL, 0, "%zu KB", fixed / 1024);
}

static void *do_nothing(void *argument) { return argument; }

static void start_up(void) {
    enum { ROUNDS = 500 };
    double ratios[ROUNDS], ours[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t thread;
        uint64_t start = now_ns();
        pthread_create(&thread, NULL, do_nothing, NULL);
        pthread_join(thread, NULL);
        uint64_t middle = now_ns();
        opmeter_context *context = new_context(NULL);
        opmeter_event_end(context, opmeter_event_begin(context, "CONV_2D", OPMETER_EVENT_OP, 0, 0));
        ours[round] = (double)(now_ns() - middle);
        ratios[round] = ours[round] / (double)(middle - start);
        if (recorded_events(context) != 1) fail("the first event was lost");
        opmeter_context_free(context);
    }
    double first = ours[0];
    spread ratio = spread_of(ratios, ROUNDS);
    print_row("new context to first event / a thread's life", "under 10x", ratio.median < 10, "%.2fx (%.2f to %.2f), %.1f us",
              ratio.median, ratio.low, ratio.high, spread_of(ours, ROUNDS).median / 1000);
    print_row("the first in a process, with page faults", NULL, 0, "%.0f us", first / 1000);
}

int main(void) {
    printf("Footprint\n");
    start_up();
    memory_per_op();
    steady_state();
    return 0;
}
