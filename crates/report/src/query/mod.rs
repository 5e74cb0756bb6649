//! What our formats say about a profile, worked out once so that they cannot disagree.
//!
//! ```text
//! Profile --View::all--> a View for each model and phase --ranked--> the rows of one table
//!                          entries      each row, with its share and its load
//!                          partitions   what each delegate ran, and what it replaced
//!                          totals       the sum of the loads
//!                          groups       entries merged by type, graph or layer
//! ```
//!
//! # Terms
//!
//! - An [`Entry`] is one line of a table: a row of the profile, or a group of rows.
//! - A [`Section`] is one of the three tables: ops, other spans, or passes.
//! - A [`Load`] is the FLOPs and bytes of an entry's calls, with the rates that follow from them.
//! - An entry is *kept* if it passes the filters of the [`ViewOptions`].
//! - An entry is *counted* if totals take its load. A loop is not counted when its body has rows, for
//!   example, since its cost includes theirs.
//!
//! # Invariants
//!
//! - Filters never change a share or a total. So a view has an entry for every row, kept or not.
//! - `View::entries` is never reordered, because partitions refer to entries by position. Ranking sorts
//!   references to them.
//! - An unknown figure is `None`, never 0 or NaN. [`ratio`] divides in a way that keeps it so.

mod entry;
mod group;
mod load;
mod options;
mod partition;
mod rank;
mod totals;

use std::cmp::Reverse;
use std::collections::BTreeSet;

pub use entry::{Entry, Section};
pub use load::{Amount, Bound, Load, Optimum};
pub use options::{Grouping, SortKey, ViewOptions};
pub use partition::Delegated;
pub use rank::{ranked, sort};
pub use totals::Totals;

use opmeter_model::{GraphKey, Name, Phase, Profile, Runs};

/// One phase of one model.
pub struct View<'a> {
    pub model: &'a Name,
    pub phase: Phase,
    pub runs: Option<&'a Runs>,
    /// Every row, filtered out or not, in the order of their keys.
    pub entries: Vec<Entry<'a>>,
    pub partitions: Vec<Delegated<'a>>,
    pub totals: Totals,
    /// If the options group a section, these take the place of its entries.
    groups: Vec<Entry<'a>>,
    /// The sum of the self times in each section.
    self_ns: [u64; Section::ALL.len()],
    /// Time outside any pass that no run covers.
    outside_passes_ns: u64,
}

impl<'a> View<'a> {
    /// The views of the models that the options keep, by phase and then by model.
    pub fn all(profile: &'a Profile, options: &ViewOptions) -> Vec<Self> {
        let mut views = Vec::new();
        let mut rows = profile.rows.iter().filter(|(key, _)| options.keeps_model(&key.model)).peekable();
        for phase in Phase::ALL {
            // Both maps are in the order of their models within a phase, so one pass joins them.
            let is_kept = |of: Phase, model: &Name| of == phase && options.keeps_model(model);
            let mut runs = profile.runs.iter().filter(|(key, _)| is_kept(key.phase, &key.model)).peekable();
            loop {
                let next_row = rows.peek().filter(|(key, _)| key.phase == phase);
                let next = [runs.peek().map(|&(key, _)| &key.model), next_row.map(|&(key, _)| &key.model)];
                let Some(model) = next.into_iter().flatten().min() else { break };
                let its_runs = runs.next_if(|(key, _)| key.model == *model).map(|(_, runs)| runs);
                let mut view = Self::empty(model, phase, its_runs);
                while let Some((key, row)) =
                    rows.next_if(|(key, _)| key.phase == phase && key.model == *model)
                {
                    view.entries.push(Entry::new(profile, key, row, options));
                }
                views.push(view.completed(profile, options));
            }
        }
        views
    }

    fn empty(model: &'a Name, phase: Phase, runs: Option<&'a Runs>) -> Self {
        Self {
            model,
            phase,
            runs,
            entries: Vec::new(),
            partitions: Vec::new(),
            totals: Totals::default(),
            groups: Vec::new(),
            self_ns: [0; Section::ALL.len()],
            outside_passes_ns: 0,
        }
    }

    fn completed(mut self, profile: &'a Profile, options: &ViewOptions) -> Self {
        let mut has_passes = false;
        for entry in &self.entries {
            let sum = &mut self.self_ns[entry.section() as usize];
            *sum = sum.saturating_add(entry.self_ns());
            has_passes |= entry.section() == Section::Passes;
        }
        if has_passes && self.run_count() == 0 {
            self.outside_passes_ns = profile.outside_passes_ns.unwrap_or(0);
        }
        self.partitions = partition::find(profile, &mut self.entries);
        self.totals = Totals::count_once(&mut self.entries, &self.partitions);
        let wholes = Section::ALL.map(|section| self.whole_ns(section));
        set_shares(&mut self.entries, wholes);
        self.groups = self.grouped(profile, options.group);
        self
    }

