//! Adds up what a thread does within each run, graph by graph.
#![forbid(unsafe_code)]

use super::budget::Budget;
use super::interner::Interner;
use crate::profile::{GraphRuns, Kind, RowKey, RunTime, Series, Stamp};

/// The sums that a graph keeps apart, since each total takes a different set of them.
#[derive(Clone, Copy)]
pub enum Column {
    Ops,
    /// Ops around `Kind::DelegateProfiledOp`s. TFLite gives those no span, so its total leaves them out.
    Partitions,
    DelegateOps,
    SummarizedSpans,
    OutermostPasses,
    Rest,
}

const COLUMNS: usize = 6;

impl Column {
    pub fn of(kind: Kind, name: &[u8], is_outermost_pass: bool) -> Self {
        match kind {
            Kind::Op | Kind::DelegateProfiledOp => Self::Ops,
            Kind::DelegateOp => Self::DelegateOps,
            _ if RowKey::is_summarized_by_tflite(kind, name) => Self::SummarizedSpans,
            _ if is_outermost_pass => Self::OutermostPasses,
            _ => Self::Rest,
        }
    }
}

/// One column of one graph in one run, or nowhere.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Account(u32);

impl Account {
    pub const NONE: Self = Self(u32::MAX);

    /// For an op that has turned out to be a partition.
    pub fn for_partition(self) -> Self {
        let is_op = self != Self::NONE && self.0 as usize % COLUMNS == Column::Ops as usize;
        if is_op { Self(self.0 + Column::Partitions as u32) } else { self }
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    total: u64,
    own: u64,
    is_used: bool,
}

#[derive(Clone, Default)]
struct Sheet {
    current: [Sum; COLUMNS],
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
pub struct Ledger {
    /// The run's node and the graph, for each sheet.
    keys: Interner<(u32, i64)>,
    sheets: Vec<Sheet>,
    /// The sheets with something in `current`. It has room for them all.
    in_use: Vec<u32>,
}

impl Ledger {
    pub fn account(&mut self, run: u32, graph: i64, column: Column, budget: &Budget) -> Option<Account> {
        budget.reserve(&mut self.sheets, 1)?;
        let unused = self.sheets.len() + 1 - self.in_use.len();
        budget.reserve(&mut self.in_use, unused)?;
        let sheet = self.keys.intern((run, graph), budget)?;
        self.sheets.resize_with(self.keys.values().len(), Sheet::default);
        Some(Account(sheet * COLUMNS as u32 + column as u32))
    }

    pub fn post(&mut self, account: Account, total_ns: u64, own_ns: u64) {
        let (position, column) = (account.0 as usize / COLUMNS, account.0 as usize % COLUMNS);
        let Some(sheet) = self.sheets.get_mut(position) else { return };
        if !sheet.current.iter().any(|sum| sum.is_used) {
            self.in_use.push(position as u32);
        }
        let sum = &mut sheet.current[column];
        *sum = Sum {
            total: sum.total.saturating_add(total_ns),
            own: sum.own.saturating_add(own_ns),
            is_used: true,
        };
    }

    /// Takes the sums of the run at node `run` out of the open sheets.
    fn drain(&mut self, run: u32, mut each: impl FnMut([Sum; COLUMNS], &mut GraphRuns)) {
        self.in_use.retain(|&position| {
            let is_ours = self.keys.get(position).0 == run;
            if is_ours {
                let sheet = &mut self.sheets[position as usize];
                each(std::mem::take(&mut sheet.current), &mut sheet.finished);
            }
            !is_ours
        });
    }

    pub fn close(&mut self, run: u32, run_ns: u64, at: Stamp) -> Closed {
        let (mut attributed_ns, mut closed) = (0_u64, Closed::default());
        self.drain(run, |sums, finished| {
            let [ops, partitions, delegate_ops, spans, passes, _] = sums;
            attributed_ns = sums.iter().fold(attributed_ns, |all, sum| all.saturating_add(sum.own));
            closed.delegate_ns = closed.delegate_ns.saturating_add(delegate_ops.total);
            if ops.is_used || partitions.is_used || delegate_ops.is_used {
                let own_ns = ops.own.saturating_add(partitions.own).saturating_add(delegate_ops.own);
                record_ns(&mut finished.self_time, own_ns, at);
            }
            if ops.is_used || spans.is_used {
                record_ns(&mut finished.tflite_total, ops.total.saturating_add(spans.total), at);
            }
            if passes.is_used {
                closed.outside_passes_ns = Some(run_ns.saturating_sub(passes.total));
            }
        });
        closed.split = RunTime::of(run_ns, attributed_ns);
        closed
    }

    pub fn discard(&mut self, run: u32) {
        self.drain(run, |_, _| {});
    }

    pub fn discard_open_runs(&mut self) {
        for position in self.in_use.drain(..) {
            self.sheets[position as usize].current = Default::default();
        }
    }

    /// The run's node, the graph and its totals, for each graph that ran in a finished run.
    pub fn graphs(&self) -> impl Iterator<Item = (u32, i64, &GraphRuns)> {
        let all = self.keys.values().iter().zip(&self.sheets);
        all.map(|(&(run, graph), sheet)| (run, graph, &sheet.finished))
            .filter(|(.., totals)| totals.self_time.count > 0 || totals.tflite_total.count > 0)
    }

    pub fn clear(&mut self) {
        self.in_use.clear();
        self.sheets.fill_with(Sheet::default);
    }
}

pub fn record_ns(series: &mut Series, ns: u64, at: Stamp) {
    series.record(i64::try_from(ns).unwrap_or(i64::MAX), at);
}
