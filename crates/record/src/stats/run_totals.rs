//! Adds up what a thread does within each run, graph by graph.
//!
//! A run's figures, such as how much of its time no op accounts for, need the sum of its events. But
//! records come in the order that spans end, so the run's own comes last. Until then, each event is
//! added to a running [`Sum`]: the one for its run's node, its graph and its [`Category`]. The end of the
//! run turns those sums into samples, and empties them.
//!
//! Runs can overlap on a thread, but the sums are only ever those of one, the *present* run. A note
//! says when events of another follow. The sums so far are then *parked* until their run is resumed.

use std::{io, mem};

use borsh::{BorshDeserialize, BorshSerialize};
use hashbrown::HashTable;

use super::record::RunId;
use crate::identity::{Interner, hash_of};
use crate::memory::Budget;
use opmeter_model::{GraphRuns, Kind, RunTime, Series, Stamp};

/// More runs than a thread can have open. Past this, some were given up, and the idlest are forgotten.
const MAX_PARKED: usize = 28_000;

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
#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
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
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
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
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
struct GraphSums {
    is_in_use: bool,
    finished: GraphRuns,
}

/// What one run came to.
#[derive(Default)]
pub struct Closed {
    pub split: RunTime,
    /// The same, if the runs inside it were no part of it.
    pub split_alone: RunTime,
    pub delegate_ns: u64,
    /// If it had passes.
    pub outside_passes_ns: Option<u64>,
}

/// An open run that is not the present one.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
struct Parked {
    run: RunId,
    /// How many times a run had been parked before.
    turn: u64,
    inner_runs_ns: u64,
    sums: Vec<(SumId, Sum)>,
}

impl Parked {
    fn bytes(&self) -> usize {
        self.sums.capacity() * size_of::<(SumId, Sum)>()
    }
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
    /// The time of the runs that were inside the present one.
    inner_runs_ns: u64,
    /// Whether the present run has ended already, so that its sums are of no use.
    is_over: bool,
    /// What the run that ended last would add to a run around it.
    last_run_ns: u64,
    /// A run has outlived one of another model that it began in. So those that lie inside another on
    /// this thread do so by chance, and are no part of it.
    pub have_overlapped: bool,
    parked: HashTable<Parked>,
    turns: u64,
    /// The list of the run that was resumed last, so that taking turns allocates nothing.
    spare: Vec<(SumId, Sum)>,
}

impl BorshSerialize for RunTotals {
    fn serialize<W: io::Write>(&self, out: &mut W) -> io::Result<()> {
        let Self {
            keys,
            graphs,
            sums,
            in_use: _,
            inner_runs_ns,
            is_over,
            have_overlapped,
            last_run_ns,
            parked,
            turns,
            spare: _,
        } = self;
        (
            keys.values(),
            graphs,
            sums,
            inner_runs_ns,
            is_over,
            have_overlapped,
            last_run_ns,
            turns,
            parked.len() as u32,
        )
            .serialize(out)?;
        parked.iter().try_for_each(|parked| parked.serialize(out))
    }
}

impl BorshDeserialize for RunTotals {
    fn deserialize_reader<R: io::Read>(input: &mut R) -> io::Result<Self> {
        let (keys, graphs, sums): (Vec<(u32, i64)>, Vec<GraphSums>, Vec<Sum>) =
            BorshDeserialize::deserialize_reader(input)?;
        let (inner_runs_ns, is_over, have_overlapped, last_run_ns, turns) =
            BorshDeserialize::deserialize_reader(input)?;
        let in_use =
            (0..).zip(&graphs).filter(|(_, graph)| graph.is_in_use).map(|(position, _)| position).collect();
        let mut read = Self {
            graphs,
            sums,
            in_use,
            inner_runs_ns,
            is_over,
            have_overlapped,
            last_run_ns,
            turns,
            ..Self::default()
        };
        keys.into_iter().for_each(|key| _ = read.keys.intern(key, &Budget::unlimited()));
        for parked in Vec::<Parked>::deserialize_reader(input)? {
            read.parked.insert_unique(hash_of(&parked.run), parked, |parked| hash_of(&parked.run));
        }
        let is_sound = read.keys.values().len() == read.graphs.len()
            && read.sums.len() == read.graphs.len() * CATEGORIES;
        if is_sound { Ok(read) } else { Err(io::ErrorKind::InvalidData.into()) }
    }
}

impl RunTotals {
    /// How many graphs have sums.
    pub fn len(&self) -> usize {
        self.graphs.len()
    }

    pub fn has_parked_runs(&self) -> bool {
        !self.parked.is_empty()
    }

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

