//! Writes down in the live file all that happens to a lane's totals, so that a reader can do it again.
//!
//! Copying the totals would stall the host, and a copy could be cut short by its death. So the journal
//! has the records of each fold, which `replay.rs` folds again. To keep the journal short, each
//! generation of it also has an *image* of the totals, which is written a little with each fold:
//!
//! ```text
//!   │ start │ records │ node 0 │ node 1 │ records │ node 2 │ row 0 │ records │ ...
//! ```
//!
//! The *start* has what concerns the whole lane. The state of a node or a row changes nothing else, so
//! a replay can begin with those empty, and replace each when it comes to its image. A generation only
//! ends once its image is whole. So the last one and this one always give the exact totals.

use std::borrow::Cow;

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_sys::thread::Label;

use super::buffer::{BufferSlot, Cursor, Words};
use super::history::{History, Occupant};
use super::intervals::Intervals;
use super::node::{ColdStats, HotStats, RareStats};
use super::pages::PageImage;
use super::rows::RowStats;
use super::run_totals::RunTotals;
use super::slowest::Turns;
use super::totals::{Counts, Totals};
use crate::clock::{Clock, Rate};
use crate::mapped::Log;
use crate::memory::Budget;

/// The bytes of changes in a generation, at the least. This is also how far back a reader's timeline goes.
/// The tests have short generations, so that short programs go through many.
const SHORTEST_GENERATION: usize = if cfg!(test) { 256 } else { 64 << 10 };
/// An image may take one part in this many of the changes' bytes, which keeps its cost near nothing...
const USUAL_PARTS: usize = 24;
/// ...until that would make a generation longer than this. The image then takes more, up to half as much as they.
const USUAL_GENERATION: usize = if cfg!(test) { 256 } else { 3 << 20 };

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Start<'a> {
    /// A reading of the clock, in ticks and in nanoseconds.
    pub anchor: (u64, u64),
    pub events_seen: u64,
    pub counts: Counts,
    pub history: Cow<'a, History>,
    pub intervals: Cow<'a, Intervals>,
    pub turns: Cow<'a, Turns>,
    pub run_totals: Cow<'a, RunTotals>,
}

