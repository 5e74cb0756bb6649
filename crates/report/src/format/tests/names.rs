//! How rows are named, and how names fit the page.

use super::*;

fn named(ops: &[(i64, &str, &str)]) -> Profile {
    let mut profile = Profile::default();
    for &(index, name, layer) in ops {
        add(&mut profile, op("MatMul", 0, index), 1, 100, 100);
        let info = describe(&mut profile, 0, OpId::Index(index), 8, 8);
        (info.name, info.layer) = (Some(name.into()), Some(layer.into()));
    }
    profile
}

fn at_width(profile: &Profile, width: usize) -> String {
    render(profile, "text", ViewOptions { width: Some(width), ..ViewOptions::default() })
}

#[test]
fn a_page_of_any_width_tells_names_apart_and_the_widest_has_them_whole() {
    let name = |block| format!("{0}/block_{block}/{0}/MatMul", "some/deep/scope".repeat(20));
    let profile = named(&[(0, &name(0), "a"), (1, &name(1), "b")]);
    for width in [60, 80, 120, 200] {
        let report = at_width(&profile, width);
        let widest = report.lines().map(str::len).max().unwrap();
        assert!(widest <= width && widest > width - 20, "{report}");
        assert_in_order(&report, &["Ops", "block_0", "block_1", "Work of", "block_0", "block_1"]);
    }
    assert_in_order(&at_width(&profile, usize::MAX), &["Ops", &name(0), &name(1), "Work of", &name(0)]);
}

#[test]
fn a_fused_op_goes_by_its_layer_unless_it_shares_that() {
    let first = "m/relu/Relu;m/norm/FusedBatchNormV3;m/conv/Conv2D";
    let profile = named(&[
        (0, first, "m/conv"),
        (1, "m/rnn/BiasAdd;m/rnn/MatMul;m/rnn/a", "m/rnn"),
        (2, "m/rnn/BiasAdd;m/rnn/MatMul;m/rnn/b", "m/rnn"),
    ]);
    assert_in_order(&text(&profile), &["Ops", "0:0 MatMul m/conv/..", "m/rnn/a", "m/rnn/b", "Op types"]);
    assert_in_order(&at_width(&profile, 200), &["Ops", first, "Op types"]);
}

#[test]
fn an_index_that_was_drawn_from_a_name_is_only_in_data() {
    let profile = named(&[(906_415_072, "encoder.dense", "encoder.dense")]);
    assert!(!text(&profile).contains("906415072"));
    assert_in_order(
        &text(&profile),
        &["type name", "MatMul encoder.dense", "Work of", "encoder.dense MatMul"],
    );
    assert_eq!(plain(&profile)["ops"][0]["index"], 906_415_072);
}

#[test]
fn a_warning_is_no_label_of_a_series() {
    let mut profile = sample::profile();
    for number in 0..9 {
        profile.labels.insert(format!("litert_warning_{number}").into(), "inner events are off".into());
    }
    profile.labels.insert("service".into(), "ranker".into());
    let metrics = render(&profile, "prometheus", ViewOptions::default());
    assert!(metrics.contains("label_service=\"ranker\"") && !metrics.contains("inner events"), "{metrics}");
}
