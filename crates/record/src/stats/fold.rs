//! The fold: turns a thread's records into statistics and its timeline.
//!
//! This file can fold any record. Nearly all are taken by the loop in `fold_loop.rs` instead, which does
//! the same for the common ones, and stops at any other.

use opmeter_model::{IrSizes, Sample, Stamp, Work};

use super::buffer::BufferSlot;
use super::fold_loop::FoldLoop;
use super::node::RareStats;
use super::record::{Record, RecordType};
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
    at: Stamp,
}

impl Totals {
    pub fn fold(&mut self, mut slots: &[BufferSlot], rate: Rate, budget: &Budget) {
        let mut discard = [TimelineEntry::default(); 32];
        while !slots.is_empty() {
            let (mut fold_loop, timeline) = FoldLoop::new(self, rate, budget);
            let places = timeline.places(slots.len(), &mut discard);
            let folded = fold_loop.fold(slots, places);
            slots = &slots[folded..];
            // With a place left over, the loop has stopped at a record that it cannot fold.
            let Some(place) = places.get_mut(folded) else {
                timeline.advance(folded);
                continue;
            };
            let record = Record::from_words(slots[0].read());
            slots = &slots[1..];
            if record.tag.is_event() {
                *place = record.into();
            }
            timeline.advance(folded + usize::from(record.tag.is_event()));
            if self.fold_any(record, rate, budget).is_none() {
                self.counts.out_of_memory += 1;
            }
        }
        self.counts.end_fold(rate);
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
            RecordType::Run => {
                let duration = self.duration_of(record, rate);
                let sampled = self.sample(index, duration, budget);
                // A run inside a run is all accounted for, as far as the outer one goes.
                self.run_totals.add(self.hot[index].sum_id, duration.ns);
                self.close_run(index, duration, budget).and(sampled)?;
            }
            RecordType::Status => self.cold[index].statuses += 1,
            RecordType::DiscardedRun => self.run_totals.discard(self.cold[index].node),
            RecordType::Metadata => {
                self.timeline.annotate([first.cast_signed(), second.cast_signed()], budget)?
            }
            RecordType::Memory => self.rare(index, budget)?.memory.record(first.cast_signed(), noted_at),
            RecordType::Work => {
                self.rare(index, budget)?.work.merge(&Work {
                    calls: 1,
                    flops: first.into(),
                    bytes: second.into(),
                    without_bytes: 0,
                    without_flops: 0,
                });
            }
            RecordType::Sizes => {
                self.rare(index, budget)?.sizes.merge(&IrSizes { calls: 1, before: first, after: second })
            }
            RecordType::GivenTotal => record_ns(&mut self.rare(index, budget)?.given_total, first, noted_at),
        }
        Some(())
    }

    fn duration_of(&mut self, record: Record, rate: Rate) -> Duration {
        let (ns, own_ns, time_ns) = if record.tag.is(RecordType::Added) {
            (record.end, record.end, record.start)
        } else {
            self.counts.clock_went_back += u64::from(record.end < record.start);
            let ticks = record.end.saturating_sub(record.start);
            (rate.to_ns(ticks), rate.to_ns(ticks.saturating_sub(record.child)), record.end)
        };
        let at = Stamp { time_ns, sequence: record.sequence };
        Duration { ns: ns.min(i64::MAX as u64), own_ns: own_ns.min(i64::MAX as u64), at }
    }

    fn sample(&mut self, index: usize, duration: Duration, budget: &Budget) -> Option<()> {
        let Duration { ns, own_ns, at } = duration;
        if let Ok(short) = u32::try_from(ns) {
            let (hot, cold) = (&mut self.hot[index], &mut self.cold[index]);
            if hot.is_empty() {
                cold.first = Sample { at, value: short.into() };
            }
            hot.count(short, index, &mut self.pages, budget);
            hot.add(short, at.time_ns, at.sequence);
            cold.others_ns += ns - own_ns;
        } else {
            let rare = self.rare(index, budget)?;
            record_ns(&mut rare.long, ns, at);
            rare.long_self_ns = rare.long_self_ns.saturating_add(own_ns);
            self.pages.add(index, ns, 1, budget);
        }
        Some(())
    }

    fn close_run(&mut self, index: usize, duration: Duration, budget: &Budget) -> Option<()> {
        let Duration { ns, at, .. } = duration;
        let closed = self.run_totals.close(self.cold[index].node, ns, at);
        if let Some(outside_ns) = closed.outside_passes_ns {
            self.counts.add_outside_passes(outside_ns);
        }
        self.history.latest().split.merge(&closed.split);
        let rare = self.rare(index, budget)?;
        rare.split.merge(&closed.split);
        if closed.delegate_ns > 0 {
            record_ns(&mut rare.delegate_total, closed.delegate_ns, at);
        }
        Some(())
    }

    fn rare(&mut self, index: usize, budget: &Budget) -> Option<&mut RareStats> {
        let position = match self.cold[index].rare {
            Some(position) => position,
            None => *self.cold[index].rare.insert(budget.push(&mut self.rare, RareStats::default())?),
        };
        self.rare.get_mut(position as usize)
    }
}
