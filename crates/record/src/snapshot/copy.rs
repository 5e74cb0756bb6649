//! Takes a snapshot: copies each lane at one instant of its own, while its thread goes on.
#![forbid(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::budget::Budget;
use crate::snapshot::assemble::{Assembly, Identities, Link};
use crate::span::cross_thread::Unsettled;
use crate::stats::buffer::{Cursor, Pending, Slot};
use crate::stats::record::Tag;
use crate::stats::totals::Totals;
use crate::thread::frame::OpenSpan;
use crate::thread::lane::{FOLD_AT, Lane};
use crate::{Clock, Options, Recorder, Subject};
use opmeter_model::Result;
use opmeter_model::{Kind, Loss, Name, Process, Profile, SettingsKey};
use opmeter_sys::clock::monotonic_ns;
use opmeter_sys::headroom;

pub struct LaneCopy {
    pub totals: Totals,
    pub open: Vec<(Tag, OpenSpan)>,
}

impl Lane {
    fn copy(&self) -> LaneCopy {
        let Recorder { budget, options, .. } = self.recorder();
        let (mut copy, Unsettled { records, open }) = {
            let mut totals = self.lock_totals();
            // With the side locked, each handed end is either among these slots or still unsettled.
            let side = self.side.lock();
            let (slots, unsettled) = (self.pending.take(&mut totals.cursor), self.unsettled(&side));
            drop(side);
            totals.fold(slots, options.clock.rate(), budget);
            (totals.clone(), unsettled)
        };
        let late = Pending::new(records.iter().map(|_| Slot::default()).collect());
        for record in records {
            late.push(record.to_words());
        }
        let unlimited = Budget::new(usize::MAX);
        copy.fold(late.take(&mut Cursor::default()), options.clock.rate(), &unlimited);
        copy.buckets.settle(&unlimited);
        LaneCopy {
            totals: copy,
            open: open.into_iter().map(|span| (self.entry_of_span(&span).tag, span)).collect(),
        }
    }
}

impl Recorder {
    pub fn snapshot(&self) -> Result<Profile> {
        /// At the worst moment, when the events are being sorted.
        const BYTES_PER_EVENT: usize = 256;
        let events: usize = self.lanes.all().map(|lane| lane.totals.lock().timeline.len()).sum();
        headroom::check(self.budget.used().saturating_mul(2).saturating_add(events * BYTES_PER_EVENT))?;
        Ok(self.gather())
    }

    fn gather(&self) -> Profile {
        let mut profile = self.control.lock().described.clone();
        let mut lanes: Vec<LaneCopy> = self.lanes.all().map(Lane::copy).collect();
        lanes.reverse();
        // After the lanes, so that it knows everything they hold.
        let identities = {
            let catalog = self.catalog.lock();
            let names: Vec<Name> = catalog.names.all().map(Name::from).collect();
            for ((name, source, key), value) in catalog.settings.all() {
                let (name, key) = (names[name as usize].clone(), names[key as usize].clone());
                profile.settings.insert(SettingsKey { name, source, key }, value.into());
            }
            Identities {
                names,
                sites: catalog.sites.values().to_vec(),
                nodes: catalog.nodes.values().iter().map(Link::from).collect(),
            }
        };
        for (&cause, count) in Loss::ALL.iter().zip(&self.losses) {
            profile.count_loss(cause, count.load(Relaxed));
        }
        let events: u64 = lanes.iter().map(|lane| lane.totals.timeline.seen()).sum();
        profile.overhead_ns =
            cost_of_event_ps(self.options.clock).map(|cost| events.saturating_mul(cost) / 1000);
        profile.processes = vec![self.process()];

        let mut assembly = Assembly::new(profile, &identities, self.options.clock, self.origin_unix_ns);
        for lane in lanes {
            assembly.add_lane(lane);
        }
        assembly.finish()
    }

    fn process(&self) -> Process {
        let mut host = opmeter_sys::process::describe_machine();
        host.push(("clock", self.options.clock.label().into()));
        host.push(("opmeter", env!("CARGO_PKG_VERSION").into()));
        if self.options.process_memory {
            host.push(("memory", "growth of the process's peak resident size during the span".into()));
        }
        let mut process = Process {
            id: std::process::id().into(),
            name: opmeter_sys::process::name().into(),
            origin_unix_ns: self.origin_unix_ns,
            ..Process::default()
        };
        process.host.extend(host.into_iter().map(|(key, value)| (key.into(), value.into())));
        process
    }
}

/// What a by-name pair costs here with warm caches, in picoseconds: measured on a scratch recorder,
/// once for each kind of clock.
fn cost_of_event_ps(clock: Clock) -> Option<u64> {
    static MEASURED: [AtomicU64; 2] = [AtomicU64::new(0), AtomicU64::new(0)];
    let measured = match clock {
        Clock::Counter => &MEASURED[0],
        Clock::System => &MEASURED[1],
        Clock::Host(_) => return None,
    };
    if measured.load(Relaxed) == 0 {
        let options = Options { clock, memory_budget: Some(1 << 20), ..Options::default() };
        let scratch = Recorder::build(options, false).ok()?;
        let time_a_fold_of_pairs = |_| {
            let start = monotonic_ns();
            for _ in 0..FOLD_AT {
                scratch.end(scratch.begin(Subject::new("CONV_2D", Kind::Op, 0, 0)));
            }
            monotonic_ns().saturating_sub(start) * 1000 / FOLD_AT as u64
        };
        measured.store((0..4).map(time_a_fold_of_pairs).min()?, Relaxed);
    }
    Some(measured.load(Relaxed))
}
