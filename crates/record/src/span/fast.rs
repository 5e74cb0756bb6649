//! The usual case: the event is the one that came next last time, and spans end in order.
//!
//! Nothing here locks, allocates, panics or writes memory that another thread writes. Each call either
//! does the whole job or changes nothing and hands over to [`crate::span::detour`]. The library is built
//! for size, so this code avoids the closures and iterators that such a build leaves as calls.

use std::cell::Cell;

use crate::clock::cycle_counter;
use crate::span::detour;
use crate::stats::record::{Record, What};
use crate::thread::cache::{EntryRef, mark};
use crate::thread::frame::Frame;
use crate::thread::lane::{Current, FOLD_AT, Lane, sequence_of};
use crate::{Id, Recorder, Span, Subject, Text, clock};
use opmeter_model::Kind;

/// Events that a host reports in one go, and that can share a clock reading.
#[derive(Default)]
pub struct Burst(Cell<u64>);

impl Burst {
    /// Has the next event read the clock again.
    #[inline(always)]
    pub fn end(&self) {
        self.0.set(0);
    }
}

impl Current<'_> {
    /// Whether `guess` is for `subject`, apart from its name.
    #[inline(always)]
    fn is_in_place_of(self, guess: EntryRef, subject: Subject) -> bool {
        guess.prefetch_identities();
        guess.plain_scope == self.scope().0
            && guess.index == subject.index
            && guess.graph == subject.graph
            && guess.kind as u32 == subject.kind
    }

    /// Everything but the clock reading, which the caller publishes with the token.
    #[inline(always)]
    fn prepare(self, frame: &Frame, entry: EntryRef) -> Span {
        self.entries.confirm(entry);
        frame.prepare(entry.address(), entry.inside.0);
        self.take_token()
    }

    #[inline(always)]
    pub(crate) fn try_open(self, entry: EntryRef) -> Option<Span> {
        let frame = self.stack.push()?;
        let token = self.prepare(frame, entry);
        frame.publish(token, cycle_counter());
        Some(token)
    }

    /// Writes down `frame`'s span, which has `token`, and frees the frame. Returns whether to fold.
    #[inline(always)]
    fn write_span(self, frame: &Frame, parent: &Frame, token: Span, now: u64) -> bool {
        let (start, tag) = (frame.start(), self.entry_of(frame).tag);
        let record = Record { start, end: now, child: frame.child(), tag, sequence: sequence_of(token) };
        parent.exclude_measured(now.saturating_sub(start));
        frame.free();
        self.pending.push(record.to_words()) >= FOLD_AT
    }

    #[inline(always)]
    fn try_begin_id(self, id: Id) -> Option<Span> {
        let guess = self.entries.guess();
        if guess.is_for_id(id, self.scope().0) { self.try_open(guess) } else { None }
    }

    /// # Safety
    /// The top frame must hold `span`.
    #[inline(always)]
    pub(crate) unsafe fn end_top(self, span: Span, now: u64) {
        let frame = self.stack.top();
        // SAFETY: the top frame holds a span, and `write_span` frees it.
        let parent = unsafe { self.stack.lower() };
        if self.write_span(frame, parent, span, now) {
            detour::fold(self, now);
        }
    }

    #[inline(always)]
    fn try_end_at(self, span: Span, now: u64) -> bool {
        let is_top = self.stack.top().is_plainly(span);
        if is_top {
            // SAFETY: the top frame holds `span`.
            unsafe { self.end_top(span, now) };
        }
        is_top
    }

    #[inline(always)]
    fn try_next(self, span: Span, id: Id) -> Option<Span> {
        let (frame, guess) = (self.stack.top(), self.entries.guess());
        if !frame.is_plainly(span) {
            return None;
        }
        // SAFETY: the top frame holds `span`.
        let parent = unsafe { self.stack.below_top() };
        if !guess.is_for_id(id, parent.scope()) {
            return None;
        }
        let now = cycle_counter();
        if self.write_span(frame, parent, span, now) {
            // SAFETY: the top frame held a span, and has been freed.
            unsafe { self.stack.lower() };
            return Some(detour::fold_and_open(self, now, guess));
        }
        let token = self.prepare(frame, guess);
        frame.publish(token, now);
        Some(token)
    }

    #[inline(always)]
    fn add_guessed(self, guess: EntryRef, duration_ns: u64, now: u64) {
        self.entries.confirm(guess);
        self.stack.top().exclude(clock::counter_rate(now).to_ticks(duration_ns));
        let (tag, sequence) = (guess.tag.as_a(What::Added), sequence_of(self.take_token()));
        self.write_finished(Record { start: now, end: duration_ns, child: 0, tag, sequence });
    }

    /// Writes down an event that has no frame, and folds if that is due.
    #[inline(always)]
    pub(crate) fn write_finished(self, event: Record) {
        if self.pending.push(event.to_words()) >= FOLD_AT {
            detour::fold(self, cycle_counter());
        }
    }

    #[inline(always)]
    fn try_pass_end(self, name: Text) -> bool {
        let (now, frame) = (cycle_counter(), self.stack.top());
        let entry = self.entry_of(frame);
        let is_ended = entry.kind == Kind::Pass
            && entry.plain_scope != u64::MAX
            && name.equals(entry.name)
            && self.try_end_at(frame.token(), now);
        if is_ended && entry.is_outermost_pass && self.has_checkpoint() {
            detour::checkpoint(self);
        }
        is_ended
    }
}

