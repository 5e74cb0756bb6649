//! Finds the calling thread's lane without a lock or a thread-local variable.
//!
//! In a shared library, a thread-local variable costs a call that may allocate, and it would need a
//! cache for each context. The thread's identity is one instruction to read, so that is hashed into a
//! small table of *shortcuts* instead. A shortcut is only a hint: the lane's own word says whose it is.
//!
//! Behind each shortcut is a short list of all the lanes that a thread of that hash has had. The unsafe
//! code of `lane.rs` relies on [`Lanes::find`] finding the lane of any thread that has one.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{array, ptr};

use opmeter_sys::lock::Lock;
use opmeter_sys::thread::{self, Label};

use super::lane::Size;
use super::owner::Unowned;
use super::token::{self, MAX_LANES};
use super::{Context, Current, Lane, Span, attention};
use crate::mapped::Log;
use crate::memory::{AtomicRef, GrowList};
use crate::stats::TrackLabel;

const SHORTCUT_BITS: u32 = 8;
const SHORTCUTS: usize = 1 << SHORTCUT_BITS;
/// A thread takes the shortcut from another after missing it this often. Most threads of a large pool
/// are asleep at any time, and two that are not should seldom write a line that all the others read.
const MISSES_BEFORE_TAKING: u32 = 8;

/// What changes when a thread or a track comes or goes.
#[derive(Default)]
pub struct Admission<'r> {
    lanes: u64,
    tracks: u64,
    /// By [`Size`]. Each has room for every lane.
    vacant: [Vec<&'r Lane<'r>>; 2],
    /// Says where each lane is in the live file.
    log: Option<Log>,
}

impl<'r> Admission<'r> {
    /// Starts a lane's logs, and lists it in the live file.
    fn publish(&mut self, lane: &Lane) {
        let Some(log) = &mut self.log else { return };
        let Some(place) = lane.place else { return log.file().give_up() };
        lane.lock_totals().restart_journal(&lane.context.budget);
        lane.mailbox.lock().publish_afresh();
        log.add(&place);
        log.commit();
    }

    /// For a new live file.
    pub fn publish_afresh(&mut self, lanes: &Lanes) {
        self.log.iter_mut().for_each(Log::clear);
        let mut all: Vec<&Lane> = lanes.all().collect();
        all.reverse();
        all.into_iter().for_each(|lane| self.publish(lane));
    }

    /// Offers a lane that has just been made vacant to the next thread or track.
    pub fn offer(&mut self, lane: &'r Lane<'r>) {
        self.vacant[lane.size as usize].push(lane);
    }
}

/// The lanes of a context. None is freed before the context is.
#[repr(C)]
pub struct Lanes<'r> {
    shortcuts: [AtomicRef<'r, Lane<'r>>; SHORTCUTS],
    /// By the same hash. A thread that is on a track is listed with its own lane.
    by_thread: [GrowList<&'r Lane<'r>>; SHORTCUTS],
    /// By the low bits of their numbers.
    by_number: [GrowList<&'r Lane<'r>>; SHORTCUTS],
    all: GrowList<Lane<'r>>,
    pub admission: Lock<Admission<'r>>,
    /// Differs between contexts, so that one's token means nothing to another.
    first_sequence: u64,
}

#[inline(always)]
fn place_of_this_thread() -> usize {
    // Stacks, and with them thread pointers, are whole pages apart.
    (((thread::identity() >> 12) as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - SHORTCUT_BITS)) as usize
}

impl<'r> Lanes<'r> {
    pub(super) fn new(log: Option<Log>) -> Self {
        static CONTEXTS: AtomicU64 = AtomicU64::new(0);
        Self {
            shortcuts: [const { AtomicRef::none() }; SHORTCUTS],
            by_thread: array::from_fn(|_| GrowList::default()),
            by_number: array::from_fn(|_| GrowList::default()),
            all: GrowList::default(),
            admission: Lock::new(Admission { log, ..Admission::default() }),
            first_sequence: (1 + CONTEXTS.fetch_add(1, Relaxed) % 4096) << 34,
        }
    }

