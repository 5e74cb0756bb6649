//! The fast path: the event is the one that came next last time, and spans end in order.
//!
//! A begin checks the cache's guess, fills a frame and reads the cycle counter. An end reads the
//! counter, and appends a record. Most of that runs while the processor waits for the counter.
//!
//! The rules for this file:
//!
//! - Nothing here locks, allocates, panics, or writes memory that another thread writes. Only a fold and
//!   the two ends of a run do more, behind [`fallback`]'s guard.
//! - Each call either does the whole job, or changes nothing and hands over to [`fallback`].
//! - It gives exactly the general path's results. The tests play one model of events through both.
//!
//! It need not ask about listeners, clocks or other threads. Whatever needs the general path sets a
//! bit in the owner's word, and then `undisturbed` finds no lane.
//!
//! A model has few runs and statuses, but their fast paths earn their place: they save 69 ns a run and
//! 37 ns a status, with the general path's code in cache. In a host it seldom is.

use std::cell::Cell;

use opmeter_model::Phase;
use opmeter_sys::rarely;

use super::fallback;
use super::status::graph_of_status;
use crate::clock::{counter_rate, cycle_counter};
use crate::identity::{GivenKey, Id, Role, Scope, SpanKey, Status, Terminated, Text, traits};
use crate::stats::{Record, RecordType, Tag};
use crate::thread::{Call, Context, Current, Entry, Lane, OpenSpan, Slot, Span, flag, id_of, sequence_of};

/// A clock reading that is shared by finished events which a host reports in one go.
#[derive(Default)]
pub struct Burst(Cell<u64>);

impl Burst {
    /// Has the next event read the clock again.
    #[inline(always)]
    pub fn end(&self) {
        self.0.set(0);
    }

    #[inline(always)]
    fn now(&self) -> u64 {
        if self.0.get() == 0 {
            self.0.set(cycle_counter());
        }
        self.0.get()
    }
}

#[inline(always)]
fn usually(condition: bool) -> bool {
    if !condition {
        rarely();
    }
    condition
}

impl<'r> Current<'r> {
    /// The guess, if `call` may use it here.
    #[inline(always)]
    fn guess_for(self, call: Call) -> Option<&'r Entry<'r>> {
        self.cache.guess().filter(|guess| guess.fits(call, self.scope()))
    }

    /// As [`Self::guess_for`], for the calls that an unsampled run does not leave out.
    #[inline(always)]
    fn guess_in_any_run(self, call: Call) -> Option<&'r Entry<'r>> {
        self.cache.guess().filter(|guess| guess.fits(call, self.scope().unmarked()))
    }

    #[inline(always)]
    pub(super) fn guess_for_id(self, id: Id, scope: Scope) -> Option<&'r Entry<'r>> {
        self.cache.guess().filter(|guess| guess.fits_id(id, scope))
    }

    /// The guess, if it is right for `key` in all but the name.
    #[inline(always)]
    pub(super) fn guess_in_place_of(self, call: Call, key: GivenKey) -> Option<&'r Entry<'r>> {
        let guess = if let Call::Status = call { self.guess_in_any_run(call) } else { self.guess_for(call) }?;
        guess.prefetch_keys();
        let known = guess.key();
        // One branch for all three, which keeps the code short.
        let differences =
            (known.index ^ key.index) | (known.graph ^ key.graph) | i64::from(known.kind as u32 ^ key.kind);
        usually(differences == 0).then_some(guess)
    }

    /// Opens a span but for the clock reading, which the caller publishes with the token.
    #[inline(always)]
    fn prepare(self, slot: &Slot<'r>, entry: &'r Entry<'r>, is_step: bool) -> Span {
        self.cache.confirm(entry);
        slot.entry.set(entry);
        slot.prepare(entry.tag.0, entry.inside.0);
        self.token_for(is_step)
    }

    /// `None` if the stack is full. `is_step` is the entry's own, which most callers know already.
    #[inline(always)]
    fn try_open(self, entry: &'r Entry<'r>, is_step: bool) -> Option<Span> {
        self.try_open_by(entry, is_step, cycle_counter)
    }

    #[inline(always)]
    pub(super) fn try_open_by(
        self,
        entry: &'r Entry<'r>,
        is_step: bool,
        clock: impl Fn() -> u64,
    ) -> Option<Span> {
        let (run, slot) = (self.stack.top().run(), self.stack.push()?);
        slot.set_run(run);
        let token = self.prepare(slot, entry, is_step);
        slot.publish(token, clock());
        Some(token)
    }

