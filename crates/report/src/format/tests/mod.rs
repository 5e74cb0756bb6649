//! Our formats, read back as a user or a parser would read them.

mod bounded_roofline;
mod details_and_open_spans;
mod fate;
mod findings;
mod groups;
mod names;
mod nothing_lost;
mod overview;
mod sampling;
mod slow_runs;
mod tokens;
mod variants_and_devices;
mod workers;

use proptest::prelude::*;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::sample::{self, add, add_runs, describe, describe_for, inner, op, render};
use crate::query::{Grouping, SortKey, ViewOptions};
use opmeter_model::{
    IrSizes, Kind, Name, OpId, OpInfo, Partition, Phase, Profile, RowKey, RunKey, Stamp, Work,
};

fn parsed(profile: &Profile, view: ViewOptions) -> Value {
    serde_json::from_str(&render(profile, "json", view)).unwrap()
}

fn plain(profile: &Profile) -> Value {
    parsed(profile, ViewOptions::default())
}

fn text(profile: &Profile) -> String {
    render(profile, "text", ViewOptions::default())
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

fn row<'v>(rows: &'v Value, op_type: &str) -> &'v Value {
    rows.as_array().unwrap().iter().find(|row| row["type"] == op_type).unwrap()
}

/// Each part must follow the one before it. Runs of white space count as one space.
#[track_caller]
fn assert_in_order(report: &str, parts: &[&str]) {
    let words = report.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rest = words.as_str();
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in\n{report}")).1;
    }
}

#[test]
fn json_has_identity_statistics_and_nulls() {
    let report = plain(&sample::profile());
    let matmul = &report["ops"][0];
    let wanted = json!({"model": "", "kind": "op", "graph": 1, "parent": null, "index": 0, "type": "MATMUL",
        "name": "body/matmul", "count": 40, "total_ns": 40_000, "self_ns": 40_000, "self_share": 0.4,
        "min_ns": 1000, "max_ns": 1000, "p50_ns": 1000, "p99_ns": 1000, "stddev_ns": 0.0, "flops": 2000,
        "bytes": 100, "flops_per_second": 2e9, "flops_per_byte": 20.0, "results": ["f32[1,10]"],
        "category": "gemm"});
    for (key, value) in wanted.as_object().unwrap() {
        assert_eq!(matmul.get(key), Some(value), "{key}");
    }
    let custom = row(&report["ops"], "Custom");
    assert_eq!((&custom["name"], custom.get("flops")), (&json!("Custom"), Some(&Value::Null)));
    assert_eq!((&custom["count"], &custom["failures"]), (&json!(10), &json!({"Invoke": 1})));
    assert_eq!(report["warmup"]["ops"][0]["total_ns"], 90_000);
    assert_eq!(row(&report["ops"], "Convolution (NHWC, F32)")["parent"], 4);
    assert_eq!(report["losses"], json!({"stray_end": 2}));
    assert_eq!(report["overhead_share"], 0.01);
}

#[test]
fn totals_count_loops_and_partitions_once_and_state_their_coverage() {
    let report = plain(&sample::profile());
    let totals = &report["totals"][0];
    assert_eq!(totals["total_flops"], 40 * 2_000 + 10 * (300 + 100));
    assert_eq!((&totals["costed_op_count"], &totals["op_count"]), (&json!(3), &json!(4)));
    assert_eq!(totals["costed_share"], 75.0 / 90.0);
    assert_eq!(totals["lower_bound"], "some ops have no known cost");
    assert_eq!(column(&report["ops"], "in_totals"), json!([true, false, true, false, true]));
}

#[test]
fn a_loop_whose_body_has_no_rows_is_counted_itself() {
    let mut profile = sample::profile();
    profile.rows.remove(&op("MATMUL", 1, 0));
    assert_eq!(plain(&profile)["totals"][0]["total_flops"], 10 * 8_000 + 10 * 400);
}

