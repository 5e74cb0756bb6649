//! Finds the run that each op belongs to, from what was going on when it began or was launched.

use std::collections::BTreeMap;

use super::stats::CORRELATION_BITS;
use crate::span::Span;

/// How many launches are remembered. A GPU's queue holds far fewer.
const LAUNCHES: u64 = 1 << 16;
const MOST_DEVICES_IN_A_RUN: usize = 256;
const MOST_OPEN_STEPS: usize = 64;

/// The latest run of one program, or the latest step.
struct Shared {
    family: u64,
    id: Option<u64>,
    end_ns: i64,
    devices: Vec<u64>,
}

/// The runs that a launch was in.
#[derive(Clone, Copy, Default)]
pub struct Owners {
    pub execution: Option<u64>,
    pub step: Option<u64>,
}

#[derive(Default)]
pub struct Runs {
    count: u64,
    /// By label.
    shared: BTreeMap<u32, Shared>,
    /// The host's steps that may still be open. Each span's family is its run.
    steps: Vec<Span>,
    /// By track: the latest span in which the host gave a program to a GPU, and from its first launch its run.
    executions: BTreeMap<u32, Span>,
    /// Each at the remainder of its correlation id.
    launches: Vec<Option<(u64, Owners)>>,
}

impl Runs {
    fn begin(&mut self) -> u64 {
        self.count += 1;
        self.count
    }

    /// The run of which `span` is one device's part. Devices share a run if they overlap in it, or
    /// give it the same `id`.
    pub fn join(&mut self, span: &Span, device: u64, id: Option<u64>) -> u64 {
        if let Some(run) = self.shared.get_mut(&span.label)
            && (span.time_ns < run.end_ns || (id.is_some() && id == run.id))
            && run.devices.len() < MOST_DEVICES_IN_A_RUN
            && !run.devices.contains(&device)
        {
            run.devices.push(device);
            run.end_ns = run.end_ns.max(span.end_ns());
            return run.family;
        }
        let family = self.begin();
        self.shared.insert(span.label, Shared { family, id, end_ns: span.end_ns(), devices: vec![device] });
        family
    }

    pub fn begin_step(&mut self, span: &mut Span) {
        span.family = Some(self.begin());
        if self.steps.len() == MOST_OPEN_STEPS {
            self.steps.remove(0);
        }
        self.steps.push(*span);
    }

    /// The step of a span of the host: that of its own thread, or else the only one that is open.
    pub fn step_of(&mut self, span: &Span) -> Option<u64> {
        self.steps.retain(|step| span.time_ns < step.end_ns());
        match &self.steps[..] {
            [only] => only.family,
            steps => steps.iter().rfind(|step| step.track == span.track)?.family,
        }
    }

    pub fn begin_execution(&mut self, span: &Span) {
        self.executions.insert(span.track, Span { family: None, ..*span });
    }

    pub fn launch(&mut self, span: &Span) {
        let Some(family) = span.family else { return };
        let (id, device) = (family % (1 << CORRELATION_BITS), family >> CORRELATION_BITS);
        let around =
            self.executions.get(&span.track).copied().filter(|around| span.time_ns < around.end_ns());
        let execution = around.map(|around| {
            let family = around.family.unwrap_or_else(|| self.join(&around, device, None));
            self.executions.insert(span.track, Span { family: Some(family), ..around });
            family
        });
        let owners = Owners { execution, step: self.step_of(span) };
        self.launches.resize(LAUNCHES as usize, None);
        self.launches[(id % LAUNCHES) as usize] = Some((id, owners));
    }

    /// `family` is that of a kernel.
    pub fn launched_in(&self, family: u64) -> Owners {
        let id = family % (1 << CORRELATION_BITS);
        let launch = self.launches.get((id % LAUNCHES) as usize).copied().flatten();
        launch.filter(|launch| launch.0 == id).map(|launch| launch.1).unwrap_or_default()
    }
}
