//! Measures the cycle counter against the system's monotonic clock.
//!
//! Nothing tells us the counter's rate. It is the ratio of how far the two clocks move in a *stretch*:
//! a time in which they run together. A suspend ends a stretch, because the monotonic clock stands
//! still while the counter may run on, stop or start again from a lower value. The longest stretch
//! gives the rate, and each stretch has its own offset, which places its events on the timeline.
//!
//! A *check* reads both clocks, and either improves the rate or begins a new stretch. Any thread may
//! make one, and none waits for another.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::Rate;

/// How long the clocks may go unchecked while there are folds, or events on the general path.
const CHECK_EVERY_NS: u64 = 50_000_000;
/// No suspend is this short, and no reading this far out.
const SHORTEST_SUSPEND_NS: u64 = 100_000;
/// How long to wait for a rate when no stretch gives one, and the precision that this reaches.
const PROBE_NS: u64 = 1_000_000;
const PROBE_PRECISION: u32 = 12;
/// The system steers its clock by up to one part in 2,000, so a stretch may differ by 2^-10 from the rate.
const STEERING_PRECISION: u32 = 10;
/// The first stretch and the latest ones.
const KEPT_STRETCHES: usize = 64;
const RATE_BITS: u32 = 58;

/// The machine's clocks, or a test's.
pub trait Clocks {
    fn ticks(&self) -> u64;
    fn monotonic_ns(&self) -> u64;
    fn since_boot_ns(&self) -> u64;
}

/// The clocks at one instant.
#[derive(Clone, Copy, Default)]
struct Reading {
    ticks: u64,
    ns: u64,
    /// How long the machine has been suspended since it booted.
    asleep_ns: u64,
    /// How far out `ticks` may be.
    error_ticks: u64,
}

impl Reading {
    /// The tightest of a few tries, in case of an interrupt.
    #[inline(never)]
    fn take(clocks: &impl Clocks) -> Self {
        let (mut best, mut least_ticks) = (Self::default(), u64::MAX);
        for _ in 0..4 {
            let (before, ns, after) = (clocks.ticks(), clocks.monotonic_ns(), clocks.ticks());
            let asleep_ns = clocks.since_boot_ns().wrapping_sub(ns);
            let taken_ticks = clocks.ticks().wrapping_sub(before);
            if taken_ticks <= least_ticks {
                least_ticks = taken_ticks;
                best = Self {
                    ticks: before.midpoint(after),
                    ns,
                    asleep_ns,
                    error_ticks: after.abs_diff(before) / 2,
                };
            }
        }
        best
    }

    /// The rate from here to `end`, unless the machine was suspended in between.
    fn measure_to(self, end: Self) -> Option<Measurement> {
        if end.asleep_ns.wrapping_sub(self.asleep_ns).cast_signed().unsigned_abs() > SHORTEST_SUSPEND_NS {
            return None;
        }
        let (ticks, ns) = (end.ticks.saturating_sub(self.ticks), end.ns.saturating_sub(self.ns));
        let rate = ((u128::from(ns) << 32) / u128::from(ticks.max(1))).clamp(1, (1 << RATE_BITS) - 1) as u64;
        let precision =
            (ticks / self.error_ticks.saturating_add(end.error_ticks).saturating_add(2)).max(1).ilog2();
        Some(Measurement(u64::from(precision) << RATE_BITS | rate))
    }

    /// The time at `ticks`, had the clocks run together between then and this reading.
    fn time_ns(self, ticks: u64, rate: Rate) -> u64 {
        let apart_ns = rate.to_ns(ticks.abs_diff(self.ticks));
        if ticks >= self.ticks { self.ns.saturating_add(apart_ns) } else { self.ns.saturating_sub(apart_ns) }
    }
}

/// A rate in the low bits. The high bits are its *precision*: it is right to one part in 2 to that power.
#[derive(Clone, Copy)]
struct Measurement(u64);

impl Measurement {
    #[inline(always)]
    fn rate(self) -> Rate {
        Rate(self.0 & ((1 << RATE_BITS) - 1))
    }

    fn precision(self) -> u32 {
        (self.0 >> RATE_BITS) as u32
    }

    fn agrees_with(self, other: Self) -> bool {
        let (ours, theirs) = (self.rate().0, other.rate().0);
        let precision = self.precision().min(other.precision()).min(STEERING_PRECISION);
        ours.abs_diff(theirs) <= ours.max(theirs) >> precision.saturating_sub(1)
    }

