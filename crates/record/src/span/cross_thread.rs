//! Spans that cross threads: ended elsewhere, named as a parent elsewhere, or left open at exit.
//!
//! Only a lane's owner changes its stack. Another thread leaves the end in the lane's side, where
//! the owner finds it before its next event, and where a snapshot sees it in the meantime.
#![forbid(unsafe_code)]

use std::collections::VecDeque;

use crate::identity::call_tree::{Key, Role, Scope};
use crate::listeners::list::Note;
use crate::span::end::flag;
use crate::stats::record::{Details, Record};
use crate::thread::frame::OpenSpan;
use crate::thread::lane::{Current, Lane};
use crate::thread::owner::attention;
use crate::{Recorder, Span};
use opmeter_model::{Kind, Loss};
use opmeter_sys::thread::Label;

/// Past this, the spans that exited threads left open are given up, oldest first.
const MAX_ORPHANS: usize = 4096;

#[derive(Clone, Copy)]
struct HandedEnd {
    token: Span,
    end: u64,
    details: Details,
}

/// A span whose thread has exited.
#[derive(Clone, Copy)]
struct Orphan {
    span: OpenSpan,
    covered_from: Option<u64>,
    is_ended: bool,
}

/// The part of a lane that other threads change.
#[derive(Default)]
pub struct Side {
    /// Ascending by token.
    pub notes: Vec<Note>,
    /// Each is for a different open span, which bounds their number.
    handed: VecDeque<HandedEnd>,
    /// Ascending by token.
    orphans: Vec<Orphan>,
}

impl Side {
    fn orphan(&self, token: Span) -> Option<usize> {
        self.orphans.binary_search_by_key(&token, |orphan| orphan.span.token).ok()
    }
}

/// What a snapshot adds to a lane's totals.
#[derive(Default)]
pub struct Unsettled {
    /// For the ends that the owner has not seen yet.
    pub records: Vec<Record>,
    pub open: Vec<OpenSpan>,
}

impl Lane {
    fn open_span(&self, token: Span, side: &Side) -> Option<OpenSpan> {
        match self.stack.find(token, side) {
            Some(frame) => {
                frame.read().filter(|span| span.token == token && !frame.is_ended_elsewhere(token))
            }
            None => Some(side.orphans[side.orphan(token)?])
                .filter(|orphan| !orphan.is_ended)
                .map(|orphan| orphan.span),
        }
    }

    fn hand_end(&self, end: HandedEnd) -> Result<OpenSpan, Loss> {
        let side = &mut *self.side.lock();
        let span = self.open_span(end.token, side).ok_or(Loss::StrayEnd)?;
        side.handed.try_reserve(1).map_err(|_| Loss::OutOfMemory)?;
        side.handed.push_back(end);
        if let Some(frame) = self.stack.find(end.token, side) {
            frame.mark_ended_elsewhere(end.token);
        } else if let Some(position) = side.orphan(end.token) {
            side.orphans[position].is_ended = true;
        }
        self.owner.set(attention::HANDED_ENDS, true);
        Ok(span)
    }

    /// Works out, on a copy of the stack, what the owner will write for the handed ends.
    pub(crate) fn unsettled(&self, side: &Side) -> Unsettled {
        let mut open: Vec<OpenSpan> = self.stack.spans(side).collect();
        let mut records = Vec::new();
        for &HandedEnd { token, end, details } in &side.handed {
            let settled = if let Ok(position) = open.binary_search_by_key(&token, |span| span.token) {
                let span = open.remove(position);
                let settled = self.settle(&span, open.get(position).map(|above| above.start), end);
                if let Some(parent) = open[..position].last_mut() {
                    parent.child = parent.child.saturating_add(settled.ticks_for_parent);
                }
                settled
            } else if let Some(orphan) = side.orphan(token).map(|position| &side.orphans[position]) {
                self.settle(&orphan.span, orphan.covered_from, end)
            } else {
                continue;
            };
            if let Some(record) = settled.record {
                details.emit(record, |record| records.push(record));
            }
        }
        open.extend(side.orphans.iter().filter(|orphan| !orphan.is_ended).map(|orphan| orphan.span));
        open.retain(|span| self.is_counted(span));
        Unsettled { records, open }
    }
}

