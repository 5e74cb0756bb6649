//! Cycle counters, kept raw because they do not survive a trip through nanoseconds.

use std::collections::BTreeMap;

use super::Name;

/// One model's counters, summed over its runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counters {
    /// Unrounded.
    pub clock_ghz: f64,
    /// By graph index.
    pub graphs: BTreeMap<i64, GraphCycles>,
    pub extra_metrics: BTreeMap<Name, i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GraphCycles {
    /// Set by the host, not derived from the ops.
    pub total: u64,
    /// By op index.
    pub ops: BTreeMap<i64, u64>,
}
