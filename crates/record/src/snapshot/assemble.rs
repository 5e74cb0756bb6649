//! Builds a profile from copies of the lanes and the catalog.
#![forbid(unsafe_code)]

use std::sync::Arc;

use crate::clock::{Clock, Rate};
use crate::identity::call_tree::{Node, Role, Site};
use crate::snapshot::copy::LaneCopy;
use crate::stats::node::Rare;
use crate::stats::record::{Tag, What};
use crate::stats::timeline::Kept;
use crate::stats::totals::Totals;
use crate::thread::lane::sequence_of;
use opmeter_model::{
    Event, Extent, GraphRuns, Histogram, Kind, Loss, Name, Partition, PathIndex, Profile, Row, RowKey,
    RunKey, Runs, Series, TelemetryKey, Thread, Timing, given_index, order,
};

/// The catalog's tables, by number.
pub struct Identities {
    pub names: Vec<Name>,
    pub sites: Vec<Site>,
    pub nodes: Vec<Link>,
}

/// As much of a [`Node`] as a profile needs.
#[derive(Clone, Copy)]
pub struct Link {
    parent: u32,
    site: Option<u32>,
    is_recursive: bool,
}

impl From<&Node> for Link {
    fn from(&Node { parent, site, is_recursive, .. }: &Node) -> Self {
        Self { parent, site, is_recursive }
    }
}

/// One cell's row before it has a key, with the figures that its call path takes.
struct Measured {
    node: u32,
    count: u64,
    self_ns: u64,
    row: Box<Row>,
}

impl Identities {
    fn name(&self, number: u32) -> Name {
        self.names[number as usize].clone()
    }

    fn site_number(&self, node: u32) -> u32 {
        self.nodes[node as usize].site.unwrap_or_default()
    }

    fn key(&self, site: &Site) -> RowKey {
        let mut key = RowKey {
            phase: site.phase,
            model: self.name(site.model),
            kind: site.kind,
            graph: given_index(site.graph),
            parent: None,
            index: given_index(site.index),
            name: None,
            op_type: self.name(site.name),
        };
        match (site.role, site.within.map(|within| &self.sites[within as usize])) {
            (Role::Run(_), _) => key.op_type = "run".into(),
            (Role::Partition, _) => (key.index, key.op_type) = (None, partition_name(site)),
            (Role::Status(_), Some(pass)) => {
                (key.name, key.op_type) = (Some(key.op_type), self.name(pass.name))
            }
            (_, Some(op)) => key.parent = Some(self.partition(op, site.graph)),
            (_, None) => {}
        }
        key
    }

    fn partition(&self, op: &Site, inner_graph: i64) -> Partition {
        match op.role {
            Role::Partition => Partition::Named(partition_name(op)),
            _ if op.index < 0 => Partition::Named(self.name(op.name)),
            _ if op.graph == inner_graph => Partition::Index(op.index),
            _ => Partition::Named(format!("op {} of graph {}", op.index, op.graph).into()),
        }
    }
}

