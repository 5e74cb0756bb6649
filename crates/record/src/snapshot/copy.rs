//! Copies a context, while its threads go on recording.
//!
//! It locks one lane at a time, folds what is in its buffer, and clones its totals. The owner keeps
//! appending meanwhile. So each lane is copied at one instant of its own, and not all at the same one.

use opmeter_model::{Name, Process, Profile, Result, SettingsKey};
use opmeter_sys::headroom;
use opmeter_sys::process::Which;

use super::{Identities, LaneCopy, Origin};
use crate::memory::Budget;
use crate::thread::{Context, Lane, Size, Unsettled};

fn copy(lane: &Lane) -> LaneCopy {
    let (budget, clock) = (&lane.context.budget, lane.context.options.clock);
    let (mut copy, Unsettled { records, overlaps, open }) = {
        let mut totals = lane.lock_totals();
        // With the mailbox locked, each handed end is either among these slots or still unsettled.
        let mailbox = lane.mailbox.lock();
        let (slots, unsettled) = (lane.buffer.take(&mut totals.cursor), mailbox.unsettled(lane));
        drop(mailbox);
        totals.fold(slots, clock.rate(), budget);
        (totals.clone(), unsettled)
    };
    // The handed ends go into the copy alone, since the owner will write them down itself.
    copy.fold_apart(clock.rate(), &Budget::unlimited(), |fold| records.into_iter().for_each(fold));
    copy.pages.settle(&Budget::unlimited());
    // A host's clock may count its readings.
    let now = if open.is_empty() { 0 } else { clock.now() };
    LaneCopy { totals: copy, overlaps, open, now, is_for_tracks: lane.size == Size::Small }
}

impl Context<'_> {
    pub fn snapshot(&self) -> Result<Profile> {
        /// What an event of the timeline takes at the worst moment, when the events are being sorted.
        const BYTES_PER_EVENT: usize = 256;
        let events: usize = self.lanes.all().map(|lane| lane.totals.lock().timeline.len()).sum();
        headroom::check(self.budget.used().saturating_mul(2).saturating_add(events * BYTES_PER_EVENT))?;
        Ok(self.gather())
    }

    fn gather(&self) -> Profile {
        let mut profile = self.control.lock().described.clone();
        let mut lanes: Vec<LaneCopy> = self.lanes.all().map(copy).collect();
        lanes.reverse();
        // The catalog is copied after the lanes, so that it knows everything they hold.
        let identities = {
            let catalog = self.catalog.lock();
            let names: Vec<Name> = catalog.names.all().map(Name::from).collect();
            for ((name, source, key), value) in catalog.settings.all() {
                let (name, key) = (names[name as usize].clone(), names[key as usize].clone());
                profile.settings.insert(SettingsKey { name, source, key }, value.into());
            }
            Identities::new(names, &catalog.tree)
        };
        let (clock, rate) = (self.options.clock, self.options.clock.rate());
        let origin = Origin {
            process: self.process(),
            which: Which::This,
            rate,
            time_ns: &|ticks| clock.time_ns(ticks, rate),
            losses: self.losses().collect(),
            event_cost_ps: (self.event_cost_ps)(clock),
            hosts_overhead_ns: self.hosts_overhead_ns(),
        };
        self.amendments().apply(origin.assemble(profile, identities, lanes))
    }

    pub fn process(&self) -> Process {
        let mut host = opmeter_sys::process::describe_machine();
        host.push(("clock", self.options.clock.label().into()));
        host.push(("opmeter", env!("CARGO_PKG_VERSION").into()));
        if self.options.process_memory {
            host.push(("memory", "growth of the process's peak resident size during the span".into()));
        }
        host.extend(self.options.overhead_percent.map(|percent| ("overhead_budget", format!("{percent}%"))));
        let mut process = Process {
            id: std::process::id().into(),
            name: Which::This.name().into(),
            origin_unix_ns: self.origin_unix_ns,
            ..Process::default()
        };
        process.host.extend(host.into_iter().map(|(key, value)| (key.into(), value.into())));
        process
    }
}
