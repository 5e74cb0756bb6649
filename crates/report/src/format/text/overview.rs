//! What opens a report of several models or variants.

use super::cells::{self, or_absent, time};
use super::{MAIN_ROWS, Report, SHORT_ROWS};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::View;
use opmeter_model::Distinct;

impl Report<'_, '_> {
    /// Says which reports follow.
    pub(super) fn models(&mut self) {
        let models: Distinct<_> = self.hosts.iter().map(|view| Some(view.model)).collect();
        let mut names: Vec<String> =
            models.iter().flatten().take(SHORT_ROWS).map(|model| cells::model(model)).collect();
        if models.len() > SHORT_ROWS {
            names.push(format!("and {} more", units::count((models.len() - SHORT_ROWS) as u64)));
        }
        if !names.is_empty() {
            self.fact(Style::Plain, "models", &names.join(", "));
        }
    }

    /// Sets the runs of the variants side by side.
    pub(super) fn variants(&mut self) {
        let views: Vec<&View> = self.hosts.iter().copied().filter(|view| view.run_count() > 0).collect();
        if views.len() < 2 || views.iter().all(|view| view.variant.is_empty()) {
            return;
        }
        let is_any_sampled = views.iter().any(|view| view.is_sampled());
        let figures = ["total", "runs", "sampled", "mean", "p50", "p99"].map(Number);
        let mut table = Table::new(&[&figures[..], &["model", "variant", "phase"].map(Text)].concat());
        let limit = self.limit(MAIN_ROWS);
        for (view, runs) in views.iter().take(limit).filter_map(|view| Some((view, view.runs?))) {
            let percentile = |percent| time(runs.time.percentile_ns(percent).unwrap_or(0));
            let cells = vec![
                time(view.run_ns()),
                units::count(view.run_count()),
                if is_any_sampled { units::count(view.sampled_count()) } else { String::new() },
                or_absent(runs.time.series.mean(), units::duration),
                percentile(50),
                percentile(99),
                view.model.to_string(),
                if view.variant.is_empty() { "(none)".to_owned() } else { view.variant.to_string() },
                if view.phase == self.options.phase { "" } else { cells::phase_name(view.phase) }.to_owned(),
            ];
            table.row(Style::Plain, cells);
        }
        cells::note_rest(&mut table, views.len(), limit);
        self.page.heading("Runs of each variant");
        table.print(&mut self.page);
    }
}
