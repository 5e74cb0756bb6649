//! The function table, through which one can call the library without linking it.
//!
//! A process may hold several copies of the library, of different versions. Every context starts with
//! a pointer to the table of the copy that made it, and a copy that is handed another's context passes
//! the call on through that table. The table only grows at its end, so another copy's may be shorter
//! or longer than ours.
//!
//! To add a function, append its field here and to [`API`], raise [`OPMETER_API_VERSION`], and append
//! its idle form in `include/opmeter/detail/absent.h`.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use super::context::*;
use super::descriptions::*;
use super::event::*;
use super::listener::*;
use super::pass::*;
use super::profile::*;
use super::report::opmeter_format_options;
use super::report::write::*;
use super::run::*;
use super::status::*;
use super::string::opmeter_pair;
use super::telemetry::*;
use super::tflite::*;
use super::thread::*;
use super::track::*;

/// The version of opmeter_api that this header describes. A later version only adds fields at the end.
pub const OPMETER_API_VERSION: u32 = 2;

/// The functions that a host or a delegate needs to record and report, each without its prefix.
/// None is NULL. Use an object only with the table that made it; a context starts with its own, which
/// opmeter_api_of in <opmeter/loader.h> gives.
#[repr(C)]
pub struct opmeter_api {
    /// The size of this struct in the library's version.
    pub struct_size: usize,
    /// opmeter_version.
    pub version: unsafe extern "C" fn() -> *const c_char,
    /// opmeter_last_error.
    pub last_error: unsafe extern "C" fn() -> *const c_char,
    /// opmeter_context_new.
    pub context_new:
        unsafe extern "C" fn(*const opmeter_context_options, *mut *mut opmeter_context) -> opmeter_status,
    /// opmeter_context_free.
    pub context_free: unsafe extern "C" fn(*mut opmeter_context),
    /// opmeter_context_start.
    pub context_start: unsafe extern "C" fn(*mut opmeter_context),
    /// opmeter_context_stop.
    pub context_stop: unsafe extern "C" fn(*mut opmeter_context),
    /// opmeter_context_reset.
    pub context_reset: unsafe extern "C" fn(*mut opmeter_context),
    /// opmeter_context_snapshot.
    pub context_snapshot:
        unsafe extern "C" fn(*mut opmeter_context, *mut *mut opmeter_profile) -> opmeter_status,
    /// opmeter_context_set_output.
    pub context_set_output:
        unsafe extern "C" fn(*mut opmeter_context, *const c_char, *const c_char) -> opmeter_status,
    /// opmeter_context_set_checkpoint.
    pub context_set_checkpoint:
        unsafe extern "C" fn(*mut opmeter_context, *const c_char, *const c_char, u64) -> opmeter_status,
    /// opmeter_context_set_label.
    pub context_set_label:
        unsafe extern "C" fn(*mut opmeter_context, *const c_char, *const c_char) -> opmeter_status,
    /// opmeter_context_describe_graph.
    pub context_describe_graph:
        unsafe extern "C" fn(*mut opmeter_context, *const opmeter_graph_info) -> opmeter_status,
    /// opmeter_context_describe_op.
    pub context_describe_op:
        unsafe extern "C" fn(*mut opmeter_context, *const opmeter_op_info) -> opmeter_status,
    /// opmeter_context_add_listener.
    pub context_add_listener: unsafe extern "C" fn(
        *mut opmeter_context,
        *const opmeter_listener,
        *mut opmeter_listener_id,
    ) -> opmeter_status,
    /// opmeter_context_add_tflite_receiver.
    pub context_add_tflite_receiver: unsafe extern "C" fn(
        *mut opmeter_context,
        *mut TfLiteTelemetryProfilerStruct,
        *mut opmeter_listener_id,
    ) -> opmeter_status,
    /// opmeter_context_remove_listener.
    pub context_remove_listener:
        unsafe extern "C" fn(*mut opmeter_context, opmeter_listener_id) -> opmeter_status,
    /// opmeter_context_thread.
    pub context_thread: unsafe extern "C" fn(*mut opmeter_context) -> *mut opmeter_thread,
    /// opmeter_event_begin.
    pub event_begin: unsafe extern "C" fn(*mut opmeter_context, *const c_char, u32, i64, i64) -> opmeter_span,
    /// opmeter_event_begin_n.
    pub event_begin_n:
        unsafe extern "C" fn(*mut opmeter_context, *const c_char, usize, u32, i64, i64) -> opmeter_span,
    /// opmeter_event_begin_child.
    pub event_begin_child: unsafe extern "C" fn(
        *mut opmeter_context,
        opmeter_span,
        *const c_char,
        u32,
        i64,
        i64,
    ) -> opmeter_span,
    /// opmeter_event_begin_child_n.
    pub event_begin_child_n: unsafe extern "C" fn(
        *mut opmeter_context,
        opmeter_span,
        *const c_char,
        usize,
        u32,
        i64,
        i64,
    ) -> opmeter_span,
    /// opmeter_event_begin_id.
    pub event_begin_id: unsafe extern "C" fn(*mut opmeter_context, opmeter_event_id) -> opmeter_span,
    /// opmeter_event_end.
    pub event_end: unsafe extern "C" fn(*mut opmeter_context, opmeter_span),
    /// opmeter_event_end_with_metadata.
    pub event_end_with_metadata: unsafe extern "C" fn(*mut opmeter_context, opmeter_span, i64, i64),
    /// opmeter_event_end_with.
    pub event_end_with:
        unsafe extern "C" fn(*mut opmeter_context, opmeter_span, *const opmeter_event_details),
    /// opmeter_event_add.
    pub event_add: unsafe extern "C" fn(*mut opmeter_context, *const c_char, u32, u64, i64, i64),
    /// opmeter_event_add_n.
    pub event_add_n: unsafe extern "C" fn(*mut opmeter_context, *const c_char, usize, u32, u64, i64, i64),
    /// opmeter_event_add_with.
    pub event_add_with: unsafe extern "C" fn(
        *mut opmeter_context,
        *const c_char,
        u32,
        u64,
        i64,
        i64,
        *const opmeter_event_details,
    ),
    /// opmeter_event_add_with_n.
    pub event_add_with_n: unsafe extern "C" fn(
        *mut opmeter_context,
        *const c_char,
        usize,
        u32,
        u64,
        i64,
        i64,
        *const opmeter_event_details,
    ),
    /// opmeter_event_register.
    pub event_register: unsafe extern "C" fn(
        *mut opmeter_context,
        *const c_char,
        u32,
        i64,
        i64,
        *mut opmeter_event_id,
    ) -> opmeter_status,
    /// opmeter_event_register_n.
    pub event_register_n: unsafe extern "C" fn(
        *mut opmeter_context,
        *const c_char,
        usize,
        u32,
        i64,
        i64,
        *mut opmeter_event_id,
    ) -> opmeter_status,
    /// opmeter_thread_begin.
    pub thread_begin: unsafe extern "C" fn(*mut opmeter_thread, opmeter_event_id) -> opmeter_span,
    /// opmeter_thread_end.
    pub thread_end: unsafe extern "C" fn(*mut opmeter_thread, opmeter_span),
    /// opmeter_thread_next.
    pub thread_next:
        unsafe extern "C" fn(*mut opmeter_thread, opmeter_span, opmeter_event_id) -> opmeter_span,
    /// opmeter_run_begin.
    pub run_begin: unsafe extern "C" fn(*mut opmeter_context, *const c_char, u32) -> opmeter_span,
    /// opmeter_run_begin_n.
    pub run_begin_n: unsafe extern "C" fn(*mut opmeter_context, *const c_char, usize, u32) -> opmeter_span,
    /// opmeter_run_end.
    pub run_end: unsafe extern "C" fn(*mut opmeter_context, opmeter_span),
    /// opmeter_pass_start.
    pub pass_start: unsafe extern "C" fn(*mut opmeter_context, *const c_char),
    /// opmeter_pass_start_n.
    pub pass_start_n: unsafe extern "C" fn(*mut opmeter_context, *const c_char, usize),
    /// opmeter_pass_end.
    pub pass_end: unsafe extern "C" fn(*mut opmeter_context, *const c_char),
    /// opmeter_pass_end_n.
    pub pass_end_n: unsafe extern "C" fn(*mut opmeter_context, *const c_char, usize),
    /// opmeter_pass_fail.
    pub pass_fail: unsafe extern "C" fn(*mut opmeter_context, *const c_char, *const c_char),
    /// opmeter_pass_fail_n.
    pub pass_fail_n: unsafe extern "C" fn(*mut opmeter_context, *const c_char, usize, *const c_char, usize),
    /// opmeter_pass_add_sizes.
    pub pass_add_sizes: unsafe extern "C" fn(*mut opmeter_context, *const c_char, u64, u64),
    /// opmeter_pass_add_sizes_n.
    pub pass_add_sizes_n: unsafe extern "C" fn(*mut opmeter_context, *const c_char, usize, u64, u64),
    /// opmeter_telemetry_report_event.
    pub telemetry_report_event: unsafe extern "C" fn(*mut opmeter_context, *const c_char, u32),
    /// opmeter_telemetry_report_op_event.
    pub telemetry_report_op_event: unsafe extern "C" fn(*mut opmeter_context, *const c_char, i64, i64, u32),
    /// opmeter_telemetry_report_delegate_event.
    pub telemetry_report_delegate_event: unsafe extern "C" fn(*mut opmeter_context, *const c_char, u32, u32),
    /// opmeter_telemetry_report_delegate_op_event.
    pub telemetry_report_delegate_op_event:
        unsafe extern "C" fn(*mut opmeter_context, *const c_char, i64, i64, u32, u32),
    /// opmeter_telemetry_report_settings.
    pub telemetry_report_settings: unsafe extern "C" fn(*mut opmeter_context, *const c_char, *const c_void),
    /// opmeter_telemetry_report_delegate_settings.
    pub telemetry_report_delegate_settings:
        unsafe extern "C" fn(*mut opmeter_context, *const c_char, u32, *const c_void),
    /// opmeter_telemetry_report_setting_pairs.
    pub telemetry_report_setting_pairs:
        unsafe extern "C" fn(*mut opmeter_context, *const c_char, u32, *const opmeter_pair, usize),
    /// opmeter_tflite_profiler.
    pub tflite_profiler: unsafe extern "C" fn(*mut opmeter_context) -> *mut TfLiteTelemetryProfilerStruct,
    /// opmeter_profile_write.
    pub profile_write: unsafe extern "C" fn(
        *const opmeter_profile,
        *const c_char,
        *const opmeter_format_options,
        *const c_char,
    ) -> opmeter_status,
    /// opmeter_profile_write_callback.
    pub profile_write_callback: unsafe extern "C" fn(
        *const opmeter_profile,
        *const c_char,
        *const opmeter_format_options,
        opmeter_write_fn,
        *mut c_void,
    ) -> opmeter_status,
    /// opmeter_profile_free.
    pub profile_free: unsafe extern "C" fn(*mut opmeter_profile),
    /// opmeter_run_begin_variant. Version 2 starts here.
    pub run_begin_variant:
        unsafe extern "C" fn(*mut opmeter_context, *const c_char, *const c_char, u32) -> opmeter_span,
    /// opmeter_run_begin_variant_n.
    pub run_begin_variant_n: unsafe extern "C" fn(
        *mut opmeter_context,
        *const c_char,
        usize,
        *const c_char,
        usize,
        u32,
    ) -> opmeter_span,
    /// opmeter_track_begin.
    pub track_begin:
        unsafe extern "C" fn(*mut opmeter_context, *const c_char, *const c_char) -> opmeter_track,
    /// opmeter_track_end.
    pub track_end: unsafe extern "C" fn(*mut opmeter_context, opmeter_track),
    /// opmeter_track_switch.
    pub track_switch: unsafe extern "C" fn(*mut opmeter_context, opmeter_track) -> opmeter_track,
    /// opmeter_track_add.
    pub track_add: unsafe extern "C" fn(*mut opmeter_context, opmeter_track, *const opmeter_track_event),
    /// opmeter_run_is_sampled.
    pub run_is_sampled: unsafe extern "C" fn(*mut opmeter_context, opmeter_span) -> u32,
}

