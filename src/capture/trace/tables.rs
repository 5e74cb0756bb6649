//! The rows and call paths that spans add to.

use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::labels::overflow_key;
use super::limits;
use crate::profile::{CallPath, Kind, Profile, Row, RowKey};

pub struct Path {
    parent: Option<u32>,
    row: u32,
    pub count: u64,
    pub self_ns: u64,
}

#[derive(Default)]
pub struct Tables {
    pub rows: Vec<(Arc<RowKey>, Row)>,
    row_positions: HashMap<Arc<RowKey>, u32, RandomState>,
    pub paths: Vec<Path>,
    path_positions: HashMap<(Option<u32>, u32), u32, RandomState>,
    overflow_path: Option<u32>,
}

impl Tables {
    pub fn row(&mut self, key: Arc<RowKey>) -> u32 {
        *self.row_positions.entry(key).or_insert_with_key(|key| {
            self.rows.push((Arc::clone(key), Row::default()));
            self.rows.len() as u32 - 1
        })
    }

    /// The path of `row` under `parent`, or the overflow path once there is no room for more.
    #[inline]
    pub fn path(&mut self, parent: Option<u32>, row: u32) -> u32 {
        if let Some(&position) = self.path_positions.get(&(parent, row)) {
            return position;
        }
        if self.paths.len() < limits::CALL_PATHS {
            return self.add_path(parent, row);
        }
        self.overflow_path.unwrap_or_else(|| {
            let row = self.row(Arc::new(overflow_key(Kind::Default)));
            let position = self.add_path(None, row);
            *self.overflow_path.insert(position)
        })
    }

    fn add_path(&mut self, parent: Option<u32>, row: u32) -> u32 {
        *self.path_positions.entry((parent, row)).or_insert_with(|| {
            self.paths.push(Path { parent, row, count: 0, self_ns: 0 });
            self.paths.len() as u32 - 1
        })
    }

    pub fn is_overflow(&self, path: u32) -> bool {
        self.overflow_path == Some(path)
    }

    pub fn move_into(self, profile: &mut Profile) {
        let key = |row: u32| RowKey::clone(&self.rows[row as usize].0);
        profile.paths = (self.paths.into_iter())
            .map(|Path { parent, row, count, self_ns }| CallPath { parent, key: key(row), count, self_ns })
            .collect();
        for (key, row) in self.rows.into_iter().filter(|(_, row)| row.count() > 0) {
            profile.rows.insert(RowKey::clone(&key), row);
        }
    }
}
