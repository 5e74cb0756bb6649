//! Makes rows of the profiler's events.
//!
//! Only an event's end says what it is, so a node is timed here and added afterwards. That will not do for
//! `If` or `Loop`, whose span must be open while their bodies run. But nodes run in a fixed order, so once
//! such a node has been seen, the node before it gives it away.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ThreadId};

use opmeter_cost::hosts::{layer_in, onnx};
use opmeter_model::{ArrayShape, Dim, Name, Shape};
use opmeter_sys::clock::monotonic_ns;

use super::HOST;
use crate::library::{Context, Description, Details, Place, Span};
use crate::runs::{Run, Scope};
use crate::session;
use crate::shared::{Cache, fingerprint};

/// The graph of all the nodes that are inside another.
const BODIES: i64 = 1;

/// One sampled run, as every thread that works for it sees it.
pub struct Nodes {
    run: Span,
    scope: Scope,
    thread: ThreadId,
    /// The self times of the nodes so far.
    busy_ns: AtomicU64,
}

impl Nodes {
    pub fn of(run: &Run) -> Self {
        let (scope, thread) = (Scope(Some(run.subject)), thread::current().id());
        Self { run: run.span, scope, thread, busy_ns: AtomicU64::new(0) }
    }

    /// Without the profiler, next to no time passes between nodes.
    pub fn profilers_share(&self, run_ns: u64) -> u64 {
        Some(self.busy_ns.load(Relaxed))
            .filter(|&ns| ns > 0)
            .map_or(0, |busy_ns| run_ns.saturating_sub(busy_ns))
    }
}

/// The end of a node's call. The shapes are JSON.
pub struct Event<'a> {
    pub name: &'a [u8],
    pub op_type: &'a [u8],
    pub index: &'a [u8],
    pub provider: &'a [u8],
    pub inputs: &'a [u8],
    pub outputs: &'a [u8],
}

/// An event that has started. It may be a node, or the execution of a graph.
struct Open {
    began_ns: u64,
    /// Stands for where it is: what it is inside, and which node it comes after.
    position: u64,
    latest_child: u64,
    /// Of the nodes inside it.
    inner_ns: u64,
    /// Begun when the first event starts inside it, if it is then known what it is.
    span: Span,
    /// For the outermost event of a thread that helps the run.
    helper: Span,
}

struct Node {
    place: Place,
    /// The fingerprint of the shapes that the costs are for.
    shapes: Option<u64>,
    shows_shapes: bool,
    flops: Option<u64>,
    bytes: Option<u64>,
}

struct Thread {
    open: Vec<Open>,
    /// The node that last ended in no other event, as those of a helping thread do.
    latest_outermost: u64,
    nodes: Cache<Node>,
    /// The node with a body at each position, or `None` if several have been there.
    parents: Cache<Option<(Name, Place)>>,
}

thread_local! {
    static THREAD: RefCell<Thread> = const {
        RefCell::new(Thread { open: Vec::new(), latest_outermost: 0, nodes: Cache::new(), parents: Cache::new() })
    };
}

pub fn start(nodes: &Nodes) {
    let Some(context) = session::context() else { return };
    THREAD.with_borrow_mut(|thread| {
        let (mut position, mut helper) = (fingerprint((nodes.scope.id(), thread.latest_outermost)), 0);
        if let Some(outer) = thread.open.last_mut() {
            if let Some(Some((op_type, place))) =
                thread.parents.get(outer.position).filter(|_| outer.span == 0)
            {
                outer.span = context.begin_op(op_type.as_bytes(), *place);
            }
            position = fingerprint((outer.position, outer.latest_child));
        } else if thread::current().id() != nodes.thread {
            helper = context.begin_span(b"(inter-op thread)", nodes.run);
        }
        thread.open.push(Open { began_ns: 0, position, latest_child: 0, inner_ns: 0, span: 0, helper });
        thread.open.last_mut().into_iter().for_each(|open| open.began_ns = monotonic_ns());
    });
}

