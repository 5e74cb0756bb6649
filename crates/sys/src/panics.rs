//! Keeps a panic of ours from reaching the host.
#![forbid(unsafe_code)]

use std::panic::{self, AssertUnwindSafe};

/// Runs work that has no status to return. A panic gives `T`'s default.
#[inline(always)]
pub fn contained<T: Default>(work: impl FnOnce() -> T) -> T {
    #[allow(clippy::manual_unwrap_or_default, reason = "a build for size leaves that as a call")]
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome,
        Err(_) => T::default(),
    }
}
