use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::json;

use super::{Options, limits};
use opmeter_model::{Error, Result};
use opmeter_model::{Kind, Loss, Profile, Row};

const JAX: &[u8] = include_bytes!("../../../tests/fixtures/traces/jax_mlp_loop.trace.json.gz");

fn import(input: &mut dyn Read, name: &str) -> Result<Profile> {
    super::import(input, name, Options::default()).map(|imported| imported.profile)
}

fn load(bytes: impl AsRef<[u8]>) -> Result<Profile> {
    import(&mut bytes.as_ref(), "t.json")
}

fn load_events(events: &[String]) -> Profile {
    load(format!("[{}]", events.join(","))).unwrap()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    load(bytes).unwrap_err().to_string()
}

fn span(name: &str, thread: u64, start_us: u64, duration_us: u64) -> String {
    format!(r#"{{"ph":"X","name":"{name}","tid":{thread},"ts":{start_us},"dur":{duration_us}}}"#)
}

fn edge(phase: &str, name: &str, time_us: u64, id: u64) -> String {
    format!(r#"{{"ph":"{phase}","name":"{name}","ts":{time_us},"id":{id}}}"#)
}

fn op(name: &str, thread: u64, start_us: u64, duration_us: u64, run: u64) -> String {
    let args = json!({"hlo_op": name, "hlo_module": "m", "run_id": run.to_string()});
    json!({"ph": "X", "name": name, "tid": thread, "ts": start_us, "dur": duration_us, "args": args})
        .to_string()
}

fn row<'a>(profile: &'a Profile, name: &str) -> &'a Row {
    profile.rows.iter().find(|(key, _)| profile.display_name(key).to_text() == name).expect(name).1
}

/// The count, and the total and self time in microseconds.
fn figures(profile: &Profile, name: &str) -> (u64, u64, u64) {
    let row = row(profile, name);
    (row.count(), row.total_ns() / 1000, row.self_ns / 1000)
}

