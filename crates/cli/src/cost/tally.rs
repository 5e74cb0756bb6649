//! How often each op runs in one run of the module.

use opmeter_cost::analytic::{Costs, Gap, OpCost};
use opmeter_cost::module::{Graph, Module, Op};
use opmeter_cost::{Convention, hlo};
use opmeter_model::{Name, Result};

pub struct Tally<'a> {
    pub module: &'a Module,
    pub costs: &'a Costs,
    pub convention: Convention,
    /// By graph.
    uses: Vec<Use>,
    /// By graph and then by op.
    sources: Vec<Vec<Option<Name>>>,
}

/// Every branch of a conditional counts as taken, and a loop of unknown trip count as one trip.
#[derive(Clone, Copy, Default)]
pub struct Use {
    /// Runs op by op.
    pub direct: u64,
    /// Runs as the inside of a fusion.
    pub fused: u64,
    /// Also true for a function that is applied to elements, whose runs are its caller's affair.
    pub is_reached: bool,
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub graph_index: usize,
    pub graph: &'a Graph,
    pub index: usize,
    pub op: &'a Op,
    pub cost: &'a OpCost,
    pub runs: Use,
}

impl<'a> Tally<'a> {
    pub fn new(module: &'a Module, costs: &'a Costs, convention: Convention) -> Result<Self> {
        let mut uses = vec![Use::default(); module.graphs.len()];
        uses[module.entry()] = Use { direct: 1, fused: 0, is_reached: true };
        for graph in module.callees_first()?.into_iter().rev() {
            let caller = uses[graph];
            for (op, cost) in module.graphs[graph].ops.iter().zip(&costs.ops[graph]) {
                for (position, &callee) in op.calls.iter().enumerate() {
                    let times =
                        cost.trip_count.map_or(1, |trips| trips.saturating_add((position == 0).into()));
                    let [direct, fused] =
                        [caller.direct, caller.fused].map(|runs| runs.saturating_mul(times));
                    let callee = &mut uses[callee];
                    callee.is_reached |= caller.is_reached && times > 0;
                    if op.is_control_flow() {
                        callee.direct = callee.direct.saturating_add(direct);
                        callee.fused = callee.fused.saturating_add(fused);
                    } else if op.is_fusion() {
                        callee.fused = callee.fused.saturating_add(direct).saturating_add(fused);
                    }
                }
            }
        }
        Ok(Self { module, costs, convention, uses, sources: hlo::sources(module)? })
    }

    /// `FILE:LINE` in the user's program.
    pub fn source_line(&self, entry: &Entry) -> Option<&Name> {
        self.sources[entry.graph_index][entry.index].as_ref()
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> {
        self.module.graphs.iter().enumerate().flat_map(move |(graph_index, graph)| {
            let ops = graph.ops.iter().zip(&self.costs.ops[graph_index]).enumerate();
            let runs = self.uses[graph_index];
            ops.map(move |(index, (op, cost))| Entry { graph_index, graph, index, op, cost, runs })
        })
    }

    /// Why the total is only a lower bound, with the ops at which each gap begins.
    pub fn gaps(&self) -> impl Iterator<Item = (Gap, Vec<Entry<'a>>)> {
        Gap::each(self.costs.totals[self.module.entry()].gaps).map(|gap| {
            let begins = |entry: &Entry| entry.runs.is_reached && entry.cost.own_gaps & gap as u32 != 0;
            (gap, self.entries().filter(begins).collect())
        })
    }
}

pub fn convention_name(convention: Convention) -> &'static str {
    if convention == Convention::Xla { "xla" } else { "exact" }
}
