//! The fold: turns a thread's records into statistics and its timeline.
//!
//! This file can fold any record. Nearly all are taken by the loop in `fold_loop.rs` instead, which does
//! the same for the common ones, and stops at any other.

use std::mem;

use opmeter_model::{IrSizes, Sample, Stamp, Tokens, Unsampled, Work};

use super::buffer::BufferSlot;
use super::fold_loop::FoldLoop;
use super::intervals::Interval;
use super::journal::Item;
use super::nesting::Call;
use super::node::RareStats;
use super::record::{Record, RecordType, RunId};
use super::run_totals::record_ns;
use super::timeline::TimelineEntry;
use super::totals::Totals;
use crate::clock::Rate;
use crate::memory::Budget;

/// What an event took, and when.
#[derive(Clone, Copy)]
struct Duration {
    ns: u64,
    own_ns: u64,
    /// In ticks. For an event that the host timed, it is when that was added.
    start: u64,
    at: Stamp,
}

impl Totals {
    pub fn fold(&mut self, all: &[BufferSlot], rate: Rate, budget: &Budget) {
        let rate = self.prepare_journal(rate);
        let (mut slots, mut discard) = (all, [TimelineEntry::default(); 32]);
        while let Some(first) = slots.first() {
            let (record, mut folded) = (Record::from_words(first.read()), 0);
            if record.tag.is_event() && self.preface.is_blank() {
                let (mut fold_loop, timeline) = FoldLoop::new(self, rate, budget);
                folded = fold_loop.fold(slots, timeline.places(slots.len(), &mut discard));
                timeline.advance(folded);
            }
            if folded == 0 {
                self.fold_one(record, rate, budget);
            }
            slots = &slots[folded.max(1)..];
        }
        self.counts.end_fold(rate);
        self.continue_journal(all, budget);
    }

    /// Folds records that did not come through the buffer, which may have been left in mid-event.
    pub fn fold_apart(&mut self, rate: Rate, budget: &Budget, emit: impl FnOnce(&mut dyn FnMut(Record))) {
        let (interrupted, rate) = (mem::take(&mut self.preface), self.prepare_journal(rate));
        emit(&mut |record| {
            self.journal_item(&Item::Apart(record.to_words()));
            self.fold_one(record, rate, budget);
        });
        budget.refund(mem::replace(&mut self.preface, interrupted).bytes());
        self.counts.end_fold(rate);
        self.journal_item(&Item::EndApart);
        self.continue_journal(&[], budget);
    }

    fn fold_one(&mut self, record: Record, rate: Rate, budget: &Budget) {
        if record.tag.is_event() {
            self.timeline.places(1, &mut [TimelineEntry::default()])[0] = record.into();
            self.timeline.advance(1);
        }
        if self.fold_any(record, rate, budget).is_none() {
            self.counts.out_of_memory += 1;
        }
        if record.tag.is_event() {
            self.preface.clear();
        }
    }

