// What the pass pipelines of one compiler process share. Nothing here depends on LLVM.
#ifndef OPMETER_LLVM_SESSION_H
#define OPMETER_LLVM_SESSION_H

#include <opmeter.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#pragma GCC visibility push(hidden)
namespace opmeter_llvm {

// The profile's clock: monotonic time, less the calling thread's pauses.
uint64_t now_ns();

// A function's name as its source has it.
std::string demangle(const std::string &symbol);

void end_with_detail(opmeter_context *context, opmeter_span span, std::string_view detail);

class Session {
public:
    // Null, after a message, if the environment asks for something that cannot be done.
    // It is never destroyed, since other threads may still be compiling at exit.
    static Session *get();

    // Stops the calling thread's clock, so that what it does is charged to no open pass.
    class Pause {
    public:
        explicit Pause(Session &session);
        Pause(const Pause &) = delete;
        Pause &operator=(const Pause &) = delete;
        ~Pause();

    private:
        Session &session_;
        uint64_t began_ns_;
    };

    opmeter_context *context() const { return context_; }
    bool counts_instructions() const { return counts_instructions_; }
    bool names_functions() const { return names_functions_; }
    void pipeline_began(std::string_view source_file);
    void pipeline_ended();

private:
    bool start();
    void finish();

    opmeter_context *context_ = nullptr;
    opmeter_span run_ = 0;
    bool counts_instructions_ = true;
    bool names_functions_ = true;
    std::atomic<uint64_t> paused_ns_{0};
    std::atomic<uint64_t> last_pipeline_ended_ns_{0};
    // Guards the rest.
    std::mutex mutex_;
    opmeter_span compile_ = 0;
    opmeter_span before_passes_ = 0;
    bool has_begun_ = false;
    // Empty if the process compiles several, as a linker does.
    std::string source_file_;
};

}  // namespace opmeter_llvm
#pragma GCC visibility pop

#endif
