/* The floor, and each of our ways to record a pair. */
#ifndef OPMETER_BENCH_OURS_H
#define OPMETER_BENCH_OURS_H

#include "subject.h"

extern const subject floor_subject, system_floor;

/* By name, by id, by thread handle, and chained. */
enum { WAY_COUNT = 4 };
extern const subject ways[WAY_COUNT];
/* The same, with every other pair going to a second context. */
extern const subject ways_in_two_contexts[WAY_COUNT];

extern const subject null_context, stopped_context;
extern const subject pass_pair, telemetry_call, with_listener, with_process_memory;
/* By name and by id. */
extern const subject with_system_clock[2], with_live_file[2];

#endif
