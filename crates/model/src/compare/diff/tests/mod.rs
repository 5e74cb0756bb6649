mod builds;
mod identities;
mod matching;
mod sampling;
mod trust;

use super::*;
use crate::compare::sample::Dice;
use crate::{Kind, Profile, Row, RunKey, Stamp, TelemetryKey};

/// The time of a call of each op, in microseconds.
const OPS: [f64; 8] = [400.0, 300.0, 200.0, 100.0, 50.0, 20.0, 10.0, 5.0];

fn op(index: usize) -> RowKey {
    RowKey { graph: Some(0), index: Some(index as i64), ..RowKey::new(Kind::Op, "OP") }
}

fn call(profile: &mut Profile, key: RowKey, ns: u64) {
    let row = profile.rows.entry(key.into()).or_default();
    row.time.record(ns, Stamp::default());
    row.self_ns += ns;
}

/// How captures are made up.
#[derive(Clone)]
struct Setup {
    captures: usize,
    runs: usize,
    has_runs: bool,
    ops: Vec<f64>,
    /// The deviations of a whole capture's speed, and of one op's within a capture.
    machine_noise: f64,
    op_noise: f64,
}

impl Default for Setup {
    fn default() -> Self {
        Self { captures: 3, runs: 10, has_runs: true, ops: OPS.into(), machine_noise: 0.01, op_noise: 0.01 }
    }
}

impl Setup {
    fn scaled(&self, ops: std::ops::Range<usize>, factor: f64) -> Self {
        let mut setup = self.clone();
        setup.ops[ops].iter_mut().for_each(|time| *time *= factor);
        setup
    }

    fn record(&self, dice: &mut Dice) -> Vec<Profile> {
        (0..self.captures).map(|_| self.capture(dice)).collect()
    }

    fn capture(&self, dice: &mut Dice) -> Profile {
        let speed = self.machine_noise * dice.normal();
        let times: Vec<f64> =
            self.ops.iter().map(|us| us * (speed + self.op_noise * dice.normal()).exp()).collect();
        let mut profile = Profile::default();
        for _ in 0..self.runs {
            let mut total = 0;
            for (index, us) in times.iter().enumerate() {
                let ns = (us * (990 + dice.below(21)) as f64) as u64;
                call(&mut profile, op(index), ns);
                total += ns;
            }
            if self.has_runs {
                profile.runs.entry(RunKey::default()).or_default().time.record(total, Stamp::default());
            }
        }
        profile
    }
}

fn options() -> DiffOptions {
    DiffOptions::new(None, None, Phase::Steady).unwrap()
}

fn attempt(base: &[Profile], new: &[Profile], options: DiffOptions) -> Result<Diff> {
    let mut comparison = Comparison::new(options);
    base.iter().for_each(|profile| comparison.add(Side::Base, profile).unwrap());
    new.iter().for_each(|profile| comparison.add(Side::New, profile).unwrap());
    let diff = comparison.finish()?;
    assert_figures_agree(&diff);
    Ok(diff)
}

/// Every comparison of these tests passes through here.
fn assert_figures_agree(diff: &Diff) {
    for change in diff.totals.iter().chain(&diff.changes) {
        let (base_ns, new_ns) = (change.base_ns.unwrap_or(0.0), change.new_ns.unwrap_or(0.0));
        assert_eq!(change.change_ns, new_ns - base_ns);
        let Some(shift) = change.shift.filter(|_| base_ns > 0.0) else { continue };
        assert_near(shift.change * base_ns, change.change_ns, 1e-9 * base_ns.max(new_ns));
        let bound = shift.noise.unwrap_or(0.0);
        match change.verdict {
            Verdict::Regression => assert!(shift.change > bound.max(diff.options.threshold), "{change:?}"),
            Verdict::Improvement => assert!(shift.change < -bound, "{change:?}"),
            _ => {}
        }
    }
}

fn compare_with(base: &[Profile], new: &[Profile], threshold: Option<f64>, max_drift: Option<f64>) -> Diff {
    attempt(base, new, DiffOptions::new(threshold, max_drift, Phase::Steady).unwrap()).unwrap()
}

fn compare(base: &[Profile], new: &[Profile]) -> Diff {
    compare_with(base, new, None, None)
}

fn record(base: &Setup, new: &Setup) -> (Vec<Profile>, Vec<Profile>) {
    let mut dice = Dice::new(7);
    (base.record(&mut dice), new.record(&mut dice))
}

