//! `opmeter diff`.

use std::path::PathBuf;

use super::choices::{one_of, row_limit};
use super::inputs;
use super::terminal::{self, Destination};
use opmeter_model::Phase;
use opmeter_model::Result;
use opmeter_model::compare::{Comparison, DiffOptions, Side, Verdict};
use opmeter_report::diff::DiffFormat;
use opmeter_report::query::ViewOptions;

pub const EXAMPLES: &str = "\
Each file counts as one observation, and noise is measured between them: give three or more a
side, each from its own process. With one a side, only a change of 1.5 times or more is judged.

Exit status:
  0  no regression was shown
  1  a row or a total got slower, or there is a new failure
  2  an error

Examples:
  opmeter diff --base main/ --new branch/
  opmeter diff --base a1.opm a2.opm a3.opm --new b1.opm b2.opm b3.opm --threshold 10 --format json";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The captures, live files or traces from before the change, or folders of them
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    base: Vec<PathBuf>,
    /// Those from after it
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    new: Vec<PathBuf>,
    /// The smallest change that counts, in percent [default: 5]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    threshold: Option<f64>,
    /// The largest change common to all rows that is put down to the machine, in percent [default: 25]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_drift: Option<f64>,
    /// The phase to compare
    #[arg(long, default_value = "steady", value_parser = one_of(&Phase::ALL, Phase::label))]
    phase: Phase,
    /// What to write [default: by the extension of --output, or else text]
    #[arg(short, long, value_parser = ["text", "json"])]
    format: Option<String>,
    /// The most rows in a table, or `all`; the verdict covers every row [default: 15 in text]
    #[arg(long, value_name = "N", value_parser = row_limit)]
    top: Option<usize>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    reading: inputs::Reading,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    let fraction = number.filter(|number| number.is_finite() && *number >= 0.0).map(|number| number / 100.0);
    fraction.ok_or("expected a percentage of 0 or more, such as 5 or 2.5%")
}

pub fn run(args: &Args) -> Result<Verdict> {
    let format = DiffFormat::choose(args.format.as_deref(), Some(args.destination.path()))?;
    let mut comparison = Comparison::new(DiffOptions::new(args.threshold, args.max_drift, args.phase)?);
    args.destination.check()?;
    inputs::check_standard_input(args.base.iter().chain(&args.new))?;
    for (side, paths) in [(Side::Base, &args.base), (Side::New, &args.new)] {
        inputs::load_each(paths, args.destination.path(), &args.reading, &mut |mut profile| {
            args.reading.name_models(&mut profile);
            terminal::sound_alarms(&profile);
            comparison.add(side, &profile)
        })?;
    }
    let diff = comparison.finish();
    let view =
        ViewOptions { limit: args.top, color: args.destination.wants_colour(), ..ViewOptions::default() };
    args.destination.write(&|out| format.write(&diff, &view, out))?;
    Ok(diff.verdict)
}
