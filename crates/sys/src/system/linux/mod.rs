//! Linux, with glibc, musl or Android's Bionic.

pub mod binary;
pub mod child;
pub mod loader;
pub mod mapped_files;
pub mod shared_file;
mod signals;
pub mod terminal;
pub mod variadic;

use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::io::{self, Write};

pub use std::sync::{Mutex, MutexGuard};

use super::unix::{peak_resident_size, read_clock};
use crate::peaks::Cache;
use crate::process::Which;

/// `pthread_once_t`, which the libc crate lacks for Android.
pub(super) type OnceControl = libc::c_int;
pub(super) const ONCE_INIT: OnceControl = 0;

/// The kernel tests the counter, and only keeps time by it if it holds. The Arm architecture requires a
/// constant, shared counter, and Android would log a denial of the file.
pub fn cycle_counter_is_trustworthy() -> bool {
    let source = c"/sys/devices/system/clocksource/clocksource0/current_clocksource";
    cfg!(target_arch = "aarch64") || read_start(source, &mut [0; 32]).trim_ascii() == b"tsc"
}

#[inline]
pub fn monotonic_ns() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

pub fn since_boot_ns() -> u64 {
    read_clock(libc::CLOCK_BOOTTIME)
}

/// Reading it is one instruction, where a thread-local variable in a shared library is a call that can allocate.
#[inline(always)]
pub fn thread_identity() -> usize {
    let pointer: usize;
    // SAFETY: the ELF TLS ABI keeps the thread pointer here, and the read changes nothing. It counts
    // as a read of memory so that it is made again after a call, in which a fiber may change threads.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(pure, readonly, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(pure, readonly, nostack, preserves_flags));
    }
    pointer
}

pub fn thread_id_and_name(name: &mut [u8; 16]) -> u64 {
    // SAFETY: the name has the 16 bytes that `PR_GET_NAME` writes, and `gettid` takes nothing.
    unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
        libc::syscall(libc::SYS_gettid) as u64
    }
}

pub fn present_thread_name(process: Which, id: u64) -> Option<Vec<u8>> {
    let path = file_about(process, &format!("task/{id}/comm"));
    read_start(&path, &mut [0; 32]).strip_suffix(b"\n").map(<[u8]>::to_vec)
}

pub fn process_name(process: Which) -> Vec<u8> {
    read_start(&file_about(process, "comm"), &mut [0; 32]).trim_ascii_end().to_vec()
}

fn file_about(process: Which, name: &str) -> CString {
    let path = match process {
        Which::This => format!("/proc/self/{name}"),
        Which::Other(id) => format!("/proc/{id}/{name}"),
        Which::Gone => String::new(),
    };
    CString::new(path).unwrap_or_default()
}

/// As much of the start of a file as fits, or nothing if it cannot be read. Allocates nothing.
fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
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

fn text_at(path: &CStr) -> String {
    String::from_utf8_lossy(read_start(path, &mut [0; 512])).into_owned()
}

pub fn is_set_id() -> bool {
    // SAFETY: it only reads what the kernel passed to the process.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

pub fn system_name() -> String {
    if cfg!(target_os = "android") {
        return "Android".into();
    }
    format!("Linux {}", text_at(c"/proc/sys/kernel/osrelease")).trim_end().to_owned()
}

pub fn processor_name() -> Option<String> {
    let text = text_at(c"/proc/cpuinfo");
    let (_, model) = text.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'))?;
    Some(model.trim().to_owned())
}

pub fn data_caches() -> Vec<Cache> {
    let cache = |index: u32| {
        let read =
            |name| fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}")).ok();
        read("type").filter(|kind| kind.trim() != "Instruction")?;
        let kib: usize = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
        let sharers: u32 =
            read("shared_cpu_map")?.chars().filter_map(|c| c.to_digit(16)).map(u32::count_ones).sum();
        Some(Cache {
            level: read("level")?.trim().parse().ok()?,
            bytes: kib << 10,
            sharers: sharers.max(1) as usize,
        })
    };
    (0..8).filter_map(cache).collect()
}

pub fn peak_resident_bytes() -> u64 {
    peak_resident_size() * 1024
}

/// The linker has seen to it, with `-z nodelete`.
pub(super) fn stay_loaded() {}

pub fn write_file(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    signals::without_write_signals(|| file.write_all(bytes))
}

pub(super) fn flush_c_output() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the C library's `stdout` is always a valid stream, and `fflush` locks it.
    let flush = || (unsafe { libc::fflush(stdout) } == 0).then_some(()).ok_or_else(io::Error::last_os_error);
    drop(signals::without_write_signals(flush));
}

/// Has the loader note, before Rust's own start-up, what the command must hand on to its child.
#[macro_export]
macro_rules! prepare_for_children {
    () => {
        #[used]
        #[unsafe(link_section = ".init_array")]
        static AT_START: extern "C" fn() = $crate::child::note_inherited_signals;
    };
}
