//! Which slot of a flat array of cycle counters stands for what.

use std::ops::Range;

use opmeter_model::Name;
use opmeter_model::{Error, Result};

/// Far above the instructions of any real module.
const MOST_SLOTS: usize = 1 << 24;
/// XLA's own floor.
const SLOWEST_CLOCK_GHZ: f64 = 1e-9;

/// Each graph in turn has a slot for its total, then one for each op. Extra metrics come last.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) model: Name,
    pub(super) clock_ghz: f64,
    pub(super) metrics: Vec<Name>,
    /// The slot of each graph's total, then the first slot after the graphs.
    starts: Vec<usize>,
}

impl Layout {
    pub fn new(model: Name, clock_ghz: f64, op_counts: &[usize], metrics: Vec<Name>) -> Result<Self> {
        if !(SLOWEST_CLOCK_GHZ..f64::INFINITY).contains(&clock_ghz) {
            return Err(Error::InvalidArgument(format!(
                "clock_ghz is {clock_ghz}; it must be finite and at least 1e-9"
            )));
        }
        let mut starts = vec![0];
        let mut next: usize = 0;
        for &ops in op_counts {
            next = next.saturating_add(ops).saturating_add(1);
            starts.push(next);
        }
        if next.saturating_add(metrics.len()) > MOST_SLOTS {
            return Err(Error::Limit(format!("a counter layout can have at most {MOST_SLOTS} slots")));
        }
        Ok(Self { model, clock_ghz, metrics, starts })
    }

    pub fn slot_count(&self) -> usize {
        self.first_metric_slot() + self.metrics.len()
    }

    /// The slot of an op, or with no op, of the graph's total.
    pub fn slot(&self, graph: i64, op: Option<i64>) -> Result<usize> {
        let known = usize::try_from(graph).ok().filter(|&graph| graph < self.graph_count());
        let graph = known.ok_or_else(|| Error::NotFound(format!("the layout has no graph {graph}")))?;
        let Some(op) = op else { return Ok(self.total_slot(graph)) };
        let slot = usize::try_from(op).ok().and_then(|op| self.op_slots(graph).nth(op));
        slot.ok_or_else(|| Error::NotFound(format!("the layout has no op {op} in graph {graph}")))
    }

    pub fn metric_slot(&self, name: &Name) -> Result<usize> {
        let position = self.metrics.iter().position(|metric| metric == name);
        let position =
            position.ok_or_else(|| Error::NotFound(format!("the layout has no metric {name:?}")))?;
        Ok(self.first_metric_slot() + position)
    }

    pub(super) fn graph_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn total_slot(&self, graph: usize) -> usize {
        self.starts[graph]
    }

    pub(super) fn op_slots(&self, graph: usize) -> Range<usize> {
        self.starts[graph] + 1..self.starts[graph + 1]
    }

    pub(super) fn first_metric_slot(&self) -> usize {
        self.starts[self.graph_count()]
    }
}
