//! Putting a finished report at a path.
#![forbid(unsafe_code)]

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU64, Ordering};

use opmeter_model::{Error, Result};

use crate::system::{
    names_a_stream, open_device, path_from_bytes, terminal_behind, write_file, write_stream,
};

/// Writes all of `bytes` or leaves the file as it was. `-` is standard output.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || match Target::of(path)? {
        Target::StandardOutput => write_stream(io::stdout(), bytes),
        Target::Special => write_file(&File::options().append(true).open(path)?, bytes),
        Target::File(file) => replace(&file, bytes),
    };
    write().map_err(|cause| cannot_write(path, cause))
}

/// Writes to standard error, for a host that asked for a report or a message there.
pub fn write_to_stderr(bytes: &[u8]) -> Result<()> {
    write_stream(io::stderr(), bytes).map_err(|cause| Error::io("cannot write to standard error", cause))
}

/// A terminal that output is about to go to.
#[derive(Clone, Copy, Debug)]
pub struct Terminal {
    /// Its columns, unless it does not say.
    pub width: Option<usize>,
}

/// The terminal that [`write`] would reach at `path`, or with no path [`write_to_stderr`], if it is one.
pub fn terminal_at(path: Option<&Path>) -> Option<Terminal> {
    let Some(path) = path else { return terminal_behind(io::stderr()) };
    match Target::of(path).ok()? {
        Target::StandardOutput => terminal_behind(io::stdout()),
        Target::Special => terminal_behind(open_device(path)?),
        Target::File(_) => None,
    }
}

/// Fails now if [`write`] would fail later for want of a folder or a permission.
pub fn check_writable(path: &Path) -> Result<()> {
    let probe = || match Target::of(path)? {
        Target::File(file) => fs::remove_file(create_beside(&file, &mut File::options())?.0),
        Target::StandardOutput | Target::Special => Ok(()),
    };
    probe().map_err(|cause| cannot_write(path, cause))
}

/// A path that is written later, perhaps by a forked child.
#[derive(Clone, Debug)]
pub struct PathPattern {
    pattern: PathBuf,
    /// Where a relative pattern starts, so that a later `chdir` does not move the file.
    folder: PathBuf,
    owner: u32,
}

impl PathPattern {
    pub fn new(pattern: &Path) -> Self {
        let folder = std::env::current_dir().unwrap_or_default();
        Self { pattern: pattern.to_owned(), folder, owner: process::id() }
    }

    /// `%p` becomes the process id. Without one, a forked child gets its id before the extension,
    /// so that it never replaces its parent's file.
    pub fn resolve(&self) -> PathBuf {
        if self.pattern == Path::new("-") {
            return self.pattern.clone();
        }
        let id = process::id();
        let mut rest = self.pattern.as_os_str().as_encoded_bytes();
        let mut expanded = Vec::new();
        while let Some(at) = rest.windows(2).position(|pair| pair == b"%p") {
            expanded.extend_from_slice(&rest[..at]);
            expanded.extend_from_slice(id.to_string().as_bytes());
            rest = &rest[at + 2..];
        }
        let has_id = !expanded.is_empty();
        expanded.extend_from_slice(rest);
        let path = self.folder.join(path_from_bytes(&expanded).unwrap_or(&self.pattern));
        if has_id || id == self.owner || matches!(Target::of(&path), Ok(Target::Special)) {
            return path;
        }
        tagged(&path, &id.to_string())
    }
}

/// `run.opm` becomes `run.TAG.opm`.
pub fn tagged(path: &Path, tag: &str) -> PathBuf {
    let mut ending = OsString::from(tag);
    if let Some(extension) = path.extension() {
        ending.push(".");
        ending.push(extension);
    }
    path.with_extension(ending)
}

/// The file that [`write`] would replace, in one spelling however `path` spells it. `None` for a
/// stream, and for a path that cannot be written.
pub fn file_behind(path: &Path) -> Option<PathBuf> {
    let Ok(Target::File(file)) = Target::of(path) else { return None };
    Some(fs::canonicalize(file.parent()?).ok()?.join(file.file_name()?))
}

