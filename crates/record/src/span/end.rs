//! The general path for ending a span.
//!
//! A span's self time is the time during which it was the innermost open span of its thread. That
//! holds in whatever order spans end, so the self times of a thread never overlap.

use std::sync::atomic::Ordering::Relaxed;

use crate::identity::call_tree::{Key, Role};
use crate::span::begin::OVERFLOW;
use crate::span::cross_thread::Side;
use crate::stats::record::{Details, Record, What};
use crate::thread::cache::EntryRef;
use crate::thread::frame::OpenSpan;
use crate::thread::lane::{Current, Lane, sequence_of};
use crate::{Clock, Id, Recorder, Span, Text};
use opmeter_model::{Kind, Loss};

/// Any flag sends a span's end down the general path.
pub mod flag {
    /// It began while recording was stopped.
    pub const UNCOUNTED: u64 = 1;
    /// It may have begun before a reset.
    pub const PERHAPS_CUT: u64 = 2;
    /// The lane's side has notes on it.
    pub const NOTED: u64 = 4;
    pub const RUN: u64 = 8;
    /// Its run or its thread has ended.
    pub const STRAGGLER: u64 = 16;
}

/// The outcome of ending a span.
pub struct Settled {
    pub record: Option<Record>,
    /// The ticks to take out of the self time of the span below.
    pub ticks_for_parent: u64,
}

impl Lane {
    pub(crate) fn entry_of_span(&self, span: &OpenSpan) -> EntryRef {
        // SAFETY: an open span was read from a frame, which held an entry of this recorder.
        unsafe { EntryRef::from_address(span.entry) }
    }

    pub(crate) fn is_counted(&self, span: &OpenSpan) -> bool {
        span.flags & flag::UNCOUNTED == 0 && span.token >= self.reset_at.load(Relaxed)
    }

    /// `covered_from` is the start of the next younger span, if one is still open.
    pub(crate) fn settle(&self, span: &OpenSpan, covered_from: Option<u64>, end: u64) -> Settled {
        let tag = self.entry_of_span(span).tag;
        let innermost_until = covered_from.map_or(end, |start| start.min(end));
        let child = span.child.saturating_add(end - innermost_until);
        let record = |tag| Record { start: span.start, end, child, tag, sequence: sequence_of(span.token) };
        if !self.is_counted(span) {
            let record = (tag.what() == What::Run).then(|| record(tag.as_a(What::DiscardedRun)));
            return Settled { record, ticks_for_parent: span.child };
        }
        let is_straggler = span.flags & flag::STRAGGLER != 0 && tag.what() != What::Run;
        Settled {
            record: Some(record(if is_straggler { tag.as_a(What::Straggler) } else { tag })),
            ticks_for_parent: innermost_until.saturating_sub(span.start),
        }
    }
}

impl Recorder {
    pub fn end_with(&self, span: Span, details: Details) {
        if span != 0 {
            self.end_at(span, self.options.clock.now(), details);
        }
    }

    fn end_at(&self, span: Span, now: u64, details: Details) {
        let lane = self.lanes.find().inspect(|lane| lane.attend());
        match lane.and_then(|lane| Some((lane, lane.stack.position(span)?))) {
            Some((lane, position)) => lane.close(position, now, details),
            None => self.end_elsewhere(span, now, details),
        }
    }

    #[inline(never)]
    pub(crate) fn end_and_begin(&self, span: Span, id: Id) -> Span {
        if span == 0 {
            return self.begin_id_at(id, None);
        }
        let now = self.options.clock.now();
        let written_before = self.lanes.find().map(|lane| lane.pending.used());
        self.end_at(span, now, Details::default());
        // A fold, or meeting an op for the first time, belongs to neither span. A host's clock may
        // count its readings, so that one is only read again for a fold.
        let is_quick = |lane: Current| {
            Some(lane.pending.used()) >= written_before
                && (matches!(self.options.clock, Clock::Host(_)) || lane.knows_id(id))
        };
        self.begin_id_at(id, self.lanes.find().is_some_and(is_quick).then_some(now))
    }

