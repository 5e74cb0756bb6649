//! Timing nodes, and telling where an invoke begins and ends, which TFLite does not announce.
//!
//! A run begins with the first node of the outermost subgraph, and ends after its last node or at a
//! failure. Where two timed nodes follow each other, the first is *chained*: its span is left open,
//! and the second ends it and begins its own on one reading of the clock.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use super::subgraph::{Subgraph, Timing, UNREGISTERED, role};
use crate::hosts::litert::INTERPRETER;
use crate::hosts::litert::runtime::layout::{ERROR, Node, OK, Status};
use opmeter_model::Kind;
use opmeter_record::{GivenKey, Recorder, Span};
use opmeter_sys::panics::contained;
use opmeter_sys::thread;

#[inline(never)]
fn report(recorder: &Recorder, name: &[u8], status: Status, index: i64, graph: i64) {
    let status = opmeter_record::Status { source: INTERPRETER, code: status as u32 };
    recorder.report(GivenKey::of(name, Kind::Telemetry, index, graph), status);
}

impl Subgraph {
    #[inline(always)]
    pub fn begin_node(&self, recorder: &Recorder, timing: Timing) -> Span {
        if timing.id == UNREGISTERED {
            return self.begin_unregistered(recorder);
        }
        match self.chained.take() {
            0 => recorder.begin_id(timing.id),
            previous => recorder.next(previous, timing.id),
        }
    }

    #[inline(always)]
    pub fn end_node(&self, recorder: &Recorder, index: usize, timing: Timing, span: Span, status: Status) {
        if status != OK {
            self.fail_node(recorder, index, span, status);
        } else if timing.is(role::CHAINED) {
            self.chained.set(span);
        } else {
            recorder.end(span);
            if timing.is(role::LAST) && self.run.get().is_some() {
                self.end_run_unless_told();
            }
        }
    }

    /// With no memory left for an id, the time still has to reach the totals.
    #[cold]
    #[inline(never)]
    fn begin_unregistered(&self, recorder: &Recorder) -> Span {
        self.unchain(recorder);
        recorder.begin(GivenKey::of(&b"(overflow)"[..], Kind::Op, -1, self.index))
    }

    /// Ends the previous node's span, when what comes next is not a node.
    #[inline]
    pub fn unchain(&self, recorder: &Recorder) {
        if self.chained.get() != 0 {
            recorder.end(self.chained.take());
        }
    }

    #[cold]
    #[inline(never)]
    pub fn fail_node(&self, recorder: &Recorder, index: usize, span: Span, status: Status) {
        // A subgraph that the node called may have been cancelled between two of its own nodes.
        self.for_each_that_ran(|subgraph| subgraph.unchain(recorder));
        recorder.end(span);
        self.report_failure(recorder, index, status);
        self.end_run(status);
    }

    #[cold]
    #[inline(never)]
    pub fn fail_chained_node(&self, node: *const Node, status: Status) {
        if let Some(recorder) = self.delegate.recorder() {
            contained(|| self.fail_node(recorder, self.index_of(node), self.chained.take(), status));
        }
    }

    pub fn report_failure(&self, recorder: &Recorder, index: usize, status: Status) {
        let op_type = self.host.op(index).map(|op| op.op_type).unwrap_or_default();
        report(recorder, op_type.as_bytes(), status, index as i64, self.index);
    }

    /// For the first node.
    #[inline(always)]
    pub fn enter(&self, recorder: &Recorder) {
        let thread = thread::identity();
        if self.run.get().is_some() || self.interpreter.running_thread.load(Relaxed) != thread {
            self.begin_run(recorder, thread);
        }
        self.last_thread.store(thread, Relaxed);
        self.suit_hooks_to_run();
    }

    #[inline(never)]
    fn begin_run(&self, recorder: &Recorder, thread: usize) {
        // One is still open only if it threw, or was cancelled while the host's profiler had our place.
        if self.run.get().is_some() {
            self.end_run(ERROR);
            self.variants.may_have_changed.set(true);
        }
        if self.host.profiler().is_null() {
            // SAFETY: `end_run` or the subgraph's destruction takes it out again.
            unsafe { self.host.set_profiler(self.profiler.as_ptr()) };
        }
        self.interpreter.running_thread.store(thread, Relaxed);
        if self.variants.may_have_changed.get() {
            self.variants.select(recorder, &self.host, &self.interpreter);
        }
        let run = self.variants.latest().map_or(0, |variant| {
            let phase = variant.phase_of_next_run(self.delegate.settings.warmup_runs);
            recorder.run_begin_variant(variant.model.as_bytes().into(), variant.name.as_bytes().into(), phase)
        });
        self.run.set(Some(run));
        self.interpreter.is_sampled.store(run == 0 || recorder.is_sampled(run), Relaxed);
    }

    /// If nodes that we do not see are still to come, our profiler will hear of the end.
    #[inline(never)]
    pub fn end_run_unless_told(&self) {
        if self.host.profiler() != self.profiler.as_ptr() || !self.has_unhooked_tail() {
            self.end_run(OK);
        }
    }

    /// Does nothing unless this subgraph began the run.
    pub fn end_run(&self, status: Status) {
        let Some(run) = self.run.take() else { return };
        if self.host.profiler() == self.profiler.as_ptr() {
            // SAFETY: null is always allowed.
            unsafe { self.host.set_profiler(ptr::null()) };
        }
        self.interpreter.running_thread.store(0, Relaxed);
        let Some(recorder) = self.delegate.recorder() else { return };
        if status != OK {
            self.for_each_that_ran(|subgraph| subgraph.unchain(recorder));
        }
        report(recorder, b"Invoke", status, -1, -1);
        recorder.run_end(run);
        // Only now, so that the time that this takes is in no span.
        let variant = self.variants.latest();
        let (is_sampled, mut timers_ns) = (self.interpreter.is_sampled.load(Relaxed), 0);
        self.for_each_that_ran(|subgraph| {
            if let Some(variant) = variant.as_ref().filter(|_| is_sampled) {
                subgraph.refresh(recorder, variant);
            } else {
                subgraph.has_varied.set(false);
            }
            subgraph.hook_first_again();
            timers_ns += subgraph.timers.take_ns(is_sampled);
            subgraph.last_thread.store(0, Relaxed);
        });
        if timers_ns != 0 && recorder.is_enabled() {
            recorder.add_overhead(timers_ns);
        }
    }

    #[inline(always)]
    pub fn for_each_that_ran(&self, mut action: impl FnMut(&Self)) {
        let thread = thread::identity();
        for subgraph in &self.interpreter.subgraphs {
            // SAFETY: subgraphs are only destroyed with their interpreter, which is running. One that
            // this thread has just run is not in use on another.
            if let Some(subgraph) = unsafe { subgraph.load(Relaxed).as_ref() }
                && subgraph.last_thread.load(Relaxed) == thread
            {
                action(subgraph);
            }
        }
    }
}
