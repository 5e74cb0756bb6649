//! The state of one thread in one context. A thread that exits leaves its lane to the next.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crate::budget::Budget;
use crate::identity::call_tree::Scope;

use crate::listeners::list::Calls;
use crate::lock::Lock;
use crate::span::cross_thread::Side;
use crate::span::inferred::Levels;
use crate::stats::buffer::{Pending, Slot};
use crate::stats::record::{Details, Record};
use crate::stats::timeline::{Keep, Kept, Timeline};
use crate::stats::totals::Totals;
use crate::thread::cache::{Entries, EntryRef};
use crate::thread::frame::Frame;
use crate::thread::owner::{Owner, attention};
use crate::thread::stack::Stack;
use crate::{Recorder, Span};
use opmeter_sys::thread;

/// A token is a sequence number above the number of its lane.
pub const LANE_BITS: u32 = 14;
/// Few enough records to stay in the first-level cache.
pub const FOLD_AT: usize = 256;
/// How far a thread can run ahead of a snapshot that is copying its totals.
const PENDING_SLOTS: usize = 8192;
const DEFAULT_TIMELINE: usize = 16_384;

#[repr(C, align(64))]
pub struct Lane {
    /// Other threads read this cache line to find their own lanes.
    pub(crate) owner: Owner,
    pub(crate) next: AtomicPtr<Lane>,
    recorder: *const Recorder,
    pub(crate) number: u64,

    /// Spans with smaller tokens began before the last reset.
    pub(crate) reset_at: AtomicU64,
    _rest_of_line: [u64; 3],

    pub(crate) pending: Pending,
    pub(crate) next_token: AtomicU64,
    pub(crate) stack: Stack,
    pub(crate) entries: Entries,
    /// The sequence number that has run order 0. Events that take no place in that order move it up.
    pub(crate) order_origin: Cell<u32>,
    pub(crate) levels: Levels,
    pub(crate) calls: Calls,
    pub(crate) totals: Lock<Totals>,
    pub(crate) side: Lock<Side>,
}

impl Lane {
    pub(crate) fn new(recorder: &Recorder, number: u64, first_sequence: u64) -> Option<Box<Self>> {
        let Recorder { budget, options, .. } = recorder;
        // Once many threads have come, the rest get less, and in the end no timeline.
        let slots = if budget.is_below_quarters(1) { budget.limit() / 64 / size_of::<Slot>() } else { 0 };
        let events = match options.timeline_capacity {
            _ if options.timeline == Keep::Nothing || !budget.is_below_quarters(2) => 0,
            Some(events) => events,
            None => DEFAULT_TIMELINE.min(budget.limit() / 16 / size_of::<Kept>()),
        };
        let entries = Entries::new(budget)?;
        let lane = Self {
            owner: Owner::default(),
            next: AtomicPtr::default(),
            recorder,
            number,

            reset_at: AtomicU64::new(0),
            _rest_of_line: [0; 3],
            pending: Pending::new(zeroed_slots(slots.clamp(2 * FOLD_AT, PENDING_SLOTS), budget)?),
            next_token: AtomicU64::new(first_sequence << LANE_BITS | number),
            stack: Stack::new(budget, entries.guess().address(), Scope::ROOT.0)?,
            entries,

            order_origin: Cell::new(first_sequence as u32),
            levels: Levels::default(),
            calls: Calls::default(),
            totals: Lock::new(Totals::new(Timeline::new(options.timeline, events, budget))),
            side: Lock::new(Side::default()),
        };
        lane.owner.set(attention::MODE, recorder.mode.load(Relaxed) != 0);
        // SAFETY: the layout is not empty, and a fresh block of it may be written and boxed.
        budget.spend(size_of::<Self>(), || unsafe {
            let block = std::ptr::NonNull::new(alloc::alloc(Layout::new::<Self>()).cast::<Self>())?;
            block.write(lane);
            Some(Box::from_raw(block.as_ptr()))
        })
    }

    #[inline(always)]
    pub fn recorder(&self) -> &Recorder {
        // SAFETY: a recorder is pinned, and outlives its lanes.
        unsafe { &*self.recorder }
    }

