//! Finds the calling thread's lane without a lock or a thread-local variable.
//!
//! In a shared library, a thread-local variable costs a call that may allocate, and it would need a
//! cache for each context. The thread's identity is one instruction to read, so that is hashed into a
//! small table of *shortcuts* instead. A shortcut is only a hint: the lane's own word says whose it is.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use opmeter_sys::lock::Lock;
use opmeter_sys::thread::{self, Label};

use super::token::{self, MAX_LANES};
use super::{Context, Current, Lane, Span, attention};
use crate::memory::{AtomicRef, GrowList};

const SHORTCUT_BITS: u32 = 8;

/// The lanes of a context. None is freed before the context is.
pub struct Lanes<'r> {
    /// A thread whose place here is taken tries the neighbouring place, and then the list.
    shortcuts: [AtomicRef<'r, Lane<'r>>; 1 << SHORTCUT_BITS],
    all: GrowList<Lane<'r>>,
    /// Held while a thread is given a lane. It counts the lanes.
    pub admission: Lock<u64>,
    /// Differs between contexts, so that one's token means nothing to another.
    first_sequence: u64,
}

#[inline(always)]
fn place_of(thread: usize) -> usize {
    // Stacks, and with them thread pointers, are whole pages apart.
    (((thread >> 12) as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - SHORTCUT_BITS)) as usize
}

impl<'r> Lanes<'r> {
    pub(super) fn new() -> Self {
        static CONTEXTS: AtomicU64 = AtomicU64::new(0);
        Self {
            shortcuts: [const { AtomicRef::none() }; 1 << SHORTCUT_BITS],
            all: GrowList::default(),
            admission: Lock::new(0),
            first_sequence: (1 + CONTEXTS.fetch_add(1, Relaxed) % 4096) << 34,
        }
    }

    /// Newest first.
    pub fn all(&self) -> impl Iterator<Item = &Lane<'r>> {
        self.all.iter()
    }

    pub fn of_token(&self, token: Span) -> Option<&Lane<'r>> {
        self.all().find(|lane| lane.number == token::lane_of(token))
    }

    #[inline(always)]
    fn at_shortcut(&self) -> Option<&'r Lane<'r>> {
        self.shortcuts[place_of(thread::identity())].get()
    }

    /// The calling thread's lane, if it is in its usual place and the fast path may use it.
    #[inline(always)]
    pub fn undisturbed(&self) -> Option<Current<'r>> {
        self.at_shortcut()?.if_undisturbed()
    }

    /// The calling thread's lane, if it has one.
    #[inline]
    pub fn find(&'r self) -> Option<Current<'r>> {
        self.at_shortcut().and_then(Lane::if_current).or_else(|| self.search())
    }

    /// Tells every lane whether the context has a mode set. One made later looks for itself.
    pub(super) fn tell_of_mode(&self, is_set: bool) {
        let _no_new_lanes = self.admission.lock();
        self.all().for_each(|lane| lane.set_attention(attention::MODE, is_set));
    }

    /// Also gives the lane a shortcut, if one of its two places is free.
    fn search(&'r self) -> Option<Current<'r>> {
        let place = place_of(thread::identity());
        let neighbour = self.shortcuts[place ^ 1].get().and_then(Lane::if_current);
        let found = neighbour.or_else(|| self.all().find_map(Lane::if_current))?;
        let is_free = |at: usize| {
            let owner = self.shortcuts[at].get().map_or(0, Lane::owner);
            owner == 0 || place_of(owner) | 1 != at | 1
        };
        if let Some(free) = [place, place ^ 1].into_iter().find(|&at| is_free(at)) {
            self.shortcuts[free].set(found.lane());
        }
        Some(found)
    }

    /// Gives the calling thread a vacant lane, or else a new one.
    #[cold]
    pub(super) fn admit(&'r self, context: &'r Context<'r>) -> Option<Current<'r>> {
        let mut count = self.admission.lock();
        let lane = match self.all().find(|lane| lane.owner() == 0) {
            Some(vacant) => vacant,
            None if *count == MAX_LANES => return None,
            None => {
                let lane =
                    self.all.push(Lane::new(context, *count, self.first_sequence)?, &context.budget)?;
                *count += 1;
                lane
            }
        };
        let totals = &mut *lane.lock_totals();
        totals.history.admit(Label::current(), totals.timeline.seen());
        lane.take()?;
        if let Some(hook) = context.thread_exit {
            hook.arm();
        }
        self.search()
    }
}
