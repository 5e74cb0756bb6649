//! Puts captures of different lengths on one scale.
//!
//! A capture's *length* is how much work it holds. If the host marked runs, that is the number of runs.
//! Otherwise it is estimated from how often the rows were called, with the base's captures as 1.
//! A row that was measured in a sample of the runs has only that part of the length.

use std::sync::Arc;

use super::gather::{History, Observation};
use super::group;
use super::noise::{mean, median};
use super::sampling::{Leeway, Sample, Samples};
use super::{Match, Side, Statistic};
use crate::{Kind, Name, RowKey};

/// How unlike the lengths of the two sides may be before that is worth a note.
const SIMILAR_LENGTHS: std::ops::RangeInclusive<f64> = 0.9..=1.1;
/// A machine is busy if interruptions add this share of a typical run to its rows.
const BUSY_SHARE: f64 = 0.25;
/// Runs are stalled if their typical time is this many times what their rows' typical times suggest.
const STALLED_RATIO: f64 = 1.5;

/// One row in one capture, for one run or for a capture as long as those of the base.
#[derive(Clone, Copy)]
pub struct Point {
    pub capture: usize,
    pub side: Side,
    pub calls: f64,
    pub mean_ns: f64,
    pub typical_ns: f64,
    /// How far the times move if each call takes one more tick of its clock.
    pub tick_ns: f64,
    pub error_ns: f64,
    /// The part of the times that counts in a sum of rows, from 0 to 1.
    pub own_share: f64,
    /// What the capture's figures were divided by.
    pub length: f64,
    /// What the figures rest on, unscaled.
    pub observed_calls: u64,
    pub observed_ns: f64,
}

impl Point {
    pub fn ns(&self, statistic: Statistic) -> f64 {
        match statistic {
            Statistic::Mean => self.mean_ns,
            Statistic::Typical => self.typical_ns,
        }
    }

    pub fn call_ns(&self) -> f64 {
        self.typical_ns / self.calls
    }

    /// The logarithm of the time, in which a call takes at least a nanosecond, or half a tick.
    pub fn level(&self, statistic: Statistic) -> f64 {
        self.ns(statistic).max(self.calls).max(self.tick_ns / 2.0).ln()
    }
}

/// One row, or one total, across the captures that have it.
pub struct Track {
    pub key: Arc<RowKey>,
    pub name: Name,
    /// These four are as in [`super::Change`].
    pub layer: Option<Name>,
    pub matched: Option<Match>,
    pub former: Option<(Arc<RowKey>, Name)>,
    pub members: [usize; 2],
    pub is_per_run: bool,
    /// Without it, the typical times are the means. For a sum, it says which most of the time is.
    pub has_typical: bool,
    pub points: Vec<Point>,
    /// Whether a capture measured it in only a sample of its runs.
    pub is_sampled: bool,
    pub leeway: Leeway,
    /// Whether the side that lacks it may only have missed it.
    pub may_be_missed: bool,
    /// For a total: whether even the fastest runs of a side were interrupted.
    pub is_stalled: bool,
}

impl Track {
    pub fn on(&self, side: Side) -> impl Iterator<Item = &Point> {
        self.points.iter().filter(move |point| point.side == side)
    }

    pub fn is_on_both_sides(&self) -> bool {
        self.on(Side::Base).next().is_some() && self.on(Side::New).next().is_some()
    }

    pub fn values(&self, side: Side, value: impl Fn(&Point) -> f64) -> Vec<f64> {
        self.on(side).map(value).collect()
    }

    pub fn by_side(&self, value: &dyn Fn(&Point) -> f64) -> [Vec<f64>; 2] {
        [Side::Base, Side::New].map(|side| self.values(side, value))
    }

    /// The median over a side's captures. Between two middle values it is geometric, as changes are.
    pub fn time(&self, side: Side, statistic: Statistic) -> Option<f64> {
        let mut times = self.values(side, |point| point.ns(statistic));
        let plain = median(&mut times)?;
        let (lower, upper) = (times[(times.len() - 1) / 2], times[times.len() / 2]);
        Some(if 0.0 < lower && lower < upper { (lower * upper).sqrt() } else { plain })
    }
}

