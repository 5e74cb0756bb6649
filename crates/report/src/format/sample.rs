//! A small profile with one of everything, for the tests of our formats.

use crate::query::ViewOptions;
use crate::{Format, Options};
use opmeter_model::{
    ArrayShape, Cost, Dim, GraphKey, Kind, Loss, OpId, OpInfo, Partition, Peaks, Phase, Profile, Row, RowKey,
    RunKey, RunTime, Runs, Shape, Stamp,
};

pub fn op(op_type: &str, graph: i64, index: i64) -> RowKey {
    RowKey { graph: Some(graph), index: Some(index), ..RowKey::new(Kind::Op, op_type) }
}

pub fn inner(op_type: &str, parent: Partition, index: i64) -> RowKey {
    RowKey { kind: Kind::DelegateProfiledOp, parent: Some(parent), ..op(op_type, 0, index) }
}

/// Adds a row of `calls` calls, each of `ns` with `self_ns` of its own.
pub fn add(profile: &mut Profile, key: RowKey, calls: u64, ns: u64, self_ns: u64) -> &mut Row {
    let at = Stamp { time_ns: profile.rows.len() as u64, sequence: 0 };
    let row = profile.rows.entry(key.into()).or_default();
    (0..calls).for_each(|_| row.time.record(ns, at));
    row.self_ns += calls * self_ns;
    row
}

pub fn describe(profile: &mut Profile, graph: i64, id: OpId, flops: u64, bytes: u64) -> &mut OpInfo {
    let graph = profile.graphs.entry(GraphKey { index: Some(graph), ..GraphKey::default() }).or_default();
    let info = graph.ops.entry(id).or_default();
    info.cost = Cost { flops: Some(flops), bytes: Some(bytes), ..Cost::default() };
    info
}

/// Describes the op of a row, for the row's model and variant.
pub fn describe_for<'p>(profile: &'p mut Profile, key: &RowKey, flops: u64) -> &'p mut OpInfo {
    let graph = GraphKey { model: key.model.clone(), variant: key.variant.clone(), index: key.graph };
    let info = profile.graphs.entry(graph).or_default().ops.entry(key.op_id().unwrap()).or_default();
    info.cost.flops = Some(flops);
    info
}

/// Adds `count` runs, each of `ns` with `attributed_ns` in the spans of its thread.
pub fn add_runs(profile: &mut Profile, key: RunKey, count: u64, ns: u64, attributed_ns: u64) -> &mut Runs {
    let runs = profile.runs.entry(key).or_default();
    (0..count).for_each(|_| runs.time.record(ns, Stamp::default()));
    runs.split.merge(&RunTime::of(count * ns, count * attributed_ns));
    runs
}

/// Ten runs of 10 us: a loop around a matmul, a partition, and a custom op that once failed.
pub fn profile() -> Profile {
    let mut profile = Profile::default();
    let p = &mut profile;
    add(p, op("WHILE", 0, 0), 10, 4_500, 500);
    describe(p, 0, OpId::Index(0), 8_000, 400).calls = vec![1];
    add(p, op("MATMUL", 1, 0), 40, 1_000, 1_000);
    let matmul = describe(p, 1, OpId::Index(0), 2_000, 100);
    (matmul.name, matmul.layer) = (Some("body/matmul".into()), Some("body".into()));
    matmul.category = Some("gemm".into());
    let dims = Some(vec![Dim::Static(1), Dim::Static(10)]);
    matmul.results = vec![Shape::Array(ArrayShape { element: "f32".into(), dims })];

    describe(p, 0, OpId::Index(1), 300, 30_000).name = Some("conv".into());
    describe(p, 0, OpId::Index(2), 100, 10_000).name = Some("relu".into());
    add(p, op("Delegate", 0, 4), 10, 3_000, 200);
    *describe(p, 0, OpId::Index(4), 0, 0) = OpInfo { replaces: vec![1, 2], ..OpInfo::default() };
    add(p, inner("Convolution (NHWC, F32)", Partition::Index(4), 0), 10, 2_800, 2_800);
    describe(p, 0, OpId::Inner { partition: 4, index: 0 }, 300, 30_000).replaces = vec![1];
    add(p, op("Custom", 0, 3), 10, 1_500, 1_500).failures.insert("Invoke".into(), 1);
    add(p, RowKey { phase: Phase::WarmUp, ..op("Custom", 0, 3) }, 1, 90_000, 90_000);

    add_runs(p, RunKey::default(), 10, 10_000, 9_000);
    add_runs(p, RunKey { phase: Phase::WarmUp, ..RunKey::default() }, 1, 95_000, 90_000);
    p.count_loss(Loss::StrayEnd, 2);
    p.overhead_ns = Some(1_950);
    profile
}

/// The same on a machine of 4 GFLOP/s and 10 GB/s, whose roofline the partition beats.
pub fn with_peaks() -> Profile {
    Profile { peaks: Peaks { flops: Some(4e9), transcendentals: None, bytes: Some(1e10) }, ..profile() }
}

pub fn render(profile: &Profile, format: &str, view: ViewOptions) -> String {
    let options = Options { view, ..Options::default() };
    String::from_utf8(Format::named(format).unwrap().to_bytes(profile, &options).unwrap()).unwrap()
}
