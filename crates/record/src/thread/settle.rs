//! Works out a span's self time as it ends, which is called *settling* it.
//!
//! A span's self time is the time during which it was the innermost open span of its thread. That
//! holds in whatever order spans end, so the self times of a thread never overlap.
//!
//! ```text
//!   A ├───────────────┤           A ends while B is open. A was the innermost until B began, so
//!   B         ├────────────┤      that much is A's self time, and is taken from A's parent.
//!     └ A's ──┴─ B's ──────┘      The rest is B's, and is taken from the same parent when B ends.
//! ```
//!
//! The fast path has the simplest case written out, where the span that ends is the innermost.

use std::sync::atomic::Ordering::Relaxed;

use super::{Lane, OpenSpan, Span, sequence_of};
use crate::stats::{Details, Record, RecordType, RunId, Tag};

/// What can be unusual about an open span. The fast path only ends one that has no flag, or only `RUN`.
pub mod flag {
    /// It began while recording was stopped, or it is a shard on its parent's own thread.
    pub const UNCOUNTED: u32 = 1;
    /// It may have begun before a reset.
    pub const PERHAPS_CUT: u32 = 2;
    /// The lane's mailbox has memos for it.
    pub const HAS_MEMOS: u32 = 4;
    pub const RUN: u32 = 8;
    /// It is a *straggler*: its run or its thread has ended.
    pub const STRAGGLER: u32 = 16;
    /// The span that it began in has ended.
    pub const OUTLIVES: u32 = 32;
    /// The span below it is of another run, which has to be resumed when this one ends.
    pub const INTERRUPTS: u32 = 64;
    /// It began inside `outer`, a span of its own row.
    pub const INSIDE_ITSELF: u32 = 128;
    /// A span of its own row has begun inside it.
    pub const AROUND_ITSELF: u32 = 256;
    /// It is a run whose time is part of the run `outer`.
    pub const INNER_RUN: u32 = 512;
    /// The lane keeps a listener's handle for it.
    pub const HAS_HANDLE: u32 = 2048;
    /// It has ended, and its slot is in a gap of the stack.
    pub const GAP: u32 = 1024;
}

/// The outcome of ending a span.
pub struct Settled {
    /// `None` for a span that is not counted.
    pub record: Option<Record>,
    /// The ticks to take out of the self time of the span below.
    pub ticks_for_parent: u64,
}

impl Settled {
    /// Passes on all the records of `span`'s end. `present` is the run whose events the fold is adding up.
    pub fn emit(
        &self,
        span: &OpenSpan,
        details: &Details,
        present: &mut RunId,
        mut push: impl FnMut(Record),
    ) {
        let Some(record) = self.record else { return };
        if !record.tag.is(RecordType::Straggler) {
            follow_run(present, span.run, &mut push);
        }
        let is_nested = span.flags & (flag::INSIDE_ITSELF | flag::AROUND_ITSELF) != 0;
        let outer = if span.flags & flag::INSIDE_ITSELF != 0 { span.outer } else { 0 };
        details.emit(record, is_nested.then_some(outer), &mut push);
        if Tag(span.tag).is_run() {
            *present = 0;
            if span.flags & flag::INNER_RUN != 0 && record.tag.is_event() {
                follow_run(present, span.outer, &mut push);
                push(Record::of(RecordType::InnerRun, u32::from(span.flags & flag::OUTLIVES != 0), 0));
            }
        }
    }
}

/// Tells the fold that the next events are of `run`. Events outside any run leave its sums alone.
#[inline]
pub fn follow_run(present: &mut RunId, run: RunId, mut push: impl FnMut(Record)) {
    if run != 0 && run != *present {
        push(Record::of(RecordType::ResumeRun, std::mem::replace(present, run), run));
    }
}

impl Lane<'_> {
    pub fn is_counted(&self, span: &OpenSpan) -> bool {
        span.is_counted(self.reset_at.load(Relaxed))
    }

    pub fn settle(&self, span: &OpenSpan, covered_from: Option<u64>, end: u64) -> Settled {
        Settled::of(span, covered_from, end, self.reset_at.load(Relaxed))
    }
}

impl OpenSpan {
    /// See [`Lane::reset_at`].
    pub fn is_counted(&self, reset_at: Span) -> bool {
        self.flags & flag::UNCOUNTED == 0 && self.token >= reset_at
    }
}

impl Settled {
    /// `covered_from` is the start of the next younger span, if one is still open.
    pub fn of(span: &OpenSpan, covered_from: Option<u64>, end: u64, reset_at: Span) -> Self {
        let tag = Tag(span.tag);
        let is_run = tag.is_run();
        let innermost_until = covered_from.map_or(end, |start| start.min(end));
        let child = span.child.saturating_add(end - innermost_until);
        let record = |tag| Record { start: span.start, end, child, tag, sequence: sequence_of(span.token) };
        if !span.is_counted(reset_at) {
            let record = is_run.then(|| record(tag.as_a(RecordType::DiscardedRun)));
            return Settled { record, ticks_for_parent: span.child };
        }
        let is_straggler = span.flags & flag::STRAGGLER != 0 && !is_run;
        Settled {
            record: Some(record(if is_straggler { tag.as_a(RecordType::Straggler) } else { tag })),
            ticks_for_parent: innermost_until.saturating_sub(span.start),
        }
    }
}