    /// `None` if some of the record was lost for want of memory.
    fn fold_any(&mut self, record: Record, rate: Rate, budget: &Budget) -> Option<()> {
        let Record { start: first, end: second, tag, sequence, .. } = record;
        let (index, noted_at) = (tag.index(), Stamp { time_ns: record.child, sequence });
        match tag.record_type() {
            RecordType::Span | RecordType::Added => {
                let duration = self.duration_of(record, rate);
                self.run_totals.add(self.hot[index].sum_id, duration.ns);
                self.run_totals.exclude(self.hot[index].sum_id, duration.ns - duration.own_ns);
                self.sample(index, duration, budget)?;
            }
            RecordType::LonePass => {
                let duration = self.duration_of(record, rate);
                self.counts.add_lone_pass(record.start, record.end);
                self.sample(index, duration, budget)?;
            }
            RecordType::Straggler => {
                let duration = self.duration_of(record, rate);
                self.sample(index, duration, budget)?;
            }
            RecordType::Placed => self.place(record, rate, budget)?,
            RecordType::Run => {
                let duration = self.duration_of(record, rate);
                let sampled = self.sample(index, duration, budget);
                let closed = self.close_run(index, duration, budget);
                self.end_turn(&record, duration.ns, budget).and(closed).and(sampled)?;
            }
            RecordType::UnsampledRun => {
                // Its call path stands for the sampled runs alone.
                let duration = Duration { own_ns: 0, ..self.duration_of(record, rate) };
                self.run_totals.close_unsampled(duration.ns);
                self.rare(index, budget)?.unsampled.merge(&Unsampled { count: 1, total_ns: duration.ns });
                let sampled = self.sample(index, duration, budget);
                self.end_turn(&record, duration.ns, budget).and(sampled)?;
            }
            RecordType::Skipped => self.counts.skipped = self.counts.skipped.saturating_add(first),
            RecordType::HostsOverhead => {
                self.counts.hosts_overhead_ns = self.counts.hosts_overhead_ns.saturating_add(first)
            }
            RecordType::ProcessorTime => self.turns.processor_time = Some((first as u32, second)),
            RecordType::Status => self.cold[index].statuses += 1,
            RecordType::DiscardedRun => {
                self.run_totals.discard();
                self.turns.end(record.id(), self.timeline.seen(), budget);
            }
            RecordType::ResumeRun => {
                let parked = self.park(first as u32, budget);
                self.run_totals.resume(second as u32, budget);
                parked?;
            }
            RecordType::BeginRun => self.park(first as u32, budget)?,
            // Both must hold, since a run also seems to be over if it began before a reset.
            RecordType::InnerRun if first != 0 && self.run_totals.is_over() => self.part_runs(),
            RecordType::InnerRun => {
                self.run_totals.add_inner_run();
                self.turns.give_back_last_event();
            }
            RecordType::Nested => self.preface.outer = Some(first as u32),
            RecordType::Text => self.preface.add_text(&record, budget)?,
            RecordType::Metadata => {
                self.timeline.annotate([first.cast_signed(), second.cast_signed()], budget)?
            }
            RecordType::Memory => self.rare(index, budget)?.memory.record(first.cast_signed(), noted_at),
            RecordType::Work => {
                self.rare(index, budget)?.work.merge(&Work {
                    calls: 1,
                    flops: first.into(),
                    bytes: second.into(),
                    without_bytes: record.child >> 1,
                    without_flops: record.child & 1,
                });
            }
            RecordType::Sizes => {
                self.rare(index, budget)?.sizes.merge(&IrSizes { calls: 1, before: first, after: second })
            }
            RecordType::GivenTotal => record_ns(&mut self.rare(index, budget)?.given_total, first, noted_at),
            RecordType::Tokens => {
                let total_ns = rate.to_ns(second).min(i64::MAX as u64);
                self.rare(index, budget)?.tokens.merge(&Tokens { count: first, runs: 1, total_ns });
            }
        }
        Some(())
    }

    fn duration_of(&mut self, record: Record, rate: Rate) -> Duration {
        let (ns, own_ns, start, time_ns) = if record.tag.is(RecordType::Added) {
            (record.end, record.end, record.start, record.start)
        } else if record.tag.is(RecordType::Placed) {
            (record.end, record.end, record.child, record.child)
        } else {
            self.counts.clock_went_back += u64::from(record.end < record.start);
            let ticks = record.end.saturating_sub(record.start);
            (rate.to_ns(ticks), rate.to_ns(ticks.saturating_sub(record.child)), record.start, record.end)
        };
        let at = Stamp { time_ns, sequence: record.sequence };
        Duration { ns: ns.min(i64::MAX as u64), own_ns: own_ns.min(i64::MAX as u64), start, at }
    }

