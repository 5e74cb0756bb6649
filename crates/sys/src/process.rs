//! The process and the machine that it runs on.

use std::cell::UnsafeCell;
use std::ffi::{CStr, CString, OsString};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;

/// As much of the start of a file as fits, or nothing if it cannot be read. Allocates nothing.
pub fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    // SAFETY: the path is a C string, the read stays within the buffer, and the descriptor is ours.
    let size = unsafe {
        let file = libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
        if file < 0 {
            return &[];
        }
        let size = libc::read(file, buffer.as_mut_ptr().cast(), buffer.len());
        libc::close(file);
        size
    };
    &buffer[..usize::try_from(size).unwrap_or(0)]
}

/// A process to ask the system about.
#[derive(Clone, Copy)]
pub enum Which {
    This,
    Other(u64),
    Gone,
}

impl Which {
    pub(crate) fn file(self, name: &str) -> CString {
        let path = match self {
            Self::This => format!("/proc/self/{name}"),
            Self::Other(id) => format!("/proc/{id}/{name}"),
            Self::Gone => String::new(),
        };
        CString::new(path).unwrap_or_default()
    }

    pub fn name(self) -> Vec<u8> {
        read_start(&self.file("comm"), &mut [0; 32]).trim_ascii_end().to_vec()
    }
}

/// A variable of the environment that is not empty. A set-id process has none, since whoever started
/// it could otherwise have it write files with its rights.
pub fn setting(name: &str) -> Option<OsString> {
    // SAFETY: it only reads what the kernel passed to the process.
    let is_set_id = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    std::env::var_os(name).filter(|value| !value.is_empty() && !is_set_id)
}

/// As a file, so that one can tell what it is, and map it.
pub fn standard_input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// The operating system, the architecture and the processor, as keys and values.
pub fn describe_machine() -> Vec<(&'static str, String)> {
    let mut buffer = [0; 512];
    let mut text_of = |path| String::from_utf8_lossy(read_start(path, &mut buffer)).into_owned();
    // SAFETY: `sysconf` only reads a setting.
    let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    let mut facts = vec![
        ("os", format!("Linux {}", text_of(c"/proc/sys/kernel/osrelease")).trim_end().to_owned()),
        ("arch", std::env::consts::ARCH.to_owned()),
        ("cpus", cpus.to_string()),
    ];
    let cpu_info = text_of(c"/proc/cpuinfo");
    let model = cpu_info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    facts.extend(model.map(|(_, model)| ("cpu", model.trim().to_owned())));
    facts
}

/// The most memory that the process has had resident so far.
pub fn peak_resident_bytes() -> u64 {
    // SAFETY: all zeros is a valid `rusage`, and it is valid to write.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    usage.ru_maxrss as u64 * 1024
}

pub fn on_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) -> bool {
    // SAFETY: the handlers take nothing, and the C library drops them if we are ever unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) == 0 }
}

pub fn on_exit(handler: extern "C" fn()) {
    // SAFETY: as for `on_fork`.
    unsafe { libc::atexit(handler) };
}

/// Unlike the standard library's `Once`, this starts over in a child that was forked in mid-call.
pub struct Once(UnsafeCell<libc::pthread_once_t>);

// SAFETY: only `pthread_once` touches the cell, and it is made for concurrent calls.
unsafe impl Sync for Once {}

impl Default for Once {
    fn default() -> Self {
        Self::new()
    }
}

impl Once {
    pub const fn new() -> Self {
        Self(UnsafeCell::new(libc::PTHREAD_ONCE_INIT))
    }

    pub fn call(&'static self, set_up: extern "C" fn()) {
        // SAFETY: the control is initialized and never moves.
        unsafe { libc::pthread_once(self.0.get(), set_up) };
    }
}
