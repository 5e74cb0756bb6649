//! What a host gave is used, or the report says why not.

use super::*;
use opmeter_model::TelemetryKey;

/// Op 0 of a model, variant and graph.
type Place = (&'static str, &'static str, Option<i64>);

fn profile_of(described: &[Place], ran: &[Place]) -> Profile {
    let key = |&(model, variant, graph): &Place| RowKey {
        model: model.into(),
        variant: variant.into(),
        graph,
        ..op("dot", 0, 0)
    };
    let mut profile = Profile::default();
    for place in described {
        describe_for(&mut profile, &key(place), 1);
    }
    for place in ran {
        add(&mut profile, key(place), 1, 10, 10);
    }
    profile
}

#[test]
fn a_description_that_misses_its_ops_gets_a_warning_with_both_names() {
    let cases: [(Place, Place, &str, &str); 6] = [
        (("", "", Some(0)), ("net", "", Some(0)), "no model", "model \"net\""),
        (("nte", "", Some(0)), ("net", "a", Some(0)), "model \"nte\"", "model \"net\""),
        (("net", "", Some(0)), ("", "", Some(0)), "model \"net\"", "no model. Record the ops inside a run"),
        (("net", "Decode", Some(0)), ("net", "decode", Some(0)), "variant \"Decode\"", "variant \"decode\""),
        (("net", "decode", Some(0)), ("net", "", Some(0)), "variant \"decode\"", "no variant"),
        (("net", "", Some(0)), ("net", "", None), "graph 0", "no graph"),
    ];
    for (described, ran, given, wanted) in cases {
        let mut profile = profile_of(&[described], &[ran]);
        // A span outside any run does not make the unnamed model one that ran.
        add(&mut profile, RowKey::new(Kind::Default, "main"), 1, 1, 1);
        for format in ["text", "short"] {
            let view = ViewOptions { model: Some(ran.0.into()), ..ViewOptions::default() };
            assert_in_order(&render(&profile, format, view), &["WARNING", given, wanted]);
        }
        assert_eq!(column(&plain(&profile)["warnings"], "key"), json!(["unmatched_description"]));
    }
}

#[test]
fn a_graph_that_merely_has_not_run_gets_none() {
    let (a, b) = (("a", "", Some(0)), ("b", "", Some(0)));
    let (prefill, decode) = (("a", "prefill", Some(0)), ("a", "decode", Some(0)));
    let cases: [(&[Place], &[Place]); 8] = [
        (&[a], &[]),
        (&[a, b], &[a]),
        (&[a], &[a, b]),
        (&[("a", "", Some(1))], &[a]),
        (&[("a", "", Some(1)), b], &[a]),
        (&[a], &[prefill]),
        (&[prefill, decode], &[prefill]),
        (&[prefill], &[prefill, decode]),
    ];
    for (described, ran) in cases {
        assert_eq!(plain(&profile_of(described, ran))["warnings"], json!([]), "{described:?} {ran:?}");
    }
    let mut other_type = profile_of(&[b], &[a]);
    describe_for(&mut other_type, &RowKey { model: "b".into(), ..op("", 0, 0) }, 1).op_type =
        Some("conv".into());
    assert_eq!(plain(&other_type)["warnings"], json!([]));
}

#[test]
fn flops_and_bytes_are_used_without_each_other() {
    let mut profile = Profile::default();
    for (index, (name, flops, bytes, without_flops, without_bytes)) in (0..).zip([
        ("flops", 4_000, 0, 0, 4),
        ("bytes", 0, 80, 4, 0),
        ("mixed", 4_000, 20, 0, 3),
        ("described", 0, 80, 4, 0),
    ]) {
        *add(&mut profile, op(name, 0, index), 4, 10, 10).work =
            Work { calls: 4, flops, bytes, without_flops, without_bytes };
    }
    describe(&mut profile, 0, OpId::Index(3), 7, 999);
    *add(&mut profile, RowKey::new(Kind::Default, "copy"), 1, 10, 10).work =
        Work { calls: 1, bytes: 123, without_flops: 1, ..Work::default() };
    let ops = &plain(&profile)["ops"];
    assert_eq!(column(ops, "flops"), json!([1_000, null, 1_000, 7]));
    assert_eq!(column(ops, "bytes"), json!([null, 20, 20, 20]));
    assert_eq!(column(ops, "flops_per_byte"), json!([null, null, null, 0.35]));
    assert_eq!(column(ops, "lower_bound"), json!([null, null, "some calls gave no cost", null]));
    assert_in_order(&text(&profile), &["Work of one call", "123 B", "copy"]);
}

