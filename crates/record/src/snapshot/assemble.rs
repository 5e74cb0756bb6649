//! Builds a profile from copies of the lanes and the catalog.
//!
//! A lane has statistics for each node of the call tree. Each of those adds to one call path and to
//! one row or, for a run or a status, to the profile's table of those. Ticks become times here.

use std::sync::Arc;

use opmeter_model::{
    GraphRuns, Histogram, Kind, Lookup, Loss, Name, PathIndex, Profile, Row, RowKey, Runs, Series,
    TelemetryKey, Timing, Workers, given_index,
};

use super::failures::failed_row;
use super::identities::Identities;
use super::origin::Origin;
use super::paths::{Shown, flatten};
use crate::identity::{Role, Status};
use crate::stats::{RareStats, Tag, Totals};
use crate::thread::OpenSpan;

pub struct LaneCopy {
    pub totals: Totals,
    /// See [`Unsettled`](crate::thread::Unsettled) for these two.
    pub overlaps: Vec<(Tag, u8)>,
    pub open: Vec<OpenSpan>,
    /// When `open` was copied, in ticks.
    pub now: u64,
    pub is_for_tracks: bool,
}

/// What is known about a row from all its nodes and lanes together.
#[derive(Default)]
struct WholeRow {
    recursive_ns: u64,
    has_overlapped: bool,
    workers: Workers,
    /// How many lanes had been added when it last had a worker.
    last_working_lane: usize,
    details: opmeter_model::Breakdown,
}

impl WholeRow {
    fn recursive_ns(&self) -> u64 {
        if self.has_overlapped { 0 } else { self.recursive_ns }
    }
}

/// One node's row before it has a key, with the figures that its call path takes.
struct Measured {
    node: u32,
    count: u64,
    self_ns: u64,
    row: Box<Row>,
}

pub struct Assembly<'a> {
    pub(super) profile: Profile,
    pub(super) identities: &'a Identities,
    pub(super) origin: &'a Origin<'a>,
    /// By site, for the events and statuses that have needed one.
    keys: Vec<Option<Arc<RowKey>>>,
    /// By node, once needed.
    path_of_node: Vec<Option<u32>>,
    path_index: PathIndex,
    /// By node.
    shown: Vec<Shown>,
    /// By site, for the few that need it.
    whole_rows: Lookup<u32, WholeRow>,
    lanes_added: usize,
    /// Each failure's site and count, until there are rows to tie them to.
    failures: Vec<(u32, u64)>,
}

impl<'a> Assembly<'a> {
    pub fn new(
        profile: Profile,
        identities: &'a Identities,
        lanes: &[LaneCopy],
        origin: &'a Origin<'a>,
    ) -> Self {
        let mut whole_rows = Lookup::<u32, WholeRow>::default();
        for (site, row) in lanes.iter().flat_map(|lane| lane.totals.rows.all()) {
            let whole = whole_rows.entry(site).or_default();
            whole.recursive_ns = whole.recursive_ns.saturating_add(row.nesting.recursive_ns);
            whole.has_overlapped |= row.nesting.has_overlapped;
        }
        Self {
            shown: flatten(identities, |site| {
                whole_rows.get(&site).is_some_and(|row| row.recursive_ns() > 0)
            }),
            whole_rows,
            lanes_added: 0,
            path_index: PathIndex::of(&profile.paths, identities.sites.len()),
            profile,
            identities,
            origin,
            keys: vec![None; identities.sites.len()],
            path_of_node: vec![None; identities.nodes.len()],
            failures: Vec::new(),
        }
    }

    pub(super) fn key(&mut self, site: u32) -> Arc<RowKey> {
        let make = || Arc::new(self.identities.key(&self.identities.sites[site as usize]));
        Arc::clone(self.keys[site as usize].get_or_insert_with(make))
    }

    fn path(&mut self, number: u32) -> Option<u32> {
        let Shown { node: number, parent } = self.shown[number as usize];
        if number == 0 || self.path_of_node[number as usize].is_some() {
            return self.path_of_node[number as usize];
        }
        let node = self.identities.nodes[number as usize];
        let parent = self.path(parent);
        let Some(site) = node.site else { return parent };
        let key = Arc::new(self.identities.key(&self.identities.sites[site as usize]));
        let position = self.path_index.position(&mut self.profile.paths, parent, &key);
        self.path_of_node[number as usize] = Some(position);
        Some(position)
    }

