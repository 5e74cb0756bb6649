//! Works out what TFLite's telemetry callbacks leave unsaid.
//!
//! They give no kinds, no span for a partition that times its own operators, and no op for a failure.
//! All three follow from the order of the events within one run of one graph. Graphs nest, as when a
//! `WHILE` node runs its body, so each thread remembers a [`Level`] for each span that it is inside.
//!
//! An unsampled run opens no span for a node, but its failures must still reach the right ones. So the
//! nodes that it is inside are remembered here.
#![forbid(unsafe_code)]

use super::SKIPPED;
use crate::hosts::litert::timers;
use opmeter_model::Kind;
use opmeter_record::{GivenKey, Innermost, Recorder, Span, Status, Text, is_skipped};

/// What is known about the graph that is running directly inside one open span.
#[derive(Clone, Copy, Default)]
struct Level {
    /// That span. A level of any other span is out of date.
    inside: Span,
    partitions_seen: i64,
    /// The index and graph of the last operator, while no node has come after it.
    last_operator: Option<(i64, i64)>,
    /// The index and graph of the last node, while no operator has come after it.
    last_node: Option<(i64, i64)>,
    operators_seen: u64,
}

const DEPTHS: usize = 16;

/// Both arrays are indexed by the depth of the span, which wraps around.
#[derive(Default)]
struct Levels {
    levels: [Level; DEPTHS],
    /// The graph of each op that has begun without a span.
    skipped_graphs: [i64; DEPTHS],
    /// How many of those have not ended, and the open span that they are inside.
    skipped: (usize, Span),
}

impl Levels {
    /// The innermost span, counting those that were skipped.
    fn innermost(&mut self, open: Innermost) -> Innermost {
        if self.skipped.1 != open.token {
            self.skipped = (0, open.token);
        }
        let depth = open.depth + self.skipped.0;
        if depth == open.depth {
            return open;
        }
        Innermost { depth, kind: Kind::Op, graph: self.skipped_graphs[depth % DEPTHS], ..open }
    }

    fn begin_skipped(&mut self, open: Innermost, graph: i64) {
        let depth = (self.innermost(open).depth + 1) % DEPTHS;
        (self.levels[depth], self.skipped_graphs[depth]) = (Level::default(), graph.max(-1));
        self.skipped.0 += 1;
    }

    fn inside(&mut self, span: Innermost) -> &mut Level {
        let level = &mut self.levels[span.depth % DEPTHS];
        if level.inside != span.token {
            *level = Level { inside: span.token, ..Level::default() };
        }
        level
    }
}

/// A graph cannot call itself, so an op inside an op of its own graph is a delegate's.
fn is_op_of(span: Innermost, graph: i64) -> bool {
    span.kind.is_op() && span.graph == graph.max(-1)
}

/// Begins a node, or an operator of the delegate's node that is open. Returns a short token, or [`SKIPPED`].
pub fn begin(recorder: &Recorder, name: Text, index: i64, graph: i64) -> Option<u32> {
    recorder.is_enabled().then_some(())?;
    let kind = recorder.with_thread_state(|levels: &mut Levels, open| {
        let innermost = levels.innermost(open);
        if is_op_of(innermost, graph) {
            return Kind::DelegateOp;
        }
        let level = levels.inside(innermost);
        (level.last_operator, level.last_node) = (None, Some((index, graph)));
        Kind::Op
    })?;
    let span = recorder.begin(GivenKey::of(name, kind, index, graph));
    if is_skipped(span) {
        recorder.with_thread_state(|levels: &mut Levels, open| levels.begin_skipped(open, graph));
        return Some(SKIPPED);
    }
    (span != 0).then_some(span as u32)
}

pub fn end_skipped(recorder: &Recorder) {
    recorder
        .with_thread_state(|levels: &mut Levels, _| levels.skipped.0 = levels.skipped.0.saturating_sub(1));
}

/// Adds an operator that a delegate timed. If its node has no open span, a new partition starts
/// wherever the operators' indices start again, or a node has come between.
pub fn add(recorder: &Recorder, name: Text, duration_ns: u64, index: i64, graph: i64) {
    if !recorder.is_enabled() {
        return;
    }
    let partition = recorder.with_thread_state(|levels: &mut Levels, open| {
        let innermost = levels.innermost(open);
        if is_op_of(innermost, graph) {
            return None;
        }
        let level = levels.inside(innermost);
        let last = level.last_operator.replace((index, graph));
        let continues =
            last.is_some_and(|(last_index, last_graph)| last_graph == graph && last_index < index);
        level.partitions_seen += i64::from(!continues);
        level.operators_seen += 1;
        level.last_node = None;
        Some(level.partitions_seen - 1)
    });
    let key = |kind| GivenKey::of(name, kind, index, graph);
    match partition {
        Some(Some(partition)) => {
            recorder.add_in_partition(partition, key(Kind::DelegateProfiledOp), duration_ns)
        }
        Some(None) => recorder.add(key(Kind::DelegateOp), duration_ns),
        None => {}
    }
}

/// Reports the status that ends one run of a graph. With `blames_node`, it is put down to the graph's
/// last node, since a node that fails is the last to run.
pub fn report_graph_end(recorder: &Recorder, key: GivenKey, status: Status, blames_node: bool) {
    let ended = recorder.with_thread_state(|levels: &mut Levels, open| {
        let innermost = levels.innermost(open);
        std::mem::take(levels.inside(innermost))
    });
    if let Some(level) = ended {
        // XNNPACK has a profiler in sight in every run, sampled or not.
        let (calls, operators) = (level.partitions_seen as u64, level.operators_seen);
        if calls != 0 {
            recorder
                .add_overhead(timers::readings_ns(calls, operators) + timers::listing_ns(calls, operators));
        }
        recorder.report_about(key, status, level.last_node.filter(|_| blames_node));
    }
}
