//! The usual case: the event is the one that came next last time, and spans end in order.
//!
//! Nothing here locks, allocates, panics or writes memory that another thread writes. Each call either
//! does the whole job or changes nothing and hands over to [`super::detour`]. The library is built
//! for size, so this code avoids the closures and iterators that such a build leaves as calls.

use std::sync::atomic::Ordering::Relaxed;

use super::entries::{EntryRef, PASS_MARK};
use super::frame::Frame;
use super::journal::{Record, What};
use super::lane::{Current, FOLD_AT, Lane, sequence_of};
use super::{Id, Recorder, Span, Subject, Text, clock, detour};
use crate::platform::clock::cycle_counter;
use crate::profile::Kind;

impl Current<'_> {
    #[inline(always)]
    fn is_undisturbed(self, recorder: &Recorder) -> bool {
        recorder.mode.load(Relaxed) | self.attention.load(Relaxed) == 0
    }

    #[inline(always)]
    fn is_for_subject(self, guess: EntryRef, subject: Subject) -> bool {
        guess.plain_scope == self.scope().0
            && guess.index == subject.index
            && guess.graph == subject.graph
            && guess.kind as u32 == subject.kind
            && subject.name.equals(guess.name)
    }

    /// Everything but the clock reading, which the caller publishes with the token.
    #[inline(always)]
    fn prepare(self, frame: &Frame, entry: EntryRef) -> Span {
        self.entries.confirm(entry);
        frame.prepare(entry.address(), entry.inside.0);
        self.take_token()
    }

    #[inline(always)]
    pub(super) fn try_open(self, entry: EntryRef) -> Option<Span> {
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
    fn try_begin_id(self, recorder: &Recorder, id: Id) -> Option<Span> {
        let guess = self.entries.guess();
        if self.is_undisturbed(recorder) && guess.is_for_id(id, self.scope().0) {
            self.try_open(guess)
        } else {
            None
        }
    }

    #[inline(always)]
    fn try_end(self, recorder: &Recorder, span: Span) -> bool {
        self.is_undisturbed(recorder) && self.try_end_at(span, cycle_counter())
    }

    #[inline(always)]
    fn try_end_at(self, span: Span, now: u64) -> bool {
        let frame = self.stack.top();
        if !frame.is_plainly(span) {
            return false;
        }
        // SAFETY: the top frame holds `span`, and `write_span` frees it.
        let parent = unsafe { self.stack.lower() };
        if self.write_span(frame, parent, span, now) {
            detour::fold(self, now);
        }
        true
    }

    #[inline(always)]
    fn try_next(self, recorder: &Recorder, span: Span, id: Id) -> Option<Span> {
        let (frame, guess) = (self.stack.top(), self.entries.guess());
        if !self.is_undisturbed(recorder) || !frame.is_plainly(span) {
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
    fn add_guessed(self, guess: EntryRef, duration_ns: u64) {
        let now = cycle_counter();
        self.entries.confirm(guess);
        self.stack.top().exclude(clock::counter_rate(now).to_ticks(duration_ns));
        let (tag, sequence) = (guess.tag.as_a(What::Added), sequence_of(self.take_token()));
        if self.pending.push(Record { start: now, end: duration_ns, child: 0, tag, sequence }.to_words())
            >= FOLD_AT
        {
            detour::fold(self, now);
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
    /// The calling thread's lane, if the fast path may use it.
    #[inline(always)]
    fn undisturbed(&self) -> Option<Current<'_>> {
        match self.lanes.at_shortcut() {
            Some(lane) if lane.is_undisturbed(self) => Some(lane),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn begin(&self, subject: Subject) -> Span {
        if let Some(lane) = self.undisturbed()
            && let guess = lane.entries.guess()
            && lane.is_for_subject(guess, subject)
            && let Some(span) = lane.try_open(guess)
        {
            return span;
        }
        detour::begin(self, &Subject { ..subject })
    }

    #[inline(always)]
    pub fn begin_id(&self, id: Id) -> Span {
        if let Some(lane) = self.lanes.at_shortcut()
            && let Some(span) = lane.try_begin_id(self, id)
        {
            return span;
        }
        detour::begin_id(self, id)
    }

    #[inline(always)]
    pub fn end(&self, span: Span) {
        match self.lanes.at_shortcut() {
            Some(lane) if lane.try_end(self, span) => {}
            _ => detour::end(self, span),
        }
    }

    /// Ends `span` and begins the next on one clock read.
    #[inline(always)]
    pub fn next(&self, span: Span, id: Id) -> Span {
        if let Some(lane) = self.lanes.at_shortcut()
            && let Some(span) = lane.try_next(self, span, id)
        {
            return span;
        }
        detour::next(self, span, id)
    }

    /// Adds an event that the host timed. For the telemetry kinds, `value` is a status word.
    #[inline(always)]
    pub fn add(&self, subject: Subject, value: u64) {
        match self.undisturbed() {
            Some(lane) if lane.is_for_subject(lane.entries.guess(), subject) => {
                lane.add_guessed(lane.entries.guess(), value)
            }
            _ => detour::add(self, &Subject { ..subject }, value),
        }
    }

    /// As [`Self::add`], for an id of a kind that has durations.
    #[inline(always)]
    pub fn add_id(&self, id: Id, duration_ns: u64) {
        match self.undisturbed() {
            Some(lane) if lane.entries.guess().is_for_id(id, lane.scope().0) => {
                lane.add_guessed(lane.entries.guess(), duration_ns);
            }
            _ => detour::add_id(self, id, duration_ns),
        }
    }

    #[inline(always)]
    pub fn pass_start(&self, name: Text) {
        if let Some(lane) = self.undisturbed()
            && let guess = lane.entries.guess()
            && guess.plain_scope == lane.scope().0 | PASS_MARK
            && name.equals(guess.name)
            && let Some(_) = lane.try_open(guess)
        {
            return lane.skip_in_run_order();
        }
        detour::pass_start(self, &{ name });
    }

    #[inline(always)]
    pub fn pass_end(&self, name: Text) {
        match self.undisturbed() {
            Some(lane) if lane.try_pass_end(name) => {}
            _ => detour::pass_end(self, &{ name }),
        }
    }
}

/// A lane as a thread handle. On any other thread than its own, the calls go through the recorder.
impl Lane {
    #[inline(always)]
    pub fn begin_id(&self, id: Id) -> Span {
        if let Some(lane) = self.if_current()
            && let Some(span) = lane.try_begin_id(self.recorder(), id)
        {
            return span;
        }
        detour::begin_id(self.recorder(), id)
    }

    #[inline(always)]
    pub fn end(&self, span: Span) {
        match self.if_current() {
            Some(lane) if lane.try_end(self.recorder(), span) => {}
            _ => detour::end(self.recorder(), span),
        }
    }

    #[inline(always)]
    pub fn next(&self, span: Span, id: Id) -> Span {
        if let Some(lane) = self.if_current()
            && let Some(span) = lane.try_next(self.recorder(), span, id)
        {
            return span;
        }
        detour::next(self.recorder(), span, id)
    }
}
