// opmeter for C++11 and later. It reports no error by exception, and builds without exceptions or
// RTTI. The comments in <opmeter.h> hold for the members of the same name, but a path comes first
// here, so that its format can be left out.
// SPDX-License-Identifier: Apache-2.0
//
//   opmeter::Context context;
//   {
//     opmeter::Run run(context);
//     opmeter::Span op(context, "CONV_2D", OPMETER_EVENT_OP, 0, 0);
//   }
//   std::cout << context.snapshot().format("text");
//
// Only a Context made without a table needs the library to be linked. The rest calls the copy that
// made the context, and does nothing for a null one. Under OPMETER_DISABLE, which must then be
// defined for the whole program, scopes and events compile to nothing.
#ifndef OPMETER_OPMETER_HPP
#define OPMETER_OPMETER_HPP

#include <opmeter/loader.h>

#include <initializer_list>
#include <memory>
#include <opmeter/detail/scopes.hpp>
#include <opmeter/detail/values.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opmeter {

/// Owns a snapshot. If taking it failed, status() says why, and so does every call on it.
class Profile {
 public:
  /// Takes over a profile that was made through `api`.
  Profile(opmeter_profile* profile, const opmeter_api* api, Status status = Status())
      : profile_(profile, api->profile_free), api_(api), status_(std::move(status)) {}

  const Status& status() const noexcept { return status_; }
  /// For the C calls that read rows, which take only a profile of the linked library.
  opmeter_profile* get() const noexcept { return profile_.get(); }

  /// Writes a report to `path`. Without a format, the path's extension decides.
  Status write(const std::string& path, const char* format_name = nullptr,
               const opmeter_format_options* options = nullptr) const {
    if (!status_) return status_;
    return Status(api_->profile_write(get(), format_name, options, path.c_str()), api_);
  }

  /// A report as a string. It is empty after a failure, which goes to `outcome` if that is given.
  std::string format(const char* format_name = "text", const opmeter_format_options* options = nullptr,
                     Status* outcome = nullptr) const {
    std::string report;
    const Status result =
        status_ ? Status(api_->profile_write_callback(get(), format_name, options, append, &report), api_)
                : status_;
    if (!result) report.clear();
    if (outcome) *outcome = result;
    return report;
  }

 private:
  static opmeter_status append(void* report, const char* bytes, size_t size) noexcept {
#ifdef __cpp_exceptions
    try {
      static_cast<std::string*>(report)->append(bytes, size);
    } catch (...) {
      return OPMETER_ERROR_LIMIT;
    }
#else
    static_cast<std::string*>(report)->append(bytes, size);
#endif
    return OPMETER_OK;
  }

  std::unique_ptr<opmeter_profile, void (*)(opmeter_profile*)> profile_;
  const opmeter_api* api_;
  Status status_;
};

/// Gets events as they happen, under the rules of opmeter_listener. Override what you need.
class Listener {
 public:
  virtual ~Listener() = default;
  /// Returns any value, which on_end gets.
  virtual uint64_t on_begin(const opmeter_event&) noexcept { return 0; }
  virtual void on_end(uint64_t /*handle*/, const int64_t* /*metadata: null or two*/) noexcept {}
  virtual void on_add(const opmeter_event&, uint64_t /*duration_ns*/) noexcept {}
  virtual void on_status(const opmeter_event&, uint32_t /*code*/) noexcept {}
  virtual void on_settings(const opmeter_event&, const opmeter_settings&) noexcept {}
};

/// Borrows a context, which may be null. It converts to the C pointer that scopes and C calls take.
class ContextRef {
 public:
  ContextRef(opmeter_context* context = nullptr) noexcept : context_(context) {}

  opmeter_context* get() const noexcept { return context_; }
  operator opmeter_context*() const noexcept { return context_; }
  bool is_enabled() const noexcept { return opmeter_is_enabled(context_) != 0; }

  void start() const noexcept { api()->context_start(context_); }
  void stop() const noexcept { api()->context_stop(context_); }
  void reset() const noexcept { api()->context_reset(context_); }

  Profile snapshot() const {
    opmeter_profile* profile = nullptr;
    Status status = check(api()->context_snapshot(context_, &profile));
    return Profile(profile, api(), std::move(status));
  }

  Status set_output(const char* path, const char* format_name = nullptr) const {
    return check(api()->context_set_output(context_, format_name, path));
  }
  Status set_checkpoint(const char* path, uint64_t interval_ns, const char* format_name = nullptr) const {
    return check(api()->context_set_checkpoint(context_, format_name, path, interval_ns));
  }
  Status set_label(Text key, Text value) const {
    return check(api()->context_set_label(context_, Terminated(key), Terminated(value)));
  }
  Status describe(const opmeter_graph_info& graph) const {
    return check(api()->context_describe_graph(context_, &graph));
  }
  Status describe(const opmeter_op_info& op) const {
    return check(api()->context_describe_op(context_, &op));
  }

  /// Gives an id for Span's cheaper constructor.
  Status register_event(Text type, uint32_t kind, int64_t op_index, int64_t graph_index,
                        opmeter_event_id* out) const {
    return check(
        api()->event_register_n(context_, type.data(), type.size(), kind, op_index, graph_index, out));
  }

  /// Adds an event that the host timed.
  void add_event(Text type, uint32_t kind, uint64_t duration_ns, int64_t op_index = -1,
                 int64_t graph_index = -1, const opmeter_event_details* details = nullptr) const noexcept {
    if (!is_enabled()) return;
    api()->event_add_with_n(context_, type.data(), type.size(), kind, duration_ns, op_index,
                            graph_index, details);
  }

