// telemetry/: scripts of calls on TFLite's RootProfiler, which here is a context.
#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <functional>
#include <list>
#include <map>

#include "frame/context.h"

// TFLite's table, as a user who has its header would pass it.
struct TfLiteTelemetrySettings {
  uint32_t source;
  const void* data;
};

struct TfLiteTelemetryProfilerStruct {
  using Table = TfLiteTelemetryProfilerStruct;
  void* data;
  void (*event)(Table*, const char* name, uint64_t status);
  void (*op_event)(Table*, const char* name, int64_t op, int64_t subgraph, uint64_t status);
  void (*settings)(Table*, const char* name, const TfLiteTelemetrySettings* settings);
  uint32_t (*begin_op)(Table*, const char* name, int64_t op, int64_t subgraph);
  void (*end_op)(Table*, uint32_t handle);
  void (*op_invoke)(Table*, const char* name, uint64_t microseconds, int64_t op, int64_t subgraph);
};

namespace conformance {
namespace {

using std::to_string;

// What a script passes for the payload `data`.
const char kPayload = 0;

// What one child sees goes to the script's log, under the child's number.
struct Child {
  size_t number;
  std::string* log;

  void say(const Fields& fields) const { *log += to_string(number) + "\t" + tsv_line(fields); }
};

class Receiver {
 public:
  Receiver(Child child, uint32_t first_handle) : child_(child), next_handle_(first_handle) {
    table.data = this;
    table.event = [](auto* table, const char* name, uint64_t status) {
      of(table).child_.say({"event", name, hex(status)});
    };
    table.op_event = [](auto* table, const char* name, int64_t op, int64_t graph, uint64_t status) {
      of(table).child_.say({"op_event", name, to_string(op), to_string(graph), hex(status)});
    };
    table.settings = [](auto* table, const char* name, const TfLiteTelemetrySettings* settings) {
      const char* payload = settings->data == &kPayload ? "data" : settings->data ? "other" : "null";
      of(table).child_.say({"settings", name, to_string(settings->source), payload});
    };
    table.begin_op = [](auto* table, const char* name, int64_t op, int64_t graph) {
      const uint32_t handle = of(table).next_handle_++;
      of(table).child_.say({"begin_op", name, to_string(op), to_string(graph), to_string(handle)});
      return handle;
    };
    table.end_op = [](auto* table, uint32_t handle) {
      of(table).child_.say({"end_op", to_string(handle)});
    };
    table.op_invoke = [](auto* table, const char* name, uint64_t time, int64_t op, int64_t graph) {
      of(table).child_.say({"op_invoke", name, to_string(time), to_string(op), to_string(graph)});
    };
  }

  TfLiteTelemetryProfilerStruct table{};

 private:
  static Receiver& of(TfLiteTelemetryProfilerStruct* table) {
    return *static_cast<Receiver*>(table->data);
  }

  static std::string hex(uint64_t status) {
    char text[32];
    std::snprintf(text, sizeof text, "0x%016" PRIx64, status);
    return text;
  }

  Child child_;
  uint32_t next_handle_;
};

// BufferedProfiler, as a listener. A twin context gets the same events, and at each dump its
// timeline has to hold what the buffer does.
class Buffer {
 public:
  Buffer(Child child, uint64_t* now_ns, size_t capacity, bool grows, size_t most_events)
      : child_(child),
        now_ns_(now_ns),
        capacity_(grows ? most_events : std::min(capacity, most_events)),
        twin_(new_context(now_ns, twin_options(capacity_))) {}

  opmeter_listener listener() {
    auto listener = sized<opmeter_listener>();
    listener.user_data = this;
    listener.kinds = OPMETER_EVENT_DEFAULT | OPMETER_EVENT_OP | OPMETER_EVENT_DELEGATE_OP |
                     OPMETER_EVENT_DELEGATE_PROFILED_OP;
    listener.on_begin = [](void* self, const opmeter_event* event) {
      return static_cast<Buffer*>(self)->begin(*event);
    };
    listener.on_end = [](void* self, uint64_t span, const int64_t* metadata) {
      static_cast<Buffer*>(self)->end(span, metadata);
    };
    listener.on_add = [](void* self, const opmeter_event* event, uint64_t duration_ns) {
      static_cast<Buffer*>(self)->add(*event, duration_ns);
    };
    return listener;
  }

  void start() {
    is_enabled_ = true;
    opmeter_context_start(twin_.get());
  }

  void stop() {
    is_enabled_ = false;
    opmeter_context_stop(twin_.get());
  }

  void reset() {
    stop();
    events_.clear();
    open_.clear();
    opmeter_context_reset(twin_.get());
  }

