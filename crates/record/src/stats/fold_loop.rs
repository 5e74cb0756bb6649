//! The loop that folds nearly every event.
//!
//! It takes spans, added events, lone passes and statuses. It stops at anything else, at a node's first
//! sample, and at a duration that is negative or over 32 bits. `fold.rs` sees to that one record, and
//! starts the loop again. Folding every record there would cost 33 ns more a pair.
//!
//! The loop is compiled twice. The copy that does nearly all the work makes no calls, which leaves it
//! more registers and saves 1.6 ns a pair. So it also stops at a duration that is unlike the node's
//! earlier ones, and at the first event of a run's sum. The copy that may call then takes that event.

use super::buffer::BufferSlot;
use super::node::{ColdStats, HotStats};
use super::pages::Pages;
use super::record::{Record, RecordType};
use super::run_totals::RunTotals;
use super::timeline::{Timeline, TimelineEntry};
use super::totals::{Counts, Totals};
use crate::clock::Rate;
use crate::memory::Budget;

/// The loop reaches all of this through one pointer, which leaves it enough registers.
pub struct FoldLoop<'a> {
    hot: &'a mut [HotStats],
    cold: &'a mut [ColdStats],
    pages: &'a mut Pages,
    run_totals: &'a mut RunTotals,
    counts: &'a mut Counts,
    budget: &'a Budget,
    rate: Rate,
}

impl<'a> FoldLoop<'a> {
    pub fn new(totals: &'a mut Totals, rate: Rate, budget: &'a Budget) -> (Self, &'a mut Timeline) {
        let Totals { hot, cold, pages, run_totals, counts, timeline, .. } = totals;
        (Self { hot, cold, pages, run_totals, counts, budget, rate }, timeline)
    }

    /// Folds events for as long as it can, and lists each in its place. Returns how many it folded.
    pub fn fold(&mut self, slots: &[BufferSlot], places: &mut [TimelineEntry]) -> usize {
        let mut folded = 0;
        loop {
            folded += self.fold_while::<false>(&slots[folded..], &mut places[folded..]);
            let Some(place) = places.get_mut(folded..=folded) else { return folded };
            if self.fold_while::<true>(&slots[folded..], place) == 0 {
                return folded;
            }
            folded += 1;
        }
    }

    #[inline(never)]
    fn fold_while<const MAY_CALL: bool>(
        &mut self,
        slots: &[BufferSlot],
        places: &mut [TimelineEntry],
    ) -> usize {
        for (position, (slot, place)) in slots.iter().zip(&mut *places).enumerate() {
            let record = Record::from_words(slot.read());
            if self.fold_one::<MAY_CALL>(record).is_none() {
                return position;
            }
            *place = record.into();
        }
        places.len()
    }

    /// Does all of it, or else nothing and returns `None`.
    #[inline(always)]
    fn fold_one<const MAY_CALL: bool>(
        &mut self,
        Record { start, end, child, tag, sequence }: Record,
    ) -> Option<()> {
        let ticks = end.wrapping_sub(start);
        // The tag of a plain span is its index, and any other tag is far past the last one.
        if (tag.0 as usize) < self.hot.len() {
            let ns = self.rate.to_short_ns(ticks)?;
            self.sample::<MAY_CALL>(tag.0 as usize, ns, end, sequence)?;
            self.exclude_children(tag.0 as usize, ns, ticks, child);
        } else if tag.is(RecordType::Added) {
            self.sample::<MAY_CALL>(tag.index(), u32::try_from(end).ok()?, start, sequence)?;
        } else if tag.is(RecordType::LonePass) {
            let ns = self.rate.to_short_ns(ticks)?;
            self.sample::<MAY_CALL>(tag.index(), ns, end, sequence)?;
            self.exclude_children(tag.index(), ns, ticks, child);
            self.counts.add_lone_pass(start, end);
        } else if tag.is(RecordType::Status) {
            self.cold[tag.index()].statuses += 1;
        } else {
            return None;
        }
        Some(())
    }

    #[inline(always)]
    fn sample<const MAY_CALL: bool>(
        &mut self,
        index: usize,
        ns: u32,
        time: u64,
        sequence: u32,
    ) -> Option<()> {
        let stats = &mut self.hot[index];
        if MAY_CALL {
            if stats.is_empty() {
                return None;
            }
            stats.count(ns, index, self.pages, self.budget);
            self.run_totals.add(stats.sum_id, ns.into());
        } else if let Some(sum) = self.run_totals.sum(stats.sum_id) {
            (sum.is_used() && stats.try_count(ns)).then(|| sum.add(ns.into()))?;
        } else {
            stats.try_count(ns).then_some(())?;
        }
        stats.add(ns, time, sequence);
        Some(())
    }

    #[inline(always)]
    fn exclude_children(&mut self, index: usize, ns: u32, ticks: u64, child: u64) {
        if child != 0 {
            let others_ns = u64::from(ns) - self.rate.to_ns(ticks.saturating_sub(child));
            self.cold[index].others_ns = self.cold[index].others_ns.saturating_add(others_ns);
            self.run_totals.exclude(self.hot[index].sum_id, others_ns);
        }
    }
}
