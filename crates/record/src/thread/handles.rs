//! The handle that a span's first listener gave, kept without a lock until the span ends on any thread.
//!
//! There is one place for each of the first few depths of the stack. A handle whose place is taken, and
//! those of further listeners, are memos in the mailbox.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Memo, Span};

#[derive(Default)]
struct Place {
    /// 0 while it is free.
    token: AtomicU64,
    listener: AtomicU64,
    value: AtomicU64,
}

impl Place {
    #[inline(always)]
    fn read(&self, token: Span) -> Option<Memo> {
        (self.token.load(Acquire) == token).then(|| Memo {
            token,
            listener: self.listener.load(Relaxed),
            value: self.value.load(Relaxed),
        })
    }
}

#[derive(Default)]
pub struct Handles([Place; 8]);

impl Handles {
    /// For the lane's owner. Says whether there was a place.
    #[inline(always)]
    pub fn keep(&self, depth: usize, Memo { token, listener, value }: Memo) -> bool {
        let Some(place) = self.0.get(depth).filter(|place| place.token.load(Acquire) == 0) else {
            return false;
        };
        place.listener.store(listener, Relaxed);
        place.value.store(value, Relaxed);
        place.token.store(token, Release);
        true
    }

    /// Only the one thread that ends a span may ask.
    #[inline(always)]
    pub fn take(&self, token: Span) -> Option<Memo> {
        let (place, memo) = self.0.iter().find_map(|place| Some((place, place.read(token)?)))?;
        place.token.store(0, Release);
        Some(memo)
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|place| place.token.store(0, Relaxed));
    }
}
