//! All that a thread has folded: its cells, run totals and timeline.
#![forbid(unsafe_code)]

use hashbrown::HashTable;

use crate::budget::Budget;
use crate::clock::Rate;
use crate::identity::call_tree::{Key, Placed, Role};
use crate::identity::interner::hash_of;
use crate::stats::buffer::Cursor;
use crate::stats::history::Tenants;
use crate::stats::node::{Cold, Hot, Rare};
use crate::stats::pages::Buckets;
use crate::stats::record::{Tag, What};
use crate::stats::run_totals::{Account, Column, Ledger};
use crate::stats::timeline::Timeline;
use opmeter_model::Kind;

#[derive(Clone, Copy)]
pub struct Tallies {
    pub clock_went_back: u64,
    pub out_of_memory: u64,
    pub outside_passes_ns: Option<u64>,
    /// When this thread's last pass outside a run ended. Before the first, later than any time.
    last_lone_pass: u64,
    /// The ticks between such passes, during a fold.
    gaps: u64,
}

impl Tallies {
    const NONE: Self = Self {
        clock_went_back: 0,
        out_of_memory: 0,
        outside_passes_ns: None,
        last_lone_pass: u64::MAX,
        gaps: 0,
    };

    pub fn add_outside_passes(&mut self, ns: u64) {
        self.outside_passes_ns = Some(self.outside_passes_ns.unwrap_or(0).saturating_add(ns));
    }

    /// For an outermost pass outside any run: the time since the last one was in no pass.
    #[inline(always)]
    pub fn add_lone_pass(&mut self, start: u64, end: u64) {
        self.gaps = self.gaps.wrapping_add(start.saturating_sub(self.last_lone_pass));
        self.last_lone_pass = end;
    }

    pub fn end_fold(&mut self, rate: Rate) {
        if self.last_lone_pass != u64::MAX {
            let gaps = std::mem::take(&mut self.gaps);
            self.add_outside_passes(rate.to_ns(gaps));
        }
    }
}

#[derive(Clone)]
pub struct Totals {
    pub cursor: Cursor,
    /// A reset is due. It is put off so that `fork` does not have to copy every page.
    pub is_stale: bool,
    pub hot: Vec<Hot>,
    pub cold: Vec<Cold>,
    pub rare: Vec<Rare>,
    by_node: HashTable<u32>,
    pub buckets: Buckets,
    pub ledger: Ledger,
    pub timeline: Timeline,
    pub tenants: Tenants,
    pub tallies: Tallies,
}

impl Totals {
    pub fn new(timeline: Timeline) -> Self {
        Self {
            cursor: Cursor::default(),
            is_stale: false,
            hot: Vec::new(),
            cold: Vec::new(),
            rare: Vec::new(),
            by_node: HashTable::new(),
            buckets: Buckets::default(),
            ledger: Ledger::default(),
            timeline,
            tenants: Tenants::default(),
            tallies: Tallies::NONE,
        }
    }

    fn cell_of(&self, node: u32) -> Option<usize> {
        self.by_node
            .find(hash_of(&node), |&cell| self.cold[cell as usize].node == node)
            .map(|&cell| cell as usize)
    }

    /// The tag for the events of a key, whose cell is made if it is new.
    pub fn tag_for(&mut self, key: &Key, placed: &Placed, run_order: u64, budget: &Budget) -> Option<Tag> {
        let what = match key.role {
            Role::Partition | Role::Elsewhere => return Some(Tag::default()),
            Role::Status(_) => What::Status,
            Role::Run(_) => What::Run,
            Role::Span if placed.is_outermost_pass && placed.run.is_none() => What::LonePass,
            Role::Span => What::Span,
        };
        if key.kind == Kind::DelegateProfiledOp
            && let Some(partition) = self.cell_of(placed.outside.node())
        {
            self.hot[partition].account = self.hot[partition].account.for_partition();
        }
        let node = placed.inside.node();
        if let Some(cell) = self.cell_of(node) {
            return Some(Tag::new(what, cell));
        }
        let account = match placed.run {
            Some(run) if what != What::Status => {
                let column = Column::of(key.kind, key.name, placed.is_outermost_pass);
                self.ledger.account(run, placed.graph, column, budget)?
            }
            _ => Account::NONE,
        };
        let cell = Some(self.hot.len()).filter(|&cell| cell < Tag::MAX_CELLS)?;
        self.buckets.make_room_for(cell, budget)?;
        budget.reserve_in_table(&mut self.by_node, |&cell| hash_of(&self.cold[cell as usize].node))?;
        budget.reserve(&mut self.hot, 1)?;
        budget.push(&mut self.cold, Cold { node, run_order, ..Cold::default() })?;
        self.hot.push(Hot::new(account));
        self.by_node
            .insert_unique(hash_of(&node), cell as u32, |&cell| hash_of(&self.cold[cell as usize].node));
        Some(Tag::new(what, cell))
    }

    /// Closes the books of a thread that has exited.
    pub fn end_tenancy(&mut self) {
        self.ledger.discard_open_runs();
        self.tallies.last_lone_pass = u64::MAX;
    }

    /// Forgets every sample. The cells stay, since entries point to them.
    pub fn clear(&mut self) {
        for (hot, cold) in self.hot.iter_mut().zip(&mut self.cold) {
            *hot = Hot::new(hot.account);
            *cold = Cold { node: cold.node, run_order: cold.run_order, ..Cold::default() };
        }
        self.rare.clear();
        self.buckets.clear();
        self.ledger.clear();
        self.timeline.clear();
        self.tenants.clear();
        self.tallies = Tallies::NONE;
        self.is_stale = false;
    }
}
