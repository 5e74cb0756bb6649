//! The analytic cost model: each op's flops, transcendentals, bytes and optimal time, from its shapes.
//!
//! It counts in either [`Convention`]: exactly as XLA's HloCostAnalysis does, or with that analysis's
//! faults mended. `docs/cost.md` lists the formulas and the differences.
//!
//! An op's cost includes that of the graphs it calls. Each graph is costed once, after all those that it
//! calls, so nothing here recurses however long a chain of calls is.
//!
//! A *gap* is something whose cost cannot be known, such as a host's own kernel. It makes every total that
//! includes it a lower bound.
//!
//! `work.rs` has the formulas for arithmetic and `traffic.rs` those for bytes. `fusion.rs` has the bytes
//! of a fusion, and `trips.rs` finds how often a loop runs. `agreement.rs` refuses an op whose attributes
//! do not fit its shapes. `custom_calls.rs` has the calls of libraries, declared estimates and annotations.

mod agreement;
mod custom_calls;
mod estimate;
mod fusion;
pub mod opcodes;
mod site;
#[cfg(test)]
mod tests;
mod traffic;
mod trips;
mod work;

pub(crate) use agreement::window_places;
pub use estimate::{Estimate, Gap};
use fusion::Fused;
use opcodes::{Class, Opcodes};
use site::{Figured, Site, Stop};

use super::Convention;
use super::module::{Graph, Module, Op};
use opmeter_model::{Error, Peaks, Result};

/// The host's estimate of an op, if it has one. It is handed one to start from: no work, and the
/// bytes of all operands and results.
pub type Custom<'a> = &'a dyn Fn(&Op, Estimate) -> Result<Option<Estimate>>;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub convention: Convention,
    /// With no peak rate at all, there are no optimal times.
    pub peaks: Peaks,
    pub custom: Option<Custom<'a>>,
    /// An op that lacks what its formula needs is then of unknown cost, and no error. XLA's parser lets
    /// such ops through, so a file may have them.
    pub is_lenient: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Costs {
    /// Indexed by graph and then by op.
    pub ops: Vec<Vec<OpCost>>,
    /// Indexed by graph. The entry graph's total is that of the module.
    pub totals: Vec<Estimate>,
}

/// One run of an op, with all that it calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpCost {
    pub estimate: Estimate,
    /// The gaps that begin at this op, not in what it calls.
    pub own_gaps: u32,
    /// Present for a loop whose trip count was found, and went into the estimate.
    pub trip_count: Option<u64>,
    pub is_custom: bool,
}

pub fn analyze(module: &Module, options: &Options) -> Result<Costs> {
    let order = module.callees_first()?;
    let mut analysis = Analysis {
        module,
        options,
        opcodes: Opcodes::new(),
        totals: vec![Estimate::ZERO; module.graphs.len()],
        fused: vec![None; module.graphs.len()],
    };
    let is_costed = analysis.costed_graphs(&order);
    let mut is_fused = vec![false; module.graphs.len()];
    for call in module.graphs.iter().flat_map(|graph| &graph.calls) {
        is_fused[call.graph] |= call.is_fused;
    }
    let nothing = OpCost { estimate: analysis.timed(Estimate::ZERO), ..OpCost::default() };
    let mut ops = vec![Vec::new(); module.graphs.len()];
    // A large module does not fit in the cache, so all that concerns a graph is done in one visit.
    for index in order {
        let graph = &module.graphs[index];
        (ops[index], analysis.totals[index]) = match is_costed[index] {
            true => analysis.graph(graph, nothing.estimate)?,
            false => (vec![nothing; graph.ops.len()], nothing.estimate),
        };
        if is_fused[index] {
            analysis.fused[index] = Some(fusion::analyze(graph, options.convention, &analysis.fused));
        }
    }
    Ok(Costs { ops, totals: analysis.totals })
}

struct Analysis<'a> {
    module: &'a Module,
    options: &'a Options<'a>,
    opcodes: Opcodes,
    totals: Vec<Estimate>,
    fused: Vec<Option<Fused>>,
}