fn simulate(base: &Setup, new: &Setup) -> Diff {
    let (base, new) = record(base, new);
    compare(&base, &new)
}

fn with_verdict(diff: &Diff, verdict: Verdict) -> Vec<i64> {
    let changes = diff.changes.iter().filter(|change| change.verdict == verdict);
    changes.map(|change| change.key.index.unwrap_or(-1)).collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}

#[test]
fn a_slower_op_ranks_first_by_the_time_it_lost_with_or_without_runs() {
    for (has_runs, runs) in [(true, 1.0), (false, 10.0)] {
        let base = Setup { has_runs, ..Setup::default() };
        let diff = simulate(&base, &base.scaled(2..3, 1.2).scaled(6..7, 2.0).scaled(4..5, 0.5));
        assert_eq!(diff.verdict, Verdict::Regression);
        assert_eq!(
            diff.changes[..3].iter().map(|change| RowKey::clone(&change.key)).collect::<Vec<_>>(),
            [2, 4, 6].map(op)
        );
        assert_eq!(with_verdict(&diff, Verdict::Regression), [2, 6]);
        assert_eq!(with_verdict(&diff, Verdict::Improvement), [4]);
        assert_near(diff.changes[0].change_ns / runs, 40_000.0, 5_000.0);
        assert_eq!((diff.changes[0].is_per_run, diff.notes), (has_runs, vec![]));
    }
}

#[test]
fn noise_between_captures_rarely_raises_an_alarm_however_steady_their_calls() {
    for (captures, ops) in [(2, 8), (3, 1), (3, 8), (3, 100)] {
        let ops = OPS.iter().copied().cycle().take(ops).collect();
        let setup = Setup { captures, runs: 8, ops, machine_noise: 0.1, op_noise: 0.05, has_runs: true };
        let mut dice = Dice::new(1);
        let mut is_alarm =
            || compare(&setup.record(&mut dice), &setup.record(&mut dice)).verdict == Verdict::Regression;
        let alarms = (0..100).filter(|_| is_alarm()).count();
        assert!(alarms <= 5, "{alarms} alarms with {captures} captures of {} ops", setup.ops.len());
    }
}

#[test]
fn drift_is_shown_apart_from_the_op_that_changed() {
    let base = Setup::default();
    for (drift, total) in [(1.15, Verdict::Inconclusive), (1.4, Verdict::Regression)] {
        let diff = simulate(&base, &base.scaled(0..8, drift).scaled(4..5, 1.5));
        assert_near(diff.drift.unwrap().shift.change, drift - 1.0, 0.04);
        assert_eq!((&*diff.changes[0].key, with_verdict(&diff, Verdict::Regression)), (&op(4), vec![4]));
        assert_near(diff.changes[0].shift.unwrap().net, 0.5, 0.05);
        assert_eq!(diff.totals[0].verdict, total);
    }
}

#[test]
fn a_slowdown_of_everything_fails_once_it_is_more_than_the_machine_is_allowed() {
    let setup = Setup::default();
    let (base, new) = record(&setup, &setup.scaled(0..8, 1.15));
    let diff = compare(&base, &new);
    assert_eq!((diff.verdict, diff.drift.unwrap().verdict), (Verdict::Inconclusive, Verdict::Regression));
    assert_eq!(compare_with(&base, &new, None, Some(0.1)).verdict, Verdict::Regression);

    let diff = simulate(&setup, &setup.scaled(0..8, 2.0));
    assert_eq!((diff.verdict, with_verdict(&diff, Verdict::Unchanged).len()), (Verdict::Regression, 8));
}

#[test]
fn ops_that_stayed_are_not_blamed_when_most_others_changed() {
    let base = Setup::default();
    for factor in [0.5, 0.85] {
        assert_ne!(simulate(&base, &base.scaled(2..8, factor)).verdict, Verdict::Regression);
        assert_ne!(simulate(&base, &base.scaled(0..6, factor)).verdict, Verdict::Regression);
    }
    let diff = simulate(&base, &base.scaled(0..6, 2.0));
    assert_eq!((diff.verdict, with_verdict(&diff, Verdict::Improvement)), (Verdict::Regression, vec![]));
}

#[test]
fn the_threshold_decides_what_counts() {
    let setup = Setup::default();
    let (base, new) = record(&setup, &setup.scaled(0..1, 1.3));
    assert_eq!(compare_with(&base, &new, Some(0.2), None).verdict, Verdict::Regression);
    assert_eq!(compare_with(&base, &new, Some(0.4), None).verdict, Verdict::Unchanged);
    assert!(DiffOptions::new(Some(f64::NAN), None, Phase::Steady).is_err());
}

