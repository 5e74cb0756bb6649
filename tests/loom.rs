//! Every interleaving of the two lock-free structures of the event path, checked by Loom.
#![allow(dead_code, missing_docs)]

mod sync {
    pub use loom::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
}

#[path = "../src/record/frame.rs"]
mod frame;
#[path = "../src/record/pending.rs"]
mod pending;

use frame::{Frame, OpenSpan};
use loom::sync::{Arc, Mutex};
use loom::thread;
use pending::{Cursor, Pending, Slot};

#[test]
fn each_record_is_folded_once_and_whole_whoever_folds_it() {
    fn fold(pending: &Pending, (cursor, folded): &mut (Cursor, Vec<[u64; 4]>)) {
        folded.extend(pending.take(cursor).iter().map(Slot::read));
    }

    loom::model(|| {
        let pending = Arc::new(Pending::new((0..3).map(|_| Slot::default()).collect()));
        let totals = Arc::new(Mutex::new((Cursor::default(), Vec::new())));
        let snapshot = thread::spawn({
            let (pending, totals) = (pending.clone(), totals.clone());
            move || fold(&pending, &mut totals.lock().unwrap())
        });
        pending.push([1; 4]);
        pending.push([2; 4]);
        if let Ok(mut totals) = totals.try_lock() {
            fold(&pending, &mut totals);
            pending.rewind(&mut totals.0);
        }
        pending.push([3; 4]);
        snapshot.join().unwrap();
        let mut totals = totals.lock().unwrap();
        fold(&pending, &mut totals);
        assert_eq!(totals.1, [[1; 4], [2; 4], [3; 4]]);
    });
}

fn span(token: u64, flags: u64) -> OpenSpan {
    OpenSpan { token, start: token, child: 0, entry: token, scope: token, flags }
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
        frame.prepare(2, 2);
        frame.publish(2, 2);
        let reader = thread::spawn({
            let frame = frame.clone();
            move || frame.read()
        });
        frame.add_flags(2);
        let seen = reader.join().unwrap();
        assert!([Some(span(2, 0)), Some(span(2, 2))].contains(&seen), "{seen:?}");
    });
}
