//! A lane is the state of one thread in one context. A thread that exits leaves its lane to the next.
//! A track has a lane too, which is owned by the thread that is on the track.
//!
//! # Who may touch what
//!
//! | Part | The owner | Other threads |
//! | --- | --- | --- |
//! | [`Local`]: stack, cache, adapters' state | freely | never |
//! | frames of open spans | writes without a lock | read under the mailbox lock |
//! | `buffer` of records | appends without a lock | read under the totals lock |
//! | `totals` | folds into them under their lock | the same, for a snapshot |
//! | `mailbox` | under its lock | under its lock |
//!
//! The compiler enforces the first row. `Local` is private to this file, and the only way to it is a
//! [`Current`]: the proof, made by comparing thread identities, that the calling thread owns the lane.
//! A `Current` cannot leave its thread, and neither can anything that it lends. The only ways to end
//! ownership are the `unsafe` functions here.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::{Cell, RefCell, UnsafeCell};
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{mem, slice};

use opmeter_sys::clock::monotonic_ns;
use opmeter_sys::lock::{Guard, Lock};
use opmeter_sys::thread::{self, Label};

use super::cache::Cache;
use super::handles::Handles;
use super::owner::{Owner, Unowned};
use super::stack::Stack;
use super::{Context, FOLD_AT, LanePlace, Mailbox, Memo, Span, attention, token};
use crate::identity::Scope;
use crate::listeners::{Reader, Subscription};
use crate::mapped::Log;
use crate::memory::AtomicRef;
use crate::shared::Shared;
use crate::stats::{
    Buffer, BufferSlot, Journaling, Occupant, RunId, Timeline, TimelineEntry, TimelineMode, Totals,
    TrackLabel,
};

/// The most that a thread can run ahead of a snapshot that is copying its totals.
const MOST_BUFFER_SLOTS: usize = 8192;
const DEFAULT_TIMELINE: usize = 16_384;
const SMALL_TIMELINE: usize = 1024;
/// The events that a thread remembers for its slowest runs, however few its timeline shows.
const RECENT_EVENTS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Full,
    /// For the tracks of the host, of which there may be thousands.
    Small,
}

#[repr(C, align(64))]
pub struct Lane<'r> {
    // Other threads read this cache line to find their own lanes, so the event path never writes it.
    owner: Owner,
    pub context: &'r Context<'r>,
    pub number: u64,
    /// Spans with smaller tokens began before the last reset.
    pub reset_at: AtomicU64,
    /// The track that it is, or 0 for a thread's lane.
    pub track: AtomicU64,
    /// While a thread is on a track, its own lane and the track's point to each other.
    pub partner: AtomicRef<'r, Lane<'r>>,
    /// The number of the name of a track's device.
    pub device: AtomicU32,
    pub size: Size,
    _rest_of_line: u64,

    // All else that the fast path needs is in the next line.
    pub buffer: Buffer<'r>,
    next_token: AtomicU64,
    local: UnsafeCell<Local<'r>>,

    /// The run whose events the fold will be adding up once it has seen all that is in the buffer.
    present_run: AtomicU32,

    pub handles: Handles,
    /// Counts the spans on other threads that have named one of this lane's as their parent.
    pub children_elsewhere: AtomicU32,
    /// `None` unless it is in the live file.
    pub place: Option<LanePlace>,

    /// Use [`Self::lock_totals`], unless a reset that was put off should stay so.
    pub totals: Lock<Totals>,
    pub mailbox: Lock<Mailbox<'r>>,
}

/// The part of a lane that is for its owner alone. It passes from thread to thread as a whole, so
/// nothing in it may share unsynchronized state with anything outside, as an `Rc` would.
#[repr(C)]
pub struct Local<'r> {
    pub stack: Stack<'r>,
    pub cache: Cache<'r>,
    /// An event's run order is its sequence number less this. An event that is not a step moves it up.
    pub order_origin: Cell<u32>,
    /// How many events unsampled runs have left out since the last run ended.
    pub skipped: Cell<u32>,
    /// The state of the random numbers by which runs are sampled.
    pub dice: Cell<u64>,
    pub listeners: Reader<'r, Subscription>,
    /// Always empty between calls. It is kept for its capacity.
    pub spare_memos: Cell<Vec<Memo>>,
    /// Where a run's model and variant are put together.
    pub spare_name: Cell<Vec<u8>>,
    /// How often the thread has found another lane at its shortcut.
    pub misses: Cell<u32>,
    /// When the thread went to a track, if it had a span open then.
    pub left_at: Cell<Option<u64>>,
    /// One state of each type that an adapter has asked for on this thread.
    pub adapter_states: RefCell<Vec<Box<dyn Any + Send>>>,
}

