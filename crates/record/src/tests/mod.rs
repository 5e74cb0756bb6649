//! Random programs, checked against a plain model that keeps every sample.
//!
//! A program is a list of [`Step`]s that also says when time passes. Each is played once for every
//! [`Path`] through the recorder, and all must give exactly the model's times.
#![allow(unsafe_code)]

mod live;
mod model;
mod player;
mod programs;
mod sampling;
mod slowest;

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use opmeter_model::{Kind, Phase, Profile};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use self::model::Model;
use self::player::{op_key, play, row_key};
use self::programs::*;
use crate::clock::SCRIPT_NS;
use crate::*;

/// The ways through the recorder that a program can be made to take.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    /// The cycle counter, and so the fast path wherever its guess is right.
    Fast,
    /// The cycle counter with a listener, and so the middle path.
    Heard,
    /// A host's clock, and so the general path.
    HostClock,
}

struct Deaf;

impl Listener for Deaf {
    fn begin(&self, _: &SpanKey<Terminated>) -> Option<u64> {
        Some(1)
    }
    fn end(&self, _: u64, _: Option<[i64; 2]>) {}
    fn add(&self, _: &SpanKey<Terminated>, _: u64) {}
    fn status(&self, _: &SpanKey<Terminated>, _: Status) {}
    fn settings(&self, _: &SpanKey<Terminated>, _: &SettingsReport) {}
}

unsafe extern "C" fn read_clock(clock: *mut c_void) -> u64 {
    // SAFETY: the tests pass an `AtomicU64` that outlives the recorder.
    unsafe { &*clock.cast::<AtomicU64>() }.load(Relaxed)
}

/// A recorder whose clock only moves when the test says so, in nanoseconds.
fn scripted(
    options: Options,
    live: Option<&std::path::Path>,
) -> (std::pin::Pin<Box<Recorder>>, &'static AtomicU64) {
    let now = &*Box::leak(Box::new(AtomicU64::new(0)));
    SCRIPT_NS.set(Some(now));
    (Recorder::with_live_file(options, live).unwrap(), now)
}

fn play_exactly(path: Path, mut options: Options, steps: &[Step]) -> (Model, Profile) {
    let now = &*Box::leak(Box::new(AtomicU64::new(0)));
    if path == Path::HostClock {
        // SAFETY: `now` outlives the recorder, and any thread may read it.
        options.clock = Clock::Host(unsafe { HostClock::new(read_clock, now.as_ptr().cast()) });
    }
    SCRIPT_NS.set(Some(now));
    let recorder = Recorder::new(options).unwrap();
    if path == Path::Heard {
        recorder.add_listener(u32::MAX, Box::new(Deaf));
    }
    let played = play(&recorder, None, now, steps, Model::check_times);
    SCRIPT_NS.set(None);
    played
}

/// What the model does not predict, but no path may change.
fn order_and_structure(profile: &Profile) -> impl PartialEq + std::fmt::Debug {
    let run_order: Vec<_> = profile.rows.values().map(|row| (row.run_order, row.total_ns())).collect();
    let graphs = profile.runs.values().flat_map(|runs| runs.graphs.values());
    let sums: Vec<_> = graphs.map(|graph| (graph.self_time.sum, graph.step_total.sum)).collect();
    (run_order, sums, &profile.paths, &profile.timeline, profile.outside_passes_ns)
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn statistics_are_exact_on_every_path(
        steps in prop_oneof![steps(), nested_steps(), laps(), repeated_runs()],
        capacity in 1..400_usize,
        timeline in prop::sample::select(vec![TimelineMode::Newest, TimelineMode::Oldest]),
    ) {
        let options = Options { timeline, timeline_capacity: Some(capacity), ..Options::default() };
        let played = [Path::Fast, Path::Heard, Path::HostClock].map(|path| play_exactly(path, options, &steps));
        for (model, profile) in &played {
            let events = ACTORS.map(|actor| model.events(actor) + if actor == Actor::Main { model.statuses as usize } else { 0 });
            let kept: usize = events.iter().map(|&events| events.min(capacity)).sum();
            prop_assert_eq!(profile.timeline.len(), kept + profile.open_spans.len());
            let dropped = profile.losses.get("timeline_dropped").copied().unwrap_or(0);
            prop_assert_eq!(dropped as usize, events.iter().sum::<usize>() - kept);
            prop_assert_eq!(order_and_structure(profile), order_and_structure(&played[0].1));
        }
    }

    #[test]
    fn the_real_clocks_count_every_span_and_never_charge_time_twice(mut steps in prop_oneof![steps(), laps()], is_counter: bool) {
        let clock = if is_counter { Clock::Counter } else { Clock::System };
        // Added time is made up, so it could exceed the real time of the run.
        steps.retain(|step| !matches!(step, Step::Add { .. }));
        let recorder = Recorder::new(Options { clock, ..Options::default() }).unwrap();
        let (_, profile) = play(&recorder, None, Box::leak(Box::default()), &steps, Model::check_counts);
        // Folds early in the process convert ticks at a rate that is still being refined.
        prop_assert!(profile.runs.values().all(|runs| runs.split.overlap_ns < 1000));
    }
}

