//! A file that one process keeps its memory in, and that others can look at.
//!
//! The writer holds a lock on the file, which the kernel drops however the process ends. So a reader
//! can tell a running writer from a dead one, in any container, and never takes the lock itself.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::AtomicU64;

use crate::FileId;
pub use crate::block::Block;
use crate::output::create_beside;

/// Every block starts on a cache line.
const ALIGNMENT: usize = 64;
/// The file grows by a multiple of this, which is a multiple of every page size.
const SEGMENT: usize = 256 << 10;
/// A segment is mapped this much longer, which adds a page that is never touched and keeps it from joining
/// the next. Valgrind 3.19 aborts on joined mappings of a file that was renamed between the two.
const SEPARATOR: usize = 1;

/// A descriptor that the host may close behind our back, as a daemon does, and then open again as
/// something else.
struct Descriptor {
    file: ManuallyDrop<File>,
    id: FileId,
}

impl Descriptor {
    fn file(&self) -> io::Result<&File> {
        let is_ours = FileId::in_metadata(&self.file.metadata()?) == self.id;
        is_ours.then_some(&*self.file).ok_or_else(|| io::Error::from_raw_os_error(libc::EBADF))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if self.file().is_ok() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

/// Memory that is in a file between [`Self::attach`] and [`Self::detach`], and private otherwise.
#[derive(Default)]
pub struct SharedFile {
    descriptor: Option<Descriptor>,
    segments: Vec<Block>,
    /// How much of the last segment has been given out.
    used: usize,
    /// The blocks that a forked child keeps, in order, each with what it held when it was last saved.
    saved: Vec<(Block, Vec<MaybeUninit<u8>>)>,
}

fn whole_file_lock() -> libc::flock {
    // SAFETY: all zeros is a valid `flock`, and covers the whole file.
    libc::flock { l_type: libc::F_WRLCK as _, ..unsafe { std::mem::zeroed() } }
}

/// A page with no space behind it would be a SIGBUS when it is first written.
fn reserve(file: &File, offset: u64, size: usize) -> io::Result<()> {
    super::signals::without_write_signals(|| {
        loop {
            // SAFETY: it only acts on the open file.
            match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset as _, size as _) } {
                0 => return Ok(()),
                libc::EINTR => {}
                code => return Err(io::Error::from_raw_os_error(code)),
            }
        }
    })
}

/// Maps part of a file, or else zeros.
///
/// # Safety
/// `at` must be null, or the start of `size` mapped bytes whose contents may be replaced.
unsafe fn map(
    at: *mut u8,
    size: usize,
    source: Option<(&File, u64)>,
    access: i32,
) -> io::Result<NonNull<u8>> {
    let (kind, file, offset) = match source {
        Some((file, offset)) => (libc::MAP_SHARED, file.as_raw_fd(), offset),
        None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0),
    };
    let place = if at.is_null() { 0 } else { libc::MAP_FIXED };
    // SAFETY: the caller's contract.
    let start = unsafe { libc::mmap(at.cast(), size, access, kind | place, file, offset as _) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)
}

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

impl SharedFile {
    pub fn size(&self) -> u64 {
        self.segments.last().map_or(0, |last| last.offset + last.size as u64)
    }

    pub fn allocate(&mut self, size: usize) -> io::Result<Block> {
        let size = size.next_multiple_of(ALIGNMENT);
        if self.segments.last().is_none_or(|last| last.size - self.used < size) {
            self.grow(size.next_multiple_of(SEGMENT))?;
        }
        let last = self.segments[self.segments.len() - 1];
        // SAFETY: the segment has that many bytes.
        let start = unsafe { last.start.add(self.used) };
        let block = Block { start, size, offset: last.offset + self.used as u64 };
        self.used += size;
        Ok(block)
    }

    fn grow(&mut self, size: usize) -> io::Result<()> {
        self.segments.try_reserve(1)?;
        let (offset, file) = (self.size(), self.descriptor.as_ref().map(Descriptor::file).transpose()?);
        file.map(|file| reserve(file, offset, size)).transpose()?;
        let source = file.map(|file| (file, offset));
        // SAFETY: the kernel chooses the address.
        let start = unsafe { map(ptr::null_mut(), size + SEPARATOR, source, READ_WRITE) }?;
        self.segments.push(Block { start, size, offset });
        self.used = 0;
        Ok(())
    }

