#include "session.h"

#include <cxxabi.h>
#include <time.h>

#include <algorithm>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

namespace opmeter_llvm {
namespace {

thread_local uint64_t clock_lag_ns = 0;

uint64_t read_clock(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

// Leaves `value` alone if the variable is unset or empty.
bool read_setting(const char *variable, uint64_t most, uint64_t &value) {
    const char *text = std::getenv(variable);
    if (!text || !*text) return true;
    const char *end = text + std::strlen(text);
    const auto parsed = std::from_chars(text, end, value);
    if (parsed.ec == std::errc() && parsed.ptr == end && value <= most) return true;
    std::fprintf(stderr, "opmeter: not profiling: %s is \"%s\"; give a whole number from 0 to %" PRIu64 "\n",
                 variable, text, most);
    return false;
}

std::string demangle(const std::string &symbol) {
    if (symbol.empty()) return "(unnamed function)";
    // Without the prefix, a C function named `f` would come back as the type `float`.
    if (symbol.compare(0, 2, "_Z") != 0) return symbol;
    char *readable = abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr);
    const std::string name = readable ? readable : symbol;
    std::free(readable);
    return name;
}

// Records a span that began `duration_ns` ago, by setting the clock back for its start.
void add_past_span(opmeter_context *context, const char *name, uint64_t duration_ns) {
    clock_lag_ns += duration_ns;
    const opmeter_span span = opmeter_event_begin(context, name, OPMETER_EVENT_RUNTIME, -1, -1);
    clock_lag_ns -= duration_ns;
    opmeter_event_end(context, span);
}

}  // namespace

uint64_t now_ns() { return read_clock(CLOCK_MONOTONIC) - clock_lag_ns; }

Session::Pause::Pause(Session &session) : session_(session), began_ns_(now_ns()) {}

Session::Pause::~Pause() {
    const uint64_t paused_ns = now_ns() - began_ns_;
    clock_lag_ns += paused_ns;
    session_.paused_ns_.fetch_add(paused_ns, std::memory_order_relaxed);
}

Session *Session::get() {
    static Session *const session = new Session;
    static const bool is_started = session->start();
    return is_started ? session : nullptr;
}

bool Session::start() {
    uint64_t sizes = 1;
    if (!read_setting("OPMETER_LLVM_SIZES", 1, sizes) || !read_setting("OPMETER_LLVM_FUNCTIONS", 1'000'000, most_functions_)) {
        return false;
    }
    counts_instructions_ = sizes != 0;

    // The compile began before the plugin was attached, so the run begins with the clock set back.
    const uint64_t before_ns = read_clock(CLOCK_THREAD_CPUTIME_ID);
    clock_lag_ns = before_ns;
    opmeter_context_options options{};
    options.struct_size = sizeof options;
    options.now_ns = [](void *) { return now_ns(); };
    if (opmeter_context_new(&options, &context_) != OPMETER_OK ||
        opmeter_context_set_output(context_, nullptr, nullptr) != OPMETER_OK) {
        std::fprintf(stderr, "opmeter: not profiling: %s\n", opmeter_last_error());
        opmeter_context_free(context_);
        return false;
    }
    run_ = opmeter_run_begin(context_, nullptr, OPMETER_PHASE_STEADY);
    clock_lag_ns = 0;
    add_past_span(context_, "(before the passes)", before_ns);
    // Registered after the library's own handler, so it runs before the report is written.
    std::atexit([] { get()->finish(); });
    return true;
}

void Session::add_function_time(std::string symbol, uint64_t ns) {
    const std::lock_guard<std::mutex> lock(mutex_);
    function_ns_[std::move(symbol)] += ns;
}

void Session::pipeline_ended() { last_pipeline_ended_ns_ = read_clock(CLOCK_MONOTONIC); }

void Session::finish() {
    if (const uint64_t ended_ns = last_pipeline_ended_ns_) {
        add_past_span(context_, "(after the passes)", read_clock(CLOCK_MONOTONIC) - ended_ns);
    }
    opmeter_run_end(context_, run_);
    if (const uint64_t paused_ns = paused_ns_) {
        // Past the run, the clock can catch up with its pauses.
        clock_lag_ns -= paused_ns;
        add_past_span(context_, "(instruction counting)", paused_ns);
    }
    add_costliest_functions();
}

// A span around each function's passes would repeat every call path for every function. These sums
// go outside the run instead, since the passes already account for the same time.
void Session::add_costliest_functions() {
    const std::lock_guard<std::mutex> lock(mutex_);
    std::vector<std::pair<uint64_t, const std::string *>> functions;
    for (const auto &[symbol, ns] : function_ns_) functions.emplace_back(ns, &symbol);
    std::sort(functions.rbegin(), functions.rend());
    functions.resize(std::min<uint64_t>(functions.size(), most_functions_));
    for (const auto &[ns, symbol] : functions) {
        opmeter_event_add(context_, demangle(*symbol).c_str(), OPMETER_EVENT_DEFAULT, ns, -1, -1);
    }
}

}  // namespace opmeter_llvm