thread_local! {
    /// The calls that this thread has handed to the general path, but for those that are part of the fast one.
    static FALLBACKS: RefCell<Vec<&'static str>> = RefCell::default();
}

pub fn count_fallback(call: &'static str) {
    if !call.starts_with("fold") && !["open_run", "note_end_of_run"].contains(&call) {
        FALLBACKS.with_borrow_mut(|calls| calls.push(call));
    }
}

/// Without this, the exact times above could all come from the general path.
#[test]
fn once_learnt_alternating_variants_stay_on_the_fast_path_unless_there_is_a_listener() {
    let wait = Step::Wait { ns: 1000 };
    let ops = [
        Step::Pass { name: "inline", has_span: false },
        Step::Begin { op: 0, way: Way::Name },
        Step::Begin { op: 1, way: Way::Id },
        Step::Add { op: 2, ns: 30, by_id: false },
        Step::Add { op: 3, ns: 40, by_id: true },
        Step::Next { op: 4 },
        END,
        Step::Begin { op: 5, way: Way::ThreadHandle },
        Step::Status { op: 5 },
        Step::EndAll,
    ];
    let run = ["", "prefill", "decode"]
        .map(|variant| [&[Step::Run { model: "net", variant }], &ops[..]].concat())
        .concat();
    let fallbacks = |path, runs: usize| {
        let steps = run.iter().cycle().take(runs * run.len()).flat_map(|step| [step.clone(), wait.clone()]);
        play_exactly(path, Options::default(), &steps.collect::<Vec<_>>());
        FALLBACKS.take().len()
    };
    // The first snapshot of a process times some events of its own.
    fallbacks(Path::Fast, 1);
    assert_eq!(fallbacks(Path::Fast, 200), fallbacks(Path::Fast, 2));
    assert!(fallbacks(Path::Heard, 200) > 200 * ops.len());
}

#[test]
fn spans_that_overlap_at_random_take_bounded_memory() {
    let recorder = Recorder::new(Options { memory_budget: Some(64 << 20), ..Options::default() }).unwrap();
    let (mut open, mut random) = (std::collections::VecDeque::new(), 1_u64);
    for _ in 0..100_000 {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        open.push_back(recorder.begin(op_key((random >> 60) as i64)));
        if open.len() > 3 {
            recorder.end(open.pop_front().unwrap());
        }
    }
    let profile = recorder.snapshot().unwrap();
    assert_eq!(profile.rows.values().map(|row| row.count()).sum::<u64>(), 100_000 - 3);
    assert!(!profile.losses.contains_key("overflow") && profile.paths.len() <= 16, "{}", profile.paths.len());
}

#[test]
fn adapters_keep_apart_in_a_context_and_on_each_thread() {
    let recorder = Recorder::new(Options::default()).unwrap();
    assert_eq!(recorder.adapter_state(|| 1_u8), Some(&1));
    assert_eq!(recorder.adapter_state(|| "second"), Some(&"second"));
    assert_eq!(recorder.adapter_state(|| 3_u8), Some(&1));

    let count = || {
        recorder.with_thread_state(|calls: &mut u32, _| {
            *calls += 1;
            *calls
        })
    };
    assert_eq!((count(), count()), (Some(1), Some(2)));
    assert_eq!(recorder.with_thread_state(|other: &mut u64, _| *other), Some(0));
    // The second thread takes over the first one's lane, but not its state.
    for _ in 0..2 {
        assert_eq!(thread::scope(|scope| scope.spawn(count).join().unwrap()), Some(1));
    }
    assert_eq!(count(), Some(3));
}

#[test]
fn a_span_that_is_no_step_takes_the_fast_path_and_no_place_in_the_run_order() {
    let clock = &*Box::leak(Box::new(AtomicU64::new(0)));
    SCRIPT_NS.set(Some(clock));
    let recorder = Recorder::new(Options::default()).unwrap();
    let wrapper = || recorder.end(recorder.begin(GivenKey::of("wrapper", Kind::Default, -1, -1)));
    let run = recorder.run_begin(Text::Null, Phase::Steady);
    recorder.end(recorder.begin(op_key(0)));
    wrapper();
    FALLBACKS.take();
    (0..10).for_each(|_| wrapper());
    assert_eq!(FALLBACKS.take(), [""; 0]);
    recorder.end(recorder.begin(op_key(1)));
    recorder.run_end(run);
    let rows = recorder.snapshot().unwrap().rows;
    assert_eq!((rows[&row_key(0)].run_order, rows[&row_key(1)].run_order), (0, 1));
}
