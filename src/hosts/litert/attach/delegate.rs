//! The delegate that a host holds, and how it attaches to an interpreter.

use std::pin::Pin;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::hooks;
use super::interpreter::Interpreter;
use super::options::{PluginOptions, Settings};
use super::subgraph::Reporting;
use crate::hosts::environment::new_recorder;
use crate::hosts::litert::runtime::check;
use crate::hosts::litert::runtime::host::{self, Host};
use crate::hosts::litert::runtime::layout::{self, Context, OK, Registration, Status};
use crate::hosts::output::Output;
use opmeter_model::{Result, RowKey};
use opmeter_record::{Options, Recorder};
use opmeter_sys::output;
use opmeter_sys::panics::contained;

/// The host and each interpreter hold a reference, since the runtime goes on reading a delegate's
/// flags even if the host destroys it first.
#[repr(C)]
pub struct Delegate {
    header: layout::Delegate,
    /// Null once the host has destroyed the delegate. Hooks then only pass calls on.
    recorder: AtomicPtr<Recorder>,
    owns_recorder: bool,
    pub settings: Settings,
    /// The XNNPACK kernel that was last found sound, since looking takes milliseconds.
    sound_xnnpack: AtomicUsize,
}

impl Delegate {
    /// One with a recorder of its own, whose report is written by [`Self::destroy`] or at exit.
    pub fn plugin(options: PluginOptions) -> Result<*const Self> {
        let output = Output::new(options.output.as_deref(), options.format.as_deref())?.sharing_its_path();
        let (is_step, process_memory) = (RowKey::is_summarized_by_tflite, options.process_memory);
        let recorder = new_recorder(
            Options {
                is_step,
                process_memory,
                overhead_percent: options.overhead_percent,
                ..Options::default()
            },
            options.live.as_deref(),
        )?;
        if let Some(interval) = options.checkpoint {
            output.clone().write_checkpoints(&recorder, interval.as_nanos().try_into().unwrap_or(u64::MAX));
        }
        output.write_at_end(&recorder);
        // SAFETY: the recorder never moves out of its box, which `destroy` drops.
        let recorder = Box::into_raw(unsafe { Pin::into_inner_unchecked(recorder) });
        Ok(Self::create(recorder, true, options.settings))
    }

    /// One that records in the host's recorder.
    ///
    /// # Safety
    /// The recorder must last until [`Self::destroy`] or until the last invoke, whichever is first.
    pub unsafe fn borrowing(recorder: &Recorder, settings: Settings) -> *const Self {
        Self::create(ptr::from_ref(recorder).cast_mut(), false, settings)
    }

    fn create(recorder: *mut Recorder, owns_recorder: bool, settings: Settings) -> *const Self {
        let flags = layout::ALLOW_DYNAMIC_TENSORS;
        let header = layout::Delegate { prepare: Some(prepare), flags, ..layout::Delegate::EMPTY };
        let (recorder, sound_xnnpack) = (AtomicPtr::new(recorder), AtomicUsize::new(0));
        Arc::into_raw(Arc::new(Self { header, recorder, owns_recorder, settings, sound_xnnpack }))
    }

    /// # Safety
    /// `delegate` must be null, or come from this type and not have been destroyed. None of its
    /// interpreters may be in use during the call.
    pub unsafe fn destroy(delegate: *const Self) {
        if delegate.is_null() {
            return;
        }
        // SAFETY: the caller gives up the host's reference.
        let delegate = unsafe { Arc::from_raw(delegate) };
        let recorder = delegate.recorder.swap(ptr::null_mut(), Relaxed);
        if delegate.owns_recorder {
            // SAFETY: it came from `Box::into_raw`, and no hook is using it or can find it again.
            drop(unsafe { Box::from_raw(recorder) });
        }
    }

    #[inline(always)]
    pub fn recorder(&self) -> Option<&Recorder> {
        // SAFETY: it lasts until `destroy`, which no callback overlaps.
        unsafe { self.recorder.load(Relaxed).as_ref() }
    }

