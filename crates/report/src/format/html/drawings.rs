//! The page's call paths and timeline, as arrays that refer to one list of `keys`.

use std::cmp::Reverse;

use crate::format::export::stacks;
use crate::layout::columns;
use crate::layout::json_writer::{Json, Value};
use crate::query::{self, View, ViewOptions};
use opmeter_model::{Distinct, Event, Extent, Lookup, Profile, RowKey, RunEvent, RunKey, SlowRun, Weights};

/// The most that a page holds of each.
pub const PATHS: usize = 20_000;
pub const EVENTS: usize = 50_000;

type Keys<'a> = Distinct<&'a RowKey>;

pub fn write(json: &mut Json, profile: &Profile, views: &[View], options: &ViewOptions) {
    let mut keys = Keys::default();
    paths(json, profile, options, &mut keys);
    let start_ns = events(json, profile, options, &mut keys);
    kept_runs(json, views, start_ns, &mut keys);
    json.key("keys").objects(keys, |json, key| {
        json.field("phase", key.phase.label());
        columns::identity(key, profile.display_name(key), &mut |column, value| json.field(column, value));
        columns::variant_and_device(&key.variant, &key.device, &mut |column, value| {
            json.field(column, value)
        });
    });
}

/// `[parent, key, count, self_ns, total_ns]`, heaviest first, which puts a parent before its children.
/// They are scaled to all runs, since a run can hold those of a model that is sampled at another rate.
fn paths<'a>(json: &mut Json, profile: &'a Profile, options: &ViewOptions, keys: &mut Keys<'a>) {
    let paths = &profile.paths;
    let weights = Weights::of(profile);
    let estimate = |at: usize, measured| Weights::scale(measured, weights.of_path(at));
    let mut totals: Vec<u64> =
        paths.iter().enumerate().map(|(at, path)| estimate(at, path.self_ns)).collect();
    for (at, path) in paths.iter().enumerate().rev() {
        if let Some(parent) = stacks::caller(profile, path).filter(|&parent| parent < at) {
            totals[parent] = totals[parent].saturating_add(totals[at]);
        }
    }
    let mut order: Vec<usize> =
        (0..paths.len()).filter(|&at| options.keeps_model(&paths[at].key.model)).collect();
    order.sort_by_key(|&at| Reverse(totals[at]));
    json.field("paths_omitted", order.len().saturating_sub(PATHS));
    let mut positions = vec![None; paths.len()];
    json.key("paths").array(|json| {
        for (position, &at) in order.iter().take(PATHS).enumerate() {
            let path = &paths[at];
            json.array(|json| {
                json.value(stacks::caller(profile, path).and_then(|parent| *positions.get(parent)?));
                json.value(keys.insert_full(&path.key).0);
                [estimate(at, path.count), estimate(at, path.self_ns), totals[at]]
                    .into_iter()
                    .for_each(|figure| json.value(figure));
            });
            positions[at] = Some(position);
        }
    });
}

/// `[thread, key, start_ns, duration_ns, extent]`. Times start at 0, since a script's numbers are
/// too coarse for nanoseconds since the epoch. Gives the Unix time of that 0.
fn events<'a>(json: &mut Json, profile: &'a Profile, options: &ViewOptions, keys: &mut Keys<'a>) -> u64 {
    let unix_ns = |event: &Event| {
        let thread = profile.threads.get(event.thread as usize);
        let process = thread.and_then(|thread| profile.processes.get(thread.process as usize));
        event.time_ns.saturating_add(process.map_or(0, |process| process.origin_unix_ns))
    };
    let is_shown = |event: &&Event| {
        options.keeps_model(&event.key.model) && !matches!(event.extent, Extent::Status { code: 0, .. })
    };
    let mut events: Vec<&Event> = profile.timeline.iter().filter(is_shown).collect();
    json.field("events_omitted", events.len().saturating_sub(EVENTS));
    if events.len() > EVENTS {
        // Each model, variant and phase gives its newest in turn, so that a busy one crowds out no other.
        let (mut given, mut turns) = (Lookup::<RunKey, u64>::default(), vec![0; events.len()]);
        let newest = query::largest_first((0..events.len()).collect(), |&at| unix_ns(events[at]));
        for &at in &newest {
            let count = given.entry(events[at].key.run_key()).or_default();
            *count += 1;
            turns[at] = *count;
        }
        let mut is_kept = vec![false; events.len()];
        query::largest_first(newest, |&at| !turns[at])[..EVENTS].iter().for_each(|&at| is_kept[at] = true);
        events =
            events.into_iter().zip(is_kept).filter_map(|(event, is_kept)| is_kept.then_some(event)).collect();
    }
    let start_ns = events.iter().map(|event| unix_ns(event)).min().unwrap_or(0);
    json.key("events").array(|json| {
        for event in events {
            let (duration, extent) = match event.extent {
                Extent::Span { duration_ns } => (duration_ns.into(), "span"),
                Extent::Added { duration_ns } => (duration_ns.into(), "added"),
                Extent::Open => (Value::Null, "open"),
                Extent::Status { .. } => (Value::Null, "failure"),
            };
            json.array(|json| {
                json.value(event.thread);
                json.value(keys.insert_full(&event.key).0);
                json.value(unix_ns(event) - start_ns);
                json.value(duration);
                json.value(extent);
            });
        }
    });
    start_ns
}

/// `[view, rank, start_ns, events]` for the runs that were kept for being slow, whose events are
/// `[key, offset_ns, duration_ns, extent]`, or null if there is no room. Each view's slowest has the first claim.
fn kept_runs<'a>(json: &mut Json, views: &[View<'a>], start_ns: u64, keys: &mut Keys<'a>) {
    let mut room = EVENTS;
    json.key("kept_runs").array(|json| {
        for rank in 0..2 * SlowRun::MOST_KEPT {
            for (at, view) in views.iter().enumerate() {
                let Some(run) = view.runs.and_then(|runs| runs.slowest.get(rank)) else { continue };
                json.array(|json| {
                    json.value(at);
                    json.value(rank);
                    json.value(i128::from(run.start_unix_ns) - i128::from(start_ns));
                    let Some(left) = room.checked_sub(run.events.len()) else {
                        return json.value(Value::Null);
                    };
                    room = left;
                    json.array(|json| run.events.iter().for_each(|event| kept_event(json, event, keys)));
                });
            }
        }
    });
}

fn kept_event<'a>(json: &mut Json, event: &'a RunEvent, keys: &mut Keys<'a>) {
    json.array(|json| {
        json.value(keys.insert_full(&event.key).0);
        json.value(event.offset_ns);
        json.value(event.duration_ns);
        json.value(if event.is_added { "added" } else { "span" });
    });
}