fn lost(profile: &Profile, cause: Loss) -> u64 {
    profile.losses.get(cause.key()).copied().unwrap_or(0)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn self_time_matches_a_count_of_each_microsecond_in_any_order() {
    let spans = prop::collection::vec((0..3u64, 0..200u64, 0..40u64), 1..160);
    let check = |mut spans: Vec<(u64, u64, u64)>| {
        spans.sort_unstable();
        spans.dedup();
        let name = |duration: u64| format!("s{}", duration % 5);
        let mut expected = BTreeMap::<String, u64>::new();
        for (thread, now) in (0..3).flat_map(|thread| (0..240).map(move |now| (thread, now))) {
            let open =
                spans.iter().filter(|span| span.0 == thread && (span.1..span.1 + span.2).contains(&now));
            if let Some(innermost) = open.max_by_key(|span| (span.1, !span.2)) {
                *expected.entry(name(innermost.2)).or_default() += 1;
            }
        }
        let mut events: Vec<String> = spans
            .iter()
            .map(|&(thread, start, duration)| span(&name(duration), thread, start, duration))
            .collect();
        let profile = load_events(&events);
        for (name, &self_us) in &expected {
            prop_assert_eq!(figures(&profile, name).2, self_us);
        }
        let in_paths: u64 = profile.paths.iter().map(|path| path.self_ns).sum();
        prop_assert_eq!(in_paths, expected.values().sum::<u64>() * 1000);
        prop_assert_eq!(profile.timeline.len(), spans.len());
        events.sort_by_key(|event| crc32fast::hash(event.as_bytes()));
        prop_assert_eq!(load_events(&events), profile);
        Ok(())
    };
    TestRunner::deterministic().run(&spans, check).unwrap();
}

#[test]
fn a_total_leaves_out_just_the_calls_inside_another_of_the_row() {
    let spans = prop::collection::vec((0..2u64, 0..60u64, 1..30u64, 0..3usize), 1..60);
    let check = |mut spans: Vec<(u64, u64, u64, usize)>| {
        spans.sort_unstable();
        spans.dedup();
        // Tens of microseconds keep clear of the allowance for rounding.
        let events = spans.iter().map(|&(thread, start, duration, name)| match name {
            0 => op("0", thread, 10 * start, 10 * duration, 1),
            _ => span(&name.to_string(), thread, 10 * start, 10 * duration),
        });
        let profile = load_events(&events.collect::<Vec<_>>());
        let mut totals = BTreeMap::<usize, u64>::new();
        for inner in &spans {
            let is_around = |outer: &(u64, u64, u64, usize)| {
                let is_sibling = outer != inner && (outer.0, outer.3) == (inner.0, inner.3);
                is_sibling && outer.1 <= inner.1 && inner.1 + inner.2 <= outer.1 + outer.2
            };
            *totals.entry(inner.3).or_default() += if spans.iter().any(is_around) { 0 } else { 10 * inner.2 };
        }
        for (name, total_us) in totals {
            prop_assert_eq!(figures(&profile, &name.to_string()).1, total_us);
        }
        Ok(())
    };
    TestRunner::deterministic().run(&spans, check).unwrap();
}

#[test]
fn rounding_hides_no_recursion_and_makes_none() {
    let profile = load_events(&[span("rounded", 0, 0, 100), span("rounded", 0, 51, 50)]);
    assert_eq!(figures(&profile, "rounded"), (2, 101, 101));
    let profile = load_events(&[span("staggered", 0, 0, 100), span("staggered", 0, 1, 100)]);
    assert_eq!(figures(&profile, "staggered"), (2, 200, 101));
}

fn depth(profile: &Profile) -> usize {
    let ancestry = |at| std::iter::successors(Some(at), |&at: &u32| profile.paths[at as usize].parent);
    (0..profile.paths.len() as u32).map(|at| ancestry(at).count()).max().unwrap()
}

#[test]
fn spans_that_overlap_recurse_or_never_end_keep_the_tree_flat() {
    let name = |at: u64| ["a", "b"][at as usize % 2];
    let load_many = |event: &dyn Fn(u64) -> String| load_events(&(0..500).map(event).collect::<Vec<_>>());
    // The second is within the allowance for rounding, which must not add up.
    assert_eq!(depth(&load_many(&|at| span(name(at), 0, 5 * at, 100))), 1);
    assert_eq!(depth(&load_many(&|at| span(name(at), 0, at, 100))), 2);
    let recursive = load_many(&|at| span("a", 0, at, 1000 - 2 * at));
    assert_eq!((recursive.paths.len(), figures(&recursive, "a")), (1, (500, 1000, 1000)));
    let leaked = load_many(&|at| edge("B", name(at), at, 0));
    assert_eq!((leaked.paths.len(), lost(&leaked, Loss::OpenSpan)), (2, 500));
}

#[test]
fn asynchronous_pairs_nest_only_within_an_id() {
    let pairs = |inner_id| {
        let outer = [edge("b", "load", 0, 1), edge("e", "load", 90, 1)];
        let inner = [("b", "load", 10), ("b", "read", 20), ("e", "read", 30), ("e", "load", 40)];
        let other = [edge("b", "wait", 50, 3), edge("e", "wait", 60, 3)];
        let inner = inner.map(|(phase, name, time)| edge(phase, name, time, inner_id));
        load_events(&[&outer[..1], &inner, &other, &outer[1..]].concat())
    };
    assert_eq!((figures(&pairs(1), "load").1, figures(&pairs(2), "load").1), (90, 120));
    let roots = pairs(2).paths.into_iter().filter(|path| path.parent.is_none());
    assert_eq!(roots.map(|path| path.key.op_type.to_string()).collect::<Vec<_>>(), ["load", "wait"]);
}

#[test]
fn our_own_runs_keep_their_variants_and_only_their_own_time() {
    let own = |kind: &str, thread: u64, start_us: u64, duration_us: u64, mut args: serde_json::Value| {
        args["type"] = kind.into();
        let category = format!("opmeter.{kind}");
        json!({"ph": "X", "cat": category, "name": kind, "tid": thread, "ts": start_us, "dur": duration_us, "args": args})
            .to_string()
    };
    let profile = load_events(&[
        own("run", 1, 0, 100, json!({"variant": "long"})),
        own("op", 1, 1, 9, json!({"variant": "long"})),
        own("op", 2, 2, 7, json!({"variant": "long", "shard": true})),
        own("op", 3, 2, 6, json!({"variant": "long", "shard": true})),
        own("run", 1, 20, 30, json!({"variant": "short"})),
        own("op", 1, 21, 5, json!({"variant": "short", "device": "GPU:0"})),
        own("run", 9, 90, 40, json!({"variant": "short", "home_tid": 1})),
        own("op", 1, 110, 4, json!({"variant": "short"})),
    ]);
    let runs = profile.runs.iter().map(|(key, runs)| (key.variant.to_string(), runs.split.attributed_ns));
    assert_eq!(runs.collect::<Vec<_>>(), [("long".into(), 9000), ("short".into(), 4000)]);
    let rows = profile.rows.iter().map(|(key, row)| {
        (key.device.to_string(), row.count(), row.self_ns, row.workers.total_ns, row.workers.threads)
    });
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [("".into(), 1, 9000, 13_000, 2), ("".into(), 1, 4000, 0, 0), ("GPU:0".into(), 1, 5000, 0, 0)]
    );
    assert_eq!((depth(&profile), profile.threads.len()), (2, 3));
}

