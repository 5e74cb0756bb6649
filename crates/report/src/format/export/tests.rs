use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::lanes;
use crate::{Format, Options};
use opmeter_model::{CallPath, Event, Extent, Kind, Phase, Process, Profile, RowKey, Stamp, Thread};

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
