//! How a lane's owner writes records down, and when it folds them.
//!
//! The owner folds whenever its buffer has [`FOLD_AT`] records. If a snapshot has the totals just
//! then, it goes on appending instead, and only waits once the buffer is nearly full. Every write is
//! followed by that check, so there is always room for the next event.

use super::{Current, Lane, Span};
use crate::identity::Scope;
use crate::stats::{Details, Record, Totals};

/// Few enough records to stay in the first-level cache.
pub const FOLD_AT: usize = 256;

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
        self.lane().buffer.push(record.to_words()) >= FOLD_AT
    }

    /// Writes down an event that ended at `now`.
    pub fn write(self, event: Record, details: &Details, now: u64) {
        self.write_without_folding(event, details);
        self.fold_if_due(now);
    }

    pub fn write_without_folding(self, event: Record, details: &Details) {
        details.emit(event, |record| _ = self.append(record));
    }

    #[inline]
    pub fn is_fold_due(self) -> bool {
        self.lane().buffer.used() >= FOLD_AT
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
        totals.clear_if_stale();
        self.fold_and_rewind(&mut totals);
        true
    }

    pub fn fold_and_rewind(self, totals: &mut Totals) {
        self.lane().fold_into(totals);
        self.lane().buffer.rewind(&mut totals.cursor);
    }
}
