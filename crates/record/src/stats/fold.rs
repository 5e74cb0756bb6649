//! The fold: turns a thread's records into statistics and its timeline.
#![forbid(unsafe_code)]

use crate::budget::Budget;
use crate::clock::Rate;
use crate::stats::buffer::Slot;
use crate::stats::fold_loop::Stretch;
use crate::stats::node::Rare;
use crate::stats::record::{Record, What};
use crate::stats::run_totals::record_ns;
use crate::stats::timeline::Kept;
use crate::stats::totals::Totals;
use opmeter_model::{IrSizes, Sample, Stamp, Work};

impl Totals {
    pub fn fold(&mut self, mut slots: &[Slot], rate: Rate, budget: &Budget) {
        let mut discard = [Kept::default(); 32];
        while !slots.is_empty() {
            let (mut stretch, timeline) = Stretch::new(self, rate, budget);
            let places = timeline.places(slots.len(), &mut discard);
            let ordinary = stretch.fold(slots, places);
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
                self.tallies.out_of_memory += u64::from(noted.is_none());
            }
        }
        self.tallies.end_fold(rate);
    }

    fn fold_event(&mut self, record: Record, rate: Rate, budget: &Budget) {
        let (cell, what) = (record.tag.cell(), record.tag.what());
        let stamp = |time_ns| Stamp { time_ns, sequence: record.sequence };
        let (ns, own_ns, at) = match what {
            What::Added => (record.end, record.end, stamp(record.start)),
            _ => {
                self.tallies.clock_went_back += u64::from(record.end < record.start);
                let ticks = record.end.saturating_sub(record.start);
                (rate.to_ns(ticks), rate.to_ns(ticks.saturating_sub(record.child)), stamp(record.end))
            }
        };
        let (ns, own_ns) = (ns.min(i64::MAX as u64), own_ns.min(i64::MAX as u64));
        let mut kept = self.sample(cell, ns, own_ns, at, budget);
        match what {
            What::Straggler => {}
            What::LonePass => self.tallies.add_lone_pass(record.start, record.end),
            What::Run => {
                // A run inside a run is all accounted for, as far as the outer one goes.
                self.ledger.post(self.hot[cell].account, ns, 0);
                kept = self.close_run(cell, ns, at, budget).and(kept);
            }
            _ => self.ledger.post(self.hot[cell].account, ns, ns - own_ns),
        }
        self.tallies.out_of_memory += u64::from(kept.is_none());
    }

    fn sample(&mut self, cell: usize, ns: u64, own_ns: u64, at: Stamp, budget: &Budget) -> Option<()> {
        if let Ok(short) = u32::try_from(ns) {
            let (hot, cold) = (&mut self.hot[cell], &mut self.cold[cell]);
            if hot.is_empty() {
                cold.first = Sample { at, value: short.into() };
            }
            hot.count(short, cell, &mut self.buckets, budget);
            hot.add(short, at.time_ns, at.sequence);
            cold.others_ns += ns - own_ns;
        } else {
            let rare = self.rare(cell, budget)?;
            record_ns(&mut rare.long, ns, at);
            rare.long_self_ns = rare.long_self_ns.saturating_add(own_ns);
            self.buckets.add(cell, ns, 1, budget);
        }
        Some(())
    }

    fn close_run(&mut self, cell: usize, ns: u64, at: Stamp, budget: &Budget) -> Option<()> {
        let closed = self.ledger.close(self.cold[cell].node, ns, at);
        if let Some(outside_ns) = closed.outside_passes_ns {
            self.tallies.add_outside_passes(outside_ns);
        }
        self.tenants.latest().split.merge(&closed.split);
        let rare = self.rare(cell, budget)?;
        rare.split.merge(&closed.split);
        if closed.delegate_ns > 0 {
            record_ns(&mut rare.delegate_total, closed.delegate_ns, at);
        }
        Some(())
    }

    fn fold_note(&mut self, note: Record, budget: &Budget) -> Option<()> {
        let (cell, first, second) = (note.tag.cell(), note.start, note.end);
        let at = Stamp { time_ns: note.child, sequence: note.sequence };
        match note.tag.what() {
            What::Metadata => self.timeline.annotate([first.cast_signed(), second.cast_signed()], budget)?,
            What::Memory => self.rare(cell, budget)?.memory.record(first.cast_signed(), at),
            What::Work => {
                self.rare(cell, budget)?.work.merge(&Work {
                    calls: 1,
                    flops: first.into(),
                    bytes: second.into(),
                });
            }
            What::Sizes => {
                self.rare(cell, budget)?.sizes.merge(&IrSizes { calls: 1, before: first, after: second })
            }
            What::GivenTotal => record_ns(&mut self.rare(cell, budget)?.given_total, first, at),
            _ => self.ledger.discard(self.cold[cell].node),
        }
        Some(())
    }

    fn rare(&mut self, cell: usize, budget: &Budget) -> Option<&mut Rare> {
        let position = match self.cold[cell].rare {
            Some(position) => position,
            None => *self.cold[cell].rare.insert(budget.push(&mut self.rare, Rare::default())?),
        };
        self.rare.get_mut(position as usize)
    }
}
