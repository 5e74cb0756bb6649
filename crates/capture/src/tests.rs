//! Captures keep everything, and nothing that is loaded can do harm.

use std::sync::Arc;

use super::codec::encode;
use super::file::{frame, from_bytes, read, to_bytes};
use super::limits;
use super::wire::Encoder;
use opmeter_model::Error;
use opmeter_model::compare::sample::Dice;
use opmeter_model::*;

fn payload(profile: &Profile) -> Vec<u8> {
    encode(profile, Vec::new()).bytes
}

fn refusal(bytes: &[u8]) -> Error {
    from_bytes(bytes).expect_err("the capture loaded")
}

#[test]
fn a_loaded_capture_is_the_profile() {
    for seed in 0..40 {
        let profile = Dice::new(seed).profile();
        assert_eq!(from_bytes(&to_bytes(&profile).unwrap()).unwrap(), profile, "seed {seed}");
    }
}

#[test]
fn empty_and_extreme_profiles_survive() {
    for profile in (0..200).map(|seed| Dice::extreme(seed).profile()).chain([Profile::default()]) {
        assert_eq!(from_bytes(&to_bytes(&profile).unwrap()).unwrap(), profile);
    }
}

#[test]
fn every_cut_is_refused_as_a_cut() {
    let bytes = to_bytes(&Dice::new(1).profile()).unwrap();
    for length in 1..bytes.len() {
        let error = read(&mut &bytes[..length], "x.opm").unwrap_err();
        assert!(
            matches!(&error, Error::InvalidData(message) if message.starts_with("x.opm: the capture is cut short"))
        );
    }
    assert_eq!(refusal(&[]).to_string(), "the file is empty");
    assert!(refusal(&bytes.repeat(2)).to_string().contains("more data follows"));
}

#[test]
fn every_changed_byte_is_refused_as_damage() {
    let mut bytes = to_bytes(&Dice::new(1).profile()).unwrap();
    for at in 0..bytes.len() {
        // Every value for the header and the checksum; every bit in between.
        let is_frame = at < 20 || at >= bytes.len() - 4;
        for mask in (1..=255u8).filter(|mask| is_frame || mask.is_power_of_two()) {
            bytes[at] ^= mask;
            let message = read(&mut bytes.as_slice(), "x").unwrap_err().to_string();
            assert!(message.contains("damaged"), "byte {at}, mask {mask}: {message}");
            bytes[at] ^= mask;
        }
    }
}

#[test]
fn a_newer_version_is_named_and_not_called_damaged() {
    let Error::Unsupported(message) = refusal(&frame(b"anything", 3)) else { panic!("the wrong error") };
    assert!(message.contains("version 3") && message.contains("newer") && !message.contains("damaged"));
    assert!(matches!(refusal(&frame(&payload(&Profile::default()), 0)), Error::InvalidData(_)));
}

/// The outermost message around a profile's fields, with a string table.
fn handmade(fields: &dyn Fn(&mut Encoder)) -> Vec<u8> {
    let mut out = Encoder::default();
    nested(&mut out, 1, fields);
    nested(&mut out, 3, &|_| {});
    frame(&out.bytes, 1)
}

fn nested(out: &mut Encoder, number: usize, fields: &dyn Fn(&mut Encoder)) {
    let start = out.open(number);
    fields(out);
    out.close(start);
}

#[test]
fn fields_from_a_later_writer_are_skipped() {
    let bytes = handmade(&|out| {
        // These two numbers have a meaning from version 2 on.
        out.varint(16, 7);
        nested(out, 12, &|out| out.double(5, 0.5));
        nested(out, 13, &|_| {});
        out.varint(23, 7);
        out.double(1000, 0.5);
        nested(out, 1 << 28, &|out| out.bytes.push(0xff));
        out.bytes.extend([0xb5, 0x01, 1, 2, 3, 4]);
        out.varint(15, 42);
    });
    let (threads, processes) = (vec![Thread::default()], vec![Process::default()]);
    let expected = Profile { threads, processes, overhead_ns: Some(42), ..Profile::default() };
    assert_eq!(from_bytes(&bytes).unwrap(), expected);
}

