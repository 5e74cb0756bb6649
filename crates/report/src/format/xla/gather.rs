//! From a profile's counters, or else its timed rows, to XLA's computations.

use std::collections::BTreeMap;

use super::computation::{Computation, Op};
use crate::query::ViewOptions;
use crate::query::{Amount, Load};
use opmeter_model::{
    GraphCycles, GraphKey, Kind, Name, OpId, OpInfo, Partition, Phase, Profile, Row, RowKey, RunKey,
    to_cycles,
};

/// What a profile has measured of one graph.
pub struct Measured<'a> {
    key: GraphKey,
    counters: Option<&'a GraphCycles>,
    rows: Vec<(&'a RowKey, &'a Row)>,
    is_only_graph: bool,
}

/// By model, then by index, which is the order of a counter layout.
pub fn graphs<'a>(profile: &'a Profile, view: &ViewOptions) -> Vec<Measured<'a>> {
    let mut graphs = BTreeMap::<GraphKey, Measured>::new();
    let mut add =
        |model: &Name, index, counters: Option<&'a GraphCycles>, row: Option<(&'a RowKey, &'a Row)>| {
            let key = GraphKey::new(model.clone(), index);
            let graph = graphs.entry(key.clone()).or_insert(Measured {
                key,
                counters,
                rows: Vec::new(),
                is_only_graph: false,
            });
            graph.rows.extend(row);
        };
    for (model, counters) in profile.counters.iter().filter(|_| view.phase == Phase::Steady) {
        counters.graphs.iter().for_each(|(&index, cycles)| add(model, Some(index), Some(cycles), None));
    }
    for (key, row) in profile.rows.iter().filter(|(key, _)| key.phase == view.phase && key.kind.is_op()) {
        add(&key.model, key.graph, None, Some((key, row)));
    }
    let mut graphs: Vec<Measured> = graphs.into_values().collect();
    for of_model in graphs.chunk_by_mut(|left, right| left.key.model == right.key.model) {
        of_model[0].is_only_graph = of_model.len() == 1;
    }
    graphs.retain(|graph| view.keeps_model(&graph.key.model) && view.keeps_graph(graph.key.index));
    graphs
}

