//! What a gate must not let pass, and what it must not fail on.

use super::*;
use crate::{CallPath, Fate, Process};

fn refusal(base: &[Profile], new: &[Profile]) -> String {
    attempt(base, new, options()).unwrap_err().to_string()
}

#[test]
fn a_side_that_recorded_nothing_is_an_error() {
    let (base, mut empty) = (Setup::default().record(&mut Dice::new(1)), [Profile::default()]);
    assert!(refusal(&base, &empty).ends_with("the new side recorded nothing"));
    assert!(refusal(&empty, &base).ends_with("the base side recorded nothing"));
    call(&mut empty[0], RowKey { phase: Phase::WarmUp, ..op(0) }, 1000);
    assert!(refusal(&base, &empty).ends_with("recorded nothing in the steady phase"));
}

#[test]
fn sharing_only_the_loading_of_a_model_is_nothing_in_common() {
    let mut loading = Profile::default();
    call(&mut loading, RowKey::new(Kind::Op, "read weights"), 5_000_000_000);
    let mut whole = Setup::default().capture(&mut Dice::new(1));
    whole.name_models(&"net".into());
    whole.rows.extend(loading.rows.clone());
    assert!(refusal(&[whole], &[loading]).contains("nothing in common"));
}

#[test]
fn one_capture_that_ended_early_makes_the_result_inconclusive() {
    let setup = Setup { captures: 4, ..Setup::default() };
    let endings: [fn(&mut Profile); 3] = [
        |profile| *profile = Profile::default(),
        |profile| profile.processes.push(Process { fate: Some(Fate::Died), ..Process::default() }),
        |profile| profile.name_models(&"another".into()),
    ];
    for end in endings {
        let (base, mut new) = record(&setup, &setup.scaled(0..1, 0.5));
        assert_eq!(compare(&base, &new).verdict, Verdict::Improvement);
        end(&mut new[1]);
        let diff = compare(&base, &new);
        assert_eq!((diff.verdict, diff.notes[0]), (Verdict::Inconclusive, Note::Unfinished));
    }
}

#[test]
fn a_faster_row_does_not_hide_a_total_that_may_be_slower() {
    let setup = Setup::default();
    let diff = simulate(&setup, &setup.scaled(0..8, 1.2).scaled(5..6, 0.3));
    assert_eq!((diff.verdict, with_verdict(&diff, Verdict::Improvement)), (Verdict::Inconclusive, vec![5]));
}

#[test]
fn one_tick_of_a_clock_decides_nothing_but_two_do() {
    for (tick_ns, base_ticks) in [(1000, 0), (1000, 1), (1000, 9), (4_000_000, 0), (4_000_000, 2)] {
        let side = |ticks: u64| {
            let mut profile = Profile::default();
            for run in 0..20 {
                call(&mut profile, op(0), ticks * tick_ns);
                call(&mut profile, op(1), run % 2 * tick_ns);
            }
            vec![profile; 3]
        };
        let verdicts = [1, 2].map(|more| {
            with_verdict(&compare(&side(base_ticks), &side(base_ticks + more)), Verdict::Regression)
        });
        assert_eq!(verdicts, [vec![], vec![0]], "{tick_ns} {base_ticks}");
    }
}

#[test]
fn a_row_of_small_and_large_calls_counts_its_large_ones() {
    let setup = Setup { runs: 20, ..Setup::default() };
    let (mut base, mut new) = record(&setup, &setup);
    for (side, large_ns) in [(&mut base, 500_100), (&mut new, 700_100)] {
        for profile in side {
            (0..20).flat_map(|_| [1001, 1001, 1001, large_ns]).for_each(|ns| call(profile, op(8), ns));
        }
    }
    let diff = compare(&base, &new);
    assert_eq!((diff.statistic, with_verdict(&diff, Verdict::Regression)), (Statistic::Typical, vec![8]));
    // A histogram's bucket is up to 3% wide.
    assert_near(diff.changes[0].change_ns, 200_000.0, 0.03 * 700_000.0);
}

