//! The functions that the runtime calls in place of its own. Each passes the call on, whatever
//! becomes of the recording.
//!
//! We put our own `prepare` and `invoke` into each node's registration, and keep the originals. A hook
//! finds our state through a spare field of the subgraph's `TfLiteContext`. That state must outlive
//! every call of a hook, so it is only freed when the runtime destroys the subgraph.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::interpreter::Interpreter;
use super::relay;
use super::subgraph::{Reporting, Step, Subgraph, Timing, role};
use super::unsampled::Hooked;
use crate::hosts::litert::runtime::host::Host;
use crate::hosts::litert::runtime::layout::{
    self, Context, DelegateParams, ERROR, InitFn, IntArray, KernelFn, Node, OK, Registration, ReplaceFn,
    Status,
};
use crate::hosts::litert::runtime::names;
use opmeter_record::{Id, Recorder, Span, is_skipped};
use opmeter_sys::panics::contained;

/// What the spare field of a context points to.
#[repr(C)]
struct Attachment {
    /// Tells this from what another copy of the library may have put there.
    owner: *const layout::Delegate,
    replace_nodes: ReplaceFn,
    /// XNNPACK's own, while [`init_within_budget`] stands in for it.
    init: Cell<Option<InitFn>>,
    subgraph: Subgraph,
}

/// A subgraph's destructor hands each buffer back to its delegate. So a tensor of our own, with a
/// buffer that belongs to this, tells us when to let go.
static DETACHER: layout::Delegate = layout::Delegate { free_buffer: Some(detach), ..layout::Delegate::EMPTY };

/// Hooks a subgraph for the rest of its life. It stays acquired: the runtime then keeps our
/// `replace_nodes`, through which we see the partitions of delegates that come after us.
///
/// # Safety
/// The subgraph must have been acquired, and have passed the checks.
pub unsafe fn attach(host: Host, index: usize, interpreter: &Arc<Interpreter>) {
    let context = host.context();
    let subgraph = Subgraph::new(host, index as i64, interpreter.clone());
    // SAFETY: the context is valid. The attachment is freed by `detach`, which also removes it; if no
    // tensor can be added it is never freed.
    unsafe {
        let replace_nodes = ptr::replace(&raw mut (*context).replace_nodes, replace_nodes);
        let attachment = Box::into_raw(Box::new(Attachment {
            owner: &DETACHER,
            replace_nodes,
            init: Cell::default(),
            subgraph,
        }));
        let subgraph = &raw mut (*attachment).subgraph;
        (*subgraph).profiler.subgraph = subgraph;
        interpreter.subgraphs[index].store(subgraph, Relaxed);
        (*context).spare = attachment.cast();
        let mut added = 0;
        if ((*context).add_tensors)(context, 1, &mut added) == OK {
            let tensor = (*context).tensors.add(added as usize);
            ((*tensor).delegate, (*tensor).buffer_handle) = (&DETACHER, 0);
        }
        (*subgraph).rescan(None);
    }
}

/// The subgraph's state, if this copy of the library has hooked `context`.
///
/// # Safety
/// `context` must be valid, and its spare field null or readable.
pub unsafe fn attached<'a>(context: *mut Context) -> Option<&'a Subgraph> {
    // SAFETY: the owner is read before anything else is assumed.
    unsafe {
        let attachment = (*context).spare.cast::<Attachment>();
        let is_ours = !attachment.is_null()
            && attachment.cast::<*const layout::Delegate>().read_unaligned() == &raw const DETACHER;
        is_ours.then(|| &(*attachment).subgraph)
    }
}

