//! Pairs begins with ends, to make spans.
//!
//! Edges arrive in time order. An end closes a begin of the same *scope*, which is its track or, for an
//! asynchronous pair, its category, scope and id. Edges with the same time are taken in the order of the file. That order
//! means nothing on a track that was not written in time order, which is called *shuffled*. Such edges
//! are held until the time moves on, and then put in the order that makes the most sense.

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::calls::Calls;
use super::labels::Labels;
use super::limits;
use super::sort::{Record, Sorter};
use super::span::Span;
use super::trace::Trace;
use super::tracks::{Purpose, Tracks};
use opmeter_model::Result;

#[derive(Clone, Copy)]
pub struct Edge {
    pub time_ns: i64,
    pub is_end: bool,
    pub label: u32,
    pub track: u32,
    pub async_id: Option<u64>,
    pub call: u32,
    /// Its place in the file.
    pub position: u64,
}

impl From<Edge> for Record {
    fn from(edge: Edge) -> Self {
        let order = edge.position << 2 | u64::from(edge.async_id.is_some()) << 1 | u64::from(edge.is_end);
        Self {
            time_ns: edge.time_ns,
            order,
            label: edge.label,
            track: edge.track,
            tag: edge.async_id.unwrap_or(0),
            call: edge.call,
        }
    }
}

impl From<Record> for Edge {
    fn from(Record { time_ns, order, label, track, tag, call }: Record) -> Self {
        let async_id = (order & 2 != 0).then_some(tag);
        Self { time_ns, is_end: order & 1 != 0, label, track, async_id, call, position: order >> 2 }
    }
}

/// Adds a span for each begin, an open one if it has no end. Returns how many ends had no begin.
pub fn pair(edges: Sorter, trace: &mut Trace, async_is_on_thread: bool) -> Result<u64> {
    let Trace { labels, tracks, spans, .. } = trace;
    let mut pairing = Pairing {
        labels,
        tracks,
        async_is_on_thread,
        spans,
        open: HashMap::default(),
        open_count: 0,
        shuffled: Vec::new(),
        stray_ends: 0,
    };
    edges.drain(&mut |group| group.iter().try_for_each(|&record| pairing.add(record.into())))?;
    pairing.settle_shuffled()?;
    for begin in std::mem::take(&mut pairing.open).into_values().flatten() {
        pairing.emit(begin, None)?;
    }
    Ok(pairing.stray_ends)
}

/// A track, an asynchronous id, or both.
type Scope = (Option<u32>, Option<u64>);

struct Pairing<'a> {
    labels: &'a Labels,
    tracks: &'a mut Tracks,
    async_is_on_thread: bool,
    spans: &'a mut Sorter,
    open: HashMap<Scope, Vec<Edge>, RandomState>,
    open_count: usize,
    /// The edges of the current time whose order in the file says nothing.
    shuffled: Vec<Edge>,
    stray_ends: u64,
}

impl Pairing<'_> {
    fn add(&mut self, edge: Edge) -> Result<()> {
        let is_full = self.shuffled.len() == limits::OPEN_SPANS_PER_THREAD;
        if self.shuffled.first().is_some_and(|first| is_full || first.time_ns != edge.time_ns) {
            self.settle_shuffled()?;
        }
        if self.tracks.all[edge.track as usize].has_shuffled_edges {
            self.shuffled.push(edge);
            Ok(())
        } else if edge.is_end {
            self.end(edge, false).map(drop)
        } else {
            self.begin(edge)
        }
    }

    /// Within one time: the ends of earlier spans, then the begins, then the ends of those.
    fn settle_shuffled(&mut self) -> Result<()> {
        let mut edges = std::mem::take(&mut self.shuffled);
        let mut late_ends = Vec::new();
        for &end in edges.iter().filter(|edge| edge.is_end) {
            if !self.end(end, true)? {
                late_ends.push(end);
            }
        }
        edges.drain(..).filter(|edge| !edge.is_end).try_for_each(|begin| self.begin(begin))?;
        self.shuffled = edges;
        late_ends.into_iter().try_for_each(|end| self.end(end, false).map(drop))
    }

    fn scope(&self, edge: &Edge) -> Scope {
        ((edge.async_id.is_none() || self.async_is_on_thread).then_some(edge.track), edge.async_id)
    }

    fn begin(&mut self, edge: Edge) -> Result<()> {
        let stack = self.open.entry(self.scope(&edge)).or_insert_with(|| Vec::with_capacity(1));
        stack.push(edge);
        self.open_count += 1;
        limits::check_open_spans(stack.len(), self.open_count)
    }

    /// Ends the innermost span of the same name or, unless `must_match`, the innermost of all. A plain id holds
    /// across processes, but many tracers count from 1 in each, so a span of the same process goes first.
    fn end(&mut self, end: Edge, must_match: bool) -> Result<bool> {
        let scope = self.scope(&end);
        let name = |edge: &Edge| &self.labels[edge.label].name;
        let process = |edge: &Edge| self.tracks.all[edge.track as usize].id.process;
        let matches =
            |begin: &Edge| begin.label == end.label || name(&end).is_empty() || name(begin) == name(&end);
        let found = self.open.get_mut(&scope).and_then(|stack| {
            let is_near = |begin: &Edge| process(begin) == process(&end);
            let position = (stack.iter().rposition(|begin| is_near(begin) && matches(begin)))
                .or_else(|| stack.iter().rposition(matches))
                .or_else(|| stack.iter().rposition(is_near).filter(|_| !must_match))?;
            Some((stack.remove(position), stack.is_empty()))
        });
        let Some((begin, was_last)) = found else {
            self.stray_ends += u64::from(!must_match);
            return Ok(false);
        };
        if was_last && end.async_id.is_some() {
            self.open.remove(&scope);
        }
        self.open_count -= 1;
        // Either edge may have the arguments.
        let begin = Edge { call: if begin.call == Calls::PLAIN { end.call } else { begin.call }, ..begin };
        self.emit(begin, Some(end.time_ns.abs_diff(begin.time_ns)))?;
        Ok(true)
    }

    fn emit(&mut self, begin: Edge, duration_ns: Option<u64>) -> Result<()> {
        let is_off_thread = begin.async_id.is_some() && !self.async_is_on_thread;
        let track =
            if is_off_thread { self.tracks.beside(begin.track, Purpose::Asynchronous)? } else { begin.track };
        let family = begin.async_id.filter(|_| is_off_thread);
        let Edge { time_ns, label, call, .. } = begin;
        self.spans.push(Span { time_ns, duration_ns, label, track, family, call }.into())
    }
}