/// Has the compiler check that `local` is the only part of a lane that needs the promises below.
const _: fn(&Lane) = |Lane {
                          owner,
                          context,
                          number,
                          reset_at,
                          track,
                          partner,
                          device,
                          size,
                          present_run,
                          handles,
                          children_elsewhere,
                          place,
                          _rest_of_line,
                          buffer,
                          next_token,
                          local: _,
                          totals,
                          mailbox,
                      }| {
    let _: &(dyn Send + Sync) = &(owner, context, number, reset_at, buffer, next_token, totals, mailbox);
    let _: &(dyn Send + Sync) =
        &(track, partner, device, size, present_run, handles, children_elsewhere, place);
};

/// A lane is dropped while its context is half gone, so it must have no `Drop` that could look there.
/// If it got one, the implementations of this trait would conflict.
#[allow(dead_code)]
trait HasNoDrop {}
#[allow(drop_bounds)]
impl<T: Drop> HasNoDrop for T {}
impl HasNoDrop for Lane<'_> {}
impl HasNoDrop for Local<'_> {}

// SAFETY: `local` is only used by one thread at a time, its owner, and the owner's word orders each
// change of owner. Nothing in it is tied to a thread, and no other lane can reach its cells.
unsafe impl Send for Lane<'_> {}
// SAFETY: as above.
unsafe impl Sync for Lane<'_> {}

impl<'r> Lane<'r> {
    /// A vacant lane, or `None` if there is no memory for one.
    pub(super) fn new(
        context: &'r Context<'r>,
        size: Size,
        number: u64,
        first_sequence: u64,
    ) -> Option<Self> {
        let Shared { budget, options, arena, listeners, .. } = &**context;
        // Once many threads have come, the rest get less, and in the end no timeline.
        let slots =
            if budget.is_below_quarters(1) { budget.limit() / 64 / size_of::<BufferSlot>() } else { 0 };
        let events = match options.timeline_capacity {
            _ if options.timeline == TimelineMode::Off || !budget.is_below_quarters(2) => 0,
            Some(events) => events,
            None if size == Size::Small => {
                if budget.is_below_quarters(1) {
                    SMALL_TIMELINE
                } else {
                    0
                }
            }
            None => DEFAULT_TIMELINE.min(budget.limit() / 16 / size_of::<TimelineEntry>()),
        };
        let (cache, blank_entry) = Cache::new(arena, budget)?;
        let slots = match size {
            Size::Full => slots.clamp(2 * FOLD_AT, MOST_BUFFER_SLOTS),
            Size::Small => FOLD_AT + FOLD_AT / 2,
        };
        let recent = match size {
            _ if !budget.is_below_quarters(1) => 0,
            Size::Full => RECENT_EVENTS.min(budget.limit() / 64 / size_of::<TimelineEntry>()),
            Size::Small => 0,
        };
        let mut totals = Totals::new(Timeline::new(options.timeline, events, recent, budget));
        let (buffer, place, mailbox_log) = match Self::parts_in_file(context, size, slots, &mut totals) {
            Some((buffer, place, log)) => (buffer, Some(place), Some(log)),
            // SAFETY: all zeros is a valid slot.
            None => (unsafe { arena.zeroed(slots, budget) }?, None, None),
        };
        let (stack, frames) = Stack::new(blank_entry, context)?;
        let local = Local {
            stack,
            cache,
            order_origin: Cell::new(first_sequence as u32),
            skipped: Cell::new(0),
            dice: Cell::new(monotonic_ns()),
            listeners: listeners.reader(budget)?,
            spare_memos: Cell::default(),
            spare_name: Cell::default(),
            misses: Cell::new(0),
            left_at: Cell::new(None),
            adapter_states: RefCell::default(),
        };
        let lane = Self {
            owner: Owner::default(),
            context,
            number,
            reset_at: AtomicU64::new(0),
            track: AtomicU64::new(0),
            partner: AtomicRef::none(),
            device: AtomicU32::new(0),
            size,
            _rest_of_line: 0,
            present_run: AtomicU32::new(0),
            handles: Handles::default(),
            children_elsewhere: AtomicU32::new(0),
            place,
            buffer: Buffer::new(buffer, FOLD_AT),
            next_token: AtomicU64::new(token::token(first_sequence, number)),
            local: UnsafeCell::new(local),
            totals: Lock::new(totals),
            mailbox: Lock::new(Mailbox::new(frames, mailbox_log)),
        };
        lane.set_attention(attention::MODE, context.mode.load(Relaxed) != 0);
        Some(lane)
    }

