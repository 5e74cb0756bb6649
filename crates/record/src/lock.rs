//! A mutex that can be held across `fork`.

use std::cell::UnsafeCell;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

/// A bare futex: it never allocates, and has no table of waiters for a child to inherit.
/// Poisoning is ignored, since figures that are a little off beat a host that stops.
pub struct Lock<T: 'static> {
    held_for_fork: UnsafeCell<Option<MutexGuard<'static, T>>>,
    mutex: Mutex<T>,
}

// SAFETY: `held_for_fork` is only touched by the thread that holds the mutex.
unsafe impl<T: Send> Sync for Lock<T> {}
// SAFETY: a guard is only stored between the fork handlers, during which the lock cannot move.
unsafe impl<T: Send> Send for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { held_for_fork: UnsafeCell::new(None), mutex: Mutex::new(value) }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.mutex.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Keeps a guard of this lock until [`Self::resume`].
    ///
    /// # Safety
    /// The same thread must call `resume` before the lock moves or is dropped.
    pub unsafe fn suspend(&self, guard: MutexGuard<'_, T>) {
        // SAFETY: the guard shows that the cell is ours, and the caller bounds its lifetime.
        unsafe {
            *self.held_for_fork.get() =
                Some(std::mem::transmute::<MutexGuard<'_, T>, MutexGuard<'static, T>>(guard));
        }
    }

    /// # Safety
    /// The calling thread must have called [`Self::suspend`].
    pub unsafe fn resume(&self) -> Option<MutexGuard<'_, T>> {
        // SAFETY: this thread holds the mutex, so the cell is its own.
        unsafe { (*self.held_for_fork.get()).take() }
    }
}
