//! What hosts say about graphs, ops and themselves, kept for every snapshot.

use std::mem;
use std::sync::Arc;

use super::Shared;
use opmeter_model::{Graph, GraphKey, Kind, Name, OpId, OpInfo, Profile, Result, RowKey, RunKey, footprint};

/// What an adapter knows about events that are already recorded. Only a snapshot pays for it.
#[derive(Clone, Default)]
pub(super) struct Amendments {
    renames: Vec<Rename>,
    resolutions: Vec<Resolution>,
}

#[derive(Clone)]
struct Rename {
    model: Name,
    recorded: Name,
    shown: Name,
}

#[derive(Clone, PartialEq)]
struct Resolution {
    model: Option<Name>,
    kind: Kind,
    tick_ns: u64,
}

impl Shared {
    /// Has snapshots call one variant of a model, past and future, by a name that no other has.
    pub fn rename_variant(&self, model: Name, recorded: Name, shown: Name) {
        self.control.lock().amendments.renames.push(Rename { model, recorded, shown });
    }

    /// Says that events of this kind, in one model or in all, come rounded down to `tick_ns`. Each call
    /// may then have taken a tick longer. A row with a finer time has another source, and stays exact.
    pub fn set_resolution(&self, model: Option<Name>, kind: Kind, tick_ns: u64) {
        let (resolution, known) = (Resolution { model, kind, tick_ns }, &mut self.control.lock().amendments);
        if tick_ns > 0 && !known.resolutions.contains(&resolution) {
            known.resolutions.push(resolution);
        }
    }

    /// Must come after the events were copied, so that it has every amendment that they need.
    pub(crate) fn amend(&self, mut profile: Profile) -> Profile {
        let amendments = self.control.lock().amendments.clone();
        amendments.bound_times(&mut profile);
        if !amendments.renames.is_empty() {
            amendments.rename(&mut profile);
        }
        profile
    }

    /// Changes the profile that every later snapshot starts from. `change` must not call back in.
    pub fn describe<T>(&self, change: impl FnOnce(&mut Profile) -> T) -> T {
        change(&mut self.control.lock().described)
    }

    /// As [`Self::describe`], for results that a reset forgets. `change` asks for the memory that it
    /// needs before it changes anything: the bytes of new entries, and those by which histograms
    /// grow. It is charged nothing if it fails.
    pub fn add_results(
        &self,
        change: impl FnOnce(&mut Profile, &mut dyn FnMut(usize, usize) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let control = &mut *self.control.lock();
        let mut charged = 0;
        let outcome = change(&mut control.described, &mut |entries, histograms| {
            // The quarter that is kept from new rows is there for the histograms of old ones.
            let fits = || (entries == 0 || self.budget.has_room_for_rows()).then_some(());
            self.budget.spend(entries + histograms, fits).ok_or_else(|| self.over_budget())?;
            charged += entries + histograms;
            Ok(())
        });
        match outcome {
            Ok(()) => control.results_bytes += charged,
            Err(_) => self.budget.refund(charged),
        }
        outcome
    }

    pub fn describe_graph(&self, key: GraphKey, name: Option<Name>, is_entry: bool) -> Result<()> {
        self.describe(|profile| {
            let graph = self.graph(profile, key)?;
            self.recharge(footprint::of_name(graph.name.as_ref()), footprint::of_name(name.as_ref()))?;
            (graph.name, graph.is_entry) = (name, is_entry);
            Ok(())
        })
    }

    /// Makes a graph the entry of its model. False if it was that already.
    pub fn claim_entry(&self, key: GraphKey) -> Result<bool> {
        self.describe(|profile| Ok(!mem::replace(&mut self.graph(profile, key)?.is_entry, true)))
    }

    pub fn describe_op(&self, graph: GraphKey, index: i64, info: OpInfo) -> Result<()> {
        self.describe(|profile| {
            let ops = &mut self.graph(profile, graph)?.ops;
            self.recharge(
                ops.get(&OpId::Index(index)).map_or(0, footprint::of_op_info),
                footprint::of_op_info(&info),
            )?;
            ops.insert(OpId::Index(index), info);
            Ok(())
        })
    }

    pub fn set_label(&self, key: Name, value: Option<Name>) -> Result<()> {
        self.describe(|profile| {
            let size =
                |value: Option<&Name>| footprint::of_name(value.and(Some(&key))) + footprint::of_name(value);
            self.recharge(size(profile.labels.get(&key)), size(value.as_ref()))?;
            match value {
                Some(value) => profile.labels.insert(key, value),
                None => profile.labels.remove(&key),
            };
            Ok(())
        })
    }

    fn graph<'a>(&self, profile: &'a mut Profile, key: GraphKey) -> Result<&'a mut Graph> {
        if !profile.graphs.contains_key(&key) {
            self.recharge(0, footprint::of_new_graph(&key.model))?;
        }
        Ok(profile.graphs.entry(key).or_default())
    }

    /// For something of `new` bytes that takes the place of something of `old` bytes.
    fn recharge(&self, old: usize, new: usize) -> Result<()> {
        if new <= old {
            self.budget.refund(old - new);
            return Ok(());
        }
        self.budget
            .spend(new - old, || self.budget.has_room_for_rows().then_some(()))
            .ok_or_else(|| self.over_budget())
    }
}

