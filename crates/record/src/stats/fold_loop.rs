//! The loop that nearly every event is folded by. It stops at any record that [`super::fold`] must see to.

use std::slice;

use super::buffer::BufferSlot;
use super::node::{ColdStats, HotStats};
use super::pages::Pages;
use super::record::{Record, RecordType, Tag};
use super::run_totals::RunTotals;
use super::timeline::{Timeline, TimelineEntry};
use super::totals::{Counts, Totals};
use crate::clock::Rate;
use crate::memory::Budget;

// How much a copy of the loop takes on. The less, the fewer registers and instructions it needs.
/// Spans with nothing inside them, and a time like their op's earlier ones.
const LEAVES: u8 = 0;
/// The same, for outermost passes outside runs.
const LONE_PASSES: u8 = 1;
/// Leaves, such spans with others inside, such added events, and statuses.
const USUAL: u8 = 2;
/// All of those, and whatever takes a call: other times, and an account's first event.
const ORDINARY: u8 = 3;

/// The loop reaches all of this through one pointer, which leaves it enough registers.
pub struct FoldLoop<'a> {
    hot: &'a mut [HotStats],
    cold: &'a mut [ColdStats],
    pages: &'a mut Pages,
    run_totals: &'a mut RunTotals,
    counts: &'a mut Counts,
    budget: &'a Budget,
    rate: Rate,
    /// Whether more than leaves have come, after which changing loops would cost more than it saves.
    is_mixed: bool,
}

impl<'a> FoldLoop<'a> {
    pub fn new(totals: &'a mut Totals, rate: Rate, budget: &'a Budget) -> (Self, &'a mut Timeline) {
        let Totals { hot, cold, pages, run_totals, counts, timeline, .. } = totals;
        (Self { hot, cold, pages, run_totals, counts, budget, rate, is_mixed: false }, timeline)
    }

    /// Folds events, and lists each in its place, for as long as they are ordinary. Returns how many.
    pub fn fold(&mut self, slots: &[BufferSlot], places: &mut [TimelineEntry]) -> usize {
        let mut folded = 0;
        while folded < places.len() {
            let Record { tag, child, .. } = Record::from_words(slots[folded].read());
            let (slots_left, places_left) = (&slots[folded..], &mut places[folded..]);
            folded += if tag.is(RecordType::Span) && child == 0 && !self.is_mixed {
                self.fold_while::<LEAVES>(slots_left, places_left)
            } else if tag.is(RecordType::LonePass) {
                self.fold_while::<LONE_PASSES>(slots_left, places_left)
            } else {
                self.fold_while::<USUAL>(slots_left, places_left)
            };
            if folded == places.len() || !self.fold_unusual(&slots[folded], &mut places[folded]) {
                break;
            }
            folded += 1;
        }
        folded
    }

    #[inline(never)]
    fn fold_while<const REACH: u8>(&mut self, slots: &[BufferSlot], places: &mut [TimelineEntry]) -> usize {
        let slots = &slots[..places.len()];
        let mut at = 0;
        while at < slots.len() && self.fold_one::<REACH>(&slots[at], &mut places[at]) {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn fold_unusual(&mut self, slot: &BufferSlot, place: &mut TimelineEntry) -> bool {
        let Record { tag, child, .. } = Record::from_words(slot.read());
        self.is_mixed |= child != 0 || tag.is(RecordType::Added);
        self.fold_while::<ORDINARY>(slice::from_ref(slot), slice::from_mut(place)) == 1
    }

    /// Does all of it or nothing.
    #[inline(always)]
    fn fold_one<const REACH: u8>(&mut self, slot: &BufferSlot, place: &mut TimelineEntry) -> bool {
        let record = Record::from_words(slot.read());
        let Record { start, end, child, tag, sequence } = record;
        // The tag of a plain span is its cell, and any other is far past the last one.
        let (span, pass) = (tag.0 as usize, tag.0.wrapping_sub(Tag::new(RecordType::LonePass, 0).0) as usize);
        let (position, ns, time) = if REACH < USUAL && child != 0 {
            return false;
        } else if REACH != LONE_PASSES && span < self.hot.len() {
            (span, self.rate.to_short_ns(end.wrapping_sub(start)), end)
        } else if (REACH == LONE_PASSES || REACH == ORDINARY) && pass < self.hot.len() {
            (pass, self.rate.to_short_ns(end.wrapping_sub(start)), end)
        } else if REACH >= USUAL && tag.is(RecordType::Added) && tag.index() < self.hot.len() {
            (tag.index(), Rate::NANOSECONDS.to_short_ns(end), start)
        } else if REACH >= USUAL && tag.is(RecordType::Status) {
            self.cold[tag.index()].statuses += 1;
            *place = record.into();
            return true;
        } else {
            return false;
        };
        let (Some(ns), index) = (ns, &mut self.hot[position]) else { return false };
        if REACH == ORDINARY {
            if !index.try_count(ns) {
                if index.is_empty() {
                    return false;
                }
                index.count(ns, position, self.pages, self.budget);
            }
            if tag.is(RecordType::LonePass) {
                self.counts.add_lone_pass(start, end);
            } else {
                self.run_totals.post(index.sum_id, ns as u64, 0);
            }
        } else if REACH == LONE_PASSES {
            if !index.try_count(ns) {
                return false;
            }
            self.counts.add_lone_pass(start, end);
        } else if let Some(sum) = self.run_totals.sum(index.sum_id) {
            if !sum.is_used() || !index.try_count(ns) {
                return false;
            }
            sum.add(ns as u64);
        } else if !index.try_count(ns) {
            return false;
        }
        index.add(ns, time, sequence);
        *place = record.into();
        if REACH >= USUAL && child != 0 {
            let others_ns = ns as u64 - self.rate.to_ns(end.wrapping_sub(start).saturating_sub(child));
            self.cold[position].others_ns += others_ns;
            if let Some(sum) = self.run_totals.sum(index.sum_id) {
                sum.exclude(others_ns);
            }
        }
        true
    }
}
