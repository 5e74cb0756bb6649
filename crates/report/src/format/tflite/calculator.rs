//! Upstream's `StatsCalculator`: the nodes and run totals of one graph, and its arithmetic.
//!
//! Times stay in nanoseconds until they are printed, so that ops under a microsecond keep their
//! share. For whole microseconds every step gives exactly upstream's figure.

use std::collections::BTreeMap;

use opmeter_model::{Name, Series, SharedSort};

pub const NS_PER_US: u32 = 1000;

#[derive(Clone, Debug)]
pub struct Node {
    pub name: Name,
    pub op_type: Name,
    pub run_order: u64,
    /// Nanoseconds.
    pub time: Series,
    /// Bytes, with as many samples as `time`.
    pub memory: Series,
}

#[derive(Clone, Debug, Default)]
pub struct Calculator {
    /// In run order, each name once.
    pub nodes: Vec<Node>,
    /// Nanoseconds, one sample per run.
    pub run_totals: Series,
    pub run_memory: Series,
    /// What the percentages of the node tables are taken of.
    pub whole_ns: i128,
    /// How many of `run_totals` are of runs that were not sampled, and so added nothing to the nodes.
    pub unsampled_runs: u64,
}

/// One row of the table of types. All but `nodes` and `memory` are per run.
#[derive(Debug, Default)]
pub struct TypeTotal {
    pub op_type: Name,
    pub nodes: u64,
    pub time_ns: i128,
    pub memory: i128,
    pub calls: u64,
}

impl Calculator {
    /// Nodes of one name become one, which has the type and run order of the earliest.
    pub fn new(mut parts: Vec<Node>) -> Self {
        parts.shared_sort_by(|a, b| {
            (&a.name, a.time.first.at, a.run_order).cmp(&(&b.name, b.time.first.at, b.run_order))
        });
        parts.dedup_by(|later, earlier| {
            let same = later.name == earlier.name;
            if same {
                earlier.time.merge(&later.time);
                earlier.memory.merge(&later.memory);
            }
            same
        });
        parts.shared_sort_by_key(|node| (node.run_order, node.time.first.at));
        let whole_ns = parts.iter().fold(0, |sum: i128, node| sum.saturating_add(node.time.sum));
        Self { nodes: parts, whole_ns, ..Self::default() }
    }

    /// Takes totals that the host measured, and so may hold time that no node accounts for.
    pub fn set_given_totals(&mut self, totals: Series) {
        self.whole_ns = totals.sum;
        self.run_totals = totals;
    }

    fn runs(&self) -> u64 {
        self.run_totals.count.saturating_sub(self.unsampled_runs).max(1)
    }

    pub fn calls_per_run(&self, node: &Node) -> u64 {
        node.time.count / self.runs()
    }

    /// The largest first; ties stay in run order.
    pub fn ranked_by(&self, series: fn(&Node) -> &Series) -> Vec<Node> {
        let mean = |node: &Node| series(node).mean().unwrap_or_default();
        let mut nodes = self.nodes.clone();
        nodes.shared_sort_by(|a, b| mean(b).total_cmp(&mean(a)));
        nodes
    }

    /// By time and then by name, both descending.
    pub fn type_totals(&self) -> Vec<TypeTotal> {
        // Upstream cuts each node's time per run to a microsecond, which would erase finer samples.
        let microsecond = i128::from(NS_PER_US);
        let is_coarse = self.nodes.iter().all(|node| node.time.sum % microsecond == 0);
        let step = if is_coarse { microsecond } else { 1 };
        let mut types = BTreeMap::new();
        for node in &self.nodes {
            let empty = || TypeTotal { op_type: node.op_type.clone(), ..TypeTotal::default() };
            let total = types.entry(&node.op_type).or_insert_with(empty);
            total.nodes += 1;
            total.time_ns =
                total.time_ns.saturating_add(node.time.sum / i128::from(self.runs()) / step * step);
            total.memory += i128::from(node.memory.last.value);
            total.calls = total.calls.saturating_add(self.calls_per_run(node));
        }
        let mut totals: Vec<TypeTotal> = types.into_values().collect();
        totals.shared_sort_by(|a, b| (b.time_ns, &b.op_type).cmp(&(a.time_ns, &a.op_type)));
        totals
    }
}

/// `value / unit`, exact whenever the quotient is a whole number that an `f64` can hold.
pub fn in_units(value: i128, unit: u32) -> f64 {
    let unit = i128::from(unit);
    (value / unit) as f64 + (value % unit) as f64 / unit as f64
}

pub fn microseconds(nanoseconds: i128) -> f64 {
    in_units(nanoseconds, NS_PER_US)
}

/// A series as upstream's `Stat` would have it: integers, but for the mean.
#[derive(Debug)]
pub struct Stat {
    pub first: i64,
    pub newest: i64,
    pub min: i64,
    pub max: i64,
    pub sum: i64,
    pub mean: f64,
    pub variance: i64,
    pub deviation: i64,
}

impl Stat {
    /// `unit` of the series' units make one of the result's.
    pub fn of(series: &Series, unit: u32) -> Self {
        let cut = |value: i64| value / i64::from(unit);
        let count = series.count.max(1) as f64;
        let mean = in_units(series.sum, unit) / count;
        let squares = in_units(series.sum_of_squares.try_into().unwrap_or(i128::MAX), unit * unit);
        let variance =
            if series.min == series.max { 0 } else { (squares / count - mean * mean).max(0.0) as i64 };
        Self {
            first: cut(series.first.value),
            newest: cut(series.last.value),
            min: cut(series.min),
            max: cut(series.max),
            sum: saturate(series.sum / i128::from(unit)),
            mean,
            variance,
            deviation: (variance as f64).sqrt() as i64,
        }
    }
}

pub fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
