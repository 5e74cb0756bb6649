//! One thread's breakdown of one row by detail, in bounded memory.
//!
//! When the table is full, the half with the least time is summed into "the rest". So a costly detail
//! is kept however late it comes. If one that was summed comes back, its figures miss its earlier
//! calls. A Bloom filter remembers which were summed, so that it can be marked as partial.

use std::io;

use borsh::{BorshDeserialize, BorshSerialize};
use hashbrown::HashTable;
use opmeter_model::{Breakdown, Detail};

use super::nesting::{Call, Nesting};
use crate::identity::hash_of;
use crate::memory::Budget;

const CAPACITY: usize = 2 * Breakdown::MOST_NAMED;
/// A row may always have this many, so that other rows' details cannot take all of its own.
const FEW: usize = 8;
const FILTER_WORDS: usize = 512;

#[derive(Clone, BorshSerialize, BorshDeserialize)]
struct Named {
    text: Vec<u8>,
    /// Its total is the plain sum.
    figures: Detail,
    nesting: Nesting,
}

impl Named {
    fn hash(&self) -> u64 {
        hash_of(self.text.as_slice())
    }

    fn counted_once(&self) -> Detail {
        Detail { total_ns: self.figures.total_ns.saturating_sub(self.nesting.recursive_ns), ..self.figures }
    }

    fn bytes(&self) -> usize {
        self.text.capacity() + self.nesting.bytes()
    }
}

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
struct Rest {
    figures: Detail,
    /// Empty if there was no memory for it, and then any detail may be here.
    filter: Vec<u64>,
}

impl Rest {
    /// The word and the bits that stand for a hash.
    fn place_of(hash: u64) -> (usize, u64) {
        ((hash >> 32) as usize % FILTER_WORDS, 1 << (hash % 64) | 1 << (hash / 64 % 64))
    }

    fn add(&mut self, hash: u64, figures: &Detail, budget: &Budget) {
        if self.figures.count == 0
            && budget.has_room_for_details()
            && budget.reserve(&mut self.filter, FILTER_WORDS).is_some()
        {
            self.filter.resize(FILTER_WORDS, 0);
        }
        self.figures.add(figures);
        let (word, bits) = Self::place_of(hash);
        if let Some(word) = self.filter.get_mut(word) {
            *word |= bits;
        }
    }

    fn may_have(&self, hash: u64) -> bool {
        let (word, bits) = Self::place_of(hash);
        self.figures.count > 0 && self.filter.get(word).is_none_or(|word| word & bits == bits)
    }
}

#[derive(Clone, Default)]
pub struct DetailTable {
    named: HashTable<Named>,
    rest: Rest,
}

impl BorshSerialize for DetailTable {
    fn serialize<W: io::Write>(&self, out: &mut W) -> io::Result<()> {
        (&self.rest, self.named.len() as u32).serialize(out)?;
        self.named.iter().try_for_each(|named| named.serialize(out))
    }
}

impl BorshDeserialize for DetailTable {
    fn deserialize_reader<R: io::Read>(input: &mut R) -> io::Result<Self> {
        let (rest, all) = <(Rest, Vec<Named>)>::deserialize_reader(input)?;
        let mut named = HashTable::new();
        for one in all.into_iter().take(CAPACITY) {
            named.insert_unique(one.hash(), one, Named::hash);
        }
        Ok(Self { named, rest })
    }
}

impl DetailTable {
    /// Counts one call. `nested` is given if the call may have been inside another, or around one.
    pub fn add(
        &mut self,
        text: &[u8],
        figures: &Detail,
        nested: Option<Call>,
        budget: &Budget,
    ) -> Option<()> {
        let hash = hash_of(text);
        let named = match self.named.find_mut(hash, |named| named.text == text) {
            Some(known) => Some(known),
            None => self.admit(text, hash, budget),
        };
        let Some(named) = named else {
            self.rest.add(hash, figures, budget);
            return Some(());
        };
        named.figures.add(figures);
        nested.map_or(Some(()), |call| named.nesting.finish(call, budget))
    }

    /// For time that turns out to have been inside a call of the detail with this hash.
    pub fn take_from_self_time(&mut self, hash: u64, ns: u64) {
        let named = self.named.find_mut(hash, |named| named.hash() == hash);
        let figures = named.map_or(&mut self.rest.figures, |named| &mut named.figures);
        figures.self_ns = figures.self_ns.saturating_sub(ns);
    }

    /// For time that the detail with this hash turns out to have spent inside itself.
    pub fn count_once(&mut self, hash: u64, ns: u64) {
        if let Some(named) = self.named.find_mut(hash, |named| named.hash() == hash) {
            named.nesting.recursive_ns = named.nesting.recursive_ns.saturating_add(ns);
        }
    }

    fn admit(&mut self, text: &[u8], hash: u64, budget: &Budget) -> Option<&mut Named> {
        if self.named.len() == CAPACITY {
            self.sum_the_cheaper_half(budget);
        }
        // A table that has been full only takes back what it has freed.
        let has_room = match self.named.len() {
            count if count >= CAPACITY / 2 && self.rest.figures.count > 0 => budget.has_room_for_rows(),
            count if count < FEW => budget.has_room_for_details(),
            _ => budget.is_below_quarters(2),
        };
        has_room.then_some(())?;
        budget.reserve_in_table(&mut self.named, Named::hash)?;
        let mut copy = budget.with_capacity(text.len())?;
        copy.extend_from_slice(text);
        let figures = Detail { is_partial: self.rest.may_have(hash), ..Detail::NONE };
        let named = Named { text: copy, figures, nesting: Nesting::default() };
        Some(self.named.insert_unique(hash, named, Named::hash).into_mut())
    }

    fn sum_the_cheaper_half(&mut self, budget: &Budget) {
        let mut totals = [0; CAPACITY];
        totals.iter_mut().zip(&self.named).for_each(|(total, named)| *total = named.figures.total_ns);
        totals.sort_unstable();
        let least_kept = totals[CAPACITY / 2];
        let mut ties_to_sum = totals[..CAPACITY / 2].iter().filter(|&&total| total == least_kept).count();
        self.named.retain(|named| {
            let is_tie = named.figures.total_ns == least_kept && ties_to_sum > 0;
            ties_to_sum -= usize::from(is_tie);
            let is_kept = named.figures.total_ns >= least_kept && !is_tie;
            if !is_kept {
                self.rest.add(named.hash(), &named.counted_once(), budget);
                budget.refund(named.bytes());
            }
            is_kept
        });
    }

    /// If the row's calls have overlapped, none of them was inside another.
    pub fn breakdown(&self, has_overlapped: bool) -> Breakdown {
        let mut breakdown = Breakdown { other: self.rest.figures, ..Breakdown::default() };
        for named in &self.named {
            let figures = if has_overlapped { named.figures } else { named.counted_once() };
            breakdown.named.insert(named.text.as_slice().into(), figures);
        }
        breakdown
    }

    /// What the budget has been charged for it.
    pub fn bytes(&self) -> usize {
        let texts: usize = self.named.iter().map(Named::bytes).sum();
        texts + self.named.allocation_size() + size_of::<u64>() * self.rest.filter.capacity()
    }
}
