//! A diff for scripts.

use std::io::Write;

use super::wording;
use crate::format::json::VERSION;
use crate::layout::columns;
use crate::layout::json_writer::Json;
use crate::query::ViewOptions;
use opmeter_model::compare::{Change, Diff, FailureKey, FailureOrigin, Group, Match, Shift};
use opmeter_model::{Result, RowKey};

pub fn write(diff: &Diff, options: &ViewOptions, out: &mut dyn Write) -> Result<()> {
    let mut json = Json::new(out);
    json.object(|json| {
        json.field("version", VERSION);
        json.field("verdict", diff.verdict.label());
        json.field("base_captures", diff.base_captures);
        json.field("new_captures", diff.new_captures);
        json.field("phase", diff.options.phase.label());
        json.field("threshold", diff.options.threshold);
        json.field("max_drift", diff.options.max_drift);
        json.field("group", diff.options.group.map(Group::label));
        json.key("notes").objects(&diff.notes, |json, &note| {
            let (key, message) = wording::note(note);
            json.field("key", key);
            json.field("message", message);
        });
        match diff.drift {
            None => json.field("drift", None::<f64>),
            Some(drift) => json.key("drift").object(|json| shift(json, Some(drift.shift))),
        }
        if !diff.device_drifts.is_empty() {
            json.key("device_drifts").objects(&diff.device_drifts, |json, (device, drift)| {
                json.field("device", device);
                shift(json, Some(drift.shift));
            });
        }
        json.key("totals").objects(&diff.totals, |json, total| {
            json.field("model", &total.key.model);
            figures(json, diff, total);
        });
        let changes = diff.changes.iter().take(options.limit.unwrap_or(usize::MAX));
        json.key("changes").objects(changes, |json, change| {
            columns::identity(&change.key, &change.name, &mut |column, value| json.field(column, value));
            figures(json, diff, change);
            json.field("base_calls", change.base_calls);
            json.field("new_calls", change.new_calls);
            json.field("layer", change.layer.as_ref());
            json.field("matched_by", change.matched.map(Match::label));
            json.field("base_members", change.members[0]);
            json.field("new_members", change.members[1]);
            match &change.former {
                None => json.field("was", None::<f64>),
                Some((key, name)) => json.key("was").object(|json| {
                    columns::identity(key, name, &mut |column, value| json.field(column, value));
                }),
            }
        });
        json.key("new_failures").objects(&diff.new_failures, |json, (key, count)| failure(json, key, *count));
    });
    Ok(json.finish()?)
}

/// What a row and a total both have.
fn figures(json: &mut Json, diff: &Diff, change: &Change) {
    let RowKey { variant, device, .. } = &*change.key;
    columns::variant_and_device(variant, device, &mut |column, value| json.field(column, value));
    json.field("verdict", change.verdict.label());
    json.field("per", if change.is_per_run { "run" } else { "capture" });
    json.field("statistic", diff.statistic.label());
    json.field("base_ns", change.base_ns);
    json.field("new_ns", change.new_ns);
    let (change_ns, change_shift) = change.for_programs();
    json.field("change_ns", change_ns);
    shift(json, change_shift);
}

fn shift(json: &mut Json, shift: Option<Shift>) {
    json.field("change", shift.map(|shift| shift.change));
    json.field("noise", shift.and_then(|shift| shift.noise));
}

fn failure(json: &mut Json, key: &FailureKey, count: u64) {
    let (kind, status, graph, index, error) = match &key.origin {
        &FailureOrigin::Telemetry { source, code, graph, op } => {
            ("telemetry", Some((source, code)), graph, op, None)
        }
        FailureOrigin::Pass { error } => ("pass", None, None, None, Some(error)),
    };
    json.field("model", &key.model);
    json.field("kind", kind);
    json.field("name", &key.name);
    json.field("source", status.map(|(source, _)| source));
    json.field("code", status.map(|(_, code)| code));
    json.field("graph", graph);
    json.field("index", index);
    json.field("error", error);
    json.field("count", count);
}
