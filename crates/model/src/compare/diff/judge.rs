//! Gives each row, each total and the whole comparison a verdict.
//!
//! # Terms
//!
//! - A *track* is one row, or one total, across all the captures that have it.
//! - A *change* is the logarithm of the new time over the base time, so a slowdown and the speed-up
//!   that undoes it have the same size. Changes become plain fractions only in a [`Shift`].
//! - *Drift* is the change of the median row. A machine that got slower shows up as drift.
//! - *Noise* is the largest change that the variation between captures explains.
//! - A *chance* is the probability of a false alarm that a test is allowed.
//! - A *finding* is the result of one test of a track: by its mean or its typical time, and either as
//!   measured or with drift taken out.
//!
//! # From a finding to a verdict
//!
//! ```text
//! is the change within the threshold?    yes: unchanged
//! is it beyond noise, or obvious?        no:  inconclusive
//! otherwise, by its sign:                regression or improvement
//! ```
//!
//! A change is *obvious* if it is so large that it needs no measure of noise. That is the only kind that
//! can be judged with one capture a side. The `OBVIOUS_` constants say what it takes.
//!
//! Rows are judged with drift taken out, and totals first as measured. The rows share one chance between
//! them, so that a model with many ops raises no more false alarms than a small one. The host and each
//! device have a [`Judge`] of their own, and an equal part of that chance.
//! `make bench-capture` counts false alarms and missed slowdowns: run it after changing a constant here.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::drift::Background;
use super::gather::Comparison;
use super::noise::{Difference, Prior, mean, median};
use super::track::{Point, Track, Tracks};
use super::{Change, Diff, DiffOptions, Drift, FailureKey, Note, Shift, Side, Statistic, Verdict};
use crate::{Kind, Name, RowKey};

/// The chance that noise alone gets any row past its limit, by one statistic and in either
/// direction. The totals share as much again.
const CHANCE: f64 = 0.01;
/// The chance that goes with the noise that is shown for drift, which decides no exit status.
const DRIFT_CHANCE: f64 = 0.05;

/// For a change to be obvious, every capture of one side must be this many times as slow as every
/// capture of the other.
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

pub fn diff(comparison: &Comparison, new_failures: Vec<(FailureKey, u64)>, more_notes: Vec<Note>) -> Diff {
    let tracks = Tracks::of(comparison);
    let judges = Judge::for_each_device(comparison, &tracks);
    let judge = |track: &Track| &judges[judges.partition_point(|judge| judge.device < track.key.device)];
    let totals: Vec<Change> = tracks.totals.iter().map(|total| judge(total).total(total)).collect();
    let changes = largest_first(tracks.rows.iter().map(|row| judge(row).row(row)).collect());

    let count = |side| comparison.sides.iter().filter(|&&other| other == side).count();
    let (base_captures, new_captures) = (count(Side::Base), count(Side::New));
    let all = || totals.iter().chain(&changes);
    let shifts = || all().filter_map(|change| change.shift);
    let is_noise_known = shifts().any(|shift| shift.noise.is_some());
    let mut notes = Vec::new();
    if shifts().next().is_none() {
        notes.push(Note::NothingInCommon);
    } else {
        if base_captures.max(new_captures) == 1 {
            notes.push(Note::OneCaptureEach);
        } else if base_captures.min(new_captures) < 3 || !is_noise_known {
            notes.push(Note::FewCaptures);
        }
        let lacks_drift = |track: &Track| track.is_on_both_sides() && judge(track).drift.is_none();
        // Where sampling differs, rows are left out of the drift, and its own note says so.
        let has_few_rows = !tracks.sampling_differs && tracks.totals.iter().any(lacks_drift);
        notes.extend(has_few_rows.then_some(Note::FewRows));
    }
    notes.extend(tracks.lengths_differ.then_some(Note::DifferentLengths));
    notes.extend(tracks.variants_differ.then_some(Note::DifferentVariants));
    notes.extend(tracks.sampling_differs.then_some(Note::DifferentSampling));
    notes.extend(tracks.rows.iter().any(|row| row.may_be_missed).then_some(Note::MissedBySample));
    notes.extend(more_notes);

    let any = |verdict| all().any(|change| change.verdict == verdict);
    let is_any_total_in_doubt = totals.iter().any(|total| total.verdict == Verdict::Inconclusive);
    let verdict = if any(Verdict::Regression) || !new_failures.is_empty() {
        Verdict::Regression
    } else if any(Verdict::Improvement) {
        Verdict::Improvement
    } else if !is_noise_known || is_any_total_in_doubt {
        Verdict::Inconclusive
    } else {
        Verdict::Unchanged
    };
    let drifts = judges.into_iter().filter_map(|judge| Some((judge.device, judge.drift?)));
    let mut drifts = drifts.peekable();
    let drift = drifts.next_if(|(device, _)| device.is_empty()).map(|(_, drift)| drift);
    let (options, device_drifts) = (comparison.options, drifts.collect());
    Diff {
        options,
        base_captures,
        new_captures,
        verdict,
        drift,
        device_drifts,
        totals,
        changes,
        new_failures,
        notes,
    }
}

