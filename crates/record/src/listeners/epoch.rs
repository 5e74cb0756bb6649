//! Lets a thread that has unlinked something wait for another that may still be looking at it.
//!
//! The unsafe code of `list.rs` relies on this file: `wait` must outlast every visit that began before it.

use crate::memory::sync::AtomicU64;
use crate::memory::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// One reader's counts of the *visits* to the list that it has begun, and of those that it has ended.
///
/// A visit and a wait both begin with a read-modify-write. So a visit either is seen by the waiter, or
/// sees all that the waiter did before. It has a cache line to itself, since every event changes it.
#[derive(Default)]
#[repr(align(64))]
pub struct Epoch {
    begun: AtomicU64,
    ended: AtomicU64,
}

/// Ends when dropped, even by a panic, or a waiter would wait for ever.
pub struct Visit<'a>(&'a Epoch);

impl Epoch {
    /// For the reader.
    #[inline]
    pub fn is_visiting(&self) -> bool {
        self.begun.load(Relaxed) != self.ended.load(Relaxed)
    }

    /// For the reader. `None` if it is in a visit already.
    #[inline]
    pub fn begin(&self) -> Option<Visit<'_>> {
        if self.is_visiting() {
            return None;
        }
        self.begun.fetch_add(1, AcqRel);
        Some(Visit(self))
    }

    /// Returns once the visit that is going on, if any, has ended.
    pub fn wait(&self, pause: impl Fn()) {
        let begun = self.begun.fetch_add(0, AcqRel);
        while self.ended.load(Acquire) < begun {
            pause();
        }
    }

    /// For a reader whose thread vanished in a fork.
    pub fn abandon(&self) {
        self.ended.store(self.begun.load(Relaxed), Relaxed);
    }
}

impl Drop for Visit<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.ended.store(self.0.ended.load(Relaxed) + 1, Release);
    }
}