unsafe extern "C" fn detach(context: *mut Context, _: *mut layout::Delegate, handle: *mut c_int) {
    // SAFETY: the subgraph is being destroyed but is still whole. Inlining copies tensors, so this
    // can be called more than once.
    unsafe {
        *handle = layout::NO_BUFFER;
        let attachment = ptr::replace(&raw mut (*context).spare, ptr::null()).cast::<Attachment>().cast_mut();
        if attachment.is_null() {
            return;
        }
        let Attachment { subgraph, replace_nodes, .. } = &*attachment;
        subgraph.interpreter.subgraphs[subgraph.index as usize].store(ptr::null_mut(), Relaxed);
        if !subgraph.has_hosts_profiler() {
            (*context).profiler = ptr::null();
        }
        (*context).replace_nodes = *replace_nodes;
        if !subgraph.hooked.get().are_all() {
            subgraph.host.set_report_error(subgraph.report_error);
        }
        // A release would have freed the last preview that a delegate asked for. So does an empty one.
        let nothing = IntArray { size: 0, data: [] };
        ((*context).preview_partitions)(context, &nothing, &mut ptr::null_mut(), &mut 0);
        contained(|| drop(Box::from_raw(attachment)));
    }
}

/// An opaque kernel has no `invoke`. The runtime knows an unresolved custom op by its `invoke`, and
/// must go on refusing it.
pub fn can_replace(kernel: &Registration) -> bool {
    let is_unresolved =
        kernel.builtin_code == names::CUSTOM && kernel.prepare.is_none() && kernel.init.is_none();
    kernel.invoke.is_some() && !is_unresolved
}

/// # Safety
/// The node's subgraph must be attached, and know the kernel that this replaces.
pub unsafe fn install(kernel: &mut Registration) {
    kernel.prepare = Some(prepare);
    kernel.invoke = Some(invoke);
}

/// Even in an unsampled run, the hook for `prepare` stays.
pub fn are_installed(kernel: &Registration) -> bool {
    kernel.prepare.is_some_and(|current| ptr::fn_addr_eq(current, prepare as KernelFn))
}

/// Takes the hook for `invoke` out of a node that has had it, or puts it back. A function that someone
/// else has put there since is left alone, as it goes on to ours.
#[inline(always)]
pub fn switch_invoke(kernel: &mut Registration, original: Option<KernelFn>, is_in: bool) {
    let (old, new) =
        if is_in { (original, Some(invoke as KernelFn)) } else { (Some(invoke as KernelFn), original) };
    if kernel.invoke.map(|current| current as usize) == old.map(|old| old as usize) {
        kernel.invoke = new;
    }
}

pub fn has_invoke(kernel: &Registration) -> bool {
    kernel.invoke.is_some_and(|current| ptr::fn_addr_eq(current, invoke as KernelFn))
}

/// # Safety
/// `context` must be attached.
#[inline(always)]
unsafe fn attachment_of<'a>(context: *mut Context) -> &'a Attachment {
    // SAFETY: an attachment lasts until no hook can be called any more.
    unsafe { &*(*context).spare.cast() }
}

/// For a node that is new, or has moved.
#[cold]
#[inline(never)]
fn find_again(subgraph: &Subgraph, node: &Node) -> Option<(usize, Step)> {
    contained(|| subgraph.rescan(None));
    subgraph.find(node)
}

/// It only chooses, so that it needs no frame and the commonest kind of node pays for no other.
#[inline(never)]
unsafe extern "C-unwind" fn invoke(context: *mut Context, node: *mut Node) -> Status {
    // SAFETY: only the nodes of attached subgraphs have this hook. The calls pass on the runtime's.
    unsafe {
        let subgraph = &attachment_of(context).subgraph;
        if let Some(recorder) = subgraph.delegate.recorder()
            && let Some((_, Step { invoke: Some(kernel), timing, .. })) = subgraph.find(&*node)
        {
            if timing.is_in_mid_chain() && subgraph.chained.get() != 0 {
                return invoke_in_mid_chain(context, node, subgraph, recorder, kernel, timing.id);
            }
            if timing.is(role::PLANNED) {
                return invoke_planned(context, node, subgraph, recorder, kernel, timing);
            }
        }
        invoke_unplanned(subgraph, context, node)
    }
}

/// # Safety
/// The first two arguments must be those of [`invoke`], and the rest be that node's.
#[inline(never)]
unsafe fn invoke_in_mid_chain(
    context: *mut Context,
    node: *mut Node,
    subgraph: &Subgraph,
    recorder: &Recorder,
    kernel: KernelFn,
    id: Id,
) -> Status {
    subgraph.chained.set(recorder.next(subgraph.chained.get(), id));
    // SAFETY: the caller's contract.
    let status = unsafe { kernel(context, node) };
    if status != OK {
        subgraph.fail_chained_node(node, status);
    }
    status
}