impl<'a> Analysis<'a> {
    /// XLA looks only at graphs that a formula needs, and reports zeros for the others.
    fn costed_graphs(&self, callees_first: &[usize]) -> Vec<bool> {
        if self.options.convention == Convention::Exact {
            return vec![true; callees_first.len()];
        }
        let mut is_costed = vec![false; callees_first.len()];
        for &index in callees_first.iter().rev() {
            is_costed[index] |= index == self.module.entry();
            if !is_costed[index] {
                continue;
            }
            for op in self.module.graphs[index].ops.iter().filter(|op| !op.calls.is_empty()) {
                let site = self.site(self.stand_in(op).unwrap_or(op));
                let ignores = [
                    "sort",
                    "custom-call",
                    "all-reduce",
                    "all-reduce-start",
                    "reduce-scatter",
                    "collective-reduce",
                ];
                if site.class == Class::Special && !ignores.contains(&site.opcode) {
                    site.op.calls.iter().for_each(|&callee| is_costed[callee] = true);
                }
            }
        }
        is_costed
    }

    /// For XLA, a custom fusion costs what its first gather or scatter does.
    fn stand_in(&self, op: &Op) -> Option<&'a Op> {
        let is_custom = op.opcode() == "fusion" && op.attributes.get("kind") == Some(b"kCustom");
        let inside = op.calls.first().filter(|_| is_custom && self.options.convention == Convention::Xla)?;
        self.module.graphs[*inside].ops.iter().find(|op| matches!(op.opcode(), "gather" | "scatter"))
    }

    fn site<'s>(&'s self, op: &'s Op) -> Site<'s> {
        let (opcode, result) = match (self.opcodes.wrapped(op.opcode()), op.result.members()) {
            (Some(wrapped), [_operands, result, ..]) => (wrapped, result),
            _ => (op.opcode(), &op.result),
        };
        let (class, convention) = (self.opcodes.class(opcode), self.options.convention);
        Site { module: self.module, op, opcode, class, result, convention, totals: &self.totals }
    }

    fn timed(&self, estimate: Estimate) -> Estimate {
        estimate.timed(&self.options.peaks, self.options.convention)
    }

    /// Gives the cost of each op of a graph, and `total` with all of them added to it.
    fn graph(&self, graph: &Graph, mut total: Estimate) -> Result<(Vec<OpCost>, Estimate)> {
        let convention = self.options.convention;
        let mut add = |cost: &OpCost| -> Result<()> {
            let overflow = |_| Error::Limit(format!("the total cost of {} overflows 64 bits", graph.name));
            total = total.plus(1, &cost.estimate, convention).map_err(overflow)?;
            Ok(())
        };
        let mut costs = Vec::with_capacity(graph.ops.len());
        for (index, op) in graph.ops.iter().enumerate() {
            let cost = match self.custom(op).map_err(|error| super::callback_failed(graph, index, &error))? {
                Some(cost) => cost,
                None => match self.built_in(graph, op) {
                    Err(Stop::Needs(_) | Stop::Attribute(_)) if self.options.is_lenient => OpCost {
                        estimate: Estimate::unknown(Gap::Op),
                        own_gaps: Gap::Op as u32,
                        ..OpCost::default()
                    },
                    cost => cost.map_err(|stop| failure(graph, index, stop))?,
                },
            };
            if convention == Convention::Exact {
                add(&cost)?;
            }
            costs.push(cost);
        }
        if convention == Convention::Xla {
            for index in visiting_order(graph) {
                add(&costs[index])?;
            }
        }
        Ok((costs, total))
    }

    fn custom(&self, op: &Op) -> Result<Option<OpCost>> {
        let Some(custom) = self.options.custom else { return Ok(None) };
        let bytes = self.site(op).plain_traffic().ok().and_then(|bytes| i64::try_from(bytes).ok());
        Ok(custom(op, Estimate { bytes, ..Estimate::ZERO })?.map(|mut estimate| {
            if [estimate.flops, estimate.transcendentals, estimate.bytes].contains(&None) {
                estimate = estimate.with_gap(Gap::Op);
            }
            estimate.seconds = estimate.seconds.or(self.timed(estimate).seconds);
            OpCost { estimate, own_gaps: estimate.gaps, trip_count: None, is_custom: true }
        }))
    }

    fn built_in(&self, graph: &Graph, op: &Op) -> Figured<OpCost> {
        let site = self.site(self.stand_in(op).unwrap_or(op));
        let mut trip_count = None;
        let mut own_gaps = 0;
        let mut estimate = match site.opcode {
            "call" => *site.callee(0)?,
            "async-start" if site.is_exact() => *site.callee(0)?,
            "async-start" => self.timed(*site.callee(0)?),
            "conditional" => {
                op.calls.iter().fold(*site.callee(0)?, |most, &branch| most.largest(&self.totals[branch]))
            }
            "while" => {
                let (condition, body) = (site.callee(0)?, site.callee(1)?);
                if site.is_exact() {
                    trip_count = trips::trip_count(self.module, graph, op);
                    own_gaps = trip_count.map_or(Gap::TripCount as u32, |_| 0);
                }
                let (tests, trips) = trip_count.map_or((1, 1), |trips| (i128::from(trips) + 1, trips.into()));
                Estimate::ZERO.plus(trips, body, site.convention)?.plus(tests, condition, site.convention)?
            }
            "custom-call" if !site.is_exact() && op.target().is_some_and(custom_calls::is_call_marker) => {
                self.timed(Estimate::ZERO)
            }
            "custom-call" if !site.is_exact() => {
                let seconds = self.timed(Estimate::ZERO).seconds.map(|_| -1.0);
                let estimate = Estimate { flops: Some(-1), bytes: Some(-1), seconds, ..Estimate::ZERO };
                if site.opcode == op.opcode() { estimate } else { self.timed(estimate) }
            }
            "custom-call" => match site.custom_call() {
                Ok(estimate) => self.timed(estimate),
                Err(Stop::Overflow) => return Err(Stop::Overflow),
                Err(stop) => {
                    own_gaps = if matches!(stop, Stop::UnknownSize) { Gap::Size } else { Gap::Op } as u32;
                    Estimate::default()
                }
            },
            _ if site.class == Class::Unknown => {
                own_gaps = Gap::Op as u32;
                Estimate::default()
            }
            _ => {
                let estimate = self.by_formula(&site)?;
                own_gaps =
                    op.calls.iter().fold(estimate.gaps, |gaps, &callee| gaps & !self.totals[callee].gaps);
                self.timed(estimate)
            }
        };
        estimate.gaps |= own_gaps;
        Ok(OpCost { estimate, own_gaps, trip_count, is_custom: false })
    }

    fn by_formula(&self, site: &Site) -> Figured<Estimate> {
        let work = match site.work() {
            Err(Stop::UnknownSize) => Estimate::unknown(Gap::Size),
            work => work?,
        };
        let traffic = match site.opcode {
            "fusion" => self.fused[site.callee_index(0)?].as_ref().map_or(Ok(0), |fused| fused.total),
            _ => site.traffic(),
        };
        Ok(match traffic {
            Err(Stop::UnknownSize) => Estimate { bytes: None, ..work.with_gap(Gap::Size) },
            bytes => Estimate { bytes: Some(site.convention.store(bytes?.into())?), ..work },
        })
    }
}

