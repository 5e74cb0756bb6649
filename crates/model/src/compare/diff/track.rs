//! Puts captures of different lengths on one scale.
//!
//! A capture's *length* is how much work it holds. If the host marked runs, that is the number of runs.
//! Otherwise it is estimated from how often the rows were called, with the base's captures as 1.
//! A row that was measured in a sample of the runs has only that part of the length.

use std::sync::Arc;

use super::gather::{Comparison, History, Observation, total_key};
use super::noise::{mean, median};
use super::sampling::{Leeway, Sample, Samples};
use super::{Side, Statistic};
use crate::{Kind, Name, RowKey};

/// How unlike the lengths of the two sides may be before that is worth a note.
const SIMILAR_LENGTHS: std::ops::RangeInclusive<f64> = 0.9..=1.1;

/// One row in one capture, for one run or for a capture as long as those of the base.
#[derive(Clone, Copy)]
pub struct Point {
    pub capture: usize,
    pub side: Side,
    pub calls: f64,
    mean_ns: f64,
    typical_ns: f64,
    pub error_ns: f64,
    /// The part of the times that counts in a sum of rows, from 0 to 1.
    pub own_share: f64,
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

    fn own_part(&self) -> Self {
        Self {
            mean_ns: self.mean_ns * self.own_share,
            typical_ns: self.typical_ns * self.own_share,
            error_ns: self.error_ns * self.own_share,
            observed_ns: self.observed_ns * self.own_share,
            own_share: 1.0,
            ..*self
        }
    }

    /// The logarithm of the time, in which a call takes at least a nanosecond.
    pub fn level(&self, statistic: Statistic) -> f64 {
        self.ns(statistic).max(self.calls).ln()
    }
}

/// One row, or one total, across the captures that have it.
pub struct Track {
    pub key: Arc<RowKey>,
    pub name: Name,
    pub is_per_run: bool,
    /// Without it, the typical times are the means.
    pub has_typical: bool,
    pub points: Vec<Point>,
    /// Whether a capture measured it in only a sample of its runs.
    pub is_sampled: bool,
    pub leeway: Leeway,
    /// Whether the side that lacks it may only have missed it.
    pub may_be_missed: bool,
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
}

type Entry<'a> = (&'a Arc<RowKey>, &'a History);

impl Tracks {
    pub fn of(comparison: &Comparison) -> Self {
        let (mut tracks, sides) = (Self::default(), &comparison.sides);
        let entries: Vec<Entry> = comparison.histories.iter().collect();
        for model in entries.chunk_by(|a, b| a.0.model == b.0.model) {
            let variants = || model.chunk_by(|a, b| a.0.variant == b.0.variant);
            variants().for_each(|variant| tracks.add_variant(sides, variant));
            let is_on_both_sides = |entries: &[Entry]| {
                let observations = entries.iter().flat_map(|(_, history)| &history.observations);
                let is_on = |side| observations.clone().any(|observation| sides[observation.capture] == side);
                is_on(Side::Base) && is_on(Side::New)
            };
            tracks.variants_differ |= is_on_both_sides(model) && !variants().any(is_on_both_sides);
        }
        tracks
    }

    fn add_variant(&mut self, sides: &[Side], entries: &[Entry]) {
        let runs = entries.iter().find(|(key, _)| key.kind == Kind::Run);
        let mut run_counts = vec![0.0; sides.len()];
        let mut samples = Samples { sides, all: vec![Sample::default(); sides.len()] };
        for (observation, &sample) in runs.iter().flat_map(|(_, it)| it.observations.iter().zip(&it.samples))
        {
            run_counts[observation.capture] = observation.calls as f64;
            samples.all[observation.capture] = sample;
        }
        self.sampling_differs |= samples.sparser_side().is_some();
        for device in entries.chunk_by(|a, b| a.0.device == b.0.device) {
            self.add_device(&samples, device, &run_counts);
        }
    }