impl<'a> Measured<'a> {
    pub fn to_computation(&self, profile: &'a Profile, phase: Phase) -> Computation<'a> {
        let described = profile.graphs.get(&self.key);
        let is_entry = described.is_some_and(|graph| graph.is_entry);
        let clock_ghz = profile.clock_ghz(&self.key.model);
        let runs = profile.runs.get(&RunKey::new(self.key.model.clone(), phase));
        let (ops, total_cycles) = match self.counters {
            Some(counters) if !counters.ops.is_empty() || self.rows.is_empty() => {
                let ran = runs.and_then(|runs| runs.graphs.get(&self.key.index));
                (
                    self.counted_ops(profile, counters, ran.map_or(1, |ran| ran.self_time.count)),
                    counters.total.cast_signed(),
                )
            }
            _ => {
                let ops = self.timed_ops(profile, clock_ghz);
                let given = self.counters.map(|counters| counters.total.cast_signed());
                let whole_runs = runs
                    .filter(|_| is_entry || self.is_only_graph)
                    .map(|runs| to_cycles(runs.time.sum_ns(), clock_ghz));
                // Ops outside any run, or side by side on several threads, can outlast the runs.
                let of_ops = ops.iter().map(|op| op.cycles).fold(0, i64::saturating_add);
                (ops, given.unwrap_or(whole_runs.unwrap_or(0).max(of_ops)))
            }
        };
        let name =
            match (described.and_then(|graph| graph.name.as_ref()), self.key.index, self.key.model.to_text())
            {
                (Some(name), ..) => name.to_text().into_owned(),
                (None, Some(index), model) if model.is_empty() => format!("graph {index}"),
                (None, Some(index), model) => format!("{model} graph {index}"),
                (None, None, model) if model.is_empty() => "(no graph)".to_owned(),
                (None, None, model) => model.into_owned(),
            };
        Computation { name, is_entry, total_cycles, clock_ghz, ops }
    }

    /// An op that has no row was free, or never ran. As in XLA, its cost still counts, once a run.
    fn counted_ops(&self, profile: &'a Profile, counters: &GraphCycles, runs: u64) -> Vec<Op<'a>> {
        let described = profile.graphs.get(&self.key);
        let ops = counters.ops.iter().map(|(&index, cycles)| {
            let info = described.and_then(|graph| graph.ops.get(&OpId::Index(index)));
            let rows = self.rows_of_op(index);
            let mut row = Row::default();
            row.time.series.count =
                rows.iter().map(|(_, row)| row.count()).reduce(u64::saturating_add).unwrap_or(runs);
            let mut op = describe(profile, info, info.and_then(|info| info.op_type.as_ref()), &row);
            if info
                .is_none_or(|info| info.long_name.is_none() && info.name.is_none() && info.op_type.is_none())
            {
                op.long_name = format!("op {index}").into();
                op.short_name = op.long_name.clone();
            }
            Op { cycles: cycles.cast_signed(), ..op }
        });
        ops.collect()
    }

    fn timed_ops(&self, profile: &'a Profile, clock_ghz: f64) -> Vec<Op<'a>> {
        let listed = self.rows.iter().filter(|(key, _)| !self.is_inside_timed_partition(key));
        let ops = listed.map(|&(key, row)| {
            // Without graphs, a callee is listed beside its caller, and must not count twice.
            let nanoseconds = if key.graph.is_some() { row.total_ns() } else { row.self_ns };
            let mut op = describe(profile, profile.op_info(key), Some(profile.display_name(key)), row);
            if op.category.is_empty() {
                op.category = key.op_type.to_text();
            }
            Op { cycles: to_cycles(nanoseconds, clock_ghz), ..op }
        });
        ops.collect()
    }

    fn is_inside_timed_partition(&self, key: &RowKey) -> bool {
        match &key.parent {
            None => false,
            Some(Partition::Index(index)) => !self.rows_of_op(*index).is_empty(),
            Some(Partition::Named(name)) => {
                let mut unindexed =
                    self.rows.iter().take_while(|(key, _)| key.kind == Kind::Op && key.index.is_none());
                unindexed.any(|(key, _)| key.op_type == *name)
            }
        }
    }

    /// The rows are in key order.
    fn rows_of_op(&self, index: i64) -> &[(&'a RowKey, &'a Row)] {
        let order =
            |key: &RowKey| (key.kind, key.parent.is_some(), key.index).cmp(&(Kind::Op, false, Some(index)));
        let start = self.rows.partition_point(|(key, _)| order(key).is_lt());
        &self.rows[start..self.rows.partition_point(|(key, _)| order(key).is_le())]
    }
}

/// An op's names, and the cost of all the calls in `row`.
fn describe<'a>(
    profile: &Profile,
    info: Option<&'a OpInfo>,
    fallback_name: Option<&'a Name>,
    row: &Row,
) -> Op<'a> {
    let field = |get: fn(&OpInfo) -> &Option<Name>| info.and_then(|info| get(info).as_ref());
    let text = |name: Option<&'a Name>| name.map(Name::to_text).unwrap_or_default();
    let name = field(|info| &info.name).or(fallback_name);
    let long_name = field(|info| &info.long_name);
    let load = Load::of(row, info.map(|info| &info.cost), &profile.peaks);
    let calls = row.count();
    let total = |amount: Option<Amount>| {
        amount.map(|known| {
            if known.calls == calls { known.total } else { u128::from(known.per_call()) * u128::from(calls) }
        })
    };
    let given = info.and_then(|info| info.cost.optimal_seconds).filter(|&seconds| seconds >= 0.0);
    let optimal_seconds = given.or(load.optimum.map(|optimum| optimum.per_call_ns() / 1e9));
    Op {
        long_name: text(long_name.or(name)),
        short_name: text(field(|info| &info.short_name).or(name).or(long_name)),
        category: text(field(|info| &info.category).or(field(|info| &info.op_type))),
        cycles: 0,
        flops: total(load.flops),
        transcendentals: total(load.transcendentals),
        bytes: total(load.bytes),
        optimal_seconds: optimal_seconds.map(|seconds| (seconds * calls as f64) as f32),
    }
}
