//! Blocks of memory that stay where they are until the context ends.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::mem::{self, MaybeUninit};
use std::ptr::NonNull;
use std::slice;

use super::{Budget, GrowList};

struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block never reads or writes its memory. It only frees it, which any thread may do.
unsafe impl Send for Block {}
// SAFETY: a shared block can do nothing at all.
unsafe impl Sync for Block {}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and the arena that lent it out is being dropped.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}

/// Lends out memory for as long as the arena itself is borrowed. It runs no destructors.
#[derive(Default)]
pub struct Arena(GrowList<Block>);

#[allow(clippy::mut_from_ref, reason = "each call lends a new block")]
impl Arena {
    fn block<T>(
        &self,
        count: usize,
        budget: &Budget,
        allocate: unsafe fn(Layout) -> *mut u8,
    ) -> Option<&mut [MaybeUninit<T>]> {
        const { assert!(!mem::needs_drop::<T>()) };
        let layout = Layout::array::<T>(count).ok().filter(|layout| layout.size() > 0)?;
        let block = budget.spend(layout.size(), || {
            // SAFETY: the layout is not empty.
            let start = NonNull::new(unsafe { allocate(layout) })?;
            self.0.push(Block { start, layout }, budget)
        })?;
        // SAFETY: the block has room for `count` items, lasts as long as the arena, and is lent once.
        Some(unsafe { slice::from_raw_parts_mut(block.start.as_ptr().cast(), count) })
    }

    /// `count` items whose pages stay untouched until they are needed.
    ///
    /// # Safety
    /// All zeros must be a valid `T`.
    pub unsafe fn zeroed<T>(&self, count: usize, budget: &Budget) -> Option<&[T]> {
        let block = self.block::<T>(count, budget, alloc::alloc_zeroed)?;
        // SAFETY: the caller's contract.
        Some(unsafe { slice::from_raw_parts(block.as_ptr().cast(), count) })
    }

    /// `count` items, each made by `make`.
    pub fn filled<T>(&self, count: usize, budget: &Budget, make: impl Fn() -> T) -> Option<&mut [T]> {
        let block = self.block::<T>(count, budget, alloc::alloc)?;
        block.fill_with(|| MaybeUninit::new(make()));
        // SAFETY: every item has just been written.
        Some(unsafe { slice::from_raw_parts_mut(block.as_mut_ptr().cast(), count) })
    }
}

/// Puts items side by side in an arena, in the order they come.
pub struct Pool<'r, T>(&'r mut [MaybeUninit<T>]);

impl<T> Default for Pool<'_, T> {
    fn default() -> Self {
        Self(&mut [])
    }
}

impl<'r, T> Pool<'r, T> {
    /// If the pool's block is used up, it takes a new one for `block_size` items.
    pub fn put(&mut self, item: T, block_size: usize, arena: &'r Arena, budget: &Budget) -> Option<&'r T> {
        if self.0.is_empty() {
            self.0 = arena.block(block_size, budget, alloc::alloc)?;
        }
        Some(self.0.split_off_first_mut()?.write(item))
    }
}
