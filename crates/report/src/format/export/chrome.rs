//! `chrome`: the timeline as Chrome trace JSON, for Perfetto.

use std::collections::BTreeSet;
use std::io::Write;

use super::lanes::{self, Placed};
use super::{is_kept, kept, shards};
use crate::layout::json_writer::{Json, Value};
use crate::{Options, query};
use opmeter_capture::{CHROME_CATEGORY_PREFIX, CHROME_SLOW_RUN_CATEGORY};
use opmeter_model::Result;
use opmeter_model::{Distinct, Event, Extent, Name, Partition, Phase, Process, Profile, Thread};

/// Viewers hold times as floating-point microseconds, which lose nanoseconds not far past this.
const EXACT_NS: i128 = 1 << 50;

struct Track<'a> {
    thread: &'a Thread,
    process: &'a Process,
    /// It shows a slow run that has left the timeline.
    is_copy: bool,
    /// From the clock of its process to the trace's.
    offset_ns: i128,
    events: Vec<Placed<'a>>,
}

pub fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let origins = profile.processes.iter().map(|process| process.origin_unix_ns);
    let first_origin = origins.filter(|&origin| origin > 0).min();
    let slow_runs = kept::slow_runs(profile, first_origin.unwrap_or(0));
    let (tracks, origin_unix_ns) = tracks(profile, &slow_runs, first_origin, options);
    let mut json = Json::new(out);
    json.object(|json| {
        json.key("traceEvents").array(|json| events(json, profile, &tracks));
        json.field("displayTimeUnit", "ns");
        if let Some(origin_unix_ns) = origin_unix_ns {
            json.field("beginningOfTime", origin_unix_ns / 1000);
        }
        json.key("otherData").object(|json| {
            json.key("labels").texts(&profile.labels);
            json.key("losses").object(|json| {
                profile.losses.iter().for_each(|(cause, &count)| json.field(cause, count));
            });
            notes(json, profile, options);
        });
    });
    Ok(json.finish()?)
}

/// Only the keys that have something to say.
fn notes(json: &mut Json, profile: &Profile, options: &Options) {
    let alarms = query::alarms(profile);
    let running = query::still_running(profile);
    for (key, message) in
        alarms.into_iter().map(|it| (it.key, it.message)).chain(running.map(|it| ("live", it)))
    {
        json.field(key, message);
    }
    if profile.has_unsampled_runs() {
        let runs = profile.runs.iter().filter(|(key, _)| options.view.keeps_model(&key.model));
        json.key("runs").objects(runs, |json, (key, runs)| {
            json.field("model", &key.model);
            json.field("variant", &key.variant);
            json.field("phase", key.phase.label());
            json.field("count", runs.time.series.count);
            json.field("sampled_count", runs.sampled_count());
        });
    }
}

/// Puts every process on one clock, and returns the Unix time at which that reads 0.
fn tracks<'a>(
    profile: &'a Profile,
    slow_runs: &'a Profile,
    first_origin: Option<u64>,
    options: &Options,
) -> (Vec<Track<'a>>, Option<i128>) {
    let is_shown = |event: &&Event| {
        !matches!(event.extent, Extent::Status { code: 0, .. }) && is_kept(profile, &event.key, &options.view)
    };
    let mut tracks = Vec::new();
    let (mut earliest_ns, mut latest_ns) = (i128::MAX, 0);
    let by_thread = |(source, is_copy): (&'a Profile, bool)| {
        source.timeline.chunk_by(|a, b| a.thread == b.thread).map(move |events| (source, is_copy, events))
    };
    for (source, is_copy, events) in [(profile, false), (slow_runs, true)].into_iter().flat_map(by_thread) {
        let thread = &source.threads[events[0].thread as usize];
        let process = &source.processes[thread.process as usize];
        let offset_ns = i128::from(process.origin_unix_ns.saturating_sub(first_origin.unwrap_or(0)));
        let events = lanes::place(&events.iter().filter(is_shown).collect::<Vec<_>>());
        if let Some((first, last)) = events.first().zip(events.last()) {
            earliest_ns = earliest_ns.min(offset_ns + first.start_ns);
            latest_ns = latest_ns.max(offset_ns + last.start_ns);
            tracks.push(Track { thread, process, is_copy, offset_ns, events });
        }
    }
    let shift_ns = if earliest_ns < 0 || latest_ns > EXACT_NS { earliest_ns } else { 0 };
    tracks.iter_mut().for_each(|track| track.offset_ns -= shift_ns);
    (tracks, first_origin.map(|origin| i128::from(origin) + shift_ns))
}

/// Ids as viewers need them: positive, within 31 bits, and not shared, as those of two containers can be.
struct Ids {
    taken: BTreeSet<u64>,
    last_spare: u64,
}

impl Ids {
    fn take(&mut self, mut id: u64) -> u64 {
        while !(1..1 << 31).contains(&id) || !self.taken.insert(id) {
            self.last_spare += 1;
            id = self.last_spare;
        }
        id
    }
}

