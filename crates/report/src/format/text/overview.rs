//! What opens a report of several models or variants.

use super::cells::{self, or_absent, time};
use super::{MAIN_ROWS, Report, SHORT_ROWS};
use crate::layout::table::Column::{Number, Text};
use crate::layout::table::{Style, Table};
use crate::layout::units;
use crate::query::{self, View};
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

    /// Sets the runs of the models and variants side by side.
    pub(super) fn overview(&mut self) {
        let views: Vec<&View> = self.hosts.iter().copied().filter(|view| view.run_count() > 0).collect();
        if views.len() < 2 {
            return;
        }
        let has_models = views.iter().any(|view| view.model != views[0].model);
        let has_variants = views.iter().any(|view| !view.variant.is_empty());
        let is_any_sampled = views.iter().any(|view| view.is_sampled());
        let figures =
            ["total", "runs", "sampled", "mean", "p50", "p99", "FLOP/run", "FLOP/s", "tokens/s"].map(Number);
        let mut table = Table::new(&[&figures[..], &["model", "variant", "phase"].map(Text)].concat());
        let limit = self.limit(MAIN_ROWS);
        for (view, runs) in views.iter().take(limit).filter_map(|view| Some((view, view.runs?))) {
            let percentile = |percent| time(runs.time.percentile_ns(percent).unwrap_or(0));
            let [flops, flops_per_second] = self.flops(view).unwrap_or([units::ABSENT; 2].map(str::to_owned));
            let cells = vec![
                time(view.run_ns()),
                units::count(view.run_count()),
                if is_any_sampled { units::count(view.sampled_count()) } else { String::new() },
                or_absent(runs.time.series.mean(), units::duration),
                percentile(50),
                percentile(99),
                flops,
                flops_per_second,
                or_absent(runs.tokens.per_second(), units::mean_count),
                if has_models { cells::model(view.model) } else { view.model.to_string() },
                if has_variants && view.variant.is_empty() {
                    "(none)".to_owned()
                } else {
                    view.variant.to_string()
                },
                if view.phase == self.options.phase { "" } else { cells::phase_name(view.phase) }.to_owned(),
            ];
            table.row(Style::Plain, cells);
        }
        cells::note_rest(&mut table, views.len(), limit);
        self.page.heading(match (has_models, has_variants) {
            (true, true) => "Runs of each model and variant",
            (true, false) => "Runs of each model",
            (false, _) => "Runs of each variant",
        });
        table.print(&mut self.page);
    }

    /// The FLOPs of a run, on the host and its devices, and their rate. That is over the mean of all the runs,
    /// because measuring slows the sampled ones.
    fn flops(&self, host: &View) -> Option<[String; 2]> {
        let (mut total, mut mark) = (None, "");
        for place in query::places(self.views, host.phase, host.model, host.variant)? {
            if let Some(flops) = place.totals.load.flops {
                *total.get_or_insert(0.0) += flops.total as f64;
            }
            if place.totals.lacks_flops() {
                mark = ">=";
            }
        }
        let per_run = query::ratio(total?, host.sampled_count() as f64)?;
        let per_second = query::ratio(per_run * host.run_count() as f64 * 1e9, host.run_ns() as f64);
        let spell = |figure| format!("{mark}{}", cells::plain(figure));
        Some([spell(per_run), per_second.map_or_else(|| units::ABSENT.to_owned(), spell)])
    }
}
