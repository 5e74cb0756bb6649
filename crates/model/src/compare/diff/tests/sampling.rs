//! Captures that measured different shares of their runs.

use super::*;
use crate::{CallPath, RunEvent, SlowRun, Unsampled};

/// The calls of one run, each an op's index and its nanoseconds.
type Work = fn(&mut Dice) -> Vec<(usize, u64)>;

fn usual(_: &mut Dice) -> Vec<(usize, u64)> {
    OPS.iter().map(|us| (us * 1000.0) as u64).enumerate().collect()
}

/// 2,000 runs, of which `percent` are sampled. A measured call takes `event_ns` longer, or three times
/// that where few are measured.
fn capture(dice: &mut Dice, work: Work, percent: u64, event_ns: u64) -> Profile {
    let (mut profile, mut overhead_ns) = (Profile::default(), 0);
    for _ in 0..2000 {
        let is_sampled = dice.below(100) < percent;
        let added_ns = event_ns * if percent == 100 { 1 } else { 3 * u64::from(is_sampled) };
        let mut run = SlowRun::default();
        overhead_ns += event_ns;
        for (index, ns) in work(dice) {
            let ns = ns * (990 + dice.below(21)) / 1000 + added_ns;
            run.duration_ns += ns;
            if is_sampled {
                call(&mut profile, op(index), ns);
                overhead_ns += event_ns;
                let key = op(index).into();
                run.events.push(RunEvent {
                    key,
                    offset_ns: 0,
                    duration_ns: ns,
                    self_ns: ns,
                    is_added: false,
                });
            }
        }
        let runs = profile.runs.entry(RunKey::default()).or_default();
        runs.time.record(run.duration_ns, Stamp::default());
        if is_sampled {
            runs.slowest.push(run);
            SlowRun::keep_slowest(&mut runs.slowest);
        } else {
            runs.unsampled.merge(&Unsampled { count: 1, total_ns: run.duration_ns });
        }
    }
    Profile { overhead_ns: Some(overhead_ns), ..profile }
}

fn side(seed: u64, work: Work, percent: u64, event_ns: u64) -> Vec<Profile> {
    let mut dice = Dice::new(seed);
    (0..3).map(|_| capture(&mut dice, work, percent, event_ns)).collect()
}

#[track_caller]
fn assert_no_claim(full: &[Profile], sampled: &[Profile]) {
    let singles = sampled.chunks(1).map(|one| (&full[..1], one));
    for (one, other) in singles.chain([(full, sampled)]) {
        for diff in [compare(one, other), compare(other, one)] {
            for change in diff.totals.iter().chain(&diff.changes) {
                assert!(matches!(change.verdict, Verdict::Unchanged | Verdict::Inconclusive), "{change:?}");
            }
            assert!(diff.notes.contains(&Note::DifferentSampling));
        }
    }
}

#[test]
fn a_sample_is_compared_per_sampled_run_and_a_real_regression_shows() {
    let slower: Work =
        |dice| usual(dice).into_iter().map(|(at, ns)| (at, ns + 40_000 * u64::from(at == 2))).collect();
    let (full, sampled) = (side(1, usual, 100, 30), side(2, usual, 2, 30));
    assert_no_claim(&full, &sampled);
    assert_eq!(compare(&full, &sampled).verdict, Verdict::Unchanged);
    for (base, percent) in [(&full, 2), (&sampled, 100), (&sampled, 2)] {
        let diff = compare(base, &side(3, slower, percent, 30));
        assert_eq!(with_verdict(&diff, Verdict::Regression), [2]);
        assert_near(diff.changes[0].change_ns, 40_000.0, 2_000.0);
        assert_near(diff.changes[0].new_ns.unwrap(), 240_000.0, 3_000.0);
    }
}

