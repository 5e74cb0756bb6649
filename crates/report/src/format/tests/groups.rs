//! The work and the time of groups, and rankings by the median.

use super::*;

/// Ten runs of a partition. Its operators are tied to the first three of these ops, or to all four.
fn delegated(tied: usize) -> Profile {
    let nodes = [("blk.0.attn", 500), ("blk.0.ffn", 900), ("blk.1.attn", 500), ("blk.1.attn", 7)];
    let mut profile = Profile::default();
    add(&mut profile, op("Delegate", 0, 9), 10, 4_100, 100);
    *describe(&mut profile, 0, OpId::Index(9), 0, 0) =
        OpInfo { replaces: vec![0, 1, 2, 3], ..OpInfo::default() };
    for ((layer, flops), index) in nodes.into_iter().zip(0..) {
        let node = describe(&mut profile, 0, OpId::Index(index), flops, 8);
        (node.layer, node.op_type) = (Some(layer.into()), Some("FULLY_CONNECTED".into()));
        let operator = OpInfo { op_type: None, replaces: vec![index], ..node.clone() };
        add(
            &mut profile,
            inner(if index < 3 { "GEMM" } else { "Add" }, Partition::Index(9), index),
            10,
            1_000,
            1_000,
        );
        if (index as usize) < tied {
            *describe(&mut profile, 0, OpId::Inner { partition: 9, index }, 0, 0) = operator;
        }
    }
    add(&mut profile, op("CUSTOM", 0, 5), 10, 900, 900);
    describe(&mut profile, 0, OpId::Index(5), 3, 8).layer = Some("blk.0.attn".into());
    add_runs(&mut profile, RunKey::default(), 10, 5_000, 5_000);
    profile
}

fn rolled_up(layers: &str) -> ViewOptions {
    let layers = Some(layers.parse().unwrap());
    ViewOptions { group: Grouping::Layer, layers, sort: SortKey::Name, ..ViewOptions::default() }
}

#[test]
fn a_layer_has_the_work_of_its_operators_and_layers_add_up_to_the_total() {
    let report = parsed(&delegated(4), rolled_up("attn,ffn"));
    assert_eq!(column(&report["ops"], "name"), json!(["(other)", "attn", "ffn"]));
    assert_eq!(column(&report["ops"], "total_flops"), json!([0, 10_100, 9_000]));
    assert_eq!(column(&report["ops"], "lower_bound"), json!([null, null, null]));
    assert_eq!(report["totals"][0]["total_flops"], 19_100);
    let parts =
        ["per run", "78.0% 39.0 us 3.90 us 3.90 us 40 4 attn", "Work of one run", "1.01 k 32 B", "attn"];
    assert_in_order(&render(&delegated(4), "text", rolled_up("attn,ffn")), &parts);
}

#[test]
fn a_layer_with_an_op_that_has_no_row_is_a_bound() {
    let report = parsed(&delegated(3), rolled_up("2"));
    assert_eq!(column(&report["ops"], "name"), json!(["(no layer)", "blk.0", "blk.1"]));
    assert_eq!(column(&report["ops"], "total_flops"), json!([70, 14_030, 5_000]));
    assert_eq!(column(&report["ops"], "uncertain_ns"), json!([0, 0, 11_000]));
    let bounds = column(&report["ops"], "lower_bound");
    assert!(bounds[1].is_null() && bounds[2].as_str().unwrap().contains("inside a delegate"), "{bounds}");

    let mut opaque = delegated(0);
    opaque.rows.retain(|key, _| key.parent.is_none());
    let attention = &parsed(&opaque, rolled_up("attn"))["ops"][1];
    assert!(attention["total_flops"] == 30 && attention["lower_bound"].is_string(), "{attention}");
}

#[test]
fn a_type_has_the_work_of_its_operators_but_totals_take_it_once() {
    let view = |text: Option<&str>, group| ViewOptions {
        group,
        text: text.map(Into::into),
        ..ViewOptions::default()
    };
    let types = &parsed(&delegated(4), view(None, Grouping::Type))["ops"];
    let figures = |name| (row(types, name)["total_flops"].clone(), row(types, name)["in_totals"].clone());
    assert_eq!(figures("GEMM"), (json!(19_000), json!(false)));
    assert_eq!(figures("Delegate"), (json!(19_070), json!(true)));
    let graphs = |text| parsed(&delegated(4), view(text, Grouping::Graph))["ops"][0]["total_flops"].clone();
    assert_eq!((graphs(None), graphs(Some("ffn"))), (json!(19_100), json!(9_000)));
}

#[test]
fn an_operator_names_the_op_that_it_replaced() {
    let profile = delegated(3);
    let ops = &plain(&profile)["ops"];
    assert_eq!(row(ops, "GEMM")["replaces"], json!([{"index": 0, "type": "FULLY_CONNECTED"}]));
    assert_eq!(row(ops, "Add")["replaces"], json!([]));
    assert_in_order(&text(&profile), &["replaces", "0:9/0 GEMM FULLY_CONNECTED", "0:9/3 Add 2.0%"]);
}

#[test]
fn the_median_ranks_rows_and_groups_whatever_stalled() {
    let mut profile = Profile::default();
    let ops = [("a", 10, 100), ("a", 10, 1), ("a", 10, 2), ("b", 10, 40), ("c", 9, 3), ("c", 1, 90_000)];
    for ((layer, calls, ns), index) in ops.into_iter().zip([0, 1, 2, 3, 4, 4]) {
        add(&mut profile, op("T", 0, index), calls, ns, ns);
        describe(&mut profile, 0, OpId::Index(index), 1, 1).layer = Some(layer.into());
    }
    let ranked = |group, key| {
        column(
            &parsed(&profile, ViewOptions { group, sort: SortKey::P50, ..ViewOptions::default() })["ops"],
            key,
        )
    };
    assert_eq!(ranked(Grouping::Op, "index"), json!([0, 3, 4, 2, 1]));
    assert_eq!(ranked(Grouping::Layer, "name"), json!(["a", "b", "c"]));
    assert_in_order(&text(&profile), &["mean p50 p99", "9.00 us 3 ns"]);
}
