//! The options that the environment can give to any context, for hosts that cannot be changed.
//!
//! Such a host never asked for them, so a bad one is a warning on standard error and not its failure.
#![forbid(unsafe_code)]

use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
use std::path::{Path, PathBuf};
use std::pin::Pin;

use opmeter_model::{Error, Result};
use opmeter_record::{Options, Recorder};
use opmeter_sys::clock::monotonic_ns;
use opmeter_sys::output::write_to_stderr;
use opmeter_sys::process::setting;

pub const A_PERCENTAGE: &str = "a percentage above 0 and at most 100";

pub fn parse_percent(text: &str) -> Option<f64> {
    Options::check_overhead(text.trim().trim_end_matches('%').parse().ok()?).ok()
}

fn warn(message: &str) {
    drop(write_to_stderr(format!("opmeter: {message}\n").as_bytes()));
}

fn overhead_percent() -> Option<f64> {
    let value = setting("OPMETER_OVERHEAD")?;
    let percent = value.to_str().and_then(parse_percent);
    if percent.is_none() {
        warn(&format!("OPMETER_OVERHEAD is ignored: it must be {A_PERCENTAGE}, not {value:?}"));
    }
    percent
}

/// A place in the folder that `opmeter run` collects. The time keeps a later context, or a later process
/// with the same id, from replacing the file. A daemon can outlive the command, and so the folder.
fn file_for_the_command() -> Option<PathBuf> {
    let folder = PathBuf::from(setting("OPMETER_RUN")?);
    folder.is_dir().then(|| folder.join(format!("%p-{}.live", monotonic_ns())))
}

/// What the host has chosen itself comes first. A full file system is not its mistake either.
pub fn new_recorder(mut options: Options, live: Option<&Path>) -> Result<Pin<Box<Recorder>>> {
    options.overhead_percent = options.overhead_percent.or_else(overhead_percent);
    let variable = file_for_the_command().or_else(|| setting("OPMETER_LIVE").map(PathBuf::from));
    match Recorder::with_live_file(options, live.or(variable.as_deref())) {
        Err(ref error @ Error::Io { source: ref cause, .. })
            if live.is_none() || matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge) =>
        {
            warn(&format!("{error}; recording goes on without it"));
            Recorder::new(options)
        }
        outcome => outcome,
    }
}
