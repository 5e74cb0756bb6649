// What the pass pipelines of one compiler process share. Nothing here depends on LLVM.
#ifndef OPMETER_LLVM_SESSION_H
#define OPMETER_LLVM_SESSION_H

#include <opmeter.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>

#pragma GCC visibility push(hidden)
namespace opmeter_llvm {

// The profile's clock: monotonic time, less the calling thread's pauses.
uint64_t now_ns();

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
    void add_function_time(std::string symbol, uint64_t ns);
    void pipeline_ended();

private:
    bool start();
    void finish();
    void add_costliest_functions();

    opmeter_context *context_ = nullptr;
    opmeter_span run_ = 0;
    bool counts_instructions_ = true;
    uint64_t most_functions_ = 100;
    std::atomic<uint64_t> paused_ns_{0};
    std::atomic<uint64_t> last_pipeline_ended_ns_{0};
    std::mutex mutex_;
    std::unordered_map<std::string, uint64_t> function_ns_;
};

}  // namespace opmeter_llvm
#pragma GCC visibility pop

#endif
