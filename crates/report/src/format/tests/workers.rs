//! Work that was handed to other threads.

use super::*;
use opmeter_model::Workers;

fn shares(report: &Value) -> Vec<f64> {
    let rows = ["ops", "spans", "passes"].into_iter().flat_map(|section| report[section].as_array().unwrap());
    rows.map(|row| row["self_share"].as_f64().unwrap()).collect()
}

#[test]
fn a_pooled_op_and_its_helper_share_the_wall_time_once() {
    let mut profile = Profile::default();
    add_runs(&mut profile, RunKey::default(), 1, 10_000, 10_000);
    *add(&mut profile, op("dot", 0, 0), 1, 10_000, 5_000).workers = Workers { total_ns: 15_000, threads: 3 };
    add(&mut profile, RowKey::new(Kind::Default, "shard"), 4, 5_000, 5_000).helping_ns = 15_000;
    let report = plain(&profile);
    assert_eq!(shares(&report), [0.5, 0.5]);
    assert_eq!(
        (&report["ops"][0]["worker_ns"], &report["ops"][0]["worker_threads"]),
        (&json!(15_000), &json!(3))
    );
    assert_eq!(report["spans"][0].get("worker_ns"), Some(&Value::Null));
    let parts = [
        "total workers",
        "5.00 us 10.0 us 15.0 us",
        "helping",
        "Thread pools",
        "15.0 us 10.0 us 1.50 3 50.0% dot",
    ];
    assert_in_order(&text(&profile), &parts);
    assert!(!text(&profile).contains("outside runs"));
}

#[test]
fn a_helper_with_its_ops_index_does_not_repeat_the_ops_cost() {
    let mut profile = Profile::default();
    *add(&mut profile, op("dot", 0, 0), 1, 100, 100).workers = Workers { total_ns: 360, threads: 4 };
    add(&mut profile, op("dot_tile", 0, 0), 4, 90, 90).helping_ns = 360;
    describe_for(&mut profile, &op("", 0, 0), 1_000);
    let totals = &plain(&profile)["totals"][0];
    assert_eq!((&totals["total_flops"], &totals["flops_per_second"]), (&json!(1_000), &json!(1e10)));
}

#[test]
fn workers_that_outlast_their_parent_get_no_use_over_100_percent() {
    let mut profile = Profile::default();
    *add(&mut profile, op("spawn", 0, 0), 1, 10, 10).workers = Workers { total_ns: 500, threads: 1 };
    assert_in_order(&text(&profile), &["Thread pools", "500 ns 10 ns 50.0 1 spawn"]);
}

/// A run of 1 us, whose ops and spans are all on `threads` workers.
fn handed_off(threads: u64) -> Profile {
    let mut profile = Profile::default();
    add_runs(&mut profile, RunKey::default(), 1, 1_000, 0).workers =
        Workers { total_ns: threads * 800, threads };
    add(&mut profile, op("dot", 0, 0), threads, 600, 600);
    add(&mut profile, RowKey::new(Kind::Default, "pack"), threads, 200, 200);
    profile
}

#[test]
fn the_workers_of_a_run_do_its_own_work() {
    let (one, four) = (handed_off(1), handed_off(4));
    assert_eq!((shares(&plain(&one)), shares(&plain(&four))), (vec![0.6, 0.2], vec![0.75, 0.25]));
    assert_eq!(plain(&four)["runs"][0]["worker_ns"], 3_200);
    assert_in_order(&text(&one), &["left to workers", "800 ns of the runs' work was done on 1 other thread"]);
    assert_in_order(&text(&four), &["4 other threads, with 3.20 busy", "shares are of 3.20 us"]);
    for report in [text(&one), text(&four)] {
        assert!(!report.contains("unattributed") && !report.contains("outside runs"), "{report}");
    }
}
