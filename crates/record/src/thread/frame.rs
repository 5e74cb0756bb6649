//! A frame holds one open span. Its lane's owner writes it, and any other thread may read it.
//!
//! The owner takes no lock, so a reader could see parts of two spans. The token prevents that, as a
//! sequence lock would: it is 0 while the frame is free or being filled, it is written last, and no
//! token is used twice. A reader that finds the same token before and after has read one span.
//!
//! Every field is atomic, so a call from the wrong thread can give wrong times but nothing worse.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::memory::sync::Ordering::{Acquire, Relaxed, Release};
use crate::memory::sync::{AtomicU32, AtomicU64};

/// Set in the token of a frame that has flags. The fast path's comparison of tokens then fails, so it
/// never has to look at the flags itself.
const FLAGGED: u64 = 1 << 63;

/// A frame's contents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct OpenSpan {
    pub token: u64,
    pub start: u64,
    /// The ticks since `start` that belong to something else.
    pub child: u64,
    /// The tag that its record will have.
    pub tag: u32,
    /// The scope of the spans that begin inside it.
    pub scope: u64,
    /// The run that it is part of, or that it is.
    pub run: u32,
    pub flags: u32,
    /// Only under some flags: the span of its own row that it is inside, or the run around a run.
    pub outer: u32,
}

impl OpenSpan {
    /// As [`Frame::read`], from another process. `word` loads one of the frame's words, acquiring it.
    pub fn from_words(word: impl Fn(usize) -> u64) -> Option<Self> {
        let [token, start, child, tag_and_run, scope, flags_and_outer] = std::array::from_fn(&word);
        let halves = |word: u64| (word as u32, (word >> 32) as u32);
        let ((tag, run), (flags, outer)) =
            (halves(tag_and_run), halves(if token & FLAGGED == 0 { 0 } else { flags_and_outer }));
        let token = token & !FLAGGED;
        (token != 0 && word(0) & !FLAGGED == token).then_some(Self {
            token,
            start,
            child,
            tag,
            scope,
            run,
            flags,
            outer,
        })
    }
}

/// The reader of a live file goes by this layout: see [`OpenSpan::from_words`].
#[derive(Default)]
#[repr(C)]
pub struct Frame {
    token: AtomicU64,
    start: AtomicU64,
    child: AtomicU64,
    tag: AtomicU32,
    run: AtomicU32,
    scope: AtomicU64,
    flags: AtomicU32,
    outer: AtomicU32,
    /// The last token that another thread ended here. Only used under the lane's mailbox lock.
    ended_elsewhere: AtomicU64,
}

impl Frame {
    /// The first half of opening a free frame: what can be done before the clock is read.
    #[inline(always)]
    pub fn prepare(&self, tag: u32, scope: u64) {
        self.tag.store(tag, Release);
        self.scope.store(scope, Release);
        self.child.store(0, Release);
    }

    #[inline(always)]
    pub fn publish(&self, token: u64, start: u64) {
        self.start.store(start, Release);
        self.token.store(token, Release);
    }

    /// Opens a free frame.
    pub fn fill(&self, span: &OpenSpan) {
        self.prepare(span.tag, span.scope);
        self.child.store(span.child, Release);
        self.set_run(span.run);
        self.flags.store(span.flags, Release);
        self.outer.store(span.outer, Release);
        self.publish(if span.flags == 0 { span.token } else { span.token | FLAGGED }, span.start);
    }

    #[inline(always)]
    pub fn free(&self) {
        self.token.store(0, Relaxed);
    }

    /// For the owner: whether this frame is open, has no flags, and holds `token`.
    #[inline(always)]
    pub fn is_plainly(&self, token: u64) -> bool {
        token.cast_signed() > 0 && self.token.load(Relaxed) == token
    }

    /// For the owner: whether this frame holds `token`, with exactly these flags.
    #[inline(always)]
    pub fn has_only(&self, flags: u32, token: u64) -> bool {
        token.cast_signed() > 0
            && self.token.load(Relaxed) == token | FLAGGED
            && self.flags.load(Relaxed) == flags
    }

