//! Does each step of a program to a recorder and to the model.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use opmeter_model::{Kind, Phase, Profile, RowKey};

use super::model::Model;
use super::programs::*;
use crate::clock::SCRIPT_NS;
use crate::*;

type Job = Box<dyn FnOnce(&Recorder) -> Span + Send>;

pub fn op_key(op: i64) -> GivenKey<'static> {
    GivenKey::of("OP", Kind::Op, op, 0)
}

pub fn row_key(op: i64) -> RowKey {
    RowKey { graph: Some(0), index: Some(op), ..RowKey::new(Kind::Op, "OP") }
}

fn id(recorder: &Recorder, op: i64) -> Id {
    recorder.register(op_key(op)).unwrap()
}

struct Player<'a> {
    recorder: &'a Recorder,
    live: Option<&'a File>,
    clock: &'static AtomicU64,
    model: Model,
    /// By call. A pass that was started by name has none.
    tokens: BTreeMap<usize, Span>,
    actor: Actor,
    /// By actor, and 0 for a thread.
    tracks: [Track; ACTORS.len()],
    /// Whether tracks are run by the second thread.
    has_moved: bool,
    second_thread: (Sender<Job>, Receiver<Span>),
}

impl Player<'_> {
    fn thread(&self) -> Actor {
        match self.actor {
            Actor::Fiber | Actor::Device if self.has_moved => Actor::Second,
            Actor::Fiber | Actor::Device => Actor::Main,
            thread => thread,
        }
    }

    /// Makes some calls as the present actor, and waits for them.
    fn act(&self, calls: impl FnOnce(&Recorder) -> Span + Send + 'static) -> Span {
        let track = self.tracks[self.actor as usize];
        let job = move |recorder: &Recorder| {
            // SAFETY: the thread is in no call of the recorder.
            assert_eq!(unsafe { recorder.track_switch(track) }, 0);
            let token = calls(recorder);
            // SAFETY: as above.
            assert_eq!(unsafe { recorder.track_switch(0) }, track);
            token
        };
        if self.thread() == Actor::Main {
            return job(self.recorder);
        }
        self.second_thread.0.send(Box::new(job)).unwrap();
        self.second_thread.1.recv().unwrap()
    }

    fn act_only(&self, calls: impl FnOnce(&Recorder) + Send + 'static) {
        self.act(|recorder| (calls(recorder), 0).1);
    }

    fn begin(
        &mut self,
        key: RowKey,
        parent: Option<usize>,
        call: impl FnOnce(&Recorder) -> Span + Send + 'static,
    ) {
        let token = self.act(call);
        self.tokens.insert(self.model.begin(self.actor, key, parent), token);
    }

    fn open_call(&self, of: Actor, depth: usize) -> Option<usize> {
        self.model.open(of).iter().rev().nth(depth).copied()
    }

    fn end(&mut self, of: Actor, depth: usize, detail: &'static str) {
        let Some(call) = self.open_call(of, depth) else { return self.recorder.end(0) };
        let (key, token) = (self.model.key(call).clone(), self.tokens[&call]);
        let detail = if key.kind == Kind::Run || token == 0 { "" } else { detail };
        let is_namesake = |&other: &usize| other > call && self.model.key(other).op_type == key.op_type;
        match key.kind {
            _ if token == 0 && (of != self.actor || self.model.open(of).iter().any(is_namesake)) => return,
            _ if token == 0 => self.act_only(move |it| it.pass_end(key.op_type.as_bytes().into())),
            Kind::Run => self.act_only(move |it| it.run_end(token)),
            _ if detail.is_empty() => self.act_only(move |it| it.end(token)),
            _ => self.act_only(move |it| {
                it.end_with(token, Details { text: detail.as_bytes(), ..Details::default() })
            }),
        }
        self.model.end(call, detail);
    }

    fn wait(&mut self, ns: u64, busy: Option<Actor>) {
        self.clock.fetch_add(ns, Relaxed);
        self.model.wait(ns, busy);
    }

    fn take(&mut self, step: &Step, check: fn(&Model, &Profile)) {
        let (actor, clock) = (self.actor, self.clock);
        let innermost_op = self.open_call(actor, 0).filter(|&call| self.model.key(call).kind == Kind::Op);
        match *step {
            Step::Become { actor, has_moved } => (self.actor, self.has_moved) = (actor, has_moved),
            Step::Begin { op, way } => self.begin(row_key(op), None, move |it| match way {
                Way::Name => it.begin(op_key(op)),
                Way::Id => it.begin_id(id(it, op)),
                Way::ThreadHandle => it.thread_handle().unwrap().begin_id(id(it, op)),
            }),
            Step::Child { op, of, depth } => {
                let Some(parent) = self.open_call(of, depth).filter(|parent| self.tokens[parent] != 0) else {
                    return;
                };
                let token = self.tokens[&parent];
                if of != actor && self.model.is_left_open(parent) {
                    // What it passes on depends on whether its own thread has heard of that yet.
                } else if of != actor || self.model.key(parent).index != Some(op) {
                    self.begin(row_key(op), Some(parent), move |it| it.begin_child(token, op_key(op)));
                } else if depth == 0 {
                    // A shard on its parent's own thread is as if the parent had done the work.
                    let shard = self.act(move |it| it.begin_child(token, op_key(op)));
                    self.wait(17, None);
                    self.act_only(move |it| it.end(shard));
                }
            }
            Step::Pass { name, has_span } => self.begin(RowKey::new(Kind::Pass, name), None, move |it| {
                if has_span {
                    it.begin(GivenKey::of(name, Kind::Pass, -1, -1))
                } else {
                    (it.pass_start(name.into()), 0).1
                }
            }),
            Step::Run { model, variant } => {
                let key =
                    RowKey { model: model.into(), variant: variant.into(), ..RowKey::new(Kind::Run, "run") };
                self.begin(key, None, move |it| {
                    it.run_begin_variant(model.into(), variant.into(), Phase::Steady)
                });
            }
            Step::End { of, depth, detail } => self.end(of.unwrap_or(actor), depth, detail),
            Step::EndAll => (0..self.model.open(actor).len()).for_each(|_| self.end(actor, 0, "")),
            Step::Next { op } => {
                let ended = innermost_op
                    .inspect(|&call| self.model.end(call, ""))
                    .map_or(0, |call| self.tokens[&call]);
                self.begin(row_key(op), None, move |it| it.next(ended, id(it, op)));
            }
            Step::Add { op, ns, by_id } => {
                let call = self.model.begin(actor, row_key(op), None);
                self.wait(ns, None);
                self.model.end(call, "");
                self.act_only(move |it| {
                    if by_id { it.add_id(&Burst::default(), id(it, op), ns) } else { it.add(op_key(op), ns) }
                });
            }
            Step::Kernel { op, ns } => {
                let (track, start_ns) = (self.tracks[Actor::Device as usize], self.model.now);
                self.act_only(move |it| {
                    let (key, details) = (op_key(op), Details::default());
                    it.track_add(track, &TrackEvent { key, start_ns, duration_ns: ns, run: None, details });
                });
                self.model.place(actor, row_key(op), ns);
                self.wait(ns, None);
            }
            // Other actors' timelines would have to count it.
            Step::Status { op } if actor == Actor::Main => {
                self.recorder
                    .report(GivenKey::of("OP", Kind::Telemetry, op, 0), Status { source: 1, code: 0 });
                self.model.statuses += 1;
            }
            Step::Status { .. } => {}
            Step::Wait { ns } if actor == self.thread() => self.wait(ns, None),
            Step::Wait { ns } => {
                self.act(move |_| clock.fetch_add(ns, Relaxed));
                self.model.wait(ns, Some(self.thread()));
            }
            Step::Snapshot => self.check(check),
        }
    }

    fn check(&self, check: fn(&Model, &Profile)) {
        // First, while some records are only in the buffers.
        let live = self.live.map(|file| crate::live::read_file(file).unwrap());
        let profile = self.recorder.snapshot().unwrap();
        check(&self.model, &profile);
        if let Some(live) = live {
            super::live::assert_alike(live, profile.clone());
        }
        assert_eq!(
            opmeter_capture::from_bytes(&opmeter_capture::to_bytes(&profile).unwrap()).unwrap(),
            profile
        );
    }
}

/// Calls `check` at each snapshot and at the end. Whatever the steps leave open stays open.
pub fn play(
    recorder: &Recorder,
    live: Option<&File>,
    clock: &'static AtomicU64,
    steps: &[Step],
    check: fn(&Model, &Profile),
) -> (Model, Profile) {
    let ((jobs, inbox), (outbox, tokens), script) = (channel::<Job>(), channel(), SCRIPT_NS.get());
    let track = |actor: Actor| match actor {
        Actor::Main | Actor::Second => 0,
        Actor::Fiber | Actor::Device => recorder.track_begin("track".into(), actor.device().into()),
    };
    thread::scope(|scope| {
        scope.spawn(move || {
            SCRIPT_NS.set(script);
            inbox.into_iter().for_each(|job| outbox.send(job(recorder)).unwrap());
        });
        let mut player = Player {
            recorder,
            live,
            clock,
            model: Model::default(),
            tokens: BTreeMap::new(),
            actor: Actor::Main,
            tracks: ACTORS.map(track),
            has_moved: false,
            second_thread: (jobs, tokens),
        };
        steps.iter().for_each(|step| player.take(step, check));
        player.check(check);
        (player.model, recorder.snapshot().unwrap())
    })
}
