//! Rewrites each span as what its line, and the spans around it, say that it is.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::compiles::Compiles;
use super::lines::Line;
use super::ops::{self, Host, split_program_name};
use super::runs::Runs;
use crate::calls::{Call, Calls};
use crate::labels::{Label, Labels, Role};
use crate::limits;
use crate::span::Span;
use crate::trace::Trace;
use crate::tracks::identify;
use opmeter_model::{Kind, Name, Result, RowKey};

const MOST_WAITING: usize = 1 << 16;

/// What an event is being taken as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Use {
    OnHost,
    /// On a device of an unknown kind.
    Span,
    HostStep,
    Program,
    /// Within a run that has this label.
    Instruction(Option<u32>),
    /// Whether it is in a run of its module, which has no span but that of its kernels.
    Kernel(bool),
}

struct Replay<'a> {
    lines: &'a [Line],
    host: &'a Host,
    /// The modules of which there are several programs, each of which is then a variant.
    recompiled: BTreeSet<Name>,
    /// How many names the host's steps have. Each of several is a variant.
    step_names: usize,
    /// The label and the call of each use of a label.
    meanings: HashMap<(u32, Use), (u32, u32), RandomState>,
    /// By label: whether its first use has been seen.
    is_taken: Vec<bool>,
    runs: Runs,
    /// By process: the latest run that a line of the device itself gave.
    device_runs: BTreeMap<u64, Span>,
    /// A device's work of the current time. It waits for any run that begins with it.
    waiting: Vec<Span>,
    compiles: Compiles,
    unread: BTreeSet<Name>,
}

pub fn replay(trace: &mut Trace, lines: &[Line], host: &Host) -> Result<()> {
    let labels = trace.labels.all();
    let programs: BTreeSet<_> =
        labels.iter().map(|label| split_program_name(label.name.as_bytes())).collect();
    let programs: Vec<_> = programs.into_iter().filter(|(_, id)| !id.is_empty()).collect();
    let steps: BTreeSet<_> =
        labels.iter().filter(|label| host.is_step(label)).map(|label| &label.name).collect();
    let mut replay = Replay {
        lines,
        host,
        recompiled: programs
            .windows(2)
            .filter(|pair| pair[0].0 == pair[1].0)
            .map(|pair| pair[0].0.into())
            .collect(),
        step_names: steps.len(),
        meanings: HashMap::default(),
        is_taken: vec![false; labels.len()],
        runs: Runs::default(),
        device_runs: BTreeMap::new(),
        waiting: Vec::new(),
        compiles: Compiles::default(),
        unread: BTreeSet::new(),
    };
    trace.replay(|trace, span| replay.add(trace, span))?;
    replay.add_waiting(trace)?;
    if !replay.unread.is_empty() {
        let names: Vec<_> = replay.unread.iter().take(5).map(|name| format!("\"{name}\"")).collect();
        let more = if replay.unread.len() > names.len() { " and more" } else { "" };
        trace
            .warnings
            .push(format!("a device's time is that of its ops, and leaves out {}{more}", names.join(", ")));
    }
    replay.compiles.finish(trace)
}