#[test]
fn the_profilers_own_time_is_no_change_of_tiny_ops() {
    let tiny: Work = |_| (0..8).map(|index| (index, 40)).collect();
    let full = side(1, tiny, 100, 30);
    assert_no_claim(&full, &side(2, tiny, 2, 30));
    let slower: Work = |_| (0..8).map(|index| (index, if index == 5 { 1000 } else { 40 })).collect();
    let diff = compare(&full, &side(3, slower, 2, 30));
    assert_eq!(
        (with_verdict(&diff, Verdict::Regression), diff.totals[0].verdict),
        (vec![5], Verdict::Regression)
    );
}

#[test]
fn what_is_rare_is_not_judged_by_the_luck_of_a_sample() {
    let work: Work = |dice| {
        let mut calls = usual(dice);
        calls[0].1 *= if dice.below(100) == 0 { 100 } else { 1 };
        for (index, one_in, burst) in [(8, 1000, 1), (9, 100, 1), (10, 8, 1), (11, 30, 40)] {
            calls.extend(vec![(index, 4_000_000); if dice.below(one_in) == 0 { burst } else { 0 }]);
        }
        calls
    };
    let full = side(1, work, 100, 0);
    for seed in 2..6 {
        assert_no_claim(&full, &side(seed, work, 2, 0));
    }
    let diff = compare(&full, &side(2, work, 2, 0)[..1]);
    let missed = diff.changes.iter().find(|change| *change.key == op(8)).unwrap();
    assert_eq!((missed.verdict, missed.new_ns), (Verdict::Inconclusive, None));
    assert!(diff.notes.contains(&Note::MissedBySample));
}

#[test]
fn an_op_of_every_run_is_added_or_removed_unless_nothing_was_sampled() {
    let more: Work = |dice| [usual(dice), vec![(8, 1000)]].concat();
    let (with, without) = (side(1, more, 100, 0), side(2, usual, 2, 0));
    assert_eq!(with_verdict(&compare(&with, &without), Verdict::Removed), [8]);
    assert_eq!(with_verdict(&compare(&without, &side(3, more, 2, 0)), Verdict::Added), [8]);
    assert_no_claim(&with, &side(4, more, 0, 0));
}

#[test]
fn more_calls_in_every_run_are_a_regression() {
    let calls: [Work; 2] = [
        |dice| [usual(dice), vec![(8, 9000); 4]].concat(),
        |dice| [usual(dice), vec![(8, 9000); 5]].concat(),
    ];
    let diff = compare(&side(1, calls[0], 2, 0), &side(2, calls[1], 2, 0));
    assert_eq!(with_verdict(&diff, Verdict::Regression), [8]);
}

#[test]
fn what_ran_outside_the_runs_was_not_sampled() {
    let mut sides = [side(1, usual, 100, 0), side(2, usual, 2, 0)];
    for (profile, count) in sides.iter_mut().flatten().zip(2000..) {
        let key = RowKey::new(Kind::Default, "read input");
        (0..count).for_each(|_| call(profile, key.clone(), 50_000));
        profile.paths.push(CallPath { parent: None, key: key.into(), count, self_ns: count * 50_000 });
    }
    assert_no_claim(&sides[0], &sides[1]);
}

#[test]
fn the_error_of_a_pass_that_no_sample_had_is_not_new() {
    let runs = Setup::default().capture(&mut Dice::new(1));
    let (mut base, mut new) = (runs.clone(), runs.clone());
    base.rows.entry(RowKey::new(Kind::Pass, "fold").into()).or_default().failures.insert("broken".into(), 1);
    let (model, name) = (Name::default(), "fold: broken".into());
    new.telemetry.insert(TelemetryKey { model, name, source: 0, code: 1, graph: None, op: None }, 1);
    let (base, new) = ([base], [new]);
    assert!(compare(&base, &new).new_failures.is_empty() && compare(&new, &base).new_failures.is_empty());
    assert_eq!(compare(&[runs], &new).new_failures.len(), 1);
}
