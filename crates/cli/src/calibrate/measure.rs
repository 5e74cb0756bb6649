//! Timing the peak kernels on several threads at once.

use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;

use opmeter_model::{Error, Result};
use opmeter_report::format::json::VERSION;
use opmeter_sys::peaks::{self, Block, Kernels};

/// A peak is the best of these windows, since other work on the machine only ever lowers one.
const TRIALS: usize = 5;
const WINDOW: Duration = Duration::from_millis(40);
/// What a thread moves between looks at the clock.
const BYTES_PER_STEP: usize = 8 << 20;

#[derive(Debug, Serialize)]
pub struct Calibration {
    version: u32,
    pub threads: usize,
    pub instructions: &'static str,
    pub flops_per_second: f64,
    /// The better of main memory's two figures.
    pub bytes_per_second: f64,
    pub bandwidths: Vec<Bandwidth>,
}

#[derive(Debug, Serialize)]
pub struct Bandwidth {
    pub level: String,
    /// Over all threads.
    pub working_set_bytes: usize,
    pub read_bytes_per_second: f64,
    pub read_write_bytes_per_second: f64,
}

impl Calibration {
    pub fn measure(threads: usize) -> Result<Self> {
        let no_kernels = || Error::Unsupported("calibration needs an x86-64 or aarch64 processor".into());
        let kernels = *Kernels::available().first().ok_or_else(no_kernels)?;
        let flops_per_second = best_rate(&mut vec![Vec::new(); threads], &|_| kernels.multiply_add(50_000))?;
        let levels = working_sets(&peaks::data_caches(), threads).into_iter();
        let bandwidths: Vec<_> = levels
            .map(|(level, bytes)| Bandwidth::measure(kernels, level, threads, bytes))
            .collect::<Result<_>>()?;
        let memory = &bandwidths[bandwidths.len() - 1];
        let bytes_per_second = memory.read_bytes_per_second.max(memory.read_write_bytes_per_second);
        Ok(Self {
            version: VERSION,
            threads,
            instructions: kernels.instructions,
            flops_per_second,
            bytes_per_second,
            bandwidths,
        })
    }
}

impl Bandwidth {
    fn measure(kernels: Kernels, level: String, threads: usize, bytes_per_thread: usize) -> Result<Self> {
        let blocks = bytes_per_thread.div_ceil(size_of::<Block>());
        let mut buffers = vec![Vec::new(); threads];
        for buffer in &mut buffers {
            buffer.try_reserve_exact(blocks).map_err(|_| {
                Error::Limit(format!(
                    "calibration needs {} MiB of free memory",
                    (bytes_per_thread * threads) >> 20
                ))
            })?;
        }
        // Filled by the workers, so that the pages spread over the machine's memory nodes.
        on_each_thread(&mut buffers, &|buffer| buffer.resize(blocks, Block([1; size_of::<Block>()])))?;
        let sweeps = BYTES_PER_STEP.div_ceil(bytes_per_thread);
        let mut rate = |sweep: fn(&Kernels, &mut [Block]) -> u64| {
            best_rate(&mut buffers, &|buffer| (0..sweeps).map(|_| sweep(&kernels, buffer)).sum())
        };
        Ok(Self {
            level,
            working_set_bytes: blocks * size_of::<Block>() * threads,
            read_bytes_per_second: rate(Kernels::read)?,
            read_write_bytes_per_second: rate(Kernels::update)?,
        })
    }
}

/// Each level's name and a size for each thread that fits it but not the level before. Memory is last.
fn working_sets(caches: &[peaks::Cache], threads: usize) -> Vec<(String, usize)> {
    let mut levels = Vec::new();
    let mut nearer = 0;
    for cache in caches {
        let share = cache.bytes / cache.sharers.min(threads);
        if share / 2 > nearer {
            levels.push((format!("L{}", cache.level), share / 2));
        }
        nearer = nearer.max(share);
    }
    let beyond_caches = (8 * nearer * threads).clamp(256 << 20, 2 << 30);
    levels.push(("memory".to_owned(), beyond_caches / threads));
    levels
}

/// The most that all threads together did per second, where `step` returns how much it did.
fn best_rate(buffers: &mut [Vec<Block>], step: &(dyn Fn(&mut [Block]) -> u64 + Sync)) -> Result<f64> {
    let mut best: f64 = 0.0;
    for _ in 0..TRIALS {
        // Late enough for every thread to have been made.
        let start = Instant::now() + Duration::from_micros(100) * buffers.len() as u32;
        let results = on_each_thread(buffers, &|buffer| {
            thread::sleep(start.saturating_duration_since(Instant::now()));
            let mut done = step(buffer);
            while start.elapsed() < WINDOW {
                done += step(buffer);
            }
            (done, start.elapsed())
        })?;
        let elapsed = results.iter().map(|&(_, elapsed)| elapsed).max().unwrap_or(WINDOW);
        best = best.max(results.iter().map(|&(done, _)| done as f64).sum::<f64>() / elapsed.as_secs_f64());
    }
    Ok(best.round())
}

fn on_each_thread<T: Send>(
    buffers: &mut [Vec<Block>],
    work: &(dyn Fn(&mut Vec<Block>) -> T + Sync),
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let spawned =
            buffers.iter_mut().map(|buffer| thread::Builder::new().spawn_scoped(scope, || work(buffer)));
        let workers: Vec<_> =
            spawned.collect::<Result<_, _>>().map_err(|cause| Error::io("cannot start a thread", cause))?;
        Ok(workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect())
    })
}

#[cfg(test)]
mod tests {
    use super::peaks::Cache;
    use super::*;

    #[test]
    fn threads_divide_a_shared_cache_and_skip_it_when_little_is_left() {
        let cache = |level, kib: usize, sharers| Cache { level, bytes: kib << 10, sharers };
        let caches = [cache(1, 32, 1), cache(2, 1024, 1), cache(3, 32 << 10, 32)];
        let kib = |threads| -> Vec<_> {
            working_sets(&caches, threads).iter().map(|level| level.1 >> 10).collect()
        };
        assert_eq!(kib(2), [16, 512, 8 << 10, 128 << 10]);
        assert_eq!(kib(32), [16, 512, 8 << 10]);
        assert_eq!(working_sets(&[], 1), [("memory".to_owned(), 256 << 20)]);
    }
}
