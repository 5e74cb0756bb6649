//! Properties of every format, over profiles that have a hostile name in each place that holds one.
//!
//! `tests/python/test_upstream_names.py` does the same through the C ABI, with Python's parsers.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{Format, Options};
use opmeter_model::*;

/// How many names [`profile`] takes.
const NAMES: usize = 12;

fn name() -> impl Strategy<Value = Name> {
    const PIECES: &[&[u8]] = &[
        b",",
        b"\"",
        b"\n",
        b"\r",
        b"\t",
        b"\0",
        b"\x07",
        b"\x1b[2J",
        b"\x7f",
        b"\x9b",
        b"\xc2\x9b",
        b"=",
        b"+",
        b"-",
        b"@",
        b" ",
        b"'",
        b"\\",
        b";",
        b"\xff",
        b"\xc3",
        b"\xed\xa0\x80",
        b"\xe2\x80\xae",
        b"\xe6\xbc\xa2",
        b"x",
        b"</script><img>",
        b"%s",
    ];
    prop::collection::vec(prop::sample::select(PIECES), 0..5).prop_map(|pieces| pieces.concat().into())
}

/// Each row takes `duration_ns`, so 0 gives totals of 0.
fn profile(names: &[Name], duration_ns: u64) -> Profile {
    let mut names = names.iter().cycle().cloned();
    let mut name = || names.next().unwrap();
    let (model, variant, device, at) = (name(), name(), name(), Stamp::default());
    let mut profile = Profile::default();
    let host = [("cpu".into(), name())].into();
    profile.processes.push(Process {
        id: 1,
        name: name(),
        host,
        fate: Some(Fate::Died),
        ..Process::default()
    });
    profile.threads.push(Thread { id: 1, name: name(), ..Thread::default() });
    profile.threads.push(Thread {
        id: 2,
        name: name(),
        is_track: true,
        device: device.clone(),
        ..Thread::default()
    });
    profile.labels.insert(name(), name());
    profile.settings.insert(SettingsKey { name: name(), source: 1, key: name() }, name());
    let status =
        TelemetryKey { model: model.clone(), name: name(), source: 1, code: 1, graph: None, op: None };
    profile.telemetry.insert(status, 1);

    for (kind, graph, parent, index) in [
        (Kind::Op, Some(0), None, Some(0)),
        (Kind::Op, Some(1), None, Some(0)),
        (Kind::Op, None, None, None),
        (Kind::DelegateOp, Some(0), Some(Partition::Index(0)), Some(0)),
        (Kind::DelegateProfiledOp, Some(0), Some(Partition::Named(name())), Some(0)),
        (Kind::Default, Some(0), None, None),
        (Kind::Pass, None, None, None),
    ] {
        let own_name = (kind == Kind::Op && index.is_none()).then(&mut name);
        let key = RowKey {
            model: model.clone(),
            variant: variant.clone(),
            device: if graph == Some(1) { device.clone() } else { Name::default() },
            graph,
            parent,
            index,
            name: own_name,
            ..RowKey::new(kind, name())
        };
        let key = Arc::new(key);
        let mut row = Row { self_ns: duration_ns, failures: [(name(), 1)].into(), ..Row::default() };
        row.time.record(duration_ns, at);
        *row.workers = Workers { total_ns: duration_ns, threads: 1 };
        row.details.named.insert(name(), Detail { count: 1, total_ns: duration_ns, ..Detail::NONE });
        row.uncertain_ns = if kind == Kind::DelegateProfiledOp { 1000 } else { 0 };
        let described = profile.graphs.entry(GraphKey::new(model.clone(), graph)).or_default();
        described.name = Some(name());
        described.ops.extend(key.op_id().map(|id| (id, op_info(&mut name))));
        profile.paths.push(CallPath { parent: None, key: key.clone(), count: 1, self_ns: duration_ns });
        let extent = Extent::Span { duration_ns };
        let time_ns = duration_ns * profile.timeline.len() as u64;
        profile.timeline.push(Event { key: key.clone(), thread: 0, time_ns, extent, metadata: None });
        profile.open_spans.push(OpenSpan { key: key.clone(), thread: 1, elapsed_ns: duration_ns });
        profile.rows.insert(key, row.into());
    }
    let runs = profile.runs.entry(RunKey { model, phase: Phase::Steady, variant }).or_default();
    [7, 1, 1].into_iter().for_each(|calls| runs.time.record(calls * duration_ns, at));
    runs.unsampled = Unsampled { count: 1, total_ns: duration_ns };
    let event = |key: &Arc<RowKey>| RunEvent {
        key: key.clone(),
        offset_ns: 0,
        duration_ns,
        self_ns: duration_ns,
        is_added: false,
    };
    let events = profile.rows.keys().map(event).collect();
    runs.slowest.push(SlowRun { duration_ns: 7 * duration_ns, events, ..SlowRun::default() });
    profile
}

fn op_info(name: &mut dyn FnMut() -> Name) -> OpInfo {
    OpInfo {
        name: Some(name()),
        long_name: Some(name()),
        short_name: Some(name()),
        description: Some(name()),
        category: Some(name()),
        layer: Some(name()),
        source: Some(name()),
        output_names: vec![name(), name()],
        operands: vec![Shape::Array(ArrayShape { element: name(), dims: None })],
        attributes: [(name(), name())].into(),
        cost: Cost { flops: Some(8), bytes: Some(8), lower_bound: Some(name()), ..Cost::default() },
        ..OpInfo::default()
    }
}

fn check_csv(bytes: &[u8], is_ragged: bool) {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).flexible(is_ragged).from_reader(bytes);
    for record in reader.byte_records() {
        for cell in &record.unwrap() {
            let text = String::from_utf8_lossy(cell);
            let is_banner = text.starts_with(&"=".repeat(30));
            let is_formula =
                text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
            assert!(!is_formula || is_banner || text.trim().parse::<f64>().is_ok(), "{text:?} is a formula");
        }
    }
}

fn check(format: &Format, profile: &Profile) {
    let bytes = format
        .to_bytes(profile, &Options::default())
        .unwrap_or_else(|error| panic!("{}: {error}", format.name));
    let text = String::from_utf8_lossy(&bytes);
    match format.name {
        "json" | "chrome" => drop(serde_json::from_slice::<serde_json::Value>(&bytes).unwrap()),
        "csv" => check_csv(&bytes, false),
        "tflite-csv" => check_csv(&bytes, true),
        "html" => assert!(!text.contains("</script><img>"), "a name reached the page as markup"),
        "text" | "short" => {
            assert!(str::from_utf8(&bytes).is_ok(), "{} is not UTF-8", format.name);
            let is_unsafe = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
            assert!(!text.contains(is_unsafe), "a control character reached {}: {text:?}", format.name);
        }
        _ => {}
    }
    // The page's script may speak of NaN.
    if !format.is_binary && format.name != "html" {
        let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
        let is_no_number = |word: &str| word.eq_ignore_ascii_case("nan") || word == "inf";
        assert!(!words.any(is_no_number), "{} has a figure that is no number:\n{text}", format.name);
    }
}

#[test]
fn an_empty_profile_suits_every_format() {
    Format::all().for_each(|format| check(format, &Profile::default()));
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn hostile_names_harm_no_format(
        names in prop::collection::vec(name(), NAMES),
        duration_ns in prop::sample::select(&[0, 1, 1500, 1 << 50][..]),
    ) {
        let profile = profile(&names, duration_ns);
        Format::all().for_each(|format| check(format, &profile));
    }
}