#[test]
fn costs_follow_calls_whose_shapes_change() {
    let mut profile = Profile::default();
    *add(&mut profile, op("own", 0, 0), 4, 100, 100).work =
        Work { calls: 4, flops: 1_000, bytes: 0, without_bytes: 0, without_flops: 0 };
    add(&mut profile, op("resized", 0, 1), 3, 10, 10).time.record(500, Stamp { time_ns: 9, sequence: 0 });
    describe(&mut profile, 0, OpId::Index(1), 1_000, 8).cost.changed = true;
    let report = plain(&profile);
    let (own, resized) = (row(&report["ops"], "own"), row(&report["ops"], "resized"));
    assert_eq!(
        (&own["flops"], &own["bytes"], &own["lower_bound"]),
        (&json!(250), &Value::Null, &Value::Null)
    );
    assert_eq!((&resized["total_flops"], &resized["flops_per_second"]), (&json!(1_000), &json!(2e9)));
    assert_eq!(resized["lower_bound"], "shapes changed while recording");
}

#[test]
fn the_roofline_needs_peaks_and_is_not_clamped() {
    for format in ["text", "csv", "json"] {
        assert!(
            !render(&sample::profile(), format, ViewOptions::default()).to_lowercase().contains("roofline")
        );
    }
    let report =
        parsed(&sample::with_peaks(), ViewOptions { sort: SortKey::Excess, ..ViewOptions::default() });
    let (matmul, partition) = (row(&report["ops"], "MATMUL"), row(&report["ops"], "Delegate"));
    let near = |value: &Value, wanted: f64| (value.as_f64().unwrap() / wanted - 1.0).abs() < 1e-9;
    assert!(near(&matmul["roofline_share"], 0.5) && near(&matmul["excess_ns"], 20_000.0));
    assert!(near(&partition["roofline_share"], 4.0 / 3.0));
    assert_eq!((&matmul["bound"], &matmul["beats_roofline"]), (&json!("compute"), &json!(false)));
    assert_eq!((&partition["bound"], &partition["beats_roofline"]), (&json!("memory"), &json!(true)));
    assert_eq!(report["ops"][4]["type"], "Custom");
    assert_in_order(
        &text(&sample::with_peaks()),
        &["Roofline", "50.0% compute", "*133.3% memory", "* Beats"],
    );
}

#[test]
fn options_sort_limit_filter_and_group() {
    let profile = sample::profile();
    let types = |view: ViewOptions| column(&parsed(&profile, view)["ops"], "type");
    let all = ViewOptions::default;
    assert_eq!(
        types(ViewOptions { sort: SortKey::TotalTime, limit: Some(2), ..all() }),
        json!(["WHILE", "MATMUL"])
    );
    assert_eq!(types(ViewOptions { sort: SortKey::Name, limit: Some(2), ..all() })[1], "Custom");
    assert_eq!(types(ViewOptions { sort: SortKey::RunOrder, ..all() })[4], "Custom");
    assert_eq!(types(ViewOptions { text: Some("BODY/".into()), ..all() }), json!(["MATMUL"]));
    assert_eq!(types(ViewOptions { graph: Some(1), ..all() }), json!(["MATMUL"]));
    assert_eq!(types(ViewOptions { kinds: 8, ..all() }), json!(["Convolution (NHWC, F32)"]));
    assert_eq!(types(ViewOptions { model: Some("other".into()), ..all() }), json!([]));
    assert_eq!(types(ViewOptions { group: Grouping::Layer, ..all() }), json!(["(no layer)", "body"]));
    let graphs = &parsed(&profile, ViewOptions { group: Grouping::Graph, ..all() })["ops"];
    assert_eq!(column(graphs, "self_ns"), json!([50_000, 40_000]));
    assert_eq!(column(graphs, "total_ns"), json!([90_000, 40_000]));
    assert_eq!(column(graphs, "total_flops"), json!([4_000, 80_000]));
}

