//! A context: what its threads share, and a lane for each of them.
//!
//! # The lifetime `'r`
//!
//! A context refers to its own parts: a lane to the context, a frame to a cache entry, an entry to a
//! name. All of those are ordinary references with the lifetime `'r`, "as long as this context".
//!
//! Rust cannot name that lifetime from outside, so a context is stored as a [`SealedContext`], and
//! used through [`SealedContext::enter`]. The closure given to it must work for any `'r`. So it can
//! neither keep a reference for later, nor store in the context one that comes from anywhere else,
//! such as another context or the host's stack.
//!
//! The compiler does not check the order of drops, so two things see to it. The lanes go first, while
//! all that they point to in the arena is whole. And a lane, which points back to the context, may have
//! no `Drop`. A new part that keeps a `&'r Context` or a `&'r Lane` needs the same guard as `lane.rs` has.
#![allow(unsafe_code)]

use std::marker::PhantomPinned;
use std::ops::Deref;
use std::pin::Pin;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use opmeter_model::{Error, Loss, Result};
use opmeter_sys::lock::Lock;
use opmeter_sys::thread::ExitHook;

use super::table::Lanes;
use super::{Current, Lane};
use crate::identity::Catalog;
use crate::mapped::{Log, header};
use crate::shared::{Control, Shared};

/// The fields are dropped in this order, so the arena, which is in `shared`, goes last.
#[repr(C)]
pub struct Context<'r> {
    pub lanes: Lanes<'r>,
    pub catalog: Lock<Catalog<'r>>,
    /// Armed on each thread that gets a lane, so that it gives the lane up as it exits.
    pub(super) thread_exit: Option<ExitHook>,
    shared: Shared,
}

impl Deref for Context<'_> {
    type Target = Shared;

    #[inline(always)]
    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl<'r> Context<'r> {
    /// The calling thread's lane. Without the memory for one, the caller's event is counted as lost.
    #[inline]
    pub fn current(&'r self) -> Option<Current<'r>> {
        let lane = self.lanes.find().or_else(|| self.lanes.admit(self));
        if lane.is_none() {
            self.count(Loss::OutOfMemory);
        }
        lane
    }

    /// Changes one of the [`mode`](crate::shared::mode) bits, and turns the fast path on or off to match.
    pub fn set_mode(&self, bit: u32, is_set: bool, _locked: &Control) {
        let old = self.mode.load(Relaxed);
        let new = if is_set { old | bit } else { old & !bit };
        self.mode.store(new, Relaxed);
        if (old == 0) != (new == 0) {
            self.lanes.tell_of_mode(new != 0);
        }
    }
}

/// A context at rest. Its `'static` is a placeholder, which nothing outside this file ever sees.
#[repr(transparent)]
pub struct SealedContext(Context<'static>, PhantomPinned);

impl SealedContext {
    pub fn new(shared: Shared, thread_exit: Option<ExitHook>) -> Result<Self> {
        let log = |position| shared.live.as_ref().map(|live| Log::in_header(live, position));
        let lanes = Lanes::new(log(header::LANES));
        let catalog = Catalog::new(log(header::CATALOG), &shared.budget)
            .ok_or_else(|| Error::Limit("no memory for a context".into()))?;
        Ok(Self(Context { lanes, catalog: Lock::new(catalog), thread_exit, shared }, PhantomPinned))
    }

    #[inline(always)]
    pub fn shared(&self) -> &Shared {
        &self.0.shared
    }

    #[inline(always)]
    pub fn enter<T>(self: Pin<&Self>, work: impl for<'r> FnOnce(&'r Context<'r>) -> T) -> T {
        // SAFETY: `work` can only store references that it got from this context, or static ones. The
        // context is pinned, and frees none of the parts that it lends for `'r` before it is dropped.
        work(unsafe { &*ptr::from_ref(&self.0) })
    }

    /// The calling thread's handle, or `None` if there is no memory for its lane.
    pub fn thread_handle(self: Pin<&Self>) -> Option<&ThreadHandle> {
        let lane =
            self.enter(|context| Some(ptr::from_ref(context.current()?.lane()).cast::<ThreadHandle>()))?;
        // SAFETY: a handle is a lane, and lanes last as long as the context.
        Some(unsafe { &*lane })
    }
}

/// One thread's lane, sealed as a context is. It saves the search for the lane.
#[repr(transparent)]
pub struct ThreadHandle(Lane<'static>);

impl ThreadHandle {
    #[inline(always)]
    pub(crate) fn enter<T>(&self, work: impl for<'r> FnOnce(&'r Lane<'r>) -> T) -> T {
        // SAFETY: as in `SealedContext::enter`. A handle is only ever borrowed from its context.
        work(unsafe { &*ptr::from_ref(&self.0) })
    }
}
