//! Profiles that were read from a live file.

use super::*;
use opmeter_model::{Event, Extent, Fate, Loss, OpenSpan, Process, Thread};

fn live(fate: Fate) -> Profile {
    let mut profile = sample::profile();
    profile.processes.push(Process { id: 42, name: "server".into(), fate: Some(fate), ..Process::default() });
    profile.threads.push(Thread { id: 43, ..Thread::default() });
    let run = RowKey::new(Kind::Run, "run");
    let mut events: Vec<_> =
        (0..20).map(|at| (op("old", 0, 0), at, Extent::Span { duration_ns: 1 })).collect();
    events.extend([
        (run.clone(), 100, Extent::Open),
        (op("outer", 0, 7), 100, Extent::Span { duration_ns: 500 }),
        (op("inner", 1, 7), 200, Extent::Span { duration_ns: 100 }),
        (RowKey::new(Kind::Telemetry, "Alloc"), 700, Extent::Status { source: 1, code: 9 }),
        (op("fatal", 0, 8), 800, Extent::Open),
    ]);
    let event = |(key, time_ns, extent): (RowKey, _, _)| Event {
        key: key.into(),
        thread: 0,
        time_ns,
        extent,
        metadata: None,
    };
    profile.timeline = events.into_iter().map(event).collect();
    let open = |(key, elapsed_ns): (RowKey, _)| OpenSpan { key: key.into(), thread: 0, elapsed_ns };
    profile.open_spans = [(run, 700), (op("fatal", 0, 8), 0)].map(open).into();
    profile
}

#[test]
fn a_dead_host_is_the_first_thing_said() {
    let profile = live(Fate::Died);
    for format in ["text", "short"] {
        let report = render(&profile, format, ViewOptions::default());
        assert!(report.starts_with("DIED"), "{report}");
        let parts = [
            "process 42 (server) died",
            "_exit",
            "OPEN fatal 0:8, for an unknown time",
            "FAILED: Alloc, code 9",
            "opmeter profile",
        ];
        assert_in_order(&report, &parts);
    }
    let parts = [
        ">=700 ns a run",
        "100 ns FAILED",
        "200 ns 500 ns outer 0:7",
        "500 ns 100 ns inner 1:7",
        "opmeter profile",
    ];
    assert_in_order(&text(&profile), &parts);

    let report = plain(&profile);
    assert_eq!(
        (&report["processes"][0]["fate"], &report["warnings"][0]["key"]),
        (&json!("died"), &json!("process_died"))
    );
    assert_eq!(column(&report["open_spans"], "is_lower_bound"), json!([true, true]));
    assert_eq!(
        column(&report["last_events"], "before_end_ns"),
        json!([100, 200, 500, 780, 781, 782, 783, 784, 785, 786])
    );
    for (format, mark) in
        [("chrome", "process_died"), ("folded", "died"), ("prometheus", "{fate=\"died\",pid=\"42\"} 1")]
    {
        assert!(render(&profile, format, ViewOptions::default()).contains(mark), "{format}");
    }
}

#[test]
fn a_running_host_is_live_and_a_finished_one_is_no_news() {
    assert_in_order(
        &text(&live(Fate::Running)),
        &["opmeter profile", "LIVE", "process 42 (server)", "for 0 ns"],
    );
    let finished = text(&live(Fate::Finished));
    assert!(finished.starts_with("opmeter profile") && !finished.contains("LIVE"), "{finished}");
    for report in [Fate::Running, Fate::Finished].map(|fate| plain(&live(fate))) {
        assert_eq!((&report["warnings"], &report["last_events"]), (&json!([]), &json!([])));
    }
}

#[test]
fn a_full_live_file_is_the_first_thing_said() {
    let mut profile = live(Fate::Running);
    profile.count_loss(Loss::LiveFileFull, 1);
    assert!(text(&profile).starts_with("WARNING     the live file ran out of space"));
    assert_eq!(column(&plain(&profile)["warnings"], "key"), json!(["live_file_full"]));
}