#[test]
fn a_delegates_status_is_placed_at_its_own_op() {
    let mut profile = Profile::default();
    add(&mut profile, op("innocent", 0, 1), 1, 10, 10);
    add(&mut profile, inner("gemv", Partition::Index(5), 1), 1, 10, 10).failures.insert("npu".into(), 1);
    let status = TelemetryKey {
        model: Name::default(),
        name: "npu".into(),
        source: 2,
        code: 42,
        graph: Some(0),
        op: Some(1),
    };
    profile.telemetry.insert(status, 1);
    assert_in_order(&text(&profile), &["status npu at op 0:5/1", "Telemetry", "0:5/1 npu"]);
}

/// 100 calls of a partition of 5 us, whose operators were timed in whole microseconds.
fn coarse() -> Profile {
    let mut profile = Profile { peaks: sample::with_peaks().peaks, ..Profile::default() };
    add_runs(&mut profile, RunKey::default(), 100, 5_000, 5_000);
    add(&mut profile, op("Delegate", 0, 9), 100, 5_000, 2_000);
    for (name, index, ns) in [("Add", 0, 0), ("Gemm", 1, 3_000)] {
        let key = inner(name, Partition::Index(9), index);
        describe_for(&mut profile, &key, 600);
        add(&mut profile, key, 100, ns, ns).uncertain_ns = 100_000;
    }
    profile
}

#[test]
fn an_operator_too_fast_for_its_clock_is_a_bound_everywhere() {
    let report = text(&coarse());
    let parts = [
        "at 240 MFLOP/s to 400 MFLOP/s",
        "reach 6.0% to 10.0% of it",
        "Delegate 0:9: 500 us (100.0%)",
        ">=60.0% >=300 us 400 us 100 >=3.00 us >=3.00 us >=3.00 us 0:9/1 Gemm",
        "<20.0% <100 us 100 us 100 <1 us <1 us <1 us 0:9/0 Add",
        "<=40.0% <=200 us (unattributed)",
        "600 <=200 M 0:9/1",
        "600 >600 M 0:9/0",
        "<1 us 150 ns >15.0% 0:9/0 Add",
    ];
    assert_in_order(&report, &parts);
    let short = render(&coarse(), "short", ViewOptions { limit: Some(2), ..ViewOptions::default() });
    assert_in_order(&short, &["<=40.0% <=200 us", "<20.0% <100 us (1 more)"]);
    assert!(!report.contains("Beats") && !short.contains(" 0 ns  "), "{report}{short}");

    let report = plain(&coarse());
    assert_eq!(
        (&report["totals"][0]["rates_are_bounds"], &report["partitions"][0]["inner_uncertain_ns"]),
        (&json!(true), &json!(200_000))
    );
    assert_eq!(row(&report["ops"], "Add")["beats_roofline"], false);
    assert_eq!(plain(&sample::profile())["totals"][0]["rates_are_bounds"], false);
}

#[test]
fn a_partition_that_reports_nothing_is_opaque() {
    let mut profile = sample::profile();
    add(&mut profile, op("Npu", 0, 7), 1, 10, 10);
    describe_for(&mut profile, &op("", 0, 7), 1).attributes.insert("opaque".into(), "true".into());
    assert_eq!(column(&plain(&profile)["partitions"], "opaque"), json!([false, true]));
    assert_in_order(&text(&profile), &["Npu 0:7: 10 ns", "; opaque"]);
    assert_eq!(text(&profile).matches("opaque").count(), 1);
}
