//! The rows and call paths that spans add to.

use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashSet};

use crate::labels::{Labels, overflow_key};
use crate::limits;
use opmeter_model::{CallPath, Histogram, Kind, Profile, Row, RowKey, Stamp};

/// A row's own histogram is sparse, and slow to add to. Once a row has had `BUSY_CALLS` calls, it
/// counts in an array of all the buckets instead. At most `BUSY_ROWS` rows get one.
const BUSY_ROWS: usize = 2048;
const BUSY_CALLS: u64 = 128;

const BUCKETS: usize = Histogram::LAST_BUCKET as usize + 1;

pub struct Path {
    parent: Option<u32>,
    row: u32,
    pub count: u64,
    pub self_ns: u64,
}

#[derive(Default)]
pub struct Tables {
    pub rows: Vec<(Arc<RowKey>, Row)>,
    /// The label that each row was made from.
    pub labels: Vec<u32>,
    row_positions: HashMap<Arc<RowKey>, u32, RandomState>,
    /// Each row's array of buckets, if it has one.
    buckets: Vec<Option<Box<[u32; BUCKETS]>>>,
    busy_rows: usize,
    pub paths: Vec<Path>,
    path_positions: HashMap<(Option<u32>, u32), u32, RandomState>,
    overflow_path: Option<u32>,
    /// Each row and track that a shard has been seen for.
    shard_tracks: HashSet<(u32, u32), RandomState>,
}

impl Tables {
    /// The row of `key`, or an overflow row once there is no room for more.
    pub fn row(&mut self, mut key: Arc<RowKey>, mut label: u32) -> u32 {
        if self.rows.len() >= limits::ROWS && key.kind != Kind::Run && !self.row_positions.contains_key(&key)
        {
            let kind = if key.kind.is_op() { Kind::Op } else { Kind::Default };
            (key, label) = (
                Arc::new(RowKey { device: key.device.clone(), ..overflow_key(kind) }),
                Labels::OVERFLOW_SPAN,
            );
        }
        *self.row_positions.entry(key).or_insert_with_key(|key| {
            self.labels.push(label);
            self.rows.push((Arc::clone(key), Row::default()));
            self.buckets.push(None);
            self.rows.len() as u32 - 1
        })
    }

    pub fn record(&mut self, row: u32, duration_ns: u64, at: Stamp) {
        let (time, buckets) = (&mut self.rows[row as usize].1.time, &mut self.buckets[row as usize]);
        if let Some((buckets, value)) = buckets.as_mut().zip(i64::try_from(duration_ns).ok()) {
            time.series.record(value, at);
            buckets[usize::from(Histogram::bucket_of(duration_ns))] += 1;
            return;
        }
        time.record(duration_ns, at);
        if time.series.count == BUSY_CALLS && self.busy_rows < BUSY_ROWS {
            self.busy_rows += 1;
            *buckets = Some(Box::new([0; BUCKETS]));
        }
    }

    pub fn record_shard(&mut self, row: u32, track: u32, duration_ns: u64) {
        let workers = &mut self.rows[row as usize].1.workers;
        workers.total_ns = workers.total_ns.saturating_add(duration_ns);
        if self.shard_tracks.len() < limits::SHARD_THREADS {
            workers.threads += u64::from(self.shard_tracks.insert((row, track)));
        }
        workers.threads = workers.threads.max(1);
    }

    /// The path of `row` under `parent`, or the overflow path once there is no room for more. A row that
    /// calls itself stays on its path.
    pub fn path(&mut self, parent: Option<u32>, row: u32) -> u32 {
        if let Some(same) = parent.filter(|&parent| self.paths[parent as usize].row == row) {
            return same;
        }
        if let Some(&position) = self.path_positions.get(&(parent, row)) {
            return position;
        }
        if self.paths.len() < limits::CALL_PATHS {
            return self.add_path(parent, row);
        }
        self.overflow_path.unwrap_or_else(|| {
            let row = self.row(Arc::new(overflow_key(Kind::Default)), Labels::OVERFLOW_SPAN);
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

    pub fn is_overflow(&self, row: u32, path: u32) -> bool {
        self.labels[row as usize] <= Labels::OVERFLOW_OP || self.overflow_path == Some(path)
    }

    pub fn move_into(self, profile: &mut Profile) {
        let key = |row: u32| Arc::clone(&self.rows[row as usize].0);
        profile.paths = (self.paths.into_iter())
            .map(|Path { parent, row, count, self_ns }| CallPath { parent, key: key(row), count, self_ns })
            .collect();
        for ((key, mut row), buckets) in self.rows.into_iter().zip(self.buckets) {
            for (bucket, &count) in (0..).zip(buckets.iter().flat_map(|buckets| buckets.iter())) {
                row.time.histogram.add(bucket, count.into());
            }
            if row.count() > 0 {
                profile.rows.insert(key, Box::new(row));
            }
        }
    }
}
