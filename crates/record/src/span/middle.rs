//! The middle path: the fast path's usual events, in a context that has listeners or the system's clock.
//!
//! It keeps the fast path free of both, and costs a third of the general path. Each call does the whole
//! job, or changes nothing and returns `None`.

use opmeter_sys::clock::monotonic_ns;

use super::announce::Memos;
use crate::clock::cycle_counter;
use crate::identity::{GivenKey, Id};
use crate::shared::mode;
use crate::thread::{Call, Context, Current, Entry, OpenSpan, Span, flag};

/// A lane whose context has no mode but those two.
#[derive(Clone, Copy)]
pub struct Middle<'r> {
    lane: Current<'r>,
    mode: u32,
}

impl<'r> Context<'r> {
    #[inline(always)]
    pub(super) fn middle(&'r self) -> Option<Middle<'r>> {
        let (lane, mode) = (self.lanes.unasked()?, self.mode());
        (mode & !(mode::HAS_LISTENERS | mode::SYSTEM_CLOCK) == 0).then_some(Middle { lane, mode })
    }
}

impl<'r> Middle<'r> {
    #[inline(always)]
    fn now(self) -> u64 {
        if self.mode & mode::SYSTEM_CLOCK != 0 { monotonic_ns() } else { cycle_counter() }
    }

    #[inline(always)]
    pub fn begin(self, key: GivenKey) -> Option<Span> {
        match self.lane.guess_in_place_of(Call::Event, key) {
            Some(guess) if key.name.equals(guess.key().name) => self.open(guess),
            _ if key.as_pass().is_some() => None,
            _ => self.lane.skip(),
        }
    }

    #[inline(always)]
    pub fn begin_id(self, id: Id) -> Option<Span> {
        match self.lane.guess_for_id(id, self.lane.scope()) {
            Some(guess) => self.open(guess),
            None => self.lane.skip(),
        }
    }

    #[inline(always)]
    fn open(self, entry: &'r Entry<'r>) -> Option<Span> {
        if self.mode & mode::HAS_LISTENERS != 0 {
            return Some(self.open_heard(entry));
        }
        self.lane.try_open_by(entry, entry.is_step(), || self.now())
    }

    #[inline(never)]
    fn open_heard(self, entry: &'r Entry<'r>) -> Span {
        let (lane, mut memos) = (self.lane, Memos::default());
        lane.cache.confirm(entry);
        lane.tell_of_begin(entry.key(), &mut memos);
        if lane.stack.is_full() {
            lane.make_room_for_span();
        }
        let (token, run) = (lane.token_for(entry.is_step()), lane.stack.top().run());
        let flags = lane.keep_memos(token, memos);
        let Some(slot) = lane.stack.push() else { return 0 };
        slot.entry.set(entry);
        slot.fill(&OpenSpan {
            token,
            tag: entry.tag.0,
            scope: entry.inside.0,
            run,
            flags,
            start: self.now(),
            ..OpenSpan::default()
        });
        token
    }

    #[inline(always)]
    pub fn end(self, span: Span) -> Option<()> {
        let lane = self.lane;
        if lane.stack.top().is_plainly(span) {
            return lane.end_top(span, self.now());
        }
        lane.stack.top().has_only(flag::HAS_HANDLE, span).then_some(())?;
        lane.end_top(span, self.now())?;
        lane.announce_end(lane.lane(), span, flag::HAS_HANDLE, None);
        Some(())
    }

    #[inline(always)]
    pub fn next(self, span: Span, id: Id) -> Option<Span> {
        if self.lane.context().needs_no_end(span) {
            return self.begin_id(id);
        }
        (self.mode == mode::SYSTEM_CLOCK).then(|| self.lane.try_next(span, id, monotonic_ns))?
    }
}
