//! The rows that share a denominator.

use super::{Delegated, Entry, Grouping, Interval, Pool, Rollup, Section, Totals, ViewOptions};
use super::{doer, group, partition, ratio};
use opmeter_model::{Name, Phase, Profile, RowKey, Runs, Weights};

/// One phase of one variant of a model, on the host or on one device.
pub struct View<'a> {
    pub model: &'a Name,
    pub variant: &'a Name,
    /// Empty for the host.
    pub device: Name,
    pub phase: Phase,
    /// A run's time is the host's, so a device's view has none.
    pub runs: Option<&'a Runs>,
    /// Every row, filtered out or not, in the order of their keys.
    pub entries: Vec<Entry<'a>>,
    pub partitions: Vec<Delegated<'a>>,
    pub totals: Totals,
    /// If the options group a section, these take the place of its entries.
    groups: Vec<Entry<'a>>,
    /// The runs that it worked for, which a device's view has too.
    served: Option<&'a Runs>,
    /// The sums of the self times and of the own times in each section.
    self_ns: [u64; Section::ALL.len()],
    own_ns: [u64; Section::ALL.len()],
    /// Time outside any pass that no run covers.
    outside_passes_ns: u64,
}

impl<'a> View<'a> {
    /// The views of the models that the options keep, by phase, model, variant and device. So the views
    /// of devices follow that of their host, which is there even if it is empty.
    pub fn all(profile: &'a Profile, options: &ViewOptions) -> Vec<Self> {
        let mut views = Vec::new();
        let mut rows = profile.rows.iter().filter(|(key, _)| options.keeps_model(&key.model)).peekable();
        for phase in Phase::ALL {
            // Within a phase both maps are in the order of models and variants, so one pass joins them.
            let is_kept = |of: Phase, model: &Name| of == phase && options.keeps_model(model);
            let mut runs = profile.runs.iter().filter(|(key, _)| is_kept(key.phase, &key.model)).peekable();
            loop {
                let next_row = rows.peek().filter(|(key, _)| key.phase == phase);
                let next = [
                    runs.peek().map(|&(key, _)| (&key.model, &key.variant)),
                    next_row.map(|&(key, _)| (&key.model, &key.variant)),
                ];
                let Some((model, variant)) = next.into_iter().flatten().min() else { break };
                let its_runs = runs.next_if(|(key, _)| key.model == *model && key.variant == *variant);
                let (first, mut view) = (views.len(), Self::empty(model, variant, phase));
                view.runs = its_runs.map(|(_, runs)| runs);
                view.served = view.runs;
                let is_ours =
                    |key: &RowKey| key.phase == phase && key.model == *model && key.variant == *variant;
                while let Some((key, row)) = rows.next_if(|(key, _)| is_ours(key)) {
                    if key.device != view.device {
                        let (device, served) = (key.device.clone(), view.served);
                        let next = Self { device, served, ..Self::empty(model, variant, phase) };
                        views.push(std::mem::replace(&mut view, next));
                    }
                    view.entries.push(Entry::new(profile, key, row, options));
                }
                views.push(view);
                doer::give_costs_to_doers(profile, &mut views[first..]);
                views[first..].iter_mut().for_each(|view| view.complete(profile, options));
            }
        }
        views
    }

    fn empty(model: &'a Name, variant: &'a Name, phase: Phase) -> Self {
        Self {
            model,
            variant,
            device: Name::default(),
            phase,
            runs: None,
            entries: Vec::new(),
            partitions: Vec::new(),
            totals: Totals::default(),
            groups: Vec::new(),
            served: None,
            self_ns: [0; Section::ALL.len()],
            own_ns: [0; Section::ALL.len()],
            outside_passes_ns: 0,
        }
    }

    fn complete(&mut self, profile: &'a Profile, options: &ViewOptions) {
        let mut has_passes = false;
        for entry in &self.entries {
            let at = entry.section() as usize;
            self.self_ns[at] = self.self_ns[at].saturating_add(entry.self_ns());
            self.own_ns[at] = self.own_ns[at].saturating_add(entry.own_ns());
            has_passes |= entry.section() == Section::Passes;
        }
        if has_passes && self.run_count() == 0 && self.is_host() {
            self.outside_passes_ns = profile.outside_passes_ns.unwrap_or(0);
        }
        self.partitions = partition::find(profile, &mut self.entries);
        self.totals = Totals::count_once(&mut self.entries, &self.partitions);
        let wholes = Section::ALL.map(|section| self.whole_ns(section));
        complete(&mut self.entries, wholes, self.served);
        self.groups = self.grouped(profile, options.group, options.layers.as_ref());
    }

