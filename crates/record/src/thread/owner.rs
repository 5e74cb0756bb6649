//! The word that says which thread owns a lane, and what that thread has to attend to.
//!
//! A thread's identity is a multiple of 8, which leaves three low bits for [`attention`]. The fast
//! path compares the whole word with the bare identity. That one comparison fails both for another
//! thread and whenever a bit is set.
//!
//! The unsafe code of `lane.rs` relies on this file: only one thread at a time may find itself the owner.

use crate::memory::sync::AtomicUsize;
use crate::memory::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// Any of these turns the fast path off.
pub mod attention {
    /// Another thread has ended one of the lane's spans.
    pub const HANDED_ENDS: usize = 1;
    /// The context has been reset.
    pub const RESET: usize = 2;
    /// Those two are requests, which stay set until an owner has taken them.
    pub(super) const REQUESTS: usize = HANDED_ENDS | RESET;
    /// The context has a mode set.
    pub const MODE: usize = 4;
    pub(super) const ALL: usize = REQUESTS | MODE;
}

/// What a lane is while no thread owns it. No thread's identity is this small.
#[derive(Clone, Copy)]
pub enum Unowned {
    Vacant = 0,
    /// A track that no thread is on.
    IdleTrack = 8,
    /// Its thread is on a track.
    Away = 16,
    /// An idle track that a fork keeps as it is. The forking thread has the lock of its totals.
    HeldTrack = 24,
}

#[derive(Default)]
pub struct Owner(AtomicUsize);

impl Owner {
    /// A thread's identity, or an [`Unowned`].
    #[inline(always)]
    pub fn thread(&self) -> usize {
        self.0.load(Acquire) & !attention::ALL
    }

    #[inline(always)]
    pub fn is_undisturbed(&self, thread: usize) -> bool {
        self.0.load(Relaxed) == thread
    }

    /// As [`Self::is_undisturbed`], whatever the context's mode.
    #[inline(always)]
    pub fn is_unasked(&self, thread: usize) -> bool {
        self.0.load(Relaxed) & !attention::MODE == thread
    }

    /// Makes `thread` the owner if the lane is in that state, and otherwise gives what [`Self::thread`] was.
    pub fn take(&self, thread: usize, from: Unowned) -> Result<(), usize> {
        let replace =
            |word| (word & !attention::ALL == from as usize).then_some(word & attention::ALL | thread);
        self.0.fetch_update(AcqRel, Relaxed, replace).map(drop).map_err(|word| word & !attention::ALL)
    }

    /// Releases all that the owner wrote to whichever thread takes the lane next.
    pub fn give_up(&self, to: Unowned) {
        self.0.fetch_xor(self.thread() ^ to as usize, Release);
    }

    /// Changes only [`attention`] bits, whatever it is given.
    pub fn set(&self, bit: usize, is_set: bool) {
        if is_set {
            self.0.fetch_or(bit & attention::ALL, Release);
        } else {
            self.0.fetch_and(!(bit & attention::ALL), Release);
        }
    }

    /// For the owner: the requests that have come since the last call.
    #[inline(always)]
    pub fn take_requests(&self) -> usize {
        if self.0.load(Relaxed) & attention::REQUESTS == 0 {
            return 0;
        }
        self.0.fetch_and(!attention::REQUESTS, Acquire) & attention::REQUESTS
    }
}
