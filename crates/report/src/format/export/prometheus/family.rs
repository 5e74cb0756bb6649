//! Metrics that share their label sets, of which there is a bounded number.

use std::fmt::Display;
use std::io::{self, Write};

use super::labels::Labels;
use opmeter_model::{Histogram, Lookup, SharedSort, Stamp, Timing};

/// Bucket `n` holds what is below 2^(8 + n) ns: from 256 ns to 69 s. These are edges of the
/// recorded histogram, so the counts are exact. Fleets add up by them: they must never change.
const FIRST_POWER: u32 = 8;
const BUCKETS: usize = 29;

/// A name without the `opmeter_` in front, and the help text.
pub enum Metric {
    Durations(&'static str, &'static str),
    Count(&'static str, &'static str),
    Sampled(&'static str, &'static str),
    SelfTime(&'static str, &'static str),
    Failures(&'static str, &'static str),
    /// Only the sets that have some get a series.
    WorkerTime(&'static str, &'static str),
    /// A count that can fall.
    Level(&'static str, &'static str),
    Age(&'static str, &'static str),
}

#[derive(Default)]
pub struct Totals {
    count: u64,
    failures: u64,
    sum_ns: u64,
    pub sampled: u64,
    pub self_ns: u64,
    pub worker_ns: u64,
    pub oldest_ns: u64,
    /// Not cumulative, and without what is above the last.
    buckets: [u64; BUCKETS],
}

impl Totals {
    pub fn add_counts(&mut self, count: u64, failures: u64) {
        self.count = self.count.saturating_add(count);
        self.failures = self.failures.saturating_add(failures);
    }

    pub fn add_time(&mut self, time: &Timing) {
        self.add_counts(time.series.count, 0);
        self.sum_ns = self.sum_ns.saturating_add(time.sum_ns());
        for (bucket, count) in time.histogram.buckets() {
            let bits = u64::BITS - Histogram::bounds(bucket).1.leading_zeros();
            if let Some(total) = self.buckets.get_mut(bits.saturating_sub(FIRST_POWER) as usize) {
                *total = total.saturating_add(count);
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        self.add_counts(other.count, other.failures);
        self.sampled = self.sampled.saturating_add(other.sampled);
        self.sum_ns = self.sum_ns.saturating_add(other.sum_ns);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        self.worker_ns = self.worker_ns.saturating_add(other.worker_ns);
        self.oldest_ns = self.oldest_ns.max(other.oldest_ns);
        for (ours, &theirs) in self.buckets.iter_mut().zip(&other.buckets) {
            *ours = ours.saturating_add(theirs);
        }
    }
}

pub struct Family {
    metrics: &'static [Metric],
    most_sets: usize,
    /// Each with the time at which it was first seen. They are written in the order they were added.
    sets: Lookup<Labels, (Stamp, Totals)>,
}

impl Family {
    pub fn new(metrics: &'static [Metric], most_sets: usize) -> Self {
        Self { metrics, most_sets, sets: Lookup::default() }
    }

    pub fn entry(&mut self, labels: Labels, seen: Stamp) -> &mut Totals {
        let (first_seen, totals) = self.sets.entry(labels).or_insert((seen, Totals::default()));
        *first_seen = seen.min(*first_seen);
        totals
    }

    /// Sums the newest sets into one for the host and one for devices, and returns the positions of those
    /// to show. Keeping the oldest, not the largest, means that a later checkpoint has the same ones, so
    /// that no counter falls.
    fn bound(&mut self) -> Vec<usize> {
        let sets = &self.sets;
        let mut shown: Vec<usize> = (0..sets.len()).collect();
        shown.shared_sort_by_key(|&at| sets[at].0);
        let mut overflows = [None, None];
        for (labels, (_, totals)) in shown.iter().skip(self.most_sets).filter_map(|&at| sets.get_index(at)) {
            overflows[usize::from(labels.has("device"))].get_or_insert_with(Totals::default).merge(totals);
        }
        shown.truncate(self.most_sets);
        for (overflow, device) in overflows.into_iter().zip(["", "(other)"]) {
            if let Some(overflow) = overflow {
                shown.push(self.sets.len());
                let labels = Labels::default().text("device", &device.into()).plain("overflow", &"true");
                *self.entry(labels, Stamp::default()) = overflow;
            }
        }
        shown.shared_sort_by(Ord::cmp);
        shown
    }

    pub fn write(mut self, common: &Labels, out: &mut dyn Write) -> io::Result<()> {
        let shown = self.bound();
        for metric in self.metrics {
            let (name, help, kind) = match metric {
                Metric::Durations(name, help) => (name, help, "histogram"),
                Metric::Count(name, help)
                | Metric::Sampled(name, help)
                | Metric::SelfTime(name, help)
                | Metric::Failures(name, help)
                | Metric::WorkerTime(name, help) => (name, help, "counter"),
                Metric::Level(name, help) | Metric::Age(name, help) => (name, help, "gauge"),
            };
            let mut sets = (shown.iter().filter_map(|&at| self.sets.get_index(at)))
                .filter(|(_, (_, totals))| totals.worker_ns > 0 || !matches!(metric, Metric::WorkerTime(..)))
                .peekable();
            if sets.peek().is_some() {
                writeln!(out, "# HELP opmeter_{name} {help}\n# TYPE opmeter_{name} {kind}")?;
            }
            for (labels, (_, totals)) in sets {
                let labels = Labels([&*labels.0, &common.0].concat());
                let mut line = |ending: &str, labels: &Labels, value: &dyn Display| {
                    writeln!(out, "opmeter_{name}{ending}{{{}}} {value}", labels.0.trim_start_matches(','))
                };
                match metric {
                    Metric::Count(..) | Metric::Level(..) => line("", &labels, &totals.count)?,
                    Metric::Sampled(..) => line("", &labels, &totals.sampled)?,
                    Metric::WorkerTime(..) => line("", &labels, &seconds(totals.worker_ns))?,
                    Metric::Age(..) => line("", &labels, &seconds(totals.oldest_ns))?,
                    Metric::SelfTime(..) => line("", &labels, &seconds(totals.self_ns))?,
                    Metric::Failures(..) => line("", &labels, &totals.failures)?,
                    Metric::Durations(..) => {
                        let mut below = 0u64;
                        for (power, &count) in (FIRST_POWER..).zip(&totals.buckets) {
                            below = below.saturating_add(count);
                            line("_bucket", &labels.clone().plain("le", &seconds((1 << power) - 1)), &below)?;
                        }
                        line("_bucket", &labels.clone().plain("le", &"+Inf"), &totals.count)?;
                        line("_sum", &labels, &seconds(totals.sum_ns))?;
                        line("_count", &labels, &totals.count)?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn seconds(ns: u64) -> String {
    format!("{}.{:09}", ns / 1_000_000_000, ns % 1_000_000_000)
}
