//! A stored capture of each version, which must load with these values for ever. Never rewrite the files.
//!
//! Neighbouring fields differ, so that two field numbers cannot change places unnoticed.

use std::sync::Arc;

use opmeter_model::*;

const VERSION_1: &[u8] = include_bytes!("../../../tests/fixtures/capture/every_field.v1.opm");
const VERSION_2: &[u8] = include_bytes!("../../../tests/fixtures/capture/every_field.v2.opm");
const SAMPLED: &[u8] = include_bytes!("../../../tests/fixtures/capture/sampled.v2.opm");

fn series(values: &[i64]) -> Series {
    let mut series = Series::default();
    for (sequence, &value) in (1..).zip(values) {
        series.record(value, Stamp { time_ns: 1_700_000_000_000_000_000, sequence });
    }
    series
}

fn timing(values: &[i64]) -> Timing {
    let mut histogram = Histogram::default();
    values.iter().for_each(|value| histogram.record(value.unsigned_abs()));
    Timing { series: series(values), histogram }
}

fn text(text: &str) -> Option<Name> {
    Some(text.into())
}

fn conv() -> RowKey {
    RowKey { model: "net".into(), graph: Some(0), index: Some(3), ..RowKey::new(Kind::Op, "CONV_2D") }
}

fn rows() -> [(RowKey, Row); 4] {
    let inner = RowKey {
        phase: Phase::WarmUp,
        parent: Some(Partition::Index(31)),
        index: Some(0),
        ..RowKey::new(Kind::DelegateProfiledOp, "GEMM")
    };
    let named = RowKey {
        phase: Phase::Init,
        parent: Some(Partition::Named("gpu".into())),
        name: Some(b"\xff\0raw"[..].into()),
        ..RowKey::new(Kind::DelegateOp, "copy")
    };
    let plain = |ns| Row { time: timing(&[ns]), self_ns: ns.unsigned_abs(), ..Row::default() };
    let full = Row {
        time: timing(&[1200, 900, 5_000_000_000, 1000]),
        self_ns: 5_000_002_000,
        recursive_ns: 11,
        uncertain_ns: 12,
        run_order: 13,
        memory: series(&[-4096, 1024]).into(),
        sizes: IrSizes { calls: 2, before: 140, after: 120 }.into(),
        work: Work { calls: 3, flops: (1 << 64) + 5, bytes: 600, ..Work::default() }.into(),
        failures: [("Invoke".into(), 1)].into(),
        ..Row::default()
    };
    [(conv(), full), (inner, plain(0)), (named, plain(70)), (RowKey::new(Kind::Pass, "cse"), plain(800))]
}

fn graph() -> Graph {
    let array = |element: &str, dims| Shape::Array(ArrayShape { element: element.into(), dims });
    let conv = OpInfo {
        op_type: text("CONV_2D"),
        name: text("stem/conv"),
        long_name: text("%conv = f32[1] convolution()"),
        short_name: text("%conv"),
        description: text("3x3"),
        category: text("convolution"),
        layer: text("stem"),
        source: None,
        output_names: vec!["out".into(), "".into()],
        operands: vec![array("f32", Some(vec![Dim::Static(0), Dim::Bounded(8), Dim::Unknown]))],
        results: vec![Shape::Tuple(vec![
            array("s8", None),
            array("pred", Some(vec![])),
            Shape::Tuple(vec![]),
        ])],
        attributes: [("stride".into(), "2".into())].into(),
        calls: vec![1, 2],
        replaces: vec![0, 4],
        cost: Cost {
            flops: Some(21),
            transcendentals: Some(0),
            bytes: Some(23),
            optimal_seconds: Some(2.5e-7),
            lower_bound: text("dynamic shape"),
            changed: true,
        },
    };
    let others = [OpId::Name("fusion.1".into()), OpId::Inner { partition: 31, index: 1 }];
    let ops = others.into_iter().map(|id| (id, OpInfo::default())).chain([(OpId::Index(3), conv)]);
    Graph { name: text("main"), is_entry: true, ops: ops.collect() }
}

