//! What real profiles hold and upstream's examples do not.

use super::Choices;
use crate::{Format, Options};
use opmeter_model::{CallPath, Kind, Name, Partition, Phase, Profile, Row, RowKey, RunKey, Runs, Stamp};

#[derive(Default)]
struct Sketch {
    profile: Profile,
    options: Options,
    now: Stamp,
}

impl Sketch {
    fn call(&mut self, key: &RowKey, duration_ns: u64) -> &mut Row {
        self.now.time_ns += 1;
        let run_order = self.profile.rows.len() as u64;
        let row =
            self.profile.rows.entry(key.clone().into()).or_insert(Row { run_order, ..Row::default() }.into());
        row.time.record(duration_ns, self.now);
        row.self_ns += duration_ns;
        row
    }

    fn runs(&mut self) -> &mut Runs {
        self.profile.runs.entry(RunKey::default()).or_default()
    }

    fn end_run(&mut self, total_ns: i64) {
        let now = self.now;
        self.runs().graphs.entry(Some(0)).or_default().step_total.record(total_ns, now);
    }

    fn bytes(&self, format: &str) -> Vec<u8> {
        Format::named(format).unwrap().to_bytes(&self.profile, &self.options).unwrap()
    }

    fn text(&self, format: &str) -> String {
        String::from_utf8_lossy(&self.bytes(format)).into_owned()
    }

    #[track_caller]
    fn assert_lines(&self, format: &str, expected: &[&str]) {
        let text = self.text(format);
        let mut lines = text.lines();
        for line in expected {
            assert!(lines.any(|found| found == *line), "{line:?} is missing or out of order in:\n{text}");
        }
    }
}

fn op(op_type: &str, index: i64) -> RowKey {
    RowKey { graph: Some(0), index: Some(index), ..RowKey::new(Kind::Op, op_type) }
}

fn inner(kind: Kind, partition: i64, op_type: &str) -> RowKey {
    RowKey { kind, parent: Some(Partition::Index(partition)), ..op(op_type, 0) }
}

#[test]
fn ops_under_a_microsecond_keep_their_share() {
    let mut sketch = Sketch::default();
    for _ in 0..2 {
        sketch.call(&op("ADD", 0), 300);
        sketch.call(&op("MUL", 1), 900);
        sketch.end_run(1200);
    }
    sketch.assert_lines(
        "tflite-csv",
        &[
            "ADD, 0.0003, 0.0003, 25%, 25%, 0, 1, [Unknown]:0",
            "MUL, 1, 0.0009, 75%, 75%, 0, 1",
            "Timings (microseconds): count=2 curr=1(all same)",
        ],
    );
}

#[test]
fn events_outside_runs_are_one_run_and_a_total_of_zero_is_no_nan() {
    let mut sketch = Sketch::default();
    sketch.call(&op("ADD", 0), 0);
    sketch.call(&op("ADD", 0), 0);
    sketch.assert_lines(
        "tflite-csv",
        &[
            "ADD, 0, 0, 0.00%, 0.00%, 0, 2, [Unknown]:0",
            "ADD, 1, 0, 0.00%, 0.00%, 0, 2",
            "Timings (microseconds): count=1 curr=0",
        ],
    );
}

#[test]
fn shares_add_up_when_some_events_fall_outside_the_runs() {
    let mut sketch = Sketch::default();
    sketch.call(&RowKey { graph: Some(0), ..RowKey::new(Kind::Default, "AllocateTensors") }, 6000);
    for _ in 0..2 {
        sketch.call(&op("ADD", 0), 1000);
        sketch.end_run(1000);
    }
    sketch.assert_lines(
        "tflite-csv",
        &[
            "AllocateTensors, 0.006, 0.006, 75%, 75%, 0, 0, AllocateTensors/0",
            "ADD, 0.001, 0.001, 25%, 100%, 0, 1, [Unknown]:0",
        ],
    );
}

