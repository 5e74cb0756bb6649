//! `opmeter report`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use super::choices::{one_of, row_limit};
use super::inputs;
use super::terminal::{self, Destination};
use opmeter_model::compare::Merger;
use opmeter_model::{Error, Result};
use opmeter_model::{Kind, Name, Phase};
use opmeter_report::query::{Grouping, Rollup, SortKey, ViewOptions};
use opmeter_report::{Format, Options};

pub const EXAMPLES: &str = "\
Examples:
  opmeter report run.opm                         the slowest ops, and where the time went
  opmeter report run.opm --group type --top 5    the five slowest types of op
  opmeter report run.opm --layers attn,ffn       all attention against all feed-forward
  opmeter report captures/ -o all.opm            merge a folder into one capture
  opmeter report run.opm -o run.html             a page to explore in a browser
  opmeter report host.live -o host.opm           keep a running or dead host's live file
  opmeter report trace.json.gz --format json     another tool's trace, for a script";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Captures, live files, traces (JSON or .xplane.pb, plain or gzipped), folders of them, or - for standard input
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
    /// What to write [default: by the extension of --output, or else text]
    #[arg(short, long, value_parser = PossibleValuesParser::new(Format::all().map(|format| format.name)))]
    format: Option<String>,
    #[command(flatten)]
    destination: Destination,
    /// Set a label on the result; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    label: Vec<(String, String)>,
    #[command(flatten)]
    reading: inputs::Reading,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    costs: super::roofline::CostArgs,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Which rows to show")]
struct ViewArgs {
    /// Keep rows whose name, type or layer contains this, in either case
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Keep the rows of this model
    #[arg(long, value_name = "NAME")]
    model: Option<OsString>,
    /// Keep the rows of the graph with this index
    #[arg(long, value_name = "INDEX", value_parser = clap::value_parser!(i64).range(0..))]
    graph: Option<i64>,
    /// Keep rows of these kinds, separated by commas
    #[arg(long, value_delimiter = ',', value_parser = one_of(&ROW_KINDS, Kind::label))]
    kind: Vec<Kind>,
    /// The phase to list
    #[arg(long, default_value = "steady", value_parser = one_of(&Phase::ALL, Phase::label))]
    phase: Phase,
    /// Sum rows by this
    #[arg(long, value_name = "BY", default_value = "op", value_parser = one_of(&Grouping::ALL, Grouping::label))]
    group: Grouping,
    /// Sum layers to a depth, or by the first pattern that each contains: 3, 'attn,ffn=mlp|dense', 'blk.#'
    #[arg(long, value_name = "DEPTH|PATTERNS")]
    layers: Option<Rollup>,
    /// Order rows by this; figures go from the largest down
    #[arg(long, value_name = "BY", default_value = "self", value_parser = one_of(&SortKey::ALL, SortKey::label))]
    sort: SortKey,
    /// The most rows in a table, or `all` [default: up to the format]
    #[arg(long, value_name = "N", value_parser = row_limit)]
    top: Option<usize>,
    /// The columns that text may fill, or `all` for whole names [default: the terminal's, or else 120]
    #[arg(long, value_name = "N", value_parser = row_limit)]
    width: Option<usize>,
}

const ROW_KINDS: [Kind; 6] =
    [Kind::Op, Kind::DelegateOp, Kind::DelegateProfiledOp, Kind::Pass, Kind::Default, Kind::Runtime];

impl ViewArgs {
    fn to_options(&self, color: bool) -> ViewOptions {
        ViewOptions {
            sort: self.sort,
            group: if self.layers.is_some() { Grouping::Layer } else { self.group },
            layers: self.layers.clone(),
            width: self.width,
            limit: self.top,
            phase: self.phase,
            text: self.filter.clone(),
            model: self.model.as_ref().map(|name| Name::from(name.as_encoded_bytes())),
            kinds: self.kind.iter().fold(0, |mask, &kind| mask | kind as u32),
            graph: self.graph,
            color,
        }
    }
}

fn parse_label(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("a label looks like KEY=VALUE"),
    }
}

pub fn run(args: &Args) -> Result<()> {
    let format = Format::choose(args.format.as_deref(), Some(args.destination.path()))?;
    if format.is_binary && args.destination.is_terminal() {
        return Err(Error::InvalidArgument(format!(
            "the {} format is binary and would garble the terminal; use --output or a pipe",
            format.name
        )));
    }
    if args.view.layers.is_some() && matches!(args.view.group, Grouping::Type | Grouping::Graph) {
        return Err(Error::InvalidArgument(
            "--layers sums by layer, so it goes with no other --group".into(),
        ));
    }
    let options =
        Options { view: args.view.to_options(args.destination.wants_colour()), ..Options::default() };
    if format.name == "capture" && (options.view.is_filtered() || options.view.limit.is_some()) {
        terminal::say(
            "warning: a capture keeps every row; --filter, --model, --graph, --kind and --top are ignored",
        );
    }
    args.destination.check()?;
    inputs::check_standard_input(args.files.iter())?;

    let mut merger = Merger::default();
    inputs::load_each(&args.files, args.destination.path(), &args.reading, &mut |profile| {
        merger.add(profile)
    })?;
    let mut profile = merger.finish();
    // A module is joined by the name that the trace gave it.
    args.costs.apply(&mut profile)?;
    args.reading.name_models(&mut profile);
    for (key, value) in &args.label {
        profile.labels.insert(key.as_str().into(), value.as_str().into());
    }
    if !format.has_room_for_warnings() {
        terminal::sound_alarms(&profile);
    }
    args.destination.write(&|out| match opmeter_sys::output::terminal_at(Some(args.destination.path())) {
        None => (format.write)(&profile, &options, out),
        terminal => Ok(out.write_all(&format.to_bytes_for(terminal, &profile, &options)?)?),
    })
}