/// # Safety
/// As for [`invoke_in_mid_chain`].
#[inline(never)]
unsafe fn invoke_planned(
    context: *mut Context,
    node: *mut Node,
    subgraph: &Subgraph,
    recorder: &Recorder,
    kernel: KernelFn,
    timing: Timing,
) -> Status {
    // SAFETY: the caller's contract.
    let (index, kernel) = (subgraph.index_of(node), move || unsafe { kernel(context, node) });
    if timing.is(role::FIRST) {
        contained(|| subgraph.enter(recorder));
    }
    match subgraph.hooked.get() {
        Hooked::Timed => timed(subgraph, recorder, index, timing, kernel),
        _ => subgraph.untimed(recorder, index, timing, kernel),
    }
}

/// For the first call after the plan changed, and for every call once the delegate is destroyed.
///
/// # Safety
/// The arguments must be those of [`invoke`].
#[cold]
#[inline(never)]
unsafe fn invoke_unplanned(subgraph: &Subgraph, context: *mut Context, node: *mut Node) -> Status {
    let recorder = subgraph.delegate.recorder();
    contained(|| recorder.map(|recorder| subgraph.replan(recorder)));
    // SAFETY: the node is valid, and the calls pass on the runtime's.
    unsafe {
        match subgraph.find(&*node).or_else(|| find_again(subgraph, &*node)) {
            Some((_, step)) if recorder.is_some() && step.timing.is(role::PLANNED) => invoke(context, node),
            Some((_, Step { invoke: Some(kernel), .. })) => {
                with_profiler(subgraph, Reporting::Off, || kernel(context, node))
            }
            _ => ERROR,
        }
    }
}

#[inline(always)]
fn timed(
    subgraph: &Subgraph,
    recorder: &Recorder,
    index: usize,
    timing: Timing,
    kernel: impl FnOnce() -> Status,
) -> Status {
    let span = contained(|| subgraph.begin_node(recorder, timing));
    let status = if timing.is(role::PARTITION) {
        let status = match subgraph.enter_partition(index) {
            Reporting::Foreign => run_foreign(subgraph, recorder, index, span, kernel),
            Reporting::Xnnpack if span != 0 && !is_skipped(span) => {
                with_profiler(subgraph, Reporting::Xnnpack, kernel)
            }
            Reporting::Xnnpack | Reporting::Off => with_profiler(subgraph, Reporting::Off, kernel),
        };
        subgraph.partition.set(None);
        status
    } else {
        kernel()
    };
    contained(|| subgraph.end_node(recorder, index, timing, span, status));
    status
}

#[inline(never)]
pub fn run_foreign(
    subgraph: &Subgraph,
    recorder: &Recorder,
    index: usize,
    span: Span,
    kernel: impl FnOnce() -> Status,
) -> Status {
    subgraph.foreign.enter(span);
    let reporting = if span != 0 { Reporting::Foreign } else { Reporting::Off };
    let status = relay::during(&subgraph.foreign, || with_profiler(subgraph, reporting, kernel));
    contained(|| subgraph.foreign.leave(recorder).then(|| subgraph.note_inner_events(index)));
    status
}

/// The runtime prepares a node whenever its inputs may have new shapes, so `invoke` need not look.
#[inline(never)]
unsafe extern "C-unwind" fn prepare(context: *mut Context, node: *mut Node) -> Status {
    // SAFETY: only the nodes of attached subgraphs have this hook.
    let (subgraph, called) = unsafe { (&attachment_of(context).subgraph, &*node) };
    let Some((index, step)) = subgraph.find(called).or_else(|| find_again(subgraph, called)) else {
        return ERROR;
    };
    // SAFETY: this is the call that the runtime meant to make.
    let call = || step.prepare.map_or(OK, |kernel| unsafe { kernel(context, node) });
    // A loop has its body prepared in every run.
    if subgraph.is_in_unsampled_run() && step.timing.is(role::PLANNED) && !step.timing.is(role::WATCHED) {
        contained(|| subgraph.forget_shapes(index));
        return call();
    }
    if let Some(recorder) = subgraph.delegate.recorder() {
        contained(|| subgraph.unchain(recorder));
    }
    match contained(|| subgraph.note_prepare(index, called)) {
        Reporting::Foreign => with_profiler(subgraph, Reporting::Foreign, call),
        Reporting::Off | Reporting::Xnnpack => call(),
    }
}

