use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::{lanes, shards};
use crate::format::sample;
use crate::{Format, Options};
use opmeter_model::{
    CallPath, Event, Extent, Kind, Loss, OpenSpan, Phase, Process, Profile, RowKey, Stamp, Thread, Workers,
};

fn text_with(profile: &Profile, format: &str, options: &Options) -> String {
    String::from_utf8(Format::named(format).unwrap().to_bytes(profile, options).unwrap()).unwrap()
}

fn text(profile: &Profile, format: &str) -> String {
    text_with(profile, format, &Options::default())
}

fn event(time_ns: u64, extent: Extent) -> Event {
    Event { key: Arc::new(RowKey::new(Kind::Op, "ADD")), thread: 0, time_ns, extent, metadata: None }
}

fn record(profile: &mut Profile, op_type: &str, time_ns: u64, duration_ns: u64) {
    let row = profile.rows.entry(RowKey::new(Kind::Op, op_type).into()).or_default();
    row.time.record(duration_ns, Stamp { time_ns, sequence: 0 });
}

#[test]
fn spans_in_one_lane_nest_or_are_apart() {
    let extent = prop_oneof![
        5 => (0..30u64).prop_map(|duration_ns| Extent::Span { duration_ns }),
        2 => (0..30u64).prop_map(|duration_ns| Extent::Added { duration_ns }),
        1 => Just(Extent::Open),
    ];
    let events =
        prop::collection::vec((0..100u64, extent).prop_map(|(time, extent)| event(time, extent)), 0..40);
    let check = |events: Vec<Event>| {
        let placed = lanes::place(&events.iter().collect::<Vec<_>>());
        prop_assert_eq!(placed.len(), events.len());
        let end = |span: &lanes::Placed| match span.event.extent {
            Extent::Span { duration_ns } | Extent::Added { duration_ns } => {
                span.start_ns + i128::from(duration_ns)
            }
            _ => i128::MAX,
        };
        for (position, early) in placed.iter().enumerate() {
            for late in placed[position + 1..].iter().filter(|late| late.lane == early.lane) {
                prop_assert!(early.start_ns <= late.start_ns);
                prop_assert!(end(early) <= late.start_ns || end(late) <= end(early));
            }
        }
        Ok(())
    };
    TestRunner::deterministic().run(&events, check).unwrap();
}

#[test]
fn spans_in_flight_take_the_first_free_lane() {
    // A search of the lanes one by one would take a billion steps.
    let in_flight = 20_000;
    let events: Vec<Event> =
        (0..100_000).map(|at| event(at, Extent::Span { duration_ns: in_flight })).collect();
    let placed = lanes::place(&events.iter().collect::<Vec<_>>());
    assert!(placed.iter().all(|span| span.lane as u64 == span.event.time_ns % in_flight));
}

#[test]
fn a_span_follows_its_parent_to_another_lane() {
    let events =
        [(0, 10), (2, 10), (3, 1), (12, 1)].map(|(at, duration_ns)| event(at, Extent::Span { duration_ns }));
    let placed = lanes::place(&events.iter().collect::<Vec<_>>());
    assert_eq!(placed.iter().map(|span| span.lane).collect::<Vec<_>>(), [0, 1, 1, 0]);
}

