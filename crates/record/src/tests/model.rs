//! What a profile should say, worked out the slow way: it keeps every call, and adds them up at the end.
//! It shares no code with the recorder.

use std::collections::{BTreeMap, BTreeSet};

use opmeter_model::{Histogram, Kind, Profile, RowKey, RunKey};

use super::programs::{ACTORS, Actor};

/// What a call passes on to those that begin inside it.
#[derive(Clone, Default)]
struct Inside {
    name: RunKey,
    /// The run on the same actor, and the innermost call, as positions in [`Model::calls`].
    run: Option<usize>,
    caller: Option<usize>,
    is_helping: bool,
}

#[derive(Clone)]
struct Call {
    key: RowKey,
    actor: Actor,
    start: u64,
    /// The time, and how many calls had ended before.
    end: Option<(u64, usize)>,
    self_ns: u64,
    around: Inside,
    inside: Inside,
    /// Its parent on another actor.
    works_for: Option<usize>,
    detail: &'static str,
}

impl Call {
    fn ns(&self) -> u64 {
        self.end.map_or(0, |(end, _)| end - self.start)
    }

    fn ended_before(&self, other: &Self) -> bool {
        self.end.zip(other.end).is_some_and(|((_, ours), (_, theirs))| ours < theirs)
    }
}

#[derive(Default)]
pub struct Model {
    pub now: u64,
    pub statuses: u64,
    /// In the order they began.
    calls: Vec<Call>,
    ended: usize,
    /// The rows of the calls that ended after one that they began in, or before one that began in them.
    overlapping: BTreeSet<RowKey>,
    /// The calls that were the next above one when it ended.
    outliving: BTreeSet<usize>,
    /// For each actor, oldest first.
    open: [Vec<usize>; ACTORS.len()],
}

impl Model {
    pub fn open(&self, actor: Actor) -> &[usize] {
        &self.open[actor as usize]
    }

    pub fn key(&self, call: usize) -> &RowKey {
        &self.calls[call].key
    }

    /// Whether it is open although the run or the pass around it has ended.
    pub fn is_left_open(&self, call: usize) -> bool {
        self.calls[call].inside.caller != Some(call)
    }

    fn inside(&self, call: Option<&usize>) -> Inside {
        call.map(|&call| self.calls[call].inside.clone()).unwrap_or_default()
    }

    /// Time passes. It is the self time of the innermost call of each actor but `busy`.
    pub fn wait(&mut self, ns: u64, busy: Option<Actor>) {
        self.now += ns;
        for actor in ACTORS.into_iter().filter(|&actor| Some(actor) != busy) {
            if let Some(&innermost) = self.open[actor as usize].last() {
                self.calls[innermost].self_ns += ns;
            }
        }
    }

    /// `key` is without what it inherits, unless it is a run's. Returns the call's position.
    pub fn begin(&mut self, actor: Actor, mut key: RowKey, parent: Option<usize>) -> usize {
        let (position, mut works_for) = (self.calls.len(), None);
        let mut around = self.inside(parent.as_ref().or(self.open(actor).last()));
        if let Some(parent) = parent.filter(|&parent| self.calls[parent].actor != actor) {
            works_for = around.caller.filter(|_| self.calls[parent].actor.device() == actor.device());
            let is_helping = works_for.is_some_and(|parent| self.calls[parent].key.kind != Kind::Run);
            around = Inside { run: None, caller: None, is_helping, ..around };
        }
        let mut inside = Inside { caller: Some(position), ..around.clone() };
        if key.kind == Kind::Run {
            inside = Inside { name: key.run_key(), run: Some(position), is_helping: false, ..inside };
        } else {
            let RunKey { model, variant, phase } = around.name.clone();
            key = RowKey { model, variant, phase, device: actor.device().into(), ..key };
        }
        let (start, end, self_ns, detail) = (self.now, None, 0, "");
        self.calls.push(Call { key, actor, start, end, self_ns, around, inside, works_for, detail });
        self.open[actor as usize].push(position);
        position
    }

    pub fn end(&mut self, call: usize, detail: &'static str) {
        let Call { actor, key: RowKey { kind, .. }, inside: Inside { run, .. }, .. } = self.calls[call];
        let open = &mut self.open[actor as usize];
        let depth = open.iter().position(|&other| other == call).unwrap();
        open.remove(depth);
        let (below, above) = self.open[actor as usize].split_at(depth);
        self.outliving.extend(above.first());
        for &overlapping in above.first().into_iter().flat_map(|next| [next, &call]) {
            self.overlapping.insert(self.calls[overlapping].key.clone());
        }
        if matches!(kind, Kind::Run | Kind::Pass) {
            let outside = self.inside(below.last());
            let left_open = above.iter().take_while(|&&inner| self.calls[inner].inside.run == run).count();
            for &inner in &above[..left_open] {
                let run = if kind == Kind::Run { outside.run } else { run };
                self.calls[inner].inside = Inside { run, ..outside.clone() };
            }
        }
        (self.calls[call].end, self.calls[call].detail) = (Some((self.now, self.ended)), detail);
        self.ended += 1;
    }

