//! Copies logs out of a live file, whose host may be writing, dead, or not opmeter at all.
//!
//! It only ever loads words, so the host cannot tell that it is there.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, fence};

use borsh::BorshDeserialize;
use opmeter_model::{Error, Result};
use opmeter_sys::checksum::add_up;

use super::log::{HEAD_WORDS, chunk_size, state, state_of};

#[cold]
pub fn damaged(cause: &str) -> Error {
    Error::InvalidData(format!("the live file is damaged: {cause}"))
}

/// All of a live file.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    pub all: &'a [AtomicU64],
    pub checks_sums: bool,
}

/// How far a log had got at one moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    head: u64,
    generation: u64,
    /// The last generation's, and this one's.
    states: [u64; 2],
}

impl<'a> Words<'a> {
    /// `count` words, from an offset in bytes.
    pub fn at(self, offset: u64, count: u64) -> Result<&'a [AtomicU64]> {
        let words = || self.all.get(usize::try_from(offset / 8).ok()?..)?.get(..usize::try_from(count).ok()?);
        words().ok_or_else(|| damaged("it is cut short, or points past its end"))
    }

    /// An acquiring load, in the only form that read-only memory allows.
    pub fn load(word: &AtomicU64) -> u64 {
        let value = word.load(Relaxed);
        fence(Acquire);
        value
    }

    pub fn mark(self, head: u64) -> Result<Mark> {
        let words = self.at(head, HEAD_WORDS as u64)?;
        let generation = Self::load(&words[0]);
        let [this, last] = [generation, !generation].map(|it| Self::load(&words[state_of(it)]));
        Ok(Mark { head, generation, states: [last, this] })
    }

    /// The items of the last generation and of this one, up to the mark. It fails if the host overtakes it.
    pub fn copy(self, Mark { head, generation, states }: Mark) -> Result<Items> {
        let (head, mut bytes) = (self.at(head, HEAD_WORDS as u64)?, Vec::new());
        let sizes = states.map(|state| (state >> 32) as usize * 8);
        self.at(0, (sizes[0] + sizes[1]) as u64 / 8)?;
        bytes.try_reserve_exact(sizes[0] + sizes[1]).map_err(|_| Error::NoMemory)?;
        for (newness, side) in [!generation, generation].into_iter().enumerate() {
            let (start, end) = (bytes.len(), bytes.len() + sizes[newness]);
            let (mut offset, mut position) = (Self::load(&head[state_of(side) + 1]), 0);
            while bytes.len() < end {
                let count = (chunk_size(position) - 8).min(end - bytes.len()) / 8;
                let chunk = self.at(offset, 1 + count as u64)?;
                bytes.extend(chunk[1..].iter().flat_map(|word| word.load(Relaxed).to_le_bytes()));
                (offset, position) = (chunk[0].load(Relaxed), position + 1);
            }
            fence(Acquire);
            if Self::load(&head[0]).wrapping_sub(generation) > newness as u64 {
                return Err(Error::InvalidData(
                    "the host writes its live file faster than it can be read".into(),
                ));
            }
            if self.checks_sums && state(sizes[newness], add_up(0, &bytes[start..])) != states[newness] {
                return Err(damaged("a checksum does not match"));
            }
        }
        Ok(Items(bytes))
    }
}

/// A copy of a log.
pub struct Items(Vec<u8>);

impl Items {
    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn parse<T: BorshDeserialize>(&self) -> Result<Vec<T>> {
        let (mut rest, mut items) = (self.0.as_slice(), Vec::new());
        while !rest.is_empty() {
            items.push(T::deserialize(&mut rest).map_err(|_| damaged("an item makes no sense"))?);
            rest = &rest[rest.len() % 8..];
        }
        Ok(items)
    }
}
