//! Taking the hooks out for a run that an overhead budget leaves unsampled, and putting them back.
//!
//! Between runs the first node of a subgraph has its hook, since any subgraph may begin one. That hook brings
//! the others into line with the run. So a subgraph is only changed by the thread that is using it, and
//! only when it is reached in another kind of run than last time. In a subgraph that is called, as a
//! loop's body is many times, that hook then stays out until the run ends. The hooks for `prepare` always stay.
//!
//! The runtime tells our profiler that an invoke has failed, but names the node only in its log. So while
//! hooks are out, we see each message on its way there.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;

use super::hooks;
use super::subgraph::{Reporting, Subgraph, Timing, role};
use crate::hosts::litert::runtime::host;
use crate::hosts::litert::runtime::layout::{ERROR, OK, ReportErrorFn, Status};
use opmeter_record::Recorder;
use opmeter_sys::panics::contained;
use opmeter_sys::thread;
use opmeter_sys::variadic::{Tap, tapped};

/// Which nodes of the plan have their hook for `invoke`. Only the first kind times them.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Hooked {
    #[default]
    Timed,
    /// The host's own profiler has our place, so nothing else would tell us that a run has failed.
    All,
    /// In the subgraph that began the run, where partitions must not see the profiler that awaits its end.
    Outermost,
    Nested,
}

impl Hooked {
    fn includes(self, timing: Timing) -> bool {
        timing.is(match self {
            Self::Timed | Self::All => role::PLANNED,
            Self::Outermost => role::FIRST | role::WATCHED | role::LAST | role::PARTITION,
            Self::Nested => role::FIRST | role::WATCHED,
        })
    }

    pub fn are_all(self) -> bool {
        matches!(self, Self::Timed | Self::All)
    }
}

impl Subgraph {
    /// For the first node, once the run has begun.
    #[inline(always)]
    pub fn suit_hooks_to_run(&self) {
        let wanted = match self.host.profiler() {
            _ if self.interpreter.is_sampled.load(Relaxed) => Hooked::Timed,
            profiler if profiler.is_null() => Hooked::Nested,
            profiler if profiler == self.profiler.as_ptr() => Hooked::Outermost,
            _ => Hooked::All,
        };
        if self.hooked.get() != wanted {
            self.set_hooked(wanted);
        }
    }

    #[inline(never)]
    pub fn set_hooked(&self, wanted: Hooked) {
        self.hook_first_again();
        let before = self.hooked.replace(wanted);
        if before.are_all() && wanted.are_all() {
            return;
        }
        for (index, step) in self.steps.borrow().iter().enumerate() {
            if before.includes(step.timing) != wanted.includes(step.timing) {
                self.switch_hook(index, wanted.includes(step.timing));
            }
        }
        // SAFETY: it is only called as the function that it stands in for.
        let tap = unsafe { std::mem::transmute::<unsafe extern "C" fn(), ReportErrorFn>(tapped::<Log>) };
        // SAFETY: the tap goes on to the runtime's own, and `detach` takes it out at the latest.
        unsafe { self.host.set_report_error(if wanted.are_all() { self.report_error } else { tap }) };
    }

    #[inline(always)]
    pub fn hook_first_again(&self) {
        if let Some(index) = self.unhooked_first.take() {
            self.switch_hook(index, true);
        }
    }

    #[inline(always)]
    pub fn is_in_unsampled_run(&self) -> bool {
        !self.interpreter.is_sampled.load(Relaxed)
            && self.interpreter.running_thread.load(Relaxed) == thread::identity()
    }

    /// Runs a node whose hook has stayed in.
    #[inline(never)]
    pub fn untimed(
        &self,
        recorder: &Recorder,
        index: usize,
        timing: Timing,
        kernel: impl FnOnce() -> Status,
    ) -> Status {
        if self.hooked.get() == Hooked::Nested && timing.is(role::FIRST) && !timing.is(role::WATCHED) {
            // The log names this call if it fails, as it will the later ones.
            self.unhooked_first.set(Some(index));
            contained(|| self.switch_hook(index, false));
            return kernel();
        }
        let unless_it_returns = Thrown(self);
        let status = if timing.is(role::PARTITION) {
            match self.enter_partition(index) {
                // Such a delegate may report a failure, which has to be counted.
                Reporting::Foreign => {
                    let skipped = contained(|| recorder.begin_id(timing.id));
                    let status = hooks::run_foreign(self, recorder, index, skipped, kernel);
                    contained(|| recorder.end(skipped));
                    status
                }
                Reporting::Off | Reporting::Xnnpack => hooks::with_profiler(self, Reporting::Off, kernel),
            }
        } else {
            kernel()
        };
        std::mem::forget(unless_it_returns);
        self.partition.set(None);
        if status != OK {
            contained(|| self.fail_node(recorder, index, 0, status));
        } else if timing.is(role::LAST) && self.run.get().is_some() {
            contained(|| self.end_run_unless_told());
        }
        status
    }

    fn hear_of_failure(&self, index: usize) -> Option<()> {
        // SAFETY: the entry is valid.
        let kernel = unsafe { (*self.host.entry(index)?).registration };
        // A hook has counted its node's failure already. The log does not give the kernel's status.
        if !hooks::has_invoke(&kernel) {
            self.report_failure(self.delegate.recorder()?, index, ERROR);
        }
        Some(())
    }
}

/// The run that an exception leaves open may never be ended by this thread.
struct Thrown<'a>(&'a Subgraph);

impl Drop for Thrown<'_> {
    fn drop(&mut self) {
        self.0.for_each_that_ran(Subgraph::hook_first_again);
    }
}

struct Log;

impl Tap for Log {
    unsafe extern "C" fn see(
        context: *mut c_void,
        format: *const c_void,
        index: usize,
        _op_type: *const c_void,
        message: *const c_void,
    ) -> *const c_void {
        // SAFETY: these are a subgraph's context and a C string, and that format has a C string for its
        // message. Only the thread that is using the subgraph logs it, so no other gets further.
        unsafe {
            let Some(subgraph) = hooks::attached(context.cast()) else {
                return super::profiler::ignore as *const c_void;
            };
            if host::text(format.cast()) == b"Node number %d (%s) %s."
                && host::text(message.cast()) == b"failed to invoke"
            {
                contained(|| subgraph.hear_of_failure(index as c_int as usize));
            }
            subgraph.report_error as *const c_void
        }
    }
}