    /// Gives `totals` a journal, and returns the buffer and the mailbox's log.
    fn parts_in_file(
        shared: &'r Shared,
        size: Size,
        slots: usize,
        totals: &mut Totals,
    ) -> Option<(&'r [BufferSlot], LanePlace, Log)> {
        let live = shared.live.as_ref()?;
        let (journal, mailbox) = (Log::new(live)?, Log::new(live)?);
        let (room, buffer) = live.room_for::<BufferSlot>(slots, &shared.budget)?;
        let place = LanePlace {
            journal: journal.offset(),
            mailbox: mailbox.offset(),
            buffer,
            buffer_slots: slots as u32,
            is_for_tracks: size == Size::Small,
        };
        totals.journal = Journaling::new(journal, shared.options.clock, &shared.budget)?;
        // SAFETY: the room is all zeros, which is a valid slot.
        Some((unsafe { slice::from_raw_parts(room.as_ptr().cast(), slots) }, place, mailbox))
    }

    pub fn is(&self, state: Unowned) -> bool {
        self.owner.thread() == state as usize
    }

    /// Notes the thread or the track that the lane is for from now on.
    pub(super) fn welcome(&self, label: Label, track: Option<TrackLabel>) {
        let totals = &mut *self.lock_totals();
        let (first_token, first_event) = (self.next_token(), totals.timeline.seen());
        totals.admit(Occupant { label, track, first_token, first_event, ..Occupant::default() });
    }

    /// `outermost` is the scope outside all spans, which gives them the device.
    pub fn set_device(&self, device: u32, outermost: Scope) {
        self.device.store(device, Relaxed);
        self.mailbox.lock().frames.set_outermost_scope(outermost);
    }

    /// Lets threads switch to a vacant lane.
    pub fn open_as_track(&self) {
        _ = self.owner.take(Unowned::IdleTrack as usize, Unowned::Vacant);
    }

    /// If it is an idle track, makes threads that want it wait for its totals, and says so.
    pub fn hold_if_idle(&self, _locked: &Guard<Totals>) -> bool {
        self.owner.take(Unowned::HeldTrack as usize, Unowned::IdleTrack).is_ok()
    }

    /// Undoes [`Self::hold_if_idle`], and says whether it was held.
    pub fn release_if_held(&self) -> bool {
        self.owner.take(Unowned::IdleTrack as usize, Unowned::HeldTrack).is_ok()
    }

    /// The token that the next event will get.
    #[inline(always)]
    pub fn next_token(&self) -> Span {
        self.next_token.load(Relaxed)
    }

    #[inline(always)]
    pub fn present_run(&self) -> RunId {
        self.present_run.load(Relaxed)
    }

    pub fn set_attention(&self, bit: usize, is_set: bool) {
        self.owner.set(bit, is_set);
    }

