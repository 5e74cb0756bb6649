//! Builds a profile from copies of the lanes and the catalog.
//!
//! A lane has statistics for each node of the call tree. Each of those adds to one call path and to
//! one row or, for a run or a status, to the profile's table of those. Ticks become times here.

use std::sync::Arc;

use opmeter_model::{
    Event, Extent, GraphRuns, Histogram, Kind, Loss, Name, PathIndex, Profile, Row, RowKey, RunKey, Runs,
    Series, TelemetryKey, Thread, Timing, given_index,
};

use super::failures::failed_row;
use super::identities::Identities;
use crate::clock::{Clock, Rate};
use crate::identity::{Role, Status};
use crate::stats::{RareStats, RecordType, Tag, TimelineEntry, Totals};
use crate::thread::{OpenSpan, sequence_of};

pub struct LaneCopy {
    pub totals: Totals,
    pub open: Vec<OpenSpan>,
}

/// One node's row before it has a key, with the figures that its call path takes.
struct Measured {
    node: u32,
    count: u64,
    self_ns: u64,
    row: Box<Row>,
}

pub struct Assembly<'a> {
    profile: Profile,
    identities: &'a Identities,
    clock: Clock,
    rate: Rate,
    origin_unix_ns: u64,
    /// By site, for the events and statuses that have needed one.
    keys: Vec<Option<Arc<RowKey>>>,
    /// By node, once needed.
    path_of_node: Vec<Option<u32>>,
    path_index: PathIndex,
    /// Each failure's site and count, until there are rows to tie them to.
    failures: Vec<(u32, u64)>,
}

impl<'a> Assembly<'a> {
    pub fn new(profile: Profile, identities: &'a Identities, clock: Clock, origin_unix_ns: u64) -> Self {
        Self {
            path_index: PathIndex::of(&profile.paths, identities.sites.len()),
            profile,
            identities,
            clock,
            rate: clock.rate(),
            origin_unix_ns,
            keys: vec![None; identities.sites.len()],
            path_of_node: vec![None; identities.nodes.len()],
            failures: Vec::new(),
        }
    }

    fn key(&mut self, site: u32) -> Arc<RowKey> {
        let make = || Arc::new(self.identities.key(&self.identities.sites[site as usize]));
        Arc::clone(self.keys[site as usize].get_or_insert_with(make))
    }

