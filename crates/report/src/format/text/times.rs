//! Tables of where the time went.

use std::cmp::Reverse;

use super::cells::{self, or_absent, time};
use super::{Report, SIDE_ROWS};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::SortKey;
use crate::query::{self, Entry, Section, View};

/// A table of times, which is the same for ops, groups, spans and passes.
pub struct Times {
    table: Table,
    has_bounded_rows: bool,
}

/// The position of the first column that says what a row is.
const LABELS: usize = 12;

impl Times {
    pub fn new(section: Section) -> Self {
        let (place, what) = match section {
            Section::Ops => ("op", "type"),
            Section::Spans => ("at", "span"),
            Section::Passes => ("at", "pass"),
        };
        let figures = ["self%", "self", "total", "at most", "calls", "mean", "p99", "max", "memory"];
        let mut columns = figures.map(Number).to_vec();
        columns.extend([Number("size in"), Number("size out"), Number("rows")]);
        columns.extend([Text(place), Text(what), Text("name")]);
        Self { table: Table::new(&columns), has_bounded_rows: false }
    }

    /// `sort` adds the column that the order depends on, if that is not always there.
    pub fn entry(&mut self, entry: &Entry, indent: &str, sort: SortKey) {
        let (key, row) = (entry.key(), entry.row());
        let is_bounded = row.uncertain_ns > 0;
        let at_least = if is_bounded { ">=" } else { "" };
        let size =
            |sum: u64| query::ratio(sum as f64, row.sizes.calls as f64).map(|mean| mean.round() as u64);
        let shown_if = |is_shown: bool, ns: u64| if is_shown { time(ns) } else { String::new() };
        let cells = vec![
            or_absent(entry.share, units::percent),
            format!("{at_least}{}", time(row.self_ns)),
            shown_if(row.total_ns() != row.self_ns, row.total_ns()),
            shown_if(is_bounded, row.total_ns().saturating_add(row.uncertain_ns)),
            units::count(row.count()),
            or_absent(row.time.series.mean(), units::duration),
            or_absent(row.time.percentile_ns(99).map(|ns| ns as f64), units::duration),
            shown_if(sort == SortKey::Max, row.time.series.max.unsigned_abs()),
            or_absent(row.memory.mean(), units::bytes),
            size(row.sizes.before).map(units::count).unwrap_or_default(),
            size(row.sizes.after).map(units::count).unwrap_or_default(),
            entry.members().map(|members| units::count(members as u64)).unwrap_or_default(),
            cells::place_of(key),
            format!("{indent}{}", key.op_type),
            cells::own_name(entry),
        ];
        self.has_bounded_rows |= is_bounded;
        if row.failures.is_empty() {
            self.table.row(Style::Plain, cells);
        } else {
            self.table.row(Style::Red, cells);
            self.table.note(Style::Red, LABELS, format!("FAILED: {}", units::failures(row)));
        }
    }

    /// The first `limit` entries, then one line that sums the rest.
    pub fn entries(&mut self, entries: &[&Entry], indent: &str, sort: SortKey, limit: usize) {
        let (shown, rest) = entries.split_at(limit.min(entries.len()));
        shown.iter().for_each(|entry| self.entry(entry, indent, sort));
        if !rest.is_empty() {
            let share = rest.iter().map(|entry| entry.share).sum();
            let self_ns = rest.iter().map(|entry| entry.self_ns()).fold(0, u64::saturating_add);
            self.remainder(share, self_ns, format!("{indent}({} more)", units::count(rest.len() as u64)));
        }
    }

    /// Time that has no row.
    pub fn remainder(&mut self, share: Option<f64>, self_ns: u64, what: String) {
        let mut cells = vec![or_absent(share, units::percent), time(self_ns)];
        cells.resize(LABELS + 1, String::new());
        cells.push(what);
        self.table.row(Style::Dim, cells);
    }

    pub fn note(&mut self, style: Style, text: String) {
        self.table.note(style, 0, text);
    }

    pub fn print(mut self, report: &mut Report) {
        if self.has_bounded_rows {
            self.note(
                Style::Dim,
                ">= The trace only bounds this time; it may reach the \"at most\" figure.".into(),
            );
        }
        self.table.print(&mut report.page);
    }
}

impl Report<'_, '_> {
    pub(super) fn times(&mut self, title: &str, entries: &[&Entry], sort: SortKey, limit: usize) {
        let Some(first) = entries.first() else { return };
        self.page.heading(&format!("{title}, by {}", cells::sort_name(sort)));
        let mut times = Times::new(first.section());
        times.entries(entries, "", sort, limit);
        if entries.iter().take(limit).any(|entry| entry.row().sizes.calls > 0) {
            times.note(Style::Dim, "Sizes are the mean size of the IR before and after a call.".into());
        }
        times.print(self);
    }

    /// Each graph's time over the runs in which it ran, where there is more than one.
    pub(super) fn graphs(&mut self, view: &View) {
        let Some(runs) = view.runs.filter(|runs| runs.graphs.len() > 1) else { return };
        let mut graphs: Vec<_> = (runs.graphs.iter())
            .filter(|&(&index, totals)| self.options.keeps_graph(index) && totals.self_time.count > 0)
            .collect();
        if graphs.is_empty() {
            return;
        }
        let figures = ["self%", "self", "runs", "per run", "min", "max", "graph"].map(Number);
        let mut table = Table::new(&[&figures[..], &[Text("name")]].concat());
        let limit = self.limit(SIDE_ROWS);
        graphs.sort_by_key(|(_, totals)| Reverse(u64::try_from(totals.self_time.sum).ok()));
        for (&index, totals) in graphs.iter().take(limit).copied() {
            let series = &totals.self_time;
            let name = self.profile.graph(view.model, index).and_then(|graph| graph.name.as_ref());
            let cells = vec![
                units::percent(series.sum as f64 / view.whole_ns(Section::Ops) as f64),
                units::duration(series.sum as f64),
                units::count(series.count),
                or_absent(series.mean(), units::duration),
                units::duration(series.min as f64),
                units::duration(series.max as f64),
                index.map_or("none".to_owned(), |index| index.to_string()),
                name.map(ToString::to_string).unwrap_or_default(),
            ];
            table.row(Style::Plain, cells);
        }
        cells::note_rest(&mut table, graphs.len(), limit);
        self.page.heading("Graphs, over the runs in which each ran");
        table.print(&mut self.page);
    }
}