impl Recorder {
    /// Ends a span that is not on the calling thread's stack.
    #[cold]
    pub(crate) fn end_elsewhere(&self, token: Span, end: u64, mut details: Details) {
        let Some(lane) = self.lanes.of_token(token) else { return self.count(Loss::StrayEnd) };
        lane.add_memory_growth(token, &mut details);
        let span = match lane.hand_end(HandedEnd { token, end, details }) {
            Ok(span) => span,
            Err(cause) => return self.count(cause),
        };
        if span.flags & (flag::NOTED | flag::RUN) != 0
            && let Some(current) = self.current()
        {
            current.announce_end(lane, token, details.metadata);
            if span.flags & flag::RUN != 0 {
                current.checkpoint_if_due();
            }
        }
    }
}

impl Current<'_> {
    /// The scope for a child of `parent`. A parent on another thread lends its model, phase,
    /// partition and call path, but keeps its self time: that thread's time is its own.
    pub(crate) fn scope_inside(self, parent: Span) -> Scope {
        if let Some(position) = self.stack.position(parent) {
            return Scope(self.stack.open()[position].scope());
        }
        let recorder = self.recorder();
        let Some(span) =
            recorder.lanes.of_token(parent).and_then(|lane| lane.open_span(parent, &lane.side.lock()))
        else {
            recorder.count(Loss::UnknownParent);
            return self.scope();
        };
        let key = Key::new(b"", Kind::Default, -1, -1).with_role(Role::Elsewhere);
        self.own_entry(Scope(span.scope), &key).map_or(self.scope(), |entry| entry.inside)
    }

    pub(crate) fn close_handed_spans(self) {
        loop {
            if self.is_fold_due() {
                self.fold();
            }
            // Held until the record is written, so that a snapshot sees the end exactly once.
            let side = &mut *self.side.lock();
            let Some(HandedEnd { token, end, details }) = side.handed.pop_front() else { return };
            if let Some(position) = self.stack.position(token) {
                self.remove(position, end, &details, Some(side));
            } else if let Some(position) = side.orphan(token) {
                let Orphan { span, covered_from, .. } = side.orphans.remove(position);
                self.write_settled(&span, &self.settle(&span, covered_from, end), &details);
            } else {
                self.recorder().count(Loss::StrayEnd);
            }
        }
    }

    /// Gives the lane up as its thread exits. The spans left open can still be ended elsewhere.
    pub(crate) fn vacate(self) {
        self.attend();
        let totals = &mut *self.lock_totals();
        self.fold_and_rewind(totals);
        totals.end_tenancy();
        totals.tenants.latest().label = Label::current();

        let (recorder, side) = (self.recorder(), &mut *self.side.lock());
        let frames = &self.stack.open()[1..];
        for (position, frame) in frames.iter().enumerate() {
            let Some(span) = frame.read() else { continue };
            if side.orphans.len() == MAX_ORPHANS {
                let youngest = side.orphans[MAX_ORPHANS / 2].span.token;
                side.orphans.drain(..MAX_ORPHANS / 2).for_each(|_| recorder.count(Loss::AbandonedSpan));
                side.notes.retain(|note| note.token >= youngest);
            }
            let orphan = Orphan {
                span: OpenSpan { flags: span.flags | flag::STRAGGLER, ..span },
                covered_from: frames.get(position + 1).map(|above| above.start()),
                is_ended: frame.is_ended_elsewhere(span.token),
            };
            if recorder.budget.push(&mut side.orphans, orphan).is_none() {
                recorder.count(Loss::AbandonedSpan);
            }
        }
        self.stack.retain(1, side, |_, _| false);
        self.levels.clear();
        self.owner.give_up();
    }
}
