//! The context's own copy of each name, under a number.

use std::borrow::Borrow;

use super::{Interner, Terminated};
use crate::memory::{Arena, Budget};

/// The empty name, which is also the model of a host that names none.
pub const NO_NAME: u32 = 0;
/// The name of the nodes that stand in for callers that the call tree has no room for.
pub const OTHER_CALLERS: u32 = 1;

/// The name of the rows that take what the budget has no room for.
pub const OVERFLOW: &[u8] = b"(overflow)";

/// Names share blocks of this many bytes. One that would take much of a block gets its own.
const BLOCK_SIZE: usize = 1024;

struct Name<'r>(Terminated<'r>);

impl Borrow<[u8]> for Name<'_> {
    fn borrow(&self) -> &[u8] {
        self.0.bytes()
    }
}

pub struct Names<'r> {
    numbers: Interner<Name<'r>>,
    /// What is left of the newest block.
    free: &'r mut [u8],
}

impl<'r> Names<'r> {
    pub fn new(budget: &Budget) -> Option<Self> {
        let mut numbers = Interner::default();
        for name in [c"", c"(other callers)"] {
            numbers.intern_with(name.to_bytes(), budget, || Some(Name(name.into())))?;
        }
        Some(Self { numbers, free: &mut [] })
    }

    pub fn intern(&mut self, name: &[u8], arena: &'r Arena, budget: &Budget) -> Option<u32> {
        self.numbers.intern_with(name, budget, || {
            // Aligned, a short name lies in one cache line, which makes comparing it faster.
            let size = (name.len() + 1).next_multiple_of(16);
            if size > BLOCK_SIZE / 4 {
                return Some(Name(Terminated::copy(name, arena.filled(size, budget, || 0)?)));
            }
            if size > self.free.len() {
                self.free = arena.filled(BLOCK_SIZE, budget, || 0)?;
            }
            Some(Name(Terminated::copy(name, self.free.split_off_mut(..size)?)))
        })
    }

    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.numbers.find(name)
    }

    pub fn get(&self, number: u32) -> Terminated<'r> {
        self.numbers.get(number).0
    }

    /// In the order of their numbers.
    pub fn all(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.numbers.values().iter().map(Borrow::borrow)
    }
}
