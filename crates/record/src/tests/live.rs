//! A live file gives what a snapshot gives, and damage to it gives an error.

use std::fs::{self, File};
use std::sync::atomic::AtomicBool;

use opmeter_model::{Fate, GraphKey, OpInfo, Tokens};

use super::*;

/// A reader only has the latest events, and so may lack those of a slow run too.
pub fn assert_alike(mut live: Profile, mut snapshot: Profile) {
    assert_eq!(live.processes[0].fate.take(), Some(Fate::Running));
    for (thread, _) in (0..).zip(&snapshot.threads) {
        let of = |profile: &Profile| {
            Vec::from_iter(profile.timeline.iter().filter(|it| it.thread == thread).cloned())
        };
        let all = of(&snapshot);
        assert!(of(&live).iter().all(|event| all.contains(event)));
    }
    for (ours, theirs) in live.runs.values_mut().zip(snapshot.runs.values()) {
        for (run, whole) in
            ours.slowest.iter_mut().zip(&theirs.slowest).filter(|(run, _)| run.has_lost_events)
        {
            (run.has_lost_events, run.events) = (whole.has_lost_events, whole.events.clone());
        }
    }
    for profile in [&mut live, &mut snapshot] {
        profile.timeline.clear();
        profile.losses.remove("timeline_dropped");
    }
    assert_eq!(live, snapshot);
}

fn with_live_file<T>(work: impl FnOnce(&Recorder, &'static AtomicU64, &std::path::Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("live");
    let (recorder, now) = scripted(Options::default(), Some(&path));
    work(&recorder, now, &path)
}

/// The file that a host leaves when it dies after these steps.
fn remains(steps: &[Step]) -> Vec<u8> {
    with_live_file(|recorder, now, path| {
        recorder.describe_op(GraphKey::default(), 0, OpInfo::default()).unwrap();
        play(recorder, None, now, steps, |_, _| {});
        recorder.end(recorder.begin(op_key(0)));
        fs::read(path).unwrap()
    })
}

proptest! {
    #![proptest_config(Config { cases: 16, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    #[cfg_attr(not(target_os = "linux"), ignore = "live files need Linux")]
    fn a_live_file_gives_what_a_snapshot_gives(steps in prop_oneof![steps(), nested_steps(), laps(), repeated_runs()]) {
        let steps = [&steps[..], &steps, &steps].join(&Step::Snapshot);
        with_live_file(|recorder, now, path| play(recorder, Some(&File::open(path).unwrap()), now, &steps, |_, _| {}));
    }

    #[test]
    #[cfg_attr(not(target_os = "linux"), ignore = "live files need Linux")]
    fn damage_is_an_error_or_harmless(steps in prop_oneof![steps(), repeated_runs()], damage in prop::collection::vec((any::<prop::sample::Index>(), 0..8_usize, any::<u8>()), 24)) {
        let mut bytes = remains(&steps);
        prop_assert_eq!(crate::live::read_bytes(&bytes).unwrap().processes[0].fate, Some(Fate::Died));
        let in_use: Vec<usize> = (0..bytes.len()).step_by(8).filter(|&at| bytes[at..at + 8] != [0; 8]).collect();
        for (word, byte, value) in damage {
            let at = word.get(&in_use) + byte;
            let original = std::mem::replace(&mut bytes[at], value);
            if let Err(error) = crate::live::read_unchecked(&bytes) {
                prop_assert!(error.to_string().contains("damaged"), "{error}");
            }
            bytes[at] = original;
        }
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "live files need Linux")]
fn a_changed_record_in_the_journal_fails_its_checksum() {
    let mut bytes = remains(&[RUN, Step::Wait { ns: 0x1234_5678 }, END, Step::Snapshot]);
    let ticks = (2 * 0x1234_5678_u64).to_le_bytes();
    let places: Vec<usize> = (0..bytes.len() - 8).filter(|&at| bytes[at..at + 8] == ticks).collect();
    places.into_iter().for_each(|at| bytes[at] ^= 1);
    assert!(crate::live::read_bytes(&bytes).unwrap_err().to_string().contains("checksum"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "live files need Linux")]
fn what_a_host_gives_with_its_runs_reaches_the_file() {
    with_live_file(|recorder, now, path| {
        // So many runs are partly in an image of the statistics, and partly in the journal and the buffer.
        for _ in 0..20_000 {
            let run = recorder.run_begin(Text::Null, Phase::Steady);
            now.fetch_add(100, Relaxed);
            recorder.end_with(
                run,
                Details { tokens: Some(3), overhead_ns: Some(1_000_000), ..Details::default() },
            );
        }
        let live = crate::live::read_file(&File::open(path).unwrap()).unwrap();
        let tokens = Vec::from_iter(live.runs.values().map(|runs| runs.tokens));
        assert_eq!(tokens, [Tokens { count: 60_000, runs: 20_000, total_ns: 2_000_000 }]);
        assert_eq!(live.overhead_ns.unwrap() / 1_000_000_000, 20);
        assert_alike(live, recorder.snapshot().unwrap());
    });
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "live files need Linux")]
fn a_reset_and_new_descriptions_reach_the_file() {
    with_live_file(|recorder, now, path| {
        for round in 0..300 {
            let info = OpInfo { name: Some(format!("op of round {round}").into()), ..OpInfo::default() };
            recorder.describe_op(GraphKey::new("".into(), Some(0)), round % 7, info).unwrap();
            recorder.set_label("round".into(), Some(round.to_string().into())).unwrap();
            let open = recorder.begin(op_key(round % 7));
            now.fetch_add(100, Relaxed);
            if round % 50 == 25 {
                recorder.reset();
            }
            recorder.end(open);
            recorder.end(open);
            if round % 13 == 0 {
                assert_alike(
                    crate::live::read_file(&File::open(path).unwrap()).unwrap(),
                    recorder.snapshot().unwrap(),
                );
            }
        }
    });
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "live files need Linux")]
fn a_reader_beside_a_busy_host_sees_whole_runs_and_counts_that_only_rise() {
    const OPS: u64 = 40;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("live");
    let (recorder, is_done) =
        (Recorder::with_live_file(Options::default(), Some(&path)).unwrap(), AtomicBool::new(false));
    let counts = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                let run = recorder.run_begin(Text::Null, Phase::Steady);
                (0..OPS as i64).for_each(|op| recorder.end(recorder.begin(op_key(op))));
                recorder.run_end(run);
            }
        });
        let count = |profile: Profile| {
            let runs: u64 = profile.runs.values().map(|runs| runs.time.series.count).sum();
            (runs, profile.rows.values().map(|row| row.count()).sum::<u64>())
        };
        let counts: Vec<_> =
            (0..100).map(|_| crate::live::read_file(&File::open(&path).unwrap()).map(count)).collect();
        is_done.store(true, Relaxed);
        counts
    });
    let counts: Vec<(u64, u64)> = counts.into_iter().map(Result::unwrap).collect();
    assert!(counts.is_sorted() && counts[0] < counts[99]);
    assert!(counts.iter().all(|&(runs, ops)| (runs * OPS..=(runs + 1) * OPS).contains(&ops)), "{counts:?}");
}
