//! The TFLite delegate.

mod plugin;

use super::args::{self, Growable};
use super::context::{self, opmeter_context};
use super::handle::{self, Custom, Handle};
use super::status::{guard, opmeter_status};
use super::string::opmeter_str;
use crate::hosts::litert::{Delegate, Settings};
use opmeter_model::Error;
use opmeter_sys::panics::contained;

/// cbindgen:no-export
#[repr(C)]
pub struct TfLiteDelegate {
    _opaque: [u8; 0],
}

impl Handle for TfLiteDelegate {
    type Object = Delegate;
    /// The host and each interpreter hold a reference. [`Delegate::destroy`] releases the host's.
    type Ownership = Custom;
}

/// Options for opmeter_tflite_delegate_new.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_tflite_delegate_options {
    /// `sizeof(opmeter_tflite_delegate_options)`.
    pub struct_size: usize,
    /// The model's name in reports. The default is that of its `.tflite` file, or else a checksum
    /// of its nodes. An interpreter continues the rows of a deleted one of the same model. Any
    /// other of that name in the context becomes NAME#2, NAME#3 and so on.
    pub model: opmeter_str,
    /// How many of each interpreter's first invokes of a signature and input shape are warm-up. The
    /// default is 1; negative is none.
    pub warmup_runs: i32,
    /// 1 to time other delegates' partitions only as a whole, which costs less. The default, 0, also
    /// records the operators that they report.
    pub no_inner_events: u32,
}

// SAFETY: it is `repr(C)`, starts with its size, is valid as zeros and has no padding.
unsafe impl Growable for opmeter_tflite_delegate_options {}

/// Makes a delegate for TFLite 2.14 or later that takes over no node, but records each of them in
/// `context` with its name, shapes and cost. Each invoke becomes a run. Add it to an interpreter
/// before XNNPACK, or XNNPACK's operators are not timed one by one. Any number of interpreters, on
/// any threads, may share it. If it has to leave something out, the labels of the profile say so
/// under `litert_warning_N`. `options` may be NULL.
///
/// The caller releases it with opmeter_tflite_delegate_free. Until then, using one of its interpreters
/// uses the context; deleting one does not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_tflite_delegate_new(
    context: *mut opmeter_context,
    options: *const opmeter_tflite_delegate_options,
    out: *mut *mut TfLiteDelegate,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or alive, and `out` is null or writable.
        let (recorder, out) = unsafe { (context::recorder(context)?, args::output(out, "out")?) };
        // SAFETY: `options` is null or has the size that it declares.
        let options = unsafe { args::read_options(options, "options") }?;
        if options.no_inner_events > 1 {
            return Err(Error::InvalidArgument("options.no_inner_events must be 0 or 1".into()));
        }
        let settings = Settings {
            // SAFETY: the string has the size that it gives.
            model: unsafe { options.model.to_name("options.model") }?,
            warmup_runs: match options.warmup_runs {
                0 => Settings::default().warmup_runs,
                runs => runs.try_into().unwrap_or(0),
            },
            inner_events: options.no_inner_events == 0,
        };
        opmeter_sys::Feature::LiteRtDelegate.require()?;
        // SAFETY: the host keeps the context for as long as it uses the delegate's interpreters.
        let delegate = unsafe { Delegate::borrowing(recorder, settings) };
        out.write(handle::from_pointer(delegate));
        Ok(())
    })
}

/// Releases a delegate from opmeter_tflite_delegate_new. Its interpreters may be deleted before or
/// after; those that are left run unprofiled. None of them may be in use during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_tflite_delegate_free(delegate: *mut TfLiteDelegate) {
    // SAFETY: the caller gives the delegate up, and is using none of its interpreters.
    contained(|| unsafe { Delegate::destroy(handle::to_pointer(delegate)) });
}