    /// The stack must not be full, and no run may be the present one.
    pub(super) fn open_guessed_run(self, entry: &'r Entry<'r>) -> Span {
        let (tag, scope) = self.plan_run(entry, self.lane().next_token());
        let Some(slot) = self.stack.push() else { return 0 };
        let run = self.prepare(slot, entry, false);
        self.set_present_run(id_of(run));
        self.restart_run_order(run);
        let span = OpenSpan {
            token: run,
            tag: tag.0,
            scope: scope.0,
            run: id_of(run),
            flags: flag::RUN,
            ..OpenSpan::default()
        };
        slot.fill(&OpenSpan { start: cycle_counter(), ..span });
        run
    }

    #[inline(always)]
    fn try_begin_id(self, id: Id) -> Option<Span> {
        self.try_open(self.guess_for_id(id, self.scope())?, true)
    }

    /// Writes down the innermost span, and frees its slot. Returns whether a fold is due.
    #[inline(always)]
    fn write_span(self, slot: &Slot, parent: &Slot, token: Span, now: u64) -> bool {
        let (start, tag) = (slot.start(), Tag(slot.tag()));
        let record = Record { start, end: now, child: slot.child(), tag, sequence: sequence_of(token) };
        parent.exclude_measured(now.saturating_sub(start));
        slot.free();
        self.append(record)
    }

    /// Ends the innermost span, which has `token`. `None` if no span is open.
    #[inline(always)]
    pub(super) fn end_top(self, token: Span, now: u64) -> Option<()> {
        let (slot, parent) = (self.stack.top(), self.stack.pop()?);
        if self.write_span(slot, parent, token, now) {
            fallback::fold(self, now);
        }
        Some(())
    }

    #[inline(always)]
    fn try_end_at(self, span: Span, now: u64) -> bool {
        self.stack.top().is_plainly(span) && self.end_top(span, now).is_some()
    }

    /// The next span takes the slot of the one that ends.
    #[inline(always)]
    pub(super) fn try_next(self, span: Span, id: Id, clock: impl Fn() -> u64) -> Option<Span> {
        let slot = Some(self.stack.top()).filter(|slot| slot.is_plainly(span))?;
        let parent = self.stack.below_top()?;
        let guess = self.guess_for_id(id, Scope(parent.scope()))?;
        let now = clock();
        if self.write_span(slot, parent, span, now) {
            self.stack.pop();
            return Some(fallback::fold_and_open(self, now, guess));
        }
        let token = self.prepare(slot, guess, true);
        slot.publish(token, now);
        Some(token)
    }

    /// Writes down an event that was never open, and folds if that is due.
    #[inline(always)]
    fn write_finished(self, guess: &'r Entry<'r>, tag: Tag, start: u64, end: u64) {
        self.cache.confirm(guess);
        if self.append(Record {
            start,
            end,
            child: 0,
            tag,
            sequence: sequence_of(self.token_for(guess.is_step())),
        }) {
            fallback::fold(self, cycle_counter());
        }
    }

    #[inline(always)]
    fn add_guessed(self, guess: &'r Entry<'r>, duration_ns: u64, now: u64) {
        self.stack.top().exclude(counter_rate(now).to_ticks(duration_ns));
        self.write_finished(guess, guess.tag.as_a(RecordType::Added), now, duration_ns);
    }

    #[inline(always)]
    fn try_pass_end(self, name: Text) -> bool {
        let (now, slot) = (cycle_counter(), self.stack.top());
        let entry = slot.entry.get();
        let is_ended =
            entry.is_fast_pass() && name.equals(entry.key().name) && self.try_end_at(slot.token(), now);
        if is_ended && self.has_checkpoint() {
            fallback::checkpoint(self, entry.has(traits::LIKE_OUTERMOST_PASS));
        }
        is_ended
    }
}

impl<'r> Context<'r> {
    #[inline(always)]
    pub fn begin(&'r self, key: GivenKey) -> Span {
        let name = key.name.pack();
        if let Some(lane) = self.lanes.undisturbed()
            && let Some(guess) = lane.guess_in_place_of(Call::Event, key)
        {
            if key.name.equals(guess.key().name)
                && let Some(span) = lane.try_open(guess, usually(guess.is_step()))
            {
                return span;
            }
            return fallback::begin_in_place_of(lane, name, guess);
        }
        rarely();
        fallback::begin(self, name, key.kind, key.index, key.graph)
    }

    #[inline(always)]
    pub fn begin_id(&'r self, id: Id) -> Span {
        if let Some(lane) = self.lanes.undisturbed()
            && let Some(span) = lane.try_begin_id(id)
        {
            return span;
        }
        rarely();
        fallback::begin_id(self, id)
    }

    #[inline(always)]
    pub fn end(&'r self, span: Span) {
        if self.needs_no_end(span) {
            rarely();
            return;
        }
        match self.lanes.undisturbed() {
            Some(lane) if lane.try_end_at(span, cycle_counter()) => {}
            _ => {
                rarely();
                fallback::end(self, span)
            }
        }
    }