/// A large row's noise can outweigh a small row's real change, so changes that noise explains come
/// last, and count for less the more easily it does. Ties keep the order of their keys.
fn largest_first(mut changes: Vec<(Change, f64)>) -> Vec<Change> {
    changes.sort_by_cached_key(|(change, certainty)| {
        // Floats without a sign compare as their bits do.
        Reverse((*certainty >= 1.0, (change.change_ns * certainty.powi(2)).abs().to_bits()))
    });
    changes.into_iter().map(|(change, _)| change).collect()
}

/// One way of looking at one track. Changes are logarithms of ratios.
#[derive(Clone, Copy)]
struct Finding {
    statistic: Statistic,
    change: f64,
    noise: Option<f64>,
    /// How far another estimate may lie from this one without contradicting it.
    tolerance: f64,
    exceeds_noise: bool,
}

impl Finding {
    fn verdict(&self, threshold: f64) -> Verdict {
        if self.change.abs() <= threshold.ln_1p() {
            Verdict::Unchanged
        } else if !self.exceeds_noise {
            Verdict::Inconclusive
        } else if self.change > 0.0 {
            Verdict::Regression
        } else {
            Verdict::Improvement
        }
    }

    /// A weight for ranking. If noise explains the change, it is the change over the noise, kept under 1.
    /// Otherwise it is 1.
    fn certainty(&self) -> f64 {
        self.noise.filter(|_| !self.exceeds_noise).map_or(1.0, |noise| (self.change.abs() / noise).min(0.99))
    }

    fn shift(&self) -> Shift {
        let noise = self.noise.map(f64::exp_m1).filter(|noise| noise.is_finite());
        Shift { change: self.change.exp_m1(), noise }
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
    device: Name,
    options: DiffOptions,
    by_mean: Background,
    by_typical: Background,
    drift: Option<Drift>,
    /// The sum of the typical times of the base's rows, without what they spent helping each other.
    all_rows_ns: f64,
    /// The same for each variant. Beside a long one, no change of a short one would be large enough to count.
    variant_ns: BTreeMap<Name, f64>,
    row_count: usize,
    /// For its rows together, and for each total.
    rows_chance: f64,
    total_chance: f64,
}

impl Judge {
    /// In the order of the devices' names, which puts the host first.
    fn for_each_device(comparison: &Comparison, tracks: &Tracks) -> Vec<Self> {
        let mut devices: Vec<(&Name, Vec<&Track>)> = Vec::new();
        for track in tracks.totals.iter().chain(&tracks.rows) {
            let device = &track.key.device;
            let at = devices.partition_point(|(known, _)| *known < device);
            if devices.get(at).is_none_or(|(known, _)| *known != device) {
                devices.insert(at, (device, Vec::new()));
            }
            devices[at].1.extend((track.key.kind != Kind::Run).then_some(track));
        }
        let chances = [devices.len(), tracks.totals.len()].map(|count| CHANCE / count as f64);
        devices.iter().map(|(device, rows)| Self::new(comparison, device, rows, chances)).collect()
    }

    fn new(
        comparison: &Comparison,
        device: &Name,
        rows: &[&Track],
        [rows_chance, total_chance]: [f64; 2],
    ) -> Self {
        let options = comparison.options;
        let background = |statistic| Background::of(rows, &comparison.sides, statistic);
        let by_typical = background(Statistic::Typical);
        let drift = by_typical.drift.map(|difference| {
            let Difference { change, gap, .. } = difference;
            let noise = difference.noise(Prior::default(), DRIFT_CHANCE);
            let exceeds_noise = noise.is_some_and(|noise| change.abs() > noise) || gap >= OBVIOUS_RATIO.ln();
            let finding =
                Finding { statistic: Statistic::Typical, change, noise, tolerance: 0.0, exceeds_noise };
            let is_past_machine = change.abs() > options.max_drift.ln_1p();
            Drift { shift: finding.shift(), verdict: finding.verdict(options.threshold), is_past_machine }
        });
        let mut variant_ns = BTreeMap::new();
        rows.iter()
            .for_each(|row| *variant_ns.entry(row.key.variant.clone()).or_default() += own_base_ns(row));
        Self {
            variant_ns,
            device: device.clone(),
            options,
            by_mean: background(Statistic::Mean),
            by_typical,
            drift,
            all_rows_ns: rows.iter().map(|row| own_base_ns(row)).sum(),
            row_count: rows.len(),
            rows_chance,
            total_chance,
        }
    }

