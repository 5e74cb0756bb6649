//! Everything that depends on the operating system or the processor.

pub mod allocator;
mod block;
pub mod checksum;
pub mod clock;
pub mod headroom;
pub mod lock;
pub mod output;
pub mod panics;
pub mod path;
pub mod peaks;
pub mod process;
mod support;
mod system;
mod tap;
pub mod thread;

pub use support::Feature;
#[cfg(any(target_os = "linux", target_os = "android"))]
pub use system::loader;
pub use system::{FileId, ThreadMessage, binary, child, mapped_files, shared_file, terminal, variadic};

/// Compares without measuring either string first, which saves a call.
///
/// # Safety
/// Both must be C strings.
#[inline(always)]
pub unsafe fn are_c_strings_equal(left: *const std::ffi::c_char, right: *const std::ffi::c_char) -> bool {
    // SAFETY: the caller's contract.
    unsafe { libc::strcmp(left, right) == 0 }
}

/// Marks the branch that calls it as rare, so that the compiler lays the other one out straight. With
/// cold caches, each line of code and each jump on the way costs about as much as a miss for data.
#[cold]
#[inline(always)]
pub fn rarely() {}

/// A hint to start loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults, and changes nothing that a program can see.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
}

/// As [`prefetch`], but only as far as the second-level cache, so that the host's data keeps the first.
#[inline(always)]
pub fn prefetch_for_later<T>(address: *const T) {
    // SAFETY: as for `prefetch`.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
}

/// [`prefetch`], for every cache line of a value.
pub fn prefetch_all<T>(value: &T) {
    for offset in (0..size_of::<T>() + 63).step_by(64) {
        prefetch(std::ptr::from_ref(value).cast::<u8>().wrapping_add(offset));
    }
}