#[derive(Default)]
pub struct Tracks {
    pub rows: Vec<Track>,
    pub totals: Vec<Track>,
    /// Whether captures without runs turned out to hold different amounts of work.
    pub lengths_differ: bool,
    /// Whether both sides have a model, but none of its variants in common.
    pub variants_differ: bool,
    /// Whether one side measured the ops of clearly more of a variant's runs.
    pub sampling_differs: bool,
    /// Whether each capture is one whole piece of work, which is not scaled.
    is_whole: bool,
}

impl Tracks {
    /// The histories are in the order of their keys.
    pub fn of(histories: &[History], sides: &[Side], is_whole: bool) -> Self {
        let mut tracks = Self { is_whole, ..Self::default() };
        for model in histories.chunk_by(|a, b| a.key.model == b.key.model) {
            let variants = || model.chunk_by(|a, b| a.key.variant == b.key.variant);
            variants().for_each(|variant| tracks.add_variant(sides, variant));
            let is_on_both_sides = |entries: &[History]| {
                let is_on = |side| entries.iter().any(|history| history.is_on(side, sides));
                is_on(Side::Base) && is_on(Side::New)
            };
            tracks.variants_differ |= is_on_both_sides(model) && !variants().any(is_on_both_sides);
        }
        tracks
    }

    fn add_variant(&mut self, sides: &[Side], entries: &[History]) {
        let runs = entries.iter().find(|it| it.key.kind == Kind::Run);
        let mut run_counts = vec![0.0; sides.len()];
        let mut samples = Samples { sides, all: vec![Sample::default(); sides.len()] };
        for (observation, &sample) in runs.iter().flat_map(|it| it.observations.iter().zip(&it.samples)) {
            run_counts[observation.capture] = if self.is_whole { 1.0 } else { observation.calls as f64 };
            samples.all[observation.capture] = sample;
        }
        self.sampling_differs |= samples.sparser_side().is_some();
        for device in entries.chunk_by(|a, b| a.key.device == b.key.device) {
            self.add_device(&samples, device, &run_counts);
        }
    }

    /// The entries of the host, which end with its runs if it has any, or those of one device.
    fn add_device(&mut self, samples: &Samples, entries: &[History], run_counts: &[f64]) {
        let sides = samples.sides;
        let row_track = |row: &History, lengths: &[f64], is_per_run| {
            let mut track = track(sides, row, lengths, is_per_run);
            samples.allow_for_row(&mut track, row);
            track
        };
        let (rows, runs) = entries.split_at(entries.partition_point(|it| it.key.kind != Kind::Run));
        let first = self.rows.len();
        let mut observations = rows.iter().flat_map(|history| &history.observations);
        if observations.all(|observation| run_counts[observation.capture] > 0.0) {
            self.rows.extend(rows.iter().map(|row| row_track(row, run_counts, !self.is_whole)));
            if let Some(runs) = runs.first() {
                let mut total = track(sides, runs, run_counts, !self.is_whole);
                samples.allow_for_runs(&mut total, &self.rows[first..]);
                allow_for_stalls(&mut total, &self.rows[first..], sides.len());
                self.totals.push(total);
                return;
            }
        } else {
            // A trace can hold one compilation and any number of executions, so each kind has a length.
            for kind in rows.chunk_by(|a, b| a.key.kind == b.key.kind) {
                let lengths = if self.is_whole { vec![1.0; sides.len()] } else { lengths(sides, kind) };
                let new_lengths = lengths.iter().zip(sides).filter(|(_, side)| **side == Side::New);
                self.lengths_differ |=
                    new_lengths.into_iter().any(|(length, _)| !SIMILAR_LENGTHS.contains(length));
                self.rows.extend(kind.iter().map(|row| row_track(row, &lengths, false)));
            }
        }
        self.totals.push(group::total(sides, &self.rows[first..]));
    }
}