    /// Newest first.
    pub fn all(&self) -> impl Iterator<Item = &Lane<'r>> {
        self.all.iter()
    }

    /// The lane of a span or a track.
    pub fn of_token(&self, token: Span) -> Option<&'r Lane<'r>> {
        let number = token::lane_of(token);
        self.by_number[number as usize % SHORTCUTS].iter().copied().find(|lane| lane.number == number)
    }

    #[inline(always)]
    fn at_shortcut(&self) -> Option<&'r Lane<'r>> {
        self.shortcuts[place_of_this_thread()].get()
    }

    /// The calling thread's lane, if it has the shortcut and the fast path may use it.
    #[inline(always)]
    pub fn undisturbed(&self) -> Option<Current<'r>> {
        self.at_shortcut()?.if_undisturbed()
    }

    /// As [`Self::undisturbed`], whatever the context's mode.
    #[inline(always)]
    pub fn unasked(&self) -> Option<Current<'r>> {
        self.at_shortcut()?.if_unasked()
    }

    /// The calling thread's lane or, while it is on a track, the track's.
    #[inline]
    pub fn find(&self) -> Option<Current<'r>> {
        self.at_shortcut().and_then(Lane::if_current).or_else(|| self.search())
    }

    /// Tells every lane whether the context has a mode set. One made later looks for itself.
    pub(super) fn tell_of_mode(&self, is_set: bool) {
        let _no_new_lanes = self.admission.lock();
        self.all().for_each(|lane| lane.set_attention(attention::MODE, is_set));
    }

    fn search(&self) -> Option<Current<'r>> {
        let mut listed = self.by_thread[place_of_this_thread()].iter();
        let found = listed.find_map(|lane| lane.if_current().or_else(|| lane.partner.get()?.if_current()))?;
        found.misses.set(found.misses.get() + 1);
        if found.misses.get() >= MISSES_BEFORE_TAKING {
            self.take_shortcut(found);
        }
        Some(found)
    }

    pub fn take_shortcut(&self, lane: Current<'r>) {
        lane.misses.set(0);
        self.shortcuts[place_of_this_thread()].set(lane.lane());
    }

    /// The lane that [`Admission::vacant`] offers next, which is made if there is none.
    fn vacant(
        &'r self,
        context: &'r Context<'r>,
        size: Size,
        admission: &mut Admission<'r>,
    ) -> Option<&'r Lane<'r>> {
        let (budget, vacant) = (&context.budget, &mut admission.vacant[size as usize]);
        if vacant.is_empty() {
            let number = Some(admission.lanes).filter(|&number| number < MAX_LANES)?;
            budget.reserve(vacant, number as usize + 1)?;
            let lane = self.all.push(Lane::new(context, size, number, self.first_sequence)?, budget)?;
            admission.lanes += 1;
            self.by_number[number as usize % SHORTCUTS].push(lane, budget)?;
            vacant.push(lane);
            admission.publish(lane);
        }
        admission.vacant[size as usize].last().copied()
    }

    /// Gives the calling thread a lane.
    #[cold]
    pub(super) fn admit(&'r self, context: &'r Context<'r>) -> Option<Current<'r>> {
        let admission = &mut *self.admission.lock();
        let (lane, listed) =
            (self.vacant(context, Size::Full, admission)?, &self.by_thread[place_of_this_thread()]);
        if !listed.iter().any(|&other| ptr::eq(other, lane)) {
            listed.push(lane, &context.budget)?;
        }
        let current = lane.take(Unowned::Vacant)?;
        admission.vacant[Size::Full as usize].pop();
        lane.welcome(Label::current(), None);
        if let Some(hook) = context.thread_exit {
            hook.arm();
        }
        self.take_shortcut(current);
        Some(current)
    }

    /// Gives a new track a lane, and returns that with the track's id. The caller has to open it.
    pub fn admit_track(
        &'r self,
        context: &'r Context<'r>,
        name: &[u8],
        device: u32,
    ) -> Option<(&'r Lane<'r>, u64)> {
        // A device has a few streams that last, where a host may have a track for each request.
        let size = if device == 0 { Size::Small } else { Size::Full };
        let admission = &mut *self.admission.lock();
        let lane = self.vacant(context, size, admission)?;
        admission.vacant[size as usize].pop();
        admission.tracks += 1;
        lane.welcome(Label::default(), Some(TrackLabel::new(admission.tracks, device, name)));
        Some((lane, token::token(self.first_sequence + admission.tracks, lane.number)))
    }
}