fn events(json: &mut Json, profile: &Profile, tracks: &[Track]) {
    // Linux's own ids stay below 2^22.
    let mut ids = Ids { taken: BTreeSet::new(), last_spare: 10_000_000 };
    // Each process's id, and whether its main thread, which shares that id, is still to come.
    let mut pids: Vec<Option<(u64, bool)>> = vec![None; profile.processes.len() + 1];
    let shards = shards::find(profile);
    let unsampled: Distinct<*const Event> = kept::unsampled(profile).map(std::ptr::from_ref).collect();
    for &Track { thread, process, is_copy, offset_ns, ref events } in tracks {
        let position = if is_copy { profile.processes.len() } else { thread.process as usize };
        let (pid, lacks_main) = pids[position].get_or_insert_with(|| {
            let pid = ids.take(process.id);
            name(json, "process_name", pid, pid, &name_or(&process.name, "process", process.id), None);
            (pid, true)
        });
        let is_main = !thread.is_track && thread.id == process.id && std::mem::take(lacks_main);
        let mut thread_name =
            name_or(&thread.name, if thread.is_track { "track" } else { "thread" }, thread.id);
        if !thread.device.is_empty() {
            thread_name = format!("{}: {thread_name}", thread.device.to_text());
        }
        let track = thread.is_track.then_some(thread);
        let mut tids = vec![if is_main { *pid } else { ids.take(thread.id) }];
        name(json, "thread_name", *pid, tids[0], &thread_name, track);
        for placed in events {
            for lane in tids.len()..=placed.lane {
                tids.push(ids.take(0));
                name(
                    json,
                    "thread_name",
                    *pid,
                    tids[lane],
                    &format!("{thread_name} (overlap {lane})"),
                    track,
                );
            }
            // An importer cannot put an added duration among the measured ones, as its start is a guess.
            // And the entry with id 0 stands for many threads, whose spans did run side by side.
            let is_added = matches!(placed.event.extent, Extent::Added { .. });
            let has_moved = placed.lane > 0 && !is_added && thread.id != 0;
            let address = std::ptr::from_ref(placed.event);
            let marks = Marks {
                home_tid: has_moved.then_some(tids[0]),
                is_shard: shards.contains(&address),
                is_unsampled: unsampled.contains(&address),
                is_copy,
            };
            json.object(|json| {
                json.field("pid", *pid);
                json.field("tid", tids[placed.lane]);
                json.field("ts", microseconds(placed.start_ns + offset_ns));
                event(json, profile, placed.event, marks);
            });
        }
    }
}

fn name_or(name: &Name, what: &str, id: u64) -> String {
    if name.is_empty() { format!("{what} {id}") } else { name.to_text().into_owned() }
}

fn name(json: &mut Json, what: &str, pid: u64, tid: u64, name: &str, track: Option<&Thread>) {
    json.object(|json| {
        json.field("ph", "M");
        json.field("name", what);
        json.field("pid", pid);
        json.field("tid", tid);
        json.key("args").object(|json| {
            json.field("name", name);
            if let Some(track) = track {
                json.field("opmeter_track", &track.name);
                json.field("opmeter_device", &track.device);
            }
        });
    });
}

fn microseconds(ns: i128) -> f64 {
    ns as f64 / 1000.0
}

/// What an importer needs to know beyond the event itself.
struct Marks {
    /// The thread of an event that is drawn in one of its extra lanes.
    home_tid: Option<u64>,
    is_shard: bool,
    is_unsampled: bool,
    is_copy: bool,
}

fn event(json: &mut Json, profile: &Profile, event: &Event, marks: Marks) {
    let Marks { home_tid, is_shard, is_unsampled, is_copy } = marks;
    let key = &*event.key;
    match event.extent {
        Extent::Span { duration_ns } | Extent::Added { duration_ns } => {
            json.field("ph", "X");
            json.field("dur", microseconds(duration_ns.into()));
        }
        Extent::Open => json.field("ph", "B"),
        Extent::Status { .. } => {
            json.field("ph", "i");
            json.field("s", "t");
        }
    }
    let shown_name = match (event.extent, profile.display_name(key)) {
        (Extent::Status { .. }, _) => match &key.name {
            Some(error) => format!("failed: {}: {error}", key.op_type).into(),
            None => format!("failed: {}", key.op_type).into(),
        },
        (_, name) if !name.is_empty() => Value::from(name),
        _ => "(unnamed)".into(),
    };
    json.field("name", shown_name);
    let category = [CHROME_CATEGORY_PREFIX, key.kind.label()].concat();
    json.field("cat", if is_copy { CHROME_SLOW_RUN_CATEGORY } else { &category });
    json.key("args").object(|json| {
        let mut arg = |name: &str, value: Value| {
            if value != Value::Null {
                json.field(name, value);
            }
        };
        arg("type", (&key.op_type).into());
        for (name, text) in [("model", &key.model), ("variant", &key.variant), ("device", &key.device)] {
            arg(name, (!text.is_empty()).then_some(text).into());
        }
        arg("phase", (key.phase != Phase::Steady).then(|| key.phase.label()).into());
        arg("graph", key.graph.into());
        arg("index", key.index.into());
        arg("op", key.name.as_ref().into());
        match &key.parent {
            Some(Partition::Index(index)) => arg("partition", (*index).into()),
            Some(Partition::Named(name)) => arg("partition_name", name.into()),
            None => {}
        }
        match event.extent {
            Extent::Added { .. } => arg("start", "estimated".into()),
            Extent::Status { source, code } => {
                arg("source", source.into());
                arg("code", code.into());
            }
            Extent::Span { .. } | Extent::Open => {}
        }
        arg("shard", is_shard.then_some(true).into());
        arg("sampled", is_unsampled.then_some(false).into());
        arg("home_tid", home_tid.into());
        if let Some([first, second]) = event.metadata {
            arg("metadata1", first.into());
            arg("metadata2", second.into());
        }
    });
}
