//! What an adapter knows about events that are already recorded. Only a snapshot pays for it.

use std::mem;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::{Graph, GraphKey, Kind, Name, Profile, RowKey, RunKey};

use super::{Change, Shared};

#[derive(Clone, Default, BorshSerialize, BorshDeserialize)]
pub struct Amendments {
    renames: Vec<Rename>,
    resolutions: Vec<Resolution>,
}

#[derive(Clone, BorshSerialize, BorshDeserialize)]
struct Rename {
    model: Name,
    recorded: Name,
    shown: Name,
}

#[derive(Clone, PartialEq, BorshSerialize, BorshDeserialize)]
struct Resolution {
    model: Option<Name>,
    kind: Kind,
    tick_ns: u64,
}

impl Shared {
    /// Has snapshots call one variant of a model, past and future, by a name that no other has.
    pub fn rename_variant(&self, model: Name, recorded: Name, shown: Name) {
        let control = &mut *self.control.lock();
        control.amendments.renames.push(Rename { model, recorded, shown });
        control.publish(Change::Amendments);
    }

    /// Says that events of this kind, in one model or in all, come rounded down to `tick_ns`. Each call
    /// may then have taken a tick longer. A row with a finer time has another source, and stays exact.
    pub fn set_resolution(&self, model: Option<Name>, kind: Kind, tick_ns: u64) {
        let (resolution, control) = (Resolution { model, kind, tick_ns }, &mut *self.control.lock());
        if tick_ns > 0 && !control.amendments.resolutions.contains(&resolution) {
            control.amendments.resolutions.push(resolution);
            control.publish(Change::Amendments);
        }
    }

    /// Must come after the events were copied, so that it has every amendment that they need.
    pub(crate) fn amendments(&self) -> Amendments {
        self.control.lock().amendments.clone()
    }
}

impl Amendments {
    pub fn apply(&self, mut profile: Profile) -> Profile {
        self.bound_times(&mut profile);
        if !self.renames.is_empty() {
            self.rename(&mut profile);
        }
        profile
    }

    fn bound_times(&self, profile: &mut Profile) {
        for (key, row) in &mut profile.rows {
            let applies = |resolution: &&Resolution| {
                resolution.kind == key.kind
                    && resolution.model.as_ref().is_none_or(|model| *model == key.model)
            };
            let Some(&Resolution { tick_ns, .. }) = self.resolutions.iter().find(applies) else { continue };
            let times = &row.time.series;
            if [row.time.sum_ns(), times.min as u64, times.max as u64]
                .iter()
                .all(|ns| ns.checked_rem(tick_ns) == Some(0))
            {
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
        for (key, mut runs) in mem::take(&mut profile.runs) {
            for event in runs.slowest.iter_mut().flat_map(|run| &mut run.events) {
                self.rename_key(&mut event.key);
            }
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
