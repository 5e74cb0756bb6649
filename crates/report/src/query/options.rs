//! Which rows a report shows, and how it groups and orders them.

use strum::EnumCount;

use super::Rollup;
use opmeter_model::{Name, Phase};

/// Largest first, but for `Name` and `RunOrder`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumCount)]
pub enum SortKey {
    #[default]
    SelfTime,
    TotalTime,
    Mean,
    /// A row's median call. A group goes by the sum of its rows' medians.
    P50,
    P99,
    Max,
    Count,
    Name,
    RunOrder,
    Flops,
    Bytes,
    Memory,
    /// Time above the optimum.
    Excess,
}

impl SortKey {
    pub const ALL: [Self; Self::COUNT] = [
        Self::SelfTime,
        Self::TotalTime,
        Self::Mean,
        Self::P50,
        Self::P99,
        Self::Max,
        Self::Count,
        Self::Name,
        Self::RunOrder,
        Self::Flops,
        Self::Bytes,
        Self::Memory,
        Self::Excess,
    ];

    /// The spelling on the command line.
    pub fn label(self) -> &'static str {
        match self {
            Self::SelfTime => "self",
            Self::TotalTime => "total",
            Self::Mean => "mean",
            Self::P50 => "p50",
            Self::P99 => "p99",
            Self::Max => "max",
            Self::Count => "count",
            Self::Name => "name",
            Self::RunOrder => "order",
            Self::Flops => "flops",
            Self::Bytes => "bytes",
            Self::Memory => "memory",
            Self::Excess => "excess",
        }
    }
}

/// What a table's rows stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumCount)]
pub enum Grouping {
    #[default]
    Op,
    Type,
    Graph,
    Layer,
}

impl Grouping {
    pub const ALL: [Self; Self::COUNT] = [Self::Op, Self::Type, Self::Graph, Self::Layer];

    /// The spelling on the command line.
    pub fn label(self) -> &'static str {
        match self {
            Self::Op => "op",
            Self::Type => "type",
            Self::Graph => "graph",
            Self::Layer => "layer",
        }
    }
}

/// Filters apply before grouping, and never change shares or totals.
#[derive(Clone, Debug, Default)]
pub struct ViewOptions {
    pub sort: SortKey,
    pub group: Grouping,
    /// How `Grouping::Layer` rolls layers up. Without it, each is a group.
    pub layers: Option<Rollup>,
    /// The most rows in a table. `None` leaves it to the format.
    pub limit: Option<usize>,
    /// For the formats that list one phase.
    pub phase: Phase,
    /// Keeps the rows whose name, type or layer contains this, in either ASCII case.
    pub text: Option<String>,
    pub model: Option<Name>,
    /// A mask of `Kind` values; 0 keeps every kind.
    pub kinds: u32,
    pub graph: Option<i64>,
    /// Whether `text` and `short` may use terminal escapes.
    pub color: bool,
    /// The columns that `text` and `short` may fill. `None` is the usual number.
    pub width: Option<usize>,
}

impl ViewOptions {
    pub fn keeps_model(&self, model: &Name) -> bool {
        self.model.as_ref().is_none_or(|wanted| wanted == model)
    }

    pub fn keeps_graph(&self, graph: Option<i64>) -> bool {
        self.graph.is_none() || self.graph == graph
    }

    pub fn is_filtered(&self) -> bool {
        self.text.is_some() || self.model.is_some() || self.kinds != 0 || self.graph.is_some()
    }
}
