//! Random programs, checked against a plain model that keeps every sample.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{ptr, thread};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use opmeter_model::{Histogram, Phase, RowKey, RunKey};

#[derive(Clone, Debug)]
enum Step {
    Begin {
        op: i64,
        by_id: bool,
    },
    /// Ends the open span that is this many from the innermost.
    End {
        depth: usize,
        elsewhere: bool,
    },
    Next {
        op: i64,
    },
    Add {
        op: i64,
        ns: u64,
    },
    Wait {
        ns: u64,
    },
    Snapshot,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        30 => (0..6_i64, any::<bool>()).prop_map(|(op, by_id)| Step::Begin { op, by_id }),
        20 => Just(Step::End { depth: 0, elsewhere: false }),
        8 => (0..5_usize).prop_map(|depth| Step::End { depth, elsewhere: false }),
        2 => (0..5_usize).prop_map(|depth| Step::End { depth, elsewhere: true }),
        10 => (0..6_i64).prop_map(|op| Step::Next { op }),
        5 => (0..6_i64, 0..5000_u64).prop_map(|(op, ns)| Step::Add { op, ns }),
        30 => (0..30_u32, 0..1000_u64).prop_map(|(shift, ns)| Step::Wait { ns: ns << shift }),
        1 => Just(Step::Snapshot),
    ];
    prop::collection::vec(step, 0..1500)
}

#[derive(Default)]
struct Model {
    /// Oldest first: the token, the op, the start and the self time so far.
    open: Vec<(Span, i64, u64, u64)>,
    samples: BTreeMap<i64, Vec<u64>>,
    self_ns: BTreeMap<i64, u64>,
}

impl Model {
    fn close(&mut self, depth: usize, now: u64) -> Span {
        let Some(position) = self.open.len().checked_sub(depth + 1) else { return 0 };
        let (token, op, start, own) = self.open.remove(position);
        self.sample(op, now - start, own);
        token
    }

    fn sample(&mut self, op: i64, ns: u64, own: u64) {
        self.samples.entry(op).or_default().push(ns);
        *self.self_ns.entry(op).or_default() += own;
    }
}

fn subject(op: i64) -> Subject<'static> {
    Subject::new("OP", Kind::Op, op, 0)
}

fn key(op: i64) -> RowKey {
    RowKey { graph: Some(0), index: Some(op), ..RowKey::new(Kind::Op, "OP") }
}

/// Runs the steps inside one run, calling `check` at each snapshot and at the end.
fn play(recorder: &Recorder, clock: &AtomicU64, steps: &[Step], check: impl Fn(&Profile, &Model)) -> Profile {
    let mut model = Model::default();
    let id = |op| recorder.register(subject(op)).unwrap();
    let run = recorder.run_begin(Text::Null, Phase::Steady);
    for step in steps {
        let now = clock.load(Relaxed);
        match *step {
            Step::Begin { op, by_id } => {
                let token = if by_id { recorder.begin_id(id(op)) } else { recorder.begin(subject(op)) };
                model.open.push((token, op, now, 0));
            }
            Step::End { depth, elsewhere: false } => recorder.end(model.close(depth, now)),
            Step::End { depth, elsewhere: true } => {
                let token = model.close(depth, now);
                thread::scope(|scope| drop(scope.spawn(|| recorder.end(token))));
            }
            Step::Next { op } => {
                let token = recorder.next(model.close(0, now), id(op));
                model.open.push((token, op, now, 0));
            }
            Step::Add { op, ns } => {
                clock.fetch_add(ns, Relaxed);
                recorder.add(subject(op), ns);
                model.sample(op, ns, ns);
            }
            Step::Wait { ns } => {
                clock.fetch_add(ns, Relaxed);
                if let Some((.., own)) = model.open.last_mut() {
                    *own += ns;
                }
            }
            Step::Snapshot => check(&recorder.snapshot().unwrap(), &model),
        }
    }
    while !model.open.is_empty() {
        recorder.end(model.close(0, clock.load(Relaxed)));
    }
    recorder.end(run);
    let profile = recorder.snapshot().unwrap();
    check(&profile, &model);
    profile
}

fn check_counts(profile: &Profile, model: &Model) {
    let counts: BTreeMap<i64, u64> =
        profile.rows.iter().map(|(key, row)| (key.index.unwrap(), row.count())).collect();
    assert_eq!(counts, model.samples.iter().map(|(&op, samples)| (op, samples.len() as u64)).collect());
    assert!(profile.losses.keys().all(|cause| ["open_span", "timeline_dropped"].contains(&cause.as_str())));
}

fn check_times(profile: &Profile, model: &Model) {
    check_counts(profile, model);
    for (&op, samples) in &model.samples {
        let row = &profile.rows[&key(op)];
        let mut sorted = samples.clone();
        sorted.sort_unstable();
        assert_eq!((row.total_ns(), row.self_ns), (samples.iter().sum(), model.self_ns[&op]));
        assert_eq!(row.time.series.sum_of_squares, samples.iter().map(|&ns| u128::from(ns).pow(2)).sum());
        assert_eq!(
            (row.time.series.min as u64, row.time.series.max as u64),
            (sorted[0], sorted[sorted.len() - 1])
        );
        let mut histogram = Histogram::default();
        samples.iter().for_each(|&ns| histogram.record(ns));
        assert_eq!(row.time.histogram, histogram);

        for percent in [50, 90, 99] {
            let exact = sorted[(sorted.len() * usize::from(percent)).div_ceil(100) - 1];
            assert!(row.time.percentile_ns(percent).unwrap().abs_diff(exact) <= exact / 50);
        }
    }
}

