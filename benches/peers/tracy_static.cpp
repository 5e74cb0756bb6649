// Tracy's C++ macro, with the client linked into this object: direct calls and static thread-local
// storage, as in a program that links it statically.
#include <tracy/Tracy.hpp>

#include "peer.h"
#include "tracy_reader.h"

namespace {

void *start(const workload *) { return tracy_start(); }

// The macro takes only a literal, so all ops have one name.
void run(void *zones, const workload *ops, size_t laps) {
    each_op(ops, laps, [](size_t) { ZoneScopedN("CONV_2D"); });
    static_cast<Zones *>(zones)->sent += laps * ops->op_count;
}

}  // namespace

const subject *peer_subjects() {
    static const subject subjects[] = {
        {"Tracy's C++ macro, statically linked", start, run, tracy_rest, tracy_finish, "by id", 0},
        {},
    };
    settle_thread_locals();
    return subjects;
}
