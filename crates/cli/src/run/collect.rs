//! The folder in which the command's processes keep their live files, and the sum of those files.

use std::collections::BTreeSet;
use std::env;
use std::fs::{self, File};
use std::path::Path;

use tempfile::TempDir;

use opmeter_model::compare::Merger;
use opmeter_model::{Error, Fate, Loss, Profile, Result};
use opmeter_sys::path::private_permissions;
use opmeter_sys::shared_file::has_writer;

pub struct Collector {
    folder: TempDir,
    sum: Merger,
    /// Processes that ended without their exit handlers, but in the middle of nothing.
    left_quietly: BTreeSet<u64>,
    lost: Option<(u64, Error)>,
}

impl Collector {
    pub fn new() -> Result<Self> {
        let within = |parent: &Path| {
            tempfile::Builder::new()
                .prefix("opmeter-run-")
                .permissions(private_permissions()?)
                .tempdir_in(parent)
        };
        // On a disk, write-back can stall the host.
        let folder = within(Path::new("/dev/shm")).or_else(|_| within(&env::temp_dir()));
        let folder = folder.map_err(|cause| Error::io("cannot make a temporary folder", cause))?;
        Ok(Self { folder, sum: Merger::default(), left_quietly: BTreeSet::new(), lost: None })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Adds up the files that nobody writes any more, and deletes them.
    pub fn take_ended(&mut self) {
        self.take(|file| !has_writer(file));
    }

    fn take(&mut self, is_ready: fn(&File) -> bool) {
        for path in fs::read_dir(self.folder()).into_iter().flatten().flatten().map(|entry| entry.path()) {
            // A file that is still being made has another ending.
            let read: fn(&File) -> Result<Profile> = match path.extension().and_then(|ending| ending.to_str())
            {
                Some("live") => opmeter_record::live::read_file,
                Some("opm") => read_part,
                _ => continue,
            };
            let Some(file) = File::open(&path).ok().filter(is_ready) else { continue };
            if let Err(error) = read(&file).and_then(|profile| self.add(profile)) {
                self.lost.get_or_insert((0, error)).0 += 1;
            }
            drop(fs::remove_file(&path));
        }
    }

    fn add(&mut self, profile: Profile) -> Result<()> {
        if profile.open_spans.is_empty() {
            let dead = profile.processes.iter().filter(|process| process.fate == Some(Fate::Died));
            self.left_quietly.extend(dead.map(|process| process.id));
        }
        self.sum.add(profile)
    }

    /// Processes that outlive the command are taken as they are now.
    pub fn finish(mut self, has_succeeded: bool) -> Profile {
        self.take(|_| true);
        let mut profile = self.sum.finish();
        // That is how a pool's workers end, and a command that succeeded gives no cause for alarm.
        for process in profile.processes.iter_mut().filter(|_| has_succeeded) {
            if process.fate == Some(Fate::Died) && self.left_quietly.contains(&process.id) {
                process.fate = None;
            }
        }
        if let Some((count, first)) = self.lost {
            let text = format!("the report lacks {count} of the processes, or some of their work: {first}");
            profile.labels.insert("run_warning".into(), text.into());
        }
        profile
    }
}

/// What a process held when `opmeter.profile()` started it afresh. It counts what was open then as cut.
fn read_part(mut file: &File) -> Result<Profile> {
    let mut part = opmeter_capture::read(&mut file, "a capture")?;
    part.open_spans.clear();
    part.losses.remove(Loss::OpenSpan.key());
    Ok(part)
}
