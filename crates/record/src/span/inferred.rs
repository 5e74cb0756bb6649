//! Recording for a host that leaves things unsaid, as TFLite's telemetry callbacks do: they give no
//! kinds, no span for a partition that times its own operators, and no op for a failure.
#![forbid(unsafe_code)]

use std::cell::Cell;

use crate::identity::call_tree::{Key, Role};
use crate::stats::record::Details;
use crate::thread::lane::Current;
use crate::{Recorder, Span, Subject, Text};
use opmeter_model::{Kind, Loss};

/// What is known about the graph that is running directly inside one open span.
#[derive(Clone, Copy, Default)]
struct Level {
    /// That span. A level of any other is out of date.
    inside: Span,
    partitions_seen: i64,
    /// The index and graph of the last operator, while no node has come after it.
    last_operator: Option<(i64, i64)>,
    /// The index and graph of the last node, while no operator has come after it.
    last_node: Option<(i64, i64)>,
}

/// By the depth of the span.
#[derive(Default)]
pub struct Levels([Cell<Level>; 16]);

impl Levels {
    pub fn clear(&self) {
        self.0.iter().for_each(|level| level.set(Level::default()));
    }
}

impl Current<'_> {
    fn change_level<T>(self, change: impl FnOnce(&mut Level) -> T) -> T {
        let inside = self.stack.top().token();
        let cell = &self.levels.0[self.stack.open().len() % self.levels.0.len()];
        let mut level = Some(cell.get())
            .filter(|level| level.inside == inside)
            .unwrap_or(Level { inside, ..Level::default() });
        let outcome = change(&mut level);
        cell.set(level);
        outcome
    }

    /// A graph cannot call itself, so an op inside an op of its own graph is a delegate's.
    fn is_inside_op_of(self, graph: i64) -> bool {
        let top = self.entry_of(self.stack.top());
        top.kind.is_op() && top.graph == graph.max(-1)
    }
}

impl Recorder {
    /// Begins a node, or an operator of the delegate node that is open. Returns a 32-bit handle.
    pub fn begin_inferred(&self, name: Text, index: i64, graph: i64) -> Option<u32> {
        let lane = self.if_recording()?;
        let kind = if lane.is_inside_op_of(graph) { Kind::DelegateOp } else { Kind::Op };
        if kind == Kind::Op {
            lane.change_level(|level| (level.last_operator, level.last_node) = (None, Some((index, graph))));
        }
        Some(self.begin(Subject::new(name, kind, index, graph)))
            .filter(|&span| span != 0)
            .map(|span| span as u32)
    }

    pub fn end_inferred(&self, handle: u32) {
        let has_handle = |&token: &Span| token != 0 && token as u32 == handle;
        let here = |lane: Current| lane.stack.open().iter().rev().map(|frame| frame.token()).find(has_handle);
        let elsewhere = || {
            let lane = self.lanes.of_token(handle.into())?;
            lane.stack.spans(&lane.side.lock()).map(|span| span.token).find(has_handle)
        };
        match self.lanes.find().and_then(here).or_else(elsewhere) {
            Some(span) => self.end(span),
            None => self.count(Loss::StrayEnd),
        }
    }

    /// Adds an operator that a delegate timed. Without an open delegate node, a new partition
    /// starts wherever the operators' indices restart or a node has come between.
    pub fn add_inferred(&self, name: Text, duration_ns: u64, index: i64, graph: i64) {
        let Some(lane) = self.if_recording() else { return };
        let (kind, scope) = if lane.is_inside_op_of(graph) {
            (Kind::DelegateOp, lane.scope())
        } else {
            let partition = lane.change_level(|level| {
                let last = level.last_operator.replace((index, graph));
                let continues =
                    last.is_some_and(|(last_index, last_graph)| last_graph == graph && last_index < index);
                level.partitions_seen += i64::from(!continues);
                level.last_node = None;
                level.partitions_seen - 1
            });
            let key = Key::new(b"", Kind::Op, partition, graph).with_role(Role::Partition);
            (
                Kind::DelegateProfiledOp,
                lane.own_entry(lane.scope(), &key).map_or(lane.scope(), |entry| entry.inside),
            )
        };
        lane.add_in(scope, Subject::new(name, kind, index, graph), duration_ns, &Details::default());
    }

    /// Reports the status that ends one run of a graph. With `blames_node`, it is put down to the
    /// graph's last node: a node that fails is the last to run.
    pub fn report_graph_end(&self, subject: Subject, word: u64, blames_node: bool) {
        let ended = self.lanes.find().map(|lane| lane.change_level(std::mem::take));
        self.report_blaming(subject, word, ended.and_then(|level| level.last_node).filter(|_| blames_node));
    }
}
