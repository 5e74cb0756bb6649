//! Finds a host's live files, and reads them.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::window::Reading;
use crate::inputs::printable;
use crate::live;
use opmeter_capture::cannot_read;
use opmeter_model::compare::Merger;
use opmeter_model::{Error, Name, Result};
use opmeter_record::live::read_with_era;
use opmeter_sys::FileId;
use opmeter_sys::mapped_files::{self, MappedFile};
use opmeter_sys::process::Which;
use opmeter_sys::shared_file::has_writer;

const HOW_TO_GET_ONE: &str = "start the host with OPMETER_LIVE=/dev/shm/host-%p.live in its environment or under \
                              `opmeter run`, or give its context a live_path, or its delegate the option live";
/// A search takes a lock that the host's `mmap` needs, so it is not made for every reading.
const READINGS_PER_SEARCH: u64 = 5;

enum Target {
    Process(u64),
    Path(PathBuf),
}

pub struct Source {
    target: Target,
    /// One for each context. They stay open, so that they can be read when the host or their names are gone.
    files: Vec<MappedFile>,
    readings: u64,
}

impl Source {
    pub fn find(argument: Option<&Path>) -> Result<Self> {
        let target = match argument {
            None => Target::Process(the_only_host()?),
            Some(word) => match word.to_str().and_then(|word| word.parse().ok()) {
                Some(id) => Target::Process(id),
                None => Target::Path(word.to_owned()),
            },
        };
        Ok(Self { files: target.open()?, target, readings: 0 })
    }

    /// The sum of the contexts.
    pub fn read(&mut self) -> Result<Reading> {
        self.readings += 1;
        if self.readings.is_multiple_of(READINGS_PER_SEARCH) {
            self.search_again();
        }
        let (at, mut merger, mut eras) = (Instant::now(), Merger::default(), Vec::new());
        for MappedFile { file, path } in &self.files {
            let name = printable(path);
            let (profile, era) = read_with_era(file).map_err(|error| error.within(&name))?;
            let id = FileId::of(file).map_err(|cause| cannot_read(&name, cause))?;
            eras.push(era.map(|era| (id, era)));
            merger.add(profile)?;
        }
        Ok(Reading { at, profile: merger.finish(), era: eras.into_iter().collect() })
    }

    /// A process makes and frees contexts, and a path passes to the host that replaces an ended one.
    fn search_again(&mut self) {
        let is_written = |files: &[MappedFile]| files.iter().any(|it| has_writer(&it.file));
        if matches!(self.target, Target::Path(_)) && is_written(&self.files) {
            return;
        }
        if let Some(files) = self.target.open().ok().filter(|files| is_written(files)) {
            self.files = files;
        }
    }
}

impl Target {
    /// At least one.
    fn open(&self) -> Result<Vec<MappedFile>> {
        match self {
            Self::Process(id) => of_family(*id),
            Self::Path(path) => Ok(vec![MappedFile { file: at_path(path)?, path: path.clone() }]),
        }
    }
}

fn of_process(id: u64) -> Result<Vec<MappedFile>> {
    let mut files = mapped_files::of_process(id).map_err(|cause| match cause.kind() {
        ErrorKind::NotFound => Error::NotFound(format!(
            "there is no process {id}; for a host that has ended name its live file, and for a file of this name \
             write ./{id}"
        )),
        _ => Error::io(format!("cannot look into process {id}"), cause),
    })?;
    files.retain(|it| live::is_one(&it.file));
    Ok(files)
}

/// A process that has none of its own, such as `opmeter run` or a shell, stands for those that it started.
fn of_family(id: u64) -> Result<Vec<MappedFile>> {
    let mut files = of_process(id)?;
    if files.is_empty() {
        let descendants = mapped_files::descendants(id).unwrap_or_default();
        files.extend(descendants.into_iter().filter_map(|id| of_process(id).ok()).flatten());
    }
    if files.is_empty() {
        return Err(Error::NotFound(format!("process {} has no live file; {HOW_TO_GET_ONE}", mention(id))));
    }
    Ok(files)
}

fn at_path(path: &Path) -> Result<File> {
    let name = printable(path);
    let refusal = || {
        let advice = "`opmeter report` reads captures, traces, folders and pipes";
        Error::InvalidArgument(format!("{name} is not a live file; {advice}"))
    };
    if crate::inputs::is_standard_stream(path)
        || !fs::metadata(path).map_err(|cause| cannot_read(&name, cause))?.is_file()
    {
        return Err(refusal());
    }
    let file = File::open(path).map_err(|cause| cannot_read(&name, cause))?;
    if live::is_one(&file) { Ok(file) } else { Err(refusal()) }
}

fn mention(id: u64) -> String {
    format!("{id} ({})", Name::from(Which::Other(id).name()))
}

fn the_only_host() -> Result<u64> {
    let ids = mapped_files::own_processes().map_err(|cause| Error::io("cannot list the processes", cause))?;
    let first_path = |id| Some((id, of_process(id).ok()?.into_iter().next()?.path));
    match &Vec::from_iter(ids.into_iter().filter_map(first_path))[..] {
        [] => Err(Error::NotFound(format!("none of your processes has a live file; {HOW_TO_GET_ONE}"))),
        [(id, _)] => Ok(*id),
        hosts => {
            let line = |(id, path): &(u64, PathBuf)| format!("\n  {}  {}", mention(*id), printable(path));
            let list: String = hosts.iter().map(line).collect();
            Err(Error::InvalidArgument(format!("several hosts are running; name one by its id:{list}")))
        }
    }
}
