//! Merges call trees.

use std::collections::BTreeMap;

use super::add;
use crate::profile::{CallPath, RowKey};

#[derive(Default)]
struct Node {
    count: u64,
    self_ns: u64,
    /// Positions in `CallTree::nodes`.
    children: BTreeMap<RowKey, usize>,
}

pub struct CallTree {
    /// The first stands for no path: its children are the outermost spans.
    nodes: Vec<Node>,
}

impl Default for CallTree {
    fn default() -> Self {
        Self { nodes: vec![Node::default()] }
    }
}

impl CallTree {
    pub fn add(&mut self, paths: Vec<CallPath>) {
        let mut positions = Vec::with_capacity(paths.len());
        for CallPath { parent, key, count, self_ns } in paths {
            let parent = parent.map_or(0, |parent| positions[parent as usize]);
            let next = self.nodes.len();
            let position = *self.nodes[parent].children.entry(key).or_insert(next);
            if position == next {
                self.nodes.push(Node::default());
            }
            add(&mut self.nodes[position].count, count);
            add(&mut self.nodes[position].self_ns, self_ns);
            positions.push(position);
        }
    }

    /// Depth first, with siblings in the order of their keys.
    pub fn finish(mut self) -> Vec<CallPath> {
        let mut paths = Vec::with_capacity(self.nodes.len() - 1);
        let mut stack = vec![(None, std::mem::take(&mut self.nodes[0].children).into_iter())];
        while let Some((parent, siblings)) = stack.last_mut() {
            let Some((key, position)) = siblings.next() else {
                stack.pop();
                continue;
            };
            let Node { count, self_ns, children } = std::mem::take(&mut self.nodes[position]);
            paths.push(CallPath { parent: *parent, key, count, self_ns });
            stack.push((Some(paths.len() as u32 - 1), children.into_iter()));
        }
        paths
    }
}
