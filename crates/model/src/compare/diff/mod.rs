//! What changed between two sets of captures, and whether it exceeds noise.
//!
//! The two sets are the *sides*: the base and the new. The calls of one process share its memory layout,
//! its core and its moment, so a capture counts as one observation however many calls it holds.
//!
//! ```text
//! gather    reduces each capture to a few figures for each row, with those of `typical`
//! builds    sums the compiles of a build into one capture
//! matching  finds each row's counterpart on the other side, with `align`
//! track     scales those to one run, or to one length of capture
//! group     sums rows by type or layer
//! sampling  says how much of a change an overhead budget can explain
//! drift     finds the change that all rows share, which may be the machine's
//! judge     gives the verdicts, with the statistics of `noise`
//! outcome   refuses what cannot be compared, and gives the whole its verdict and its notes
//! ```
//!
//! A variant is compared as a model of its own. A device is judged apart from the host, with its own
//! totals and its own drift, since its time is never added to the host's and its speed is its own.
//!
//! `docs/diff.md` states the rules for users.

mod align;
mod builds;
mod drift;
mod gather;
mod group;
mod judge;
mod matching;
mod noise;
mod outcome;
mod sampling;
#[cfg(test)]
mod tests;
mod track;
mod typical;

use std::sync::Arc;

use crate::{Error, Result};
use crate::{Kind, Name, Phase, RowKey};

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
    pub group: Option<Group>,
    /// The user says that both sides hold one model, so its runs are compared even if no rows match.
    pub is_one_model: bool,
}

/// What rows are summed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Type,
    Layer,
}

impl Group {
    pub const ALL: [Self; 2] = [Self::Type, Self::Layer];

    pub fn label(self) -> &'static str {
        match self {
            Self::Type => "type",
            Self::Layer => "layer",
        }
    }
}

/// How a row's counterpart on the other side was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    Identity,
    Name,
    Layer,
    /// By its type and its place among the ops that nothing else matched.
    Order,
    /// Only for a group.
    Type,
}

impl Match {
    pub const ALL: [Self; 5] = [Self::Identity, Self::Name, Self::Layer, Self::Order, Self::Type];

    pub fn label(self) -> &'static str {
        match self {
            Self::Identity => "identity",
            Self::Name => "name",
            Self::Layer => "layer",
            Self::Order => "order",
            Self::Type => "type",
        }
    }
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
        let max_drift = max_drift.unwrap_or(Self::MAX_DRIFT).max(threshold);
        Ok(Self { threshold, max_drift, phase, group: None, is_one_model: false })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Within the threshold, as measured or with drift taken out.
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
    /// The mean without the slowest calls, which interruptions lengthen. See [`typical`].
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
    /// The new side's, if it has the row. A total has the kind `Run`.
    pub key: Arc<RowKey>,
    pub name: Name,
    pub layer: Option<Name>,
    /// `None` for a row that only one side has.
    pub matched: Option<Match>,
    /// The key and the name in the base, unless they are the same.
    pub former: Option<(Arc<RowKey>, Name)>,
    /// How many rows of each side it sums.
    pub members: [usize; 2],
    pub verdict: Verdict,
    pub is_per_run: bool,
    /// `None` on the side that lacks the row.
    pub base_ns: Option<f64>,
    pub new_ns: Option<f64>,
    pub base_calls: Option<f64>,
    pub new_calls: Option<f64>,
    /// `new_ns` less `base_ns`.
    pub change_ns: f64,
    /// `None` for a row that only one side has.
    pub shift: Option<Shift>,
}

/// Fractions: 0.2 is 20% slower.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    /// As measured. It is infinite if the base took no time.
    pub change: f64,
    /// What is left of it without drift, and without what sampling explains.
    pub net: f64,
    /// The size of the largest change in that direction that noise, drift, sampling and the clock's
    /// ticks could explain. `None` with one capture a side, and where there is no bound.
    pub noise: Option<f64>,
    /// The same for `net`.
    pub net_noise: Option<f64>,
}

impl Change {
    /// The change in time, and its shift, as JSON and the C ABI promise them: a row's have drift taken
    /// out, and a total's are as measured.
    pub fn for_programs(&self) -> (f64, Option<Shift>) {
        match (self.shift, self.base_ns) {
            (Some(shift), Some(base_ns)) if self.key.kind != Kind::Run && base_ns > 0.0 => {
                (base_ns * shift.net, Some(Shift { change: shift.net, noise: shift.net_noise, ..shift }))
            }
            _ => (self.change_ns, self.shift),
        }
    }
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
    Unfinished,
    FewMatches,
    Builds,
    SlowCalls,
    StalledRuns,
    OneCaptureEach,
    FewCaptures,
    FewRows,
    DifferentMachines,
    DifferentLengths,
    DifferentVariants,
    PairedVariants,
    DifferentSampling,
    MissedBySample,
    IncompleteCaptures,
}

#[derive(Clone, Debug)]
pub struct Diff {
    pub options: DiffOptions,
    pub base_captures: usize,
    pub new_captures: usize,
    /// How many files each side has, if they are compiles that were summed into builds.
    pub compiles: Option<[usize; 2]>,
    pub verdict: Verdict,
    /// That of every figure.
    pub statistic: Statistic,
    /// The host's. `None` with too few rows to tell it from their own changes.
    pub drift: Option<Drift>,
    /// By device, for those that have enough rows.
    pub device_drifts: Vec<(Name, Drift)>,
    /// By model, variant and device.
    pub totals: Vec<Change>,
    /// Every row, the largest net change first whatever its sign; but what noise explains comes last.
    pub changes: Vec<Change>,
    /// What failed in the new captures and in none of the base's, and how often.
    pub new_failures: Vec<(FailureKey, u64)>,
    pub notes: Vec<Note>,
}
