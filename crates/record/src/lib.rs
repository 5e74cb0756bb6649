//! Recording: everything between a host's call and a [`Profile`].
//!
//! Each thread has a [`lane`]: a stack of open spans and a buffer of finished ones, which it folds
//! into statistics every few hundred events. [`fast`] handles the usual case; [`opening`] and
//! [`closing`] handle all the others. Locks nest in this order: the registry, a recorder's
//! `control`, admission to its lanes, a lane's totals, a lane's side, the catalog.

mod budget;
mod checkpoint;
mod clock;
mod describe;
mod identity;
mod listeners;
mod lock;
mod process;
mod snapshot;
mod span;
mod stats;
mod sync;
#[cfg(test)]
mod tests;
mod thread;

use std::any::Any;
use std::ffi::c_void;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

pub use checkpoint::Sink;
pub use clock::{Clock, HostClock};
pub use identity::names::Text;
pub use listeners::list::{Heard, Listener, SettingsReport};
pub use span::fast::Burst;
pub use stats::record::Details;
pub use stats::timeline::Keep;
pub use thread::lane::Lane;

use crate::budget::Budget;
use crate::identity::call_tree::{Catalog, Key, Registered};
use crate::lock::Lock;
use opmeter_model::{Error, Result};
use opmeter_model::{Kind, Loss, Profile, Stamp};

/// A token for an open span, or 0 for "not recorded".
pub type Span = u64;
/// A registered kind of event. Never 0.
pub type Id = u32;

/// What an event is about, as the host gave it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub name: Text<'a>,
    pub kind: u32,
    pub index: i64,
    pub graph: i64,
}

impl<'a> Subject<'a> {
    #[inline(always)]
    pub fn new(name: impl Into<Text<'a>>, kind: Kind, index: i64, graph: i64) -> Self {
        Self { name: name.into(), kind: kind as u32, index, graph }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub memory_budget: Option<usize>,
    /// Events per thread.
    pub timeline_capacity: Option<usize>,
    pub timeline: Keep,
    pub clock: Clock,
    pub start_stopped: bool,
    /// Gives each span the growth of the process's peak resident size as its memory figure.
    pub process_memory: bool,
    /// The function table that C callers find at the start of the context.
    pub api: *const c_void,
}

const DEFAULT_BUDGET: usize = 256 << 20;
/// Enough for one thread and a few dozen ops.
const SMALLEST_BUDGET: usize = 128 << 10;

/// Any bit of `Recorder::mode` turns the fast path off.
mod mode {
    pub const STOPPED: u32 = 1;
    pub const HAS_LISTENERS: u32 = 2;
    /// Another clock than the cycle counter, or memory sampling.
    pub const ALWAYS_GENERAL: u32 = 4;
}

/// What changes rarely, and never on the event path.
#[derive(Default)]
struct Control {
    /// What every snapshot starts from.
    described: Profile,
    /// The budget's charge for the results in `described`, which a reset frees.
    results_bytes: usize,
    checkpoint: Option<checkpoint::Checkpoint>,
    at_end: Option<Sink>,
    listeners_added: u64,
    is_in_forked_child: bool,
}

/// The state of one context.
#[repr(C)]
pub struct Recorder {
    // These three are `opmeter_context_prefix`, and can never change.
    enabled: AtomicU32,
    reserved: u32,
    api: *const c_void,

    mode: AtomicU32,
    lanes: thread::table::Lanes,
    options: Options,
    /// False for the scratch recorder that measures our own cost.
    is_registered: bool,
    origin_unix_ns: u64,
    listeners: listeners::list::Listeners,
    checkpoint_due_ns: AtomicU64,
    budget: Budget,
    losses: [AtomicU64; Loss::ALL.len()],
    catalog: Lock<Catalog>,
    control: Lock<Control>,
    attachment: OnceLock<Box<dyn Any + Send + Sync>>,
    /// Lanes and the registry point here.
    _pinned: PhantomPinned,
}

// SAFETY: `api` points to a constant table. The rest is immutable, atomic or locked, or belongs to
// the one thread that owns a lane.
unsafe impl Send for Recorder {}
// SAFETY: as above.
unsafe impl Sync for Recorder {}

impl Recorder {
    pub fn new(options: Options) -> Result<Pin<Box<Self>>> {
        process::set_up()?;
        let recorder = Self::build(options, true)?;
        process::add(&recorder);
        Ok(recorder)
    }

