//! The per-thread handle.

use super::context::{Maker, maker, opmeter_context};
use super::event::{opmeter_event_id, opmeter_span};
use super::handle::{self, Borrowed, Handle};
use opmeter_record::ThreadHandle;
use opmeter_sys::panics::contained;

/// One thread's way into one context: the cheapest way to record. The context owns it.
pub struct opmeter_thread {
    _opaque: [u8; 0],
}

impl Handle for opmeter_thread {
    type Object = ThreadHandle;
    type Ownership = Borrowed;
}

/// The calling thread's handle, which lasts until the context is freed. On another thread it is
/// slower but still right. NULL for a NULL context, for one that another copy of the library made,
/// and if there is no memory; the `opmeter_thread_` calls then do nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_thread(context: *mut opmeter_context) -> *mut opmeter_thread {
    // SAFETY: the context is null or has not been freed.
    let Maker::Us(recorder) = (unsafe { maker(context) }) else { return handle::lend(None) };
    handle::lend(contained(|| recorder.thread_handle()))
}

/// opmeter_event_begin_id, through a handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_thread_begin(
    thread: *mut opmeter_thread,
    id: opmeter_event_id,
) -> opmeter_span {
    // SAFETY: the handle is null, or its context has not been freed.
    let Some(lane) = (unsafe { handle::optional(thread) }) else { return 0 };
    lane.begin_id(id)
}

/// opmeter_event_end, through a handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_thread_end(thread: *mut opmeter_thread, span: opmeter_span) {
    // SAFETY: the handle is null, or its context has not been freed.
    let Some(lane) = (unsafe { handle::optional(thread) }) else { return };
    lane.end(span)
}

/// Ends `span` and begins a span of `id`, on one reading of the clock. With a `span` of 0 it only
/// begins, so a loop over ops needs no first step of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_thread_next(
    thread: *mut opmeter_thread,
    span: opmeter_span,
    id: opmeter_event_id,
) -> opmeter_span {
    // SAFETY: the handle is null, or its context has not been freed.
    let Some(lane) = (unsafe { handle::optional(thread) }) else { return 0 };
    lane.next(span, id)
}