    /// An event on the device that starts now, in the run that `caller` is in.
    pub fn place(&mut self, caller: Actor, key: RowKey, ns: u64) {
        let RunKey { model, variant, phase } = self.inside(self.open(caller).last()).name;
        self.calls.push(Call {
            key: RowKey { model, variant, phase, device: Actor::Device.device().into(), ..key },
            actor: Actor::Device,
            start: self.now,
            end: Some((self.now + ns, self.ended)),
            self_ns: ns,
            around: Inside::default(),
            inside: Inside::default(),
            works_for: None,
            detail: "",
        });
    }

    fn finished(&self) -> impl Iterator<Item = (usize, &Call)> {
        self.calls.iter().enumerate().filter(|(_, call)| call.end.is_some())
    }

    fn rows(&self) -> BTreeMap<&RowKey, Vec<usize>> {
        let is_shard = |call: &Call| call.works_for.is_some_and(|parent| self.calls[parent].key == call.key);
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for (position, call) in self.finished().filter(|(_, call)| !is_shard(call)) {
            rows.entry(&call.key).or_default().push(position);
        }
        rows
    }

    /// The least and the most that some calls of a row can total. A call that its own row has called
    /// counts once. So may one that only began and ended inside another. Rows that overlap call nothing.
    fn total_ns(&self, calls: &[usize]) -> (u64, u64) {
        let is_in = |inner: usize, outer: usize| {
            let (a, b) = (&self.calls[inner], &self.calls[outer]);
            outer < inner && a.actor == b.actor && a.ended_before(b)
        };
        let callers = |call: usize| {
            let all =
                std::iter::successors(self.calls[call].around.caller, |&it| self.calls[it].around.caller);
            all.take_while(|&it| self.key(it).kind != Kind::Run && !self.overlapping.contains(self.key(it)))
        };
        let sum = |is_inside: &dyn Fn(usize) -> bool| {
            calls.iter().filter(|&&call| !is_inside(call)).map(|&call| self.calls[call].ns()).sum()
        };
        (
            sum(&|call| calls.iter().any(|&outer| is_in(call, outer))),
            sum(&|call| callers(call).any(|outer| calls.contains(&outer) && is_in(call, outer))),
        )
    }

    /// The calls that began in a run on the host, and ended before it.
    fn members(&self, run: usize) -> impl Iterator<Item = (usize, &Call)> {
        let end = self.calls[run].end.map_or(0, |(end, _)| end);
        let later = self.calls.iter().enumerate().skip(run).take_while(move |(_, call)| call.start <= end);
        later.filter(move |(_, call)| {
            call.around.run == Some(run) && call.key.device.is_empty() && call.ended_before(&self.calls[run])
        })
    }

    /// Whether a run has outlived one of another model or phase that it began in.
    fn have_runs_overlapped(&self, actor: Actor) -> bool {
        self.outliving.iter().map(|&call| &self.calls[call]).any(|inner| {
            let outer = inner.around.run.map(|outer| &self.calls[outer]);
            (inner.actor, inner.key.kind) == (actor, Kind::Run)
                && outer.is_some_and(|outer| {
                    (&outer.key.model, outer.key.phase) != (&inner.key.model, inner.key.phase)
                        && outer.ended_before(inner)
                })
        })
    }

    fn attributed_ns(&self, run: usize) -> u64 {
        let outer = &self.calls[run].key;
        let part = |(position, call): (usize, &Call)| match call.key.kind {
            Kind::Run if (&call.key.model, call.key.phase) == (&outer.model, outer.phase) => 0,
            Kind::Run if self.have_runs_overlapped(call.actor) => 0,
            Kind::Run => call.self_ns + self.attributed_ns(position),
            _ => call.self_ns,
        };
        self.members(run).map(part).sum()
    }

    /// The events of each actor's timeline.
    pub fn events(&self, actor: Actor) -> usize {
        self.finished().filter(|(_, call)| call.actor == actor).count()
    }

    /// What holds on any clock.
    pub fn check_counts(&self, profile: &Profile) {
        let (runs, rows): (Vec<_>, Vec<_>) =
            self.rows().into_iter().partition(|(key, _)| key.kind == Kind::Run);
        let counts: Vec<_> = profile.rows.iter().map(|(key, row)| (&**key, row.count() as usize)).collect();
        assert_eq!(counts, rows.iter().map(|(key, calls)| (*key, calls.len())).collect::<Vec<_>>());
        let counts: BTreeMap<_, _> =
            profile.runs.iter().map(|(key, runs)| (key.clone(), runs.time.series.count as usize)).collect();
        assert_eq!(counts, runs.iter().map(|(key, calls)| (key.run_key(), calls.len())).collect());
        assert_eq!(profile.telemetry.values().sum::<u64>(), self.statuses);
        let expected = ["open_span", "timeline_dropped", "mismatched_pass"];
        assert!(
            profile.losses.keys().all(|cause| expected.contains(&cause.as_str())),
            "{:?}",
            profile.losses
        );

        let self_ns: u64 = profile.rows.values().map(|row| row.self_ns).sum();
        let paths = profile.paths.iter().filter(|path| path.key.kind != Kind::Run);
        assert_eq!(paths.map(|path| path.self_ns).sum::<u64>(), self_ns);
    }

