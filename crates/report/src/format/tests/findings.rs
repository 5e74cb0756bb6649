//! Each finding where it must appear, and where it must not.

use super::*;
use opmeter_model::{Peaks, Workers};

const US: u64 = 1_000;

fn found(profile: &Profile, key: &str) -> Option<String> {
    let report = plain(profile);
    let finding = report["findings"].as_array().unwrap().iter().find(|finding| finding["key"] == key)?;
    let message = finding["message"].as_str().unwrap();
    assert_in_order(&text(profile), &["opmeter profile", message, "runs "]);
    Some(message.into())
}

/// Runs of ops, each with its type, its layer and its time in microseconds.
fn model(runs: u64, ops: &[(&str, &str, u64)]) -> Profile {
    let mut profile = Profile::default();
    for (&(op_type, layer, us), index) in ops.iter().zip(0..) {
        add(&mut profile, op(op_type, 0, index), runs, us * US, us * US);
        describe(&mut profile, 0, OpId::Index(index), 1_000, 0).layer =
            (!layer.is_empty()).then(|| layer.into());
    }
    let run_ns = ops.iter().map(|op| op.2 * US).sum();
    add_runs(&mut profile, RunKey::default(), runs, run_ns, run_ns);
    profile
}

/// Adds a run in which the ops took these times.
fn add_run(profile: &mut Profile, times_us: &[u64]) {
    let at = Stamp { time_ns: 1_000, sequence: 0 };
    for (row, us) in profile.rows.values_mut().zip(times_us) {
        row.time.record(us * US, at);
        row.self_ns += us * US;
    }
    let run_ns = times_us.iter().sum::<u64>() * US;
    add_runs(profile, RunKey::default(), 1, run_ns, run_ns);
}

#[test]
fn layers_lead_only_if_they_stand_out() {
    let layers = |times: [u64; 4]| {
        model(
            10,
            &[
                ("A", "stem", times[0]),
                ("B", "neck", times[1]),
                ("C", "body", times[2]),
                ("D", "head", times[3]),
            ],
        )
    };
    assert_eq!(
        found(&layers([10, 10, 70, 10]), "top_layers").unwrap(),
        "1 of 4 layers holds 70.0% of the time (70.0 us a run): body."
    );
    assert_eq!(
        found(&layers([40, 5, 45, 10]), "top_layers").unwrap(),
        "2 of 4 layers hold 85.0% of the time (85.0 us a run): body 45.0%, stem 40.0%."
    );
    assert_eq!(plain(&layers([26, 24, 27, 23]))["findings"], json!([]));
    let mostly_unnamed = model(10, &[("A", "stem", 20), ("B", "neck", 1), ("C", "", 79)]);
    assert_eq!(found(&mostly_unnamed, "top_layers"), None);
}

#[test]
fn rows_lead_where_layers_say_nothing() {
    let ops = |layer| model(10, &[("A", layer, 80), ("B", "neck", 10), ("C", "head", 10)]);
    assert_eq!(
        found(&ops(""), "top_rows").unwrap(),
        "1 of 3 ops holds 80.0% of the time (80.0 us a run): A 0:0."
    );
    assert_eq!(found(&ops("stem"), "top_rows"), None);
    let mut compile = Profile::default();
    for (name, ns) in [("inline", 900), ("dce", 50), ("cse", 50)] {
        add(&mut compile, RowKey::new(Kind::Pass, name), 1, ns, ns);
    }
    assert_eq!(
        plain(&compile)["findings"][0]["message"],
        "1 of 3 passes holds 90.0% of the time (900 ns): inline."
    );
}

#[test]
fn numbered_blocks_are_summed_by_part() {
    let blocks = |names: [&str; 4]| {
        model(
            10,
            &[
                ("A", names[0], 10),
                ("B", names[1], 35),
                ("C", names[2], 20),
                ("D", names[3], 25),
                ("E", "head", 10),
            ],
        )
    };
    assert_eq!(
        found(&blocks(["blk.0.attn.q", "blk.0.ffn", "blk.1.attn.k", "blk.1.ffn"]), "blocks").unwrap(),
        "2 blocks (blk.#) hold 90.0% of the time (90.0 us a run): ffn 60.0%, attn 30.0%."
    );
    let keras =
        ["net_1/block_0/mha", "net_1/block_0/dense_1", "net_1/block_1/mha_1", "net_1/block_1/dense_2"];
    assert!(found(&blocks(keras), "blocks").unwrap().ends_with("dense 60.0%, mha 30.0%."));
    assert_eq!(found(&blocks(["net/conv_1", "net/conv_2", "net/conv_3", "net/conv_4"]), "blocks"), None);
    assert_eq!(found(&blocks(["net_1/a", "net_1/b", "net_1/c", "net_1/d"]), "blocks"), None);
}

#[test]
fn a_type_leads_if_its_ops_hold_most_of_the_time() {
    let ops = |rest| model(10, &[("CONV", "", 30), ("CONV", "", 30), ("ADD", "", rest)]);
    assert_eq!(
        found(&ops(40), "top_type").unwrap(),
        "2 ops of the type CONV hold 60.0% of the time (60.0 us a run)."
    );
    assert_eq!(found(&ops(70), "top_type"), None);
}

#[test]
fn what_a_delegate_left_is_named_with_its_cost() {
    let mut profile = sample::profile();
    assert_eq!(
        found(&profile, "outside_delegate").unwrap(),
        "3 ops ran outside the delegate's 1 partition, for 60.0% of the time (6.00 us a run): \
         MATMUL 40.0%, Custom 15.0%, WHILE 5.0%."
    );
    profile.rows.retain(|key, _| key.parent.is_some() || key.index == Some(4));
    assert_eq!(found(&profile, "outside_delegate"), None);
    assert_eq!(found(&model(10, &[("A", "", 1), ("B", "", 1)]), "outside_delegate"), None);
}