#[test]
fn begins_and_ends_give_what_complete_events_give() {
    let spans = [("outer", 0, 30), ("first", 0, 10), ("empty", 10, 0), ("next", 10, 5), ("first", 15, 15)];
    let expected = load_events(&spans.map(|(name, start, duration)| span(name, 0, start, duration)));
    let edges = [
        ("B", "outer", 0),
        ("B", "first", 0),
        ("E", "first", 10),
        ("B", "empty", 10),
        ("E", "empty", 10),
        ("B", "next", 10),
        ("E", "next", 15),
        ("B", "first", 15),
        ("E", "first", 30),
        ("E", "outer", 30),
    ];
    let unnamed_ends =
        edges.map(|(phase, name, time)| edge(phase, if phase == "E" { "" } else { name }, time, 0));
    assert_eq!(load_events(&unnamed_ends), expected);
    let mut named = edges.map(|(phase, name, time)| edge(phase, name, time, 0));
    assert_eq!(load_events(&named), expected);
    named.reverse();
    assert_eq!(load_events(&named), expected);
}

#[test]
fn asynchronous_pairs_take_no_time_from_a_thread_unless_clang_wrote_them() {
    let pairs =
        [edge("b", "load", 1, 7), edge("b", "load", 2, 8), edge("e", "load", 4, 7), edge("e", "load", 9, 8)];
    let plain = load_events(&[&pairs[..], &[span("main", 0, 0, 10)]].concat());
    assert_eq!((figures(&plain, "main"), figures(&plain, "load")), ((1, 10, 10), (2, 10, 10)));
    assert_eq!(row(&plain, "load").time.series.max, 7000);
    let clang = load_events(
        &[&pairs[..], &[span("ExecuteCompiler", 0, 0, 10), span("Total Frontend", 1, 0, 0)]].concat(),
    );
    assert_eq!(figures(&clang, "ExecuteCompiler"), (1, 10, 2));
}

#[test]
fn only_clang_has_totals_and_only_jax_has_markers() {
    let profile = load_events(&[span("Total cost", 0, 0, 1), span("end: game", 0, 5, 1)]);
    assert_eq!(profile.rows.keys().map(|key| key.kind).collect::<Vec<_>>(), [Kind::Default; 2]);
}

#[test]
fn a_marker_bounds_only_the_call_that_left_early() {
    let profile = load_events(&[
        // Two devices run the same op at once, each to its end.
        op("dot.1", 1, 0, 100, 1),
        op("dot.1", 2, 10, 10, 1),
        span("end: dot.1", 2, 19, 0),
        span("end: dot.1", 1, 99, 0),
        // A call whose marker is missing, and in the next run one that ends on another thread.
        op("dot.1", 1, 200, 5, 2),
        op("dot.1", 1, 300, 5, 3),
        span("end: dot.1", 2, 345, 0),
    ]);
    assert_eq!(row(&profile, "dot.1").uncertain_ns, 40_000);
    let runs = profile.runs.values().next().unwrap();
    assert_eq!((runs.time.sum_ns(), runs.split.overlap_ns), (150_000, 10_000));
}

