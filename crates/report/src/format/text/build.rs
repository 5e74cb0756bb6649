//! The files, headers, templates and functions that made a build slow.

use super::cells::{self, time};
use super::details::note_partial;
use super::{Report, SIDE_ROWS};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::{Build, Culprit, View};
use opmeter_model::Detail;

impl Report<'_, '_> {
    pub(super) fn build(&mut self, view: &View, build: &Build) {
        let (files, ends): (Vec<Culprit>, Vec<_>) = build.files.iter().cloned().unzip();
        self.culprits(
            view,
            ["Files", "by total time", "file"],
            &["total", "front end", "back end"],
            &files,
            &|at, it| {
                [Some(it.total_ns), ends[at][0], ends[at][1]]
                    .map(|ns| ns.map_or("-".to_owned(), time))
                    .to_vec()
            },
        );
        let nested = &|_, it: &Detail| vec![time(it.total_ns), time(it.self_ns), units::count(it.count)];
        let columns = &["total", "self", "times"];
        self.culprits(
            view,
            ["Headers", "by time with all that they include", "header"],
            columns,
            &build.headers,
            nested,
        );
        let titles = ["Templates", "by time with all that they instantiate", "template"];
        self.culprits(view, titles, columns, &build.templates, nested);
        let titles = ["Templates with any arguments", "by self time", "template"];
        self.culprits(view, titles, &["self", "times"], &build.template_sets, &|_, it| {
            vec![time(it.self_ns), units::count(it.count)]
        });
        let titles = ["Functions", "by time to optimize and generate code", "function"];
        self.culprits(view, titles, &["time"], &build.functions, &|_, it| vec![time(it.self_ns)]);
    }

    fn culprits(
        &mut self,
        view: &View,
        [title, order, noun]: [&'static str; 3],
        figures: &[&'static str],
        culprits: &[Culprit],
        spell: &dyn Fn(usize, &Detail) -> Vec<String>,
    ) {
        if culprits.is_empty() {
            return;
        }
        let columns: Vec<_> = figures.iter().copied().map(Number).chain([Text(noun)]).collect();
        let (mut table, limit) = (Table::new(&columns), self.limit(SIDE_ROWS));
        for (at, (name, figures)) in culprits.iter().enumerate().take(limit) {
            let mark = if figures.is_partial { ">=" } else { "" };
            let figures = spell(at, figures).into_iter().map(|figure| format!("{mark}{figure}"));
            table.row(Style::Plain, figures.chain([name.to_string()]).collect());
        }
        cells::note_rest(&mut table, culprits.len(), limit);
        note_partial(&mut table, culprits.iter().take(limit).any(|(_, figures)| figures.is_partial));
        self.title(view, title, order);
        table.print(&mut self.page);
    }
}
