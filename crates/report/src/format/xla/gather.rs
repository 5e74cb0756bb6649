//! From a profile's counters, or else its timed rows, to XLA's computations.

use std::collections::BTreeMap;

use super::computation::{Computation, Op};
use crate::format::tflite::Subject;
use crate::query::ViewOptions;
use crate::query::{Amount, Load};
use opmeter_model::{
    Graph, GraphCycles, Kind, Name, OpId, OpInfo, Partition, Phase, Profile, Row, RowKey, to_cycles,
};

/// What a profile has measured of one graph.
pub struct Measured<'a> {
    subject: Subject,
    index: Option<i64>,
    counters: Option<&'a GraphCycles>,
    rows: Vec<(&'a RowKey, &'a Row)>,
    is_only_graph: bool,
}

/// By subject, then by index, which is the order of a counter layout.
pub fn graphs<'a>(profile: &'a Profile, view: &ViewOptions) -> Vec<Measured<'a>> {
    let mut graphs = BTreeMap::<(Subject, Option<i64>), Measured>::new();
    let mut add =
        |subject: Subject, index, counters: Option<&'a GraphCycles>, row: Option<(&'a RowKey, &'a Row)>| {
            let graph = graphs.entry((subject.clone(), index)).or_insert(Measured {
                subject,
                index,
                counters,
                rows: Vec::new(),
                is_only_graph: false,
            });
            graph.rows.extend(row);
        };
    for (model, counters) in profile.counters.iter().filter(|_| view.phase == Phase::Steady) {
        let subject = Subject { model: model.clone(), ..Subject::default() };
        counters
            .graphs
            .iter()
            .for_each(|(&index, cycles)| add(subject.clone(), Some(index), Some(cycles), None));
    }
    for (key, row) in profile.rows.iter().filter(|(key, _)| key.phase == view.phase && key.kind.is_op()) {
        add(Subject::of(key), key.graph, None, Some((key, row)));
    }
    let mut graphs: Vec<Measured> = graphs.into_values().collect();
    for of_subject in graphs.chunk_by_mut(|left, right| left.subject == right.subject) {
        of_subject[0].is_only_graph = of_subject.len() == 1;
    }
    graphs.retain(|graph| view.keeps_model(&graph.subject.model) && view.keeps_graph(graph.index));
    graphs
}

impl<'a> Measured<'a> {
    pub fn to_computation(&self, profile: &'a Profile, phase: Phase) -> Computation<'a> {
        let is_entry = self.descriptions(profile).any(|graph| graph.is_entry);
        let clock_ghz = profile.clock_ghz(&self.subject.model);
        let runs = self.subject.runs(profile, phase);
        let (ops, total_cycles) = match self.counters {
            Some(counters) if !counters.ops.is_empty() || self.rows.is_empty() => {
                let ran = runs.and_then(|runs| runs.graphs.get(&self.index));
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
                    .map(|runs| to_cycles(runs.sampled_ns(), clock_ghz));
                // Ops outside any run, or side by side on several threads, can outlast the runs.
                let of_ops = ops.iter().map(|op| op.cycles).fold(0, i64::saturating_add);
                (ops, given.unwrap_or(whole_runs.unwrap_or(0).max(of_ops)))
            }
        };
        let name = match (
            self.descriptions(profile).find_map(|graph| graph.name.as_ref()),
            self.index,
            self.subject.model.to_text(),
        ) {
            (Some(name), ..) => name.to_text().into_owned(),
            (None, Some(index), model) if model.is_empty() => format!("graph {index}"),
            (None, Some(index), model) => format!("{model} graph {index}"),
            (None, None, model) if model.is_empty() => "(no graph)".to_owned(),
            (None, None, model) => model.into_owned(),
        };
        let mut name = self.subject.qualify(name.as_bytes()).to_text().into_owned();
        if let Some(sampling) = self.subject.sampling(profile, phase).filter(|_| !self.rows.is_empty()) {
            name += &format!(" ({sampling})");
        }
        Computation { name, is_entry, total_cycles, clock_ghz, ops }
    }

    fn descriptions<'p>(&'p self, profile: &'a Profile) -> impl Iterator<Item = &'a Graph> + 'p {
        profile.descriptions(&self.subject.model, &self.subject.variant, self.index)
    }

    /// An op that has no row was free, or never ran. As in XLA, its cost still counts, once a run.
    fn counted_ops(&self, profile: &'a Profile, counters: &GraphCycles, runs: u64) -> Vec<Op<'a>> {
        let ops = counters.ops.iter().map(|(&index, cycles)| {
            let info = self.descriptions(profile).find_map(|graph| graph.ops.get(&OpId::Index(index)));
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
