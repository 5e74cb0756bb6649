//! Listeners, which can be added and removed while events flow.
//!
//! They are a linked list that threads walk without a lock. A removal unlinks, then waits for the
//! visits that are going on.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::time::Duration;
use std::{iter, thread};

use crate::listeners::epoch::Visits;
use crate::stats::record::Details;
use crate::thread::lane::{Current, Lane};
use crate::{Recorder, Span, Subject, Text, mode};
use opmeter_model::{Error, Result};
use opmeter_model::{Kind, Loss};
use opmeter_sys::process::peak_resident_bytes;

/// An event as listeners get it: with the indices that the host gave, whatever they were.
#[derive(Clone, Copy)]
pub struct Heard<Name> {
    pub name: Name,
    pub kind: Kind,
    pub index: i64,
    pub graph: i64,
}

impl<'a> Heard<Text<'a>> {
    pub(crate) fn of(subject: Subject<'a>, kind: Kind) -> Self {
        Self { name: subject.name, kind, index: subject.index, graph: subject.graph }
    }
}

pub struct SettingsReport {
    pub source: u32,
    /// The reporter's own object, or null.
    pub data: *const c_void,
    /// The caller's array of keys and values, as it came through the C ABI.
    pub pairs: *const c_void,
    pub pair_count: usize,
}

/// Called on the thread that records. A NUL follows each name. Dropping it is the finalizer.
pub trait Listener: Send + Sync {
    /// The handle to pass to [`Self::end`], or `None` for no end.
    fn begin(&self, event: &Heard<&[u8]>) -> Option<u64>;
    fn end(&self, handle: u64, metadata: Option<[i64; 2]>);
    fn add(&self, event: &Heard<&[u8]>, duration_ns: u64);
    fn status(&self, event: &Heard<&[u8]>, word: u64);
    fn settings(&self, event: &Heard<&[u8]>, report: &SettingsReport);
}

/// Something to remember about an open span.
#[derive(Clone, Copy)]
pub struct Note {
    pub token: Span,
    /// The listener whose handle `value` is, or [`PEAK_MEMORY`].
    listener: u64,
    value: u64,
}

/// No listener has this id: the note's value is the peak resident size at the span's begin.
const PEAK_MEMORY: u64 = 0;

struct Link {
    id: u64,
    kinds: u32,
    is_removed: AtomicBool,
    next: AtomicPtr<Link>,
    listener: Box<dyn Listener>,
}

/// In the order they were added. Changed only under the recorder's `control` lock.
#[derive(Default)]
pub struct Listeners(AtomicPtr<Link>);

impl Listeners {
    /// # Safety
    /// The caller must hold `control`, or be inside [`Current::visit`], while it uses the links.
    unsafe fn links(&self) -> impl Iterator<Item = &Link> {
        // SAFETY: a link is only freed once it is unlinked and every visit that saw it has ended.
        let follow = |pointer: &AtomicPtr<Link>| unsafe { pointer.load(Acquire).as_ref() };
        iter::successors(follow(&self.0), move |link| follow(&link.next))
    }
}

impl Drop for Listeners {
    fn drop(&mut self) {
        let mut link = *self.0.get_mut();
        while !link.is_null() {
            // SAFETY: each link came from `Box::into_raw`, and nothing is visiting any more.
            link = unsafe { Box::from_raw(link) }.next.into_inner();
        }
    }
}

/// A lane's part in calling listeners.
#[derive(Default)]
pub struct Calls {
    visits: Visits,
    /// Links that a callback of this thread removed, to free once it has returned.
    retired: Cell<Vec<*mut Link>>,
    /// Kept for its capacity.
    scratch: Cell<Vec<Note>>,
}

impl Calls {
    fn is_in_callback(&self) -> bool {
        self.visits.is_visiting()
    }

    /// For a lane whose thread vanished in a fork, perhaps in the middle of using the vectors.
    pub fn abandon(&self) {
        self.visits.abandon();
        std::mem::forget((self.retired.take(), self.scratch.take()));
    }
}

impl Recorder {
    /// `kinds` is a mask of [`Kind`] values. Returns the listener's id.
    pub fn add_listener(&self, kinds: u32, listener: Box<dyn Listener>) -> u64 {
        let mut control = self.control.lock();
        control.listeners_added += 1;
        let id = control.listeners_added;
        let link =
            Link { id, kinds, is_removed: AtomicBool::new(false), next: AtomicPtr::default(), listener };
        // SAFETY: `control` is held.
        let tail = unsafe { self.listeners.links() }.last().map_or(&self.listeners.0, |last| &last.next);
        tail.store(Box::into_raw(Box::new(link)), Release);
        self.set_mode(mode::HAS_LISTENERS, true, &control);
        id
    }

    /// Drops the listener once no thread is in a callback that was running at the time: before
    /// returning or, if called from a callback, when that one has returned.
    pub fn remove_listener(&self, id: u64) -> Result<()> {
        let removed = {
            let control = self.control.lock();
            // SAFETY: `control` is held.
            let (links, pointers) = unsafe { (self.listeners.links(), self.listeners.links()) };
            let pointers = iter::once(&self.listeners.0).chain(pointers.map(|link| &link.next));
            let (link, pointer) = links
                .zip(pointers)
                .find(|(link, _)| link.id == id)
                .ok_or_else(|| Error::NotFound(format!("the context has no listener {id}")))?;
            link.is_removed.store(true, Relaxed);
            let removed = pointer.swap(link.next.load(Acquire), Release);
            self.set_mode(mode::HAS_LISTENERS, !self.listeners.0.load(Acquire).is_null(), &control);
            removed
        };
        match self.lanes.find().filter(|lane| lane.calls.is_in_callback()) {
            Some(lane) => {
                let mut retired = lane.calls.retired.take();
                retired.push(removed);
                lane.calls.retired.set(retired);
            }
            // SAFETY: it has just been unlinked.
            None => unsafe { self.free_link(removed) },
        }
        Ok(())
    }

