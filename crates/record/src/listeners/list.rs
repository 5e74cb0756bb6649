//! A linked list that threads walk without a lock, while others add to it and remove from it.
//!
//! Each walking thread has a [`Reader`], and each walk is a *visit*. A removal has two steps:
//!
//! 1. [`List::unlink`] takes the link out, so that no later visit finds it.
//! 2. [`Unlinked::free`] waits for the visits that are going on, which may be at that link, and drops it.
//!
//! A thread that is itself in a visit would wait for ever in step 2. It hands the link to
//! [`Reader::free`], which puts that step off until its visit has ended.
//!
//! The invariant: a link is only followed under the `changes` lock or during a visit.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::Duration;
use std::{iter, mem, thread};

use opmeter_sys::lock::Lock;

use super::epoch::Epoch;
use crate::memory::{Budget, GrowList};

struct Link<T> {
    item: T,
    /// Lets a visit that is under way skip the item, even if it comes by a link that was removed too.
    is_removed: AtomicBool,
    next: AtomicPtr<Link<T>>,
}

/// Its items are in the order they were added.
pub struct List<T> {
    first: AtomicPtr<Link<T>>,
    /// One for each reader.
    epochs: GrowList<Epoch>,
    changes: Lock<()>,
    /// As with an `Arc`, any thread may see an item, and any thread may drop it.
    _items: PhantomData<Arc<T>>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        let (first, epochs, changes) = Default::default();
        Self { first, epochs, changes, _items: PhantomData }
    }
}

impl<T> List<T> {
    /// # Safety
    /// The caller must hold `changes`, or be in a visit, for as long as it uses the links.
    unsafe fn links(&self) -> impl Iterator<Item = &Link<T>> {
        // SAFETY: a link is only freed once it is unlinked and every visit that saw it has ended.
        let follow = |pointer: &AtomicPtr<Link<T>>| unsafe { pointer.load(Acquire).as_ref() };
        iter::successors(follow(&self.first), move |link| follow(&link.next))
    }

    /// For the fork handlers.
    pub fn changes(&self) -> &Lock<()> {
        &self.changes
    }

    pub fn is_empty(&self) -> bool {
        self.first.load(Acquire).is_null()
    }

    pub fn push(&self, item: T) {
        let link = Box::new(Link { item, is_removed: AtomicBool::new(false), next: AtomicPtr::default() });
        let _changes = self.changes.lock();
        // SAFETY: `changes` is held.
        let end = unsafe { self.links() }.last().map_or(&self.first, |last| &last.next);
        end.store(Box::into_raw(link), Release);
    }

    /// Takes out the first item that `is_wanted` takes.
    pub fn unlink(&self, is_wanted: impl Fn(&T) -> bool) -> Option<Unlinked<'_, T>> {
        let _changes = self.changes.lock();
        let mut pointer = &self.first;
        // SAFETY: `changes` is held.
        for link in unsafe { self.links() } {
            if is_wanted(&link.item) {
                link.is_removed.store(true, Relaxed);
                return Some(Unlinked { list: self, link: pointer.swap(link.next.load(Acquire), Release) });
            }
            pointer = &link.next;
        }
        None
    }

    pub fn reader(&self, budget: &Budget) -> Option<Reader<'_, T>> {
        // Under the lock, a removal either finds this epoch or has unlinked before the first visit.
        let _changes = self.changes.lock();
        Some(Reader {
            list: self,
            epoch: self.epochs.push(Epoch::default(), budget)?,
            put_off: Cell::default(),
            has_put_off: Cell::new(false),
        })
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        let mut link = *self.first.get_mut();
        while !link.is_null() {
            // SAFETY: each link came from `Box::into_raw`, and no reader outlives the list.
            link = unsafe { Box::from_raw(link) }.next.into_inner();
        }
    }
}

/// An item that no new visit can find. Dropping this without [`Self::free`] leaks the item.
#[must_use]
pub struct Unlinked<'a, T> {
    list: &'a List<T>,
    link: *mut Link<T>,
}

impl<T> Unlinked<'_, T> {
    /// Waits for the visits that are going on, then drops the item.
    pub fn free(self) {
        for epoch in self.list.epochs.iter() {
            epoch.wait(|| thread::sleep(Duration::from_micros(20)));
        }
        // SAFETY: it came from `Box::into_raw`, it was unlinked once, and every visit that could have
        // seen it has ended.
        drop(unsafe { Box::from_raw(self.link) });
    }
}

/// One thread's way to walk a list. Its cell keeps it from being shared, so its epoch has one writer.
pub struct Reader<'a, T> {
    list: &'a List<T>,
    epoch: &'a Epoch,
    /// What to free when the visit that is going on has ended.
    put_off: Cell<Vec<Unlinked<'a, T>>>,
    has_put_off: Cell<bool>,
}

impl<'a, T> Reader<'a, T> {
    pub fn is_visiting(&self) -> bool {
        self.epoch.is_visiting()
    }

    /// Calls `each` with every item. It may visit again, or change the list.
    #[inline(always)]
    pub fn visit(&self, mut each: impl FnMut(&T)) {
        let outermost = self.epoch.begin();
        // SAFETY: this reader is in a visit: the one just begun, or one further up the stack.
        for link in unsafe { self.list.links() } {
            if !link.is_removed.load(Relaxed) {
                each(&link.item);
            }
        }
        if let Some(visit) = outermost {
            drop(visit);
            if self.has_put_off.get() {
                self.free_what_was_put_off();
            }
        }
    }

    #[cold]
    fn free_what_was_put_off(&self) {
        self.has_put_off.set(false);
        self.put_off.take().into_iter().for_each(Unlinked::free);
    }

    /// [`Unlinked::free`], now or else as soon as this reader's visit has ended.
    pub fn free(&self, unlinked: Unlinked<'a, T>) {
        if !self.is_visiting() {
            return unlinked.free();
        }
        let mut put_off = self.put_off.take();
        put_off.push(unlinked);
        self.put_off.set(put_off);
        self.has_put_off.set(true);
    }

    /// For a reader whose thread vanished in a fork, perhaps in the middle of changing its vector.
    pub fn abandon(&mut self) {
        self.epoch.abandon();
        mem::forget(self.put_off.take());
    }
}
