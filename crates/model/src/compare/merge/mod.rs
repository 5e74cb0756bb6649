//! Adds profiles up, with the same result in any order.
//!
//! Order must not matter, because files come from a folder or a fleet in no fixed order. So every part
//! of a profile is merged by a rule that treats both sides alike:
//!
//! | part | rule | where |
//! | --- | --- | --- |
//! | rows, runs, telemetry, losses | Entries with the same key are added. | here |
//! | details | Equal details are added, and each row is trimmed at the end. | [`Breakdown`] |
//! | slow runs | The slowest of both sides are kept. | [`SlowRun`] |
//! | labels, settings | Values that disagree are listed, sorted. | here |
//! | descriptions, peaks | Each fact takes the greater value. | `graphs` |
//! | cycle counters | Cycles are added, and one clock rate is worked out at the end. | `clocks` |
//! | call paths | Equal paths are added, and the tree is sorted at the end. | `paths` |
//! | processes, threads, open spans, events | All are sorted, and the oldest processes lose events first. | `timelines` |
//!
//! A new field needs such a rule too. Keeping the first value, or adding floats as they come, is not one.
//! `docs/capture-format.md` states the rules for users.
//!
//! The sum may take as much memory as one capture may, and `gauge` measures it. If it goes past that,
//! details are trimmed early, and then slow runs lose their events. Only then can order matter, and only to those.

mod clocks;
mod gauge;
mod graphs;
mod paths;
#[cfg(test)]
mod tests;
mod timelines;

use std::collections::BTreeMap;

use self::gauge::Gauge;
use crate::{Breakdown, Error, Loss, Name, Profile, Result, SlowRun, footprint};

/// Takes profiles one at a time, so that only their sum has to fit in memory.
pub struct Merger {
    limit_bytes: usize,
    /// The sum's size when it was last measured, plus a high estimate of all that came since.
    most_bytes: usize,
    count: usize,
    /// The first profile waits here for a second, so that one merged with nothing stays exactly as it is.
    only: Option<Profile>,
    sum: Profile,
    lacks_overhead: bool,
    clocks: clocks::Clocks,
    paths: paths::CallTree,
    timelines: timelines::Timelines,
}

impl Default for Merger {
    fn default() -> Self {
        Self {
            limit_bytes: footprint::MOST_LOADED,
            most_bytes: 0,
            count: 0,
            only: None,
            sum: Profile::default(),
            lacks_overhead: false,
            clocks: Default::default(),
            paths: Default::default(),
            timelines: Default::default(),
        }
    }
}

impl Merger {
    /// Fails as soon as the sum is past the limit. One profile alone is never refused.
    pub fn add(&mut self, profile: Profile) -> Result<()> {
        self.count += 1;
        if self.count == 1 {
            self.only = Some(profile);
            return Ok(());
        }
        for profile in self.only.take().into_iter().chain([profile]) {
            self.most_bytes += Gauge::rough(&profile).bytes()?;
            self.absorb(profile);
        }
        if self.most_bytes > self.limit_bytes {
            self.most_bytes = self.measure()?;
        }
        if self.most_bytes > self.limit_bytes {
            trim_details(&mut self.sum);
            self.most_bytes = self.measure()?;
        }
        if self.most_bytes > self.limit_bytes {
            self.sum.runs.values_mut().flat_map(|runs| &mut runs.slowest).for_each(SlowRun::lose_events);
            self.most_bytes = self.measure()?;
        }
        self.check(self.most_bytes)
    }

    /// Merges profiles that the caller keeps, and refuses too large a sum before it copies any.
    /// `make_sure_of` is asked for the bytes that each step may allocate.
    pub fn sum_of(mut self, profiles: &[&Profile], make_sure_of: fn(usize) -> Result<()>) -> Result<Profile> {
        /// For the lists and tables that double as the sum grows, and are copied when it is finished.
        const BYTES_PER_ITEM: usize = 128;
        let most_bytes =
            profiles.iter().map(|profile| Gauge::rough(profile).bytes()).sum::<Result<usize>>()?;
        if profiles.len() > 1 && most_bytes > self.limit_bytes {
            // Events, details and slow runs are left out, because the sum need not keep them all.
            let mut gauge = Gauge::exact();
            for profile in profiles {
                gauge.statistics(profile);
                gauge.threads(&profile.threads, &profile.open_spans);
                self.check(gauge.bytes()?)?;
            }
        }
        let slack = |merger: &Self| BYTES_PER_ITEM * (merger.paths.all().len() + merger.timelines.len());
        let mut waiting_bytes = 0;
        for &profile in profiles {
            let bytes = Gauge::rough(profile).structure_bytes;
            make_sure_of(2 * bytes + waiting_bytes + slack(&self))?;
            self.add(profile.clone())?;
            waiting_bytes = if self.only.is_some() { bytes } else { 0 };
        }
        make_sure_of(slack(&self))?;
        Ok(self.finish())
    }

