//! Spans and added events.

use std::ffi::c_char;
use std::mem::offset_of;

use super::args::{self, Growable};
use super::context::{opmeter_context, record, recorder};
use super::status::{guard, opmeter_status};
use super::string::opmeter_str;
use opmeter_model::Loss;
use opmeter_record::{Details, GivenKey, Recorder, Text};

/// Stands for an open span of one context, on any thread. 0 means "not recorded". No value is used
/// twice, so a late or repeated end is counted and changes nothing.
pub type opmeter_span = u64;

/// A type, kind and indices that were registered with one context. Never 0.
pub type opmeter_event_id = u32;

/// Any span that is not an op. The kinds up to 256 have the values of TFLite's event types.
pub const OPMETER_EVENT_DEFAULT: u32 = 1;
/// An op of a graph, or a delegate's partition of it.
pub const OPMETER_EVENT_OP: u32 = 2;
/// An op inside a delegate, by the delegate's own index. It is a child of the innermost open op.
pub const OPMETER_EVENT_DELEGATE_OP: u32 = 4;
/// The same, but TFLite's layouts list it in place of its partition.
pub const OPMETER_EVENT_DELEGATE_PROFILED_OP: u32 = 8;
/// Runtime instrumentation. Its two "indices" are statuses, which only listeners get.
pub const OPMETER_EVENT_RUNTIME: u32 = 16;
/// A status from the interpreter.
pub const OPMETER_EVENT_TELEMETRY: u32 = 32;
/// The interpreter's settings.
pub const OPMETER_EVENT_SETTINGS: u32 = 64;
/// A status from a delegate.
pub const OPMETER_EVENT_DELEGATE_TELEMETRY: u32 = 128;
/// A delegate's settings.
pub const OPMETER_EVENT_DELEGATE_SETTINGS: u32 = 256;
/// A pass. Beginning a span of this kind, with both indices -1, is opmeter_pass_start, but gives the
/// pass's span: to be the parent of its workers, or to be ended with a detail. A pass cannot be added
/// or registered.
pub const OPMETER_EVENT_PASS: u32 = 0x10000;
/// A run, as listeners and profiles show it. The event calls do not take this kind.
pub const OPMETER_EVENT_RUN: u32 = 0x20000;

/// In a `given` mask: `memory_bytes` holds a figure.
pub const OPMETER_GIVEN_MEMORY: u64 = 1;
/// In a `given` mask: `flops` holds a figure.
pub const OPMETER_GIVEN_FLOPS: u64 = 2;
/// In a `given` mask: `bytes` holds a figure.
pub const OPMETER_GIVEN_BYTES: u64 = 4;
/// In a `given` mask: `transcendentals` holds a figure.
pub const OPMETER_GIVEN_TRANSCENDENTALS: u64 = 8;
/// In a `given` mask: `optimal_seconds` holds a figure.
pub const OPMETER_GIVEN_OPTIMAL_SECONDS: u64 = 16;
/// In a `given` mask: `total_ns` holds a figure.
pub const OPMETER_GIVEN_TOTAL: u64 = 32;
/// In a `given` mask: `tokens` holds a figure.
pub const OPMETER_GIVEN_TOKENS: u64 = 64;
/// In a `given` mask: `overhead_ns` holds a figure.
pub const OPMETER_GIVEN_OVERHEAD: u64 = 128;

/// What a host knows about one call of an op, or one run, besides its time.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_event_details {
    /// `sizeof(opmeter_event_details)`.
    pub struct_size: usize,
    /// OPMETER_GIVEN_ bits for the fields below that hold a figure.
    pub given: u64,
    /// The memory that it used, by the host's own definition.
    pub memory_bytes: i64,
    /// Its arithmetic, for an op whose shapes change from call to call.
    pub flops: u64,
    /// The bytes that it read and wrote.
    pub bytes: u64,
    /// For a run: the total that TFLite's layouts take shares of, in place of the sum of its ops.
    pub total_ns: u64,
    /// What this call of a span or pass worked on, such as a function, a file or the input shapes. It
    /// needs no bit in `given`. The row stays whole, and also lists its 256 costliest details. Only the
    /// first 1024 bytes count. A run takes none: it has a variant for that.
    pub detail: opmeter_str,
    /// For a run, sampled or not: how many tokens it handled.
    pub tokens: u64,
    /// For a sampled run: an estimate of the time that the host's own instrumentation took for it, beyond
    /// the calls to opmeter. An overhead budget pays for it, and the profile's overhead includes it.
    pub overhead_ns: u64,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_event_details {}