#[test]
fn shards_are_told_from_calls_only_where_the_count_agrees() {
    let on = |thread, time_ns, duration_ns| Event { thread, ..event(time_ns, Extent::Span { duration_ns }) };
    let threads_of_shards = |timeline: &[Event], calls, dropped| {
        let threads = vec![Thread::default(); 3];
        let mut profile = Profile { timeline: timeline.into(), threads, ..Profile::default() };
        let row = sample::add(&mut profile, RowKey::new(Kind::Op, "ADD"), calls, 10, 10);
        row.workers = Workers { total_ns: 16, threads: 2 }.into();
        profile.count_loss(Loss::TimelineDropped, dropped);
        let found = shards::find(&profile);
        let shards = profile.timeline.iter().filter(|&event| found.contains(&std::ptr::from_ref(event)));
        shards.map(|event| event.thread).collect::<Vec<_>>()
    };
    let pool = [on(0, 0, 10), on(1, 0, 8), on(2, 1, 8)];
    assert_eq!(threads_of_shards(&pool, 1, 0), [1, 2]);
    assert_eq!(threads_of_shards(&pool, 2, 0), [0; 0]);
    assert_eq!(threads_of_shards(&pool, 2, 3), [0; 0]);

    let run = |thread| Event { key: RowKey::new(Kind::Run, "run").into(), ..on(thread, 0, 20) };
    let two_callers = [run(0), on(0, 0, 10), run(1), on(1, 0, 8), on(2, 1, 8)];
    assert_eq!(threads_of_shards(&two_callers, 2, 0), [2]);
    assert_eq!(threads_of_shards(&two_callers, 9, 3), [2]);
}

#[test]
fn added_durations_are_packed_before_the_time_they_came() {
    let added = |time_ns, duration_ns| event(time_ns, Extent::Added { duration_ns });
    let partition = event(100, Extent::Span { duration_ns: 100 });
    let events = [
        partition,
        added(190, 30),
        added(191, 40),
        event(210, Extent::Span { duration_ns: 5 }),
        added(220, 500),
    ];
    let placed = lanes::place(&events.iter().collect::<Vec<_>>());
    let places: Vec<(i128, usize)> = placed.iter().map(|span| (span.start_ns, span.lane)).collect();
    assert_eq!(places, [(-280, 1), (100, 0), (121, 0), (151, 0), (210, 0)]);
}

#[test]
fn processes_share_a_clock_but_no_ids() {
    let process = |origin_unix_ns| Process { id: 1, origin_unix_ns, ..Process::default() };
    let late = 1 << 60;
    let span = event(late, Extent::Span { duration_ns: 1 });
    let profile = Profile {
        processes: vec![process(5000), process(7001)],
        threads: [0, 1].map(|process| Thread { process, id: 1, ..Thread::default() }).into(),
        timeline: vec![span.clone(), Event { thread: 1, ..span }],
        ..Profile::default()
    };
    let trace: serde_json::Value = serde_json::from_str(&text(&profile, "chrome")).unwrap();
    let spans: Vec<_> =
        trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X").collect();
    assert_eq!([&spans[0]["ts"], &spans[1]["ts"]], [0.0, 2.001]);
    assert!(spans[0]["pid"] != spans[1]["pid"] && spans[0]["tid"] != spans[1]["tid"]);
    assert_eq!(trace["beginningOfTime"], (late + 5000) / 1000);
}

#[test]
fn folded_names_stay_one_frame_and_follow_the_options() {
    let key = |kind, op_type: &str| RowKey { model: "net".into(), ..RowKey::new(kind, op_type) };
    let path = |parent, key: RowKey, self_ns| CallPath { parent, key: key.into(), count: 1, self_ns };
    let paths = vec![
        path(None, key(Kind::Run, "run"), 1),
        path(Some(0), RowKey { graph: Some(1), index: Some(3), ..key(Kind::Op, "ADD") }, 2),
        path(Some(1), key(Kind::Default, "a;b\nstep 12"), 3),
        path(None, RowKey { phase: Phase::WarmUp, ..key(Kind::Run, "run") }, 4),
    ];
    let profile = Profile { paths, ..Profile::default() };
    assert_eq!(
        text(&profile, "folded"),
        "net: run 1\nnet: run;ADD #1:3 2\nnet: run;ADD #1:3;a:b\\nstep_12 3\n"
    );
    let mut options = Options::default();
    options.view.text = Some("add".into());
    assert_eq!(text_with(&profile, "folded", &options), "net: run;ADD #1:3 2\n");
    options.view = crate::query::ViewOptions { phase: Phase::WarmUp, ..Default::default() };
    assert_eq!(text_with(&profile, "folded", &options), "net: run 4\n");
}

