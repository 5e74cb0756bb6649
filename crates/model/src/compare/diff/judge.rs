//! Gives each row and each total a verdict, all by one statistic.
//!
//! # Terms
//!
//! - A *track* is one row, or one total, across all the captures that have it.
//! - A *change* is the logarithm of the new time over the base time, so a slowdown and the speed-up
//!   that undoes it have the same size. Changes become plain fractions only in a [`Shift`].
//! - *Drift* is the change of the median row. A machine that got slower shows up as drift.
//! - *Noise* is the largest change that the variation between captures explains.
//! - A *chance* is the probability of a false alarm that a test is allowed.
//! - A *finding* is the result of one test of a track, either as measured or with drift taken out.
//!
//! # From a finding to a verdict
//!
//! ```text
//! is the change within the threshold?          yes: unchanged
//! is it beyond noise, and more than a tick?    no:  inconclusive
//! does it also show as measured?               no:  inconclusive
//! otherwise, by its sign:                      regression or improvement
//! ```
//!
//! Noise is never put above what makes a change *obvious*: one so large that it needs no measure of
//! noise. That is the only kind that can be judged with one capture a side. The `OBVIOUS_` constants say
//! what it takes.
//!
//! Rows are judged with drift taken out, and totals first as measured. The rows share one chance between
//! them, so that a model with many ops raises no more false alarms than a small one. The host and each
//! device have a [`Judge`] of their own, and an equal part of that chance.
//! `make bench-capture` counts false alarms and missed slowdowns: run it after changing a constant here.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::drift::Background;
use super::noise::{Difference, Prior, mean, median};
use super::track::{Point, Track, Tracks};
use super::{Change, DiffOptions, Drift, Shift, Side, Statistic, Verdict};
use crate::Name;

/// The chance that noise alone gets any row past its limit, by one statistic and in either
/// direction. The totals share as much again.
const CHANCE: f64 = 0.01;
/// The chance that goes with the noise that is shown for drift, which decides no exit status.
const DRIFT_CHANCE: f64 = 0.05;

/// A change must be this many ticks of its clock. Over one, since a histogram's buckets blur a tick.
const TICKS: f64 = 1.5;
/// No clock is taken to be finer than this. The cycle counters of many phones tick at 19 to 24 MHz.
const FINEST_TICK_NS: f64 = 50.0;

/// For a change to be obvious, it must be this ratio beyond the spread of both sides' captures.
const OBVIOUS_RATIO: f64 = 1.5;
/// An obvious change is also at least this share of the time of all the rows of its variant.
const OBVIOUS_SHARE: f64 = 0.005;
/// An obvious change rests on this many calls in each capture, or else on this much time.
const OBVIOUS_CALLS: u64 = 5;
const OBVIOUS_NS: f64 = 100e6;
/// An obvious change of a mean is this many standard errors, so that a few interrupted calls cannot
/// make it.
const OBVIOUS_ERRORS: f64 = 4.0;

/// In a row that takes this long in a capture, a few slow calls are its own and not interruptions.
const UNINTERRUPTIBLE_NS: f64 = 1e9;

/// Other programs take the caches and the core for some of the calls. That can add this share of all
/// the time to any row's mean, which is much for a tiny op.
const NEIGHBOURS_SHARE: f64 = 0.002;

pub struct Judgement {
    pub statistic: Statistic,
    /// By device, for those that have enough rows. The host comes first.
    pub drifts: Vec<(Name, Drift)>,
    pub totals: Vec<Change>,
    pub changes: Vec<Change>,
}

impl Judgement {
    pub fn any(&self, verdict: Verdict) -> bool {
        self.totals.iter().chain(&self.changes).any(|change| change.verdict == verdict)
    }
}

