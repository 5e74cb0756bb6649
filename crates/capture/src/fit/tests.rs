//! The limits are small here, so that the profiles can be. `c_tests/capture` fills a real recorder.

use std::sync::Arc;

use super::encode;
use crate::limits::Limits;
use crate::{codec, frame, from_bytes, to_bytes};
use opmeter_model::compare::sample::Dice;
use opmeter_model::*;

const SMALL: Limits = Limits { payload: 1 << 20, memory: 1 << 20, text: 1 << 20 };

/// What comes back from a capture within `limits`.
fn stored(profile: &Profile, limits: Limits) -> Result<Profile> {
    let encoded = encode(profile, 0, limits)?;
    let loaded = from_bytes(&frame(&encoded.bytes, encoded.version)).unwrap();
    let mut charge = codec::encode(&loaded, Vec::new()).budget;
    crate::check::profile(&loaded, &mut charge, usize::MAX).unwrap();
    limits.check(&charge, encoded.bytes.len() as u64).unwrap();

    let sums = |profile: &Profile| -> Vec<_> {
        let rows = profile.rows.iter();
        rows.map(|(key, row)| (key.clone(), row.time.series.clone(), row.self_ns)).collect()
    };
    assert!(sums(&loaded) == sums(profile) && loaded.runs.keys().eq(profile.runs.keys()));
    Ok(loaded)
}

fn op(index: i64) -> Arc<RowKey> {
    Arc::new(RowKey { index: Some(index), ..RowKey::new(Kind::Op, "ADD") })
}

fn two_threads() -> Profile {
    Profile { processes: vec![Process::default()], threads: vec![Thread::default(); 2], ..Profile::default() }
}

fn losses(profile: &Profile) -> Vec<(&str, u64)> {
    profile.losses.iter().map(|(cause, &count)| (cause.as_str(), count)).collect()
}

#[test]
fn a_busy_thread_keeps_its_newest_events_and_a_quiet_one_keeps_all() {
    let event = |thread, time_ns| Event { key: op(0), thread, time_ns, extent: Extent::Open, metadata: None };
    let events = (0..40_000).map(|at| event(0, at)).chain((0..5).map(|at| event(1, at)));
    let profile = Profile { timeline: events.collect(), ..two_threads() };
    let loaded = stored(&profile, SMALL).unwrap();
    assert!(loaded.timeline == profile.timeline[30_000..]);
    assert_eq!(losses(&loaded), [("timeline_dropped", 30_000)]);

    let loaded = stored(&profile, Limits { payload: 300_000, ..Limits::OF_A_CAPTURE }).unwrap();
    assert_eq!(losses(&loaded), [("timeline_dropped", 20_000)]);
}

#[test]
fn the_oldest_open_spans_stay() {
    let spans = (0..60_000).rev().map(|elapsed_ns| OpenSpan { key: op(0), thread: 1, elapsed_ns });
    let profile = Profile { open_spans: spans.collect(), ..two_threads() };
    assert!(stored(&profile, SMALL).unwrap().open_spans == profile.open_spans[..30_000]);
}

#[test]
fn the_costliest_paths_stay_under_their_own_parents() {
    let mut profile = Profile::default();
    for index in 0..4000 {
        let parent = Some(profile.paths.len() as u32);
        profile.paths.push(CallPath { parent: None, key: op(index), count: 1, self_ns: 0 });
        profile.paths.push(CallPath { parent, key: op(index), count: 1, self_ns: index as u64 });
    }
    let loaded = stored(&profile, SMALL).unwrap();
    assert_eq!(losses(&loaded), [("call_path_dropped", 4000)]);
    for (at, (pair, index)) in (0..).step_by(2).zip(loaded.paths.chunks(2).zip(2000..)) {
        assert_eq!((pair[0].parent, &pair[0].key), (None, &op(index)));
        assert_eq!((pair[1].parent, pair[1].self_ns), (Some(at), index as u64));
    }
}

#[test]
fn slow_runs_lose_their_events_before_call_paths_go() {
    let event = RunEvent { key: op(0), offset_ns: 0, duration_ns: 1, self_ns: 1, is_added: false };
    let run = |duration_ns| SlowRun { duration_ns, events: vec![event.clone(); 2500], ..SlowRun::default() };
    let profile = Profile {
        runs: [(RunKey::default(), Runs { slowest: [30, 20, 10].map(run).into(), ..Runs::default() })].into(),
        paths: (0..5000).map(|at| CallPath { parent: None, key: op(at), count: 1, self_ns: 1 }).collect(),
        ..Profile::default()
    };
    let loaded = stored(&profile, SMALL).unwrap();
    let kept = loaded.slow_runs().map(|run| (run.duration_ns, run.events.len(), run.has_lost_events));
    assert_eq!(Vec::from_iter(kept), [(30, 2500, false), (20, 0, true), (10, 0, true)]);
    assert!(loaded.paths == profile.paths);
}

