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
//!
//! The reader of a live file cannot see `len`. It goes by each slot's last word, which is written last.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::memory::sync::Ordering::{Acquire, Relaxed, Release};
use crate::memory::sync::{AtomicU16, AtomicU32, AtomicU64};

pub type Words = [u64; 4];

/// The last word is stored inverted, so that a slot in use never ends in 0.
#[derive(Default)]
#[repr(transparent)]
pub struct BufferSlot([AtomicU64; 4]);

impl BufferSlot {
    #[inline(always)]
    pub fn read(&self) -> Words {
        [self.0[0].load(Relaxed), self.0[1].load(Relaxed), self.0[2].load(Relaxed), !self.0[3].load(Relaxed)]
    }

    /// Only for slots that [`Buffer::take`] gave, while the caller has the cursor.
    #[allow(unsafe_code)]
    pub(super) fn bytes_of(slots: &[Self]) -> &[u8] {
        // SAFETY: a slot is four plain words, and the writer leaves these alone until it has the cursor.
        unsafe { std::slice::from_raw_parts(slots.as_ptr().cast(), size_of_val(slots)) }
    }

    /// The slots up to the first that is not in use.
    pub fn from_bytes(bytes: &[u8]) -> Vec<Self> {
        let slots = bytes.as_chunks().0.as_chunks::<4>().0.iter().take_while(|words| words[3] != [0; 8]);
        slots.map(|words| Self(words.map(|word| AtomicU64::new(u64::from_le_bytes(word))))).collect()
    }
}

pub struct Buffer<'r> {
    len: AtomicU16,
    /// The length at which a fold is due.
    fold_at: AtomicU16,
    /// How far from each slot its copy in the live file will be, as a signed number of bytes.
    to_copy: AtomicU32,
    slots: &'r [BufferSlot],
}

/// How far the slots have been read.
#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Cursor(usize);

impl Cursor {
    pub fn rest_of<'a>(&self, slots: &'a [BufferSlot]) -> &'a [BufferSlot] {
        slots.get(self.0..).unwrap_or_default()
    }
}

impl<'r> Buffer<'r> {
    pub fn new(slots: &'r [BufferSlot], fold_at: usize) -> Self {
        assert!(slots.len() <= u16::MAX.into());
        Self {
            len: AtomicU16::new(0),
            fold_at: AtomicU16::new(fold_at as u16),
            to_copy: AtomicU32::new(0),
            slots,
        }
    }

    /// For the writer, which must leave room. Returns the number of slots in use.
    #[inline(always)]
    pub fn push(&self, words: Words) -> usize {
        let len = self.used();
        debug_assert!(len < self.slots.len(), "the writer left no room");
        let Some(slot @ BufferSlot([first, second, third, fourth])) = self.slots.get(len) else { return len };
        let to_copy = self.to_copy.load(Relaxed).cast_signed() as isize;
        opmeter_sys::prefetch_for_later(std::ptr::from_ref(slot).wrapping_byte_offset(to_copy));
        first.store(words[0], Relaxed);
        second.store(words[1], Relaxed);
        third.store(words[2], Relaxed);
        fourth.store(!words[3], Release);
        self.len.store(len as u16 + 1, Release);
        len + 1
    }

    /// For the writer.
    #[inline(always)]
    pub fn used(&self) -> usize {
        self.len.load(Relaxed) as usize
    }

    /// For the writer.
    #[inline(always)]
    pub fn fold_at(&self) -> usize {
        self.fold_at.load(Relaxed).into()
    }

    /// For the writer.
    pub fn set_fold_at(&self, len: usize) {
        self.fold_at.store(len as u16, Relaxed);
    }

    pub fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// For the writer.
    pub fn room(&self) -> usize {
        self.slots.len() - self.used()
    }

    /// The slots written since the last call.
    pub fn take(&self, cursor: &mut Cursor) -> &[BufferSlot] {
        let len = self.len.load(Acquire) as usize;
        &self.slots[std::mem::replace(&mut cursor.0, len)..len]
    }

    /// Has each push start to load the memory that its record will be copied to, while the processor waits
    /// for the counter. At the fold, that would cost 1 ns an event.
    pub fn expect_copy_at(&self, address: usize) {
        let distance = address.wrapping_sub(self.slots.as_ptr().addr()).cast_signed();
        self.to_copy.store(i32::try_from(distance).unwrap_or(0).cast_unsigned(), Relaxed);
    }

    /// For the writer, before it rewinds a buffer in a live file.
    pub fn mark_unused(&self) {
        self.slots[..self.used()].iter().for_each(|slot| slot.0[3].store(0, Relaxed));
    }

    /// For the writer, once it has taken everything.
    pub fn rewind(&self, cursor: &mut Cursor) {
        cursor.0 = 0;
        self.len.store(0, Relaxed);
    }
}