/// The order in which XLA adds ops up, which decides how an f32 sum rounds: depth first from each
/// unused op, and from the root last.
fn visiting_order(graph: &Graph) -> Vec<usize> {
    let mut is_used = vec![false; graph.ops.len()];
    let producers = graph.ops.iter().flat_map(|op| &op.operands).filter_map(|operand| operand.producer);
    producers.chain(graph.root()).for_each(|index| is_used[index] = true);
    let mut is_seen = vec![false; graph.ops.len()];
    let mut order = Vec::with_capacity(graph.ops.len());
    let mut path = Vec::new();
    for start in (0..graph.ops.len()).filter(|&index| !is_used[index]).chain(graph.root()) {
        let mut next = Some(start);
        loop {
            if let Some(index) = next.filter(|&index| !std::mem::replace(&mut is_seen[index], true)) {
                path.push((index, graph.ops[index].operands.iter()));
            }
            let Some((index, operands)) = path.last_mut() else { break };
            next = operands.find_map(|operand| operand.producer);
            if next.is_none() {
                order.push(*index);
                path.pop();
            }
        }
    }
    order
}

fn failure(graph: &Graph, index: usize, stop: Stop) -> Error {
    let place = graph.place_of(index);
    match stop {
        Stop::Overflow => super::cost_overflowed(graph, index),
        Stop::Needs(what) => Error::InvalidData(format!("{place} needs {what}")),
        Stop::Attribute(key) => Error::InvalidData(format!("{place} needs a `{key}` that fits its shapes")),
        Stop::UnknownSize => Error::InvalidData(format!("{place} needs known sizes")),
    }
}
