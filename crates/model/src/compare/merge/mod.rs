//! Adds profiles up, with the same result in any order.
//!
//! Order must not matter, because files come from a folder or a fleet in no fixed order. So every part
//! of a profile is merged by a rule that treats both sides alike:
//!
//! | part | rule | where |
//! | --- | --- | --- |
//! | rows, runs, telemetry, losses | Entries with the same key are added. | here |
//! | labels, settings | Values that disagree are listed, sorted. | here |
//! | descriptions, peaks | Each fact takes the greater value. | `graphs` |
//! | cycle counters | Cycles are added, and one clock rate is worked out at the end. | `clocks` |
//! | call paths | Equal paths are added, and the tree is sorted at the end. | `paths` |
//! | processes, threads, events | All are sorted, and the oldest processes lose events first. | `timelines` |
//!
//! A new field needs such a rule too. Keeping the first value, or adding floats as they come, is not one.
//! `docs/capture-format.md` states the rules for users.

mod clocks;
mod graphs;
mod paths;
#[cfg(test)]
mod tests;
mod timelines;

use std::collections::BTreeMap;

use crate::{Loss, Name, Profile};

/// Takes profiles one at a time, so that only their sum has to fit in memory.
#[derive(Default)]
pub struct Merger {
    count: usize,
    /// The first profile waits here for a second, so that one merged with nothing stays exactly as it is.
    only: Option<Profile>,
    sum: Profile,
    lacks_overhead: bool,
    clocks: clocks::Clocks,
    paths: paths::CallTree,
    timelines: timelines::Timelines,
}

impl Merger {
    pub fn add(&mut self, profile: Profile) {
        self.count += 1;
        if self.count == 1 {
            self.only = Some(profile);
            return;
        }
        if let Some(first) = self.only.take() {
            self.absorb(first);
        }
        self.absorb(profile);
    }

    pub fn finish(self) -> Profile {
        let Self { count: _, only, mut sum, lacks_overhead, clocks, paths, timelines } = self;
        if let Some(only) = only {
            return only;
        }
        sum.overhead_ns = sum.overhead_ns.filter(|_| !lacks_overhead);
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
            open_spans: _,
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
        self.timelines.add(processes, threads, timeline);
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
