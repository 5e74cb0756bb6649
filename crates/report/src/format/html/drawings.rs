//! The page's call paths and timeline, as arrays that refer to one list of `keys`.

use std::cmp::Reverse;

use crate::format::export::stacks;
use crate::layout::columns;
use crate::layout::json_writer::{Json, Value};
use crate::query::ViewOptions;
use opmeter_model::{Distinct, Event, Extent, Profile, RowKey, Weights};

/// The most that a page holds of each.
pub const PATHS: usize = 20_000;
pub const EVENTS: usize = 50_000;

type Keys<'a> = Distinct<&'a RowKey>;

pub fn write(json: &mut Json, profile: &Profile, options: &ViewOptions) {
    let mut keys = Keys::default();
    paths(json, profile, options, &mut keys);
    events(json, profile, options, &mut keys);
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
/// too coarse for nanoseconds since the epoch.
fn events<'a>(json: &mut Json, profile: &'a Profile, options: &ViewOptions, keys: &mut Keys<'a>) {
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
        let mut is_kept = vec![false; events.len()];
        let mut newest: Vec<usize> = (0..events.len()).collect();
        newest.sort_by_cached_key(|&at| Reverse(unix_ns(events[at])));
        newest[..EVENTS].iter().for_each(|&at| is_kept[at] = true);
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
}