    /// Makes the calling thread the owner, if the lane is in that state and the thread has no other. With
    /// two, it could put one lane's entries in the other's cache. [`Lanes::find`] must be able to find
    /// it: it is listed for this thread, or is the partner of a lane that is.
    ///
    /// [`Lanes::find`]: super::table::Lanes::find
    pub fn take(&'r self, from: Unowned) -> Option<Current<'r>> {
        if self.context.lanes.find().is_some() {
            return None;
        }
        loop {
            match self.owner.take(thread::identity(), from) {
                Ok(()) => return Some(Current(self, PhantomData)),
                Err(state) if state == Unowned::HeldTrack as usize => drop(self.totals.lock()),
                Err(_) => return None,
            }
        }
    }

    /// The lane, if it is the calling thread's.
    #[inline(always)]
    pub fn if_current(&'r self) -> Option<Current<'r>> {
        (self.owner.thread() == thread::identity()).then_some(Current(self, PhantomData))
    }

    /// The lane, if it is the calling thread's and the fast path may use it.
    #[inline(always)]
    pub fn if_undisturbed(&'r self) -> Option<Current<'r>> {
        self.owner.is_undisturbed(thread::identity()).then_some(Current(self, PhantomData))
    }

    /// The lane, if it is the calling thread's and no other thread has asked anything of it.
    #[inline(always)]
    pub fn if_unasked(&'r self) -> Option<Current<'r>> {
        self.owner.is_unasked(thread::identity()).then_some(Current(self, PhantomData))
    }

    /// Locks the totals, and carries out a reset that was put off.
    pub fn lock_totals(&self) -> Guard<'_, Totals> {
        let mut totals = self.totals.lock();
        totals.clear_if_stale(&self.context.budget);
        totals
    }

    /// Forgets what was measured, and has the owner leave out the spans that are open.
    pub fn reset(&self, totals: &mut Totals) {
        self.reset_at.store(self.next_token.load(Relaxed), Relaxed);
        self.set_attention(attention::RESET, true);
        let mut cursor = totals.cursor.clone();
        self.buffer.take(&mut cursor);
        totals.reset(cursor, self.reset_at.load(Relaxed));
    }

    /// Makes the lane unowned and empty, whatever its owner was in the middle of.
    ///
    /// # Safety
    /// The owner must not exist any more, and no other thread may be taking the lane.
    pub unsafe fn reclaim(&self, totals: &mut Totals, to: Unowned) {
        // SAFETY: with no owner, nothing else refers to the local part.
        let local = unsafe { &mut *self.local.get() };
        totals.rewind(&self.buffer);
        let mailbox = &mut *self.mailbox.lock();
        mailbox.clear();
        self.handles.clear();
        local.stack.clear(&mut mailbox.frames);
        local.cache.abandon();
        local.listeners.abandon();
        // These change without a lock, so they may be half made.
        mem::forget((
            local.spare_memos.take(),
            local.spare_name.take(),
            mem::take(&mut local.adapter_states),
        ));
        self.present_run.store(0, Relaxed);
        self.owner.give_up(to);
    }
}

/// A lane, with the proof that the calling thread owns it. It dereferences to the [`Local`] part.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Current<'r>(&'r Lane<'r>, PhantomData<*const ()>);

impl<'r> Deref for Current<'r> {
    type Target = Local<'r>;

    #[inline(always)]
    fn deref(&self) -> &Local<'r> {
        // SAFETY: this thread owned the lane when it made the proof, the proof cannot have left the
        // thread, and ownership only ends when no proof is left.
        unsafe { &*self.0.local.get() }
    }
}

impl<'r> Current<'r> {
    /// The parts that other threads can reach too.
    #[inline(always)]
    pub fn lane(self) -> &'r Lane<'r> {
        self.0
    }

    #[inline(always)]
    pub fn context(self) -> &'r Context<'r> {
        self.0.context
    }

    #[inline(always)]
    pub fn set_present_run(self, run: RunId) {
        self.0.present_run.store(run, Relaxed);
    }

    #[inline(always)]
    pub fn take_token(self) -> Span {
        let taken = self.0.next_token();
        self.0.next_token.store(token::after(taken), Relaxed);
        taken
    }

    /// The [`attention`] bits that other threads have set as requests since the last call.
    #[inline(always)]
    pub fn take_requests(self) -> usize {
        self.0.owner.take_requests()
    }

    /// # Safety
    /// No other proof of owning this lane, and nothing that one has lent, may be used again.
    pub unsafe fn give_up(self, to: Unowned) {
        self.0.owner.give_up(to);
    }

    /// Leaves the lane to the next thread or track.
    ///
    /// # Safety
    /// As for [`Self::give_up`].
    pub unsafe fn vacate(self) {
        let admission = &mut *self.context().lanes.admission.lock();
        self.0.owner.give_up(Unowned::Vacant);
        admission.offer(self.0);
    }
}
