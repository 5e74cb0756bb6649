//! Cycle counters, kept raw because they do not survive a trip through nanoseconds.

use std::collections::BTreeMap;

use super::Name;

/// One model's counters, summed over its runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counters {
    /// The rate at which the cycles were counted, exactly as it was given.
    pub clock_ghz: f64,
    /// By graph index.
    pub graphs: BTreeMap<i64, GraphCycles>,
    pub extra_metrics: BTreeMap<Name, i64>,
}

impl Counters {
    /// The clock of a model that has only timed events, for which a cycle is a nanosecond.
    pub const EVENT_CLOCK_GHZ: f64 = 1.0;
}

pub fn to_cycles(nanoseconds: u64, clock_ghz: f64) -> i64 {
    (nanoseconds as f64 * clock_ghz).round() as i64
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GraphCycles {
    /// Set by the host, not derived from the ops.
    pub total: u64,
    /// By op index.
    pub ops: BTreeMap<i64, u64>,
}