/// Self times and the remainder make up the run, by rows and by call paths.
fn check_run(profile: &Profile) {
    let runs = &profile.runs[&RunKey::default()];
    let self_ns: u64 = profile.rows.values().map(|row| row.self_ns).sum();
    assert_eq!(self_ns + runs.split.unattributed_ns, runs.time.sum_ns() + runs.split.overlap_ns);
    let paths = profile.paths.iter().filter(|path| path.key.kind != Kind::Run);
    assert_eq!(paths.map(|path| path.self_ns).sum::<u64>(), self_ns);
}

/// Ops that repeat as a graph's do. Each has a usual time, which may jump, and a spread around it.
fn laps() -> impl Strategy<Value = Vec<Step>> {
    let op = (0..33_u32, 0..8_u32, 0..3_u8);
    let stretch = (prop::collection::vec(op, 3), 1..900_u64);
    (prop::collection::vec(stretch, 1..4), any::<u64>()).prop_map(|(stretches, mut random)| {
        let mut steps = Vec::new();
        for (ops, laps) in stretches {
            for (op, &(magnitude, narrowness, sort)) in (0..laps).flat_map(|_| (0..).zip(&ops)) {
                random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let usual = 1_u64 << magnitude >> if random >> 57 == 0 { 3 } else { 0 };
                let ns = usual - 1.min(usual) + (random >> 20) % (1 + (4 * usual) / (1 << (2 * narrowness)));
                let end = Step::End { depth: 0, elsewhere: false };
                match sort {
                    0 => steps.push(Step::Add { op, ns }),
                    1 => steps.extend([Step::Begin { op, by_id: true }, Step::Wait { ns }, end]),
                    _ => steps.extend([
                        Step::Begin { op, by_id: true },
                        Step::Wait { ns },
                        Step::Add { op: 3, ns: 70 },
                        end,
                    ]),
                }
            }
            steps.push(Step::Snapshot);
        }
        steps
    })
}

unsafe extern "C" fn read_clock(clock: *mut c_void) -> u64 {
    // SAFETY: the tests pass an `AtomicU64` that outlives the recorder.
    unsafe { &*clock.cast::<AtomicU64>() }.load(Relaxed)
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn statistics_are_exact_under_a_scripted_clock(
        steps in prop_oneof![steps(), laps()],
        capacity in 1..400_usize,
        timeline in prop::sample::select(vec![Keep::Newest, Keep::Oldest]),
    ) {
        let now = AtomicU64::new(0);
        // SAFETY: `now` outlives the recorder, and any thread may read it.
        let clock = Clock::Host(unsafe { HostClock::new(read_clock, ptr::from_ref(&now).cast_mut().cast()) });
        let recorder = Recorder::new(Options { clock, timeline, timeline_capacity: Some(capacity), ..Options::default() }).unwrap();
        let profile = play(&recorder, &now, &steps, check_times);
        check_run(&profile);
        prop_assert_eq!(profile.runs[&RunKey::default()].split.overlap_ns, 0);
        let events = 1 + profile.rows.values().map(|row| row.count()).sum::<u64>();
        prop_assert_eq!(profile.timeline.len() as u64, events.min(capacity as u64));
        prop_assert_eq!(profile.losses.get("timeline_dropped").copied().unwrap_or(0), events - profile.timeline.len() as u64);
    }

    #[test]
    fn the_fast_path_counts_every_span_and_never_charges_time_twice(mut steps in steps()) {
        // Added time is made up, so it could exceed the real time of the run.
        steps.retain(|step| !matches!(step, Step::Add { .. }));
        let recorder = Recorder::new(Options::default()).unwrap();
        let profile = play(&recorder, &AtomicU64::new(0), &steps, check_counts);
        check_run(&profile);
        // Folds early in the process convert ticks at a rate that is still being refined.
        prop_assert!(profile.runs[&RunKey::default()].split.overlap_ns < 1000);
    }
}

#[test]
fn spans_that_overlap_at_random_take_bounded_memory() {
    let recorder = Recorder::new(Options { memory_budget: Some(64 << 20), ..Options::default() }).unwrap();
    let (mut open, mut random) = (std::collections::VecDeque::new(), 1_u64);
    for _ in 0..100_000 {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        open.push_back(recorder.begin(subject((random >> 60) as i64)));
        if open.len() > 3 {
            recorder.end(open.pop_front().unwrap());
        }
    }
    let profile = recorder.snapshot().unwrap();
    assert_eq!(profile.rows.values().map(|row| row.count()).sum::<u64>(), 100_000 - 3);
    assert!(
        !profile.losses.contains_key("overflow") && profile.paths.len() < 5000,
        "{}",
        profile.paths.len()
    );
}