#[test]
fn the_cheaper_details_join_the_rest() {
    let detail = |total_ns| Detail { count: 1, total_ns, ..Detail::NONE };
    let row = |index: i64| {
        let named = (1..=256).map(|ns| (format!("{index} {ns}").into(), detail(ns))).collect();
        Box::new(Row { details: Breakdown { named, other: Detail::NONE }.into(), ..Row::default() })
    };
    let profile =
        Profile { rows: (0..40).map(|index| (op(index), row(index))).collect(), ..Profile::default() };
    for row in stored(&profile, SMALL).unwrap().rows.values() {
        assert_eq!(row.details.other, Detail { count: 128, ..detail(128 * 129 / 2) });
        assert_eq!(row.details.named.len(), 128);
    }
}

#[test]
fn the_models_that_ran_longest_keep_their_graph_totals() {
    let mut profile = Profile::default();
    for ns in 0..400 {
        let runs = profile.runs.entry(RunKey::new(ns.to_string().into(), Phase::Steady)).or_default();
        runs.time.record(ns, Stamp::default());
        runs.graphs.insert(None, GraphRuns::default());
    }
    let loaded = stored(&profile, SMALL).unwrap();
    assert_eq!(losses(&loaded), [("graph_total_dropped", 200)]);
    assert!(loaded.runs.values().all(|runs| runs.graphs.is_empty() == (runs.time.sum_ns() < 200)));
}

#[test]
fn histograms_get_coarser_and_keep_every_sample() {
    let mut row = Row::default();
    (0..1000).for_each(|bucket| row.time.record(Histogram::bounds(bucket).0, Stamp::default()));
    let rows = (0..150).map(|index| (op(index), Box::new(row.clone()))).collect();
    let loaded = stored(&Profile { rows, ..Profile::default() }, SMALL).unwrap();
    assert_eq!(losses(&loaded), [("coarse_histogram", 150)]);
    let coarse = &loaded.rows[&op(0)].time;
    assert_eq!(coarse.histogram.buckets().count(), 250);
    for percent in [50, 90, 99] {
        let [found, exact] = [coarse, &row.time].map(|time| time.percentile_ns(percent).unwrap() as f64);
        assert!((found / exact - 1.0).abs() < 0.1, "{found} for {exact}");
    }
}

fn deep_paths(depth: u32, name_size: usize) -> Profile {
    let key = Arc::new(RowKey::new(Kind::Pass, "x".repeat(name_size)));
    let path = |at: u32| CallPath { parent: at.checked_sub(1), key: key.clone(), count: 1, self_ns: 1 };
    Profile { paths: (0..depth).map(path).collect(), ..Profile::default() }
}

#[test]
fn long_names_are_paid_for_with_padding_and_then_with_paths() {
    // 2,000 paths have 2,001,000 frames, of 501 bytes each.
    let profile = deep_paths(2000, 500);
    let file = to_bytes(&profile).unwrap();
    assert!(from_bytes(&file).unwrap() == profile);
    let least = (2_001_000 * 501 - (256 << 20)) / 256;
    assert!((least..least + 5000).contains(&file.len()), "{}", file.len());

    let loaded = stored(&deep_paths(400, 500), SMALL).unwrap();
    assert_eq!(losses(&loaded), [("call_path_dropped", 200)]);
}

#[test]
fn rows_are_never_given_up() {
    let rows = |count, model_size| {
        let model = Name::from("m".repeat(model_size));
        let key = |index| Arc::new(RowKey { model: model.clone(), ..RowKey::clone(&op(index)) });
        Profile { rows: (0..count).map(|index| (key(index), Box::default())).collect(), ..Profile::default() }
    };
    let refusal = |profile| stored(&profile, SMALL).unwrap_err().to_string();
    assert!(refusal(rows(3000, 1)).contains("1 MiB once loaded"));
    assert!(stored(&rows(1000, 50_000), SMALL).unwrap().losses.is_empty());
    assert!(refusal(rows(1000, 200_000)).contains("would expand"));
}

#[test]
fn any_profile_under_any_limits_is_stored_within_them_or_refused() {
    let mut lightened = 0;
    for mut dice in (0..150).flat_map(|seed| [Dice::new(seed), Dice::extreme(seed)]) {
        let profile = dice.profile();
        let whole = codec::encode(&profile, Vec::new());
        let mut near = |figure: u64| figure * (70 + dice.below(60)) / 100;
        let limits =
            Limits { payload: near(whole.bytes.len() as u64), memory: near(whole.budget.memory), text: 0 };
        match stored(&profile, limits) {
            Ok(loaded) => lightened += usize::from(loaded != profile),
            Err(error) => assert!(matches!(error, Error::Limit(_)), "{error}"),
        }
    }
    assert!(lightened > 30, "{lightened}");
}
