//! The part of a lane that other threads change, under its lock.
//!
//! Only a lane's owner changes its stack. So a thread that ends another's span *hands* the end to
//! that lane: it leaves the token and the time here, and sets a bit that turns the owner's fast path
//! off. The owner applies the end before its next event. Until then a snapshot applies it to its own
//! copy, so each end is counted exactly once whether or not the owner ever comes back.
//!
//! An *orphan* is a span that was open when its thread exited. It waits here for an end.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::Loss;

use super::published::PostItem;
use super::stack::Frames;
use super::{Lane, OpenSpan, Settled, Span, attention, flag};
use crate::identity::overlap;
use crate::mapped::Log;
use crate::shared::Shared;
use crate::stats::{Details, Record, RunId, Tag};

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

#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub struct HandedEnd {
    pub token: Span,
    pub end: u64,
    details: Details<'static>,
    text: Vec<u8>,
}

impl HandedEnd {
    /// `None` if there is no memory for the text.
    pub fn new(token: Span, end: u64, details: &Details) -> Option<Self> {
        let mut text = Vec::new();
        text.try_reserve_exact(details.kept_text().len()).ok()?;
        text.extend_from_slice(details.kept_text());
        Some(Self { token, end, details: details.with_text(&[]), text })
    }

    pub fn details(&self) -> Details<'_> {
        self.details.with_text(&self.text)
    }
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Orphan {
    pub span: OpenSpan,
    /// The start of the span that was open inside it.
    covered_from: Option<u64>,
    pub is_ended: bool,
}

pub struct Mailbox<'r> {
    pub frames: Frames<'r>,
    /// Ascending by token.
    pub memos: VecDeque<Memo>,
    /// Each is for a different open span, which bounds their number.
    pub(super) handed: VecDeque<HandedEnd>,
    /// Ascending by token.
    pub(super) orphans: Vec<Orphan>,
    /// In the live file.
    pub(super) log: Option<Log>,
}

/// What a snapshot adds to a lane's totals.
pub struct Unsettled {
    /// For the handed ends that the owner has not seen yet.
    pub records: Vec<Record>,
    /// The tags of those spans that overlapped others, with their [`overlap`] bits.
    pub overlaps: Vec<(Tag, u8)>,
    /// Ascending by token.
    pub open: Vec<OpenSpan>,
}

impl<'r> Mailbox<'r> {
    pub(super) fn new(frames: Frames<'r>, log: Option<Log>) -> Self {
        Self { frames, memos: VecDeque::new(), handed: VecDeque::new(), orphans: Vec::new(), log }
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
            self.publish_all();
        }
        let orphan = Orphan { span, covered_from, is_ended };
        match shared.budget.push(&mut self.orphans, orphan) {
            Some(_) => self.publish(&PostItem::Orphan(orphan)),
            None => shared.count(Loss::AbandonedSpan),
        }
    }

    /// For the owner, which must apply the end before it unlocks the mailbox.
    pub fn take_handed(&mut self) -> Option<HandedEnd> {
        let handed = self.handed.pop_front()?;
        self.publish(&PostItem::Taken(handed.token));
        Some(handed)
    }

    /// Removes an orphan, and settles it.
    pub fn end_orphan(&mut self, lane: &Lane, token: Span, end: u64) -> Option<(OpenSpan, Settled)> {
        let Orphan { span, covered_from, .. } = self.orphans.remove(self.orphan(token)?);
        Some((span, lane.settle(&span, covered_from, end)))
    }

    pub fn unsettled(&self, lane: &Lane) -> Unsettled {
        let (stack, reset_at) = (self.frames.spans().collect(), lane.reset_at.load(Relaxed));
        Unsettled::of(stack, &self.orphans, &self.handed, lane.present_run(), reset_at)
    }
}

impl Unsettled {
    /// Works out, on a copy of the stack, what the owner will write for the handed ends.
    pub(super) fn of(
        mut stack: VecDeque<OpenSpan>,
        orphans: &[Orphan],
        handed: &VecDeque<HandedEnd>,
        mut present: RunId,
        reset_at: Span,
    ) -> Self {
        let (mut records, mut overlaps) = (Vec::new(), Vec::new());
        for handed @ &HandedEnd { token, end, .. } in handed {
            let position = stack.binary_search_by_key(&token, |span| span.token).ok();
            let (span, settled) = if let Some((at, span)) =
                position.and_then(|at| Some((at, stack.remove(at)?)))
            {
                let settled = Settled::of(&span, stack.get(at).map(|above| above.start), end, reset_at);
                if let Some(parent) = stack.get_mut(at.wrapping_sub(1)) {
                    parent.child = parent.child.saturating_add(settled.ticks_for_parent);
                }
                if let Some(above) = stack.get_mut(at) {
                    above.flags |= flag::OUTLIVES;
                    overlaps.push((Tag(span.tag), overlap::OUTLIVED));
                }
                (span, settled)
            } else if let Ok(at) = orphans.binary_search_by_key(&token, |orphan| orphan.span.token) {
                (orphans[at].span, Settled::of(&orphans[at].span, orphans[at].covered_from, end, reset_at))
            } else {
                continue;
            };
            overlaps.extend((span.flags & flag::OUTLIVES != 0).then_some((Tag(span.tag), overlap::OUTLIVES)));
            settled.emit(&span, &handed.details(), &mut present, |record| records.push(record));
        }
        let orphans = orphans.iter().filter(|orphan| !orphan.is_ended).map(|orphan| orphan.span);
        Unsettled {
            records,
            overlaps,
            open: orphans.chain(stack).filter(|span| span.is_counted(reset_at)).collect(),
        }
    }
}

impl Lane<'_> {
    /// Leaves an end for the owner, and returns the span that it is for.
    pub fn hand_end(&self, end: HandedEnd) -> Result<OpenSpan, Loss> {
        let mailbox = &mut *self.mailbox.lock();
        let span = mailbox.open_span(end.token).ok_or(Loss::StrayEnd)?;
        mailbox.handed.try_reserve(1).map_err(|_| Loss::OutOfMemory)?;
        let token = end.token;
        mailbox.handed.push_back(end);
        if let Some(frame) = mailbox.frames.find(token) {
            frame.mark_ended_elsewhere(token);
        } else if let Some(position) = mailbox.orphan(token) {
            mailbox.orphans[position].is_ended = true;
        }
        mailbox.publish_newest_end();
        self.set_attention(attention::HANDED_ENDS, true);
        Ok(span)
    }

    /// Removes a span's first memo if `is_wanted` takes its listener, and says whether it has more.
    pub fn take_memo(&self, token: Span, is_wanted: fn(u64) -> bool) -> Option<(Memo, bool)> {
        let memos = &mut self.mailbox.lock().memos;
        let position = memos.partition_point(|memo| memo.token < token);
        memos.get(position).filter(|memo| memo.token == token && is_wanted(memo.listener))?;
        Some((memos.remove(position)?, memos.get(position).is_some_and(|next| next.token == token)))
    }
}
