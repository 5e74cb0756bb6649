//! Compiler passes.

use std::ffi::c_char;

use super::args;
use super::context::{opmeter_context, record, recorder};
use super::status::{guard, opmeter_status};
use opmeter_record::Text;
use opmeter_report::format::xla::finished_passes;

/// Starts a pass on the calling thread, which must also end it. Passes may nest and recurse.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_pass_start(context: *mut opmeter_context, name: *const c_char) {
    record!(fast pass_start(context, name), |recorder| {
        // SAFETY: `name` is null or a C string, for the length of this call.
        let name = unsafe { Text::from_c(name) };
        recorder.pass_start(name)
    })
}

/// opmeter_pass_start, with a length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_pass_start_n(
    context: *mut opmeter_context,
    name: *const c_char,
    name_size: usize,
) {
    record!(fast pass_start_n(context, name, name_size), |recorder| {
        // SAFETY: `name` is null or has `name_size` bytes, for the length of this call.
        let name = unsafe { Text::from_parts(name, name_size) };
        recorder.pass_start(name)
    })
}

/// Ends the calling thread's innermost open pass of this name. If that is not its innermost open
/// pass, or there is none, a mismatch is counted; passes inside it stay open, but take in no later event.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_pass_end(context: *mut opmeter_context, name: *const c_char) {
    record!(fast pass_end(context, name), |recorder| {
        // SAFETY: `name` is null or a C string, for the length of this call.
        let name = unsafe { Text::from_c(name) };
        recorder.pass_end(name)
    })
}

/// opmeter_pass_end, with a length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_pass_end_n(
    context: *mut opmeter_context,
    name: *const c_char,
    name_size: usize,
) {
    record!(fast pass_end_n(context, name, name_size), |recorder| {
        // SAFETY: `name` is null or has `name_size` bytes, for the length of this call.
        let name = unsafe { Text::from_parts(name, name_size) };
        recorder.pass_end(name)
    })
}

/// Ends a pass that failed, in place of opmeter_pass_end. Its failures are counted by `error`, so
/// give a code's name rather than a message that differs each time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_pass_fail(
    context: *mut opmeter_context,
    name: *const c_char,
    error: *const c_char,
) {
    record!(pass_fail(context, name, error), |recorder| {
        // SAFETY: `name` is null or a C string, for the length of this call.
        let name = unsafe { Text::from_c(name) };
        // SAFETY: `error` is null or a C string, for the length of this call.
        let error = unsafe { Text::from_c(error) };
        recorder.close_pass(name, Some(error))
    })
}

/// opmeter_pass_fail, with lengths.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_pass_fail_n(
    context: *mut opmeter_context,
    name: *const c_char,
    name_size: usize,
    error: *const c_char,
    error_size: usize,
) {
    record!(pass_fail_n(context, name, name_size, error, error_size), |recorder| {
        // SAFETY: `name` is null or has `name_size` bytes, for the length of this call.
        let name = unsafe { Text::from_parts(name, name_size) };
        // SAFETY: `error` is null or has `error_size` bytes, for the length of this call.
        let error = unsafe { Text::from_parts(error, error_size) };
        recorder.close_pass(name, Some(error))
    })
}

/// Gives the size of the IR before and after one call of a pass, in the host's own unit. Call it
/// just after the pass has ended, so that measuring the size is not part of the pass's time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_pass_add_sizes(
    context: *mut opmeter_context,
    name: *const c_char,
    before: u64,
    after: u64,
) {
    record!(pass_add_sizes(context, name, before, after), |recorder| {
        // SAFETY: `name` is null or a C string, for the length of this call.
        let name = unsafe { Text::from_c(name) };
        recorder.pass_add_sizes(name, before, after)
    })
}

/// opmeter_pass_add_sizes, with a length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_pass_add_sizes_n(
    context: *mut opmeter_context,
    name: *const c_char,
    name_size: usize,
    before: u64,
    after: u64,
) {
    record!(pass_add_sizes_n(context, name, name_size, before, after), |recorder| {
        // SAFETY: `name` is null or has `name_size` bytes, for the length of this call.
        let name = unsafe { Text::from_parts(name, name_size) };
        recorder.pass_add_sizes(name, before, after)
    })
}

/// Gives the number of pass calls that have ended or failed, in every model and phase: XLA's
/// GetPassesSize. A NULL context has had 0. It costs as much as a snapshot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_count_passes(
    context: *mut opmeter_context,
    out: *mut u64,
) -> opmeter_status {
    guard(|| {
        // SAFETY: `out` is null or writable.
        let out = unsafe { args::output(out, "out") }?;
        if context.is_null() {
            out.write(0);
            return Ok(());
        }
        // SAFETY: the context has not been freed.
        out.write(finished_passes(&unsafe { recorder(context) }?.snapshot()?));
        Ok(())
    })
}
