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
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use borsh::BorshSerialize;
use opmeter_sys::checksum::add_up;
use opmeter_sys::shared_file::Block;

use super::LiveFile;

pub(super) const HEAD_WORDS: usize = 5;
/// Only a run of records, or a name, is longer than this.
const LONG: usize = 256;

/// The position in the head of a generation's state. The offset of its first chunk comes next.
pub(super) fn state_of(generation: u64) -> usize {
    1 + 2 * (generation % 2) as usize
}

/// With its link. Most logs stay short, and there may be thousands.
pub(super) fn chunk_size(position: usize) -> usize {
    1024 << position.min(6)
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
    start: Option<NonNull<u8>>,
    /// The bytes of items in the chunks before that.
    earlier_bytes: usize,
}

// SAFETY: `start` is only followed by the log that it is in, through `&mut`.
unsafe impl Send for Place {}

pub struct Log {
    file: Arc<LiveFile>,
    head: Block,
    chains: [Vec<Block>; 2],
    generation: u64,
    end: Place,
    /// The end of what is in `sum`.
    summed: Place,

    sum: u64,
    /// For [`Self::update`]: the size of the last whole copy.
    whole_bytes: usize,
}

impl Log {
    pub fn new(file: &Arc<LiveFile>) -> Option<Self> {
        Some(Self::at(file, file.allocate(8 * HEAD_WORDS)?))
    }

    /// One of the logs that the header has room for. There must only be one of each.
    pub fn in_header(file: &Arc<LiveFile>, position: usize) -> Self {
        let start = NonNull::from(&file.header()[position..][..HEAD_WORDS]).cast();
        Self::at(file, Block { start, offset: 8 * position as u64, ..file.header_block() })
    }

    fn at(file: &Arc<LiveFile>, head: Block) -> Self {
        let (chains, end, summed) = Default::default();
        Self { file: Arc::clone(file), head, chains, generation: 0, end, summed, sum: 0, whole_bytes: 0 }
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
        self.end.earlier_bytes + self.end.used.saturating_sub(8)
    }

    /// About where the next item goes. Only for a prefetch.
    pub fn end_address(&self) -> *const u8 {
        self.end.start.map_or(std::ptr::null(), |chunk| chunk.as_ptr().wrapping_add(self.end.used))
    }

    /// How long a generation can be without making the file grow much, or past what a small machine has.
    pub fn affordable_bytes(&self, wanted: usize) -> usize {
        let chunks = self.chains[0].len().min(self.chains[1].len());
        if self.file.is_roomy() { wanted } else { wanted.min(chunks.saturating_sub(6) * chunk_size(chunks)) }
    }

    /// An item that does not fit ends the whole file.
    #[inline]
    pub fn add(&mut self, item: &impl BorshSerialize) {
        let mut write = || {
            item.serialize(self)?;
            self.write_all(&[0; 8][..self.end.used.wrapping_neg() % 8])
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
        self.catch_up_with_sum();
        self.head()[state_of(self.generation)].store(state(self.bytes(), self.sum), Release);
    }

    fn catch_up_with_sum(&mut self) {
        let (from, to, mut sum) = (self.summed, self.end, self.sum);
        for count in from.chunks.max(1)..=to.chunks {
            let chunk = self.chunk(count - 1);
            let (start, end) = (
                if count == from.chunks { from.used } else { 8 },
                if count == to.chunks { to.used } else { chunk.len() },
            );
            sum = add_up(sum, &chunk[start..end]);
        }
        (self.summed, self.sum) = (to, sum);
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
        (self.end, self.summed, self.sum) = Default::default();
    }

    /// For a new file.
    pub fn clear(&mut self) {
        self.next_generation();
        self.next_generation();
    }

    /// For a log of some state: adds a `change`. Once changes outweigh the state, it adds the `whole` state
    /// instead, which keeps the log's size and the cost of a change in proportion.
    pub fn update(&mut self, change: impl FnOnce(&mut Self), whole: impl FnOnce(&mut Self)) {
        if self.bytes() > 2 * self.whole_bytes + 4096 {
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
            self.whole_bytes = self.bytes();
        }
    }

    #[inline(never)]
    fn write_in_pieces(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.write(bytes)?..];
        }
        Ok(())
    }

    #[cold]
    fn enter_next_chunk(&mut self) -> Option<()> {
        let (position, chain) = (self.end.chunks, &mut self.chains[(self.generation % 2) as usize]);
        if position == chain.len() {
            chain.try_reserve(1).ok()?;
            chain.push(self.file.allocate(chunk_size(position))?);
        }
        let Block { offset, size, start } = chain[position];
        match position.checked_sub(1) {
            Some(previous) => self.chunk(previous)[..8].copy_from_slice(&offset.to_le_bytes()),
            None => self.head()[state_of(self.generation) + 1].store(offset, Relaxed),
        }
        self.end =
            Place { chunks: position + 1, used: 8, size, start: Some(start), earlier_bytes: self.bytes() };
        Some(())
    }
}

impl Write for Log {
    #[inline(never)]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.end.used == self.end.size {
            self.enter_next_chunk().ok_or(io::ErrorKind::StorageFull)?;
        }
        let Place { chunks, used, size, .. } = self.end;
        let bytes = &bytes[..bytes.len().min(size - used)];
        // Records are added up where they are in cache, which their copy may not be.
        let is_summed_here = bytes.len() > LONG && (used | bytes.len()).is_multiple_of(8);
        if is_summed_here {
            self.catch_up_with_sum();
            self.sum = add_up(self.sum, bytes);
        }
        self.chunk(chunks - 1)[used..][..bytes.len()].copy_from_slice(bytes);
        self.end.used += bytes.len();
        if is_summed_here {
            self.summed = self.end;
        }
        Ok(bytes.len())
    }

    /// An item is written a field at a time, and this makes each a comparison and a store.
    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Place { start: Some(chunk), used, size, .. } = self.end else {
            return self.write_in_pieces(bytes);
        };
        if bytes.len() > LONG || bytes.len() > size - used {
            return self.write_in_pieces(bytes);
        }
        // SAFETY: the chunk has that much room, and nothing else in the process has it.
        unsafe { chunk.add(used).as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.end.used = used + bytes.len();
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