#[test]
fn one_capture_a_side_shows_only_what_is_obvious_and_says_so() {
    let base = Setup { captures: 1, ..Setup::default() };
    for (new, verdict) in [
        (base.clone(), Verdict::Inconclusive),
        (base.scaled(1..2, 1.2), Verdict::Inconclusive),
        (base.scaled(1..2, 2.0), Verdict::Regression),
        (base.scaled(0..8, 2.0), Verdict::Regression),
        (base.scaled(1..2, 0.5), Verdict::Improvement),
    ] {
        let diff = simulate(&base, &new);
        assert_eq!((diff.verdict, diff.notes), (verdict, vec![Note::OneCaptureEach]));
    }
    // A single call proves nothing, unless it is too long for an interruption to explain.
    let once = Setup { runs: 1, ..base };
    assert_eq!(simulate(&once, &once.scaled(0..1, 2.0)).verdict, Verdict::Inconclusive);
    let long = once.scaled(0..8, 1000.0);
    assert_eq!(simulate(&long, &long.scaled(0..1, 2.0)).verdict, Verdict::Regression);
}

#[test]
fn one_more_capture_does_not_hide_what_was_obvious() {
    let base = Setup { captures: 2, ops: vec![100.0], op_noise: 0.05, ..Setup::default() };
    let diff = simulate(&base, &Setup { captures: 1, ..base.scaled(0..1, 2.0) });
    assert_eq!((diff.verdict, diff.notes), (Verdict::Regression, vec![Note::FewCaptures, Note::FewRows]));
}

#[test]
fn an_interrupted_call_is_no_regression_but_a_lasting_tail_is() {
    for captures in [1, 3] {
        let setup = Setup { captures, runs: 50, ..Setup::default() };
        let (base, mut new) = record(&setup, &setup);
        call(&mut new[0], op(3), 50_000_000);
        assert_eq!(with_verdict(&compare(&base, &new), Verdict::Regression), [0_i64; 0]);
    }
    let setup = Setup { runs: 50, ..Setup::default() };
    let (mut base, mut new) = record(&setup, &setup);
    for (side, ns) in [(&mut base, 100_000), (&mut new, 3_000_000)] {
        side.iter_mut().for_each(|profile| (0..8).for_each(|_| call(profile, op(3), ns)));
    }
    let diff = compare(&base, &new);
    assert_eq!((with_verdict(&diff, Verdict::Regression), diff.statistic), (vec![3], Statistic::Mean));
}

#[test]
fn a_tiny_op_is_judged_by_its_typical_call_and_not_by_its_tail() {
    let setup = Setup { runs: 400, ops: [&OPS[..], &[0.3]].concat(), ..Setup::default() };
    let (mut base, mut new) = record(&setup, &setup);
    for (side, ns) in [(&mut base, 300), (&mut new, 6000)] {
        side.iter_mut().for_each(|profile| (0..20).for_each(|_| call(profile, op(8), ns)));
    }
    assert_eq!(with_verdict(&compare(&base, &new), Verdict::Regression), [0_i64; 0]);
    assert_eq!(with_verdict(&simulate(&setup, &setup.scaled(8..9, 1.4)), Verdict::Regression), [8]);
}

#[test]
fn a_longer_recording_is_no_change_but_more_calls_a_run_are() {
    for has_runs in [true, false] {
        let setup = Setup { has_runs, ..Setup::default() };
        let (mut base, mut new) = record(&setup, &Setup { runs: 30, ..setup.clone() });
        for profile in base.iter_mut().chain(&mut new) {
            call(profile, RowKey::new(Kind::Pass, "compile"), 9_000_000);
        }
        let diff = compare(&base, &new);
        assert_eq!(diff.verdict, Verdict::Unchanged);
        assert_eq!(diff.notes.contains(&Note::DifferentLengths), !has_runs);

        for profile in &mut new {
            let row = profile.rows.get_mut(&op(3)).unwrap();
            row.merge(&row.clone());
        }
        assert_eq!(with_verdict(&compare(&base, &new), Verdict::Regression), [3]);
    }
}

