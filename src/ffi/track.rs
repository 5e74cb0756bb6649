//! Tracks and devices.

use std::ffi::c_char;

use super::args::{self, Growable};
use super::context::{opmeter_context, record};
use super::event::{opmeter_event_details, read_details};
use super::string::opmeter_str;
use opmeter_model::{Loss, Phase};
use opmeter_record::{GivenKey, Recorder, Text, TrackEvent};

/// Stands for a track of one context: a sequence of work that is not a thread, such as a coroutine, a
/// request or a GPU's stream. It has its own open spans. 0 means "none". No value is used twice.
pub type opmeter_track = u64;

/// An event that the host timed, for opmeter_track_add.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_track_event {
    /// `sizeof(opmeter_track_event)`.
    pub struct_size: usize,
    /// Its type, such as the kernel's name.
    pub op_type: opmeter_str,
    /// OPMETER_EVENT_DEFAULT, or one of the three kinds of op.
    pub kind: u32,
    /// An OPMETER_PHASE_ value. See `model`.
    pub phase: u32,
    /// As for opmeter_event_begin.
    pub op_index: i64,
    /// As for opmeter_event_begin.
    pub graph_index: i64,
    /// When it began, on the context's clock: the host's own, or else CLOCK_MONOTONIC.
    pub start_ns: u64,
    /// How long it took.
    pub duration_ns: u64,
    /// The model that it belongs to. If this, `variant` and `phase` are all left zero, it takes them
    /// from the calling thread's run. Give them for an event that is only known after its run.
    pub model: opmeter_str,
    /// See `model`.
    pub variant: opmeter_str,
    /// May be NULL.
    pub details: *const opmeter_event_details,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_track_event {}

/// `None` for a struct that cannot be used.
unsafe fn read_event<'a>(recorder: &Recorder, event: *const opmeter_track_event) -> Option<TrackEvent<'a>> {
    // SAFETY: `event` is null or has the size that it declares.
    let event = unsafe { args::read_quietly(event) }.filter(|event| event.struct_size != 0)?;
    // SAFETY: each of its strings is null or has the size that it gives.
    let bytes = |string: opmeter_str| unsafe { args::slice_quietly(string.data.cast::<u8>(), string.size) };
    let names_run = !event.model.data.is_null() || !event.variant.data.is_null() || event.phase != 0;
    let run = (bytes(event.model)?, bytes(event.variant)?, Phase::from_number(event.phase)?);
    let name = if event.op_type.data.is_null() { Text::Null } else { bytes(event.op_type)?.into() };
    Some(TrackEvent {
        key: GivenKey::new(name, event.kind, event.op_index, event.graph_index),
        start_ns: event.start_ns,
        duration_ns: event.duration_ns,
        run: names_run.then_some(run),
        // SAFETY: `details` is null or has the size that it declares.
        details: unsafe { read_details(recorder, event.details) },
    })
}

/// Makes a track. Reports show the first 43 bytes of its `name`, which need not be unique. `device`
/// says where its work runs, such as "GPU:0", or is NULL for the host. A device's rows are apart from
/// the host's, and its time is never added to the host's or taken from it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_track_begin(
    context: *mut opmeter_context,
    name: *const c_char,
    device: *const c_char,
) -> opmeter_track {
    record!(track_begin(context, name, device), |recorder| {
        // SAFETY: each is null or a C string, for the length of this call.
        let (name, device) = unsafe { (Text::from_c(name), Text::from_c(device)) };
        recorder.track_begin(name, device)
    })
}

/// Ends a track that no other thread is on. What it recorded stays, and its memory goes to the next
/// track. Spans that it left open can still be ended. If the calling thread is on it, that leaves it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_track_end(context: *mut opmeter_context, track: opmeter_track) {
    // SAFETY: of a host's callbacks, only listeners may make recording calls.
    record!(track_end(context, track), |recorder| unsafe { recorder.track_end(track) })
}

/// Has the calling thread record on `track` in place of itself, or on itself again for 0. Returns the
/// track that it was on. One thread at a time can be on a track: any other stays on itself, and
/// that is counted as misuse. A listener cannot switch.
///
/// A track's open spans go on counting time while no thread is on it. The time that a thread spends on
/// tracks is taken out of the self time of its own open span.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_track_switch(
    context: *mut opmeter_context,
    track: opmeter_track,
) -> opmeter_track {
    // SAFETY: of a host's callbacks, only listeners may make recording calls.
    record!(track_switch(context, track), |recorder| unsafe { recorder.track_switch(track) })
}

/// Adds a finished event to a track, from any thread. Add a track's events in the order that they
/// began, or in the order that they ended: one that lies inside another is then taken out of that one's
/// self time. Events that run side by side belong on different tracks.
///
/// Under an overhead budget, add an event that names its run only if opmeter_run_is_sampled said so of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_track_add(
    context: *mut opmeter_context,
    track: opmeter_track,
    event: *const opmeter_track_event,
) {
    record!(track_add(context, track, event), |recorder| {
        // SAFETY: `event` and all that it points to have the sizes that it gives, for the length of this call.
        match unsafe { read_event(recorder, event) } {
            Some(event) => recorder.track_add(track, &event),
            None => recorder.count(Loss::InvalidArgument),
        }
    })
}
