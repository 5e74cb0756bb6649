//! What happens at the two ends of a run: the choice of whether to sample it, and the reading of the
//! thread's processor time. `thread/pace.rs` has the reasons for both. The fast path calls this too.
//!
//! The scope inside an unsampled run is marked, so no guess fits there. A span that begins in it gets
//! no frame, only a *skipped* token, which names the frame around it. Its end does nothing. A pass, and
//! a child of a span that is not the innermost, need a frame all the same, and get an uncounted one.

use std::sync::atomic::Ordering::Relaxed;

use opmeter_model::Phase;
use opmeter_sys::clock::thread_processor_ns;

use crate::identity::{Role, Scope};
use crate::stats::{Record, RecordType, Tag};
use crate::thread::{
    Context, Current, EndedRun, Entry, Size, Slot, Span, flag, is_recorded, is_skipped, sequence_of,
    skipped_in,
};

/// A child on another thread takes the general path, and costs about this many other events.
const EVENTS_PER_CHILD: u64 = 4;

impl<'r> Context<'r> {
    /// Without a budget, a token that looks skipped is made up, and its end counts as misuse.
    #[inline(always)]
    pub(super) fn has_skipped(&self, span: Span) -> bool {
        is_skipped(span) && self.allowance.is_some()
    }

    #[inline(always)]
    pub(super) fn needs_no_end(&self, span: Span) -> bool {
        !is_recorded(span) && (span == 0 || self.has_skipped(span))
    }

    /// Whether the ops inside a span are measured. One that has ended cannot say, and so counts as sampled.
    pub fn is_sampled(&'r self, span: Span) -> bool {
        if !self.host_knows_of_sampling.load(Relaxed) {
            self.host_knows_of_sampling.store(true, Relaxed);
        }
        if span == 0 || is_skipped(span) {
            return false;
        }
        if self.allowance.is_none() {
            return true;
        }
        let here = self.lanes.find().filter(|lane| lane.stack.top().token() == span).map(Current::scope);
        let elsewhere = || Some(Scope(self.lanes.of_token(span)?.mailbox.lock().open_span(span)?.scope));
        here.or_else(elsewhere).is_none_or(|scope| !scope.is_unsampled())
    }
}

impl Current<'_> {
    /// The token for an event that the thread's run leaves out, if it does.
    #[inline(always)]
    pub fn skip(self) -> Option<Span> {
        self.scope().is_unsampled().then(|| {
            self.skipped.set(self.skipped.get().wrapping_add(1));
            skipped_in(self.stack.top().token())
        })
    }

    /// The tag and the inner scope of a run that is about to begin, with the token `run`.
    pub(super) fn plan_run(self, entry: &Entry, run: Span) -> (Tag, Scope) {
        let (context, lane) = (self.context(), self.lane());
        let is_sampled = self.cache.with_pace(entry, |pace| {
            let is_sampled = context.allowance.is_none_or(|allowance| {
                let mut dice = self.dice.get();
                let is_sampled = pace.choose(allowance, &mut dice);
                self.dice.set(dice);
                if is_sampled {
                    pace.children_before = lane.children_elsewhere.load(Relaxed);
                }
                is_sampled
            });
            // A track moves between threads, so none of them has its processor time.
            if pace.is_long()
                && entry.key().role == Role::Run(Phase::Steady)
                && lane.size == Size::Full
                && lane.track.load(Relaxed) == 0
                && context.options.clock.is_real()
                && let Some(used_ns) = thread_processor_ns()
            {
                pace.processor_time_at = (run, used_ns);
            }
            is_sampled
        });
        if is_sampled == Some(false) {
            return (entry.tag.as_a(RecordType::UnsampledRun), entry.inside.unsampled());
        }
        self.put_off_fold(context.allowance.is_some());
        (entry.tag, entry.inside)
    }

    /// For a run whose record comes next. `is_now` is false for one that another thread ended earlier.
    pub(super) fn note_end_of_run(self, run: &Slot, end: u64, is_now: bool, hosts_ns: Option<u64>) {
        if run.flags() & (flag::RUN | flag::UNCOUNTED) != flag::RUN {
            return;
        }
        let (context, lane, token) = (self.context(), self.lane(), run.token());
        let (is_sampled, skipped) = (Tag(run.tag()).is(RecordType::Run), self.skipped.take());
        self.put_off_fold(false);
        if skipped != 0 {
            self.append(Record::of(RecordType::Skipped, skipped, 0));
        }
        let ns = context.options.clock.rate_at(end).to_ns(end.saturating_sub(run.start()));
        self.cache.with_pace(run.entry.get(), |pace| {
            let events = if is_sampled && context.allowance.is_some() {
                let children = lane.children_elsewhere.load(Relaxed).wrapping_sub(pace.children_before);
                let own = sequence_of(lane.next_token()).wrapping_sub(sequence_of(token));
                u64::from(own) + EVENTS_PER_CHILD * u64::from(children)
            } else {
                skipped.into()
            };
            let ended = EndedRun { ns, is_sampled, events, hosts_ns: hosts_ns.unwrap_or(0) };
            let is_slow = pace.learn(&ended, context.allowance);
            if is_slow
                && is_now
                && pace.processor_time_at.0 == token
                && let Some(used_ns) = thread_processor_ns()
            {
                let used_ns = used_ns.saturating_sub(pace.processor_time_at.1);
                self.append(Record {
                    end: used_ns,
                    ..Record::of(RecordType::ProcessorTime, sequence_of(token), 0)
                });
            }
        });
    }
}
