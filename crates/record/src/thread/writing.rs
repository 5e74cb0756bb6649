//! How a lane's owner writes records down, and when it folds them.
//!
//! The owner folds whenever its buffer has [`FOLD_AT`] records. If a snapshot has the totals just
//! then, it goes on appending instead, and only waits once the buffer is nearly full. Every write is
//! followed by that check, so there is always room for the next event.
//!
//! The fast path does not say which run its events are of. So between calls, the fold's present run is
//! always that of the innermost open span, if that has one.

use super::{Current, Lane, Span, follow_run};
use crate::identity::Scope;
use crate::stats::{Details, Record, RecordType, RunId, Totals};

/// Few enough records to stay in the first-level cache.
pub const FOLD_AT: usize = 256;
const MOST_PUT_OFF: usize = 2048;

impl Lane<'_> {
    /// Folds the records that are in the buffer. Any thread may do so.
    pub fn fold_into(&self, totals: &mut Totals) {
        let slots = self.buffer.take(&mut totals.cursor);
        totals.fold(slots, self.context.options.clock.rate(), &self.context.budget);
    }
}

impl Current<'_> {
    /// The scope that a span would begin in now.
    #[inline(always)]
    pub fn scope(self) -> Scope {
        Scope(self.stack.top().scope())
    }

    /// Takes the next token, for an event that has a place in the run order if it `is_step`.
    #[inline(always)]
    pub fn token_for(self, is_step: bool) -> Span {
        if !is_step {
            self.order_origin.set(self.order_origin.get().wrapping_add(1));
        }
        self.take_token()
    }

    /// Appends a record, and returns whether a fold is due.
    #[inline(always)]
    pub fn append(self, record: Record) -> bool {
        self.lane().buffer.push(record.to_words()) >= self.lane().buffer.fold_at()
    }

    /// Writes down an event that was never open. `outer` is as for [`Details::emit`].
    pub fn write(self, event: Record, details: &Details, outer: Option<u32>, now: u64) {
        details.emit(event, outer, |record| _ = self.append(record));
        self.fold_if_due(now);
    }

    /// Has the fold add the next events to `run`.
    #[inline]
    pub fn follow_run(self, run: RunId) {
        let mut present = self.lane().present_run();
        follow_run(&mut present, run, |record| _ = self.append(record));
        self.set_present_run(present);
    }

    /// Has the fold set the present run aside, and start on a new one, or on none.
    pub fn begin_run(self, run: RunId) {
        let present = self.lane().present_run();
        if present != 0 {
            self.append(Record::of(RecordType::BeginRun, present, run));
        }
        self.set_present_run(run);
    }

    /// A fold in a run that is seldom sampled finds nothing in cache, and would take a tenth from every
    /// op's share of that run. So it waits for the run's end, if there is room.
    pub fn put_off_fold(self, is_put_off: bool) {
        let buffer = &self.lane().buffer;
        buffer.set_fold_at(if is_put_off {
            (buffer.capacity() / 2).clamp(FOLD_AT, MOST_PUT_OFF)
        } else {
            FOLD_AT
        });
    }

    #[inline]
    pub fn is_fold_due(self) -> bool {
        self.lane().buffer.used() >= self.lane().buffer.fold_at()
    }

    #[inline]
    pub fn fold_if_due(self, now: u64) {
        if self.is_fold_due() {
            self.fold_and_exclude(now);
        }
    }

    /// Folds, and keeps the time from `now` until it is done out of the open span's self time.
    pub fn fold_and_exclude(self, now: u64) {
        if self.fold() {
            self.exclude_since(now);
        }
    }

    /// Takes the time since `then` out of the open span's self time.
    pub fn exclude_since(self, then: u64) {
        self.stack.top().exclude(self.context().options.clock.now().saturating_sub(then));
    }

    /// Folds and returns true, unless a snapshot has the totals and there is room to go on without them.
    pub fn fold(self) -> bool {
        let lane = self.lane();
        let mut totals = match lane.totals.try_lock() {
            Some(totals) => totals,
            None if lane.buffer.room() > 2 * Details::MAX_RECORDS => return false,
            None => lane.totals.lock(),
        };
        totals.clear_if_stale(&self.context().budget);
        self.fold_and_rewind(&mut totals);
        true
    }

    pub fn fold_and_rewind(self, totals: &mut Totals) {
        self.lane().fold_into(totals);
        totals.rewind(&self.lane().buffer);
    }
}
