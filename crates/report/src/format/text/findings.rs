//! The sentences that a report opens with.

use super::{Report, cells};
use crate::layout::table::Style;
use crate::query::{self, View};

/// Of several models or variants, so many have their findings at the top. The rest have them in their summaries.
const MOST_AT_TOP: usize = 4;

impl Report<'_, '_> {
    /// For a report of several models or variants.
    pub(super) fn opening_findings(&mut self) {
        let has_one_model = self.hosts.iter().all(|host| host.model == self.hosts[0].model);
        for at in 0..self.hosts.len().min(MOST_AT_TOP) {
            let view = self.hosts[at];
            let owner = match (has_one_model, view.variant.is_empty()) {
                (_, true) => cells::model(view.model),
                (true, false) => view.variant.to_string(),
                (false, false) => format!("{}, {}", cells::model(view.model), view.variant),
            };
            if self.is_at_top(view) {
                self.findings(view, Some(&owner));
            }
        }
    }

    /// What was done outside any run, such as loading a model, does not compete with the runs.
    pub(super) fn is_at_top(&self, view: &View) -> bool {
        self.hosts.iter().take(MOST_AT_TOP).any(|&host| std::ptr::eq(host, view))
            && (view.run_count() > 0 || self.hosts.iter().all(|host| host.run_count() == 0))
    }

    /// Those of a host's view and of its devices. `short` only has the warnings.
    pub(super) fn findings(&mut self, view: &View, mut owner: Option<&str>) {
        let places = query::places(self.views, view.phase, view.model, view.variant).unwrap_or_default();
        for finding in places.iter().take(1 + MOST_AT_TOP).flat_map(query::findings) {
            if self.is_short && !finding.is_warning() {
                continue;
            }
            if let Some(owner) = owner.take() {
                self.fact(Style::Bold, "in", owner);
            }
            let (style, label) =
                if finding.is_warning() { (Style::Red, "STALLS") } else { (Style::Plain, "finding") };
            self.fact(style, label, &finding.message);
        }
    }
}
