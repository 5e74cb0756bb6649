//! The statistics of one op, span or pass, and what identifies it.

use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use strum::EnumCount;

use super::{Blank, Breakdown, Name, OpId, OpInfo, RunKey, Seldom, Series, Timing};

/// What a span stands for. The values are those of the C ABI and of captures.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumCount, BorshSerialize, BorshDeserialize,
)]
#[borsh(use_discriminant = false)]
#[repr(u32)]
pub enum Kind {
    Default = 1,
    Op = 2,
    DelegateOp = 4,
    DelegateProfiledOp = 8,
    Runtime = 16,
    Telemetry = 32,
    Settings = 64,
    DelegateTelemetry = 128,
    DelegateSettings = 256,
    Pass = 1 << 16,
    /// Appears in call paths and the timeline. The statistics of runs are not rows.
    Run = 1 << 17,
}

impl Kind {
    const ALL: [Self; Self::COUNT] = [
        Self::Default,
        Self::Op,
        Self::DelegateOp,
        Self::DelegateProfiledOp,
        Self::Runtime,
        Self::Telemetry,
        Self::Settings,
        Self::DelegateTelemetry,
        Self::DelegateSettings,
        Self::Pass,
        Self::Run,
    ];

    pub fn from_bits(bits: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|&kind| kind as u32 == bits)
    }

    pub fn is_op(self) -> bool {
        self == Self::Op || self.is_inside_delegate()
    }

    pub fn is_inside_delegate(self) -> bool {
        matches!(self, Self::DelegateOp | Self::DelegateProfiledOp)
    }

    /// The spelling in reports.
    pub fn label(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Op => "op",
            Self::DelegateOp => "delegate_op",
            Self::DelegateProfiledOp => "delegate_profiled_op",
            Self::Runtime => "runtime",
            Self::Telemetry => "telemetry",
            Self::Settings => "settings",
            Self::DelegateTelemetry => "delegate_telemetry",
            Self::DelegateSettings => "delegate_settings",
            Self::Pass => "pass",
            Self::Run => "run",
        }
    }
}

/// The values are those of the C ABI and of captures.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    EnumCount,
    BorshSerialize,
    BorshDeserialize,
)]
#[borsh(use_discriminant = false)]
#[repr(u32)]
pub enum Phase {
    #[default]
    Steady = 0,
    WarmUp = 1,
    Init = 2,
}

impl Phase {
    pub const ALL: [Self; Self::COUNT] = [Self::Steady, Self::WarmUp, Self::Init];

    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.get(number as usize).copied()
    }

    /// The spelling in reports.
    pub fn label(self) -> &'static str {
        match self {
            Self::Steady => "steady",
            Self::WarmUp => "warmup",
            Self::Init => "init",
        }
    }
}

/// The delegate partition that an inner op ran in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Partition {
    /// The op with this index in the same graph.
    Index(i64),
    /// One that has no index in the graph. If it had no span either, it has no row.
    Named(Name),
}

/// A row's identity, the same in every process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowKey {
    pub phase: Phase,
    /// Empty when the host named no model.
    pub model: Name,
    /// That of its run. Empty for none.
    pub variant: Name,
    /// Where it ran. Empty for the host. A device's time is never added to the host's, nor taken from it.
    pub device: Name,
    pub kind: Kind,
    pub graph: Option<i64>,
    pub parent: Option<Partition>,
    pub index: Option<i64>,
    /// Tells ops apart where there is no index, as in imported traces.
    pub name: Option<Name>,
    /// The op's type, or the name of a span or pass.
    pub op_type: Name,
}

impl RowKey {
    /// A steady-state key with no model, graph or index.
    pub fn new(kind: Kind, op_type: impl Into<Name>) -> Self {
        Self {
            phase: Phase::Steady,
            model: Name::default(),
            variant: Name::default(),
            device: Name::default(),
            kind,
            graph: None,
            parent: None,
            index: None,
            name: None,
            op_type: op_type.into(),
        }
    }

    /// The runs that it is part of, if there were any.
    pub fn run_key(&self) -> RunKey {
        RunKey { model: self.model.clone(), variant: self.variant.clone(), phase: self.phase }
    }

    /// Where the graph keeps this row's description.
    pub fn op_id(&self) -> Option<OpId> {
        match (self.kind, &self.parent, self.index) {
            (Kind::Op, _, Some(index)) => Some(OpId::Index(index)),
            (Kind::Op, _, None) => self.name.clone().map(OpId::Name),
            (_, &Some(Partition::Index(partition)), Some(index)) => Some(OpId::Inner { partition, index }),
            _ => None,
        }
    }

    /// The op's name, from its description or else its key, or else its type.
    pub fn display_name<'a>(&'a self, info: Option<&'a OpInfo>) -> &'a Name {
        info.and_then(|info| info.name.as_ref()).or(self.name.as_ref()).unwrap_or(&self.op_type)
    }