fn partition_name(site: &Site) -> Name {
    format!("partition {}", site.index).into()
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
            .entry(RunKey { model: self.identities.name(site.model), phase: site.phase })
            .or_default()
    }

    pub fn add_lane(&mut self, lane: LaneCopy) {
        let totals = &lane.totals;
        let mut cells = Vec::with_capacity(totals.hot.len());
        for cell in 0..totals.hot.len() {
            cells.extend(self.measure(totals, cell));
        }
        for (run, graph, GraphRuns { self_time, tflite_total }) in totals.ledger.graphs() {
            let (self_time, tflite_total) = (self.dated(self_time.clone()), self.dated(tflite_total.clone()));
            let totals = self.runs(run).graphs.entry(given_index(graph)).or_default();
            totals.self_time.merge(&self_time);
            totals.tflite_total.merge(&tflite_total);
        }
        if let Some(outside_ns) = totals.tallies.outside_passes_ns {
            self.profile.outside_passes_ns =
                Some(self.profile.outside_passes_ns.unwrap_or(0).saturating_add(outside_ns));
        }
        self.profile.count_loss(Loss::ClockWentBack, totals.tallies.clock_went_back);
        self.profile.count_loss(Loss::OutOfMemory, totals.tallies.out_of_memory);
        self.profile.count_loss(Loss::TimelineDropped, totals.timeline.dropped());
        self.profile.count_loss(Loss::OpenSpan, lane.open.len() as u64);
        self.add_threads(&lane);
        // Keys and paths now reuse the copy's memory, which takes a fifth off the peak.
        drop(lane);
        self.profile.paths.reserve(self.identities.nodes.len().saturating_sub(self.profile.paths.len()));
        for Measured { node, count, self_ns, row } in cells {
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

    /// `None` for an empty cell, and for a status or a run, which is added at once.
    fn measure(&mut self, totals: &Totals, cell: usize) -> Option<Measured> {
        let (hot, cold, unlisted) = (&totals.hot[cell], &totals.cold[cell], totals.buckets.unlisted(cell));
        let site_number = self.identities.site_number(cold.node);
        let site = self.identities.sites[site_number as usize];
        if let Role::Status(word) = site.role {
            self.add_status(site_number, word, cold.statuses);
            return None;
        }
        let rare = cold.rare.map_or_else(Rare::default, |position| totals.rare[position as usize].clone());
        let mut histogram = hot.histogram(cell, &totals.buckets);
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
        if site.kind == Kind::Run {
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

    fn add_status(&mut self, site: u32, word: u64, count: u64) {
        if count == 0 {
            return;
        }
        if word as u32 != 0 {
            self.failures.push((site, count));
        }
        let key = self.key(site);
        if key.kind != Kind::Pass {
            self.count_status(&key, key.op_type.clone(), word, count);
        }
    }

    fn count_status(&mut self, key: &RowKey, name: Name, word: u64, count: u64) {
        let (source, code) = ((word >> 32) as u32, word as u32);
        let key =
            TelemetryKey { model: key.model.clone(), name, source, code, graph: key.graph, op: key.index };
        *self.profile.telemetry.entry(key).or_default() += count;
    }

    fn add_threads(&mut self, LaneCopy { totals, open }: &LaneCopy) {
        let kept = totals.timeline.events();
        let mut events: Vec<(u64, u32, Event)> = kept
            .map(|(number, kept, metadata)| (number, kept.sequence, self.event(totals, kept, metadata)))
            .collect();
        for &(tag, span) in open.iter().filter(|_| totals.timeline.is_on()) {
            let event = self.event_at(totals, tag, span.start, Extent::Open);
            events.push((u64::MAX, sequence_of(span.token), event));
        }
        let tenants = totals.tenants.all();
        for (position, tenant) in tenants.iter().enumerate().rev() {
            let first =
                if position == 0 { 0 } else { events.partition_point(|event| event.0 < tenant.first_event) };
            let mut own = events.split_off(first);
            if own.is_empty() && tenant.label.id == 0 && tenant.split == Default::default() {
                continue;
            }
            let origin = own.first().map_or(0, |event| event.1);
            let begun = |event: &(u64, u32, Event)| event.1.wrapping_sub(origin).cast_signed();
            order::sort_by(&mut own, &|left, right| begun(left).cmp(&begun(right)));
            let thread = self.profile.threads.len() as u32;
            self.profile.timeline.extend(own.into_iter().map(|(.., event)| Event { thread, ..event }));
            let name =
                if tenant.label.id == 0 { "(exited threads)".into() } else { tenant.label.name().into() };
            self.profile.threads.push(Thread { process: 0, id: tenant.label.id, name, split: tenant.split });
        }
    }

    fn event(&mut self, totals: &Totals, kept: Kept, metadata: Option<[i64; 2]>) -> Event {
        let site = self.identities.site_number(totals.cold[kept.tag.cell()].node);
        let extent = match (kept.tag.what(), self.identities.sites[site as usize].role) {
            (_, Role::Status(word)) => Extent::Status { source: (word >> 32) as u32, code: word as u32 },
            (What::Added, _) => Extent::Added { duration_ns: kept.end.min(i64::MAX as u64) },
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
        let key = self.key(self.identities.site_number(totals.cold[tag.cell()].node));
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
                        1,
                        count,
                    );
                }
                None => {}
            }
        }
        self.profile
    }
}

/// The row that a failure is about: its pass, the op at its index, or else the one delegate op there.
fn failed_row<'a>(profile: &'a mut Profile, status: &RowKey) -> Option<&'a mut Row> {
    if status.kind == Kind::Pass {
        return profile.rows.get_mut(&RowKey { name: None, ..status.clone() }).map(|row| &mut **row);
    }
    status.index?;
    let at_index = |kind: Kind| {
        let first = RowKey { kind, op_type: Name::default(), ..status.clone() };
        let is_in_graph = move |key: &&RowKey| {
            (key.phase, &key.model, key.kind, key.graph) == (status.phase, &status.model, kind, status.graph)
        };
        let in_graph =
            profile.rows.range::<RowKey, _>(first..).map(|(key, _)| &**key).take_while(is_in_graph);
        // Ops have no parent, so those at one index are together.
        in_graph
            .take_while(move |key| kind != Kind::Op || key.index == status.index)
            .filter(|key| key.index == status.index)
    };
    let only_delegate_op = || {
        let mut inner = at_index(Kind::DelegateOp).chain(at_index(Kind::DelegateProfiledOp));
        inner.next().filter(|_| inner.next().is_none())
    };
    let key =
        at_index(Kind::Op).max_by_key(|key| key.op_type == status.op_type).or_else(only_delegate_op)?.clone();
    profile.rows.get_mut(&key).map(|row| &mut **row)
}
