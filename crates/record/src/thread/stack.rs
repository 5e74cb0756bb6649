//! A thread's open spans, oldest first.
//!
//! ```text
//!   first                 top             last
//!     ▼                    ▼                ▼
//!   │ root │ span │ ... │ span │ free │ ... │ free │
//! ```
//!
//! The first slot is no span: it holds the scope outside all of them, so there is always a top.
//! Tokens ascend from the second slot, and every slot above the top is free.
//!
//! A span that ends out of order leaves a *gap*, since moving all those above it would make an end cost
//! more the more spans are open. A slot in a gap keeps its token, and the slots at both ends of a gap
//! hold its length. The top is never in one. The gaps are closed when the stack is full.
//!
//! The [`Stack`] is the owner's. Other threads get [`Frames`], which shows them the same slots, but
//! only the atomic part of each. `Frames` is kept under the mailbox lock, and the calls that move
//! spans between slots ask for it, so no other thread ever sees a span in mid-move.
//!
//! Slots are in the arena or the live file. A stack that grows leaves its old slots there, so a reference to one is
//! always valid, though it no longer follows the span.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::iter;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::slice;

use super::frame::{Frame, OpenSpan};
use super::{Entry, Span, flag};
use crate::identity::Scope;
use crate::shared::Shared;

const FIRST_CAPACITY: usize = 32;
/// Past this, a host is leaking spans.
const MAX_CAPACITY: usize = 16_384;

/// A frame, and the part of it that is for the owner alone. It is one cache line.
#[repr(C, align(64))]
pub struct Slot<'r> {
    frame: Frame,
    pub entry: Cell<&'r Entry<'r>>,
}

const _: () = assert!(size_of::<Slot>() == 64);

impl Deref for Slot<'_> {
    type Target = Frame;

    #[inline(always)]
    fn deref(&self) -> &Frame {
        &self.frame
    }
}

impl<'r> Slot<'r> {
    fn allocate(count: usize, entry: &'r Entry<'r>, shared: &'r Shared) -> Option<Frames<'r>> {
        let blank = || Self { frame: Frame::default(), entry: Cell::new(entry) };
        let in_file = shared.live.as_ref().and_then(|live| {
            let (room, offset) = live.room_for(count, &shared.budget)?;
            room.fill_with(|| MaybeUninit::new(blank()));
            // SAFETY: every slot has just been written, and no other thread knows of them yet.
            unsafe {
                let slots = slice::from_raw_parts(room.as_ptr().cast::<Self>(), count);
                // Zeros would not be valid slots in a forked child.
                live.save(slots, offset)?;
                Some((slots, Some(offset)))
            }
        });
        let (slots, offset) =
            in_file.or_else(|| Some((shared.arena.filled(count, &shared.budget, blank)?, None)))?;
        Some(Frames { slots, offset, outermost: Scope::ROOT })
    }

    pub fn is_gap(&self) -> bool {
        self.flags() & flag::GAP != 0
    }

    /// For a slot at either end of a gap, the gap's length. Otherwise 0.
    fn gap(&self) -> usize {
        if self.is_gap() { self.child() as usize } else { 0 }
    }

    fn take_from(&self, other: &Self) {
        self.frame.take_from(other);
        self.entry.set(other.entry.get());
    }
}

/// The invariant: `first` and `last` are the ends of one `&'r [Slot]`, and `top` is within it. These
/// are pointers rather than an index so that the fast path has no bounds to check.
#[repr(C)]
pub struct Stack<'r> {
    top: Cell<*const Slot<'r>>,
    first: Cell<*const Slot<'r>>,
    last: Cell<*const Slot<'r>>,
    _slots: PhantomData<&'r [Slot<'r>]>,
}

impl<'r> Stack<'r> {
    pub fn new(root: &'r Entry<'r>, shared: &'r Shared) -> Option<(Self, Frames<'r>)> {
        let frames @ Frames { slots, .. } = Slot::allocate(FIRST_CAPACITY, root, shared)?;
        slots[0].prepare(0, Scope::ROOT.0);
        let (top, first, last) = Default::default();
        let stack = Self { top, first, last, _slots: PhantomData };
        stack.move_to(slots, 0);
        Some((stack, frames))
    }

