//! Variants and devices, each of which has figures of its own.

use super::*;
use opmeter_model::{Peaks, Thread};

fn of(variant: &str, key: RowKey) -> RowKey {
    RowKey { model: "llm".into(), variant: variant.into(), ..key }
}

fn on(device: &str, key: RowKey) -> RowKey {
    RowKey { device: device.into(), ..key }
}

/// `decode` takes the whole model's description, and `prefill` has its own.
fn language_model() -> Profile {
    let mut profile = Profile::default();
    let warm_up = RowKey { phase: Phase::WarmUp, ..of("prefill", op("dot", 0, 0)) };
    for (key, calls, ns) in [
        (of("prefill", op("dot", 0, 0)), 2, 8_000),
        (of("decode", op("dot", 0, 0)), 10, 100),
        (warm_up, 1, 45_000),
    ] {
        add_runs(&mut profile, key.run_key(), calls, 2 * ns, ns);
        add(&mut profile, key, calls, ns, ns);
    }
    describe_for(&mut profile, &of("", op("dot", 0, 0)), 50);
    describe_for(&mut profile, &of("prefill", op("dot", 0, 0)), 6_400);
    profile
}

#[test]
fn each_variant_has_its_own_runs_shares_costs_and_warm_up() {
    let profile = language_model();
    for group in Grouping::ALL {
        let report = parsed(&profile, ViewOptions { group, ..ViewOptions::default() });
        assert_eq!(column(&report["ops"], "variant"), json!(["prefill", "decode"]));
        assert_eq!(column(&report["ops"], "flops"), json!([6_400, 50]));
        assert_eq!(column(&report["ops"], "self_share"), json!([0.5, 0.5]));
    }
    let report = plain(&profile);
    assert_eq!(column(&report["runs"], "variant"), json!(["decode", "prefill"]));
    assert_eq!(column(&report["runs"], "count"), json!([10, 2]));
    assert_eq!(column(&report["totals"], "total_flops"), json!([500, 12_800]));
    assert_eq!(column(&report["warmup"]["runs"], "variant"), json!(["prefill"]));
    let parts = [
        "models llm Runs of each variant",
        "2 16.0 us",
        "10 200 ns",
        "profile of llm, variant prefill runs 2,",
        "6.40 kFLOP a run",
        "warm-up 90.0 us in 1 run",
        "profile of llm, variant decode runs 10,",
        "50 FLOP a run",
    ];
    assert_in_order(&text(&profile), &parts);
    assert_eq!(text(&profile).matches("warm-up").count(), 1);
    assert!(render(&profile, "csv", ViewOptions::default()).ends_with(",decode,,,,0,10,10,\r\n"));
}

#[test]
fn a_variant_that_only_warmed_up_is_listed_and_the_models_set_up_is_told_once() {
    let mut profile = language_model();
    add(&mut profile, RowKey { phase: Phase::WarmUp, ..of("rare", op("dot", 0, 0)) }, 1, 7, 7);
    let load = RowKey { phase: Phase::Init, ..of("", RowKey::new(Kind::Default, "load")) };
    add(&mut profile, load, 1, 300, 300).failures.insert("no file".into(), 1);
    let report = text(&profile);
    let parts =
        ["variant prefill FAILED load in init", "init for all variants, 300 ns", "variant rare: warm-up, as"];
    assert_in_order(&report, &parts);
    assert!(!report.contains("nothing else ran") && report.matches("FAILED").count() == 1, "{report}");
}

#[test]
fn a_variants_partition_is_costed_from_its_own_shapes() {
    let mut profile = Profile::default();
    for variant in ["long", "short"] {
        add(&mut profile, of(variant, op("Delegate", 0, 9)), 1, 100, 100);
    }
    *describe_for(&mut profile, &of("", op("", 0, 9)), 0) =
        OpInfo { replaces: vec![1, 2], ..OpInfo::default() };
    for (variant, index, flops) in [("", 1, 10), ("", 2, 20), ("long", 2, 2_000)] {
        describe_for(&mut profile, &of(variant, op("", 0, index)), flops);
    }
    let report = plain(&profile);
    assert_eq!(column(&report["partitions"], "variant"), json!(["long", "short"]));
    assert_eq!(column(&report["partitions"], "flops"), json!([2_010, 30]));
}

