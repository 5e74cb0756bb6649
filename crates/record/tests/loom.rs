//! Every interleaving of the lock-free structures of the event path, checked by Loom.
//!
//! They are the same on every system, and Loom's own stacks cannot be unwound under Wine.
#![cfg(not(windows))]
#![allow(dead_code, missing_docs)]

mod memory {
    pub mod sync {
        pub use loom::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, AtomicUsize, Ordering};
    }
}

#[path = "../src/stats/buffer.rs"]
mod buffer;
#[path = "../src/listeners/epoch.rs"]
mod epoch;
#[path = "../src/thread/frame.rs"]
mod frame;
#[path = "../src/thread/owner.rs"]
mod owner;

use buffer::{Buffer, BufferSlot, Cursor};
use epoch::Epoch;
use frame::{Frame, OpenSpan};
use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::Ordering::{Acquire, Release};
use loom::sync::{Arc, Mutex};
use loom::thread;
use owner::{Owner, Unowned, attention};

#[test]
fn each_record_is_folded_once_and_whole_whoever_folds_it() {
    fn fold(buffer: &Buffer, (cursor, folded): &mut (Cursor, Vec<[u64; 4]>)) {
        folded.extend(buffer.take(cursor).iter().map(BufferSlot::read));
    }

    loom::model(|| {
        let buffer =
            Arc::new(Buffer::new((0..3).map(|_| BufferSlot::default()).collect::<Vec<_>>().leak(), 2));
        let totals = Arc::new(Mutex::new((Cursor::default(), Vec::new())));
        let snapshot = thread::spawn({
            let (buffer, totals) = (buffer.clone(), totals.clone());
            move || fold(&buffer, &mut totals.lock().unwrap())
        });
        buffer.push([1; 4]);
        buffer.push([2; 4]);
        if let Ok(mut totals) = totals.try_lock() {
            fold(&buffer, &mut totals);
            buffer.rewind(&mut totals.0);
        }
        buffer.push([3; 4]);
        snapshot.join().unwrap();
        let mut totals = totals.lock().unwrap();
        fold(&buffer, &mut totals);
        assert_eq!(totals.1, [[1; 4], [2; 4], [3; 4]]);
    });
}

fn span(token: u64, flags: u32) -> OpenSpan {
    OpenSpan {
        token,
        start: token,
        child: 0,
        tag: token as u32,
        scope: token,
        run: token as u32,
        flags,
        outer: flags,
    }
}

#[test]
fn another_thread_never_reads_parts_of_two_spans() {
    loom::model(|| {
        let frame = Arc::new(Frame::default());
        frame.fill(&span(1, 0));
        let reader = thread::spawn({
            let frame = frame.clone();
            move || frame.read()
        });
        frame.free();
        frame.set_run(2);
        frame.prepare(2, 2);
        frame.publish(2, 2);
        let seen = reader.join().unwrap();
        assert!([None, Some(span(1, 0)), Some(span(2, 0))].contains(&seen), "{seen:?}");
    });
}

#[test]
fn flagging_an_open_span_never_hides_it_or_shows_old_flags() {
    loom::model(|| {
        let frame = Arc::new(Frame::default());
        frame.fill(&span(1, 8));
        frame.free();
        frame.set_run(2);
        frame.prepare(2, 2);
        frame.publish(2, 2);
        let reader = thread::spawn({
            let frame = frame.clone();
            move || frame.read()
        });
        frame.add_flags(2);
        // The flags that give `outer` a meaning come with a span's opening, and are never added.
        let seen = reader.join().unwrap().map(|seen| OpenSpan { outer: seen.flags, ..seen });
        assert!([Some(span(2, 0)), Some(span(2, 2))].contains(&seen), "{seen:?}");
    });
}

/// Plain memory, for Loom to report any race on.
#[derive(Default)]
struct Plain(UnsafeCell<u32>);

impl Plain {
    fn change(&self) {
        self.0.with_mut(|_| {});
    }

    fn read(&self) {
        self.0.with(|_| {});
    }
}

#[test]
fn a_request_is_taken_once_even_as_the_lane_changes_hands() {
    fn attend(owner: &Owner, request: &Plain) -> usize {
        let requests = owner.take_requests();
        if requests != 0 {
            request.read();
        }
        requests
    }

    loom::model(|| {
        let lane = Arc::new((Owner::default(), Plain::default(), Plain::default()));
        let (owner, state, request) = &*lane;
        owner.take(8, Unowned::Vacant).unwrap();
        let leaver = thread::spawn({
            let lane = lane.clone();
            move || {
                let (owner, state, request) = &*lane;
                let taken = attend(owner, request);
                state.change();
                owner.give_up(Unowned::Vacant);
                taken
            }
        });
        let asker = thread::spawn({
            let lane = lane.clone();
            move || {
                lane.2.change();
                lane.0.set(attention::RESET, true);
            }
        });
        while owner.thread() != 0 {
            thread::yield_now();
        }
        owner.take(16, Unowned::Vacant).unwrap();
        state.change();
        asker.join().unwrap();
        let taken_before = leaver.join().unwrap();
        assert_eq!(owner.is_undisturbed(16), taken_before != 0);
        assert_eq!(taken_before + attend(owner, request), attention::RESET);
        assert!(owner.is_undisturbed(16));
    });
}

#[test]
fn a_fork_never_copies_a_track_that_a_thread_is_on() {
    loom::model(|| {
        let track = Arc::new((Owner::default(), Plain::default()));
        let (owner, stack) = &*track;
        owner.take(Unowned::IdleTrack as usize, Unowned::Vacant).unwrap();
        let scheduler = thread::spawn({
            let track = track.clone();
            move || {
                let (owner, stack) = &*track;
                while let Err(state) = owner.take(64, Unowned::IdleTrack) {
                    assert_eq!(state, Unowned::HeldTrack as usize);
                    thread::yield_now();
                }
                stack.change();
                owner.give_up(Unowned::IdleTrack);
            }
        });
        if owner.take(Unowned::HeldTrack as usize, Unowned::IdleTrack).is_ok() {
            stack.read();
            owner.take(Unowned::IdleTrack as usize, Unowned::HeldTrack).unwrap();
        }
        scheduler.join().unwrap();
    });
}

#[test]
fn a_listener_is_only_freed_once_no_visit_can_reach_it() {
    loom::model(|| {
        let list = Arc::new((Epoch::default(), AtomicBool::new(true), Plain::default()));
        let visitor = thread::spawn({
            let list = list.clone();
            move || {
                let (epoch, is_linked, listener) = &*list;
                for _ in 0..2 {
                    let _visit = epoch.begin();
                    if is_linked.load(Acquire) {
                        listener.read();
                    }
                }
            }
        });
        let (epoch, is_linked, listener) = &*list;
        is_linked.store(false, Release);
        epoch.wait(thread::yield_now);
        listener.change();
        visitor.join().unwrap();
    });
}
