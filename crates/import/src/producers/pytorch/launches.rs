//! Ties each kernel to the op that launched it, through the correlation id that they share.
//!
//! A device's clock is only roughly the host's, so a kernel can seem to start before its launch.

use std::collections::BTreeMap;

use super::nesting::Indices;
use crate::calls::{Call, Calls};
use crate::labels::Label;
use crate::limits;
use crate::span::Span;
use crate::trace::Trace;
use opmeter_model::{Name, Result};

#[derive(Default)]
pub struct Launch {
    /// The type and the call of the innermost op around it.
    pub op: Option<(Name, u32)>,
    pub layer: Name,
    pub step: Option<u64>,
    /// The number and the FLOPs of the op whose work it is part of.
    pub work: Option<(u64, u64)>,
}

/// An op's FLOPs, which go to the longest of its kernels. That one is held back until it is known.
struct Work {
    flops: u64,
    longest: Option<Span>,
}

/// Ids and numbers grow with time, so the first entry of each map is its oldest.
#[derive(Default)]
pub struct Launches {
    launches: BTreeMap<u64, Launch>,
    /// Kernels that came before their launches, by the launch's id and then in their order.
    early: BTreeMap<(u64, u64), Span>,
    kernel_count: u64,
    work: BTreeMap<u64, Work>,
    /// A device's ranges wait for a kernel to say which step they are in.
    ranges: BTreeMap<u32, Vec<Span>>,
}

impl Launches {
    pub fn add_launch(
        &mut self,
        trace: &mut Trace,
        indices: &mut Indices,
        id: u64,
        launch: Launch,
    ) -> Result<()> {
        if let Some((op, flops)) = launch.work {
            self.work.entry(op).or_insert(Work { flops, longest: None });
        }
        self.launches.insert(id, launch);
        while let Some((&key, &kernel)) = self.early.range((id, 0)..=(id, u64::MAX)).next() {
            self.early.remove(&key);
            self.tie(trace, indices, kernel)?;
        }
        if self.launches.len() > limits::WAITING_LAUNCHES {
            self.launches.pop_first();
        }
        let oldest = (self.work.len() > limits::WAITING_LAUNCHES).then(|| self.work.pop_first()).flatten();
        oldest.map_or(Ok(()), |(_, work)| work.settle(trace))
    }

    pub fn add_kernel(&mut self, trace: &mut Trace, indices: &mut Indices, kernel: Span) -> Result<()> {
        put_on_device(trace, kernel.track);
        let Some(id) = kernel.family.filter(|id| !self.launches.contains_key(id)) else {
            return self.tie(trace, indices, kernel);
        };
        self.kernel_count += 1;
        self.early.insert((id, self.kernel_count), kernel);
        let oldest = (self.early.len() > limits::WAITING_LAUNCHES).then(|| self.early.pop_first()).flatten();
        oldest.map_or(Ok(()), |(_, kernel)| self.tie(trace, indices, kernel))
    }

    pub fn add_range(&mut self, trace: &mut Trace, range: Span) -> Result<()> {
        put_on_device(trace, range.track);
        let waiting = self.ranges.entry(range.track).or_default();
        waiting.push(Span { family: None, ..range });
        let excess = waiting.len().saturating_sub(limits::OPEN_SPANS_PER_THREAD);
        waiting.drain(..excess).try_for_each(|range| trace.push(range))
    }

    /// For an op that turned out to have its FLOPs on a lower level.
    pub fn cancel_work(&mut self, trace: &mut Trace, op: u64) -> Result<()> {
        self.work.remove(&op).and_then(|work| work.longest).map_or(Ok(()), |kernel| trace.push(kernel))
    }

    fn tie(&mut self, trace: &mut Trace, indices: &mut Indices, kernel: Span) -> Result<()> {
        let unknown = Launch::default();
        let launch = kernel.family.and_then(|id| self.launches.get(&id)).unwrap_or(&unknown);
        let name = trace.labels[kernel.label].name.clone();
        let (op_type, op_call) = launch.op.clone().unwrap_or((name.clone(), Calls::PLAIN));
        let identity = [launch.layer.as_bytes(), op_type.as_bytes(), name.as_bytes()];
        let label = trace.labels.derive(kernel.label, &identity[..2], |label: &Label| {
            let mut label = indices.place(label, &identity, &name, &launch.layer);
            label.key_mut().op_type = op_type.clone();
            label
        });
        let call = trace.calls.derive(op_call, &[b"kernel"], |call| Call { flops: None, ..call.clone() });
        let mut kernel = Span { label, call, family: launch.step, ..kernel };
        let ranges = self.ranges.entry(kernel.track).or_default();
        for range in ranges.extract_if(.., |range| range.time_ns <= kernel.time_ns) {
            trace.push(Span { family: launch.step, ..range })?;
        }
        if let Some(work) = launch.work.and_then(|(op, _)| self.work.get_mut(&op)) {
            let Some(longest) = &mut work.longest else {
                work.longest = Some(kernel);
                return Ok(());
            };
            if kernel.duration_ns > longest.duration_ns {
                std::mem::swap(&mut kernel, longest);
            }
        }
        trace.push(kernel)
    }

    pub fn finish(mut self, trace: &mut Trace, indices: &mut Indices) -> Result<()> {
        std::mem::take(&mut self.early)
            .into_values()
            .try_for_each(|kernel| self.tie(trace, indices, kernel))?;
        self.ranges.into_values().flatten().try_for_each(|range| trace.push(range))?;
        self.work.into_values().try_for_each(|work| work.settle(trace))
    }
}

impl Work {
    fn settle(self, trace: &mut Trace) -> Result<()> {
        let Some(kernel) = self.longest else { return Ok(()) };
        let costed = |call: &Call| Call { flops: Some(self.flops), ..call.clone() };
        let call = trace.calls.derive(kernel.call, &[b"flops", &self.flops.to_ne_bytes()], costed);
        trace.push(Span { call, ..kernel })
    }
}

/// A device is a process with a label like `GPU 0`, whose id is the device's number.
fn put_on_device(trace: &mut Trace, track: u32) {
    let track = &mut trace.tracks.all[track as usize];
    track.device.get_or_insert_with(|| {
        let label = trace.tracks.process_labels.get(&track.id.process).map(Name::to_text);
        let label = label.filter(|label| label.ends_with(|last: char| last.is_ascii_digit()));
        label.map_or_else(|| format!("GPU:{}", track.id.process), |label| label.replace(' ', ":")).into()
    });
}
