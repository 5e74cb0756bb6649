//! Finds the files that another process keeps its memory in.
//!
//! Opening a device or a pipe can disturb whoever uses it, so nothing is opened but a regular file that the
//! process has mapped shared and writable.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::FileId;

pub struct MappedFile {
    pub file: File,
    /// As the kernel spells it, with ` (deleted)` after a file that has no name any more.
    pub path: PathBuf,
}

/// The ids of the processes of this process's user, in ascending order.
pub fn own_processes() -> io::Result<Vec<u64>> {
    // SAFETY: it only reads the process's own id.
    let user = unsafe { libc::geteuid() };
    let id_if_own = |entry: fs::DirEntry| {
        entry.file_name().to_str()?.parse().ok().filter(|_| entry.metadata().is_ok_and(|it| it.uid() == user))
    };
    let mut ids: Vec<u64> = fs::read_dir("/proc")?.flatten().filter_map(id_if_own).collect();
    ids.sort_unstable();
    Ok(ids)
}

/// The ids of a process's children, of theirs, and so on.
pub fn descendants(id: u64) -> io::Result<Vec<u64>> {
    let parent_of = |id: u64| -> Option<u64> {
        let status = fs::read(format!("/proc/{id}/status")).ok()?;
        let parent = status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"PPid:"))?;
        str::from_utf8(parent).ok()?.trim().parse().ok()
    };
    let mut others: Vec<_> = own_processes()?.into_iter().map(|id| (id, parent_of(id))).collect();
    let mut family = vec![id];
    while let Some(at) = others.iter().position(|(_, parent)| parent.is_some_and(|it| family.contains(&it))) {
        family.push(others.remove(at).0);
    }
    Ok(family.split_off(1))
}

/// The inode and the path in a line of `maps`, if it is of the start of a shared, writable mapping.
fn shared_mapping(line: &[u8]) -> Option<(u64, &Path)> {
    let fields: Vec<&[u8]> = line.splitn(6, |&byte| byte == b' ').collect();
    let [_, b"rw-s", b"00000000", _, inode, path] = fields[..] else { return None };
    Some((str::from_utf8(inode).ok()?.parse().ok()?, Path::new(OsStr::from_bytes(path.trim_ascii_start()))))
}

/// Each file once, open for reading. The error is `NotFound` if there is no such process.
pub fn of_process(id: u64) -> io::Result<Vec<MappedFile>> {
    let folder = folder_of(id);
    let maps = fs::read(folder.join("maps"))?;
    let mapped: Vec<_> = maps.split(|&byte| byte == b'\n').filter_map(shared_mapping).collect();
    if mapped.is_empty() {
        return Ok(Vec::new());
    }
    // A descriptor still leads to a deleted file, and a path to one whose descriptor the process has closed.
    let descriptors = fs::read_dir(folder.join("fd"))?.flatten().map(|entry| entry.path());
    let descriptors = descriptors.filter_map(|link| Some((fs::read_link(&link).ok()?, link)));
    let paths = mapped.iter().filter_map(|&(_, path)| {
        Some((path.to_owned(), folder.join("root").join(path.strip_prefix("/").ok()?)))
    });
    let (mut seen, mut found) = (Vec::new(), Vec::new());
    for (path, way) in descriptors.chain(paths) {
        // Stacked file systems give `maps` other device numbers than `stat`, so the path stands in for those.
        let spelled = path.as_os_str().as_bytes().split(|&byte| byte == b'\n').collect::<Vec<_>>();
        let spelled = spelled.join(&b"\\012"[..]);
        let namesakes = || mapped.iter().filter(|(_, it)| it.as_os_str().as_bytes() == spelled);
        if namesakes().next().is_none() {
            continue;
        }
        // This only holds on to the name's target, so that what is checked is what gets opened.
        let Ok(handle) = File::options().read(true).custom_flags(libc::O_PATH).open(&way) else { continue };
        let metadata = handle.metadata()?;
        let is_mapped = namesakes().any(|&(inode, _)| inode == metadata.ino());
        if metadata.is_file() && is_mapped && !seen.contains(&FileId::in_metadata(&metadata)) {
            seen.push(FileId::in_metadata(&metadata));
            let reopened = open_without_waiting(Path::new(&format!("/proc/self/fd/{}", handle.as_raw_fd())));
            found.extend(reopened.map(|file| MappedFile { file, path }));
        }
    }
    Ok(found)
}

/// Once a process's first thread has exited, only the folders of the others show its memory.
fn folder_of(id: u64) -> PathBuf {
    let folder = PathBuf::from(format!("/proc/{id}"));
    let has_memory = |folder: &PathBuf| fs::read_link(folder.join("exe")).is_ok();
    if has_memory(&folder) {
        return folder;
    }
    let threads = fs::read_dir(folder.join("task")).into_iter().flatten().flatten();
    threads.map(|entry| entry.path()).find(has_memory).unwrap_or(folder)
}

fn open_without_waiting(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}