    /// The lane, if it is the calling thread's.
    #[inline(always)]
    pub fn if_current(&self) -> Option<Current<'_>> {
        if self.owner.thread() == thread::identity() { Some(Current(self, PhantomData)) } else { None }
    }

    /// The lane, if it is the calling thread's and the fast path may use it.
    #[inline(always)]
    pub(crate) fn if_undisturbed(&self) -> Option<Current<'_>> {
        if self.owner.is_undisturbed(thread::identity()) { Some(Current(self, PhantomData)) } else { None }
    }

    /// Locks the totals, and carries out a reset that was put off.
    pub(crate) fn lock_totals(&self) -> MutexGuard<'_, Totals> {
        fresh(self.totals.lock())
    }

    pub(crate) fn fold_into(&self, totals: &mut Totals) {
        let Recorder { budget, options, .. } = self.recorder();
        let slots = self.pending.take(&mut totals.cursor);
        totals.fold(slots, options.clock.rate(), budget);
    }

    pub(crate) fn reset(&self, totals: &mut Totals) {
        self.reset_at.store(self.next_token.load(Relaxed), Relaxed);
        self.owner.set(attention::RESET, true);
        self.pending.take(&mut totals.cursor);
        totals.is_stale = true;
    }
}

fn fresh(mut totals: MutexGuard<'_, Totals>) -> MutexGuard<'_, Totals> {
    if totals.is_stale {
        totals.clear();
    }
    totals
}

/// Zeroed by the allocator, so that the pages stay untouched until a snapshot makes them needed.
fn zeroed_slots(count: usize, budget: &Budget) -> Option<Vec<Slot>> {
    let layout = Layout::array::<Slot>(count).ok()?;
    // SAFETY: `count` is not 0, all zeros is a valid slot, and the layout is the vector's own.
    budget.spend(layout.size(), || unsafe {
        let block = alloc::alloc_zeroed(layout).cast::<Slot>();
        (!block.is_null()).then(|| Vec::from_raw_parts(block, count, count))
    })
}

/// A lane, with the proof that the calling thread owns it and may use its cells.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Current<'a>(&'a Lane, PhantomData<*const ()>);

impl Deref for Current<'_> {
    type Target = Lane;

    #[inline(always)]
    fn deref(&self) -> &Lane {
        self.0
    }
}

impl<'a> Current<'a> {
    pub fn lane(self) -> &'a Lane {
        self.0
    }

    #[inline(always)]
    pub(crate) fn scope(self) -> Scope {
        Scope(self.stack.top().scope())
    }

    #[inline(always)]
    pub(crate) fn take_token(self) -> Span {
        let token = self.next_token.load(Relaxed);
        self.next_token.store(token + (1 << LANE_BITS), Relaxed);
        token
    }

    #[inline(always)]
    pub(crate) fn skip_in_run_order(self) {
        self.order_origin.set(self.order_origin.get().wrapping_add(1));
    }

    #[inline(always)]
    pub(crate) fn entry_of(self, frame: &Frame) -> EntryRef {
        // SAFETY: every frame up to the top one holds an entry of this recorder.
        unsafe { EntryRef::from_address(frame.entry()) }
    }

    /// Deals with what other threads have asked for. The general path starts here.
    #[inline]
    pub(crate) fn attend(self) {
        let requests = self.owner.take_requests();
        if requests & attention::RESET != 0 {
            self.flag_spans_for_reset();
        }
        if requests & attention::HANDED_ENDS != 0 {
            self.close_handed_spans();
        }
    }

    /// Writes down an event that ended at `now`.
    pub(crate) fn write(self, event: Record, details: &Details, now: u64) {
        self.write_without_folding(event, details);
        self.fold_if_due(now);
    }

    pub(crate) fn write_without_folding(self, event: Record, details: &Details) {
        details.emit(event, |record| _ = self.pending.push(record.to_words()));
    }

    #[inline]
    pub(crate) fn is_fold_due(self) -> bool {
        self.pending.used() >= FOLD_AT
    }

    #[inline]
    pub(crate) fn fold_if_due(self, now: u64) {
        if self.is_fold_due() {
            self.fold_and_exclude(now);
        }
    }

    /// Folds, and keeps the time from `now` until it is done out of the open span's self time.
    pub(crate) fn fold_and_exclude(self, now: u64) {
        if self.fold() {
            self.exclude_since(now);
        }
    }

    /// Takes the time since `then` out of the open span's self time.
    pub(crate) fn exclude_since(self, then: u64) {
        self.stack.top().exclude(self.recorder().options.clock.now().saturating_sub(then));
    }

    /// Folds, unless a snapshot has the totals and there is room to go on without waiting for it.
    pub(crate) fn fold(self) -> bool {
        let mut totals = match self.totals.try_lock() {
            Some(totals) => fresh(totals),
            None if self.pending.room() > 2 * Details::MAX_RECORDS => return false,
            None => self.lock_totals(),
        };
        self.fold_and_rewind(&mut totals);
        true
    }

    pub(crate) fn fold_and_rewind(self, totals: &mut Totals) {
        self.fold_into(totals);
        self.pending.rewind(&mut totals.cursor);
    }
}

#[inline(always)]
pub fn sequence_of(token: Span) -> u32 {
    (token >> LANE_BITS) as u32
}
