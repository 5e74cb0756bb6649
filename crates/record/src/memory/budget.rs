//! The memory budget. Everything that recording allocates is charged here first, and may fail.
//!
//! As the budget fills, recording gives things up in steps. Past one quarter, new threads get a
//! smaller buffer; past two, no timeline; past three, new ops go to overflow rows.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hashbrown::HashTable;

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0) }
    }

    /// For memory that is not the host's to limit, such as a snapshot's.
    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn is_below_quarters(&self, quarters: usize) -> bool {
        self.used.load(Relaxed) < self.limit / 4 * quarters
    }

    /// The last quarter is kept for overflow rows, new threads and the histograms of existing rows.
    pub fn has_room_for_rows(&self) -> bool {
        self.is_below_quarters(3)
    }

    /// Details stop an eighth short of rows, so that they cannot leave a new op without one.
    pub fn has_room_for_details(&self) -> bool {
        self.used.load(Relaxed) < self.limit / 8 * 5
    }

    /// Charges `bytes`, and takes the charge back if `allocate` fails.
    pub fn spend<T>(&self, bytes: usize, allocate: impl FnOnce() -> Option<T>) -> Option<T> {
        let charge = |used: usize| used.checked_add(bytes).filter(|&used| used <= self.limit);
        self.used.fetch_update(Relaxed, Relaxed, charge).ok()?;
        let allocated = allocate();
        if allocated.is_none() {
            self.used.fetch_sub(bytes, Relaxed);
        }
        allocated
    }

    /// For what was charged and has been freed.
    pub fn refund(&self, bytes: usize) {
        _ = self.used.fetch_update(Relaxed, Relaxed, |used| Some(used.saturating_sub(bytes)));
    }

    pub fn with_capacity<T>(&self, capacity: usize) -> Option<Vec<T>> {
        let mut items = Vec::new();
        self.spend(capacity.checked_mul(size_of::<T>())?, || items.try_reserve_exact(capacity).ok())?;
        Some(items)
    }

    /// A box that can fail. It holds an array of one, since only a vector can allocate that way.
    pub fn boxed<T>(&self, item: T) -> Option<Box<[T; 1]>> {
        let mut items = self.with_capacity(1)?;
        items.push(item);
        items.try_into().ok()
    }

    /// Makes room for `more` items. Growing by a quarter wastes less of the budget than doubling.
    pub fn reserve<T>(&self, items: &mut Vec<T>, more: usize) -> Option<()> {
        let (needed, capacity) = (items.len().checked_add(more)?, items.capacity());
        if needed <= capacity {
            return Some(());
        }
        self.reserve_exact(items, needed.max(capacity + capacity / 4).max(8) - items.len())
    }

    /// Makes room for `more` items and no others, for lists that stay short.
    pub fn reserve_exact<T>(&self, items: &mut Vec<T>, more: usize) -> Option<()> {
        let missing = items.len().checked_add(more)?.saturating_sub(items.capacity());
        if missing == 0 {
            return Some(());
        }
        self.spend(missing.checked_mul(size_of::<T>())?, || items.try_reserve_exact(more).ok())
    }

    /// As [`Self::reserve`], for a queue.
    pub fn reserve_in_queue<T>(&self, items: &mut VecDeque<T>, more: usize) -> Option<()> {
        if items.len().checked_add(more)? <= items.capacity() {
            return Some(());
        }
        let mut list = Vec::from(std::mem::take(items));
        let reserved = self.reserve(&mut list, more);
        *items = list.into();
        reserved
    }

    /// Appends an item and returns its position.
    pub fn push<T>(&self, items: &mut Vec<T>, item: T) -> Option<u32> {
        let position = u32::try_from(items.len()).ok()?;
        self.reserve(items, 1)?;
        items.push(item);
        Some(position)
    }

    /// Makes room for one more item.
    pub fn reserve_in_table<T>(&self, table: &mut HashTable<T>, hash: impl Fn(&T) -> u64) -> Option<()> {
        if table.len() < table.capacity() {
            return Some(());
        }
        // A full table doubles, unless it only has to clear out what was removed. A new one has four places.
        let before = table.allocation_size();
        let most = if before == 0 { 4 * size_of::<T>() + 64 } else { before };
        self.spend(most, || table.try_reserve(1, hash).ok())?;
        self.refund((before + most).saturating_sub(table.allocation_size()));
        Some(())
    }
}
