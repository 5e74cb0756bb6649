//! Reading the statistics of ops, spans, passes and runs.

use super::{borrow, get};
use crate::ffi::args::Growable;
use crate::ffi::event::{OPMETER_GIVEN_BYTES, OPMETER_GIVEN_FLOPS};
use crate::ffi::profile::opmeter_profile;
use crate::ffi::status::opmeter_status;
use crate::ffi::string::opmeter_str;
use opmeter_model::{Breakdown, Name, Partition, Profile, RowKey, Timing};
use opmeter_report::query::{self, Amount, Entry, View, ViewOptions};

/// What identifies a row, the same in every process, together with the `variant` and `device` of the struct
/// that holds it. Its strings last until the profile is freed.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct opmeter_identity {
    /// An OPMETER_PHASE_ value.
    pub phase: u32,
    /// An OPMETER_EVENT_ kind.
    pub kind: u32,
    /// Empty if the host named no model.
    pub model: opmeter_str,
    /// The graph's index, or -1.
    pub graph: i64,
    /// The op index of the delegate partition that it ran in, or -1.
    pub parent: i64,
    /// The name of that partition, if it has no index; otherwise absent.
    pub parent_name: opmeter_str,
    /// The op's index, or -1.
    pub index: i64,
    /// The op's type, or the name of a span or pass.
    pub op_type: opmeter_str,
    /// The op's name, or its type if it has none.
    pub name: opmeter_str,
}

impl opmeter_identity {
    pub(crate) fn of(key: &RowKey, name: &Name) -> Self {
        let (parent, parent_name) = match &key.parent {
            Some(Partition::Index(index)) => (*index, opmeter_str::default()),
            Some(Partition::Named(name)) => (-1, borrow(name)),
            None => (-1, opmeter_str::default()),
        };
        Self {
            phase: key.phase as u32,
            kind: key.kind as u32,
            model: borrow(&key.model),
            graph: key.graph.unwrap_or(-1),
            parent,
            parent_name,
            index: key.index.unwrap_or(-1),
            op_type: borrow(&key.op_type),
            name: borrow(name),
        }
    }
}

/// The durations of calls or runs. If `count` is 0, the other fields mean nothing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_timing {
    /// How many there were.
    pub count: u64,
    /// Their time, children included. A call inside another of the same row counts once.
    pub total_ns: u64,
    /// The earliest.
    pub first_ns: u64,
    /// The latest.
    pub last_ns: u64,
    /// The shortest.
    pub min_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// The median, within 2%.
    pub p50_ns: u64,
    /// The 90th percentile, within 2%.
    pub p90_ns: u64,
    /// The 99th percentile, within 2%.
    pub p99_ns: u64,
    /// The mean.
    pub mean_ns: f64,
    /// The population standard deviation.
    pub stddev_ns: f64,
}

impl opmeter_timing {
    fn of(time: &Timing, total_ns: u64) -> Self {
        let series = &time.series;
        let [p50_ns, p90_ns, p99_ns] = [50, 90, 99].map(|percent| time.percentile_ns(percent).unwrap_or(0));
        Self {
            count: series.count,
            total_ns,
            first_ns: series.first.value.unsigned_abs(),
            last_ns: series.last.value.unsigned_abs(),
            min_ns: series.min.unsigned_abs(),
            max_ns: series.max.unsigned_abs(),
            p50_ns,
            p90_ns,
            p99_ns,
            mean_ns: series.mean().unwrap_or(0.0),
            stddev_ns: series.deviation().unwrap_or(0.0),
        }
    }
}

/// The statistics of one op, span or pass in one phase.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_row {
    /// `sizeof(opmeter_row)`.
    pub struct_size: usize,
    /// Which op, span or pass it is.
    pub id: opmeter_identity,
    /// The durations of its calls.
    pub time: opmeter_timing,
    /// The time during which it was the innermost open span of its thread.
    pub self_ns: u64,
    /// How much longer than `time.total_ns` it may have taken, where a clock or a trace only bounds it.
    pub uncertain_ns: u64,
    /// How many failures were reported for it, in sampled runs or not. So it may exceed `time.count`.
    pub failure_count: u64,
    /// The name of its most frequent failure; absent if there was none.
    pub failure: opmeter_str,
    /// OPMETER_GIVEN_ bits for those of `flops` and `bytes` that are known.
    pub given: u64,
    /// The FLOPs of one call: the mean, if calls differ.
    pub flops: u64,
    /// The bytes that one call reads and writes: the mean, if calls differ.
    pub bytes: u64,
    /// How many calls came with a memory figure. If 0, the next two fields mean nothing.
    pub memory_count: u64,
    /// The mean of those figures.
    pub memory_mean_bytes: f64,
    /// The largest of them.
    pub memory_max_bytes: i64,
    /// How many calls of a pass gave IR sizes. If 0, the next two fields mean nothing.
    pub sized_count: u64,
    /// The sum of the sizes before those calls.
    pub size_before: u64,
    /// The sum of the sizes after them.
    pub size_after: u64,
    /// The variant of its run. Empty for none.
    pub variant: opmeter_str,
    /// Where it ran. Empty for the host. Do not add the times of a device to those of the host.
    pub device: opmeter_str,
    /// The time of its children on other threads.
    pub worker_ns: u64,
    /// Over how many other threads that was spread. 0 if it had no workers.
    pub worker_threads: u64,
    /// The part of `self_ns` that is in another row's `worker_ns`.
    pub helping_ns: u64,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_row {}

