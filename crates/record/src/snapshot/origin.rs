//! All that a profile needs beside the lanes and the catalog, from a context or from its live file.

use opmeter_model::{Loss, Process, Profile};
use opmeter_sys::process::Which;

use super::assemble::{Assembly, LaneCopy};
use super::identities::Identities;
use crate::clock::Rate;
use crate::thread::{EVENTS_PER_RUN, SKIPS_PER_EVENT};

pub struct Origin<'a> {
    pub process: Process,
    /// Whom to ask for the names that threads have now.
    pub which: Which,
    pub rate: Rate,
    /// Turns ticks into a time on the timeline's clock.
    pub time_ns: &'a dyn Fn(u64) -> u64,
    pub losses: Vec<(Loss, u64)>,
    pub event_cost_ps: Option<u64>,
    pub hosts_overhead_ns: u64,
}

impl Origin<'_> {
    pub fn unix_ns(&self, ticks: u64) -> u64 {
        self.process.origin_unix_ns.saturating_add((self.time_ns)(ticks))
    }

    /// Adds what the lanes have measured to `profile`, which has the descriptions.
    pub fn assemble(self, mut profile: Profile, mut identities: Identities, lanes: Vec<LaneCopy>) -> Profile {
        let (mut events, mut hosts_ns) = (0_u64, self.hosts_overhead_ns);
        for LaneCopy { totals, overlaps, .. } in &lanes {
            for &(tag, bits) in overlaps {
                let site = identities.site_number(totals.cold[tag.index()].node);
                identities.overlaps[site as usize] |= bits;
            }
            events = events.saturating_add(totals.timeline.seen() + totals.counts.skipped / SKIPS_PER_EVENT);
            hosts_ns = hosts_ns.saturating_add(totals.counts.hosts_overhead_ns);
        }
        self.losses.iter().for_each(|&(cause, count)| profile.count_loss(cause, count));
        profile.processes = vec![self.process.clone()];
        let mut assembly = Assembly::new(profile, &identities, &lanes, &self);
        lanes.into_iter().for_each(|lane| assembly.add_lane(lane));
        let mut profile = assembly.finish();
        // The events of an unsampled run stand alone, with nothing of the recorder in cache.
        let unsampled =
            profile.runs.values().fold(0_u64, |sum, runs| sum.saturating_add(runs.unsampled.count));
        let events = events.saturating_add(unsampled.saturating_mul(EVENTS_PER_RUN as u64));
        profile.overhead_ns =
            self.event_cost_ps.map(|cost| (events.saturating_mul(cost) / 1000).saturating_add(hosts_ns));
        profile
    }
}
