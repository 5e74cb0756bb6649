//! Gives each op the *weight* that a scheduler asks for: its measured cost if there is one, or else its
//! heuristic cost.
//!
//! The two have different units, so they are also put on one scale. The measured ops show how many
//! nanoseconds a unit of heuristic cost takes, and that rate is applied to the ops that were not measured.

use super::heuristic::{self, Heuristic, Source};
use super::map::{CostMap, default_key};
use super::module::Module;
use opmeter_model::Result;

#[derive(Clone, Copy, Debug)]
pub struct Weight {
    pub heuristic: Heuristic,
    pub key: Option<i64>,
    /// In the unit of the map.
    pub measured: Option<u64>,
    /// `None` only while there is no measurement to scale by.
    pub nanoseconds: Option<f64>,
}

impl Weight {
    pub fn cost(&self) -> (u64, Source) {
        self.measured.map_or((self.heuristic.cost, self.heuristic.source), |cost| (cost, Source::Measured))
    }
}

/// The result is indexed by graph and then by op.
pub fn weigh(module: &Module, options: &heuristic::Options, map: &CostMap) -> Result<Vec<Vec<Weight>>> {
    // These costs do not follow calls. The check is here so that both models refuse the same modules.
    module.callees_first()?;
    // Keys made up for some ops could collide with those that the host gave to others.
    let has_keys = module.graphs.iter().flat_map(|graph| &graph.ops).any(|op| op.key.is_some());
    let mut weights = Vec::with_capacity(module.graphs.len());
    let (mut measured_ns, mut their_heuristics) = (0.0, 0.0);
    for (graph_index, graph) in (0..).zip(&module.graphs) {
        let mut ops = Vec::with_capacity(graph.ops.len());
        for ((index, op), heuristic) in (0..).zip(&graph.ops).zip(heuristic::analyze(graph, options)?) {
            let key = if has_keys { op.key } else { default_key(graph_index, index) };
            let measured = key.and_then(|key| map.costs.get(&key).copied());
            let nanoseconds = measured.map(|cost| cost as f64 * map.unit_ns);
            if let Some(nanoseconds) = nanoseconds {
                measured_ns += nanoseconds;
                their_heuristics += heuristic.cost.max(1) as f64;
            }
            ops.push(Weight { heuristic, key, measured, nanoseconds });
        }
        weights.push(ops);
    }
    if their_heuristics > 0.0 {
        for weight in weights.iter_mut().flatten() {
            weight.nanoseconds.get_or_insert(weight.heuristic.cost as f64 * measured_ns / their_heuristics);
        }
    }
    Ok(weights)
}
