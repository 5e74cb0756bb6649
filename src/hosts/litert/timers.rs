//! What XNNPACK's own timing of its operators costs, and whether a partition can afford it.
//!
//! A partition that was made with a profiler in sight reads the system's clock around every operator, in
//! every call. In the calls where it sees one again, it also lists its operators' names and times.
//! Neither can be told from the partition's work, so both are estimates. `make bench-litert` prints the
//! estimate beside the truth.
#![forbid(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::describe::cost;
use super::runtime::op::Op;
use opmeter_sys::clock::monotonic_ns;

/// For each call of a partition, and for each of its operators.
const LISTING_NS: (u64, u64) = (300, 150);
/// What one core does in a nanosecond, in the kernels of a small model.
const FLOPS_PER_NS: f64 = 30.0;
const BYTES_PER_NS: f64 = 10.0;
/// Reading the clock takes about this long without a system call. Taking it as the least keeps the choice
/// of partitions the same from one process to the next.
const USUAL_READING_NS: u64 = 40;

/// Where the kernel has to be asked for the time, a reading can take a microsecond.
fn reading_ns() -> u64 {
    const READINGS: u64 = 16;
    static MEASURED: AtomicU64 = AtomicU64::new(0);
    if MEASURED.load(Relaxed) == 0 {
        let batch = |_| {
            let start = monotonic_ns();
            (0..READINGS).fold(start, |_, _| monotonic_ns()).saturating_sub(start) / READINGS
        };
        let least = (0..8).map(batch).min().unwrap_or(0);
        MEASURED.store(if least > 2 * USUAL_READING_NS { least } else { USUAL_READING_NS }, Relaxed);
    }
    MEASURED.load(Relaxed)
}

/// The cost of the clock readings in some calls of partitions, which have this many operators in all.
pub fn readings_ns(calls: u64, operators: u64) -> u64 {
    (calls + operators) * reading_ns()
}

/// As [`readings_ns`], for the lists that those calls give to a profiler.
pub fn listing_ns(calls: u64, operators: u64) -> u64 {
    calls * LISTING_NS.0 + operators * LISTING_NS.1
}

/// Whether the clock readings of a partition of these nodes would take at most `share` of its time.
pub fn are_affordable(nodes: &[Op], threads: i32, share: f64) -> bool {
    let (mut operators, mut work_ns) = (0, 0.0);
    // A node that only unpacks weights becomes no operator.
    for cost in nodes.iter().map(cost::of).filter(|cost| cost.bytes != Some(0)) {
        operators += 1;
        work_ns +=
            cost.flops.unwrap_or(0) as f64 / FLOPS_PER_NS + cost.bytes.unwrap_or(0) as f64 / BYTES_PER_NS;
    }
    readings_ns(1, operators) as f64 <= share * work_ns / f64::from(threads.max(1))
}
