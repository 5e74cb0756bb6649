//! Reduces each capture to a few figures a row.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Diff, DiffOptions, FailureKey, FailureOrigin, Note, Side, judge};
use crate::{
    Error, Histogram, Kind, Loss, Name, Profile, Result, RowKey, RunKey, TelemetryKey, Timing, footprint,
};

/// With fewer calls than this, the faster half is no steadier than the mean.
const CALLS_FOR_TYPICAL: u64 = 8;

/// What a row takes by the time that it has been judged, and what each capture of it adds.
const BYTES_PER_ROW: usize = 1200;
const BYTES_PER_OBSERVATION: usize = 200;

/// One row in one capture.
#[derive(Clone, Copy)]
pub struct Observation {
    /// A position in `Comparison::sides`.
    pub capture: usize,
    pub calls: u64,
    pub self_ns: f64,
    /// The part of `self_ns` that did not run beside the wall time of another row, from 0 to 1.
    pub own_share: f64,
    /// What `self_ns` would be if every call were like those of the faster half.
    pub typical_ns: Option<f64>,
    /// The standard error of `self_ns`, were the calls independent.
    pub error_ns: f64,
}

pub struct History {
    pub name: Name,
    pub observations: Vec<Observation>,
}

/// Takes captures one at a time, so that none has to stay in memory.
pub struct Comparison {
    pub(super) options: DiffOptions,
    pub(super) sides: Vec<Side>,
    /// A model's runs are here too, under [`total_key`].
    pub(super) histories: BTreeMap<Arc<RowKey>, History>,
    observations: usize,
    /// How many rows the largest capture of each side has.
    most_rows: [usize; 2],
    /// The counts in the base and in the new captures.
    failures: BTreeMap<FailureKey, [u64; 2]>,
    cpus: [Vec<Name>; 2],
    is_incomplete: bool,
    /// Whether the latest capture has histograms that are too rough to give a typical time.
    has_rough_histograms: bool,
}

pub fn total_key(RunKey { model, variant, phase }: RunKey, device: Name) -> Arc<RowKey> {
    Arc::new(RowKey { phase, model, variant, device, ..RowKey::new(Kind::Run, "total") })
}

impl Comparison {
    pub fn new(options: DiffOptions) -> Self {
        Self {
            options,
            sides: Vec::new(),
            histories: BTreeMap::new(),
            observations: 0,
            most_rows: [0; 2],
            failures: BTreeMap::new(),
            cpus: Default::default(),
            is_incomplete: false,
            has_rough_histograms: false,
        }
    }

    /// Fails as soon as the captures have too many different rows. One capture a side is never refused.
    pub fn add(&mut self, side: Side, profile: &Profile) -> Result<()> {
        let (phase, known) = (self.options.phase, self.observations);
        self.sides.push(side);
        self.has_rough_histograms = profile.losses.contains_key(Loss::CoarseHistogram.key());
        for (key, row) in profile.rows.iter().filter(|(key, _)| key.phase == phase) {
            self.observe(key, profile.display_name(key), &row.time, row.self_ns, row.helping_ns);
        }
        for (key, runs) in profile.runs.iter().filter(|(key, _)| key.phase == phase) {
            let key = total_key(key.clone(), Name::default());
            self.observe(&key, &key.op_type, &runs.time, runs.time.sum_ns(), 0);
        }
        self.count_failures(side, profile);
        let cpus = &mut self.cpus[side as usize];
        for cpu in profile.processes.iter().filter_map(|process| process.host.get(&"cpu".into())) {
            if let Err(at) = cpus.binary_search(cpu) {
                cpus.insert(at, cpu.clone());
            }
        }
        let gaps = [Loss::Overflow, Loss::OutOfMemory, Loss::TruncatedTrace];
        self.is_incomplete |= gaps.iter().any(|cause| profile.losses.contains_key(cause.key()));

        let most_rows = &mut self.most_rows[side as usize];
        *most_rows = (self.observations - known).max(*most_rows);
        let other_rows = self.histories.len().saturating_sub(self.most_rows.iter().sum());
        if other_rows * BYTES_PER_ROW > footprint::MOST_LOADED {
            return Err(Error::Limit(format!(
                "the captures have so many different rows that they would take more than {} MiB, which is \
                 the limit for a diff",
                footprint::MOST_LOADED >> 20
            )));
        }
        Ok(())
    }

