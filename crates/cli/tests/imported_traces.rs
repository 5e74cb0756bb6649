//! Imported traces as the formats show them. The importer and the formats first meet in this crate.

use std::collections::BTreeMap;

use serde_json::json;

use opmeter_import::import;
use opmeter_model::{Loss, Profile, Result, Row};
use opmeter_report::{Format, Options};

const JAX: &[u8] = include_bytes!("../../../tests/fixtures/traces/jax_mlp_loop.trace.json.gz");

fn load(bytes: impl AsRef<[u8]>) -> Result<Profile> {
    import(&mut bytes.as_ref(), "t.json", Default::default()).map(|imported| imported.profile)
}

fn load_events(events: &[String]) -> Profile {
    load(format!("[{}]", events.join(","))).unwrap()
}

fn span(name: &str, thread: u64, start_us: u64, duration_us: u64) -> String {
    format!(r#"{{"ph":"X","name":"{name}","tid":{thread},"ts":{start_us},"dur":{duration_us}}}"#)
}

fn edge(phase: &str, name: &str, time_us: u64, id: u64) -> String {
    format!(r#"{{"ph":"{phase}","name":"{name}","ts":{time_us},"id":{id}}}"#)
}

fn row<'a>(profile: &'a Profile, name: &str) -> &'a Row {
    profile.rows.iter().find(|(key, _)| profile.display_name(key).to_text() == name).expect(name).1
}

fn lost(profile: &Profile, cause: Loss) -> u64 {
    profile.losses.get(cause.key()).copied().unwrap_or(0)
}

fn export(profile: &Profile, format: &str) -> Vec<u8> {
    Format::named(format).unwrap().to_bytes(profile, &Options::default()).unwrap()
}

#[test]
fn unpaired_edges_are_counted_and_keep_their_children() {
    let profile = load_events(&[edge("E", "gone", 1, 0), edge("B", "open", 2, 0), span("child", 0, 3, 4)]);
    assert_eq!((lost(&profile, Loss::StrayEnd), lost(&profile, Loss::OpenSpan)), (1, 1));
    assert_eq!(profile.rows.len(), 1);
    assert_eq!(export(&profile, "folded"), b"open;child 4000\n");
}

#[test]
fn a_child_that_overruns_by_rounding_keeps_its_parent() {
    let profile = load_events(&[span("run", 0, 0, 10), span("last", 0, 4, 7), span("other", 0, 9, 20)]);
    assert_eq!(export(&profile, "folded"), b"run 4000\nrun;last 5000\nother 20000\n");
}

#[test]
fn extreme_times_give_a_profile_that_can_be_stored_and_exported() {
    let at =
        |time: i64, duration: i64| json!({"ph": "X", "name": "a", "ts": time, "dur": duration}).to_string();
    let most = i64::MAX / 1000;
    let profile = load_events(&[at(-most, most), at(-1, most), at(most, most), at(most, 0)]);
    assert_eq!(row(&profile, "a").count(), 4);
    for format in ["capture", "chrome", "pprof", "prometheus"] {
        export(&profile, format);
    }
}

#[test]
fn our_own_export_reads_back() {
    let profile = load(JAX).unwrap();
    let again = load(export(&profile, "chrome")).unwrap();
    let certain = |profile: &Profile| -> Vec<_> {
        profile.rows.iter().map(|(key, row)| (key.clone(), row.time.histogram.clone(), row.self_ns)).collect()
    };
    assert_eq!(certain(&again), certain(&profile));
    // Ids too large for a viewer are replaced, so threads are compared by name.
    let events = |profile: &Profile| -> BTreeMap<_, _> {
        let thread = |position: u32| profile.threads[position as usize].name.clone();
        let events = profile.timeline.iter();
        events.map(|event| ((thread(event.thread), event.time_ns, event.key.clone()), event.extent)).collect()
    };
    assert_eq!(events(&again), events(&profile));
}
