//! One run's cycle counters as rows, call paths and a run, in nanoseconds and with self time.

use std::sync::Arc;

use super::counters::Slots;
use crate::profile::{
    GraphKey, Histogram, Kind, Loss, Name, OpId, PathIndex, Phase, Profile, RowKey, RunKey, Sample, Series,
    Stamp, Timing,
};

/// An op whose counter is above 0, or that is known to have run.
struct CountedOp {
    key: Arc<RowKey>,
    calls: u64,
    total_ns: u64,
    self_ns: u64,
}

#[derive(Default)]
struct CountedGraph {
    ops: Vec<CountedOp>,
    total_ns: u64,
    /// The ops that call it and ran, each by its graph and its position in `ops`.
    callers: Vec<(usize, usize)>,
}

impl CountedGraph {
    fn sum(&self, time: fn(&CountedOp) -> u64) -> u64 {
        self.ops.iter().map(time).fold(0, u64::saturating_add)
    }
}

pub(super) struct CountedRun {
    model: Name,
    graphs: Vec<CountedGraph>,
    backward_counters: u64,
}

impl CountedRun {
    /// `profile` has the descriptions of the ops: their types, and the graphs that they call.
    pub(super) fn new(profile: &Profile, Slots { layout, cycles, calls }: Slots) -> Self {
        let nanoseconds = |slot: usize| (cycles[slot] as f64 / layout.clock_ghz).round() as u64;
        let mut graphs: Vec<_> = (0..layout.graph_count()).map(|_| CountedGraph::default()).collect();
        for graph in 0..graphs.len() {
            let described =
                profile.graphs.get(&GraphKey { model: layout.model.clone(), index: Some(graph as i64) });
            graphs[graph].total_ns = nanoseconds(layout.total_slot(graph));
            for (index, slot) in (0..).zip(layout.op_slots(graph)) {
                let calls = calls.map_or(0, |calls| calls[slot]).max((cycles[slot] != 0).into());
                if calls == 0 {
                    continue;
                }
                let info = described.and_then(|graph| graph.ops.get(&OpId::Index(index)));
                let position = graphs[graph].ops.len();
                for &callee in info.map_or(&[][..], |info| &info.calls) {
                    let callee = usize::try_from(callee).ok().filter(|&callee| callee != graph);
                    let callers =
                        callee.and_then(|callee| graphs.get_mut(callee)).map(|callee| &mut callee.callers);
                    if let Some(callers) =
                        callers.filter(|callers| callers.last() != Some(&(graph, position)))
                    {
                        callers.push((graph, position));
                    }
                }
                let op_type = info.and_then(|info| info.op_type.clone().or_else(|| info.category.clone()));
                let key = RowKey {
                    model: layout.model.clone(),
                    graph: Some(graph as i64),
                    index: Some(index),
                    ..RowKey::new(Kind::Op, op_type.unwrap_or_else(|| "op".into()))
                };
                let total_ns = nanoseconds(slot);
                graphs[graph].ops.push(CountedOp { key: Arc::new(key), calls, total_ns, self_ns: total_ns });
            }
        }
        let backward = cycles[..layout.first_metric_slot()].iter().filter(|&&cycles| cycles < 0);
        let mut run =
            Self { model: layout.model.clone(), graphs, backward_counters: backward.count() as u64 };
        run.take_callees_from_callers();
        run
    }

    /// A counter does not say who called, so callers share a callee in proportion to their own time.
    fn take_callees_from_callers(&mut self) {
        for callee in 0..self.graphs.len() {
            let callers = self.graphs[callee].callers.clone();
            let mut left = u128::from(self.graphs[callee].sum(|op| op.total_ns));
            let mut weights: u128 =
                callers.iter().map(|&(graph, op)| u128::from(self.graphs[graph].ops[op].total_ns)).sum();
            for (graph, op) in callers {
                let caller = &mut self.graphs[graph].ops[op];
                let share = (left * u128::from(caller.total_ns)).checked_div(weights).unwrap_or(0);
                caller.self_ns = caller.self_ns.saturating_sub(share as u64);
                left -= share;
                weights -= u128::from(caller.total_ns);
            }
        }
    }

