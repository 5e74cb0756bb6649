// The scopes of <opmeter/opmeter.hpp>. Include that header, not this one.
// SPDX-License-Identifier: Apache-2.0
#ifndef OPMETER_DETAIL_SCOPES_HPP
#define OPMETER_DETAIL_SCOPES_HPP

#include <opmeter/inline.h>

#include <opmeter/detail/values.hpp>
#include <string>

namespace opmeter {

/// A span that ends with its scope, or earlier. It may be moved, to another thread too, and must
/// end before its context is freed.
class Span {
 public:
  Span() noexcept {}

  /// Begins a span as opmeter_event_begin does.
  Span(opmeter_context* context, Text type, uint32_t kind = OPMETER_EVENT_DEFAULT,
       int64_t op_index = -1, int64_t graph_index = -1) noexcept
      : context_(context) {
    if (!opmeter_is_enabled(context)) return;
    span_ = type.is_sized()
                ? api()->event_begin_n(context, type.data(), type.size(), kind, op_index, graph_index)
                : api()->event_begin(context, type.data(), kind, op_index, graph_index);
  }

  /// Begins a span of an id from ContextRef::register_event.
  Span(opmeter_context* context, opmeter_event_id id) noexcept
      : context_(context), span_(OPMETER_BEGIN_ID(context, id)) {}

  Span(Span&& other) noexcept : context_(other.context_), span_(other.release()) {}

  /// Ends this span and takes over the other. In `span = Span(...)`, the new one begins inside the old.
  Span& operator=(Span&& other) noexcept {
    const opmeter_span taken = other.release();
    end();
    context_ = other.context_;
    span_ = taken;
    return *this;
  }

  ~Span() { end(); }

  /// Begins a child of this span on the calling thread, which may be another one.
  Span child(Text type, uint32_t kind = OPMETER_EVENT_DEFAULT, int64_t op_index = -1,
             int64_t graph_index = -1) const noexcept {
    Span made;
    if (!opmeter_is_enabled(context_)) return made;
    made.context_ = context_;
    made.span_ = api()->event_begin_child_n(context_, span_, type.data(), type.size(), kind,
                                            op_index, graph_index);
    return made;
  }

  /// Ends the span now. Any later end does nothing.
  void end() noexcept {
    if (span_) api()->event_end(context_, release());
  }

  /// Ends it with two values for listeners and the timeline.
  void end(int64_t metadata1, int64_t metadata2) noexcept {
    if (span_) api()->event_end_with_metadata(context_, release(), metadata1, metadata2);
  }

  /// Ends it with a memory figure or other details.
  void end(const opmeter_event_details& details) noexcept {
    if (span_) api()->event_end_with(context_, release(), &details);
  }

  /// The C handle, or 0 if the span is not recorded or has ended.
  opmeter_span get() const noexcept { return span_; }

  /// Gives up the span, which the caller then has to end.
  opmeter_span release() noexcept {
    const opmeter_span span = span_;
    span_ = 0;
    return span;
  }

 private:
  friend class Run;
  const opmeter_api* api() const noexcept { return opmeter_prefix_(context_)->api; }

  opmeter_context* context_ = nullptr;
  opmeter_span span_ = 0;
};

/// A run of a model. The events inside it take its phase and its model.
class Run : public Span {
 public:
  explicit Run(opmeter_context* context, uint32_t phase = OPMETER_PHASE_STEADY) noexcept
      : Run(context, "", phase) {}

  Run(opmeter_context* context, Text model, uint32_t phase = OPMETER_PHASE_STEADY) noexcept {
    if (!opmeter_is_present_(context)) return;
    context_ = context;
    span_ = api()->run_begin_n(context, model.data(), model.size(), phase);
  }
};

/// A compiler pass, which ends on the thread that started it. It keeps a copy of its name.
class Pass {
 public:
  Pass(opmeter_context* context, Text name) {
    if (!opmeter_is_enabled(context)) return;
    name_ = name.str();
    context_ = context;
    is_open_ = true;
    api()->pass_start_n(context_, name_.data(), name_.size());
  }

  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() { end(); }

  /// Ends the pass now. Any later end does nothing.
  void end() noexcept {
    if (is_open_) api()->pass_end_n(context_, name_.data(), name_.size());
    is_open_ = false;
  }

  /// Ends it as failed. Failures are counted by `error`.
  void fail(Text error) noexcept {
    if (is_open_) api()->pass_fail_n(context_, name_.data(), name_.size(), error.data(), error.size());
    is_open_ = false;
  }

  /// Ends the pass and gives the size of the IR around it. To keep measuring that out of the pass's
  /// time, call end() first.
  void add_sizes(uint64_t before, uint64_t after) noexcept {
    end();
    if (context_) api()->pass_add_sizes_n(context_, name_.data(), name_.size(), before, after);
  }

 private:
  const opmeter_api* api() const noexcept { return opmeter_prefix_(context_)->api; }

  opmeter_context* context_ = nullptr;
  std::string name_;
  bool is_open_ = false;
};

}  // namespace opmeter

#endif
