//! One line of a table.

use strum::EnumCount;

use super::group::Group;
use super::{Interval, Load, Pool};
use crate::query::ViewOptions;
use opmeter_model::{Kind, Name, OpInfo, Peaks, Profile, Row, RowKey, Runs, Seldom};
use opmeter_sys::{prefetch, prefetch_all};

/// The table that a row belongs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
pub enum Section {
    Ops,
    Spans,
    Passes,
}

impl Section {
    pub const ALL: [Self; Self::COUNT] = [Self::Ops, Self::Spans, Self::Passes];

    fn of(kind: Kind) -> Self {
        match kind {
            Kind::Pass => Self::Passes,
            kind if kind.is_op() => Self::Ops,
            _ => Self::Spans,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Ops => "ops",
            Self::Spans => "spans",
            Self::Passes => "passes",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Ops => "op",
            Self::Spans => "span",
            Self::Passes => "pass",
        }
    }
}

enum Source<'a> {
    Row { key: &'a RowKey, row: &'a Row, name: &'a Name },
    Group(Box<Group>),
}

/// A row of the profile, or a group of them, with what is derived from it.
pub struct Entry<'a> {
    source: Source<'a>,
    // These five are copies, so that a pass over a large profile need not visit each key and row.
    section: Section,
    has_parent: bool,
    has_details: bool,
    self_ns: u64,
    own_ns: u64,
    /// How much of its self time may really be that of operators inside it, whose times are only bounded.
    pub(super) overstated_ns: u64,
    pub info: Option<&'a OpInfo>,
    pub load: Seldom<Load>,
    /// Its own time over `View::whole_ns`.
    pub share: Option<f64>,
    /// Those of its model, variant and phase.
    pub runs: Option<&'a Runs>,
    /// The position in `View::partitions` of the partition that this is, or that this ran in.
    pub partition: Option<usize>,
    /// Whether totals take its cost. If not, other rows stand for the same work.
    pub is_counted: bool,
    /// Whether it passes the filters.
    pub is_kept: bool,
}

impl<'a> Entry<'a> {
    /// Starts loading the entries that follow the first one into the cache.
    ///
    /// Ranked entries lie all over memory, and each leads to a row, which leads to a histogram. This
    /// fetches the entry three ahead, the row two ahead and the histogram one ahead, so that each
    /// address is at hand when it is needed. Without it, `make bench-report` takes 15% longer over
    /// 100,000 ops, and its growth ratio is about 3% higher.
    pub fn prefetch_after(ranked: &[&Self]) {
        if let [_, near, middle, far, ..] = ranked {
            prefetch_all(*far);
            prefetch_all(middle.key());
            prefetch_all(middle.row());
            prefetch(near.row().time.histogram.address());
        }
    }

    pub fn new(profile: &'a Profile, key: &'a RowKey, row: &'a Row, options: &ViewOptions) -> Self {
        let info = profile.op_info(key);
        let name = key.display_name(info);
        let texts = [Some(name), Some(&key.op_type), info.and_then(|info| info.layer.as_ref())];
        let is_kept = (options.kinds == 0 || options.kinds & key.kind as u32 != 0)
            && options.keeps_graph(key.graph)
            && options
                .text
                .as_ref()
                .is_none_or(|part| texts.iter().flatten().any(|text| contains(text, part)));
        Self {
            source: Source::Row { key, row, name },
            section: Section::of(key.kind),
            has_parent: key.parent.is_some(),
            has_details: !row.details.is_blank(),
            self_ns: row.self_ns,
            own_ns: row.self_ns.saturating_sub(row.helping_ns),
            overstated_ns: 0,
            info,
            load: Load::of(row, info.map(|info| &info.cost), &peaks_for(profile, key)).into(),
            share: None,
            runs: None,
            partition: None,
            is_counted: true,
            is_kept,
        }
    }

