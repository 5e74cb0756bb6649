//! The report of one computation. The order of the arithmetic is XLA's, since it decides last digits.

use std::borrow::Cow;
use std::io::{Result, Write};

use super::metric_table::{Entry, MetricTable, descending};
use super::numbers;

const MIB: f64 = (1 << 20) as f64;

/// The time and the cost of all of an op's calls. `None` is unknown.
#[derive(Clone, Debug, Default)]
pub struct Op<'a> {
    pub long_name: Cow<'a, str>,
    pub short_name: Cow<'a, str>,
    pub category: Cow<'a, str>,
    pub cycles: i64,
    pub flops: Option<u128>,
    pub transcendentals: Option<u128>,
    pub bytes: Option<u128>,
    pub optimal_seconds: Option<f32>,
}

impl Op<'_> {
    /// An op that should be free, and was, gets none.
    fn has_row(&self) -> bool {
        self.cycles != 0 || self.optimal_seconds != Some(0.0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Computation<'a> {
    pub name: String,
    pub is_entry: bool,
    pub total_cycles: i64,
    pub clock_ghz: f64,
    pub ops: Vec<Op<'a>>,
}

impl Computation<'_> {
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let duration = numbers::duration(self.seconds(self.total_cycles));
        writeln!(out, "Execution profile for {}: ({duration} @ f_nom)", self.name)?;
        let optimal_seconds = self.ops.iter().fold(0.0, |sum, op| match op.optimal_seconds {
            Some(estimate) if estimate > 0.0 => sum + f64::from(estimate).min(self.seconds(op.cycles)),
            _ => sum,
        });
        let total = Op {
            long_name: if self.is_entry { "[total] [entry]" } else { "[total]" }.into(),
            cycles: self.total_cycles,
            flops: Some(self.sum(|op| op.flops)),
            transcendentals: Some(self.sum(|op| op.transcendentals)),
            bytes: Some(self.sum(|op| op.bytes)),
            optimal_seconds: Some(optimal_seconds as f32),
            ..Op::default()
        };
        self.write_row(&total, "100.% 100Σ", out)?;
        let mut running: i64 = 0;
        for op in descending(&self.ops, |op| op.cycles as f64) {
            running = running.saturating_add(op.cycles);
            let share = format!("{:5.2}% {:2.0}Σ", self.percent(op.cycles), self.percent(running));
            self.write_row(op, &share, out)?;
        }
        self.write_tables(optimal_seconds > 0.0, total.bytes.unwrap_or(0), out)
    }

    fn write_row(&self, op: &Op, share: &str, out: &mut dyn Write) -> Result<()> {
        if !op.has_row() {
            return Ok(());
        }
        let &Op { cycles, ref long_name, .. } = op;
        let microseconds = self.microseconds(cycles);
        let optimal =
            op.optimal_seconds.map(|seconds| format!("({:12.1} optimal)", f64::from(seconds) * 1e6));
        let optimal = optimal.unwrap_or_default();
        let rate = |count: Option<u128>, unit| match count {
            Some(count @ 1..) if cycles > 0 => numbers::rate(count as f64, self.nanoseconds(cycles), unit),
            _ => String::new(),
        };
        let (flops, transcendentals) = (rate(op.flops, "FLOP"), rate(op.transcendentals, "TROP"));
        let (per_second, per_cycle) = match op.bytes {
            Some(bytes) if cycles > 0 => self.bandwidth(bytes, cycles),
            _ => Default::default(),
        };
        writeln!(
            out,
            "{cycles:15} cycles ({share}) :: {microseconds:12.1} usec {optimal:>22} :: {flops:>18} :: \
             {transcendentals:>18} :: {per_second:>14} :: {per_cycle:>16} :: {long_name}"
        )
    }

    fn bandwidth(&self, bytes: u128, cycles: i64) -> (String, String) {
        let ratio = bytes as f64 / cycles as f64;
        let per_cycle = if bytes > cycles.unsigned_abs().into() {
            numbers::size(ratio as i64)
        } else {
            format!("{ratio:.3}B")
        };
        (numbers::size((bytes as f64 / self.seconds(cycles)) as i64) + "/s", per_cycle + "/cycle")
    }

    fn write_tables(&self, has_estimates: bool, total_bytes: u128, out: &mut dyn Write) -> Result<()> {
        let table = |metric_name, expected_sum, show_all| MetricTable {
            metric_name,
            entry_name: "ops",
            show_categories: true,
            show_entries: false,
            show_all,
            expected_sum,
        };
        if self.total_cycles <= 0 {
            writeln!(out, "****** 0 total cycles ******")?;
        } else {
            if has_estimates {
                let excess = self.entries(|op| {
                    let estimate = op.optimal_seconds.filter(|_| op.cycles != 0)?;
                    Some((self.microseconds(op.cycles) - f64::from(estimate) * 1e6).max(0.0))
                });
                let sum = excess.iter().fold(0.0, |sum: f32, entry| (f64::from(sum) + entry.metric) as f32);
                table("microseconds above estimated optimum", sum.into(), true).write(&excess, out)?;
            }
            let times = self.entries(|op| op.has_row().then(|| self.microseconds(op.cycles)));
            table("microseconds", self.microseconds(self.total_cycles), true).write(&times, out)?;
        }
        if total_bytes > 0 {
            // XLA enters an unknown size as -1 byte.
            let sizes = self.entries(|op| Some(op.bytes.map_or(-1.0, |bytes| bytes as f64) / MIB));
            table("MiB read+written", total_bytes as f64 / MIB, false).write(&sizes, out)?;
        }
        Ok(())
    }

    fn entries(&self, metric: impl Fn(&Op) -> Option<f64>) -> Vec<Entry<'_>> {
        let measured = self.ops.iter().filter_map(|op| Some((op, metric(op)?)));
        measured
            .map(|(op, metric)| Entry {
                text: &op.long_name,
                short_text: &op.short_name,
                category: &op.category,
                metric,
            })
            .collect()
    }

    fn sum(&self, count: fn(&Op) -> Option<u128>) -> u128 {
        self.ops.iter().filter_map(count).fold(0, u128::saturating_add)
    }

    fn percent(&self, cycles: i64) -> f64 {
        if self.total_cycles > 0 { cycles as f64 / self.total_cycles as f64 * 100.0 } else { 0.0 }
    }

    fn nanoseconds(&self, cycles: i64) -> f64 {
        cycles as f64 / self.clock_ghz
    }

    fn microseconds(&self, cycles: i64) -> f64 {
        self.nanoseconds(cycles) / 1000.0
    }

    fn seconds(&self, cycles: i64) -> f64 {
        self.nanoseconds(cycles) / 1e9
    }
}
