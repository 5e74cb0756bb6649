//! Runs: spans of their own, or in jax the ops that share a `run_id`.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashSet};

use crate::limits;
use opmeter_model::{Distinct, Kind, Name, Phase, RowKey, RunKey, RunTime, Runs, Stamp, Unsampled};

/// No event says that a jax run is over, so one counts as over once this many others are newer.
const RECENT_RUNS: usize = 4096;
/// The threads that are told apart as the workers of one run.
const MOST_WORKERS: usize = 256;

/// A hash of what a trace identifies the run by.
pub type RunId = u64;

/// What a run hands down to all that is inside it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Setting {
    pub variant: Name,
    pub is_warm_up: bool,
}

/// Where a run began.
pub struct Start {
    pub track: u32,
    pub stamp: Stamp,
    pub time_ns: u64,
    /// Whether it is a span. If not, no track is its own.
    pub has_span: bool,
}

pub struct Run {
    pub key: RunKey,
    start: Start,
    /// Its number in [`RunTable::settings`].
    pub setting: u32,
    /// Where the timeline has it, if it has no span and so its end is not known at first.
    pub event: Option<usize>,
    pub end_ns: u64,
    pub is_unsampled: bool,
    attributed_ns: u64,
    worker_ns: u64,
    worker_tracks: Vec<u32>,
    /// How many of the events that TFLite summarizes it has had.
    pub summarized: u64,
    /// For each graph: its index, its ops' self time, and TFLite's total.
    graphs: Vec<(Option<i64>, u64, u64)>,
    delegate_ns: u64,
}

impl Run {
    /// Counts a span that has ended, unless it ran on a device or for another variant.
    pub fn add(&mut self, key: &RowKey, track: u32, duration_ns: u64, self_ns: u64) {
        if !key.device.is_empty() || key.variant != self.key.variant {
            return;
        }
        if self.start.has_span && track != self.start.track {
            self.worker_ns = self.worker_ns.saturating_add(self_ns);
            if self.worker_tracks.len() < MOST_WORKERS && !self.worker_tracks.contains(&track) {
                self.worker_tracks.push(track);
            }
            return;
        }
        self.attributed_ns = self.attributed_ns.saturating_add(self_ns);
        if !RowKey::is_summarized_by_tflite(key.kind, key.op_type.as_bytes()) {
            return;
        }
        let position = self.graphs.iter().rposition(|&(graph, ..)| graph == key.graph).unwrap_or_else(|| {
            self.graphs.push((key.graph, 0, 0));
            self.graphs.len() - 1
        });
        let (_, ops_ns, tflite_ns) = &mut self.graphs[position];
        *ops_ns = ops_ns.saturating_add(if key.kind.is_op() { self_ns } else { 0 });
        let total = if key.kind == Kind::DelegateOp { &mut self.delegate_ns } else { tflite_ns };
        *total = total.saturating_add(duration_ns);
    }
}

#[derive(Default)]
pub struct RunTable {
    /// How many runs of each model and variant are warm-up.
    warm_up: u64,
    begun: BTreeMap<RunKey, u64>,
    /// The first is that of whatever is in no run.
    pub settings: Distinct<Setting>,
    recent: HashMap<RunId, Run, RandomState>,
    /// The one that began last.
    pub newest: Option<RunId>,
    /// How many were left by the last sweep.
    kept: usize,
    workers: HashSet<(RunKey, u32), RandomState>,
    pub finished: BTreeMap<RunKey, Runs>,
    /// By the track on which the runs began.
    pub splits: BTreeMap<u32, RunTime>,
    /// Each [`Run::event`] of the finished runs, and how long it is.
    pub extents: Vec<(usize, u64)>,
}

impl RunTable {
    pub fn new(warm_up: u64) -> Self {
        Self { warm_up, settings: Distinct::from_iter([Setting::default()]), ..Self::default() }
    }

    /// Makes the run cover a span, and starts it with that span if it is new. Also says whether it was.
    pub fn cover(&mut self, id: RunId, key: &RowKey, start: Start, end_ns: u64) -> (&mut Run, bool) {
        let mut is_new = false;
        let run = self.recent.entry(id).or_insert_with(|| {
            (is_new, self.newest) = (true, Some(id));
            let mut key = key.run_key();
            let begun = self.begun.entry(key.clone()).or_default();
            *begun += 1;
            let is_warm_up = key.phase == Phase::Steady && *begun <= self.warm_up;
            if is_warm_up {
                key.phase = Phase::WarmUp;
            }
            Run {
                setting: self.settings.insert_full(Setting { variant: key.variant.clone(), is_warm_up }).0
                    as u32,
                key,
                start,
                event: None,
                end_ns,
                is_unsampled: false,
                attributed_ns: 0,
                worker_ns: 0,
                worker_tracks: Vec::new(),
                summarized: 0,
                graphs: Vec::new(),
                delegate_ns: 0,
            }
        });
        run.end_ns = run.end_ns.max(end_ns);
        (run, is_new)
    }

    /// For a kernel whose device's clock puts it before the start of its own run.
    pub fn setting_of_next(&mut self) -> u32 {
        let is_warm_up = self.begun.values().copied().max().unwrap_or(0) < self.warm_up;
        self.settings.insert_full(Setting { variant: Name::default(), is_warm_up }).0 as u32
    }

    pub fn get(&mut self, id: Option<RunId>) -> Option<&mut Run> {
        self.recent.get_mut(&id?)
    }

    pub fn needs_sweep(&self) -> bool {
        self.recent.len() >= 2 * self.kept.max(RECENT_RUNS)
    }

    /// Finishes the older runs among those that ended before `now_ns`.
    pub fn sweep(&mut self, now_ns: u64) {
        let mut ends: Vec<u64> = self.recent.values().map(|run| run.end_ns).collect();
        let (_, &mut oldest_kept, _) = ends.select_nth_unstable(self.recent.len() - RECENT_RUNS);
        self.finish_until(oldest_kept.min(now_ns));
        self.kept = self.recent.len();
    }

    pub fn finish_until(&mut self, time_ns: u64) {
        for (_, run) in self.recent.extract_if(|_, run| run.end_ns <= time_ns) {
            let (wall_ns, began) = (run.end_ns - run.start.time_ns, run.start.stamp);
            self.extents.extend(run.event.map(|event| (event, wall_ns)));
            let runs = self.finished.entry(run.key.clone()).or_default();
            runs.time.record(wall_ns, began);
            runs.workers.total_ns = runs.workers.total_ns.saturating_add(run.worker_ns);
            for track in run.worker_tracks {
                let is_new =
                    self.workers.len() < limits::THREADS && self.workers.insert((run.key.clone(), track));
                runs.workers.threads = (runs.workers.threads + u64::from(is_new)).max(1);
            }
            if run.is_unsampled {
                runs.unsampled.merge(&Unsampled { count: 1, total_ns: wall_ns.min(i64::MAX as u64) });
                continue;
            }
            let split = RunTime::of(wall_ns, run.attributed_ns);
            self.splits.entry(run.start.track).or_default().merge(&split);
            runs.split.merge(&split);
            let signed = |ns| i64::try_from(ns).unwrap_or(i64::MAX);
            for (graph, ops_ns, tflite_ns) in run.graphs {
                let totals = runs.graphs.entry(graph).or_default();
                totals.self_time.record(signed(ops_ns), began);
                totals.step_total.record(signed(tflite_ns), began);
            }
            if run.delegate_ns > 0 {
                runs.delegate_total.record(signed(run.delegate_ns), began);
            }
        }
    }
}
