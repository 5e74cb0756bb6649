//! Finds the calling thread's lane without a lock or a thread-local variable.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crate::lock::Lock;
use crate::process;
use crate::thread::lane::{Current, LANE_BITS, Lane};
use crate::thread::owner::attention;
use crate::{Recorder, Span};
use opmeter_model::Loss;
use opmeter_sys::thread::{self, Label};

const SHORTCUT_BITS: u32 = 8;
/// One fewer than the tokens allow, so that a token's low 32 bits are never all ones.
const MAX_LANES: u64 = (1 << LANE_BITS) - 1;

/// A list that only grows, until the recorder is dropped.
pub struct Lanes {
    /// By a hash of the owner. A thread whose place is taken tries its neighbour, then the list.
    shortcuts: [AtomicPtr<Lane>; 1 << SHORTCUT_BITS],
    newest: AtomicPtr<Lane>,
    /// Held to give a thread a lane. Counts the lanes.
    pub admission: Lock<u64>,
    /// Differs between contexts, so that one's token means nothing to another.
    first_sequence: u64,
}

#[inline(always)]
fn place_of(thread: usize) -> usize {
    // Stacks, and with them thread pointers, are whole pages apart.
    (((thread >> 12) as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - SHORTCUT_BITS)) as usize
}

impl Lanes {
    pub fn new() -> Self {
        static CONTEXTS: AtomicU64 = AtomicU64::new(0);
        Self {
            shortcuts: [const { AtomicPtr::new(ptr::null_mut()) }; 1 << SHORTCUT_BITS],
            newest: AtomicPtr::default(),
            admission: Lock::new(0),
            first_sequence: (1 + CONTEXTS.fetch_add(1, Relaxed) % 4096) << 34,
        }
    }

    #[inline(always)]
    fn follow(&self, link: &AtomicPtr<Lane>) -> Option<&Lane> {
        // SAFETY: a link is null or points to a lane, and lanes last as long as `self`.
        unsafe { link.load(Acquire).as_ref() }
    }

    pub fn all(&self) -> impl Iterator<Item = &Lane> {
        std::iter::successors(self.follow(&self.newest), |lane| self.follow(&lane.next))
    }

    pub fn of_token(&self, token: Span) -> Option<&Lane> {
        self.all().find(|lane| lane.number == token % (1 << LANE_BITS))
    }

    #[inline(always)]
    fn at_shortcut(&self) -> Option<&Lane> {
        self.follow(&self.shortcuts[place_of(thread::identity())])
    }

    /// The calling thread's lane, if it is in its usual place and the fast path may use it.
    #[inline(always)]
    pub fn undisturbed(&self) -> Option<Current<'_>> {
        self.at_shortcut()?.if_undisturbed()
    }

    /// The calling thread's lane, if it has one.
    #[inline]
    pub fn find(&self) -> Option<Current<'_>> {
        self.at_shortcut().and_then(Lane::if_current).or_else(|| self.search())
    }

    /// Tells every lane whether the recorder has a mode set. One made later looks for itself.
    pub fn tell_of_mode(&self, is_set: bool) {
        let _no_new_lanes = self.admission.lock();
        self.all().for_each(|lane| lane.owner.set(attention::MODE, is_set));
    }

    fn search(&self) -> Option<Current<'_>> {
        let place = place_of(thread::identity());
        let neighbour = self.follow(&self.shortcuts[place ^ 1]).and_then(Lane::if_current);
        let found = neighbour.or_else(|| self.all().find_map(Lane::if_current))?;
        let is_free = |at: usize| {
            let owner = self.follow(&self.shortcuts[at]).map_or(0, |lane| lane.owner.thread());
            owner == 0 || place_of(owner) | 1 != at | 1
        };
        if let Some(free) = [place, place ^ 1].into_iter().find(|&at| is_free(at)) {
            self.shortcuts[free].store(ptr::from_ref(found.lane()).cast_mut(), Release);
        }
        Some(found)
    }

    #[cold]
    fn admit(&self, recorder: &Recorder) -> Option<Current<'_>> {
        let mut count = self.admission.lock();
        let lane = match self.all().find(|lane| lane.owner.thread() == 0) {
            Some(vacant) => vacant,
            None if *count == MAX_LANES => return None,
            None => {
                let lane = Lane::new(recorder, *count, self.first_sequence)?;
                lane.next.store(self.newest.load(Relaxed), Relaxed);
                self.newest.store(Box::into_raw(lane), Release);
                *count += 1;
                self.follow(&self.newest)?
            }
        };
        let totals = &mut *lane.lock_totals();
        totals.tenants.admit(Label::current(), totals.timeline.seen());
        lane.owner.take(thread::identity());
        process::watch_for_thread_exit();
        self.search()
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        let mut link = *self.newest.get_mut();
        while !link.is_null() {
            // SAFETY: each lane came from `Box::into_raw`, and is in the list once.
            link = unsafe { Box::from_raw(link) }.next.into_inner();
        }
    }
}

impl Recorder {
    /// The calling thread's lane. Without the memory for one, the caller's event is counted as lost.
    #[inline]
    pub fn current(&self) -> Option<Current<'_>> {
        let lane = self.lanes.find().or_else(|| self.lanes.admit(self));
        if lane.is_none() {
            self.count(Loss::OutOfMemory);
        }
        lane
    }
}