    /// A series with its stamps turned from ticks into Unix time.
    fn dated(&self, mut series: Series) -> Series {
        if series.count > 0 {
            for sample in [&mut series.first, &mut series.last] {
                sample.at.time_ns = self.origin.unix_ns(sample.at.time_ns);
            }
        }
        series
    }

    fn runs(&mut self, node: u32) -> &mut Runs {
        let key = self.key(self.identities.site_number(node));
        self.profile.runs.entry(key.run_key()).or_default()
    }

    pub fn add_lane(&mut self, lane: LaneCopy) {
        let totals = &lane.totals;
        self.lanes_added += 1;
        for (site, row) in totals.rows.all() {
            let whole = self.whole_rows.entry(site).or_default();
            whole.details.merge(&row.details.breakdown(whole.has_overlapped));
        }
        let mut measured = Vec::with_capacity(totals.hot.len());
        for index in 0..totals.hot.len() {
            measured.extend(self.measure(totals, index));
        }
        for (run, graph, GraphRuns { self_time, step_total }) in totals.run_totals.graphs() {
            let (self_time, step_total) = (self.dated(self_time.clone()), self.dated(step_total.clone()));
            let totals = self.runs(run).graphs.entry(given_index(graph)).or_default();
            totals.self_time.merge(&self_time);
            totals.step_total.merge(&step_total);
        }
        if let Some(outside_ns) = totals.counts.outside_passes_ns {
            self.profile.outside_passes_ns =
                Some(self.profile.outside_passes_ns.unwrap_or(0).saturating_add(outside_ns));
        }
        self.profile.count_loss(Loss::ClockWentBack, totals.counts.clock_went_back);
        self.profile.count_loss(Loss::OutOfMemory, totals.counts.out_of_memory);
        self.profile.count_loss(Loss::TimelineDropped, totals.timeline.dropped());
        self.profile.count_loss(Loss::OpenSpan, lane.open.len() as u64);
        self.add_threads(&lane);
        // Keys and paths now reuse the copy's memory, which takes a fifth off the peak.
        drop(lane);
        self.profile.paths.reserve(self.identities.nodes.len().saturating_sub(self.profile.paths.len()));
        for Measured { node, count, self_ns, row } in measured {
            if let Some(key) = self.add_to_path(node, count, self_ns) {
                self.profile.rows.entry(key).and_modify(|known| known.merge(&row)).or_insert(row);
            }
        }
    }

    /// Returns the path's key, for its row to share.
    fn add_to_path(&mut self, node: u32, count: u64, self_ns: u64) -> Option<Arc<RowKey>> {
        let position = self.path(node)?;
        let path = &mut self.profile.paths[position as usize];
        path.add(count, self_ns);
        Some(Arc::clone(&path.key))
    }

