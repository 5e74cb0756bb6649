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
    // SAFETY: Linux lets user code read the virtual counter, and the read touches no memory.
    unsafe {
        let ticks: u64;
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags));
        ticks
    }
}

/// Whether the counter has one steady rate on all cores. The kernel tests that, and only keeps time
/// by the counter if it holds.
pub fn cycle_counter_is_trustworthy() -> bool {
    let mut source = [0; 32];
    let source = super::process::read_start(
        c"/sys/devices/system/clocksource/clocksource0/current_clocksource",
        &mut source,
    );
    // The Arm architecture requires a constant, shared counter.
    cfg!(target_arch = "aarch64") || source.trim_ascii() == b"tsc"
}

#[inline]
pub fn monotonic_ns() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// As [`monotonic_ns`], but it also counts the time for which the machine was suspended.
pub fn since_boot_ns() -> u64 {
    read(libc::CLOCK_BOOTTIME)
}

/// For how long the calling thread has been running. Unlike the other clocks, this is a system call.
pub fn thread_processor_ns() -> u64 {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

pub fn unix_ns() -> u64 {
    read(libc::CLOCK_REALTIME)
}

#[inline]
fn read(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid to write.
    unsafe { libc::clock_gettime(clock, &mut now) };
    (now.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(now.tv_nsec as u64)
}
