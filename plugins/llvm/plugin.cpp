// A pass plugin that times LLVM's passes and analyses. It adds no pass and changes no IR.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "llvm/ADT/Any.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Passes/PassBuilder.h"
#if __has_include("llvm/Plugins/PassPlugin.h")
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif
#include "session.h"

namespace {

using llvm::Any;
using llvm::StringRef;
using opmeter_llvm::Session;

template <typename T>
const T *unwrap(const Any &ir) {
#if LLVM_VERSION_MAJOR < 16
    return llvm::any_isa<const T *>(ir) ? llvm::any_cast<const T *>(ir) : nullptr;
#else
    const T *const *unit = llvm::any_cast<const T *>(&ir);
    return unit ? *unit : nullptr;
#endif
}

// What a pass works on. At most one member is set.
struct Unit {
    const llvm::Function *function = nullptr;
    const llvm::LazyCallGraph::SCC *scc = nullptr;
    const llvm::Module *module = nullptr;

    // A loop stands for its function: loop passes move code out of loops, and delete them.
    static Unit of(const Any &ir) {
        if (const auto *function = unwrap<llvm::Function>(ir)) return {function};
        if (const auto *loop = unwrap<llvm::Loop>(ir)) return {loop->getHeader()->getParent()};
        return {nullptr, unwrap<llvm::LazyCallGraph::SCC>(ir), unwrap<llvm::Module>(ir)};
    }

    const llvm::Function *sole_function() const {
        return scc && scc->size() == 1 ? &scc->begin()->getFunction() : function;
    }

    std::optional<uint64_t> instructions() const {
        if (function) return function->getInstructionCount();
        if (!scc && !module) return std::nullopt;
        uint64_t count = 0;
        if (scc) {
            for (const auto &node : *scc) count += node.getFunction().getInstructionCount();
        } else {
            for (const auto &member : *module) count += member.getInstructionCount();
        }
        return count;
    }
};

// Follows one pass builder's callbacks, which all come from one thread.
class Pipeline {
public:
    explicit Pipeline(Session &session) : session_(session) {}

    ~Pipeline() {
        for (const auto &entry : function_ns_) session_.add_function_time(entry.getKey().str(), entry.getValue());
        session_.pipeline_ended();
    }

    void before_pass(StringRef name, const Any &ir) {
        const Unit unit = Unit::of(ir);
        open(name, unit, session_.counts_instructions() ? count(unit) : std::nullopt);
        last_started_ = frames_.size();
    }

    // `ir` is null if the pass deleted its loop or SCC.
    void after_pass(StringRef name, const Any *ir, const llvm::PreservedAnalyses &preserved) {
        // A pass that ran others may claim to preserve everything, since they did the invalidating.
        const bool is_unchanged = last_started_ == frames_.size() && preserved.areAllPreserved();
        last_started_ = 0;
        const Frame frame = close(name);
        if (!is_unchanged) counted_function_ = nullptr;
        if (!frame.instructions) return;
        const Unit unit = ir && !frame.unit.function ? Unit::of(*ir) : Unit{frame.unit.function};
        if (const auto after = is_unchanged ? frame.instructions : count(unit)) {
            opmeter_pass_add_sizes_n(session_.context(), name.data(), name.size(), *frame.instructions, *after);
        }
    }

    void before_analysis(StringRef name, const Any &ir) { open(name, Unit::of(ir), std::nullopt); }
    void after_analysis(StringRef name) { close(name); }

private:
    struct Frame {
        Unit unit;
        std::optional<uint64_t> instructions;
        // The function whose time this is, if there is one, and its sum.
        const llvm::Function *function = nullptr;
        uint64_t *function_ns = nullptr;
    };

    Frame innermost() const { return frames_.empty() ? Frame{} : frames_.back(); }

    void open(StringRef name, const Unit &unit, std::optional<uint64_t> instructions) {
        const Frame outer = innermost();
        Frame frame{unit, instructions, outer.function, outer.function_ns};
        if (const auto *function = unit.sole_function(); function && function != outer.function && !function->isDeclaration()) {
            frame.function = function;
            frame.function_ns = &function_ns_[function->getName()];
            charge(outer);
        }
        frames_.push_back(frame);
        opmeter_pass_start_n(session_.context(), name.data(), name.size());
    }