/// Judges the totals and the `shown` rows, which may be sums of those in `tracks`.
pub fn all(
    options: DiffOptions,
    sides: &[Side],
    tracks: &Tracks,
    shown: &[&Track],
    statistic: Statistic,
) -> Judgement {
    // In the order of the devices' names, which puts the host first.
    let mut devices: Vec<(&Name, Vec<&Track>, usize)> = Vec::new();
    for Track { key, .. } in &tracks.totals {
        if let Err(at) = devices.binary_search_by(|(known, ..)| (*known).cmp(&key.device)) {
            devices.insert(at, (&key.device, Vec::new(), 0));
        }
    }
    let names: Vec<&Name> = devices.iter().map(|device| device.0).collect();
    let position = |track: &Track| names.partition_point(|&name| *name < track.key.device);
    tracks.rows.iter().for_each(|row| devices[position(row)].1.push(row));
    shown.iter().for_each(|row| devices[position(row)].2 += 1);
    let chances = [devices.len(), tracks.totals.len()].map(|count| CHANCE / count as f64);
    let judge = |(_, rows, shown): &(_, Vec<&Track>, usize)| {
        Judge::new(options, Background::of(rows, sides, statistic), rows, *shown, chances)
    };
    let judges: Vec<Judge> = devices.iter().map(judge).collect();

    let mut changes: Vec<(Change, Rank)> = shown.iter().map(|row| judges[position(row)].row(row)).collect();
    // Ties keep the order of their keys.
    changes.sort_by_cached_key(|(_, rank)| Reverse(*rank));
    let drifts = names.iter().zip(&judges).filter_map(|(&name, judge)| Some((name.clone(), judge.drift?)));
    Judgement {
        statistic,
        drifts: drifts.collect(),
        totals: tracks.totals.iter().map(|total| judges[position(total)].total(total)).collect(),
        changes: changes.into_iter().map(|(change, _)| change).collect(),
    }
}

/// A large row's noise can outweigh a small row's real change, so changes that noise explains come
/// last, and count for less the more easily it does.
type Rank = (bool, u64);

fn rank(is_certain: bool, ns: f64) -> Rank {
    // Floats without a sign compare as their bits do.
    (is_certain, ns.abs().to_bits())
}

/// One way of looking at one track. Changes are logarithms of ratios.
#[derive(Clone, Copy)]
struct Finding {
    change: f64,
    /// What the change must exceed. It is infinite if nothing would do.
    limit: f64,
    /// Whether the limit rests on a measure of noise.
    is_measured: bool,
}

impl Finding {
    fn verdict(&self, threshold: f64) -> Verdict {
        if self.change.abs() <= threshold.ln_1p() {
            Verdict::Unchanged
        } else if self.change.abs() <= self.limit {
            Verdict::Inconclusive
        } else if self.change > 0.0 {
            Verdict::Regression
        } else {
            Verdict::Improvement
        }
    }

    /// The size, as a fraction, of a change of `limit` in the direction of `change`.
    fn noise(&self) -> Option<f64> {
        Some(self.limit.copysign(self.change).exp_m1().abs()).filter(|it| self.is_measured && it.is_finite())
    }
}

fn is_decided(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Regression | Verdict::Improvement)
}

#[derive(Clone, Copy, PartialEq)]
enum View {
    AsMeasured,
    WithoutDrift,
}

/// Judges the rows and totals of the host, or of one device.
struct Judge {
    options: DiffOptions,
    background: Background,
    drift: Option<Drift>,
    /// The sum of the typical times of the base's rows, without what they spent helping each other.
    all_rows_ns: f64,
    /// The same for each variant. Beside a long one, no change of a short one would be large enough to count.
    variant_ns: BTreeMap<Name, f64>,
    /// What the new side's rows take beyond their typical times.
    slow_calls_ns: f64,
    /// How much longer the means are than the typical times, on the side where that is more. A row that has
    /// only a mean may have been stretched as much.
    stretch: f64,
    /// How many runs a capture has, or 1 if it has none.
    runs: f64,
    row_count: usize,
    /// For its rows together, and for each total.
    rows_chance: f64,
    total_chance: f64,
}

