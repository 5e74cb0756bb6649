//! One line of a table.

use super::Load;
use super::group::Group;
use crate::format::report::ViewOptions;
use crate::platform::{prefetch, prefetch_all};
use crate::profile::{Graph, GraphKey, Kind, Name, OpInfo, Profile, Row, RowKey};

/// The table that a row belongs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Ops,
    Spans,
    Passes,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Ops, Self::Spans, Self::Passes];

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
}

enum Source<'a> {
    Row { key: &'a RowKey, row: &'a Row, name: &'a Name },
    Group(Box<Group>),
}

/// A row of the profile, or a group of them, with what is derived from it.
pub struct Entry<'a> {
    source: Source<'a>,
    /// Kept here so that a pass over a large profile need not visit each key.
    section: Section,
    pub info: Option<&'a OpInfo>,
    pub load: Load,
    /// Of `View::whole_ns`, by self time.
    pub share: Option<f64>,
    /// The position in `View::partitions` of the partition that this is, or that this ran in.
    pub partition: Option<usize>,
    /// Whether totals take its cost. If not, other rows stand for the same work.
    pub is_counted: bool,
    /// Whether it passes the filters.
    pub is_kept: bool,
}

impl<'a> Entry<'a> {
    /// Ranked entries lie all over memory. This starts loading those after the first, one link of
    /// the chain from entry to row to histogram at each distance.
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
        let described = info.and_then(|info| info.name.as_ref());
        let name = described.or(key.name.as_ref()).unwrap_or(&key.op_type);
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
            info,
            load: Load::of(row, info.map(|info| &info.cost), &profile.peaks),
            share: None,
            partition: None,
            is_counted: true,
            is_kept,
        }
    }

    pub(super) fn of_group(group: Group, load: Load) -> Self {
        let (section, source) = (Section::of(group.key.kind), Source::Group(Box::new(group)));
        Self {
            source,
            section,
            info: None,
            load,
            share: None,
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

    pub fn is_inside_partition(&self) -> bool {
        self.partition.is_some() && self.key().parent.is_some()
    }

    pub fn failure_count(&self) -> u64 {
        self.row().failures.values().copied().fold(0, u64::saturating_add)
    }
}

pub fn graph_of<'a>(profile: &'a Profile, model: &Name, index: Option<i64>) -> Option<&'a Graph> {
    profile.graphs.get(&GraphKey { model: model.clone(), index })
}

fn contains(text: &Name, part: &str) -> bool {
    part.is_empty() || text.as_bytes().windows(part.len()).any(|at| at.eq_ignore_ascii_case(part.as_bytes()))
}
