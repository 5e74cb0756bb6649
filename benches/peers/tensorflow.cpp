// TraceMe and xla::CompilationStats, as compiled into TensorFlow's wheel.
#include <memory>

#include <tsl/profiler/lib/traceme.h>
#include <xla/service/compilation_stats.h>

#include "peer.h"

namespace {

using tsl::profiler::TraceMeRecorder;

struct Trace {
    uint64_t pairs = 0;
};

void start_recorder() {
    if (!TraceMeRecorder::Start(1)) give_up("TraceMe's recorder did not start");
}

void *start_trace(const workload *) {
    start_recorder();
    return new Trace;
}

void run_trace(void *, const workload *ops, size_t laps) {
    each_op(ops, laps, [names = ops->names](size_t op) { tsl::profiler::TraceMe scope(names[op]); });
}

void rest_trace(void *trace) {
    for (const auto &thread : TraceMeRecorder::Stop())
        for (const auto &event : thread.events) static_cast<Trace *>(trace)->pairs += event.IsComplete();
    start_recorder();
}

uint64_t finish_trace(void *trace) {
    TraceMeRecorder::Stop();
    return std::unique_ptr<Trace>(static_cast<Trace *>(trace))->pairs;
}

struct Passes {
    std::unique_ptr<xla::CompilationStats> stats = xla::CompilationStats::MakeStats();
    uint64_t pairs = 0;
};

void *start_passes(const workload *) { return new Passes; }

void run_passes(void *passes, const workload *ops, size_t laps) {
    each_op(ops, laps, [stats = static_cast<Passes *>(passes)->stats.get(), names = ops->names](size_t op) {
        absl::string_view name = names[op];
        stats->StartPass(name);
        stats->EndPass(name);
    });
}

// It keeps every pass and cannot be cleared, so each batch is a compilation of its own.
void rest_passes(void *opaque) {
    auto *passes = static_cast<Passes *>(opaque);
    passes->pairs += static_cast<uint64_t>(passes->stats->GetPassesSize());
    passes->stats = xla::CompilationStats::MakeStats();
}

uint64_t finish_passes(void *passes) { return std::unique_ptr<Passes>(static_cast<Passes *>(passes))->pairs; }

}  // namespace

const subject *peer_subjects() {
    static const subject subjects[] = {
        {"TraceMe", start_trace, run_trace, rest_trace, finish_trace, "by name", 2},
        {"XLA's CompilationStats", start_passes, run_passes, rest_passes, finish_passes, "a pass pair", 2.5},
        {},
    };
    settle_thread_locals();
    return subjects;
}