    /// Ends the innermost open pass of this name on this thread, as failed if there is an `error`.
    #[inline(never)]
    pub fn close_pass(&self, name: Text, error: Option<Text>) {
        let now = self.options.clock.now();
        let Some(lane) = self.attended() else { return };
        let name = self.name_of(name);
        let frames = lane.stack.open().iter().map(|frame| lane.entry_of(frame)).enumerate().rev();
        let passes = frames.filter(|(_, entry)| entry.kind == Kind::Pass);
        let found = passes.enumerate().find(|(_, (_, entry))| [name, OVERFLOW].contains(&entry.name.bytes()));
        if found.is_none_or(|(passes_inside, _)| passes_inside > 0) {
            self.count(Loss::MismatchedPass);
        }
        let position = found.map(|(_, (position, _))| position);
        if let Some(error) = error.filter(|_| self.is_enabled()) {
            let pass = match found {
                Some((_, (_, entry))) => Some(entry),
                None => lane.resolve(lane.scope(), &Key::new(name, Kind::Pass, -1, -1)),
            };
            let key = Key::new(self.name_of(error), Kind::Pass, -1, -1).with_role(Role::Status(1));
            if let Some(pass) = pass {
                lane.write_status(pass.inside, &key, now);
            }
        }
        if let Some(position) = position {
            lane.close(position, now, Details::default());
        }
    }
}

impl Current<'_> {
    pub(crate) fn close(self, position: usize, now: u64, mut details: Details) {
        let Some(span) = self.stack.open()[position].read() else { return };
        let is_noted = span.flags & flag::NOTED != 0;
        if is_noted {
            self.add_memory_growth(span.token, &mut details);
        }
        self.remove(position, now, &details, None);
        self.fold_if_due(now);
        if is_noted {
            self.announce_end(self.lane(), span.token, details.metadata);
        }
        if span.flags & flag::RUN != 0 || self.entry_of_span(&span).is_outermost_pass {
            self.checkpoint_if_due();
        }
    }

    /// Takes a span off the stack and writes it down. `side` is the guard, if the caller holds it.
    pub(crate) fn remove(self, position: usize, end: u64, details: &Details, side: Option<&mut Side>) {
        let (below, [frame, above @ ..]) = self.stack.open().split_at(position) else { return };
        let (Some(span), Some(parent)) = (frame.read(), below.last()) else { return };
        let settled = self.settle(&span, above.first().map(|frame| frame.start()), end);
        self.write_settled(&span, &settled, details);
        parent.exclude(settled.ticks_for_parent);
        if above.is_empty() {
            frame.free();
            // SAFETY: the top frame held the span.
            unsafe { self.stack.lower() };
            return;
        }
        if span.flags & flag::RUN != 0 {
            for frame in above.iter().take_while(|frame| self.entry_of(frame).kind != Kind::Run) {
                frame.add_flags(flag::STRAGGLER);
                frame.set_scope(parent.scope());
            }
        }
        let close_gap = |side: &mut Side| self.stack.retain(position, side, |at, _| at != position);
        match side {
            Some(side) => close_gap(side),
            None => close_gap(&mut self.side.lock()),
        }
    }

    pub(crate) fn write_settled(self, span: &OpenSpan, settled: &Settled, details: &Details) {
        if span.flags & flag::UNCOUNTED == 0 && !self.is_counted(span) {
            self.recorder().count(Loss::CutByReset);
        }
        if let Some(record) = settled.record {
            self.write_without_folding(record, details);
        }
    }

    pub(crate) fn flag_spans_for_reset(self) {
        self.stack.open()[1..].iter().for_each(|frame| frame.add_flags(flag::PERHAPS_CUT));
    }

    /// Grows the stack or, failing that, gives up its older half, which has most likely been leaked.
    #[cold]
    pub(crate) fn make_room_for_span(self) {
        let side = &mut *self.side.lock();
        if self.stack.make_room(&self.recorder().budget, side).is_some() {
            return;
        }
        // The outermost few are more likely a run and its wrappers, still in use.
        let abandoned = 4..self.stack.open().len() / 2;
        let tokens = self.stack.open()[abandoned.start].token()..self.stack.open()[abandoned.end].token();
        side.notes.retain(|note| !tokens.contains(&note.token));
        let kept_parent = &self.stack.open()[abandoned.start - 1];
        self.stack.retain(abandoned.start, side, |position, frame| {
            if abandoned.contains(&position) {
                kept_parent.exclude(frame.child());
                self.recorder().count(Loss::AbandonedSpan);
            }
            !abandoned.contains(&position)
        });
    }
}
