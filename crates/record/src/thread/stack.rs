//! A thread's open spans, oldest first.

use std::cell::{Cell, UnsafeCell};

use crate::budget::Budget;
use crate::span::cross_thread::Side;
use crate::thread::frame::{Frame, OpenSpan};

const FIRST_CAPACITY: usize = 32;
/// Past this, a host is leaking spans. Ending one out of order costs time in proportion to it.
const MAX_CAPACITY: usize = 16_384;

/// Frame 0 is always there and is no span: it gives the scope outside all of them. Tokens ascend
/// from frame 1, and the frames above `top` are free.
///
/// `top` and `last` are the owning thread's. Frames only move while the owner holds the lane's side
/// lock, so other threads read under that lock; a `Side` argument is the proof.
pub struct Stack {
    top: Cell<*const Frame>,
    last: Cell<*const Frame>,
    frames: UnsafeCell<Vec<Frame>>,
}

impl Stack {
    pub fn new(budget: &Budget, root_entry: u64, root_scope: u64) -> Option<Self> {
        let mut frames = budget.with_capacity::<Frame>(FIRST_CAPACITY)?;
        frames.resize_with(FIRST_CAPACITY, Frame::default);
        frames[0].prepare(root_entry, root_scope);
        let (top, last) = (frames.as_ptr(), frames.as_ptr().wrapping_add(FIRST_CAPACITY - 1));
        Some(Self { top: Cell::new(top), last: Cell::new(last), frames: UnsafeCell::new(frames) })
    }

    fn frames(&self) -> &[Frame] {
        // SAFETY: the vector only changes in `make_room`, which excludes other threads by the side
        // lock, and across which the owner keeps no frame.
        unsafe { &*self.frames.get() }
    }

    #[inline(always)]
    pub fn top(&self) -> &Frame {
        // SAFETY: `top` always points into the frames.
        unsafe { &*self.top.get() }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.top.get() == self.last.get()
    }

    /// The free frame that is now on top.
    #[inline(always)]
    pub fn push(&self) -> Option<&Frame> {
        if self.is_full() {
            return None;
        }
        // SAFETY: the top frame is not the last.
        let frame = unsafe { self.top.get().add(1) };
        self.top.set(frame);
        Some(self.top())
    }

    /// Makes the frame below the top one the top, and returns it.
    ///
    /// # Safety
    /// The top frame must hold a span, or have just done so; the caller frees it.
    #[inline(always)]
    pub unsafe fn lower(&self) -> &Frame {
        // SAFETY: the same contract.
        let below = unsafe { self.below_top() };
        self.top.set(self.top.get().wrapping_sub(1));
        below
    }

    /// The frame below the top one.
    ///
    /// # Safety
    /// The top frame must hold a span.
    #[inline(always)]
    pub unsafe fn below_top(&self) -> &Frame {
        // SAFETY: frame 0 is below every span.
        unsafe { &*self.top.get().sub(1) }
    }

    /// For the owner: frame 0 and the open ones.
    pub fn open(&self) -> &[Frame] {
        let frames = self.frames();
        &frames[..=(self.top.get().addr() - frames.as_ptr().addr()) / size_of::<Frame>()]
    }

    /// For the owner.
    pub fn position(&self, token: u64) -> Option<usize> {
        search(self.open(), token)
    }

    pub fn find<'a>(&'a self, token: u64, _side: &'a Side) -> Option<&'a Frame> {
        search(self.frames(), token).map(|position| &self.frames()[position])
    }

    /// The open spans, as far as they stay open while they are read.
    pub fn spans<'a>(&'a self, _side: &'a Side) -> impl Iterator<Item = OpenSpan> + 'a {
        self.frames()[1..].iter().map_while(Frame::read)
    }

    /// For the owner: removes the spans at or above position `from` that `keep` refuses.
    pub fn retain(&self, from: usize, _side: &mut Side, mut keep: impl FnMut(usize, &Frame) -> bool) {
        let open = self.open();
        let mut kept = from.max(1);
        for (position, frame) in open.iter().enumerate().skip(kept) {
            if !keep(position, frame) {
                frame.free();
                continue;
            }
            if kept != position {
                open[kept].take_from(frame);
            }
            kept += 1;
        }
        self.top.set(self.frames().as_ptr().wrapping_add(kept.min(open.len()) - 1));
    }

    /// Forgets every span, whatever state a thread that vanished in a fork left them in.
    pub fn clear(&self, _side: &mut Side) {
        self.frames()[1..].iter().for_each(Frame::free);
        self.top.set(self.frames().as_ptr());
    }

    /// For the owner: doubles the capacity, if that is allowed.
    pub fn make_room(&self, budget: &Budget, _side: &mut Side) -> Option<()> {
        let (depth, capacity) = (self.open().len() - 1, self.frames().len());
        if capacity >= MAX_CAPACITY || !budget.has_room_for_rows() {
            return None;
        }
        // SAFETY: the side lock keeps other threads out, and the owner holds no frame here.
        let frames = unsafe { &mut *self.frames.get() };
        budget.reserve(frames, capacity)?;
        frames.resize_with(2 * capacity, Frame::default);
        self.top.set(frames.as_ptr().wrapping_add(depth));
        self.last.set(frames.as_ptr().wrapping_add(2 * capacity - 1));
        Some(())
    }
}

fn search(frames: &[Frame], token: u64) -> Option<usize> {
    let position = 1 + frames[1..].partition_point(|frame| (1..token).contains(&frame.token()));
    (token != 0 && frames.get(position)?.token() == token).then_some(position)
}
