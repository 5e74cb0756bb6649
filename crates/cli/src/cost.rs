//! `opmeter cost`.

mod json;
mod tally;
mod text;

use std::path::PathBuf;

use super::choices::{one_of, row_limit};
use super::inputs;
use super::roofline::PeakArgs;
use super::terminal::Destination;
use opmeter_cost::{Convention, analytic, hlo};
use opmeter_model::Result;
use opmeter_report::Format;
use tally::{Tally, convention_name};

pub const EXAMPLES: &str = "\
Examples:
  opmeter cost model.hlo                                  totals, loops, and the costliest ops
  opmeter cost model.hlo --peaks peaks.json               with the least time that it could take
  opmeter cost model.hlo --convention xla --format json   to check against jax's cost_analysis()";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// HLO text, as from `compiled.as_text()` in jax or from --xla_dump_to; `-` is standard input
    #[arg(value_name = "FILE.hlo")]
    file: PathBuf,
    /// `exact` multiplies loops by their trip counts; `xla` gives the numbers that XLA and jax report
    #[arg(long, default_value = "exact", value_parser = one_of(&[Convention::Exact, Convention::Xla], convention_name))]
    convention: Convention,
    /// What to write [default: by the extension of --output, or else text]
    #[arg(short, long, value_parser = ["text", "json"])]
    format: Option<String>,
    /// The most rows in a table of the text, or `all`
    #[arg(long, value_name = "N", default_value = "20", value_parser = row_limit)]
    top: usize,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten, next_help_heading = "Peaks, for optimal times")]
    peaks: PeakArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let is_json = Format::is_json("a cost report", args.format.as_deref(), Some(args.destination.path()))?;
    args.destination.check()?;
    inputs::check_standard_input([&args.file].into_iter())?;
    let peaks = args.peaks.read()?;
    let module = hlo::read_open(inputs::open(&args.file), &inputs::printable(&args.file))?;
    let convention = args.convention;
    let options = analytic::Options { convention, peaks, custom: None, is_lenient: true };
    let costs = analytic::analyze(&module, &options)?;
    let tally = Tally::new(&module, &costs, convention)?;
    args.destination.write(&|out| {
        if is_json {
            return Ok(json::write(&tally, out)?);
        }
        Ok(out.write_all(text::page(&tally, args.top, args.destination.wants_colour()).as_bytes())?)
    })
}

pub fn write_every_format(
    module: &opmeter_cost::module::Module,
    costs: &analytic::Costs,
    convention: Convention,
    out: &mut dyn std::io::Write,
) -> Result<()> {
    let tally = Tally::new(module, costs, convention)?;
    json::write(&tally, out)?;
    Ok(out.write_all(text::page(&tally, usize::MAX, false).as_bytes())?)
}
