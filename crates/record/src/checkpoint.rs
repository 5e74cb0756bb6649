//! Snapshots that the recorder takes by itself: checkpoints, and one at the end.
#![forbid(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::thread::lane::Current;
use crate::{Clock, Control, Recorder};
use opmeter_model::Result;
use opmeter_model::{Loss, Profile};
use opmeter_sys::clock::monotonic_ns;

/// Takes a snapshot away, or the reason why there is none. Recording knows nothing of formats or files.
pub type Sink = Arc<dyn Fn(Result<Profile>) -> Result<()> + Send + Sync>;

/// The due time while there is no checkpoint to write, or one is being written.
pub const NEVER: u64 = u64::MAX;

#[derive(Clone)]
pub struct Checkpoint {
    interval_ns: u64,
    sink: Sink,
}

impl Recorder {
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

    pub(crate) fn finish(&self) {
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
    pub(crate) fn has_checkpoint(self) -> bool {
        self.recorder().checkpoint_due_ns.load(Relaxed) != NEVER
    }

    pub(crate) fn checkpoint_if_due(self) {
        let recorder = self.recorder();
        let due_ns = recorder.checkpoint_due_ns.load(Relaxed);
        // Of the threads that find it due, one writes and the others go on.
        if due_ns == NEVER
            || recorder.checkpoint_clock_ns() < due_ns
            || recorder.checkpoint_due_ns.compare_exchange(due_ns, NEVER, Relaxed, Relaxed).is_err()
        {
            return;
        }
        let started = recorder.options.clock.now();
        let Some(Checkpoint { interval_ns, sink }) = recorder.control.lock().checkpoint.clone() else {
            return;
        };
        if sink(recorder.snapshot()).is_err() {
            recorder.count(Loss::CheckpointFailed);
        }
        let due_ns = recorder.checkpoint_clock_ns().saturating_add(interval_ns);
        recorder.schedule_checkpoint(due_ns, &recorder.control.lock());
        self.exclude_since(started);
    }
}