#[test]
fn a_parent_is_not_blamed_for_its_child() {
    let setup = Setup::default();
    let (mut base, mut new) = record(&setup, &setup.scaled(0..1, 2.0));
    for profile in base.iter_mut().chain(&mut new) {
        let parent = Row { self_ns: 50_000, ..*profile.rows[&op(0)].clone() };
        profile.rows.insert(op(99).into(), parent.into());
    }
    assert_eq!(with_verdict(&compare(&base, &new), Verdict::Regression), [0]);
}

#[test]
fn added_and_removed_ops_are_listed_and_fail_only_through_the_total() {
    for has_runs in [true, false] {
        let base = Setup { has_runs, ..Setup::default() };
        let with = |us| Setup { ops: [&OPS[..], &[us]].concat(), ..base.clone() };
        let diff = simulate(&base, &with(1.0));
        assert_eq!((diff.verdict, with_verdict(&diff, Verdict::Added)), (Verdict::Unchanged, vec![8]));
        let diff = simulate(&base, &with(200.0));
        assert_eq!((diff.verdict, diff.changes[0].verdict), (Verdict::Regression, Verdict::Added));
        let diff = simulate(&with(200.0), &base);
        assert_eq!((diff.verdict, diff.changes[0].verdict), (Verdict::Improvement, Verdict::Removed));
    }
}

#[test]
fn only_failures_that_the_base_lacks_are_new() {
    let status = |code| TelemetryKey {
        model: "".into(),
        name: "Invoke".into(),
        source: 1,
        code,
        graph: None,
        op: None,
    };
    let runs = Setup::default().capture(&mut Dice::new(1));
    let base = Profile { telemetry: [(status(1), 1)].into(), ..runs.clone() };
    let mut new = Profile { telemetry: [(status(0), 9), (status(1), 2)].into(), ..runs };
    let diff = compare(std::slice::from_ref(&base), &[new.clone()]);
    assert_eq!((diff.verdict, diff.notes), (Verdict::Inconclusive, vec![Note::OneCaptureEach]));

    new.telemetry.insert(status(2), 3);
    new.rows.entry(RowKey::new(Kind::Pass, "cse").into()).or_default().failures.insert("boom".into(), 4);
    let diff = compare(&[base], &[new.clone(), new]);
    let found: Vec<_> = diff.new_failures.iter().map(|(key, count)| (key.name.to_string(), *count)).collect();
    assert_eq!((diff.verdict, found), (Verdict::Regression, vec![("Invoke".into(), 6), ("cse".into(), 8)]));
}

#[test]
fn a_call_interrupted_in_every_capture_is_no_change() {
    let setup = Setup { runs: 50, ..Setup::default() };
    for interruptions in [[8, 15, 60], [4, 4, 4]] {
        let (base, mut new) = record(&setup, &setup);
        for (profile, ms) in new.iter_mut().zip(interruptions) {
            call(profile, op(5), ms * 1_000_000);
        }
        assert_eq!(compare(&base, &new).verdict, Verdict::Unchanged);
    }
}

#[test]
fn a_real_change_outranks_a_larger_one_that_noise_explains() {
    let setup = Setup::default();
    let mut dice = Dice::new(7);
    let mut record =
        |setup: &Setup, factors: [f64; 3]| factors.map(|by| setup.scaled(0..1, by).capture(&mut dice));
    let diff = compare(&record(&setup, [0.6, 1.0, 1.4]), &record(&setup.scaled(4..5, 1.3), [0.7, 1.3, 1.5]));
    assert_eq!((&*diff.changes[0].key, &*diff.changes[1].key), (&op(4), &op(0)));
    assert!(
        diff.changes[1].verdict == Verdict::Inconclusive
            && diff.changes[1].change_ns > diff.changes[0].change_ns
    );
}

#[test]
fn half_of_the_ops_slowing_down_is_not_drift() {
    let base = Setup::default();
    let diff = simulate(&base, &base.scaled(0..4, 1.3));
    assert_eq!(with_verdict(&diff, Verdict::Regression), [0, 1, 2, 3]);
    assert_eq!(with_verdict(&diff, Verdict::Unchanged).len(), 4);
}

#[test]
fn noise_without_a_bound_is_unknown_and_decides_nothing() {
    let [quick, slow] = [1_000, 1_000_000_000_000].map(|ns| {
        let mut profile = Profile::default();
        call(&mut profile, op(0), ns);
        profile
    });
    let diff = compare(std::slice::from_ref(&quick), &[quick.clone(), slow]);
    assert_eq!(diff.totals[0].shift.unwrap().noise, None);
    assert_eq!((diff.verdict, diff.notes[0]), (Verdict::Inconclusive, Note::FewCaptures));
}
