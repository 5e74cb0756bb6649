//! The threads that have used a lane, one after another.
#![forbid(unsafe_code)]

use opmeter_model::RunTime;
use opmeter_sys::thread::Label;

const REMEMBERED: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Tenant {
    /// The default label stands for all the threads that are too old to remember.
    pub label: Label,
    /// The number of its first event in the timeline.
    pub first_event: u64,
    pub split: RunTime,
}

/// Oldest first.
#[derive(Clone, Default)]
pub struct Tenants {
    tenants: [Tenant; REMEMBERED],
    count: usize,
}

impl Tenants {
    pub fn all(&self) -> &[Tenant] {
        &self.tenants[..self.count]
    }

    pub fn latest(&mut self) -> &mut Tenant {
        &mut self.tenants[self.count.saturating_sub(1)]
    }

    pub fn admit(&mut self, label: Label, first_event: u64) {
        if self.count == REMEMBERED {
            let [oldest, next, ..] = &mut self.tenants;
            oldest.label = Label::default();
            oldest.split.merge(&next.split);
            self.tenants.copy_within(2.., 1);
            self.count -= 1;
        }
        self.tenants[self.count] = Tenant { label, first_event, split: RunTime::default() };
        self.count += 1;
    }

    /// Forgets all but the latest thread's label.
    pub fn clear(&mut self) {
        let label = self.latest().label;
        self.count = 0;
        self.admit(label, 0);
    }
}
