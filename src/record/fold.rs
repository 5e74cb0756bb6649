//! The fold: turns a thread's records into statistics and its timeline.
#![forbid(unsafe_code)]

use std::ptr;

use super::buckets::{Counter, Page};
use super::budget::Budget;
use super::cell::{Cold, Hot, Rare};
use super::clock::Rate;
use super::journal::{Record, Tag, What};
use super::ledger::{Account, record_ns};
use super::pending::Slot;
use super::totals::Totals;
use crate::platform::prefetch;
use crate::profile::{IrSizes, Sample, Stamp, Work};

const SPAN: u32 = What::Span as u32;
const ADDED: u32 = What::Added as u32;
const LONE_PASS: u32 = What::LonePass as u32;
const BATCH: usize = 32;

/// A sample, with its place in its histogram.
#[derive(Clone, Copy, Default)]
struct Located {
    counter: Counter,
    ns: u32,
}

/// A stretch of ordinary events of one sort and one account. The loop reaches all of this through
/// one pointer, which leaves it enough registers.
struct Stretch<'a> {
    cells: &'a mut [Hot],
    cold: &'a mut [Cold],
    pages: &'a mut [Page],
    rate: Rate,
    short_limit: u64,
    account: Account,
    total_ns: u64,
    others_ns: u64,
    /// For passes outside runs: the end of the last one, and the ticks between them.
    last_end: u64,
    gaps: u64,
}

impl Stretch<'_> {
    /// The loops that nearly every event goes through. They fold events of one sort for as long as
    /// those are ordinary, and return how many there were.
    ///
    /// One loop finds a batch of counters and prefetches them, and another does the stores, so that
    /// with many ops the cache misses overlap.
    #[inline(never)]
    fn fold<const WHAT: u32>(&mut self, slots: &[Slot]) -> usize {
        let mut samples = [Located::default(); BATCH];
        let mut folded = 0;
        loop {
            let located = self.locate::<WHAT>(&slots[folded..], &mut samples);
            let applied = self.apply::<WHAT>(&slots[folded..], &samples[..located]);
            folded += applied;
            if applied < BATCH {
                return folded;
            }
        }
    }

    #[inline(never)]
    fn locate<const WHAT: u32>(&self, slots: &[Slot], samples: &mut [Located; BATCH]) -> usize {
        let count = if slots.len() < BATCH { slots.len() } else { BATCH };
        let mut at = 0;
        while at < count {
            let record = Record::from_words(slots[at].read());
            let ticks = if WHAT == ADDED { record.end } else { record.end.wrapping_sub(record.start) };
            // The tag of any other sort comes out far past the last cell.
            let position = record.tag.0.wrapping_sub(WHAT * Tag::MAX_CELLS as u32) as usize;
            if position >= self.cells.len() || ticks >= self.short_limit {
                break;
            }
            let (cell, ns) = (&self.cells[position], self.rate.to_short_ns(ticks));
            prefetch(ptr::from_ref(cell).wrapping_add(BATCH));
            // A cell's first sample finds no recent page, and so also takes the long way.
            let Some(counter) = cell.recent.counter(self.pages, ns) else { break };
            if cell.account != self.account {
                break;
            }
            samples[at] = Located { counter, ns };
            at += 1;
        }
        at
    }

    #[inline(never)]
    fn apply<const WHAT: u32>(&mut self, slots: &[Slot], samples: &[Located]) -> usize {
        let slots = &slots[..samples.len()];
        let mut at = 0;
        while at < samples.len() {
            let (record, Located { counter, ns }) = (Record::from_words(slots[at].read()), samples[at]);
            if !counter.try_increment(self.pages) {
                break;
            }
            let position = record.tag.0.wrapping_sub(WHAT * Tag::MAX_CELLS as u32) as usize;
            self.cells[position].record(
                ns,
                if WHAT == ADDED { record.start } else { record.end },
                record.sequence,
            );
            self.total_ns += ns as u64;
            if WHAT == LONE_PASS {
                self.gaps += record.start.saturating_sub(self.last_end);
                self.last_end = record.end;
            }
            if record.child != 0 {
                self.exclude_children(&slots[at]);
            }
            at += 1;
        }
        at
    }

    #[cold]
    #[inline(never)]
    fn exclude_children(&mut self, slot: &Slot) {
        let Record { start, end, child, tag, .. } = Record::from_words(slot.read());
        let ticks = end.wrapping_sub(start);
        let others_ns = self.rate.to_ns(ticks) - self.rate.to_ns(ticks.saturating_sub(child));
        self.cold[tag.cell()].others_ns += others_ns;
        self.others_ns += others_ns;
    }
}

