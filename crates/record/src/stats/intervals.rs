//! Finds which of the events that a host adds to a track lie inside one another.
//!
//! They come with their own start, so no stack has told us. A host may add an event before those inside
//! it, or after them. Events that only partly overlap both keep their whole time.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::memory::Budget;

/// An event that comes after more than half this many inner ones keeps the time of the earliest.
const MAX_REMEMBERED: usize = 4096;

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Interval {
    pub start_ns: u64,
    pub end_ns: u64,
    /// Of its node.
    pub index: usize,
}

impl Interval {
    fn contains(&self, other: &Self) -> bool {
        self.start_ns <= other.start_ns && other.end_ns <= self.end_ns
    }

    pub fn ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Intervals {
    /// In the order they came, each with whether it lies inside an earlier one.
    recent: Vec<(Interval, bool)>,
}

impl Intervals {
    /// Calls `nest` with an outer event and one directly inside it, for each such pair that has `new` in
    /// it, and with whether `new` is the outer one.
    pub fn add(
        &mut self,
        new: Interval,
        budget: &Budget,
        mut nest: impl FnMut(&Interval, &Interval, bool),
    ) -> Option<()> {
        while self.recent.pop_if(|(last, is_inner)| *is_inner && !last.contains(&new)).is_some() {}
        let outer = self.recent.last().map(|(last, _)| last).filter(|last| last.contains(&new));
        let is_inner = outer.inspect(|outer| nest(outer, &new, false)).is_some();
        while let Some((inner, _)) = self.recent.pop_if(|(last, _)| !is_inner && new.contains(last)) {
            nest(&new, &inner, true);
        }
        if self.recent.len() == MAX_REMEMBERED {
            self.recent.drain(..MAX_REMEMBERED / 2);
        }
        budget.push(&mut self.recent, (new, is_inner)).map(drop)
    }

    /// For those that were read from a file, of a lane with that many nodes.
    pub fn are_sound(&self, nodes: usize) -> bool {
        self.recent.iter().all(|(interval, _)| interval.index < nodes && interval.start_ns <= interval.end_ns)
    }

    pub fn clear(&mut self) {
        self.recent.clear();
    }
}
