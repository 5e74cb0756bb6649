//! Turns one run's cycle counters into rows, call paths and a run, in nanoseconds.
//!
//! A counter holds less than events do: only the sum of an op's calls, which includes the graphs that the
//! op calls. The rest is estimated. Every call is taken to have lasted the mean, and an op's *self time*
//! is its counter less its share of the graphs that it calls.
//!
//! The work has two steps, so that a run that does not fit in the memory budget changes nothing.
//! [`CountedRun::new`] only reads the profile, and the result can say how much memory it will add.
//! [`CountedRun::record`] then adds it, and cannot fail.

use std::sync::Arc;

use super::counters::Slots;
use opmeter_model::{
    CallPath, GraphRuns, Histogram, Kind, Loss, Name, OpId, PathIndex, Phase, Profile, RowKey, RunKey,
    RunTime, Runs, Sample, Series, Stamp, Timing, footprint,
};

/// An op whose counter is above 0, or that is known to have run.
struct CountedOp {
    key: Arc<RowKey>,
    calls: u64,
    total_ns: u64,
    self_ns: u64,
    /// Its place in the profile's call paths.
    path: u32,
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
    run_ns: u64,
    /// To go after the profile's own.
    new_paths: Vec<CallPath>,
}

/// The least that the rows of a run add to a profile.
pub(super) fn least_growth(profile: &Profile, slots: Slots) -> usize {
    let ops = (0..slots.layout.graph_count()).flat_map(|graph| slots.layout.op_slots(graph));
    let rows = ops.filter(|&slot| slots.calls_at(slot) > 0).count();
    footprint::of_new_rows(profile.rows.len(), rows.saturating_sub(profile.rows.len()))
}