#[test]
fn a_marker_that_comes_in_the_next_run_does_not_lengthen_its_own() {
    let profile = load_events(&[op("a", 1, 0, 10, 1), op("b", 1, 20, 10, 2), span("end: a", 2, 25, 0)]);
    assert_eq!(profile.runs.values().next().unwrap().time.sum_ns(), 20_000);
}

#[test]
fn more_runs_than_are_kept_in_memory_add_up() {
    let events: Vec<String> = (0..9000)
        .flat_map(|run| [op("a", run % 3, run * 10, 2, run), op("b", 3, run * 10 + 4, 3, run)])
        .collect();
    let profile = load_events(&events);
    assert_eq!(
        row(&profile, "a").time.histogram.buckets().map(|(_, count)| count).collect::<Vec<_>>(),
        [9000]
    );
    let runs = profile.runs.values().next().unwrap();
    assert_eq!((runs.time.series.count, runs.time.series.min, runs.time.series.max), (9000, 7000, 7000));
    assert_eq!((runs.split.attributed_ns, runs.split.unattributed_ns), (45_000_000, 18_000_000));
}

#[test]
fn a_trace_cut_at_any_byte_gives_its_whole_events() {
    let events = [span(r#"a\"\u00e9"#, 1, 0, 9), op("b", 1, 1, 2, 1), span("c", 2, 0, 1)];
    let text =
        format!(r#"{{"x":[{{"y":"]\"}}"}}],"n":1.5,"traceEvents":[{}],"z":true}}"#, events.join(" , "));
    for cut in 1..text.len() {
        let whole = events.iter().filter(|event| text[..cut].contains(*event)).count();
        for padding in ["", "\0\0\0"] {
            match load([&text[..cut], padding].concat()) {
                Ok(profile) => {
                    assert_eq!((profile.rows.len(), lost(&profile, Loss::TruncatedTrace)), (whole, 1))
                }
                Err(error) => {
                    assert!(whole == 0 && (cut == 1 || error.to_string().contains("cut short")), "{error}")
                }
            }
        }
    }
    assert!(load(&text).unwrap().losses.is_empty());
    for cut in [JAX.len() / 2, JAX.len() - 1] {
        assert_eq!(lost(&load(&JAX[..cut]).unwrap(), Loss::TruncatedTrace), 1);
    }
}

#[test]
fn a_changed_byte_never_panics_and_in_a_gzip_never_goes_unseen() {
    let text = format!("[{},{},{}]", op("a", 1, 0, 9, 1), edge("B", "b", 1, 0), edge("e", "b", 2, 0));
    for (at, byte) in (0..text.len()).flat_map(|at| b"\0\"\\{}[],-9e\xff".map(|byte| (at, byte))) {
        let mut changed = text.clone().into_bytes();
        changed[at] = byte;
        if let Ok(profile) = load(changed) {
            opmeter_capture::to_bytes(&profile).unwrap();
        }
    }
    for at in (100..JAX.len()).step_by(499) {
        let mut changed = JAX.to_vec();
        changed[at] ^= 0x10;
        assert!(load(changed).ok().is_none_or(|profile| lost(&profile, Loss::TruncatedTrace) == 1), "{at}");
    }
}

/// Gives one byte for each call, as a slow pipe may.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(&mut buffer[..1])
    }
}

#[test]
fn every_encoding_gives_the_same_profile() {
    let text = format!("[{},]\r\n", span("é😀", 1, 2, 3));
    let expected = load(&text).unwrap();
    assert_eq!(figures(&expected, "é😀"), (1, 3, 3));
    let marked = format!("\u{feff}{text}");
    let mut files = vec![marked.clone().into_bytes(), text.replace("name", r"n\u0061me").into_bytes()];
    for text in [&text, &marked] {
        files.push(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        files.push(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
    }
    for file in files {
        let in_two_members = [gzip(&file[..9]), gzip(&file[9..]), vec![0; 5]].concat();
        for file in [gzip(&file), in_two_members, file] {
            assert_eq!(import(&mut Trickle(&file), "t").unwrap(), expected);
        }
    }
}

#[test]
fn utf16_that_is_cut_inside_a_character_is_only_cut_short() {
    let first = format!("[{},", span("a", 1, 2, 3));
    let text = format!("{first}{}]", span("😀", 1, 5, 1));
    let file: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for cut in 2 * first.len()..file.len() {
        assert_eq!(lost(&load(&file[..cut]).unwrap(), Loss::TruncatedTrace), 1, "{cut}");
    }
}

#[test]
fn values_larger_than_the_window_are_read_or_passed_over() {
    let long = r#"\"\\x"#.repeat(150_000);
    let event = format!(r#"{{"args":{{"a":"{long}"}},"ph":"X","name":"a","ts":0,"dur":1}}"#);
    let profile =
        load(format!(r#"{{"systemTraceEvents":"{long}","traceEvents":[{event},{event}]}}"#)).unwrap();
    assert_eq!(row(&profile, "a").count(), 2);
}

#[test]
fn refusals_name_the_file_and_the_cause() {
    let good = span("a", 1, 2, 3);
    for (text, cause) in [
        (String::new(), "empty"),
        ("name,count".into(), "starts with \"name,count\""),
        (r#"{"ops":[]}"#.into(), "no \"traceEvents\""),
        (r#"[{"file":"a.c"}]"#.into(), "has a \"ph\""),
        (format!("[{good},\n{good}\n{good}]"), "line 3, byte 92: expected a comma"),
        (format!("[{good}][{good}]"), "more follows"),
        (format!("[{}]", good.replace(":2", ":\"2,5\"")), "\"ts\" of event 1 is \"2,5\""),
        (format!("[{}]", good.replace(":3", ":-3")), "\"dur\" of event 1"),
    ] {
        let message = refusal(text);
        assert!(message.starts_with("t.json: ") && message.contains(cause), "{message}");
    }
    assert_eq!(load("[]").unwrap(), Profile::default());
    let partly = load_events(&[good.clone(), good.replace("dur", "x"), "{}".into(), "null".into()]);
    assert_eq!((row(&partly, "a").count(), lost(&partly, Loss::SkippedTraceEvent)), (1, 1));
}

#[test]
fn endless_input_meets_a_limit() {
    let endless = |start: &str, byte| import(&mut start.as_bytes().chain(io::repeat(byte)), "t").unwrap_err();
    for (error, limit) in [
        (endless(r#"[{"name":""#, b'a'), "16 MiB in one event"),
        (endless("", b'['), "128 levels"),
        (endless(r#"{"a":"#, b'['), "128 levels"),
    ] {
        assert!(matches!(&error, Error::Limit(message) if message.contains(limit)), "{error}");
    }
    let many = |count, event: &dyn Fn(u64) -> String| {
        refusal(format!("[{}]", (0..=count as u64).map(event).collect::<Vec<_>>().join(",")))
    };
    assert!(many(0, &|_| span(&"n".repeat(limits::NAME_BYTES + 1), 0, 0, 0)).contains("in one name"));
    assert!(many(limits::OPEN_SPANS_PER_THREAD, &|at| edge("B", "a", at, 0)).contains("open at once"));
    assert!(
        many(limits::OPEN_SPANS_PER_THREAD, &|at| span("a", 0, at, 100_000 - 2 * at))
            .contains("open at once")
    );
    assert!(many(limits::THREADS, &|at| span("a", at, 0, 0)).contains("threads"));
}

#[test]
fn names_past_the_limit_share_a_row_and_totals_stay_right() {
    let count = limits::NAMES as u64 + 10;
    let profile = load_events(&(0..count).map(|at| span(&at.to_string(), 0, at, 1)).collect::<Vec<_>>());
    assert_eq!((figures(&profile, "(overflow)"), lost(&profile, Loss::Overflow)), ((10, 10, 10), 10));
    assert_eq!(profile.rows.values().map(|row| row.total_ns()).sum::<u64>(), count * 1000);
}
