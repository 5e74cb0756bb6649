//! All that a thread has folded: its nodes' statistics, its run totals and its timeline.

use borsh::{BorshDeserialize, BorshSerialize};
use hashbrown::HashTable;

use super::buffer::{Buffer, Cursor};
use super::history::{History, Occupant};
use super::intervals::Intervals;
use super::journal::{Item, Journaling};
use super::node::{ColdStats, HotStats, RareStats};
use super::pages::Pages;
use super::record::{RecordType, Tag};
use super::rows::{Preface, Rows};
use super::run_totals::{Category, RunTotals, SumId};
use super::slowest::{KeptRun, Turns};
use super::timeline::Timeline;
use crate::clock::Rate;
use crate::identity::hash_of;
use crate::identity::{Placement, Role, SpanKey, traits};
use crate::memory::Budget;
use opmeter_model::{Kind, Phase};
use opmeter_sys::thread::Label;

/// The figures of a lane that belong to no node.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Counts {
    pub clock_went_back: u64,
    pub out_of_memory: u64,
    /// The events that unsampled runs left out.
    pub skipped: u64,
    /// What the host says that its own instrumentation took for the sampled runs.
    pub hosts_overhead_ns: u64,
    pub outside_passes_ns: Option<u64>,
    /// When this thread's last pass outside a run ended. Before the first, later than any time.
    last_lone_pass: u64,
    /// The ticks between such passes, during a fold.
    gaps: u64,
}

impl Counts {
    const NONE: Self = Self {
        clock_went_back: 0,
        out_of_memory: 0,
        skipped: 0,
        hosts_overhead_ns: 0,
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
    /// How far the lane's buffer has been folded.
    pub cursor: Cursor,
    /// A reset is due. It is put off so that `fork` does not have to copy every page.
    is_stale: bool,
    /// These two are indexed by a node's index.
    pub hot: Vec<HotStats>,
    pub cold: Vec<ColdStats>,
    pub rare: Vec<RareStats>,
    /// Finds a node's index from its number in the call tree.
    by_node: HashTable<u32>,
    pub pages: Pages,
    pub rows: Rows,
    pub preface: Preface,
    pub intervals: Intervals,
    pub run_totals: RunTotals,
    pub timeline: Timeline,
    pub history: History,
    pub counts: Counts,
    pub turns: Turns,
    /// Every change to the rest must be written here.
    pub journal: Journaling,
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
            pages: Pages::default(),
            rows: Rows::default(),
            preface: Preface::default(),
            intervals: Intervals::default(),
            run_totals: RunTotals::default(),
            timeline,
            history: History::default(),
            counts: Counts::NONE,
            turns: Turns::default(),
            journal: Journaling::default(),
        }
    }

    fn index_of(&self, node: u32) -> Option<usize> {
        self.by_node
            .find(hash_of(&node), |&index| self.cold[index as usize].node == node)
            .map(|&index| index as usize)
    }

    /// The tag for the events of a key, whose node gets statistics if it is new.
    pub fn tag_for(
        &mut self,
        key: &SpanKey<&[u8]>,
        placement: &Placement,
        is_step: bool,
        run_order: u64,
        budget: &Budget,
    ) -> Option<Tag> {
        let is_outermost_pass = placement.traits & traits::OUTERMOST_PASS != 0;
        let record_type = match key.role {
            Role::Partition | Role::Elsewhere => return Some(Tag::default()),
            Role::Status(_) => RecordType::Status,
            Role::Run(_) => RecordType::Run,
            _ if is_outermost_pass && placement.run.is_none() => RecordType::LonePass,
            Role::Span | Role::SpanAfresh => RecordType::Span,
        };
        if key.kind == Kind::DelegateProfiledOp
            && let Some(partition) = self.index_of(placement.outside.node())
            && self.hot[partition].sum_id != self.hot[partition].sum_id.for_partition()
        {
            self.hot[partition].sum_id = self.hot[partition].sum_id.for_partition();
            self.journal_node(partition, budget);
        }
        let node = placement.inside.node();
        if let Some(index) = self.index_of(node) {
            return Some(Tag::new(record_type, index));
        }
        let sum_id = match placement.run {
            Some(run) if record_type != RecordType::Status => {
                let category = Category::of(key.kind, is_step, is_outermost_pass);
                let known = self.run_totals.len();
                let sum_id = self.run_totals.sum_id(run, placement.graph, category, budget)?;
                if self.run_totals.len() > known {
                    self.journal_item(&Item::Sums(run, placement.graph));
                }
                sum_id
            }
            _ => SumId::NONE,
        };
        let index = Some(self.hot.len()).filter(|&index| index < Tag::MAX_NODES)?;
        self.pages.make_room_for(index, budget)?;
        budget.reserve_in_table(&mut self.by_node, |&index| hash_of(&self.cold[index as usize].node))?;
        budget.reserve(&mut self.hot, 1)?;
        let is_steady_run = key.role == Role::Run(Phase::Steady);
        budget.push(
            &mut self.cold,
            ColdStats { node, site: placement.site, run_order, is_steady_run, ..ColdStats::default() },
        )?;
        self.hot.push(HotStats::new(sum_id));
        self.by_node
            .insert_unique(hash_of(&node), index as u32, |&index| hash_of(&self.cold[index as usize].node));
        self.journal_node(index, budget);
        Some(Tag::new(record_type, index))
    }

    /// For the buffer's writer, once all has been folded.
    pub fn rewind(&mut self, buffer: &Buffer) {
        let Some(end) = self.journal.end_address() else { return buffer.rewind(&mut self.cursor) };
        buffer.mark_unused();
        buffer.rewind(&mut self.cursor);
        buffer.expect_copy_at(end);
        self.journal_item(&Item::Cursor(self.cursor.clone()));
    }

    /// For a thread or a track that takes the lane.
    pub fn admit(&mut self, occupant: Occupant) {
        self.history.admit(occupant);
        self.journal_item(&Item::Admit(occupant));
    }

    /// For a thread that exits: keeps its last name, and forgets what only concerned it.
    pub fn end_thread(&mut self, label: Label) {
        self.history.latest().label = label;
        self.intervals.clear();
        self.counts.last_lone_pass = u64::MAX;
        self.journal_item(&Item::EndThread(label));
    }

    /// Makes a reset due. `cursor` is past all the records that it forgets.
    pub fn reset(&mut self, cursor: Cursor, reset_at: u64) {
        (self.cursor, self.is_stale) = (cursor, true);
        self.journal_reset(reset_at);
    }

    /// Carries out a reset that was put off. The nodes stay, since tags refer to them.
    pub fn clear_if_stale(&mut self, budget: &Budget) {
        if !self.is_stale {
            return;
        }
        for (hot, cold) in self.hot.iter_mut().zip(&mut self.cold) {
            *hot = HotStats::new(hot.sum_id);
            *cold = cold.emptied();
        }
        for RareStats { slowest, .. } in self.rare.drain(..) {
            budget.refund(slowest.iter().map(|run| size_of::<KeptRun>() + run.bytes()).sum());
        }
        self.turns.clear();
        self.pages.clear();
        self.rows.clear(budget);
        self.preface.clear();
        self.intervals.clear();
        self.run_totals.clear(budget);
        self.timeline.clear();
        self.history.clear();
        self.counts = Counts::NONE;
        self.is_stale = false;
    }
}
