//! Which thread has a lane, and what it has to attend to.
#![forbid(unsafe_code)]

use crate::sync::AtomicUsize;
use crate::sync::Ordering::{Acquire, Relaxed, Release};

/// Any of these turns the fast path off.
pub mod attention {
    /// Requests from other threads, which last until an owner has taken them.
    pub const HANDED_ENDS: usize = 1;
    pub const RESET: usize = 2;
    pub(crate) const REQUESTS: usize = HANDED_ENDS | RESET;
    /// The recorder has a mode set.
    pub const MODE: usize = 4;
    pub(crate) const ALL: usize = REQUESTS | MODE;
}

/// A thread's identity or 0, with the [`attention`] bits, so that one comparison tests them all.
#[derive(Default)]
pub struct Owner(AtomicUsize);

impl Owner {
    /// 0 if the lane is vacant.
    #[inline(always)]
    pub fn thread(&self) -> usize {
        self.0.load(Acquire) & !attention::ALL
    }

    #[inline(always)]
    pub fn is_undisturbed(&self, thread: usize) -> bool {
        self.0.load(Relaxed) == thread
    }

    /// For a vacant lane, which no other thread may be taking. `thread` must be a multiple of 8.
    pub fn take(&self, thread: usize) {
        self.0.fetch_or(thread, Relaxed);
    }

    pub fn give_up(&self) {
        self.0.fetch_and(attention::ALL, Release);
    }

    pub fn set(&self, bit: usize, is_set: bool) {
        if is_set {
            self.0.fetch_or(bit, Release);
        } else {
            self.0.fetch_and(!bit, Release);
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
