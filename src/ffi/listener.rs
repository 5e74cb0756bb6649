//! Listeners.

use std::ffi::c_void;

use super::args::{self, Growable};
use super::context::{opmeter_context, recorder};
use super::status::{guard, opmeter_status};
use super::string::{opmeter_pair, opmeter_str};
use opmeter_record::{Listener, SettingsReport, SpanKey, Status, Terminated};

/// Stands for a listener of one context. Never 0, and never used twice.
pub type opmeter_listener_id = u64;

/// An event, as a listener gets it. It and what it points to last until the callback returns.
#[repr(C)]
pub struct opmeter_event {
    /// The size of this struct in the library's version.
    pub struct_size: usize,
    /// The op's type, the name of a pass or report, or the model of a run. A NUL follows it.
    pub name: opmeter_str,
    /// As the host gave it; -1 where the call has none.
    pub op_index: i64,
    /// As the host gave it; where the call has none, 0 for a status, as in TFLite, and otherwise -1.
    pub graph_index: i64,
    /// An OPMETER_EVENT_ value.
    pub kind: u32,
    /// For `on_status` and `on_settings`: an OPMETER_SOURCE_ value.
    pub source: u32,
}

/// Settings, as a listener gets them. It and what it points to last until the callback returns.
#[repr(C)]
pub struct opmeter_settings {
    /// The size of this struct in the library's version.
    pub struct_size: usize,
    /// The reporter's own pointer, or NULL.
    pub data: *const c_void,
    /// The settings that were given as keys and values.
    pub pairs: *const opmeter_pair,
    /// How many there are.
    pub pair_count: usize,
}

/// Callbacks that get events as they happen, on the thread that records them, so they must be
/// thread-safe. Any may be NULL.
///
/// They may call the library, but not free the context. Events that they cause are recorded, but
/// not passed to listeners.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_listener {
    /// `sizeof(opmeter_listener)`.
    pub struct_size: usize,
    /// Passed to every callback.
    pub user_data: *mut c_void,
    /// A mask of the OPMETER_EVENT_ kinds to hear; 0 for all.
    pub kinds: u32,
    /// A span, pass or run is about to begin. Returns any value, which `on_end` gets.
    pub on_begin: Option<unsafe extern "C" fn(user_data: *mut c_void, event: *const opmeter_event) -> u64>,
    /// It has ended. Only called if the listener was there at its begin, and at most once.
    /// `metadata` is NULL, or the two values that it was ended with.
    pub on_end: Option<unsafe extern "C" fn(user_data: *mut c_void, handle: u64, metadata: *const i64)>,
    /// An event that the host timed.
    pub on_add:
        Option<unsafe extern "C" fn(user_data: *mut c_void, event: *const opmeter_event, duration_ns: u64)>,
    /// A telemetry status.
    pub on_status:
        Option<unsafe extern "C" fn(user_data: *mut c_void, event: *const opmeter_event, code: u32)>,
    /// A report of settings.
    pub on_settings: Option<
        unsafe extern "C" fn(
            user_data: *mut c_void,
            event: *const opmeter_event,
            settings: *const opmeter_settings,
        ),
    >,
    /// Called once, after the last callback: when the listener is removed or the context is freed.
    /// In the second case it must not use the context.
    pub finalize: Option<unsafe extern "C" fn(user_data: *mut c_void)>,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_listener {}

struct Callbacks(opmeter_listener);

// SAFETY: the header requires thread-safe callbacks.
unsafe impl Send for Callbacks {}
// SAFETY: as for `Send`.
unsafe impl Sync for Callbacks {}

fn event(heard: &SpanKey<Terminated>, source: u32) -> opmeter_event {
    opmeter_event {
        struct_size: size_of::<opmeter_event>(),
        name: opmeter_str::borrowing(heard.name.bytes()),
        op_index: heard.index,
        graph_index: heard.graph,
        kind: heard.kind as u32,
        source,
    }
}

impl Listener for Callbacks {
    fn begin(&self, heard: &SpanKey<Terminated>) -> Option<u64> {
        // SAFETY: the host vouches for its callback until it is finalized, and the arguments outlast it.
        let handle =
            self.0.on_begin.map_or(0, |on_begin| unsafe { on_begin(self.0.user_data, &event(heard, 0)) });
        self.0.on_end.map(|_| handle)
    }

    fn end(&self, handle: u64, metadata: Option<[i64; 2]>) {
        if let Some(on_end) = self.0.on_end {
            // SAFETY: the host vouches for its callback until it is finalized, and the arguments outlast it.
            unsafe {
                on_end(
                    self.0.user_data,
                    handle,
                    metadata.as_ref().map_or(std::ptr::null(), |pair| pair.as_ptr()),
                )
            };
        }
    }

    fn add(&self, heard: &SpanKey<Terminated>, duration_ns: u64) {
        if let Some(on_add) = self.0.on_add {
            // SAFETY: the host vouches for its callback until it is finalized, and the arguments outlast it.
            unsafe { on_add(self.0.user_data, &event(heard, 0), duration_ns) };
        }
    }

    fn status(&self, heard: &SpanKey<Terminated>, status: Status) {
        if let Some(on_status) = self.0.on_status {
            // SAFETY: the host vouches for its callback until it is finalized, and the arguments outlast it.
            unsafe { on_status(self.0.user_data, &event(heard, status.source), status.code) };
        }
    }

    fn settings(
        &self,
        heard: &SpanKey<Terminated>,
        &SettingsReport { source, data, pairs, pair_count }: &SettingsReport,
    ) {
        if let Some(on_settings) = self.0.on_settings {
            let struct_size = size_of::<opmeter_settings>();
            let settings = opmeter_settings { struct_size, data, pairs: pairs.cast(), pair_count };
            // SAFETY: the host vouches for its callback until it is finalized, and the arguments outlast it.
            unsafe { on_settings(self.0.user_data, &event(heard, source), &settings) };
        }
    }
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        if let Some(finalize) = self.0.finalize {
            // SAFETY: the host vouches for it, and this is the only call.
            unsafe { finalize(self.0.user_data) };
        }
    }
}

/// Adds a listener, after those already there. The struct is copied; its callbacks and `user_data`
/// must last until it is finalized. `out` may be NULL if it is never to be removed. On failure the
/// finalizer is not called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_add_listener(
    context: *mut opmeter_context,
    listener: *const opmeter_listener,
    out: *mut opmeter_listener_id,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the context is null or alive, and `listener` is null or has the size that it declares.
        let (recorder, listener) = unsafe { (recorder(context)?, args::read_struct(listener, "listener")?) };
        let kinds = match args::kinds(listener.kinds, "listener")? {
            0 => u32::MAX,
            kinds => kinds,
        };
        let id = recorder.add_listener(kinds, Box::new(Callbacks(listener)));
        // SAFETY: `out` is null or writable.
        unsafe { args::write_optional(out, id) };
        Ok(())
    })
}

/// Removes a listener and finalizes it. It gets no ends for the spans that are still open.
///
/// This waits for the callbacks that other threads are in, so do not hold a lock that they need.
/// From inside a callback it returns at once, and the finalizer runs when that callback has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_context_remove_listener(
    context: *mut opmeter_context,
    listener: opmeter_listener_id,
) -> opmeter_status {
    // SAFETY: the context is null or has not been freed.
    guard(|| unsafe { recorder(context) }?.remove_listener(listener))
}