    pub fn check_times(&self, profile: &Profile) {
        self.check_counts(profile);
        for (key, calls) in self.rows() {
            let is_worker =
                |call: &&Call| call.works_for.is_some_and(|parent| self.calls[parent].key == *key);
            let workers: Vec<_> = self.finished().map(|(_, call)| call).filter(is_worker).collect();
            let actors: BTreeSet<_> = workers.iter().map(|call| call.actor as usize).collect();
            let (time, counted) = match key.kind {
                Kind::Run => (&profile.runs[&key.run_key()].time, profile.runs[&key.run_key()].workers),
                _ => (&profile.rows[key].time, *profile.rows[key].workers),
            };
            assert_eq!(counted.total_ns, workers.iter().map(|call| call.ns()).sum(), "{key:?}");
            assert_eq!(counted.threads as usize, actors.len(), "{key:?}");

            let mut sorted: Vec<u64> = calls.iter().map(|&call| self.calls[call].ns()).collect();
            sorted.sort_unstable();
            assert_eq!(time.sum_ns(), sorted.iter().sum());
            assert_eq!(time.series.sum_of_squares, sorted.iter().map(|&ns| u128::from(ns).pow(2)).sum());
            assert_eq!(
                (time.series.min as u64, time.series.max as u64),
                (sorted[0], sorted[sorted.len() - 1])
            );
            let mut histogram = Histogram::default();
            sorted.iter().for_each(|&ns| histogram.record(ns));
            assert_eq!(time.histogram, histogram);
            for percent in [50, 90, 99] {
                let exact = sorted[(sorted.len() * usize::from(percent)).div_ceil(100) - 1];
                assert!(time.percentile_ns(percent).unwrap().abs_diff(exact) <= exact / 50);
            }
            if key.kind == Kind::Run {
                self.check_runs(profile, key, &calls)
            } else {
                self.check_row(profile, key, &calls)
            }
        }
        let open = self
            .open
            .iter()
            .flatten()
            .map(|&call| (&self.calls[call].key, self.now - self.calls[call].start));
        let mut expected: Vec<_> = open.collect();
        let mut named: Vec<_> = profile.open_spans.iter().map(|span| (&*span.key, span.elapsed_ns)).collect();
        expected.sort();
        named.sort();
        assert_eq!(named, expected);
    }

    fn check_row(&self, profile: &Profile, key: &RowKey, calls: &[usize]) {
        let row = &profile.rows[key];
        let self_ns = |calls: &[usize]| calls.iter().map(|&call| self.calls[call].self_ns).sum::<u64>();
        let those = |is_one: &dyn Fn(&Call) -> bool| -> Vec<usize> {
            calls.iter().copied().filter(|&call| is_one(&self.calls[call])).collect()
        };
        let check_total = |total_ns: u64, calls: &[usize]| {
            let (least, most) = self.total_ns(calls);
            assert!((least..=most).contains(&total_ns), "{total_ns} is not in {least}..={most} for {key:?}");
        };
        assert_eq!(row.self_ns, self_ns(calls), "{key:?}");
        assert_eq!(row.helping_ns, self_ns(&those(&|call| call.around.is_helping)), "{key:?}");
        check_total(row.total_ns(), calls);
        let details: BTreeSet<_> =
            calls.iter().map(|&call| self.calls[call].detail).filter(|it| !it.is_empty()).collect();
        assert_eq!(row.details.named.len(), details.len());
        for text in details {
            let (detail, calls) = (row.details.named[&text.into()], those(&|call| call.detail == text));
            assert_eq!(
                (detail.count as usize, detail.self_ns, detail.is_partial),
                (calls.len(), self_ns(&calls), false)
            );
            check_total(detail.total_ns, &calls);
        }
    }

    fn check_runs(&self, profile: &Profile, key: &RowKey, calls: &[usize]) {
        let runs = &profile.runs[&key.run_key()];
        let attributed_ns = calls.iter().map(|&run| self.attributed_ns(run)).sum();
        assert_eq!((runs.split.attributed_ns, runs.split.overlap_ns), (attributed_ns, 0), "{key:?}");
        assert_eq!(runs.split.unattributed_ns, runs.time.sum_ns() - attributed_ns);
        // The squares show that each run got its own ops, and not another's.
        let ops_ns = |&run: &usize| -> u64 {
            self.members(run).filter(|(_, call)| call.key.kind == Kind::Op).map(|(_, op)| op.self_ns).sum()
        };
        let squares = runs.graphs.get(&Some(0)).map_or(0, |graph| graph.self_time.sum_of_squares);
        assert_eq!(squares, calls.iter().map(|run| u128::from(ops_ns(run)).pow(2)).sum(), "{key:?}");
    }
}
