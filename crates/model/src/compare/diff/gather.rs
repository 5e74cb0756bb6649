//! Reduces each capture to a few figures a row.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::sampling::{self, Sample};
use super::{Diff, DiffOptions, FailureKey, FailureOrigin, Note, Side, judge};
use crate::{
    Error, Histogram, Kind, Loss, Name, Profile, Result, RowKey, RunKey, TelemetryKey, Timing, Weights,
    footprint,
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
    /// How many calls each of these stands for, where only a sample of the runs was measured.
    pub weight: f64,
    /// At most this many of the sampled runs had it.
    pub most_runs: u64,
}

pub struct History {
    pub name: Name,
    pub observations: Vec<Observation>,
    /// The most calls that it was seen to have in one run, and at least 1.
    pub burst: u64,
    /// For runs: one for each observation.
    pub samples: Vec<Sample>,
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
        let weights = Weights::of(profile);
        let (sampled, event_ns) = (sampling::Rows::of(profile), sampling::event_ns(profile));
        for (key, row) in profile.rows.iter().filter(|(key, _)| key.phase == phase) {
            if let Some(observation) = self.observe(&row.time, row.self_ns, row.helping_ns) {
                let (weight, most_runs) = (weights.of_row(key), sampled.most_runs(key));
                let observation = Observation { weight, most_runs, ..observation };
                let history = self.keep(key, profile.display_name(key), observation);
                history.burst = history.burst.max(sampled.burst(key));
            }
        }
        for (key, runs) in profile.runs.iter().filter(|(key, _)| key.phase == phase) {
            let key = total_key(key.clone(), Name::default());
            if let Some(observation) = self.observe(&runs.time, runs.time.sum_ns(), 0) {
                self.keep(&key, &key.op_type, observation).samples.push(Sample::of(runs, event_ns));
            }
        }
        self.count_failures(side, profile);
        let cpus = &mut self.cpus[side as usize];
        for cpu in profile.processes.iter().filter_map(|process| process.host.get(&"cpu".into())) {
            if let Err(at) = cpus.binary_search(cpu) {
                cpus.insert(at, cpu.clone());
            }
        }
        let gaps = [Loss::LiveFileFull, Loss::Overflow, Loss::OutOfMemory, Loss::TruncatedTrace];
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
        let sampled = profile.paths.len() + profile.slow_runs().map(|run| run.events.len()).sum::<usize>();
        rows * (BYTES_PER_ROW / 2 + self.sides.len() * size_of::<Observation>())
            + (profile.runs.len() * self.sides.len() + sampled) * BYTES_PER_OBSERVATION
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
        let old = self.failures.iter().filter(|(_, [base, _])| *base > 0);
        let old: BTreeSet<FailureKey> = old.map(|(key, _)| as_telemetry(key)).collect();
        let failures = self.failures.iter().filter(|(key, _)| !old.contains(&as_telemetry(key)));
        let new_failures = failures.map(|(key, &[_, new])| (key.clone(), new));
        judge::diff(&self, new_failures.collect(), notes)
    }

    fn observe(&self, time: &Timing, self_ns: u64, helping_ns: u64) -> Option<Observation> {
        let calls = time.series.count;
        if calls == 0 {
            return None;
        }
        // The histogram is of whole calls, so it says nothing of a row's self time if it has children.
        let has_typical =
            calls >= CALLS_FOR_TYPICAL && self_ns == time.sum_ns() && !self.has_rough_histograms;
        let self_share = self_ns as f64 / time.sum_ns().max(1) as f64;
        Some(Observation {
            capture: self.sides.len() - 1,
            calls,
            self_ns: self_ns as f64,
            own_share: 1.0 - helping_ns.min(self_ns) as f64 / self_ns.max(1) as f64,
            typical_ns: has_typical.then(|| faster_half_mean(time) * calls as f64),
            error_ns: time.series.deviation().unwrap_or(0.0) * (calls as f64).sqrt() * self_share,
            weight: 1.0,
            most_runs: calls,
        })
    }

    fn keep(&mut self, key: &Arc<RowKey>, name: &Name, observation: Observation) -> &mut History {
        self.observations += 1;
        let new = || History { name: name.clone(), observations: Vec::new(), burst: 1, samples: Vec::new() };
        let history = self.histories.entry(key.clone()).or_insert_with(new);
        history.observations.push(observation);
        history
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

/// The error of a pass that was in no sampled run has no row, so the recorder counts it in this form.
fn as_telemetry(key: &FailureKey) -> FailureKey {
    let FailureOrigin::Pass { error } = &key.origin else { return key.clone() };
    FailureKey {
        model: key.model.clone(),
        name: [key.name.as_bytes(), error.as_bytes()].join(&b": "[..]).into(),
        origin: FailureOrigin::Telemetry { source: 0, code: 1, graph: None, op: None },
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
