//! Upstream's `ProfileSummarizer`: which rows of a profile go to which calculator, under what name.

use super::calculator::{Calculator, Node, saturate};
use super::subject::Subject;
use crate::query::{ViewOptions, ratio};
use opmeter_model::{Kind, Name, Partition, Phase, Profile, Row, RowKey, Runs, Series, SharedSort, Stamp};

/// Upstream's index for events that name no graph.
const NO_GRAPH: i64 = -1;

/// The calculator of one subgraph, or of a model's delegate internals.
#[derive(Debug)]
pub struct Section {
    pub subject: Subject,
    /// `None` for delegate internals.
    pub graph: Option<i64>,
    pub name: Name,
    pub calculator: Calculator,
    /// What was sampled of its subject's runs, unless all were.
    pub sampling: Option<String>,
}

/// Every section of one phase, by subject; none if nothing happened in it.
pub fn sections(profile: &Profile, phase: Phase, view: &ViewOptions) -> Vec<Section> {
    let rows: Vec<(&RowKey, &Row)> = (profile.rows.iter())
        .map(|(key, row)| (&**key, &**row))
        .filter(|(key, _)| key.phase == phase && (key.kind == Kind::Default || key.kind.is_op()))
        .filter(|(key, _)| view.keeps_model(&key.model))
        .collect();
    let no_runs = Runs::default();
    let mut sections = Vec::new();
    for rows in rows.chunk_by(|a, b| Subject::of(a.0) == Subject::of(b.0)) {
        let subject = &Subject::of(rows[0].0);
        let runs = subject.runs(profile, phase).unwrap_or(&no_runs);
        Model { profile, subject, rows, runs }.add_sections(&mut sections);
    }
    // A host may give run totals and no events, and a budget may have sampled none of a variant's runs.
    for (key, runs) in &profile.runs {
        let is_given = runs.given_total.count > 0 || runs.given_memory.count > 0 || runs.unsampled.count > 0;
        let subject =
            &Subject { model: key.model.clone(), variant: key.variant.clone(), device: Name::default() };
        let place = sections.partition_point(|section| section.subject < *subject);
        let is_new = sections.get(place).is_none_or(|section| section.subject != *subject);
        if key.phase == phase && view.keeps_model(&key.model) && is_given && is_new {
            sections.insert(place, Model { profile, subject, rows: &[], runs }.subgraph(0, Some(0), &[]));
        }
    }
    sections.iter_mut().for_each(|section| section.sampling = section.subject.sampling(profile, phase));
    sections
}

impl Section {
    /// The primary graph, which upstream shows even before its first event.
    pub fn empty() -> Self {
        Self {
            subject: Subject::default(),
            graph: Some(0),
            name: Name::default(),
            calculator: Calculator::default(),
            sampling: None,
        }
    }
}

struct Model<'a> {
    profile: &'a Profile,
    subject: &'a Subject,
    /// In key order.
    rows: &'a [(&'a RowKey, &'a Row)],
    runs: &'a Runs,
}