    fn move_to(&self, slots: &'r [Slot<'r>], top: usize) {
        assert!(top < slots.len());
        self.first.set(slots.as_ptr());
        self.top.set(slots.as_ptr().wrapping_add(top));
        self.last.set(slots.as_ptr().wrapping_add(slots.len() - 1));
    }

    fn slots(&self) -> &'r [Slot<'r>] {
        let count = 1 + (self.last.get().addr() - self.first.get().addr()) / size_of::<Slot>();
        // SAFETY: by the invariant, this is the slice that `move_to` was given.
        unsafe { slice::from_raw_parts(self.first.get(), count) }
    }

    /// This is kept in the root's slot, so that all that the fast path needs of a lane is in one cache line.
    fn slots_in_gaps(&self) -> usize {
        self.slots()[0].start() as usize
    }

    fn set_slots_in_gaps(&self, count: usize) {
        self.slots()[0].set_start(count as u64);
    }

    #[inline(always)]
    pub fn top(&self) -> &'r Slot<'r> {
        // SAFETY: by the invariant, `top` points to a slot.
        unsafe { &*self.top.get() }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.top.get() == self.last.get()
    }

    /// Raises the top to a free slot, and returns that. `None` if the stack is full.
    #[inline(always)]
    pub fn push(&self) -> Option<&'r Slot<'r>> {
        if self.is_full() {
            return None;
        }
        // SAFETY: the top is not the last slot.
        self.top.set(unsafe { self.top.get().add(1) });
        Some(self.top())
    }

    /// `None` if no span is open.
    #[inline(always)]
    pub fn below_top(&self) -> Option<&'r Slot<'r>> {
        // SAFETY: the top is not the first slot.
        (self.top.get() != self.first.get()).then(|| unsafe { &*self.top.get().sub(1) })
    }

    /// Lowers the top, and returns the new one. The caller frees the old one.
    #[inline(always)]
    pub fn pop(&self) -> Option<&'r Slot<'r>> {
        let below = self.below_top()?;
        self.top.set(self.top.get().wrapping_sub(1));
        Some(below)
    }

    /// The root's slot and those of the open spans, with the gaps between them.
    pub fn open(&self) -> &'r [Slot<'r>] {
        &self.slots()[..=(self.top.get().addr() - self.first.get().addr()) / size_of::<Slot>()]
    }

    /// How many spans are open.
    pub fn depth(&self) -> usize {
        self.open().len() - 1 - self.slots_in_gaps()
    }

    /// Whether closing the gaps would free this part of the slots.
    pub fn has_gaps_in_one_of(&self, parts: usize) -> bool {
        self.slots_in_gaps() >= self.slots().len() / parts
    }

    /// Where a span is in [`Self::open`]. Nearly always it is the newest or, in a queue, the oldest.
    pub fn position(&self, token: Span) -> Option<usize> {
        let open = Some(self.open()).filter(|_| token != 0)?;
        let is_it = |&position: &usize| position > 0 && open[position].token() == token;
        Some(open.len() - 1)
            .filter(is_it)
            .or_else(|| self.above(0).filter(is_it))
            .or_else(|| search(open, token))
    }

    /// The position of the next younger open span.
    pub fn above(&self, position: usize) -> Option<usize> {
        Some(position + 1 + self.open().get(position + 1)?.gap())
    }

    /// The position of the next older open span, or of the root.
    pub fn below(&self, position: usize) -> usize {
        position - 1 - self.open()[position - 1].gap()
    }

    /// The open spans with their positions, newest first.
    pub fn innermost_first(&self) -> impl Iterator<Item = (usize, &'r Slot<'r>)> {
        let open = self.open();
        iter::successors(Some(open.len() - 1), |&position| (position > 0).then(|| self.below(position)))
            .take_while(|&position| position > 0)
            .map(move |position| (position, &open[position]))
    }

    /// Takes out the open span at `position`. No other span moves.
    pub fn remove(&self, position: usize) {
        let (open, first) = (self.open(), self.below(position) + 1);
        let Some(above) = self.above(position) else {
            open[first..].iter().rev().for_each(|slot| slot.free());
            self.set_slots_in_gaps(self.slots_in_gaps() - (position - first));
            return self.move_to(self.slots(), first - 1);
        };
        open[position].add_flags(flag::GAP);
        [first, above - 1].into_iter().for_each(|end| open[end].set_child((above - first) as u64));
        self.set_slots_in_gaps(self.slots_in_gaps() + 1);
    }

    /// Closes the gaps, and removes the spans that `keep` refuses.
    pub fn retain(&self, _locked: &mut Frames, mut keep: impl FnMut(usize, &Frame) -> bool) {
        let (open, mut kept) = (self.open(), 1);
        for (position, slot) in open.iter().enumerate().skip(1) {
            if slot.is_gap() || !keep(position, slot) {
                slot.free();
                continue;
            }
            if kept != position {
                open[kept].take_from(slot);
            }
            kept += 1;
        }
        self.set_slots_in_gaps(0);
        self.move_to(self.slots(), kept - 1);
    }

    /// Forgets every span. A thread that vanished in a fork may have been anywhere in [`Self::push`]
    /// or [`Self::pop`], and its slots may be an old copy, so this goes by nothing that they hold.
    pub fn clear(&self, frames: &mut Frames) {
        self.slots()[0].prepare(0, frames.outermost.0);
        self.set_slots_in_gaps(0);
        self.slots()[1..].iter().for_each(|slot| slot.free());
        self.move_to(self.slots(), 0);
    }

    /// Doubles the capacity, if that is allowed.
    pub fn grow(&self, frames: &mut Frames<'r>, shared: &'r Shared) -> Option<()> {
        let (open, capacity, in_gaps) = (self.open(), self.slots().len(), self.slots_in_gaps());
        if capacity >= MAX_CAPACITY || !shared.budget.has_room_for_rows() {
            return None;
        }
        let grown @ Frames { slots, .. } = Slot::allocate(2 * capacity, open[0].entry.get(), shared)?;
        slots.iter().zip(open).for_each(|(new, old)| new.take_from(old));
        self.move_to(slots, open.len() - 1);
        self.set_slots_in_gaps(in_gaps);
        *frames = Frames { outermost: frames.outermost, ..grown };
        Some(())
    }
}