impl opmeter_row {
    fn of(entry: &Entry) -> Self {
        let (row, load) = (entry.row(), &entry.load);
        let failure = row.failures.iter().max_by_key(|(_, count)| **count);
        Self {
            struct_size: 0,
            id: opmeter_identity::of(entry.key(), entry.name()),
            time: opmeter_timing::of(&row.time, row.total_ns()),
            self_ns: row.self_ns,
            uncertain_ns: row.uncertain_ns,
            failure_count: entry.failure_count(),
            failure: failure.map(|(name, _)| borrow(name)).unwrap_or_default(),
            given: load.flops.map_or(0, |_| OPMETER_GIVEN_FLOPS)
                | load.bytes.map_or(0, |_| OPMETER_GIVEN_BYTES),
            flops: load.flops.map_or(0, Amount::per_call),
            bytes: load.bytes.map_or(0, Amount::per_call),
            memory_count: row.memory.count,
            memory_mean_bytes: row.memory.mean().unwrap_or(0.0),
            memory_max_bytes: row.memory.max,
            sized_count: row.sizes.calls,
            size_before: row.sizes.before,
            size_after: row.sizes.after,
            variant: borrow(&entry.key().variant),
            device: borrow(&entry.key().device),
            worker_ns: row.workers.total_ns,
            worker_threads: row.workers.threads,
            helping_ns: row.helping_ns,
        }
    }
}

/// Reads one entry of OPMETER_TABLE_ROWS. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_get_row(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut opmeter_row,
) -> opmeter_status {
    // Ungrouped entries borrow their strings from the profile, so these outlast the views.
    let make = |profile: &Profile| {
        let views = View::all(profile, &ViewOptions::default());
        views.iter().flat_map(|view| &view.entries).map(opmeter_row::of).collect()
    };
    // SAFETY: the profile is null or alive, and `out` is null or has the size that it declares.
    unsafe { get(profile, index, out, |tables| &tables.rows, make) }
}

/// The calls of one row that had one detail.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_detail_entry {
    /// `sizeof(opmeter_detail_entry)`.
    pub struct_size: usize,
    /// An index into OPMETER_TABLE_ROWS.
    pub row: usize,
    /// The text, or "(other)" for those that the row had no room to name. It lasts until the profile is freed.
    pub detail: opmeter_str,
    /// How many calls there were.
    pub count: u64,
    /// Their time, children included.
    pub total_ns: u64,
    /// Their self time.
    pub self_ns: u64,
    /// Not 0 if some of its calls may be in "(other)", so that the figures are lower bounds.
    pub is_partial: u64,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_detail_entry {}

pub(super) fn details(profile: &Profile) -> Vec<opmeter_detail_entry> {
    let mut entries = Vec::new();
    for (index, row) in profile.rows.values().enumerate() {
        entries.extend(query::details_of(row).map(|(name, figures)| opmeter_detail_entry {
            struct_size: 0,
            row: index,
            detail: name.map_or(opmeter_str::borrowing(Breakdown::OTHER.as_bytes()), borrow),
            count: figures.count,
            total_ns: figures.total_ns,
            self_ns: figures.self_ns,
            is_partial: figures.is_partial.into(),
        }));
    }
    entries
}

/// Reads one entry of OPMETER_TABLE_DETAILS. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_get_detail(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut opmeter_detail_entry,
) -> opmeter_status {
    // SAFETY: the profile is null or alive, and `out` is null or has the size that it declares.
    unsafe { get(profile, index, out, |tables| &tables.details, details) }
}

/// The runs of one variant of a model in one phase. `attributed_ns + unattributed_ns - overlap_ns` is the time
/// of those that were sampled.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_run_entry {
    /// `sizeof(opmeter_run_entry)`.
    pub struct_size: usize,
    /// Empty if the host named no model. It lasts until the profile is freed.
    pub model: opmeter_str,
    /// An OPMETER_PHASE_ value.
    pub phase: u32,
    /// The wall time of the runs.
    pub time: opmeter_timing,
    /// The self times of the spans in the runs, on the threads that made the runs.
    pub attributed_ns: u64,
    /// The time that those threads spent in no span.
    pub unattributed_ns: u64,
    /// By how much added durations exceeded their run, as work on another device can.
    pub overlap_ns: u64,
    /// Empty for none. It lasts until the profile is freed.
    pub variant: opmeter_str,
    /// The time of the runs' children on other threads. It is not in `attributed_ns`.
    pub worker_ns: u64,
    /// Over how many other threads that was spread. 0 if they had no workers.
    pub worker_threads: u64,
    /// How many of the runs had their ops measured: all, without an overhead budget. Rows hold only those
    /// runs, so divide by this for a figure per run.
    pub sampled_count: u64,
    /// The part of `time.total_ns` that the other runs took.
    pub unsampled_ns: u64,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_run_entry {}

/// Reads one entry of OPMETER_TABLE_RUNS. Set `out->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_get_run(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut opmeter_run_entry,
) -> opmeter_status {
    let make = |profile: &Profile| {
        let entries = profile.runs.iter().map(|(key, runs)| opmeter_run_entry {
            struct_size: 0,
            model: borrow(&key.model),
            phase: key.phase as u32,
            time: opmeter_timing::of(&runs.time, runs.time.sum_ns()),
            attributed_ns: runs.split.attributed_ns,
            unattributed_ns: runs.split.unattributed_ns,
            overlap_ns: runs.split.overlap_ns,
            variant: borrow(&key.variant),
            worker_ns: runs.workers.total_ns,
            worker_threads: runs.workers.threads,
            sampled_count: runs.sampled_count(),
            unsampled_ns: runs.unsampled.total_ns,
        });
        entries.collect()
    };
    // SAFETY: the profile is null or alive, and `out` is null or has the size that it declares.
    unsafe { get(profile, index, out, |tables| &tables.runs, make) }
}
