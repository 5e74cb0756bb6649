//! Reading a diff.

use super::diff::opmeter_diff;
use crate::ffi::args::{self, Growable};
use crate::ffi::handle;
use crate::ffi::report::opmeter_identity;
use crate::ffi::status::{guard, opmeter_status};
use crate::ffi::string::opmeter_str;
use opmeter_model::compare::{Change, Diff, Statistic, Verdict};

/// The change is within the threshold, as measured or with drift taken out.
pub const OPMETER_VERDICT_UNCHANGED: u32 = 1;
/// Slower, by more than the threshold and more than noise. For a whole diff, also a new failure.
pub const OPMETER_VERDICT_REGRESSION: u32 = 2;
/// Faster, by more than the threshold and more than noise.
pub const OPMETER_VERDICT_IMPROVEMENT: u32 = 3;
/// Noise or drift could explain the change, or there is too little data to judge.
pub const OPMETER_VERDICT_INCONCLUSIVE: u32 = 4;
/// Only the new profiles have the row.
pub const OPMETER_VERDICT_ADDED: u32 = 5;
/// Only the base profiles have the row.
pub const OPMETER_VERDICT_REMOVED: u32 = 6;

fn code_of(verdict: Verdict) -> u32 {
    match verdict {
        Verdict::Unchanged => OPMETER_VERDICT_UNCHANGED,
        Verdict::Regression => OPMETER_VERDICT_REGRESSION,
        Verdict::Improvement => OPMETER_VERDICT_IMPROVEMENT,
        Verdict::Inconclusive => OPMETER_VERDICT_INCONCLUSIVE,
        Verdict::Added => OPMETER_VERDICT_ADDED,
        Verdict::Removed => OPMETER_VERDICT_REMOVED,
    }
}

/// The outcome of a comparison. The "json" format also lists its new failures and its notes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_diff_summary {
    /// `sizeof(opmeter_diff_summary)`.
    pub struct_size: usize,
    /// An OPMETER_VERDICT_ value, other than added and removed.
    pub verdict: u32,
    /// Not 0 if the sides share enough rows for `drift` to be known.
    pub has_drift: u32,
    /// The change that the host's rows have in common, as a fraction: 0.1 is 10% slower.
    pub drift: f64,
    /// The number of rows for opmeter_diff_get_change.
    pub change_count: usize,
    /// The number of totals for opmeter_diff_get_total.
    pub total_count: usize,
    /// How many distinct failures the new profiles have that none of the base's has.
    pub new_failure_count: usize,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_diff_summary {}

/// How one row's self time, or one model's total time, changed. Its strings last until the diff is
/// freed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_change {
    /// `sizeof(opmeter_change)`.
    pub struct_size: usize,
    /// Which row it is in the new profiles, if they have it. Of a total's,
    /// only the phase and the model have a meaning.
    pub id: opmeter_identity,
    /// An OPMETER_VERDICT_ value.
    pub verdict: u32,
    /// Not 0 if the times are per run. Otherwise they are for a profile as long as the base's.
    pub is_per_run: u32,
    /// Not 0 if the times leave out stalls, and 0 if they are means. It is the same throughout a diff.
    pub is_typical: u32,
    /// Not 0 if `noise` is known, which takes three profiles in all.
    pub has_noise: u32,
    /// The median over the base profiles, or 0 if they lack the row.
    pub base_ns: f64,
    /// The median over the new profiles, or 0 if they lack the row.
    pub new_ns: f64,
    /// The time lost, or gained if negative. For a row, drift has been taken out.
    pub change_ns: f64,
    /// The same as a fraction of `base_ns`. Means nothing if `base_ns` is 0, or one side lacks the row.
    pub change: f64,
    /// The size of the largest `change` in that direction that noise could explain.
    pub noise: f64,
    /// The variant of its runs. Empty for none.
    pub variant: opmeter_str,
    /// Where it ran. Empty for the host.
    pub device: opmeter_str,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_change {}

/// Gives the overall verdict, and the sizes of the diff's tables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_diff_get_summary(
    diff: *const opmeter_diff,
    out: *mut opmeter_diff_summary,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the diff is null or has not been freed.
        let diff = unsafe { handle::required(diff, "diff") }?;
        let summary = opmeter_diff_summary {
            struct_size: 0,
            verdict: code_of(diff.verdict),
            has_drift: diff.drift.is_some().into(),
            drift: diff.drift.map_or(0.0, |drift| drift.shift.change),
            change_count: diff.changes.len(),
            total_count: diff.totals.len(),
            new_failure_count: diff.new_failures.len(),
        };
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, &summary, "out") }
    })
}

/// Gives one row. The largest change beyond drift comes first, whatever its sign, but changes that noise
/// explains come after all others. An index past the end gives OPMETER_ERROR_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_diff_get_change(
    diff: *const opmeter_diff,
    index: usize,
    out: *mut opmeter_change,
) -> opmeter_status {
    // SAFETY: the diff is null or alive, and `out` is null or has the size that it declares.
    unsafe { get(diff, index, out, |diff| &diff.changes) }
}

/// Gives the total of one model and variant: the time of its runs, or the sum of its rows if it has no
/// runs. Each device has a total of its own, which is the sum of its rows. An index past the
/// end gives OPMETER_ERROR_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_diff_get_total(
    diff: *const opmeter_diff,
    index: usize,
    out: *mut opmeter_change,
) -> opmeter_status {
    // SAFETY: the diff is null or alive, and `out` is null or has the size that it declares.
    unsafe { get(diff, index, out, |diff| &diff.totals) }
}

unsafe fn get(
    diff: *const opmeter_diff,
    index: usize,
    out: *mut opmeter_change,
    table: fn(&Diff) -> &[Change],
) -> opmeter_status {
    guard(|| {
        // SAFETY: the caller passes null or a diff that has not been freed.
        let diff = unsafe { handle::required(diff, "diff") }?;
        let change = args::entry(table(diff), index, "entry")?;
        let (change_ns, shift) = change.for_programs();
        let noise = shift.and_then(|shift| shift.noise);
        let entry = opmeter_change {
            struct_size: 0,
            id: opmeter_identity::of(&change.key, &change.name),
            verdict: code_of(change.verdict),
            is_per_run: change.is_per_run.into(),
            is_typical: (diff.statistic == Statistic::Typical).into(),
            has_noise: noise.is_some().into(),
            base_ns: change.base_ns.unwrap_or(0.0),
            new_ns: change.new_ns.unwrap_or(0.0),
            change_ns,
            change: shift.map(|shift| shift.change).filter(|it| it.is_finite()).unwrap_or(0.0),
            noise: noise.unwrap_or(0.0),
            variant: opmeter_str::borrowing(change.key.variant.as_bytes()),
            device: opmeter_str::borrowing(change.key.device.as_bytes()),
        };
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, &entry, "out") }
    })
}
