//! Switching the profiler on in a program's own run options, which cannot be copied.
//!
//! A run reads its options without a lock, so they are only changed while no run is using them.

use super::HOST;
use super::api::{Table, call, slot};
use crate::shared::{Map, Shared, new_map};
use crate::{Opaque, session};

#[derive(Default)]
struct Use {
    runs: usize,
    is_on: bool,
    /// Runs have overlapped, so the profiler is on in every later one, in case a sampled run joins it.
    is_shared: bool,
    /// The program has switched the profiler on itself.
    is_programs: bool,
}

static USES: Shared<Map<usize, Use>> = Shared::new(new_map());

/// # Safety
/// `options` must be alive, and no run may be using them.
pub unsafe fn switch(api: Table, options: Opaque, is_on: bool) {
    // The profiler writes its file in silence, or here fails to.
    let (slot, prefix) =
        (if is_on { slot::ENABLE_RUN_PROFILING } else { slot::DISABLE_RUN_PROFILING }, c"/dev/null/x");
    // SAFETY: the caller's contract. Only a runtime with these two has our provider.
    drop(api.check(unsafe { call!(api, slot, options, prefix.as_ptr()) }));
}

/// # Safety
/// `options` must stay alive until [`give_back`].
pub unsafe fn borrow(api: Table, options: Opaque, needs_profiler: bool) {
    let is_missing = USES.with(|uses| {
        let usage = uses.entry(options.addr()).or_default();
        usage.is_shared |= usage.runs > 0;
        if usage.runs == 0
            && !usage.is_programs
            && (needs_profiler || (usage.is_shared && session::is_recording()))
        {
            // SAFETY: no run is using them, and the lock keeps any from beginning.
            unsafe { switch(api, options, true) };
            usage.is_on = true;
        }
        usage.runs += 1;
        needs_profiler && !usage.is_on && !usage.is_programs
    });
    if is_missing {
        session::warn(
            HOST,
            "some sampled runs lack their nodes, since other runs were using the same RunOptions.",
        );
    }
}

/// # Safety
/// `options` must have been borrowed.
pub unsafe fn give_back(api: Table, options: Opaque) {
    USES.with(|uses| {
        let Some(usage) = uses.get_mut(&options.addr()) else { return };
        usage.runs -= 1;
        if usage.runs == 0 && std::mem::take(&mut usage.is_on) {
            // SAFETY: no run is using them, and the lock keeps any from beginning.
            unsafe { switch(api, options, false) };
        }
        if usage.runs == 0 && !usage.is_shared && !usage.is_programs {
            uses.remove(&options.addr());
        }
    });
}

pub fn note_programs_choice(options: Opaque, is_on: bool) {
    USES.with(|uses| uses.entry(options.addr()).or_default().is_programs = is_on);
}

pub fn forget(options: Opaque) {
    USES.with(|uses| uses.remove(&options.addr()));
}
