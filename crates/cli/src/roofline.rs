//! The options that give a report its costs and peaks.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use opmeter_capture::cannot_read;
use opmeter_cost::{analytic, annotate, hlo, ingest};
use opmeter_model::{Error, Result};
use opmeter_model::{Peaks, Profile};

/// `opmeter calibrate` writes about a thousandth of this.
const LARGEST_PEAKS_FILE: u64 = 1 << 20;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Costs and the roofline")]
pub struct CostArgs {
    /// Join a jax trace to its optimized HLO module; repeat it for each module
    #[arg(long, value_name = "FILE")]
    hlo: Vec<PathBuf>,
    #[command(flatten)]
    peaks: PeakArgs,
}

#[derive(Debug, clap::Args)]
pub struct PeakArgs {
    /// Read the machine's peaks from the output of `opmeter calibrate -o FILE`
    #[arg(long, value_name = "FILE")]
    peaks: Option<PathBuf>,
    /// Peak FLOPs per second, like 8e10
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    peak_flops: Option<f64>,
    /// Peak bytes per second, to and from main memory
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    peak_bandwidth: Option<f64>,
    /// Peak evaluations of exp, tanh and the like per second
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    peak_transcendentals: Option<f64>,
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0);
    rate.ok_or("a rate is a number above 0, like 8e10")
}

impl PeakArgs {
    /// An option overrides the peaks file.
    pub fn read(&self) -> Result<Peaks> {
        let from_file = self.peaks.as_deref().map(read_peaks).transpose()?.unwrap_or_default();
        let given = Peaks {
            flops: self.peak_flops,
            transcendentals: self.peak_transcendentals,
            bytes: self.peak_bandwidth,
        };
        Ok(fill_in(given, from_file))
    }
}

fn fill_in(peaks: Peaks, others: Peaks) -> Peaks {
    Peaks {
        flops: peaks.flops.or(others.flops),
        transcendentals: peaks.transcendentals.or(others.transcendentals),
        bytes: peaks.bytes.or(others.bytes),
    }
}

impl CostArgs {
    pub fn apply(&self, profile: &mut Profile) -> Result<()> {
        profile.peaks = fill_in(self.peaks.read()?, profile.peaks);
        let mut joined = Vec::new();
        for path in &self.hlo {
            let in_file = |cause: Error| cause.within(&path.display().to_string());
            let module = hlo::read(path)?;
            if joined.contains(&module.name) {
                let why = format!(
                    "a second module named {}, which a trace cannot tell from the first",
                    module.name
                );
                return Err(in_file(Error::InvalidArgument(why)));
            }
            // With the peaks, a loop's optimum is the sum of its body's, not that of its summed costs.
            let options = analytic::Options { peaks: profile.peaks, is_lenient: true, ..Default::default() };
            let costs = analytic::analyze(&module, &options).map_err(in_file)?;
            let graphs = annotate::graphs(&module, &costs).map_err(in_file)?;
            ingest::join_module(profile, &module.name, &graphs).map_err(in_file)?;
            joined.push(module.name);
        }
        Ok(())
    }
}

fn read_peaks(path: &Path) -> Result<Peaks> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Rates {
        flops_per_second: f64,
        transcendentals_per_second: f64,
        bytes_per_second: f64,
    }
    let file = File::open(path).map_err(|cause| cannot_read(&path.display().to_string(), cause))?;
    let invalid = |why: &dyn std::fmt::Display| {
        Error::InvalidData(format!(
            "{}: not the output of `opmeter calibrate -o FILE`: {why}",
            path.display()
        ))
    };
    let rates: Rates = serde_json::from_reader(BufReader::new(file.take(LARGEST_PEAKS_FILE)))
        .map_err(|cause| invalid(&cause))?;
    let peaks =
        ingest::peaks(rates.flops_per_second, rates.transcendentals_per_second, rates.bytes_per_second);
    match peaks.map_err(|cause| invalid(&cause))? {
        peaks if peaks == Peaks::default() => Err(invalid(&"it has no flops_per_second or bytes_per_second")),
        peaks => Ok(peaks),
    }
}
