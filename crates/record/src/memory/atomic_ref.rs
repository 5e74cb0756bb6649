//! A reference that threads can replace without a lock.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// An atomic `Option<&'r T>`. The marker makes `'r` invariant, as it is in a `Cell`.
pub struct AtomicRef<'r, T>(AtomicPtr<T>, PhantomData<fn(&'r T) -> &'r T>);

impl<'r, T: Sync> AtomicRef<'r, T> {
    pub const fn none() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'r T> {
        // SAFETY: the pointer is null or came from a `&'r T`, whose contents `set` released.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, target: &'r T) {
        self.0.store(ptr::from_ref(target).cast_mut(), Release);
    }
}