    /// # Safety
    /// `link` must be unlinked, and not yet freed.
    unsafe fn free_link(&self, link: *mut Link) {
        // A lane that is admitted after this sees the list without the link.
        drop(self.lanes.admission.lock());
        for lane in self.lanes.all() {
            lane.calls.visits.wait(|| thread::sleep(Duration::from_micros(20)));
        }
        // SAFETY: it came from `Box::into_raw`, and every visit that could have seen it has ended.
        drop(unsafe { Box::from_raw(link) });
    }
}

impl Lane {
    /// Removes a span's first note if `wanted` takes its listener, and says whether it has more.
    fn take_note(&self, token: Span, wanted: fn(u64) -> bool) -> Option<(Note, bool)> {
        let notes = &mut self.side.lock().notes;
        let position = notes.partition_point(|note| note.token < token);
        notes.get(position).filter(|note| note.token == token && wanted(note.listener))?;
        Some((notes.remove(position), notes.get(position).is_some_and(|next| next.token == token)))
    }

    /// Gives a span the growth of the peak resident size, unless the host gave its own figure.
    pub(crate) fn add_memory_growth(&self, token: Span, details: &mut Details) {
        if self.recorder().options.process_memory
            && let Some((note, _)) = self.take_note(token, |listener| listener == PEAK_MEMORY)
        {
            details
                .memory_bytes
                .get_or_insert(peak_resident_bytes().saturating_sub(note.value).cast_signed());
        }
    }
}

impl Current<'_> {
    fn visit(self, mut each: impl FnMut(&Link)) {
        let (recorder, outermost) = (self.recorder(), self.lane().calls.visits.begin());
        // SAFETY: the lane is in a visit.
        unsafe { recorder.listeners.links() }
            .filter(|link| !link.is_removed.load(Relaxed))
            .for_each(&mut each);
        if let Some(visit) = outermost {
            drop(visit);
            for link in self.calls.retired.take() {
                // SAFETY: it was unlinked before it was retired, and is retired once.
                unsafe { recorder.free_link(link) };
            }
        }
    }

    /// Events that a callback itself causes are recorded but not announced, or it might never return.
    fn for_each_listener(self, event: Heard<Text>, mut each: impl FnMut(&Link, &Heard<&[u8]>)) {
        if self.recorder().mode.load(Relaxed) & mode::HAS_LISTENERS == 0 || self.calls.is_in_callback() {
            return;
        }
        let Heard { name, kind, index, graph } = event;
        let announced = name.terminated(|name| {
            self.visit(|link| {
                if link.kinds & kind as u32 != 0 {
                    each(link, &Heard { name, kind, index, graph });
                }
            });
        });
        if announced.is_none() {
            self.recorder().count(Loss::OutOfMemory);
        }
    }

    #[inline]
    pub(crate) fn announce(self, event: Heard<Text>, call: impl Fn(&dyn Listener, &Heard<&[u8]>)) {
        self.for_each_listener(event, |link, event| call(&*link.listener, event));
    }

    /// Returns the notes for [`Self::keep_notes`], if there are any.
    pub(crate) fn announce_begin(self, event: Heard<Text>) -> Option<Vec<Note>> {
        let recorder = self.recorder();
        let samples_memory = recorder.options.process_memory && event.kind != Kind::Run;
        if recorder.mode.load(Relaxed) & mode::HAS_LISTENERS == 0 && !samples_memory {
            return None;
        }
        let mut notes = self.calls.scratch.take();
        let mut add = |listener, value| {
            if notes.try_reserve(1).is_err() {
                return recorder.count(Loss::OutOfMemory);
            }
            // The memory note goes first, since an end needs it before it calls the listeners.
            let position = if listener == PEAK_MEMORY { 0 } else { notes.len() };
            notes.insert(position, Note { token: 0, listener, value });
        };
        self.for_each_listener(event, |link, event| {
            if let Some(handle) = link.listener.begin(event) {
                add(link.id, handle);
            }
        });
        if samples_memory {
            add(PEAK_MEMORY, peak_resident_bytes());
        }
        Some(notes)
    }

    pub(crate) fn keep_notes(self, token: Span, mut notes: Vec<Note>) {
        let (recorder, kept) = (self.recorder(), &mut self.side.lock().notes);
        match recorder.budget.reserve(kept, notes.len()) {
            Some(()) => kept.extend(notes.iter().map(|&note| Note { token, ..note })),
            None => recorder.count(Loss::OutOfMemory),
        }
        notes.clear();
        self.calls.scratch.set(notes);
    }

    /// Tells the listeners that heard the span begin, and are still there. `lane` is the span's.
    pub(crate) fn announce_end(self, lane: &Lane, token: Span, metadata: Option<[i64; 2]>) {
        while let Some((note, has_more)) = lane.take_note(token, |_| true) {
            self.visit(|link| {
                if link.id == note.listener {
                    link.listener.end(note.value, metadata);
                }
            });
            if !has_more {
                break;
            }
        }
    }
}
