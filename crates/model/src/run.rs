//! The statistics of runs.

use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};

use super::{Name, Phase, Series, SlowRun, Timing, Workers};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunKey {
    pub model: Name,
    /// Empty for none.
    pub variant: Name,
    pub phase: Phase,
}

impl RunKey {
    /// A key with no variant.
    pub fn new(model: Name, phase: Phase) -> Self {
        Self { model, variant: Name::default(), phase }
    }
}

/// Where the time of finished runs went, on the threads that made them:
/// `attributed_ns + unattributed_ns - overlap_ns` is the time of the runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct RunTime {
    /// The self times of the spans in the runs.
    pub attributed_ns: u64,
    pub unattributed_ns: u64,
    /// By how much added durations exceeded their run, as work on another device can.
    pub overlap_ns: u64,
}

impl RunTime {
    pub fn of(run_ns: u64, attributed_ns: u64) -> Self {
        Self {
            attributed_ns,
            unattributed_ns: run_ns.saturating_sub(attributed_ns),
            overlap_ns: attributed_ns.saturating_sub(run_ns),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.attributed_ns = self.attributed_ns.saturating_add(other.attributed_ns);
        self.unattributed_ns = self.unattributed_ns.saturating_add(other.unattributed_ns);
        self.overlap_ns = self.overlap_ns.saturating_add(other.overlap_ns);
    }
}

/// One graph's totals, with one sample for each run in which it ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct GraphRuns {
    /// The self times of its ops.
    pub self_time: Series,
    /// The total of its steps, nested or not, other than `Kind::DelegateOp`s. The steps are the events
    /// that [`RowKey::is_summarized_by_tflite`](crate::RowKey::is_summarized_by_tflite) takes, so this is TFLite's run total.
    pub step_total: Series,
}

/// The runs whose ops an overhead budget left out. They are timed, and their statuses and failures are
/// counted. But no row, call path, split or graph total has any of their time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Unsampled {
    pub count: u64,
    pub total_ns: u64,
}

impl Unsampled {
    pub fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
    }
}

/// The tokens of the runs that the host gave them for, sampled or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Tokens {
    pub count: u64,
    /// How many runs those were, and their wall time.
    pub runs: u64,
    pub total_ns: u64,
}

impl Tokens {
    pub fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.runs = self.runs.saturating_add(other.runs);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
    }

    pub fn per_run(&self) -> Option<f64> {
        (self.runs > 0).then(|| self.count as f64 / self.runs as f64)
    }

    pub fn per_second(&self) -> Option<f64> {
        (self.runs > 0 && self.total_ns > 0).then(|| self.count as f64 * 1e9 / self.total_ns as f64)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Runs {
    /// Wall time, one sample per run, whether it was sampled or not.
    pub time: Timing,
    /// A part of `time`.
    pub unsampled: Unsampled,
    /// As [`SlowRun::keep_slowest`] leaves them. The recorder only keeps steady runs.
    pub slowest: Vec<SlowRun>,
    pub split: RunTime,
    /// Totals in nanoseconds and memory in bytes, from the runs that the host gave them for.
    pub given_total: Series,
    pub given_memory: Series,
    pub tokens: Tokens,
    /// `None` holds the events that named no graph.
    pub graphs: BTreeMap<Option<i64>, GraphRuns>,
    /// The sum of the `Kind::DelegateOp` events, for each run in which it was above 0.
    pub delegate_total: Series,
    /// The spans on other threads whose parent was one of the runs. They are not in `split` or `graphs`.
    pub workers: Workers,
}

impl Runs {
    /// How many of the runs had their ops measured.
    pub fn sampled_count(&self) -> u64 {
        self.time.series.count.saturating_sub(self.unsampled.count)
    }

    /// The wall time of those runs.
    pub fn sampled_ns(&self) -> u64 {
        self.time.sum_ns().saturating_sub(self.unsampled.total_ns)
    }

    /// How many runs each sampled one stands for. With none sampled there is nothing to scale, so it is 1.
    pub fn weight(&self) -> f64 {
        match self.sampled_count() {
            0 => 1.0,
            sampled => self.time.series.count as f64 / sampled as f64,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        // Every field is named, so that a new one cannot be left out of a merge.
        let Self {
            time,
            unsampled,
            slowest,
            split,
            given_total,
            given_memory,
            tokens,
            graphs,
            delegate_total,
            workers,
        } = other;
        self.workers.merge(workers);
        self.time.merge(time);
        self.unsampled.merge(unsampled);
        self.slowest.extend_from_slice(slowest);
        SlowRun::keep_slowest(&mut self.slowest);
        self.split.merge(split);
        self.given_total.merge(given_total);
        self.given_memory.merge(given_memory);
        self.tokens.merge(tokens);
        self.delegate_total.merge(delegate_total);
        for (&index, GraphRuns { self_time, step_total }) in graphs {
            let ours = self.graphs.entry(index).or_default();
            ours.self_time.merge(self_time);
            ours.step_total.merge(step_total);
        }
    }
}
