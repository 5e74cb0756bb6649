//! The data model that every input feeds and every format reads. No I/O happens here.
//!
//! ```text
//! recorder's snapshot --+               +--> formats (text, json, pprof, ...)
//! capture file ---------+--> Profile ---+--> compare::Merger --> a summed Profile
//! imported trace -------+               +--> compare::Comparison --> a Diff
//! ```
//!
//! # Terms
//!
//! - A *span* is one timed interval on a thread. An *op* is a span that runs an operator of a graph,
//!   and a *pass* is a span of a compiler. [`Kind`] says which a span is.
//! - A *run* is one execution of a model, such as an inference. Each run is in one [`Phase`].
//! - Under an overhead budget, only the *sampled* runs have their ops measured. See [`Unsampled`].
//! - A *variant* is short text on a run, such as `prefill`. All that is inside the run inherits it.
//! - A *track* is a sequence of work that is not a thread, such as a coroutine or a GPU's stream. All
//!   that is said of a thread holds for a track too. A track may be on a *device*.
//! - A *worker* is a span whose parent is on another thread. See [`Workers`].
//! - A *row* holds the statistics of all the spans with one identity, which is a [`RowKey`].
//! - A span's *self time* is the time during which it was the innermost open span of its thread.
//! - A *call path* is a row together with the chain of spans that it ran inside.
//! - A *delegate* is a backend that takes over parts of a graph. Each such part is a *partition*.
//! - A *loss* is something that could not be recorded. It is counted under a [`Loss`].
//!
//! # Invariants
//!
//! The fields of [`Profile`] are public, so whoever fills one must keep to what their comments say.
//! Formats rely on that: they index `threads`, `processes` and `paths` without checking. The capture
//! crate's `check` module tests these rules on every file that it reads or writes.
//!
//! Sums are integers, and they saturate rather than wrap. So profiles add up to the same result in any
//! order, and an absurd figure cannot cause a panic.
//!
//! The recorder keeps a few of these types in its live file, and those derive Borsh's traits. That layout
//! is no promise, as a capture's is.
//!
//! # Adding a field
//!
//! The compiler points to the merge and to the capture's schema, since both name every field. Then add
//! the field to `docs/capture.proto`, to [`footprint`] if it allocates, and to the formats that show it.
#![forbid(unsafe_code)]

pub mod compare;
mod counters;
mod detail;
mod error;
pub mod footprint;
mod fused;
mod graph;
mod histogram;
mod loss;
mod name;
mod naming;
mod path;
mod process;
mod row;
mod run;
mod seldom;
mod series;
mod shape;
mod slow;
mod sorting;
mod telemetry;
mod timeline;
mod weights;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use counters::{Counters, GraphCycles, to_cycles};
pub use detail::{Breakdown, Detail};
pub use error::{Error, Result};
pub use fused::correct_fused_layers;
pub use graph::{Cost, Graph, GraphKey, OpId, OpInfo, Peaks};
pub use histogram::Histogram;
pub use loss::Loss;
pub use name::Name;
pub use path::{CallPath, PathIndex};
pub use process::{Fate, Process, Thread};
pub use row::{IrSizes, Kind, Partition, Phase, Row, RowKey, Work, Workers};
pub use run::{GraphRuns, RunKey, RunTime, Runs, Tokens, Unsampled};
pub use seldom::{Blank, Seldom};
pub use series::{Sample, Series, Stamp, Timing};
pub use shape::{ArrayShape, Dim, Shape};
pub use slow::{RunEvent, SlowRun};
pub use sorting::SharedSort;
pub use telemetry::{SettingsKey, TelemetryKey};
pub use timeline::{Event, Extent, OpenSpan};
pub use weights::Weights;

/// A hash map that numbers its keys in the order they came. Use it where that order or those numbers
/// matter, or where look-ups must be fast. Use a `BTreeMap` where the keys should come out sorted.
pub type Lookup<K, V> = indexmap::IndexMap<K, V, foldhash::fast::FixedState>;
/// A [`Lookup`] with keys only.
pub type Distinct<K> = indexmap::IndexSet<K, foldhash::fast::FixedState>;