/// On a busy machine, every run of a long model is interrupted somewhere, though most calls of each op are
/// not. Then only the part of a total's change that its rows also show is judged.
fn allow_for_stalls(total: &mut Track, rows: &[Track], captures: usize) {
    let mut sums = vec![[0.0; 2]; captures];
    for point in rows.iter().flat_map(|row| &row.points) {
        let [mean_ns, typical_ns] = &mut sums[point.capture];
        *mean_ns += point.mean_ns * point.own_share;
        *typical_ns += point.typical_ns * point.own_share;
    }
    let medians = |figure: &dyn Fn(&Point, f64, f64) -> f64| {
        let of_run = |run: &Point| figure(run, sums[run.capture][0], sums[run.capture][1]);
        total.by_side(&of_run).map(|mut side| median(&mut side).unwrap_or(f64::NAN))
    };
    let lost = medians(&|run, mean_ns, typical_ns| (mean_ns - typical_ns) / run.typical_ns);
    // All that the rows lost is in the mean run, so the typical run should be without it.
    let stretch = medians(&|run, mean_ns, ns| run.typical_ns / (run.mean_ns - (mean_ns - ns)).max(ns));
    let [base, new] = medians(&|run, _, typical_ns| run.typical_ns / typical_ns);
    if total.has_typical && lost.iter().any(|&share| share >= BUSY_SHARE) {
        total.leeway.widen((new / base).ln());
        total.is_stalled = stretch.iter().chain(&[new / base, base / new]).any(|&it| it >= STALLED_RATIO);
    }
}

/// How much work each capture holds, where the base's hold 1: the median ratio of its rows' calls.
fn lengths(sides: &[Side], rows: &[History]) -> Vec<f64> {
    let mut ratios = vec![Vec::new(); sides.len()];
    let calls = |observation: &Observation| observation.calls as f64 * observation.weight;
    for history in rows {
        if let Some(usual) = base_mean(sides, history, calls) {
            for observation in &history.observations {
                ratios[observation.capture].push(calls(observation) / usual);
            }
        }
    }
    ratios.iter_mut().map(|ratios| median(ratios).unwrap_or(1.0)).collect()
}

fn base_mean(sides: &[Side], history: &History, value: impl Fn(&Observation) -> f64) -> Option<f64> {
    let base = history.observations.iter().filter(|observation| sides[observation.capture] == Side::Base);
    mean(&base.map(value).collect::<Vec<_>>())
}

fn track(sides: &[Side], history: &History, lengths: &[f64], is_per_run: bool) -> Track {
    let observations = &history.observations;
    // A row with as many calls in a long capture as in a short one, such as a compilation before the
    // runs, does not get cheaper by being spread over more of them.
    let is_one_off = observations.iter().all(|observation| observation.calls == observations[0].calls);
    let length = |observation: &Observation| lengths[observation.capture] / observation.weight;
    let fixed_length = base_mean(sides, history, length).filter(|_| is_one_off);
    // A sample that missed a row's few slow calls looks steadier than the row is.
    let deviations = observations.iter().map(|it| it.error_ns / (it.calls as f64).sqrt());
    let widest_ns = deviations.fold(0.0, f64::max);
    let has_typical = observations.iter().all(|observation| observation.typical_ns.is_some());
    // A capture in which every call read 0 does not show its clock's tick, and another may.
    let call_tick_ns = observations.iter().map(|it| it.tick_ns / it.calls as f64).fold(0.0, f64::max);
    let points = observations.iter().map(|observation| {
        let &Observation { capture, calls, self_ns, own_share, typical_ns, error_ns, weight, .. } =
            observation;
        let length = fixed_length.unwrap_or(length(observation));
        let error_ns = if weight > 1.0 { widest_ns * (calls as f64).sqrt() } else { error_ns };
        Point {
            capture,
            side: sides[capture],
            calls: calls as f64 / length,
            mean_ns: self_ns / length,
            typical_ns: typical_ns.filter(|_| has_typical).unwrap_or(self_ns) / length,
            tick_ns: call_tick_ns * calls as f64 / length,
            error_ns: error_ns / length,
            own_share,
            length,
            observed_calls: calls,
            observed_ns: self_ns,
        }
    });
    Track {
        key: history.key.clone(),
        name: history.name.clone(),
        layer: history.layer.clone(),
        matched: history.matched,
        former: history.former.clone(),
        members: [Side::Base, Side::New].map(|side| history.is_on(side, sides).into()),
        is_per_run,
        has_typical,
        points: points.collect(),
        is_sampled: observations.iter().any(|observation| observation.weight > 1.0),
        leeway: Leeway::default(),
        may_be_missed: false,
        is_stalled: false,
    }
}
