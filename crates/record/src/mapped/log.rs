//! A log: items in the live file, which one writer appends and which are whole whenever it dies.
//!
//! ```text
//!   head │ generation │ state 0 │ first 0 │ state 1 │ first 1 │
//!                                    │                   └─▶ │next│ items │ ─▶ │next│ items ... │
//!                                    └─▶ │next│ items ...
//! ```
//!
//! Items go in a chain of *chunks*, and count from the *commit* that stores their length and checksum in
//! the *state*, which is one word. A log has two chains, and each *generation* takes the one that the last
//! did not. So the space is used again, while a reader still has the last generation and this one.
#![allow(unsafe_code)]

use std::io::{self, Write};
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use borsh::BorshSerialize;
use opmeter_sys::shared_file::Block;

use super::LiveFile;

pub(super) const HEAD_WORDS: usize = 5;

/// The position in the head of a generation's state. The offset of its first chunk comes next.
pub(super) fn state_of(generation: u64) -> usize {
    1 + 2 * (generation % 2) as usize
}

/// With its link. Most logs stay short, and there may be thousands.
pub(super) fn chunk_size(position: usize) -> usize {
    1024 << position.min(6)
}

/// A sum of words, since a CRC would add a tenth to the cost of an event.
pub(super) fn add_up(sum: u64, bytes: &[u8]) -> u64 {
    bytes.as_chunks().0.iter().fold(sum, |sum, &word| sum.wrapping_add(u64::from_le_bytes(word)))
}

pub(super) fn state(bytes: usize, sum: u64) -> u64 {
    (bytes as u64 / 8) << 32 | u64::from((sum ^ sum >> 32) as u32)
}

/// A place in the present chain.
#[derive(Clone, Copy, Default)]
struct Place {
    /// How many chunks have been entered.
    chunks: usize,
    /// The part of the last one that is before it, and the chunk's size.
    used: usize,
    size: usize,
}

pub struct Log {
    file: Arc<LiveFile>,
    head: Block,
    chains: [Vec<Block>; 2],
    generation: u64,
    end: Place,
    committed: Place,
    bytes: usize,
    sum: u64,
    /// For [`Self::update`]: the size of the last whole copy.
    whole_bytes: usize,
}

impl Log {
    pub fn new(file: &Arc<LiveFile>) -> Option<Self> {
        Some(Self::at(file, file.allocate(8 * HEAD_WORDS, false)?))
    }

    /// One of the logs that the header has room for. There must only be one of each.
    pub fn in_header(file: &Arc<LiveFile>, position: usize) -> Self {
        let start = std::ptr::NonNull::from(&file.header()[position..][..HEAD_WORDS]).cast();
        Self::at(file, Block { start, offset: 8 * position as u64, ..file.header_block() })
    }

    fn at(file: &Arc<LiveFile>, head: Block) -> Self {
        let (chains, end, committed) = Default::default();
        Self {
            file: Arc::clone(file),
            head,
            chains,
            generation: 0,
            end,
            committed,
            bytes: 0,
            sum: 0,
            whole_bytes: 0,
        }
    }

    fn head(&self) -> &[AtomicU64; HEAD_WORDS] {
        // SAFETY: the head is in the file, which this keeps alive, and is only ever used as atomics.
        unsafe { self.head.start.cast().as_ref() }
    }

    fn chunk(&mut self, position: usize) -> &mut [u8] {
        let block = self.chains[(self.generation % 2) as usize][position];
        // SAFETY: the block is in the file, which this keeps alive, and nothing else in the process has it.
        unsafe { slice::from_raw_parts_mut(block.start.as_ptr(), block.size) }
    }

    pub fn file(&self) -> &LiveFile {
        &self.file
    }

    /// Where a reader finds it.
    pub fn offset(&self) -> u64 {
        self.head.offset
    }

    /// Of this generation.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// An item that does not fit ends the whole file.
    #[inline]
    pub fn add(&mut self, item: &impl BorshSerialize) {
        let mut write = || {
            item.serialize(self)?;
            self.write_all(&[0; 8][..self.bytes.wrapping_neg() % 8])
        };
        if write().is_err() {
            self.file.give_up();
        }
    }

    /// Lets readers see all that has been added.
    pub fn commit(&mut self) {
        if !self.file.is_kept() {
            return;
        }
        let (from, to, mut sum) = (self.committed, self.end, self.sum);
        for count in from.chunks.max(1)..=to.chunks {
            let chunk = self.chunk(count - 1);
            let (start, end) = (
                if count == from.chunks { from.used } else { 8 },
                if count == to.chunks { to.used } else { chunk.len() },
            );
            sum = add_up(sum, &chunk[start..end]);
        }
        (self.committed, self.sum) = (to, sum);
        self.head()[state_of(self.generation)].store(state(self.bytes, sum), Release);
    }

    /// Gives up the generation before this one, which must not be needed any more.
    pub fn next_generation(&mut self) {
        if !self.file.is_kept() {
            return;
        }
        self.generation += 1;
        self.head()[state_of(self.generation)].store(0, Relaxed);
        self.head()[0].store(self.generation, Release);
        // A reader that sees any of the new items sees the new generation too.
        fence(Release);
        (self.end, self.committed, self.bytes, self.sum) = Default::default();
    }

    /// For a new file.
    pub fn clear(&mut self) {
        self.next_generation();
        self.next_generation();
    }

    /// For a log of some state: adds a `change`. Once changes outweigh the state, it adds the `whole` state
    /// instead, which keeps the log's size and the cost of a change in proportion.
    pub fn update(&mut self, change: impl FnOnce(&mut Self), whole: impl FnOnce(&mut Self)) {
        if self.bytes > 2 * self.whole_bytes + 4096 {
            return self.replace(whole);
        }
        if self.file.is_kept() {
            change(self);
            self.commit();
        }
    }

    /// Starts a generation with the `whole` state, in one commit.
    pub fn replace(&mut self, whole: impl FnOnce(&mut Self)) {
        if self.file.is_kept() {
            self.next_generation();
            whole(self);
            self.commit();
            self.whole_bytes = self.bytes;
        }
    }

    #[cold]
    fn enter_next_chunk(&mut self) -> Option<()> {
        let (position, chain) = (self.end.chunks, &mut self.chains[(self.generation % 2) as usize]);
        if position == chain.len() {
            chain.try_reserve(1).ok()?;
            chain.push(self.file.allocate(chunk_size(position), false)?);
        }
        let Block { offset, size, .. } = chain[position];
        match position.checked_sub(1) {
            Some(previous) => self.chunk(previous)[..8].copy_from_slice(&offset.to_le_bytes()),
            None => self.head()[state_of(self.generation) + 1].store(offset, Relaxed),
        }
        self.end = Place { chunks: position + 1, used: 8, size };
        Some(())
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.end.used == self.end.size {
            self.enter_next_chunk().ok_or(io::ErrorKind::StorageFull)?;
        }
        let Place { chunks, used, size } = self.end;
        let count = bytes.len().min(size - used);
        self.chunk(chunks - 1)[used..][..count].copy_from_slice(&bytes[..count]);
        (self.end.used, self.bytes) = (used + count, self.bytes + count);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
