//! The usual case: the event is the one that came next last time, and spans end in order.
//!
//! Nothing here locks, allocates or writes memory that another thread writes. Each `try_` method
//! either does the whole job or changes nothing, and then the general path takes over.

use std::sync::atomic::Ordering::Relaxed;

use super::entries::{EntryRef, PASS_MARK};
use super::frame::Frame;
use super::journal::{Details, Record};
use super::lane::{Current, FOLD_AT, Lane, sequence_of};
use super::{Id, Recorder, Span, Subject, Text};
use crate::platform::clock::cycle_counter;
use crate::profile::Kind;

impl Current<'_> {
    #[inline(always)]
    fn is_undisturbed(self) -> bool {
        self.recorder().mode.load(Relaxed) | self.attention.load(Relaxed) == 0
    }

    #[inline(always)]
    fn push(self, entry: EntryRef) -> Option<Span> {
        let frame = self.stack.push()?;
        Some(self.start(frame, entry, cycle_counter))
    }

    #[inline(always)]
    fn start(self, frame: &Frame, entry: EntryRef, clock: impl FnOnce() -> u64) -> Span {
        let token = self.take_token();
        self.entries.confirm(entry);
        frame.prepare(entry.address(), entry.inside.0);
        frame.publish(token, clock());
        token
    }

    /// Writes down the top frame's span, which has `token`. Returns its ticks, and whether to fold.
    #[inline(always)]
    fn write_top(self, token: Span, now: u64) -> (u64, bool) {
        let frame = self.stack.top();
        let (start, tag) = (frame.start(), self.entry_of(frame).tag);
        let record = Record { start, end: now, child: frame.child(), tag, sequence: sequence_of(token) };
        (now.saturating_sub(start), self.pending.push(record.to_words()) >= FOLD_AT)
    }

    #[inline(always)]
    fn try_begin(self, subject: Subject) -> Option<Span> {
        let guess = self.entries.guess();
        let is_right = self.is_undisturbed()
            && guess.plain_scope == self.scope().0
            && guess.index == subject.index
            && guess.graph == subject.graph
            && guess.kind as u32 == subject.kind
            && subject.name.equals(guess.name);
        if is_right { self.push(guess) } else { None }
    }

    #[inline(always)]
    fn guess_for_id(self, id: Id, parent: &Frame) -> Option<EntryRef> {
        let guess = self.entries.guess();
        (guess.id.get() == id && id != 0 && guess.plain_scope == parent.scope()).then_some(guess)
    }

    #[inline(always)]
    fn try_begin_id(self, id: Id) -> Option<Span> {
        self.is_undisturbed().then_some(())?;
        self.push(self.guess_for_id(id, self.stack.top())?)
    }

    #[inline(always)]
    fn try_end(self, span: Span) -> Option<()> {
        self.is_undisturbed().then_some(())?;
        self.try_end_at(span, cycle_counter())
    }

    #[inline(always)]
    fn try_end_at(self, span: Span, now: u64) -> Option<()> {
        self.stack.top().is_plainly(span).then_some(())?;
        let (ticks, is_fold_due) = self.write_top(span, now);
        // SAFETY: the top frame holds `span`.
        unsafe { self.stack.pop() }.exclude(ticks);
        if is_fold_due {
            self.fold_and_exclude(now);
        }
        Some(())
    }

    #[inline(always)]
    fn try_next(self, span: Span, id: Id) -> Option<Span> {
        let frame = self.stack.top();
        (self.is_undisturbed() && frame.is_plainly(span)).then_some(())?;
        // SAFETY: the top frame holds `span`.
        let parent = unsafe { self.stack.below_top() };
        let entry = self.guess_for_id(id, parent)?;
        let now = cycle_counter();
        let (ticks, is_fold_due) = self.write_top(span, now);
        parent.exclude(ticks);
        if is_fold_due {
            return self.fold_between(entry, now);
        }
        frame.free();
        Some(self.start(frame, entry, || now))
    }

    /// The rest of [`Self::try_next`] when a fold is due, which belongs to neither span.
    #[inline(never)]
    fn fold_between(self, entry: EntryRef, now: u64) -> Option<Span> {
        // SAFETY: the top frame still holds the span that was just written down.
        unsafe { self.stack.pop() };
        self.fold_and_exclude(now);
        self.push(entry)
    }

    #[inline(always)]
    fn try_pass_start(self, name: Text) -> Option<()> {
        let guess = self.entries.guess();
        (self.is_undisturbed() && guess.plain_scope == self.scope().0 | PASS_MARK && name.equals(guess.name))
            .then_some(())?;
        self.push(guess)?;
        self.skip_in_run_order();
        Some(())
    }

    #[inline(always)]
    fn try_pass_end(self, name: Text) -> Option<()> {
        self.is_undisturbed().then_some(())?;
        let now = cycle_counter();
        let frame = self.stack.top();
        let entry = self.entry_of(frame);
        (entry.kind == Kind::Pass && entry.plain_scope != u64::MAX && name.equals(entry.name))
            .then_some(())?;
        self.try_end_at(frame.token(), now)?;
        if entry.is_outermost_pass {
            self.checkpoint_if_due();
        }
        Some(())
    }
}

