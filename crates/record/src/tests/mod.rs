//! Random programs, checked against a plain model that keeps every sample.
//!
//! A program is a list of [`Step`]s that also says when time passes. Each is played once for every
//! [`Path`] through the recorder, and all must give exactly the model's times.
#![allow(unsafe_code)]

mod programs;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use opmeter_model::{Histogram, Kind, Phase, Profile, RowKey, RunKey};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use self::programs::*;
use crate::clock::SCRIPT_NS;
use crate::*;

struct Open {
    token: Span,
    op: i64,
    start: u64,
    self_ns: u64,
}

#[derive(Default)]
struct Model {
    /// Oldest first.
    open: Vec<Open>,
    samples: BTreeMap<i64, Vec<u64>>,
    self_ns: BTreeMap<i64, u64>,
    statuses: u64,
    runs: u64,
}

impl Model {
    fn sample(&mut self, op: i64, ns: u64, own: u64) {
        self.samples.entry(op).or_default().push(ns);
        *self.self_ns.entry(op).or_default() += own;
    }
}

fn op_key(op: i64) -> GivenKey<'static> {
    GivenKey::of("OP", Kind::Op, op, 0)
}

fn pass_name(op: i64) -> Option<&'static str> {
    usize::try_from(op - FIRST_PASS).ok().map(|pass| PASSES[pass])
}

fn key(op: i64) -> RowKey {
    match pass_name(op) {
        Some(name) => RowKey::new(Kind::Pass, name),
        None => RowKey { graph: Some(0), index: Some(op), ..RowKey::new(Kind::Op, "OP") },
    }
}

/// Does each step to a recorder and to the model.
struct Player<'a> {
    recorder: &'a Recorder,
    clock: &'a AtomicU64,
    model: Model,
    run: Span,
}

impl Player<'_> {
    fn id(&self, op: i64) -> Id {
        self.recorder.register(op_key(op)).unwrap()
    }

    fn opened(&mut self, token: Span, op: i64) {
        self.model.open.push(Open { token, op, start: self.clock.load(Relaxed), self_ns: 0 });
    }

    fn closed(&mut self, position: usize) -> Span {
        let Open { token, op, start, self_ns } = self.model.open.remove(position);
        self.model.sample(op, self.clock.load(Relaxed) - start, self_ns);
        token
    }

    fn end(&mut self, depth: usize, elsewhere: bool) {
        let (recorder, open) = (self.recorder, &self.model.open);
        let Some(position) = open.len().checked_sub(depth + 1) else { return recorder.end(0) };
        if let Some(name) = pass_name(open[position].op) {
            // Ending a pass that has another inside it would be misuse.
            if open[position + 1..].iter().all(|inner| inner.op < FIRST_PASS) {
                self.closed(position);
                recorder.pass_end(name.into());
            }
        } else if elsewhere {
            let (token, script) = (self.closed(position), SCRIPT_NS.get());
            thread::scope(|scope| {
                scope.spawn(|| {
                    SCRIPT_NS.set(script);
                    recorder.end(token);
                });
            });
        } else {
            recorder.end(self.closed(position));
        }
    }

    fn end_run(&mut self) {
        while !self.model.open.is_empty() {
            self.end(0, false);
        }
        self.recorder.run_end(self.run);
        self.model.runs += 1;
    }

    fn take(&mut self, step: &Step, check: impl Fn(&Profile, &Model)) {
        let recorder = self.recorder;
        match *step {
            Step::Begin { op, way: Way::Name } => self.opened(recorder.begin(op_key(op)), op),
            Step::Begin { op, way: Way::Id } => self.opened(recorder.begin_id(self.id(op)), op),
            Step::Begin { op, way: Way::ThreadHandle } => {
                self.opened(recorder.thread_handle().unwrap().begin_id(self.id(op)), op);
            }
            Step::Pass { pass } => {
                let op = FIRST_PASS + pass as i64;
                if self.model.open.iter().all(|open| open.op != op) {
                    recorder.pass_start(PASSES[pass].into());
                    self.opened(0, op);
                }
            }
            Step::End { depth, elsewhere } => self.end(depth, elsewhere),
            Step::Next { op } => {
                let open = &self.model.open;
                let innermost = open.len().checked_sub(1).filter(|&last| open[last].op < FIRST_PASS);
                let ended = innermost.map_or(0, |position| self.closed(position));
                self.opened(recorder.next(ended, self.id(op)), op);
            }
            Step::Add { op, ns, by_id } => {
                self.clock.fetch_add(ns, Relaxed);
                if by_id {
                    recorder.add_id(&Burst::default(), self.id(op), ns);
                } else {
                    recorder.add(op_key(op), ns);
                }
                self.model.sample(op, ns, ns);
            }
            Step::Status { op } => {
                recorder.report(GivenKey::of("OP", Kind::Telemetry, op, 0), Status { source: 1, code: 0 });
                self.model.statuses += 1;
            }
            Step::Wait { ns } => {
                self.clock.fetch_add(ns, Relaxed);
                if let Some(innermost) = self.model.open.last_mut() {
                    innermost.self_ns += ns;
                }
            }
            Step::NewRun => {
                self.end_run();
                self.run = recorder.run_begin(Text::Null, Phase::Steady);
            }
            Step::Snapshot => check(&recorder.snapshot().unwrap(), &self.model),
        }
    }
}