    fn path(&mut self, number: u32) -> Option<u32> {
        if number == 0 || self.path_of_node[number as usize].is_some() {
            return self.path_of_node[number as usize];
        }
        let node = self.identities.nodes[number as usize];
        let parent = self.path(node.parent);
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
                sample.at.time_ns =
                    self.origin_unix_ns.saturating_add(self.clock.time_ns(sample.at.time_ns, self.rate));
            }
        }
        series
    }

    fn runs(&mut self, node: u32) -> &mut Runs {
        let site = &self.identities.sites[self.identities.site_number(node) as usize];
        self.profile
            .runs
            .entry(RunKey {
                model: self.identities.name(site.model),
                phase: site.phase,
                variant: Name::default(),
            })
            .or_default()
    }

    pub fn add_lane(&mut self, lane: LaneCopy) {
        let totals = &lane.totals;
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

    /// `None` for a node with no samples, and for a status or a run, which is added at once.
    fn measure(&mut self, totals: &Totals, index: usize) -> Option<Measured> {
        let (hot, cold, unlisted) = (&totals.hot[index], &totals.cold[index], totals.pages.unlisted(index));
        let site_number = self.identities.site_number(cold.node);
        let site = self.identities.sites[site_number as usize];
        if let Role::Status(status) = site.key.role {
            self.add_status(site_number, status, cold.statuses);
            return None;
        }
        let rare =
            cold.rare.map_or_else(RareStats::default, |position| totals.rare[position as usize].clone());
        let mut histogram = hot.histogram(index, &totals.pages);
        let count = histogram.buckets().map(|(_, count)| count).sum::<u64>() + unlisted;
        if count == 0 {
            return None;
        }
        let mut series = hot.series(count - rare.long.count, cold.first);
        series.merge(&rare.long);
        // Samples for which there was no page are put at the mean.
        self.profile.count_loss(Loss::OutOfMemory, unlisted);
        histogram.add(Histogram::bucket_of((series.sum / i128::from(count)) as u64), unlisted);
        let time = Timing { series: self.dated(series), histogram };
        let self_ns = hot.sum_ns().saturating_sub(cold.others_ns).saturating_add(rare.long_self_ns);

        let count = time.series.count;
        if site.key.kind == Kind::Run {
            self.add_to_path(cold.node, count, self_ns);
            let runs = Runs {
                time,
                split: rare.split,
                given_total: self.dated(rare.given_total),
                given_memory: self.dated(rare.memory),
                delegate_total: self.dated(rare.delegate_total),
                ..Runs::default()
            };
            self.runs(cold.node).merge(&runs);
            return None;
        }
        let row = Row {
            recursive_ns: if self.identities.nodes[cold.node as usize].is_recursive {
                time.sum_ns()
            } else {
                0
            },
            time,
            self_ns,
            run_order: cold.run_order,
            memory: self.dated(rare.memory).into(),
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
        *self.profile.telemetry.entry(key).or_default() += count;
    }

    fn add_threads(&mut self, LaneCopy { totals, open }: &LaneCopy) {
        let kept = totals.timeline.events();
        let mut events: Vec<(u64, u32, Event)> = kept
            .map(|(number, kept, metadata)| (number, kept.sequence, self.event(totals, kept, metadata)))
            .collect();
        for span in open.iter().filter(|_| totals.timeline.is_on()) {
            let event = self.event_at(totals, Tag(span.tag), span.start, Extent::Open);
            events.push((u64::MAX, sequence_of(span.token), event));
        }
        let occupants = totals.history.all();
        for (position, occupant) in occupants.iter().enumerate().rev() {
            let first = if position == 0 {
                0
            } else {
                events.partition_point(|event| event.0 < occupant.first_event)
            };
            let mut own = events.split_off(first);
            if own.is_empty() && occupant.label.id == 0 && occupant.split == Default::default() {
                continue;
            }
            let origin = own.first().map_or(0, |event| event.1);
            // Into the order they began. Sequence numbers wrap, so they are compared by distance.
            own.sort_by_cached_key(|event| event.1.wrapping_sub(origin).cast_signed());
            let thread = self.profile.threads.len() as u32;
            self.profile.timeline.extend(own.into_iter().map(|(.., event)| Event { thread, ..event }));
            let name =
                if occupant.label.id == 0 { "(exited threads)".into() } else { occupant.label.name().into() };
            self.profile.threads.push(Thread {
                process: 0,
                id: occupant.label.id,
                name,
                split: occupant.split,
                device: Name::default(),
                is_track: false,
            });
        }
    }

    fn event(&mut self, totals: &Totals, kept: TimelineEntry, metadata: Option<[i64; 2]>) -> Event {
        let site = self.identities.site_number(totals.cold[kept.tag.index()].node);
        let extent = match (kept.tag.record_type(), self.identities.sites[site as usize].key.role) {
            (_, Role::Status(Status { source, code })) => Extent::Status { source, code },
            (RecordType::Added, _) => Extent::Added { duration_ns: kept.end.min(i64::MAX as u64) },
            // Converting both ends, not the difference, keeps a child inside its parent.
            _ => {
                let [start_ns, end_ns] =
                    [kept.start, kept.end].map(|ticks| self.clock.time_ns(ticks, self.rate));
                Extent::Span { duration_ns: end_ns.saturating_sub(start_ns) }
            }
        };
        Event { metadata, ..self.event_at(totals, kept.tag, kept.start, extent) }
    }

    fn event_at(&mut self, totals: &Totals, tag: Tag, ticks: u64, extent: Extent) -> Event {
        let key = self.key(self.identities.site_number(totals.cold[tag.index()].node));
        Event { key, thread: 0, time_ns: self.clock.time_ns(ticks, self.rate), extent, metadata: None }
    }

    pub fn finish(mut self) -> Profile {
        for (site, count) in std::mem::take(&mut self.failures) {
            let status = self.key(site);
            let name = status.name.as_ref().unwrap_or(&status.op_type);
            match failed_row(&mut self.profile, &status) {
                Some(row) => *row.failures.entry(name.clone()).or_default() += count,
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
