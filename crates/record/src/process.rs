//! The live contexts of the process, for the three things that concern them all.
//!
//! - **A thread exits.** It gives up its lane in each context.
//! - **The process exits.** Each context that was never freed writes its final report.
//! - **The process forks.** Every lock is taken before the fork and released after it, so that the
//!   child inherits nothing in mid-change. The child then forgets the parent's measurements, so that
//!   merging the two counts nothing twice, and frees the lanes of the threads that it does not have.
//!   It lets go of the parent's live file.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::pin::Pin;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use opmeter_model::{Error, Result};
use opmeter_sys::lock::Lock;
use opmeter_sys::panics::contained;
use opmeter_sys::process::{self, Once};
use opmeter_sys::thread::{ExitHook, Label};

use crate::clock;
use crate::identity::Scope;
use crate::shared::mode;
use crate::thread::{Context, Lane, SealedContext, Unowned};

/// A context is only used through this while the lock is held, and is removed before it is dropped.
static CONTEXTS: Lock<Vec<Pin<&'static SealedContext>>> = Lock::new(Vec::new());

/// Installs the handlers, once. Returns the hook that a thread arms when it takes a lane.
pub fn set_up() -> Result<ExitHook> {
    static ONCE: Once = Once::new();
    /// Only set under `ONCE`, so nobody ever waits for it.
    static THREAD_EXIT: OnceLock<ExitHook> = OnceLock::new();
    extern "C" fn once() {
        clock::set_anchor();
        if let Some(hook) = ExitHook::new(at_thread_exit)
            && process::on_fork(before_fork, after_fork_in_parent, after_fork_in_child)
        {
            process::on_exit(at_exit);
            _ = THREAD_EXIT.set(hook);
        }
    }
    ONCE.call(once);
    let no_room = || Error::Limit("the process has no room for a thread key or a fork handler".into());
    THREAD_EXIT.get().copied().ok_or_else(no_room)
}

/// # Safety
/// The context must be given to [`remove`] before it is dropped.
pub unsafe fn add(context: Pin<&SealedContext>) {
    // SAFETY: the context is pinned, and the caller keeps it for as long as it is in the list.
    CONTEXTS.lock().push(unsafe { Pin::new_unchecked(&*ptr::from_ref(&*context)) });
}

pub fn remove(context: &SealedContext) {
    let mut contexts = CONTEXTS.lock();
    contexts.retain(|live| !ptr::eq(&**live, context));
    // A leak checker should find nothing once the last context is freed.
    if contexts.is_empty() {
        contexts.shrink_to_fit();
    }
}

fn for_each_context(each: for<'r> fn(&'r Context<'r>)) {
    for context in CONTEXTS.lock().iter() {
        contained(|| context.enter(each));
    }
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    for_each_context(|context| {
        // SAFETY: the thread has left its own code, so no call of ours is further up its stack.
        unsafe { context.track_switch(0) };
        if let Some(lane) = context.lanes.find() {
            lane.pack_up();
            // SAFETY: as above.
            unsafe { lane.vacate() };
        }
    });
}

extern "C" fn at_exit() {
    for_each_context(|context| context.finish());
}

/// The calling thread's own lane, even while it is on a track.
fn home_of_this_thread<'r>(context: &'r Context<'r>) -> Option<&'r Lane<'r>> {
    let current = context.lanes.find()?.lane();
    if current.track.load(Relaxed) == 0 { Some(current) } else { current.partner.get() }
}

