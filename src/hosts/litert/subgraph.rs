//! Our state for one subgraph: its nodes, their original kernels, and what was last said of them.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::describe::{self, Contents};
use super::host::Host;
use super::interpreter::Interpreter;
use super::layout::{IntArray, KernelFn, Node, NodeEntry};
use super::profiler::Profiler;
use super::{hooks, names, shapes};
use crate::profile::{GraphKey, Kind, Name, OpId};
use crate::record::{Details, Id, Recorder, Span, Subject};

/// The id of a node for which the recorder had no room.
pub const UNREGISTERED: Id = 0;

/// What each call of a node needs.
#[derive(Clone, Copy)]
pub struct Step {
    /// Stays put when the runtime moves its nodes, and so tells whether this is still the same node.
    inputs: *const IntArray,
    pub prepare: Option<KernelFn>,
    /// `None` if the node could not be hooked.
    pub invoke: Option<KernelFn>,
    /// `None` until the node is seen in the plan.
    pub id: Option<Id>,
    pub is_partition: bool,
    /// Whether its delegate was set up to report operators.
    pub has_operators: bool,
    /// Among the hooked nodes of the plan.
    pub is_first: bool,
    pub is_last: bool,
    /// Whether the next node of the plan is hooked too, so that one clock reading can serve both.
    pub is_chained: bool,
}

/// What is seldom needed about a node.
#[derive(Default)]
struct Notes {
    /// The shapes of its inputs when we first saw it.
    declared: Vec<i32>,
    /// For a partition, by its delegate's index.
    operators: Vec<(Name, Id)>,
}

/// Only `last_thread` may be touched by a thread that is not using the subgraph.
pub struct Subgraph {
    pub host: Host,
    pub index: i64,
    pub interpreter: Arc<Interpreter>,
    pub profiler: Profiler,
    first_node: Cell<usize>,
    steps: RefCell<Vec<Step>>,
    notes: RefCell<Vec<Notes>>,
    plan: RefCell<Vec<usize>>,
    /// The shapes of the plan's tensors as last described (empty if that is out of date), and room
    /// to compare them.
    signatures: RefCell<[Vec<i32>; 2]>,
    pub may_have_changed: Cell<bool>,
    /// The thread that ran it in a run that is still open, or 0.
    pub last_thread: AtomicUsize,
    /// The run that it began, as the outermost subgraph.
    pub run: Cell<Option<Span>>,
    /// The span of a node that has returned, to be ended as the next one begins.
    pub chained: Cell<Option<Span>>,
    /// The partition that is running, if it reports operators.
    pub partition: Cell<Option<usize>>,
}

impl Subgraph {
    pub fn new(host: Host, index: i64, interpreter: Arc<Interpreter>) -> Self {
        Self {
            host,
            index,
            interpreter,
            profiler: Profiler::UNATTACHED,
            first_node: Cell::default(),
            steps: RefCell::default(),
            notes: RefCell::default(),
            plan: RefCell::default(),
            signatures: RefCell::default(),
            may_have_changed: Cell::new(true),
            last_thread: AtomicUsize::new(0),
            run: Cell::default(),
            chained: Cell::default(),
            partition: Cell::default(),
        }
    }

    /// A node's index and step, unless nodes have moved or been added since [`Self::rescan`].
    #[inline(always)]
    pub fn find(&self, node: &Node) -> Option<(usize, Step)> {
        let index =
            std::ptr::from_ref(node).addr().wrapping_sub(self.first_node.get()) / size_of::<NodeEntry>();
        let step = *self.steps.try_borrow().ok()?.get(index)?;
        (step.inputs == node.inputs).then_some((index, step))
    }

    /// Hooks the nodes that are new. `has_operators` is for the partitions among them.
    pub fn rescan(&self, has_operators: bool) {
        let (mut steps, mut notes) = (self.steps.borrow_mut(), self.notes.borrow_mut());
        let entries: Vec<*mut NodeEntry> = (0..).map_while(|index| self.host.entry(index)).collect();
        self.first_node.set(entries.first().map_or(0, |entry| entry.addr()));
        steps.truncate(entries.len());
        notes.resize_with(entries.len(), Notes::default);
        for (index, &entry) in entries.iter().enumerate() {
            // SAFETY: the entry is valid.
            let (inputs, kernel) = unsafe { ((*entry).node.inputs, (*entry).registration) };
            if let Some(step) = steps.get_mut(index)
                && step.inputs == inputs
                && hooks::are_installed(&kernel)
            {
                step.id = None;
                continue;
            }
            let declared = self.host.op(index).map(|op| shapes::signature(&op.inputs)).unwrap_or_default();
            notes[index] = Notes { declared, ..Notes::default() };
            let original = self.interpreter.original(&kernel).filter(hooks::can_replace);
            let is_partition = kernel.builtin_code == names::DELEGATE;
            let step = Step {
                inputs,
                prepare: original.and_then(|kernel| kernel.prepare),
                invoke: original.and_then(|kernel| kernel.invoke),
                id: None,
                is_partition,
                has_operators: is_partition && has_operators,
                is_first: false,
                is_last: false,
                is_chained: false,
            };
            match steps.get_mut(index) {
                Some(old) => *old = step,
                None => steps.push(step),
            }
            if original.is_some() {
                // SAFETY: the entry is valid, and the step has its original kernel.
                unsafe { hooks::install(&mut (*entry).registration) };
            }
        }
    }