/// The index of an op or a graph as a host gives it, where any negative number means "none".
pub fn given_index(index: i64) -> Option<i64> {
    (index >= 0).then_some(index)
}

/// Everything that is known about one or more processes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// Ops, other spans and passes, of every phase. No row is empty. Keys and rows are behind
    /// pointers because the nodes of a `BTreeMap` are about half empty, which would waste their size.
    pub rows: BTreeMap<Arc<RowKey>, Box<Row>>,
    /// Self time by call path. A path comes after its parent.
    pub paths: Vec<CallPath>,
    pub runs: BTreeMap<RunKey, Runs>,
    /// How often each status was reported.
    pub telemetry: BTreeMap<TelemetryKey, u64>,
    /// The newest value of each setting that was given as a key and a value.
    pub settings: BTreeMap<SettingsKey, Name>,
    /// Time that threads which ran passes spent in none: within their runs, or else between their
    /// first pass and their last.
    pub outside_passes_ns: Option<u64>,
    /// What the host said about its graphs and ops, whether they ran or not.
    pub graphs: BTreeMap<GraphKey, Graph>,
    /// Raw cycle counters, by model.
    pub counters: BTreeMap<Name, Counters>,
    pub peaks: Peaks,
    /// Misuse and loss by cause; see [`Loss`]. Keyed by text so that causes added later still load.
    /// No count is 0.
    pub losses: BTreeMap<String, u64>,
    /// Grouped by thread, and within a thread in the order the events began or were added.
    pub timeline: Vec<Event>,
    /// The spans and runs that had not ended, grouped by thread, and within a thread oldest first.
    pub open_spans: Vec<OpenSpan>,
    /// Threads and tracks.
    pub threads: Vec<Thread>,
    pub processes: Vec<Process>,
    pub labels: BTreeMap<Name, Name>,
    /// An estimate of the time that recording took, over all phases. Absent where it cannot be
    /// estimated: under a host's clock, and in imported traces.
    pub overhead_ns: Option<u64>,
}

impl Profile {
    /// Adapters say what they had to leave out in labels such as `litert_warning_1`.
    pub fn is_warning_label(key: &Name) -> bool {
        key.to_text().contains("_warning")
    }

    /// What the host said about the op behind a row: for the row's variant, or else for the whole model.
    pub fn op_info(&self, key: &RowKey) -> Option<&OpInfo> {
        let id = key.op_id()?;
        self.descriptions(&key.model, &key.variant, key.graph).find_map(|graph| graph.ops.get(&id))
    }

    /// What the host said about a graph: first for this variant, and then for the whole model.
    pub fn descriptions(
        &self,
        model: &Name,
        variant: &Name,
        index: Option<i64>,
    ) -> impl Iterator<Item = &Graph> {
        let own = (!variant.is_empty()).then(|| variant.clone());
        let variants = own.into_iter().chain([Name::default()]);
        variants
            .filter_map(move |variant| self.graphs.get(&GraphKey { model: model.clone(), variant, index }))
    }

    /// What the host said about a graph for the whole model.
    pub fn graph(&self, model: &Name, index: Option<i64>) -> Option<&Graph> {
        self.graphs.get(&GraphKey::new(model.clone(), index))
    }

    /// The op's name if it has one, or else its type.
    pub fn display_name<'a>(&'a self, key: &'a RowKey) -> &'a Name {
        key.display_name(self.op_info(key))
    }

    pub fn slow_runs(&self) -> impl Iterator<Item = &SlowRun> {
        self.runs.values().flat_map(|runs| &runs.slowest)
    }

    /// Whether an overhead budget left out the ops of any run.
    pub fn has_unsampled_runs(&self) -> bool {
        self.runs.values().any(|runs| runs.unsampled.count > 0)
    }

    pub fn clock_ghz(&self, model: &Name) -> f64 {
        self.counters.get(model).map_or(Counters::EVENT_CLOCK_GHZ, |counters| counters.clock_ghz)
    }

    pub fn count_loss(&mut self, cause: Loss, count: u64) {
        if count > 0 {
            let total = self.losses.entry(cause.key().to_owned()).or_default();
            *total = total.saturating_add(count);
        }
    }
}
