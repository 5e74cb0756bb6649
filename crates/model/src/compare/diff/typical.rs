//! A row's time without interruptions, and how finely it is known.
//!
//! Another program only ever adds to a call's time, so the fastest quarter of the calls stands for all of
//! them. But a row that is called several times in a run may do different work each time, and its fastest
//! calls are then just its smallest. So only as many calls as there are runs, the slowest, are replaced by
//! the fastest quarter of them. The others count as they are.

use crate::{Histogram, Kind, Lookup, Loss, Phase, Profile, Row, RowKey, Timing};

/// With fewer runs than this, their fastest are no steadier than their mean.
const FEWEST_RUNS: u64 = 8;
const FASTEST_SHARE: f64 = 0.25;
/// What a histogram's buckets can move a time by.
const BUCKET_SHARE: f64 = 0.015;
/// Most traces, and TFLite's delegates, give whole microseconds.
const MICROSECOND: u64 = 1000;

/// For all the calls of a row in one capture.
#[derive(Clone, Copy)]
pub struct Estimate {
    /// The self time without interruptions. `None` where there is too little to tell it from the mean.
    pub typical_ns: Option<f64>,
    /// How far the self time moves if each call takes one more tick of its clock.
    pub tick_ns: f64,
}

/// What a row's children add up to, on its call paths.
#[derive(Clone, Copy, Default)]
struct Children {
    typical_ns: Option<f64>,
    tick_ns: f64,
}

pub struct Estimator<'a> {
    profile: &'a Profile,
    /// Not if the histograms are too rough, or the runs are different compiles.
    has_typical: bool,
    /// The tick of a clock that is so coarse that calls read 0, or else 0.
    coarse_tick_ns: u64,
    /// For rows outside any run: the most runs that a model has, or else the fewest calls of a row that recurs.
    usual_runs: u64,
    children: Lookup<&'a RowKey, Children>,
}

impl<'a> Estimator<'a> {
    pub fn of(profile: &'a Profile, phase: Phase) -> Self {
        let rows = || profile.rows.iter().filter(|(key, _)| key.phase == phase);
        let is_build = profile.processes.len() > 1 && super::builds::is_compile(profile);
        let has_zero = rows().any(|(_, row)| row.time.series.min == 0);
        let divisor = rows().map(|(_, row)| divisor(&row.time)).fold(0, common_divisor);
        let calls = rows().filter(|(key, _)| key.kind != Kind::Pass).map(|(_, row)| row.count());
        let runs = profile.runs.iter().filter(|(key, _)| key.phase == phase);
        let most_runs = runs.map(|(_, runs)| runs.time.series.count).max();
        let mut estimator = Self {
            profile,
            has_typical: !is_build && !profile.losses.contains_key(Loss::CoarseHistogram.key()),
            coarse_tick_ns: if has_zero { divisor } else { 0 },
            usual_runs: most_runs.or(calls.filter(|&calls| calls >= FEWEST_RUNS).min()).unwrap_or(0),
            children: Lookup::default(),
        };
        let mut totals_ns = vec![0.0; profile.paths.len()];
        for (at, path) in profile.paths.iter().enumerate().rev() {
            totals_ns[at] += path.self_ns as f64;
            let Some(parent) = path.parent.map(|parent| parent as usize) else { continue };
            totals_ns[parent] += totals_ns[at];
            let Some(row) = profile.rows.get(&path.key) else { continue };
            // A row can have several parents, and nobody knows under which of them it was interrupted. So
            // each gets its share of the calls, or what the others are too short to hold.
            let (whole_ns, here_ns) = (row.time.sum_ns() as f64, totals_ns[at]);
            let all_ns = whole_ns * estimator.typical_share(&path.key, row).unwrap_or(1.0);
            let by_calls_ns = all_ns * path.count as f64 / row.count().max(1) as f64;
            let typical_ns = by_calls_ns.max(all_ns - (whole_ns - here_ns)).min(here_ns);
            let tick_ns = estimator.tick_ns(&row.time) * path.count as f64;
            let children = estimator.children.entry(&profile.paths[parent].key).or_default();
            *children.typical_ns.get_or_insert(0.0) += typical_ns;
            children.tick_ns += tick_ns;
        }
        estimator
    }

