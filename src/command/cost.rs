//! `opmeter cost`.

mod json;
mod tally;
mod text;

use std::path::{Path, PathBuf};

use super::choices::row_limit;
use super::inputs::is_standard_stream;
use super::roofline::PeakArgs;
use super::terminal::Destination;
use crate::cost::{self, analytic, hlo};
use crate::error::Result;
use tally::Tally;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// HLO text, as from `compiled.as_text()` in jax or from --xla_dump_to; `-` is standard input
    #[arg(value_name = "FILE.hlo")]
    file: PathBuf,
    /// How to count
    #[arg(long, default_value = "exact")]
    convention: Convention,
    /// What to write [default: by the extension of --output, or else text]
    #[arg(short, long)]
    format: Option<Format>,
    /// The most rows in a table of the text, or `all`
    #[arg(long, value_name = "N", default_value = "20", value_parser = row_limit)]
    top: usize,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten, next_help_heading = "Peaks, for optimal times")]
    peaks: PeakArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum Convention {
    /// Exact integers, loops multiplied by their trip counts, and unknown costs left out
    Exact,
    /// What XLA and jax report: f32 sums, each loop once, and -1 for a custom call
    Xla,
}

impl From<Convention> for cost::Convention {
    fn from(convention: Convention) -> Self {
        match convention {
            Convention::Exact => Self::Exact,
            Convention::Xla => Self::Xla,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Format {
    /// Totals, loops, and the costliest op types and ops
    Text,
    /// Totals and every op
    Json,
}

pub fn run(args: &Args) -> Result<()> {
    let peaks = args.peaks.read()?;
    let module =
        hlo::read(if is_standard_stream(&args.file) { Path::new("/dev/stdin") } else { &args.file })?;
    let convention = args.convention.into();
    let costs = analytic::analyze(&module, &analytic::Options { convention, peaks, custom: None })?;
    let tally = Tally::new(&module, &costs, convention)?;
    let is_named_json = args.destination.path().extension().is_some_and(|extension| extension == "json");
    args.destination.write(&|out| {
        if args.format.map_or(is_named_json, |format| format == Format::Json) {
            return Ok(json::write(&tally, out)?);
        }
        Ok(out.write_all(text::page(&tally, args.top, args.destination.wants_colour()).as_bytes())?)
    })
}

#[cfg(any(test, fuzzing))]
pub fn write_every_format(
    module: &cost::module::Module,
    costs: &analytic::Costs,
    convention: cost::Convention,
    out: &mut dyn std::io::Write,
) -> Result<()> {
    let tally = Tally::new(module, costs, convention)?;
    json::write(&tally, out)?;
    Ok(out.write_all(text::page(&tally, usize::MAX, false).as_bytes())?)
}
