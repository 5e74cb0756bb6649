//! What hosts say about graphs, ops and themselves, kept for every snapshot.

use std::mem;

use super::Shared;
use opmeter_model::{Graph, GraphKey, Name, OpId, OpInfo, Profile, Result, footprint};

impl Shared {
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
