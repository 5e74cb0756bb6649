//! Putting counters and peaks into a context, and reading single results from a profile.

use std::ffi::c_char;

use super::layout::opmeter_counter_layout;
use crate::ffi::args::{self, Growable};
use crate::ffi::context::{opmeter_context, recorder};
use crate::ffi::handle;
use crate::ffi::profile::opmeter_profile;
use crate::ffi::status::{guard, opmeter_status};
use opmeter_cost::ingest;
use opmeter_model::{Error, given_index};

/// What a machine can do per second, as `opmeter calibrate` measures it. 0 is unknown.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_peaks {
    /// `sizeof(opmeter_peaks)`.
    pub struct_size: usize,
    /// Floating-point operations, with a multiply-add as two.
    pub flops_per_second: f64,
    /// Evaluations of exp, tanh and the like.
    pub transcendentals_per_second: f64,
    /// Bytes to and from main memory.
    pub bytes_per_second: f64,
}

// SAFETY: `repr(C)`, starts with its size, valid as zeros, and ends without padding.
unsafe impl Growable for opmeter_peaks {}

/// Sets the peaks from which reports work out each op's optimum and its place on the roofline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_set_peaks(
    context: *mut opmeter_context,
    peaks: *const opmeter_peaks,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or alive, and `peaks` is null or has the size that it declares.
        let (recorder, given) = unsafe { (recorder(context)?, args::read_struct(peaks, "peaks")?) };
        let peaks =
            ingest::peaks(given.flops_per_second, given.transcendentals_per_second, given.bytes_per_second)?;
        recorder.describe(|profile| profile.peaks = peaks);
        Ok(())
    })
}

/// Adds one run, given as `slot_count` counters, to those before it. The array stays the caller's,
/// who zeroes it for the next run. Describe the ops first: a row's type is its `op_type` or
/// else its category, and its self time leaves out the graphs that it calls.
///
/// `calls` may be NULL. Otherwise it has the same slots, and says how often each op ran, so that an
/// op in a loop is charged its cost that many times. A stopped context ignores the run.
///
/// A run that does not fit in the memory budget is OPMETER_ERROR_LIMIT, and none of it is added.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_add_counters(
    context: *mut opmeter_context,
    layout: *const opmeter_counter_layout,
    cycles: *const i64,
    calls: *const u64,
    slot_count: usize,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context and the layout are null or have not been freed.
        let (recorder, layout) = unsafe { (recorder(context)?, handle::required(layout, "layout")?) };
        // SAFETY: an array of calls has `slot_count` elements.
        let calls =
            (!calls.is_null()).then(|| unsafe { args::slice(calls, slot_count, "calls") }).transpose()?;
        // SAFETY: `cycles` is null or has `slot_count` elements.
        let cycles = unsafe { args::slice(cycles, slot_count, "cycles") }?;
        let slots = layout.slots(cycles, calls)?;
        if !recorder.is_enabled() {
            return Ok(());
        }
        let at = recorder.stamp();
        recorder.add_results(|profile, allow| ingest::add_counters(profile, slots, at, allow))
    })
}

/// Replaces a graph's total over all runs, as `xla-profile` prints it. For a model that is timed by
/// events and has no counters, a cycle is a nanosecond. `model` may be NULL. A new total that does
/// not fit in the memory budget is OPMETER_ERROR_LIMIT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_set_graph_cycles(
    context: *mut opmeter_context,
    model: *const c_char,
    graph_index: i64,
    cycles: i64,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or alive, and each string is null or ends in NUL.
        let (recorder, model) = unsafe { (recorder(context)?, args::model(model)) };
        if graph_index < 0 {
            return Err(Error::InvalidArgument("graph_index is negative".into()));
        }
        recorder.add_results(|profile, allow| {
            ingest::set_graph_cycles(profile, &model, graph_index, cycles, allow)
        })
    })
}

/// Sets or replaces a named figure that `xla-profile` prints at its top. `model` may be NULL. A new
/// one that does not fit in the memory budget is OPMETER_ERROR_LIMIT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_set_extra_metric(
    context: *mut opmeter_context,
    model: *const c_char,
    name: *const c_char,
    value: i64,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or alive, and each string is null or ends in NUL.
        let (recorder, model, name) =
            unsafe { (recorder(context)?, args::model(model), args::bytes(name, "name")?) };
        recorder.add_results(|profile, allow| {
            ingest::set_extra_metric(profile, &model, name.into(), value, allow)
        })
    })
}

/// Gives an op's cycles over all runs, from its counter or else from its events. For a negative
/// `op_index`, gives the total that the host set for the graph. OPMETER_ERROR_NOT_FOUND if there is
/// no such result. `model` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_cycles(
    profile: *const opmeter_profile,
    model: *const c_char,
    op_index: i64,
    graph_index: i64,
    out: *mut i64,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the profile is null or alive, and `out` is null or writable.
        let (profile, out) = unsafe { (handle::required(profile, "profile")?, args::output(out, "out")?) };
        // SAFETY: the model is null or a C string.
        let model = unsafe { args::model(model) };
        out.write(ingest::cycles(&profile.profile, &model, graph_index, given_index(op_index))?);
        Ok(())
    })
}

/// Gives an extra metric's value, or OPMETER_ERROR_NOT_FOUND. `model` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_extra_metric(
    profile: *const opmeter_profile,
    model: *const c_char,
    name: *const c_char,
    out: *mut i64,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the profile is null or alive, and `out` is null or writable.
        let (profile, out) = unsafe { (handle::required(profile, "profile")?, args::output(out, "out")?) };
        // SAFETY: each string is null or ends in NUL.
        let (model, name) = unsafe { (args::model(model), args::bytes(name, "name")?) };
        out.write(ingest::extra_metric(&profile.profile, &model, &name.into())?);
        Ok(())
    })
}
