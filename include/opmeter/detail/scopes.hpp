// The scopes of <opmeter/opmeter.hpp>. Include that header, not this one.
// SPDX-License-Identifier: Apache-2.0
#ifndef OPMETER_DETAIL_SCOPES_HPP
#define OPMETER_DETAIL_SCOPES_HPP

#include <opmeter/loader.h>

#include <cstddef>
#include <opmeter/detail/values.hpp>
#include <string>
#include <utility>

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
    return child_of(context_, span_, type, kind, op_index, graph_index);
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

  /// Ends it with what it worked on, such as a file or the input shapes.
  void end_with_detail(Text detail) noexcept {
    if (!span_) return;
    opmeter_event_details details = sized<opmeter_event_details>();
    details.detail = detail;
    end(details);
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
  friend class Pass;
  friend class Run;
  const opmeter_api* api() const noexcept { return opmeter_prefix_(context_)->api; }

  static Span child_of(opmeter_context* context, opmeter_span parent, Text type, uint32_t kind,
                       int64_t op_index, int64_t graph_index) noexcept {
    Span made;
    if (!opmeter_is_enabled(context)) return made;
    made.context_ = context;
    made.span_ = made.api()->event_begin_child_n(context, parent, type.data(), type.size(), kind,
                                                 op_index, graph_index);
    return made;
  }

  opmeter_context* context_ = nullptr;
  opmeter_span span_ = 0;
};

/// A run of a model. The events inside it take its model, its variant and its phase.
class Run : public Span {
 public:
  explicit Run(opmeter_context* context, uint32_t phase = OPMETER_PHASE_STEADY) noexcept
      : Run(context, "", phase) {}

  Run(opmeter_context* context, Text model, uint32_t phase = OPMETER_PHASE_STEADY) noexcept {
    if (!opmeter_is_present_(context)) return;
    context_ = context;
    span_ = api()->run_begin_n(context, model.data(), model.size(), phase);
  }

  Run(opmeter_context* context, Text model, Text variant, uint32_t phase = OPMETER_PHASE_STEADY) noexcept {
    if (!opmeter_is_present_(context)) return;
    context_ = context;
    // The first release has no variants. Skipping the run would also take its events' model and phase.
    span_ = api()->struct_size > offsetof(opmeter_api, run_begin_variant_n)
                ? api()->run_begin_variant_n(context, model.data(), model.size(), variant.data(),
                                             variant.size(), phase)
                : api()->run_begin_n(context, model.data(), model.size(), phase);
  }

  /// Whether its ops are being measured, as they are unless an overhead budget has left them out.
  bool is_sampled() const noexcept {
    // The first release measures every run.
    return span_ && (api()->struct_size <= offsetof(opmeter_api, run_is_sampled) ||
                     api()->run_is_sampled(context_, span_));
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
    // The first release has no spans for passes, and would count the attempt as misuse.
    if (api()->struct_size > offsetof(opmeter_api, run_begin_variant))
      span_ = api()->event_begin_n(context_, name_.data(), name_.size(), OPMETER_EVENT_PASS, -1, -1);
    if (!span_) api()->pass_start_n(context_, name_.data(), name_.size());
  }

  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() { end(); }

  /// Begins a child of this pass on the calling thread, which may be another one.
  Span child(Text type, uint32_t kind = OPMETER_EVENT_DEFAULT, int64_t op_index = -1,
             int64_t graph_index = -1) const noexcept {
    return Span::child_of(context_, get(), type, kind, op_index, graph_index);
  }

  /// The pass's span, or 0 if it is not recorded or has ended.
  opmeter_span get() const noexcept { return is_open_ ? span_ : 0; }

  /// Ends the pass now. Any later end does nothing.
  void end() noexcept {
    if (is_open_) api()->pass_end_n(context_, name_.data(), name_.size());
    is_open_ = false;
  }

  /// Ends it with what it worked on, such as a function.
  void end_with_detail(Text detail) noexcept {
    if (!get()) return end();
    Span own;
    own.context_ = context_;
    own.span_ = span_;
    own.end_with_detail(detail);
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
  opmeter_span span_ = 0;
  bool is_open_ = false;
};

/// A track that ends with its scope. It may be moved, to another thread too, and must end before its
/// context is freed.
class Track {
 public:
  Track() noexcept {}

  /// Makes a track as opmeter_track_begin does. Without a `device`, it is on the host.
  Track(opmeter_context* context, Text name, Text device = Text()) {
    if (!opmeter_is_present_(context)) return;
    context_ = context;
    track_ = api()->track_begin(context, name.str().c_str(), device.str().c_str());
  }

  Track(Track&& other) noexcept : context_(other.context_), track_(other.track_) { other.track_ = 0; }

  /// Ends this track and takes over the other.
  Track& operator=(Track&& other) noexcept {
    Track taken(std::move(other));
    std::swap(context_, taken.context_);
    std::swap(track_, taken.track_);
    return *this;
  }

  ~Track() {
    if (get()) api()->track_end(context_, track_);
  }

  /// Adds an event that the host timed, from any thread.
  void add(const opmeter_track_event& event) const noexcept {
    if (get()) api()->track_add(context_, track_, &event);
  }

  /// The C handle, or 0 if there is no track.
  opmeter_track get() const noexcept { return OPMETER_COMPILED_IN_ ? track_ : 0; }

 private:
  friend class OnTrack;
  const opmeter_api* api() const noexcept { return opmeter_api_of(context_); }

  opmeter_context* context_ = nullptr;
  opmeter_track track_ = 0;
};

/// For its scope, the calling thread records on a track. Then it goes back to where it was. A
/// coroutine needs one for each resumption, since a scope that spans a suspension is not left there.
class OnTrack {
 public:
  explicit OnTrack(const Track& track) noexcept {
    if (!track.get()) return;
    context_ = track.context_;
    previous_ = track.api()->track_switch(context_, track.get());
  }

  OnTrack(const OnTrack&) = delete;
  OnTrack& operator=(const OnTrack&) = delete;

  ~OnTrack() {
    if (context_) opmeter_api_of(context_)->track_switch(context_, previous_);
  }

 private:
  opmeter_context* context_ = nullptr;
  opmeter_track previous_ = 0;
};

}  // namespace opmeter

#endif
