//! ONNX Runtime's profiles.
//!
//! An event names a node, but neither its graph nor its run. Both follow from what it is inside.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::{FixedState, RandomState};
use hashbrown::HashMap;

use super::Reading;
use crate::calls::{Call, Calls, Shapes};
use crate::event::Event;
use crate::json::{elements, members};
use crate::labels::{Label, Labels, Role, decode};
use crate::span::Span;
use crate::trace::Trace;
use crate::{limits, number};
use opmeter_cost::hosts::{MOST_VARIANTS, OTHER_SHAPES, layer_in, onnx};
use opmeter_model::{ArrayShape, Dim, Distinct, Kind, Name, OpInfo, Phase, Result, RowKey, Shape};

const KERNEL_TIME: &[u8] = b"_kernel_time";
const EXECUTOR: &[u8] = b"SequentialExecutor::Execute";

/// `None` for an event that is not ONNX Runtime's.
pub fn read(event: &Event<'_>, trace: &mut Trace) -> Result<Option<Reading>> {
    let args = &event.args;
    let (label, call) = match event.category {
        b"Session" => match session(event.name) {
            Some(key) => (trace.labels.find(b's', &[event.name], || fixed(key, event))?, Calls::PLAIN),
            None => return Ok(None),
        },
        _ if args.op_name.is_empty() => return Ok(None),
        b"Kernel" => return kernel(event, trace).map(Some),
        category if category == b"Node" || event.name.ends_with(KERNEL_TIME) => {
            let label = trace.labels.find(
                b'n',
                &[event.name, args.op_name, args.provider, args.node_index],
                || node(event),
            )?;
            let parts = [args.op_name, args.input_shapes, args.output_shapes, args.memory_growth];
            if !args.memory_growth.is_empty() {
                trace.memory_meaning = Some("growth of the bytes in use in the arena of the node's provider");
            }
            (label.or(Some(Labels::OVERFLOW_OP)), trace.calls.find(b'n', &parts, || call(event)))
        }
        _ => return Ok(None),
    };
    let label = label.unwrap_or(Labels::OVERFLOW_SPAN);
    Ok(Some(Reading { label, call, track: trace.tracks.of(event)?, family: None }))
}

fn fixed(key: RowKey, event: &Event<'_>) -> Label {
    Label::new(Role::Fixed, key, decode(event.name))
}

fn session(name: &[u8]) -> Option<RowKey> {
    let (kind, phase) = match name {
        b"model_run" => (Kind::Run, Phase::Steady),
        b"model_loading_array"
        | b"model_loading_uri"
        | b"model_loading_proto"
        | b"model_loading_istream"
        | b"model_loading_from_saved_proto"
        | b"session_initialization" => (Kind::Default, Phase::Init),
        _ => return None,
    };
    Some(RowKey { phase, ..RowKey::new(kind, name) })
}

fn node_name(event_name: &[u8]) -> Name {
    decode(event_name.strip_suffix(KERNEL_TIME).unwrap_or(event_name))
}

fn node(event: &Event<'_>) -> Label {
    let (args, name) = (&event.args, node_name(event.name));
    let key = RowKey { name: Some(name.clone()), ..RowKey::new(Kind::Op, decode(args.op_name)) };
    // Older versions put an empty event on either side of each call.
    if event.name.ends_with(b"_fence_before") || event.name.ends_with(b"_fence_after") {
        return Label::new(Role::Ignored, key, decode(event.name));
    }
    let attributes = [("provider", args.provider), ("node_index", args.node_index)];
    let attributes = attributes.into_iter().filter(|(_, value)| !value.is_empty());
    fixed(key, event).described(OpInfo {
        layer: layer_in(&name.to_text()).map(Name::from),
        name: Some(name),
        category: (!args.provider.is_empty()).then(|| decode(args.provider)),
        attributes: attributes.map(|(key, value)| (key.into(), decode(value))).collect(),
        ..OpInfo::default()
    })
}

fn call(event: &Event<'_>) -> Call {
    let args = &event.args;
    let shapes = Shapes { operands: shapes(args.input_shapes), results: shapes(args.output_shapes) };
    let cost = onnx::cost(&decode(args.op_name).to_text(), &shapes.operands, &shapes.results);
    let memory = number::integer(args.memory_growth).and_then(|bytes| bytes.try_into().ok());
    Call { shapes: Some(Arc::new(shapes)), flops: cost.flops, bytes: cost.bytes, memory, detail: None }
}

/// Reads a list like `[{"float": [1, 8]}, {"int64": []}]`.
fn shapes(list: &[u8]) -> Vec<Shape> {
    let shape = |(element, dims)| {
        let size = |text| number::integer(text)?.try_into().ok().map(Dim::Static);
        let dims = Some(elements(dims).map(|text| size(text).unwrap_or(Dim::Unknown)).collect());
        Shape::Array(ArrayShape {
            element: onnx::element_type(element).unwrap_or_else(|| decode(element)),
            dims,
        })
    };
    elements(list).filter_map(|tensor| members(tensor).next()).map(shape).collect()
}

