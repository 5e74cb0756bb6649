//! The clock that a context reads, and the conversion of its ticks to nanoseconds.
//!
//! A *tick* is one unit of the clock: a cycle of the counter, or a nanosecond on the other clocks.
//! Events are stamped in ticks, and converted when they are folded.
//!
//! `calibration.rs` measures the counter against the system's clock.
#![allow(unsafe_code)]

mod calibration;
#[cfg(test)]
mod tests;

use std::ffi::c_void;
#[cfg(test)]
use std::sync::atomic::AtomicU64;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_sys::clock as os;

use calibration::{Calibration, Clocks};

/// Reads the cycle counter, or in a test the script that stands in for it.
#[inline(always)]
pub(crate) fn cycle_counter() -> u64 {
    scripted_ticks().unwrap_or_else(os::cycle_counter)
}

#[cfg(not(test))]
#[inline(always)]
fn scripted_ticks() -> Option<u64> {
    None
}

#[cfg(test)]
fn scripted_ticks() -> Option<u64> {
    SCRIPT_NS.get().map(|ns| 2 * ns.load(Relaxed))
}

#[cfg(test)]
thread_local! {
    /// The time by which a test drives the calling thread's cycle counter.
    pub(crate) static SCRIPT_NS: std::cell::Cell<Option<&'static AtomicU64>> = Default::default();
}

/// A scripted counter ticks twice a nanosecond, so that a test notices ticks taken for nanoseconds.
const SCRIPTED_RATE: Rate = Rate(1 << 31);

/// A host's clock, in nanoseconds.
#[derive(Clone, Copy)]
pub struct HostClock {
    read: unsafe extern "C" fn(*mut c_void) -> u64,
    data: *mut c_void,
}

// SAFETY: `HostClock::new` requires a function that any thread may call.
unsafe impl Send for HostClock {}
// SAFETY: as above.
unsafe impl Sync for HostClock {}

impl HostClock {
    /// # Safety
    /// Any thread must be able to call `read(data)` for as long as the context lives.
    pub unsafe fn new(read: unsafe extern "C" fn(*mut c_void) -> u64, data: *mut c_void) -> Self {
        Self { read, data }
    }
}

#[derive(Clone, Copy, Default)]
pub enum Clock {
    /// Becomes `System` where the counter cannot be trusted.
    #[default]
    Counter,
    System,
    Host(HostClock),
}

impl Clock {
    pub(crate) fn or_fallback(self) -> Self {
        match self {
            Self::Counter if !COUNTER_IS_TRUSTED.load(Relaxed) && scripted_ticks().is_none() => Self::System,
            chosen => chosen,
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        match self {
            Self::Counter => scripted_ticks().unwrap_or_else(|| CALIBRATION.now()),
            Self::System => os::monotonic_ns(),
            // SAFETY: `HostClock::new` requires it.
            Self::Host(host) => unsafe { (host.read)(host.data) },
        }
    }

    /// A rate that is good for everything recorded so far.
    pub(crate) fn rate(&self) -> Rate {
        match self {
            Self::Counter => counter_rate(cycle_counter()),
            Self::System | Self::Host(_) => Rate::NANOSECONDS,
        }
    }

    /// As [`Self::rate`], for a caller that has just read the clock.
    pub(crate) fn rate_at(&self, now: u64) -> Rate {
        match self {
            Self::Counter => counter_rate(now),
            Self::System | Self::Host(_) => Rate::NANOSECONDS,
        }
    }

    /// A reading as a time on the host's clock, or else on the system's monotonic one.
    pub(crate) fn time_ns(&self, ticks: u64, rate: Rate) -> u64 {
        match self {
            Self::Counter if scripted_ticks().is_some() => rate.to_ns(ticks),
            Self::Counter => CALIBRATION.time_ns(ticks, rate),
            Self::System | Self::Host(_) => ticks,
        }
    }

    /// One moment, in ticks and as [`Self::time_ns`] gives it.
    pub(crate) fn anchor(&self) -> (u64, u64) {
        let Self::Counter = self else { return (0, 0) };
        let now = self.now();
        (now, self.time_ns(now, self.rate_at(now)))
    }

    /// Whether its times can be set against the system's other clocks.
    pub(crate) fn is_real(&self) -> bool {
        !matches!(self, Self::Host(_)) && scripted_ticks().is_none()
    }

    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Counter => "cycle counter",
            Self::System => "system",
            Self::Host(_) => "host",
        }
    }
}

/// Nanoseconds per tick, with 32 bits after the point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Rate(u64);

impl Rate {
    pub const NANOSECONDS: Self = Self(1 << 32);

    /// Within 30 parts in a million.
    pub fn is_close_to(self, other: Self) -> bool {
        self.0.abs_diff(other.0) <= self.0 >> 15
    }

    /// Rounds down, so that the parts of a span never add up to more than the span.
    #[inline(always)]
    pub fn to_ns(self, ticks: u64) -> u64 {
        ((u128::from(ticks) * u128::from(self.0)) >> 32) as u64
    }

    /// [`Self::to_ns`], if that fits in 32 bits.
    #[inline(always)]
    pub fn to_short_ns(self, ticks: u64) -> Option<u32> {
        match ticks.overflowing_mul(self.0) {
            (scaled, false) => Some((scaled >> 32) as u32),
            (_, true) => None,
        }
    }

    /// Rounds up, for the same reason: this is time to take off a parent.
    #[inline(always)]
    pub fn to_ticks(self, ns: u64) -> u64 {
        if ns >> 31 == 0 { (ns << 32).div_ceil(self.0) } else { self.to_many_ticks(ns) }
    }

    #[cold]
    #[inline(never)]
    fn to_many_ticks(self, ns: u64) -> u64 {
        u64::try_from((u128::from(ns) << 32).div_ceil(self.0.into())).unwrap_or(u64::MAX)
    }
}

struct Machine;

impl Clocks for Machine {
    #[inline(always)]
    fn ticks(&self) -> u64 {
        os::cycle_counter()
    }

    fn monotonic_ns(&self) -> u64 {
        os::monotonic_ns()
    }

    fn since_boot_ns(&self) -> u64 {
        os::since_boot_ns()
    }
}

static COUNTER_IS_TRUSTED: AtomicBool = AtomicBool::new(false);
static CALIBRATION: Calibration<Machine> = Calibration::new(Machine);

/// Called once, before any context exists.
pub(crate) fn set_anchor() {
    CALIBRATION.start();
    // This reads a file, which takes long enough for a first, rough rate.
    COUNTER_IS_TRUSTED.store(os::cycle_counter_is_trustworthy(), Relaxed);
    CALIBRATION.check();
}

/// The counter's rate, for a caller that has just read it.
#[inline(always)]
pub(crate) fn counter_rate(now: u64) -> Rate {
    if scripted_ticks().is_some() { SCRIPTED_RATE } else { CALIBRATION.rate(now) }
}
