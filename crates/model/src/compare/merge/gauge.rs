//! Measures profiles against [`footprint::MOST_LOADED`], as the capture's reader would charge them.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::quality::FixedState;
use hashbrown::HashTable;

use crate::footprint::{self, counted, of_entry, of_list, of_tree};
use crate::{
    Breakdown, CallPath, Counters, Detail, Error, Event, Graph, GraphCycles, GraphRuns, IrSizes, Name, OpId,
    OpInfo, OpenSpan, Partition, Process, Profile, Result, Row, RowKey, Runs, Series, SettingsKey, Shape,
    TelemetryKey, Thread, Timing, Workers,
};

/// The kinds of thing that a merged profile holds only one of.
#[derive(Hash)]
enum Table {
    Names,
    Rows,
    Paths,
    Runs,
    Statuses,
    Graphs,
    Ops,
    Counters,
    Keys,
    KeyAddresses,
}

#[derive(Default)]
pub struct Gauge {
    /// All but the names.
    pub structure_bytes: usize,
    name_bytes: usize,
    /// The hash of each thing that was counted. Without it, a thing counts each time that it is met.
    seen: Option<HashTable<u64>>,
    ran_out_of_memory: bool,
}

impl Gauge {
    /// Counts each thing once, however many profiles have it.
    pub fn exact() -> Self {
        Self { seen: Some(HashTable::new()), ..Self::default() }
    }

    /// Quick, allocates nothing, and errs high.
    pub fn rough(profile: &Profile) -> Self {
        let mut gauge = Self::default();
        gauge.statistics(profile);
        gauge.details(profile);
        gauge.slow_runs(profile);
        gauge.threads(&profile.threads, &profile.open_spans);
        gauge.events(&profile.timeline);
        gauge
    }

    pub fn bytes(&self) -> Result<usize> {
        if self.ran_out_of_memory { Err(Error::NoMemory) } else { Ok(self.structure_bytes + self.name_bytes) }
    }

    /// Everything that a merge only ever adds to, apart from the threads.
    pub fn statistics(&mut self, profile: &Profile) {
        for (key, row) in &profile.rows {
            if self.is_new(Table::Rows, key) {
                self.structure_bytes += of_entry(size_of::<(Arc<RowKey>, Box<Row>)>());
                self.key(key);
                self.row(row);
            }
        }
        self.paths(&profile.paths);
        for (key, runs) in &profile.runs {
            if self.is_new(Table::Runs, &(&key.model, &key.variant, key.phase)) {
                let entry = (counted::RUN_KEY + counted::RUNS).next_multiple_of(align_of::<Runs>());
                self.structure_bytes += of_entry(entry)
                    + of_histogram(&runs.time)
                    + of_tree(runs.graphs.len(), size_of::<(Option<i64>, GraphRuns)>(), 0);
                self.names(&[&key.model, &key.variant]);
            }
        }
        for TelemetryKey { model, name, source, code, graph, op } in profile.telemetry.keys() {
            if self.is_new(Table::Statuses, &(model, name, source, code, graph, op)) {
                self.structure_bytes += of_entry(size_of::<(TelemetryKey, u64)>());
                self.names(&[model, name]);
            }
        }
        for (SettingsKey { name, key, .. }, value) in &profile.settings {
            self.names(&[name, key, value]);
        }
        profile.labels.iter().for_each(|(key, value)| self.names(&[key, value]));
        profile.processes.iter().for_each(|process| self.process(process));
        self.graphs(profile);
        profile.counters.iter().for_each(|(model, counters)| self.counters(model, counters));
    }

    pub fn paths(&mut self, paths: &[CallPath]) {
        // A path is known by the hash of all its frames, since its position differs between profiles.
        let mut hashes = Vec::new();
        if self.seen.is_some() && hashes.try_reserve_exact(paths.len()).is_err() {
            self.ran_out_of_memory = true;
            return;
        }
        for CallPath { parent, key, .. } in paths {
            if self.seen.is_some() {
                hashes.push(hash_of(&(parent.map(|parent| hashes[parent as usize]), key)));
            }
            if self.is_new(Table::Paths, &hashes.last()) {
                self.structure_bytes += size_of::<CallPath>();
                self.key(key);
            }
        }
    }

    pub fn details(&mut self, profile: &Profile) {
        for details in profile.rows.values().map(|row| &row.details).filter(|details| !details.is_blank()) {
            self.structure_bytes += footprint::of_block::<Breakdown>()
                + of_tree(details.named.len(), size_of::<(Name, Detail)>(), 0);
            details.named.keys().for_each(|name| self.name(name));
        }
    }

    pub fn slow_runs(&mut self, profile: &Profile) {
        self.structure_bytes += profile.runs.values().map(|runs| of_slice(&runs.slowest)).sum::<usize>();
        for run in profile.slow_runs() {
            self.structure_bytes += of_slice(&run.events);
            run.events.iter().for_each(|event| self.shared_key(&event.key));
        }
    }

    pub fn process(&mut self, process: &Process) {
        self.structure_bytes += counted::PROCESS + of_tree(process.host.len(), size_of::<[Name; 2]>(), 0);
        self.name(&process.name);
        process.host.iter().for_each(|(key, value)| self.names(&[key, value]));
    }

