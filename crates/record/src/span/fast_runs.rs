//! The usual case, as in [`crate::span::fast`], for runs and statuses. A model has only a few of them an
//! invoke, so the general path's code would be out of cache each time.

use crate::clock::cycle_counter;
use crate::identity::call_tree::Role;
use crate::span::detour;
use crate::span::end::flag;
use crate::stats::record::Record;
use crate::thread::cache::mark;
use crate::thread::lane::{Current, sequence_of};
use crate::{Recorder, Span, Subject, Text};
use opmeter_model::Phase;

impl Current<'_> {
    #[inline(always)]
    fn try_run_begin(self, model: Text, phase: Phase) -> Option<Span> {
        let guess = self.entries.guess();
        let is_right = guess.plain_scope == self.scope().0 | mark::RUN
            && matches!(guess.role, Role::Run(guessed) if guessed as u32 == phase as u32)
            && model.equals(guess.name);
        let run = if is_right { self.try_open(guess)? } else { return None };
        self.stack.top().add_flags(flag::RUN);
        self.order_origin.set(sequence_of(run).wrapping_add(1));
        Some(run)
    }

    #[inline(always)]
    fn try_report(self, subject: Subject, word: u64) -> bool {
        let guess = self.entries.guess();
        let is_right = guess.plain_scope == self.scope().0 | mark::STATUS
            && matches!(guess.role, Role::Status(guessed) if guessed == word)
            && guess.kind as u32 == subject.kind
            && guess.index == subject.index
            && guess.graph == Recorder::graph_of_status(subject.index, subject.graph)
            && subject.name.equals(guess.name);
        if is_right {
            self.entries.confirm(guess);
            self.skip_in_run_order();
            let (now, sequence) = (cycle_counter(), sequence_of(self.take_token()));
            self.write_finished(Record { start: now, end: now, child: 0, tag: guess.tag, sequence });
        }
        is_right
    }
}

impl Recorder {
    /// A run begun while recording is stopped is not counted, but still gives its model and phase
    /// to the events that follow a start.
    #[inline(always)]
    pub fn run_begin(&self, model: Text, phase: Phase) -> Span {
        let model = if let Text::Null = model { Text::Bytes(&[]) } else { model };
        if let Some(lane) = self.lanes.undisturbed()
            && let Some(run) = lane.try_run_begin(model, phase)
        {
            return run;
        }
        self.open_run(model, phase)
    }

    /// [`Self::end`], for a span that is most likely a run.
    #[inline(always)]
    pub fn run_end(&self, run: Span) {
        match self.lanes.undisturbed() {
            Some(lane) if lane.stack.top().has_only(flag::RUN, run) && !lane.has_checkpoint() => {
                // SAFETY: the top frame holds `run`.
                unsafe { lane.end_top(run, cycle_counter()) }
            }
            _ => detour::end(self, run),
        }
    }

    /// Counts a status. A failure that names an op is also counted in that op's row.
    #[inline(always)]
    pub fn report(&self, subject: Subject, word: u64) {
        match self.lanes.undisturbed() {
            Some(lane) if lane.try_report(subject, word) => {}
            _ => self.report_blaming(subject, word, None),
        }
    }
}