#[test]
fn folded_gives_each_variant_and_device_its_own_root() {
    let path = |parent, kind, op_type: &str, variant: &str, device: &str| {
        let key = RowKey {
            model: "net".into(),
            variant: variant.into(),
            device: device.into(),
            ..RowKey::new(kind, op_type)
        };
        CallPath { parent, key: key.into(), count: 1, self_ns: 1 }
    };
    let paths = vec![
        path(None, Kind::Run, "run", "a", ""),
        path(None, Kind::Run, "run", "b", ""),
        path(Some(1), Kind::Op, "launch", "b", ""),
        path(Some(2), Kind::Op, "gemm", "b", "GPU;0"),
    ];
    assert_eq!(
        text(&Profile { paths, ..Profile::default() }, "folded"),
        "net [a]: run 1\nnet [b]: run 1\nnet [b]: run;launch 1\n[GPU:0];net [b]: gemm 1\n"
    );
}

#[test]
fn prometheus_overflow_keeps_devices_apart_and_names_what_is_stuck() {
    let mut profile = Profile::default();
    for number in 0..1010 {
        let device = if number < 1007 { "" } else { "GPU:0" };
        // The type ends as the label of a device begins.
        let key = RowKey { device: device.into(), ..RowKey::new(Kind::Op, format!("{number}\",device=")) };
        sample::add(&mut profile, key.clone(), 1, 5, 5).workers = Workers { total_ns: 7, threads: 1 }.into();
        let span = |elapsed_ns| OpenSpan { key: key.clone().into(), thread: 0, elapsed_ns };
        profile.open_spans.extend([span(number), span(0)]);
    }
    let text = text(&profile, "prometheus");
    for line in [
        r#"op_self_seconds_total{overflow="true"} 0.000000035"#,
        r#"op_self_seconds_total{device="(other)",overflow="true"} 0.000000015"#,
        r#"op_worker_seconds_total{overflow="true"} 0.000000049"#,
        r#"open_spans{overflow="true"} 20"#,
        r#"open_span_oldest_seconds{overflow="true"} 0.000000009"#,
        r#"device="GPU:0",kind="op",type="1009\",device=",name="1009\",device="} 0.000001009"#,
    ] {
        assert!(text.contains(&format!("{line}\n")), "{line}");
    }
}

#[test]
fn prometheus_buckets_are_exact_at_their_bounds() {
    let mut profile = Profile::default();
    for duration_ns in [0, 255, 256, 1023, 1024, 1 << 36] {
        record(&mut profile, "ADD", 0, duration_ns);
    }
    let text = text(&profile, "prometheus");
    for (bound, count) in
        [("0.000000255", 2), ("0.000000511", 3), ("0.000001023", 4), ("68.719476735", 5), ("+Inf", 6)]
    {
        assert!(text.contains(&format!("type=\"ADD\",le=\"{bound}\"}} {count}\n")), "{bound}: {text}");
    }
}

#[test]
fn prometheus_keeps_the_oldest_series_and_sums_the_rest() {
    let mut profile = Profile::default();
    let counts = |profile: &Profile| -> Vec<String> {
        let text = text(profile, "prometheus");
        text.lines()
            .filter(|line| line.starts_with("opmeter_op_duration_seconds_count"))
            .map(Into::into)
            .collect()
    };
    (0..200).for_each(|number| record(&mut profile, &format!("{}{number}", "old".repeat(99)), number, 1));
    let before = counts(&profile);
    assert!(before.len() == 200 && before.iter().all(|line| line.len() < 250));
    (200..250).for_each(|number| record(&mut profile, &format!("new{number}"), number, 1_000_000));
    let overflow = "opmeter_op_duration_seconds_count{overflow=\"true\"} 50".to_owned();
    assert_eq!(counts(&profile), [before, vec![overflow]].concat());
}