    fn build(mut options: Options, is_registered: bool) -> Result<Pin<Box<Self>>> {
        let limit = options.memory_budget.unwrap_or(DEFAULT_BUDGET);
        if limit < SMALLEST_BUDGET {
            return Err(Error::InvalidArgument(format!(
                "a memory budget of {limit} bytes is too small; the least is {SMALLEST_BUDGET}"
            )));
        }
        let events = options.timeline_capacity.filter(|_| options.timeline != Keep::Nothing).unwrap_or(0);
        if events > limit / 2 / size_of::<stats::timeline::Kept>() {
            return Err(Error::InvalidArgument(format!(
                "a timeline of {events} events takes over half of the memory budget of {limit} bytes"
            )));
        }
        options.clock = options.clock.or_fallback();
        let is_plain = matches!(options.clock, Clock::Counter) && !options.process_memory;
        let budget = Budget::new(limit);
        let catalog = Catalog::new(&budget).ok_or_else(|| Error::Limit("no memory for a context".into()))?;
        let recorder = Box::pin(Self {
            enabled: AtomicU32::new(0),
            reserved: 0,
            api: options.api,
            mode: AtomicU32::new(if is_plain { 0 } else { mode::ALWAYS_GENERAL }),
            lanes: thread::table::Lanes::new(),
            options,
            is_registered,
            origin_unix_ns: match options.clock {
                Clock::Host(_) => 0,
                _ => opmeter_sys::clock::unix_ns().saturating_sub(opmeter_sys::clock::monotonic_ns()),
            },
            listeners: listeners::list::Listeners::default(),
            checkpoint_due_ns: AtomicU64::new(checkpoint::NEVER),
            budget,
            losses: Default::default(),
            catalog: Lock::new(catalog),
            control: Lock::new(Control::default()),
            attachment: OnceLock::new(),
            _pinned: PhantomPinned,
        });
        recorder.set_enabled(!options.start_stopped);
        Ok(recorder)
    }

    #[inline(always)]
    pub fn is_enabled(&self) -> bool {
        self.mode.load(Relaxed) & mode::STOPPED == 0
    }

    /// Spans that are open when recording stops are still recorded when they end.
    pub fn set_enabled(&self, enabled: bool) {
        let control = self.control.lock();
        self.enabled.store(enabled.into(), Relaxed);
        self.set_mode(mode::STOPPED, !enabled, &control);
    }

    fn set_mode(&self, bit: u32, is_set: bool, _locked: &Control) {
        let old = self.mode.load(Relaxed);
        let new = if is_set { old | bit } else { old & !bit };
        self.mode.store(new, Relaxed);
        if (old == 0) != (new == 0) {
            self.lanes.tell_of_mode(new != 0);
        }
    }

    /// Forgets what was measured. Names, ids, descriptions, settings and listeners stay.
    pub fn reset(&self) {
        let mut control = self.control.lock();
        for lane in self.lanes.all() {
            lane.reset(&mut lane.totals.lock());
        }
        self.reset_shared(&mut control);
    }

    fn reset_shared(&self, control: &mut Control) {
        self.losses.iter().for_each(|count| count.store(0, Relaxed));
        self.budget.refund(std::mem::take(&mut control.results_bytes));
        let Profile { graphs, peaks, labels, .. } = std::mem::take(&mut control.described);
        control.described = Profile { graphs, peaks, labels, ..Profile::default() };
    }

    fn over_budget(&self) -> Error {
        Error::Limit(format!("the context has used up its memory budget of {} bytes", self.budget.limit()))
    }

    /// The same key always gives the same id.
    pub fn register(&self, subject: Subject) -> Result<Id> {
        let kind = event_kind(subject.kind)
            .ok_or_else(|| Error::InvalidArgument(format!("{} is not a kind of event", subject.kind)))?;
        let Key { name, index, graph, .. } =
            Key::new(subject.name.bytes(), kind, subject.index, subject.graph);
        let catalog = &mut *self.catalog.lock();
        let known = |name| catalog.registered.find(&Registered { name, kind, index, graph });
        let number = catalog.names.find(name).and_then(known).or_else(|| {
            self.budget.has_room_for_rows().then_some(())?;
            let name = catalog.names.intern(name, &self.budget)?;
            catalog.registered.intern(Registered { name, kind, index, graph }, &self.budget)
        });
        number.and_then(|number| number.checked_add(1)).ok_or_else(|| self.over_budget())
    }

    /// The present, for a sample that goes in through [`Self::describe`].
    pub fn stamp(&self) -> Stamp {
        let clock = &self.options.clock;
        let now = clock.now();
        Stamp {
            time_ns: self.origin_unix_ns.saturating_add(clock.time_ns(now, clock.rate_at(now))),
            sequence: 0,
        }
    }

    #[cold]
    pub fn count(&self, cause: Loss) {
        self.losses[cause as usize].fetch_add(1, Relaxed);
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        process::remove(self);
        self.finish();
    }
}

/// The kinds that the event calls take: upstream's, not those of passes and runs.
fn event_kind(bits: u32) -> Option<Kind> {
    Kind::from_bits(bits).filter(|&kind| kind < Kind::Pass)
}
