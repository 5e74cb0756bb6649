//! Adds up what a thread does within each run, graph by graph.
//!
//! A run's figures, such as how much of its time no op accounts for, need the sum of its events. But
//! records come in the order that spans end, so the run's own comes last. Until then, each event is
//! added to a running [`Sum`]: the one for its run's node, its graph and its [`Category`]. The end of the
//! run turns those sums into samples, and empties them.

use std::mem;

use crate::identity::Interner;
use crate::memory::Budget;
use opmeter_model::{GraphRuns, Kind, RunTime, Series, Stamp};

/// The sums that a graph keeps apart, since each total takes a different set of them.
#[derive(Clone, Copy)]
pub enum Category {
    Ops,
    /// Ops around `Kind::DelegateProfiledOp`s. The step total has those operators, so it
    /// leaves out their partition.
    Partitions,
    DelegateOps,
    OtherSteps,
    OutermostPasses,
    Rest,
}

/// With two to spare, so that finding a sum's graph takes no division.
const CATEGORIES: usize = 8;

impl Category {
    pub fn of(kind: Kind, is_step: bool, is_outermost_pass: bool) -> Self {
        match kind {
            Kind::Op | Kind::DelegateProfiledOp => Self::Ops,
            Kind::DelegateOp => Self::DelegateOps,
            _ if is_step => Self::OtherSteps,
            _ if is_outermost_pass => Self::OutermostPasses,
            _ => Self::Rest,
        }
    }
}

/// Which [`Sum`] a node's events are added to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SumId(u32);

impl SumId {
    /// For a node that is in no run.
    pub const NONE: Self = Self(u32::MAX);

    /// For an op that has turned out to be a partition.
    pub fn for_partition(self) -> Self {
        let is_op = self != Self::NONE && self.0 as usize % CATEGORIES == Category::Ops as usize;
        if is_op { Self(self.0 + Category::Partitions as u32) } else { self }
    }
}

/// What one category of one graph has had in the run that is open.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    total: u64,
    /// The part of the total that is not self time.
    others: u64,
    is_used: bool,
}

impl Sum {
    #[inline(always)]
    pub fn is_used(&self) -> bool {
        self.is_used
    }

    /// Only for a sum that is in use. The first event of a run goes through [`RunTotals::add`].
    #[inline(always)]
    pub fn add(&mut self, ns: u64) {
        self.total = self.total.saturating_add(ns);
    }

    fn own(&self) -> u64 {
        self.total.saturating_sub(self.others)
    }
}

/// One graph within one run's node.
#[derive(Clone, Default)]
struct GraphSums {
    is_in_use: bool,
    finished: GraphRuns,
}

/// What one run came to.
#[derive(Default)]
pub struct Closed {
    pub split: RunTime,
    pub delegate_ns: u64,
    /// If it had passes.
    pub outside_passes_ns: Option<u64>,
}

#[derive(Clone, Default)]
pub struct RunTotals {
    /// The run's node and the graph, for each of `graphs`.
    keys: Interner<(u32, i64)>,
    graphs: Vec<GraphSums>,
    /// Indexed by [`SumId`].
    sums: Vec<Sum>,
    /// The positions of the graphs that have a sum in use. It has room for them all.
    in_use: Vec<u32>,
}

impl RunTotals {
    pub fn sum_id(&mut self, run: u32, graph: i64, category: Category, budget: &Budget) -> Option<SumId> {
        budget.reserve(&mut self.graphs, 1)?;
        budget.reserve(&mut self.sums, CATEGORIES)?;
        let unused = self.graphs.len() + 1 - self.in_use.len();
        budget.reserve(&mut self.in_use, unused)?;
        let graph_sums = self.keys.intern((run, graph), budget)?;
        self.graphs.resize_with(self.keys.values().len(), GraphSums::default);
        self.sums.resize(self.graphs.len() * CATEGORIES, Sum::default());
        Some(SumId(graph_sums * CATEGORIES as u32 + category as u32))
    }