/// Two runs of 5 ms, in each of which op 0 is launched in 10 us and takes 8 ms on a GPU.
fn offloaded() -> Profile {
    let mut profile = Profile { overhead_ns: Some(100_000), ..Profile::default() };
    add_runs(&mut profile, RunKey::default(), 2, 5_000_000, 4_010_000);
    add(&mut profile, op("launch", 0, 0), 2, 10_000, 10_000);
    add(&mut profile, op("cpu_op", 0, 1), 2, 4_000_000, 4_000_000);
    add(&mut profile, on("GPU:0", op("gemm", 0, 0)), 2, 6_000_000, 6_000_000);
    add(&mut profile, on("GPU:0", op("reduce", 0, 0)), 2, 2_000_000, 2_000_000);
    add(&mut profile, on("GPU:0", RowKey::new(Kind::Default, "copy")), 2, 2_000_000, 2_000_000);
    describe_for(&mut profile, &op("", 0, 0), 8_000_000);
    describe_for(&mut profile, &op("", 0, 1), 4_000);
    profile
}

#[test]
fn a_device_has_its_own_denominator_and_leaves_the_host_as_it_was() {
    let (profile, mut host_alone) = (offloaded(), offloaded());
    host_alone.rows.retain(|key, _| key.device.is_empty());
    let (report, alone) = (plain(&profile), plain(&host_alone));
    assert_eq!(row(&report["ops"], "cpu_op"), row(&alone["ops"], "cpu_op"));
    assert_eq!((&report["runs"], &report["overhead_share"]), (&alone["runs"], &json!(0.01)));
    assert_eq!(column(&report["totals"], "device"), json!(["", "GPU:0"]));
    assert_eq!(column(&report["totals"], "ops_self_ns"), json!([8_020_000, 16_000_000]));
    assert_eq!(column(&report["ops"], "self_share"), json!([0.6, 0.8, 0.2, 0.002]));
    assert_eq!(report["spans"][0]["self_share"], 0.2);
    let layers = parsed(&profile, ViewOptions { group: Grouping::Layer, ..ViewOptions::default() });
    assert_eq!(column(&layers["ops"], "device"), json!(["GPU:0", ""]));
    let parts =
        ["device GPU:0: busy for 20.0 ms, 10.0 ms a run", "80.0%", "Device GPU:0", "Ops on GPU:0", "60.0%"];
    for format in ["text", "short"] {
        assert_in_order(&render(&profile, format, ViewOptions::default()), &parts);
    }
    assert!(!text(&profile).contains("outside runs"));
}

#[test]
fn an_offloaded_ops_cost_counts_once_against_the_time_of_its_kernels() {
    let peaks = Peaks { flops: Some(1e7), ..Peaks::default() };
    let report = plain(&Profile { peaks, ..offloaded() });
    assert_eq!(column(&report["ops"], "type"), json!(["gemm", "cpu_op", "reduce", "launch"]));
    assert_eq!(column(&report["ops"], "flops_per_second"), json!([1e9, 1e6, null, null]));
    assert_eq!(column(&report["ops"], "beats_roofline"), json!([null, false, null, null]));
    assert_eq!(column(&report["totals"], "total_flops"), json!([8_000, 16_000_000]));
    assert_eq!(column(&report["totals"], "lower_bound"), json!([null, null]));
}

#[test]
fn an_op_that_some_runs_keep_on_the_host_is_costed_in_both_places() {
    let mut profile = Profile::default();
    add_runs(&mut profile, RunKey::default(), 5, 100, 10);
    add(&mut profile, op("dot", 0, 0), 2, 25, 25);
    add(&mut profile, on("NPU", op("dot", 0, 0)), 3, 5, 5);
    describe_for(&mut profile, &op("", 0, 0), 7);
    assert_eq!(column(&plain(&profile)["totals"], "total_flops"), json!([14, 21]));
}

#[test]
fn thousands_of_tracks_are_all_in_json_and_a_few_in_text() {
    let mut profile = offloaded();
    let track = |id| Thread { id, name: format!("queue {id}").into(), is_track: true, ..Thread::default() };
    profile.threads = (1..=3_000).map(track).collect();
    profile.threads[0].device = "GPU:0".into();
    let threads = &plain(&profile)["threads"];
    assert_eq!((&threads[0]["device"], &threads[2_999]["is_track"]), (&json!("GPU:0"), &json!(true)));
    assert_in_order(&text(&profile), &["Threads and tracks", "track on GPU:0 queue 1", "(2,985 more)"]);
}
