//! A thread's bounded list of events, in the order they ended.
//!
//! Every event gets a *number*, counting from 0, whether or not it is kept. Times stay in ticks until
//! a snapshot converts them.
//!
//! The latest events are in a ring whatever the mode, since a run is only known to be slow once it has
//! ended. The mode and the capacity say which events a snapshot *shows*.

use std::collections::VecDeque;

use borsh::{BorshDeserialize, BorshSerialize};

use super::record::{Record, RecordType, Tag};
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
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub struct TimelineEntry {
    pub start: u64,
    pub end: u64,
    pub tag: Tag,
    pub sequence: u32,
}

impl TimelineEntry {
    /// When it was written down, in ticks. Not for an event that was added to a track.
    pub fn time(&self) -> u64 {
        if self.tag.is(RecordType::Added) { self.start } else { self.end }
    }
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
    /// Event number `n` is at `n % ring_capacity`.
    ring: Vec<TimelineEntry>,
    ring_capacity: usize,
    /// Only in [`TimelineMode::Oldest`].
    oldest: Vec<TimelineEntry>,
    /// By event number, ascending. Most hosts give none, so it has no place in an entry.
    metadata: VecDeque<(u64, [i64; 2])>,
    seen: u64,
    /// The events before this one were never here, since a live file no longer had them.
    first_known: u64,
}

impl Timeline {
    /// It shows `capacity` events, and remembers at least the latest `recent`. Without the memory for
    /// that, it shows none and counts them all as dropped.
    pub fn new(mode: TimelineMode, capacity: usize, recent: usize, budget: &Budget) -> Self {
        let allocate = |wanted| budget.with_capacity(wanted).map_or((Vec::new(), 0), |list| (list, wanted));
        let (oldest, in_oldest) = allocate(if mode == TimelineMode::Oldest { capacity } else { 0 });
        let in_ring = if mode == TimelineMode::Newest { capacity } else { 0 };
        let (ring, ring_capacity) = allocate(in_ring.max(recent));
        let capacity = in_oldest + in_ring.min(ring_capacity);
        Self {
            mode,
            capacity,
            ring,
            ring_capacity,
            oldest,
            metadata: VecDeque::new(),
            seen: 0,
            first_known: 0,
        }
    }

    /// For a timeline of the newest events, which has had none.
    pub fn start_at(&mut self, number: u64) {
        (self.seen, self.first_known) = (number, number);
    }

    /// The places for up to `wanted` more events, and at least one. What is written there is kept
    /// once [`Self::advance`] counts it; until then they may still hold the oldest events. If the
    /// events are not to be kept, the places are in `discard`, so the fold needs no second loop.
    pub fn places<'a>(
        &'a mut self,
        wanted: usize,
        discard: &'a mut [TimelineEntry],
    ) -> &'a mut [TimelineEntry] {
        let (list, first, capacity) = if self.is_filling_oldest() {
            (&mut self.oldest, self.seen as usize, self.capacity)
        } else if self.ring_capacity > 0 {
            (&mut self.ring, (self.seen % self.ring_capacity as u64) as usize, self.ring_capacity)
        } else {
            let count = wanted.min(discard.len());
            return &mut discard[..count];
        };
        let end = capacity.min(first + wanted);
        if list.len() < end {
            list.resize(end, TimelineEntry::default());
        }
        &mut list[first..end]
    }

    fn is_filling_oldest(&self) -> bool {
        self.mode == TimelineMode::Oldest && self.seen < self.capacity as u64
    }

    pub fn advance(&mut self, events: usize) {
        self.seen += events as u64;
    }

    /// How many events it shows.
    pub fn len(&self) -> usize {
        (self.seen - self.first_known).min(self.capacity as u64) as usize
    }

    /// An event that has been seen, unless it has been forgotten.
    pub fn recent(&self, number: u64) -> Option<TimelineEntry> {
        if self.mode == TimelineMode::Oldest && number < self.capacity as u64 {
            return Some(self.oldest[number as usize]);
        }
        let is_in_ring = number >= self.first_known && self.seen - number <= self.ring_capacity as u64;
        is_in_ring.then(|| self.ring[(number % self.ring_capacity as u64) as usize])
    }

    /// Attaches metadata to the latest event. `None` if there was no memory for it.
    pub fn annotate(&mut self, metadata: [i64; 2], budget: &Budget) -> Option<()> {
        let (first, latest) = (self.first_shown(), self.seen.checked_sub(1)?);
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

    fn first_shown(&self) -> u64 {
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

    /// The events that it shows, in the order they ended, each with its number and metadata.
    pub fn events(&self) -> impl Iterator<Item = (u64, TimelineEntry, Option<[i64; 2]>)> {
        (self.first_shown()..).take(self.len()).filter_map(|number| {
            let noted = self.metadata.binary_search_by_key(&number, |&(number, _)| number);
            Some((number, self.recent(number)?, noted.ok().map(|at| self.metadata[at].1)))
        })
    }

    pub fn clear(&mut self) {
        self.ring.clear();
        self.oldest.clear();
        self.metadata.clear();
        self.start_at(0);
    }
}
