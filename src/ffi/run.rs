//! Runs.

use std::ffi::c_char;

use super::context::{opmeter_context, record};
use super::event::opmeter_span;
use opmeter_model::{Loss, Phase};
use opmeter_record::{Recorder, Text};

/// The phase that reports lead with. Events outside any run are in it too.
pub const OPMETER_PHASE_STEADY: u32 = 0;
/// The first runs, while caches and lazy set-up make them unlike the rest.
pub const OPMETER_PHASE_WARMUP: u32 = 1;
/// Loading and preparing a model.
pub const OPMETER_PHASE_INIT: u32 = 2;

#[inline(always)]
fn begin(recorder: &Recorder, model: Text, variant: Text, phase: u32) -> opmeter_span {
    let Some(phase) = Phase::from_number(phase) else {
        recorder.count(Loss::InvalidArgument);
        return 0;
    };
    recorder.run_begin_variant(model, variant, phase)
}

/// Begins a run on the calling thread. Runs may overlap, on one thread too, and end on any. The events
/// inside it belong to its `model` and its `phase`, an OPMETER_PHASE_ value. A host with one model
/// passes NULL. A run begun while the context is stopped is not counted, but still needs its end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_run_begin(
    context: *mut opmeter_context,
    model: *const c_char,
    phase: u32,
) -> opmeter_span {
    record!(run_begin(context, model, phase), |recorder| {
        // SAFETY: `model` is null or a C string, for the length of this call.
        let model = unsafe { Text::from_c(model) };
        begin(recorder, model, Text::Null, phase)
    })
}

/// opmeter_run_begin, with a length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_run_begin_n(
    context: *mut opmeter_context,
    model: *const c_char,
    model_size: usize,
    phase: u32,
) -> opmeter_span {
    record!(run_begin_n(context, model, model_size, phase), |recorder| {
        // SAFETY: `model` is null or has `model_size` bytes, for the length of this call.
        let model = unsafe { Text::from_parts(model, model_size) };
        begin(recorder, model, Text::Null, phase)
    })
}

/// opmeter_run_begin, for one `variant` of the model, such as "prefill" or an input shape. Each variant
/// has its own rows and run statistics, so there should be few. NULL or "" is no variant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_run_begin_variant(
    context: *mut opmeter_context,
    model: *const c_char,
    variant: *const c_char,
    phase: u32,
) -> opmeter_span {
    record!(run_begin_variant(context, model, variant, phase), |recorder| {
        // SAFETY: each is null or a C string, for the length of this call.
        let (model, variant) = unsafe { (Text::from_c(model), Text::from_c(variant)) };
        begin(recorder, model, variant, phase)
    })
}

/// opmeter_run_begin_variant, with lengths.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_run_begin_variant_n(
    context: *mut opmeter_context,
    model: *const c_char,
    model_size: usize,
    variant: *const c_char,
    variant_size: usize,
    phase: u32,
) -> opmeter_span {
    record!(run_begin_variant_n(context, model, model_size, variant, variant_size, phase), |recorder| {
        // SAFETY: each is null or has the size that goes with it, for the length of this call.
        let (model, variant) =
            unsafe { (Text::from_parts(model, model_size), Text::from_parts(variant, variant_size)) };
        begin(recorder, model, variant, phase)
    })
}

/// Ends a run. To give it a total or a memory figure, end it with opmeter_event_end_with instead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_run_end(context: *mut opmeter_context, run: opmeter_span) {
    record!(fast run_end(context, run), |recorder| recorder.run_end(run))
}

/// Whether the ops of an open run are being measured: 1 unless an overhead budget has left them out, or
/// `run` is 0. In a run that is not sampled the event calls record nothing, so a host may skip them.
/// Statuses still count. Any open span of the run will do in its place. A recording call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_run_is_sampled(context: *mut opmeter_context, run: opmeter_span) -> u32 {
    record!(run_is_sampled(context, run), |recorder| recorder.is_sampled(run).into())
}