    /// A very rough rate agrees with any other, which proves nothing about a long stretch.
    fn vouches_for(self, other: Self) -> bool {
        self.agrees_with(other) && (self.precision() > 2 || other.precision() <= PROBE_PRECISION + 4)
    }
}

/// Written once, before it is published.
struct Stretch {
    start: [AtomicU64; 4],
    /// The suspend lay somewhere between two checks. These are the lowest tick that is taken to be
    /// after it, and the highest that can have been before it.
    first_ticks: AtomicU64,
    last_ticks_before: AtomicU64,
}

impl Stretch {
    fn start(&self) -> Reading {
        let [ticks, ns, asleep_ns, error_ticks] = self.start.each_ref().map(|word| word.load(Relaxed));
        Reading { ticks, ns, asleep_ns, error_ticks }
    }

    fn set_start(&self, Reading { ticks, ns, asleep_ns, error_ticks }: Reading) {
        for (word, value) in self.start.iter().zip([ticks, ns, asleep_ns, error_ticks]) {
            word.store(value, Relaxed);
        }
    }
}

#[repr(C, align(64))]
pub struct Calibration<C> {
    best: AtomicU64,
    checked_ticks: AtomicU64,
    checked_ns: AtomicU64,
    /// For how many ticks after a check the rate is good, and for how many [`Self::now`] makes no other.
    rate_lasts: AtomicU64,
    check_lasts: AtomicU64,
    /// The number of the latest stretch, and of the one that a thread has taken on to write.
    latest: AtomicUsize,
    claimed: AtomicUsize,
    stretches: [Stretch; KEPT_STRETCHES],
    clocks: C,
}

impl<C: Clocks> Calibration<C> {
    pub const fn new(clocks: C) -> Self {
        Self {
            best: AtomicU64::new(0),
            checked_ticks: AtomicU64::new(0),
            checked_ns: AtomicU64::new(0),
            rate_lasts: AtomicU64::new(0),
            check_lasts: AtomicU64::new(0),
            latest: AtomicUsize::new(0),
            claimed: AtomicUsize::new(0),
            stretches: [const {
                Stretch {
                    start: [const { AtomicU64::new(0) }; 4],
                    first_ticks: AtomicU64::new(0),
                    last_ticks_before: AtomicU64::new(0),
                }
            }; KEPT_STRETCHES],
            clocks,
        }
    }

    /// Begins the first stretch. There is a rate once [`Self::check`] has followed.
    pub fn start(&self) {
        let now = Reading::take(&self.clocks);
        self.stretches[0].set_start(now);
        self.checked_ticks.store(now.ticks, Relaxed);
        self.checked_ns.store(now.ns, Relaxed);
        self.best.store(Rate::NANOSECONDS.0, Relaxed);
    }

    /// Checked again whenever the stretch has doubled. A span in it is no longer than it is, so the
    /// span's error stays near that of one reading, and start-up never has to wait.
    #[inline(always)]
    pub fn rate(&self, now: u64) -> Rate {
        if self.is_over(&self.rate_lasts, now) {
            self.refresh_rate();
        }
        self.best().rate()
    }

    /// Reads the counter. After a pause it makes a check, which tells that a suspend was before this event.
    #[inline]
    pub fn now(&self) -> u64 {
        let now = self.clocks.ticks();
        if self.is_over(&self.check_lasts, now) { self.now_after_pause() } else { now }
    }

    /// A reading of the counter, as a time on the monotonic clock.
    pub fn time_ns(&self, ticks: u64, rate: Rate) -> u64 {
        let latest = self.latest.load(Acquire);
        let number = if latest == 0 { 0 } else { self.stretch_of(ticks, latest) };
        self.stretch(number).start().time_ns(ticks, rate)
    }

    /// After a reset, several stretches can hold one value. The latest is the likeliest.
    #[cold]
    fn stretch_of(&self, ticks: u64, latest: usize) -> usize {
        let mut last_ticks = self.clocks.ticks().saturating_add(self.check_lasts.load(Relaxed));
        for number in (1..=latest).rev().take(KEPT_STRETCHES - 1) {
            let stretch = self.stretch(number);
            if (stretch.first_ticks.load(Relaxed)..=last_ticks).contains(&ticks) {
                return number;
            }
            last_ticks = stretch.last_ticks_before.load(Relaxed);
        }
        0
    }