    pub fn finish(self) -> Profile {
        let Self { only, mut sum, lacks_overhead, clocks, paths, timelines, .. } = self;
        if let Some(only) = only {
            return only;
        }
        sum.overhead_ns = sum.overhead_ns.filter(|_| !lacks_overhead);
        trim_details(&mut sum);
        sum.paths = paths.finish();
        clocks.finish(&mut sum.counters);
        let dropped = timelines.finish(&mut sum);
        sum.count_loss(Loss::TimelineDropped, dropped);
        sum
    }

    fn absorb(&mut self, profile: Profile) {
        let Profile {
            rows,
            paths,
            runs,
            telemetry,
            settings,
            outside_passes_ns,
            graphs,
            counters,
            peaks,
            losses,
            timeline,
            open_spans,
            threads,
            processes,
            labels,
            overhead_ns,
        } = profile;
        let sum = &mut self.sum;
        // If any profile with rows has no estimate, the sum gets none: a part would look like the whole.
        self.lacks_overhead |= overhead_ns.is_none() && !rows.is_empty();
        add_optional(&mut sum.overhead_ns, overhead_ns);
        add_optional(&mut sum.outside_passes_ns, outside_passes_ns);
        unite(&mut sum.rows, rows, |ours, theirs| ours.merge(&theirs));
        unite(&mut sum.runs, runs, |ours, theirs| ours.merge(&theirs));
        unite(&mut sum.telemetry, telemetry, add);
        unite(&mut sum.losses, losses, add);
        unite(&mut sum.settings, settings, list_both);
        unite(&mut sum.labels, labels, list_both);
        unite(&mut sum.graphs, graphs, graphs::merge);
        graphs::merge_peaks(&mut sum.peaks, peaks);
        self.clocks.note(&counters);
        unite(&mut sum.counters, counters, clocks::merge);
        self.paths.add(&paths);
        self.timelines.add(processes, threads, open_spans, timeline);
    }

    /// What the sum of two or more profiles takes, as a capture counts it.
    pub fn measure(&self) -> Result<usize> {
        let mut gauge = Gauge::exact();
        gauge.statistics(&self.sum);
        gauge.details(&self.sum);
        gauge.slow_runs(&self.sum);
        gauge.paths(self.paths.all());
        self.timelines.measure(&mut gauge);
        gauge.bytes()
    }

    fn check(&self, bytes: usize) -> Result<()> {
        if bytes <= self.limit_bytes {
            return Ok(());
        }
        Err(Error::Limit(format!(
            "the merged profile would take more than {} MiB once loaded, which is the limit for a capture \
             and for a merge",
            self.limit_bytes >> 20
        )))
    }
}

fn trim_details(profile: &mut Profile) {
    for row in profile.rows.values_mut().filter(|row| row.details.named.len() > Breakdown::MOST_NAMED) {
        row.details.trim();
    }
}

/// Moves their entries into our map, and calls `combine` where both have the key.
fn unite<K: Ord, V>(ours: &mut BTreeMap<K, V>, theirs: BTreeMap<K, V>, combine: fn(&mut V, V)) {
    for (key, value) in theirs {
        match ours.get_mut(&key) {
            Some(existing) => combine(existing, value),
            None => drop(ours.insert(key, value)),
        }
    }
}

fn add(ours: &mut u64, theirs: u64) {
    *ours = ours.saturating_add(theirs);
}

fn add_optional(ours: &mut Option<u64>, theirs: Option<u64>) {
    if let Some(theirs) = theirs {
        add(ours.get_or_insert(0), theirs);
    }
}

/// Values that disagree become a sorted list such as `a | b | c`, which ends in `...` if it is cut.
fn list_both(ours: &mut Name, theirs: Name) {
    const SEPARATOR: &[u8] = b" | ";
    const MORE: &[u8] = b"...";
    const MOST_VALUES: usize = 8;
    if *ours == theirs {
        return;
    }
    let mut values: Vec<&[u8]> = Vec::new();
    let mut is_cut = false;
    for list in [&*ours, &theirs] {
        let mut rest = Some(list.as_bytes());
        while let Some(text) = rest {
            let end = text.windows(SEPARATOR.len()).position(|window| window == SEPARATOR);
            let value = &text[..end.unwrap_or(text.len())];
            rest = end.map(|end| &text[end + SEPARATOR.len()..]);
            if value == MORE {
                is_cut = true;
            } else if let Err(at) = values.binary_search(&value) {
                values.insert(at, value);
                is_cut |= values.len() > MOST_VALUES;
                values.truncate(MOST_VALUES);
            }
        }
    }
    values.extend(is_cut.then_some(MORE));
    *ours = values.join(SEPARATOR).into();
}
