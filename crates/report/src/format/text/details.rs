//! Which file, function or shape was slow, and in which rows.

use super::cells::{self, time};
use super::{Report, SIDE_ROWS};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{self, Style, Table};
use crate::layout::units;
use crate::query::{self, Build, DetailOfRow, Subject, View};
use opmeter_model::{Breakdown, Name};

/// What a table has left for the rows that spent a detail's time, beside a long detail. The first row is
/// named whatever its width.
const ROWS_WIDTH: usize = 48;

impl Report<'_, '_> {
    pub(super) fn details(&mut self, view: &View) {
        let details = query::details(&[view]);
        if details.is_empty() {
            return;
        }
        let build = Build::of(&details);
        build.iter().for_each(|build| self.build(view, build));
        self.details_by_self_time(view, &query::subjects(&details));
        if build.is_none() {
            self.details_by_total_time(view, details);
        }
    }

    fn details_by_self_time(&mut self, view: &View, subjects: &[Subject]) {
        let mut table = Table::new(&[Number("self"), Number("calls"), Text("detail"), Text("spent in")]);
        let limit = self.limit(SIDE_ROWS);
        // The rest is no one thing that was slow, so it takes no place in the ranking.
        let (rest, named): (Vec<&Subject>, Vec<&Subject>) =
            subjects.iter().partition(|one| one.name.is_none());
        for subject in named.iter().take(limit).chain(&rest) {
            let mark = if subject.is_partial { ">=" } else { "" };
            let cells = vec![
                format!("{mark}{}", time(subject.self_ns)),
                format!("{mark}{}", units::count(subject.count)),
                name(subject.name),
                spent_in(&subject.parts),
            ];
            table.row(if subject.name.is_some() { Style::Plain } else { Style::Dim }, cells);
        }
        cells::note_rest(&mut table, named.len(), limit);
        note_partial(&mut table, named.iter().take(limit).any(|subject| subject.is_partial));
        self.title(view, "Details", "by self time over all rows");
        table.print(&mut self.page);
    }

    /// A detail around other work, such as a source file, has little time of its own.
    fn details_by_total_time(&mut self, view: &View, mut details: Vec<DetailOfRow>) {
        details.retain(|detail| detail.name.is_some() && detail.figures.total_ns > detail.figures.self_ns);
        if details.is_empty() {
            return;
        }
        let details = query::largest_first(details, |detail| detail.figures.total_ns);
        let figures = ["total", "self", "calls"].map(Number);
        let mut table = Table::new(&[&figures[..], &["detail", "of"].map(Text)].concat());
        let limit = self.limit(SIDE_ROWS);
        for detail in details.iter().take(limit) {
            let (figures, mark) = (detail.figures, if detail.figures.is_partial { ">=" } else { "" });
            let figures = [time(figures.total_ns), time(figures.self_ns), units::count(figures.count)];
            let mut cells = figures.map(|figure| format!("{mark}{figure}")).to_vec();
            cells.extend([name(detail.name), cells::mention(detail.entry)]);
            table.row(Style::Plain, cells);
        }
        cells::note_rest(&mut table, details.len(), limit);
        note_partial(&mut table, details.iter().take(limit).any(|detail| detail.figures.is_partial));
        self.title(view, "Details that enclose other work", "by total time");
        table.print(&mut self.page);
    }
}

fn name(detail: Option<&Name>) -> String {
    detail.map_or(Breakdown::OTHER.to_owned(), Name::to_string)
}

/// Like `inline 1.20 ms, gvn 300 us, 7 more`.
fn spent_in(parts: &[DetailOfRow]) -> String {
    let row = |part: &DetailOfRow| cells::mention(part.entry);
    if let [only] = parts {
        return row(only);
    }
    let more = |shown: usize| match parts.len() - shown {
        0 => String::new(),
        rest => format!(", {} more", units::count(rest as u64)),
    };
    let mut text = String::new();
    for (shown, part) in parts.iter().enumerate() {
        let next = format!("{} {}", row(part), time(part.figures.self_ns));
        let longer = if shown == 0 { next } else { format!("{text}, {next}") };
        if shown > 0 && table::width(&longer) + more(shown + 1).len() > ROWS_WIDTH {
            return text + &more(shown);
        }
        text = longer;
    }
    text
}

pub(super) fn note_partial(table: &mut Table, has_partial: bool) {
    if has_partial {
        let text = format!(">= A lower bound: some of its calls may be in {}.", Breakdown::OTHER);
        table.note(Style::Dim, 0, text);
    }
}
