//! What was slow, and what is stuck.

use super::*;
use opmeter_model::{Detail, OpenSpan, Process, Thread};

fn detail(count: u64, total_ns: u64, self_ns: u64) -> Detail {
    Detail { count, total_ns, self_ns, is_partial: false }
}

/// `heavy` leads in neither pass, but does over both. `gvn` had no room to name `light`.
fn compile() -> Profile {
    let mut profile = Profile::default();
    let inline = &mut add(&mut profile, RowKey::new(Kind::Pass, "inline"), 2, 450, 450).details;
    inline.named = [("heavy".into(), detail(1, 400, 400)), ("light".into(), detail(1, 500, 500))].into();
    let gvn = &mut add(&mut profile, RowKey::new(Kind::Pass, "gvn"), 5, 300, 300).details;
    gvn.named = [
        ("heavy".into(), detail(1, 300, 300)),
        ("cut".into(), Detail { is_partial: true, ..detail(1, 350, 350) }),
    ]
    .into();
    gvn.other = detail(3, 850, 850);
    let file = &mut add(&mut profile, RowKey::new(Kind::Default, "compile"), 1, 2_410, 10).details;
    file.named = [("main.c".into(), detail(1, 2_410, 10))].into();
    profile
}

#[test]
fn text_ranks_details_across_rows_and_marks_those_that_may_be_short() {
    let parts = [
        "Details, by self time",
        "700 ns 2 heavy inline 400 ns, gvn 300 ns",
        ">=500 ns >=1 light inline",
        ">=350 ns >=1 cut gvn",
        " 10 ns 1 main.c compile",
        "850 ns 3 (other) gvn",
        ">= A lower bound",
        "by total time total self calls detail of 2.41 us 10 ns 1 main.c compile",
    ];
    assert_in_order(&text(&compile()), &parts);
}

#[test]
fn a_long_detail_leaves_the_rows_that_spent_it_whole() {
    let mut profile = Profile::default();
    for (pass, ns) in [("InstCombinePass", 712), ("LoopSimplifyPass", 483), ("GVN", 20), ("DCE", 10)] {
        let details = &mut add(&mut profile, RowKey::new(Kind::Pass, pass), 1, ns, ns).details;
        details.named = [("f".repeat(200).as_str().into(), detail(1, ns, ns))].into();
    }
    assert_in_order(&text(&profile), &["Details, by self time", "ff InstCombinePass 712 ns, 3 more"]);
}

#[test]
fn json_has_each_detail_of_each_row_that_the_options_keep() {
    let details = &plain(&compile())["details"];
    assert_eq!(column(details, "detail"), json!(["(other)", "light", "heavy", "cut", "heavy", "main.c"]));
    let wanted = json!({"model": "", "variant": "", "device": "", "kind": "pass", "graph": null, "parent": null,
        "index": null, "type": "gvn", "name": "gvn", "detail": "cut", "count": 1, "total_ns": 350, "self_ns": 350,
        "is_partial": true});
    assert_eq!(details[3], wanted);
    let view = ViewOptions {
        text: Some("inline".into()),
        limit: Some(1),
        group: Grouping::Type,
        ..ViewOptions::default()
    };
    let report = parsed(&compile(), view);
    assert_eq!(
        (column(&report["details"], "detail"), &report["details_omitted"]),
        (json!(["light"]), &json!(1))
    );
}

/// Thread 71 has leaked `leaks` spans, and thread 72 is in the first run of its model.
fn stuck(leaks: u64) -> Profile {
    let mut profile = Profile { processes: vec![Process::default()], ..Profile::default() };
    profile.threads = [(71, "accept"), (72, "infer")]
        .map(|(id, name)| Thread { id, name: name.into(), ..Thread::default() })
        .into();
    let open = |key: RowKey, thread, elapsed_ns| OpenSpan { key: key.into(), thread, elapsed_ns };
    let leaked = |n| open(RowKey::new(Kind::Default, "request"), 0, 9_000_000_000 - n * 1_000);
    profile.open_spans = (0..leaks).map(leaked).collect();
    let in_run = |key| RowKey { model: "net".into(), variant: "decode".into(), phase: Phase::WarmUp, ..key };
    profile.open_spans.push(open(in_run(RowKey::new(Kind::Run, "run")), 1, 3_000_000_000));
    profile.open_spans.push(open(in_run(op("CONV", 0, 2)), 1, 2_000_000_000));
    describe_for(&mut profile, &in_run(op("", 0, 2)), 1).name = Some("stem".into());
    profile
}

#[test]
fn the_stuck_op_is_named_though_nothing_has_finished() {
    let line = "OPEN CONV 0:2 (stem), for 2.00 s on thread 72 (infer); net, variant decode, warm-up";
    for format in ["text", "short"] {
        let filtered = ViewOptions { text: Some("something else".into()), ..ViewOptions::default() };
        assert_in_order(&render(&stuck(0), format, filtered), &["Nothing has finished yet.", line]);
    }
    let report = plain(&stuck(0));
    assert_eq!(column(&report["open_spans"], "kind"), json!(["run", "op"]));
    let wanted = json!({"model": "net", "variant": "decode", "device": "", "phase": "warmup", "kind": "op", "graph": 0,
        "parent": null, "index": 2, "type": "CONV", "name": "stem", "thread": 1, "is_lower_bound": false,
        "elapsed_ns": 2_000_000_000});
    assert_eq!(report["open_spans"][1], wanted);
}

#[test]
fn thousands_of_leaks_make_one_line_and_hide_nothing() {
    let report = text(&stuck(20_000));
    assert_in_order(
        &report,
        &["OPEN CONV 0:2", "9.00 s 20,000 request thread 71", "3.00 s 1 a run", "2.00 s 1 CONV"],
    );
    assert!(report.lines().count() < 20, "{report}");
    assert_eq!(plain(&stuck(20_000))["open_spans"].as_array().unwrap().len(), 20_002);
}
