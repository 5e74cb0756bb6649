//! A diff for people.

use std::io::Write;

use super::wording;
use crate::format::text::cells::place_of;
use crate::layout::table::{Column, Page, Style, Table};
use crate::layout::units;
use crate::query::ViewOptions;
use opmeter_model::Result;
use opmeter_model::compare::{Change, Diff, Drift, FailureOrigin, Shift, Verdict};
use opmeter_model::{Kind, RowKey};

/// How many rows a table has, unless the options say.
const ROWS: usize = 15;

pub fn write(diff: &Diff, options: &ViewOptions, out: &mut dyn Write) -> Result<()> {
    let mut page = Page::new(options.color);
    let headline_style = if diff.verdict == Verdict::Regression { Style::Red } else { Style::Bold };
    page.wrapped(headline_style, "", &headline(diff));
    let basis = format!(
        "{} of the base against {} new; phase {}; threshold {}",
        units::counted(diff.base_captures as u64, "capture"),
        units::count(diff.new_captures as u64),
        diff.options.phase.label(),
        units::percent(diff.options.threshold),
    );
    page.wrapped(Style::Dim, "", &basis);
    if let Some(drift) = diff.drift {
        page.wrapped(Style::Plain, "Drift: ", &describe_drift(drift, diff.options.max_drift));
    }
    for (device, drift) in &diff.device_drifts {
        let text = format!("on {device}, {}", describe_drift(*drift, diff.options.max_drift));
        page.wrapped(Style::Plain, "Drift: ", &text);
    }
    for &note in &diff.notes {
        page.wrapped(Style::Plain, "Note:  ", wording::note(note).1);
    }
    failures(&mut page, diff, options.limit.unwrap_or(ROWS));
    let with_verdict = |wanted: &dyn Fn(Verdict) -> bool| -> Vec<&Change> {
        diff.changes.iter().filter(|change| wanted(change.verdict)).collect()
    };
    let sections = [
        ("Total time", diff.totals.iter().collect()),
        (
            "Largest changes of self time, with drift taken out",
            with_verdict(&|verdict| !matches!(verdict, Verdict::Added | Verdict::Removed)),
        ),
        ("Added", with_verdict(&|verdict| verdict == Verdict::Added)),
        ("Removed", with_verdict(&|verdict| verdict == Verdict::Removed)),
    ];
    for (title, changes) in sections.iter().filter(|(_, changes)| !changes.is_empty()) {
        section(&mut page, title, changes, options.limit);
    }
    Ok(out.write_all(page.as_bytes())?)
}

fn headline(diff: &Diff) -> String {
    let mut parts = Vec::new();
    for (verdict, word) in [
        (Verdict::Regression, "slower"),
        (Verdict::Improvement, "faster"),
        (Verdict::Inconclusive, "in doubt"),
        (Verdict::Added, "added"),
        (Verdict::Removed, "removed"),
    ] {
        if diff.totals.iter().any(|total| total.verdict == verdict && total.shift.is_some()) {
            parts.push(format!("total {word}"));
        }
        match diff.changes.iter().filter(|change| change.verdict == verdict).count() {
            0 => {}
            count => parts.push(format!("{} {word}", units::counted(count as u64, "row"))),
        }
    }
    if !diff.new_failures.is_empty() {
        parts.push(units::counted(diff.new_failures.len() as u64, "new failure"));
    }
    let verdict = match diff.verdict {
        Verdict::Regression => "Regression",
        Verdict::Improvement => "Improvement",
        Verdict::Inconclusive => "Inconclusive: no regression shown, and none ruled out",
        _ => "No change beyond noise",
    };
    if parts.is_empty() { verdict.to_owned() } else { format!("{verdict} ({})", parts.join(", ")) }
}

fn describe_drift(Drift { shift, verdict, is_past_machine }: Drift, max_drift: f64) -> String {
    let limit = units::percent(max_drift);
    let meaning = match verdict {
        Verdict::Unchanged => "within the threshold".to_owned(),
        Verdict::Inconclusive if shift.noise.is_none() => "which may be the machine".to_owned(),
        Verdict::Inconclusive => "no more than the captures of one side differ".to_owned(),
        _ if is_past_machine => format!("more than the {limit} that is put down to the machine"),
        _ => format!("beyond noise. It is the machine or a change to most rows; up to {limit} is let pass"),
    };
    format!("{} in the median row, {meaning}.", signed_percent(shift.change))
}

