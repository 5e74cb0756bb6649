//! An allocator for the command, which ends it with a message and a status where Rust would abort.
//!
//! The library must never end its host, so it asks `headroom` instead.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;

pub struct LastWords {
    /// For standard error.
    pub message: &'static str,
    pub status: u8,
}

static LAST_WORDS: OnceLock<&LastWords> = OnceLock::new();

/// From here on, a failed allocation ends a process whose allocator is [`Exiting`]. Until then it is
/// reported to its caller, which may be able to go on without it.
pub fn exit_when_full(last_words: &'static LastWords) {
    _ = LAST_WORDS.set(last_words);
}

pub struct Exiting;

#[inline]
fn or_exit(block: *mut u8) -> *mut u8 {
    if let Some(LastWords { message, status }) = block.is_null().then(|| LAST_WORDS.get()).flatten() {
        crate::system::exit_at_once(message, *status);
    }
    block
}

// SAFETY: each call goes unchanged to the system's allocator, and gives its result or does not return.
unsafe impl GlobalAlloc for Exiting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is that of the system's allocator.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as for `alloc`, and the block came from the system's allocator.
        or_exit(unsafe { System.realloc(block, layout, new_size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as for `realloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
