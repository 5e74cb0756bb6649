//! Our state for one subgraph: its nodes, their original kernels, and what was last said of them.
//!
//! - A *node* is one op of the subgraph, and its *kernel* is the functions that prepare and run it.
//! - A *partition* is a node that stands for others, which a delegate has taken over. XNNPACK runs
//!   those as its own *operators*, and can report the time of each.
//! - The *plan* is the list of the nodes that run, in order.
//!
//! The runtime moves and adds nodes without telling us. So each hook checks that its node is where we
//! last saw it, and has us look at the whole subgraph again if it is not.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::delegate::Delegate;
use super::foreign::ForeignProfiler;
use super::hooks;
use super::interpreter::{self, Interpreter};
use super::operators::Operators;
use super::profiler::Profiler;
use super::relay;
use super::unsampled::Hooked;
use super::variants::{Variant, Variants};
use super::xnnpack_timers::XnnpackTimers;
use crate::hosts::litert::describe::shapes::Declared;
use crate::hosts::litert::describe::{self, Contents};
use crate::hosts::litert::runtime::host::Host;
use crate::hosts::litert::runtime::layout::{IntArray, KernelFn, Node, NodeEntry, ReportErrorFn};
use opmeter_model::{GraphKey, Kind, OpId, OpInfo};
use opmeter_record::{Burst, GivenKey, Id, Recorder, Span};

/// The id of a node for which the recorder had no room.
pub const UNREGISTERED: Id = 0;

/// The bits of [`Timing::role`].
pub mod role {
    /// It was in the plan when we last looked, and so has its id and the bits below.
    pub const PLANNED: u32 = 1;
    /// Among the hooked nodes of the plan.
    pub const FIRST: u32 = 2;
    pub const LAST: u32 = 4;
    /// The next node of the plan is hooked too, so one clock reading can serve both.
    pub const CHAINED: u32 = 8;
    pub const PARTITION: u32 = 16;
    /// It keeps its hook in an unsampled run: to pass on a subgraph's exact status, or as a partition
    /// that times what is inside it.
    pub const WATCHED: u32 = 32;
}

/// How a node is timed. It fits in a register, which the hook for `invoke` is measurably faster for.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    pub id: Id,
    role: u32,
}

impl Timing {
    #[inline(always)]
    pub fn is(self, role: u32) -> bool {
        self.role & role != 0
    }

    /// Whether there is nothing to do but end the previous node's span, and leave its own to the next.
    #[inline(always)]
    pub fn is_in_mid_chain(self) -> bool {
        self.role == role::PLANNED | role::CHAINED && self.id != UNREGISTERED
    }
}

/// What each call of a node needs.
#[derive(Clone, Copy)]
pub struct Step {
    /// Stays put when the runtime moves its nodes, and so tells whether this is still the same node.
    inputs: *const IntArray,
    pub prepare: Option<KernelFn>,
    /// `None` if the node could not be hooked.
    pub invoke: Option<KernelFn>,
    pub timing: Timing,
}

/// The profiler that a partition is shown, for the events inside it.
#[derive(Clone, Copy, Default)]
pub enum Reporting {
    #[default]
    Off,
    Xnnpack,
    Foreign,
}

/// What is seldom needed about a node.
#[derive(Default)]
struct Notes {
    declared: Declared,
    /// Its part of the model's fingerprint.
    checksum: u32,
    /// The [`Host::digest_of_inputs`] from when it was last prepared.
    prepared: Option<u64>,
    reporting: Reporting,
    /// For a partition of XNNPACK's: its operators by their index.
    operators: Operators,
    /// For any partition: whether it has ever reported an op.
    has_inner_events: bool,
}

/// What a variant's description of the plan rests on.
#[derive(Clone)]
struct Described {
    shapes: Vec<i32>,
    has_varied: bool,
}

/// Only `last_thread` and `foreign` may be touched by a thread that is not using the subgraph.
pub struct Subgraph {
    pub host: Host,
    pub index: i64,
    pub interpreter: Arc<Interpreter>,
    /// The interpreter's, one step closer.
    pub delegate: Arc<Delegate>,
    pub profiler: Profiler,
    pub foreign: ForeignProfiler,
    pub variants: Variants,
    first_node: Cell<usize>,
    pub steps: RefCell<Vec<Step>>,
    notes: RefCell<Vec<Notes>>,
    plan: RefCell<Vec<usize>>,
    /// By the number of a variant, unless that is out of date.
    described: RefCell<Vec<Option<Described>>>,
    /// The number of the variant whose description is known to hold, as it does until a node is resized.
    settled_for: Cell<Option<usize>>,
    /// Whether it has had different shapes within the open run, as the body of a loop can.
    pub has_varied: Cell<bool>,
    /// The thread that ran it in a run that is still open, or 0.
    pub last_thread: AtomicUsize,
    /// The run that it began, as the outermost subgraph.
    pub run: Cell<Option<Span>>,
    /// The span of a node that has returned, to be ended as the next one begins; or 0.
    pub chained: Cell<Span>,
    /// The partition that is running, if it reports operators.
    pub partition: Cell<Option<usize>>,
    /// Its operators, which all come once it has run.
    burst: Burst,
    pub hooked: Cell<Hooked>,
    /// The first node, while its hook is out for the rest of an unsampled run.
    pub unhooked_first: Cell<Option<usize>>,
    /// The runtime's own.
    pub report_error: ReportErrorFn,
    pub timers: XnnpackTimers,
}