    /// The groups of the entries that pass the filters, in no useful order.
    pub fn grouped(&self, profile: &Profile, grouping: Grouping) -> Vec<Entry<'a>> {
        let mut groups = group::merge(profile, &self.entries, grouping);
        set_shares(&mut groups, Section::ALL.map(|section| self.whole_ns(section)));
        groups
    }

    pub fn run_count(&self) -> u64 {
        self.runs.map_or(0, |runs| runs.time.series.count)
    }

    pub fn run_ns(&self) -> u64 {
        self.runs.map_or(0, |runs| runs.time.sum_ns())
    }

    pub fn self_ns(&self, section: Section) -> u64 {
        self.self_ns[section as usize]
    }

    /// What a section's shares are of: the time of the runs, unless its self times come to more, as
    /// they do with no runs or on several threads.
    pub fn whole_ns(&self, section: Section) -> u64 {
        let outside = if section == Section::Passes { self.outside_passes_ns } else { 0 };
        self.run_ns().max(self.self_ns(section).saturating_add(outside))
    }

    /// All the time that was seen, in runs or not.
    pub fn observed_ns(&self) -> u64 {
        self.run_ns().max(self.self_ns.into_iter().fold(self.outside_passes_ns, u64::saturating_add))
    }

    /// A section's rows after filtering and grouping, in no useful order.
    pub fn rows(&self, section: Section) -> impl Iterator<Item = &Entry<'a>> {
        let in_section = move |entry: &&Entry| entry.section() == section;
        let is_grouped = self.groups.iter().any(|group| in_section(&group));
        let rows = if is_grouped { &self.groups } else { &self.entries };
        rows.iter().filter(in_section).filter(|entry| entry.is_kept)
    }
}

fn set_shares(entries: &mut [Entry], wholes: [u64; Section::ALL.len()]) {
    for entry in entries {
        entry.share = ratio(entry.self_ns() as f64, wholes[entry.section() as usize] as f64);
    }
}

/// For the formats that list one phase: the view of each model in that phase, busiest first. A model
/// that never got to its steady state, such as one invoked once, shows how far it did get.
pub fn listed<'v, 'a>(views: &'v [View<'a>], phase: Phase) -> Vec<&'v View<'a>> {
    let has_work = |view: &View| {
        view.run_count() > 0 || view.entries.iter().any(|entry| entry.section() != Section::Spans)
    };
    let mut candidates: Vec<&View> =
        views.iter().filter(|view| phase == Phase::Steady || view.phase == phase).collect();
    candidates.sort_by_key(|view| view.model);
    let choose = |of_model: &[&'v View<'a>]| {
        let warm_up = of_model.iter().find(|view| view.phase == Phase::WarmUp && has_work(view));
        *warm_up.filter(|_| !has_work(of_model[0])).unwrap_or(&of_model[0])
    };
    let mut chosen: Vec<&View> =
        candidates.chunk_by(|left, right| left.model == right.model).map(choose).collect();
    let work_ns = |view: &View| view.self_ns(Section::Ops).saturating_add(view.self_ns(Section::Passes));
    chosen.sort_by_key(|view| Reverse(work_ns(view)));
    chosen
}

/// Whether there is anything to put in the roofline columns.
pub fn has_roofline(views: &[View]) -> bool {
    views.iter().flat_map(|view| &view.entries).any(|entry| entry.load.optimum.is_some())
}

/// Every graph that was described, or that ran in a run.
pub fn graphs(profile: &Profile) -> BTreeSet<GraphKey> {
    let mut graphs: BTreeSet<GraphKey> = profile.graphs.keys().cloned().collect();
    for (key, runs) in &profile.runs {
        graphs.extend(runs.graphs.keys().map(|&index| GraphKey::new(key.model.clone(), index)));
    }
    graphs
}

/// The profiler's estimated share of all the time that it saw.
pub fn overhead_share(profile: &Profile, views: &[View], options: &ViewOptions) -> Option<f64> {
    let overhead_ns = profile.overhead_ns? as f64;
    let observed = |views: &[View]| views.iter().map(|view| view.observed_ns() as f64).sum();
    match options.model {
        None => ratio(overhead_ns, observed(views)),
        Some(_) => ratio(overhead_ns, observed(&View::all(profile, &ViewOptions::default()))),
    }
}

/// Absent where dividing would give NaN or infinity.
pub fn ratio(part: f64, whole: f64) -> Option<f64> {
    Some(part / whole).filter(|quotient| quotient.is_finite())
}
