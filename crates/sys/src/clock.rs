//! The cycle counter and the operating system's clocks.

/// Unfenced: a fence would double the cost to gain a few nanoseconds of precision.
#[inline(always)]
pub fn cycle_counter() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe {
        std::arch::x86_64::_rdtsc()
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every system lets user code read the virtual counter, and the read touches no memory.
    unsafe {
        let ticks: u64;
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags));
        ticks
    }
}

/// Whether the counter has one steady rate on all cores, and a suspend can be noticed.
pub use crate::system::cycle_counter_is_trustworthy;
/// It never goes back. It stops while the machine is suspended, except on Windows.
pub use crate::system::monotonic_ns;
/// As [`monotonic_ns`], but it always counts the time for which the machine was suspended.
pub use crate::system::since_boot_ns;
/// For how long the calling thread has been running, where that is known. It is a system call.
pub use crate::system::thread_processor_ns;
pub use crate::system::unix_ns;