/// Runs the steps inside runs, calling `check` at each snapshot and at the end.
fn play(recorder: &Recorder, clock: &AtomicU64, steps: &[Step], check: fn(&Profile, &Model)) -> Profile {
    let run = recorder.run_begin(Text::Null, Phase::Steady);
    let mut player = Player { recorder, clock, model: Model::default(), run };
    steps.iter().for_each(|step| player.take(step, check));
    player.end_run();
    let profile = recorder.snapshot().unwrap();
    check(&profile, &player.model);
    profile
}

fn check_counts(profile: &Profile, model: &Model) {
    let counts: BTreeMap<RowKey, u64> =
        profile.rows.iter().map(|(key, row)| (RowKey::clone(key), row.count())).collect();
    assert_eq!(counts, model.samples.iter().map(|(&op, samples)| (key(op), samples.len() as u64)).collect());
    assert_eq!(profile.telemetry.values().sum::<u64>(), model.statuses);
    assert_eq!(profile.runs.values().map(|runs| runs.time.series.count).sum::<u64>(), model.runs);
    assert!(profile.losses.keys().all(|cause| ["open_span", "timeline_dropped"].contains(&cause.as_str())));
}

fn check_times(profile: &Profile, model: &Model) {
    check_counts(profile, model);
    for (&op, samples) in &model.samples {
        let row = &profile.rows[&key(op)];
        let mut sorted = samples.clone();
        sorted.sort_unstable();
        // A pass begun under a span that outlived the same pass counts as inside itself.
        let total_ns = if op < FIRST_PASS { row.total_ns() } else { row.time.sum_ns() };
        assert_eq!((total_ns, row.self_ns), (samples.iter().sum(), model.self_ns[&op]));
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

/// The ways through the recorder that a program can be made to take.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    /// The cycle counter, and so the fast path wherever its guess is right.
    Fast,
    /// The cycle counter, with a listener to turn the fast path off.
    General,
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

fn play_exactly(path: Path, mut options: Options, steps: &[Step]) -> Profile {
    let now = &*Box::leak(Box::new(AtomicU64::new(0)));
    if path == Path::HostClock {
        // SAFETY: `now` outlives the recorder, and any thread may read it.
        options.clock = Clock::Host(unsafe { HostClock::new(read_clock, now.as_ptr().cast()) });
    }
    SCRIPT_NS.set(Some(now));
    let recorder = Recorder::new(options).unwrap();
    if path == Path::General {
        recorder.add_listener(u32::MAX, Box::new(Deaf));
    }
    let profile = play(&recorder, now, steps, check_times);
    SCRIPT_NS.set(None);
    check_run(&profile);
    assert_eq!(profile.runs[&RunKey::default()].time.sum_ns(), now.load(Relaxed));
    profile
}

/// What the model does not predict, but no path may change.
fn order_and_structure(profile: &Profile) -> impl PartialEq + std::fmt::Debug {
    let run_order: Vec<u64> = profile.rows.values().map(|row| row.run_order).collect();
    let graphs = profile.runs[&RunKey::default()].graphs.values();
    let sums: Vec<_> = graphs.map(|graph| (graph.self_time.sum, graph.step_total.sum)).collect();
    (run_order, sums, &profile.paths, &profile.timeline, profile.outside_passes_ns)
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn statistics_are_exact_on_every_path(
        steps in prop_oneof![steps(), laps(), repeated_runs()],
        capacity in 1..400_usize,
        timeline in prop::sample::select(vec![TimelineMode::Newest, TimelineMode::Oldest]),
    ) {
        let options = Options { timeline, timeline_capacity: Some(capacity), ..Options::default() };
        let profiles = [Path::Fast, Path::General, Path::HostClock].map(|path| play_exactly(path, options, &steps));
        for profile in &profiles {
            let runs = &profile.runs[&RunKey::default()];
            prop_assert_eq!(runs.split.overlap_ns, 0);
            let spans = profile.rows.values().map(|row| row.count()).sum::<u64>();
            let events = runs.time.series.count + spans + profile.telemetry.values().sum::<u64>();
            prop_assert_eq!(profile.timeline.len() as u64, events.min(capacity as u64));
            prop_assert_eq!(profile.losses.get("timeline_dropped").copied().unwrap_or(0), events - profile.timeline.len() as u64);
            prop_assert_eq!(order_and_structure(profile), order_and_structure(&profiles[0]));
        }
    }

    #[test]
    fn the_real_counter_counts_every_span_and_never_charges_time_twice(mut steps in steps()) {
        // Added time is made up, so it could exceed the real time of the run.
        steps.retain(|step| !matches!(step, Step::Add { .. }));
        let recorder = Recorder::new(Options::default()).unwrap();
        let profile = play(&recorder, &AtomicU64::new(0), &steps, check_counts);
        check_run(&profile);
        // Folds early in the process convert ticks at a rate that is still being refined.
        prop_assert!(profile.runs[&RunKey::default()].split.overlap_ns < 1000);
    }
}

thread_local! {
    /// The calls that this thread has handed to the general path, but for those that only fold.
    static FALLBACKS: RefCell<Vec<&'static str>> = RefCell::default();
}

pub fn count_fallback(call: &'static str) {
    if !call.starts_with("fold") {
        FALLBACKS.with_borrow_mut(|calls| calls.push(call));
    }
}

/// Without this, the exact times above could all come from the general path.
#[test]
fn once_learnt_a_graph_stays_on_the_fast_path_unless_there_is_a_listener() {
    let (end, wait) = (Step::End { depth: 0, elsewhere: false }, Step::Wait { ns: 1000 });
    let run = [
        Step::Pass { pass: 0 },
        Step::Begin { op: 0, way: Way::Name },
        Step::Begin { op: 1, way: Way::Id },
        Step::Add { op: 2, ns: 30, by_id: false },
        Step::Add { op: 3, ns: 40, by_id: true },
        Step::Next { op: 4 },
        end.clone(),
        Step::Begin { op: 5, way: Way::ThreadHandle },
        Step::Status { op: 5 },
        Step::NewRun,
    ];
    let fallbacks = |path, runs: usize| {
        let steps = run.iter().cycle().take(runs * run.len()).flat_map(|step| [step.clone(), wait.clone()]);
        play_exactly(path, Options::default(), &steps.collect::<Vec<_>>());
        FALLBACKS.take().len()
    };
    // The first snapshot of a process times some events of its own.
    fallbacks(Path::Fast, 1);
    assert_eq!(fallbacks(Path::Fast, 200), fallbacks(Path::Fast, 2));
    assert!(fallbacks(Path::General, 200) > 200 * run.len());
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
    assert!(
        !profile.losses.contains_key("overflow") && profile.paths.len() < 5000,
        "{}",
        profile.paths.len()
    );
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
    assert_eq!((rows[&key(0)].run_order, rows[&key(1)].run_order), (0, 1));
}