    /// Takes out the present run's sums, graph by graph, each with the position of its first sum.
    fn drain(&mut self, mut each: impl FnMut(usize, &[Sum], &mut GraphRuns)) {
        for position in self.in_use.drain(..) {
            let (graph_sums, first) = (&mut self.graphs[position as usize], position as usize * CATEGORIES);
            let sums = &mut self.sums[first..][..CATEGORIES];
            each(first, sums, &mut graph_sums.finished);
            sums.fill(Sum::default());
            graph_sums.is_in_use = false;
        }
        (self.inner_runs_ns, self.is_over) = (0, false);
    }

    /// Puts the sums aside as those of `run`, and leaves them empty. `None` if there is no memory.
    pub fn park(&mut self, run: RunId, budget: &Budget) -> Option<()> {
        if run == 0 || self.is_over {
            self.discard();
            return Some(());
        }
        self.turns = self.turns.wrapping_add(1);
        let sums = mem::take(&mut self.spare);
        let mut parked = Parked { run, turn: self.turns, inner_runs_ns: self.inner_runs_ns, sums };
        let mut is_whole = true;
        self.drain(|first, sums, _| {
            for (id, &sum) in (first as u32..).zip(sums).filter(|(_, sum)| sum.is_used) {
                is_whole &= budget.reserve_exact(&mut parked.sums, 1).is_some();
                parked.sums.extend(is_whole.then_some((SumId(id), sum)));
            }
        });
        if self.parked.len() >= MAX_PARKED {
            let is_idle =
                |parked: &mut Parked| self.turns.wrapping_sub(parked.turn) > MAX_PARKED as u64 * 3 / 4;
            self.parked.extract_if(is_idle).for_each(|idle| budget.refund(idle.bytes()));
        }
        let hash = |parked: &Parked| hash_of(&parked.run);
        if budget.reserve_in_table(&mut self.parked, hash).is_none() {
            budget.refund(parked.bytes());
            return None;
        }
        self.parked.insert_unique(hash(&parked), parked, hash);
        is_whole.then_some(())
    }

    /// Makes `run` the present one. The sums must be empty.
    pub fn resume(&mut self, run: RunId, budget: &Budget) {
        let Ok(entry) = self.parked.find_entry(hash_of(&run), |parked| parked.run == run) else {
            self.is_over = run != 0;
            return;
        };
        let mut parked = entry.remove().0;
        self.inner_runs_ns = parked.inner_runs_ns;
        for (id, sum) in parked.sums.drain(..) {
            self.add(id, sum.total);
            self.exclude(id, sum.others);
        }
        mem::swap(&mut self.spare, &mut parked.sums);
        budget.refund(parked.bytes());
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// Counts the run that ended last as part of the present one.
    pub fn add_inner_run(&mut self) {
        self.inner_runs_ns = self.inner_runs_ns.saturating_add(self.last_run_ns);
    }

    /// Ends the present run, which took `run_ns` and was the innermost span for `own_ns`.
    pub fn close(&mut self, run_ns: u64, own_ns: u64, at: Stamp) -> Closed {
        let inner_runs_ns = if self.have_overlapped { 0 } else { self.inner_runs_ns };
        let (mut attributed_ns, mut closed) = (0_u64, Closed::default());
        self.drain(|_, sums, finished| {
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
        closed.split_alone = RunTime::of(run_ns, attributed_ns);
        attributed_ns = attributed_ns.saturating_add(inner_runs_ns);
        // The rest of its time may have gone to the spans of a run that it merely overlapped.
        self.last_run_ns = run_ns.min(own_ns.saturating_add(attributed_ns));
        closed.split = RunTime::of(run_ns, attributed_ns);
        closed
    }

    /// Ends the present run, which was not sampled.
    pub fn close_unsampled(&mut self, run_ns: u64) {
        self.discard();
        self.last_run_ns = run_ns;
    }

    /// Forgets the present run.
    pub fn discard(&mut self) {
        self.drain(|_, _, _| {});
    }

    /// The run's node, the graph and its totals, for each graph that ran in a finished run.
    pub fn graphs(&self) -> impl Iterator<Item = (u32, i64, &GraphRuns)> {
        let all = self.keys.values().iter().zip(&self.graphs);
        all.map(|(&(run, graph), graph_sums)| (run, graph, &graph_sums.finished))
            .filter(|(.., totals)| totals.self_time.count > 0 || totals.step_total.count > 0)
    }

    pub fn clear(&mut self, budget: &Budget) {
        self.discard();
        self.have_overlapped = false;
        self.parked.drain().for_each(|parked| budget.refund(parked.bytes()));
        self.graphs.fill_with(GraphSums::default);
    }
}

pub fn record_ns(series: &mut Series, ns: u64, at: Stamp) {
    series.record(i64::try_from(ns).unwrap_or(i64::MAX), at);
}
