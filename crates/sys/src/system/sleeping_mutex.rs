//! A mutex that is only a flag, for macOS.
//!
//! There the standard library's allocates when it is first locked, and the system's own remember their
//! owner or their waiters, which a forked child does not have.
#![forbid(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{LockResult, TryLockError, TryLockResult};
use std::time::Duration;

#[derive(Default)]
pub struct Mutex<T>(AtomicBool, T);

pub struct MutexGuard<'a, T>(&'a Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(AtomicBool::new(false), value)
    }

    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        if self.0.swap(true, Acquire) { Err(TryLockError::WouldBlock) } else { Ok(MutexGuard(self)) }
    }

    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        let mut tries = 0;
        loop {
            if let Ok(guard) = self.try_lock() {
                return Ok(guard);
            }
            tries += 1;
            // Only sleep lets an owner of lower priority run.
            if tries < 64 { std::thread::yield_now() } else { std::thread::sleep(Duration::from_micros(50)) }
        }
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        self.0.0.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::Relaxed;

    #[test]
    fn one_thread_at_a_time_holds_it() {
        let (mutex, count) = (super::Mutex::new(()), AtomicU32::new(0));
        let add_slowly = || {
            let _held = mutex.lock();
            assert!(mutex.try_lock().is_err());
            let seen = count.load(Relaxed);
            std::thread::yield_now();
            count.store(seen + 1, Relaxed);
        };
        std::thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(|| (0..50).for_each(|_| add_slowly()))))
        });
        assert_eq!(count.into_inner(), 200);
    }
}