    /// Gives each node of the plan its id and its place.
    pub fn replan(&self, recorder: &Recorder) {
        self.rescan(false);
        let plan = self.host.plan();
        let mut steps = self.steps.borrow().clone();
        let hooked: Vec<usize> =
            plan.iter().copied().filter(|&index| steps[index].invoke.is_some()).collect();
        for (position, &index) in plan.iter().enumerate() {
            let op_type = self.host.op(index).map(|op| op.op_type).unwrap_or_default();
            if steps[index].invoke.is_none() {
                let message = format!("{op_type} cannot be timed; it is counted as unattributed time");
                self.interpreter.delegate.warn(&message);
                continue;
            }
            let subject = Subject::new(op_type.as_bytes(), Kind::Op, index as i64, self.index);
            steps[index] = Step {
                id: Some(recorder.register(subject).unwrap_or(UNREGISTERED)),
                is_first: hooked.first() == Some(&index),
                is_last: hooked.last() == Some(&index),
                is_chained: plan.get(position + 1).is_some_and(|&next| steps[next].invoke.is_some()),
                ..steps[index]
            };
        }
        self.steps.replace(steps);
        self.plan.replace(plan);
        self.forget_description();
    }

    /// Whether the plan ends in a node that we do not see.
    pub fn has_unhooked_tail(&self) -> bool {
        self.plan.borrow().last().is_some_and(|&last| self.steps.borrow()[last].invoke.is_none())
    }

    /// Records an operator of the running partition. Each partition numbers its own from 0.
    pub fn add_operator(&self, name: &[u8], ns: u64, index: i64) {
        let (Some(recorder), Some(partition)) = (self.interpreter.delegate.recorder(), self.partition.get())
        else {
            return;
        };
        let operators = &mut self.notes.borrow_mut()[partition].operators;
        match operators.get(index as usize) {
            Some((known, id)) if known.as_bytes() == name => recorder.add_id(*id, ns),
            _ => {
                let subject = Subject::new(name, Kind::DelegateProfiledOp, index, self.index);
                let Ok(id) = recorder.register(subject) else {
                    return recorder.add(subject, ns, &Details::default());
                };
                recorder.add_id(id, ns);
                // They arrive in order, and a resize can change their kinds and their number.
                if index as usize <= operators.len() {
                    operators.truncate(index as usize);
                    operators.push((name.into(), id));
                    self.forget_description();
                }
            }
        }
    }

    fn forget_description(&self) {
        self.signatures.borrow_mut()[0].clear();
        self.may_have_changed.set(true);
    }

    /// Describes the plan again if its shapes differ from last time. Otherwise it allocates nothing.
    pub fn refresh(&self, recorder: &Recorder) {
        if !self.may_have_changed.get() {
            return;
        }
        let (plan, [described, live]) = (self.plan.borrow(), &mut *self.signatures.borrow_mut());
        live.clear();
        // A shape changes either while a node is prepared, which we are told, or in a dynamic tensor.
        let is_dynamic = plan.iter().fold(false, |any, &index| self.host.append_shapes(index, live) | any);
        self.may_have_changed.set(is_dynamic);
        if live != described {
            described.clone_from(live);
            self.describe(recorder, &plan);
        }
    }

    fn describe(&self, recorder: &Recorder, plan: &[usize]) {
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
                declared: replaced.iter().map(|&node| &notes[node].declared[..]).collect(),
                operators: notes[index].operators.iter().map(|(name, _)| name.clone()).collect(),
            };
            describe::partition(index as i64, &op, contents, &mut ops);
        }
        let key = GraphKey { model: self.interpreter.model.clone(), index: Some(self.index) };
        describe::publish(recorder, &key, ops);
    }
}
