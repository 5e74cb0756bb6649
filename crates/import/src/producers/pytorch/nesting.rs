//! Works out from what is inside what: each op's module and step, and which level of a call has its FLOPs.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashSet};

use super::launches::{Launch, Launches};
use super::{Activity, MODULE};
use crate::calls::Call;
use crate::labels::Label;
use crate::limits;
use crate::span::Span;
use crate::trace::Trace;
use opmeter_cost::hosts::drawn_index;
use opmeter_model::{Name, OpInfo, Result};

struct OpenOp {
    /// With the label that its event had.
    span: Span,
    label: u32,
    layer: Name,
    /// Counts the ops of the trace.
    number: u64,
    /// Whether it has FLOPs, and no op inside it has.
    is_costed: bool,
    has_launched: bool,
    memory: i64,
}

#[derive(Default)]
struct Thread {
    /// The end of each open module's call, and its layer.
    modules: Vec<(i64, Name)>,
    ops: Vec<OpenOp>,
}

/// Gives ops the indices that they have under `opmeter run`.
#[derive(Default)]
pub struct Indices(HashSet<i64, RandomState>);

impl Indices {
    pub fn place(&mut self, label: &Label, identity: &[&[u8]], name: &Name, layer: &Name) -> Label {
        let given = |text: &Name| (!text.is_empty()).then(|| text.clone());
        let mut label =
            label.clone().described(OpInfo { name: given(name), layer: given(layer), ..OpInfo::default() });
        let key = label.key_mut();
        (key.graph, key.index) = (Some(0), (drawn_index(identity)..).find(|&index| self.0.insert(index)));
        label
    }
}

#[derive(Default)]
pub struct Nesting {
    threads: BTreeMap<u32, Thread>,
    /// The latest step of each process.
    steps: HashMap<u64, Span, RandomState>,
    /// Numbers steps and ops.
    count: u64,
    indices: Indices,
    launches: Launches,
}

impl Nesting {
    pub fn add(&mut self, trace: &mut Trace, span: Span) -> Result<()> {
        let label = &trace.labels[span.label];
        let process = trace.tracks.all[span.track as usize].id.process;
        let step = self.steps.get(&process).filter(|step| span.time_ns < step.end_ns());
        let step = step.and_then(|step| step.family);
        let activity = match label.activity {
            None => return trace.push(span),
            Some(Activity::Bookkeeping) => return Ok(()),
            Some(Activity::Python) => {
                trace.unread.add("calls of Python functions");
                return Ok(());
            }
            Some(Activity::Kernel) => return self.launches.add_kernel(trace, &mut self.indices, span),
            Some(Activity::DeviceRange) => return self.launches.add_range(trace, span),
            Some(activity) => activity,
        };
        let name = label.name.clone();
        let thread = self.threads.entry(span.track).or_default();
        while let Some(op) = thread.ops.pop_if(|op| op.span.end_ns() <= span.time_ns) {
            close(trace, &mut self.launches, op)?;
        }
        thread.modules.retain(|&(end_ns, _)| end_ns > span.time_ns);
        let layer = thread.modules.last().map(|(_, layer)| layer.clone()).unwrap_or_default();
        self.count += 1;
        match activity {
            Activity::Step => {
                let span = Span { family: Some(self.count), ..span };
                self.steps.insert(process, span);
                trace.push(span)?;
            }
            Activity::Module => {
                let own = &name.as_bytes()[MODULE.len()..];
                // The outermost module is the model, which is no part of its members' paths.
                let path = if thread.modules.len() < 2 {
                    own.to_vec()
                } else {
                    [layer.as_bytes(), b".", own].concat()
                };
                thread.modules.push((span.end_ns(), path[..path.len().min(limits::LAYER_BYTES)].into()));
            }
            Activity::Op => {
                // Autocast and the like have an op call itself, and each such level has its own row.
                let level = thread.ops.iter().filter(|outer| outer.span.label == span.label).count();
                let identity = [layer.as_bytes(), name.as_bytes(), &level.to_le_bytes()];
                let place = |label: &Label| self.indices.place(label, &identity, &layer, &layer);
                let label = trace.labels.derive(span.label, &identity, place);
                let is_costed = trace.calls[span.call].flops.is_some();
                for outer in thread.ops.iter_mut().filter(|outer| is_costed && outer.is_costed) {
                    outer.is_costed = false;
                }
                let (span, number) = (Span { family: step, ..span }, self.count);
                thread.ops.push(OpenOp {
                    span,
                    label,
                    layer,
                    number,
                    is_costed,
                    has_launched: false,
                    memory: 0,
                });
            }
            Activity::Allocation => {
                let bytes = span.family.unwrap_or(0) as i64;
                thread.ops.iter_mut().for_each(|op| op.memory = op.memory.saturating_add(bytes));
            }
            Activity::Launch => {
                thread.ops.iter_mut().for_each(|op| op.has_launched = true);
                let costed = thread.ops.iter().rfind(|op| op.is_costed);
                let work = costed.and_then(|op| Some((op.number, trace.calls[op.span.call].flops?)));
                let op = thread.ops.last().map(|op| (trace.labels[op.span.label].name.clone(), op.span.call));
                let layer = thread.ops.last().map_or(layer, |op| op.layer.clone());
                if let Some(id) = span.family {
                    self.launches.add_launch(
                        trace,
                        &mut self.indices,
                        id,
                        Launch { op, layer, step, work },
                    )?;
                }
                trace.push(Span { family: step, ..span })?;
            }
            _ => trace.push(Span { family: step, ..span })?,
        }
        limits::check_open_spans(thread.ops.len() + thread.modules.len(), 0)
    }

    pub fn finish(mut self, trace: &mut Trace) -> Result<()> {
        for op in self.threads.into_values().flat_map(|thread| thread.ops) {
            close(trace, &mut self.launches, op)?;
        }
        self.launches.finish(trace, &mut self.indices)
    }
}

fn close(trace: &mut Trace, launches: &mut Launches, op: OpenOp) -> Result<()> {
    if !op.is_costed {
        launches.cancel_work(trace, op.number)?;
    }
    // The host only launches a device's work, so the kernel has the FLOPs.
    let has_flops = op.is_costed && !op.has_launched;
    let memory = trace.memory_meaning.map(|_| op.memory);
    let mut call = op.span.call;
    if memory.is_some() || has_flops != trace.calls[call].flops.is_some() {
        let how = [&op.memory.to_ne_bytes()[..], &[u8::from(has_flops)]];
        let change = |call: &Call| Call { flops: call.flops.filter(|_| has_flops), memory, ..call.clone() };
        call = trace.calls.derive(call, &how, change);
    }
    trace.push(Span { label: op.label, call, ..op.span })
}
