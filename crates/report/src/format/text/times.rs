//! Tables of where the time went.

use super::cells::{self, or_absent, time};
use super::row_names::RowNames;
use super::{Report, SIDE_ROWS, bounds};
use crate::layout::table::Column::{Ends, Number, Spare, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::{self, Entry, Interval, Section, View};
use crate::query::{Grouping, SortKey};
use opmeter_model::Name;

/// What the rows of a table are.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    Of(Section),
    /// Those inside delegates' partitions.
    Operators,
    /// Their calls are of all kinds of op, so figures of one call say little.
    Layers,
}

/// A table of times, which is the same for ops, groups, spans and passes.
pub struct Times<'v, 'a> {
    table: Table,
    view: &'v View<'a>,
    rows: Rows,
    /// The column that the order depends on is always there.
    sort: SortKey,
    names: RowNames<'a>,
    /// What the shares are of.
    whole_ns: u64,
    has_bounded_rows: bool,
    has_helpers: bool,
}

/// The position of the first column that says what a row is.
const LABELS: usize = 17;
const AT_MOST: &str = "at most";
const BY_MEDIANS: &str = "by medians";

impl<'v, 'a> Times<'v, 'a> {
    pub fn new(view: &'v View<'a>, rows: Rows, sort: SortKey, page_width: usize) -> Self {
        let (section, place, what) = match rows {
            Rows::Of(Section::Ops) => (Section::Ops, "op", Text("type")),
            Rows::Of(Section::Spans) => (Section::Spans, "at", Text("span")),
            Rows::Of(Section::Passes) => (Section::Passes, "at", Text("pass")),
            // An operator's type starts with what it does, and ends with its kernel.
            Rows::Operators => (Section::Ops, "op", Ends("type")),
            Rows::Layers => (Section::Ops, "op", Text("layer")),
        };
        let spare_unless = |is_needed: bool, header| if is_needed { Number(header) } else { Spare(header) };
        let mut columns = ["self%", "self", "per run", BY_MEDIANS, "total"].map(Number).to_vec();
        columns.extend([Spare(AT_MOST), Number("workers"), Number("helping")]);
        // A partition's headline has the number of calls.
        columns.push(spare_unless(rows != Rows::Operators || sort == SortKey::Count, "calls"));
        columns.push(spare_unless(sort == SortKey::Mean, "mean"));
        columns.extend(["p50", "p99", "max", "memory", "size in", "size out", "rows"].map(Number));
        columns.extend([Text(place), what, Text("replaces"), Text("name"), Text("source")]);
        Self {
            table: Table::new(&columns),
            view,
            rows,
            sort,
            names: RowNames::new(view, page_width),
            whole_ns: view.whole_ns(section),
            has_bounded_rows: false,
            has_helpers: false,
        }
    }

    pub fn entry(&mut self, entry: &Entry<'a>) {
        let (sort, is_layer) = (self.sort, self.rows == Rows::Layers);
        let (key, row) = (entry.key(), entry.row());
        let (self_time, is_bounded) = (entry.self_time(), row.uncertain_ns > 0);
        let of_call = |ns: Option<f64>, spell: fn(Interval) -> String| {
            ns.map_or(units::ABSENT.to_owned(), |ns| spell(entry.call_time(ns)))
        };
        let total = Interval::at_least(row.total_ns() as f64, row.uncertain_ns as f64);
        let size =
            |sum: u64| query::ratio(sum as f64, row.sizes.calls as f64).map(|mean| mean.round() as u64);
        let shown_if = |is_shown: bool, ns: u64| if is_shown { time(ns) } else { String::new() };
        let is_usual = |key: SortKey| !is_layer || sort == key;
        let percentile = |percent| row.time.percentile_ns(percent).map(|ns| ns as f64);
        let (is_group, runs) = (entry.members().is_some(), self.view.sampled_count());
        let per_run = |is_shown: bool, time: Interval| match is_group && is_shown {
            true => bounds::time(time.divided_by(runs.max(1) as f64)),
            false => String::new(),
        };
        let by_medians = Interval { ns: entry.median_own_ns(), ..self_time };
        let cells = vec![
            self.share(self_time, entry.own_ns()),
            // The mark explains the "at most" column, so it is there however near the bounds are.
            if self_time.under_ns > 0.0 && self_time.ns > 0.0 {
                format!(">={}", time(row.self_ns))
            } else {
                bounds::time(self_time)
            },
            per_run(runs > 0, self_time),
            per_run(sort == SortKey::P50 || (is_layer && runs > 1), by_medians),
            if row.total_ns() == row.self_ns || !is_usual(SortKey::TotalTime) {
                String::new()
            } else {
                bounds::time(total)
            },
            shown_if(
                is_bounded,
                if is_usual(SortKey::TotalTime) { total } else { self_time }.most_ns() as u64,
            ),
            entry.pool().map(|pool| time(pool.worker_ns)).unwrap_or_default(),
            shown_if(row.helping_ns > 0, row.helping_ns),
            units::count(row.count()),
            of_call(row.time.series.mean().filter(|_| is_usual(SortKey::Mean)), bounds::mean),
            of_call(percentile(50).filter(|_| !is_layer), bounds::time),
            of_call(percentile(99).filter(|_| is_usual(SortKey::P99)), bounds::time),
            of_call((sort == SortKey::Max).then_some(row.time.series.max as f64), bounds::time),
            or_absent(row.memory.mean(), units::bytes),
            size(row.sizes.before).map(units::count).unwrap_or_default(),
            size(row.sizes.after).map(units::count).unwrap_or_default(),
            entry.members().map(|members| units::count(members as u64)).unwrap_or_default(),
            cells::place_of(key),
            key.op_type.to_string(),
            self.view
                .replaced_by(entry)
                .filter_map(|(_, op_type)| op_type)
                .map(Name::to_string)
                .collect::<Vec<_>>()
                .join(", "),
            self.names.beside_type(entry),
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
    pub fn entries(&mut self, entries: &[&Entry<'a>], limit: usize) {
        let (shown, rest) = entries.split_at(limit.min(entries.len()));
        shown.iter().for_each(|entry| self.entry(entry));
        if !rest.is_empty() {
            let own_ns = rest.iter().map(|entry| entry.own_ns()).fold(0, u64::saturating_add);
            self.remainder(
                Interval::of_self_times(rest.iter().copied()),
                own_ns,
                format!("({} more)", units::count(rest.len() as u64)),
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
        if self.table.shows(BY_MEDIANS, &report.page) {
            let text = "By medians, each call counts as its op's median one, which stalls hardly move.";
            self.note(Style::Dim, text.into());
        }
        if self.has_bounded_rows {
            let has_column = self.table.shows(AT_MOST, &report.page);
            let reach = if has_column { "; it may reach the \"at most\" figure" } else { "" };
            self.note(Style::Dim, format!(">= and < The clock or the trace only bounds this time{reach}."));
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
        let are_layers = self.options.group == Grouping::Layer && first.members().is_some();
        let rows = if are_layers { Rows::Layers } else { Rows::Of(first.section()) };
        let mut times = Times::new(view, rows, sort, self.page.width());
        times.entries(entries, limit);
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