    /// Counts an event of a track, and takes it out of the self time of one around it, or the reverse.
    fn place(&mut self, record: Record, rate: Rate, budget: &Budget) -> Option<()> {
        let (mut duration, index) = (self.duration_of(record, rate), record.tag.index());
        let (start_ns, site, detail) = (record.start, self.cold[index].site, self.preface.hash_of_detail());
        let new = Interval { start_ns, end_ns: start_ns.saturating_add(duration.ns), index, site, detail };
        let (found, remembered) = self.intervals.add(new, budget);
        duration.own_ns = duration.ns.saturating_sub(found.inner_ns);
        let sampled = self.sample(index, duration, budget);
        if let Some(outer) = found.outer {
            let others_ns = &mut self.cold[outer.index].others_ns;
            *others_ns = others_ns.saturating_add(duration.ns);
            if let Some((site, detail)) = outer.site.zip(outer.detail) {
                self.rows.of(site, budget)?.details.take_from_self_time(detail, duration.ns);
            }
        }
        let [in_row_ns, in_detail_ns] = found.repeated_ns.map(|ns| ns.min(duration.ns));
        if let Some(site) = site.filter(|_| in_row_ns > 0 || in_detail_ns > 0) {
            let row = self.rows.of(site, budget)?;
            row.nesting.recursive_ns = row.nesting.recursive_ns.saturating_add(in_row_ns);
            if let Some(detail) = detail {
                row.details.count_once(detail, in_detail_ns);
            }
        }
        sampled.and(remembered)
    }

    fn sample(&mut self, index: usize, duration: Duration, budget: &Budget) -> Option<()> {
        let Duration { ns, own_ns, start, at } = duration;
        if let Ok(short) = u32::try_from(ns) {
            let (hot, cold) = (&mut self.hot[index], &mut self.cold[index]);
            if hot.is_empty() {
                cold.first = Sample { at, value: short.into() };
            }
            hot.count(short, index, &mut self.pages, budget);
            hot.add(short, at.time_ns, at.sequence);
        } else {
            let rare = self.rare(index, budget)?;
            record_ns(&mut rare.long, ns, at);
            self.pages.add(index, ns, 1, budget);
        }
        let cold = &mut self.cold[index];
        cold.others_ns = cold.others_ns.saturating_add(ns - own_ns);
        if let Some(site) = cold.site.filter(|_| !self.preface.is_blank()) {
            let call = Call { start, end: at.time_ns, sequence: at.sequence, outer: 0, ns };
            self.rows.add(site, &self.preface, call, own_ns, budget)?;
        }
        Some(())
    }

    fn park(&mut self, run: RunId, budget: &Budget) -> Option<()> {
        if run != 0 {
            self.turns.end(run, self.timeline.seen(), budget);
        }
        self.run_totals.park(run, budget)
    }

    /// For a run that has just been folded: keeps it if it is among the slowest.
    fn end_turn(&mut self, run: &Record, ns: u64, budget: &Budget) -> Option<()> {
        let cold = &self.cold[run.tag.index()];
        if cold.is_steady_run {
            let kept = &mut self.rare[cold.rare? as usize].slowest;
            self.turns.offer(run, ns, kept, &self.timeline, budget);
        }
        if self.run_totals.has_parked_runs() {
            self.turns.end(run.id(), self.timeline.seen(), budget);
        } else {
            self.turns.clear();
        }
        Some(())
    }

    fn close_run(&mut self, index: usize, duration: Duration, budget: &Budget) -> Option<()> {
        let Duration { ns, own_ns, at, .. } = duration;
        let closed = self.run_totals.close(ns, own_ns, at);
        if let Some(outside_ns) = closed.outside_passes_ns {
            self.counts.add_outside_passes(outside_ns);
        }
        self.history.latest().split.merge(&closed.split);
        self.history.latest().split_alone.merge(&closed.split_alone);
        let rare = self.rare(index, budget)?;
        rare.split.merge(&closed.split);
        rare.split_alone.merge(&closed.split_alone);
        if closed.delegate_ns > 0 {
            record_ns(&mut rare.delegate_total, closed.delegate_ns, at);
        }
        Some(())
    }

    /// Takes back the time that runs were given of those that seemed to be inside them.
    fn part_runs(&mut self) {
        if !mem::replace(&mut self.run_totals.have_overlapped, true) {
            self.rare.iter_mut().for_each(|rare| rare.split = rare.split_alone);
            self.history.all_mut().for_each(|occupant| occupant.split = occupant.split_alone);
        }
    }

    fn rare(&mut self, index: usize, budget: &Budget) -> Option<&mut RareStats> {
        let position = match self.cold[index].rare {
            Some(position) => position,
            None => *self.cold[index].rare.insert(budget.push(&mut self.rare, RareStats::default())?),
        };
        self.rare.get_mut(position as usize)
    }
}
