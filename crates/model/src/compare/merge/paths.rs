//! Merges call trees.

use crate::SharedSort;
use crate::{CallPath, PathIndex};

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

    pub fn all(&self) -> &[CallPath] {
        &self.paths
    }

    /// Depth first, with siblings in the order of their keys.
    pub fn finish(self) -> Vec<CallPath> {
        let paths = &self.paths;
        let mut sorted: Vec<u32> = (0..paths.len() as u32).collect();
        sorted.shared_sort_by_key(|&at| (paths[at as usize].parent, &paths[at as usize].key));
        let children = |parent: Option<u32>| {
            let start = sorted.partition_point(|&at| paths[at as usize].parent < parent);
            let end = sorted.partition_point(|&at| paths[at as usize].parent <= parent);
            sorted[start..end].iter()
        };

        let mut ordered = Vec::with_capacity(paths.len());
        let mut stack = vec![(None, children(None))];
        while let Some((parent, siblings)) = stack.last_mut() {
            let Some(&at) = siblings.next() else {
                stack.pop();
                continue;
            };
            ordered.push(CallPath { parent: *parent, ..paths[at as usize].clone() });
            stack.push((Some(ordered.len() as u32 - 1), children(Some(at))));
        }
        ordered
    }
}