/// Op 8 has 100 us of its own and encloses the others. `stall` says in which op, if any, a run loses 5 ms.
fn nested(dice: &mut Dice, stall: fn(usize) -> Option<usize>) -> Profile {
    let mut profile = Profile::default();
    for run in 0..90 {
        let mut total_ns = 0;
        for (index, us) in OPS.iter().chain(&[100.0]).enumerate() {
            let ns = (us * (990 + dice.below(21)) as f64) as u64
                + 5_000_000 * u64::from(stall(run) == Some(index));
            total_ns += ns;
            let row = profile.rows.entry(op(index).into()).or_default();
            row.time.record(if index == 8 { total_ns } else { ns }, Stamp::default());
            row.self_ns += ns;
        }
        profile.runs.entry(RunKey::default()).or_default().time.record(total_ns, Stamp::default());
    }
    for index in (0..9).rev() {
        let (key, parent) = (Arc::new(op(index)), (index < 8).then_some(0));
        profile.paths.push(CallPath { parent, self_ns: profile.rows[&key].self_ns, key, count: 90 });
    }
    profile
}

fn against_stalls(stall: fn(usize) -> Option<usize>) -> Diff {
    let mut dice = Dice::new(1);
    compare(&[(); 3].map(|()| nested(&mut dice, |_| None)), &[(); 3].map(|()| nested(&mut dice, stall)))
}

#[test]
fn the_rows_add_up_to_the_total_however_a_parent_and_its_children_are_stalled() {
    let diff = against_stalls(|run| (run % 2 == 0).then_some(run % 9));
    assert_eq!((diff.verdict, diff.statistic), (Verdict::Unchanged, Statistic::Typical));
    let rows_ns: f64 = diff.changes.iter().map(|change| change.new_ns.unwrap()).sum();
    assert_near(rows_ns / diff.totals[0].new_ns.unwrap(), 1.0, 0.01);
    let parent = diff.changes.iter().find(|change| change.key.index == Some(8)).unwrap();
    assert_near(parent.new_ns.unwrap(), 100_000.0, 20_000.0);
}

#[test]
fn a_stall_in_every_run_is_no_regression_of_the_total() {
    let setup = Setup { runs: 80, ..Setup::default() };
    let (base, mut new) = record(&setup, &setup);
    for profile in &mut new {
        *profile = Profile::default();
        for run in 0..80 {
            let times = OPS
                .iter()
                .enumerate()
                .map(|(at, us)| (us * 1001.0) as u64 + 5_000_000 * u64::from(run % 8 == at));
            times.clone().enumerate().for_each(|(at, ns)| call(profile, op(at), ns));
            profile.runs.entry(RunKey::default()).or_default().time.record(times.sum(), Stamp::default());
        }
    }
    let diff = compare(&base, &new);
    assert_eq!((diff.verdict, diff.notes), (Verdict::Inconclusive, vec![Note::StalledRuns]));
}

#[test]
fn a_slower_op_is_found_though_disturbed_captures_slow_it_more_than_the_others() {
    let setup = Setup::default();
    let mut dice = Dice::new(3);
    let mut side = |setup: &Setup, loads: [f64; 3]| {
        loads.map(|load| setup.scaled(0..8, load).scaled(0..1, load.sqrt()).capture(&mut dice))
    };
    let base = side(&setup, [1.0, 1.5, 1.02]);
    assert_eq!(
        with_verdict(&compare(&base, &side(&setup.scaled(0..1, 1.4), [1.4, 1.0, 1.1])), Verdict::Regression),
        [0]
    );
    assert_ne!(compare(&base, &side(&setup, [1.5, 1.4, 1.0])).verdict, Verdict::Regression);
}

#[test]
fn any_profiles_give_figures_that_agree_or_an_error() {
    let mut compared = 0;
    for seed in 0..150 {
        let mut dice = if seed % 3 == 0 { Dice::extreme(seed) } else { Dice::new(seed) };
        let [base, new] = [(); 2].map(|()| [(); 2].map(|()| dice.profile()));
        for group in [None, Some(Group::Type), Some(Group::Layer)] {
            compared += usize::from(attempt(&base, &new, DiffOptions { group, ..options() }).is_ok());
        }
    }
    assert!(compared > 100, "{compared}");
}

#[test]
fn doubt_about_loading_only_counts_if_it_is_much_beside_the_runs() {
    let verdict = |loading_us: u64| {
        let (mut base, mut new) = record(&Setup::default(), &Setup::default());
        for (profile, tenths) in base.iter_mut().chain(&mut new).zip([5, 10, 20, 6, 13, 21]) {
            profile.name_models(&"net".into());
            call(profile, RowKey::new(Kind::Op, "read weights"), loading_us * tenths * 100);
        }
        let diff = compare(&base, &new);
        assert_eq!(diff.totals[0].verdict, Verdict::Inconclusive);
        diff.verdict
    };
    assert_eq!([verdict(500), verdict(50_000)], [Verdict::Unchanged, Verdict::Inconclusive]);
}