    pub fn runs(&self, time: &Timing) -> Estimate {
        let count = time.series.count;
        Estimate { typical_ns: self.typical_ns(time, count), tick_ns: self.tick_ns(time) * count as f64 }
    }

    pub fn row(&self, key: &RowKey, row: &Row) -> Estimate {
        let (self_ns, whole_ns) = (row.self_ns as f64, row.time.sum_ns() as f64);
        let (share, tick_ns) = (self.typical_share(key, row), self.tick_ns(&row.time) * row.count() as f64);
        if self_ns >= whole_ns {
            return Estimate { typical_ns: share.map(|share| share * self_ns), tick_ns };
        }
        // The histogram is of whole calls, so the children's typical time is subtracted. What little that
        // leaves of a thin wrapper is lost in the buckets, and its mean is the better guess.
        let children = self.children.get(key).copied().unwrap_or_default();
        let blur_ns = share.map_or(0.0, |share| BUCKET_SHARE * share * whole_ns);
        let typical_ns = share.map(|share| {
            let theirs_ns = children.typical_ns.unwrap_or(share * (whole_ns - self_ns));
            (share * whole_ns - theirs_ns).max(blur_ns).min(self_ns)
        });
        // What the children's clock rounds off, half a tick on average, is in this row.
        Estimate { typical_ns, tick_ns: tick_ns.max(blur_ns).max(children.tick_ns / 2.0) }
    }

    /// The typical time of a row's whole calls, over their real time.
    fn typical_share(&self, key: &RowKey, row: &Row) -> Option<f64> {
        let runs = match self.profile.runs.get(&key.run_key()) {
            Some(runs) => runs.sampled_count(),
            // A pass has another input each time.
            None if key.kind == Kind::Pass => return None,
            // It is not called for each run, so it is part of setting up.
            None if row.count() < self.usual_runs => return None,
            None => self.usual_runs,
        };
        Some(self.typical_ns(&row.time, runs.min(row.count()))? / row.time.sum_ns().max(1) as f64)
    }

    /// The sum of the calls, with the slowest `runs` of them replaced.
    fn typical_ns(&self, time: &Timing, runs: u64) -> Option<f64> {
        if runs < FEWEST_RUNS || !self.has_typical {
            return None;
        }
        let others = (time.series.count - runs) as f64;
        let others_ns = fastest_ns(time, others);
        let standing_ns = fastest_ns(time, others + runs as f64 * FASTEST_SHARE) - others_ns;
        Some((others_ns + standing_ns / FASTEST_SHARE).min(time.sum_ns() as f64))
    }

    fn tick_ns(&self, time: &Timing) -> f64 {
        let divisor = divisor(time);
        let is_rounded = divisor > 0 && divisor.is_multiple_of(MICROSECOND);
        self.coarse_tick_ns.max(if is_rounded { MICROSECOND } else { 0 }) as f64
    }
}

/// The sum of the fastest `count` calls. Within a bucket they are taken to be evenly spread.
fn fastest_ns(time: &Timing, count: f64) -> f64 {
    let (min, max) = (time.series.min as f64, time.series.max as f64);
    let (mut left, mut sum) = (count, 0.0);
    for (bucket, calls) in time.histogram.buckets() {
        let (low, high) = Histogram::bounds(bucket);
        let (low, high) = ((low as f64).max(min), (high as f64).min(max));
        let taken = left.min(calls as f64);
        sum += taken * (low + (high - low) * taken / calls as f64 / 2.0);
        left -= taken;
    }
    sum
}

/// What divides every time that is known exactly, or 0 if they are all 0.
fn divisor(time: &Timing) -> u64 {
    let series = &time.series;
    let known = [series.min, series.max, series.first.value, series.last.value].map(i64::unsigned_abs);
    known.into_iter().fold(time.sum_ns(), common_divisor)
}

fn common_divisor(one: u64, other: u64) -> u64 {
    if other == 0 { one } else { common_divisor(other, one % other) }
}