fn version_1() -> Profile {
    let run = RowKey { model: "net".into(), ..RowKey::new(Kind::Run, "run") };
    let split = |n| RunTime { attributed_ns: n, unattributed_ns: n + 1, overlap_ns: n + 2 };
    let runs = Runs {
        time: timing(&[3000, 5_000_004_000]),
        split: split(30),
        given_total: series(&[41]),
        given_memory: series(&[42]),
        graphs: [
            (None, GraphRuns::default()),
            (Some(0), GraphRuns { self_time: series(&[43]), step_total: series(&[44]) }),
        ]
        .into(),
        delegate_total: series(&[45]),
        ..Runs::default()
    };
    let event =
        |key, time_ns, extent, metadata| Event { key: Arc::new(key), thread: 1, time_ns, extent, metadata };
    let status = TelemetryKey {
        model: "net".into(),
        name: "Invoke".into(),
        source: 6,
        code: 1,
        graph: Some(0),
        op: Some(3),
    };
    let counters = Counters {
        clock_ghz: 2.899_999_7,
        graphs: [(2, GraphCycles { total: 900, ops: [(5, 400)].into() })].into(),
        extra_metrics: [("spills".into(), -3)].into(),
    };
    let process = |id| Process {
        id,
        name: "server".into(),
        origin_unix_ns: 1_700_000_000_000_000_000,
        host: [("cpu".into(), "Example CPU".into())].into(),
        fate: None,
    };
    Profile {
        rows: rows().map(|(key, row)| (key.into(), row.into())).into(),
        paths: vec![
            CallPath { parent: None, key: run.clone().into(), count: 2, self_ns: 5000 },
            CallPath { parent: Some(0), key: conv().into(), count: 4, self_ns: 5_000_002_000 },
        ],
        runs: [
            (RunKey::new("net".into(), Phase::Steady), runs),
            (RunKey::new("".into(), Phase::Init), Runs { time: timing(&[90]), ..Runs::default() }),
        ]
        .into(),
        telemetry: [(status, 7)].into(),
        settings: [(SettingsKey { name: "builder".into(), source: 1, key: "threads".into() }, "4".into())]
            .into(),
        outside_passes_ns: Some(0),
        graphs: [(GraphKey::new("net".into(), Some(0)), graph())].into(),
        counters: [("xla".into(), counters)].into(),
        peaks: Peaks { flops: Some(8e10), transcendentals: Some(1e9), bytes: Some(2e10) },
        losses: [("stray_end".into(), 2)].into(),
        timeline: vec![
            event(run, 100, Extent::Open, None),
            event(conv(), 200, Extent::Span { duration_ns: 1200 }, Some([-1, 9])),
            event(conv(), 1500, Extent::Added { duration_ns: 900 }, None),
            event(RowKey::new(Kind::Telemetry, "Invoke"), 1600, Extent::Status { source: 6, code: 1 }, None),
        ],
        threads: vec![
            Thread::default(),
            Thread { process: 1, id: 4243, name: "worker".into(), split: split(50), ..Thread::default() },
        ],
        processes: vec![process(4000), process(4242)],
        labels: [("commit".into(), "caf\u{e9}".into())].into(),
        overhead_ns: Some(77),
        open_spans: Vec::new(),
    }
}

