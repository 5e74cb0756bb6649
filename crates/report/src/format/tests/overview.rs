//! The table that sets models and variants side by side.

use super::*;
use opmeter_model::{Runs, Tokens, Unsampled};

fn dot(model: &str, variant: &str, index: i64) -> RowKey {
    RowKey { model: model.into(), variant: variant.into(), ..op("dot", 0, index) }
}

/// Ten runs of `ns`, each with one call of the op.
fn ran(profile: &mut Profile, key: RowKey, ns: u64, flops: Option<u64>) -> &mut Runs {
    if let Some(flops) = flops {
        describe_for(profile, &key, flops);
    }
    add(profile, key.clone(), 10, ns / 2, ns / 2);
    add_runs(profile, key.run_key(), 10, ns, ns / 2)
}

/// The title, the headers and the rows, with single spaces.
fn overview(profile: &Profile) -> Vec<String> {
    let report = text(profile);
    assert!(report.lines().all(|line| line.width() <= 120), "{report}");
    let lines = report.lines().skip_while(|line| !line.starts_with("Runs of each"));
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    lines.take_while(|line| !line.is_empty()).map(words).collect()
}

#[test]
fn models_with_no_variants_are_listed_without_empty_columns() {
    let mut profile = Profile::default();
    ran(&mut profile, dot("a", "", 0), 40, None);
    assert_eq!(overview(&profile), [""; 0]);
    ran(&mut profile, dot("", "", 0), 20, None);
    let wanted = [
        "Runs of each model",
        "total runs mean p50 p99 model",
        "400 ns 10 40 ns 40 ns 40 ns a",
        "200 ns 10 20 ns 20 ns 20 ns (unnamed)",
    ];
    assert_eq!(overview(&profile), wanted);
}

#[test]
fn one_network_is_compared_across_runtimes() {
    let mut profile = Profile::default();
    let runs = ran(&mut profile, dot("BertModel (pytorch)", "", 0), 40_000_000, Some(2_000_000_000));
    runs.tokens = Tokens { count: 1280, runs: 10, total_ns: 400_000_000 };
    add(&mut profile, dot("BertModel (pytorch)", "", 1), 10, 1, 1);
    // The FLOPs are exact, though only one of the ops has known bytes.
    let onnx = |index| dot("model (onnxruntime)", "[1,128]", index);
    ran(&mut profile, onnx(0), 20_000_000, Some(2_000_000_000));
    describe_for(&mut profile, &onnx(1), 500_000_000).cost.bytes = Some(8);
    add(&mut profile, onnx(1), 10, 1, 1);
    ran(&mut profile, dot("main_graph (openvino)", "", 0), 10_000_000, None);
    let wanted = [
        "Runs of each model and variant",
        "total runs mean p50 p99 FLOP/run FLOP/s tokens/s model variant",
        "400 ms 10 40.0 ms 40.0 ms 40.0 ms >=2.00 G >=50.0 G 3,200 BertModel (pytorch) (none)",
        "200 ms 10 20.0 ms 20.0 ms 20.0 ms 2.50 G 125 G - model (onnxruntime) [1,128]",
        "100 ms 10 10.0 ms 10.0 ms 10.0 ms - - - main_graph (openvino) (none)",
    ];
    assert_eq!(overview(&profile), wanted);
}

#[test]
fn flops_take_in_devices_and_their_rate_takes_in_unsampled_runs() {
    let (mut profile, model) = (Profile::default(), "long name ".repeat(20));
    let key = dot(&model, "sampled", 0);
    ran(&mut profile, key.clone(), 5_000, Some(8_000));
    let runs = add_runs(&mut profile, key.run_key(), 30, 1_000, 0);
    runs.unsampled = Unsampled { count: 30, total_ns: 30_000 };
    runs.tokens = Tokens { count: 40, runs: 40, total_ns: 80_000 };
    ran(&mut profile, dot(&model, "offloaded", 0), 1_000, Some(3_000));
    add(&mut profile, RowKey { device: "GPU:0".into(), ..dot(&model, "offloaded", 0) }, 10, 100, 100);
    let parts =
        ["Runs of each variant", "40 10 2.00 us", "8.00 k 4.00 G 500,000 long", "3.00 k 3.00 G - long"];
    assert_in_order(&overview(&profile).join(" "), &parts);
}
