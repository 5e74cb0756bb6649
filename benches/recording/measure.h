/* What the recording benchmarks share: clocks, medians, the workload and the table of results. */
#ifndef OPMETER_BENCH_MEASURE_H
#define OPMETER_BENCH_MEASURE_H

#include <opmeter.h>

#include "subject.h"

static inline uint64_t cycle_counter(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

/* The system's monotonic clock, which opmeter does not read for its spans. */
uint64_t now_ns(void);

typedef struct spread {
    double median, low, high; /* low and high are the quartiles */
} spread;

/* Sorts `values`. */
spread spread_of(double *values, size_t count);

workload make_workload(size_t op_count);

__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

opmeter_context *new_context(const opmeter_context_options *options);

/* The calls of all rows plus the reports of all statuses. Fails on any loss but the timeline's. */
uint64_t recorded_events(opmeter_context *context);

/* One line of results. A NULL `target` only publishes the figure. */
__attribute__((format(printf, 4, 5))) void print_row(const char *what, const char *target, int holds,
                                                     const char *measured, ...);

#endif
