//! Reading the timeline, the open spans and their threads.

use super::borrow;
use super::rows::opmeter_identity;
use crate::ffi::args::{self, Growable};
use crate::ffi::handle;
use crate::ffi::profile::opmeter_profile;
use crate::ffi::status::{guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_model::Extent;

/// A span that began at `time_ns` and took `duration_ns`.
pub const OPMETER_EXTENT_SPAN: u32 = 1;
/// A `duration_ns` that the host measured, and added at `time_ns`.
pub const OPMETER_EXTENT_ADDED: u32 = 2;
/// A span that began at `time_ns` and was still open.
pub const OPMETER_EXTENT_OPEN: u32 = 3;
/// A `source` and `code` reported at `time_ns`. A pass that fails gives source 0 and code 1.
pub const OPMETER_EXTENT_STATUS: u32 = 4;

/// One event of the timeline.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct opmeter_timeline_entry {
    /// `sizeof(opmeter_timeline_entry)`.
    pub struct_size: usize,
    /// The op, span, pass, run or telemetry event that it belongs to.
    pub id: opmeter_identity,
    /// An index into OPMETER_TABLE_THREADS.
    pub thread: u32,
    /// An OPMETER_EXTENT_ value, which says which of the next four fields mean something.
    pub extent: u32,
    /// On the clock of the context that recorded it.
    pub time_ns: u64,
    /// How long it took.
    pub duration_ns: u64,
    /// Who reported the status.
    pub source: u32,
    /// The status code. Anything but 0 is a failure.
    pub code: u32,
    /// Not 0 if the span was ended with metadata.
    pub has_metadata: u32,
    /// The two values that it was ended with.
    pub metadata: [i64; 2],
    /// The variant of its run. Empty for none.
    pub variant: opmeter_str,
    /// Where it ran. Empty for the host.
    pub device: opmeter_str,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_timeline_entry {}

/// Reads one entry of OPMETER_TABLE_TIMELINE. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_get_event(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut opmeter_timeline_entry,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the profile is null or has not been freed.
        let profile = &unsafe { handle::required(profile, "profile") }?.profile;
        let event = args::entry(&profile.timeline, index, "event")?;
        let (extent, duration_ns, source, code) = match event.extent {
            Extent::Span { duration_ns } => (OPMETER_EXTENT_SPAN, duration_ns, 0, 0),
            Extent::Added { duration_ns } => (OPMETER_EXTENT_ADDED, duration_ns, 0, 0),
            Extent::Open => (OPMETER_EXTENT_OPEN, 0, 0, 0),
            Extent::Status { source, code } => (OPMETER_EXTENT_STATUS, 0, source, code),
        };
        let entry = opmeter_timeline_entry {
            struct_size: 0,
            id: opmeter_identity::of(&event.key, profile.display_name(&event.key)),
            thread: event.thread,
            extent,
            time_ns: event.time_ns,
            duration_ns,
            source,
            code,
            has_metadata: event.metadata.is_some().into(),
            metadata: event.metadata.unwrap_or_default(),
            variant: borrow(&event.key.variant),
            device: borrow(&event.key.device),
        };
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, &entry, "out") }
    })
}

/// A span or a run that had not ended when the profile was made.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_open_span_entry {
    /// `sizeof(opmeter_open_span_entry)`.
    pub struct_size: usize,
    /// Which op, span, pass or run it is.
    pub id: opmeter_identity,
    /// The variant of its run. Empty for none.
    pub variant: opmeter_str,
    /// Where it ran. Empty for the host.
    pub device: opmeter_str,
    /// An index into OPMETER_TABLE_THREADS.
    pub thread: u32,
    /// For how long it had been open.
    pub elapsed_ns: u64,
    /// Not 0 if that is only a lower bound, as it is in the live file of a host that has ended.
    pub is_lower_bound: u64,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_open_span_entry {}

/// Reads one entry of OPMETER_TABLE_OPEN_SPANS. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_get_open_span(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut opmeter_open_span_entry,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the profile is null or has not been freed.
        let profile = &unsafe { handle::required(profile, "profile") }?.profile;
        let span = args::entry(&profile.open_spans, index, "open span")?;
        let entry = opmeter_open_span_entry {
            struct_size: 0,
            id: opmeter_identity::of(&span.key, profile.display_name(&span.key)),
            variant: borrow(&span.key.variant),
            device: borrow(&span.key.device),
            thread: span.thread,
            elapsed_ns: span.elapsed_ns,
            is_lower_bound: opmeter_report::query::is_elapsed_a_bound(profile, span).into(),
        };
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, &entry, "out") }
    })
}

/// One thread or track that recorded. The three times are as in opmeter_run_entry, over its sampled runs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_thread_entry {
    /// `sizeof(opmeter_thread_entry)`.
    pub struct_size: usize,
    /// The operating system's id of its process.
    pub process_id: u64,
    /// The operating system's id, or 0 for the entry that sums threads which have exited. A track has a
    /// number that no thread of its process has.
    pub thread_id: u64,
    /// Its name, which may be empty. It lasts until the profile is freed.
    pub name: opmeter_str,
    /// The self times of the spans in its runs.
    pub attributed_ns: u64,
    /// The time of its runs that it spent in no span.
    pub unattributed_ns: u64,
    /// By how much added durations exceeded its runs.
    pub overlap_ns: u64,
    /// Not 0 for a track.
    pub is_track: u64,
    /// Where a track's work ran. Empty for the host.
    pub device: opmeter_str,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_thread_entry {}

/// Reads one entry of OPMETER_TABLE_THREADS. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_get_thread(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut opmeter_thread_entry,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the profile is null or has not been freed.
        let profile = &unsafe { handle::required(profile, "profile") }?.profile;
        let thread = args::entry(&profile.threads, index, "thread")?;
        let entry = opmeter_thread_entry {
            struct_size: 0,
            process_id: profile.processes.get(thread.process as usize).map_or(0, |process| process.id),
            thread_id: thread.id,
            name: borrow(&thread.name),
            attributed_ns: thread.split.attributed_ns,
            unattributed_ns: thread.split.unattributed_ns,
            overlap_ns: thread.split.overlap_ns,
            is_track: thread.is_track.into(),
            device: borrow(&thread.device),
        };
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, &entry, "out") }
    })
}