  void dump() {
    child_.say({"size", to_string(events_.size())});
    std::string expected;
    for (const Event& event : events_) {
      child_.say(event.fields());
      expected += event.comparable();
    }
    if (twin_agrees_) expect_equal("the timeline", expected, timeline());
  }

 private:
  struct Event {
    std::string tag;
    uint32_t type;
    uint64_t begin_us, elapsed_us;
    int64_t m1, m2;

    Fields fields() const {
      return {"buffered",    tag,          to_string(type), to_string(begin_us), to_string(elapsed_us),
              to_string(m1), to_string(m2)};
    }

    // A timeline has one spelling for "no index".
    std::string comparable() const {
      const int64_t none = -1;
      return tsv_line(
          Event{tag, type, begin_us, elapsed_us, std::max(m1, none), std::max(m2, none)}.fields());
    }
  };

  static opmeter_context_options twin_options(size_t capacity) {
    auto options = sized<opmeter_context_options>();
    options.timeline_capacity = capacity;
    options.timeline_mode = capacity == 0 ? OPMETER_TIMELINE_OFF : OPMETER_TIMELINE_OLDEST;
    options.start_stopped = 1;
    return options;
  }

  bool keep(const opmeter_event& event, uint64_t begin_us, uint64_t elapsed_us) {
    if (!is_enabled_ || events_.size() == capacity_) return false;
    events_.push_back(
        {event.name.data, event.kind, begin_us, elapsed_us, event.op_index, event.graph_index});
    return true;
  }

  // A timeline gives a span its place when it ends, so one that fills up around an open span keeps
  // other events than upstream's buffer does.
  void note_overflow(bool is_begin) {
    if (is_enabled_ && events_.size() == capacity_ && (is_begin || !open_.empty())) {
      twin_agrees_ = false;
    }
  }

  uint64_t begin(const opmeter_event& event) {
    note_overflow(true);
    const opmeter_span span = opmeter_event_begin(twin_.get(), event.name.data, event.kind,
                                                  event.op_index, event.graph_index);
    if (keep(event, *now_ns_ / 1000, 0)) open_[span] = events_.size() - 1;
    return span;
  }

  // Upstream's buffer loses an end that comes while it is stopped, so the twin is not told either.
  void end(opmeter_span span, const int64_t* metadata) {
    if (!is_enabled_) return;
    if (metadata) {
      opmeter_event_end_with_metadata(twin_.get(), span, metadata[0], metadata[1]);
    } else {
      opmeter_event_end(twin_.get(), span);
    }
    const auto slot = open_.extract(span);
    if (!slot) return;
    Event& event = events_[slot.mapped()];
    // Under a clock that steps back, upstream's difference wraps around and ours is 0.
    if (*now_ns_ / 1000 < event.begin_us) twin_agrees_ = false;
    event.elapsed_us = *now_ns_ / 1000 - event.begin_us;
    if (metadata) event.m1 = metadata[0], event.m2 = metadata[1];
  }

  void add(const opmeter_event& event, uint64_t duration_ns) {
    note_overflow(false);
    opmeter_event_add(twin_.get(), event.name.data, event.kind, duration_ns, event.op_index,
                      event.graph_index);
    keep(event, 0, duration_ns / 1000);
  }

  std::string timeline() const {
    const auto profile = snapshot(twin_.get());
    size_t count = 0;
    check(opmeter_profile_count(profile.get(), OPMETER_TABLE_TIMELINE, &count));
    std::string text;
    for (size_t position = 0; position < count; ++position) {
      auto entry = sized<opmeter_timeline_entry>();
      check(opmeter_profile_get_event(profile.get(), position, &entry));
      text += Event{{entry.id.op_type.data, entry.id.op_type.size},
                    entry.id.kind,
                    entry.extent == OPMETER_EXTENT_ADDED ? 0 : entry.time_ns / 1000,
                    entry.duration_ns / 1000,
                    entry.has_metadata ? entry.metadata[0] : entry.id.index,
                    entry.has_metadata ? entry.metadata[1] : entry.id.graph}
                  .comparable();
    }
    return text;
  }

  Child child_;
  const uint64_t* now_ns_;
  size_t capacity_;
  Owned<opmeter_context> twin_;
  bool is_enabled_ = false;
  bool twin_agrees_ = true;
  std::vector<Event> events_;
  std::map<opmeter_span, size_t> open_;
};

class Script {
 public:
  std::string run(const std::vector<Fields>& lines) {
    most_events_ = lines.size();
    for (const Fields& line : lines) {
      try {
        if (!set_up(line) && !report(line) && !record(line)) fail("no such line");
      } catch (const std::exception& error) {
        fail(error.what() + ("\nat the line: " + tsv_line(line)));
      }
    }
    return log_;
  }

 private:
  static bool is(const Fields& line, const char* verb, size_t arguments) {
    return line[0] == verb && line.size() == 1 + arguments;
  }

