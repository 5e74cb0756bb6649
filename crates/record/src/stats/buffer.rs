//! The records that a thread has written and nobody has folded yet.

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

/// One writer appends without a lock. Whoever holds the [`Cursor`] reads. Only the writer rewinds,
/// with the cursor in hand, so a published slot never changes under a reader.
///
/// Rewinding rather than wrapping keeps the writer in a few cache-resident slots. It only reaches
/// the rest while a snapshot has the cursor.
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

    /// For the writer, which must leave room. Returns the number of slots in use.
    #[inline(always)]
    pub fn push(&self, words: Words) -> usize {
        let len = self.len.load(Relaxed);
        let slots = &*self.slots;
        if len >= slots.len() {
            return len;
        }
        let BufferSlot([first, second, third, fourth]) = &slots[len];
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
