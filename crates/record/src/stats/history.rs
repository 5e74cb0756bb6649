//! The threads that have used a lane, one after another.
//!
//! Their statistics are pooled, but a report names the thread of each event, and splits the time of
//! runs by thread. Only the latest few are remembered apart, so that short-lived threads take no memory.

use opmeter_model::RunTime;
use opmeter_sys::thread::Label;

const REMEMBERED: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Occupant {
    /// The default label stands for all the threads that are too old to remember.
    pub label: Label,
    /// The number of its first event in the timeline.
    pub first_event: u64,
    /// The time of its runs.
    pub split: RunTime,
}

/// Oldest first.
#[derive(Clone, Default)]
pub struct History {
    occupants: [Occupant; REMEMBERED],
    count: usize,
}

impl History {
    pub fn all(&self) -> &[Occupant] {
        &self.occupants[..self.count]
    }

    pub fn latest(&mut self) -> &mut Occupant {
        &mut self.occupants[self.count.saturating_sub(1)]
    }

    pub fn admit(&mut self, label: Label, first_event: u64) {
        if self.count == REMEMBERED {
            let [oldest, next, ..] = &mut self.occupants;
            oldest.label = Label::default();
            oldest.split.merge(&next.split);
            self.occupants.copy_within(2.., 1);
            self.count -= 1;
        }
        self.occupants[self.count] = Occupant { label, first_event, split: RunTime::default() };
        self.count += 1;
    }

    /// Forgets all but the latest thread's label.
    pub fn clear(&mut self) {
        let label = self.latest().label;
        self.count = 0;
        self.admit(label, 0);
    }
}