    /// The groups of the entries that pass the filters, in no useful order.
    pub fn grouped(&self, profile: &Profile, grouping: Grouping, rollup: Option<&Rollup>) -> Vec<Entry<'a>> {
        let mut groups = group::merge(profile, self, grouping, rollup);
        complete(&mut groups, Section::ALL.map(|section| self.whole_ns(section)), self.served);
        groups
    }

    /// For an operator inside a delegate, the index and the type of each op that it is known to stand for.
    pub fn replaced_by(&self, entry: &Entry<'a>) -> impl Iterator<Item = (i64, Option<&'a Name>)> {
        let indices = entry.info.filter(|_| entry.has_parent()).map_or(&[][..], |info| &info.replaces);
        let replaced = entry.partition.map_or(&[][..], |at| &self.partitions[at].replaced);
        indices.iter().map(move |&index| {
            // They are usually in order.
            let at = replaced.binary_search_by_key(&index, |op| op.0).ok();
            let at = at.or_else(|| replaced.iter().position(|op| op.0 == index));
            (index, at.and_then(|at| replaced[at].1?.op_type.as_ref()))
        })
    }

    pub fn is_host(&self) -> bool {
        self.device.is_empty()
    }

    /// For a device, the runs that it worked for.
    pub fn run_count(&self) -> u64 {
        self.served.map_or(0, |runs| runs.time.series.count)
    }

    /// How many of those had their ops measured. A row's figure for one run is its sum over this.
    pub fn sampled_count(&self) -> u64 {
        self.served.map_or(0, Runs::sampled_count)
    }

    pub fn is_sampled(&self) -> bool {
        self.sampled_count() < self.run_count()
    }

    /// A sum over the sampled runs, as an estimate for all of them.
    pub fn estimate(&self, measured: u64) -> u64 {
        Weights::scale(measured, self.served.map_or(1.0, Runs::weight))
    }

    pub fn run_ns(&self) -> u64 {
        self.runs.map_or(0, |runs| runs.time.sum_ns())
    }

    pub fn sampled_ns(&self) -> u64 {
        self.runs.map_or(0, Runs::sampled_ns)
    }

    /// The work that the runs themselves handed to other threads.
    pub fn pool(&self) -> Option<Pool> {
        Pool::new(&self.runs?.workers, self.sampled_ns())
    }

    pub fn self_ns(&self, section: Section) -> u64 {
        self.self_ns[section as usize]
    }

    /// The self times of every section.
    pub fn busy_ns(&self) -> u64 {
        self.self_ns.into_iter().fold(0, u64::saturating_add)
    }

    /// The self times of a section, or of all of them, with their bounds.
    pub fn self_time(&self, section: Option<Section>) -> Interval {
        let entries = self.entries.iter().filter(|entry| section.is_none_or(|one| one == entry.section()));
        Interval::of_self_times(entries)
    }

    /// What a section's shares are of. On a device, that is all the time that it was busy. On the host it
    /// is the time of the sampled runs, unless their threads and workers were together busy for longer, or the
    /// section's own times come to more, as they do with no runs.
    pub fn whole_ns(&self, section: Section) -> u64 {
        if !self.is_host() {
            return self.own_ns.into_iter().fold(0, u64::saturating_add);
        }
        let outside = if section == Section::Passes { self.outside_passes_ns } else { 0 };
        let with_workers = if self.pool().is_some() { self.in_runs_ns() } else { 0 };
        self.sampled_ns().max(with_workers).max(self.own_ns[section as usize].saturating_add(outside))
    }

    /// The time in the spans of the runs, on their own threads and on their workers.
    fn in_runs_ns(&self) -> u64 {
        self.runs.map_or(0, |runs| runs.split.attributed_ns.saturating_add(runs.workers.total_ns))
    }

    /// The own times that are no part of a finished run.
    pub fn outside_runs_ns(&self) -> u64 {
        self.own_ns.into_iter().fold(0, u64::saturating_add).saturating_sub(self.in_runs_ns())
    }

    /// All the time that was seen, in runs or not.
    pub fn observed_ns(&self) -> u64 {
        let unsampled_ns = self.run_ns() - self.sampled_ns();
        self.run_ns().max(self.busy_ns().saturating_add(self.outside_passes_ns).saturating_add(unsampled_ns))
    }

    /// A section's rows after filtering and grouping, in no useful order.
    pub fn rows(&self, section: Section) -> impl Iterator<Item = &Entry<'a>> {
        let in_section = move |entry: &&Entry| entry.section() == section;
        let is_grouped = self.groups.iter().any(|group| in_section(&group));
        let rows = if is_grouped { &self.groups } else { &self.entries };
        rows.iter().filter(in_section).filter(|entry| entry.is_kept)
    }
}

fn complete<'a>(entries: &mut [Entry<'a>], wholes: [u64; Section::ALL.len()], runs: Option<&'a Runs>) {
    for entry in entries {
        entry.runs = runs;
        entry.share = ratio(entry.own_ns() as f64, wholes[entry.section() as usize] as f64);
    }
}
