//! Finds the time that a row spent inside itself, so that its total counts that time once.
//!
//! A call is *inside* another if it began later and ended sooner on the same thread. Its time is only
//! taken off when the outer call ends. So a call that is never ended takes nothing from later ones.
//!
//! Calls that run side by side, as a server's requests do, sometimes look like that by chance. But
//! sooner or later two of them *overlap*, which recursion never does, and then the row keeps its plain sum.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::memory::Budget;

/// More finished calls than this wait only if their outer calls were leaked.
const MAX_WAITING: usize = 2048;

/// A call that was inside another of its row when it began, or had one begin inside it.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Call {
    /// In ticks.
    pub start: u64,
    pub end: u64,
    pub sequence: u32,
    /// Stands for the nearest call around it, or is 0.
    pub outer: u32,
    pub ns: u64,
}

impl Call {
    fn began_after(&self, other: &Self) -> bool {
        let is_later = self.sequence.wrapping_sub(other.sequence).cast_signed() > 0;
        self.start > other.start || self.start == other.start && is_later
    }

    /// Takes in a later call. No call that is still open may have begun between the two.
    fn join(&mut self, later: &Self) {
        (self.end, self.ns) = (later.end, self.ns.saturating_add(later.ns));
    }
}

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Nesting {
    /// The finished calls that are inside no finished call, oldest first.
    waiting: Vec<Call>,
    pub recursive_ns: u64,
    pub has_overlapped: bool,
}

impl Nesting {
    /// `None` if there was no memory to remember the call.
    pub fn finish(&mut self, mut call: Call, budget: &Budget) -> Option<()> {
        if self.has_overlapped {
            return Some(());
        }
        let mut inner_ns = 0_u64;
        while let Some(inner) = self.waiting.pop_if(|inner| inner.began_after(&call)) {
            inner_ns = inner_ns.saturating_add(inner.ns);
            self.has_overlapped |= inner.end > call.end;
        }
        // Durations that the host added can exceed the call that they are in.
        self.recursive_ns = self.recursive_ns.saturating_add(inner_ns.min(call.ns));
        call.ns = call.ns.max(inner_ns);
        self.has_overlapped |= self.waiting.last().is_some_and(|earlier| earlier.end > call.start);
        if let Some(sibling) = self.waiting.last_mut().filter(|earlier| earlier.outer == call.outer) {
            // Calls that are inside none are only kept to notice an overlap, for which the last will do.
            if call.outer == 0 {
                *sibling = call
            } else {
                sibling.join(&call)
            }
            return Some(());
        }
        if self.waiting.len() == MAX_WAITING {
            let mut oldest = self.waiting[0];
            self.waiting.drain(1..MAX_WAITING / 2).for_each(|later| oldest.join(&later));
            self.waiting[0] = oldest;
        }
        budget.push(&mut self.waiting, call).map(drop)
    }

    /// What the budget has been charged for it.
    pub fn bytes(&self) -> usize {
        self.waiting.capacity() * size_of::<Call>()
    }
}
