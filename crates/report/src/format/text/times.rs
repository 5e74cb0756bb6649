//! Tables of where the time went.

use super::cells::{self, or_absent, time};
use super::{Report, SIDE_ROWS, bounds};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::SortKey;
use crate::query::{self, Entry, Interval, Section, View};

/// A table of times, which is the same for ops, groups, spans and passes.
pub struct Times {
    table: Table,
    /// What the shares are of.
    whole_ns: u64,
    has_bounded_rows: bool,
    has_helpers: bool,
}

/// The position of the first column that says what a row is.
const LABELS: usize = 14;

impl Times {
    pub fn new(view: &View, section: Section) -> Self {
        let (place, what) = match section {
            Section::Ops => ("op", "type"),
            Section::Spans => ("at", "span"),
            Section::Passes => ("at", "pass"),
        };
        let figures = [
            "self%", "self", "total", "at most", "workers", "helping", "calls", "mean", "p99", "max",
            "memory",
        ];
        let mut columns = figures.map(Number).to_vec();
        columns.extend([Number("size in"), Number("size out"), Number("rows")]);
        columns.extend([Text(place), Text(what), Text("name"), Text("source")]);
        Self {
            table: Table::new(&columns),
            whole_ns: view.whole_ns(section),
            has_bounded_rows: false,
            has_helpers: false,
        }
    }

    /// `sort` adds the column that the order depends on, if that is not always there.
    pub fn entry(&mut self, entry: &Entry, indent: &str, sort: SortKey) {
        let (key, row) = (entry.key(), entry.row());
        let (self_time, is_bounded) = (entry.self_time(), row.uncertain_ns > 0);
        let of_call = |ns: Option<f64>, spell: fn(Interval) -> String| {
            ns.map_or(units::ABSENT.to_owned(), |ns| spell(entry.call_time(ns)))
        };
        let total = Interval::at_least(row.total_ns() as f64, row.uncertain_ns as f64);
        let size =
            |sum: u64| query::ratio(sum as f64, row.sizes.calls as f64).map(|mean| mean.round() as u64);
        let shown_if = |is_shown: bool, ns: u64| if is_shown { time(ns) } else { String::new() };
        let cells = vec![
            self.share(self_time, entry.own_ns()),
            // The mark explains the "at most" column, so it is there however near the bounds are.
            if self_time.under_ns > 0.0 && self_time.ns > 0.0 {
                format!(">={}", time(row.self_ns))
            } else {
                bounds::time(self_time)
            },
            if row.total_ns() == row.self_ns { String::new() } else { bounds::time(total) },
            shown_if(is_bounded, row.total_ns().saturating_add(row.uncertain_ns)),
            entry.pool().map(|pool| time(pool.worker_ns)).unwrap_or_default(),
            shown_if(row.helping_ns > 0, row.helping_ns),
            units::count(row.count()),
            of_call(row.time.series.mean(), bounds::mean),
            of_call(row.time.percentile_ns(99).map(|ns| ns as f64), bounds::time),
            of_call((sort == SortKey::Max).then_some(row.time.series.max as f64), bounds::time),
            or_absent(row.memory.mean(), units::bytes),
            size(row.sizes.before).map(units::count).unwrap_or_default(),
            size(row.sizes.after).map(units::count).unwrap_or_default(),
            entry.members().map(|members| units::count(members as u64)).unwrap_or_default(),
            cells::place_of(key),
            format!("{indent}{}", key.op_type),
            cells::own_name(entry),
            entry.info.and_then(|info| info.source.as_ref()).map(units::source).unwrap_or_default(),
        ];
        self.has_bounded_rows |= is_bounded;
        self.has_helpers |= row.helping_ns > 0;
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
            let own_ns = rest.iter().map(|entry| entry.own_ns()).fold(0, u64::saturating_add);
            self.remainder(
                Interval::of_self_times(rest.iter().copied()),
                own_ns,
                format!("{indent}({} more)", units::count(rest.len() as u64)),
            );
        }
    }

    /// Time that has no row.
    pub fn remainder(&mut self, self_time: Interval, own_ns: u64, what: String) {
        let mut cells = vec![self.share(self_time, own_ns), bounds::time(self_time)];
        cells.resize(LABELS + 1, String::new());
        cells.push(what);
        self.table.row(Style::Dim, cells);
    }

    /// What only helped other rows has none, which is not the same as having taken no time.
    fn share(&self, self_time: Interval, own_ns: u64) -> String {
        if own_ns == 0 && self_time.ns > 0.0 {
            return units::ABSENT.to_owned();
        }
        bounds::share(Interval { ns: own_ns as f64, ..self_time }, self.whole_ns)
    }

    pub fn note(&mut self, style: Style, text: String) {
        self.table.note(style, 0, text);
    }

    pub fn print(mut self, report: &mut Report) {
        if self.has_bounded_rows {
            self.note(
                Style::Dim,
                ">= and < The clock or the trace only bounds this time; it may reach the \"at most\" figure."
                    .into(),
            );
        }
        if self.has_helpers {
            let text = "Helping is self time as another row's worker. That row's wall time covers it, so it has no share.";
            self.note(Style::Dim, text.into());
        }
        self.table.print(&mut report.page);
    }
}

impl Report<'_, '_> {
    pub(super) fn times(
        &mut self,
        view: &View,
        title: &str,
        entries: &[&Entry],
        sort: SortKey,
        limit: usize,
    ) {
        let Some(first) = entries.first() else { return };
        self.title(view, title, &format!("by {}", cells::sort_name(sort)));
        let mut times = Times::new(view, first.section());
        times.entries(entries, "", sort, limit);
        if entries.iter().take(limit).any(|entry| entry.row().sizes.calls > 0) {
            times.note(Style::Dim, "Sizes are the mean size of the IR before and after a call.".into());
        }
        times.print(self);
    }

    /// Each graph's time over the runs in which it ran, where there is more than one.
    pub(super) fn graphs(&mut self, view: &View) {
        let Some(runs) = view.runs.filter(|runs| runs.graphs.len() > 1) else { return };
        let graphs: Vec<_> = (runs.graphs.iter())
            .filter(|&(&index, totals)| self.options.keeps_graph(index) && totals.self_time.count > 0)
            .collect();
        if graphs.is_empty() {
            return;
        }
        let figures = ["self%", "self", "runs", "per run", "min", "max", "graph"].map(Number);
        let mut table = Table::new(&[&figures[..], &[Text("name")]].concat());
        let limit = self.limit(SIDE_ROWS);
        let graphs =
            query::largest_first(graphs, |(_, totals)| u64::try_from(totals.self_time.sum).unwrap_or(0));
        for (&index, totals) in graphs.iter().take(limit).copied() {
            let series = &totals.self_time;
            let name = query::graph_name(self.profile, view.model, view.variant, index);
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
        if view.pool().is_some() {
            table.note(Style::Dim, 0, "What the runs' workers did is not in these times.".into());
        }
        let runs = if view.is_sampled() { "sampled runs" } else { "runs" };
        self.page.heading(&format!("Graphs, over the {runs} in which each ran"));
        table.print(&mut self.page);
    }
}
