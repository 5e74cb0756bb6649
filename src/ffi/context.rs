//! The context object, and the way from a context to its recorder that every other file takes.
//!
//! A process may hold several copies of the library, so a context may not be ours. [`maker`] tells by
//! the function table that every context starts with. See `api.rs` for the table.

use std::ffi::{c_char, c_void};
use std::pin::Pin;
use std::ptr;

use super::api::{API, forward, opmeter_api, opmeter_context_prefix};
use super::args::{self, Growable};
use super::handle::{self, Custom, Handle};
use super::profile::opmeter_profile;
use super::status::{guard, opmeter_status};
use crate::hosts::environment::new_recorder;
use crate::hosts::output::Output;
use opmeter_model::{Error, Result, RowKey};
use opmeter_record::{Clock, HostClock, Options, Recorder, TimelineMode};
use opmeter_sys::rarely;

/// Everything that one profiler records. A process may have any number of them.
pub struct opmeter_context {
    _opaque: [u8; 0],
}

impl Handle for opmeter_context {
    type Object = Recorder;
    /// It is a pinned box of whichever copy of the library made it, so go through [`maker`].
    type Ownership = Custom;
}

impl opmeter_context {
    /// The part of a context that is the same whichever copy of the library made it.
    #[inline(always)]
    fn prefix(context: *const Self) -> *const opmeter_context_prefix {
        context.cast()
    }
}

/// A full timeline drops its oldest events.
pub const OPMETER_TIMELINE_NEWEST: u32 = 0;
/// A full timeline drops new events.
pub const OPMETER_TIMELINE_OLDEST: u32 = 1;
/// No timeline is kept.
pub const OPMETER_TIMELINE_OFF: u32 = 2;

/// The processor's cycle counter where it can be trusted, or else the system's clock.
pub const OPMETER_CLOCK_AUTO: u32 = 0;
/// The system's monotonic clock, which costs more to read.
pub const OPMETER_CLOCK_SYSTEM: u32 = 1;

/// A host's clock, in nanoseconds from any origin. It is called on the threads that record, until
/// the context is freed, and must not call opmeter.
pub type opmeter_clock_fn = Option<unsafe extern "C" fn(user_data: *mut c_void) -> u64>;

/// Options for opmeter_context_new.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_context_options {
    /// `sizeof(opmeter_context_options)`.
    pub struct_size: usize,
    /// The most bytes that recording may allocate: 256 MiB by default, and 128 KiB at least. Events
    /// of ops that do not fit go to rows named "(overflow)". Snapshots are not part of it.
    pub memory_budget: usize,
    /// Events in each thread's timeline, at 24 bytes each. One timeline may take half of the budget.
    /// By default 16384, or fewer in a small budget.
    pub timeline_capacity: usize,
    /// An OPMETER_TIMELINE_ value. The statistics are exact whichever it is.
    pub timeline_mode: u32,
    /// An OPMETER_CLOCK_ value.
    pub clock: u32,
    /// If not NULL, the clock to use instead.
    pub now_ns: opmeter_clock_fn,
    /// The `user_data` of `now_ns`.
    pub clock_data: *mut c_void,
    /// If not 0, nothing is recorded until opmeter_context_start.
    pub start_stopped: u32,
    /// If not 0, each span and pass gets a memory figure: by how much the peak resident size of the
    /// whole process grew while it was open. That costs two system calls, outside the span's time.
    pub process_memory: u32,
    /// If not 0, an overhead budget: by how many percent recording may slow the runs down. Every run is
    /// still timed and every status counted, but ops are only measured in a random sample of the runs.
    /// See opmeter_run_is_sampled. 100 is no limit. If it is 0, the variable OPMETER_OVERHEAD applies.
    pub overhead_percent: f64,
    /// If not NULL, the path of a live file, which `opmeter top` and `opmeter report` can read while the
    /// process runs or after it has died. `%p` is the process id. It is best put on a memory file
    /// system, and must not be truncated while it is in use. If it is NULL, the variable OPMETER_LIVE applies.
    pub live_path: *const c_char,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_context_options {}