impl Model<'_> {
    fn add_sections(&self, sections: &mut Vec<Section>) {
        let mut graphs: Vec<i64> = self.rows.iter().filter_map(|(key, _)| key.graph).collect();
        graphs.shared_sort_by(Ord::cmp);
        graphs.dedup();
        // Events with no graph stand for the primary one, unless it has samples of its own: the two
        // sets of run totals could not be added up run by run.
        let has_samples = |graph| self.rows.iter().any(|(key, _)| key.graph == graph && is_in_subgraph(key));
        let (has_primary, has_loose) = (has_samples(Some(0)), has_samples(None));
        let partitions = self.itemized_partitions();
        sections.push(self.subgraph(0, (has_primary || !has_loose).then_some(0), &partitions));
        for index in graphs.into_iter().filter(|&index| index != 0) {
            sections.push(self.subgraph(index, Some(index), &partitions));
        }
        if has_primary && has_loose {
            sections.push(self.subgraph(NO_GRAPH, None, &partitions));
        }

        let mut calculator = self.calculator(|key| key.kind == Kind::DelegateOp);
        if calculator.whole_ns > 0 {
            calculator.run_totals = totals_or_one_run(&self.runs.delegate_total, &calculator);
            sections.push(Section {
                subject: self.subject.clone(),
                graph: None,
                name: Name::default(),
                calculator,
                sampling: None,
            });
        }
    }

    /// The (graph, op) of each partition whose operators stand among the graph's nodes, ascending.
    /// TFLite opens no span for such a partition, so showing ours would count its time twice.
    fn itemized_partitions(&self) -> Vec<(Option<i64>, i64)> {
        let mut partitions: Vec<_> = (self.rows.iter())
            .filter_map(|(key, _)| match (key.kind, &key.parent) {
                (Kind::DelegateProfiledOp, &Some(Partition::Index(op))) => Some((key.graph, op)),
                _ => None,
            })
            .collect();
        partitions.dedup();
        partitions
    }

    /// Shows the rows of `graph` as subgraph `index`.
    fn subgraph(&self, index: i64, graph: Option<i64>, partitions: &[(Option<i64>, i64)]) -> Section {
        let is_itemized = |key: &RowKey| {
            key.kind == Kind::Op && key.index.is_some_and(|op| partitions.binary_search(&(graph, op)).is_ok())
        };
        let mut calculator =
            self.calculator(|key| key.graph == graph && is_in_subgraph(key) && !is_itemized(key));
        let totals = self.runs.graphs.get(&graph).map(|runs| runs.step_total.clone()).unwrap_or_default();
        calculator.run_totals = totals_or_one_run(&totals, &calculator);
        if index == 0 {
            calculator.run_memory = self.runs.given_memory.clone();
            if self.runs.given_total.count > 0 {
                calculator.set_given_totals(self.runs.given_total.clone());
                self.leave_out_unsampled(&mut calculator);
            }
        }
        let mut described = self.profile.descriptions(&self.subject.model, &self.subject.variant, graph);
        let name = described.find_map(|graph| graph.name.clone()).unwrap_or_default();
        Section { subject: self.subject.clone(), graph: Some(index), name, calculator, sampling: None }
    }

    /// A host gives its totals for every run, but the nodes are those of the sampled ones.
    fn leave_out_unsampled(&self, calculator: &mut Calculator) {
        let Runs { time, unsampled, given_total, .. } = self.runs;
        if unsampled.count > 0 {
            let of_runs = unsampled.count as f64 / time.series.count as f64;
            calculator.unsampled_runs = (given_total.count as f64 * of_runs).round() as u64;
            let of_time = ratio(self.runs.sampled_ns() as f64, time.sum_ns() as f64).unwrap_or(1.0 - of_runs);
            calculator.whole_ns = (given_total.sum as f64 * of_time).round() as i128;
        }
    }

    fn calculator(&self, takes: impl Fn(&RowKey) -> bool) -> Calculator {
        Calculator::new(
            self.rows.iter().filter(|(key, _)| takes(key)).map(|(key, row)| self.node(key, row)).collect(),
        )
    }

    fn node(&self, key: &RowKey, row: &Row) -> Node {
        let tag = key.op_type.as_bytes();
        let number = |number: Option<i64>| number.unwrap_or(-1).to_string().into_bytes();
        let name = match key.kind {
            Kind::Op => [b"[", &*self.outputs(key), b"]:", &number(key.index)].concat(),
            Kind::DelegateOp | Kind::DelegateProfiledOp => {
                [b"Delegate/", tag, b":", &number(key.index)].concat()
            }
            _ => [tag, b"/", &number(key.graph.or(Some(0)))].concat(),
        };
        let description = self.profile.op_info(key).and_then(|info| info.description.as_ref());
        let op_type = match (key.kind, description) {
            (Kind::DelegateOp, _) => "DelegateOpInvoke".into(),
            (Kind::Op, Some(text)) if !text.is_empty() => [tag, b"/", text.as_bytes()].concat().into(),
            _ => key.op_type.clone(),
        };
        let (time, memory) = (row.time.series.clone(), memory_of_every_call(row));
        Node { name: name.into(), op_type, run_order: row.run_order, time, memory }
    }

    /// What stands between the brackets of an op's name. An op with no tensors to name it by gives
    /// its own name, so that ops without indices stay apart.
    fn outputs(&self, key: &RowKey) -> Vec<u8> {
        const UNKNOWN: &[u8] = b"Unknown";
        let info = self.profile.op_info(key);
        let outputs = info.map_or(&[][..], |info| &info.output_names);
        let is_named = key.name.is_some() || info.is_some_and(|info| info.name.is_some());
        if outputs.is_empty() && (is_named || key.index.is_none()) {
            return self.profile.display_name(key).as_bytes().to_vec();
        }
        if info.is_none() {
            return UNKNOWN.to_vec();
        }
        let names: Vec<&[u8]> =
            outputs.iter().map(|name| if name.is_empty() { UNKNOWN } else { name.as_bytes() }).collect();
        names.join(&b", "[..])
    }
}

fn is_in_subgraph(key: &RowKey) -> bool {
    key.kind != Kind::DelegateOp && RowKey::is_summarized_by_tflite(key.kind, key.op_type.as_bytes())
}

/// Events that no run brackets are one batch, which upstream counts as one run.
fn totals_or_one_run(totals: &Series, calculator: &Calculator) -> Series {
    let mut totals = totals.clone();
    if totals.count == 0 && !calculator.nodes.is_empty() {
        totals.record(saturate(calculator.whole_ns), Stamp::default());
    }
    totals
}

/// Upstream takes a memory sample with every call, and 0 where there is no figure.
fn memory_of_every_call(row: &Row) -> Series {
    let time = &row.time.series;
    let mut memory = Series::clone(&row.memory);
    if memory.count < time.count {
        let mut zeros = Series { count: time.count - memory.count, ..Series::default() };
        (zeros.first.at, zeros.last.at) = (time.first.at, time.last.at);
        memory.merge(&zeros);
        if row.memory.count > 0 && row.memory.first.at <= time.first.at {
            memory.first = row.memory.first;
        }
        if row.memory.count > 0 && row.memory.last.at >= time.last.at {
            memory.last = row.memory.last;
        }
    }
    memory
}