    /// The row's change, and how certain it is.
    fn row(&self, row: &Track) -> (Change, f64) {
        if !row.is_on_both_sides() {
            return (unmatched(row), if row.may_be_missed { 0.0 } else { 1.0 });
        }
        // Half of the chance is shared equally and half by time, so large rows need less evidence.
        let share = own_base_ns(row) / self.all_rows_ns.max(1.0);
        let chance = self.rows_chance * share.midpoint(1.0 / self.row_count as f64);
        let mut finding = self.find(row, View::WithoutDrift, chance);
        let mut verdict = finding.verdict(self.options.threshold);

        // If most rows really did get faster, taking the drift out makes an untouched row look slower.
        // `agreed` is the part of the change that also shows as measured.
        let measured = self.background(finding.statistic).raw(row).change;
        let agreed = measured.clamp(finding.change.min(0.0), finding.change.max(0.0));
        let drift = self.drift.filter(|drift| drift.verdict != Verdict::Unchanged);
        if let Some(Drift { verdict: drift_verdict, is_past_machine, .. }) = drift {
            if is_past_machine && is_decided(drift_verdict) {
                finding.change = agreed;
                verdict = finding.verdict(self.options.threshold);
            } else if is_decided(verdict) && agreed.abs() <= self.options.threshold.ln_1p() {
                verdict = Verdict::Inconclusive;
            }
        }
        (matched(row, &finding, verdict), finding.certainty())
    }

    /// A total has changed if it did so by more than its rows have in common, as when an op is added,
    /// or by more than is put down to the machine.
    fn total(&self, total: &Track) -> Change {
        if !total.is_on_both_sides() {
            return unmatched(total);
        }
        let DiffOptions { threshold, max_drift, .. } = self.options;
        let chance = self.total_chance;
        // A busier machine stretches the mean far more than it does the typical run.
        let steadier = if total.has_typical { &self.by_typical } else { &self.by_mean };
        let measured = self.test(total, steadier, View::AsMeasured, chance);
        if is_decided(measured.verdict(max_drift)) {
            return matched(total, &measured, measured.verdict(max_drift));
        }
        let net = if total.is_per_run {
            self.test(total, steadier, View::WithoutDrift, chance)
        } else {
            self.find(total, View::WithoutDrift, chance)
        };
        let measured_alike = self.test(total, self.background(net.statistic), View::AsMeasured, chance);
        let verdict = net.verdict(threshold);
        let is_confirmed = Finding { exceeds_noise: true, ..measured_alike }.verdict(threshold) == verdict;
        if is_decided(verdict) && is_confirmed {
            let noise = net.noise;
            return matched(total, &Finding { noise, ..measured_alike }, verdict);
        }
        matched(total, &measured, Finding { exceeds_noise: false, ..measured }.verdict(threshold))
    }

    fn background(&self, statistic: Statistic) -> &Background {
        match statistic {
            Statistic::Mean => &self.by_mean,
            Statistic::Typical => &self.by_typical,
        }
    }

    /// The mean is the time that was really spent, and is used wherever it is steady enough to decide
    /// or to contradict the typical time.
    fn find(&self, track: &Track, view: View, chance: f64) -> Finding {
        let by_mean = self.test(track, &self.by_mean, view, chance);
        if !track.has_typical || is_decided(by_mean.verdict(self.options.threshold)) {
            return by_mean;
        }
        let by_typical = self.test(track, &self.by_typical, view, chance);
        if (by_typical.change - by_mean.change).abs() > by_mean.tolerance { by_mean } else { by_typical }
    }

