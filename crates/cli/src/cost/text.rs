//! `opmeter cost --format text`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::tally::{Entry, Tally, convention_name};
use opmeter_cost::analytic::Estimate;
use opmeter_cost::annotate;
use opmeter_model::Name;
use opmeter_report::layout::table::Column::{self, Number, Text};
use opmeter_report::layout::table::{Page, Style, Table};
use opmeter_report::layout::units;

/// How many ops are named for each cause of a lower bound.
const NAMED: usize = 5;

/// Flops, transcendentals and bytes over all runs.
type Sums = [Option<i128>; 3];

pub fn page(tally: &Tally, top: usize, colour: bool) -> Page {
    let mut page = Page::new(colour);
    totals(tally, &mut page);
    loops(tally, top, &mut page);
    types(tally, top, &mut page);
    ops(tally, top, &mut page);
    page
}

fn totals(tally: &Tally, page: &mut Page) {
    let module = tally.module;
    let total = &tally.costs.totals[module.entry()];
    let name = if module.name.is_empty() { &module.graphs[module.entry()].name } else { &module.name };
    let size = units::counted(tally.entries().count() as u64, "instruction");
    page.heading(&format!("{name}: {size}, {} convention", convention_name(tally.convention)));
    let at_least = if total.gaps == 0 { "" } else { "at least " };
    let mut line = |label: &str, figure: String| {
        page.wrapped(Style::Plain, &format!("  {label:17}"), &format!("{at_least}{figure}"));
    };
    let figures =
        [("FLOPs", total.flops), ("transcendentals", total.transcendentals), ("bytes accessed", total.bytes)];
    for (label, figure) in figures {
        let figure = figure.unwrap_or(0);
        let (sign, size) = (if figure < 0 { "-" } else { "" }, figure.unsigned_abs());
        let rounded = if size < 10_000 {
            String::new()
        } else {
            format!(" ({sign}{})", units::quantity(size as f64, ""))
        };
        line(label, format!("{sign}{}{rounded}", units::count(size)));
    }
    if let Some(seconds) = total.seconds {
        line("optimal time", units::duration(seconds * 1e9));
    }
    for (position, (gap, entries)) in tally.gaps().enumerate() {
        if position == 0 {
            page.heading("The totals are a lower bound");
        }
        let mut names: Vec<String> = entries
            .iter()
            .take(NAMED)
            .map(|entry| format!("{} ({})", entry.op.name, type_of(entry)))
            .collect();
        if entries.len() > NAMED {
            names.push(format!("and {} more", entries.len() - NAMED));
        }
        page.wrapped(Style::Plain, "  ", &format!("{}: {}", gap.reason(), names.join(", ")));
    }
}

fn loops(tally: &Tally, top: usize, page: &mut Page) {
    let loops = tally.entries().filter(|entry| entry.op.opcode() == "while" && entry.runs.direct > 0);
    let rows = loops.map(|entry| {
        let trips = entry.cost.trip_count.map_or_else(|| "taken as 1".into(), units::count);
        let sums = times(&entry.cost.estimate, [entry.runs.direct; 3]);
        (
            sums,
            vec![
                entry.op.name.to_string(),
                entry.graph.name.to_string(),
                units::count(entry.runs.direct),
                trips,
            ],
        )
    });
    let columns = [Text("loop"), Text("in"), Number("runs"), Number("trips")];
    table("Loops, with all that they call", &columns, rows.collect(), top, page);
}

/// The work of a fusion goes to the types inside it, and its bytes to the fusion.
fn types(tally: &Tally, top: usize, page: &mut Page) {
    let mut by_type = BTreeMap::<Name, (Sums, u64)>::new();
    for entry in tally.entries().filter(|entry| !entry.op.is_control_flow()) {
        let runs = entry.runs.direct.saturating_add(entry.runs.fused);
        let working = if entry.op.is_fusion() { 0 } else { runs };
        let (sums, count) = by_type.entry(type_of(&entry)).or_default();
        for (sum, term) in
            sums.iter_mut().zip(times(&entry.cost.estimate, [working, working, entry.runs.direct]))
        {
            *sum = term.map(|term| term.saturating_add(sum.unwrap_or(0))).or(*sum);
        }
        *count = count.saturating_add(runs);
    }
    let rows = by_type.into_iter().filter(|(_, (sums, count))| *count > 0 && *sums != [Some(0); 3]);
    let rows = rows.map(|(op_type, (sums, count))| (sums, vec![op_type.to_string(), units::count(count)]));
    table("By type, over all runs", &[Text("type"), Number("runs")], rows.collect(), top, page);
}

fn ops(tally: &Tally, top: usize, page: &mut Page) {
    let leaves = tally.entries().filter(|entry| entry.runs.direct > 0 && !entry.op.is_control_flow());
    let costed = leaves.map(|entry| (times(&entry.cost.estimate, [entry.runs.direct; 3]), entry));
    let rows = costed.filter(|(sums, _)| *sums != [Some(0); 3]).map(|(sums, entry)| {
        let source = Name::from(annotate::source_name(entry.op).unwrap_or_default());
        let texts = [&entry.op.name, &type_of(&entry), &source].map(Name::to_string);
        let line = tally.source_line(&entry).map(units::source).unwrap_or_default();
        let shape = entry.op.result.without_layout().to_string();
        (sums, texts.into_iter().chain([line, shape, units::count(entry.runs.direct)]).collect())
    });
    let columns = [Text("op"), Text("type"), Text("source"), Text("line"), Text("shape"), Number("runs")];
    table("By op, over all runs", &columns, rows.collect(), top, page);
}

/// Prints the `top` rows that have the most flops, each with its sums after its own cells.
fn table(heading: &str, columns: &[Column], mut rows: Vec<(Sums, Vec<String>)>, top: usize, page: &mut Page) {
    if rows.is_empty() {
        return;
    }
    rows.sort_by_key(|(sums, _)| Reverse(*sums));
    let mut table =
        Table::new(&[columns, &[Number("FLOPs"), Number("transcend."), Number("bytes")]].concat());
    let hidden = rows.len().saturating_sub(top);
    for (sums, mut cells) in rows.into_iter().take(top) {
        for (sum, unit) in sums.into_iter().zip(["", "", "B"]) {
            let shown = sum.map(|sum| units::quantity(sum as f64, unit));
            cells.push(shown.unwrap_or_else(|| units::ABSENT.into()));
        }
        table.row(Style::Plain, cells);
    }
    if hidden > 0 {
        table.note(Style::Dim, 0, format!("and {} more; --top all shows them", units::count(hidden as u64)));
    }
    page.heading(heading);
    table.print(page);
}

fn times(estimate: &Estimate, runs: [u64; 3]) -> Sums {
    let figures = [estimate.flops, estimate.transcendentals, estimate.bytes];
    [0, 1, 2].map(|which| Some(i128::from(figures[which]?) * i128::from(runs[which])))
}

/// A custom call goes by its target.
fn type_of(entry: &Entry) -> Name {
    match entry.op.target() {
        Some(target) => format!("{} {}", entry.op.op_type, Name::from(target)).into(),
        None => entry.op.op_type.clone(),
    }
}