    #[inline(always)]
    pub fn next(&'r self, span: Span, id: Id) -> Span {
        if let Some(lane) = self.lanes.undisturbed()
            && let Some(span) = lane.try_next(span, id, cycle_counter)
        {
            return span;
        }
        rarely();
        fallback::next(self, span, id)
    }

    #[inline(always)]
    pub fn add(&'r self, key: GivenKey, value: u64) {
        if let Some(lane) = self.lanes.undisturbed()
            && let Some(guess) = lane.guess_in_place_of(Call::Event, key)
            && key.name.equals(guess.key().name)
        {
            return lane.add_guessed(guess, value, cycle_counter());
        }
        // A copy, so that the key only goes to memory on this branch.
        fallback::add(self, &GivenKey { ..key }, value)
    }

    #[inline(always)]
    pub fn add_id(&'r self, burst: &Burst, id: Id, duration_ns: u64) {
        if let Some(lane) = self.lanes.undisturbed()
            && let Some(guess) = lane.guess_for_id(id, lane.scope())
        {
            return lane.add_guessed(guess, duration_ns, burst.now());
        }
        burst.end();
        fallback::add_id(self, id, duration_ns);
    }

    #[inline(always)]
    pub fn pass_start(&'r self, name: Text) {
        if let Some(lane) = self.lanes.undisturbed()
            && let Some(guess) = lane.guess_for(Call::Pass)
            && name.equals(guess.key().name)
            && lane.try_open(guess, false).is_some()
        {
            return;
        }
        fallback::pass_start(self, name.pack());
    }

    #[inline(always)]
    pub fn pass_end(&'r self, name: Text) {
        match self.lanes.undisturbed() {
            Some(lane) if lane.try_pass_end(name) => {}
            _ => fallback::pass_end(self, name.pack()),
        }
    }

    #[inline(always)]
    pub fn run_begin(&'r self, model: Text, phase: Phase) -> Span {
        self.run_begin_variant(model, Text::Null, phase)
    }

    #[inline(always)]
    pub fn run_begin_variant(&'r self, model: Text, variant: Text, phase: Phase) -> Span {
        let (model, variant) = (model.or_empty(), variant.or_empty());
        let is_named = |key: &SpanKey<Terminated>| match key.model_and_variant() {
            Some((its_model, its_variant)) => model.equals(its_model) && variant.equals(its_variant),
            None => model.equals(key.name) && variant.is_empty(),
        };
        if let Some(lane) = self.lanes.undisturbed()
            && lane.lane().present_run() == 0
            && let Some(guess) = lane.guess_in_any_run(Call::Run)
            && guess.key().role == Role::Run(phase)
            && is_named(guess.key())
            && !lane.stack.is_full()
        {
            return fallback::open_run(lane, guess);
        }
        fallback::run_begin(self, model.pack(), variant.pack(), phase)
    }

    #[inline(always)]
    pub fn run_end(&'r self, run: Span) {
        if let Some(lane) = self.lanes.undisturbed()
            && lane.stack.top().has_only(flag::RUN, run)
            && !lane.has_checkpoint()
        {
            let now = cycle_counter();
            fallback::note_end_of_run(lane, lane.stack.top(), now);
            lane.end_top(run, now);
            return lane.set_present_run(0);
        }
        fallback::end(self, run);
    }

    #[inline(always)]
    pub fn report(&'r self, key: GivenKey, status: Status) {
        let counted = GivenKey { graph: graph_of_status(key.index, key.graph), ..key };
        if let Some(lane) = self.lanes.undisturbed()
            && let Some(guess) = lane.guess_in_place_of(Call::Status, counted)
            && guess.key().role == Role::Status(status)
            && key.name.equals(guess.key().name)
        {
            let now = cycle_counter();
            return lane.write_finished(guess, guess.tag, now, now);
        }
        fallback::report(self, &GivenKey { ..key }, status);
    }
}

/// The calls of a thread handle. On any thread but the lane's owner, they go through the context.
impl<'r> Lane<'r> {
    #[inline(always)]
    pub fn begin_id(&'r self, id: Id) -> Span {
        if let Some(lane) = self.if_undisturbed()
            && let Some(span) = lane.try_begin_id(id)
        {
            return span;
        }
        rarely();
        fallback::begin_id(self.context, id)
    }

    #[inline(always)]
    pub fn end(&'r self, span: Span) {
        if self.context.needs_no_end(span) {
            rarely();
            return;
        }
        match self.if_undisturbed() {
            Some(lane) if lane.try_end_at(span, cycle_counter()) => {}
            _ => {
                rarely();
                fallback::end(self.context, span)
            }
        }
    }

    #[inline(always)]
    pub fn next(&'r self, span: Span, id: Id) -> Span {
        if let Some(lane) = self.if_undisturbed()
            && let Some(span) = lane.try_next(span, id, cycle_counter)
        {
            return span;
        }
        rarely();
        fallback::next(self.context, span, id)
    }
}
