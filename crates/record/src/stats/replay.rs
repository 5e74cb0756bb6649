//! Makes a lane's totals from its journal, by doing all that the host did. `journal.rs` says why that works.
//!
//! The journal may be damaged, so everything that the fold and the snapshot take for granted is checked here.

use std::collections::BTreeMap;

use opmeter_model::{Breakdown, Result};

use super::buffer::{BufferSlot, Cursor};
use super::journal::{Item, Start};
use super::node::{ColdStats, HotStats, RareStats};
use super::record::{Record, RecordType, Tag};
use super::run_totals::Category;
use super::timeline::{Timeline, TimelineMode};
use super::totals::Totals;
use crate::clock::Rate;
use crate::mapped::damaged;
use crate::memory::Budget;

/// No count gets this far, and one below it can be added to.
pub const MOST_COUNTED: u64 = 1 << 62;
const MOST_EVENTS: usize = 16_384;

pub struct Replay {
    pub totals: Totals,
    pub rate: Rate,
    pub anchor: (u64, u64),
    pub reset_at: u64,
    /// Those of a batch that has not ended yet.
    apart: Vec<Record>,
}

fn require(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged("a thread's statistics make no sense")) }
}

impl Replay {
    /// `buffer` has the lane's slots from the first to the last that was written.
    pub fn of(items: Vec<Item>, buffer: &[BufferSlot], budget: &Budget) -> Result<Self> {
        let Some(Item::Start(start)) = items.first() else {
            return Err(damaged("a thread's journal has no start"));
        };
        require(start.events_seen < MOST_COUNTED)?;
        let records = |item: &Item| {
            if let Item::Folded(_, bytes, _) = item { bytes.len() / size_of::<BufferSlot>() } else { 1 }
        };
        let events = MOST_EVENTS.min(buffer.len() + items.iter().map(records).sum::<usize>());
        let mut totals = Totals::new(Timeline::new(TimelineMode::Newest, events, 0, budget));
        totals.timeline.start_at(start.events_seen);
        let mut replay =
            Self { totals, rate: Rate::NANOSECONDS, anchor: (0, 0), reset_at: 0, apart: Vec::new() };
        replay.add_empty_nodes(&items, budget)?;
        items.into_iter().try_for_each(|item| replay.apply(item, budget))?;
        replay.fold(replay.totals.cursor.rest_of(buffer), budget)?;
        Ok(replay)
    }

    /// A record may come before the image of its node.
    fn add_empty_nodes(&mut self, items: &[Item], budget: &Budget) -> Result<()> {
        let mut nodes = BTreeMap::new();
        for item in items {
            if let Item::Node(index, hot, cold, ..) = item {
                nodes.entry(*index as usize).or_insert((hot.sum_id, cold.emptied()));
            }
        }
        for (index, (sum_id, cold)) in nodes {
            require(
                index == self.totals.hot.len() && self.totals.pages.make_room_for(index, budget).is_some(),
            )?;
            self.totals.hot.push(HotStats::new(sum_id));
            self.totals.cold.push(cold);
        }
        Ok(())
    }

    fn apply(&mut self, item: Item, budget: &Budget) -> Result<()> {
        let totals = &mut self.totals;
        match item {
            Item::Start(start) => self.start(start)?,
            Item::Rate(rate) => self.rate = rate,
            Item::Folded(_, bytes, cursor) => {
                totals.cursor = cursor;
                self.fold(&BufferSlot::from_bytes(&bytes), budget)?;
            }
            Item::Cursor(cursor) => totals.cursor = cursor,
            Item::Apart(words) => self.apart.push(Record::from_words(words)),
            Item::EndApart => {
                let records = std::mem::take(&mut self.apart);
                self.fold_apart(records, budget)?;
            }
            Item::Node(index, hot, cold, rare, unlisted) => {
                let rare = rare.map(|rare| rare.into_owned());
                self.replace_node(index as usize, hot.into_owned(), cold.into_owned(), rare)?;
                require(unlisted < MOST_COUNTED)?;
                self.totals.pages.forget(index as usize, unlisted, budget);
            }
            Item::Page(index, page) => {
                require(totals.pages.restore(index as usize, &page, budget).is_some())?
            }
            Item::Row(site, row) => {
                require(totals.rows.of(site, budget).map(|old| *old = row.into_owned()).is_some())?
            }
            Item::Sums(run, graph) => {
                require(totals.run_totals.sum_id(run, graph, Category::Ops, budget).is_some())?
            }
            Item::Admit(occupant) => totals.admit(occupant),
            Item::EndThread(label) => totals.end_thread(label),
            Item::Clear => {
                totals.reset(Cursor::default(), 0);
                totals.clear_if_stale(budget);
            }
            Item::ResetAt(token) => self.reset_at = token,
        }
        Ok(())
    }

    fn start(
        &mut self,
        Start { anchor, counts, history, intervals, turns, run_totals, .. }: Start,
    ) -> Result<()> {
        let totals = &mut self.totals;
        require(counts.clock_went_back.max(counts.out_of_memory) < MOST_COUNTED)?;
        require(history.is_sound() && intervals.are_sound(totals.hot.len()))?;
        (self.anchor, totals.counts, totals.turns) = (anchor, counts, turns.into_owned());
        (totals.history, totals.intervals) = (history.into_owned(), intervals.into_owned());
        totals.run_totals = run_totals.into_owned();
        Ok(())
    }

    fn replace_node(
        &mut self,
        index: usize,
        hot: HotStats,
        cold: ColdStats,
        rare: Option<RareStats>,
    ) -> Result<()> {
        require(hot.is_sound() && cold.statuses < MOST_COUNTED)?;
        let mut events = rare.iter().flat_map(|rare| &rare.slowest).flat_map(|run| &run.events);
        require(events.all(|event| self.knows(event.tag)))?;
        let totals = &mut self.totals;
        let rare = rare.map(|rare| {
            totals.rare.push(rare);
            totals.rare.len() as u32 - 1
        });
        (totals.hot[index], totals.cold[index]) = (hot, ColdStats { rare, ..cold });
        Ok(())
    }

    /// Whether a tag has a type, and a node of this lane.
    pub fn knows(&self, tag: Tag) -> bool {
        RecordType::from_repr((tag.0 >> 24) as u8).is_some() && tag.index() < self.totals.hot.len()
    }

    fn is_sound(&self, record: &Record) -> bool {
        let is_text_sound = (1..=Breakdown::LONGEST).contains(&(record.sequence as usize));
        self.knows(record.tag) && (is_text_sound || !record.tag.is(RecordType::Text))
    }

    fn fold(&mut self, slots: &[BufferSlot], budget: &Budget) -> Result<()> {
        require(slots.iter().all(|slot| self.is_sound(&Record::from_words(slot.read()))))?;
        self.totals.fold(slots, self.rate, budget);
        Ok(())
    }

    pub fn fold_apart(&mut self, records: Vec<Record>, budget: &Budget) -> Result<()> {
        require(records.iter().all(|record| self.is_sound(record)))?;
        self.totals.fold_apart(self.rate, budget, |fold| records.into_iter().for_each(fold));
        Ok(())
    }
}
