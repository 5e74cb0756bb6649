// Stands in for Tracy's viewer. It has no thread: the stream is read between batches.
#ifndef OPMETER_BENCH_TRACY_READER_H
#define OPMETER_BENCH_TRACY_READER_H

#include <cstdint>

// One subject's zones: how many it has ended, and how many of them have arrived.
struct Zones {
    uint64_t sent = 0, received = 0;
};

// Connects to the Tracy client that this shared object is linked with.
Zones *tracy_start();

// These are a subject's `rest` and `finish`, and take what tracy_start returned.
void tracy_rest(void *zones);
uint64_t tracy_finish(void *zones);

#endif
