//! State that threads share, and caches that they keep for themselves.

use std::cell::UnsafeCell;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use opmeter_sys::lock::Lock;
use opmeter_sys::process::{Once, on_fork};

pub type Map<K, V> = hashbrown::HashMap<K, V, FixedState>;

pub const fn new_map<K, V>() -> Map<K, V> {
    Map::with_hasher(FixedState::with_seed(0))
}

/// One lock serves for all, so that a fork has only one to hold. No event that has been seen before takes it.
static LOCK: Lock<()> = Lock::new(());

pub struct Shared<T>(UnsafeCell<T>);

// SAFETY: the value is only reached while `LOCK` is held.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// `work` must not use another `Shared`, nor call `libopmeter` or the loader, which have locks of their own.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        static FORKS_ARE_WATCHED: Once = Once::new();
        FORKS_ARE_WATCHED.call(watch_forks);
        let _locked = LOCK.lock();
        // SAFETY: the lock is held until `work` returns.
        work(unsafe { &mut *self.0.get() })
    }
}

extern "C" fn watch_forks() {
    extern "C" fn before() {
        // SAFETY: the lock is static, and `after` runs on this thread on both sides of the fork.
        unsafe { LOCK.lock().suspend() };
    }
    extern "C" fn after() {
        // SAFETY: `before` suspended the guard on this thread.
        drop(unsafe { LOCK.resume() });
    }
    on_fork(before, after, after);
}

/// Stands for `value` within this process. Two values with one fingerprint are too unlikely to matter,
/// provided that they are of one type: a tuple can have that of a longer one which ends in 0.
pub fn fingerprint(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::with_seed(0).hash_one(value)
}

/// What a thread has worked out, by fingerprint. It starts again when it is full, so its size is bounded.
pub struct Cache<T>(Map<u64, T>);

impl<T> Cache<T> {
    const MOST: usize = 1 << 16;

    pub const fn new() -> Self {
        Self(new_map())
    }

    pub fn get(&self, key: u64) -> Option<&T> {
        self.0.get(&key)
    }

    pub fn get_or_make(&mut self, key: u64, make: impl FnOnce() -> T) -> &mut T {
        if self.0.len() >= Self::MOST {
            self.0.clear();
        }
        self.0.entry(key).or_insert_with(make)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_child_never_finds_a_value_locked_or_half_changed() {
        static PAIR: Shared<[u64; 2]> = Shared::new([0; 2]);
        static IS_OVER: AtomicBool = AtomicBool::new(false);
        let pause = || thread::sleep(Duration::from_micros(100));
        let change = move || {
            PAIR.with(|pair| {
                pair[0] += 1;
                pause();
                pair[1] += 1;
            });
            pause();
        };
        change();
        let changer = thread::spawn(move || {
            while !IS_OVER.load(Relaxed) {
                change();
            }
        });
        for _ in 0..100 {
            let mut status = -1;
            // SAFETY: the child only takes the lock and exits, and the alarm ends one that hangs.
            unsafe {
                match libc::fork() {
                    0 => {
                        libc::alarm(20);
                        libc::_exit(PAIR.with(|pair| pair[0] != pair[1]).into());
                    }
                    child => libc::waitpid(child, &mut status, 0),
                };
            }
            assert_eq!(status, 0);
        }
        IS_OVER.store(true, Relaxed);
        changer.join().unwrap();
    }
}
