//! What real profiles hold and upstream's examples do not.

use crate::format::sample::{add, describe, op, render};
use crate::query::ViewOptions;
use opmeter_model::{CallPath, GraphKey, Kind, OpId, Profile, RowKey, Stamp};

fn text(profile: &Profile, format: &str) -> String {
    render(profile, format, ViewOptions::default())
}

fn placed(key: RowKey, variant: &str, device: &str) -> RowKey {
    RowKey { variant: variant.into(), device: device.into(), ..key }
}

#[test]
fn each_variant_and_device_has_the_computation_that_it_would_have_alone() {
    let fill = |profile: &mut Profile, key: RowKey, op_ns, run_ns: Option<u64>| {
        if let Some(run_ns) = run_ns {
            profile.runs.entry(key.run_key()).or_default().time.record(run_ns, Stamp::default());
        }
        add(profile, key, 1, op_ns, op_ns);
    };
    let parts = [
        ("decode", "", 2_000, Some(3_000), 10, "graph 0 [decode]"),
        ("decode", "GPU:0", 900, None, 10, "graph 0 [decode] on GPU:0"),
        ("prefill", "", 50_000, Some(70_000), 640, "graph 0 [prefill]"),
    ];
    let (mut together, mut expected) = (Profile::default(), String::new());
    describe(&mut together, 0, OpId::Index(0), 10, 4);
    for (variant, device, op_ns, run_ns, flops, name) in parts {
        let mut alone = Profile::default();
        fill(&mut alone, op("dot", 0, 0), op_ns, run_ns);
        describe(&mut alone, 0, OpId::Index(0), flops, 4);
        expected += &text(&alone, "xla-profile").replace("graph 0", name);

        fill(&mut together, placed(op("dot", 0, 0), variant, device), op_ns, run_ns);
        if variant == "prefill" {
            let (key, graph) = alone.graphs.pop_first().unwrap();
            together.graphs.insert(GraphKey { variant: variant.into(), ..key }, graph);
        }
    }
    assert_eq!(text(&together, "xla-profile"), expected);
}

#[test]
fn a_pass_takes_no_time_from_variants_devices_or_workers() {
    const MS: u64 = 1_000_000;
    let mut profile = Profile::default();
    let (pass, span) =
        (|name: &str| RowKey::new(Kind::Pass, name), |name: &str| RowKey::new(Kind::Default, name));
    for (parent, key, total_ms, self_ms, helping_ms) in [
        (None, pass("pipeline"), 20, 5, 0),
        (Some(0), pass("dce"), 13, 13, 0),
        (Some(0), span("verify"), 2, 2, 0),
        (Some(0), span("function"), 40, 40, 40),
        (Some(0), placed(span("autotune"), "", "GPU:0"), 9, 9, 0),
        (None, placed(pass("dce"), "small", ""), 1, 1, 0),
        (None, placed(pass("dce"), "", "GPU:0"), 4, 4, 0),
    ] {
        add(&mut profile, key.clone(), 1, total_ms * MS, self_ms * MS).helping_ns = helping_ms * MS;
        profile.paths.push(CallPath { parent, key: key.into(), count: 1, self_ns: self_ms * MS });
    }
    let report = |total_ms, rows| {
        format!("Total runtime (ms) of HLO passes: {total_ms}\nPass name, num runs, time (ms)\n{rows}")
    };
    let host = report(21, "dce, 1, 13\npipeline, 1, 7\ndce [small], 1, 1\n");
    assert_eq!(text(&profile, "xla-passes"), host + "Device (name: GPU:0):\n" + &report(4, "dce, 1, 4\n"));
}