impl Judge {
    fn new(
        options: DiffOptions,
        background: Background,
        rows: &[&Track],
        row_count: usize,
        [rows_chance, total_chance]: [f64; 2],
    ) -> Self {
        let drift = background.drift.map(|difference| {
            let Difference { change, spread, .. } = difference;
            let noise = difference.noise(Prior::default(), DRIFT_CHANCE);
            let limit = noise.unwrap_or(f64::INFINITY).min(OBVIOUS_RATIO.ln() + spread);
            let finding = Finding { change, limit, is_measured: noise.is_some() };
            Drift {
                shift: Shift { change: change.exp_m1(), net: 0.0, noise: finding.noise(), net_noise: None },
                verdict: finding.verdict(options.threshold),
                is_past_machine: change.abs() > options.max_drift.ln_1p(),
            }
        });
        let runs =
            rows.iter().filter(|row| row.is_per_run).map(|row| row.points[0].length).fold(1.0, f64::max);
        let mut variant_ns = BTreeMap::new();
        rows.iter().for_each(|row| {
            *variant_ns.entry(row.key.variant.clone()).or_default() += per_run(row, runs, own_base_ns(row))
        });
        let all_rows_ns = variant_ns.values().sum();
        let [base, new] = [Side::Base, Side::New].map(|side| {
            let steady = || rows.iter().filter(|row| row.has_typical);
            [Statistic::Mean, Statistic::Typical]
                .map(|it| steady().filter_map(|row| row.time(side, it)).sum::<f64>())
        });
        let (slow_calls_ns, stretch) =
            (new[0] - new[1], (base[0] / base[1]).max(new[0] / new[1]).max(1.0).ln());
        Self {
            options,
            background,
            drift,
            all_rows_ns,
            variant_ns,
            slow_calls_ns,
            stretch,
            runs,
            row_count,
            rows_chance,
            total_chance,
        }
    }

    fn row(&self, row: &Track) -> (Change, Rank) {
        if !row.is_on_both_sides() {
            let change = self.unmatched(row);
            let ns = per_run(row, self.runs, change.change_ns);
            let rank = if row.may_be_missed { rank(false, 0.0) } else { rank(true, ns) };
            return (change, rank);
        }
        // Half of the chance is shared equally and half by time, so large rows need less evidence.
        let share = per_run(row, self.runs, own_base_ns(row)) / self.all_rows_ns.max(1.0);
        let chance = self.rows_chance * share.min(1.0).midpoint(1.0 / self.row_count as f64);
        let mut finding = self.test(row, View::WithoutDrift, chance);
        // If most rows really did get faster, taking the drift out makes an untouched row look slower.
        if self.drift.is_some_and(|drift| drift.is_past_machine && is_decided(drift.verdict)) {
            let measured = self.background.raw(row).change;
            finding.change = measured.clamp(finding.change.min(0.0), finding.change.max(0.0));
        }
        let mut change = self.matched(row, finding, self.options.threshold);
        // Without drift to speak of, the threshold applies to the change as measured.
        let has_drift = self.drift.is_some_and(|drift| drift.verdict != Verdict::Unchanged);
        if change.verdict == Verdict::Unchanged && !has_drift && !self.is_within(row) {
            change.verdict = Verdict::Inconclusive;
        }

        let net_ns = self.level(row, Side::Base).exp() * finding.change.exp_m1();
        let limit = if finding.is_measured { finding.limit } else { OBVIOUS_RATIO.ln() };
        let by_noise = finding.change.abs() / limit;
        let certainty = by_noise.min(net_ns.abs() / least_change_ns(row)).min(1.0);
        let rank = rank(is_decided(change.verdict), per_run(row, self.runs, net_ns) * certainty.powi(2));
        (change, rank)
    }

