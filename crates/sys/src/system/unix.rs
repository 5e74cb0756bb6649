//! What POSIX settles.

use std::cell::UnsafeCell;
use std::ffi::{OsStr, c_void};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use crate::output::Terminal;

#[inline]
pub(super) fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid to write.
    unsafe { libc::clock_gettime(clock, &mut now) };
    (now.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(now.tv_nsec as u64)
}

pub fn thread_processor_ns() -> Option<u64> {
    Some(read_clock(libc::CLOCK_THREAD_CPUTIME_ID))
}

pub fn unix_ns() -> u64 {
    read_clock(libc::CLOCK_REALTIME)
}

pub fn processor_count() -> i64 {
    // SAFETY: `sysconf` only reads a setting.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }
}

/// In the system's own unit.
pub(super) fn peak_resident_size() -> u64 {
    // SAFETY: all zeros is a valid `rusage`, and it is valid to write.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    usage.ru_maxrss as u64
}

pub fn on_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) -> bool {
    // SAFETY: the handlers take nothing, and the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) == 0 }
}

pub fn on_exit(handler: extern "C" fn()) {
    // SAFETY: as for `on_fork`.
    unsafe { libc::atexit(handler) };
}

pub fn exit_at_once(message: &str, status: u8) -> ! {
    // SAFETY: the message is valid for its length, and neither call allocates or unwinds.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(status.into())
    }
}

/// Unlike the standard library's `Once`, glibc's starts over in a child that was forked in mid-call.
pub struct Once(UnsafeCell<super::OnceControl>);

// SAFETY: only `pthread_once` touches the cell, and it is made for concurrent calls.
unsafe impl Sync for Once {}

impl Once {
    #[allow(clippy::new_without_default, reason = "it is only of use as a static")]
    pub const fn new() -> Self {
        Self(UnsafeCell::new(super::ONCE_INIT))
    }

    pub fn call(&'static self, set_up: extern "C" fn()) {
        unsafe extern "C" {
            fn pthread_once(control: *mut super::OnceControl, set_up: extern "C" fn()) -> libc::c_int;
        }
        // SAFETY: the control is initialized and never moves.
        unsafe { pthread_once(self.0.get(), set_up) };
    }
}

/// A function that runs when a thread that asked for it exits.
#[derive(Clone, Copy)]
pub struct ExitHook(libc::pthread_key_t);

impl ExitHook {
    /// From here on, the library is never unloaded.
    pub fn new(hook: extern "C" fn(*mut c_void)) -> Option<Self> {
        super::stay_loaded();
        let mut key = 0;
        // SAFETY: `key` is valid to write, and the hook stays loaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(hook)) } == 0).then_some(Self(key))
    }

    /// Works from another exit destructor too: the C library then makes a further round.
    pub fn arm(self) {
        // SAFETY: the key exists, and the hook ignores the value.
        unsafe { libc::pthread_setspecific(self.0, std::ptr::dangling()) };
    }
}

/// Equal for every path to one file, through links of either kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub(super) fn in_metadata(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }

    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(|metadata| Self::in_metadata(&metadata))
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(|metadata| Self::in_metadata(&metadata))
    }
}

pub fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    Some(Path::new(OsStr::from_bytes(bytes)))
}

pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn private_permissions() -> io::Result<fs::Permissions> {
    Ok(fs::Permissions::from_mode(0o700))
}

/// Such a path may lead to a regular file, which is open already.
pub fn names_a_stream(path: &Path) -> bool {
    let is_descriptor = |name: &&str| path.starts_with(name);
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(is_descriptor) && path.is_file()
}

/// Not a named pipe: opening one would wait for its reader, and closing it would end that reader's input.
pub fn open_device(path: &Path) -> Option<File> {
    let is_device = fs::metadata(path).ok()?.file_type().is_char_device();
    is_device.then(|| File::options().append(true).custom_flags(libc::O_NOCTTY).open(path).ok())?
}

pub fn terminal_behind(stream: impl AsFd) -> Option<Terminal> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the descriptor is open, and the request only fills in `size`.
    let status = unsafe { libc::ioctl(stream.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    (status == 0).then_some(Terminal { width: (size.ws_col > 0).then_some(size.ws_col.into()) })
}

pub fn standard_input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// Bypasses the standard library's lock on the stream, which a forked child could find held.
pub fn write_stream(stream: impl AsFd, bytes: &[u8]) -> io::Result<()> {
    super::flush_c_output();
    super::write_file(&File::from(stream.as_fd().try_clone_to_owned()?), bytes)
}
