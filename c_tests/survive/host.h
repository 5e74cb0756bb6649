/* What the tests of a rough host share. */
#ifndef OPMETER_TESTS_HOST_H
#define OPMETER_TESTS_HOST_H

#include <malloc.h>
#include <sched.h>
#include <stdatomic.h>

#include "probe.h"

/* A context on the real clock, which is the one that has a fast path. 0 is the default budget. */
static inline opmeter_context *real_context(size_t budget) {
    opmeter_context_options options = {.struct_size = sizeof options, .memory_budget = budget};
    opmeter_context *context;
    CHECK_OK(opmeter_context_new(&options, &context));
    return context;
}

static inline void release(opmeter_context *context) {
    look_at(NULL);
    opmeter_context_free(context);
}

static inline void op(opmeter_context *context, const char *type, int64_t index) {
    opmeter_event_end(context, opmeter_event_begin(context, type, OPMETER_EVENT_OP, index, 0));
}

#ifndef _WIN32
#include <sys/wait.h>

/* As fork, but a child that hangs is killed. */
static inline pid_t start_child(void) {
    fflush(NULL);
    pid_t child = fork();
    CHECK(child >= 0);
    if (!child) alarm(120);
    return child;
}

static inline void expect_success(pid_t child) {
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    if (status) FAIL("the child ended with wait status %#x", status);
}
#endif

#if defined(_WIN32)
#include "library.h"

static inline long long heap_bytes(void) {
    long long bytes = 0;
    HeapLock(GetProcessHeap());
    for (PROCESS_HEAP_ENTRY entry = {0}; HeapWalk(GetProcessHeap(), &entry);)
        if (entry.wFlags & PROCESS_HEAP_ENTRY_BUSY) bytes += entry.cbData;
    HeapUnlock(GetProcessHeap());
    return bytes;
}
#elif defined(__GLIBC__)
/* A tool that replaces malloc makes this constant, and checks for leaks itself. */
static inline long long heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return (long long)(heap.uordblks + heap.hblkhd);
}
#else
/* In musl_heap.c. */
long long heap_bytes(void);
#endif

#define CHECK_GROWTH(before, most) \
    (heap_bytes() - (before) <= (most) ? (void)0 : FAIL("the heap grew by %lld bytes", heap_bytes() - (before)))

/* The calls and the time of all the snapshot's rows together. */
static inline opmeter_timing all_rows(void) {
    opmeter_timing sum = {0};
    opmeter_row row = {.struct_size = sizeof row};
    for (size_t i = 0; opmeter_profile_get_row(snapshot, i, &row) == OPMETER_OK; i++) {
        sum.count += row.time.count;
        sum.total_ns += row.time.total_ns;
    }
    return sum;
}

/* The start of a file, which lasts until the next call. */
static inline const char *text_of(const char *path) {
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    if (!file) FAIL("there is no %s", path);
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    return text;
}

#endif