impl opmeter_context_options {
    unsafe fn to_options(self) -> Result<Options> {
        let unknown =
            |what, value| Error::InvalidArgument(format!("{value} is not an OPMETER_{what}_ value"));
        Ok(Options {
            memory_budget: Some(self.memory_budget).filter(|&bytes| bytes != 0),
            timeline_capacity: Some(self.timeline_capacity).filter(|&events| events != 0),
            timeline: match self.timeline_mode {
                OPMETER_TIMELINE_NEWEST => TimelineMode::Newest,
                OPMETER_TIMELINE_OLDEST => TimelineMode::Oldest,
                OPMETER_TIMELINE_OFF => TimelineMode::Off,
                other => return Err(unknown("TIMELINE", other)),
            },
            clock: match (self.clock, self.now_ns) {
                (..=OPMETER_CLOCK_SYSTEM, Some(read)) => {
                    // SAFETY: the header requires a clock that any thread may call.
                    Clock::Host(unsafe { HostClock::new(read, self.clock_data) })
                }
                (OPMETER_CLOCK_AUTO, None) => Clock::Counter,
                (OPMETER_CLOCK_SYSTEM, None) => Clock::System,
                (other, _) => return Err(unknown("CLOCK", other)),
            },
            start_stopped: self.start_stopped != 0,
            process_memory: self.process_memory != 0,
            overhead_percent: Some(self.overhead_percent).filter(|&percent| percent != 0.0),
            is_step: RowKey::is_summarized_by_tflite,
            api: Some(&API),
        })
    }
}

/// Which copy of the library made a context.
pub(crate) enum Maker<'a> {
    /// The context is null.
    Nobody,
    Us(&'a Recorder),
    /// Another copy, given by its table. Past the prefix, its contexts may be laid out differently.
    Other(*const opmeter_api),
}

/// # Safety
/// The context is null, or comes from any copy of the library and lasts for `'a`.
#[inline(always)]
pub(crate) unsafe fn maker<'a>(context: *const opmeter_context) -> Maker<'a> {
    if context.is_null() {
        rarely();
        return Maker::Nobody;
    }
    // SAFETY: a context of any version starts with the prefix, whose `api` never changes.
    let api = unsafe { (*opmeter_context::prefix(context)).api };
    if !ptr::eq(api, &API) {
        rarely();
        return Maker::Other(api);
    }
    // SAFETY: only our own recorders point to our table.
    Maker::Us(unsafe { &*handle::to_pointer(context) })
}

/// The recorder behind the context of a call that returns a status.
pub(crate) unsafe fn recorder<'a>(context: *const opmeter_context) -> Result<&'a Recorder> {
    // SAFETY: the caller promises what `maker` needs.
    match unsafe { maker(context) } {
        Maker::Us(recorder) => Ok(recorder),
        Maker::Nobody => Err(args::null("context")),
        Maker::Other(_) => Err(Error::InvalidArgument(
            "another copy of opmeter made this context; use its table, as <opmeter/loader.h> does".into(),
        )),
    }
}

/// The body of a recording call. It does nothing for a null context, passes the call on if another
/// copy of the library made the context, and otherwise runs `$body`.
///
/// This is the measured path. For a context of ours it must stay a null check, one comparison of
/// table addresses and an inlined call.
macro_rules! record {
    // For the recorder's fast calls, which keep panics in by themselves.
    (fast $function:ident($context:ident $(, $argument:ident)*), |$recorder:ident| $body:expr) => {
        // SAFETY: the export's caller passes null or a context that has not been freed.
        match unsafe { $crate::ffi::context::maker($context) } {
            $crate::ffi::context::Maker::Us($recorder) => $body,
            $crate::ffi::context::Maker::Nobody => Default::default(),
            // SAFETY: the table is the context's own, and its function asks the same of these arguments.
            $crate::ffi::context::Maker::Other(api) => unsafe {
                $crate::ffi::api::forward!(api.$function($context $(, $argument)*))
            },
        }
    };
    ($function:ident($($argument:ident),*), |$recorder:ident| $body:expr) => {
        record!(fast $function($($argument),*), |$recorder| opmeter_sys::panics::contained(|| $body))
    };
}
pub(crate) use record;