    /// `None` for a node with no samples, and for a status, a shard or a run, which is added at once.
    fn measure(&mut self, totals: &Totals, index: usize) -> Option<Measured> {
        let (hot, cold, unlisted) = (&totals.hot[index], &totals.cold[index], totals.pages.unlisted(index));
        let site_number = self.identities.site_number(cold.node);
        let site = self.identities.sites[site_number as usize];
        if let Role::Status(status) = site.key.role {
            self.add_status(site_number, status, cold.statuses);
            return None;
        }
        let blank = RareStats::default();
        let rare = cold.rare.map_or(&blank, |position| &totals.rare[position as usize]);
        let mut histogram = hot.histogram(index, &totals.pages);
        let count = histogram.buckets().fold(unlisted, |sum, (_, count)| sum.saturating_add(count));
        if count == 0 {
            return None;
        }
        let mut series = hot.series(count.saturating_sub(rare.long.count), cold.first);
        series.merge(&rare.long);
        // Samples for which there was no page are put at the mean.
        self.profile.count_loss(Loss::OutOfMemory, unlisted);
        histogram.add(Histogram::bucket_of((series.sum / i128::from(count)) as u64), unlisted);
        let time = Timing { series: self.dated(series), histogram };
        let self_ns = time.sum_ns().saturating_sub(cold.others_ns);
        let node = self.identities.nodes[cold.node as usize];
        if let Some(parent) = node.works_for {
            let whole = self.whole_rows.entry(parent).or_default();
            whole.workers.total_ns = whole.workers.total_ns.saturating_add(time.sum_ns());
            let is_new_thread =
                std::mem::replace(&mut whole.last_working_lane, self.lanes_added) != self.lanes_added;
            whole.workers.threads += u64::from(is_new_thread);
            if parent == site_number {
                return None;
            }
        }

        let count = time.series.count;
        if site.key.kind == Kind::Run {
            if count > rare.unsampled.count {
                self.add_to_path(cold.node, count - rare.unsampled.count, self_ns);
            }
            let runs = Runs {
                time,
                unsampled: rare.unsampled,
                slowest: rare.slowest.iter().map(|run| self.slow_run(totals, run)).collect(),
                split: rare.split,
                given_total: self.dated(rare.given_total.clone()),
                given_memory: self.dated(rare.memory.clone()),
                tokens: rare.tokens,
                delegate_total: self.dated(rare.delegate_total.clone()),
                ..Runs::default()
            };
            self.runs(cold.node).merge(&runs);
            return None;
        }
        let row = Row {
            helping_ns: if node.is_helping { self_ns } else { 0 },
            time,
            self_ns,
            run_order: cold.run_order,
            memory: self.dated(rare.memory.clone()).into(),
            sizes: rare.sizes.into(),
            work: rare.work.into(),
            ..Row::default()
        };
        Some(Measured { node: cold.node, count, self_ns, row: Box::new(row) })
    }

    fn add_status(&mut self, site: u32, status: Status, count: u64) {
        if count == 0 {
            return;
        }
        if status.is_failure() {
            self.failures.push((site, count));
        }
        let key = self.key(site);
        if key.kind != Kind::Pass {
            self.count_status(&key, key.op_type.clone(), status, count);
        }
    }

    fn count_status(&mut self, key: &RowKey, name: Name, status: Status, count: u64) {
        let Status { source, code } = status;
        let key =
            TelemetryKey { model: key.model.clone(), name, source, code, graph: key.graph, op: key.index };
        let total = self.profile.telemetry.entry(key).or_default();
        *total = total.saturating_add(count);
    }

    pub fn finish(mut self) -> Profile {
        for (site, mut whole) in std::mem::take(&mut self.whole_rows) {
            let key = self.key(site);
            if key.kind == Kind::Run {
                self.profile.runs.entry(key.run_key()).and_modify(|runs| runs.workers.merge(&whole.workers));
            } else if let Some(row) = self.profile.rows.get_mut(&key) {
                row.recursive_ns = row.recursive_ns.saturating_add(whole.recursive_ns());
                row.workers.merge_with(&whole.workers.into(), Workers::merge);
                row.details.merge_with(&std::mem::take(&mut whole.details).into(), |ours, theirs| {
                    ours.merge(theirs);
                    ours.trim();
                });
                // The details that were summed may have run inside one another.
                if row.details.other.total_ns > row.total_ns() {
                    row.details.other.total_ns = row.total_ns();
                }
            }
        }
        for (site, count) in std::mem::take(&mut self.failures) {
            let status = self.key(site);
            let name = status.name.as_ref().unwrap_or(&status.op_type);
            match failed_row(&mut self.profile, self.identities, site, &status) {
                Some(row) => {
                    let total = row.failures.entry(name.clone()).or_default();
                    *total = total.saturating_add(count);
                }
                // The error of a pass that never finished has no other place.
                None if status.kind == Kind::Pass => {
                    self.count_status(
                        &status,
                        [status.op_type.as_bytes(), name.as_bytes()].join(&b": "[..]).into(),
                        Status { source: 0, code: 1 },
                        count,
                    );
                }
                None => {}
            }
        }
        self.profile
    }
}