impl Recorder {
    #[inline(always)]
    pub fn begin(&self, subject: Subject) -> Span {
        let Subject { name, kind, index, graph } = subject;
        let begun = self.lanes.at_shortcut().and_then(|lane| lane.try_begin(subject));
        begun.unwrap_or_else(|| self.begin_child(0, Subject { name, kind, index, graph }))
    }

    #[inline(always)]
    pub fn begin_id(&self, id: Id) -> Span {
        let begun = self.lanes.at_shortcut().and_then(|lane| lane.try_begin_id(id));
        begun.unwrap_or_else(|| self.begin_id_at(id, None))
    }

    #[inline(always)]
    pub fn end(&self, span: Span) {
        if self.lanes.at_shortcut().and_then(|lane| lane.try_end(span)).is_none() {
            self.end_plainly(span);
        }
    }

    /// Ends `span` and begins the next on one clock read.
    #[inline(always)]
    pub fn next(&self, span: Span, id: Id) -> Span {
        let begun = self.lanes.at_shortcut().and_then(|lane| lane.try_next(span, id));
        begun.unwrap_or_else(|| self.end_and_begin(span, id))
    }

    #[inline(always)]
    pub fn pass_start(&self, name: Text) {
        if self.lanes.at_shortcut().and_then(|lane| lane.try_pass_start(name)).is_none() {
            self.open_pass(name);
        }
    }

    #[inline(always)]
    pub fn pass_end(&self, name: Text) {
        if self.lanes.at_shortcut().and_then(|lane| lane.try_pass_end(name)).is_none() {
            self.close_pass(name, None);
        }
    }

    #[inline(never)]
    fn end_plainly(&self, span: Span) {
        self.end_with(span, Details::default());
    }
}

/// A lane as a thread handle. On any other thread than its own, the calls go through the recorder.
impl Lane {
    #[inline(always)]
    pub fn begin_id(&self, id: Id) -> Span {
        let begun = self.if_current().and_then(|lane| lane.try_begin_id(id));
        begun.unwrap_or_else(|| self.recorder().begin_id_at(id, None))
    }

    #[inline(always)]
    pub fn end(&self, span: Span) {
        if self.if_current().and_then(|lane| lane.try_end(span)).is_none() {
            self.recorder().end_plainly(span);
        }
    }

    #[inline(always)]
    pub fn next(&self, span: Span, id: Id) -> Span {
        let begun = self.if_current().and_then(|lane| lane.try_next(span, id));
        begun.unwrap_or_else(|| self.recorder().end_and_begin(span, id))
    }
}