    /// The entries of the host, which end with its runs if it has any, or those of one device.
    fn add_device(&mut self, samples: &Samples, entries: &[Entry], run_counts: &[f64]) {
        let sides = samples.sides;
        let row_track = |row: Entry, lengths: &[f64], is_per_run| {
            let mut track = track(sides, row, lengths, is_per_run);
            samples.allow_for_row(&mut track, row.1);
            track
        };
        let (rows, runs) = entries.split_at(entries.partition_point(|(key, _)| key.kind != Kind::Run));
        let first = self.rows.len();
        let mut observations = rows.iter().flat_map(|(_, history)| &history.observations);
        if observations.all(|observation| run_counts[observation.capture] > 0.0) {
            self.rows.extend(rows.iter().map(|&row| row_track(row, run_counts, true)));
            if let Some(&runs) = runs.first() {
                let mut total = track(sides, runs, run_counts, true);
                samples.allow_for_runs(&mut total, &self.rows[first..]);
                self.totals.push(total);
                return;
            }
        } else {
            // A trace can hold one compilation and any number of executions, so each kind has a length.
            for kind in rows.chunk_by(|a, b| a.0.kind == b.0.kind) {
                let lengths = lengths(sides, kind);
                let new_lengths = lengths.iter().zip(sides).filter(|(_, side)| **side == Side::New);
                self.lengths_differ |=
                    new_lengths.into_iter().any(|(length, _)| !SIMILAR_LENGTHS.contains(length));
                self.rows.extend(kind.iter().map(|&row| row_track(row, &lengths, false)));
            }
        }
        self.totals.push(sum(sides, &self.rows[first..]));
    }
}

/// How much work each capture holds, where the base's hold 1: the median ratio of its rows' calls.
fn lengths(sides: &[Side], rows: &[Entry]) -> Vec<f64> {
    let mut ratios = vec![Vec::new(); sides.len()];
    let calls = |observation: &Observation| observation.calls as f64 * observation.weight;
    for (_, history) in rows {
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

fn track(sides: &[Side], (key, history): Entry, lengths: &[f64], is_per_run: bool) -> Track {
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
            error_ns: error_ns / length,
            own_share,
            observed_calls: calls,
            observed_ns: self_ns,
        }
    });
    Track {
        key: key.clone(),
        name: history.name.clone(),
        is_per_run,
        has_typical,
        points: points.collect(),
        is_sampled: observations.iter().any(|observation| observation.weight > 1.0),
        leeway: Leeway::default(),
        may_be_missed: false,
    }
}

/// The total of a device, and that of the host where it marked no runs. What a row spent helping another
/// is left out, since the other's wall time already covers it.
fn sum(sides: &[Side], rows: &[Track]) -> Track {
    let mut sums: Vec<Option<Point>> = vec![None; sides.len()];
    for point in rows.iter().flat_map(|row| &row.points).map(Point::own_part) {
        let Some(sum) = &mut sums[point.capture] else {
            sums[point.capture] = Some(Point { calls: 1.0, ..point });
            continue;
        };
        // The calls that count are those of the rows that make up most of the time.
        if point.mean_ns > sum.mean_ns {
            sum.observed_calls = point.observed_calls;
        }
        sum.mean_ns += point.mean_ns;
        sum.typical_ns += point.typical_ns;
        sum.error_ns = (sum.error_ns.powi(2) + point.error_ns.powi(2)).sqrt();
        sum.observed_ns += point.observed_ns;
    }
    let base_ns = |row: &Track| mean(&row.values(Side::Base, |point| point.mean_ns)).unwrap_or(0.0);
    let all_ns = rows.iter().map(base_ns).sum::<f64>().max(1.0);
    let of_all = |end: fn(&Leeway) -> f64| {
        (rows.iter().map(|row| base_ns(row) * end(&row.leeway).exp_m1()).sum::<f64>() / all_ns).ln_1p()
    };
    let key = total_key(rows[0].key.run_key(), rows[0].key.device.clone());
    Track {
        name: key.op_type.clone(),
        key,
        is_per_run: rows[0].is_per_run,
        has_typical: rows.iter().any(|row| row.has_typical),
        points: sums.into_iter().flatten().collect(),
        is_sampled: rows.iter().any(|row| row.is_sampled),
        leeway: Leeway { down: of_all(|leeway| leeway.down), up: of_all(|leeway| leeway.up) },
        may_be_missed: rows.iter().all(|row| row.may_be_missed),
    }
}
