//! macOS.

use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::ptr;

pub use super::sleeping_mutex::{Mutex, MutexGuard};
use super::unix::{peak_resident_size, read_clock};
use crate::peaks::Cache;
use crate::process::Which;

pub(super) type OnceControl = libc::pthread_once_t;
pub(super) const ONCE_INIT: OnceControl = libc::PTHREAD_ONCE_INIT;

/// Nothing promises what the counter does, and the system's clock reads it without a system call.
pub fn cycle_counter_is_trustworthy() -> bool {
    false
}

/// This is `mach_absolute_time`. Here `CLOCK_MONOTONIC` counts sleep, and only whole microseconds.
#[inline]
pub fn monotonic_ns() -> u64 {
    read_clock(libc::CLOCK_UPTIME_RAW)
}

pub fn since_boot_ns() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC_RAW)
}

/// A `pthread_t` is the address of the thread's structure.
#[inline(always)]
pub fn thread_identity() -> usize {
    // SAFETY: it takes nothing, and cannot fail.
    unsafe { libc::pthread_self() }
}

pub fn thread_id_and_name(name: &mut [u8; 16]) -> u64 {
    let mut id = 0;
    // SAFETY: the thread is the calling one. The name is cut to fit its buffer, and the id is valid to write.
    unsafe {
        libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr().cast(), name.len());
        libc::pthread_threadid_np(libc::pthread_self(), &mut id);
    }
    id
}

pub fn present_thread_name(_: Which, _: u64) -> Option<Vec<u8>> {
    None
}

pub fn process_name(process: Which) -> Vec<u8> {
    // SAFETY: the name is null, or a C string that lasts as long as the process.
    let name = unsafe { libc::getprogname().as_ref().map(|name| CStr::from_ptr(name)) };
    name.filter(|_| matches!(process, Which::This)).unwrap_or_default().to_bytes().to_vec()
}

pub fn is_set_id() -> bool {
    // SAFETY: it takes nothing, and cannot fail.
    unsafe { libc::issetugid() != 0 }
}

fn kernel_setting<'a>(name: &CStr, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let mut size = buffer.len();
    // SAFETY: the name is a C string, at most `size` bytes are written, and nothing is set.
    let status = unsafe {
        libc::sysctlbyname(name.as_ptr(), buffer.as_mut_ptr().cast(), &mut size, ptr::null_mut(), 0)
    };
    buffer.get(..size).filter(|_| status == 0)
}

fn kernel_text(name: &CStr) -> Option<String> {
    Some(
        CStr::from_bytes_until_nul(kernel_setting(name, &mut [0; 256])?).ok()?.to_string_lossy().into_owned(),
    )
}

pub fn system_name() -> String {
    kernel_text(c"kern.osproductversion").map_or("macOS".into(), |version| format!("macOS {version}"))
}

pub fn processor_name() -> Option<String> {
    kernel_text(c"machdep.cpu.brand_string")
}

/// Its cores come in kinds with different caches, and a thread cannot choose one.
pub fn data_caches() -> Vec<Cache> {
    Vec::new()
}

/// Unlike Linux, it counts bytes.
pub fn peak_resident_bytes() -> u64 {
    peak_resident_size()
}

/// The linker has no flag for it, so the file that holds this code takes a reference to itself.
pub(super) fn stay_loaded() {
    // SAFETY: all zeros is a valid result, the address is not read, and on success the name is a C string.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(stay_loaded as *const c_void, &mut found) != 0 {
            libc::dlopen(
                found.dli_fname,
                libc::RTLD_LAZY | libc::RTLD_LOCAL | libc::RTLD_NOLOAD | libc::RTLD_NODELETE,
            );
        }
    }
}

/// The signals of a failed write go to any thread of the process, so blocking them in this one is no use.
pub fn write_file(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the limit is valid to write.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    let found = file.metadata()?;
    if found.is_file() && found.len().saturating_add(bytes.len() as u64) > limit.rlim_cur {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    without_sigpipe(file.as_raw_fd(), || file.write_all(bytes))
}

/// The setting belongs to the open file, which the host may share, so it is put back.
fn without_sigpipe<T>(descriptor: c_int, write: impl FnOnce() -> T) -> T {
    const F_SETNOSIGPIPE: c_int = 73;
    const F_GETNOSIGPIPE: c_int = 74;
    // SAFETY: these only read and change one flag of an open file, and fail for any other number.
    let control = |command, value: c_int| unsafe { libc::fcntl(descriptor, command, value) };
    let is_changed = control(F_GETNOSIGPIPE, 0) == 0 && control(F_SETNOSIGPIPE, 1) == 0;
    let outcome = write();
    if is_changed {
        control(F_SETNOSIGPIPE, 0);
    }
    outcome
}

pub(super) fn flush_c_output() {
    unsafe extern "C" {
        static __stdoutp: *mut libc::FILE;
    }
    // SAFETY: the C library's `stdout` is always a valid stream, and `fflush` locks it.
    without_sigpipe(libc::STDOUT_FILENO, || unsafe { libc::fflush(__stdoutp) });
}
