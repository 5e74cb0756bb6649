//! Reduces each capture to a few figures a row.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::sampling::{self, Sample};
use super::typical::{Estimate, Estimator};
use super::{Diff, DiffOptions, FailureKey, FailureOrigin, Match, Note, Side, builds, outcome};
use crate::{
    Error, Fate, Kind, Loss, Name, OpInfo, Profile, Result, RowKey, RunKey, Shape, TelemetryKey, Timing,
    Weights, footprint,
};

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
    /// Both as in [`Estimate`].
    pub typical_ns: Option<f64>,
    pub tick_ns: f64,
    /// The standard error of `self_ns`, were the calls independent.
    pub error_ns: f64,
    /// How many calls each of these stands for, where only a sample of the runs was measured.
    pub weight: f64,
    /// At most this many of the sampled runs had it.
    pub most_runs: u64,
}

/// One row in the captures of one side, or of both once it has been matched.
pub struct History {
    pub key: Arc<RowKey>,
    pub name: Name,
    pub layer: Option<Name>,
    /// A digest of the dimensions of its results, if they are known.
    pub shape: Option<u64>,
    pub is_partition: bool,
    /// Both as in [`super::Change`]. A row that is only matched as a part of its layer is still on one side.
    pub matched: Option<Match>,
    pub former: Option<(Arc<RowKey>, Name)>,
    pub observations: Vec<Observation>,
    /// The most calls that it was seen to have in one run, and at least 1.
    pub burst: u64,
    /// For runs: one for each observation.
    pub samples: Vec<Sample>,
}

impl History {
    fn new(key: &Arc<RowKey>, info: Option<&OpInfo>) -> Self {
        let results = info.map_or(&[][..], |info| &info.results);
        // Without the element's type, which quantizing changes.
        let shape = match results.first() {
            Some(Shape::Array(array)) => array.dims.as_ref().map(|dims| FixedState::default().hash_one(dims)),
            _ => None,
        };
        Self {
            key: key.clone(),
            name: key.display_name(info).clone(),
            layer: info.and_then(|info| info.layer.clone()),
            shape,
            is_partition: key.kind.is_inside_delegate() || info.is_some_and(|it| !it.replaces.is_empty()),
            matched: None,
            former: None,
            observations: Vec::new(),
            burst: 1,
            samples: Vec::new(),
        }
    }

    pub fn is_on(&self, side: Side, sides: &[Side]) -> bool {
        self.observations.iter().any(|observation| sides[observation.capture] == side)
    }
}

/// Takes captures one at a time, so that none has to stay in memory.
pub struct Comparison {
    pub(super) options: DiffOptions,
    /// Both for each capture that has anything in the phase.
    pub(super) sides: Vec<Side>,
    pub(super) subjects: Vec<builds::Subject>,
    /// By side. A model's runs are here too, under [`total_key`].
    pub(super) histories: [BTreeMap<Arc<RowKey>, Box<History>>; 2],
    /// By side: whether a capture has a row or a run, be it in another phase.
    pub(super) has_any_phase: [bool; 2],
    observations: usize,
    /// How many rows the largest capture of each side has.
    most_rows: [usize; 2],
    /// The counts in the base and in the new captures.
    failures: BTreeMap<FailureKey, [u64; 2]>,
    cpus: [Vec<Name>; 2],
    is_incomplete: bool,
    has_empty_capture: bool,
    has_died: [bool; 2],
}

pub fn total_key(RunKey { model, variant, phase }: RunKey, device: Name) -> Arc<RowKey> {
    Arc::new(RowKey { phase, model, variant, device, ..RowKey::new(Kind::Run, "total") })
}

impl Comparison {
    pub fn new(options: DiffOptions) -> Self {
        Self {
            options,
            sides: Vec::new(),
            subjects: Vec::new(),
            histories: Default::default(),
            has_any_phase: [false; 2],
            observations: 0,
            most_rows: [0; 2],
            failures: BTreeMap::new(),
            cpus: Default::default(),
            is_incomplete: false,
            has_empty_capture: false,
            has_died: [false; 2],
        }
    }