impl Recorder {
    #[inline(always)]
    pub fn begin(&self, subject: Subject) -> Span {
        let name = subject.name.pack();
        if let Some(lane) = self.lanes.undisturbed()
            && let guess = lane.entries.guess()
            && lane.is_in_place_of(guess, subject)
        {
            if subject.name.equals(guess.name)
                && let Some(span) = lane.try_open(guess)
            {
                return span;
            }
            return detour::begin_in_place_of(lane, name, guess);
        }
        detour::begin(self, name, subject.kind, subject.index, subject.graph)
    }

    #[inline(always)]
    pub fn begin_id(&self, id: Id) -> Span {
        if let Some(lane) = self.lanes.undisturbed()
            && let Some(span) = lane.try_begin_id(id)
        {
            return span;
        }
        detour::begin_id(self, id)
    }

    #[inline(always)]
    pub fn end(&self, span: Span) {
        match self.lanes.undisturbed() {
            Some(lane) if lane.try_end_at(span, cycle_counter()) => {}
            _ => detour::end(self, span),
        }
    }

    /// Ends `span` and begins the next on one clock read.
    #[inline(always)]
    pub fn next(&self, span: Span, id: Id) -> Span {
        if let Some(lane) = self.lanes.undisturbed()
            && let Some(span) = lane.try_next(span, id)
        {
            return span;
        }
        detour::next(self, span, id)
    }

    /// Adds an event that the host timed. For the telemetry kinds, `value` is a status word.
    #[inline(always)]
    pub fn add(&self, subject: Subject, value: u64) {
        if let Some(lane) = self.lanes.undisturbed()
            && let guess = lane.entries.guess()
            && lane.is_in_place_of(guess, subject)
            && subject.name.equals(guess.name)
        {
            return lane.add_guessed(guess, value, cycle_counter());
        }
        detour::add(self, &Subject { ..subject }, value)
    }

    /// As [`Self::add`], for an id of a kind that has durations.
    #[inline(always)]
    pub fn add_id(&self, burst: &Burst, id: Id, duration_ns: u64) {
        match self.lanes.undisturbed() {
            Some(lane) if lane.entries.guess().is_for_id(id, lane.scope().0) => {
                if burst.0.get() == 0 {
                    burst.0.set(cycle_counter());
                }
                lane.add_guessed(lane.entries.guess(), duration_ns, burst.0.get());
            }
            _ => {
                burst.end();
                detour::add_id(self, id, duration_ns);
            }
        }
    }

    #[inline(always)]
    pub fn pass_start(&self, name: Text) {
        if let Some(lane) = self.lanes.undisturbed()
            && let guess = lane.entries.guess()
            && guess.plain_scope == lane.scope().0 | mark::PASS
            && name.equals(guess.name)
            && let Some(_) = lane.try_open(guess)
        {
            return lane.skip_in_run_order();
        }
        detour::pass_start(self, name.pack());
    }

    #[inline(always)]
    pub fn pass_end(&self, name: Text) {
        match self.lanes.undisturbed() {
            Some(lane) if lane.try_pass_end(name) => {}
            _ => detour::pass_end(self, name.pack()),
        }
    }
}

/// A lane as a thread handle. On any other thread than its own, the calls go through the recorder.
impl Lane {
    #[inline(always)]
    pub fn begin_id(&self, id: Id) -> Span {
        if let Some(lane) = self.if_undisturbed()
            && let Some(span) = lane.try_begin_id(id)
        {
            return span;
        }
        detour::begin_id(self.recorder(), id)
    }

    #[inline(always)]
    pub fn end(&self, span: Span) {
        match self.if_undisturbed() {
            Some(lane) if lane.try_end_at(span, cycle_counter()) => {}
            _ => detour::end(self.recorder(), span),
        }
    }

    #[inline(always)]
    pub fn next(&self, span: Span, id: Id) -> Span {
        if let Some(lane) = self.if_undisturbed()
            && let Some(span) = lane.try_next(span, id)
        {
            return span;
        }
        detour::next(self.recorder(), span, id)
    }
}