    /// Tests one track by the statistic of `background`.
    fn test(&self, track: &Track, background: &Background, view: View, chance: f64) -> Finding {
        let statistic = background.statistic;
        let (difference, prior) = match view {
            View::AsMeasured => (background.raw(track), Prior::default()),
            View::WithoutDrift => (background.net(track), background.prior),
        };
        let Difference { change, gap, .. } = difference;
        let squared_error = |side| {
            let squares = track.values(side, |point| point.error_ns.powi(2));
            mean(&squares).unwrap_or(0.0) / squares.len() as f64
        };
        let sampling_ns = OBVIOUS_ERRORS * (squared_error(Side::Base) + squared_error(Side::New)).sqrt();
        let base_ns = time(track, Side::Base, statistic).unwrap_or(0.0).max(1.0);
        let size_ns = (base_ns * change.exp_m1()).abs();
        let variant_ns = self.variant_ns.get(&track.key.variant).copied().unwrap_or(0.0);
        let has_enough =
            |point: &Point| point.observed_calls >= OBVIOUS_CALLS || point.observed_ns >= OBVIOUS_NS;
        let is_obvious = gap >= OBVIOUS_RATIO.ln()
            && size_ns >= OBVIOUS_SHARE * variant_ns
            && track.points.iter().all(has_enough)
            && (statistic == Statistic::Typical || size_ns > sampling_ns);
        let sampling = (sampling_ns / (base_ns * change.min(0.0).exp())).ln_1p();

        let mut least_noise = if view == View::WithoutDrift { background.unevenness } else { 0.0 };
        // On a busy machine, interruptions can fall on the same op in every capture of one side.
        let is_long = |side| track.on(side).all(|point| point.observed_ns >= UNINTERRUPTIBLE_NS);
        if statistic == Statistic::Mean && track.has_typical && !is_long(Side::Base) && !is_long(Side::New) {
            let neighbours = (NEIGHBOURS_SHARE * variant_ns / base_ns).ln_1p();
            least_noise = least_noise.max(sampling).max(neighbours);
        }
        if statistic == Statistic::Mean && track.is_sampled {
            least_noise = least_noise.max(sampling);
        }
        let noise = difference.noise(prior, chance).map(|noise| noise.max(least_noise));
        Finding {
            statistic,
            change,
            noise,
            tolerance: noise.unwrap_or(sampling),
            exceeds_noise: is_obvious || noise.is_some_and(|noise| change.abs() > noise),
        }
    }
}

/// The median over a side's captures. Between two middle values it is geometric, as changes are.
fn time(track: &Track, side: Side, statistic: Statistic) -> Option<f64> {
    let mut times = track.values(side, |point| point.ns(statistic));
    let plain = median(&mut times)?;
    let (lower, upper) = (times[(times.len() - 1) / 2], times[times.len() / 2]);
    Some(if 0.0 < lower && lower < upper { (lower * upper).sqrt() } else { plain })
}

/// What a row adds to the time of all rows.
fn own_base_ns(row: &Track) -> f64 {
    let own_share = mean(&row.values(Side::Base, |point| point.own_share));
    time(row, Side::Base, Statistic::Typical).zip(own_share).map_or(0.0, |(ns, share)| ns * share)
}

fn describe(track: &Track, statistic: Statistic, verdict: Verdict) -> Change {
    let calls = |side| median(&mut track.values(side, |point| point.calls));
    let (base_ns, new_ns) = (time(track, Side::Base, statistic), time(track, Side::New, statistic));
    Change {
        key: RowKey::clone(&track.key),
        name: track.name.clone(),
        verdict,
        statistic,
        is_per_run: track.is_per_run,
        base_ns,
        new_ns,
        base_calls: calls(Side::Base),
        new_calls: calls(Side::New),
        change_ns: new_ns.unwrap_or(0.0) - base_ns.unwrap_or(0.0),
        shift: None,
    }
}

/// The change of a track that only one side has.
fn unmatched(track: &Track) -> Change {
    let verdict = if track.on(Side::New).next().is_some() { Verdict::Added } else { Verdict::Removed };
    describe(track, Statistic::Mean, if track.may_be_missed { Verdict::Inconclusive } else { verdict })
}

fn matched(track: &Track, finding: &Finding, verdict: Verdict) -> Change {
    let change = describe(track, finding.statistic, verdict);
    // A call counts as at least a nanosecond, as it does in `Point::level`.
    let base_ns = change.base_ns.unwrap_or(0.0).max(change.base_calls.unwrap_or(0.0));
    Change { change_ns: base_ns * finding.change.exp_m1(), shift: Some(finding.shift()), ..change }
}
