//! What changed between two sets of captures, and whether it exceeds noise.
//!
//! The two sets are the *sides*: the base and the new. The calls of one process share its memory layout,
//! its core and its moment, so a capture counts as one observation however many calls it holds.
//!
//! ```text
//! gather    reduces each capture to a few figures for each row
//! track     scales those to one run, or to one length of capture
//! sampling  says how much of a change an overhead budget can explain
//! drift     finds the change that all rows share, which may be the machine's
//! judge     gives the verdicts, with the statistics of `noise`
//! ```
//!
//! A variant is compared as a model of its own. A device is judged apart from the host, with its own
//! totals and its own drift, since its time is never added to the host's and its speed is its own.
//!
//! `docs/command.md` states the rules for users.

mod drift;
mod gather;
mod judge;
mod noise;
mod sampling;
#[cfg(test)]
mod tests;
mod track;

use crate::{Error, Result};
use crate::{Name, Phase, RowKey};

pub use gather::Comparison;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Base,
    New,
}

#[derive(Clone, Copy, Debug)]
pub struct DiffOptions {
    /// The smallest change that counts, as a fraction.
    pub threshold: f64,
    /// The largest change, common to all rows, that is put down to the machine.
    pub max_drift: f64,
    pub phase: Phase,
}

impl DiffOptions {
    const THRESHOLD: f64 = 0.05;
    const MAX_DRIFT: f64 = 0.25;

    pub fn new(threshold: Option<f64>, max_drift: Option<f64>, phase: Phase) -> Result<Self> {
        for (what, value) in [("threshold", threshold), ("maximum drift", max_drift)] {
            if value.is_some_and(|value| !value.is_finite() || value < 0.0) {
                return Err(Error::InvalidArgument(format!("the {what} must be finite and not negative")));
            }
        }
        let threshold = threshold.unwrap_or(Self::THRESHOLD);
        Ok(Self { threshold, max_drift: max_drift.unwrap_or(Self::MAX_DRIFT).max(threshold), phase })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Within the threshold.
    Unchanged,
    Regression,
    Improvement,
    /// Past the threshold, but noise or drift could explain it; or there is too little data, as for a row
    /// that one side lacks because its sample of runs may have missed it.
    Inconclusive,
    Added,
    Removed,
}

impl Verdict {
    pub fn label(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Regression => "regression",
            Self::Improvement => "improvement",
            Self::Inconclusive => "inconclusive",
            Self::Added => "added",
            Self::Removed => "removed",
        }
    }
}

/// What stands for a row's calls in one capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    Mean,
    /// The mean of the faster half, which interruptions do not reach.
    Typical,
}

impl Statistic {
    pub fn label(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Typical => "typical",
        }
    }
}

/// One row, or the total of one model, variant and device. Times are self times, for a run if `is_per_run` and otherwise
/// for a capture as long as those of the base.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// A total has the kind `Run`.
    pub key: RowKey,
    pub name: Name,
    pub verdict: Verdict,
    pub statistic: Statistic,
    pub is_per_run: bool,
    /// `None` on the side that lacks the row.
    pub base_ns: Option<f64>,
    pub new_ns: Option<f64>,
    pub base_calls: Option<f64>,
    pub new_calls: Option<f64>,
    /// The time lost, or gained if negative. For a row, drift has been taken out.
    pub change_ns: f64,
    /// `None` for a row that only one side has.
    pub shift: Option<Shift>,
}

/// Fractions: 0.2 is 20% slower.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    pub change: f64,
    /// The largest slowdown that noise could explain. `None` with one capture a side, and where
    /// captures differ so much that there is no bound.
    pub noise: Option<f64>,
}

/// The change that the rows have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drift {
    pub shift: Shift,
    pub verdict: Verdict,
    /// Whether it is larger than `DiffOptions::max_drift`.
    pub is_past_machine: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FailureKey {
    pub model: Name,
    /// Of the telemetry event or the pass.
    pub name: Name,
    pub origin: FailureOrigin,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FailureOrigin {
    Telemetry { source: u32, code: u32, graph: Option<i64>, op: Option<i64> },
    Pass { error: Name },
}

/// Something that limits what a comparison can say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    NothingInCommon,
    OneCaptureEach,
    FewCaptures,
    FewRows,
    DifferentMachines,
    DifferentLengths,
    DifferentVariants,
    DifferentSampling,
    MissedBySample,
    IncompleteCaptures,
}

#[derive(Clone, Debug)]
pub struct Diff {
    pub options: DiffOptions,
    pub base_captures: usize,
    pub new_captures: usize,
    pub verdict: Verdict,
    /// The host's. `None` with too few rows to tell it from their own changes.
    pub drift: Option<Drift>,
    /// By device, for those that have enough rows.
    pub device_drifts: Vec<(Name, Drift)>,
    /// By model, variant and device.
    pub totals: Vec<Change>,
    /// Every row, the largest `change_ns` first whatever its sign; but what noise explains comes last.
    pub changes: Vec<Change>,
    /// What failed in the new captures and in none of the base's, and how often.
    pub new_failures: Vec<(FailureKey, u64)>,
    pub notes: Vec<Note>,
}