unsafe extern "C-unwind" fn replace_nodes(
    context: *mut Context,
    mut kernel: Registration,
    nodes: *const IntArray,
    delegate: *mut layout::Delegate,
) -> Status {
    // SAFETY: only attached subgraphs have this hook.
    let attachment = unsafe { attachment_of(context) };
    let subgraph = &attachment.subgraph;
    // SAFETY: the list is valid, and the runtime is about to use the kernel.
    let reporting = contained(|| unsafe {
        match IntArray::items(nodes) {
            Some([_, ..]) => subgraph.delegate.reporting(&kernel, true, subgraph.has_hosts_profiler()),
            _ => Reporting::Off,
        }
    });
    // One call makes all of a delegate's partitions, and calls `init` for each.
    if matches!(reporting, Reporting::Xnnpack)
        && kernel.init.is_some()
        && subgraph.delegate.share_for_timers().is_some()
    {
        attachment.init.set(kernel.init.replace(init_within_budget));
    }
    // SAFETY: this is the call that the delegate meant to make.
    let replace = || unsafe { (attachment.replace_nodes)(context, kernel, nodes, delegate) };
    let status = with_profiler(subgraph, reporting, replace);
    if let Some(original) = attachment.init.take() {
        for entry in (0..).map_while(|index| subgraph.host.entry(index)) {
            // SAFETY: the entry is valid.
            let init = unsafe { &mut (*entry).registration.init };
            if init.is_some_and(|init| ptr::fn_addr_eq(init, init_within_budget as InitFn)) {
                *init = Some(original);
            }
        }
    }
    contained(|| subgraph.rescan(Some(reporting)));
    if matches!(reporting, Reporting::Foreign) {
        subgraph.show_relay();
    }
    status
}

/// Makes one partition of XNNPACK's, which only sees the profiler if it can afford its timers.
unsafe extern "C-unwind" fn init_within_budget(
    context: *mut Context,
    parameters: *const c_void,
    length: usize,
) -> *mut c_void {
    // SAFETY: only `replace_nodes` installs this, and a partition is made from such parameters.
    let (attachment, nodes) = unsafe {
        let parameters = parameters.cast::<DelegateParams>().as_ref();
        (
            attachment_of(context),
            parameters.and_then(|parameters| IntArray::items(parameters.nodes_to_replace)),
        )
    };
    let is_timed = contained(|| {
        let Subgraph { timers, host, delegate, .. } = &attachment.subgraph;
        timers.decide(host, delegate, nodes.unwrap_or_default())
    });
    // SAFETY: this is the call that the runtime meant to make.
    let init =
        || attachment.init.get().map_or(ptr::null_mut(), |init| unsafe { init(context, parameters, length) });
    with_profiler(&attachment.subgraph, if is_timed { Reporting::Xnnpack } else { Reporting::Off }, init)
}

/// Calls a delegate with one of our profilers shown, or none. XNNPACK times a partition's operators if
/// it sees a profiler as it makes the partition, and complains if it only sees one later.
#[inline(always)]
pub fn with_profiler<T>(subgraph: &Subgraph, reporting: Reporting, call: impl FnOnce() -> T) -> T {
    let before = subgraph.host.profiler();
    let ours = match reporting {
        Reporting::Off => ptr::null(),
        Reporting::Xnnpack => subgraph.profiler.as_ptr(),
        Reporting::Foreign => subgraph.foreign.as_ptr(),
    };
    // SAFETY: it is either left as it was, or is null, or is ours, which `detach` takes out at the latest.
    unsafe { subgraph.host.set_profiler(if subgraph.has_hosts_profiler() { before } else { ours }) };
    let outcome = call();
    // SAFETY: it was there before.
    unsafe { subgraph.host.set_profiler(before) };
    outcome
}
