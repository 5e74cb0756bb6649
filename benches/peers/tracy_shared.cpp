// Tracy's C API, through a shared library.
#include <cstring>
#include <vector>

#include <tracy/TracyC.h>

#include "peer.h"
#include "tracy_reader.h"

namespace {

// What TracyCZoneN would make at each op's call site. Tracy keeps pointers to them.
std::vector<___tracy_source_location_data> locations;

void *start_run_time(const workload *) { return tracy_start(); }

// The file and function are empty, so that Tracy copies nothing but the name.
void run_run_time(void *zones, const workload *ops, size_t laps) {
    each_op(ops, laps, [names = ops->names](size_t op) {
        uint64_t location = ___tracy_alloc_srcloc_name(0, "", 0, "", 0, names[op], std::strlen(names[op]), 0);
        ___tracy_emit_zone_end(___tracy_emit_zone_begin_alloc(location, 1));
    });
    static_cast<Zones *>(zones)->sent += laps * ops->op_count;
}

void *start_static(const workload *ops) {
    each_op(ops, 1, [&](size_t op) { locations.push_back({ops->names[op], "", "", 0, 0}); });
    return tracy_start();
}

void run_static(void *zones, const workload *ops, size_t laps) {
    each_op(ops, laps, [first = locations.data()](size_t op) {
        ___tracy_emit_zone_end(___tracy_emit_zone_begin(first + op, 1));
    });
    static_cast<Zones *>(zones)->sent += laps * ops->op_count;
}

}  // namespace

const subject *peer_subjects() {
    static const subject subjects[] = {
        {"Tracy's C API, run-time names", start_run_time, run_run_time, tracy_rest, tracy_finish, "by name", 1.7},
        {"Tracy's C API, static names", start_static, run_static, tracy_rest, tracy_finish, "by id", 1},
        {},
    };
    settle_thread_locals();
    return subjects;
}
