//! A recorder's life: how it is made, started, stopped, reset and dropped.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::offset_of;
use std::ops::Deref;
use std::path::Path;
use std::pin::Pin;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use opmeter_model::{Kind, Result};
use opmeter_sys::clock::monotonic_ns;

use crate::clock::Clock;
use crate::identity::GivenKey;
use crate::mapped::LiveFile;
use crate::process;
use crate::shared::{Options, Shared, mode};
use crate::thread::{Context, FOLD_AT, SealedContext, ThreadHandle};

/// A live file may take twice the memory budget, or else this.
const SMALLEST_LIVE_LIMIT: usize = 16 << 20;

/// What a C caller knows as a context. It only ever exists in the pinned box that [`Self::new`] gives.
#[repr(C)]
pub struct Recorder {
    // These three are `opmeter_context_prefix`, which compiled programs read. They can never change.
    enabled: AtomicU32,
    reserved: u32,
    api: AtomicPtr<c_void>,

    context: SealedContext,
}

impl Recorder {
    /// The offsets of `enabled`, `reserved` and `api`, for the C boundary to check against its own.
    pub const PREFIX_OFFSETS: [usize; 3] =
        [offset_of!(Self, enabled), offset_of!(Self, reserved), offset_of!(Self, api)];

    pub fn new(options: Options) -> Result<Pin<Box<Self>>> {
        Self::with_live_file(options, None)
    }

    /// `%p` in the path is the process id.
    pub fn with_live_file(options: Options, path: Option<&Path>) -> Result<Pin<Box<Self>>> {
        let limit = options.checked_budget()?.saturating_mul(2).max(SMALLEST_LIVE_LIMIT) as u64;
        let live = path.map(|path| LiveFile::new(path, limit)).transpose()?;
        let thread_exit = process::set_up()?;
        let recorder = Box::pin(Self {
            enabled: AtomicU32::new(0),
            reserved: 0,
            api: AtomicPtr::new(
                options.api.map_or(ptr::null_mut(), |api| ptr::from_ref(api).cast_mut().cast()),
            ),
            context: SealedContext::new(Shared::new(options, live, event_cost_ps)?, Some(thread_exit))?,
        });
        recorder.set_enabled(!options.start_stopped);
        // SAFETY: a recorder's `drop` removes its context.
        unsafe { process::add(recorder.context()) };
        recorder.enter(|context| context.go_live(&mut context.control.lock()))?;
        Ok(recorder)
    }

    #[inline(always)]
    fn context(&self) -> Pin<&SealedContext> {
        // SAFETY: every recorder is pinned, and nothing moves the context out of one.
        unsafe { Pin::new_unchecked(&self.context) }
    }

    #[inline(always)]
    pub(crate) fn enter<T>(&self, work: impl for<'r> FnOnce(&'r Context<'r>) -> T) -> T {
        self.context().enter(work)
    }

    /// The calling thread's handle. Without the memory for one, a loss is counted.
    pub fn thread_handle(&self) -> Option<&ThreadHandle> {
        self.context().thread_handle()
    }

    /// Spans that are open when recording stops are still recorded when they end.
    pub fn set_enabled(&self, enabled: bool) {
        let control = self.control.lock();
        self.enabled.store(enabled.into(), Relaxed);
        self.enter(|context| context.set_mode(mode::STOPPED, !enabled, &control));
    }

    /// Forgets what was measured. Names, ids, descriptions, settings and listeners stay.
    pub fn reset(&self) {
        let mut control = self.control.lock();
        self.live.iter().for_each(|live| live.mark_reset());
        self.enter(|context| context.lanes.all().for_each(|lane| lane.reset(&mut lane.totals.lock())));
        self.forget_measurements(&mut control);
        self.live.iter().for_each(|live| live.mark_reset());
    }
}

impl Deref for Recorder {
    type Target = Shared;

    #[inline(always)]
    fn deref(&self) -> &Shared {
        self.context.shared()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        process::remove(&self.context);
        self.enter(|context| context.finish());
    }
}

/// What a by-name pair costs here with warm caches, in picoseconds. It is measured on a scratch
/// context, once for each kind of clock. A host's clock may count its readings, so it is left alone.
fn event_cost_ps(clock: Clock) -> Option<u64> {
    static MEASURED: [AtomicU64; 2] = [AtomicU64::new(0), AtomicU64::new(0)];
    let measured = match clock {
        Clock::Counter => &MEASURED[0],
        Clock::System => &MEASURED[1],
        Clock::Host(_) => return None,
    };
    if measured.load(Relaxed) == 0 {
        let options = Options { clock, memory_budget: Some(1 << 20), ..Options::default() };
        // It stays off the process's list, whose lock is held while the reports are written at exit.
        let scratch = Box::pin(SealedContext::new(Shared::new(options, None, |_| None).ok()?, None).ok()?);
        let time_a_fold_of_pairs = |_| {
            let start = monotonic_ns();
            for _ in 0..FOLD_AT {
                scratch
                    .as_ref()
                    .enter(|context| context.end(context.begin(GivenKey::of("CONV_2D", Kind::Op, 0, 0))));
            }
            monotonic_ns().saturating_sub(start) * 1000 / FOLD_AT as u64
        };
        measured.store((0..4).map(time_a_fold_of_pairs).min()?, Relaxed);
    }
    Some(measured.load(Relaxed))
}