#[test]
fn a_partition_gives_way_to_its_operators_and_equal_names_merge() {
    let mut sketch = Sketch::default();
    sketch.call(&op("TfLiteXNNPackDelegate", 7), 5000);
    sketch.call(&inner(Kind::DelegateProfiledOp, 8, "Add"), 1000);
    sketch.call(&inner(Kind::DelegateProfiledOp, 7, "Add"), 3000);
    sketch.call(&op("TfLiteXNNPackDelegate", 8), 5000);
    sketch.call(&op("TfLiteGpuDelegateV2", 9), 4000);
    sketch.call(&inner(Kind::DelegateOp, 9, "conv"), 2000);
    sketch.assert_lines(
        "tflite-csv",
        &[
            "Add, 0.001, 0.002, 50%, 50%, 0, 2, Delegate/Add:0",
            "TfLiteGpuDelegateV2, 0.004, 0.004, 50%, 100%, 0, 1, [Unknown]:9",
            "2 nodes observed",
            "Delegate internal: ",
            "DelegateOpInvoke, 0.002, 0.002, 100%, 100%, 0, 1, Delegate/conv:0",
        ],
    );
}

#[test]
fn an_initialization_brings_the_headings_and_warm_up_stays_out() {
    let mut sketch = Sketch::default();
    for (phase, duration_ns) in [(Phase::Init, 1000), (Phase::WarmUp, 2000), (Phase::Steady, 3000)] {
        sketch.call(&RowKey { phase, ..op("ADD", 0) }, duration_ns);
    }
    let report = |us| {
        format!("Timings (microseconds): count=1 curr={us}\nMemory (bytes): count=0\n1 nodes observed\n\n")
    };
    let expected = format!(
        "Profiling Info for Benchmark Initialization:\n{}\n\
         Operator-wise Profiling Info for Regular Benchmark Runs:\n{}\n",
        report(1),
        report(3)
    );
    assert_eq!(sketch.text("tflite-short"), expected);

    let steady = sketch.bytes("tflite-proto");
    sketch.options.view.phase = Phase::Init;
    assert_eq!(sketch.text("tflite-short"), report(1));
    let init = sketch.bytes("tflite-proto");
    let wrapped = [&[0x12, init.len() as u8], &*init, &[0x1a, steady.len() as u8], &steady].concat();
    assert_eq!(sketch.bytes("tflite-benchmark-proto"), wrapped);

    sketch.options = Options::default();
    sketch.options.summary.choices.as_benchmark = Some(false);
    assert_eq!(sketch.text("tflite-short"), report(3));
}

#[test]
fn models_stay_apart() {
    let mut sketch = Sketch::default();
    sketch.call(&RowKey { model: "b".into(), ..op("ADD", 0) }, 2000);
    sketch.call(&RowKey { model: "a".into(), ..op("ADD", 0) }, 1000);
    let timings = ["Timings (microseconds): count=1 curr=1", "Timings (microseconds): count=1 curr=2"];
    sketch.assert_lines("tflite-short", &["Model (name: a):", timings[0], "Model (name: b):", timings[1]]);
    assert!(sketch.text("tflite-proto").contains("\x02b/"));
    sketch.options.view.model = Some("b".into());
    assert!(sketch.text("tflite-short").starts_with(timings[1]));
}

#[test]
fn ops_with_no_graph_or_index_are_named_and_kept() {
    let mut sketch = Sketch::default();
    sketch.call(&RowKey { name: Some("dot.1".into()), ..RowKey::new(Kind::Op, "dot") }, 1000);
    sketch.call(&RowKey::new(Kind::Op, "ADD"), 1000);
    let rows =
        ["dot, 0.001, 0.001, 50%, 50%, 0, 1, [dot.1]:-1", "ADD, 0.001, 0.001, 50%, 100%, 0, 1, [ADD]:-1"];
    sketch.assert_lines("tflite-csv", &rows);
    assert!(!sketch.text("tflite-csv").contains("graph"));
    sketch.call(&op("MUL", 0), 1000);
    let headings = ["Primary graph (name: ) profile:", "Subgraph (index: -1, name: ) profile:"];
    sketch.assert_lines("tflite-csv", &[headings, rows].concat());
}

#[test]
fn the_hosts_totals_and_memory_are_shown() {
    let mut sketch = Sketch::default();
    sketch.call(&op("ADD", 0), 1000);
    sketch.call(&op("MUL", 1), 1000);
    let now = sketch.now;
    sketch.profile.rows.get_mut(&op("MUL", 1)).unwrap().memory.record(-4000, now);
    sketch.call(&op("MUL", 1), 1000);
    sketch.call(&op("SUB", 2), 1000).memory.record(2000, Stamp { time_ns: 4, sequence: 0 });
    sketch.runs().given_total.record(8000, now);
    sketch.runs().given_memory.record(77, now);
    sketch.options.summary.choices = Choices { show_memory: Some(true), ..Choices::default() };
    sketch.assert_lines(
        "tflite-csv",
        &[
            "============================== Top by Memory Use ==============================",
            "SUB, 0.001, 0.001, 12.5%, 12.5%, 2, 1, [Unknown]:2",
            "ADD, 0.001, 0.001, 12.5%, 25%, 0, 1, [Unknown]:0",
            "MUL, 0.001, 0.001, 25%, 50%, 0, 2, [Unknown]:1",
            "Timings (microseconds): count=1 curr=8",
            "Memory (bytes): count=1 curr=77",
        ],
    );
}

