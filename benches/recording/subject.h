/* Something whose begin and end pair is timed: ours, the floor, or a peer in a shared object. */
#ifndef OPMETER_BENCH_SUBJECT_H
#define OPMETER_BENCH_SUBJECT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The ops to cycle through. Names are 3 to 17 bytes, and each op has its own copy. */
typedef struct workload {
    size_t op_count;
    const char *const *names;
} workload;

typedef struct subject {
    /* NULL ends a list of subjects. */
    const char *name;
    /* Returns the state for the other calls. */
    void *(*start)(const workload *ops);
    /* Timed: one empty pair for each op in order, `laps` times over. */
    void (*run)(void *state, const workload *ops, size_t laps);
    /* Not timed, and may be NULL: lets a peer empty its buffers after each batch. */
    void (*rest)(void *state);
    /* Returns how many pairs were really recorded, and releases the state. */
    uint64_t (*finish)(void *state);
    /* For a peer: the name of our subject to compare it with, and how many times faster ours is
     * meant to be. A target of 0 only publishes the ratio. */
    const char *ours;
    double target;
} subject;

/* What a peer's shared object exports. */
const subject *peer_subjects(void);

#ifdef __cplusplus
}
#endif

#endif
