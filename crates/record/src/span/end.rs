//! The general path for ending a span. `thread/settle.rs` has the rule for its self time.

use std::iter;

use opmeter_model::{Kind, Loss};

use crate::clock::Clock;
use crate::identity::{Id, OVERFLOW, Role, SpanKey, Status, Text, overlap, traits};
use crate::stats::Details;
use crate::thread::{Context, Current, Entry, OpenSpan, Settled, Span, flag};

impl<'r> Context<'r> {
    pub fn end_with(&'r self, span: Span, details: Details) {
        if !self.needs_no_end(span) {
            self.end_at(span, self.options.clock.now(), details);
        }
    }

    /// Out of line, so that the middle path's stack frame stays small.
    #[inline(never)]
    pub(super) fn end_plainly(&'r self, span: Span) {
        self.end_with(span, Details::default());
    }

    fn end_at(&'r self, span: Span, now: u64, details: Details) {
        let lane = self.lanes.find().inspect(|lane| lane.attend());
        match lane.and_then(|lane| Some((lane, lane.stack.position(span)?))) {
            Some((lane, position)) => lane.close(position, now, details),
            None => self.end_elsewhere(span, now, details),
        }
    }

    #[inline(never)]
    pub(super) fn end_and_begin(&'r self, span: Span, id: Id) -> Span {
        if self.needs_no_end(span) {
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
        let innermost_first =
            lane.stack.innermost_first().map(|(position, slot)| (position, slot.entry.get()));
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
        if span.flags & flag::HAS_MEMOS != 0 {
            self.lane().add_memory_growth(span.token, &mut details);
        }
        self.note_end_of_run(slot, now, true, details.overhead_ns);
        self.remove(position, now, &details);
        self.fold_if_due(now);
        self.announce_end(self.lane(), span.token, span.flags, details.metadata);
        if matches!(entry.key().kind, Kind::Run | Kind::Pass) {
            self.checkpoint_if_due(span.flags & flag::RUN != 0 || entry.has(traits::LIKE_OUTERMOST_PASS));
        }
    }

    /// Takes a span off the stack and writes it down.
    pub(super) fn remove(self, position: usize, end: u64, details: &Details) {
        let (open, above) = (self.stack.open(), self.stack.above(position));
        let (slot, parent) = (&open[position], &open[self.stack.below(position)]);
        let (Some(span), entry) = (slot.read(), slot.entry.get()) else { return };
        let settled = self.lane().settle(&span, above.map(|above| open[above].start()), end);
        self.write_settled(&span, &settled, details);
        parent.exclude(settled.ticks_for_parent);
        if span.flags & flag::OUTLIVES != 0 {
            self.note_overlap(entry, overlap::OUTLIVES);
        }
        if let Some(above) = above {
            open[above].add_flags(flag::OUTLIVES);
            self.note_overlap(entry, overlap::OUTLIVED);
        }
        // What a run or a pass leaves open must not take in the events that come after it.
        if matches!(entry.key().kind, Kind::Run | Kind::Pass) {
            let later = iter::successors(above, |&inner| self.stack.above(inner)).map(|inner| &open[inner]);
            for inner in later.take_while(|inner| inner.run() == span.run) {
                inner.add_flags(if span.flags & flag::RUN != 0 { flag::STRAGGLER } else { 0 });
                inner.set_scope(parent.scope());
                inner.set_run(if span.flags & flag::RUN != 0 { parent.run() } else { span.run });
            }
        }
        self.stack.remove(position);
        self.follow_run(self.stack.top().run());
    }

    fn note_overlap(self, entry: &Entry, bits: u8) {
        if let Some(site) = entry.site().filter(|_| entry.note_overlap(bits)) {
            self.context().catalog.lock().note_overlap(site, bits);
        }
    }

    pub(super) fn write_settled(self, span: &OpenSpan, settled: &Settled, details: &Details) {
        if span.flags & flag::UNCOUNTED == 0 && !self.lane().is_counted(span) {
            self.context().count(Loss::CutByReset);
        }
        // A run has no row to break down. It has a variant for that.
        if span.flags & flag::RUN != 0 && !details.text.is_empty() {
            self.context().count(Loss::InvalidArgument);
        }
        let mut present = self.lane().present_run();
        settled.emit(span, details, &mut present, |record| _ = self.append(record));
        self.set_present_run(present);
    }
}