/// A stack as other threads see it.
pub struct Frames<'r> {
    slots: &'r [Slot<'r>],
    /// `None` unless it is in the live file.
    offset: Option<u64>,
    /// What the root's slot holds, for a forked child that has to make the stack again.
    outermost: Scope,
}

// SAFETY: its safe methods only reach the frames, which are atomic, and never a slot's cell.
unsafe impl Send for Frames<'_> where Frame: Sync {}

impl Frames<'_> {
    /// The offset in the live file, and the number of slots.
    pub fn place(&self) -> Option<(u64, u64)> {
        Some((self.offset?, self.slots.len() as u64))
    }

    /// Has a forked child find the stack as it is now. One on the heap needs nothing.
    ///
    /// # Safety
    /// No other thread may own the lane, or take it meanwhile.
    pub unsafe fn save(&mut self, shared: &Shared) {
        if let Some((live, offset)) = shared.live.as_ref().zip(self.offset) {
            // SAFETY: only the owner and the holder of these frames write to the slots. They were saved when
            // they were made, so this cannot fail.
            unsafe { live.save(self.slots, offset) };
        }
    }

    pub fn find(&self, token: Span) -> Option<&Frame> {
        search(self.slots, token).map(|position| &self.slots[position].frame)
    }

    /// Sets the scope outside all spans.
    pub fn set_outermost_scope(&mut self, scope: Scope) {
        self.outermost = scope;
        self.slots[0].frame.set_scope(scope.0);
    }

    /// The open spans, as far as they stay open while they are read.
    pub fn spans(&self) -> impl Iterator<Item = OpenSpan> {
        self.slots[1..].iter().map_while(|slot| slot.frame.read()).filter(|span| span.flags & flag::GAP == 0)
    }
}

/// Other threads call this too, so it must only look at frames.
fn search(slots: &[Slot], token: Span) -> Option<usize> {
    let position = 1 + slots[1..].partition_point(|slot| (1..token).contains(&slot.frame.token()));
    (token != 0 && slots.get(position)?.frame.token() == token && !slots[position].is_gap())
        .then_some(position)
}
