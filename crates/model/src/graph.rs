//! What a host or a cost model says about graphs and ops.

use std::collections::BTreeMap;

use super::{Name, Shape};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GraphKey {
    pub model: Name,
    /// Empty for a description that holds for every variant which has none of its own.
    pub variant: Name,
    pub index: Option<i64>,
}

impl GraphKey {
    /// A key with no variant.
    pub fn new(model: Name, index: Option<i64>) -> Self {
        Self { model, variant: Name::default(), index }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    pub name: Option<Name>,
    pub is_entry: bool,
    pub ops: BTreeMap<OpId, OpInfo>,
}

/// An op within its graph.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OpId {
    Index(i64),
    /// For sources that have no indices.
    Name(Name),
    /// An operator inside a delegate, by the partition's op index and the delegate's own index.
    Inner {
        partition: i64,
        index: i64,
    },
}

/// What one call should take. `None` is unknown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cost {
    pub flops: Option<u64>,
    pub transcendentals: Option<u64>,
    pub bytes: Option<u64>,
    /// As given by the host or an analysis. Without it, formats work it out from the peaks.
    pub optimal_seconds: Option<f64>,
    /// Why the figures are only a lower bound, if they are.
    pub lower_bound: Option<Name>,
    /// The shapes changed while recording, so the figures hold for the latest calls only.
    pub changed: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpInfo {
    /// The op's type. It is needed for an op that never ran, and so has no row whose key gives it.
    pub op_type: Option<Name>,
    pub name: Option<Name>,
    /// A fuller form of the name, such as an instruction's HLO text, and a brief form of that.
    pub long_name: Option<Name>,
    pub short_name: Option<Name>,
    /// What TFLite appends to the type after a slash.
    pub description: Option<Name>,
    pub category: Option<Name>,
    /// The part of the model that the op belongs to, for grouping.
    pub layer: Option<Name>,
    /// Where the user's program has the op, as `FILE:LINE`.
    pub source: Option<Name>,
    /// The names of the output tensors; empty for one that has none.
    pub output_names: Vec<Name>,
    pub operands: Vec<Shape>,
    pub results: Vec<Shape>,
    pub attributes: BTreeMap<Name, Name>,
    /// The graphs whose ops run, and are timed, as rows of their own inside this op. Its cost
    /// includes theirs, so a total must not count both.
    pub calls: Vec<i64>,
    /// For a partition or an operator inside one: the ops of the graph that it stands for. Its cost
    /// includes theirs.
    pub replaces: Vec<i64>,
    pub cost: Cost,
}

impl OpInfo {
    /// All of its text, but for what is in its shapes, its cost and the ids of other ops.
    pub fn texts(&self) -> impl Iterator<Item = &Name> {
        // Every field is named, so that a new one cannot go uncounted by accident.
        let Self {
            op_type,
            name,
            long_name,
            short_name,
            description,
            category,
            layer,
            source,
            output_names,
            attributes,
            operands: _,
            results: _,
            calls: _,
            replaces: _,
            cost: _,
        } = self;
        let optional = [op_type, name, long_name, short_name, description, category, layer, source]
            .into_iter()
            .flatten();
        optional.chain(output_names).chain(attributes.keys()).chain(attributes.values())
    }
}

/// What the machine can do per second. `None` is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Peaks {
    pub flops: Option<f64>,
    pub transcendentals: Option<f64>,
    /// To and from main memory.
    pub bytes: Option<f64>,
}