    Frame close(StringRef name) {
        opmeter_pass_end_n(session_.context(), name.data(), name.size());
        const Frame frame = innermost();
        if (!frames_.empty()) frames_.pop_back();
        if (frame.function_ns != innermost().function_ns) charge(frame);
        return frame;
    }

    // Gives a frame's function the time since work last moved from one function to another.
    void charge(const Frame &frame) {
        const uint64_t now = opmeter_llvm::now_ns();
        if (frame.function_ns) *frame.function_ns += now - moved_ns_;
        moved_ns_ = now;
    }

    // Most passes change nothing, so a function's count usually carries over from the pass before.
    std::optional<uint64_t> count(const Unit &unit) {
        if (!unit.function || unit.function != counted_function_) {
            Session::Pause pause(session_);
            counted_ = unit.instructions();
            counted_function_ = unit.function;
        }
        return counted_;
    }

    Session &session_;
    std::vector<Frame> frames_;
    // The depth of the newest pass, until a pass ends.
    size_t last_started_ = 0;
    llvm::StringMap<uint64_t> function_ns_;
    uint64_t moved_ns_ = 0;
    const llvm::Function *counted_function_ = nullptr;
    std::optional<uint64_t> counted_;
};

// 0 if the host does not say.
unsigned host_major_version() {
    using GetVersion = void (*)(unsigned *, unsigned *, unsigned *);
    if (const auto get = reinterpret_cast<GetVersion>(dlsym(RTLD_DEFAULT, "LLVMGetVersion"))) {
        unsigned major = 0, minor = 0, patch = 0;
        get(&major, &minor, &patch);
        return major;
    }
    // That call came with LLVM 16. Older shared libraries have the number in their name.
    Dl_info library{};
    if (!dladdr(dlsym(RTLD_DEFAULT, "LLVMContextCreate"), &library) || !library.dli_fname) return 0;
    const char *name = std::strstr(library.dli_fname, "libLLVM-");
    return name ? std::strtoul(name + std::strlen("libLLVM-"), nullptr, 10) : 0;
}

void attach(llvm::PassBuilder &builder) {
    // Another version lays its classes out differently, so the builder must not be touched.
    if (const unsigned host = host_major_version(); host != 0 && host != LLVM_VERSION_MAJOR) {
        std::fprintf(stderr, "opmeter: not profiling: this plugin is for LLVM %d, and the host is LLVM %u\n",
                     LLVM_VERSION_MAJOR, host);
        return;
    }
    llvm::PassInstrumentationCallbacks *callbacks = builder.getPassInstrumentationCallbacks();
    Session *session = callbacks ? Session::get() : nullptr;
    if (!session) return;
    const auto pipeline = std::make_shared<Pipeline>(*session);
    using Preserved = const llvm::PreservedAnalyses &;
    callbacks->registerBeforeNonSkippedPassCallback([=](StringRef name, Any ir) { pipeline->before_pass(name, ir); });
    callbacks->registerAfterPassCallback(
        [=](StringRef name, Any ir, Preserved preserved) { pipeline->after_pass(name, &ir, preserved); });
    callbacks->registerAfterPassInvalidatedCallback(
        [=](StringRef name, Preserved preserved) { pipeline->after_pass(name, nullptr, preserved); });
    callbacks->registerBeforeAnalysisCallback([=](StringRef name, Any ir) { pipeline->before_analysis(name, ir); });
    callbacks->registerAfterAnalysisCallback([=](StringRef name, Any) { pipeline->after_analysis(name); });
}

}  // namespace

extern "C" llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
    llvm::PassPluginLibraryInfo info{};
    info.APIVersion = LLVM_PLUGIN_API_VERSION;
    info.PluginName = "opmeter";
    info.PluginVersion = opmeter_version();
    info.RegisterPassBuilderCallbacks = attach;
    return info;
}
