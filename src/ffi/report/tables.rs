//! The sizes of a profile's tables, and reading its telemetry, settings and losses.

use super::{borrow, get, rows};
use crate::ffi::args::{self, Growable};
use crate::ffi::handle;
use crate::ffi::profile::opmeter_profile;
use crate::ffi::status::{guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_model::{Error, Profile};

/// Ops, spans and passes, by phase (steady state first), model, variant, device, kind, graph, parent and index.
pub const OPMETER_TABLE_ROWS: u32 = 1;
/// Runs, by model, variant and phase.
pub const OPMETER_TABLE_RUNS: u32 = 2;
/// Telemetry counts, by model, name, source, code, graph and op.
pub const OPMETER_TABLE_TELEMETRY: u32 = 3;
/// Settings that were given as keys and values.
pub const OPMETER_TABLE_SETTINGS: u32 = 4;
/// The causes of misuse or loss whose count is not 0.
pub const OPMETER_TABLE_LOSSES: u32 = 5;
/// The events that the timeline kept, by thread and then in the order they began.
pub const OPMETER_TABLE_TIMELINE: u32 = 6;
/// The threads and tracks that recorded.
pub const OPMETER_TABLE_THREADS: u32 = 7;
/// The details of each row, by row and then by text, with "(other)" last.
pub const OPMETER_TABLE_DETAILS: u32 = 8;
/// The spans and runs that had not ended, by thread and then oldest first.
pub const OPMETER_TABLE_OPEN_SPANS: u32 = 9;

/// Gives the number of entries in an OPMETER_TABLE_ table. Each table has an `opmeter_profile_get_`
/// call, which takes constant time after its first use and gives OPMETER_ERROR_NOT_FOUND for an
/// index past the end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_count(
    profile: *const opmeter_profile,
    table: u32,
    out: *mut usize,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the profile is null or alive, and `out` is null or writable.
        let (handle, out) = unsafe { (handle::required(profile, "profile")?, args::output(out, "out")?) };
        let profile = &handle.profile;
        out.write(match table {
            OPMETER_TABLE_ROWS => profile.rows.len(),
            OPMETER_TABLE_RUNS => profile.runs.len(),
            OPMETER_TABLE_TELEMETRY => profile.telemetry.len(),
            OPMETER_TABLE_SETTINGS => profile.settings.len(),
            OPMETER_TABLE_LOSSES => profile.losses.len(),
            OPMETER_TABLE_TIMELINE => profile.timeline.len(),
            OPMETER_TABLE_THREADS => profile.threads.len(),
            OPMETER_TABLE_DETAILS => handle.tables.details.get_or_init(|| rows::details(profile)).len(),
            OPMETER_TABLE_OPEN_SPANS => profile.open_spans.len(),
            _ => return Err(Error::InvalidArgument(format!("unknown table {table}"))),
        });
        Ok(())
    })
}

/// How often one status was reported, over all phases. Its strings last until the profile is freed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_telemetry_entry {
    /// `sizeof(opmeter_telemetry_entry)`.
    pub struct_size: usize,
    /// Empty if the host named no model.
    pub model: opmeter_str,
    /// The event's name.
    pub name: opmeter_str,
    /// Who reported it: the high half of the status word.
    pub source: u32,
    /// The low half of the status word. Anything but 0 is a failure.
    pub code: u32,
    /// The graph's index, or -1.
    pub graph: i64,
    /// The op's index, or -1.
    pub index: i64,
    /// How often it was reported.
    pub count: u64,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_telemetry_entry {}

/// Reads one entry of OPMETER_TABLE_TELEMETRY. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_get_telemetry(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut opmeter_telemetry_entry,
) -> opmeter_status {
    let make = |profile: &Profile| {
        let entries = profile.telemetry.iter().map(|(key, &count)| opmeter_telemetry_entry {
            struct_size: 0,
            model: borrow(&key.model),
            name: borrow(&key.name),
            source: key.source,
            code: key.code,
            graph: key.graph.unwrap_or(-1),
            index: key.op.unwrap_or(-1),
            count,
        });
        entries.collect()
    };
    // SAFETY: the profile is null or alive, and `out` is null or has the size that it declares.
    unsafe { get(profile, index, out, |tables| &tables.telemetry, make) }
}

/// The newest value of one setting. Its strings last until the profile is freed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_setting_entry {
    /// `sizeof(opmeter_setting_entry)`.
    pub struct_size: usize,
    /// The name of the report that carried it.
    pub name: opmeter_str,
    /// Who reported it.
    pub source: u32,
    /// The setting's key.
    pub key: opmeter_str,
    /// Its value.
    pub value: opmeter_str,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_setting_entry {}

/// Reads one entry of OPMETER_TABLE_SETTINGS. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_get_setting(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut opmeter_setting_entry,
) -> opmeter_status {
    let make = |profile: &Profile| {
        let entries = profile.settings.iter().map(|(key, value)| opmeter_setting_entry {
            struct_size: 0,
            name: borrow(&key.name),
            source: key.source,
            key: borrow(&key.key),
            value: borrow(value),
        });
        entries.collect()
    };
    // SAFETY: the profile is null or alive, and `out` is null or has the size that it declares.
    unsafe { get(profile, index, out, |tables| &tables.settings, make) }
}

/// The count of one cause of misuse or loss.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_loss_entry {
    /// `sizeof(opmeter_loss_entry)`.
    pub struct_size: usize,
    /// Its key in `json`, such as "stray_end". It lasts until the profile is freed.
    pub cause: opmeter_str,
    /// How often it happened.
    pub count: u64,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_loss_entry {}

/// Reads one entry of OPMETER_TABLE_LOSSES. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_get_loss(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut opmeter_loss_entry,
) -> opmeter_status {
    let make = |profile: &Profile| {
        let entries = profile.losses.iter().map(|(cause, &count)| opmeter_loss_entry {
            struct_size: 0,
            cause: opmeter_str::borrowing(cause.as_bytes()),
            count,
        });
        entries.collect()
    };
    // SAFETY: the profile is null or alive, and `out` is null or has the size that it declares.
    unsafe { get(profile, index, out, |tables| &tables.losses, make) }
}