impl CountedRun {
    /// `profile` has the descriptions of the ops: their types, and the graphs that they call.
    pub(super) fn new(profile: &Profile, slots: Slots) -> Self {
        let Slots { layout, cycles, .. } = slots;
        let (untyped, mut entry) = (Name::from("op"), None);
        let nanoseconds = |slot: usize| (cycles[slot] as f64 / layout.clock_ghz).round() as u64;
        let mut graphs: Vec<_> = (0..layout.graph_count()).map(|_| CountedGraph::default()).collect();
        for graph in 0..graphs.len() {
            let described = profile.graph(&layout.model, Some(graph as i64));
            entry = entry.or(described.filter(|graph| graph.is_entry).map(|_| graph));
            graphs[graph].total_ns = nanoseconds(layout.total_slot(graph));
            for (index, slot) in (0..).zip(layout.op_slots(graph)) {
                let calls = slots.calls_at(slot);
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
                    ..RowKey::new(Kind::Op, op_type.unwrap_or_else(|| untyped.clone()))
                };
                let total_ns = nanoseconds(slot);
                graphs[graph].ops.push(CountedOp {
                    key: Arc::new(key),
                    calls,
                    total_ns,
                    self_ns: total_ns,
                    path: 0,
                });
            }
        }
        let backward = cycles[..layout.first_metric_slot()].iter().filter(|&&cycles| cycles < 0);
        let mut run = Self {
            model: layout.model.clone(),
            backward_counters: backward.count() as u64,
            run_ns: run_ns(&graphs, entry),
            graphs,
            new_paths: Vec::new(),
        };
        run.take_callees_from_callers();
        run.place_paths(&profile.paths);
        run
    }

    fn ops(&self) -> impl Iterator<Item = &CountedOp> {
        self.graphs.iter().flat_map(|graph| &graph.ops)
    }

    fn run_key(&self) -> RunKey {
        RunKey::new(self.model.clone(), Phase::Steady)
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

    /// A graph goes under its caller if it has just one, and otherwise at the top.
    fn place_paths(&mut self, paths: &[CallPath]) {
        let known = PathIndex::of(paths, 0);
        // Callees come first in a layout, so going backwards finds each caller placed.
        for index in (0..self.graphs.len()).rev() {
            let parent = match self.graphs[index].callers[..] {
                [(caller, op)] if caller > index => Some(self.graphs[caller].ops[op].path),
                _ => None,
            };
            for op in &mut self.graphs[index].ops {
                op.path = known.find(paths, parent, &op.key).unwrap_or_else(|| {
                    self.new_paths.push(CallPath { parent, key: op.key.clone(), count: 0, self_ns: 0 });
                    (paths.len() + self.new_paths.len() - 1) as u32
                });
            }
        }
    }

    /// The bytes that [`Self::record`] adds in new entries, and in the histograms of old ones.
    pub(super) fn growth(&self, profile: &Profile) -> (usize, usize) {
        let (mut new_rows, mut histograms) = (0, 0);
        for op in self.ops() {
            match profile.rows.get(&op.key) {
                Some(row) => histograms += footprint::of_new_sample(&row.time.histogram, mean_ns(op)),
                None => new_rows += 1,
            }
        }
        let mut entries = footprint::of_new_rows(profile.rows.len(), new_rows)
            + footprint::of_new_paths(self.new_paths.len());
        let none = Runs::default();
        let runs = profile.runs.get(&self.run_key()).unwrap_or_else(|| {
            entries += footprint::of_new_entries::<RunKey, Runs>(profile.runs.len(), 1);
            &none
        });
        let ran = (0..).zip(&self.graphs).filter(|(_, graph)| !graph.ops.is_empty());
        let new_graphs = ran.filter(|&(index, _)| !runs.graphs.contains_key(&Some(index))).count();
        entries += footprint::of_new_entries::<Option<i64>, GraphRuns>(runs.graphs.len(), new_graphs);
        (entries, histograms + footprint::of_new_sample(&runs.time.histogram, self.run_ns))
    }

    /// The call paths of `profile` must be those that `new` saw.
    pub(super) fn record(mut self, profile: &mut Profile, at: Stamp) {
        profile.count_loss(Loss::ClockWentBack, self.backward_counters);
        self.record_run(profile.runs.entry(self.run_key()).or_default(), at);
        profile.paths.append(&mut self.new_paths);
        for (run_order, op) in (0..).zip(self.ops()) {
            let row = profile.rows.entry(op.key.clone()).or_default();
            if row.count() == 0 {
                row.run_order = run_order;
            }
            row.time.merge(&equal_calls(op, at));
            row.self_ns = row.self_ns.saturating_add(op.self_ns);
            profile.paths[op.path as usize].add(op.calls, op.self_ns);
        }
    }

    fn record_run(&self, runs: &mut Runs, at: Stamp) {
        let mut attributed_ns = 0u64;
        for (index, graph) in (0..).zip(&self.graphs).filter(|(_, graph)| !graph.ops.is_empty()) {
            let (total_ns, self_ns) = (graph.sum(|op| op.total_ns), graph.sum(|op| op.self_ns));
            attributed_ns = attributed_ns.saturating_add(self_ns);
            let totals = runs.graphs.entry(Some(index)).or_default();
            totals.self_time.record(to_sample(self_ns), at);
            totals.step_total.record(to_sample(total_ns), at);
        }
        runs.time.record(self.run_ns, at);
        runs.split.merge(&RunTime::of(self.run_ns, attributed_ns));
    }
}

/// A run is as long as its entry graph, or else as the graphs that nothing calls.
fn run_ns(graphs: &[CountedGraph], entry: Option<usize>) -> u64 {
    let mut run_ns = 0u64;
    for (index, graph) in graphs.iter().enumerate() {
        if entry.map_or(graph.callers.is_empty(), |entry| entry == index) {
            let own_ns = if graph.total_ns > 0 { graph.total_ns } else { graph.sum(|op| op.total_ns) };
            run_ns = run_ns.saturating_add(own_ns);
        }
    }
    run_ns
}

fn to_sample(nanoseconds: u64) -> i64 {
    nanoseconds.try_into().unwrap_or(i64::MAX)
}

fn mean_ns(op: &CountedOp) -> u64 {
    to_sample(op.total_ns).unsigned_abs() / op.calls
}

/// A counter holds only the sum of its calls, so each is taken to have lasted the mean.
fn equal_calls(op: &CountedOp, at: Stamp) -> Timing {
    let (count, total) = (op.calls, to_sample(op.total_ns).unsigned_abs());
    let (short, longer_calls) = (mean_ns(op), total % count);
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
