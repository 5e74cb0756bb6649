//! A mutex that can be held across `fork`.
//!
//! A forked child has only the thread that forked, so a lock that another thread held would stay
//! locked for ever. The fork handlers therefore take every lock before the fork and release it after,
//! on both sides. They are separate functions, so the guard has to wait inside the lock between them.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::{PoisonError, TryLockError};

use crate::system::{Mutex, MutexGuard};

/// It never allocates, and has no table of waiters for a child to inherit.
/// Poisoning is ignored, since figures that are a little off beat a host that stops.
#[derive(Default)]
pub struct Lock<T> {
    held_for_fork: UnsafeCell<Option<MutexGuard<'static, ()>>>,
    mutex: Mutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: both cells are only touched by the thread that holds the mutex.
unsafe impl<T: Send> Sync for Lock<T> {}
// SAFETY: a guard is only stored between the fork handlers, during which the lock cannot move.
unsafe impl<T: Send> Send for Lock<T> {}

/// The value of a [`Lock`], which is unlocked when this is dropped.
pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    locked: MutexGuard<'a, ()>,
    /// A shared guard gives `&T`, so it may only be shared between threads if `T` may be.
    _value: std::marker::PhantomData<&'a mut T>,
}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { held_for_fork: UnsafeCell::new(None), mutex: Mutex::new(()), value: UnsafeCell::new(value) }
    }

    fn guard<'a>(&'a self, locked: MutexGuard<'a, ()>) -> Guard<'a, T> {
        Guard { lock: self, locked, _value: std::marker::PhantomData }
    }

    pub fn lock(&self) -> Guard<'_, T> {
        self.guard(self.mutex.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        match self.mutex.try_lock() {
            Ok(locked) => Some(self.guard(locked)),
            Err(TryLockError::Poisoned(poisoned)) => Some(self.guard(poisoned.into_inner())),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Gives back the guard that [`Guard::suspend`] put away.
    ///
    /// # Safety
    /// The calling thread must have suspended a guard of this lock, and not yet resumed it.
    pub unsafe fn resume(&self) -> Option<Guard<'_, T>> {
        // SAFETY: this thread holds the mutex, so the cell is its own.
        let locked = unsafe { (*self.held_for_fork.get()).take() }?;
        Some(self.guard(locked))
    }
}

impl<T> Guard<'_, T> {
    /// Keeps the lock locked until [`Lock::resume`].
    ///
    /// # Safety
    /// The same thread must call `resume` before the lock moves or is dropped.
    pub unsafe fn suspend(self) {
        // SAFETY: the caller takes the guard out again while the mutex is still in place.
        let locked =
            unsafe { std::mem::transmute::<MutexGuard<'_, ()>, MutexGuard<'static, ()>>(self.locked) };
        // SAFETY: this thread holds the mutex, so the cell is its own.
        unsafe { *self.lock.held_for_fork.get() = Some(locked) };
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the mutex is held for as long as the guard is borrowed.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the mutex is held, and this is the only borrow of its one guard.
        unsafe { &mut *self.lock.value.get() }
    }
}