    /// `None` for [`SumId::NONE`], which is past the last sum.
    #[inline(always)]
    pub fn sum(&mut self, id: SumId) -> Option<&mut Sum> {
        self.sums.get_mut(id.0 as usize)
    }

    /// Adds an event's time.
    pub fn add(&mut self, id: SumId, ns: u64) {
        let Some(sum) = self.sum(id) else { return };
        sum.add(ns);
        let position = id.0 / CATEGORIES as u32;
        if !mem::replace(&mut sum.is_used, true)
            && !mem::replace(&mut self.graphs[position as usize].is_in_use, true)
        {
            self.in_use.push(position);
        }
    }

    /// Says how much of the time that was just added is not self time.
    #[inline(always)]
    pub fn exclude(&mut self, id: SumId, others_ns: u64) {
        if let Some(sum) = self.sum(id) {
            sum.others = sum.others.saturating_add(others_ns);
        }
    }

    /// Takes the sums out of the graphs that are in use: those of the run at node `run`, or else all.
    fn drain(&mut self, run: Option<u32>, mut each: impl FnMut(&[Sum], &mut GraphRuns)) {
        self.in_use.retain(|&position| {
            let is_ours = run.is_none_or(|run| self.keys.get(position).0 == run);
            if is_ours {
                let graph_sums = &mut self.graphs[position as usize];
                let sums = &mut self.sums[position as usize * CATEGORIES..][..CATEGORIES];
                each(sums, &mut graph_sums.finished);
                sums.fill(Sum::default());
                graph_sums.is_in_use = false;
            }
            !is_ours
        });
    }

    /// Ends the run at node `run`, which took `run_ns`.
    pub fn close(&mut self, run: u32, run_ns: u64, at: Stamp) -> Closed {
        let (mut attributed_ns, mut closed) = (0_u64, Closed::default());
        self.drain(Some(run), |sums, finished| {
            let [ops, partitions, delegate_ops, spans, passes, rest, ..] = sums else { return };
            let ops_ns = ops.own().saturating_add(partitions.own()).saturating_add(delegate_ops.own());
            let spans_ns = spans.own().saturating_add(passes.own()).saturating_add(rest.own());
            attributed_ns = attributed_ns.saturating_add(ops_ns).saturating_add(spans_ns);
            closed.delegate_ns = closed.delegate_ns.saturating_add(delegate_ops.total);
            if ops.is_used || partitions.is_used || delegate_ops.is_used {
                record_ns(&mut finished.self_time, ops_ns, at);
            }
            if ops.is_used || spans.is_used {
                record_ns(&mut finished.step_total, ops.total.saturating_add(spans.total), at);
            }
            if passes.is_used {
                closed.outside_passes_ns = Some(run_ns.saturating_sub(passes.total));
            }
        });
        closed.split = RunTime::of(run_ns, attributed_ns);
        closed
    }

    pub fn discard(&mut self, run: u32) {
        self.drain(Some(run), |_, _| {});
    }

    pub fn discard_open_runs(&mut self) {
        self.drain(None, |_, _| {});
    }

    /// The run's node, the graph and its totals, for each graph that ran in a finished run.
    pub fn graphs(&self) -> impl Iterator<Item = (u32, i64, &GraphRuns)> {
        let all = self.keys.values().iter().zip(&self.graphs);
        all.map(|(&(run, graph), graph_sums)| (run, graph, &graph_sums.finished))
            .filter(|(.., totals)| totals.self_time.count > 0 || totals.step_total.count > 0)
    }

    pub fn clear(&mut self) {
        self.in_use.clear();
        self.graphs.fill_with(GraphSums::default);
        self.sums.fill(Sum::default());
    }
}

pub fn record_ns(series: &mut Series, ns: u64, at: Stamp) {
    series.record(i64::try_from(ns).unwrap_or(i64::MAX), at);
}