/// A struct of a wrong size is counted, and its event is recorded without it.
pub(super) unsafe fn read_details<'a>(
    recorder: &Recorder,
    details: *const opmeter_event_details,
) -> Details<'a> {
    // SAFETY: `details` is null or has the size that it declares.
    let Some(details) = (unsafe { args::read_quietly(details) }) else {
        recorder.count(Loss::InvalidArgument);
        return Details::default();
    };
    // SAFETY: the string is null or has the size that it gives.
    let text = unsafe { args::slice_quietly(details.detail.data.cast(), details.detail.size) };
    if text.is_none() {
        recorder.count(Loss::InvalidArgument);
    }
    let has = |bit| details.given & bit != 0;
    // A host with an older header may have set bits that had no meaning then.
    let has_newer = |bit, offset| has(bit) && details.struct_size > offset;
    Details {
        metadata: None,
        memory_bytes: has(OPMETER_GIVEN_MEMORY).then_some(details.memory_bytes),
        flops: has(OPMETER_GIVEN_FLOPS).then_some(details.flops),
        bytes: has(OPMETER_GIVEN_BYTES).then_some(details.bytes),
        total_ns: has(OPMETER_GIVEN_TOTAL).then_some(details.total_ns),
        tokens: has_newer(OPMETER_GIVEN_TOKENS, offset_of!(opmeter_event_details, tokens))
            .then_some(details.tokens),
        overhead_ns: has_newer(OPMETER_GIVEN_OVERHEAD, offset_of!(opmeter_event_details, overhead_ns))
            .then_some(details.overhead_ns),
        text: text.unwrap_or_default(),
    }
}