impl Subgraph {
    pub fn new(host: Host, index: i64, interpreter: Arc<Interpreter>) -> Self {
        Self {
            variants: Variants::new(&host, index),
            foreign: ForeignProfiler::new(interpreter.delegate.clone(), index),
            report_error: host.report_error(),
            host,
            index,
            delegate: interpreter.delegate.clone(),
            interpreter,
            profiler: Profiler::UNATTACHED,
            first_node: Cell::default(),
            steps: RefCell::default(),
            notes: RefCell::default(),
            plan: RefCell::default(),
            described: RefCell::default(),
            settled_for: Cell::default(),
            has_varied: Cell::default(),
            last_thread: AtomicUsize::new(0),
            run: Cell::default(),
            chained: Cell::default(),
            partition: Cell::default(),
            burst: Burst::default(),
            hooked: Cell::default(),
            unhooked_first: Cell::default(),
            timers: XnnpackTimers::default(),
        }
    }

    #[inline(always)]
    pub fn index_of(&self, node: *const Node) -> usize {
        node.addr().wrapping_sub(self.first_node.get()) / size_of::<NodeEntry>()
    }

    /// A node's index and step, unless nodes have moved or been added since [`Self::rescan`].
    #[inline(always)]
    pub fn find(&self, node: &Node) -> Option<(usize, Step)> {
        let index = self.index_of(node);
        // SAFETY: the step is copied out before anything else can borrow the steps.
        let Ok(steps) = (unsafe { self.steps.try_borrow_unguarded() }) else { return None };
        steps.get(index).filter(|step| step.inputs == node.inputs).map(|step| (index, *step))
    }

    /// Puts a node's hook for `invoke` in or takes it out, unless it is another node than it was.
    #[inline(always)]
    pub fn switch_hook(&self, index: usize, is_in: bool) {
        if let Some(step) = self.steps.borrow().get(index)
            // SAFETY: the entry is valid, and the runtime is not changing it.
            && let Some(entry) = self.host.entry(index).map(|entry| unsafe { &mut *entry })
            && entry.node.inputs == step.inputs
        {
            hooks::switch_invoke(&mut entry.registration, step.invoke, is_in);
        }
    }

    /// Hooks the nodes that are new. `shown` is for the partitions among them, if we saw those being made.
    pub fn rescan(&self, shown: Option<Reporting>) {
        self.set_hooked(Hooked::Timed);
        let without_timers = self.timers.take_refused();
        let (mut steps, mut notes) = (self.steps.borrow_mut(), self.notes.borrow_mut());
        let entries: Vec<*mut NodeEntry> = (0..).map_while(|index| self.host.entry(index)).collect();
        self.first_node.set(entries.first().map_or(0, |entry| entry.addr()));
        let is_first_look = steps.is_empty();
        steps.truncate(entries.len());
        notes.resize_with(entries.len(), Notes::default);
        for (index, &entry) in entries.iter().enumerate() {
            // SAFETY: the entry is valid.
            let (inputs, kernel) = unsafe { ((*entry).node.inputs, (*entry).registration) };
            if let Some(step) = steps.get_mut(index)
                && step.inputs == inputs
                && hooks::are_installed(&kernel)
            {
                step.timing = Timing::default();
                continue;
            }
            if steps.get(index).is_none_or(|step| step.inputs != inputs || step.invoke.is_some()) {
                let (op, replaced) = (self.host.op(index).unwrap_or_default(), self.host.replaced(index));
                let is_shown =
                    |nodes: &&Vec<usize>| !nodes.first().is_some_and(|first| without_timers.contains(first));
                let reporting = replaced.as_ref().filter(is_shown).map_or(Reporting::Off, |_| {
                    // SAFETY: the runtime has the kernel.
                    shown.unwrap_or_else(|| unsafe {
                        self.delegate.reporting(&kernel, false, self.has_hosts_profiler())
                    })
                });
                let place = [self.index as usize, index];
                let checksum =
                    interpreter::checksum(place, &op, &replaced.unwrap_or_default(), is_first_look);
                notes[index] = Notes { declared: Declared::of(&op), checksum, reporting, ..Notes::default() };
            }
            let original = self.interpreter.original(&kernel).filter(hooks::can_replace);
            let (prepare, invoke) = original.map_or((None, None), |kernel| (kernel.prepare, kernel.invoke));
            let step = Step { inputs, prepare, invoke, timing: Timing::default() };
            match steps.get_mut(index) {
                Some(old) => *old = step,
                None => steps.push(step),
            }
            if original.is_some() {
                // SAFETY: the entry is valid, and the step has its original kernel.
                unsafe { hooks::install(&mut (*entry).registration) };
            }
        }
        let sum = notes.iter().fold(0, |sum: u32, notes| sum.wrapping_add(notes.checksum));
        self.interpreter.checksums[self.index as usize].store(sum, Relaxed);
    }

