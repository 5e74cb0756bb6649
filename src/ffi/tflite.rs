//! TFLite's telemetry callback table, in both directions.

use std::ptr::{self, NonNull};

use super::api::forward;
use super::args;
use super::context::{Maker, maker, opmeter_context, recorder};
use super::handle::{self, Custom, Handle};
use super::listener::opmeter_listener_id;
use super::status::{guard, opmeter_status};
use crate::hosts::litert::telemetry::{Receiver, Table};
use opmeter_sys::panics::contained;

/// The table to pass to TfLiteInterpreterOptionsSetTelemetryProfiler. The context owns it and must
/// outlive the interpreters; any number of them may share it. NULL for a NULL context.
///
/// Bracket each invoke with opmeter_run_begin and opmeter_run_end. TFLite gives XNNPACK's partitions
/// no span here, so they are named "partition 0" and up within their graph, and have no wall time.
/// It names no op for a failure, which is put down to the last node that ran.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_tflite_profiler(
    context: *mut opmeter_context,
) -> *mut TfLiteTelemetryProfilerStruct {
    // SAFETY: the context is null or has not been freed.
    match unsafe { maker(context) } {
        Maker::Us(recorder) => {
            let table = contained(|| Table::of(recorder));
            table.map_or(ptr::null_mut(), |table| handle::from_pointer(ptr::from_ref(table)))
        }
        // SAFETY: the context goes to the copy of the library that made it.
        Maker::Other(api) => unsafe { forward!(api.tflite_profiler(context)) },
        Maker::Nobody => ptr::null_mut(),
    }
}

/// Adds an existing TFLite telemetry receiver as a listener. It gets what TFLite would pass it, with
/// durations in whole microseconds. The caller keeps the table, which must last until it is removed
/// with opmeter_context_remove_listener or the context is freed. NULL callbacks are skipped, and
/// `out` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_add_tflite_receiver(
    context: *mut opmeter_context,
    receiver: *mut TfLiteTelemetryProfilerStruct,
    out: *mut opmeter_listener_id,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or has not been freed.
        let recorder = unsafe { recorder(context) }?;
        let table = NonNull::new(handle::to_pointer(receiver)).ok_or_else(|| args::null("receiver"))?;
        // SAFETY: the host keeps the table until the listener is gone, and TFLite's are thread-safe.
        let receiver = unsafe { Receiver::new(table) };
        let id = recorder.add_listener(u32::MAX, Box::new(receiver));
        // SAFETY: `out` is null or writable.
        unsafe { args::write_optional(out, id) };
        Ok(())
    })
}

/// cbindgen:no-export
#[repr(C)]
pub struct TfLiteTelemetryProfilerStruct {
    _opaque: [u8; 0],
}

impl Handle for TfLiteTelemetryProfilerStruct {
    type Object = Table;
    /// It is either a context's own table or a receiver that the host keeps.
    type Ownership = Custom;
}
