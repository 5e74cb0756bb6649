//! A C string for each thread.

use std::ffi::c_char;
use std::sync::atomic::{AtomicU64, Ordering};

/// Built on a pthread key rather than `thread_local!`, so that it works in a thread's exit
/// destructors and in `atexit` handlers, and is still freed.
pub struct ThreadMessage {
    /// The key plus one; 0 until the first message.
    key: AtomicU64,
}

impl Default for ThreadMessage {
    fn default() -> Self {
        Self::new()
    }
}

impl ThreadMessage {
    pub const fn new() -> Self {
        Self { key: AtomicU64::new(0) }
    }

    /// The calling thread's message, or an empty string. It lasts until the thread's next `set`.
    pub fn get(&self) -> *const c_char {
        let key = self.existing_key();
        // SAFETY: the key was created, and is never deleted.
        let message = key.map(|key| unsafe { libc::pthread_getspecific(key) });
        message.filter(|message| !message.is_null()).map_or(c"".as_ptr(), |message| message.cast())
    }

    pub fn set(&self, message: &str) {
        let Some(key) = self.key() else { return };
        // SAFETY: `strndup` reads at most the message's length. The key's values all come from it,
        // and each is freed once: here when it is replaced, or by the key's destructor.
        unsafe {
            let old = libc::pthread_getspecific(key);
            let new = libc::strndup(message.as_ptr().cast(), message.len()).cast();
            libc::free(if libc::pthread_setspecific(key, new) == 0 { old } else { new });
        }
    }

    fn key(&self) -> Option<libc::pthread_key_t> {
        if self.key.load(Ordering::Acquire) == 0 {
            let mut key = 0;
            // SAFETY: `key` is valid to write, and is deleted only if nobody else has seen it.
            unsafe {
                if libc::pthread_key_create(&mut key, Some(libc::free)) == 0
                    && self
                        .key
                        .compare_exchange(0, widened(key) + 1, Ordering::AcqRel, Ordering::Acquire)
                        .is_err()
                {
                    libc::pthread_key_delete(key);
                }
            }
        }
        self.existing_key()
    }

    fn existing_key(&self) -> Option<libc::pthread_key_t> {
        self.key.load(Ordering::Acquire).checked_sub(1).map(|key| key as _)
    }
}

/// A key's type differs between systems, and on Android it is negative.
#[allow(clippy::unnecessary_cast)]
fn widened(key: libc::pthread_key_t) -> u64 {
    u64::from(key as u32)
}