    /// For the delegates that are about to be applied. It must follow [`Self::rescan`], so that the
    /// next invoke comes to [`Self::replan`], which takes it out again.
    pub fn show_relay(&self) {
        if self.delegate.settings.inner_events && self.host.profiler().is_null() {
            // SAFETY: the relay is never freed.
            unsafe { self.host.set_profiler(relay::as_ptr()) };
        }
    }

    /// Gives each node of the plan its id and its place.
    #[inline(never)]
    pub fn replan(&self, recorder: &Recorder) {
        self.rescan(None);
        if self.host.profiler() == relay::as_ptr() {
            // SAFETY: null is always allowed.
            unsafe { self.host.set_profiler(std::ptr::null()) };
        }
        let plan = self.host.plan();
        let mut steps = self.steps.borrow().clone();
        let hooked: Vec<usize> =
            plan.iter().copied().filter(|&index| steps[index].invoke.is_some()).collect();
        for (position, &index) in plan.iter().enumerate() {
            let op = self.host.op(index).unwrap_or_default();
            if steps[index].invoke.is_none() {
                self.delegate.warn(&format!("{} cannot be timed, so it has no row", op.op_type));
                continue;
            }
            let is_reporting = !matches!(self.notes.borrow()[index].reporting, Reporting::Off);
            let roles = [
                (role::FIRST, hooked.first() == Some(&index)),
                (role::LAST, hooked.last() == Some(&index)),
                (role::CHAINED, plan.get(position + 1).is_some_and(|&next| steps[next].invoke.is_some())),
                (role::PARTITION, op.builtin == "DELEGATE"),
                (role::WATCHED, is_reporting || !op.calls().is_empty()),
            ];
            let role =
                roles.iter().filter(|(_, applies)| *applies).fold(role::PLANNED, |all, (bit, _)| all | bit);
            let key = GivenKey::of(op.op_type.as_bytes(), Kind::Op, index as i64, self.index);
            steps[index].timing = Timing { id: recorder.register(key).unwrap_or(UNREGISTERED), role };
        }
        self.steps.replace(steps);
        self.plan.replace(plan);
        self.forget_description();
    }

    /// Makes `partition` the one that is running.
    #[inline(always)]
    pub fn enter_partition(&self, partition: usize) -> Reporting {
        self.partition.set(Some(partition));
        self.burst.end();
        // SAFETY: nothing else can borrow the notes before this borrow ends.
        let Ok(notes) = (unsafe { self.notes.try_borrow_unguarded() }) else { return Reporting::Off };
        let Some(Notes { reporting, operators, .. }) = notes.get(partition) else { return Reporting::Off };
        if matches!(reporting, Reporting::Xnnpack) {
            self.timers.count_call(operators.count());
        }
        *reporting
    }

    #[inline(always)]
    pub fn has_hosts_profiler(&self) -> bool {
        let current = self.host.profiler();
        current != self.profiler.as_ptr()
            && !current.is_null()
            && current != self.foreign.as_ptr()
            && current != relay::as_ptr()
    }

    /// For a node that is about to be prepared, and so may have new shapes.
    pub fn note_prepare(&self, index: usize, node: &Node) -> Reporting {
        let notes = &mut self.notes.borrow_mut()[index];
        // The subgraph that began a run keeps its inputs until the end, and is not called again in it.
        if self.run.get().is_some() {
            self.settled_for.set(None);
            return notes.reporting;
        }
        self.variants.may_have_changed.set(true);
        let digest = self.host.digest_of_inputs(node);
        let earlier = notes.prepared.replace(digest);
        if earlier != Some(digest) {
            self.settled_for.set(None);
            if earlier.is_some() && self.last_thread.load(Relaxed) != 0 {
                self.has_varied.set(true);
            }
        }
        notes.reporting
    }

