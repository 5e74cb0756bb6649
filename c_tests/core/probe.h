/* A scripted clock, and ways to look into a context's profile. */
#ifndef OPMETER_TESTS_PROBE_H
#define OPMETER_TESTS_PROBE_H

#include <pthread.h>

#include "check.h"

/* Defines a case that main runs, with a context of its own on the scripted clock. */
#define CASE(name)                                                                     \
    static void name(opmeter_context *context);                                        \
    __attribute__((constructor)) static void add_##name(void) { add_case(#name, name); } \
    static void name(opmeter_context *context)

void add_case(const char *name, void (*run)(opmeter_context *));

/* The scripted clock. */
extern _Atomic uint64_t now;
/* A context on that clock, with any other options. */
opmeter_context *scripted_context(opmeter_context_options options);

/* Takes a snapshot for the calls below. It lasts until the next one; NULL only releases it. */
const opmeter_profile *look_at(opmeter_context *context);
extern opmeter_profile *snapshot;

int is(opmeter_str string, const char *text);
size_t count_of(uint32_t table);
/* The nth row of a type, which must exist. */
opmeter_row nth_row(const char *type, size_t nth);
/* The one row of a type. */
opmeter_row row_of(const char *type);
opmeter_run_entry runs_of(const char *model, uint32_t phase);
opmeter_timeline_entry event_at(size_t index);
uint64_t lost(const char *cause);
/* A report, which lasts until the next snapshot or report. */
const char *report(const char *format);

/* A span of an op of graph 0 that takes `ns`. */
void op_for(opmeter_context *context, const char *type, int64_t index, uint64_t ns);
/* Runs a function on a thread of its own, and waits for the thread to exit. */
void on_another_thread(void *(*function)(void *), void *argument);

/* Sanitizers, Valgrind and qemu divide the number of rounds by OPMETER_TEST_DIVISOR. */
static inline int scaled(int rounds) {
    const char *divisor = getenv("OPMETER_TEST_DIVISOR");
    return divisor && atoi(divisor) > 1 ? rounds / atoi(divisor) + 1 : rounds;
}

static inline pthread_t start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, function, argument), 0);
    return thread;
}

static inline void join(pthread_t thread) { CHECK_EQ(pthread_join(thread, NULL), 0); }

#endif
