// A pass plugin that times LLVM's passes and analyses. It adds no pass and changes no IR.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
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

using llvm::StringRef;
using opmeter_llvm::Session;

// The type in which callbacks get the IR: llvm::Any, or llvm::IRUnitRef in later versions. Anything
// converts to an Any, so a callback that asked for one would compile against both, and find nothing in it.
template <typename Reference>
std::decay_t<Reference> second_parameter(void (*)(StringRef, Reference));
using Ir = decltype(second_parameter(
    static_cast<llvm::PassInstrumentationCallbacks::BeforeNonSkippedPassFunc *>(nullptr)));

template <typename T, typename Reference>
const T *unwrap(const Reference &ir) {
    if constexpr (std::is_same_v<Reference, llvm::Any>) {
#if LLVM_VERSION_MAJOR < 16
        return llvm::any_isa<const T *>(ir) ? llvm::any_cast<const T *>(ir) : nullptr;
#else
        const T *const *unit = llvm::any_cast<const T *>(&ir);
        return unit ? *unit : nullptr;
#endif
    } else {
        static_assert(std::is_convertible_v<decltype(llvm::dyn_cast<T>(ir)), const T *>,
                      "the plugin cannot tell which IR this LLVM gives to its callbacks");
        return llvm::dyn_cast<T>(ir);
    }
}

// What a pass works on. At most one member is set.
struct Unit {
    const llvm::Function *function = nullptr;
    const llvm::LazyCallGraph::SCC *scc = nullptr;
    const llvm::Module *module = nullptr;

    // A loop stands for its function: loop passes move code out of loops, and delete them.
    static Unit of(const Ir &ir) {
        if (const auto *function = unwrap<llvm::Function>(ir)) return {function};
        if (const auto *loop = unwrap<llvm::Loop>(ir)) return {loop->getHeader()->getParent()};
        return {nullptr, unwrap<llvm::LazyCallGraph::SCC>(ir), unwrap<llvm::Module>(ir)};
    }

    const llvm::Function *first_function() const {
        return scc && scc->size() > 0 ? &scc->begin()->getFunction() : function;
    }

    std::string source_file() const {
        const llvm::Module *whole = first_function() ? first_function()->getParent() : module;
        return whole ? whole->getSourceFileName() : "";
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

    ~Pipeline() { session_.pipeline_ended(); }

    void before_pass(StringRef name, const Ir &ir) {
        const Unit unit = Unit::of(ir);
        open(name, unit, session_.counts_instructions() ? count(unit) : std::nullopt);
        last_started_ = frames_.size();
    }

    // `ir` is null if the pass deleted its loop or SCC.
    void after_pass(StringRef name, const Ir *ir, const llvm::PreservedAnalyses &preserved) {
        // A pass that ran others may claim to preserve everything, since they did the invalidating.
        const bool is_unchanged = last_started_ == frames_.size() && preserved.areAllPreserved();
        last_started_ = 0;
        const Frame frame = close();
        if (!is_unchanged) counted_function_ = nullptr;
        if (!frame.instructions) return;
        const Unit unit = ir && !frame.unit.function ? Unit::of(*ir) : Unit{frame.unit.function};
        if (const auto after = is_unchanged ? frame.instructions : count(unit)) {
            opmeter_pass_add_sizes_n(session_.context(), name.data(), name.size(), *frame.instructions, *after);
        }
    }

    void before_analysis(StringRef name, const Ir &ir) { open(name, Unit::of(ir), std::nullopt); }
    void after_analysis() { close(); }

private:
    struct Frame {
        Unit unit;
        std::optional<uint64_t> instructions;
        // What its time is put down to. The pass may delete its function, so this is a copy of the name.
        std::string_view detail;
        opmeter_span span = 0;
    };

    void open(StringRef name, const Unit &unit, std::optional<uint64_t> instructions) {
        if (frames_.empty() && (!has_begun_ || unit.module)) enter_file(unit.source_file());
        const std::string_view detail = detail_of(unit);
        const opmeter_span span =
            opmeter_event_begin_n(session_.context(), name.data(), name.size(), OPMETER_EVENT_PASS, -1, -1);
        frames_.push_back({unit, instructions, detail, span});
    }

    Frame close() {
        if (frames_.empty()) return {};
        const Frame frame = frames_.back();
        opmeter_llvm::end_with_detail(session_.context(), frame.span, frame.detail);
        frames_.pop_back();
        return frame;
    }

    void enter_file(std::string source_file) {
        source_file_ = std::move(source_file);
        has_begun_ = true;
        session_.pipeline_began(source_file_);
    }

    std::string_view detail_of(const Unit &unit) {
        if (unit.module) return source_file_;
        const llvm::Function *function = unit.first_function();
        if (!function || function->isDeclaration() || !session_.names_functions()) return {};
        if (!unit.function && unit.scc->size() > 1) return name_of(*function, cycle_names_, " and its call cycle");
        // Nearly every pass works on the function of the manager that runs it.
        if (!frames_.empty() && frames_.back().unit.function == function) return frames_.back().detail;
        return name_of(*function, function_names_, "");
    }

    // Each name is demangled once. It is looked up by symbol, since a new function may take an old one's address.
    static std::string_view name_of(const llvm::Function &function, llvm::StringMap<std::string> &names,
                                    const char *suffix) {
        std::string &name = names[function.getName()];
        if (name.empty()) name = opmeter_llvm::demangle(function.getName().str()) + suffix;
        return name;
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
    bool has_begun_ = false;
    std::string source_file_;
    llvm::StringMap<std::string> function_names_;
    llvm::StringMap<std::string> cycle_names_;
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
    callbacks->registerBeforeNonSkippedPassCallback(
        [=](StringRef name, const Ir &ir) { pipeline->before_pass(name, ir); });
    callbacks->registerAfterPassCallback(
        [=](StringRef name, const Ir &ir, Preserved preserved) { pipeline->after_pass(name, &ir, preserved); });
    callbacks->registerAfterPassInvalidatedCallback(
        [=](StringRef name, Preserved preserved) { pipeline->after_pass(name, nullptr, preserved); });
    callbacks->registerBeforeAnalysisCallback(
        [=](StringRef name, const Ir &ir) { pipeline->before_analysis(name, ir); });
    callbacks->registerAfterAnalysisCallback([=](StringRef, const Ir &) { pipeline->after_analysis(); });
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
