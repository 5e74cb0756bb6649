use super::*;
use opmeter_model::{Graph, GraphKey, Kind, Loss, Name, OpId, OpInfo, Profile, RowKey, Stamp};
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
fn callers_share_a_callee_and_self_times_add_up_to_the_entry() {
    let (mut profile, layout) = module(2);
    add(&mut profile, &layout, &[820, 600, 200, 1300, 900, 300, 0], None);
    let self_times: Vec<u64> = profile.rows.values().map(|row| row.self_ns).collect();
    assert_eq!(self_times, [300, 100, 150, 50]);
    let runs = profile.runs.values().next().unwrap();
    assert_eq!((runs.time.sum_ns(), runs.split.attributed_ns, runs.split.unattributed_ns), (650, 600, 50));
    assert!(profile.paths.iter().all(|path| path.parent.is_none()));
}

#[test]
fn runs_accumulate_in_counters_rows_and_paths() {
    let (mut profile, layout) = module(1);
    for _ in 0..3 {
        add(&mut profile, &layout, &[0, 14, 0, 100, 20, 0, 7], Some(&[0, 4, 0, 0, 0, 0, 0]));
    }
    let model = Name::default();
    assert_eq!(cycles(&profile, &model, 0, Some(0)).unwrap(), 42);
    assert_eq!(extra_metric(&profile, &model, &"spills".into()).unwrap(), 21);
    let paths: Vec<_> = profile.paths.iter().map(|path| (path.parent, path.count, path.self_ns)).collect();
    assert_eq!(paths, [(None, 3, 9), (Some(0), 12, 21)]);
    // Seven nanoseconds over four calls are 1, 2, 2 and 2.
    let series = &profile.rows.values().next().unwrap().time.series;
    assert_eq!((series.min, series.max, series.sum_of_squares), (1, 2, 3 * 13));
}

#[test]
fn a_run_asks_for_memory_only_for_what_is_new_and_a_refusal_changes_nothing() {
    let (mut profile, layout) = module(1);
    let mut asked = |cycles: &[i64]| {
        let (slots, before) = (layout.slots(cycles, None).unwrap(), profile.clone());
        for mut granted in 0..2 {
            let mut refuse = |_, _| {
                granted -= 1;
                if granted < 0 { Err(Error::Limit(String::new())) } else { Ok(()) }
            };
            assert!(add_counters(&mut profile, slots, Stamp::default(), &mut refuse).is_err());
            assert_eq!(profile, before);
        }
        let mut asked = [false; 2];
        let mut note = |entries, histograms| {
            asked = [asked[0] || entries > 0, asked[1] || histograms > 0];
            Ok(())
        };
        add_counters(&mut profile, slots, Stamp::default(), &mut note).unwrap();
        asked
    };
    assert_eq!(asked(&[0, 14, 0, 100, 20, 0, 7]), [true, true]);
    assert_eq!(asked(&[0, 14, 0, 100, 20, 0, 7]), [false, false]);
    assert_eq!(asked(&[0, 18, 0, 100, 20, 0, 7]), [false, true]);
    // With its caller idle, the same op has a new call path.
    assert_eq!(asked(&[0, 18, 0, 100, 0, 0, 7]), [true, false]);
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

#[test]
fn a_cost_is_shared_among_spans_but_not_among_runs_that_were_cut_short() {
    let joined = |spans: [u64; 3], is_cut_short: bool| {
        let (mut profile, mut graph) = (Profile::default(), Graph { is_entry: true, ..Graph::default() });
        for ((index, opcode), spans) in (0..).zip(["dot", "sort", "add"]).zip(spans) {
            let mut op =
                OpInfo { name: Some(opcode.into()), op_type: Some(opcode.into()), ..OpInfo::default() };
            op.cost.flops = Some(100);
            let key = RowKey { name: op.name.clone(), ..RowKey::new(Kind::Op, opcode) };
            let time = &mut profile.rows.entry(key.into()).or_default().time;
            (0..spans).for_each(|_| time.record(1000, Stamp::default()));
            graph.ops.insert(OpId::Index(index), op);
        }
        profile.count_loss(Loss::TruncatedTrace, is_cut_short.into());
        join_module(&mut profile, &Name::default(), &[graph]).unwrap();
        let ops = &profile.graph(&Name::default(), Some(0)).unwrap().ops;
        ["dot", "sort", "add"].map(|name| ops[&OpId::Name(name.into())].cost.flops.unwrap())
    };
    assert_eq!(joined([3, 6, 3], false), [100, 50, 100]);
    assert_eq!(joined([2, 2, 1], true), [100, 50, 100]);
    assert_eq!(joined([2, 4, 1], true), [100, 50, 100]);
}
