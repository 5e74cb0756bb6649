//! A host's table as a listener, with the routing of TFLite's `TelemetryProfiler`.

use std::ptr::NonNull;

use super::{NO_HANDLE, Settings, Table};
use opmeter_record::{Listener, SettingsReport, SpanKey, Status, Terminated};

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

// Each call below is sound because `new` vouches for the callback, and a NUL follows a heard name.
impl Listener for Receiver {
    fn begin(&self, event: &SpanKey<Terminated>) -> Option<u64> {
        let begin_op = self.callbacks.begin_op.filter(|_| event.kind.is_op())?;
        // SAFETY: see above.
        let handle =
            unsafe { begin_op(self.original.as_ptr(), event.name.as_ptr(), event.index, event.graph) };
        (handle != NO_HANDLE).then_some(handle.into())
    }

    fn end(&self, handle: u64, _metadata: Option<[i64; 2]>) {
        if let Some(end_op) = self.callbacks.end_op {
            // SAFETY: see above.
            unsafe { end_op(self.original.as_ptr(), handle as u32) };
        }
    }

    fn add(&self, event: &SpanKey<Terminated>, duration_ns: u64) {
        if let Some(timed_op) = self.callbacks.timed_op.filter(|_| event.kind.is_op()) {
            // SAFETY: see above.
            unsafe {
                timed_op(
                    self.original.as_ptr(),
                    event.name.as_ptr(),
                    duration_ns / 1000,
                    event.index,
                    event.graph,
                )
            };
        }
    }

    fn status(&self, event: &SpanKey<Terminated>, status: Status) {
        let (table, word) = (self.original.as_ptr(), status.to_word());
        match (event.index, self.callbacks.event, self.callbacks.op_event) {
            // SAFETY: see above.
            (-1, Some(plain_event), _) => unsafe { plain_event(table, event.name.as_ptr(), word) },
            (-1, None, _) | (_, _, None) => {}
            // SAFETY: see above.
            (op, _, Some(op_event)) => unsafe { op_event(table, event.name.as_ptr(), op, event.graph, word) },
        }
    }

    fn settings(&self, event: &SpanKey<Terminated>, &SettingsReport { source, data, .. }: &SettingsReport) {
        if let Some(settings) = self.callbacks.settings {
            // SAFETY: see above.
            unsafe { settings(self.original.as_ptr(), event.name.as_ptr(), &Settings { source, data }) };
        }
    }
}