#[test]
fn text_leads_with_failures_and_accounts_for_the_run() {
    let parts = [
        "FAILED Custom 0:3: Invoke (1)",
        "runs 10, mean 10.0 us",
        "100 us = 90.0 us of self times (90.0%) + 10.0 us unattributed (10.0%)",
        "at least 8.40 kFLOP",
        "covers 3 of 4 ops and 83.3% of their time",
        "warm-up 95.0 us in 1 run",
        "1.0% of the time",
        "2 stray_end",
        "Ops outside the delegate",
        "0:3 Custom FAILED: Invoke (1)",
        "Delegate 0:4: 30.0 us (30.0%) in 10 calls, mean 3.00 us; replaces 2 ops, 400 FLOP a call",
        "0:4/0 Convolution (NHWC, F32)",
        "2.0% 2.00 us (unattributed)",
        "300 30.0 kB 0:1 conv",
        "body/matmul f32[1,10]",
    ];
    assert_in_order(&text(&sample::profile()), &parts);
    let short = render(&sample::profile(), "short", ViewOptions { limit: Some(1), ..ViewOptions::default() });
    assert_in_order(&short, &["FAILED", "2 stray_end", "40.0%", "50.0% 50.0 us (4 more)"]);
}

#[test]
fn partitions_without_a_span_stay_apart_and_have_no_wall_time() {
    let mut profile = Profile::default();
    for (name, ns) in [("first", 10), ("second", 30)] {
        add(&mut profile, inner("GEMM", Partition::Named(name.into()), 0), 1, ns, ns);
    }
    let report = plain(&profile);
    assert_eq!(column(&report["ops"], "parent"), json!(["second", "first"]));
    assert_eq!(column(&report["partitions"], "total_ns"), json!([null, null]));
    assert_in_order(&text(&profile), &["second in graph 0: no wall time", "30 ns", "first in graph 0"]);
}

#[test]
fn a_compile_shows_sizes_errors_outside_time_and_costly_functions() {
    let mut profile = Profile { outside_passes_ns: Some(1_000), ..Profile::default() };
    let pass = add(&mut profile, RowKey::new(Kind::Pass, "inline"), 2, 1_500, 1_500);
    *pass.sizes = IrSizes { calls: 2, before: 4_000, after: 5_000 };
    pass.failures.insert("too deep".into(), 1);
    for number in 0..20 {
        add(
            &mut profile,
            RowKey::new(Kind::Default, format!("f{number}")),
            1,
            100 + number * 10,
            20 - number,
        );
    }
    let parts =
        ["1.00 us outside any pass", "75.0%", "2,000 2,500 inline FAILED: too deep (1)", "total time", "f19"];
    assert_in_order(&text(&profile), &parts);
}

#[test]
fn a_report_of_several_models_opens_with_their_names_and_places_ops_that_have_no_index() {
    let mut profile = Profile::default();
    let named = RowKey { model: "jit_f".into(), index: None, name: Some("dot.1".into()), ..op("dot", 3, 0) };
    add(&mut profile, named, 1, 50, 50);
    add(&mut profile, RowKey::new(Kind::Default, "Execute"), 1, 70, 70);
    let report = text(&profile);
    assert!(report.starts_with("opmeter profile\n  models    jit_f, (unnamed)\n\n"), "{report}");
    assert_in_order(&report, &["profile of jit_f", "graph 3 dot dot.1", "profile of (unnamed)", "Execute"]);
}

#[test]
fn ops_without_costs_show_their_category() {
    let mut profile = sample::profile();
    profile
        .graphs
        .values_mut()
        .flat_map(|graph| graph.ops.values_mut())
        .for_each(|op| op.cost = Default::default());
    assert_in_order(&text(&profile), &["Op descriptions", "body/matmul gemm f32[1,10]"]);
}

#[test]
fn bounded_times_are_marked() {
    let mut profile = sample::profile();
    profile.rows.get_mut(&op("MATMUL", 1, 0)).unwrap().uncertain_ns = 5_000;
    assert_in_order(&text(&profile), &[">=40.0 us 45.0 us", "only bounds", "<=2.00 G"]);
}

#[test]
fn a_model_that_only_warmed_up_lists_its_warm_up() {
    let mut profile = sample::profile();
    profile.rows.retain(|key, _| key.phase == Phase::WarmUp);
    profile.runs.remove(&RunKey::default());
    assert_in_order(&text(&profile), &["no steady-state run", "90.0 us", "Custom"]);
    assert!(render(&profile, "csv", ViewOptions::default()).contains("\r\nwarmup,,op,0,,3,Custom,"));
    assert_eq!(plain(&profile)["ops"], json!([]));
}

