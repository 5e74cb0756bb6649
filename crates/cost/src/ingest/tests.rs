use super::*;
use opmeter_model::{Graph, GraphKey, Kind, Loss, Name, OpId, OpInfo, Profile, RowKey, Stamp};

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

#[test]
fn variants_and_devices_do_not_pass_for_extra_spans() {
    // Each row is a variant, a device, and the spans of a dot and of a sort.
    let joined = |rows: &[(&str, &str, [u64; 2])]| {
        let (mut profile, mut graph) = (Profile::default(), Graph { is_entry: true, ..Graph::default() });
        for (index, opcode) in ["dot", "sort"].into_iter().enumerate() {
            let mut op =
                OpInfo { name: Some(opcode.into()), op_type: Some(opcode.into()), ..OpInfo::default() };
            op.cost.flops = Some(100);
            for &(variant, device, spans) in rows {
                let (name, variant, device) = (op.name.clone(), variant.into(), device.into());
                let key = RowKey { name, variant, device, ..RowKey::new(Kind::Op, opcode) };
                let time = &mut profile.rows.entry(key.into()).or_default().time;
                (0..spans[index]).for_each(|_| time.record(1000, Stamp::default()));
            }
            graph.ops.insert(OpId::Index(index as i64), op);
        }
        join_module(&mut profile, &Name::default(), &[graph]).unwrap();
        let ops = &profile.graph(&Name::default(), Some(0)).unwrap().ops;
        ["dot", "sort"].map(|name| ops[&OpId::Name(name.into())].cost.flops.unwrap())
    };
    assert_eq!(joined(&[("prefill", "", [1, 2]), ("decode", "", [8, 16])]), [100, 50]);
    assert_eq!(joined(&[("", "", [3, 3]), ("", "GPU:0", [3, 12]), ("", "GPU:1", [3, 12])]), [100, 25]);
}

#[test]
fn a_join_keeps_the_source_that_a_trace_gave_and_a_cost_that_the_module_lacks() {
    let described = |name: &str, source: Option<&str>, flops| {
        let mut op = OpInfo { name: Some(name.into()), source: source.map(Name::from), ..OpInfo::default() };
        op.cost.flops = flops;
        op
    };
    let (mut profile, mut graph) = (Profile::default(), Graph { is_entry: true, ..Graph::default() });
    for (index, (name, traced, flops)) in (0..).zip([("a", Some("trace.py:1"), Some(5)), ("b", None, None)]) {
        let key = RowKey { name: Some(name.into()), ..RowKey::new(Kind::Op, name) };
        profile.rows.entry(key.into()).or_default().time.record(1000, Stamp::default());
        let ops = &mut profile.graphs.entry(GraphKey::default()).or_default().ops;
        ops.insert(OpId::Name(name.into()), described(name, traced, Some(7)));
        graph.ops.insert(OpId::Index(index), described(name, Some("module.py:2"), flops));
    }
    join_module(&mut profile, &Name::default(), &[graph]).unwrap();
    let joined: Vec<_> = profile.rows.keys().map(|key| profile.op_info(key).unwrap().clone()).collect();
    let expected =
        [described("a", Some("trace.py:1"), Some(5)), described("b", Some("module.py:2"), Some(7))];
    assert_eq!(joined, expected);
}
