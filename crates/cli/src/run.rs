//! `opmeter run`.

mod collect;
mod environment;

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use self::collect::Collector;
use super::inputs::{is_standard_stream, printable};
use super::terminal::{self, say};
use opmeter_model::{Error, Name, Profile, Result};
use opmeter_report::{Format, Options};
use opmeter_sys::child::{Child, Ending};
use opmeter_sys::{Feature, output};

pub const EXAMPLES: &str = "\
Examples:
  opmeter run -- llama-bench -m model.gguf         a text report on standard error
  opmeter run -o run.html -- python app.py         a page to explore in a browser
  opmeter run -o run.opm -- ./server               a capture, for `opmeter report` and `opmeter diff`
  opmeter run --overhead 1 -- python serve.py      measure ops in as many runs as 1% pays for

It exits with the command's status, or 128 plus its signal.";

/// As shells have them.
const EXIT_CANNOT_RUN: u8 = 126;
const EXIT_NOT_FOUND: u8 = 127;
const EXIT_SIGNAL: u8 = 128;
/// A build leaves a live file for each compile, and those must not pile up in memory.
const COLLECT_EVERY: Duration = Duration::from_millis(250);

const NO_HOST: &str = "no host was seen: before the command ended, no process used LiteRT, llama.cpp, PyTorch, \
    ONNX Runtime, OpenVINO, oneDNN or opmeter itself in a way that can be followed. Out of reach are a statically \
    linked runtime, Python with -I, -E or -S, a cleared environment and an inner `opmeter run`. clang needs \
    -fpass-plugin.";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Write the report here, in the format of its extension [default: text on standard error]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Measure ops in only as many runs as slow the program by this much [default: in all]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    overhead: Option<f64>,
    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    let percent = percent.and_then(|percent| opmeter_record::Options::check_overhead(percent).ok());
    percent.ok_or("it must be a percentage above 0 and at most 100")
}

/// Gives the status to exit with.
pub fn run(args: &Args) -> Result<u8> {
    Feature::Run.require()?;
    let format = Format::choose(None, args.output.as_deref())?;
    args.output.as_deref().map_or(Ok(()), output::check_writable)?;
    let mut collector = Collector::new()?;
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).envs(environment::variables(collector.folder())?);
    command.envs(args.overhead.map(|percent| ("OPMETER_OVERHEAD", percent.to_string())));

    let mut child = match Child::start(&mut command) {
        Ok(child) => child,
        Err(cause) => return Ok(cannot_start(Path::new(&args.command[0]), &cause)),
    };
    let ending = loop {
        match child.wait(COLLECT_EVERY).map_err(|cause| Error::io("cannot wait for the command", cause))? {
            Some(ending) => break ending,
            None => collector.take_ended(),
        }
    };
    drop(child);
    let status = match ending {
        Ending::Exit(status) => status,
        Ending::Signal(signal) => EXIT_SIGNAL + signal,
    };

    let mut profile = collector.finish(status == 0);
    explain_emptiness(&mut profile);
    let is_written =
        write(&profile, format, args.output.as_deref()).inspect_err(|error| rescue(&profile, error));
    Ok(if is_written.is_err() && status == 0 { super::EXIT_ERROR } else { status })
}

fn cannot_start(program: &Path, cause: &io::Error) -> u8 {
    let is_missing = cause.kind() == ErrorKind::NotFound;
    let why = match is_missing {
        true if program.components().count() == 1 => "command not found".to_owned(),
        true if program.is_file() => "its interpreter or loader was not found".to_owned(),
        _ => cause.to_string(),
    };
    say(&format!("cannot run {}: {why}", Name::from(program.as_os_str().as_encoded_bytes())));
    if is_missing { EXIT_NOT_FOUND } else { EXIT_CANNOT_RUN }
}

fn is_empty(profile: &Profile) -> bool {
    profile.rows.is_empty() && profile.runs.is_empty() && profile.open_spans.is_empty()
}

fn warnings(profile: &Profile) -> impl Iterator<Item = &Name> {
    profile.labels.iter().filter(|(key, _)| Profile::is_warning_label(key)).map(|(_, text)| text)
}

fn explain_emptiness(profile: &mut Profile) {
    if !is_empty(profile) || warnings(profile).next().is_some() {
        return;
    }
    let seen: Vec<String> =
        profile.labels.iter().map(|(host, version)| format!("{host} {version}")).collect();
    let why = match (profile.processes.is_empty(), seen.is_empty()) {
        (true, _) => NO_HOST.to_owned(),
        (false, true) => "nothing was recorded: a host was seen, but it ran no model.".to_owned(),
        (false, false) => {
            format!("nothing was recorded: {} was loaded, but ran no model.", seen.join(" and "))
        }
    };
    profile.labels.insert("run_warning".into(), why.into());
}

fn write(profile: &Profile, format: &Format, path: Option<&Path>) -> Result<()> {
    let mut options = Options::default();
    options.view.color = path.is_none() && io::stderr().is_terminal() && terminal::allows_colour();
    let bytes = || format.to_bytes_for(output::terminal_at(path), profile, &options);
    let written = match path {
        Some(path) => output::write(path, &bytes()?),
        None if is_empty(profile) => Ok(()),
        None => output::write_to_stderr(&[b"\n", &bytes()?[..]].concat()),
    };
    if path.is_some_and(|path| !is_standard_stream(path)) {
        terminal::sound_alarms(profile);
    }
    // These come last, where a long report cannot push them off the screen.
    warnings(profile).for_each(|warning| say(&format!("warning: {warning}")));
    // With standard error closed, there is nobody to tell, and the command's status matters more.
    written
        .or_else(|error| if path.is_none() || terminal::is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// The run may have taken hours, so its profile is kept somewhere else.
fn rescue(profile: &Profile, error: &Error) {
    say(&error.to_string());
    let keep = || -> Result<PathBuf> {
        let file = tempfile::Builder::new().prefix("opmeter-").suffix(".opm").tempfile_in(env::temp_dir())?;
        output::write(file.path(), &Format::named("capture")?.to_bytes(profile, &Options::default())?)?;
        Ok(file.keep().map_err(io::Error::from)?.1)
    };
    match keep() {
        Ok(path) => say(&format!("the profile is kept as {}, for `opmeter report`", printable(&path))),
        Err(error) => say(&format!("nor can the profile be kept: {error}")),
    }
}
