// What the peers' adapters share.
#ifndef OPMETER_BENCH_PEER_H
#define OPMETER_BENCH_PEER_H

#include <cstdio>
#include <cstdlib>

#include "../recording/subject.h"

[[noreturn]] inline void give_up(const char *why) {
    std::fprintf(stderr, "%s\n", why);
    std::exit(1);
}

template <typename Pair> inline void each_op(const workload *ops, size_t laps, Pair pair) {
    for (size_t lap = 0; lap < laps; lap++)
        for (size_t op = 0; op < ops->op_count; op++) pair(op);
}

// Before glibc 2.39, a dlopen leaves __tls_get_addr on its slow path, for every library, until the
// thread uses a thread-local of the newest one. Without this, loading a peer could slow the others.
static inline void settle_thread_locals() {
    static thread_local volatile int loads __attribute__((tls_model("global-dynamic")));
    loads = loads + 1;
}

#endif
