//! A copy of the catalog, which turns its numbers into the keys of a profile.

use opmeter_model::{Kind, Name, Partition, RowKey, given_index};

use crate::identity::{CallTree, PathNode, Role, Site};

/// The catalog's tables, each in the order of its numbers.
pub struct Identities {
    pub names: Vec<Name>,
    pub sites: Vec<Site>,
    pub nodes: Vec<PathNode>,
    /// The [`overlap`](crate::identity::overlap) bits of each site.
    pub overlaps: Vec<u8>,
}

impl Identities {
    pub fn new(names: Vec<Name>, tree: &CallTree) -> Self {
        Self {
            names,
            sites: tree.sites().to_vec(),
            nodes: tree.nodes().iter().map(PathNode::from).collect(),
            overlaps: tree.overlaps(),
        }
    }

    pub fn name(&self, number: u32) -> Name {
        self.names[number as usize].clone()
    }

    pub fn site_number(&self, node: u32) -> u32 {
        self.nodes[node as usize].site.unwrap_or_default()
    }

    pub fn key(&self, site: &Site) -> RowKey {
        let mut key = RowKey {
            phase: site.run.phase,
            model: self.name(site.run.model),
            kind: site.key.kind,
            graph: given_index(site.key.graph),
            parent: None,
            index: given_index(site.key.index),
            name: None,
            op_type: self.name(site.key.name),
            device: self.name(site.device),
            variant: self.name(site.run.variant),
        };
        match (site.key.role, site.within.map(|within| &self.sites[within as usize])) {
            (Role::Run(_), _) => key.op_type = "run".into(),
            (Role::Partition, _) => (key.index, key.op_type) = (None, partition_name(site)),
            (Role::Status(_), Some(pass)) if key.kind == Kind::Pass => {
                (key.name, key.op_type) = (Some(key.op_type), self.name(pass.key.name))
            }
            (Role::Status(_), _) => {}
            (_, Some(op)) => key.parent = Some(self.partition(op, site.key.graph)),
            (_, None) => {}
        }
        key
    }

    pub fn partition(&self, op: &Site, inner_graph: i64) -> Partition {
        match op.key.role {
            Role::Partition => Partition::Named(partition_name(op)),
            _ if op.key.index < 0 => Partition::Named(self.name(op.key.name)),
            _ if op.key.graph == inner_graph => Partition::Index(op.key.index),
            _ => Partition::Named(format!("op {} of graph {}", op.key.index, op.key.graph).into()),
        }
    }
}

fn partition_name(site: &Site) -> Name {
    format!("partition {}", site.key.index).into()
}