impl Totals {
    pub fn fold(&mut self, slots: &[Slot], rate: Rate, budget: &Budget) {
        let (mut folded, mut listed) = (0, 0);
        while let Some(slot) = slots.get(folded) {
            let record = Record::from_words(slot.read());
            let ordinary = self.fold_ordinary(record.tag, &slots[folded..], rate);
            folded += ordinary.max(1);
            if !record.tag.is_event() {
                self.timeline.extend(&slots[listed..folded - 1]);
                listed = folded;
                let noted = self.fold_note(record, budget);
                self.tallies.out_of_memory += u64::from(noted.is_none());
            } else if ordinary == 0 {
                self.fold_event(record, rate, budget);
            }
        }
        self.timeline.extend(&slots[listed..]);
    }

    /// Folds the stretch that `slots` start with, whose first has `tag`. Returns its length.
    fn fold_ordinary(&mut self, tag: Tag, slots: &[Slot], rate: Rate) -> usize {
        let fold = match tag.what() {
            What::Span => Stretch::fold::<SPAN>,
            What::Added => Stretch::fold::<ADDED>,
            What::LonePass if self.tallies.last_lone_pass.is_some() => Stretch::fold::<LONE_PASS>,
            _ => return 0,
        };
        let rate = if tag.what() == What::Added { Rate::NANOSECONDS } else { rate };
        let mut stretch = Stretch {
            account: self.hot[tag.cell()].account,
            cells: &mut self.hot,
            cold: &mut self.cold,
            pages: &mut self.buckets.pages,
            rate,
            short_limit: rate.short_limit(),
            total_ns: 0,
            others_ns: 0,
            last_end: self.tallies.last_lone_pass.unwrap_or(0),
            gaps: 0,
        };
        let folded = fold(&mut stretch, slots);
        let Stretch { account, total_ns, others_ns, last_end, gaps, .. } = stretch;
        if tag.what() == What::LonePass {
            self.tallies.last_lone_pass = Some(last_end);
            self.add_outside_passes(rate.to_ns(gaps));
        } else if folded > 0 {
            self.ledger.post(account, total_ns, total_ns - others_ns);
        }
        folded
    }

    fn fold_event(&mut self, record: Record, rate: Rate, budget: &Budget) {
        let (cell, what) = (record.tag.cell(), record.tag.what());
        let stamp = |time_ns| Stamp { time_ns, sequence: record.sequence };
        let (ns, own_ns, at) = match what {
            What::Status => return self.cold[cell].unlisted += 1,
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
            What::LonePass => {
                let gap = self
                    .tallies
                    .last_lone_pass
                    .replace(record.end)
                    .map(|end| record.start.saturating_sub(end));
                self.add_outside_passes(rate.to_ns(gap.unwrap_or(0)));
            }
            What::Run => {
                // A run inside a run is all accounted for, as far as the outer one goes.
                self.ledger.post(self.hot[cell].account, ns, ns);
                kept = self.close_run(cell, ns, at, budget).and(kept);
            }
            _ => self.ledger.post(self.hot[cell].account, ns, own_ns),
        }
        self.tallies.out_of_memory += u64::from(kept.is_none());
    }

    fn sample(&mut self, cell: usize, ns: u64, own_ns: u64, at: Stamp, budget: &Budget) -> Option<()> {
        let mut recent = Default::default();
        let recent = if let Ok(short) = u32::try_from(ns) {
            let (hot, cold) = (&mut self.hot[cell], &mut self.cold[cell]);
            if hot.is_empty() {
                cold.first = Sample { at, value: short.into() };
            }
            hot.record(short, at.time_ns, at.sequence);
            cold.others_ns += ns - own_ns;
            &mut hot.recent
        } else {
            let rare = self.rare(cell, budget)?;
            record_ns(&mut rare.long, ns, at);
            rare.long_self_ns = rare.long_self_ns.saturating_add(own_ns);
            &mut recent
        };
        let cold = &mut self.cold[cell];
        let listed = self.buckets.count(&mut cold.pages, recent, ns, budget);
        cold.unlisted += u64::from(listed.is_none());
        listed
    }

    fn close_run(&mut self, cell: usize, ns: u64, at: Stamp, budget: &Budget) -> Option<()> {
        let closed = self.ledger.close(self.cold[cell].node, ns, at);
        if let Some(outside_ns) = closed.outside_passes_ns {
            self.add_outside_passes(outside_ns);
        }
        self.tenants.latest().split.merge(&closed.split);
        let rare = self.rare(cell, budget)?;
        rare.split.merge(&closed.split);
        if closed.delegate_ns > 0 {
            record_ns(&mut rare.delegate_total, closed.delegate_ns, at);
        }
        Some(())
    }

    fn add_outside_passes(&mut self, ns: u64) {
        let total = self.tallies.outside_passes_ns.get_or_insert(0);
        *total = total.saturating_add(ns);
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
