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

use super::{Lane, OpenSpan, sequence_of};
use crate::stats::{Record, RecordType, Tag};

/// What can be unusual about an open span. The fast path only ends one that has no flag, or only `RUN`.
pub mod flag {
    /// It began while recording was stopped.
    pub const UNCOUNTED: u64 = 1;
    /// It may have begun before a reset.
    pub const PERHAPS_CUT: u64 = 2;
    /// The lane's mailbox has memos for it.
    pub const HAS_MEMOS: u64 = 4;
    pub const RUN: u64 = 8;
    /// It is a *straggler*: its run or its thread has ended.
    pub const STRAGGLER: u64 = 16;
}

/// The outcome of ending a span.
pub struct Settled {
    /// `None` for a span that is not counted.
    pub record: Option<Record>,
    /// The ticks to take out of the self time of the span below.
    pub ticks_for_parent: u64,
}

impl Lane<'_> {
    pub fn is_counted(&self, span: &OpenSpan) -> bool {
        span.flags & flag::UNCOUNTED == 0 && span.token >= self.reset_at.load(Relaxed)
    }

    /// `covered_from` is the start of the next younger span, if one is still open.
    pub fn settle(&self, span: &OpenSpan, covered_from: Option<u64>, end: u64) -> Settled {
        let tag = Tag(span.tag);
        let is_run = tag.is(RecordType::Run);
        let innermost_until = covered_from.map_or(end, |start| start.min(end));
        let child = span.child.saturating_add(end - innermost_until);
        let record = |tag| Record { start: span.start, end, child, tag, sequence: sequence_of(span.token) };
        if !self.is_counted(span) {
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