    /// Whether TFLite's summarizer takes a sample from such an event.
    pub fn is_summarized_by_tflite(kind: Kind, op_type: &[u8]) -> bool {
        kind.is_op() || (kind == Kind::Default && op_type != b"Invoke")
    }
}

/// IR sizes, summed over the calls of a pass that gave both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct IrSizes {
    pub calls: u64,
    pub before: u64,
    pub after: u64,
}

impl Blank for IrSizes {
    const BLANK: &Self = &Self { calls: 0, before: 0, after: 0 };
}

impl IrSizes {
    pub fn merge(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.before = self.before.saturating_add(other.before);
        self.after = self.after.saturating_add(other.after);
    }
}

/// Cost, summed over the calls that came with their own: for ops whose shapes keep changing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Work {
    pub calls: u64,
    pub flops: u128,
    pub bytes: u128,
    /// How many of the calls gave only bytes.
    pub without_flops: u64,
    /// How many of the calls gave only FLOPs.
    pub without_bytes: u64,
}

impl Blank for Work {
    const BLANK: &Self = &Self { calls: 0, flops: 0, bytes: 0, without_flops: 0, without_bytes: 0 };
}

impl Work {
    pub fn merge(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.flops = self.flops.saturating_add(other.flops);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.without_flops = self.without_flops.saturating_add(other.without_flops);
        self.without_bytes = self.without_bytes.saturating_add(other.without_bytes);
    }
}

/// The children that some spans had on other threads, as an op has on a thread pool.
///
/// A child with the identity of its parent is a *shard* of it. A shard's time is here and nowhere
/// else: it adds no call and no cost. Any other child also has a row of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Workers {
    /// The *worker time*: the sum of the children's totals.
    pub total_ns: u64,
    /// Over how many other threads of one process it was spread. 0 if there were no such children.
    pub threads: u64,
}

impl Blank for Workers {
    const BLANK: &Self = &Self { total_ns: 0, threads: 0 };
}

impl Workers {
    /// For the figures of different processes, each of which has its own pool.
    pub fn merge(&mut self, other: &Self) {
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.threads = self.threads.max(other.threads);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// One sample per call.
    pub time: Timing,
    /// The time during which this was the innermost open span of its thread.
    pub self_ns: u64,
    /// The part of the samples' sum that was spent inside another of the row's calls.
    pub recursive_ns: u64,
    /// The part of `self_ns` that is within another row's worker time, and so ran beside the wall time
    /// of that row. The workers of a run have none.
    pub helping_ns: u64,
    /// How much longer than its spans the op may really have taken, where a trace only bounds it.
    pub uncertain_ns: u64,
    /// How many of the events that TFLite summarizes came before the first sample, in its run.
    pub run_order: u64,
    /// Bytes, from the samples that came with a memory figure.
    pub memory: Seldom<Series>,
    pub sizes: Seldom<IrSizes>,
    pub work: Seldom<Work>,
    pub workers: Seldom<Workers>,
    pub details: Seldom<Breakdown>,
    /// Failures by name: a pass's error, or the telemetry event that reported the op.
    pub failures: BTreeMap<Name, u64>,
}

impl Row {
    pub fn count(&self) -> u64 {
        self.time.series.count
    }

    /// Time including children. A call inside another of the same row counts once.
    pub fn total_ns(&self) -> u64 {
        self.time.sum_ns().saturating_sub(self.recursive_ns)
    }

    pub fn merge(&mut self, other: &Self) {
        // Every field is named, so that a new one cannot be left out of a merge.
        let Self {
            time,
            self_ns,
            recursive_ns,
            helping_ns,
            uncertain_ns,
            run_order,
            memory,
            sizes,
            work,
            workers,
            details,
            failures,
        } = other;
        // The run order is that of the earliest sample.
        let seniority = |row: &Self| (row.count() == 0, row.time.series.first, row.run_order);
        if seniority(other) < seniority(self) {
            self.run_order = *run_order;
        }
        self.time.merge(time);
        self.self_ns = self.self_ns.saturating_add(*self_ns);
        self.recursive_ns = self.recursive_ns.saturating_add(*recursive_ns);
        self.helping_ns = self.helping_ns.saturating_add(*helping_ns);
        self.uncertain_ns = self.uncertain_ns.saturating_add(*uncertain_ns);
        self.memory.merge_with(memory, Series::merge);
        self.sizes.merge_with(sizes, IrSizes::merge);
        self.work.merge_with(work, Work::merge);
        self.workers.merge_with(workers, Workers::merge);
        self.details.merge_with(details, Breakdown::merge);
        for (name, &count) in failures {
            let total = self.failures.entry(name.clone()).or_default();
            *total = total.saturating_add(count);
        }
    }
}