impl Replay<'_> {
    fn add(&mut self, trace: &mut Trace, mut span: Span) -> Result<()> {
        if self.waiting.len() == MOST_WAITING
            || self.waiting.first().is_some_and(|it| it.time_ns != span.time_ns)
        {
            self.add_waiting(trace)?;
        }
        let track = &trace.tracks.all[span.track as usize];
        match self.lines[span.track as usize] {
            Line::Thread => return self.add_on_host(trace, span),
            Line::Stream | Line::Ops => self.waiting.push(span),
            Line::Modules => {
                span.label = self.meaning(trace, span.label, Use::Program).0;
                return self.add_device_run(trace, span, span.family);
            }
            // Where the program marked its own steps, those count.
            Line::Steps if self.step_names == 0 => {
                let name = &trace.labels[span.label].name;
                let id = Some(identify(name.as_bytes())).filter(|_| span.label > Labels::OVERFLOW_OP);
                let make = || Label::new(Role::Fixed, RowKey::new(Kind::Run, "step"), "step".into());
                span.label = trace.labels.find(b'S', &[], make)?.unwrap_or(Labels::OVERFLOW_SPAN);
                return self.add_device_run(trace, span, id);
            }
            Line::Spans => {
                let label = self.meaning(trace, span.label, Use::Span).0;
                return trace.push(Span { label, ..span });
            }
            Line::Unread => {
                self.unread.insert(track.name.clone());
                trace.unread.add("events on other lines of a device");
            }
            Line::View | Line::Steps => {}
        }
        Ok(())
    }

    fn add_on_host(&mut self, trace: &mut Trace, mut span: Span) -> Result<()> {
        let label = &trace.labels[span.label];
        if label.stats.as_ref().is_some_and(|stats| stats.is_correlated) {
            self.runs.launch(&span);
        } else if self.host.is_step(label) {
            span.label = self.meaning(trace, span.label, Use::HostStep).0;
            self.runs.begin_step(&mut span);
            return trace.push(span);
        } else if label.name.as_bytes().ends_with(b":XLA GPU module") {
            self.runs.begin_execution(&span);
        }
        span.label = self.meaning(trace, span.label, Use::OnHost).0;
        let label = &trace.labels[span.label];
        if self.step_names > 0 && label.role == Role::Fixed && label.key.kind == Kind::Op {
            span.family = self.runs.step_of(&span);
        }
        self.compiles.add(trace, span)
    }

    fn add_device_run(&mut self, trace: &mut Trace, mut span: Span, id: Option<u64>) -> Result<()> {
        // Without room for its name it would count as work, on top of the ops inside it.
        if span.label <= Labels::OVERFLOW_OP {
            trace.unread.add("runs past the limit on names");
            return Ok(());
        }
        let process = trace.tracks.all[span.track as usize].id.process;
        span.family = Some(self.runs.join(&span, process, id));
        self.device_runs.insert(process, span);
        trace.push(Span { call: Calls::PLAIN, ..span })
    }

    fn add_waiting(&mut self, trace: &mut Trace) -> Result<()> {
        let mut waiting = std::mem::take(&mut self.waiting);
        for span in waiting.drain(..) {
            let process = trace.tracks.all[span.track as usize].id.process;
            let around = self.device_runs.get(&process).filter(|run| span.time_ns <= run.end_ns());
            let (taken_as, family) = if self.lines[span.track as usize] == Line::Ops {
                (Use::Instruction(around.map(|run| run.label)), around.and_then(|run| run.family))
            } else {
                let stats = trace.labels[span.label].stats.as_deref();
                let launch = span.family.filter(|_| stats.is_some_and(|stats| stats.is_correlated));
                let owners = launch.map(|family| self.runs.launched_in(family)).unwrap_or_default();
                let execution = if launch.is_some() { owners.execution } else { span.family };
                let execution = execution.filter(|_| stats.is_some_and(|stats| !stats.hlo_module.is_empty()));
                (
                    Use::Kernel(execution.is_some()),
                    execution.or(owners.step).or(around.and_then(|run| run.family)),
                )
            };
            let (label, call) = self.meaning(trace, span.label, taken_as);
            let call = if span.call == Calls::PLAIN { call } else { span.call };
            trace.push(Span { label, call, family, ..span })?;
        }
        self.waiting = waiting;
        Ok(())
    }

    fn meaning(&mut self, trace: &mut Trace, number: u32, taken_as: Use) -> (u32, u32) {
        if let Some(&known) = self.meanings.get(&(number, taken_as)) {
            return known;
        }
        if number <= Labels::OVERFLOW_OP {
            let is_op = matches!(taken_as, Use::Instruction(_) | Use::Kernel(_));
            return (if is_op { Labels::OVERFLOW_OP } else { number }, Calls::PLAIN);
        }
        let meant = self.make(&trace.labels, number, taken_as);
        let call = match taken_as {
            Use::Kernel(_) if ops::has_other_name(&meant) => {
                let name = meant.name.as_bytes();
                trace.calls.find(b'K', &[name], || Call::with_detail(name))
            }
            _ => Calls::PLAIN,
        };
        // Most labels have one use, which takes no room if it replaces them.
        let label = if std::mem::replace(&mut self.is_taken[number as usize], true) {
            let overflow =
                if meant.key.kind == Kind::Op { Labels::OVERFLOW_OP } else { Labels::OVERFLOW_SPAN };
            let derived = trace.labels.derive(number, &[format!("{taken_as:?}").as_bytes()], |_| meant);
            if derived <= Labels::OVERFLOW_OP { overflow } else { derived }
        } else {
            trace.labels[number] = meant;
            number
        };
        if self.meanings.len() < 2 * limits::NAMES {
            self.meanings.insert((number, taken_as), (label, call));
        }
        (label, call)
    }

    /// An earlier use may have replaced the label, so only its name and stats can be relied on.
    fn make(&self, labels: &Labels, number: u32, taken_as: Use) -> Label {
        let label = &labels[number];
        let relabel =
            |role, key| Label { stats: label.stats.clone(), ..Label::new(role, key, label.name.clone()) };
        let was_replaced = label.key.kind.is_op() || label.key.kind == Kind::Run;
        let span = if was_replaced {
            relabel(Role::Plain, RowKey::new(Kind::Default, label.name.clone()))
        } else {
            label.clone()
        };
        match taken_as {
            Use::OnHost => self.host.label(&span).unwrap_or(span),
            Use::Span => span,
            Use::HostStep => {
                let variant = if self.step_names > 1 { label.name.clone() } else { Name::default() };
                relabel(Role::Fixed, RowKey { variant, ..RowKey::new(Kind::Run, label.name.clone()) })
            }
            Use::Program => {
                let (module, id) = split_program_name(label.name.as_bytes());
                let model = Name::from(module);
                let variant = if self.recompiled.contains(&model) { id.into() } else { Name::default() };
                relabel(Role::Fixed, RowKey { model, variant, ..RowKey::new(Kind::Run, module) })
            }
            Use::Instruction(run) => {
                let stated = label.stats.as_ref().map(|stats| stats.hlo_module.clone());
                let module = run.map(|run| labels[run].key.model.clone()).filter(|module| !module.is_empty());
                ops::instruction(label, &module.or(stated).unwrap_or_default(), &label.name)
            }
            Use::Kernel(false) => ops::kernel(label),
            // No marker has this number.
            Use::Kernel(true) => Label {
                role: Role::Instruction { marker: self.host.markers.len() as u32 },
                ..ops::kernel(label)
            },
        }
    }
}
