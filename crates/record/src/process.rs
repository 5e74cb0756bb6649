//! The live recorders of the process, for the three things that concern them all: a thread's exit,
//! `fork`, and the process's exit.

use std::ffi::c_void;

use std::ptr;
use std::sync::OnceLock;

use crate::lock::Lock;
use crate::span::cross_thread::Side;
use crate::{Recorder, clock};
use opmeter_model::{Error, Result};
use opmeter_sys::panics::contained;
use opmeter_sys::process::{self, Once};
use opmeter_sys::thread::{ExitHook, Label};

struct Live(*const Recorder);

// SAFETY: a recorder is `Sync`.
unsafe impl Send for Live {}

impl Live {
    fn get(&self) -> &Recorder {
        // SAFETY: a recorder is pinned, and takes itself off the list before it is dropped.
        unsafe { &*self.0 }
    }
}

static RECORDERS: Lock<Vec<Live>> = Lock::new(Vec::new());
/// Only set under `set_up`'s `Once`, so nobody ever waits for it.
static THREAD_EXIT: OnceLock<ExitHook> = OnceLock::new();

pub fn set_up() -> Result<()> {
    static ONCE: Once = Once::new();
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
    match THREAD_EXIT.get() {
        Some(_) => Ok(()),
        None => Err(Error::Limit("the process has no room for a thread key or a fork handler".into())),
    }
}

pub fn add(recorder: &Recorder) {
    RECORDERS.lock().push(Live(recorder));
}

pub fn remove(recorder: &Recorder) {
    if recorder.is_registered {
        let mut recorders = RECORDERS.lock();
        recorders.retain(|live| !ptr::eq(live.0, recorder));
        // A leak checker should find nothing once the last context is freed.
        if recorders.is_empty() {
            recorders.shrink_to_fit();
        }
    }
}

pub fn watch_for_thread_exit() {
    if let Some(hook) = THREAD_EXIT.get() {
        hook.arm();
    }
}

fn for_each_recorder(each: fn(&Recorder)) {
    for live in RECORDERS.lock().iter() {
        contained(|| each(live.get()));
    }
}

extern "C" fn at_thread_exit(_: *mut c_void) {
    for_each_recorder(|recorder| {
        if let Some(lane) = recorder.lanes.find() {
            lane.vacate();
        }
    });
}

extern "C" fn at_exit() {
    for_each_recorder(Recorder::finish);
}

/// Takes every lock, in their order, so that the child inherits none in mid-change.
extern "C" fn before_fork() {
    let recorders = RECORDERS.lock();
    // SAFETY: the C library runs one of the two handlers below on this thread, and they resume all
    // of these. No recorder is dropped meanwhile, since that needs the registry.
    unsafe {
        for recorder in recorders.iter().map(Live::get) {
            recorder.control.suspend(recorder.control.lock());
            recorder.lanes.admission.suspend(recorder.lanes.admission.lock());
            for lane in recorder.lanes.all() {
                lane.totals.suspend(lane.totals.lock());
                lane.side.suspend(lane.side.lock());
            }
            recorder.catalog.suspend(recorder.catalog.lock());
        }
        RECORDERS.suspend(recorders);
    }
}

extern "C" fn after_fork_in_parent() {
    after_fork(|_| {});
}

extern "C" fn after_fork_in_child() {
    after_fork(start_afresh);
}

fn after_fork(then: fn(&Recorder)) {
    // SAFETY: `before_fork` suspended each of these on this thread. No lane has been added since,
    // as admission is released after the lanes.
    unsafe {
        let Some(recorders) = RECORDERS.resume() else { return };
        for recorder in recorders.iter().map(Live::get) {
            drop(recorder.catalog.resume());
            for lane in recorder.lanes.all() {
                drop((lane.side.resume(), lane.totals.resume()));
            }
            drop((recorder.lanes.admission.resume(), recorder.control.resume()));
            then(recorder);
        }
    }
}

/// The child forgets the parent's measurements, so that merging the two counts nothing twice, and
/// frees the lanes of the threads that it does not have.
fn start_afresh(recorder: &Recorder) {
    let mut control = recorder.control.lock();
    for lane in recorder.lanes.all() {
        let mut totals = lane.totals.lock();
        lane.reset(&mut totals);
        if lane.if_current().is_some() {
            totals.tenants.latest().label = Label::current();
            continue;
        }
        totals.tenants.latest().label = Label::default();
        lane.pending.rewind(&mut totals.cursor);
        let side = &mut *lane.side.lock();
        *side = Side::default();
        lane.stack.clear(side);
        lane.levels.clear();
        lane.calls.abandon();
        lane.owner.give_up();
    }
    recorder.reset_shared(&mut control);
    control.is_in_forked_child = true;
    recorder.schedule_checkpoint(0, &control);
}