    pub fn threads(&mut self, threads: &[Thread], open_spans: &[OpenSpan]) {
        self.structure_bytes += threads.len() * counted::THREAD + size_of_val(open_spans);
        threads.iter().for_each(|thread| self.names(&[&thread.name, &thread.device]));
        open_spans.iter().for_each(|span| self.shared_key(&span.key));
    }

    pub fn events(&mut self, events: &[Event]) {
        self.structure_bytes += size_of_val(events);
        events.iter().for_each(|event| self.shared_key(&event.key));
    }

    /// A rough gauge leaves these out. They are few, and each has a row or a path that it counts high.
    fn shared_key(&mut self, key: &Arc<RowKey>) {
        if self.seen.is_some()
            && self.is_new(Table::KeyAddresses, &Arc::as_ptr(key))
            && self.is_new(Table::Keys, key)
        {
            self.structure_bytes += footprint::SHARED_POINTER;
            self.key(key);
        }
    }

    fn key(&mut self, key: &RowKey) {
        self.structure_bytes += footprint::of_bytes(counted::ROW_KEY);
        self.names(&[&key.model, &key.variant, &key.device, &key.op_type]);
        key.name.iter().for_each(|name| self.name(name));
        if let Some(Partition::Named(name)) = &key.parent {
            self.name(name);
        }
    }

    fn row(&mut self, row: &Row) {
        let seldom = |is_blank: bool, size| of_list((!is_blank).into(), size);
        self.structure_bytes += footprint::of_bytes(counted::ROW)
            + of_histogram(&row.time)
            + seldom(row.memory.is_blank(), size_of::<Series>())
            + seldom(row.sizes.is_blank(), size_of::<IrSizes>())
            + seldom(row.work.is_blank(), counted::WORK)
            + seldom(row.workers.is_blank(), size_of::<Workers>())
            + of_tree(row.failures.len(), size_of::<(Name, u64)>(), 0);
        row.failures.keys().for_each(|name| self.name(name));
    }

    fn graphs(&mut self, profile: &Profile) {
        const OP_ENTRY: usize = size_of::<OpId>() + counted::OP_INFO;
        for (key, graph) in &profile.graphs {
            if self.is_new(Table::Graphs, key) {
                let spare_room = of_tree(graph.ops.len(), OP_ENTRY, 0) - graph.ops.len() * of_entry(OP_ENTRY);
                self.structure_bytes += of_entry(counted::GRAPH_KEY + size_of::<Graph>()) + spare_room;
                self.names(&[&key.model, &key.variant]);
                graph.name.iter().for_each(|name| self.name(name));
            }
            for (id, info) in &graph.ops {
                if self.is_new(Table::Ops, &(key, id)) {
                    self.structure_bytes += of_entry(OP_ENTRY);
                    self.op(id, info);
                }
            }
        }
    }

    fn op(&mut self, id: &OpId, info: &OpInfo) {
        info.texts().chain(&info.cost.lower_bound).for_each(|name| self.name(name));
        if let OpId::Name(name) = id {
            self.name(name);
        }
        self.structure_bytes += of_slice(&info.output_names)
            + of_slice(&info.calls)
            + of_slice(&info.replaces)
            + of_tree(info.attributes.len(), size_of::<[Name; 2]>(), 0);
        self.shapes(&info.operands);
        self.shapes(&info.results);
    }

    fn shapes(&mut self, shapes: &[Shape]) {
        self.structure_bytes += of_slice(shapes);
        for shape in shapes {
            match shape {
                Shape::Tuple(elements) => self.shapes(elements),
                Shape::Array(array) => {
                    self.structure_bytes += array.dims.as_deref().map_or(0, of_slice);
                    self.name(&array.element);
                }
            }
        }
    }

    fn counters(&mut self, model: &Name, counters: &Counters) {
        if self.is_new(Table::Counters, model) {
            let ops =
                counters.graphs.values().map(|graph| of_tree(graph.ops.len(), size_of::<[u64; 2]>(), 0));
            self.structure_bytes += of_entry(size_of::<(Name, Counters)>())
                + of_tree(counters.graphs.len(), size_of::<(i64, GraphCycles)>(), 0)
                + of_tree(counters.extra_metrics.len(), size_of::<(Name, i64)>(), 0)
                + ops.sum::<usize>();
            counters.extra_metrics.keys().chain([model]).for_each(|name| self.name(name));
        }
    }

    fn names(&mut self, names: &[&Name]) {
        names.iter().for_each(|name| self.name(name));
    }

    fn name(&mut self, name: &Name) {
        if !name.is_empty() && self.is_new(Table::Names, name) {
            self.name_bytes += footprint::SHARED_POINTER + footprint::of_text(name);
        }
    }

    fn is_new(&mut self, table: Table, identity: &impl Hash) -> bool {
        self.seen.is_none() || self.note(hash_of(&(table, identity)))
    }

    #[inline(never)]
    fn note(&mut self, hash: u64) -> bool {
        let Some(seen) = &mut self.seen else { return true };
        if self.ran_out_of_memory || seen.find(hash, |&known| known == hash).is_some() {
            return false;
        }
        self.ran_out_of_memory = seen.try_reserve(1, |&known| known).is_err();
        if !self.ran_out_of_memory {
            seen.insert_unique(hash, hash, |&known| known);
        }
        true
    }
}

fn hash_of(value: &impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

fn of_slice<T>(items: &[T]) -> usize {
    of_list(items.len(), size_of::<T>())
}

fn of_histogram(time: &Timing) -> usize {
    time.histogram.buckets().count() * footprint::BUCKET
}