  // Telemetry, with the arguments in TFLite's order.
  void report_event(Text name, uint32_t code) const noexcept { report_op_event(name, -1, 0, code); }
  void report_op_event(Text name, int64_t op_index, int64_t graph_index, uint32_t code) const noexcept {
    add_event(name, OPMETER_EVENT_TELEMETRY, status_word(OPMETER_SOURCE_INTERPRETER, code), op_index,
              graph_index);
  }
  void report_delegate_event(Text name, uint32_t source, uint32_t code) const noexcept {
    report_delegate_op_event(name, -1, 0, source, code);
  }
  void report_delegate_op_event(Text name, int64_t op_index, int64_t graph_index, uint32_t source,
                                uint32_t code) const noexcept {
    add_event(name, OPMETER_EVENT_DELEGATE_TELEMETRY, status_word(source, code), op_index, graph_index);
  }
  void report_settings(Text name, const void* settings) const {
    if (is_enabled()) api()->telemetry_report_settings(context_, Terminated(name), settings);
  }
  void report_delegate_settings(Text name, uint32_t source, const void* settings) const {
    if (is_enabled()) api()->telemetry_report_delegate_settings(context_, Terminated(name), source, settings);
  }
  void report_setting_pairs(Text name, uint32_t source,
                            std::initializer_list<std::pair<Text, Text>> settings) const {
    if (!is_enabled()) return;
    std::vector<opmeter_pair> pairs;
    for (const auto& setting : settings) pairs.push_back(opmeter_pair{setting.first, setting.second});
    api()->telemetry_report_setting_pairs(context_, Terminated(name), source, pairs.data(), pairs.size());
  }

  /// Adds a listener for the `kinds` (0 is all). It is deleted when it is removed, when the context
  /// is freed, or now if this fails. Code that will be unloaded has to remove its listeners first.
  Status add_listener(std::unique_ptr<Listener> listener, uint32_t kinds = 0,
                      opmeter_listener_id* out = nullptr) const {
    if (!listener) return Status(OPMETER_ERROR_INVALID_ARGUMENT, "listener is null");
    opmeter_listener table = sized<opmeter_listener>();
    table.user_data = listener.get();
    table.kinds = kinds;
    table.on_begin = [](void* self, const opmeter_event* event) { return as(self)->on_begin(*event); };
    table.on_end = [](void* self, uint64_t handle, const int64_t* metadata) {
      as(self)->on_end(handle, metadata);
    };
    table.on_add = [](void* self, const opmeter_event* event, uint64_t duration_ns) {
      as(self)->on_add(*event, duration_ns);
    };
    table.on_status = [](void* self, const opmeter_event* event, uint32_t code) {
      as(self)->on_status(*event, code);
    };
    table.on_settings = [](void* self, const opmeter_event* event, const opmeter_settings* settings) {
      as(self)->on_settings(*event, *settings);
    };
    table.finalize = [](void* self) { delete as(self); };
    const opmeter_status code = api()->context_add_listener(context_, &table, out);
    if (code == OPMETER_OK) listener.release();
    return check(code);
  }

  Status remove_listener(opmeter_listener_id id) const {
    return check(api()->context_remove_listener(context_, id));
  }

  /// The table for TfLiteInterpreterOptionsSetTelemetryProfiler.
  TfLiteTelemetryProfilerStruct* tflite_profiler() const noexcept {
    return api()->tflite_profiler(context_);
  }

 protected:
  const opmeter_api* api() const noexcept { return opmeter_api_of(context_); }

  opmeter_context* context_;

 private:
  // A Text as a C string, for the calls that have no form with a length. Null stays null.
  class Terminated {
   public:
    explicit Terminated(Text text) : text_(text), copy_(text.is_sized() ? text.str() : std::string()) {}
    operator const char*() const noexcept { return text_.is_sized() && text_.data() ? copy_.c_str() : text_.data(); }

   private:
    Text text_;
    std::string copy_;
  };

  static Listener* as(void* listener) noexcept { return static_cast<Listener*>(listener); }
  static uint64_t status_word(uint64_t source, uint32_t code) noexcept { return source << 32 | code; }
  Status check(opmeter_status code) const {
    return context_ ? Status(code, api()) : Status(code, "there is no context");
  }
};

/// Owns a context. If making it failed, it is null, records nothing, and status() says why.
class Context : public ContextRef {
 public:
  /// A context of the linked library.
  explicit Context(const opmeter_context_options& options = sized<opmeter_context_options>())
      : Context(opmeter_get_api(OPMETER_FIRST_API_VERSION_), options) {}

  /// A context of the library behind a table, such as `opmeter_load(nullptr)`.
  explicit Context(const opmeter_api* table,
                   const opmeter_context_options& options = sized<opmeter_context_options>())
      : status_(table ? Status(table->context_new(&options, &context_), table)
                      : Status(OPMETER_ERROR_UNSUPPORTED, "the library is older than its header")) {}

  Context(Context&& other) noexcept : ContextRef(other.context_), status_(std::move(other.status_)) {
    other.context_ = nullptr;
  }

  Context& operator=(Context&& other) noexcept {
    Context taken(std::move(other));
    std::swap(context_, taken.context_);
    std::swap(status_, taken.status_);
    return *this;
  }

  ~Context() { api()->context_free(context_); }

  const Status& status() const noexcept { return status_; }

 private:
  Status status_;
};

}  // namespace opmeter

#endif
