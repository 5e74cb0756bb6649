//! The table that a TFLite interpreter reports into.

use std::ffi::c_char;
use std::{iter, ptr};

use super::{NO_HANDLE, SKIPPED, Settings, Table, inferred};
use crate::hosts::litert::{INTERPRETER, RESOLUTION_NS};
use opmeter_model::Kind;
use opmeter_record::{GivenKey, Recorder, SettingsReport, Status, Text};
use opmeter_sys::panics::contained;

/// `kTfLiteCancelled`: the run was stopped between nodes, so the last one is not to blame.
const CANCELLED: u32 = 8;

impl Table {
    /// The recorder's own table, which lasts as long as it does.
    pub fn of(recorder: &Recorder) -> Option<&Self> {
        recorder.set_resolution(None, Kind::DelegateOp, RESOLUTION_NS);
        recorder.set_resolution(None, Kind::DelegateProfiledOp, RESOLUTION_NS);
        recorder.adapter_state(|| Self::reporting_to(recorder))
    }

    /// The recorder must outlive every call.
    fn reporting_to(recorder: &Recorder) -> Self {
        Self {
            data: ptr::from_ref(recorder).cast_mut().cast(),
            event: Some(event),
            op_event: Some(op_event),
            settings: Some(settings),
            begin_op: Some(begin_op),
            end_op: Some(end_op),
            timed_op: Some(timed_op),
        }
    }
}

/// # Safety
/// `table` must be null or come from [`Table::reporting_to`], and `name` be null or a C string.
unsafe fn call<T>(
    table: *mut Table,
    name: *const c_char,
    body: impl FnOnce(&Recorder, Text) -> T,
) -> Option<T> {
    // SAFETY: the caller's contract.
    let (recorder, name) = unsafe { (table.as_ref()?.data.cast::<Recorder>().as_ref()?, Text::from_c(name)) };
    contained(|| Some(body(recorder, name)))
}

/// The callbacks drop the kind, but only the interpreter uses its own source.
fn status_kind(status: Status) -> Kind {
    if status.source == INTERPRETER { Kind::Telemetry } else { Kind::DelegateTelemetry }
}

unsafe extern "C" fn event(table: *mut Table, name: *const c_char, word: u64) {
    let status = Status::from_word(word);
    let report = |recorder: &Recorder, name: Text| {
        let key = GivenKey::of(name, status_kind(status), -1, 0);
        // The interpreter reports `Invoke` after every run of every subgraph.
        if status.source == INTERPRETER && name.bytes() == b"Invoke" {
            inferred::report_graph_end(
                recorder,
                key,
                status,
                status.is_failure() && status.code != CANCELLED,
            );
        } else {
            recorder.report(key, status);
        }
    };
    // SAFETY: TFLite passes the table that it was given, and a C string.
    unsafe { call(table, name, report) };
}

unsafe extern "C" fn op_event(table: *mut Table, name: *const c_char, op: i64, graph: i64, word: u64) {
    let status = Status::from_word(word);
    // SAFETY: as in `event`.
    unsafe {
        call(table, name, |recorder, name| {
            recorder.report(GivenKey::of(name, status_kind(status), op, graph), status)
        })
    };
}

unsafe extern "C" fn settings(table: *mut Table, name: *const c_char, settings: *const Settings) {
    // SAFETY: TFLite passes null or settings that last for the call.
    let Some(&Settings { source, data }) = (unsafe { settings.as_ref() }) else { return };
    let kind = if source == INTERPRETER { Kind::Settings } else { Kind::DelegateSettings };
    let report = SettingsReport { source, data, pairs: ptr::null(), pair_count: 0 };
    // SAFETY: as in `event`.
    unsafe {
        call(table, name, |recorder, name| recorder.report_settings(name, kind, &report, iter::empty()))
    };
}

unsafe extern "C" fn begin_op(table: *mut Table, name: *const c_char, op: i64, graph: i64) -> u32 {
    // SAFETY: as in `event`.
    unsafe { call(table, name, |recorder, name| inferred::begin(recorder, name, op, graph)) }
        .flatten()
        .unwrap_or(NO_HANDLE)
}

unsafe extern "C" fn end_op(table: *mut Table, handle: u32) {
    let end = |recorder: &Recorder, _: Text| match handle {
        NO_HANDLE => {}
        SKIPPED => inferred::end_skipped(recorder),
        _ => recorder.end_by_short_token(handle),
    };
    // SAFETY: as in `event`.
    unsafe { call(table, ptr::null(), end) };
}

unsafe extern "C" fn timed_op(
    table: *mut Table,
    name: *const c_char,
    microseconds: u64,
    op: i64,
    graph: i64,
) {
    let duration_ns = microseconds.saturating_mul(RESOLUTION_NS);
    // SAFETY: as in `event`.
    unsafe { call(table, name, |recorder, name| inferred::add(recorder, name, duration_ns, op, graph)) };
}