    /// Moves the memory into a new file beside `path`, which only its owner can open, and returns the
    /// file's hidden name. No address changes, but what another thread writes meanwhile may be lost.
    pub fn attach(&mut self, path: &Path) -> io::Result<PathBuf> {
        let (hidden, file) = create_beside(path, File::options().read(true).mode(0o600))?;
        let move_in = || {
            // SAFETY: the lock is valid to read. It belongs to the open file, which the mappings keep open.
            if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &whole_file_lock()) } != 0 {
                return Err(io::Error::last_os_error());
            }
            for &Block { start, size, offset } in &self.segments {
                reserve(&file, offset, size)?;
                // SAFETY: the segment is mapped, and only the kernel reads it.
                let written =
                    unsafe { libc::pwrite(file.as_raw_fd(), start.as_ptr().cast(), size, offset as _) };
                if usize::try_from(written).map_err(|_| io::Error::last_os_error())? != size {
                    return Err(io::ErrorKind::StorageFull.into());
                }
                // SAFETY: the segment is ours, and its contents stay the same.
                unsafe { map(start.as_ptr(), size, Some((&file, offset)), READ_WRITE) }?;
            }
            Ok(FileId::in_metadata(&file.metadata()?))
        };
        let id = move_in().inspect_err(|_| drop(fs::remove_file(&hidden)))?;
        self.descriptor = Some(Descriptor { file: ManuallyDrop::new(file), id });
        Ok(hidden)
    }

    /// Copies a block for a forked child, since the parent may change it as soon as it has forked. Only the
    /// first time for each block allocates, or can fail.
    ///
    /// # Safety
    /// The block must be this file's, and no other thread may be writing to it.
    pub unsafe fn save(&mut self, block: Block) -> io::Result<()> {
        let found = self.saved.binary_search_by_key(&block.offset, |(saved, _)| saved.offset);
        if let Err(position) = found {
            let mut copy = Vec::new();
            copy.try_reserve_exact(block.size)?;
            self.saved.try_reserve(1)?;
            self.saved.insert(position, (block, copy));
        }
        let (Ok(position) | Err(position)) = found;
        let (_, copy) = &mut self.saved[position];
        copy.clear();
        // SAFETY: the caller's contract.
        copy.extend_from_slice(unsafe { slice::from_raw_parts(block.start.as_ptr().cast(), block.size) });
        Ok(())
    }

    /// For a forked child: lets go of the parent's file. The saved blocks get their copies, and all others
    /// become zeros.
    ///
    /// # Safety
    /// No other thread may exist, and those contents must be valid for whatever is in the blocks.
    pub unsafe fn detach(&mut self) -> io::Result<()> {
        self.descriptor = None;
        for segment in &self.segments {
            // SAFETY: the caller's contract.
            unsafe { map(segment.start.as_ptr(), segment.size + SEPARATOR, None, READ_WRITE) }?;
        }
        for (block, copy) in &self.saved {
            // SAFETY: the block has room for its own copy, and nobody else is looking.
            unsafe { block.start.as_ptr().copy_from_nonoverlapping(copy.as_ptr().cast(), copy.len()) };
        }
        Ok(())
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        for segment in &self.segments {
            // SAFETY: blocks are only valid while this lives.
            unsafe { libc::munmap(segment.start.as_ptr().cast(), segment.size + SEPARATOR) };
        }
    }
}

/// Whether the process that made a file still has it.
pub fn has_writer(file: &File) -> bool {
    let mut lock = whole_file_lock();
    // SAFETY: the lock is valid to write, and asking about it takes nothing.
    let is_known = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &mut lock) } == 0;
    is_known && i32::from(lock.l_type) != libc::F_UNLCK
}

/// As many of a file's first bytes as there are, and the file. A symbolic link is an error.
pub fn peek(path: &Path, start: &mut [u8]) -> io::Result<File> {
    if !fs::symlink_metadata(path)?.is_file() {
        return Err(io::Error::other("it is a link, a folder or a device"));
    }
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    file.read_at(start, 0).map(|_| file)
}

/// Whether `file` is still at `path`, and nobody else is about to move or replace it. The claim lasts until the
/// file is closed. It never waits, and is another kind of lock than the writer's, so readers do not see it.
pub fn claim(file: &File, path: &Path) -> bool {
    // SAFETY: it only acts on the open file.
    let is_taken = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0
        && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock;
    let id = |found: io::Result<fs::Metadata>| found.ok().map(|found| FileId::in_metadata(&found));
    !is_taken && id(fs::symlink_metadata(path)) == id(file.metadata())
}

/// False if something has the new name. A file system that cannot tell replaces it.
pub fn rename_if_free(old: &Path, new: &Path) -> io::Result<bool> {
    // Before version 11, Android kills a process that makes the call below.
    if cfg!(target_os = "android") {
        return if fs::symlink_metadata(new).is_ok() {
            Ok(false)
        } else {
            fs::rename(old, new).map(|()| true)
        };
    }
    let (from, to) = (CString::new(old.as_os_str().as_bytes())?, CString::new(new.as_os_str().as_bytes())?);
    let (here, flags) = (libc::AT_FDCWD, libc::RENAME_NOREPLACE);
    // SAFETY: both paths are C strings. Older C libraries have no function for this call.
    if unsafe { libc::syscall(libc::SYS_renameat2, here, from.as_ptr(), here, to.as_ptr(), flags) } == 0 {
        return Ok(true);
    }
    match io::Error::last_os_error().kind() {
        io::ErrorKind::AlreadyExists => Ok(false),
        _ => fs::rename(old, new).map(|()| true),
    }
}

/// A whole file, which another process may be changing.
pub struct View(Block);

impl View {
    pub fn of(file: &File) -> io::Result<Self> {
        let size = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
        // SAFETY: the kernel chooses the address.
        let start = unsafe { map(ptr::null_mut(), size, Some((file, 0)), libc::PROT_READ) }?;
        Ok(Self(Block { start, size, offset: 0 }))
    }

    /// They are read-only, so the only operation on them is a relaxed load.
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is aligned, is that long, and lasts as long as `self`.
        unsafe { slice::from_raw_parts(self.0.start.as_ptr().cast(), self.0.size / 8) }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: no borrow of the words is left.
        unsafe { libc::munmap(self.0.start.as_ptr().cast(), self.0.size) };
    }
}
