//! The fold: turns a thread's records into statistics and its timeline.
#![forbid(unsafe_code)]

use hashbrown::HashTable;

use super::buckets::{Buckets, PageList};
use super::budget::Budget;
use super::catalog::{Key, Placed, Role};
use super::cell::{Cold, Hot, LONG_NS, Rare};
use super::clock::Rate;
use super::interner::hash_of;
use super::journal::{Record, Tag, What};
use super::ledger::{Account, Column, Ledger, record_ns};
use super::pending::{Cursor, Slot};
use super::tenants::Tenants;
use super::timeline::Timeline;
use crate::profile::{IrSizes, Kind, Sample, Stamp, Work};

/// Under [`LONG_NS`] for any counter of 1 MHz or more.
const PLAIN_TICKS: u64 = 1 << 34;

#[derive(Clone, Copy, Default)]
pub struct Tallies {
    pub clock_went_back: u64,
    pub out_of_memory: u64,
    pub outside_passes_ns: Option<u64>,
    /// When this thread's last pass outside a run ended.
    last_lone_pass: Option<u64>,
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
            tallies: Tallies::default(),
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
        // Overflow rows make do with the pages that other rows left unused.
        if budget.has_room_for_rows() {
            self.buckets.reserve_for(cell + 1, budget)?;
        }
        budget.reserve_in_table(&mut self.by_node, |&cell| hash_of(&self.cold[cell as usize].node))?;
        budget.reserve(&mut self.hot, 1)?;
        budget.push(&mut self.cold, Cold { node, run_order, ..Cold::default() })?;
        self.hot.push(Hot::new(account));
        self.by_node
            .insert_unique(hash_of(&node), cell as u32, |&cell| hash_of(&self.cold[cell as usize].node));
        Some(Tag::new(what, cell))
    }

    pub fn fold(&mut self, slots: &[Slot], rate: Rate, budget: &Budget) {
        let (mut folded, mut listed) = (0, 0);
        while let Some(slot) = slots.get(folded) {
            let plain = self.fold_plain(&slots[folded..], rate);
            folded += plain.max(1);
            if plain > 0 {
                continue;
            }
            let record = Record::from_words(slot.read());
            if record.tag.is_event() {
                self.fold_event(record, rate, budget);
            } else {
                self.timeline.extend(&slots[listed..folded - 1]);
                listed = folded;
                let noted = self.fold_note(record, budget);
                self.tallies.out_of_memory += u64::from(noted.is_none());
            }
        }
        self.timeline.extend(&slots[listed..]);
    }

    /// The loop that nearly every event goes through: folds ordinary spans of one account for as
    /// long as they come, and returns how many there were.
    #[inline(always)]
    fn fold_plain(&mut self, slots: &[Slot], rate: Rate) -> usize {
        let first =
            slots.first().and_then(|slot| self.hot.get(Record::from_words(slot.read()).tag.0 as usize));
        let Some(account) = first.map(|cell| cell.account) else { return 0 };
        let (cells, pages) = (self.hot.as_mut_slice(), self.buckets.pages.as_mut_slice());
        let (mut total_ns, mut others_ns) = (0, 0);
        let stopped_at = slots.iter().position(|slot| {
            let record = Record::from_words(slot.read());
            // The tag of anything but a plain span is out of range.
            let Some(cell) = cells.get_mut(record.tag.0 as usize) else { return true };
            let ticks = record.end.wrapping_sub(record.start);
            let ns = rate.to_ns(ticks);
            // A cell's first sample finds no recent page, and so also takes the long way.
            if ticks >= PLAIN_TICKS || cell.account != account || !cell.recent.try_count(pages, ns) {
                return true;
            }
            cell.record(ns, Stamp { time_ns: record.end, sequence: record.sequence });
            total_ns += ns;
            if record.child != 0 {
                let others = ns - rate.to_ns(ticks.saturating_sub(record.child));
                cell.others_ns += others;
                others_ns += others;
            }
            false
        });
        let folded = stopped_at.unwrap_or(slots.len());
        if folded > 0 {
            self.ledger.post(account, total_ns, total_ns - others_ns);
        }
        folded
    }

    fn fold_event(&mut self, record: Record, rate: Rate, budget: &Budget) {
        let (cell, what) = (record.tag.cell(), record.tag.what());
        let stamp = |time_ns| Stamp { time_ns, sequence: record.sequence };
        let (ns, own_ns, at) = match what {
            What::Status => return self.hot[cell].tally(),
            What::Added => (record.end, record.end, stamp(record.start)),
            _ => {
                self.tallies.clock_went_back += u64::from(record.end < record.start);
                let ticks = record.end.saturating_sub(record.start);
                (rate.to_ns(ticks), rate.to_ns(ticks.saturating_sub(record.child)), stamp(record.end))
            }
        };
        let (ns, own_ns) = (ns.min(i64::MAX as u64), own_ns.min(i64::MAX as u64));
        let mut kept = self.sample(cell, ns, own_ns, at, budget);
        match what {
            What::Straggler => {}
            What::LonePass => {
                let gap = self
                    .tallies
                    .last_lone_pass
                    .replace(record.end)
                    .map(|end| record.start.saturating_sub(end));
                self.add_outside_passes(rate.to_ns(gap.unwrap_or(0)));
            }
            What::Run => {
                // A run inside a run is all accounted for, as far as the outer one goes.
                self.ledger.post(self.hot[cell].account, ns, ns);
                kept = self.close_run(cell, ns, at, budget).and(kept);
            }
            _ => self.ledger.post(self.hot[cell].account, ns, own_ns),
        }
        self.tallies.out_of_memory += u64::from(kept.is_none());
    }

    #[inline(always)]
    fn sample(&mut self, cell: usize, ns: u64, own_ns: u64, at: Stamp, budget: &Budget) -> Option<()> {
        if ns >= LONG_NS || !self.hot[cell].has_room() {
            let rare = self.rare(cell, budget)?;
            record_ns(&mut rare.long, ns, at);
            rare.long_self_ns = rare.long_self_ns.saturating_add(own_ns);
            return self.buckets.count(&mut self.cold[cell].pages, &mut Default::default(), ns, budget);
        }
        let hot = &mut self.hot[cell];
        if hot.count() == 0 {
            self.cold[cell].first = Sample { at, value: ns.cast_signed() };
        }
        hot.record(ns, at);
        hot.others_ns += ns - own_ns;
        if hot.recent.try_count(&mut self.buckets.pages, ns) {
            return Some(());
        }
        self.buckets.count(&mut self.cold[cell].pages, &mut hot.recent, ns, budget)
    }

    fn close_run(&mut self, cell: usize, ns: u64, at: Stamp, budget: &Budget) -> Option<()> {
        let closed = self.ledger.close(self.cold[cell].node, ns, at);
        if let Some(outside_ns) = closed.outside_passes_ns {
            self.add_outside_passes(outside_ns);
        }
        self.tenants.latest().split.merge(&closed.split);
        let rare = self.rare(cell, budget)?;
        rare.split.merge(&closed.split);
        if closed.delegate_ns > 0 {
            record_ns(&mut rare.delegate_total, closed.delegate_ns, at);
        }
        Some(())
    }

    fn add_outside_passes(&mut self, ns: u64) {
        let total = self.tallies.outside_passes_ns.get_or_insert(0);
        *total = total.saturating_add(ns);
    }

    fn fold_note(&mut self, note: Record, budget: &Budget) -> Option<()> {
        let (cell, first, second) = (note.tag.cell(), note.start, note.end);
        let at = Stamp { time_ns: note.child, sequence: note.sequence };
        match note.tag.what() {
            What::Metadata => self.timeline.annotate([first.cast_signed(), second.cast_signed()], budget)?,
            What::Memory => self.rare(cell, budget)?.memory.record(first.cast_signed(), at),
            What::Work => {
                self.rare(cell, budget)?.work.merge(&Work {
                    calls: 1,
                    flops: first.into(),
                    bytes: second.into(),
                });
            }
            What::Sizes => {
                self.rare(cell, budget)?.sizes.merge(&IrSizes { calls: 1, before: first, after: second })
            }
            What::GivenTotal => record_ns(&mut self.rare(cell, budget)?.given_total, first, at),
            _ => self.ledger.discard(self.cold[cell].node),
        }
        Some(())
    }

    fn rare(&mut self, cell: usize, budget: &Budget) -> Option<&mut Rare> {
        let position = match self.cold[cell].rare {
            Some(position) => position,
            None => *self.cold[cell].rare.insert(budget.push(&mut self.rare, Rare::default())?),
        };
        self.rare.get_mut(position as usize)
    }

    /// Closes the books of a thread that has exited.
    pub fn end_tenancy(&mut self) {
        self.ledger.discard_open_runs();
        self.tallies.last_lone_pass = None;
    }

    /// Forgets every sample. The cells stay, since entries point to them.
    pub fn clear(&mut self) {
        for (hot, cold) in self.hot.iter_mut().zip(&mut self.cold) {
            *hot = Hot::new(hot.account);
            (cold.pages, cold.rare) = (PageList::default(), None);
        }
        self.rare.clear();
        self.buckets.clear();
        self.ledger.clear();
        self.timeline.clear();
        self.tenants.clear();
        self.tallies = Tallies::default();
        self.is_stale = false;
    }
}
