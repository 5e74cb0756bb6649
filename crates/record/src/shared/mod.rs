//! The part of a context that belongs to no thread. Every field is constant, atomic or locked.

mod amendments;
mod describe;
mod options;
mod published;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use opmeter_model::{Error, Loss, Profile, Result, Stamp};
use opmeter_sys::clock::{monotonic_ns, unix_ns};
use opmeter_sys::lock::Lock;

pub use self::amendments::Amendments;
pub use self::options::Options;
pub use self::published::Described;
use self::published::{Change, Published};
use crate::clock::Clock;
use crate::listeners::{List, Subscription};
use crate::mapped::{LiveFile, header};
use crate::memory::{Arena, Budget, GrowList};

/// The bits of a context's mode. Any of them turns the fast path off.
pub mod mode {
    pub const STOPPED: u32 = 1;
    pub const HAS_LISTENERS: u32 = 2;
    /// The clock is the host's, or memory is sampled.
    pub const ALWAYS_GENERAL: u32 = 4;
    /// In a forked child, which only makes a live file of its own if it records something.
    pub const NEEDS_LIVE_FILE: u32 = 8;
    pub const SYSTEM_CLOCK: u32 = 16;
}

/// The rest of an overhead budget is for what adapters have the host do, such as its own timers.
const SHARE_FOR_SAMPLING: f64 = 0.75;

/// An overhead budget, as the sampling of runs needs it.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// Of the runs' time.
    pub share: f64,
    /// With warm caches.
    pub event_ns: f64,
}

/// Takes a snapshot away, or the reason why there is none. Recording knows nothing of formats or files.
pub type Sink = Arc<dyn Fn(Result<Profile>) -> Result<()> + Send + Sync>;

/// The time at which a checkpoint is due, while there is none to write or one is being written.
pub const NEVER: u64 = u64::MAX;

#[derive(Clone)]
pub struct Checkpoint {
    pub interval_ns: u64,
    pub sink: Sink,
}

/// What changes rarely, and never on the event path.
#[derive(Default)]
pub struct Control {
    /// What every snapshot starts from: descriptions, and results that did not come as events.
    pub described: Profile,
    amendments: Amendments,
    /// What the budget was charged for the results in `described`, which a reset frees.
    results_bytes: usize,
    pub checkpoint: Option<Checkpoint>,
    /// Gets one snapshot as the context or the process ends.
    pub at_end: Option<Sink>,
    pub listeners_added: u64,
    pub is_in_forked_child: bool,
    published: Option<Published>,
}

/// A [`Recorder`](crate::Recorder) dereferences to this, for the calls that concern no thread.
pub struct Shared {
    /// Only changed under `control`.
    pub(crate) mode: AtomicU32,
    pub(crate) options: Options,
    /// The Unix time at which the clock read 0.
    pub(crate) origin_unix_ns: u64,
    pub(crate) listeners: List<Subscription>,
    pub(crate) checkpoint_due_ns: AtomicU64,
    pub(crate) budget: Budget,
    losses: [AtomicU64; Loss::ALL.len()],
    pub(crate) control: Lock<Control>,
    /// One object of each type that an adapter has asked for.
    pub(crate) adapters: GrowList<Box<dyn Any + Send + Sync>>,
    /// Gives the cost of one event in picoseconds. It records events itself, so it comes from above.
    pub(crate) event_cost_ps: fn(Clock) -> Option<u64>,
    pub(crate) allowance: Option<Allowance>,
    /// Whether the host has ever asked if a run is sampled.
    pub(crate) host_knows_of_sampling: AtomicBool,
    hosts_overhead_ns: AtomicU64,
    pub(crate) live: Option<Arc<LiveFile>>,
    pub(crate) arena: Arena,
}