#[test]
fn empty_profiles_and_zero_totals_give_no_nan() {
    let mut zero = Profile { overhead_ns: Some(0), peaks: sample::with_peaks().peaks, ..Profile::default() };
    add(&mut zero, op("a", 0, 0), 1, 0, 0);
    describe(&mut zero, 0, OpId::Index(0), 0, 0);
    zero.runs.entry(RunKey::default()).or_default().time.record(0, Stamp::default());
    for profile in [&Profile::default(), &zero] {
        for format in ["text", "short", "csv", "json"] {
            let report = render(profile, format, ViewOptions::default());
            assert!(!report.is_empty() && !report.contains("NaN") && !report.contains("inf"), "{report}");
        }
    }
    assert_eq!(plain(&zero)["ops"][0]["self_share"], Value::Null);
    assert!(text(&Profile::default()).contains("Nothing was recorded"));
}

#[test]
fn colour_is_the_only_source_of_escapes() {
    let colored = render(&sample::profile(), "text", ViewOptions { color: true, ..ViewOptions::default() });
    let stripped =
        ["0", "1", "2", "31"].iter().fold(colored.clone(), |text, n| text.replace(&format!("\x1b[{n}m"), ""));
    assert_ne!(colored, stripped);
    assert_eq!(stripped, text(&sample::profile()));
}

fn awkward_name() -> impl Strategy<Value = Name> {
    let texts = [
        "=",
        " ",
        ",",
        "\"",
        "\r\n",
        "\x1b[2J",
        "\u{9b}",
        "層",
        "e\u{301}",
        "\u{2764}\u{fe0f}",
        "-",
        "@",
        "W",
    ];
    let mut pieces: Vec<&[u8]> = texts.map(str::as_bytes).to_vec();
    pieces.push(b"\xff");
    let run = (prop::sample::select(pieces), prop_oneof![Just(1), 1..150usize]);
    prop::collection::vec(run.prop_map(|(piece, times)| piece.repeat(times)), 0..4)
        .prop_map(|runs| runs.concat().into())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_names_and_figures_fit_the_page_and_stay_inert(
        name in awkward_name(),
        op_type in awkward_name(),
        figure in prop_oneof![0..1000u64, Just(u64::MAX)],
        group in prop::sample::select(Grouping::ALL.to_vec()),
    ) {
        let mut profile = sample::with_peaks();
        let index = (figure / 2) as i64;
        for (kind, parent) in [(Kind::Op, None), (Kind::Pass, None), (Kind::DelegateOp, Some(Partition::Named(name.clone())))] {
            let key = RowKey { kind, parent, op_type: op_type.clone(), name: Some(name.clone()), ..op("", index, index) };
            let row = add(&mut profile, key, 1, figure, figure);
            (row.uncertain_ns, row.time.series.count) = (figure, figure.max(1));
            *row.sizes = IrSizes { calls: 1, before: figure, after: figure };
            row.failures.insert(name.clone(), figure);
            row.helping_ns = figure / 2;
            *row.workers = opmeter_model::Workers { total_ns: figure, threads: figure };
            let detail = opmeter_model::Detail { count: figure, total_ns: figure, self_ns: figure / 2, is_partial: true };
            row.details.named.insert(name.clone(), detail);
        }
        describe(&mut profile, index, OpId::Index(index), figure, figure).cost.lower_bound = Some(name.clone());
        profile.labels.insert(name.clone(), op_type.clone());
        let view = ViewOptions { group, ..ViewOptions::default() };

        for line in (render(&profile, "text", view.clone()) + &render(&profile, "short", view.clone())).split('\n') {
            prop_assert!(line.width() <= 120 && !line.contains(char::is_control), "{line:?}");
        }
        let report = parsed(&profile, view.clone());
        prop_assert_eq!(&report["passes"][0]["type"], &json!(op_type.to_text()));
        let table = render(&profile, "csv", view);
        let records: Vec<_> = csv::Reader::from_reader(table.as_bytes()).records().map(Result::unwrap).collect();
        prop_assert_eq!(records.len(), report["ops"].as_array().unwrap().len() + 1);
        for cell in records.iter().flatten() {
            prop_assert!(!cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.parse::<f64>().is_ok(), "{cell:?}");
        }
    }
}