/// A GPU's providers add each kernel, with the node that launched it. They do not say on which GPU.
fn kernel(event: &Event<'_>, trace: &mut Trace) -> Result<Reading> {
    let ([parent, stream], op_type) = (event.args.pick(["parent_name", "stream"]), event.args.op_name);
    let make = || {
        let node = node_name(parent);
        let key = RowKey::new(Kind::Op, decode(op_type));
        let key = RowKey { name: Some(format!("{} in {node}", decode(event.name)).into()), ..key };
        let (name, layer) = (Some(decode(event.name)), layer_in(&node.to_text()).map(Name::from));
        fixed(key, event).described(OpInfo { name, layer, ..OpInfo::default() })
    };
    let label = trace.labels.find(b'k', &[event.name, parent, op_type], make)?.unwrap_or(Labels::OVERFLOW_OP);
    let track = trace.tracks.at(b"GPU", &[b"stream ", stream].concat())?;
    trace.tracks.all[track as usize].device.get_or_insert_with(|| "GPU".into());
    Ok(Reading { label, call: Calls::PLAIN, track, family: None })
}

fn provider(label: &Label) -> Option<&Name> {
    label.info.as_ref()?.category.as_ref()
}

fn is_node(label: &Label) -> bool {
    label.role == Role::Fixed && label.name.as_bytes().ends_with(KERNEL_TIME)
}

pub fn rewrite(trace: &mut Trace) -> Result<()> {
    let nodes = || trace.labels.all().iter().filter(|label| is_node(label));
    if nodes().next().is_none() {
        return Ok(());
    }
    if let Some(name) =
        nodes().filter_map(provider).filter(|it| it.as_bytes() != b"CPUExecutionProvider").min()
    {
        trace.warnings.push(format!(
            "if {name} works on a device, its nodes' times may only be those of launching them"
        ));
    }
    let mut nesting = Nesting::default();
    trace.replay(|trace, span| nesting.add(trace, span))?;
    nesting.close_runs(trace, i64::MAX)?;
    // Shapes that first change in a node's results depend on the data, and so are no variants.
    let first_to_vary = nesting.outer_nodes.into_iter().filter(|(_, node)| node.varies != [false; 2]);
    match first_to_vary.min_by_key(|(_, node)| node.order) {
        Some((label, Outer { varies: [true, _], .. })) => name_variants(trace, label),
        _ => Ok(()),
    }
}

struct Run {
    span: Span,
    /// Its executor's span, which only waits if other threads run the nodes.
    executor: Option<Span>,
    is_parallel: bool,
    /// A hash of the shapes of its main graph so far.
    shapes: u64,
}

/// A node that is running, and the graph that it is running, once that is known.
struct OpenNode {
    span: Span,
    body: Option<i64>,
}

/// A node of the main graph.
struct Outer {
    order: usize,
    first_call: u32,
    /// Whether its operands' shapes have changed, and its results'.
    varies: [bool; 2],
}

#[derive(Default)]
struct Nesting {
    runs: Vec<Run>,
    run_count: u64,
    nodes: HashMap<u32, Vec<OpenNode>, RandomState>,
    outer_nodes: BTreeMap<u32, Outer>,
    /// Each graph but the main one: the node that runs it, its first node, and which of two alike it is.
    bodies: Distinct<(u32, u32, bool)>,
    /// For an `If`, a first node and the run's shapes so far, the shapes that the first node first had.
    branches: HashMap<(u32, u32, u64), u64, RandomState>,
}