#[test]
fn contents_that_break_the_schema_are_refused_by_cause() {
    type Fields = fn(&mut Encoder);
    fn row(out: &mut Encoder, kind: u64, histogram: &[u64]) {
        nested(out, 1, &|out| {
            nested(out, 1, &|out| out.varint(3, kind));
            nested(out, 2, &|out| {
                nested(out, 1, &|out| {
                    nested(out, 2, &|out| histogram.iter().for_each(|&n| out.bare_varint(n)))
                });
            });
        });
    }
    let cases: [(&str, Fields); 9] = [
        ("not in its table", |out| nested(out, 14, &|out| out.varint(1, 1))),
        ("not in its table", |out| nested(out, 11, &|_| {})),
        ("same key", |out| (0..2).for_each(|_| nested(out, 14, &|_| {}))),
        ("is repeated", |out| (0..2).for_each(|_| out.varint(15, 1))),
        ("should be an integer", |out| out.double(15, 1.0)),
        ("larger number", |out| nested(out, 12, &|out| out.varint(1, 1 << 32))),
        ("kind of event", |out| row(out, 3, &[])),
        ("impossible bucket", |out| row(out, 2, &[1919, 1, 0, 1])),
        ("impossible bucket", |out| row(out, 2, &[5, 0])),
    ];
    for (cause, fields) in cases {
        let message = refusal(&handmade(&fields)).to_string();
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

fn one_of_everything() -> Profile {
    let key = Arc::new(RowKey::new(Kind::Op, "ADD"));
    let mut row = Row::default();
    row.time.record(100, Stamp::default());
    let event = Event { key: key.clone(), thread: 0, time_ns: 0, extent: Extent::Open, metadata: None };
    Profile {
        rows: [(key.clone(), row.into())].into(),
        paths: vec![CallPath { parent: None, key, count: 1, self_ns: 100 }],
        timeline: vec![event.clone(), Event { thread: 1, ..event }],
        threads: vec![Thread::default(); 2],
        processes: vec![Process::default()],
        ..Profile::default()
    }
}

fn only_row(profile: &mut Profile) -> &mut Row {
    profile.rows.values_mut().next().unwrap()
}

fn with_a_slow_run(profile: &mut Profile) -> &mut Runs {
    let key = profile.paths[0].key.clone();
    let events = vec![RunEvent { key, offset_ns: 0, duration_ns: 100, self_ns: 100, is_added: false }];
    let runs = profile.runs.entry(RunKey::default()).or_default();
    runs.time.record(100, Stamp::default());
    runs.slowest.push(SlowRun { duration_ns: 100, waiting_ns: Some(100), events, ..SlowRun::default() });
    runs
}

/// Neither side lets such a profile through, even behind a valid checksum.
fn assert_refused(profile: &Profile, cause: &str) {
    for error in [to_bytes(profile).unwrap_err(), refusal(&frame(&payload(profile), 2))] {
        assert!(error.to_string().contains(cause), "{cause}: {error}");
    }
}

#[test]
fn impossible_profiles_are_neither_written_nor_read() {
    type Edit = fn(&mut Profile);
    fn time(profile: &mut Profile) -> &mut Timing {
        &mut only_row(profile).time
    }
    fn open(profile: &mut Profile, threads: &[u32]) {
        let span = |&thread| OpenSpan { key: RowKey::new(Kind::Op, "").into(), thread, elapsed_ns: 1 };
        profile.open_spans = threads.iter().map(span).collect();
    }
    fn slow(profile: &mut Profile) -> &mut SlowRun {
        with_a_slow_run(profile).slowest.last_mut().unwrap()
    }
    let cases: [(&str, Edit); 27] = [
        ("not among the runs", |profile| with_a_slow_run(profile).unsampled.count = 2),
        ("not among the runs", |profile| with_a_slow_run(profile).unsampled.total_ns = 1),
        ("not among the runs", |profile| {
            with_a_slow_run(profile).unsampled = Unsampled { count: 1, total_ns: 101 }
        }),
        ("out of order", |profile| with_a_slow_run(profile).slowest.insert(0, SlowRun::default())),
        ("waited for longer", |profile| slow(profile).waiting_ns = Some(101)),
        ("were not kept", |profile| slow(profile).is_unsampled = true),
        ("were not kept", |profile| slow(profile).has_lost_events = true),
        ("more self time", |profile| slow(profile).events[0].self_ns = 101),
        ("longer than its self time", |profile| only_row(profile).helping_ns = 1),
        ("lack a cost", |profile| only_row(profile).work.without_flops = 1),
        ("lack a cost", |profile| only_row(profile).work.without_bytes = 1),
        ("open span has no thread", |profile| open(profile, &[2])),
        ("open spans are not grouped", |profile| open(profile, &[0, 1, 0])),
        ("does not add up", |profile| time(profile).histogram.record(100)),
        ("outside the range", |profile| time(profile).series.min = 101),
        ("does not fit", |profile| time(profile).series.sum = 101),
        ("duration is negative", |profile| time(profile).series.min = -1),
        ("kind of a run", |profile| {
            drop(profile.rows.insert(RowKey::new(Kind::Run, "").into(), Box::default()))
        }),
        ("before its parent", |profile| profile.paths[0].parent = Some(0)),
        ("occurs twice", |profile| profile.paths.push(profile.paths[0].clone())),
        ("has no process", |profile| profile.processes.clear()),
        ("has no thread", |profile| profile.threads.truncate(1)),
        ("not grouped", |profile| profile.timeline.push(profile.timeline[0].clone())),
        ("count of 0", |profile| profile.losses = [("stray_end".into(), 0)].into()),
        ("plain word", |profile| profile.losses = [("\x1b[2J".into(), 1)].into()),
        ("not finite", |profile| profile.peaks.flops = Some(f64::NAN)),
        ("negative or", |profile| profile.peaks.bytes = Some(-1.0)),
    ];
    assert!(to_bytes(&one_of_everything()).is_ok());
    for (cause, edit) in cases {
        let mut profile = one_of_everything();
        edit(&mut profile);
        assert_refused(&profile, cause);
    }
}

fn chain(depth: u32, name: &str) -> Profile {
    let key = Arc::new(RowKey::new(Kind::Pass, name));
    let path = |at: u32| CallPath { parent: at.checked_sub(1), key: key.clone(), count: 1, self_ns: 1 };
    Profile { paths: (0..depth).map(path).collect(), ..Profile::default() }
}

fn with_ops(ops: impl Iterator<Item = (GraphKey, OpInfo)>) -> Profile {
    let graph = |info| Graph { ops: [(OpId::Index(0), info)].into(), ..Graph::default() };
    Profile { graphs: ops.map(|(key, info)| (key, graph(info))).collect(), ..Profile::default() }
}

fn tuple(depth: u32) -> Profile {
    let shape = (1..depth).fold(Shape::Tuple(Vec::new()), |inner, _| Shape::Tuple(vec![inner]));
    with_ops([(GraphKey::default(), OpInfo { results: vec![shape], ..OpInfo::default() })].into_iter())
}

#[test]
fn nesting_is_allowed_up_to_the_limits_and_no_further() {
    for profile in [chain(limits::PATH_DEPTH, ""), tuple(limits::SHAPE_DEPTH)] {
        let loaded = from_bytes(&to_bytes(&profile).unwrap()).unwrap();
        assert!(loaded == profile);
    }
    assert_refused(&chain(limits::PATH_DEPTH + 1, ""), "call path is more than 8192 deep");
    assert_refused(&tuple(limits::SHAPE_DEPTH + 1), "shape is nested more than 128 deep");
}

#[test]
fn a_small_file_cannot_expand_without_bound() {
    let long = Name::from("x".repeat(20_000));
    let mut details = Profile::default();
    let row = details.rows.entry(RowKey::new(Kind::Op, long.clone()).into()).or_default();
    row.details.named = (0..30_000).map(|number| (number.to_string().into(), Detail::NONE)).collect();
    let mut open = one_of_everything();
    open.threads[0].name = long.clone();
    open.open_spans = vec![OpenSpan { key: open.paths[0].key.clone(), thread: 0, elapsed_ns: 0 }; 20_000];
    let mut slow = one_of_everything();
    let events = &mut with_a_slow_run(&mut slow).slowest[0].events;
    let key = RowKey::new(Kind::Op, long.clone()).into();
    *events = vec![RunEvent { key, ..events[0] }; 20_000];
    let mut all = vec![chain(2000, &"x".repeat(500)), details, open, slow];
    for (variant, device) in [(long.clone(), Name::default()), (Name::default(), long)] {
        let mut profile = chain(200, "");
        let key = Arc::new(RowKey { variant, device, ..RowKey::new(Kind::Op, "") });
        profile.paths.iter_mut().for_each(|path| path.key = key.clone());
        all.push(profile);
    }
    for profile in all {
        assert!(refusal(&frame(&payload(&profile), 2)).to_string().contains("would expand"));
    }

    let mut profile = one_of_everything();
    let key = Arc::new(RowKey::new(Kind::Op, "x".repeat(20_000)));
    let mut bytes =
        payload(&Profile { timeline: vec![Event { key, ..profile.timeline.remove(0) }], ..profile });
    // The profile is the first field. Put 20,000 more uses of its one key into it.
    let mut rest = &bytes[1..];
    let length = super::wire::take_varint(&mut rest).unwrap() as usize;
    let mut out = Encoder::default();
    nested(&mut out, 1, &|out| {
        out.bytes.extend(&rest[..length]);
        (0..20_000).for_each(|_| nested(out, 11, &|out| nested(out, 4, &|out| out.varint(3, 1))));
    });
    bytes = [&out.bytes, &rest[length..]].concat();
    assert!(refusal(&frame(&bytes, 1)).to_string().contains("would expand"));

    // Two bytes stand for a row of hundreds. They are counted before any is made.
    let rows = handmade(&|out| out.bytes.extend([0x0a, 0x00].repeat(1_600_000)));
    let paths = handmade(&|out| out.bytes.extend([0x12, 0x00].repeat(4_000_000)));
    for file in [rows, paths] {
        assert!(matches!(refusal(&file), Error::Limit(message) if message.contains("640 MiB once loaded")));
    }
}

#[test]
fn an_endless_stream_is_read_no_further_than_its_header_says() {
    use std::io::Read;
    let mut header = to_bytes(&Profile::default()).unwrap();
    assert!(read(&mut header.as_slice().chain(std::io::repeat(0)), "x").is_err());
    header[12..20].copy_from_slice(&(limits::PAYLOAD_BYTES + 1).to_le_bytes());
    assert!(matches!(read(&mut header.as_slice().chain(std::io::repeat(0)), "x"), Err(Error::Limit(_))));
}

#[test]
fn a_file_has_version_2_only_if_it_holds_something_that_version_1_lacks() {
    fn rekey(profile: &mut Profile, edit: fn(&mut RowKey)) {
        edit(Arc::make_mut(&mut profile.timeline[0].key));
    }
    let edits: [fn(&mut Profile); 13] = [
        |profile| with_a_slow_run(profile).unsampled.count = 1,
        |profile| rekey(profile, |key| key.variant = "v".into()),
        |profile| rekey(profile, |key| key.device = "d".into()),
        |profile| {
            profile.runs = [(RunKey { variant: "v".into(), ..RunKey::default() }, Runs::default())].into()
        },
        |profile| profile.runs.entry(RunKey::default()).or_default().workers.threads = 1,
        |profile| {
            profile.graphs =
                [(GraphKey { variant: "v".into(), ..GraphKey::default() }, Graph::default())].into()
        },
        |profile| *only_row(profile) = Row { self_ns: 1, helping_ns: 1, ..Row::default() },
        |profile| only_row(profile).workers.total_ns = 1,
        |profile| only_row(profile).details.other.count = 1,
        |profile| *only_row(profile).work = Work { calls: 1, without_bytes: 1, ..Work::default() },
        |profile| profile.threads[0].is_track = true,
        |profile| profile.threads[0].device = "d".into(),
        |profile| {
            profile.open_spans =
                vec![OpenSpan { key: profile.paths[0].key.clone(), thread: 0, elapsed_ns: 0 }]
        },
    ];
    let version = |profile: &Profile| to_bytes(profile).unwrap()[8];
    // Any host has slow runs, and a reader that skips them or a fate gets nothing wrong.
    let mut plain = one_of_everything();
    with_a_slow_run(&mut plain);
    plain.processes[0].fate = Some(Fate::Finished);
    assert_eq!(version(&plain), 1);
    assert_eq!(from_bytes(&to_bytes(&plain).unwrap()).unwrap(), plain);
    for (number, edit) in edits.into_iter().enumerate() {
        let mut profile = one_of_everything();
        edit(&mut profile);
        assert_eq!(version(&profile), 2, "edit {number}");
    }
}

/// Otherwise a merge would be refused though it could be stored, or be let through and then lose detail.
#[test]
fn a_merge_is_measured_as_its_capture_is_charged() {
    let mut merger = compare::Merger::default();
    for seed in 0..300 {
        let mut profile = Dice::new(seed).profile();
        let model = Name::from(seed.to_string());
        let graphs = profile.graphs.into_iter();
        profile.graphs =
            graphs.map(|(key, graph)| (GraphKey { model: model.clone(), ..key }, graph)).collect();
        let runs = profile.runs.into_iter();
        profile.runs = runs.map(|(key, runs)| (RunKey { model: model.clone(), ..key }, runs)).collect();
        merger.add(profile).unwrap();
    }
    let measured = merger.measure().unwrap() as u64;
    let charged = encode(&merger.finish(), Vec::new()).budget.memory;
    assert!((charged - 4096..=charged).contains(&measured), "{measured} against {charged}");
}
