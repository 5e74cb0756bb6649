//! A host's table as a listener, with the routing of TFLite's `TelemetryProfiler`.

use std::ffi::c_char;
use std::ptr::NonNull;

use super::{NO_HANDLE, Settings, Table};
use opmeter_record::{Heard, Listener, SettingsReport};

pub struct Receiver {
    /// What the callbacks get, since a receiver may keep its state around the table.
    original: NonNull<Table>,
    callbacks: Table,
}

// SAFETY: TFLite requires a receiver's callbacks to be thread-safe, and so does `new`.
unsafe impl Send for Receiver {}
// SAFETY: as above.
unsafe impl Sync for Receiver {}

impl Receiver {
    /// # Safety
    /// The table must outlive the receiver, and any thread must be able to call its callbacks.
    pub unsafe fn new(table: NonNull<Table>) -> Self {
        // SAFETY: the caller vouches for the table.
        Self { original: table, callbacks: unsafe { table.read() } }
    }
}

fn name(event: &Heard<&[u8]>) -> *const c_char {
    event.name.as_ptr().cast()
}

// Each call below is sound because `new` vouches for the callback, and a NUL follows a heard name.
impl Listener for Receiver {
    fn begin(&self, event: &Heard<&[u8]>) -> Option<u64> {
        let begin_op = self.callbacks.begin_op.filter(|_| event.kind.is_op())?;
        // SAFETY: see above.
        let handle = unsafe { begin_op(self.original.as_ptr(), name(event), event.index, event.graph) };
        (handle != NO_HANDLE).then_some(handle.into())
    }

    fn end(&self, handle: u64, _metadata: Option<[i64; 2]>) {
        if let Some(end_op) = self.callbacks.end_op {
            // SAFETY: see above.
            unsafe { end_op(self.original.as_ptr(), handle as u32) };
        }
    }

    fn add(&self, event: &Heard<&[u8]>, duration_ns: u64) {
        if let Some(timed_op) = self.callbacks.timed_op.filter(|_| event.kind.is_op()) {
            // SAFETY: see above.
            unsafe {
                timed_op(self.original.as_ptr(), name(event), duration_ns / 1000, event.index, event.graph)
            };
        }
    }

    fn status(&self, event: &Heard<&[u8]>, word: u64) {
        let table = self.original.as_ptr();
        match (event.index, self.callbacks.event, self.callbacks.op_event) {
            // SAFETY: see above.
            (-1, Some(plain_event), _) => unsafe { plain_event(table, name(event), word) },
            (-1, None, _) | (_, _, None) => {}
            // SAFETY: see above.
            (op, _, Some(op_event)) => unsafe { op_event(table, name(event), op, event.graph, word) },
        }
    }

    fn settings(&self, event: &Heard<&[u8]>, &SettingsReport { source, data, .. }: &SettingsReport) {
        if let Some(settings) = self.callbacks.settings {
            // SAFETY: see above.
            unsafe { settings(self.original.as_ptr(), name(event), &Settings { source, data }) };
        }
    }
}