    /// The most that [`Self::add`] allocates for this profile.
    pub fn bytes_to_add(&self, profile: &Profile) -> usize {
        let rows = profile.rows.len() + profile.runs.len() + profile.telemetry.len();
        rows * (BYTES_PER_ROW / 2 + self.sides.len() * size_of::<Observation>())
    }

    /// The most that [`Self::finish`] allocates.
    pub fn bytes_to_finish(&self) -> usize {
        (self.histories.len() + self.failures.len()) * BYTES_PER_ROW
            + self.observations * BYTES_PER_OBSERVATION
    }

    pub fn finish(self) -> Diff {
        let mut notes = Vec::new();
        if self.cpus[0] != self.cpus[1] && self.cpus.iter().all(|cpus| !cpus.is_empty()) {
            notes.push(Note::DifferentMachines);
        }
        if self.is_incomplete {
            notes.push(Note::IncompleteCaptures);
        }
        let failures = self.failures.iter();
        let new_failures =
            failures.filter(|(_, [base, _])| *base == 0).map(|(key, &[_, new])| (key.clone(), new));
        judge::diff(&self, new_failures.collect(), notes)
    }

    fn observe(&mut self, key: &Arc<RowKey>, name: &Name, time: &Timing, self_ns: u64, helping_ns: u64) {
        let calls = time.series.count;
        if calls == 0 {
            return;
        }
        // The histogram is of whole calls, so it says nothing of a row's self time if it has children.
        let has_typical =
            calls >= CALLS_FOR_TYPICAL && self_ns == time.sum_ns() && !self.has_rough_histograms;
        let self_share = self_ns as f64 / time.sum_ns().max(1) as f64;
        let observation = Observation {
            capture: self.sides.len() - 1,
            calls,
            self_ns: self_ns as f64,
            own_share: 1.0 - helping_ns.min(self_ns) as f64 / self_ns.max(1) as f64,
            typical_ns: has_typical.then(|| faster_half_mean(time) * calls as f64),
            error_ns: time.series.deviation().unwrap_or(0.0) * (calls as f64).sqrt() * self_share,
        };
        self.observations += 1;
        let new_history = || History { name: name.clone(), observations: Vec::new() };
        self.histories.entry(key.clone()).or_insert_with(new_history).observations.push(observation);
    }

    fn count_failures(&mut self, side: Side, profile: &Profile) {
        let mut count = |model: &Name, name: &Name, origin, count: u64| {
            if count > 0 {
                let key = FailureKey { model: model.clone(), name: name.clone(), origin };
                let total = &mut self.failures.entry(key).or_default()[side as usize];
                *total = total.saturating_add(count);
            }
        };
        for (&TelemetryKey { ref model, ref name, source, code, graph, op }, &times) in &profile.telemetry {
            if code != 0 {
                count(model, name, FailureOrigin::Telemetry { source, code, graph, op }, times);
            }
        }
        // An op's failures are telemetry, and were counted above.
        for (key, row) in profile.rows.iter().filter(|(key, _)| key.kind == Kind::Pass) {
            for (error, &times) in &row.failures {
                count(&key.model, &key.op_type, FailureOrigin::Pass { error: error.clone() }, times);
            }
        }
    }
}

fn faster_half_mean(time: &Timing) -> f64 {
    let (min, max) = (time.series.min as f64, time.series.max as f64);
    let half = time.series.count as f64 / 2.0;
    let (mut left, mut sum) = (half, 0.0);
    for (bucket, count) in time.histogram.buckets() {
        let (low, high) = Histogram::bounds(bucket);
        let taken = left.min(count as f64);
        sum += taken * ((low as f64).max(min) + (high as f64).min(max)) / 2.0;
        left -= taken;
    }
    sum / half
}
