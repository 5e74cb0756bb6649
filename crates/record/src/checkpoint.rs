//! Snapshots that a context takes by itself: checkpoints, and one at the end.

use std::sync::atomic::Ordering::Relaxed;

use opmeter_model::{Loss, Profile};
use opmeter_sys::clock::monotonic_ns;

use crate::clock::Clock;
use crate::shared::{Checkpoint, Control, NEVER, Shared, Sink};
use crate::thread::{Context, Current};

const OVERDUE_NS: u64 = 1_000_000_000;

impl Shared {
    /// From now on, the end of a run or an outermost pass gives `sink` a snapshot, if `interval_ns`
    /// has passed since it finished with the last one.
    pub fn set_checkpoint(&self, sink: Option<Sink>, interval_ns: u64) {
        let mut control = self.control.lock();
        control.checkpoint = sink.map(|sink| Checkpoint { interval_ns, sink });
        self.schedule_checkpoint(0, &control);
    }

    pub(crate) fn schedule_checkpoint(&self, due_ns: u64, control: &Control) {
        self.checkpoint_due_ns.store(if control.checkpoint.is_some() { due_ns } else { NEVER }, Relaxed);
    }

    /// `sink` gets one snapshot when the recorder is dropped, or at exit if it never is.
    pub fn set_final_sink(&self, sink: Option<Sink>) {
        self.control.lock().at_end = sink;
    }
}

impl Context<'_> {
    /// Gives the final sink its snapshot, the first time that it is called.
    pub fn finish(&self) {
        self.finish_live_file();
        let (sink, is_in_forked_child) = {
            let mut control = self.control.lock();
            (control.at_end.take(), control.is_in_forked_child)
        };
        let Some(sink) = sink else { return };
        let snapshot = self.snapshot();
        // Most children are only forked to do something else, and want no empty report.
        let is_empty = |profile: &Profile| profile.rows.is_empty() && profile.telemetry.is_empty();
        if !(is_in_forked_child && snapshot.as_ref().is_ok_and(is_empty)) {
            // Nobody is left to return an error to; the sink has to tell of it.
            drop(sink(snapshot));
        }
    }

    fn checkpoint_clock_ns(&self) -> u64 {
        match self.options.clock {
            Clock::Host(_) => self.options.clock.now(),
            Clock::Counter | Clock::System => monotonic_ns(),
        }
    }
}

impl Current<'_> {
    #[inline(always)]
    pub fn has_checkpoint(self) -> bool {
        self.context().checkpoint_due_ns.load(Relaxed) != NEVER
    }

    /// Called as a run or a pass ends. A *boundary* is the end of a run or of an outermost pass. The end
    /// of any other pass will do once a checkpoint is overdue, since the outermost may never end.
    pub fn checkpoint_if_due(self, is_boundary: bool) {
        let context = self.context();
        let due_ns = context.checkpoint_due_ns.load(Relaxed);
        if due_ns == NEVER {
            return;
        }
        let now_ns = context.checkpoint_clock_ns();
        if !is_boundary && due_ns == 0 {
            // The first is due at once, so nothing has said yet from when it is late.
            _ = context.checkpoint_due_ns.compare_exchange(0, now_ns, Relaxed, Relaxed);
            return;
        }
        // Of the threads that find it due, one writes and the others go on.
        if now_ns < due_ns.saturating_add(if is_boundary { 0 } else { OVERDUE_NS })
            || context.checkpoint_due_ns.compare_exchange(due_ns, NEVER, Relaxed, Relaxed).is_err()
        {
            return;
        }
        let started = context.options.clock.now();
        let Some(Checkpoint { interval_ns, sink }) = context.control.lock().checkpoint.clone() else {
            return;
        };
        if sink(context.snapshot()).is_err() {
            context.count(Loss::CheckpointFailed);
        }
        let due_ns = context.checkpoint_clock_ns().saturating_add(interval_ns);
        context.schedule_checkpoint(due_ns, &context.control.lock());
        self.exclude_since(started);
    }
}
