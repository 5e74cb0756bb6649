//! What a diff says to people, whichever format lays it out. Every string is printable.

use super::wording;
use crate::format::text::cells::model;
use crate::layout::mention::place_of;
use crate::layout::units;
use opmeter_model::compare::{Change, Diff, Drift, FailureOrigin, Group, Match, Statistic, Verdict};
use opmeter_model::{Kind, Name, RowKey};

/// How many rows a table has, unless the options say.
pub const ROWS: usize = 15;

pub struct Sheet {
    pub headline: String,
    pub basis: String,
    pub remarks: Vec<Remark>,
    pub sections: Vec<Section>,
}

pub struct Remark {
    pub label: &'static str,
    /// The only part that is a user's text.
    pub device: Option<String>,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Words,
    Figures,
    /// A user's text.
    Names,
}

pub struct Section {
    pub title: String,
    /// Each column has something in it.
    pub columns: Vec<(&'static str, Holds)>,
    pub rows: Vec<Line>,
    pub left_out: usize,
}

pub struct Line {
    pub verdict: Verdict,
    /// The change of a row, for a drawing. A total or a failure has none.
    pub bar_ns: Option<f64>,
    pub cells: Vec<String>,
}

const CHANGES: [(&str, Holds); 17] = [
    ("verdict", Holds::Words),
    ("change", Holds::Figures),
    ("%", Holds::Figures),
    ("noise", Holds::Figures),
    ("base", Holds::Figures),
    ("new", Holds::Figures),
    ("net", Holds::Figures),
    ("model", Holds::Names),
    ("variant", Holds::Names),
    ("device", Holds::Names),
    ("op", Holds::Words),
    ("rows", Holds::Words),
    ("type", Holds::Names),
    ("name", Holds::Names),
    ("calls", Holds::Words),
    ("match", Holds::Words),
    ("was", Holds::Names),
];

const FAILURES: [(&str, Holds); 5] = [
    ("count", Holds::Figures),
    ("model", Holds::Names),
    ("name", Holds::Names),
    ("op", Holds::Words),
    ("failure", Holds::Names),
];

impl Sheet {
    /// `is_wide` adds the columns that a terminal has no room for.
    pub fn of(diff: &Diff, limit: Option<usize>, is_wide: bool) -> Self {
        let mut remarks = Vec::new();
        let mut remark = |label, device: Option<&Name>, text| {
            remarks.push(Remark { label, device: device.map(Name::to_string), text });
        };
        if let Some(text) = describe_matches(diff) {
            remark("Match", None, text);
        }
        let drifts = diff.device_drifts.iter().map(|(device, drift)| (Some(device), *drift));
        for (device, drift) in diff.drift.map(|drift| (None, drift)).into_iter().chain(drifts) {
            remark("Drift", device, describe_drift(drift, diff.options.max_drift));
        }
        diff.notes.iter().for_each(|&note| remark("Note", None, wording::note(note).1.to_owned()));

        let with_verdict = |wanted: &dyn Fn(Verdict) -> bool| -> Vec<&Change> {
            diff.changes.iter().filter(|change| wanted(change.verdict)).collect()
        };
        let tables = [
            ("Total time", diff.totals.iter().collect()),
            (
                "Largest changes of self time",
                with_verdict(&|verdict| !matches!(verdict, Verdict::Added | Verdict::Removed)),
            ),
            ("Added", with_verdict(&|verdict| verdict == Verdict::Added)),
            ("Removed", with_verdict(&|verdict| verdict == Verdict::Removed)),
        ];
        let mut sections = vec![failures(diff, limit.unwrap_or(ROWS))];
        sections.extend(tables.iter().map(|(title, changes)| section(diff, title, changes, limit, is_wide)));
        sections.retain(|section| !section.rows.is_empty());
        Self { headline: headline(diff), basis: basis(diff), remarks, sections }
    }
}

impl Section {
    fn new(title: String, columns: &[(&'static str, Holds)], mut rows: Vec<Line>, all: usize) -> Self {
        let mut columns = columns.to_vec();
        for at in (0..columns.len()).rev() {
            if rows.iter().all(|row| matches!(row.cells[at].as_str(), "" | units::ABSENT)) {
                columns.remove(at);
                rows.iter_mut().for_each(|row| drop(row.cells.remove(at)));
            }
        }
        Self { title, columns, left_out: all - rows.len(), rows }
    }

    /// Says how many rows were left out, if any.
    pub fn rest(&self) -> Option<String> {
        (self.left_out > 0).then(|| format!("and {} more", units::count(self.left_out as u64)))
    }
}

fn headline(diff: &Diff) -> String {
    let (mut parts, noun) = (Vec::new(), noun(diff));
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
            count => parts.push(format!("{} {word}", units::counted(count as u64, noun))),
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

fn noun(diff: &Diff) -> &'static str {
    diff.options.group.map_or("row", Group::label)
}

fn basis(diff: &Diff) -> String {
    let [base, new] = [diff.base_captures, diff.new_captures].map(|count| count as u64);
    let sides = match diff.compiles.map(|counts| counts.map(|count| units::counted(count as u64, "compile")))
    {
        Some([ours, theirs]) => {
            format!(
                "{} of the base ({ours}) against {} new ({theirs})",
                units::counted(base, "build"),
                units::count(new)
            )
        }
        None => format!("{} of the base against {} new", units::counted(base, "capture"), units::count(new)),
    };
    let times = match diff.statistic {
        Statistic::Typical => "typical times, without stalls",
        Statistic::Mean => "mean times",
    };
    let (phase, threshold) = (diff.options.phase.label(), units::percent(diff.options.threshold));
    format!("{sides}; phase {phase}; threshold {threshold}; {times}")
}

/// Like `30 rows by identity, 2 by name.`
fn describe_matches(diff: &Diff) -> Option<String> {
    let mut text = String::new();
    for how in Match::ALL {
        let count = diff.changes.iter().filter(|change| change.matched == Some(how)).count() as u64;
        if count > 0 {
            let count = if text.is_empty() {
                units::counted(count, if diff.options.group.is_some() { "group" } else { "row" })
            } else {
                format!(", {}", units::count(count))
            };
            text += &format!("{count} by {}", how.label());
        }
    }
    (!text.is_empty()).then(|| text + ".")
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
    let net = if verdict == Verdict::Unchanged { "" } else { " The net changes are without it." };
    format!("{} in the median row, {meaning}.{net}", signed_percent(shift.change))
}

fn failures(diff: &Diff, limit: usize) -> Section {
    let rows = diff.new_failures.iter().take(limit).map(|(key, count)| {
        let (place, failure) = match &key.origin {
            &FailureOrigin::Telemetry { source, code, graph, op } => (
                place(&RowKey { graph, index: op, ..RowKey::new(Kind::Op, "") }),
                format!("source {source}, code {code}"),
            ),
            FailureOrigin::Pass { error } => ("(pass)".to_owned(), error.to_string()),
        };
        let cells = vec![units::count(*count), key.model.to_string(), key.name.to_string(), place, failure];
        Line { verdict: Verdict::Regression, bar_ns: None, cells }
    });
    Section::new("New failures".to_owned(), &FAILURES, rows.collect(), diff.new_failures.len())
}

fn section(diff: &Diff, title: &str, changes: &[&Change], limit: Option<usize>, is_wide: bool) -> Section {
    // What fails the comparison is always shown, unless a limit was asked for.
    let is_shown = |rank: usize, change: &Change| {
        rank < limit.unwrap_or(ROWS) || (limit.is_none() && change.verdict == Verdict::Regression)
    };
    let shown = changes.iter().enumerate().filter(|(rank, change)| is_shown(*rank, change));
    let shown: Vec<&Change> = shown.map(|(_, &change)| change).collect();
    let unit = match shown.iter().filter(|change| change.is_per_run).count() {
        0 if diff.compiles.is_some() => "per build",
        0 => "per capture",
        count if count == shown.len() => "per run",
        _ => "per run, or per capture for a model without runs",
    };
    let mut drifts = diff.drift.iter().chain(diff.device_drifts.iter().map(|(_, drift)| drift));
    let has_drift = drifts.any(|drift| drift.verdict != Verdict::Unchanged);
    // A table of the only model that has a name need not repeat it, nor a model's only variant.
    let mut named = diff.totals.iter().map(|total| &total.key.model).filter(|model| !model.is_empty());
    let (first, last) = (named.next(), named.next_back());
    let is_plain = |change: &&Change| Some(&change.key.model) == first && change.key.kind != Kind::Run;
    let has_model =
        first.is_some() && (last.is_some_and(|last| Some(last) != first) || !shown.iter().all(is_plain));
    let variants = diff.totals.windows(2).map(|pair| [&pair[0].key, &pair[1].key]);
    let has_variant = variants.into_iter().any(|[a, b]| a.model == b.model && a.variant != b.variant);
    let extras =
        Extras { has_drift, has_model: has_model || (first.is_some() && has_variant), has_variant, is_wide };
    let rows = shown.iter().map(|change| {
        let cells = cells(diff, change, extras);
        Line {
            verdict: change.verdict,
            bar_ns: (change.key.kind != Kind::Run).then_some(change.change_ns),
            cells,
        }
    });
    Section::new(format!("{title}, {unit}"), &CHANGES, rows.collect(), changes.len())
}

/// The columns that a table only has where they say something.
#[derive(Clone, Copy)]
struct Extras {
    has_drift: bool,
    has_model: bool,
    has_variant: bool,
    is_wide: bool,
}

fn cells(diff: &Diff, change: &Change, extras: Extras) -> Vec<String> {
    let Extras { has_drift, has_model, has_variant, is_wide } = extras;
    let (key, shift) = (&change.key, change.shift);
    let is_total = key.kind == Kind::Run;
    let known = |figure: Option<String>| figure.unwrap_or_else(|| units::ABSENT.to_owned());
    let time = |ns: f64| units::duration(ns.round());
    let unless = |is_hidden: bool, text: String| if is_hidden { String::new() } else { text };
    let is_layer = diff.options.group == Some(Group::Layer) && key.kind == Kind::Op;
    let members = match change.members {
        [0 | 1, 0 | 1] if diff.options.group.is_none() => String::new(),
        [base, new] if base == new || base.min(new) == 0 => base.max(new).to_string(),
        [base, new] => format!("{base} -> {new}"),
    };
    let calls = change.base_calls.zip(change.new_calls).map(|(base, new)| [base, new].map(calls));
    let calls = calls.filter(|[base, new]| base != new && change.members[0] == change.members[1]);
    let is_worth_saying = |how: &Match| is_wide && *how != Match::Identity && diff.options.group.is_none();
    let was = change.former.as_ref().filter(|(former, _)| is_wide && former.op_type != key.op_type);
    vec![
        change.verdict.label().to_owned(),
        sign(change.change_ns.round()).to_owned() + &time(change.change_ns.abs()),
        known(shift.map(|shift| signed_percent(shift.change))),
        known(shift.and_then(|shift| shift.noise).map(noise)),
        known(change.base_ns.map(time)),
        known(change.new_ns.map(time)),
        known(shift.filter(|_| has_drift).map(|shift| signed_percent(shift.net))),
        unless(!has_model, model(&key.model)),
        unless(!has_variant && !is_total, key.variant.to_string()),
        key.device.to_string(),
        unless(is_total, place(key)),
        unless(is_total, members),
        unless(is_total || is_layer, key.op_type.to_string()),
        unless(change.name == key.op_type && !is_layer, change.name.to_string()),
        calls.map_or_else(String::new, |calls| calls.join(" -> ")),
        change.matched.filter(is_worth_saying).map_or("", Match::label).to_owned(),
        was.map_or_else(String::new, |(former, _)| former.op_type.to_string()),
    ]
}

fn calls(count: f64) -> String {
    units::quantity((count * 100.0).round() / 100.0, "")
}

fn noise(fraction: f64) -> String {
    if fraction < 99.995 { units::percent(fraction) } else { ">9999%".to_owned() }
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
    if !fraction.is_finite() {
        return units::ABSENT.to_owned();
    }
    let size = (fraction.abs() * 1000.0).round() / 1000.0;
    sign(size.copysign(fraction)).to_owned() + &units::percent(size)
}