    pub(super) fn of_group(group: Group, load: Load) -> Self {
        Self {
            section: Section::of(group.key.kind),
            has_parent: false,
            has_details: false,
            self_ns: group.row.self_ns,
            own_ns: group.row.self_ns.saturating_sub(group.row.helping_ns),
            overstated_ns: group.overstated_ns,
            source: Source::Group(Box::new(group)),
            info: None,
            load: load.into(),
            share: None,
            runs: None,
            partition: None,
            is_counted: true,
            is_kept: true,
        }
    }

    pub fn key(&self) -> &RowKey {
        match &self.source {
            Source::Row { key, .. } => key,
            Source::Group(group) => &group.key,
        }
    }

    pub fn row(&self) -> &Row {
        match &self.source {
            Source::Row { row, .. } => row,
            Source::Group(group) => &group.row,
        }
    }

    /// The op's name if it has one, or else its type; for a group, what its members share.
    pub fn name(&self) -> &Name {
        match &self.source {
            Source::Row { name, .. } => name,
            Source::Group(group) => &group.key.op_type,
        }
    }

    /// How many rows a group holds. `None` for a single row.
    pub fn members(&self) -> Option<usize> {
        match &self.source {
            Source::Row { .. } => None,
            Source::Group(group) => Some(group.members),
        }
    }

    pub fn section(&self) -> Section {
        self.section
    }

    pub fn self_ns(&self) -> u64 {
        self.self_ns
    }

    /// Its self time, less what it spent as another row's worker.
    pub fn own_ns(&self) -> u64 {
        self.own_ns
    }

    /// Its own time if every call had taken as long as the median one, which a few stalls do not move.
    pub fn median_own_ns(&self) -> f64 {
        if let Source::Group(group) = &self.source {
            return group.median_own_ns;
        }
        let time = &self.row().time;
        match time.percentile_ns(50).filter(|_| time.sum_ns() > 0 && !self.has_unlike_calls()) {
            Some(ns) => ns as f64 * time.series.count as f64 * self.own_ns as f64 / time.sum_ns() as f64,
            None => self.own_ns as f64,
        }
    }

    /// Whether its calls are known to have done different work, so that none stands for the others.
    pub(super) fn has_unlike_calls(&self) -> bool {
        self.info.is_some_and(|info| info.cost.changed)
            || (self.has_details && self.row().details.named.len() > 1)
    }

    /// How many calls each of its own stands for.
    pub fn weight(&self) -> f64 {
        self.runs.map_or(1.0, Runs::weight)
    }

    pub fn self_time(&self) -> Interval {
        let (under_ns, over_ns) = (self.row().uncertain_ns as f64, self.overstated_ns as f64);
        Interval { ns: self.self_ns as f64, under_ns, over_ns }.netted()
    }

    /// A figure of one call, such as the mean, with a call's part of the row's uncertainty.
    pub fn call_time(&self, ns: f64) -> Interval {
        Interval::at_least(ns, self.row().uncertain_ns as f64 / self.row().count().max(1) as f64)
    }

    /// The work that its calls handed to other threads.
    pub fn pool(&self) -> Option<Pool> {
        Pool::new(&self.row().workers, self.row().total_ns())
    }

    pub(super) fn has_details(&self) -> bool {
        self.has_details
    }

    pub(super) fn peaks(&self, profile: &Profile) -> Peaks {
        peaks_for(profile, self.key())
    }

    /// Whether it ran inside a delegate's partition.
    pub fn has_parent(&self) -> bool {
        self.has_parent
    }

    pub fn failure_count(&self) -> u64 {
        self.row().failures.values().copied().fold(0, u64::saturating_add)
    }
}

/// The peaks are those of the host's processor, and say nothing about a device.
fn peaks_for(profile: &Profile, key: &RowKey) -> Peaks {
    if key.device.is_empty() { profile.peaks } else { Peaks::default() }
}

fn contains(text: &Name, part: &str) -> bool {
    part.is_empty() || text.as_bytes().windows(part.len()).any(|at| at.eq_ignore_ascii_case(part.as_bytes()))
}
