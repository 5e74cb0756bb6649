#include "process_age.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <string>

namespace opmeter_llvm {
namespace {

std::string read_start(const char *path) {
    char text[1024];
    std::FILE *file = std::fopen(path, "re");
    if (!file) return "";
    const size_t size = std::fread(text, 1, sizeof text, file);
    std::fclose(file);
    return {text, size};
}

// The wall time for which the thread has been on a processor or waiting for one, or 0.
uint64_t runnable_ns() {
    uint64_t waiting_ns = 0;
    if (std::sscanf(read_start("/proc/thread-self/schedstat").c_str(), "%*s %" SCNu64, &waiting_ns) != 1) return 0;
    return read_clock(CLOCK_THREAD_CPUTIME_ID) + waiting_ns;
}

// The kernel gives a process's start in whole ticks, as the 22nd field. The second is a name, which
// may hold spaces and brackets.
bool read_start_ticks(uint64_t &ticks) {
    const std::string status = read_start("/proc/self/stat");
    const char *field = std::strrchr(status.c_str(), ')');
    for (int number = 2; field && number < 22; number++) field = std::strchr(field + 1, ' ');
    return field && std::sscanf(field, "%" SCNu64, &ticks) == 1;
}

}  // namespace

uint64_t process_age_ns() {
    const uint64_t runnable = runnable_ns();
    // A shell may run other commands and then become the compiler. The process's start is then too early.
    rusage children{};
    getrusage(RUSAGE_CHILDREN, &children);
    uint64_t start_ticks = 0;
    if (children.ru_minflt != 0 || !read_start_ticks(start_ticks)) return runnable;

    const uint64_t tick_ns = 1'000'000'000 / sysconf(_SC_CLK_TCK), now_ns = read_clock(CLOCK_BOOTTIME);
    const uint64_t most_ns = now_ns - std::min(now_ns, start_ticks * tick_ns);
    // If the thread has hardly slept, its own figure is much finer than a tick.
    if (runnable != 0 && runnable + tick_ns >= most_ns) return std::min(runnable, most_ns);
    return most_ns - std::min(most_ns, tick_ns) / 2;
}

}  // namespace opmeter_llvm