/// `read` gives `None` for an event that is not a node's. It is called after the clock has been read.
pub fn stop<'a>(nodes: &Nodes, read: impl FnOnce() -> Option<Event<'a>>) {
    let (ended_ns, Some(context)) = (monotonic_ns(), session::context()) else { return };
    THREAD.with_borrow_mut(|thread| {
        let Some(open) = thread.open.pop() else { return };
        let mut inner_ns = open.inner_ns;
        if let Some(event) = read() {
            inner_ns = ended_ns - open.began_ns;
            nodes.busy_ns.fetch_add(inner_ns.saturating_sub(open.inner_ns), Relaxed);
            thread.record(context, nodes, &open, &event, inner_ns);
        } else {
            context.end(open.span);
        }
        thread.open.last_mut().into_iter().for_each(|outer| outer.inner_ns += inner_ns);
        context.end(open.helper);
    });
}

impl Thread {
    fn record(&mut self, context: &Context, nodes: &Nodes, open: &Open, event: &Event, ns: u64) {
        let identity = fingerprint((nodes.scope.id(), event.name, event.index, event.op_type));
        // The run's own thread has the events of the run and of its graph around every node.
        let is_in_a_body = self.open.len() > if thread::current().id() == nodes.thread { 2 } else { 0 };
        let node = self.nodes.get_or_make(identity, || new_node(nodes.scope, event, is_in_a_body));
        let shapes = fingerprint((event.inputs, event.outputs));
        if node.shapes != Some(shapes) {
            let (operands, results) = (shapes_in(event.inputs), shapes_in(event.outputs));
            // One call's shapes would not fit the mean of the costs, so a node whose shapes change shows none.
            match node.shapes.replace(shapes) {
                None => describe(context, nodes.scope, event, node.place, [&operands, &results]),
                Some(_) if std::mem::take(&mut node.shows_shapes) => {
                    describe(context, nodes.scope, event, node.place, [&[], &[]])
                }
                Some(_) => {}
            }
            let cost = onnx::cost(&String::from_utf8_lossy(event.op_type), &operands, &results);
            (node.flops, node.bytes) = (cost.flops, cost.bytes);
        }
        let details = Details { flops: node.flops, bytes: node.bytes, ..Details::default() };
        match open.span {
            0 => context.add_op(event.op_type, node.place, ns.saturating_sub(open.inner_ns), &details),
            span => context.end_with(span, &details),
        }
        if open.inner_ns > 0 || open.span != 0 {
            let known = self.parents.get_or_make(open.position, || Some((event.op_type.into(), node.place)));
            known.take_if(|(_, place)| *place != node.place);
        }
        *self.open.last_mut().map_or(&mut self.latest_outermost, |outer| &mut outer.latest_child) = identity;
    }
}

#[cold]
fn new_node(scope: Scope, event: &Event, is_in_a_body: bool) -> Node {
    if event.provider != b"CPUExecutionProvider" {
        let provider = String::from_utf8_lossy(event.provider);
        session::warn(
            HOST,
            &format!(
                "if {provider} works on a device, its nodes' times may only be those of launching them."
            ),
        );
    }
    // Each body numbers its nodes from 0 again.
    let index =
        str::from_utf8(event.index).ok().and_then(|index| index.parse().ok()).filter(|_| !is_in_a_body);
    let place = match index {
        Some(index) => Place { graph: 0, index },
        None => scope.place_for(BODIES, &[event.name, event.index, event.op_type]),
    };
    Node { place, shapes: None, shows_shapes: true, flops: None, bytes: None }
}

#[cold]
fn describe(
    context: &Context,
    scope: Scope,
    event: &Event,
    place: Place,
    [operands, results]: [&[Shape]; 2],
) {
    let layer = layer_in(&String::from_utf8_lossy(event.name)).unwrap_or_default();
    let description = Description {
        name: event.name,
        layer: layer.as_bytes(),
        category: event.provider,
        operands,
        results,
    };
    scope.describe(context, place, &description);
}

/// Reads a list like `[{"float":[1,8]},{"int64":[]}]`.
fn shapes_in(list: &[u8]) -> Vec<Shape> {
    let tensors: Vec<BTreeMap<&str, Vec<u64>>> = serde_json::from_slice(list).unwrap_or_default();
    let shape = |(element, dims): (&str, Vec<u64>)| {
        let element = onnx::element_type(element.as_bytes()).unwrap_or_else(|| element.into());
        Shape::Array(ArrayShape { element, dims: Some(dims.into_iter().map(Dim::Static).collect()) })
    };
    tensors.into_iter().flatten().map(shape).collect()
}
