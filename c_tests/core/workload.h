/*
 * Cases that run on the scripted clock, where times are exact, on the real one, which is the only one
 * that has a fast path, and with a live file. After each, its profile has to survive a capture.
 */
#ifndef OPMETER_TESTS_WORKLOAD_H
#define OPMETER_TESTS_WORKLOAD_H

#include "probe.h"

enum { MIB = 1 << 20, DEFAULT_BUDGET = 0 };

/* Defines a case. Its memory budget is part of the test, since `expect_losses` notices an overflow. */
#define WORKLOAD(name, budget)                                                                     \
    static void name(opmeter_context *context);                                                    \
    __attribute__((constructor)) static void add_##name(void) { add_workload(#name, name, budget); } \
    static void name(opmeter_context *context)

void add_workload(const char *name, void (*run)(opmeter_context *), size_t budget);

extern int is_scripted;
/* A time that is only known on the scripted clock. */
#define CHECK_NS(actual, expected) (is_scripted ? CHECK_EQ(actual, expected) : (void)(actual))

/* Takes a snapshot for the calls below, and for those of probe.h. */
void examine(opmeter_context *context);
/* json_sum and json_count of query.h, on that snapshot. The filter is a printf format. */
__attribute__((format(printf, 3, 4))) uint64_t figure(const char *path, const char *key, const char *filter, ...);
#define entries(path, ...) figure(path, NULL, __VA_ARGS__)
#define ALL "%s", ""

/* These causes of loss were counted, in alphabetical order, and no other but a full timeline. */
#define CHECK_LOSSES(causes) CHECK_STREQ(losses(), causes)
const char *losses(void);

/* The folded report has at most so many call paths, of at most so many frames. */
#define CHECK_PATHS(most, deepest) check_paths(__FILE__, __LINE__, most, deepest)
void check_paths(const char *file, int line, size_t most, size_t deepest);

/* Text that lasts for the next few calls on this thread. */
const char *numbered(const char *stem, int number);
/* The same numbers in every case. */
uint32_t random_below(uint32_t bound);

opmeter_span begin_span(opmeter_context *context, const char *name);
opmeter_span begin_run(opmeter_context *context, const char *model);
/* An op of graph 0 that names its parent, and takes `ns`. */
void child_for(opmeter_context *context, opmeter_span parent, const char *type, int64_t index, uint64_t ns);
void end_with_detail(opmeter_context *context, opmeter_span span, const char *detail);

/* What a case hands to another thread. */
typedef struct job {
    opmeter_context *context;
    opmeter_span span;
    opmeter_track track;
} job;

#endif
