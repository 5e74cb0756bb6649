//! Cycle counters, from the cost crate into a profile and out in XLA's layout.

use opmeter_cost::ingest::{Layout, add_counters, cycles, peaks, set_graph_cycles};
use opmeter_model::{GraphKey, Kind, Name, OpId, OpInfo, Profile, RowKey, Stamp};
use opmeter_report::{Format, Options};

/// Graph 0 has two ops. Both ops of graph 1 call it, unless `callers` is 1.
fn module(callers: i64) -> (Profile, Layout) {
    let mut profile = Profile::default();
    let entry = profile.graphs.entry(GraphKey { index: Some(1), ..GraphKey::default() }).or_default();
    entry.is_entry = true;
    for op in 0..callers {
        entry.ops.insert(OpId::Index(op), OpInfo { calls: vec![0], ..OpInfo::default() });
    }
    (profile, Layout::new(Name::default(), 2.0, &[2, 2], vec!["spills".into()]).unwrap())
}

fn add(profile: &mut Profile, layout: &Layout, cycles: &[i64], calls: Option<&[u64]>) {
    add_counters(profile, layout.slots(cycles, calls).unwrap(), Stamp::default(), &mut |_, _| Ok(()))
        .unwrap();
}

fn xla_profile(profile: &Profile) -> String {
    let report = Format::named("xla-profile").unwrap().to_bytes(profile, &Options::default());
    String::from_utf8(report.unwrap()).unwrap()
}

#[test]
fn a_counter_that_ran_backwards_is_counted_as_a_loss() {
    let (mut profile, layout) = module(0);
    add(&mut profile, &layout, &[0, 0, 0, -10, -4, 6, -1], None);
    assert_eq!(profile.losses["clock_went_back"], 2);
    assert_eq!(profile.rows.values().map(|row| row.total_ns()).collect::<Vec<_>>(), [0, 3]);
    assert!(xla_profile(&profile).contains("****** 0 total cycles ******"));
}

#[test]
fn graphs_that_call_each_other_are_survived() {
    let (mut profile, layout) = module(1);
    let callee = profile.graphs.entry(GraphKey { index: Some(0), ..GraphKey::default() }).or_default();
    callee.ops.insert(OpId::Index(0), OpInfo { calls: vec![0, 1, 9, -1], ..OpInfo::default() });
    add(&mut profile, &layout, &[i64::MAX; 7], Some(&[u64::MAX; 7]));
    assert_eq!(profile.paths.len(), 4);
    assert!(xla_profile(&profile).contains("9223372036854775807 cycles"));
}

#[test]
fn timed_rows_are_charged_their_cost_once_a_call() {
    let mut profile = Profile::default();
    let key = RowKey { graph: Some(0), index: Some(0), ..RowKey::new(Kind::Op, "dot") };
    for _ in 0..4 {
        profile.rows.entry(key.clone().into()).or_default().time.record(1000, Stamp::default());
    }
    assert!(!xla_profile(&profile).contains("FLOP/s"));

    let graph = profile.graphs.entry(GraphKey { index: Some(0), ..GraphKey::default() }).or_default();
    graph.ops.entry(OpId::Index(0)).or_default().cost.flops = Some(3000);
    profile.peaks = peaks(6e9, 0.0, 0.0).unwrap();
    set_graph_cycles(&mut profile, &Name::default(), 0, 8000, &mut |_, _| Ok(())).unwrap();
    let report = xla_profile(&profile);
    let row = "4000 cycles (50.00% 50Σ) ::          4.0 usec (         2.0 optimal) ::        3.00GFLOP/s";
    assert!(report.contains(row) && report.contains("dot (1 ops)"), "{report}");
    assert_eq!(cycles(&profile, &Name::default(), 0, Some(0)).unwrap(), 4000);
}
