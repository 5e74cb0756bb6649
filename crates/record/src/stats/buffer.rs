//! The records that a thread has written and nobody has folded yet.
//!
//! ```text
//!   0          cursor        len
//!   │ folded ... │ waiting ... │ free ... │
//! ```
//!
//! One *writer*, the lane's owner, appends without a lock. Whoever holds the [`Cursor`], which is kept
//! under the lane's totals lock, reads. Only the writer goes back to the start, and only with the cursor
//! in hand, so a slot never changes under a reader.
//!
//! Going back to the start, rather than round a ring, keeps the writer in a few slots that stay in
//! cache. It only reaches the rest while a snapshot has the cursor.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::memory::sync::Ordering::{Acquire, Relaxed, Release};
use crate::memory::sync::{AtomicU64, AtomicUsize};

pub type Words = [u64; 4];

#[derive(Default)]
pub struct BufferSlot([AtomicU64; 4]);

impl BufferSlot {
    #[inline(always)]
    pub fn read(&self) -> Words {
        [self.0[0].load(Relaxed), self.0[1].load(Relaxed), self.0[2].load(Relaxed), self.0[3].load(Relaxed)]
    }
}

pub struct Buffer {
    len: AtomicUsize,
    slots: Box<[BufferSlot]>,
}

/// How far the slots have been read.
#[derive(Clone, Default)]
pub struct Cursor(usize);

impl Buffer {
    pub fn new(slots: Box<[BufferSlot]>) -> Self {
        Self { len: AtomicUsize::new(0), slots }
    }

    /// The allocator zeroes it, so that its pages stay untouched until a snapshot makes them needed.
    #[allow(unsafe_code)]
    pub fn zeroed(slots: usize) -> Option<Self> {
        let layout = Layout::array::<BufferSlot>(slots).ok().filter(|layout| layout.size() > 0)?;
        // SAFETY: the layout is not empty.
        let block = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?.cast::<BufferSlot>();
        // SAFETY: all zeros is a valid slot, and the layout is the box's own.
        Some(Self::new(unsafe { Box::from_raw(NonNull::slice_from_raw_parts(block, slots).as_ptr()) }))
    }

    /// For the writer, which must leave room. Returns the number of slots in use.
    #[inline(always)]
    pub fn push(&self, words: Words) -> usize {
        let len = self.len.load(Relaxed);
        debug_assert!(len < self.slots.len(), "the writer left no room");
        let Some(BufferSlot([first, second, third, fourth])) = self.slots.get(len) else { return len };
        first.store(words[0], Relaxed);
        second.store(words[1], Relaxed);
        third.store(words[2], Relaxed);
        fourth.store(words[3], Relaxed);
        self.len.store(len + 1, Release);
        len + 1
    }

    /// For the writer.
    pub fn used(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// For the writer.
    pub fn room(&self) -> usize {
        self.slots.len() - self.used()
    }

    /// The slots written since the last call.
    pub fn take(&self, cursor: &mut Cursor) -> &[BufferSlot] {
        let len = self.len.load(Acquire);
        &self.slots[std::mem::replace(&mut cursor.0, len)..len]
    }

    /// For the writer, once it has taken everything.
    pub fn rewind(&self, cursor: &mut Cursor) {
        cursor.0 = 0;
        self.len.store(0, Relaxed);
    }
}