    pub(super) fn record(&self, profile: &mut Profile, at: Stamp) {
        profile.count_loss(Loss::ClockWentBack, self.backward_counters);
        self.record_run(profile, at);
        self.record_paths(profile);
        for (run_order, op) in (0..).zip(self.graphs.iter().flat_map(|graph| &graph.ops)) {
            let row = profile.rows.entry(op.key.clone()).or_default();
            if row.count() == 0 {
                row.run_order = run_order;
            }
            row.time.merge(&equal_calls(op.calls, op.total_ns, at));
            row.self_ns = row.self_ns.saturating_add(op.self_ns);
        }
    }

    /// The run is as long as its entry graph, or else as the graphs that nothing calls.
    fn record_run(&self, profile: &mut Profile, at: Stamp) {
        let is_entry = |graph: usize| {
            let key = GraphKey { model: self.model.clone(), index: Some(graph as i64) };
            profile.graphs.get(&key).is_some_and(|graph| graph.is_entry)
        };
        let entry = (0..self.graphs.len()).find(|&graph| is_entry(graph));
        let runs =
            profile.runs.entry(RunKey { model: self.model.clone(), phase: Phase::Steady }).or_default();
        let (mut run_ns, mut attributed_ns) = (0u64, 0u64);
        for (index, graph) in self.graphs.iter().enumerate() {
            let (total_ns, self_ns) = (graph.sum(|op| op.total_ns), graph.sum(|op| op.self_ns));
            if entry.map_or(graph.callers.is_empty(), |entry| entry == index) {
                run_ns = run_ns.saturating_add(if graph.total_ns > 0 { graph.total_ns } else { total_ns });
            }
            attributed_ns = attributed_ns.saturating_add(self_ns);
            if !graph.ops.is_empty() {
                let totals = runs.graphs.entry(Some(index as i64)).or_default();
                totals.self_time.record(to_sample(self_ns), at);
                totals.tflite_total.record(to_sample(total_ns), at);
            }
        }
        runs.time.record(run_ns, at);
        runs.split.merge(&crate::profile::RunTime {
            attributed_ns,
            unattributed_ns: run_ns.saturating_sub(attributed_ns),
            overlap_ns: attributed_ns.saturating_sub(run_ns),
        });
    }

    /// A graph goes under its caller if it has just one, and otherwise at the top.
    fn record_paths(&self, profile: &mut Profile) {
        let mut known = PathIndex::of(&profile.paths, 0);
        let mut op_paths: Vec<Vec<u32>> = vec![Vec::new(); self.graphs.len()];
        // Callees come first in a layout, so going backwards finds each caller placed.
        for (index, graph) in self.graphs.iter().enumerate().rev() {
            let parent = match graph.callers[..] {
                [(caller, op)] => op_paths[caller].get(op).copied(),
                _ => None,
            };
            for op in &graph.ops {
                let at = known.position(&mut profile.paths, parent, &op.key);
                profile.paths[at as usize].add(op.calls, op.self_ns);
                op_paths[index].push(at);
            }
        }
    }
}

fn to_sample(nanoseconds: u64) -> i64 {
    nanoseconds.try_into().unwrap_or(i64::MAX)
}

/// A counter holds only the sum of its calls, so each is taken to have lasted the mean.
fn equal_calls(count: u64, total_ns: u64, at: Stamp) -> Timing {
    let total = to_sample(total_ns).unsigned_abs();
    let (short, longer_calls) = (total / count, total % count);
    let mut histogram = Histogram::default();
    histogram.add(Histogram::bucket_of(short), count);
    let sample = Sample { at, value: to_sample(short) };
    let series = Series {
        count,
        sum: total.into(),
        sum_of_squares: u128::from(short) * u128::from(total + longer_calls) + u128::from(longer_calls),
        min: sample.value,
        max: to_sample(total.div_ceil(count)),
        first: sample,
        last: sample,
    };
    Timing { series, histogram }
}
