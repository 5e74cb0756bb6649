//! Spans that cross threads: ended elsewhere, named as a parent elsewhere, or left open at exit.
//!
//! `thread/mailbox.rs` says how an end gets from one thread to another.

use std::sync::atomic::Ordering::Relaxed;

use opmeter_model::Loss;
use opmeter_sys::thread::Label;

use crate::identity::{Scope, SpanKey};
use crate::stats::{Details, RunId};
use crate::thread::{Context, Current, HandedEnd, OpenSpan, Span, flag};

impl<'r> Context<'r> {
    /// Ends a span that is not on the calling thread's stack.
    #[cold]
    pub(super) fn end_elsewhere(&'r self, token: Span, end: u64, mut details: Details) {
        let Some(lane) = self.lanes.of_token(token) else { return self.count(Loss::StrayEnd) };
        lane.add_memory_growth(token, &mut details);
        let span = match HandedEnd::new(token, end, &details)
            .ok_or(Loss::OutOfMemory)
            .and_then(|end| lane.hand_end(end))
        {
            Ok(span) => span,
            Err(cause) => return self.count(cause),
        };
        if span.flags & (flag::HAS_HANDLE | flag::HAS_MEMOS | flag::RUN) != 0
            && let Some(current) = self.current()
        {
            current.announce_end(lane, token, span.flags, details.metadata);
            if span.flags & flag::RUN != 0 {
                current.checkpoint_if_due(true);
            }
        }
    }
}

impl Current<'_> {
    /// The scope and the run for a child of `parent`, which is not on this thread's stack. It lends its
    /// model, variant, phase, partition and call path, but keeps its self time, which is its thread's.
    /// `None` if it is not open.
    pub(super) fn scope_inside_foreign(self, parent: Span) -> Option<(Scope, RunId)> {
        let context = self.context();
        let span = context.lanes.of_token(parent).and_then(|lane| {
            lane.children_elsewhere.fetch_add(1, Relaxed);
            lane.mailbox.lock().open_span(parent)
        });
        let key = SpanKey::elsewhere(self.lane().device.load(Relaxed));
        let scope = Scope(span?.scope);
        Some(self.own_entry(scope, &key).map_or(self.here(), |entry| (entry.inside.marked_like(scope), 0)))
    }

    pub(super) fn close_handed_spans(self) {
        loop {
            if self.is_fold_due() {
                self.fold();
            }
            // Held until the record is written, so that a snapshot sees the end exactly once.
            let mailbox = &mut *self.lane().mailbox.lock();
            let Some(handed) = mailbox.take_handed() else { return };
            let (token, end, details) = (handed.token, handed.end, handed.details());
            if let Some(position) = self.stack.position(token) {
                self.note_end_of_run(&self.stack.open()[position], end, false, details.overhead_ns);
                self.remove(position, end, &details);
            } else if let Some((span, settled)) = mailbox.end_orphan(self.lane(), token, end) {
                self.write_settled(&span, &settled, &details);
                self.follow_run(self.stack.top().run());
            } else {
                self.context().count(Loss::StrayEnd);
            }
        }
    }

    /// Readies the lane for another thread or track, as this one ends. Its open spans become orphans,
    /// which can still be ended elsewhere.
    pub fn pack_up(self) {
        self.attend();
        self.begin_run(0);
        let totals = &mut *self.lane().lock_totals();
        self.fold_and_rewind(totals);
        totals.end_thread(Label::current());

        let (context, mailbox) = (self.context(), &mut *self.lane().mailbox.lock());
        self.stack.retain(&mut mailbox.frames, |_, _| true);
        let open = &self.stack.open()[1..];
        for (position, slot) in open.iter().enumerate() {
            let Some(span) = slot.read() else { continue };
            let covered_from = open.get(position + 1).map(|above| above.start());
            let orphan = OpenSpan { flags: span.flags | flag::STRAGGLER, ..span };
            mailbox.adopt(orphan, covered_from, slot.is_ended_elsewhere(span.token), context);
        }
        self.stack.clear(&mut mailbox.frames);
        for state in self.adapter_states.borrow_mut().drain(..) {
            context.budget.refund(size_of_val(&*state));
        }
    }
}
