//! What hosts say about graphs, ops and themselves, kept for every snapshot.
#![forbid(unsafe_code)]

use std::any::Any;

use super::Recorder;
use crate::error::Result;
use crate::profile::{Graph, GraphKey, Name, OpId, OpInfo, Profile, Shape};

/// A tree's nodes are about half full, and its strings and shapes are blocks of their own.
const SLACK: usize = 3;

impl Recorder {
    /// Changes the profile that every later snapshot starts from. `change` must not call back in.
    pub fn describe<T>(&self, change: impl FnOnce(&mut Profile) -> T) -> T {
        change(&mut self.control.lock().described)
    }

    pub fn describe_graph(&self, key: GraphKey, name: Option<Name>, is_entry: bool) -> Result<()> {
        self.describe(|profile| {
            let graph = self.graph(profile, key)?;
            (graph.name, graph.is_entry) = (name, is_entry);
            Ok(())
        })
    }

    pub fn describe_op(&self, graph: GraphKey, index: i64, info: OpInfo) -> Result<()> {
        self.describe(|profile| {
            let ops = &mut self.graph(profile, graph)?.ops;
            let known = ops.get(&OpId::Index(index)).map_or(0, footprint);
            if let Some(more @ 1..) = footprint(&info).checked_sub(known) {
                self.charge(more)?;
            }
            ops.insert(OpId::Index(index), info);
            Ok(())
        })
    }

    pub fn set_label(&self, key: Name, value: Option<Name>) -> Result<()> {
        self.describe(|profile| {
            let Some(value) = value else {
                profile.labels.remove(&key);
                return Ok(());
            };
            if !profile.labels.contains_key(&key) {
                self.charge(SLACK * size_of::<[Name; 2]>() + key.as_bytes().len() + value.as_bytes().len())?;
            }
            profile.labels.insert(key, value);
            Ok(())
        })
    }

    fn graph<'a>(&self, profile: &'a mut Profile, key: GraphKey) -> Result<&'a mut Graph> {
        if !profile.graphs.contains_key(&key) {
            // The first op of a graph brings a whole node of the tree.
            self.charge(12 * size_of::<OpInfo>() + key.model.as_bytes().len())?;
        }
        Ok(profile.graphs.entry(key).or_default())
    }

    fn charge(&self, bytes: usize) -> Result<()> {
        self.budget
            .spend(bytes, || self.budget.has_room_for_rows().then_some(()))
            .ok_or_else(|| self.over_budget())
    }

    /// An object of an adapter's that lasts as long as the recorder, made on first use.
    pub fn attachment<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Option<&T> {
        // Under the lock, so that a fork never catches it half made.
        let _control = self.control.lock();
        self.attachment.get_or_init(|| Box::new(make())).downcast_ref()
    }
}

/// Roughly the memory that a description takes.
fn footprint(info: &OpInfo) -> usize {
    let OpInfo { op_type, name, long_name, short_name, description, category, layer, .. } = info;
    let optional = [op_type, name, long_name, short_name, description, category, layer].into_iter().flatten();
    let names =
        optional.chain(&info.output_names).chain(info.attributes.keys()).chain(info.attributes.values());
    SLACK * size_of::<OpInfo>()
        + names.map(|name| SLACK * size_of::<Name>() + name.as_bytes().len()).sum::<usize>()
        + info.operands.iter().chain(&info.results).map(shape_footprint).sum::<usize>()
        + size_of_val(info.calls.as_slice())
}

fn shape_footprint(shape: &Shape) -> usize {
    SLACK * size_of::<Shape>()
        + match shape {
            Shape::Array(array) => {
                array.element.as_bytes().len() + array.dims.as_deref().map_or(0, size_of_val)
            }
            Shape::Tuple(elements) => elements.iter().map(shape_footprint).sum(),
        }
}
