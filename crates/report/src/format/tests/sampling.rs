//! Profiles in which a budget measured only some of the runs.

use super::*;
use opmeter_model::{CallPath, Process, Runs, Unsampled};

fn of(variant: &str, key: RowKey) -> RowKey {
    RowKey { variant: variant.into(), ..key }
}

/// Runs of 10 us, with two calls of an op of 4 us and 100 FLOPs.
fn add_variant<'p>(profile: &'p mut Profile, variant: &str, count: u64, sampled: u64) -> &'p mut Runs {
    let key = of(variant, op(variant, 0, 0));
    if sampled > 0 {
        describe_for(profile, &key, 100);
        add(profile, key.clone(), 2 * sampled, 4_000, 4_000);
        let (parent, run) = (Some(profile.paths.len() as u32), of(variant, RowKey::new(Kind::Run, "run")));
        profile.paths.push(CallPath {
            parent: None,
            key: run.into(),
            count: sampled,
            self_ns: 2_000 * sampled,
        });
        profile.paths.push(CallPath {
            parent,
            key: key.clone().into(),
            count: 2 * sampled,
            self_ns: 8_000 * sampled,
        });
    }
    let runs = add_runs(profile, key.run_key(), sampled, 10_000, 8_000);
    (sampled..count).for_each(|_| runs.time.record(10_000, Stamp::default()));
    (0..sampled)
        .for_each(|_| runs.graphs.entry(Some(0)).or_default().step_total.record(8_000, Stamp::default()));
    runs.unsampled = Unsampled { count: count - sampled, total_ns: (count - sampled) * 10_000 };
    runs
}

fn mixed() -> Profile {
    let mut profile = Profile::default();
    for (variant, count, sampled) in [("usual", 1000, 10), ("rare", 50, 50), ("unseen", 70, 0)] {
        add_variant(&mut profile, variant, count, sampled);
    }
    profile
}

fn rendered(profile: &Profile, format: &str) -> String {
    render(profile, format, ViewOptions::default())
}

#[test]
fn shares_and_figures_of_a_run_are_over_the_sampled_runs() {
    let report = plain(&mixed());
    assert_eq!(column(&report["runs"], "count"), json!([50, 70, 1000]));
    assert_eq!(column(&report["runs"], "sampled_count"), json!([50, 0, 10]));
    assert_eq!(column(&report["ops"], "self_share"), json!([0.8, 0.8]));
    let parts = [
        "1,000 10 10.0 us",
        "variant usual",
        "ops were measured in 10 of 1,000 runs (1.0%)",
        "100 us = 80.0 us of self times (80.0%) + 20.0 us unattributed (20.0%)",
        "200 FLOP a run",
        "variant unseen",
        "none of 70 runs, so where their time went is unknown opmeter profile, variant rare",
    ];
    assert_in_order(&text(&mixed()), &parts);
}

#[test]
fn a_rare_variant_that_is_always_measured_does_not_look_dominant() {
    let profile = mixed();
    assert_eq!(column(&plain(&profile)["ops"], "count"), json!([20, 100]));
    assert_in_order(
        &rendered(&profile, "csv"),
        &["run_count,sampled_count", ",usual,,,,0,1000,10, ", ",rare,,,,0,50,50"],
    );
    let parts = [
        "[usual]: run 2000000 [usual]: run;usual #0 8000000",
        "[rare]: run 100000 [rare]: run;rare #0 400000",
        "[unseen]: run (not sampled) 700000",
        "([usual]: ops were measured in 10 of 1,000 runs, and are scaled to all) 0",
    ];
    assert_in_order(&rendered(&profile, "folded"), &parts);
    assert!(
        rendered(&profile, "prometheus")
            .contains("sampled_runs_total{variant=\"usual\",phase=\"steady\"} 10\n")
    );
}

#[test]
fn what_is_in_no_run_is_not_scaled() {
    let mut profile = Profile::default();
    add_variant(&mut profile, "", 100, 10);
    let key = RowKey::new(Kind::Pass, "load");
    add(&mut profile, key.clone(), 1, 7_000, 7_000);
    profile.paths.push(CallPath { parent: None, key: key.into(), count: 1, self_ns: 7_000 });
    let key = RowKey::new(Kind::Pass, "fold");
    add(&mut profile, key.clone(), 10, 1_000, 1_000);
    profile.paths.push(CallPath { parent: Some(0), key: key.into(), count: 10, self_ns: 10_000 });
    assert_in_order(&rendered(&profile, "folded"), &["load 7000 run;fold 100000"]);
    assert_in_order(&rendered(&profile, "xla-passes"), &["fold, 100, 0.1 load, 1, 0.007 Sampled:"]);
}

#[test]
fn upstreams_layouts_are_those_of_the_sampled_runs() {
    let (mut sampled, mut whole) = (Profile::default(), Profile::default());
    add_variant(&mut sampled, "", 1000, 10);
    add_variant(&mut whole, "", 10, 10);
    let note = "ops were measured in 10 of 1000 runs";
    for format in ["tflite", "tflite-csv", "tflite-short"] {
        assert_eq!(rendered(&sampled, format), format!("{}Sampled: {note}\n\n", rendered(&whole, format)));
    }
    let xla = rendered(&sampled, "xla-profile");
    assert!(xla.contains(note));
    assert_eq!(xla.replace(&format!(" ({note})"), ""), rendered(&whole, "xla-profile"));

    for runs in sampled.runs.values_mut().chain(whole.runs.values_mut()) {
        runs.given_total = runs.time.series.clone();
    }
    let tables = |profile| rendered(profile, "tflite").split("Timings").next().unwrap().to_owned();
    assert_eq!(tables(&sampled), tables(&whole));
    assert_in_order(&rendered(&mixed(), "tflite"), &["[unseen]", "count=0", "none of 70 runs"]);
}

#[test]
fn a_high_overhead_points_to_the_option() {
    let mut profile = Profile { overhead_ns: Some(500_000), ..Profile::default() };
    add_variant(&mut profile, "", 1000, 10);
    assert!(!text(&profile).contains("OPMETER_OVERHEAD") && plain(&profile)["warnings"] == json!([]));
    profile.overhead_ns = Some(510_000);
    for format in ["text", "short", "json", "html"] {
        assert_in_order(&rendered(&profile, format), &["give the `overhead` option or OPMETER_OVERHEAD"]);
    }
    profile
        .processes
        .push(Process { host: [("overhead_budget".into(), "20%".into())].into(), ..Process::default() });
    assert_in_order(&text(&profile), &["5.1% of the time", "(OPMETER_OVERHEAD) at 20%"]);
}