    /// In place of [`Self::note_prepare`], for a run in which nothing is measured.
    #[inline(always)]
    pub fn forget_shapes(&self, index: usize) {
        self.notes.borrow_mut()[index].prepared = None;
        self.settled_for.set(None);
        if self.run.get().is_none() {
            self.variants.may_have_changed.set(true);
        }
    }

    pub fn note_inner_events(&self, partition: usize) {
        if !std::mem::replace(&mut self.notes.borrow_mut()[partition].has_inner_events, true) {
            self.forget_description();
        }
    }

    /// Whether the plan ends in a node that we do not see.
    pub fn has_unhooked_tail(&self) -> bool {
        self.plan.borrow().last().is_some_and(|&last| self.steps.borrow()[last].invoke.is_none())
    }

    /// Records an operator of the running partition. Each partition numbers its own from 0.
    ///
    /// # Safety
    /// `name` must be a C string.
    #[inline(always)]
    pub unsafe fn add_operator(&self, name: *const c_char, ns: u64, index: i64) {
        let (Some(recorder), Some(partition)) = (self.delegate.recorder(), self.partition.get()) else {
            return;
        };
        // SAFETY: nothing else can borrow the notes before this borrow ends.
        if let Ok(notes) = unsafe { self.notes.try_borrow_unguarded() }
            && let Some(notes) = notes.get(partition)
            // SAFETY: the caller's contract.
            && let Some(id) = unsafe { notes.operators.id_if_named(index as usize, name) }
        {
            return recorder.add_id(&self.burst, id, ns);
        }
        // SAFETY: the caller's contract.
        self.add_new_operator(recorder, partition, unsafe { CStr::from_ptr(name) }, ns, index);
    }

    #[cold]
    #[inline(never)]
    fn add_new_operator(&self, recorder: &Recorder, partition: usize, name: &CStr, ns: u64, index: i64) {
        let key = GivenKey::of(name.to_bytes(), Kind::DelegateProfiledOp, index, self.index);
        self.burst.end();
        self.note_inner_events(partition);
        let Ok(id) = recorder.register(key) else {
            return recorder.add(key, ns);
        };
        recorder.add_id(&self.burst, id, ns);
        if self.notes.borrow_mut()[partition].operators.replace_from(index as usize, name, id) {
            self.forget_description();
        }
    }

    fn forget_description(&self) {
        self.described.take();
        self.settled_for.set(None);
    }

    /// Describes the plan for the variant that has just run, unless that is done already.
    #[inline(always)]
    pub fn refresh(&self, recorder: &Recorder, variant: &Variant) {
        if self.settled_for.get() != Some(variant.number) {
            self.compare_shapes(recorder, variant);
        }
    }

    /// It allocates nothing if the shapes are as they were in the variant's last run.
    #[inline(never)]
    fn compare_shapes(&self, recorder: &Recorder, variant: &Variant) {
        let mut described = self.described.borrow_mut();
        if described.len() <= variant.number {
            described.resize(variant.number + 1, None);
        }
        let (described, has_varied) = (&mut described[variant.number], self.has_varied.take());
        // A shape changes either while a node is prepared, which we are told, or in a dynamic tensor.
        if let Some(is_dynamic) = described.as_ref().and_then(|old| self.host.still_has(&old.shapes))
            && described.as_ref().is_some_and(|old| old.has_varied || !has_varied)
        {
            return self.settled_for.set((!is_dynamic).then_some(variant.number));
        }
        let plan = self.plan.borrow();
        *described = Some(Described { shapes: self.host.shapes(&plan), has_varied });
        self.settled_for.set(None);
        let key =
            GraphKey { model: variant.model.clone(), variant: variant.name.clone(), index: Some(self.index) };
        describe::publish(recorder, &key, self.describe(&plan), has_varied || variant.is_catch_all);
    }

    #[inline(never)]
    fn describe(&self, plan: &[usize]) -> Vec<(OpId, OpInfo)> {
        let notes = self.notes.borrow();
        let mut ops = Vec::new();
        for (index, op) in plan.iter().filter_map(|&index| Some((index, self.host.op(index)?))) {
            let Some(replaced) = self.host.replaced(index) else {
                ops.push((OpId::Index(index as i64), describe::node(&op)));
                continue;
            };
            let contents = Contents {
                indices: replaced.iter().map(|&node| node as i64).collect(),
                ops: replaced.iter().map(|&node| self.host.op(node).unwrap_or_default()).collect(),
                declared: replaced.iter().map(|&node| &notes[node].declared).collect(),
                operators: notes[index].operators.names(),
                is_opaque: !notes[index].has_inner_events,
            };
            describe::partition(index as i64, &op, contents, &mut ops);
        }
        ops
    }
}
