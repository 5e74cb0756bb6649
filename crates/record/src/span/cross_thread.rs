//! Spans that cross threads: ended elsewhere, named as a parent elsewhere, or left open at exit.
//!
//! `thread/mailbox.rs` says how an end gets from one thread to another.

use opmeter_model::{Kind, Loss};
use opmeter_sys::thread::Label;

use crate::identity::{Role, Scope, SpanKey};
use crate::stats::Details;
use crate::thread::{Context, Current, HandedEnd, OpenSpan, Span, flag};

impl<'r> Context<'r> {
    /// Ends a span that is not on the calling thread's stack.
    #[cold]
    pub(super) fn end_elsewhere(&'r self, token: Span, end: u64, mut details: Details) {
        let Some(lane) = self.lanes.of_token(token) else { return self.count(Loss::StrayEnd) };
        lane.add_memory_growth(token, &mut details);
        let span = match lane.hand_end(HandedEnd { token, end, details }) {
            Ok(span) => span,
            Err(cause) => return self.count(cause),
        };
        if span.flags & (flag::HAS_MEMOS | flag::RUN) != 0
            && let Some(current) = self.current()
        {
            current.announce_end(lane, token, details.metadata);
            if span.flags & flag::RUN != 0 {
                current.checkpoint_if_due();
            }
        }
    }
}

impl Current<'_> {
    /// The scope for a child of `parent`. A parent on another thread lends its model, phase,
    /// partition and call path, but keeps its self time: that thread's time is its own.
    pub(super) fn scope_inside(self, parent: Span) -> Scope {
        if let Some(position) = self.stack.position(parent) {
            return Scope(self.stack.open()[position].scope());
        }
        let context = self.context();
        let Some(span) =
            context.lanes.of_token(parent).and_then(|lane| lane.mailbox.lock().open_span(parent))
        else {
            context.count(Loss::UnknownParent);
            return self.scope();
        };
        let key = SpanKey::unindexed(&b""[..], Kind::Default).with_role(Role::Elsewhere);
        self.own_entry(Scope(span.scope), &key).map_or(self.scope(), |entry| entry.inside)
    }

    pub(super) fn close_handed_spans(self) {
        loop {
            if self.is_fold_due() {
                self.fold();
            }
            // Held until the record is written, so that a snapshot sees the end exactly once.
            let mailbox = &mut *self.lane().mailbox.lock();
            let Some(HandedEnd { token, end, details }) = mailbox.handed.pop_front() else { return };
            if let Some(position) = self.stack.position(token) {
                self.remove(position, end, &details, Some(mailbox));
            } else if let Some((span, settled)) = mailbox.end_orphan(self.lane(), token, end) {
                self.write_settled(&span, &settled, &details);
            } else {
                self.context().count(Loss::StrayEnd);
            }
        }
    }

    /// Readies the lane for another thread, as this one exits. Its open spans become orphans, which
    /// can still be ended elsewhere.
    pub fn pack_up(self) {
        self.attend();
        let totals = &mut *self.lane().lock_totals();
        self.fold_and_rewind(totals);
        totals.end_thread(Label::current());

        let (context, mailbox) = (self.context(), &mut *self.lane().mailbox.lock());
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
