//! TFLite's telemetry callback table: ours for a runtime to call, and a host's for us to call.

mod inferred;
mod profiler;
mod receiver;

use std::ffi::{c_char, c_void};

pub use receiver::Receiver;

/// `TfLiteTelemetrySettings`.
#[repr(C)]
pub struct Settings {
    source: u32,
    data: *const c_void,
}

/// `TfLiteTelemetryProfilerStruct`. Each callback's first argument is the table itself.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Table {
    data: *mut c_void,
    event: Option<unsafe extern "C" fn(*mut Table, *const c_char, u64)>,
    op_event: Option<unsafe extern "C" fn(*mut Table, *const c_char, i64, i64, u64)>,
    settings: Option<unsafe extern "C" fn(*mut Table, *const c_char, *const Settings)>,
    begin_op: Option<unsafe extern "C" fn(*mut Table, *const c_char, i64, i64) -> u32>,
    end_op: Option<unsafe extern "C" fn(*mut Table, u32)>,
    timed_op: Option<unsafe extern "C" fn(*mut Table, *const c_char, u64, i64, i64)>,
}

// SAFETY: a table never changes, and TFLite requires its callbacks to be thread-safe.
unsafe impl Send for Table {}
// SAFETY: as above.
unsafe impl Sync for Table {}

/// From a begin callback: no end is wanted.
const NO_HANDLE: u32 = u32::MAX;
/// From a begin callback: an unsampled run has left the op out. No short token has this value either.
const SKIPPED: u32 = u32::MAX >> 1;
