//! The statistics that are kept for a whole row, since they concern calls on different paths.

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::Detail;

use super::breakdown::DetailTable;
use super::nesting::{Call, Nesting};
use super::record::Record;
use crate::identity::{Interner, hash_of};
use crate::memory::Budget;

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct RowStats {
    pub nesting: Nesting,
    pub details: DetailTable,
}

/// What the notes ahead of an event have said about it.
#[derive(Clone, Default)]
pub struct Preface {
    /// See [`Call::outer`].
    pub outer: Option<u32>,
    text: Vec<u8>,
}

impl Preface {
    pub fn is_blank(&self) -> bool {
        self.outer.is_none() && self.text.is_empty()
    }

    pub fn hash_of_detail(&self) -> Option<u64> {
        (!self.text.is_empty()).then(|| hash_of(self.text.as_slice()))
    }

    /// A piece whose earlier pieces were lost is left out.
    pub fn add_text(&mut self, note: &Record, budget: &Budget) -> Option<()> {
        let (offset, bytes, length) = note.text_piece();
        if offset == self.text.len() {
            if budget.reserve(&mut self.text, length).is_none() {
                self.text.clear();
                return None;
            }
            self.text.extend_from_slice(&bytes[..length]);
        }
        Some(())
    }

    pub fn clear(&mut self) {
        self.outer = None;
        self.text.clear();
    }

    /// What the budget has been charged for it.
    pub fn bytes(&self) -> usize {
        self.text.capacity()
    }
}

/// Only the rows that have recursed or had a detail are here.
#[derive(Clone, Default)]
pub struct Rows {
    sites: Interner<u32>,
    stats: Vec<RowStats>,
}

impl Rows {
    pub fn of(&mut self, site: u32, budget: &Budget) -> Option<&mut RowStats> {
        let position =
            self.sites.intern_with(&site, budget, || budget.reserve(&mut self.stats, 1).map(|()| site))?;
        self.stats.resize_with(self.sites.values().len(), RowStats::default);
        self.stats.get_mut(position as usize)
    }

    /// Counts a call that had a preface. The call's own `outer` is not used.
    pub fn add(
        &mut self,
        site: u32,
        preface: &Preface,
        call: Call,
        self_ns: u64,
        budget: &Budget,
    ) -> Option<()> {
        let (row, nested) = (self.of(site, budget)?, preface.outer.map(|outer| Call { outer, ..call }));
        if !preface.text.is_empty() {
            let figures = Detail { count: 1, total_ns: call.ns, self_ns, is_partial: false };
            row.details.add(
                &preface.text,
                &figures,
                nested.filter(|_| !row.nesting.has_overlapped),
                budget,
            )?;
        }
        nested.map_or(Some(()), |call| row.nesting.finish(call, budget))
    }

    /// The one that came after `position` others, with its site.
    pub fn at(&self, position: usize) -> Option<(u32, &RowStats)> {
        Some((*self.sites.values().get(position)?, self.stats.get(position)?))
    }

    /// Each with its site.
    pub fn all(&self) -> impl Iterator<Item = (u32, &RowStats)> {
        self.sites.values().iter().copied().zip(&self.stats)
    }

    pub fn clear(&mut self, budget: &Budget) {
        for row in &mut self.stats {
            budget.refund(row.nesting.bytes() + row.details.bytes());
            *row = RowStats::default();
        }
    }
}
