//! A thread's bounded list of events, in the order they ended.
//!
//! Every event gets a *number*, counting from 0, whether or not it is kept. Times stay in ticks until
//! a snapshot converts them.

use std::collections::VecDeque;

use super::record::{Record, Tag};
use crate::memory::Budget;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimelineMode {
    /// A full timeline drops its oldest events.
    #[default]
    Newest,
    /// A full timeline drops new events.
    Oldest,
    Off,
}

/// A record without its `child`.
#[derive(Clone, Copy, Default)]
pub struct TimelineEntry {
    pub start: u64,
    pub end: u64,
    pub tag: Tag,
    pub sequence: u32,
}

impl From<Record> for TimelineEntry {
    #[inline(always)]
    fn from(Record { start, end, tag, sequence, .. }: Record) -> Self {
        Self { start, end, tag, sequence }
    }
}

#[derive(Clone)]
pub struct Timeline {
    mode: TimelineMode,
    capacity: usize,
    /// Event number `n` is at `n % capacity`.
    events: Vec<TimelineEntry>,
    /// By event number, ascending. Most hosts give none, so it has no place in an entry.
    metadata: VecDeque<(u64, [i64; 2])>,
    seen: u64,
}

impl Timeline {
    /// Without the memory for `capacity` events, it keeps none and counts them all as dropped.
    pub fn new(mode: TimelineMode, capacity: usize, budget: &Budget) -> Self {
        let events = budget.with_capacity(capacity);
        let capacity = if events.is_some() { capacity } else { 0 };
        Self { mode, capacity, events: events.unwrap_or_default(), metadata: VecDeque::new(), seen: 0 }
    }

    /// The places for up to `wanted` more events, and at least one. What is written there is kept
    /// once [`Self::advance`] counts it; until then they may still hold the oldest events. If the
    /// events are not to be kept, the places are in `discard`, so the fold needs no second loop.
    pub fn places<'a>(
        &'a mut self,
        wanted: usize,
        discard: &'a mut [TimelineEntry],
    ) -> &'a mut [TimelineEntry] {
        if self.seen >= self.capacity as u64 && (self.mode != TimelineMode::Newest || self.capacity == 0) {
            let count = wanted.min(discard.len());
            return &mut discard[..count];
        }
        let first = (self.seen % self.capacity as u64) as usize;
        let end = self.capacity.min(first + wanted);
        if self.events.len() < end {
            self.events.resize(end, TimelineEntry::default());
        }
        &mut self.events[first..end]
    }

    pub fn advance(&mut self, events: usize) {
        self.seen += events as u64;
    }

    /// How many events it holds.
    pub fn len(&self) -> usize {
        self.seen.min(self.capacity as u64) as usize
    }

    /// Attaches metadata to the latest event. `None` if there was no memory for it.
    pub fn annotate(&mut self, metadata: [i64; 2], budget: &Budget) -> Option<()> {
        let (first, latest) = (self.first_kept(), self.seen.checked_sub(1)?);
        if latest >= first + self.len() as u64 {
            return Some(());
        }
        while self.metadata.front().is_some_and(|&(number, _)| number < first) {
            self.metadata.pop_front();
        }
        if self.metadata.len() == self.metadata.capacity() {
            let more = self.capacity.saturating_sub(self.metadata.len()).max(1);
            budget
                .spend(more * size_of::<(u64, [i64; 2])>(), || self.metadata.try_reserve_exact(more).ok())?;
        }
        self.metadata.push_back((latest, metadata));
        Some(())
    }

    fn first_kept(&self) -> u64 {
        if self.mode == TimelineMode::Newest { self.seen - self.len() as u64 } else { 0 }
    }

    /// The number that the next event will get.
    pub fn seen(&self) -> u64 {
        self.seen
    }

    pub fn is_on(&self) -> bool {
        self.mode != TimelineMode::Off
    }

    pub fn dropped(&self) -> u64 {
        if self.is_on() { self.seen - self.len() as u64 } else { 0 }
    }

    /// The kept events in the order they ended, each with its number and metadata.
    pub fn events(&self) -> impl Iterator<Item = (u64, TimelineEntry, Option<[i64; 2]>)> {
        (self.first_kept()..).take(self.len()).map(|number| {
            let noted = self.metadata.binary_search_by_key(&number, |&(number, _)| number);
            (
                number,
                self.events[(number % self.capacity as u64) as usize],
                noted.ok().map(|at| self.metadata[at].1),
            )
        })
    }

    pub fn clear(&mut self) {
        self.events.clear();
        self.metadata.clear();
        self.seen = 0;
    }
}
