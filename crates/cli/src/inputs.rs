//! Finding and loading the files named on the command line.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use clap::builder::NonEmptyStringValueParser;

use super::live;
use super::progress::Progress;
use opmeter_capture::cannot_read;
use opmeter_import::{Imported, Options};
use opmeter_model::{Error, Result};
use opmeter_model::{Loss, Name, Profile};
use opmeter_sys::FileId;
use opmeter_sys::allocator;
use opmeter_sys::process::standard_input;

/// The files that are taken from a folder, beside live files, which have any name.
const ENDINGS: [&str; 5] = [".opm", ".json", ".json.gz", ".xplane.pb", ".xplane.pb.gz"];

/// XLA's profiler writes one trace in several forms, each named after the host. The fullest come first.
const FORMS: [&str; 4] = [".xplane.pb", ".xplane.pb.gz", ".trace.json.gz", ".trace.json"];
/// One more form, which has no host in its name.
const PERFETTO_FORMS: [&str; 2] = ["perfetto_trace.json.gz", "perfetto_trace.json"];

/// Inputs within the limits can still need more than the process may have.
const OUT_OF_MEMORY: &allocator::LastWords = &allocator::LastWords {
    message: "opmeter: out of memory; a capture or a merge may take up to the limit of 640 MiB once loaded, and \
              the next input, a diff or a report needs more beside it\n",
    status: super::EXIT_ERROR,
};

/// How `report` and `diff` take their inputs.
#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Reading the inputs")]
pub struct Reading {
    /// Set the first N runs of each model and variant in a trace apart as warm-up
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: u64,
    /// Give the model this name; each of several becomes NAME/MODEL
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    model_name: Option<String>,
}

impl Reading {
    pub fn has_model_name(&self) -> bool {
        self.model_name.is_some()
    }

    pub fn name_models(&self, profile: &mut Profile) {
        if let Some(name) = &self.model_name {
            profile.name_models(&name.as_str().into());
        }
    }
}

struct Input {
    path: PathBuf,
    /// 0 where it is unknown, as for a pipe.
    size: u64,
    is_from_folder: bool,
    is_live: bool,
}

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Loads every capture, live file or trace that `paths` name, handing each over before the next is read.
/// `output` is where the result will go. An error from `accept` ends the reading.
pub fn load_each(
    paths: &[PathBuf],
    output: &Path,
    reading: &Reading,
    accept: &mut dyn FnMut(Profile) -> Result<()>,
) -> Result<()> {
    allocator::exit_when_full(OUT_OF_MEMORY);
    let groups: Vec<Vec<Input>> = paths.iter().map(|path| expand(path)).collect::<Result<_>>()?;
    let all = || groups.iter().flatten();
    let mut progress = Progress::new(all().count(), all().map(|input| input.size).sum());
    let options = Options { warm_up: reading.warmup, is_one_of_many: all().count() > 1 };
    let (output, mut seen) = (identity(output), HashSet::new());
    let (mut repeats, mut twins) = (Vec::new(), live::Twins::default());
    for (path, inputs) in paths.iter().zip(&groups) {
        let mut found_any = false;
        for input in inputs {
            if let Some(profile) = load(input, options, &mut progress)? {
                found_any = true;
                if let Some(warning) = twins.check(&profile, &printable(&input.path), input.is_live) {
                    progress.warn(&warning);
                }
                accept(profile).map_err(|error| error.within(&printable(&input.path)))?;
                let (Some(file), name) = (identity(&input.path), printable(&input.path)) else { continue };
                if !seen.insert(file) {
                    repeats.push(name);
                } else if input.is_from_folder && Some(file) == output {
                    progress.warn(&format!(
                        "{name} is an input as well as the output, so its old counts are added"
                    ));
                }
            }
        }
        if !found_any {
            let (folder, endings) = (printable(path), ENDINGS.join(", *"));
            return Err(Error::NotFound(format!(
                "{folder} holds no captures or traces (*{endings}), and no live files"
            )));
        }
    }
    if let Some(copy) = copies(all()).first() {
        let copy = printable(copy);
        progress
            .warn(&format!("{copy} is a copy of the trace beside it, which counts twice; name their folder"));
    }
    if let [first, others @ ..] = &repeats[..] {
        let others =
            if others.is_empty() { String::new() } else { format!(" ({} more repeats)", others.len()) };
        progress.warn(&format!("{first} is among the inputs twice, and counts twice{others}"));
    }
    Ok(())
}

/// Standard input can only be read once.
pub fn check_standard_input<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    match paths.filter(|path| is_standard_stream(path)).count() {
        0 => Ok(()),
        1 if io::stdin().is_terminal() => {
            Err(Error::InvalidArgument("standard input is a terminal; name a file or a folder".into()))
        }
        1 => Ok(()),
        _ => Err(Error::InvalidArgument("standard input (-) is named more than once".into())),
    }
}

/// Only a regular file has one: a pipe or a device can be named twice and give different data.
fn identity(path: &Path) -> Option<FileId> {
    (path.is_file() && !is_standard_stream(path)).then(|| FileId::at(path).ok()).flatten()
}

