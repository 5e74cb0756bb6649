//! What a comparison must allow for where an overhead budget measured only a sample of the runs.
//!
//! - A sample can miss a rare row, or hold more or less of it than its share.
//! - Measuring takes time, so the side that measured more of its runs has slower runs.
//! - A run that is seldom measured finds the recorder out of cache, so that side has slower calls.
//!
//! Each gives a track some [`Leeway`], and only the change beyond that is judged. With no unsampled run
//! in any capture, there is none.

use super::Side;
use super::gather::History;
use super::noise::{mean, median};
use super::track::Track;
use crate::{Kind, Lookup, Profile, RowKey, Runs};

/// A row is added or removed only if a sample would miss it less often than this.
const CHANCE_TO_MISS: f64 = 0.001;
/// By how many standard errors a sample may misjudge the calls in a run.
const CALL_ERRORS: f64 = 4.0;
/// Sides whose shares of sampled runs differ by more than this were measured differently.
const SIMILAR_RATES: f64 = 0.1;
/// Out of cache, an event may cost this many times the profiler's estimate of it.
const COLD_COST: f64 = 8.0;

/// The changes that sampling alone can cause, as logarithms. They include 0.
#[derive(Clone, Copy, Default)]
pub struct Leeway {
    pub down: f64,
    pub up: f64,
}

impl Leeway {
    pub fn widen(&mut self, change: f64) {
        if change.is_finite() {
            (self.down, self.up) = (self.down + change.min(0.0), self.up + change.max(0.0));
        }
    }

    pub fn explained(self, change: f64) -> f64 {
        change.max(self.down).min(self.up)
    }

    pub fn width(self) -> f64 {
        self.up - self.down
    }
}

/// How the runs of one variant were sampled in one capture. All 0 if it has none.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    runs: f64,
    sampled: f64,
    /// The mean of the sampled runs over that of the others.
    slowdown: Option<f64>,
    /// The profiler's estimate of the time that it takes for a call.
    event_ns: Option<f64>,
}

impl Sample {
    pub fn of(runs: &Runs, event_ns: Option<f64>) -> Self {
        let sampled = runs.sampled_count() as f64;
        let unsampled_ns = runs.unsampled.total_ns as f64 / runs.unsampled.count as f64;
        let slowdown = Some(runs.sampled_ns() as f64 / sampled / unsampled_ns).filter(|it| it.is_finite());
        Self { runs: runs.time.series.count as f64, sampled, slowdown, event_ns }
    }

    pub fn is_partial(self) -> bool {
        self.sampled < self.runs
    }
}

pub fn event_ns(profile: &Profile) -> Option<f64> {
    let times =
        profile.rows.values().map(|row| &row.time).chain(profile.runs.values().map(|runs| &runs.time));
    let calls: f64 = times.map(|time| time.series.count as f64).sum();
    Some(profile.overhead_ns? as f64 / calls.max(1.0))
}

/// What one capture says about how its rows were sampled.
pub struct Rows<'a> {
    profile: &'a Profile,
    /// The most calls that a row has in one of the runs that were kept.
    bursts: Lookup<&'a RowKey, u64>,
}

impl<'a> Rows<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let mut rows = Self { profile, bursts: Lookup::default() };
        for run in profile.slow_runs() {
            let mut calls = Lookup::<&RowKey, u64>::default();
            for event in &run.events {
                let (count, most) = (calls.entry(&event.key).or_default(), rows.bursts.entry(&event.key));
                *count += 1;
                most.and_modify(|most| *most = (*count).max(*most)).or_insert(1);
            }
        }
        rows
    }

    pub fn burst(&self, key: &RowKey) -> u64 {
        self.bursts.get(key).copied().unwrap_or(1)
    }

    /// At most this many of the sampled runs had the row.
    pub fn most_runs(&self, key: &RowKey) -> u64 {
        let Some(runs) = self.profile.runs.get(&key.run_key()) else { return u64::MAX };
        let of_graph = runs.graphs.get(&key.graph).filter(|_| key.kind == Kind::Op && key.device.is_empty());
        let count = of_graph.map(|graph| graph.self_time.count).filter(|&count| count > 0);
        count.unwrap_or(runs.sampled_count())
    }
}

/// One variant, in each capture.
pub struct Samples<'a> {
    pub sides: &'a [Side],
    pub all: Vec<Sample>,
}

