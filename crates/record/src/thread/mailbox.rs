//! The part of a lane that other threads change, under its lock.
//!
//! Only a lane's owner changes its stack. So a thread that ends another's span *hands* the end to
//! that lane: it leaves the token and the time here, and sets a bit that turns the owner's fast path
//! off. The owner applies the end before its next event. Until then a snapshot applies it to its own
//! copy, so each end is counted exactly once whether or not the owner ever comes back.
//!
//! An *orphan* is a span that was open when its thread exited. It waits here for an end.

use std::collections::VecDeque;

use opmeter_model::Loss;

use super::stack::Frames;
use super::{Lane, OpenSpan, Settled, Span, attention};
use crate::shared::Shared;
use crate::stats::{Details, Record};

/// Past this, the older half of the orphans is given up.
const MAX_ORPHANS: usize = 4096;

/// A value to remember from a span's begin until its end, which may be on any thread.
#[derive(Clone, Copy)]
pub struct Memo {
    pub token: Span,
    /// The listener whose handle `value` is, or [`Self::PEAK_MEMORY`].
    pub listener: u64,
    pub value: u64,
}

impl Memo {
    /// No listener has this id. The value is the peak resident size at the span's begin.
    pub const PEAK_MEMORY: u64 = 0;
}

#[derive(Clone, Copy)]
pub struct HandedEnd {
    pub token: Span,
    pub end: u64,
    pub details: Details,
}

#[derive(Clone, Copy)]
struct Orphan {
    span: OpenSpan,
    /// The start of the span that was open inside it.
    covered_from: Option<u64>,
    is_ended: bool,
}

pub struct Mailbox<'r> {
    pub frames: Frames<'r>,
    /// Ascending by token.
    pub memos: Vec<Memo>,
    /// Each is for a different open span, which bounds their number.
    pub handed: VecDeque<HandedEnd>,
    /// Ascending by token.
    orphans: Vec<Orphan>,
}

/// What a snapshot adds to a lane's totals.
pub struct Unsettled {
    /// For the handed ends that the owner has not seen yet.
    pub records: Vec<Record>,
    pub open: Vec<OpenSpan>,
}

impl<'r> Mailbox<'r> {
    pub(super) fn new(frames: Frames<'r>) -> Self {
        Self { frames, memos: Vec::new(), handed: VecDeque::new(), orphans: Vec::new() }
    }

    pub(super) fn clear(&mut self) {
        (self.memos, self.handed, self.orphans) = Default::default();
    }

    fn orphan(&self, token: Span) -> Option<usize> {
        self.orphans.binary_search_by_key(&token, |orphan| orphan.span.token).ok()
    }

    /// The span with this token, on the stack or among the orphans, unless it has been ended.
    pub fn open_span(&self, token: Span) -> Option<OpenSpan> {
        match self.frames.find(token) {
            Some(frame) => {
                frame.read().filter(|span| span.token == token && !frame.is_ended_elsewhere(token))
            }
            None => Some(self.orphans[self.orphan(token)?])
                .filter(|orphan| !orphan.is_ended)
                .map(|orphan| orphan.span),
        }
    }

    /// Keeps a span of an exiting thread. It must be younger than those kept before.
    pub fn adopt(&mut self, span: OpenSpan, covered_from: Option<u64>, is_ended: bool, shared: &Shared) {
        if self.orphans.len() == MAX_ORPHANS {
            let oldest_kept = self.orphans[MAX_ORPHANS / 2].span.token;
            self.orphans.drain(..MAX_ORPHANS / 2).for_each(|_| shared.count(Loss::AbandonedSpan));
            self.memos.retain(|memo| memo.token >= oldest_kept);
        }
        if shared.budget.push(&mut self.orphans, Orphan { span, covered_from, is_ended }).is_none() {
            shared.count(Loss::AbandonedSpan);
        }
    }

    /// Removes an orphan, and settles it.
    pub fn end_orphan(&mut self, lane: &Lane, token: Span, end: u64) -> Option<(OpenSpan, Settled)> {
        let Orphan { span, covered_from, .. } = self.orphans.remove(self.orphan(token)?);
        Some((span, lane.settle(&span, covered_from, end)))
    }

    /// Works out, on a copy of the stack, what the owner will write for the handed ends.
    pub fn unsettled(&self, lane: &Lane) -> Unsettled {
        let mut open: Vec<OpenSpan> = self.frames.spans().collect();
        let mut records = Vec::new();
        for &HandedEnd { token, end, details } in &self.handed {
            let settled = if let Ok(position) = open.binary_search_by_key(&token, |span| span.token) {
                let span = open.remove(position);
                let settled = lane.settle(&span, open.get(position).map(|above| above.start), end);
                if let Some(parent) = open[..position].last_mut() {
                    parent.child = parent.child.saturating_add(settled.ticks_for_parent);
                }
                settled
            } else if let Some(orphan) = self.orphan(token).map(|position| &self.orphans[position]) {
                lane.settle(&orphan.span, orphan.covered_from, end)
            } else {
                continue;
            };
            if let Some(record) = settled.record {
                details.emit(record, |record| records.push(record));
            }
        }
        open.extend(self.orphans.iter().filter(|orphan| !orphan.is_ended).map(|orphan| orphan.span));
        open.retain(|span| lane.is_counted(span));
        Unsettled { records, open }
    }
}

impl Lane<'_> {
    /// Leaves an end for the owner, and returns the span that it is for.
    pub fn hand_end(&self, end: HandedEnd) -> Result<OpenSpan, Loss> {
        let mailbox = &mut *self.mailbox.lock();
        let span = mailbox.open_span(end.token).ok_or(Loss::StrayEnd)?;
        mailbox.handed.try_reserve(1).map_err(|_| Loss::OutOfMemory)?;
        mailbox.handed.push_back(end);
        if let Some(frame) = mailbox.frames.find(end.token) {
            frame.mark_ended_elsewhere(end.token);
        } else if let Some(position) = mailbox.orphan(end.token) {
            mailbox.orphans[position].is_ended = true;
        }
        self.set_attention(attention::HANDED_ENDS, true);
        Ok(span)
    }

    /// Removes a span's first memo if `is_wanted` takes its listener, and says whether it has more.
    pub fn take_memo(&self, token: Span, is_wanted: fn(u64) -> bool) -> Option<(Memo, bool)> {
        let memos = &mut self.mailbox.lock().memos;
        let position = memos.partition_point(|memo| memo.token < token);
        memos.get(position).filter(|memo| memo.token == token && is_wanted(memo.listener))?;
        Some((memos.remove(position), memos.get(position).is_some_and(|next| next.token == token)))
    }
}
