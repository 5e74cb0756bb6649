//! `opmeter diff`.

use std::io::Write;
use std::path::PathBuf;

use super::choices::{one_of, row_limit};
use super::inputs;
use super::terminal::{self, Destination};
use opmeter_model::compare::{Comparison, Diff, DiffOptions, Group, Side, Verdict};
use opmeter_model::{Error, Phase, Result};
use opmeter_report::Format;
use opmeter_report::diff::{DiffFormat, html, markdown};
use opmeter_report::query::ViewOptions;
use opmeter_sys::output::terminal_at;

pub const EXAMPLES: &str = "\
Each file counts as one observation, and noise is measured between them: give three or more a
side, each from its own process. With one a side, only a change of 1.5 times or more is judged.
The compiles of one build are summed, and count as one.

Exit status:
  0  no regression was shown
  1  a row or a total got slower, or there is a new failure; with --strict, also an inconclusive result
  2  an error, such as a side that recorded nothing or has nothing in common with the other

Examples:
  opmeter diff --base main/ --new branch/
  opmeter diff --base main/ --new branch/ --strict -o comment.md
  opmeter diff --base pytorch/ --new onnx/ --model-name net --group layer
  opmeter diff --base a1.opm a2.opm a3.opm --new b1.opm b2.opm b3.opm --threshold 10 --format json";

const FORMATS: [&str; 4] = ["text", "json", "markdown", "html"];

pub enum Gate {
    Passes,
    Fails,
}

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
    /// Compare sums of rows
    #[arg(long, value_name = "BY", value_parser = one_of(&Group::ALL, Group::label))]
    group: Option<Group>,
    /// Also exit with 1 if the result is inconclusive
    #[arg(long)]
    strict: bool,
    /// What to write [default: by the extension of --output, or else text]
    #[arg(short, long, value_parser = FORMATS)]
    format: Option<String>,
    /// The most rows in a table, or `all`; the verdict covers every row [default: 15 in text and Markdown]
    #[arg(long, value_name = "N", value_parser = row_limit)]
    top: Option<usize>,
    /// The columns that text may fill, or `all` for whole names [default: the terminal's, or else 120]
    #[arg(long, value_name = "N", value_parser = row_limit)]
    width: Option<usize>,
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

type Writer = fn(&Diff, &ViewOptions, &mut dyn Write) -> Result<()>;

fn writer(args: &Args) -> Result<Writer> {
    let path = args.destination.path();
    let is_markdown = |ending| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending));
    let name = match &args.format {
        Some(name) => name,
        None if is_markdown("md") || is_markdown("markdown") => "markdown",
        None => Format::choose(None, Some(path))?.name,
    };
    Ok(match name {
        "text" => |diff, view, out| DiffFormat::Text.write(diff, view, out),
        "json" => |diff, view, out| DiffFormat::Json.write(diff, view, out),
        "markdown" => markdown::write,
        "html" => html::write,
        _ => {
            let known = FORMATS.join(", ");
            return Err(Error::InvalidArgument(format!(
                "a diff has no format {name:?}; its formats are {known}"
            )));
        }
    })
}

pub fn run(args: &Args) -> Result<Gate> {
    let write = writer(args)?;
    let mut comparison = Comparison::new(DiffOptions {
        group: args.group,
        is_one_model: args.reading.has_model_name(),
        ..DiffOptions::new(args.threshold, args.max_drift, args.phase)?
    });
    args.destination.check()?;
    inputs::check_standard_input(args.base.iter().chain(&args.new))?;
    for (side, paths) in [(Side::Base, &args.base), (Side::New, &args.new)] {
        inputs::load_each(paths, args.destination.path(), &args.reading, &mut |mut profile| {
            args.reading.name_models(&mut profile);
            terminal::sound_alarms(&profile);
            comparison.add(side, &profile)
        })?;
    }
    let diff = comparison.finish()?;
    let width = args.width.or_else(|| terminal_at(Some(args.destination.path()))?.width);
    let view = ViewOptions {
        limit: args.top,
        width,
        color: args.destination.wants_colour(),
        ..ViewOptions::default()
    };
    args.destination.write(&|out| write(&diff, &view, out))?;
    Ok(match diff.verdict {
        Verdict::Regression => Gate::Fails,
        Verdict::Inconclusive if args.strict => Gate::Fails,
        _ => Gate::Passes,
    })
}