impl Nesting {
    fn add(&mut self, trace: &mut Trace, mut span: Span) -> Result<()> {
        self.close_runs(trace, span.time_ns)?;
        let label = &trace.labels[span.label];
        if label.key.kind == Kind::Run && label.role == Role::Fixed {
            self.run_count += 1;
            let span = Span { family: Some(self.run_count), ..span };
            self.runs.push(Run { span, executor: None, is_parallel: false, shapes: 0 });
            return limits::check_open_spans(self.runs.len(), 0);
        }
        // Where runs overlap, nothing says which one a pool's thread works for, so it is the latest.
        let own = self.runs.iter().rposition(|run| run.span.track == span.track);
        let mut run = own.or(self.runs.len().checked_sub(1)).map(|at| &mut self.runs[at]);
        let stack = self.nodes.entry(span.track).or_default();
        // Times are rounded down, so a node's successor can start in what looks like its last microsecond.
        stack.retain(|outer| {
            outer.span.end_ns() > span.time_ns && outer.span.end_ns() >= span.end_ns().saturating_sub(1000)
        });
        if label.name.as_bytes() == EXECUTOR
            && stack.is_empty()
            && let Some(run) = run.as_mut().filter(|run| own.is_some() && run.executor.is_none())
        {
            run.executor = Some(span);
            return Ok(());
        }
        if label.key.kind == Kind::Op && label.role == Role::Fixed {
            span.family = run.as_ref().and_then(|run| run.span.family);
        }
        if !is_node(label) {
            return trace.push(span);
        }
        let shapes = shapes_hash(&trace.calls[span.call]);
        if let Some(parent) = stack.last_mut() {
            let graph = *parent.body.get_or_insert_with(|| {
                let (caller, before) = (parent.span.label, run.as_ref().map_or(0, |run| run.shapes));
                // Both branches of an `If` may have the same names. Then only their shapes tell them apart.
                let is_other = trace.labels[caller].key.op_type.as_bytes() == b"If"
                    && self.branches.len() < limits::CALLS
                    && *self.branches.entry((caller, span.label, before)).or_insert(shapes) != shapes;
                let (position, is_new) = self.bodies.insert_full((caller, span.label, is_other));
                let graph = position as i64 + 1;
                trace.labels[caller]
                    .info
                    .iter_mut()
                    .filter(|_| is_new)
                    .for_each(|info| info.calls.push(graph));
                graph
            });
            span.label = trace.labels.derive(span.label, &[&graph.to_ne_bytes()], |label| {
                let mut label = label.clone();
                label.key_mut().graph = Some(graph);
                label.info.iter_mut().for_each(|info| info.calls.clear());
                label
            });
        } else {
            if let Some(run) = run {
                run.is_parallel |= own.is_none();
                run.shapes = run.shapes.wrapping_add(shapes);
            }
            let order = self.outer_nodes.len();
            let node = self.outer_nodes.entry(span.label);
            let node = node.or_insert(Outer { order, first_call: span.call, varies: [false; 2] });
            if let [Some(first), Some(now)] = [node.first_call, span.call].map(|it| &trace.calls[it].shapes) {
                node.varies[0] |= first.operands != now.operands;
                node.varies[1] |= first.results != now.results;
            }
        }
        if has_a_body(&trace.labels[span.label]) {
            stack.push(OpenNode { span, body: None });
        }
        limits::check_open_spans(stack.len(), 0)?;
        trace.push(span)
    }

    fn close_runs(&mut self, trace: &mut Trace, now_ns: i64) -> Result<()> {
        for run in self.runs.extract_if(.., |run| run.span.end_ns() <= now_ns) {
            trace.push(run.span)?;
            run.executor.filter(|_| !run.is_parallel).map_or(Ok(()), |span| trace.push(span))?;
        }
        Ok(())
    }
}

fn has_a_body(label: &Label) -> bool {
    const OPS: [&[u8]; 8] = [
        b"If",
        b"Loop",
        b"Scan",
        b"SequenceMap",
        b"BeamSearch",
        b"GreedySearch",
        b"Sampling",
        b"WhisperBeamSearch",
    ];
    OPS.contains(&label.key.op_type.as_bytes())
}

fn shapes_hash(call: &Call) -> u64 {
    FixedState::default().hash_one(call.shapes.as_ref().map(|shapes| &shapes.operands))
}

/// Names each run after the shapes that it gave to `node`, as the trace does not have the model's inputs.
fn name_variants(trace: &mut Trace, node: u32) -> Result<()> {
    let mut variants: Distinct<Name> = Distinct::default();
    let mut waiting: Vec<Span> = Vec::new();
    trace.replay(|trace, span| {
        waiting.extract_if(.., |run| run.end_ns() <= span.time_ns).try_for_each(|run| trace.push(run))?;
        if trace.labels[span.label].key.kind == Kind::Run {
            waiting.push(span);
            return Ok(());
        }
        if let Some(at) = waiting.iter().position(|run| span.label == node && run.family == span.family) {
            let operands = trace.calls[span.call].shapes.iter().flat_map(|shapes| &shapes.operands);
            let dims = operands.map(|shape| shape.to_string().trim_start_matches(|it| it != '[').to_owned());
            let mut variant = Name::from(dims.collect::<Vec<_>>().join(" "));
            if variant.is_empty() || (variants.len() == MOST_VARIANTS && !variants.contains(&variant)) {
                variant = OTHER_SHAPES.into();
            } else {
                variants.insert(variant.clone());
            }
            let run = waiting.remove(at);
            let label = trace.labels.derive(run.label, &[variant.as_bytes()], |label| {
                let mut label = label.clone();
                label.key_mut().variant = variant.clone();
                label
            });
            // With no room for its variant, it is still a run.
            trace.push(Span {
                label: if label == Labels::OVERFLOW_SPAN { run.label } else { label },
                ..run
            })?;
        }
        trace.push(span)
    })?;
    waiting.into_iter().try_for_each(|run| trace.push(run))
}
