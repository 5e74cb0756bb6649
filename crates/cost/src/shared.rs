//! Modules and cost maps that a host's threads may read and change at the same time.
//!
//! Every change under these locks is a single step, so a panic cannot leave one half made. No lock
//! is held while a host's function runs, so that function may call back into the library.

use std::sync::Arc;

use opmeter_model::{Name, Profile, Result, RowKey};
use parking_lot::{Mutex, MutexGuard};

use crate::map::CostMap;
use crate::module::{Graph, Module, Op};
use crate::position;

pub struct SharedModule(Mutex<Arc<Module>>);

impl SharedModule {
    pub fn new(module: Module) -> Self {
        Self(Mutex::new(Arc::new(module)))
    }

    /// The module as it is at this moment. While the caller holds it, additions go to a copy.
    pub fn current(&self) -> Arc<Module> {
        Arc::clone(&self.0.lock())
    }

    /// Gives the graph's position.
    pub fn add_graph(&self, graph: Graph, is_entry: bool) -> Result<usize> {
        Arc::make_mut(&mut self.0.lock()).add_graph(graph, is_entry)
    }

    /// Gives the op's position in its graph.
    pub fn add_op(&self, graph: i64, op: Op) -> Result<usize> {
        let mut module = self.0.lock();
        let graph = position(graph, module.graphs.len(), "graph")?;
        Arc::make_mut(&mut module).graphs[graph].add_op(op)
    }
}

pub struct SharedCostMap(Mutex<CostMap>);

impl SharedCostMap {
    pub fn new(map: CostMap) -> Self {
        Self(Mutex::new(map))
    }

    pub fn lock(&self) -> MutexGuard<'_, CostMap> {
        self.0.lock()
    }

    /// [`CostMap::add_profile`], with the map unlocked while `key_of` runs.
    pub fn add_profile(
        &self,
        profile: &Profile,
        model: Option<&Name>,
        key_of: impl Fn(&RowKey) -> Result<Option<i64>>,
    ) -> Result<()> {
        let mut measured = CostMap::new(self.lock().unit_ns)?;
        measured.add_profile(profile, model, key_of)?;
        self.lock().costs.extend(measured.costs);
        Ok(())
    }
}
