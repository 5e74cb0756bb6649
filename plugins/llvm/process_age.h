// How long the compiler had been running when it loaded the plugin.
#ifndef OPMETER_LLVM_PROCESS_AGE_H
#define OPMETER_LLVM_PROCESS_AGE_H

#include <time.h>

#include <cstdint>

#pragma GCC visibility push(hidden)
namespace opmeter_llvm {

inline uint64_t read_clock(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

// In wall time, as the passes are timed. 0 if the system does not say.
uint64_t process_age_ns();

}  // namespace opmeter_llvm
#pragma GCC visibility pop

#endif