fn failures(page: &mut Page, diff: &Diff, limit: usize) {
    if diff.new_failures.is_empty() {
        return;
    }
    page.heading("New failures");
    let mut table = Table::new(&[
        Column::Number("count"),
        Column::Text("model"),
        Column::Text("name"),
        Column::Text("op"),
        Column::Text("failure"),
    ]);
    for (key, count) in diff.new_failures.iter().take(limit) {
        let (place, failure) = match &key.origin {
            &FailureOrigin::Telemetry { source, code, graph, op } => (
                place(&RowKey { graph, index: op, ..RowKey::new(Kind::Op, "") }),
                format!("source {source}, code {code}"),
            ),
            FailureOrigin::Pass { error } => ("(pass)".to_owned(), error.to_string()),
        };
        let cells = vec![units::count(*count), key.model.to_string(), key.name.to_string(), place, failure];
        table.row(Style::Red, cells);
    }
    finish(page, table, diff.new_failures.len().saturating_sub(limit));
}

fn section(page: &mut Page, title: &str, changes: &[&Change], limit: Option<usize>) {
    let unit = match changes.iter().filter(|change| change.is_per_run).count() {
        0 => "per capture",
        count if count == changes.len() => "per run",
        _ => "per run, or per capture for a model without runs",
    };
    page.heading(&format!("{title}, {unit}"));
    let mut table = Table::new(&[
        Column::Text("verdict"),
        Column::Number("change"),
        Column::Number("%"),
        Column::Number("noise"),
        Column::Number("base"),
        Column::Number("new"),
        Column::Text("by"),
        Column::Text("model"),
        Column::Text("variant"),
        Column::Text("device"),
        Column::Text("op"),
        Column::Text("type"),
        Column::Text("name"),
        Column::Text("calls"),
    ]);
    let mut left_out = 0;
    for (rank, change) in changes.iter().enumerate() {
        // What fails the comparison is always shown, unless a limit was asked for.
        if rank < limit.unwrap_or(ROWS) || (limit.is_none() && change.verdict == Verdict::Regression) {
            row(&mut table, change);
        } else {
            left_out += 1;
        }
    }
    finish(page, table, left_out);
}

fn finish(page: &mut Page, mut table: Table, left_out: usize) {
    if left_out > 0 {
        table.note(Style::Dim, 0, format!("and {} more", units::count(left_out as u64)));
    }
    table.print(page);
}

fn row(table: &mut Table, change: &Change) {
    let style = match change.verdict {
        Verdict::Regression => Style::Red,
        Verdict::Improvement => Style::Bold,
        Verdict::Unchanged => Style::Dim,
        _ => Style::Plain,
    };
    let known = |figure: Option<String>| figure.unwrap_or_else(|| units::ABSENT.to_owned());
    let is_total = change.key.kind == Kind::Run;
    let calls = change.base_calls.zip(change.new_calls).map(|(base, new)| [base, new].map(calls));
    table.row(
        style,
        vec![
            change.verdict.label().to_owned(),
            sign(change.change_ns).to_owned() + &units::duration(change.change_ns.abs().round()),
            known(change.shift.map(|shift| signed_percent(shift.change))),
            known(change.shift.and_then(|Shift { noise, .. }| noise).map(noise)),
            known(change.base_ns.map(units::duration)),
            known(change.new_ns.map(units::duration)),
            change.shift.map_or("", |_| change.statistic.label()).to_owned(),
            change.key.model.to_string(),
            change.key.variant.to_string(),
            change.key.device.to_string(),
            if is_total { String::new() } else { place(&change.key) },
            if is_total { String::new() } else { change.key.op_type.to_string() },
            if change.name == change.key.op_type { String::new() } else { change.name.to_string() },
            calls.filter(|[base, new]| base != new).map_or_else(String::new, |calls| calls.join(" -> ")),
        ],
    );
}

fn calls(count: f64) -> String {
    units::quantity((count * 100.0).round() / 100.0, "")
}

fn noise(fraction: f64) -> String {
    if fraction < 9.995 { units::percent(fraction) } else { ">999%".to_owned() }
}

/// Where an op is; for other rows, what they are.
fn place(key: &RowKey) -> String {
    match key.kind {
        Kind::Pass => "(pass)".to_owned(),
        kind if kind.is_op() => place_of(key),
        _ => "(span)".to_owned(),
    }
}

fn sign(value: f64) -> &'static str {
    if value < -1e-9 { "-" } else { "+" }
}

fn signed_percent(fraction: f64) -> String {
    let size = (fraction.abs() * 1000.0).round() / 1000.0;
    sign(size.copysign(fraction)).to_owned() + &units::percent(size)
}
