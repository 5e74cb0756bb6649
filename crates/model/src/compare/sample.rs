//! Seeded profiles for tests, with something in every field.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::*;

/// Names and indices come from small pools, so that two profiles overlap and sometimes disagree.
pub struct Dice {
    state: u64,
    /// Whether numbers reach the ends of their types.
    is_extreme: bool,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { state: seed, is_extreme: false }
    }

    pub fn extreme(seed: u64) -> Self {
        Self { state: seed, is_extreme: true }
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.state =
            self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 32) % limit
    }

    /// Roughly normal, with a deviation of 1.
    pub fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.below(1000) as f64 / 999.0).sum::<f64>() - 6.0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize].clone()
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.below(3) > 0).then(|| make(self))
    }

    fn some<T, C: FromIterator<T>>(&mut self, most: u64, mut make: impl FnMut(&mut Self) -> T) -> C {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    fn number(&mut self) -> u64 {
        let ordinary = self.below(1_000_000) >> self.below(20);
        if self.is_extreme { self.pick(&[0, ordinary, 1 << 63, u64::MAX]) } else { ordinary }
    }

    fn index(&mut self) -> i64 {
        if self.is_extreme { self.pick(&[0, 1, -1, i64::MIN, i64::MAX]) } else { self.below(3) as i64 }
    }

    fn rate(&mut self) -> f64 {
        if self.is_extreme {
            self.pick(&[0.0, 5e-324, 2.5, f64::MAX])
        } else {
            self.pick(&[1.0, 2.5, 2.999_7])
        }
    }

    fn name(&mut self) -> Name {
        self.pick::<&[u8]>(&[b"", b"CONV_2D", b"ADD", b"b | a", "caf\u{e9}".as_bytes(), b"\xff\0\"<,;\n"])
            .into()
    }

    fn model(&mut self) -> Name {
        self.pick(&["", "", "net"]).into()
    }

    fn variant(&mut self) -> Name {
        self.pick::<&[u8]>(&[b"", b"", b"", b"decode", b"1x\xff\"<,;\n"]).into()
    }

    fn device(&mut self) -> Name {
        self.pick::<&[u8]>(&[b"", b"", b"", b"", b"GPU:0", b"\xfe\"<,;\n"]).into()
    }

    /// From 0 to `whole`.
    fn part_of(&mut self, whole: u64) -> u64 {
        self.pick(&[0, 0, whole / 3, whole])
    }

    fn phase(&mut self) -> Phase {
        self.pick(&[Phase::Steady, Phase::Steady, Phase::Steady, Phase::WarmUp, Phase::Init])
    }

    fn stamp(&mut self) -> Stamp {
        Stamp { time_ns: self.number(), sequence: self.below(3) as u32 }
    }

    fn series(&mut self) -> Series {
        let mut series = Series::default();
        for _ in 0..self.below(3) {
            series.record((self.number() as i64).wrapping_sub(self.below(2) as i64 * 500), self.stamp());
        }
        series
    }

    fn timing(&mut self) -> Timing {
        let mut timing = Timing::default();
        for _ in 0..=self.below(12) {
            timing.record(self.number(), self.stamp());
        }
        timing
    }

    fn key(&mut self) -> RowKey {
        use Kind::*;
        let partition = |dice: &mut Self| {
            let choices = [Partition::Index(dice.index()), Partition::Named(dice.name())];
            dice.pick(&choices)
        };
        let kind =
            self.pick(&[Op, Op, Op, Default, DelegateOp, DelegateProfiledOp, Runtime, Pass, Telemetry]);
        RowKey {
            phase: self.phase(),
            model: self.model(),
            kind,
            graph: self.maybe(Self::index),
            parent: self.maybe(partition).filter(|_| self.is_extreme || kind.is_inside_delegate()),
            index: self.maybe(Self::index),
            name: self.maybe(Self::name),
            op_type: self.name(),
            variant: self.variant(),
            device: self.device(),
        }
    }

    fn key_or_run(&mut self) -> RowKey {
        let choices = [self.key(), RowKey::new(Kind::Run, "run"), RowKey::new(Kind::Op, "ADD")];
        self.pick(&choices)
    }

    fn workers(&mut self) -> Workers {
        let least = u64::from(!self.is_extreme);
        self.maybe(|dice| Workers { total_ns: dice.number(), threads: dice.number().max(least) })
            .unwrap_or_default()
    }

    fn detail(&mut self) -> Detail {
        let (count, total_ns, self_ns) = (self.number().max(1), self.number(), self.number());
        Detail { count, total_ns, self_ns, is_partial: self.below(4) == 0 }
    }

    fn details(&mut self) -> Breakdown {
        let other = self.maybe(|dice| Detail { is_partial: false, ..dice.detail() });
        Breakdown {
            named: self.some(3, |dice| (dice.name(), dice.detail())),
            other: other.unwrap_or_default(),
        }
    }

    fn row(&mut self) -> Row {
        let (self_ns, calls) = (self.number(), self.number());
        let without_flops = self.part_of(calls);
        Row {
            time: self.timing(),
            self_ns,
            recursive_ns: self.number(),
            uncertain_ns: self.number(),
            run_order: self.number(),
            memory: self.series().into(),
            sizes: IrSizes { calls: self.number(), before: self.number(), after: self.number() }.into(),
            work: Work {
                calls,
                flops: u128::from(self.number()).pow(2),
                bytes: self.number().into(),
                without_flops,
                without_bytes: self.part_of(calls - without_flops),
            }
            .into(),
            failures: self.some(2, |dice| (dice.name(), dice.number())),
            helping_ns: self.part_of(self_ns),
            workers: self.workers().into(),
            details: self.maybe(Self::details).unwrap_or_default().into(),
        }
    }

    fn split(&mut self) -> RunTime {
        RunTime { attributed_ns: self.number(), unattributed_ns: self.number(), overlap_ns: self.number() }
    }

    fn runs(&mut self) -> Runs {
        let (mut time, unsampled) = (self.timing(), self.maybe(Self::timing).filter(|_| self.below(2) == 0));
        let unsampled = unsampled.unwrap_or_default();
        if unsampled.series.count > 0 && self.below(3) == 0 {
            time = Timing::default();
        }
        time.merge(&unsampled);
        let mut slowest = self.some(4, Self::slow_run);
        SlowRun::keep_slowest(&mut slowest);
        Runs {
            time,
            unsampled: Unsampled { count: unsampled.series.count, total_ns: unsampled.sum_ns() },
            slowest,
            split: self.split(),
            given_total: self.series(),
            given_memory: self.series(),
            tokens: Tokens { count: self.number(), runs: self.number(), total_ns: self.number() },
            graphs: self.some(2, |dice| {
                (dice.maybe(Self::index), GraphRuns { self_time: dice.series(), step_total: dice.series() })
            }),
            delegate_total: self.series(),
            workers: self.workers(),
        }
    }

    fn slow_run(&mut self) -> SlowRun {
        let (duration_ns, is_unsampled, has_lost_events) =
            (self.number(), self.below(4) == 0, self.below(4) == 0);
        let events = self.some(if is_unsampled || has_lost_events { 0 } else { 3 }, |dice| {
            let (key, duration_ns) = (Arc::new(dice.key_or_run()), dice.number());
            let (offset_ns, self_ns) = (dice.number(), dice.part_of(duration_ns));
            RunEvent { key, offset_ns, duration_ns, self_ns, is_added: dice.below(4) == 0 }
        });
        let (start_unix_ns, waiting_ns) = (self.number(), self.maybe(|dice| dice.part_of(duration_ns)));
        SlowRun { start_unix_ns, duration_ns, waiting_ns, is_unsampled, has_lost_events, events }
    }

    fn shape(&mut self) -> Shape {
        if self.below(5) == 0 {
            return Shape::Tuple(self.some(2, Self::shape));
        }
        let dim = |dice: &mut Self| {
            let choices = [Dim::Static(dice.number()), Dim::Bounded(dice.number()), Dim::Unknown];
            dice.pick(&choices)
        };
        Shape::Array(ArrayShape { element: self.name(), dims: self.maybe(|dice| dice.some(2, dim)) })
    }

    fn op(&mut self) -> (OpId, OpInfo) {
        let ids = [
            OpId::Index(self.index()),
            OpId::Index(self.index()),
            OpId::Name(self.name()),
            OpId::Inner { partition: self.index(), index: self.index() },
        ];
        let info = OpInfo {
            op_type: self.maybe(Self::name),
            name: self.maybe(Self::name),
            long_name: self.maybe(Self::name),
            short_name: self.maybe(Self::name),
            description: self.maybe(Self::name),
            category: self.maybe(Self::name),
            layer: self.maybe(Self::name),
            source: self.maybe(Self::name),
            output_names: self.some(2, Self::name),
            operands: self.some(2, Self::shape),
            results: self.some(1, Self::shape),
            attributes: self.some(2, |dice| (dice.name(), dice.name())),
            calls: self.some(2, Self::index),
            replaces: self.some(2, Self::index),
            cost: Cost {
                flops: self.maybe(Self::number),
                transcendentals: self.maybe(Self::number),
                bytes: self.maybe(Self::number),
                optimal_seconds: self.maybe(Self::rate),
                lower_bound: self.maybe(Self::name),
                changed: self.below(4) == 0,
            },
        };
        (self.pick(&ids), info)
    }

    fn counters(&mut self) -> Counters {
        Counters {
            clock_ghz: self.rate(),
            graphs: self.some(2, |dice| {
                let ops = dice.some(3, |dice| (dice.index(), dice.number()));
                (dice.index(), GraphCycles { total: dice.number(), ops })
            }),
            extra_metrics: self.some(2, |dice| (dice.name(), dice.index())),
        }
    }

    fn paths(&mut self) -> Vec<CallPath> {
        let mut paths: Vec<CallPath> = Vec::new();
        for _ in 0..self.below(8) {
            let (parent, key) =
                ((self.below(paths.len() as u64 + 1) as u32).checked_sub(1), Arc::new(self.key_or_run()));
            if !paths.iter().any(|path| path.parent == parent && path.key == key) {
                paths.push(CallPath { parent, key, count: self.number(), self_ns: self.number() });
            }
        }
        paths
    }

    fn event(&mut self, thread: u32) -> Event {
        let extents = [
            Extent::Span { duration_ns: self.number() },
            Extent::Added { duration_ns: self.number() },
            Extent::Open,
            Extent::Status { source: self.number() as u32, code: self.number() as u32 },
        ];
        Event {
            key: Arc::new(self.key_or_run()),
            thread,
            time_ns: self.number(),
            extent: self.pick(&extents),
            metadata: self.maybe(|dice| [dice.index(), dice.index()]),
        }
    }

    fn process(&mut self) -> Process {
        let host = self.some(1, |dice| ("cpu".into(), dice.name()));
        Process {
            id: self.below(2),
            name: "host".into(),
            origin_unix_ns: self.number() & !0xfffff,
            host,
            fate: self.pick(&[None, None, Some(Fate::Running), Some(Fate::Finished), Some(Fate::Died)]),
        }
    }

    pub fn profile(&mut self) -> Profile {
        let processes: Vec<Process> = (0..=self.below(2)).map(|_| self.process()).collect();
        let threads: Vec<Thread> = self.some(3, |dice| {
            let is_track = dice.below(3) == 0;
            Thread {
                process: dice.below(processes.len() as u64) as u32,
                id: dice.number(),
                name: dice.name(),
                split: dice.split(),
                is_track,
                device: if is_track { dice.device() } else { Name::default() },
            }
        });
        let open_spans = (0..threads.len() as u32).flat_map(|thread| {
            self.some::<_, Vec<_>>(2, |dice| OpenSpan {
                key: Arc::new(dice.key_or_run()),
                thread,
                elapsed_ns: dice.number(),
            })
        });
        let open_spans = open_spans.collect();
        let timeline =
            (0..threads.len() as u32).flat_map(|thread| self.some::<_, Vec<_>>(4, |dice| dice.event(thread)));
        let timeline = timeline.collect();
        let mut rows: BTreeMap<_, _> = self.some(6, |dice| (dice.key().into(), dice.row().into()));
        for index in 0..self.below(5) as i64 {
            rows.insert(
                RowKey { graph: Some(0), index: Some(index), ..RowKey::new(Kind::Op, "ADD") }.into(),
                self.row().into(),
            );
        }
        Profile {
            rows,
            paths: self.paths(),
            runs: self.some(2, |dice| {
                (RunKey { model: dice.model(), variant: dice.variant(), phase: dice.phase() }, dice.runs())
            }),
            telemetry: self.some(3, |dice| {
                let (source, code) = (dice.number() as u32, dice.below(2) as u32);
                let (graph, op) = (dice.maybe(Self::index), dice.maybe(Self::index));
                (
                    TelemetryKey { model: dice.model(), name: dice.name(), source, code, graph, op },
                    dice.number(),
                )
            }),
            settings: self
                .some(2, |dice| (SettingsKey { name: "s".into(), source: 1, key: dice.name() }, dice.name())),
            outside_passes_ns: self.maybe(Self::number),
            graphs: self.some(3, |dice| {
                let graph = Graph {
                    name: dice.maybe(Self::name),
                    is_entry: dice.below(2) == 0,
                    ops: dice.some(3, Self::op),
                };
                (
                    GraphKey { model: dice.model(), variant: dice.variant(), index: dice.maybe(Self::index) },
                    graph,
                )
            }),
            counters: self.some(2, |dice| (dice.model(), dice.counters())),
            peaks: Peaks {
                flops: self.maybe(Self::rate),
                transcendentals: self.maybe(Self::rate),
                bytes: self.maybe(Self::rate),
            },
            losses: self
                .some(2, |dice| (dice.pick(&["stray_end", "from_the_future"]).into(), dice.number().max(1))),
            timeline,
            threads,
            processes,
            labels: self.some(3, |dice| (dice.name(), dice.name())),
            overhead_ns: self.maybe(Self::number),
            open_spans,
        }
    }
}
