//! Lets a thread that has unlinked something wait for another that may still be looking at it.
//!
//! The unsafe code of `list.rs` relies on this file: `wait` must outlast every visit that began before it.

use crate::memory::sync::AtomicU64;
use crate::memory::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// One reader's count. It goes up as a *visit* to the list begins and again as it ends, so it is odd
/// during a visit.
///
/// A visit and a wait both begin with a read-modify-write. So a visit either is seen by the waiter, or
/// sees all that the waiter did before. It has a cache line to itself, since every event changes it.
#[derive(Default)]
#[repr(align(64))]
pub struct Epoch(AtomicU64);

/// Ends when dropped, even by a panic, or a waiter would wait for ever.
pub struct Visit<'a>(&'a Epoch);

impl Epoch {
    /// For the reader.
    #[inline]
    pub fn is_visiting(&self) -> bool {
        self.0.load(Relaxed) % 2 == 1
    }

    /// For the reader. `None` if it is in a visit already.
    #[inline]
    pub fn begin(&self) -> Option<Visit<'_>> {
        if self.is_visiting() {
            return None;
        }
        self.0.fetch_add(1, AcqRel);
        Some(Visit(self))
    }

    /// Returns once the visit that is going on, if any, has ended.
    pub fn wait(&self, pause: impl Fn()) {
        let count = self.0.fetch_add(0, AcqRel);
        while count % 2 == 1 && self.0.load(Acquire) == count {
            pause();
        }
    }

    /// For a reader whose thread vanished in a fork.
    pub fn abandon(&self) {
        self.0.store(0, Relaxed);
    }
}

impl Drop for Visit<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.store(self.0.0.load(Relaxed) + 1, Release);
    }
}
