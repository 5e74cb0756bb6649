//! Merges call trees.

use crate::{CallPath, PathIndex, order};

#[derive(Default)]
pub struct CallTree {
    paths: Vec<CallPath>,
    index: PathIndex,
}

impl CallTree {
    pub fn add(&mut self, paths: &[CallPath]) {
        let mut positions = Vec::with_capacity(paths.len());
        for path in paths {
            let parent = path.parent.map(|parent| positions[parent as usize]);
            let position = self.index.position(&mut self.paths, parent, &path.key);
            self.paths[position as usize].add(path.count, path.self_ns);
            positions.push(position);
        }
    }

    /// Depth first, with siblings in the order of their keys.
    pub fn finish(self) -> Vec<CallPath> {
        let paths = &self.paths;
        let family = |at: usize| paths[at].parent.map_or(0, |parent| u128::from(parent) + 1);
        let sorted = order::positions(paths.len(), &family, &|a, b| paths[a].key.cmp(&paths[b].key));
        let start_of = |wanted: u128| sorted.partition_point(|&at| family(at) < wanted);
        let members = |wanted: u128| sorted[start_of(wanted)..start_of(wanted + 1)].iter();

        let mut ordered = Vec::with_capacity(paths.len());
        let mut stack = vec![(None, members(0))];
        while let Some((parent, siblings)) = stack.last_mut() {
            let Some(&at) = siblings.next() else {
                stack.pop();
                continue;
            };
            ordered.push(CallPath { parent: *parent, ..paths[at].clone() });
            stack.push((Some(ordered.len() as u32 - 1), members(at as u128 + 1)));
        }
        ordered
    }
}