#[test]
fn an_op_is_far_from_its_optimum_only_with_peaks_and_a_whole_cost() {
    let mut profile = model(10, &[("A", "", 30), ("B", "", 70)]);
    assert_eq!(found(&profile, "above_optimum"), None);
    profile.peaks = Peaks { flops: Some(1e9), ..Peaks::default() };
    describe(&mut profile, 0, OpId::Index(1), 60_000, 0);
    assert_eq!(
        found(&profile, "above_optimum").unwrap(),
        "A 0:0 is furthest above its optimum: a call takes 30.0 us where 1.00 us would do, \
         which loses 29.0% of the time (29.0 us a run)."
    );
    describe(&mut profile, 0, OpId::Index(0), 1_000, 0).cost.lower_bound = Some("a custom call".into());
    assert_eq!(found(&profile, "above_optimum"), None);
    describe(&mut profile, 0, OpId::Index(0), 25_000, 0);
    assert_eq!(found(&profile, "above_optimum"), None);
}

#[test]
fn a_pool_idles_if_most_of_its_threads_do() {
    let pooled = |worker_us: u64, threads| {
        let mut profile = model(10, &[("dot", "", 100)]);
        *profile.rows.values_mut().next().unwrap().workers =
            Workers { total_ns: 10 * worker_us * US, threads };
        found(&profile, "idle_pool")
    };
    assert_eq!(
        pooled(120, 4).unwrap(),
        "1.20 of the 4 threads that work for dot 0:0 are busy on average (30.0%), so that pool idles for much of 1.00 ms."
    );
    assert_eq!(pooled(380, 4), None);
    // Four new threads for each call.
    assert_eq!(pooled(380, 40), None);
}

fn calm() -> Profile {
    model(19, &[("CONV", "stem", 80), ("ADD", "neck", 19), ("SOFTMAX", "head", 1)])
}

#[test]
fn a_stall_is_told_first_and_fools_no_other_finding() {
    let mut profile = calm();
    add_run(&mut profile, &[80, 19, 8_001]);
    assert_eq!(plain(&profile)["findings"][0]["key"], "stalls");
    let parts =
        ["Stalls distort the shares: 80.0% of the time is in 1 call", "SOFTMAX 0:2 has 80.2%, but 1.0% by"];
    assert_in_order(&found(&profile, "stalls").unwrap(), &parts);
    assert_in_order(
        &found(&profile, "top_layers").unwrap(),
        &["By medians, 1 of 3 layers holds 80.0%", "stem"],
    );
    let short = render(&profile, "short", ViewOptions::default());
    assert!(short.contains("STALLS") && !short.contains("finding"), "{short}");
}

#[test]
fn medians_that_hold_stalls_are_doubted() {
    let mut profile = calm();
    add_run(&mut profile, &[80, 19, 8_001]);
    assert!(found(&profile, "stalls").unwrap().ends_with("Rank by medians (--sort p50)."));
    add_run(&mut profile, &[5, 19, 1]);
    assert_in_order(&found(&profile, "stalls").unwrap(), &["Even the medians are 4.0", "measure again"]);
}

#[test]
fn slow_calls_that_have_another_cause_or_move_nothing_are_no_stalls() {
    let after = |times_us: &[u64], change: fn(&mut Profile)| {
        let mut profile = calm();
        add_run(&mut profile, times_us);
        change(&mut profile);
        found(&profile, "stalls")
    };
    assert_eq!(after(&[80, 19, 100], |_| ()), None);
    assert_eq!(after(&[8_000, 1_900, 100], |_| ()), None);
    let resized = |profile: &mut Profile| describe(profile, 0, OpId::Index(2), 1, 1).cost.changed = true;
    assert_eq!(after(&[80, 19, 8_001], resized), None);
    // One long call in every run, among many short ones.
    let mut profile = calm();
    add(&mut profile, op("loop", 0, 3), 19 * 50, US, US);
    add(&mut profile, op("loop", 0, 3), 19, 900 * US, 900 * US);
    assert_eq!(found(&profile, "stalls"), None);
}

#[test]
fn each_phase_and_variant_has_its_own_whatever_the_filters() {
    let mut profile = Profile::default();
    for (variant, phase, slow) in
        [("prefill", Phase::Steady, 0), ("decode", Phase::Steady, 1), ("decode", Phase::WarmUp, 2)]
    {
        let (model, variant) = (Name::from("net"), Name::from(variant));
        for index in 0..3 {
            let key = RowKey {
                model: model.clone(),
                variant: variant.clone(),
                phase,
                ..op(&format!("T{index}"), 0, index)
            };
            let ns = if index == slow { 80 } else { 10 };
            add(&mut profile, key, 1, ns, ns);
        }
        add_runs(&mut profile, RunKey { model, variant, phase }, 1, 100, 100);
    }
    let report = parsed(
        &profile,
        ViewOptions { text: Some("T0".into()), group: Grouping::Type, ..ViewOptions::default() },
    );
    assert_eq!(column(&report["findings"], "variant"), json!(["decode", "prefill"]));
    let message = "1 of 3 ops holds 80.0% of the time (80 ns a run): T2 0:2.";
    let wanted = json!([{"model": "net", "variant": "decode", "key": "top_rows", "message": message}]);
    assert_eq!((&report["warmup"]["findings"], &report["init"]["findings"]), (&wanted, &json!([])));
    assert_in_order(
        &text(&profile),
        &["in decode finding", "T1 0:1.", "in prefill finding", "T0 0:0.", "Runs of each"],
    );
}
