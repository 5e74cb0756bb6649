//! Statuses and settings.

use std::ffi::{c_char, c_void};
use std::{iter, ptr};

use super::args;
use super::context::{opmeter_context, record};
use super::event::{OPMETER_EVENT_DELEGATE_TELEMETRY, OPMETER_EVENT_TELEMETRY, opmeter_event_add};
use super::string::{opmeter_pair, opmeter_str};
use opmeter_model::{Kind, Loss};
use opmeter_record::{Recorder, SettingsReport, Status, Text};

/// Nobody in particular. The sources have TFLite's values, and others pass through unchecked.
/// A status word is `(uint64_t)source << 32 | code`, and any code but 0 is a failure.
pub const OPMETER_SOURCE_UNKNOWN: u32 = 0;
/// The interpreter, whose codes are the OPMETER_CODE_ values.
pub const OPMETER_SOURCE_INTERPRETER: u32 = 1;
/// A third party's delegate, which by convention starts its event names with its own.
pub const OPMETER_SOURCE_CUSTOM_DELEGATE: u32 = 2;
/// The GPU delegate.
pub const OPMETER_SOURCE_GPU: u32 = 3;
/// The NNAPI delegate.
pub const OPMETER_SOURCE_NNAPI: u32 = 4;
/// The Hexagon delegate.
pub const OPMETER_SOURCE_HEXAGON: u32 = 5;
/// The XNNPACK delegate.
pub const OPMETER_SOURCE_XNNPACK: u32 = 6;
/// The Core ML delegate.
pub const OPMETER_SOURCE_COREML: u32 = 7;

/// Success. The interpreter's codes have the values of TfLiteStatus.
pub const OPMETER_CODE_OK: u32 = 0;
/// A failure in the runtime.
pub const OPMETER_CODE_ERROR: u32 = 1;
/// A failure in a delegate.
pub const OPMETER_CODE_DELEGATE_ERROR: u32 = 2;
/// A delegate does not suit the runtime or the model.
pub const OPMETER_CODE_APPLICATION_ERROR: u32 = 3;
/// A delegate's stored data is missing.
pub const OPMETER_CODE_DELEGATE_DATA_NOT_FOUND: u32 = 4;
/// A delegate's data could not be stored.
pub const OPMETER_CODE_DELEGATE_DATA_WRITE_ERROR: u32 = 5;
/// A delegate's stored data could not be read.
pub const OPMETER_CODE_DELEGATE_DATA_READ_ERROR: u32 = 6;
/// The model has ops that the runtime lacks.
pub const OPMETER_CODE_UNRESOLVED_OPS: u32 = 7;
/// The user stopped the run.
pub const OPMETER_CODE_CANCELLED: u32 = 8;
/// An output's shape is not known before the run.
pub const OPMETER_CODE_OUTPUT_SHAPE_NOT_KNOWN: u32 = 9;

/// Counts a status of the interpreter: an OPMETER_CODE_ value, not an opmeter_status. For a name with
/// a length, this call and the next three are opmeter_event_add_n with a telemetry kind and a status word.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_telemetry_report_event(
    context: *mut opmeter_context,
    name: *const c_char,
    status: u32,
) {
    // SAFETY: the context and the name are passed on as they came, under the same rules.
    unsafe { opmeter_telemetry_report_op_event(context, name, -1, 0, status) }
}

/// Counts a status of the interpreter about one op. A failure also shows in that op's row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_telemetry_report_op_event(
    context: *mut opmeter_context,
    name: *const c_char,
    op_index: i64,
    graph_index: i64,
    status: u32,
) {
    let word = Status { source: OPMETER_SOURCE_INTERPRETER, code: status }.to_word();
    // SAFETY: the context and the name are passed on as they came, under the same rules.
    unsafe { opmeter_event_add(context, name, OPMETER_EVENT_TELEMETRY, word, op_index, graph_index) }
}

/// Counts a status of a delegate. `source` is an OPMETER_SOURCE_ value, and `code` the delegate's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_telemetry_report_delegate_event(
    context: *mut opmeter_context,
    name: *const c_char,
    source: u32,
    code: u32,
) {
    // SAFETY: the context and the name are passed on as they came, under the same rules.
    unsafe { opmeter_telemetry_report_delegate_op_event(context, name, -1, 0, source, code) }
}

/// Counts a status of a delegate about one op. A failure also shows in that op's row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_telemetry_report_delegate_op_event(
    context: *mut opmeter_context,
    name: *const c_char,
    op_index: i64,
    graph_index: i64,
    source: u32,
    code: u32,
) {
    let word = Status { source, code }.to_word();
    // SAFETY: the context and the name are passed on as they came, under the same rules.
    unsafe { opmeter_event_add(context, name, OPMETER_EVENT_DELEGATE_TELEMETRY, word, op_index, graph_index) }
}

fn report_pointer(recorder: &Recorder, name: Text, kind: Kind, source: u32, data: *const c_void) {
    recorder.report_settings(
        name,
        kind,
        &SettingsReport { source, data, pairs: ptr::null(), pair_count: 0 },
        iter::empty(),
    );
}

/// Passes the interpreter's `settings` pointer, which may be NULL, to the listeners. The library
/// never reads it, and the profile keeps nothing of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_telemetry_report_settings(
    context: *mut opmeter_context,
    name: *const c_char,
    settings: *const c_void,
) {
    record!(telemetry_report_settings(context, name, settings), |recorder| {
        // SAFETY: `name` is null or a C string, for the length of this call.
        let name = unsafe { Text::from_c(name) };
        report_pointer(recorder, name, Kind::Settings, OPMETER_SOURCE_INTERPRETER, settings)
    })
}

/// opmeter_telemetry_report_settings, for a delegate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_telemetry_report_delegate_settings(
    context: *mut opmeter_context,
    name: *const c_char,
    source: u32,
    settings: *const c_void,
) {
    record!(telemetry_report_delegate_settings(context, name, source, settings), |recorder| {
        // SAFETY: `name` is null or a C string, for the length of this call.
        let name = unsafe { Text::from_c(name) };
        report_pointer(recorder, name, Kind::DelegateSettings, source, settings)
    })
}

/// Reports settings as keys and values. Listeners get them, and the profile keeps the newest value
/// for each name, source and key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_telemetry_report_setting_pairs(
    context: *mut opmeter_context,
    name: *const c_char,
    source: u32,
    pairs: *const opmeter_pair,
    pair_count: usize,
) {
    record!(telemetry_report_setting_pairs(context, name, source, pairs, pair_count), |recorder| {
        // SAFETY: `name` is null or a C string, and `pairs` is null or has `pair_count` pairs.
        let (name, given) = unsafe { (Text::from_c(name), args::slice_quietly(pairs, pair_count)) };
        let Some(given) = given else { return recorder.count(Loss::InvalidArgument) };
        let kind = if source == OPMETER_SOURCE_INTERPRETER { Kind::Settings } else { Kind::DelegateSettings };
        let report = SettingsReport { source, data: ptr::null(), pairs: pairs.cast(), pair_count };
        // SAFETY: each string of a pair is null or has the size that it gives.
        let text = |string: opmeter_str| unsafe { Text::from_parts(string.data, string.size) };
        recorder.report_settings(
            name,
            kind,
            &report,
            given.iter().map(|pair| (text(pair.key), text(pair.value))),
        )
    })
}
