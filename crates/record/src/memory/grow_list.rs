//! A list that only grows, so that any thread can walk it or add to it without a lock.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::{iter, ptr};

use super::Budget;

struct Link<T> {
    item: T,
    older: *mut Link<T>,
}

/// Its items never move, and are only dropped with the list.
pub struct GrowList<T> {
    newest: AtomicPtr<Link<T>>,
    /// As with an `Arc`, any thread may see an item, and any thread may drop it.
    _items: PhantomData<Arc<T>>,
}

impl<T> Default for GrowList<T> {
    fn default() -> Self {
        Self { newest: AtomicPtr::default(), _items: PhantomData }
    }
}

impl<T> GrowList<T> {
    pub fn push(&self, item: T, budget: &Budget) -> Option<&T> {
        let link = Box::into_raw(budget.boxed(Link { item, older: ptr::null_mut() })?).cast::<Link<T>>();
        _ = self.newest.fetch_update(AcqRel, Acquire, |older| {
            // SAFETY: no other thread can see the link until this update succeeds.
            unsafe { (*link).older = older };
            Some(link)
        });
        // SAFETY: the link is now in the list, and lasts as long as it does.
        Some(unsafe { &(*link).item })
    }

    /// Newest first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        // SAFETY: a pointer in the list is null or a published link, which never changes again.
        let follow = |link: *mut Link<T>| unsafe { link.as_ref() };
        iter::successors(follow(self.newest.load(Acquire)), move |link| follow(link.older))
            .map(|link| &link.item)
    }
}

impl<T> Drop for GrowList<T> {
    fn drop(&mut self) {
        let mut link = *self.newest.get_mut();
        while !link.is_null() {
            // SAFETY: each link came from a box of one link, and is in the list once.
            link = unsafe { Box::from_raw(link) }.older;
        }
    }
}