    /// A total has changed if it did so by more than its rows have in common, as when an op is added,
    /// or by more than is put down to the machine.
    fn total(&self, total: &Track) -> Change {
        if !total.is_on_both_sides() {
            return self.unmatched(total);
        }
        let DiffOptions { threshold, max_drift, .. } = self.options;
        let [measured, net] =
            [View::AsMeasured, View::WithoutDrift].map(|view| self.test(total, view, self.total_chance));
        let tries =
            [(measured, max_drift), (net, threshold)].map(|(it, least)| self.matched(total, it, least));
        let mut change = tries.into_iter().find(|change| is_decided(change.verdict)).unwrap_or_else(|| {
            let change = self.matched(total, measured, threshold);
            let is_within =
                self.is_within(total) || (change.verdict == Verdict::Unchanged && total.is_sampled);
            Change { verdict: if is_within { Verdict::Unchanged } else { Verdict::Inconclusive }, ..change }
        });
        change.shift.iter_mut().for_each(|shift| shift.net = net.change.exp_m1());
        change
    }

    fn test(&self, track: &Track, view: View, chance: f64) -> Finding {
        let (background, statistic) = (&self.background, self.background.statistic);
        let (difference, prior) = match view {
            View::AsMeasured => (background.raw(track), Prior::default()),
            View::WithoutDrift => (background.net(track), background.prior(track)),
        };
        let Difference { change, spread, .. } = difference;
        let squared_errors = track.by_side(&|point| point.error_ns.powi(2));
        let squared_error = |squares: &Vec<f64>| mean(squares).unwrap_or(0.0) / squares.len() as f64;
        let sampling_ns = OBVIOUS_ERRORS * squared_errors.iter().map(squared_error).sum::<f64>().sqrt();
        let base_ns = track.time(Side::Base, statistic).unwrap_or(0.0).max(1.0);
        let sampling = (sampling_ns / (base_ns * change.min(0.0).exp())).ln_1p();
        let variant_ns = self.variant_ns.get(&track.key.variant).copied().unwrap_or(0.0);
        let is_mean = statistic == Statistic::Mean || !track.has_typical;

        let mut least_noise = if view == View::WithoutDrift { background.unevenness } else { 0.0 };
        // On a busy machine, interruptions can fall on the same op in every capture of one side.
        let is_long = |side| track.on(side).all(|point| point.observed_ns >= UNINTERRUPTIBLE_NS);
        if is_mean && track.has_typical && !is_long(Side::Base) && !is_long(Side::New) {
            let neighbours = (NEIGHBOURS_SHARE * variant_ns / base_ns).ln_1p();
            least_noise = least_noise.max(sampling).max(neighbours);
        }
        if is_mean && track.is_sampled {
            least_noise = least_noise.max(sampling);
        }
        let level = self.level(track, Side::Base);
        let stall_ns = if is_mean { background.stall_ns / track.points[0].length } else { 0.0 };
        let stall = (stall_ns / (level + change.min(0.0)).exp()).ln_1p();
        let stall = if track.has_typical { stall } else { stall.max(self.stretch) };
        let noise = difference.noise(prior, chance).map(|noise| noise.max(least_noise).max(stall));

        let size_ns = (level.exp() * change.exp_m1()).abs();
        let has_enough =
            |point: &Point| point.observed_calls >= OBVIOUS_CALLS || point.observed_ns >= OBVIOUS_NS;
        // A mean that is only looked at for its slowest calls must pass the test of noise. If there is none,
        // most of all that slow calls cost must be in this row, since interruptions would fall on others too.
        let may_be_stalls = track.has_typical && (noise.is_some() || size_ns < self.slow_calls_ns / 2.0);
        let may_be_obvious = per_run(track, self.runs, size_ns) >= OBVIOUS_SHARE * variant_ns
            && track.points.iter().all(has_enough)
            && (!is_mean || (size_ns > sampling_ns && !may_be_stalls));
        let obvious = if may_be_obvious { stall.max(OBVIOUS_RATIO.ln() + spread) } else { f64::INFINITY };
        Finding { change, limit: noise.unwrap_or(f64::INFINITY).min(obvious), is_measured: noise.is_some() }
    }

