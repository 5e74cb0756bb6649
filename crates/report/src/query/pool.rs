//! How well a row or a run used the threads that it handed work to.

use super::ratio;
use opmeter_model::Workers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    pub wall_ns: u64,
    pub worker_ns: u64,
    pub threads: u64,
}

impl Pool {
    /// `None` if nothing was handed to another thread.
    pub fn new(workers: &Workers, wall_ns: u64) -> Option<Self> {
        let pool = Self { wall_ns, worker_ns: workers.total_ns, threads: workers.threads };
        (pool.threads > 0 || pool.worker_ns > 0).then_some(pool)
    }

    /// How many workers were busy at once, on average.
    pub fn busy_threads(self) -> Option<f64> {
        ratio(self.worker_ns as f64, self.wall_ns as f64)
    }

    /// The share of the wall time for which the average worker was busy. There is none for workers that
    /// outlasted their parent, or that overlapped on one thread, since they did more than fits in it.
    pub fn usage(self) -> Option<f64> {
        ratio(self.busy_threads()?, self.threads as f64).filter(|&share| share <= 1.0)
    }
}
