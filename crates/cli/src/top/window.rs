//! What happened in the last few seconds: the difference between two readings.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use opmeter_model::{Fate, Histogram, Loss, Process, Profile, Row, RunTime, Runs, Series, Timing};
use opmeter_model::{Unsampled, Workers};
use opmeter_sys::FileId;

/// How many intervals the figures cover.
const INTERVALS: usize = 5;

pub struct Reading {
    pub at: Instant,
    pub profile: Profile,
    /// Readings can be subtracted if they have the same: the same files, and no reset between.
    pub era: Option<Vec<(FileId, u64)>>,
}

impl Reading {
    /// A process that runs may have freed some of its contexts.
    pub fn fate(&self) -> Option<Fate> {
        let fates = || self.profile.processes.iter().filter_map(|process| process.fate);
        fates().find(|&fate| fate == Fate::Running).or(fates().max())
    }

    pub fn process(&self) -> &Process {
        &self.profile.processes[0]
    }

    pub fn is_full(&self) -> bool {
        self.profile.losses.contains_key(Loss::LiveFileFull.key())
    }

    /// Whether its counts still follow the host. If not, nobody knows when they stopped, so there are no rates.
    pub fn is_moving(&self) -> bool {
        self.fate() == Some(Fate::Running) && !self.is_full()
    }
}

pub struct Window {
    /// Oldest first, and all of the era of `latest`.
    earlier: VecDeque<Reading>,
    latest: Reading,
    /// The id of a host that died, and whose place another has taken.
    pub replaced: Option<u64>,
}

impl Window {
    pub fn new(latest: Reading) -> Self {
        Self { earlier: VecDeque::new(), latest, replaced: None }
    }

    pub fn latest(&self) -> &Reading {
        &self.latest
    }

    pub fn add(&mut self, reading: Reading) {
        let mut last = std::mem::replace(&mut self.latest, reading);
        if last.fate() == Some(Fate::Died) && self.latest.fate() == Some(Fate::Running) {
            self.replaced = Some(last.process().id);
        }
        if last.era.is_none() || last.era != self.latest.era || !self.latest.is_moving() {
            return self.earlier.clear();
        }
        let Profile { rows, runs, telemetry, .. } = last.profile;
        last.profile = Profile { rows, runs, telemetry, ..Profile::default() };
        self.earlier.push_back(last);
        if self.earlier.len() > INTERVALS {
            self.earlier.pop_front();
        }
    }

    /// The rows, runs and statuses that ended in the window, and its length. `None` until there are two readings.
    pub fn recent(&self) -> Option<(Profile, Duration)> {
        let (oldest, new) = (self.earlier.front()?, &self.latest.profile);
        let (old, no_row, no_runs) = (&oldest.profile, Box::default(), Runs::default());
        let rows = new.rows.iter().filter_map(|(key, row)| {
            Some((key.clone(), Box::new(row_since(row, old.rows.get(key).unwrap_or(&no_row))?)))
        });
        let runs = new.runs.iter().filter_map(|(key, runs)| {
            Some((key.clone(), runs_since(runs, old.runs.get(key).unwrap_or(&no_runs))?))
        });
        let profile = Profile {
            rows: rows.collect(),
            runs: runs.collect(),
            telemetry: counts_since(&new.telemetry, &old.telemetry),
            graphs: new.graphs.clone(),
            ..Profile::default()
        };
        Some((profile, self.latest.at - oldest.at))
    }
}

fn counts_since<K: Ord + Clone>(new: &BTreeMap<K, u64>, old: &BTreeMap<K, u64>) -> BTreeMap<K, u64> {
    let since = |(key, count): (&K, &u64)| (key.clone(), count.saturating_sub(*old.get(key).unwrap_or(&0)));
    new.iter().map(since).filter(|&(_, count)| count > 0).collect()
}

