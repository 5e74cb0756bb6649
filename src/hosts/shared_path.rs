//! Keeps the reports of delegates that were given one path. The newest delegate has the path, as
//! the newest process would, and each older one's report goes beside it under its own number.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{Mutex, PoisonError};
use std::{fs, io, process, ptr};

use opmeter_model::{Error, Result};
use opmeter_sys::output;

/// A delegate's place in the order of loading, from 1.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Writer(u64);

/// The files that one process has written, each with the writer whose report it holds.
struct Written {
    process: u32,
    files: Mutex<Vec<(PathBuf, Writer)>>,
}

impl Written {
    /// A forked child makes its own, since it may have inherited the parent's locked.
    fn by_this_process() -> &'static Self {
        static NEWEST: AtomicPtr<Written> = AtomicPtr::new(ptr::null_mut());
        loop {
            let newest = NEWEST.load(Acquire);
            // SAFETY: it is null, or was published below and is never freed.
            if let Some(ours) = unsafe { newest.as_ref() }.filter(|found| found.process == process::id()) {
                return ours;
            }
            let fresh = Box::into_raw(Box::new(Self { process: process::id(), files: Mutex::default() }));
            if NEWEST.compare_exchange(newest, fresh, AcqRel, Acquire).is_err() {
                // SAFETY: no other thread has seen it.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl Writer {
    pub fn next() -> Self {
        static LOADED: AtomicU64 = AtomicU64::new(0);
        Self(LOADED.fetch_add(1, Relaxed) + 1)
    }

    pub fn write(self, path: &Path, bytes: &[u8]) -> Result<()> {
        // Locked first, so that no other writer moves the file while the path is being followed.
        let mut files = Written::by_this_process().files.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(file) = output::file_behind(path) else {
            // A pipe loses nothing, and may block for as long as its reader likes.
            drop(files);
            return output::write(path, bytes);
        };
        match files.iter_mut().find(|(known, _)| *known == file) {
            Some((_, holder)) if *holder > self => return output::write(&self.beside(&file), bytes),
            Some((_, holder)) if *holder < self => {
                holder.move_aside(&file)?;
                *holder = self;
            }
            Some(_) => {}
            None => files.push((file.clone(), self)),
        }
        output::write(&file, bytes)
    }

    fn beside(self, file: &Path) -> PathBuf {
        output::tagged(file, &format!("delegate-{}", self.0))
    }

    fn move_aside(self, file: &Path) -> Result<()> {
        match fs::rename(file, self.beside(file)) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(Error::io(format!("cannot move another delegate's {} aside", file.display()), cause))
            }
            _ => Ok(()),
        }
    }
}