impl Samples<'_> {
    fn on(&self, side: Side) -> impl Iterator<Item = Sample> {
        let all = self.all.iter().zip(self.sides);
        all.filter(move |(sample, its)| **its == side && sample.runs > 0.0).map(|(&sample, _)| sample)
    }

    /// The side that measured clearly fewer of its runs.
    pub fn sparser_side(&self) -> Option<Side> {
        let rate = |side| mean(&self.on(side).map(|it| it.sampled / it.runs).collect::<Vec<_>>());
        let gap = rate(Side::New)? - rate(Side::Base)?;
        (gap.abs() > SIMILAR_RATES).then_some(if gap < 0.0 { Side::New } else { Side::Base })
    }

    /// The least estimate, since the calls that a budget skips are in the others.
    fn event_ns(&self) -> f64 {
        self.all.iter().filter_map(|sample| sample.event_ns).reduce(f64::min).unwrap_or(0.0)
    }

    pub fn allow_for_row(&self, track: &mut Track, history: &History) {
        if !self.all.iter().any(|sample| sample.is_partial()) {
            return;
        }
        // In how many of a capture's sampled runs the row was, as far as that can be told.
        let hits = |calls: u64, most_runs: u64| calls.div_ceil(history.burst).min(most_runs).max(1) as f64;
        let Some((base_calls, new_calls)) = calls(track, Side::Base).zip(calls(track, Side::New)) else {
            let hits = history.observations.iter().map(|it| hits(it.calls, it.most_runs)).sum();
            let lacking = if track.on(Side::Base).next().is_none() { Side::Base } else { Side::New };
            track.may_be_missed = self.may_miss(lacking, hits);
            return;
        };
        let mut variance = [0.0_f64; 2];
        for it in history.observations.iter().filter(|it| it.weight > 1.0) {
            let (sampled, hits) = (self.all[it.capture].sampled, hits(it.calls, it.most_runs));
            // As many calls in each of several runs are no accident of the sample.
            if sampled < 2.0 || it.calls as f64 % sampled != 0.0 {
                let of_side = &mut variance[self.sides[it.capture] as usize];
                *of_side = of_side.max((1.0 - 1.0 / it.weight) / hits);
            }
        }
        let most = CALL_ERRORS * (variance[0] + variance[1]).sqrt();
        track.leeway.widen((new_calls / base_calls).ln().max(-most).min(most));

        if let Some(sparser) = self.sparser_side() {
            let call_ns = mean(&track.values(other(sparser), |point| point.call_ns())).unwrap_or(0.0);
            let cold = (COLD_COST * self.event_ns() / call_ns.max(1.0)).ln_1p();
            track.leeway.widen(if sparser == Side::New { cold } else { -cold });
        }
    }

    /// Whether it may be chance that all `hits` sampled runs with a row are on the other side.
    fn may_miss(&self, lacking: Side, hits: f64) -> bool {
        let sampled = |side| self.on(side).map(|sample| sample.sampled).sum::<f64>();
        let (without, with) = (sampled(lacking), sampled(other(lacking)).max(hits));
        // Both are upper bounds of the hypergeometric chance.
        let chance = (with / (with + without)).powf(hits).min((1.0 - hits / (with + without)).powf(without));
        self.on(lacking).any(Sample::is_partial) && chance > CHANCE_TO_MISS
    }

    /// `rows` are those of the host, whose runs these are.
    pub fn allow_for_runs(&self, total: &mut Track, rows: &[Track]) {
        let Some(sparser) = self.sparser_side() else { return };
        let seen = median(&mut self.on(sparser).filter_map(|sample| sample.slowdown).collect::<Vec<_>>());
        let calls: f64 = rows.iter().filter_map(|row| calls(row, other(sparser))).sum();
        let run_ns = mean(&total.values(sparser, |point| point.call_ns())).unwrap_or(0.0);
        let slowdown = seen.unwrap_or(1.0).max(1.0 + calls * self.event_ns() / run_ns.max(1.0)).ln();
        total.is_sampled = true;
        total.leeway.widen(if sparser == Side::New { -slowdown } else { slowdown });
    }
}

fn calls(track: &Track, side: Side) -> Option<f64> {
    median(&mut track.values(side, |point| point.calls))
}

fn other(side: Side) -> Side {
    if side == Side::Base { Side::New } else { Side::Base }
}