fn row_since(new: &Row, old: &Row) -> Option<Row> {
    let (time, failures) = (time_since(&new.time, &old.time), counts_since(&new.failures, &old.failures));
    (time.series.count > 0 || !failures.is_empty()).then(|| Row {
        time,
        self_ns: new.self_ns.saturating_sub(old.self_ns),
        recursive_ns: new.recursive_ns.saturating_sub(old.recursive_ns),
        helping_ns: new.helping_ns.saturating_sub(old.helping_ns),
        uncertain_ns: new.uncertain_ns.saturating_sub(old.uncertain_ns),
        workers: workers_since(&new.workers, &old.workers).into(),
        failures,
        ..Row::default()
    })
}

fn runs_since(new: &Runs, old: &Runs) -> Option<Runs> {
    let time = time_since(&new.time, &old.time);
    (time.series.count > 0).then(|| Runs {
        time,
        unsampled: Unsampled {
            count: new.unsampled.count.saturating_sub(old.unsampled.count),
            total_ns: new.unsampled.total_ns.saturating_sub(old.unsampled.total_ns),
        },
        split: RunTime {
            attributed_ns: new.split.attributed_ns.saturating_sub(old.split.attributed_ns),
            unattributed_ns: new.split.unattributed_ns.saturating_sub(old.split.unattributed_ns),
            overlap_ns: new.split.overlap_ns.saturating_sub(old.split.overlap_ns),
        },
        workers: workers_since(&new.workers, &old.workers),
        ..Runs::default()
    })
}

fn workers_since(new: &Workers, old: &Workers) -> Workers {
    Workers { total_ns: new.total_ns.saturating_sub(old.total_ns), threads: new.threads }
}

/// The count and the sum are exact. The least and the most are the bounds of their buckets.
fn time_since(new: &Timing, old: &Timing) -> Timing {
    let count = new.series.count.saturating_sub(old.series.count);
    if count == 0 {
        return Timing::default();
    }
    // A reader turns the newest ticks into time by an older rate than the host will, so a sample can move
    // to the next bucket between readings. It must not be taken for a new one there.
    let mut buckets: BTreeMap<u16, u64> = new.histogram.buckets().collect();
    let mut take = |bucket: u16, wanted: u64| {
        let Some(left) = buckets.get_mut(&bucket) else { return wanted };
        let taken = wanted.min(*left);
        *left -= taken;
        wanted - taken
    };
    let moved = Vec::from_iter(old.histogram.buckets().map(|(bucket, count)| (bucket, take(bucket, count))));
    for (bucket, count) in moved {
        let count = take(bucket.wrapping_sub(1), count);
        take(bucket + 1, count);
    }
    buckets.retain(|_, count| *count > 0);

    let mut histogram = Histogram::default();
    buckets.iter().for_each(|(&bucket, &count)| histogram.add(bucket, count));
    let bounds = |bucket: Option<&u16>| Histogram::bounds(bucket.copied().unwrap_or(0));
    let within = |ns: u64| i64::try_from(ns).unwrap_or(i64::MAX).max(new.series.min).min(new.series.max);
    let series = Series {
        count,
        sum: new.series.sum.saturating_sub(old.series.sum).max(0),
        min: within(bounds(buckets.keys().next()).0),
        max: within(bounds(buckets.keys().next_back()).1),
        ..Series::default()
    };
    Timing { series, histogram }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(samples: &[u64]) -> Timing {
        let mut timing = Timing::default();
        samples.iter().for_each(|&ns| timing.record(ns, Default::default()));
        timing
    }

    #[test]
    fn an_old_slow_call_stays_out_of_the_window_though_it_changes_its_bucket() {
        let edge = 1 << 20;
        for (before, after) in [(edge, edge), (edge - 1, edge), (edge, edge - 1)] {
            let recent = time_since(&timing(&[50, after, 40, 60]), &timing(&[50, before]));
            assert_eq!(recent.series.count, 2);
            assert_eq!([1, 100].map(|percent| recent.percentile_ns(percent)), [Some(40), Some(60)]);
        }
    }
}