/// How every context starts, in every version. <opmeter/inline.h> and <opmeter/loader.h> read it.
#[repr(C)]
pub struct opmeter_context_prefix {
    /// Not 0 while the context is recording. Read it with a relaxed atomic load.
    pub enabled: u32,
    /// Always 0.
    pub reserved: u32,
    /// The functions of the copy of the library that made the context.
    pub api: *const opmeter_api,
}

// Hosts have these offsets compiled in, so they can never change.
const _: () = {
    assert!(offset_of!(opmeter_context_prefix, enabled) == 0);
    assert!(offset_of!(opmeter_context_prefix, reserved) == 4);
    assert!(offset_of!(opmeter_context_prefix, api) == 8);
    assert!(size_of::<opmeter_context_prefix>() == 16);
    assert!(matches!(opmeter_record::Recorder::PREFIX_OFFSETS, [0, 4, 8]));
};

pub(crate) static API: opmeter_api = opmeter_api {
    struct_size: size_of::<opmeter_api>(),
    version: opmeter_version,
    last_error: opmeter_last_error,
    context_new: opmeter_context_new,
    context_free: opmeter_context_free,
    context_start: opmeter_context_start,
    context_stop: opmeter_context_stop,
    context_reset: opmeter_context_reset,
    context_snapshot: opmeter_context_snapshot,
    context_set_output: opmeter_context_set_output,
    context_set_checkpoint: opmeter_context_set_checkpoint,
    context_set_label: opmeter_context_set_label,
    context_describe_graph: opmeter_context_describe_graph,
    context_describe_op: opmeter_context_describe_op,
    context_add_listener: opmeter_context_add_listener,
    context_add_tflite_receiver: opmeter_context_add_tflite_receiver,
    context_remove_listener: opmeter_context_remove_listener,
    context_thread: opmeter_context_thread,
    event_begin: opmeter_event_begin,
    event_begin_n: opmeter_event_begin_n,
    event_begin_child: opmeter_event_begin_child,
    event_begin_child_n: opmeter_event_begin_child_n,
    event_begin_id: opmeter_event_begin_id,
    event_end: opmeter_event_end,
    event_end_with_metadata: opmeter_event_end_with_metadata,
    event_end_with: opmeter_event_end_with,
    event_add: opmeter_event_add,
    event_add_n: opmeter_event_add_n,
    event_add_with: opmeter_event_add_with,
    event_add_with_n: opmeter_event_add_with_n,
    event_register: opmeter_event_register,
    event_register_n: opmeter_event_register_n,
    thread_begin: opmeter_thread_begin,
    thread_end: opmeter_thread_end,
    thread_next: opmeter_thread_next,
    run_begin: opmeter_run_begin,
    run_begin_n: opmeter_run_begin_n,
    run_end: opmeter_run_end,
    pass_start: opmeter_pass_start,
    pass_start_n: opmeter_pass_start_n,
    pass_end: opmeter_pass_end,
    pass_end_n: opmeter_pass_end_n,
    pass_fail: opmeter_pass_fail,
    pass_fail_n: opmeter_pass_fail_n,
    pass_add_sizes: opmeter_pass_add_sizes,
    pass_add_sizes_n: opmeter_pass_add_sizes_n,
    telemetry_report_event: opmeter_telemetry_report_event,
    telemetry_report_op_event: opmeter_telemetry_report_op_event,
    telemetry_report_delegate_event: opmeter_telemetry_report_delegate_event,
    telemetry_report_delegate_op_event: opmeter_telemetry_report_delegate_op_event,
    telemetry_report_settings: opmeter_telemetry_report_settings,
    telemetry_report_delegate_settings: opmeter_telemetry_report_delegate_settings,
    telemetry_report_setting_pairs: opmeter_telemetry_report_setting_pairs,
    tflite_profiler: opmeter_tflite_profiler,
    profile_write: opmeter_profile_write,
    profile_write_callback: opmeter_profile_write_callback,
    profile_free: opmeter_profile_free,
    run_begin_variant: opmeter_run_begin_variant,
    run_begin_variant_n: opmeter_run_begin_variant_n,
    track_begin: opmeter_track_begin,
    track_end: opmeter_track_end,
    track_switch: opmeter_track_switch,
    track_add: opmeter_track_add,
    run_is_sampled: opmeter_run_is_sampled,
};

/// The library's table, which is static, or NULL if the library is older than `version`. Pass
/// OPMETER_API_VERSION to insist on every field of this header's table. To work with older libraries
/// too, use <opmeter/loader.h>, which looks up this one symbol.
#[unsafe(no_mangle)]
pub extern "C" fn opmeter_get_api(version: u32) -> *const opmeter_api {
    if (1..=OPMETER_API_VERSION).contains(&version) { &API } else { std::ptr::null() }
}

/// Calls a function through the table of another copy of the library. If that copy is too old to
/// have the function, the call is skipped and gives its type's default: span 0, null or nothing.
///
/// The table stays a raw pointer, because a reference would claim that it is as long as ours.
///
/// # Safety
/// `$table` points to a table of any version, and the arguments are valid for the function.
macro_rules! forward {
    ($table:ident.$function:ident($($argument:ident),*)) => {{
        let offset = std::mem::offset_of!($crate::ffi::api::opmeter_api, $function);
        if offset + size_of::<fn()>() <= (*$table).struct_size {
            ((*$table).$function)($($argument),*)
        } else {
            Default::default()
        }
    }};
}
pub(crate) use forward;
