//! The models that a recorder has seen, and the interpreter that has the rows of each.
//!
//! An interpreter holds a *seat* for as long as it lives: `NAME`, or else `NAME#2` and so on. The next
//! interpreter of the same model takes the seat over, with its rows and its variants. Two that were both
//! made before either ran are meant to work side by side, and stay apart whichever ends first.
#![forbid(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use opmeter_model::{GraphKey, Kind, Name};
use opmeter_record::Recorder;
use opmeter_sys::lock::Lock;

use crate::hosts::litert::RESOLUTION_NS;

/// How many input shapes of one signature are variants. All further ones share one more.
pub const MOST_SHAPES: usize = 16;

/// How many tickets have been made. It orders them against first runs.
static TICKETS: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Seat {
    wanted: Name,
    model: Name,
    holder: Weak<()>,
    /// `None` until an interpreter has run in it.
    owner: Option<Owner>,
    /// The number of the next ticket, as it was when the latest holder first ran.
    first_heir: u64,
    /// Each variant's entry graph and input shapes, in the order that they first ran.
    variants: Vec<(i64, Option<Vec<i32>>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// The interpreters with this fingerprint.
    Model(u32),
    /// Something else has described a model of this name.
    Stranger,
}

#[derive(Default)]
struct Roster(Lock<Vec<Seat>>);

fn with_seats<T>(recorder: &Recorder, work: impl FnOnce(&mut Vec<Seat>) -> T) -> T {
    let roster = recorder.adapter_state(Roster::default);
    // Under the recorder's own lock, a fork never catches ours held.
    recorder.described(|_| match roster {
        Some(Roster(seats)) => work(&mut seats.lock()),
        None => work(&mut Vec::new()),
    })
}

/// One interpreter's claim to a seat, which ends when this is dropped.
pub struct Ticket {
    wanted: Name,
    number: u64,
    alive: Arc<()>,
}

/// The seat that an interpreter runs in.
pub struct Place {
    position: usize,
    pub model: Name,
}

/// Which of its model's variants an input shape belongs to.
pub struct Admission {
    /// Counts the variants of the whole model from 0.
    pub number: usize,
    /// How many shapes of this entry graph came before it. At [`MOST_SHAPES`] it is the catch-all.
    pub earlier_shapes: usize,
    /// If it is new and the second: the first.
    pub first_shapes: Option<Vec<i32>>,
}

impl Ticket {
    /// Reserves a seat, so that interpreters which live together are numbered as they were made.
    pub fn new(recorder: &Recorder, wanted: Name) -> Self {
        with_seats(recorder, |seats| {
            let ticket = Self { wanted, number: TICKETS.fetch_add(1, Relaxed), alive: Arc::new(()) };
            ticket.take(seats, |seat| seat.owner != Some(Owner::Stranger));
            ticket
        })
    }

    /// Waits for the first run, since by then delegates have taken their nodes, and a program that
    /// replaces one interpreter with the next has let go of the old one.
    pub fn settle(&self, recorder: &Recorder, fingerprint: u32) -> Place {
        let owner = Some(Owner::Model(fingerprint));
        loop {
            let (place, is_used) = with_seats(recorder, |seats| {
                let position = self.take(seats, |seat| seat.owner == owner && seat.first_heir <= self.number);
                seats[position].first_heir = TICKETS.load(Relaxed);
                (Place { position, model: seats[position].model.clone() }, seats[position].owner.is_some())
            });
            if is_used {
                return place;
            }
            // Past the memory budget a seat cannot be kept for one model, and later ones share it.
            let Ok(is_ours) = recorder.claim_entry(GraphKey::new(place.model.clone(), Some(0))) else {
                return place;
            };
            with_seats(recorder, |seats| {
                let Some(seat) = seats.get_mut(place.position) else { return };
                (seat.owner, seat.variants) =
                    (if is_ours { owner } else { Some(Owner::Stranger) }, Vec::new());
            });
            if is_ours {
                recorder.set_resolution(Some(place.model.clone()), Kind::DelegateProfiledOp, RESOLUTION_NS);
                return place;
            }
        }
    }

    /// Moves to the first free seat that `suits`, or else to one that is unused.
    fn take(&self, seats: &mut Vec<Seat>, suits: impl Fn(&Seat) -> bool) -> usize {
        let holder = Arc::downgrade(&self.alive);
        let held = seats.iter().position(|seat| seat.holder.ptr_eq(&holder));
        if let Some(held) = held {
            seats[held].holder = Weak::new();
        }
        let free = |suits: &dyn Fn(&Seat) -> bool| {
            let is_free = |seat: &Seat| seat.wanted == self.wanted && seat.holder.strong_count() == 0;
            seats.iter().position(|seat| is_free(seat) && suits(seat))
        };
        let position = free(&suits).or_else(|| free(&|seat| seat.owner.is_none())).unwrap_or_else(|| {
            let model = match seats.iter().filter(|seat| seat.wanted == self.wanted).count() {
                0 => self.wanted.clone(),
                others => [self.wanted.as_bytes(), format!("#{}", others + 1).as_bytes()].concat().into(),
            };
            seats.push(Seat { wanted: self.wanted.clone(), model, ..Seat::default() });
            seats.len() - 1
        });
        seats[position].holder = holder;
        position
    }
}

impl Place {
    pub fn admit(&self, recorder: &Recorder, graph: i64, shapes: &[i32]) -> Admission {
        with_seats(recorder, |seats| {
            let mut unkept = Vec::new();
            let variants = seats.get_mut(self.position).map_or(&mut unkept, |seat| &mut seat.variants);
            let (mut earlier_shapes, mut first_shapes) = (0, None);
            for (number, (_, known)) in variants.iter().enumerate().filter(|(_, known)| known.0 == graph) {
                if known.as_ref().is_none_or(|known| known == shapes) {
                    return Admission { number, earlier_shapes, first_shapes: None };
                }
                first_shapes = known.clone().filter(|_| earlier_shapes == 0);
                earlier_shapes += 1;
            }
            variants.push((graph, (earlier_shapes < MOST_SHAPES).then(|| shapes.to_vec())));
            Admission { number: variants.len() - 1, earlier_shapes, first_shapes }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use opmeter_record::Options;

    fn run(recorder: &Recorder, ticket: &Ticket, fingerprint: u32) -> String {
        ticket.settle(recorder, fingerprint).model.to_string()
    }

    #[test]
    fn a_seat_goes_only_to_the_same_model_and_only_once_it_is_free() {
        let recorder = Recorder::new(Options::default()).unwrap();
        let ticket = || Ticket::new(&recorder, "net".into());
        let (older, newer) = (ticket(), ticket());
        assert_eq!([run(&recorder, &newer, 1), run(&recorder, &older, 1)], ["net#2", "net"]);
        let next = ticket();
        drop(newer);
        assert_eq!(run(&recorder, &next, 1), "net#2");
        drop((older, next));
        assert_eq!([2, 1, 2].map(|model| run(&recorder, &ticket(), model)), ["net#3", "net", "net#3"]);
        assert_eq!(with_seats(&recorder, |seats| seats.len()), 3);
    }

    #[test]
    fn two_that_were_made_together_stay_apart_and_need_no_third_seat() {
        let recorder = Recorder::new(Options::default()).unwrap();
        for _ in 0..3 {
            let [older, newer] = [(); 2].map(|()| Ticket::new(&recorder, "net".into()));
            assert_eq!(run(&recorder, &older, 1), "net");
            drop(older);
            assert_eq!(run(&recorder, &newer, 1), "net#2");
        }
    }

    #[test]
    fn a_name_that_another_model_has_is_passed_over() {
        let recorder = Recorder::new(Options::default()).unwrap();
        let named = |name: &str, model| run(&recorder, &Ticket::new(&recorder, name.into()), model);
        assert_eq!([named("net#2", 1), named("net", 2), named("net", 3)], ["net#2", "net", "net#3"]);
    }

    #[test]
    fn endless_models_get_names_until_the_budget_is_used_up() {
        let recorder = Recorder::new(Options { memory_budget: Some(1 << 20), ..Options::default() }).unwrap();
        let name = |model| run(&recorder, &Ticket::new(&recorder, "net".into()), model);
        let names: Vec<String> = (0..400).map(name).collect();
        assert_eq!(names[..3], ["net", "net#2", "net#3"]);
        assert_eq!(names[398], names[399]);
    }
}
