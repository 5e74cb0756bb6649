//! An overhead budget: every run and failure is counted, and the ops of a fair sample of runs.

use opmeter_model::{RunKey, Runs};

use super::*;

/// So small that only the least chance is left, whatever an event costs on this machine.
fn tiny_budget() -> Options {
    Options { overhead_percent: Some(1e-9), ..Options::default() }
}

fn steady<'a>(profile: &'a Profile, variant: &str) -> &'a Runs {
    &profile.runs[&RunKey { variant: variant.into(), ..RunKey::default() }]
}

#[test]
fn every_way_to_record_is_left_out_of_an_unsampled_run_and_failures_are_not() {
    for has_listener in [false, true] {
        let (recorder, now) = scripted(tiny_budget(), None);
        if has_listener {
            recorder.add_listener(u32::MAX, Box::new(Deaf));
        }
        let [second, third, fifth] = [1, 2, 4].map(|op| recorder.register(op_key(op)).unwrap());
        let (device, mut sampled) = (recorder.track_begin("stream".into(), "GPU:0".into()), 0);
        let work = || now.fetch_add(100, Relaxed);
        for _ in 0..2000 {
            let run = recorder.run_begin(Text::Null, Phase::Steady);
            sampled += u64::from(recorder.is_sampled(run));
            let op = recorder.begin(op_key(0));
            assert_eq!(recorder.is_sampled(op), recorder.is_sampled(run));
            thread::scope(|scope| {
                scope.spawn(|| {
                    SCRIPT_NS.set(Some(now));
                    let child = recorder.begin_child(op, op_key(5));
                    recorder.end(recorder.begin(op_key(6)));
                    recorder.end(child);
                });
            });
            work();
            recorder.end_with(op, Details { flops: Some(1), ..Details::default() });
            let chained = recorder.next(recorder.begin_id(second), third);
            work();
            recorder.end(chained);
            recorder.add(op_key(3), 0);
            recorder.add_id(&Burst::default(), fifth, 0);
            let kernel = TrackEvent {
                key: op_key(7),
                start_ns: work(),
                duration_ns: 5,
                run: None,
                details: Details::default(),
            };
            recorder.track_add(device, &kernel);
            recorder.pass_start("fold".into());
            recorder.end(recorder.begin(op_key(8)));
            recorder.close_pass("fold".into(), Some("broken".into()));
            recorder.report(GivenKey::of("OP", Kind::Telemetry, 0, 0), Status { source: 1, code: 1 });
            recorder.run_end(run);
        }
        let profile = recorder.snapshot().unwrap();
        let runs = steady(&profile, "");
        assert!((10..100).contains(&sampled), "{sampled}");
        assert_eq!((runs.time.series.count, runs.time.sum_ns()), (2000, 600_000));
        assert_eq!((runs.sampled_count(), runs.sampled_ns()), (sampled, 300 * sampled));
        assert_eq!((runs.split.attributed_ns, runs.split.unattributed_ns), (200 * sampled, 100 * sampled));
        assert_eq!(Vec::from_iter(profile.rows.values().map(|row| row.count())), [sampled; 10]);
        assert_eq!(
            profile.rows.values().flat_map(|row| row.failures.values()).collect::<Vec<_>>(),
            [&2000; 2]
        );
        assert_eq!((profile.paths[0].count, profile.paths[0].self_ns), (sampled, 100 * sampled));
        assert!(profile.losses.keys().all(|cause| cause == "timeline_dropped"), "{:?}", profile.losses);
    }
}

#[test]
fn a_periodic_workload_is_not_misread_and_a_rare_variant_gets_samples() {
    let (recorder, now) = scripted(tiny_budget(), None);
    for number in 0..400_000 {
        let variant = if number % 50_000 == 49_999 { "rare" } else { "usual" };
        let run = recorder.run_begin_variant(Text::Null, variant.into(), Phase::Steady);
        let op = recorder.begin(op_key(number % 2));
        now.fetch_add(1000, Relaxed);
        recorder.end(op);
        recorder.run_end(run);
    }
    let profile = recorder.snapshot().unwrap();
    let usual = profile.rows.iter().filter(|(key, _)| key.variant == "usual".into());
    let counts: Vec<u64> = usual.map(|(_, row)| row.count()).collect();
    // Each is about 210, give or take 20. The dice are not seeded, so this allows for over five times that.
    assert!(counts.len() == 2 && counts.iter().all(|count| (100..330).contains(count)), "{counts:?}");
    assert!(steady(&profile, "rare").sampled_count() >= 5);
}

#[test]
fn overlapping_runs_are_each_sampled_or_not_as_a_whole() {
    let ((recorder, now), mut open) = (scripted(tiny_budget(), None), std::collections::VecDeque::new());
    for number in 0..3003 {
        open.extend((number < 3000).then(|| recorder.run_begin(Text::Null, Phase::Steady)));
        for &run in &open {
            let op = recorder.begin_child(run, op_key(0));
            now.fetch_add(10, Relaxed);
            recorder.end(op);
        }
        if number >= 3 {
            recorder.run_end(open.pop_front().unwrap());
        }
    }
    let profile = recorder.snapshot().unwrap();
    let (runs, row) = (steady(&profile, ""), &profile.rows[&row_key(0)]);
    assert!(runs.time.series.count == 3000 && runs.sampled_count() < 150);
    assert_eq!(
        (row.count(), runs.split.attributed_ns),
        (4 * runs.sampled_count(), 40 * runs.sampled_count())
    );
}

#[test]
fn a_track_event_that_names_its_run_is_flagged_until_the_host_asks_about_sampling() {
    let (recorder, _) = scripted(tiny_budget(), None);
    let (device, run) =
        (recorder.track_begin("stream".into(), "GPU:0".into()), Some((&b""[..], &b""[..], Phase::Steady)));
    let kernel = TrackEvent { key: op_key(0), start_ns: 0, duration_ns: 5, run, details: Details::default() };
    recorder.track_add(device, &kernel);
    recorder.is_sampled(0);
    recorder.track_add(device, &kernel);
    assert_eq!(recorder.snapshot().unwrap().losses["unchecked_track_event"], 1);
}