#[derive(BorshSerialize, BorshDeserialize)]
#[allow(clippy::large_enum_variant, reason = "a box would be an allocation in the host")]
pub enum Item<'a> {
    Start(Start<'a>),
    /// The rate for the records that follow, those in the buffer too.
    Rate(Rate),
    /// Slots of the buffer that were folded, which leaves its cursor there. The padding aligns them.
    Folded([u8; 3], Cow<'a, [u8]>, Cursor),
    Cursor(Cursor),
    /// A record that did not come through the buffer, and the end of a batch of them.
    Apart(Words),
    EndApart,
    /// The image of the node with this index, or a new node. Its pages follow.
    Node(u32, Cow<'a, HotStats>, Cow<'a, ColdStats>, Option<Cow<'a, RareStats>>, u64),
    Page(u32, PageImage),
    /// The image of the row of this site.
    Row(u32, Cow<'a, RowStats>),
    /// A run's node and a graph have got their sums.
    Sums(u32, i64),
    Admit(Occupant),
    EndThread(Label),
    Clear,
    /// See [`Lane::reset_at`](crate::thread::Lane::reset_at).
    ResetAt(u64),
}

pub struct Journal {
    log: Log,
    clock: Clock,
    rate: Rate,
    reset_at: u64,
    /// How many nodes and rows this generation's image has so far, and its bytes.
    nodes: usize,
    rows: usize,
    image_bytes: usize,
    last_image_bytes: usize,
}

/// A lane's journal, if the context has a live file. A copy of the totals has none.
#[derive(Default)]
pub struct Journaling(Option<Box<[Journal; 1]>>);

impl Clone for Journaling {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl Journaling {
    pub fn new(log: Log, clock: Clock, budget: &Budget) -> Option<Self> {
        let (reset_at, nodes, rows, image_bytes, last_image_bytes) = Default::default();
        let journal =
            Journal { log, clock, rate: clock.rate(), reset_at, nodes, rows, image_bytes, last_image_bytes };
        Some(Self(Some(budget.boxed(journal)?)))
    }

    pub fn end_address(&self) -> Option<usize> {
        Some(self.0.as_ref()?[0].log.end_address().addr())
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }
}

impl Journal {
    /// The reader has converted the buffer's records at the journal's rate. Folding them at another
    /// could make a sum shrink, which Prometheus takes for a restart. So small changes are ignored.
    fn settle_on_rate(&mut self, present: Rate) -> Rate {
        if !self.rate.is_close_to(present) {
            self.rate = present;
            self.log.add(&Item::Rate(present));
        }
        self.rate
    }

    fn start_generation(&mut self, totals: &Totals) {
        self.log.next_generation();
        self.log.add(&Item::Start(Start {
            anchor: self.clock.anchor(),
            events_seen: totals.timeline.seen(),
            counts: totals.counts,
            history: Cow::Borrowed(&totals.history),
            intervals: Cow::Borrowed(&totals.intervals),
            turns: Cow::Borrowed(&totals.turns),
            run_totals: Cow::Borrowed(&totals.run_totals),
        }));
        for item in [Item::Rate(self.rate), Item::Cursor(totals.cursor.clone()), Item::ResetAt(self.reset_at)]
        {
            self.log.add(&item);
        }
        self.last_image_bytes = self.image_bytes;
        (self.nodes, self.rows, self.image_bytes) = (0, 0, self.log.bytes());
    }

    fn add_node(&mut self, totals: &mut Totals, index: usize, budget: &Budget) {
        totals.pages.settle(budget);
        let (hot, cold) = (Cow::Borrowed(&totals.hot[index]), &totals.cold[index]);
        let rare = cold.rare.map(|position| Cow::Borrowed(&totals.rare[position as usize]));
        self.log.add(&Item::Node(index as u32, hot, Cow::Borrowed(cold), rare, totals.pages.unlisted(index)));
        totals.pages.images(index).for_each(|page| self.log.add(&Item::Page(index as u32, page)));
    }

    /// Adds to the image until it has that many bytes. Returns whether it is whole.
    fn extend_image(&mut self, totals: &mut Totals, bytes: usize, budget: &Budget) -> bool {
        loop {
            let (before, row) = (self.log.bytes(), totals.rows.at(self.rows));
            if self.nodes == totals.hot.len() && row.is_none() {
                return true;
            } else if self.image_bytes >= bytes || !self.log.file().is_kept() {
                return false;
            } else if let Some((site, row)) = row {
                self.log.add(&Item::Row(site, Cow::Borrowed(row)));
                self.rows += 1;
            } else {
                self.add_node(totals, self.nodes, budget);
                self.nodes += 1;
                totals.pages.prefetch(self.nodes);
            }
            self.image_bytes += self.log.bytes() - before;
        }
    }
}

impl Totals {
    /// Adds items to the journal, if there is one, and lets readers see them all at once.
    fn journal<T>(&mut self, add: impl FnOnce(&mut Journal, &mut Self) -> T) -> Option<T> {
        let mut kept = self.journal.0.take_if(|kept| kept[0].log.file().is_kept())?;
        let outcome = add(&mut kept[0], self);
        kept[0].log.commit();
        self.journal.0 = Some(kept);
        Some(outcome)
    }

    #[inline(always)]
    pub(super) fn journal_item(&mut self, item: &Item) {
        if self.journal.is_on() {
            self.journal(|journal, _| journal.log.add(item));
        }
    }

    /// For a new file: writes a whole image at once.
    pub fn restart_journal(&mut self, budget: &Budget) {
        self.journal(|journal, totals| {
            journal.log.clear();
            journal.start_generation(totals);
            journal.extend_image(totals, usize::MAX, budget);
        });
    }

    /// For a node that is new, or has changed other than by a record.
    pub(super) fn journal_node(&mut self, index: usize, budget: &Budget) {
        self.journal(|journal, totals| {
            journal.settle_on_rate(journal.clock.rate());
            journal.add_node(totals, index, budget);
        });
    }

    pub(super) fn journal_reset(&mut self, reset_at: u64) {
        if let Some(kept) = &mut self.journal.0 {
            kept[0].reset_at = reset_at;
        }
        self.journal(|journal, totals| {
            for item in [Item::Clear, Item::Cursor(totals.cursor.clone()), Item::ResetAt(reset_at)] {
                journal.log.add(&item);
            }
        });
    }

    /// Called before a fold. Returns the rate to fold at.
    pub(super) fn prepare_journal(&mut self, present: Rate) -> Rate {
        let kept = self.journal.0.as_mut().filter(|kept| kept[0].log.file().is_kept());
        kept.map_or(present, |kept| kept[0].settle_on_rate(present))
    }

    /// Called after a fold, with the slots that it took: adds them, and keeps the image in step.
    pub(super) fn continue_journal(&mut self, slots: &[BufferSlot], budget: &Budget) {
        self.journal(|journal, totals| {
            if !slots.is_empty() {
                journal.log.add(&Item::Folded(
                    [0; 3],
                    Cow::Borrowed(BufferSlot::bytes_of(slots)),
                    totals.cursor.clone(),
                ));
            }
            let changes = journal.log.bytes() - journal.image_bytes;
            let parts = (journal.log.affordable_bytes(USUAL_GENERATION) / journal.last_image_bytes.max(1))
                .clamp(2, USUAL_PARTS);
            // The start has no room for an event that is half told.
            if journal.extend_image(totals, changes / parts, budget)
                && changes >= SHORTEST_GENERATION.max(journal.image_bytes * parts)
                && totals.preface.is_blank()
            {
                journal.log.commit();
                journal.start_generation(totals);
            }
        });
    }
}
