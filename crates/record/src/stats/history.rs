//! The threads and tracks that have used a lane, one after another.
//!
//! Their statistics are pooled, but a report names the thread of each event, and splits the time of
//! runs by thread. Only the latest few are remembered apart, so that short-lived threads take no memory.

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::RunTime;
use opmeter_sys::thread::Label;

const REMEMBERED: usize = 16;

/// A track as reports show it.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct TrackLabel {
    /// Counts the tracks of a context.
    pub number: u64,
    /// The number of its device's name.
    pub device: u32,
    name: [u8; Self::LONGEST_NAME],
    name_size: u8,
}

impl TrackLabel {
    /// A host may name a track for each request, so names are kept here and not in the catalog.
    const LONGEST_NAME: usize = 43;

    pub fn new(number: u64, device: u32, name: &[u8]) -> Self {
        let (mut kept, size) = ([0; Self::LONGEST_NAME], name.len().min(Self::LONGEST_NAME));
        kept[..size].copy_from_slice(&name[..size]);
        Self { number, device, name: kept, name_size: size as u8 }
    }

    pub fn name(&self) -> &[u8] {
        self.name.get(..self.name_size.into()).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub struct Occupant {
    /// The default label stands for all the threads that are too old to remember.
    pub label: Label,
    pub track: Option<TrackLabel>,
    /// No span of it has a smaller token.
    pub first_token: u64,
    /// The number of its first event in the timeline.
    pub first_event: u64,
    /// The time of its runs.
    pub split: RunTime,
    /// As [`RareStats::split_alone`](super::RareStats::split_alone).
    pub split_alone: RunTime,
}

/// Oldest first.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct History {
    occupants: [Occupant; REMEMBERED],
    count: usize,
}

impl History {
    /// For one that was read from a file.
    pub fn is_sound(&self) -> bool {
        self.count <= REMEMBERED
    }

    pub fn all(&self) -> &[Occupant] {
        &self.occupants[..self.count]
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Occupant> {
        self.occupants[..self.count].iter_mut()
    }

    pub fn latest(&mut self) -> &mut Occupant {
        &mut self.occupants[self.count.saturating_sub(1)]
    }

    pub fn admit(&mut self, occupant: Occupant) {
        if self.count == REMEMBERED {
            let [oldest, next, ..] = &mut self.occupants;
            (oldest.label, oldest.track) = Default::default();
            oldest.split.merge(&next.split);
            oldest.split_alone.merge(&next.split_alone);
            self.occupants.copy_within(2.., 1);
            self.count -= 1;
        }
        self.occupants[self.count] = occupant;
        self.count += 1;
    }

    /// Forgets all but the latest thread's label.
    pub fn clear(&mut self) {
        let Occupant { label, track, .. } = *self.latest();
        self.count = 0;
        self.admit(Occupant { label, track, ..Occupant::default() });
    }
}