    fn level(&self, track: &Track, side: Side) -> f64 {
        median(&mut track.values(side, |point| point.level(self.background.statistic))).unwrap_or(0.0)
    }

    /// Whether the change as measured is within the threshold.
    fn is_within(&self, track: &Track) -> bool {
        (self.level(track, Side::New) - self.level(track, Side::Base)).abs() <= self.options.threshold.ln_1p()
    }

    /// Puts a finding in terms of the times as measured, so that the verdict can be read off the figures.
    fn matched(&self, track: &Track, finding: Finding, threshold: f64) -> Change {
        let change = self.describe(track, finding.verdict(threshold));
        let (base_ns, change_ns) = (change.base_ns.unwrap_or(0.0), change.change_ns);
        let base_level = self.level(track, Side::Base);
        let measured = self.level(track, Side::New) - base_level;
        let sign = if change_ns < 0.0 { -1.0 } else { 1.0 };
        // Whatever was taken out of the finding is added to what the measured change must exceed.
        let limit =
            (finding.limit + sign * (measured - finding.change)).max(finding.limit.min(threshold.ln_1p()));
        let noise_ns = (base_level.exp() * (sign * limit).exp_m1().abs()).max(least_change_ns(track));
        let is_within = measured.abs() <= threshold.ln_1p();
        let shows = !is_within && sign * finding.change > 0.0 && change_ns.abs() > noise_ns;
        let verdict = match change.verdict {
            Verdict::Inconclusive if is_within => Verdict::Unchanged,
            verdict if is_decided(verdict) && !shows => Verdict::Inconclusive,
            verdict => verdict,
        };
        let shift = Shift {
            change: if change_ns == 0.0 { 0.0 } else { change_ns / base_ns },
            net: finding.change.exp_m1(),
            noise: Some(noise_ns / base_ns).filter(|noise| finding.noise().is_some() && noise.is_finite()),
            net_noise: finding.noise(),
        };
        Change { verdict, shift: Some(shift), ..change }
    }

    /// The change of a track that only one side has.
    fn unmatched(&self, track: &Track) -> Change {
        let verdict = if track.on(Side::New).next().is_some() { Verdict::Added } else { Verdict::Removed };
        self.describe(track, if track.may_be_missed { Verdict::Inconclusive } else { verdict })
    }

    fn describe(&self, track: &Track, verdict: Verdict) -> Change {
        let [base_calls, new_calls] = track.by_side(&|point| point.calls).map(|mut calls| median(&mut calls));
        let [base_ns, new_ns] =
            [Side::Base, Side::New].map(|side| track.time(side, self.background.statistic));
        Change {
            key: track.key.clone(),
            name: track.name.clone(),
            layer: track.layer.clone(),
            matched: track.matched,
            former: track.former.clone(),
            members: track.members,
            verdict,
            is_per_run: track.is_per_run,
            base_ns,
            new_ns,
            base_calls,
            new_calls,
            change_ns: new_ns.unwrap_or(0.0) - base_ns.unwrap_or(0.0),
            shift: None,
        }
    }
}

/// What the clock's ticks alone can change a track by.
fn least_change_ns(track: &Track) -> f64 {
    TICKS * track.points.iter().map(|point| point.tick_ns).fold(FINEST_TICK_NS, f64::max)
}

/// For weighing rows against each other. What happens outside the runs, such as loading, is spread over them.
fn per_run(track: &Track, runs: f64, ns: f64) -> f64 {
    if track.is_per_run { ns } else { ns / runs }
}

/// What a row adds to the time of all rows.
fn own_base_ns(row: &Track) -> f64 {
    let own_share = mean(&row.values(Side::Base, |point| point.own_share));
    row.time(Side::Base, Statistic::Typical).zip(own_share).map_or(0.0, |(ns, share)| ns * share)
}