impl Shared {
    pub(crate) fn new(
        mut options: Options,
        live: Option<Arc<LiveFile>>,
        event_cost_ps: fn(Clock) -> Option<u64>,
    ) -> Result<Self> {
        let budget = Budget::new(options.checked_budget()?);
        options.clock = options.clock.or_fallback();
        let mode = match options.clock {
            Clock::Counter if !options.process_memory => 0,
            Clock::System if !options.process_memory => mode::SYSTEM_CLOCK,
            _ => mode::ALWAYS_GENERAL,
        };
        let percent = options.overhead_percent.map(Options::check_overhead).transpose()?;
        let allowance = percent.filter(|&percent| percent < 100.0).map(|percent| {
            // A host's clock cannot be timed, and most likely reads the system's.
            let event_ps = event_cost_ps(options.clock).or_else(|| event_cost_ps(Clock::System));
            Allowance {
                share: SHARE_FOR_SAMPLING * percent / 100.0,
                event_ns: event_ps.unwrap_or(0).max(1) as f64 / 1000.0,
            }
        });
        Ok(Self {
            mode: AtomicU32::new(mode),
            options,
            origin_unix_ns: match options.clock {
                Clock::Host(_) => 0,
                Clock::Counter | Clock::System => unix_ns().saturating_sub(monotonic_ns()),
            },
            listeners: List::default(),
            checkpoint_due_ns: AtomicU64::new(NEVER),
            budget,
            losses: Default::default(),
            control: Lock::default(),
            adapters: GrowList::default(),
            event_cost_ps,
            allowance,
            host_knows_of_sampling: AtomicBool::new(false),
            hosts_overhead_ns: AtomicU64::new(0),
            live,
            arena: Arena::default(),
        })
    }

    #[inline(always)]
    pub fn is_enabled(&self) -> bool {
        self.mode.load(Relaxed) & mode::STOPPED == 0
    }

    #[inline]
    pub(crate) fn has_listeners(&self) -> bool {
        self.mode.load(Relaxed) & mode::HAS_LISTENERS != 0
    }

    #[inline(always)]
    pub(crate) fn mode(&self) -> u32 {
        self.mode.load(Relaxed)
    }

    #[inline]
    pub(crate) fn has_mode(&self, bit: u32) -> bool {
        self.mode.load(Relaxed) & bit != 0
    }

    /// The part of the runs' time that an adapter may have its host spend on timers of its own. `None`
    /// if there is no overhead budget.
    pub fn share_for_hosts_timers(&self) -> Option<f64> {
        Some(self.allowance?.share / SHARE_FOR_SAMPLING * (1.0 - SHARE_FOR_SAMPLING))
    }

    /// Adds to the estimate of the overhead some time that an adapter has made its host spend.
    pub fn add_overhead(&self, ns: u64) {
        self.add_to(&self.hosts_overhead_ns, header::HOSTS_OVERHEAD_NS, ns);
    }

    pub(crate) fn hosts_overhead_ns(&self) -> u64 {
        self.hosts_overhead_ns.load(Relaxed)
    }

    /// Adds to a counter, and to its twin in the live file's header.
    fn add_to(&self, counter: &AtomicU64, twin: usize, amount: u64) {
        counter.fetch_add(amount, Relaxed);
        if let Some(live) = &self.live {
            live.header()[twin].fetch_add(amount, Relaxed);
        }
    }

    /// Counts one misuse or loss, for reports to show.
    #[cold]
    pub fn count(&self, cause: Loss) {
        self.add_to(&self.losses[cause as usize], header::LOSSES + cause as usize, 1);
    }

    pub(crate) fn losses(&self) -> impl Iterator<Item = (Loss, u64)> {
        Loss::ALL.iter().copied().zip(&self.losses).map(|(cause, count)| (cause, count.load(Relaxed)))
    }

    /// The present, for a result that goes in through [`Self::add_results`].
    pub fn stamp(&self) -> Stamp {
        let clock = &self.options.clock;
        let now = clock.now();
        Stamp {
            time_ns: self.origin_unix_ns.saturating_add(clock.time_ns(now, clock.rate_at(now))),
            sequence: 0,
        }
    }

    /// Forgets the losses and the results, and keeps the descriptions.
    pub(crate) fn forget_measurements(&self, control: &mut Control) {
        let twins = self.live.iter().map(|live| live.header());
        let twins =
            twins.flat_map(|words| words[header::LOSSES..].iter().chain([&words[header::HOSTS_OVERHEAD_NS]]));
        self.losses
            .iter()
            .chain([&self.hosts_overhead_ns])
            .chain(twins)
            .for_each(|count| count.store(0, Relaxed));
        self.budget.refund(std::mem::take(&mut control.results_bytes));
        let Profile { graphs, peaks, labels, .. } = std::mem::take(&mut control.described);
        control.described = Profile { graphs, peaks, labels, ..Profile::default() };
        control.publish(Change::AllButGraphs);
    }

    pub(crate) fn over_budget(&self) -> Error {
        Error::Limit(format!("the context has used up its memory budget of {} bytes", self.budget.limit()))
    }
}