#[test]
fn a_graphs_name_cannot_break_the_csv() {
    let mut sketch = Sketch::default();
    for (index, name) in [(0, "a,=1"), (1, "b\n=2"), (2, "c, d")] {
        sketch.call(&RowKey { graph: Some(index), ..op("ADD", 0) }, 1000);
        let key = opmeter_model::GraphKey::new(Name::default(), Some(index));
        sketch.profile.graphs.entry(key).or_default().name = Some(name.into());
    }
    sketch.assert_lines(
        "tflite-csv",
        &[
            "\"Primary graph (name: a,=1) profile:\"",
            "Subgraph (index: 1,\"name: b",
            "=2) profile:\"",
            "Subgraph (index: 2, name: c, d) profile:",
        ],
    );
}

#[test]
fn a_pass_keeps_its_spans_but_not_the_passes_inside_it() {
    let mut sketch = Sketch::default();
    let mut parent = None;
    for (kind, name, total_ms, self_ms) in
        [(Kind::Pass, "pipeline", 7, 1), (Kind::Default, "analysis", 6, 2), (Kind::Pass, "dce", 4, 4)]
    {
        let (key, self_ns) = (RowKey::new(kind, name), self_ms * 1_000_000);
        sketch.call(&key, total_ms * 1_000_000).self_ns = self_ns;
        sketch.profile.paths.push(CallPath { parent, key: key.into(), count: 1, self_ns });
        parent = Some(sketch.profile.paths.len() as u32 - 1);
    }
    sketch.call(&RowKey { phase: Phase::Init, ..RowKey::new(Kind::Pass, "dce") }, 500);
    assert_eq!(
        sketch.text("xla-passes"),
        "Total runtime (ms) of HLO passes: 7.0005\nPass name, num runs, time (ms)\n\
         dce, 2, 4.0005\npipeline, 1, 3\n"
    );
    assert_eq!(crate::format::xla::finished_passes(&sketch.profile), 3);
}

#[test]
fn passes_rank_by_upstreams_float_sums() {
    let mut sketch = Sketch::default();
    for (name, duration_ns) in [("a", 300_000), ("b", 100_000), ("b", 200_000)] {
        sketch.call(&RowKey::new(Kind::Pass, name), duration_ns);
    }
    sketch.assert_lines("xla-passes", &["b, 2, 0.3", "a, 1, 0.3"]);
}

#[test]
fn each_variant_and_device_has_the_summary_that_it_would_have_alone() {
    let fill = |sketch: &mut Sketch, variant: &str, device: &str, duration_ns: u64, is_run: bool| {
        let key =
            RowKey { model: "net".into(), variant: variant.into(), device: device.into(), ..op("ADD", 0) };
        sketch.call(&key, duration_ns).run_order = 0;
        if is_run {
            let runs = sketch.profile.runs.entry(key.run_key()).or_default();
            runs.graphs.entry(Some(0)).or_default().step_total.record(2 * duration_ns as i64, sketch.now);
        }
    };
    let (mut together, mut expected) = (Sketch::default(), String::new());
    for (variant, device, duration_ns, name) in [
        ("", "", 1_000, "net"),
        ("decode", "", 20_000, "net [decode]"),
        ("decode", "GPU:0", 300_000, "net [decode] on GPU:0"),
        ("prefill", "", 4_000_000, "net [prefill]"),
    ] {
        let mut alone = Sketch::default();
        fill(&mut alone, "", "", duration_ns, device.is_empty());
        expected += &format!("Model (name: {name}):\n{}", alone.text("tflite"));
        fill(&mut together, variant, device, duration_ns, device.is_empty());
    }
    assert_eq!(together.text("tflite"), expected);
    assert!(together.text("tflite-proto").contains("net [decode] on GPU:0/"));

    together.profile.rows.retain(|key, _| !key.device.is_empty());
    together.assert_lines("tflite", &["Model (name: net [decode] on GPU:0):"]);
}
