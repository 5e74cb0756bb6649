//! Live files as inputs.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use opmeter_capture::cannot_read;
use opmeter_model::{Error, Fate, Profile, Result, footprint};
use opmeter_record::live::{MAGIC, read_bytes, read_file};

/// Half of the magic number is enough, so that damage to the rest is called damage.
pub fn looks_like_one(start: &[u8]) -> bool {
    start.starts_with(&MAGIC[..4])
}

/// For a regular file.
pub fn is_one(mut file: &File) -> bool {
    let mut start = [0; MAGIC.len()];
    file.read_exact(&mut start).is_ok() && looks_like_one(&start)
}

/// Only a regular file is opened, since reading a pipe would use it up.
pub fn is_at(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file()) && File::open(path).is_ok_and(|file| is_one(&file))
}

/// A regular file is read in place. Anything else is copied from `stream`, which has all of its bytes.
pub fn read(file: &File, stream: &mut dyn Read, source: &str, warn: &dyn Fn(&str)) -> Result<Profile> {
    if file.metadata().is_ok_and(|found| found.is_file()) {
        return read_file(file).map_err(|error| error.within(source));
    }
    let (mut bytes, most) = (Vec::new(), footprint::MOST_LOADED);
    stream.take(most as u64 + 1).read_to_end(&mut bytes).map_err(|cause| cannot_read(source, cause))?;
    if bytes.len() > most {
        let limit = most >> 20;
        return Err(Error::Limit(format!("{source}: a live file over {limit} MiB cannot come from a pipe")));
    }
    let profile = read_bytes(&bytes).map_err(|error| error.within(source));
    if !profile.as_ref().is_ok_and(|it| it.processes.iter().all(|it| it.fate == Some(Fate::Finished))) {
        warn(&format!(
            "{source} is a copy of a live file, so its host is taken for dead; if the host still runs, name the \
             file itself"
        ));
    }
    profile
}

/// Finds a live file and a capture of one process, as when a host's output is in the folder of its live file.
#[derive(Default)]
pub struct Twins {
    /// The inputs so far, by their process's id and origin, and whether they are live files.
    sources: HashMap<(u64, u64, bool), String>,
}

impl Twins {
    /// A warning, if this input is the second of such a pair.
    pub fn check(&mut self, profile: &Profile, source: &str, is_live: bool) -> Option<String> {
        let [process] = &profile.processes[..] else { return None };
        self.sources.insert((process.id, process.origin_unix_ns, is_live), source.to_owned());
        let other = self.sources.get(&(process.id, process.origin_unix_ns, !is_live))?;
        Some(format!("{other} and {source} are of one process, and what both of them hold counts twice"))
    }
}
