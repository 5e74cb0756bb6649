//! The slowest runs are kept whole, whatever becomes of the timeline.

use std::time::Duration;

use opmeter_model::{RunKey, SlowRun};

use super::*;

fn slowest(recorder: &Recorder) -> Vec<SlowRun> {
    recorder.snapshot().unwrap().runs[&RunKey::default()].slowest.clone()
}

/// Each event's op, offset, duration and self time.
fn events(run: &SlowRun) -> Vec<(i64, u64, u64, u64)> {
    run.events.iter().map(|it| (it.key.index.unwrap(), it.offset_ns, it.duration_ns, it.self_ns)).collect()
}

#[test]
fn the_slowest_runs_keep_their_events_in_every_mode_of_the_timeline() {
    for timeline in [TimelineMode::Newest, TimelineMode::Oldest, TimelineMode::Off] {
        let (recorder, now) =
            scripted(Options { timeline, timeline_capacity: Some(6), ..Options::default() }, None);
        for number in 0..5000 {
            let stall_ns =
                [(1, 7000), (100, 9000), (2000, 8000), (2500, 500)].into_iter().find(|it| it.0 == number);
            let run = recorder.run_begin(Text::Null, Phase::Steady);
            let outer = recorder.begin(op_key(0));
            now.fetch_add(10, Relaxed);
            let inner = recorder.begin(op_key(1));
            now.fetch_add(20 + stall_ns.map_or(0, |it| it.1), Relaxed);
            recorder.add(op_key(2), 5);
            recorder.end(inner);
            recorder.end(outer);
            now.fetch_add(3, Relaxed);
            recorder.run_end(run);
            recorder.end(recorder.begin(op_key(3)));
        }
        let expected = [9000, 8000, 7000]
            .map(|ns| vec![(0, 0, ns + 30, 10), (1, 10, ns + 20, ns + 15), (2, ns + 30, 5, 5)]);
        assert_eq!(Vec::from_iter(slowest(&recorder).iter().map(events)), expected);
        recorder.reset();
        recorder.run_end(recorder.run_begin(Text::Null, Phase::Steady));
        assert_eq!(slowest(&recorder).len(), 1);
    }
}

#[test]
fn a_slow_run_has_none_of_the_events_of_runs_that_it_overlaps() {
    let (recorder, now) = scripted(Options::default(), None);
    let op = |run, op, ns| {
        let span = recorder.begin_child(run, op_key(op));
        now.fetch_add(ns, Relaxed);
        recorder.end(span);
    };
    let first = recorder.run_begin(Text::Null, Phase::Steady);
    op(first, 0, 100);
    let second = recorder.run_begin(Text::Null, Phase::Steady);
    [(second, 1, 10), (first, 2, 20), (second, 3, 30)]
        .into_iter()
        .for_each(|(run, index, ns)| op(run, index, ns));
    recorder.run_end(first);
    op(second, 4, 40);
    recorder.run_end(second);
    let expected =
        [vec![(0, 0, 100, 100), (2, 110, 20, 20)], vec![(1, 0, 10, 10), (3, 30, 30, 30), (4, 60, 40, 40)]];
    assert_eq!(Vec::from_iter(slowest(&recorder).iter().map(events)), expected);
}

#[test]
fn a_run_that_is_longer_than_its_thread_remembers_says_so() {
    let (recorder, now) = scripted(Options::default(), None);
    let run = recorder.run_begin(Text::Null, Phase::Steady);
    (0..20_000).for_each(|_| recorder.end(recorder.begin(op_key(0))));
    now.fetch_add(1, Relaxed);
    recorder.run_end(run);
    assert!(matches!(&slowest(&recorder)[..], [run] if run.has_lost_events && run.events.is_empty()));
}

#[test]
#[cfg_attr(windows, ignore = "Windows has no fine clock of a thread's processor time")]
fn a_run_that_sleeps_was_not_running() {
    let recorder = Recorder::new(Options::default()).unwrap();
    for ms in [1, 1, 1, 1, 30, 1] {
        let run = recorder.run_begin(Text::Null, Phase::Steady);
        thread::sleep(Duration::from_millis(ms));
        recorder.run_end(run);
    }
    assert!(slowest(&recorder).iter().all(|run| run.waiting_ns.unwrap() > run.duration_ns / 2));
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    /// The rows have been checked against the model.
    #[test]
    fn the_events_of_an_only_run_have_the_self_times_of_its_rows(mut steps in nested_steps()) {
        steps.retain(|step| matches!(step, Step::Begin { .. } | Step::Add { .. } | Step::Next { .. } | Step::Wait { .. } | Step::End { .. }));
        let (recorder, now) = scripted(Options::default(), None);
        let run = recorder.run_begin(Text::Null, Phase::Steady);
        play(&recorder, None, now, &[steps, vec![Step::EndAll]].concat(), |_, _| {});
        recorder.run_end(run);
        let run = slowest(&recorder).remove(0);
        for (key, row) in recorder.snapshot().unwrap().rows {
            let its = run.events.iter().filter(|event| event.key == key).map(|event| event.self_ns);
            prop_assert_eq!((its.clone().count() as u64, its.sum::<u64>()), (row.count(), row.self_ns));
        }
    }
}