    fn stretch(&self, number: usize) -> &Stretch {
        &self.stretches[number.checked_sub(1).map_or(0, |later| 1 + later % (KEPT_STRETCHES - 1))]
    }

    #[inline(always)]
    fn best(&self) -> Measurement {
        Measurement(self.best.load(Relaxed))
    }

    /// Also true of a counter that has gone back.
    #[inline(always)]
    fn is_over(&self, lasts: &AtomicU64, now: u64) -> bool {
        now.wrapping_sub(self.checked_ticks.load(Relaxed)) >= lasts.load(Relaxed)
    }

    #[cold]
    #[inline(never)]
    fn now_after_pause(&self) -> u64 {
        self.check();
        self.clocks.ticks()
    }

    #[cold]
    #[inline(never)]
    fn refresh_rate(&self) {
        // The caller's reading may only have been older than the last check.
        if self.is_over(&self.rate_lasts, self.clocks.ticks()) && !self.check() {
            self.probe();
            self.check();
        }
    }

    /// Returns whether the rate is good for all that has been recorded. It is not if a suspend came
    /// before there was time to measure it.
    #[inline(never)]
    pub fn check(&self) -> bool {
        let latest = self.latest.load(Acquire);
        let (mut start, now) = (self.stretch(latest).start(), Reading::take(&self.clocks));
        let measured = start.measure_to(now).filter(|&measured| {
            // Either the counter jumped with no suspend, as when a process is moved to another machine,
            // or the rate that we have is wrong. Measuring it afresh tells which.
            self.best().vouches_for(measured) || {
                self.probe();
                measured.agrees_with(self.best())
            }
        });
        match measured {
            Some(measured) => self.improve(measured),
            None => {
                self.begin_stretch(latest + 1, now);
                start = now;
            }
        }
        let is_good = (latest == 0 && measured.is_some())
            || self.best().precision() >= PROBE_PRECISION
            || now.ns.saturating_sub(start.ns) >= PROBE_NS;
        let check_lasts = self.best().rate().to_ticks(CHECK_EVERY_NS);
        let rate_lasts = if is_good { now.ticks.saturating_sub(start.ticks).min(check_lasts) } else { 0 };
        self.check_lasts.store(check_lasts, Relaxed);
        self.rate_lasts.store(rate_lasts, Relaxed);
        self.checked_ticks.store(now.ticks, Relaxed);
        self.checked_ns.store(now.ns, Relaxed);
        is_good
    }

    fn improve(&self, measured: Measurement) {
        if measured.precision() > self.best().precision() {
            self.best.fetch_max(measured.0, Relaxed);
        }
    }

    /// Measures the rate by waiting, and drops the old one if they disagree.
    fn probe(&self) {
        let start = Reading::take(&self.clocks);
        // The count is for a clock that a test tool has frozen.
        (0..100_000).find(|_| self.clocks.monotonic_ns().wrapping_sub(start.ns) >= PROBE_NS);
        match start.measure_to(Reading::take(&self.clocks)) {
            Some(measured) if measured.agrees_with(self.best()) => self.improve(measured),
            Some(measured) => self.best.store(measured.0, Relaxed),
            None => {}
        }
    }

    fn begin_stretch(&self, number: usize, now: Reading) {
        let before = self.checked_ticks.load(Relaxed);
        // Twice the time awake since the last check, which leaves room for a rough rate.
        let awake_ns = now.ns.saturating_sub(self.checked_ns.load(Relaxed));
        let reach = self.best().rate().to_ticks(awake_ns).saturating_mul(2);
        if self.claimed.compare_exchange(number - 1, number, Relaxed, Relaxed).is_err() {
            return;
        }
        let earliest = now.ticks.saturating_sub(reach);
        let (first_ticks, last_ticks_before) = if now.ticks.saturating_sub(before) >= reach / 4 {
            // The counter went on, so each event goes with the nearer check, if that can have reached it.
            let first_ticks = before.midpoint(now.ticks).max(earliest);
            (first_ticks, first_ticks)
        } else {
            (earliest, before.saturating_add(reach))
        };
        let stretch = self.stretch(number);
        stretch.set_start(now);
        stretch.first_ticks.store(first_ticks, Relaxed);
        stretch.last_ticks_before.store(last_ticks_before, Relaxed);
        self.latest.store(number, Release);
    }
}