    /// Fails as soon as the captures have too many different rows. One capture a side is never refused.
    pub fn add(&mut self, side: Side, profile: &Profile) -> Result<()> {
        let (phase, known) = (self.options.phase, self.observations);
        let (weights, estimator) = (Weights::of(profile), Estimator::of(profile, phase));
        let (sampled, event_ns) = (sampling::Rows::of(profile), sampling::event_ns(profile));
        for (key, row) in profile.rows.iter().filter(|(key, row)| key.phase == phase && row.count() > 0) {
            let observation = self.observe(&row.time, row.self_ns, row.helping_ns, estimator.row(key, row));
            let (weight, most_runs) = (weights.of_row(key), sampled.most_runs(key));
            let observation = Observation { weight, most_runs, ..observation };
            let history = self.keep(side, key, profile.op_info(key), observation);
            history.burst = history.burst.max(sampled.burst(key));
        }
        for (key, runs) in &profile.runs {
            if key.phase == phase && runs.time.series.count > 0 {
                let observation = self.observe(&runs.time, runs.time.sum_ns(), 0, estimator.runs(&runs.time));
                let key = total_key(key.clone(), Name::default());
                self.keep(side, &key, None, observation).samples.push(Sample::of(runs, event_ns));
            }
        }
        if self.observations > known {
            self.sides.push(side);
            self.subjects.push(builds::Subject::of(profile));
        } else {
            self.has_empty_capture = true;
        }
        self.has_any_phase[side as usize] |= !profile.rows.is_empty() || !profile.runs.is_empty();
        self.has_died[side as usize] |= profile.processes.iter().any(|it| it.fate == Some(Fate::Died));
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
        let other_rows = self.row_count().saturating_sub(self.most_rows.iter().sum());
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
        rows * (BYTES_PER_ROW * 2 / 3 + self.sides.len() * size_of::<Observation>())
            + (profile.runs.len() * self.sides.len() + sampled) * BYTES_PER_OBSERVATION
    }

    /// The most that [`Self::finish`] allocates.
    pub fn bytes_to_finish(&self) -> usize {
        (self.row_count() + self.failures.len()) * BYTES_PER_ROW + self.observations * BYTES_PER_OBSERVATION
    }

    fn row_count(&self) -> usize {
        self.histories.iter().map(BTreeMap::len).sum()
    }

    /// Fails if a side recorded nothing, or the two have nothing in common.
    pub fn finish(self) -> Result<Diff> {
        let mut notes = Vec::new();
        if self.has_empty_capture || self.has_died == [false, true] {
            notes.push(Note::Unfinished);
        }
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
        let new_failures = new_failures.collect();
        outcome::diff(self, new_failures, notes)
    }

    fn observe(&self, time: &Timing, self_ns: u64, helping_ns: u64, estimate: Estimate) -> Observation {
        let calls = time.series.count;
        let self_share = self_ns as f64 / time.sum_ns().max(1) as f64;
        Observation {
            capture: self.sides.len(),
            calls,
            self_ns: self_ns as f64,
            own_share: 1.0 - helping_ns.min(self_ns) as f64 / self_ns.max(1) as f64,
            typical_ns: estimate.typical_ns,
            tick_ns: estimate.tick_ns,
            error_ns: time.series.deviation().unwrap_or(0.0) * (calls as f64).sqrt() * self_share,
            weight: 1.0,
            most_runs: calls,
        }
    }

    fn keep(
        &mut self,
        side: Side,
        key: &Arc<RowKey>,
        info: Option<&OpInfo>,
        it: Observation,
    ) -> &mut History {
        self.observations += 1;
        let history = self.histories[side as usize]
            .entry(key.clone())
            .or_insert_with(|| History::new(key, info).into());
        // Most rows have few captures, and a list that doubles would start with room for four.
        if history.observations.len() < 4 {
            history.observations.reserve_exact(1);
        }
        history.observations.push(it);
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
