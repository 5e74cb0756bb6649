//! The general path for ending a span. `thread/settle.rs` has the rule for its self time.

use opmeter_model::{Kind, Loss};

use super::resolve::OVERFLOW;
use crate::clock::Clock;
use crate::identity::{Id, Role, SpanKey, Status, Text};
use crate::stats::Details;
use crate::thread::{Context, Current, Mailbox, OpenSpan, Settled, Span, flag};

impl<'r> Context<'r> {
    pub fn end_with(&'r self, span: Span, details: Details) {
        if span != 0 {
            self.end_at(span, self.options.clock.now(), details);
        }
    }

    fn end_at(&'r self, span: Span, now: u64, details: Details) {
        let lane = self.lanes.find().inspect(|lane| lane.attend());
        match lane.and_then(|lane| Some((lane, lane.stack.position(span)?))) {
            Some((lane, position)) => lane.close(position, now, details),
            None => self.end_elsewhere(span, now, details),
        }
    }

    pub(super) fn end_and_begin(&'r self, span: Span, id: Id) -> Span {
        if span == 0 {
            return self.begin_id_at(id, None);
        }
        let now = self.options.clock.now();
        let records = |lane: Current| lane.lane().buffer.used();
        let records_before = self.lanes.find().map(records);
        self.end_at(span, now, Details::default());
        // The time of a fold, or of meeting an op for the first time, belongs to neither span, so
        // then the clock is read again. A host's clock may count its readings, so that one is only
        // read again for a fold.
        let is_quick = |lane: Current| {
            Some(records(lane)) >= records_before
                && (matches!(self.options.clock, Clock::Host(_)) || lane.knows_id(id))
        };
        self.begin_id_at(id, self.lanes.find().is_some_and(is_quick).then_some(now))
    }

    pub fn close_pass(&'r self, name: Text, error: Option<Text>) {
        let now = self.options.clock.now();
        let Some(lane) = self.attended() else { return };
        let name = self.name_of(name);
        let innermost_first = lane.stack.open().iter().map(|slot| slot.entry.get()).enumerate().rev();
        let mut passes = innermost_first.filter(|(_, entry)| entry.key().kind == Kind::Pass).peekable();
        let innermost = passes.peek().map(|&(position, _)| position);
        let found = passes.find(|(_, entry)| [name, OVERFLOW].contains(&entry.key().name.bytes()));
        if found.is_none_or(|(position, _)| Some(position) != innermost) {
            self.count(Loss::MismatchedPass);
        }
        if let Some(error) = error.filter(|_| self.is_enabled()) {
            let pass = match found {
                Some((_, entry)) => Some(entry),
                None => lane.resolve(lane.scope(), &SpanKey::unindexed(name, Kind::Pass)),
            };
            let failure = Role::Status(Status { source: 0, code: 1 });
            let key = SpanKey::unindexed(self.name_of(error), Kind::Pass).with_role(failure);
            if let Some(pass) = pass {
                lane.write_status(pass.inside, &key, now);
            }
        }
        if let Some((position, _)) = found {
            lane.close(position, now, Details::default());
        }
    }
}

impl<'r> Current<'r> {
    /// Ends the span at `position` of the stack, with all that follows from an end.
    fn close(self, position: usize, now: u64, mut details: Details) {
        let slot = &self.stack.open()[position];
        let (Some(span), entry) = (slot.read(), slot.entry.get()) else { return };
        let has_memos = span.flags & flag::HAS_MEMOS != 0;
        if has_memos {
            self.lane().add_memory_growth(span.token, &mut details);
        }
        self.remove(position, now, &details, None);
        self.fold_if_due(now);
        if has_memos {
            self.announce_end(self.lane(), span.token, details.metadata);
        }
        if span.flags & flag::RUN != 0 || entry.is_outermost_pass() {
            self.checkpoint_if_due();
        }
    }

    /// Takes a span off the stack and writes it down. `mailbox` is given if the caller has it locked.
    pub(super) fn remove(self, position: usize, end: u64, details: &Details, mailbox: Option<&mut Mailbox>) {
        let (below, [slot, above @ ..]) = self.stack.open().split_at(position) else { return };
        let (Some(span), Some(parent)) = (slot.read(), below.last()) else { return };
        let settled = self.lane().settle(&span, above.first().map(|next| next.start()), end);
        self.write_settled(&span, &settled, details);
        parent.exclude(settled.ticks_for_parent);
        if above.is_empty() {
            slot.free();
            self.stack.pop();
            return;
        }
        if span.flags & flag::RUN != 0 {
            for inner in above.iter().take_while(|inner| inner.entry.get().key().kind != Kind::Run) {
                inner.add_flags(flag::STRAGGLER);
                inner.set_scope(parent.scope());
            }
        }
        let close_gap =
            |mailbox: &mut Mailbox| self.stack.retain(position, &mut mailbox.frames, |at, _| at != position);
        match mailbox {
            Some(mailbox) => close_gap(mailbox),
            None => close_gap(&mut self.lane().mailbox.lock()),
        }
    }

    pub(super) fn write_settled(self, span: &OpenSpan, settled: &Settled, details: &Details) {
        if span.flags & flag::UNCOUNTED == 0 && !self.lane().is_counted(span) {
            self.context().count(Loss::CutByReset);
        }
        if let Some(record) = settled.record {
            self.write_without_folding(record, details);
        }
    }
}
