//! What hosts say about graphs, ops and themselves, kept for every snapshot.

use std::mem;

use super::{Change, Shared};
use opmeter_model::{Graph, GraphKey, Name, OpId, OpInfo, Profile, Result, footprint};

impl Shared {
    /// Looks at the profile that every later snapshot starts from. `look` must not call back in.
    pub fn described<T>(&self, look: impl FnOnce(&Profile) -> T) -> T {
        look(&self.control.lock().described)
    }

    /// Changes that profile, but not its graphs. `change` must not call back in.
    pub fn describe<T>(&self, change: impl FnOnce(&mut Profile) -> T) -> T {
        self.change(Change::AllButGraphs, change)
    }

    fn change<T>(&self, part: Change, change: impl FnOnce(&mut Profile) -> T) -> T {
        let control = &mut *self.control.lock();
        let outcome = change(&mut control.described);
        control.publish(part);
        outcome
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
        control.publish(Change::Anything);
        outcome
    }

    pub fn describe_graph(&self, key: GraphKey, name: Option<Name>, is_entry: bool) -> Result<()> {
        self.change(Change::Graph(&key, None), |profile| {
            let graph = self.graph(profile, &key)?;
            self.recharge(footprint::of_name(graph.name.as_ref()), footprint::of_name(name.as_ref()))?;
            (graph.name, graph.is_entry) = (name, is_entry);
            Ok(())
        })
    }

    /// Makes a graph the entry of its model. False if it was that already.
    pub fn claim_entry(&self, key: GraphKey) -> Result<bool> {
        self.change(Change::Graph(&key, None), |profile| {
            Ok(!mem::replace(&mut self.graph(profile, &key)?.is_entry, true))
        })
    }

    pub fn describe_op(&self, graph: GraphKey, index: i64, info: OpInfo) -> Result<()> {
        self.change(Change::Graph(&graph, Some(&OpId::Index(index))), |profile| {
            let ops = &mut self.graph(profile, &graph)?.ops;
            self.recharge(
                ops.get(&OpId::Index(index)).map_or(0, footprint::of_op_info),
                footprint::of_op_info(&info),
            )?;
            ops.insert(OpId::Index(index), info);
            Ok(())
        })
    }

    /// For an operator inside a partition of a graph that has been described. It is charged nothing, since
    /// it shares its names with its node.
    pub fn describe_operator(&self, graph: &GraphKey, id: OpId, info: OpInfo) {
        self.change(Change::Graph(graph, Some(&id)), |profile| {
            profile.graphs.get_mut(graph)?.ops.insert(id.clone(), info)
        });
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

    fn graph<'a>(&self, profile: &'a mut Profile, key: &GraphKey) -> Result<&'a mut Graph> {
        if !profile.graphs.contains_key(key) {
            self.recharge(0, footprint::of_new_graph(&key.model))?;
        }
        Ok(profile.graphs.entry(key.clone()).or_default())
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