/// All of version 1, and beside it a variant of its model that has every newer field.
fn version_2() -> Profile {
    let mut profile = version_1();
    let on_host = Arc::new(RowKey { variant: "decode".into(), ..conv() });
    let on_device = Arc::new(RowKey { variant: "decode".into(), device: "GPU:0".into(), ..conv() });
    let detail = |n, is_partial| Detail { count: n, total_ns: 100 * n, self_ns: 90 * n, is_partial };
    let details = Breakdown {
        named: [("1x8".into(), detail(1, false)), ("1x256".into(), detail(2, true))].into(),
        other: detail(3, false),
    };
    let work = Work { calls: 6, flops: 5000, bytes: 400, without_flops: 1, without_bytes: 2 };
    let pooled = Row {
        time: timing(&[100; 6]),
        self_ns: 540,
        helping_ns: 61,
        work: work.into(),
        workers: Workers { total_ns: 1900, threads: 4 }.into(),
        details: details.into(),
        ..Row::default()
    };
    let kernel = Row { time: timing(&[7000]), self_ns: 7000, ..Row::default() };
    profile.rows.extend([(on_host.clone(), pooled.into()), (on_device.clone(), kernel.into())]);
    profile.paths.push(CallPath { parent: None, key: on_device.clone(), count: 1, self_ns: 7000 });

    let runs = Runs {
        time: timing(&[800]),
        split: RunTime { attributed_ns: 479, unattributed_ns: 321, overlap_ns: 0 },
        workers: Workers { total_ns: 63, threads: 2 },
        ..Runs::default()
    };
    profile.runs.insert(on_host.run_key(), runs);
    let info = OpInfo { name: text("decode/conv"), ..OpInfo::default() };
    let graph = Graph { ops: [(OpId::Index(3), info)].into(), ..Graph::default() };
    profile.graphs.insert(GraphKey { model: "net".into(), variant: "decode".into(), index: Some(0) }, graph);

    let (name, device) = ("stream 7".into(), "GPU:0".into());
    profile.threads.push(Thread {
        process: 1,
        id: 1 << 32,
        name,
        is_track: true,
        device,
        ..Thread::default()
    });
    let extent = Extent::Span { duration_ns: 7000 };
    profile.timeline.push(Event { key: on_device, thread: 2, time_ns: 2000, extent, metadata: None });
    profile.open_spans.push(OpenSpan { key: on_host, thread: 1, elapsed_ns: 9_000_000_000 });
    profile.count_loss(Loss::OpenSpan, 1);
    profile
}

/// All of version 2, with the fields that came after its first file.
fn sampled() -> Profile {
    let mut profile = version_2();
    let event = |offset_ns, is_added| RunEvent {
        key: conv().into(),
        offset_ns,
        duration_ns: offset_ns + 2,
        self_ns: offset_ns + 1,
        is_added,
    };
    let run = |duration_ns| SlowRun {
        start_unix_ns: 1_700_000_000_000_000_000 + duration_ns,
        duration_ns,
        ..SlowRun::default()
    };
    let runs = profile.runs.get_mut(&conv().run_key()).unwrap();
    runs.time.merge(&timing(&[4000]));
    runs.unsampled = Unsampled { count: 1, total_ns: 4000 };
    runs.slowest = vec![
        SlowRun {
            waiting_ns: Some(81),
            events: vec![event(82, false), event(85, true)],
            ..run(5_000_004_000)
        },
        SlowRun { waiting_ns: Some(0), is_unsampled: true, ..run(4000) },
        SlowRun { has_lost_events: true, ..run(3000) },
    ];
    profile.processes[0].fate = Some(Fate::Running);
    profile.processes[1].fate = Some(Fate::Died);
    profile.processes.push(Process { fate: Some(Fate::Finished), ..Process::default() });
    profile
}

#[test]
fn the_sampled_capture_loads_with_every_value() {
    assert_eq!(super::from_bytes(SAMPLED).unwrap(), sampled());
}

#[test]
fn the_version_2_capture_loads_with_every_value() {
    assert_eq!(super::from_bytes(VERSION_2).unwrap(), version_2());
}

#[test]
fn the_version_1_capture_loads_with_every_value() {
    assert_eq!(super::from_bytes(VERSION_1).unwrap(), version_1());
}

#[test]
fn a_source_line_is_kept() {
    let mut profile = sampled();
    let ops = profile.graphs.values_mut().flat_map(|graph| graph.ops.values_mut());
    ops.for_each(|info| info.source = text("model.py:12"));
    assert_eq!(super::from_bytes(&super::to_bytes(&profile).unwrap()).unwrap(), profile);
}
