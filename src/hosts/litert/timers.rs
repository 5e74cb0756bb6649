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

/// Listing costs about this many readings of the clock for each call of a partition, and for each operator.
const LISTING: (u64, u64) = (6, 3);
/// What one core does in a nanosecond in the kernels of a small model, on 32-bit numbers.
const FLOPS_PER_NS: f64 = 40.0;
const BYTES_PER_NS: f64 = 15.0;
/// Such a core reads the clock in this long, and any core in twice that unless it needs a system call.
const USUAL_READING_NS: u64 = 30;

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
        MEASURED.store(least.max(1), Relaxed);
    }
    MEASURED.load(Relaxed)
}

/// The cost of the clock readings in some calls of partitions, which have this many operators in all.
pub fn readings_ns(calls: u64, operators: u64) -> u64 {
    (calls + operators) * reading_ns()
}

/// As [`readings_ns`], for the lists that those calls give to a profiler.
pub fn listing_ns(calls: u64, operators: u64) -> u64 {
    (calls * LISTING.0 + operators * LISTING.1) * reading_ns().min(2 * USUAL_READING_NS)
}

/// Whether the clock readings of a partition of these nodes would take at most `share` of its time.
pub fn are_affordable(nodes: &[Op], threads: i32, share: f64) -> bool {
    let (mut operators, mut work_ns) = (0, 0.0);
    for (node, cost) in nodes.iter().map(|node| (node, cost::of(node))) {
        // A node that only unpacks weights becomes no operator.
        operators += u64::from(cost.bytes != Some(0));
        // A vector holds more of a narrower type.
        let bits =
            node.inputs.iter().flatten().filter_map(|input| input.bits).min().unwrap_or(32).clamp(8, 32);
        work_ns += cost.flops.unwrap_or(0) as f64 * bits as f64 / 32.0 / FLOPS_PER_NS;
        work_ns += cost.bytes.unwrap_or(0) as f64 / BYTES_PER_NS;
    }
    // The usual figure keeps the choice the same from one process to the next.
    let each_ns = Some(reading_ns()).filter(|&ns| ns > 2 * USUAL_READING_NS).unwrap_or(USUAL_READING_NS);
    ((1 + operators) * each_ns) as f64 <= share * work_ns / f64::from(threads.max(1))
}