/// Takes every lock, in the order that the crate's documentation gives.
extern "C" fn before_fork() {
    let contexts = CONTEXTS.lock();
    for context in contexts.iter() {
        // SAFETY: the C library runs `after_fork` on this thread, and that resumes all of these. No
        // context is dropped meanwhile, since that needs the list. No other thread can own a lane that is saved.
        context.enter(|context| unsafe {
            context.control.lock().suspend();
            context.lanes.admission.lock().suspend();
            context.listeners.changes().lock().suspend();
            let home = home_of_this_thread(context);
            for lane in context.lanes.all() {
                let (totals, mut mailbox) = (lane.totals.lock(), lane.mailbox.lock());
                // The child keeps these stacks, so they must not change between the copy and the fork.
                let is_own = lane.if_current().is_some() || home.is_some_and(|home| ptr::eq(home, lane));
                if is_own || lane.hold_if_idle(&totals) {
                    mailbox.frames.save(context);
                }
                totals.suspend();
                mailbox.suspend();
            }
            context.catalog.lock().suspend();
            if let Some(live) = &context.live {
                live.space.lock().suspend();
            }
        });
    }
    // SAFETY: `after_fork` resumes this too, and it is static.
    unsafe { contexts.suspend() };
}

extern "C" fn after_fork_in_parent() {
    // SAFETY: the C library calls this after `before_fork`, on the same thread.
    unsafe { after_fork(false) };
}

extern "C" fn after_fork_in_child() {
    // SAFETY: as in the parent, and the child has only this thread.
    unsafe { after_fork(true) };
}

/// # Safety
/// This thread must have just run [`before_fork`]. If `is_child`, no other thread may exist.
unsafe fn after_fork(is_child: bool) {
    // SAFETY: `before_fork` suspended it.
    let Some(contexts) = (unsafe { CONTEXTS.resume() }) else { return };
    for context in contexts.iter() {
        // SAFETY: `before_fork` suspended each of these. No lane has been added since, as admission
        // is released after the lanes.
        context.enter(|context| unsafe {
            drop(context.live.as_ref().map(|live| live.space.resume()));
            drop(context.catalog.resume());
            for lane in context.lanes.all() {
                if !is_child {
                    lane.release_if_held();
                }
                drop((lane.mailbox.resume(), lane.totals.resume()));
            }
            drop((
                context.listeners.changes().resume(),
                context.lanes.admission.resume(),
                context.control.resume(),
            ));
        });
        if is_child {
            // SAFETY: the caller's contract.
            context.enter(|context| unsafe { start_afresh(context) });
        }
    }
}

/// # Safety
/// The calling thread must be the only one in the process.
unsafe fn start_afresh<'r>(context: &'r Context<'r>) {
    let mut control = context.control.lock();
    if let Some(live) = &context.live {
        // SAFETY: the stacks have been saved, and all else is atomics and bytes.
        let is_detached = unsafe { live.detach() }.is_ok();
        context.set_mode(if is_detached { mode::NEEDS_LIVE_FILE } else { mode::STOPPED }, true, &control);
        if !is_detached {
            // Whatever it wrote would go to the parent's file.
            context.lanes.all().for_each(|lane| _ = lane.release_if_held());
            return;
        }
    }
    let mut admission = context.lanes.admission.lock();
    let home = home_of_this_thread(context);
    for lane in context.lanes.all() {
        let mut totals = lane.totals.lock();
        lane.reset(&mut totals);
        totals.rewind(&lane.buffer);
        if home.is_some_and(|home| ptr::eq(home, lane)) {
            totals.history.latest().label = Label::current();
        } else if lane.track.load(Relaxed) == 0 {
            let latest = totals.history.latest();
            (latest.label, latest.track) = Default::default();
            if !lane.is(Unowned::Vacant) {
                admission.offer(lane);
            }
            // SAFETY: the lane is not this thread's, and there is no other.
            unsafe { lane.reclaim(&mut totals, Unowned::Vacant) };
            lane.set_device(0, Scope::ROOT);
        } else if lane.if_current().is_none() && !lane.release_if_held() {
            // SAFETY: as above.
            unsafe { lane.reclaim(&mut totals, Unowned::IdleTrack) };
        }
    }
    drop(admission);
    context.forget_measurements(&mut control);
    control.is_in_forked_child = true;
    context.schedule_checkpoint(0, &control);
}