/// Begins a span inside the calling thread's innermost open one. `type` is the op's type, such as
/// "CONV_2D", and `kind` an OPMETER_EVENT_ value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_begin(
    context: *mut opmeter_context,
    r#type: *const c_char,
    kind: u32,
    op_index: i64,
    graph_index: i64,
) -> opmeter_span {
    record!(fast event_begin(context, r#type, kind, op_index, graph_index), |recorder| {
        // SAFETY: `type` is null or a C string, for the length of this call.
        let name = unsafe { Text::from_c(r#type) };
        recorder.begin(GivenKey::new(name, kind, op_index, graph_index))
    })
}

/// opmeter_event_begin, with a length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_begin_n(
    context: *mut opmeter_context,
    r#type: *const c_char,
    type_size: usize,
    kind: u32,
    op_index: i64,
    graph_index: i64,
) -> opmeter_span {
    record!(fast event_begin_n(context, r#type, type_size, kind, op_index, graph_index), |recorder| {
        // SAFETY: `type` is null or has `type_size` bytes, for the length of this call.
        let name = unsafe { Text::from_parts(r#type, type_size) };
        recorder.begin(GivenKey::new(name, kind, op_index, graph_index))
    })
}

/// Begins a span as a child of `parent`, a span, pass or run that is open on any thread or track. The
/// child takes its model, variant, phase, partition and call path from there. With a `parent` of 0 this
/// is opmeter_event_begin.
///
/// A parent on another thread keeps its self time, and gets the child's time as its worker time. A
/// child there with its parent's own type, kind and indices is a shard of it, which adds no call and no
/// cost. So is such a child of an op on the op's own thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_begin_child(
    context: *mut opmeter_context,
    parent: opmeter_span,
    r#type: *const c_char,
    kind: u32,
    op_index: i64,
    graph_index: i64,
) -> opmeter_span {
    record!(event_begin_child(context, parent, r#type, kind, op_index, graph_index), |recorder| {
        // SAFETY: `type` is null or a C string, for the length of this call.
        let name = unsafe { Text::from_c(r#type) };
        recorder.begin_child(parent, GivenKey::new(name, kind, op_index, graph_index))
    })
}

/// opmeter_event_begin_child, with a length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_begin_child_n(
    context: *mut opmeter_context,
    parent: opmeter_span,
    r#type: *const c_char,
    type_size: usize,
    kind: u32,
    op_index: i64,
    graph_index: i64,
) -> opmeter_span {
    record!(
        event_begin_child_n(context, parent, r#type, type_size, kind, op_index, graph_index),
        |recorder| {
            // SAFETY: `type` is null or has `type_size` bytes, for the length of this call.
            let name = unsafe { Text::from_parts(r#type, type_size) };
            recorder.begin_child(parent, GivenKey::new(name, kind, op_index, graph_index))
        }
    )
}

/// Ends a span. Spans may end in any order, and on any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_end(context: *mut opmeter_context, span: opmeter_span) {
    record!(fast event_end(context, span), |recorder| recorder.end(span))
}

/// Ends a span, with two values for listeners and the timeline. Its row stays the one it began with.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_end_with_metadata(
    context: *mut opmeter_context,
    span: opmeter_span,
    metadata1: i64,
    metadata2: i64,
) {
    record!(event_end_with_metadata(context, span, metadata1, metadata2), |recorder| {
        recorder.end_with(span, Details { metadata: Some([metadata1, metadata2]), ..Details::default() })
    })
}

/// Ends a span or a run, with a memory figure or other details. `details` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_end_with(
    context: *mut opmeter_context,
    span: opmeter_span,
    details: *const opmeter_event_details,
) {
    record!(event_end_with(context, span, details), |recorder| {
        // SAFETY: `details` is null or has the size that it declares.
        let details = unsafe { read_details(recorder, details) };
        recorder.end_with(span, details)
    })
}

/// Adds an event that the host timed, as a child of the innermost open span. As in TFLite, the two
/// telemetry kinds take a status word in place of the duration, the runtime kind has no duration,
/// and the settings kinds cannot be added.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_add(
    context: *mut opmeter_context,
    r#type: *const c_char,
    kind: u32,
    duration_ns: u64,
    op_index: i64,
    graph_index: i64,
) {
    record!(fast event_add(context, r#type, kind, duration_ns, op_index, graph_index), |recorder| {
        // SAFETY: `type` is null or a C string, for the length of this call.
        let name = unsafe { Text::from_c(r#type) };
        recorder.add(GivenKey::new(name, kind, op_index, graph_index), duration_ns)
    })
}

/// opmeter_event_add, with a length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_add_n(
    context: *mut opmeter_context,
    r#type: *const c_char,
    type_size: usize,
    kind: u32,
    duration_ns: u64,
    op_index: i64,
    graph_index: i64,
) {
    record!(fast event_add_n(context, r#type, type_size, kind, duration_ns, op_index, graph_index), |recorder| {
        // SAFETY: `type` is null or has `type_size` bytes, for the length of this call.
        let name = unsafe { Text::from_parts(r#type, type_size) };
        recorder.add(GivenKey::new(name, kind, op_index, graph_index), duration_ns)
    })
}

/// opmeter_event_add, with a memory figure or other details. `details` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_add_with(
    context: *mut opmeter_context,
    r#type: *const c_char,
    kind: u32,
    duration_ns: u64,
    op_index: i64,
    graph_index: i64,
    details: *const opmeter_event_details,
) {
    record!(event_add_with(context, r#type, kind, duration_ns, op_index, graph_index, details), |recorder| {
        // SAFETY: `type` is null or a C string, for the length of this call.
        let name = unsafe { Text::from_c(r#type) };
        // SAFETY: `details` is null or has the size that it declares.
        let details = unsafe { read_details(recorder, details) };
        let key = GivenKey::new(name, kind, op_index, graph_index);
        recorder.add_with(key, duration_ns, &details)
    })
}

/// opmeter_event_add_with, with a length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_add_with_n(
    context: *mut opmeter_context,
    r#type: *const c_char,
    type_size: usize,
    kind: u32,
    duration_ns: u64,
    op_index: i64,
    graph_index: i64,
    details: *const opmeter_event_details,
) {
    record!(
        event_add_with_n(context, r#type, type_size, kind, duration_ns, op_index, graph_index, details),
        |recorder| {
            // SAFETY: `type` is null or has `type_size` bytes, for the length of this call.
            let name = unsafe { Text::from_parts(r#type, type_size) };
            // SAFETY: `details` is null or has the size that it declares.
            let details = unsafe { read_details(recorder, details) };
            let key = GivenKey::new(name, kind, op_index, graph_index);
            recorder.add_with(key, duration_ns, &details)
        }
    )
}

/// Gives an id for a type, kind and indices, which saves comparing the type at each begin. The same
/// arguments give the same id, and it works on every thread until the context is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_register(
    context: *mut opmeter_context,
    r#type: *const c_char,
    kind: u32,
    op_index: i64,
    graph_index: i64,
    out: *mut opmeter_event_id,
) -> opmeter_status {
    // SAFETY: the context is null or alive, `type` null or a C string, and `out` null or writable.
    guard(|| unsafe { register(context, args::bytes(r#type, "type")?, kind, op_index, graph_index, out) })
}

/// opmeter_event_register, with a length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_register_n(
    context: *mut opmeter_context,
    r#type: *const c_char,
    type_size: usize,
    kind: u32,
    op_index: i64,
    graph_index: i64,
    out: *mut opmeter_event_id,
) -> opmeter_status {
    guard(|| {
        // SAFETY: `type` is null or has `type_size` bytes.
        let name = unsafe { args::sized_bytes(r#type, type_size, "type") }?;
        // SAFETY: the context is null or alive, and `out` is null or writable.
        unsafe { register(context, name, kind, op_index, graph_index, out) }
    })
}

unsafe fn register(
    context: *mut opmeter_context,
    name: &[u8],
    kind: u32,
    index: i64,
    graph: i64,
    out: *mut opmeter_event_id,
) -> opmeter_model::Result<()> {
    // SAFETY: the context is null or alive, and `out` is null or writable.
    let (recorder, out) = unsafe { (recorder(context)?, args::output(out, "out")?) };
    out.write(recorder.register(GivenKey::new(name.into(), kind, index, graph))?);
    Ok(())
}

/// opmeter_event_begin, for a registered id. Both lead to the same row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_event_begin_id(
    context: *mut opmeter_context,
    id: opmeter_event_id,
) -> opmeter_span {
    record!(fast event_begin_id(context, id), |recorder| recorder.begin_id(id))
}