    /// 0 if the frame is free.
    #[inline(always)]
    pub fn token(&self) -> u64 {
        self.token.load(Relaxed) & !FLAGGED
    }

    /// The frame's contents, unless it is free or its owner replaced it during the read.
    pub fn read(&self) -> Option<OpenSpan> {
        let token = self.token.load(Acquire);
        let span = OpenSpan {
            token: token & !FLAGGED,
            start: self.start.load(Acquire),
            child: self.child.load(Acquire),
            tag: self.tag.load(Acquire),
            scope: self.scope.load(Acquire),
            run: self.run.load(Acquire),
            outer: if token & FLAGGED == 0 { 0 } else { self.outer.load(Acquire) },
            flags: if token & FLAGGED == 0 { 0 } else { self.flags.load(Acquire) },
        };
        (span.token != 0 && self.token() == span.token).then_some(span)
    }

    #[inline(always)]
    pub fn start(&self) -> u64 {
        self.start.load(Relaxed)
    }

    #[inline(always)]
    pub fn child(&self) -> u64 {
        self.child.load(Relaxed)
    }

    #[inline(always)]
    pub fn tag(&self) -> u32 {
        self.tag.load(Relaxed)
    }

    #[inline(always)]
    pub fn scope(&self) -> u64 {
        self.scope.load(Relaxed)
    }

    #[inline(always)]
    pub fn run(&self) -> u32 {
        self.run.load(Relaxed)
    }

    /// For the owner.
    #[inline(always)]
    pub fn set_run(&self, run: u32) {
        self.run.store(run, Release);
    }

    /// For the owner.
    #[inline(always)]
    pub fn flags(&self) -> u32 {
        if self.token.load(Relaxed) & FLAGGED == 0 { 0 } else { self.flags.load(Relaxed) }
    }

    /// For the owner, in a frame whose span has ended: a number to keep there.
    pub fn set_child(&self, number: u64) {
        self.child.store(number, Release);
    }

    /// For the owner, in the frame that holds no span: a number to keep there.
    pub fn set_start(&self, number: u64) {
        self.start.store(number, Relaxed);
    }

    /// For the owner: takes `ticks` out of this span's self time.
    #[inline(always)]
    pub fn exclude(&self, ticks: u64) {
        // A host can add any duration. Capping it leaves room for `exclude_measured`.
        self.child.store(self.child().saturating_add(ticks).min(1 << 63), Relaxed);
    }

    /// As [`Self::exclude`], for ticks that have really passed.
    #[inline(always)]
    pub fn exclude_measured(&self, ticks: u64) {
        self.child.store(self.child().wrapping_add(ticks), Relaxed);
    }

    /// For the owner of an open frame.
    #[inline(always)]
    pub fn add_flags(&self, flags: u32) {
        self.flags.store(self.flags() | flags, Release);
        self.token.store(self.token.load(Relaxed) | FLAGGED, Release);
    }

    /// For the owner of an open frame.
    pub fn set_scope(&self, scope: u64) {
        self.scope.store(scope, Release);
    }

    pub fn is_ended_elsewhere(&self, token: u64) -> bool {
        self.ended_elsewhere.load(Relaxed) == token
    }

    pub fn mark_ended_elsewhere(&self, token: u64) {
        self.ended_elsewhere.store(token, Relaxed);
    }

    /// For the owner, under the mailbox lock: moves all that `other` holds here.
    pub fn take_from(&self, other: &Self) {
        self.free();
        let (tag, scope, child) = (other.tag(), other.scope(), other.child());
        self.fill(&other.read().unwrap_or(OpenSpan { tag, scope, child, ..OpenSpan::default() }));
        self.ended_elsewhere.store(other.ended_elsewhere.load(Relaxed), Relaxed);
        other.free();
    }
}
