//! The traces of PyTorch's profiler, which its library Kineto writes.
//!
//! An event's category says what it is. Other tools use some of the same ones, so they only take effect in
//! [`rewrite`], once the whole trace is known to be PyTorch's.

mod inputs;
mod launches;
mod nesting;

use super::Reading;
use crate::calls::Calls;
use crate::document::Document;
use crate::event::Event;
use crate::labels::{Label, Labels, Role, decode};
use crate::number;
use crate::trace::Trace;
use opmeter_model::{Kind, Result};

const STEP: &str = "ProfilerStep";
const MODULE: &[u8] = b"nn.Module: ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Step,
    Op,
    /// A range of `record_function`.
    Range,
    Module,
    Python,
    /// A call of a device's runtime or driver. Its span's family is its correlation id.
    Launch,
    /// A kernel, a copy or a fill on a device, with the id of its launch.
    Kernel,
    /// A range as a device saw it: from the start of its first kernel to the end of its last.
    DeviceRange,
    /// Its span's family is the number of bytes, which is negative for a release.
    Allocation,
    Bookkeeping,
}

impl Activity {
    /// The capitalized categories are those of PyTorch 1.
    fn of(event: &Event<'_>) -> Option<Self> {
        let is_step = || event.name.strip_prefix(STEP.as_bytes()).is_some_and(|rest| rest.starts_with(b"#"));
        Some(match event.category {
            b"cpu_op" | b"Operator" | b"user_annotation" if is_step() => Self::Step,
            b"cpu_op" | b"Operator" => Self::Op,
            b"user_annotation" => Self::Range,
            b"python_function" if event.name.starts_with(MODULE) => Self::Module,
            b"python_function" => Self::Python,
            b"kernel" | b"gpu_memcpy" | b"gpu_memset" | b"mtia_ccp_events" => Self::Kernel,
            b"Kernel" | b"Memcpy" | b"Memset" => Self::Kernel,
            b"gpu_user_annotation" if is_step() => Self::Bookkeeping,
            b"gpu_user_annotation" => Self::DeviceRange,
            b"cpu_instant_event" if is_allocation(event) => Self::Allocation,
            b"Trace" | b"overhead" | b"cuda_sync" | b"cuda_event" | b"external_correlation" => {
                Self::Bookkeeping
            }
            b"cuda_profiler_range" | b"xpu_scope_profiler" | b"mtia_insight" => Self::Bookkeeping,
            b"Runtime" => Self::Launch,
            category if category.ends_with(b"_runtime") || category.ends_with(b"_driver") => Self::Launch,
            _ => return None,
        })
    }

    /// Of spans with the same start and end, these are inside the others.
    pub fn is_innermost(self) -> bool {
        matches!(self, Self::Launch | Self::Kernel | Self::Allocation)
    }
}

pub fn is_allocation(event: &Event<'_>) -> bool {
    event.name == b"[memory]" && event.category == b"cpu_instant_event"
}

/// Whether an event that is not a span only marks the profiler's window, or draws an arrow.
pub fn is_bookkeeping(event: &Event<'_>) -> bool {
    matches!(event.category, b"ac2g" | b"fwdbwd" | b"async_cpu_to_gpu" | b"async_gpu" | b"forward_backward")
        || event.name == b"Record Window End"
        || (event.process == b"Traces" && event.name.starts_with(b"Iteration Start: "))
}

/// `None` for an event that cannot be PyTorch's.
pub fn read(event: &Event<'_>, trace: &mut Trace) -> Result<Option<Reading>> {
    let Some(activity) = Activity::of(event) else { return Ok(None) };
    // Steps are numbered, and Python's calls have addresses, which would give each a label.
    let name = match activity {
        Activity::Step => STEP.as_bytes(),
        Activity::Python => b"(Python)",
        _ => event.name,
    };
    let make = || Label { activity: Some(activity), ..Label::plain(decode(name)) };
    let label = trace.labels.find(b't', &[name, &[activity as u8]], make)?.unwrap_or(Labels::OVERFLOW_SPAN);
    let number = match activity {
        Activity::Allocation => event.args.pick(["Bytes"])[0],
        _ => event.args.correlation,
    };
    let call = if activity == Activity::Op { inputs::call(event, &mut trace.calls) } else { Calls::PLAIN };
    let family = number::integer(number).map(|number| number as u64);
    trace.signs_of_pytorch |= family.is_some()
        || matches!(event.category, b"cpu_op" | b"python_function")
        || event.process == b"Spans";
    Ok(Some(Reading { label, call, track: trace.tracks.of(event)?, family }))
}

pub fn rewrite(trace: &mut Trace, document: &Document) -> Result<()> {
    let has_activities = trace.labels.all().iter().any(|label| label.activity.is_some());
    if !has_activities || !(document.has_kineto_header || trace.signs_of_pytorch) {
        return Ok(());
    }
    for label in trace.labels.all_mut() {
        match label.activity {
            Some(Activity::Step) => (label.role, label.key_mut().kind) = (Role::Fixed, Kind::Run),
            Some(Activity::Op | Activity::Kernel) => {
                (label.role, label.key_mut().kind) = (Role::Fixed, Kind::Op)
            }
            Some(Activity::Range | Activity::Launch) => label.role = Role::Fixed,
            Some(Activity::DeviceRange) => label.role = Role::Range,
            Some(Activity::Allocation) => {
                trace.memory_meaning =
                    Some("bytes allocated less bytes released during the op, on any device")
            }
            _ => {}
        }
    }
    let mut nesting = nesting::Nesting::default();
    trace.replay(|trace, span| nesting.add(trace, span))?;
    nesting.finish(trace)
}