pub fn open(path: &Path) -> io::Result<File> {
    if is_standard_stream(path) { standard_input() } else { File::open(path) }
}

pub fn printable(path: &Path) -> String {
    if is_standard_stream(path) {
        return "standard input".into();
    }
    Name::from(path.as_os_str().as_encoded_bytes()).to_string()
}

fn expand(path: &Path) -> Result<Vec<Input>> {
    let named = |size| {
        Ok(vec![Input { path: path.to_owned(), size, is_from_folder: false, is_live: live::is_at(path) }])
    };
    if is_standard_stream(path) {
        return named(0);
    }
    let found = fs::metadata(path).map_err(|cause| cannot_read(&printable(path), cause))?;
    if !found.is_dir() {
        return named(found.len());
    }
    let mut inputs = Vec::new();
    walk(path, &mut inputs)?;
    let copies = copies(inputs.iter());
    inputs.retain(|input| !copies.contains(&input.path));
    inputs.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(inputs)
}

/// The inputs that are a lesser form of another's trace, and would double its counts.
fn copies<'a>(inputs: impl Iterator<Item = &'a Input>) -> BTreeSet<PathBuf> {
    let mut forms = Vec::new();
    for Input { path, .. } in inputs {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        if let Some(rank) = FORMS.iter().position(|ending| has_ending(path, ending)) {
            forms.push((rank, Some(&name[..name.len() - FORMS[rank].len()]), path));
        } else if let Some(rank) = PERFETTO_FORMS.iter().position(|known| known.as_bytes() == name) {
            forms.push((FORMS.len() + rank, None, path));
        }
    }
    forms.sort();
    let mut fullest = HashMap::new();
    forms.retain(|&(_, host, path)| {
        fullest.entry((path.parent(), None)).or_insert(path);
        *fullest.entry((path.parent(), host)).or_insert(path) != path
    });
    forms.into_iter().map(|(_, _, path)| path.clone()).collect()
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.as_os_str().as_encoded_bytes().to_ascii_lowercase().ends_with(ending.as_bytes())
}

/// Passes over hidden names, which include files still being written, and over links to folders,
/// which could loop.
fn walk(folder: &Path, inputs: &mut Vec<Input>) -> Result<()> {
    let failed = |cause| cannot_read(&printable(folder), cause);
    for entry in fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if entry.file_type().map_err(failed)?.is_dir() {
            walk(&path, inputs)?;
            continue;
        }
        let is_live = live::is_at(&path);
        if is_live || ENDINGS.iter().any(|ending| has_ending(&path, ending)) {
            let found = fs::metadata(&path).map_err(|cause| cannot_read(&printable(&path), cause))?;
            if found.is_file() {
                inputs.push(Input { path, size: found.len(), is_from_folder: true, is_live });
            }
        }
    }
    Ok(())
}

/// `None` for JSON in a folder that turns out to be something other than a trace.
fn load(input: &Input, options: Options, progress: &mut Progress) -> Result<Option<Profile>> {
    let source = printable(&input.path);
    let failed = |cause| cannot_read(&source, cause);
    let file = open(&input.path).map_err(failed)?;
    let mut start = Vec::new();
    (&file).take(opmeter_capture::MAGIC.len() as u64).read_to_end(&mut start).map_err(failed)?;
    let mut stream = progress.watch(start.as_slice().chain(&file));
    if options.warm_up > 0 && (live::looks_like_one(&start) || opmeter_capture::looks_like_capture(&start)) {
        progress
            .warn(&format!("{source} is not a trace, so its runs keep their phases whatever --warmup says"));
    }
    if live::looks_like_one(&start) {
        return live::read(&file, &mut stream, &source, &|warning| progress.warn(warning)).map(Some);
    }
    if opmeter_capture::looks_like_capture(&start) {
        return opmeter_capture::read(&mut stream, &source).map(Some);
    }
    match opmeter_import::import(&mut stream, &source, options) {
        Ok(Imported { profile, warnings }) => {
            warnings.iter().for_each(|warning| progress.warn(&format!("{source}: {warning}")));
            warn_about_trace(&profile, &source, progress);
            Ok(Some(profile))
        }
        Err(Error::Unsupported(cause)) if input.is_from_folder && !has_ending(&input.path, ".opm") => {
            progress.warn(&format!("skipped {cause}"));
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn warn_about_trace(profile: &Profile, source: &str, progress: &Progress) {
    if profile.losses.contains_key(Loss::TruncatedTrace.key()) {
        progress.warn(&format!("{source} is cut short (truncated); using the events before the cut"));
    }
    for key in [Loss::SkippedTraceEvent, Loss::OpenSpan, Loss::StrayEnd].map(Loss::key) {
        if let Some((count, meaning)) = profile.losses.get(key).zip(Loss::meaning(key)) {
            progress.warn(&format!("{source}: {meaning}: {count}"));
        }
    }
}
