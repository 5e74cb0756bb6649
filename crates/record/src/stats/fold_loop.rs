//! The loop that nearly every event is folded by. It stops at any record that [`crate::stats::fold`] must see to.
#![forbid(unsafe_code)]

use std::slice;

use crate::budget::Budget;
use crate::clock::Rate;
use crate::stats::buffer::Slot;
use crate::stats::node::{Cold, Hot};
use crate::stats::pages::Buckets;
use crate::stats::record::{Record, Tag, What};
use crate::stats::run_totals::Ledger;
use crate::stats::timeline::{Kept, Timeline};
use crate::stats::totals::{Tallies, Totals};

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
pub struct Stretch<'a> {
    cells: &'a mut [Hot],
    cold: &'a mut [Cold],
    buckets: &'a mut Buckets,
    ledger: &'a mut Ledger,
    tallies: &'a mut Tallies,
    budget: &'a Budget,
    rate: Rate,
    /// Whether more than leaves have come, after which changing loops would cost more than it saves.
    is_mixed: bool,
}

impl<'a> Stretch<'a> {
    pub fn new(totals: &'a mut Totals, rate: Rate, budget: &'a Budget) -> (Self, &'a mut Timeline) {
        let Totals { hot: cells, cold, buckets, ledger, tallies, timeline, .. } = totals;
        (Self { cells, cold, buckets, ledger, tallies, budget, rate, is_mixed: false }, timeline)
    }

    /// Folds events, and lists each in its place, for as long as they are ordinary. Returns how many.
    pub fn fold(&mut self, slots: &[Slot], places: &mut [Kept]) -> usize {
        let mut folded = 0;
        while folded < places.len() {
            let Record { tag, child, .. } = Record::from_words(slots[folded].read());
            let (slots_left, places_left) = (&slots[folded..], &mut places[folded..]);
            folded += if tag.is(What::Span) && child == 0 && !self.is_mixed {
                self.fold_while::<LEAVES>(slots_left, places_left)
            } else if tag.is(What::LonePass) {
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
    fn fold_while<const REACH: u8>(&mut self, slots: &[Slot], places: &mut [Kept]) -> usize {
        let slots = &slots[..places.len()];
        let mut at = 0;
        while at < slots.len() && self.fold_one::<REACH>(&slots[at], &mut places[at]) {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn fold_unusual(&mut self, slot: &Slot, place: &mut Kept) -> bool {
        let Record { tag, child, .. } = Record::from_words(slot.read());
        self.is_mixed |= child != 0 || tag.is(What::Added);
        self.fold_while::<ORDINARY>(slice::from_ref(slot), slice::from_mut(place)) == 1
    }

    /// Does all of it or nothing.
    #[inline(always)]
    fn fold_one<const REACH: u8>(&mut self, slot: &Slot, place: &mut Kept) -> bool {
        let record = Record::from_words(slot.read());
        let Record { start, end, child, tag, sequence } = record;
        // The tag of a plain span is its cell, and any other is far past the last one.
        let (span, pass) = (tag.0 as usize, tag.0.wrapping_sub(Tag::new(What::LonePass, 0).0) as usize);
        let (position, ns, time) = if REACH < USUAL && child != 0 {
            return false;
        } else if REACH != LONE_PASSES && span < self.cells.len() {
            (span, self.rate.to_short_ns(end.wrapping_sub(start)), end)
        } else if (REACH == LONE_PASSES || REACH == ORDINARY) && pass < self.cells.len() {
            (pass, self.rate.to_short_ns(end.wrapping_sub(start)), end)
        } else if REACH >= USUAL && tag.is(What::Added) && tag.cell() < self.cells.len() {
            (tag.cell(), Rate::NANOSECONDS.to_short_ns(end), start)
        } else if REACH >= USUAL && tag.is(What::Status) {
            self.cold[tag.cell()].statuses += 1;
            *place = record.into();
            return true;
        } else {
            return false;
        };
        let (Some(ns), cell) = (ns, &mut self.cells[position]) else { return false };
        if REACH == ORDINARY {
            if !cell.try_count(ns) {
                if cell.is_empty() {
                    return false;
                }
                cell.count(ns, position, self.buckets, self.budget);
            }
            if tag.is(What::LonePass) {
                self.tallies.add_lone_pass(start, end);
            } else {
                self.ledger.post(cell.account, ns as u64, 0);
            }
        } else if REACH == LONE_PASSES {
            if !cell.try_count(ns) {
                return false;
            }
            self.tallies.add_lone_pass(start, end);
        } else if let Some(sum) = self.ledger.sum(cell.account) {
            if !sum.is_used() || !cell.try_count(ns) {
                return false;
            }
            sum.add(ns as u64);
        } else if !cell.try_count(ns) {
            return false;
        }
        cell.add(ns, time, sequence);
        *place = record.into();
        if REACH >= USUAL && child != 0 {
            let others_ns = ns as u64 - self.rate.to_ns(end.wrapping_sub(start).saturating_sub(child));
            self.cold[position].others_ns += others_ns;
            if let Some(sum) = self.ledger.sum(cell.account) {
                sum.exclude(others_ns);
            }
        }
        true
    }
}
