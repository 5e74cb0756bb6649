//! Runs: spans of their own, or in jax the ops that share a `run_id`.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use opmeter_model::{Kind, RowKey, RunKey, RunTime, Runs, Stamp, Unsampled};

/// No event says that a jax run is over, so one counts as over once this many others are newer.
const RECENT_RUNS: usize = 4096;

/// A hash of what a trace identifies the run by.
pub type RunId = u64;

pub struct Run {
    key: RunKey,
    track: u32,
    began: Stamp,
    start_ns: u64,
    pub end_ns: u64,
    pub is_unsampled: bool,
    attributed_ns: u64,
    /// How many of the events that TFLite summarizes it has had.
    pub summarized: u64,
    /// For each graph: its index, its ops' self time, and TFLite's total.
    graphs: Vec<(Option<i64>, u64, u64)>,
    delegate_ns: u64,
}

impl Run {
    /// Counts a span that has ended, unless it ran on a device or for another variant.
    pub fn add(&mut self, key: &RowKey, duration_ns: u64, self_ns: u64) {
        if !key.device.is_empty() || key.variant != self.key.variant {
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
    recent: HashMap<RunId, Run, RandomState>,
    /// How many were left by the last sweep.
    kept: usize,
    pub finished: BTreeMap<RunKey, Runs>,
    /// By the track on which the runs began.
    pub splits: BTreeMap<u32, RunTime>,
}

impl RunTable {
    /// Makes the run cover a span, and starts it with that span if it is new.
    pub fn cover(&mut self, id: RunId, key: &RowKey, track: u32, began: Stamp, start_ns: u64, end_ns: u64) {
        let run = self.recent.entry(id).or_insert_with(|| Run {
            key: key.run_key(),
            track,
            began,
            start_ns,
            end_ns,
            is_unsampled: false,
            attributed_ns: 0,
            summarized: 0,
            graphs: Vec::new(),
            delegate_ns: 0,
        });
        run.end_ns = run.end_ns.max(end_ns);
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
            let wall_ns = run.end_ns - run.start_ns;
            let runs = self.finished.entry(run.key).or_default();
            runs.time.record(wall_ns, run.began);
            if run.is_unsampled {
                runs.unsampled.merge(&Unsampled { count: 1, total_ns: wall_ns.min(i64::MAX as u64) });
                continue;
            }
            let split = RunTime::of(wall_ns, run.attributed_ns);
            self.splits.entry(run.track).or_default().merge(&split);
            runs.split.merge(&split);
            let signed = |ns| i64::try_from(ns).unwrap_or(i64::MAX);
            for (graph, ops_ns, tflite_ns) in run.graphs {
                let totals = runs.graphs.entry(graph).or_default();
                totals.self_time.record(signed(ops_ns), run.began);
                totals.step_total.record(signed(tflite_ns), run.began);
            }
            if run.delegate_ns > 0 {
                runs.delegate_total.record(signed(run.delegate_ns), run.began);
            }
        }
    }
}