enum Target {
    StandardOutput,
    /// A device, a pipe or an open descriptor, which a rename would destroy or bypass.
    Special,
    File(PathBuf),
}

impl Target {
    fn of(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::StandardOutput);
        }
        if names_a_stream(path) {
            return Ok(Self::Special);
        }
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            // Through a symbolic link, replace the file and keep the link.
            Ok(found) if found.is_file() => fs::canonicalize(path).map(Self::File),
            Ok(_) => Ok(Self::Special),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => match fs::read_link(path) {
                // A link to a file that is yet to be made. A loop of links gives another error.
                Ok(target) => Self::of(&path.with_file_name(".").join(target)),
                Err(_) => Ok(Self::File(path.to_owned())),
            },
            Err(cause) => Err(cause),
        }
    }
}

fn cannot_write(path: &Path, cause: io::Error) -> Error {
    Error::io(format!("cannot write {}", path.display()), cause)
}

/// The name is hidden and ends in `.tmp`, so that readers of the folder pass over it.
pub(crate) fn create_beside(path: &Path, options: &mut OpenOptions) -> io::Result<(PathBuf, File)> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    loop {
        let name = format!(".opmeter-{}-{}.tmp", process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
        let temporary = path.with_file_name(name);
        match options.write(true).create_new(true).open(&temporary) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            created => return created.map(|file| (temporary, file)),
        }
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (temporary, file) = create_beside(path, &mut File::options())?;
    let fill_and_rename = || {
        if let Ok(old) = fs::metadata(path) {
            file.set_permissions(old.permissions())?;
        }
        write_file(&file, bytes)?;
        // Some file systems only report a full disk here.
        file.sync_data()?;
        fs::rename(&temporary, path)
    };
    fill_and_rename().inspect_err(|_| drop(fs::remove_file(&temporary)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(unix)]
    #[test]
    fn a_write_replaces_the_file_behind_a_link_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        write(&file, b"old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        check_writable(&link).unwrap();
        write(&link, b"new").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert!(link.is_symlink());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    #[cfg(unix)]
    #[test]
    fn a_link_to_a_file_that_is_not_there_yet_is_kept_too() {
        let folder = tempfile::tempdir().unwrap();
        let (link, endless) = (folder.path().join("link"), folder.path().join("endless"));
        std::os::unix::fs::symlink("file", &link).unwrap();
        write(&link, b"new").unwrap();
        assert_eq!(fs::read(folder.path().join("file")).unwrap(), b"new");
        assert!(link.is_symlink());
        std::os::unix::fs::symlink("endless", &endless).unwrap();
        assert!(write(&endless, b"new").is_err());
    }

    #[test]
    fn a_write_replaces_a_file_and_leaves_a_device_alone() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("é 😀");
        write(&file, b"old").unwrap();
        write(&file, b"new\n").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new\n");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        let nowhere = Path::new(if cfg!(windows) { "NUL" } else { "/dev/null" });
        write(nowhere, b"x").unwrap();
        assert_eq!(file_behind(nowhere), None);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn failures_name_the_path_and_the_cause() {
        let message = write(Path::new("/dev/full"), b"x").unwrap_err().to_string();
        assert!(message.contains("/dev/full") && message.contains("No space"), "{message}");
        assert!(check_writable(Path::new("/no/such/folder/x")).is_err());
    }

    #[test]
    fn a_child_gets_a_path_of_its_own() {
        let id = process::id();
        let inherited =
            |pattern: &str| PathPattern { owner: 0, ..PathPattern::new(Path::new(pattern)) }.resolve();
        let whole = |path: &str| std::path::absolute(path).unwrap();
        assert_eq!(PathPattern::new(Path::new("/a/run.opm")).resolve(), whole("/a/run.opm"));
        assert_eq!(inherited("/a/run.opm"), whole(&format!("/a/run.{id}.opm")));
        assert_eq!(inherited("/a/%p.opm"), whole(&format!("/a/{id}.opm")));
    }
}