impl Amendments {
    fn bound_times(&self, profile: &mut Profile) {
        for (key, row) in &mut profile.rows {
            let applies = |resolution: &&Resolution| {
                resolution.kind == key.kind
                    && resolution.model.as_ref().is_none_or(|model| *model == key.model)
            };
            let Some(&Resolution { tick_ns, .. }) = self.resolutions.iter().find(applies) else { continue };
            let times = &row.time.series;
            if [row.time.sum_ns(), times.min as u64, times.max as u64].iter().all(|ns| ns % tick_ns == 0) {
                row.uncertain_ns = row.count().saturating_mul(tick_ns);
            }
        }
    }

    fn shown(&self, model: &Name, variant: &Name) -> Option<Name> {
        let rename = self.renames.iter().find(|rename| rename.recorded == *variant && rename.model == *model);
        rename.map(|rename| rename.shown.clone())
    }

    fn rename(&self, profile: &mut Profile) {
        for (mut key, row) in mem::take(&mut profile.rows) {
            self.rename_key(&mut key);
            profile.rows.insert(key, row);
        }
        let paths = profile.paths.iter_mut().map(|path| &mut path.key);
        for key in paths.chain(profile.open_spans.iter_mut().map(|span| &mut span.key)) {
            self.rename_key(key);
        }
        // Many events share each key, and must go on sharing it. Holding the old keeps its address unique.
        let mut renamed: Vec<[Arc<RowKey>; 2]> = Vec::new();
        for event in &mut profile.timeline {
            match renamed.binary_search_by_key(&Arc::as_ptr(&event.key), |[old, _]| Arc::as_ptr(old)) {
                Ok(at) => event.key = Arc::clone(&renamed[at][1]),
                Err(at) => {
                    let old = Arc::clone(&event.key);
                    if self.rename_key(&mut event.key) {
                        renamed.insert(at, [old, Arc::clone(&event.key)]);
                    }
                }
            }
        }
        for (key, runs) in mem::take(&mut profile.runs) {
            let variant = self.shown(&key.model, &key.variant).unwrap_or(key.variant);
            profile.runs.insert(RunKey { variant, ..key }, runs);
        }
        for (key, mut graph) in mem::take(&mut profile.graphs) {
            if let Some(variant) = self.shown(&key.model, &key.variant).filter(|_| !graph.ops.is_empty()) {
                let ops = mem::take(&mut graph.ops);
                profile.graphs.insert(GraphKey { variant, ..key.clone() }, Graph { ops, ..Graph::default() });
                // A graph's name, and whether it is an entry, hold for the whole model.
                if graph.name.is_none() && !graph.is_entry {
                    continue;
                }
            }
            profile.graphs.insert(key, graph);
        }
    }

    fn rename_key(&self, key: &mut Arc<RowKey>) -> bool {
        self.shown(&key.model, &key.variant).map(|variant| Arc::make_mut(key).variant = variant).is_some()
    }
}