/// Makes a context, which by default is already recording. `options` may be NULL. The caller releases
/// it with opmeter_context_free.
///
/// In a forked child, a context starts again with nothing measured, and works as before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_new(
    options: *const opmeter_context_options,
    out: *mut *mut opmeter_context,
) -> opmeter_status {
    guard(|| {
        // SAFETY: `out` is null or writable, and `options` is null or has the size that it declares.
        let (out, options) = unsafe { (args::output(out, "out")?, args::read_options(options, "options")?) };
        // SAFETY: the host vouches for the clock in its options until the context is freed, and the path
        // is null or a C string.
        let recorder =
            unsafe { new_recorder(options.to_options()?, args::optional_path(options.live_path)?) }?;
        // SAFETY: the recorder stays in its box until `opmeter_context_free` drops it there.
        let recorder = unsafe { Pin::into_inner_unchecked(recorder) };
        out.write(handle::from_pointer(Box::into_raw(recorder)));
        Ok(())
    })
}

/// Writes the context's output if it has one, runs its listeners' finalizers, and releases it. No
/// call on it may be running, but the threads that used it may live on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_free(context: *mut opmeter_context) {
    // SAFETY: the context is null or has not been freed.
    match unsafe { maker(context) } {
        Maker::Nobody => {}
        Maker::Us(_) => {
            // SAFETY: the box came from `opmeter_context_new`, and the caller gives it up.
            opmeter_sys::panics::contained(|| drop(unsafe { Box::from_raw(handle::to_pointer(context)) }))
        }
        // SAFETY: the context goes to the copy of the library that made it.
        Maker::Other(api) => unsafe { forward!(api.context_free(context)) },
    }
}

/// Resumes recording. A recording call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_start(context: *mut opmeter_context) {
    record!(context_start(context), |recorder| recorder.set_enabled(true))
}

/// Pauses recording, for listeners too. Spans that are open are still recorded when they end.
/// A recording call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_stop(context: *mut opmeter_context) {
    record!(context_stop(context), |recorder| recorder.set_enabled(false))
}

/// Forgets everything that was measured, and leaves out the spans that are open. Ids, descriptions,
/// labels, peaks, settings, listeners and outputs stay, and so does the memory that they and the rows
/// took. It neither starts nor stops recording. A recording call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_reset(context: *mut opmeter_context) {
    record!(context_reset(context), |recorder| recorder.reset())
}

/// Makes a profile of everything recorded so far, while other threads go on recording. Spans that
/// are still open are in its timeline, and are counted, but have no statistics yet. The caller
/// releases it with opmeter_profile_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_snapshot(
    context: *mut opmeter_context,
    out: *mut *mut opmeter_profile,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or alive, and `out` is null or writable.
        let (recorder, out) = unsafe { (recorder(context)?, args::output(out, "out")?) };
        out.write(opmeter_profile::into_raw(recorder.snapshot()?));
        Ok(())
    })
}

unsafe fn output(format: *const c_char, path: *const c_char) -> Result<Output> {
    // SAFETY: the caller passes null or a C string for each.
    let (path, format) = unsafe { (args::optional_path(path)?, args::format_name(format)) };
    Output::new(path, format.as_deref())
}

/// Has a report written when the context is freed, or at exit if it never is. A failure then is
/// printed on standard error; a path that cannot be written fails now. A second call replaces the first.
///
/// `format` and `path` are as for opmeter_profile_write, and `%p` in the path is the process id. A
/// forked child of a path without one puts its id before the extension, and so never replaces its
/// parent's file. With a NULL `path` the variables OPMETER_OUTPUT and, for a NULL `format`,
/// OPMETER_FORMAT apply; without those, "text" goes to standard error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_set_output(
    context: *mut opmeter_context,
    format: *const c_char,
    path: *const c_char,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or alive, and each string is null or ends in NUL.
        let (recorder, output) = unsafe { (recorder(context)?, output(format, path)?) };
        output.write_at_end(recorder);
        Ok(())
    })
}

/// Has a report written whenever a run or an outermost pass ends, at most once per `interval_ns`,
/// so that a killed process leaves a whole, recent file. The thread that ends the run writes it. Once
/// one is a second overdue, the end of any pass will do.
/// A failure then is counted as a loss; a path that cannot be written fails now.
///
/// `format` and `path` are as for opmeter_context_set_output, but a NULL `path` turns checkpoints off.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_set_checkpoint(
    context: *mut opmeter_context,
    format: *const c_char,
    path: *const c_char,
    interval_ns: u64,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or has not been freed.
        let recorder = unsafe { recorder(context) }?;
        if path.is_null() {
            recorder.set_checkpoint(None, 0);
            return Ok(());
        }
        // SAFETY: each string is null or ends in NUL.
        unsafe { output(format, path) }?.write_checkpoints(recorder, interval_ns);
        Ok(())
    })
}