  static const void* payload(const std::string& word) {
    if (word != "data" && word != "null") fail("a payload is `data` or `null`");
    return word == "data" ? &kPayload : nullptr;
  }

  bool set_up(const Fields& line) {
    static const std::map<std::string, void (Buffer::*)()> kForBuffers = {
        {"start", &Buffer::start}, {"stop", &Buffer::stop},
        {"reset", &Buffer::reset}, {"dump", &Buffer::dump}};
    if (is(line, "add_callbacks", 1)) {
      Receiver& receiver = receivers_.emplace_back(Child{children_++, &log_}, to_u32(line[1]));
      check(opmeter_context_add_tflite_receiver(root_.get(), &receiver.table, &ids_.emplace_back()));
    } else if (is(line, "add_buffer", 2)) {
      Buffer& buffer = buffers_.emplace_back(Child{children_++, &log_}, &now_ns_, to_u64(line[1]),
                                             to_u64(line[2]) != 0, most_events_);
      const opmeter_listener listener = buffer.listener();
      check(opmeter_context_add_listener(root_.get(), &listener, &ids_.emplace_back()));
    } else if (is(line, "remove_all", 0)) {
      for (const auto id : ids_) check(opmeter_context_remove_listener(root_.get(), id));
      ids_.clear();
      buffers_.clear();
    } else if (is(line, "time", 1)) {
      now_ns_ = to_ns(to_u64(line[1]));
    } else if (line.size() == 1 && kForBuffers.count(line[0])) {
      for (Buffer& buffer : buffers_) std::invoke(kForBuffers.at(line[0]), buffer);
    } else {
      return false;
    }
    return true;
  }

  bool report(const Fields& line) {
    opmeter_context* const root = root_.get();
    const char* const name = line.size() > 1 ? line[1].c_str() : "";
    if (is(line, "report_event", 2)) {
      opmeter_telemetry_report_event(root, name, to_u32(line[2]));
    } else if (is(line, "report_op_event", 4)) {
      opmeter_telemetry_report_op_event(root, name, to_i64(line[2]), to_i64(line[3]), to_u32(line[4]));
    } else if (is(line, "report_delegate_event", 3)) {
      opmeter_telemetry_report_delegate_event(root, name, to_u32(line[2]), to_u32(line[3]));
    } else if (is(line, "report_delegate_op_event", 5)) {
      opmeter_telemetry_report_delegate_op_event(root, name, to_i64(line[2]), to_i64(line[3]),
                                                 to_u32(line[4]), to_u32(line[5]));
    } else if (is(line, "report_settings", 2)) {
      opmeter_telemetry_report_settings(root, name, payload(line[2]));
    } else if (is(line, "report_delegate_settings", 3)) {
      opmeter_telemetry_report_delegate_settings(root, name, to_u32(line[2]), payload(line[3]));
    } else {
      return false;
    }
    return true;
  }

  bool record(const Fields& line) {
    opmeter_context* const root = root_.get();
    if (is(line, "begin", 5)) {
      spans_[line[1]] =
          opmeter_event_begin(root, line[2].c_str(), to_u32(line[3]), to_i64(line[4]), to_i64(line[5]));
    } else if (is(line, "end", 1)) {
      opmeter_event_end(root, span(line[1]));
    } else if (is(line, "end_with", 3)) {
      opmeter_event_end_with_metadata(root, span(line[1]), to_i64(line[2]), to_i64(line[3]));
    } else if (is(line, "add", 5)) {
      // The metric of the other types is a status word, or means nothing.
      const uint32_t type = to_u32(line[2]);
      const uint64_t metric = type < OPMETER_EVENT_RUNTIME ? to_ns(to_u64(line[3])) : to_u64(line[3]);
      opmeter_event_add(root, line[1].c_str(), type, metric, to_i64(line[4]), to_i64(line[5]));
    } else {
      return false;
    }
    return true;
  }

  opmeter_span span(const std::string& label) const {
    if (!spans_.count(label)) fail("nothing began under the label " + label);
    return spans_.at(label);
  }

  std::string log_;
  uint64_t now_ns_ = 0;
  size_t children_ = 0;
  size_t most_events_ = 0;
  std::map<std::string, opmeter_span> spans_;
  std::vector<opmeter_listener_id> ids_;
  std::list<Receiver> receivers_;
  std::list<Buffer> buffers_;
  // Last, so that it goes before its listeners do.
  Owned<opmeter_context> root_ = new_context(&now_ns_);
};

void replay(const Case& one) {
  one.expect(".expected.tsv", Script().run(parse_tsv(one.read(".script.tsv"))));
}

const Suite suite("telemetry", {".script.tsv", ".expected.tsv"}, replay);

}  // namespace
}  // namespace conformance