    /// `None` if there is no overhead budget.
    pub fn share_for_timers(&self) -> Option<f64> {
        self.recorder()?.share_for_hosts_timers()
    }

    /// Which profiler to show the partitions that run `kernel`. XNNPACK can only be shown one if its
    /// partition `is_new`: about to be made.
    ///
    /// # Safety
    /// The kernel must be one that the runtime has, or is about to use.
    pub unsafe fn reporting(
        &self,
        kernel: &Registration,
        is_new: bool,
        has_hosts_profiler: bool,
    ) -> Reporting {
        // SAFETY: the name is null or a C string.
        let is_xnnpack = unsafe { host::text(kernel.custom_name) } == b"TfLiteXNNPackDelegate";
        let Some(kernel) = kernel.invoke.map(|invoke| invoke as usize) else { return Reporting::Off };
        if !self.settings.inner_events || self.recorder().is_none() || (is_xnnpack && !is_new) {
            return Reporting::Off;
        }
        if has_hosts_profiler {
            self.warn("inner events are off: the interpreter has a profiler of its own, which gets them");
            return Reporting::Off;
        }
        if !is_xnnpack {
            return Reporting::Foreign;
        }
        if self.sound_xnnpack.load(Relaxed) != kernel
            // SAFETY: the runtime is about to use the kernel.
            && let Some(version) = unsafe { check::faulty_xnnpack(kernel) }
        {
            self.warn(&format!(
                "inner events are off: XNNPACK's profiling corrupts memory in this runtime (TFLite \
                 {version}). Partitions are timed as a whole."
            ));
            return Reporting::Off;
        }
        self.sound_xnnpack.store(kernel, Relaxed);
        Reporting::Xnnpack
    }

    /// Says, once, what the profile will lack: in its labels, and for a plugin on standard error.
    pub fn warn(&self, message: &str) {
        let Some(recorder) = self.recorder() else { return };
        let is_new = recorder.describe(|profile| {
            let key_of = |number: usize| format!("litert_warning_{number}").into();
            let said = (1..).map_while(|number| profile.labels.get(&key_of(number)));
            let (count, is_new) = said.fold((0, true), |(count, is_new), old| {
                (count + 1, is_new && old.as_bytes() != message.as_bytes())
            });
            is_new && profile.labels.insert(key_of(count + 1), message.into()).is_none()
        });
        if is_new && self.owns_recorder {
            drop(output::write_to_stderr(format!("opmeter: {message}\n").as_bytes()));
        }
    }
}

/// The runtime calls this for each subgraph, and again when it redoes delegation. The first call
/// attaches to the whole interpreter. It never fails, since that would remove the other delegates.
unsafe extern "C" fn prepare(context: *mut Context, header: *mut layout::Delegate) -> Status {
    let this = header.cast::<Delegate>().cast_const();
    // SAFETY: the header starts a delegate that the host or this interpreter holds.
    let delegate = unsafe {
        Arc::increment_strong_count(this);
        Arc::from_raw(this)
    };
    // SAFETY: this is `Prepare`, and subgraphs are attached only once they have passed the checks.
    contained(|| unsafe {
        let Some(recorder) = delegate.recorder() else { return };
        if let Some(subgraph) = hooks::attached(context).filter(|ours| Arc::ptr_eq(&ours.delegate, &delegate))
        {
            subgraph.rescan(None);
            return subgraph.show_relay();
        }
        if let Err(reason) = check::context(context) {
            // The runtime will go on reading our flags, and nothing will tell us when it is done.
            std::mem::forget(delegate.clone());
            return delegate.warn(&format!("an interpreter is not profiled: {reason}"));
        }
        let hosts = Host::new(context).acquire_all();
        let interpreter = Arc::new(Interpreter::new(delegate.clone(), recorder, &hosts));
        for (index, host) in hosts.into_iter().enumerate() {
            hooks::attach(host, index, &interpreter);
        }
        hooks::attached(context).inspect(|subgraph| subgraph.show_relay());
    });
    OK
}
