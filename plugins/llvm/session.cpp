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

#include "process_age.h"

namespace opmeter_llvm {
namespace {

thread_local uint64_t clock_lag_ns = 0;

uint64_t monotonic_ns() { return read_clock(CLOCK_MONOTONIC); }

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

// Records a span that began `duration_ns` ago, by setting the clock back for its start.
void add_past_span(opmeter_context *context, const char *name, uint64_t duration_ns, std::string_view detail) {
    clock_lag_ns += duration_ns;
    const opmeter_span span = opmeter_event_begin(context, name, OPMETER_EVENT_RUNTIME, -1, -1);
    clock_lag_ns -= duration_ns;
    end_with_detail(context, span, detail);
}

}  // namespace

uint64_t now_ns() { return monotonic_ns() - clock_lag_ns; }

std::string demangle(const std::string &symbol) {
    if (symbol.empty()) return "(unnamed function)";
    // Without the prefix, a C function named `f` would come back as the type `float`.
    if (symbol.compare(0, 2, "_Z") != 0) return symbol;
    char *readable = abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr);
    const std::string name = readable ? readable : symbol;
    std::free(readable);
    return name;
}

void end_with_detail(opmeter_context *context, opmeter_span span, std::string_view detail) {
    opmeter_event_details details{};
    details.struct_size = sizeof details;
    details.detail = {detail.data(), detail.size()};
    opmeter_event_end_with(context, span, &details);
}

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
    uint64_t sizes = 1, functions = 1;
    if (!read_setting("OPMETER_LLVM_SIZES", 1, sizes) || !read_setting("OPMETER_LLVM_FUNCTIONS", 1'000'000, functions)) {
        return false;
    }
    counts_instructions_ = sizes != 0;
    names_functions_ = functions != 0;

    // The compile began before the plugin was attached, so the run begins with the clock set back.
    const uint64_t age_ns = process_age_ns();
    clock_lag_ns = std::min(age_ns, monotonic_ns());
    opmeter_context_options options{};
    options.struct_size = sizeof options;
    options.now_ns = [](void *) { return now_ns(); };
    // `opmeter run` writes one report for the whole build.
    const bool has_output = !std::getenv("OPMETER_RUN") || std::getenv("OPMETER_OUTPUT");
    if (opmeter_context_new(&options, &context_) != OPMETER_OK ||
        (has_output && opmeter_context_set_output(context_, nullptr, nullptr) != OPMETER_OK)) {
        std::fprintf(stderr, "opmeter: not profiling: %s\n", opmeter_last_error());
        opmeter_context_free(context_);
        return false;
    }
    run_ = opmeter_run_begin(context_, nullptr, OPMETER_PHASE_STEADY);
    compile_ = opmeter_event_begin(context_, "(compile)", OPMETER_EVENT_RUNTIME, -1, -1);
    if (age_ns) before_passes_ = opmeter_event_begin(context_, "(before the passes)", OPMETER_EVENT_RUNTIME, -1, -1);
    clock_lag_ns = 0;
    // Registered after the library's own handler, so it runs before the report is written.
    std::atexit([] { get()->finish(); });
    return true;
}

void Session::pipeline_began(std::string_view source_file) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!std::exchange(has_begun_, true)) {
        source_file_ = source_file;
        end_with_detail(context_, std::exchange(before_passes_, 0), source_file_);
    } else if (source_file != source_file_) {
        source_file_.clear();
    }
}

void Session::pipeline_ended() { last_pipeline_ended_ns_ = monotonic_ns(); }

void Session::finish() {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!has_begun_) {
        opmeter_event_end(context_, before_passes_);
    } else if (const uint64_t ended_ns = last_pipeline_ended_ns_) {
        add_past_span(context_, "(after the passes)", monotonic_ns() - ended_ns, source_file_);
    }
    end_with_detail(context_, compile_, source_file_);
    opmeter_run_end(context_, run_);
    if (const uint64_t paused_ns = paused_ns_) {
        // Past the run, the clock can catch up with its pauses.
        clock_lag_ns -= paused_ns;
        add_past_span(context_, "(instruction counting)", paused_ns, {});
    }
}

}  // namespace opmeter_llvm
