//! The fold: turns a thread's records into statistics and its timeline.

use super::buffer::BufferSlot;
use super::fold_loop::FoldLoop;
use super::node::RareStats;
use super::record::{Record, RecordType};
use super::run_totals::record_ns;
use super::timeline::TimelineEntry;
use super::totals::Totals;
use crate::clock::Rate;
use crate::memory::Budget;
use opmeter_model::{IrSizes, Sample, Stamp, Work};

impl Totals {
    pub fn fold(&mut self, mut slots: &[BufferSlot], rate: Rate, budget: &Budget) {
        let mut discard = [TimelineEntry::default(); 32];
        while !slots.is_empty() {
            let (mut fold_loop, timeline) = FoldLoop::new(self, rate, budget);
            let places = timeline.places(slots.len(), &mut discard);
            let ordinary = fold_loop.fold(slots, places);
            slots = &slots[ordinary..];
            let unusual = places.get_mut(ordinary).map(|place| (place, Record::from_words(slots[0].read())));
            let Some((place, record)) = unusual else {
                timeline.advance(ordinary);
                continue;
            };
            slots = &slots[1..];
            if record.tag.is_event() {
                *place = record.into();
                timeline.advance(ordinary + 1);
                self.fold_event(record, rate, budget);
            } else {
                timeline.advance(ordinary);
                let noted = self.fold_note(record, budget);
                self.counts.out_of_memory += u64::from(noted.is_none());
            }
        }
        self.counts.end_fold(rate);
    }

    fn fold_event(&mut self, record: Record, rate: Rate, budget: &Budget) {
        let (index, record_type) = (record.tag.index(), record.tag.record_type());
        let stamp = |time_ns| Stamp { time_ns, sequence: record.sequence };
        let (ns, own_ns, at) = match record_type {
            RecordType::Added => (record.end, record.end, stamp(record.start)),
            _ => {
                self.counts.clock_went_back += u64::from(record.end < record.start);
                let ticks = record.end.saturating_sub(record.start);
                (rate.to_ns(ticks), rate.to_ns(ticks.saturating_sub(record.child)), stamp(record.end))
            }
        };
        let (ns, own_ns) = (ns.min(i64::MAX as u64), own_ns.min(i64::MAX as u64));
        let mut kept = self.sample(index, ns, own_ns, at, budget);
        match record_type {
            RecordType::Straggler => {}
            RecordType::LonePass => self.counts.add_lone_pass(record.start, record.end),
            RecordType::Run => {
                // A run inside a run is all accounted for, as far as the outer one goes.
                self.run_totals.post(self.hot[index].sum_id, ns, 0);
                kept = self.close_run(index, ns, at, budget).and(kept);
            }
            _ => self.run_totals.post(self.hot[index].sum_id, ns, ns - own_ns),
        }
        self.counts.out_of_memory += u64::from(kept.is_none());
    }

    fn sample(&mut self, index: usize, ns: u64, own_ns: u64, at: Stamp, budget: &Budget) -> Option<()> {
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

    fn close_run(&mut self, index: usize, ns: u64, at: Stamp, budget: &Budget) -> Option<()> {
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

    fn fold_note(&mut self, note: Record, budget: &Budget) -> Option<()> {
        let (index, first, second) = (note.tag.index(), note.start, note.end);
        let at = Stamp { time_ns: note.child, sequence: note.sequence };
        match note.tag.record_type() {
            RecordType::Metadata => {
                self.timeline.annotate([first.cast_signed(), second.cast_signed()], budget)?
            }
            RecordType::Memory => self.rare(index, budget)?.memory.record(first.cast_signed(), at),
            RecordType::Work => {
                self.rare(index, budget)?.work.merge(&Work {
                    calls: 1,
                    flops: first.into(),
                    bytes: second.into(),
                });
            }
            RecordType::Sizes => {
                self.rare(index, budget)?.sizes.merge(&IrSizes { calls: 1, before: first, after: second })
            }
            RecordType::GivenTotal => record_ns(&mut self.rare(index, budget)?.given_total, first, at),
            _ => self.run_totals.discard(self.cold[index].node),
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
