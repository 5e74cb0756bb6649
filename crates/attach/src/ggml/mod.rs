//! llama.cpp and ggml's other hosts. Each graph that a scheduler computes is a run, and the observer of
//! `<opmeter/ggml.h>` is its evaluation callback. A callback of the host's own is called as before.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use opmeter_model::Name;
use opmeter_sys::binary::file_mapped_at;
use opmeter_sys::clock::monotonic_ns;
use opmeter_sys::export_with_caller;
use opmeter_sys::loader::{Library, displaced_symbol};
use opmeter_sys::panics::contained;

use crate::library::Span;
use crate::runs::{Outcome, Run, Subject, model_name};
use crate::shared::{Map, Shared, fingerprint, new_map};
use crate::{Opaque, bytes_of, function, session};

const HOST: &str = "ggml";
const FAILED: c_int = -1;

/// Takes a node, whether this is the question before it is computed, and its own data.
type Callback = unsafe extern "C-unwind" fn(Opaque, bool, Opaque) -> bool;
type SetCallback = extern "C" fn(Opaque, Option<Callback>, Opaque);
type Compute = extern "C-unwind" fn(Opaque, Opaque) -> c_int;

#[repr(C)]
struct Batch {
    tokens: u64,
    is_decode: bool,
    weights: usize,
}

unsafe extern "C" {
    fn observer_bind(library: Opaque) -> *const c_char;
    fn observer_new(context: Opaque, model: *const c_char) -> Opaque;
    fn observer_free(observer: Opaque);
    fn observer_begin_run(observer: Opaque, variant: *const c_char, phase: u32) -> Span;
    fn observer_see(node: Opaque, is_asking: bool, observer: Opaque) -> bool;
    fn observer_batch_of(graph: Opaque) -> Batch;
}

/// Only the thread that is using a scheduler touches this.
struct Scheduler {
    library: Option<Library>,
    compute: Compute,
    set_callback: SetCallback,
    synchronize: extern "C-unwind" fn(Opaque),
    hosts_callback: Option<(Callback, Opaque)>,
    /// Its model and observer, once it has been seen to compute.
    watch: Option<(Name, Opaque)>,
    /// Who wanted the node that is being computed, and when it began if we did.
    is_wanted_by_host: bool,
    began_ns: Option<u64>,
    /// Of this run so far.
    nodes: u64,
    quickest_ns: u64,
}

static SCHEDULERS: Shared<Map<usize, usize>> = Shared::new(new_map());

impl Scheduler {
    /// `None` only if no ggml is loaded, and so nobody can have a scheduler.
    fn of(handle: Opaque, caller: usize) -> Option<*mut Self> {
        if let Some(known) = SCHEDULERS.with(|all| all.get(&handle.addr()).copied()) {
            return Some(ptr::with_exposed_provenance_mut(known));
        }
        let compute = displaced_symbol(c"ggml_backend_sched_graph_compute_async", caller)?;
        let set_callback = displaced_symbol(c"ggml_backend_sched_set_eval_callback", caller)?;
        let synchronize = displaced_symbol(c"ggml_backend_sched_synchronize", caller)?;
        // SAFETY: the functions have had these types since ggml got them.
        let (compute_as_function, set_callback, synchronize) =
            unsafe { (function(compute), function(set_callback), function(synchronize)) };
        let new = Box::into_raw(Box::new(Self {
            library: Library::around(compute),
            compute: compute_as_function,
            set_callback,
            synchronize,
            hosts_callback: None,
            watch: None,
            is_wanted_by_host: false,
            began_ns: None,
            nodes: 0,
            quickest_ns: 0,
        }));
        SCHEDULERS.with(|all| all.insert(handle.addr(), new.expose_provenance()));
        Some(new)
    }

    /// # Safety
    /// `graph` must be one that the scheduler is about to compute.
    unsafe fn begin_run(&mut self, graph: Opaque) -> Option<(Run, u64)> {
        let context = session::recording().filter(|_| self.library.is_some_and(is_bound))?;
        // SAFETY: the observer is bound to this graph's library, and the context is never freed.
        unsafe {
            let batch = observer_batch_of(graph);
            let (model, observer) = self.watch.get_or_insert_with(|| {
                let model = name_of(&batch);
                let text = CString::new(model.as_bytes()).unwrap_or_default();
                (model, observer_new(context.handle(), text.as_ptr()))
            });
            let variant = match batch {
                Batch { tokens: 0, .. } => c"",
                Batch { is_decode: true, .. } => c"decode",
                _ => c"prefill",
            };
            (self.nodes, self.quickest_ns) = (0, u64::MAX);
            let begin = |phase| observer_begin_run(*observer, variant.as_ptr(), phase);
            Some((Run::begin_by(context, Subject::of(model, variant.to_bytes()), begin), batch.tokens))
        }
    }
}

/// After its file, if that is mapped.
fn name_of(batch: &Batch) -> Name {
    let host = if batch.tokens > 0 { "llama.cpp" } else { HOST };
    match file_mapped_at(&[batch.weights], b".gguf") {
        Some(file) => model_name(file.as_bytes(), 0, host),
        None => model_name(b"model", fingerprint(batch.weights), host),
    }
}

/// The observer serves the first ggml that computes, if that passes its checks.
fn is_bound(library: Library) -> bool {
    const CHECKING: u8 = 0;
    const KNOWN: u8 = 1;
    const UNKNOWN: u8 = 2;
    static FIRST: Shared<Option<Library>> = Shared::new(None);
    static VERDICT: AtomicU8 = AtomicU8::new(CHECKING);
    let (is_new, first) = FIRST.with(|first| (first.is_none(), *first.get_or_insert(library)));
    if first != library {
        session::warn(
            HOST,
            "the process has several copies of ggml, and only the first that ran is profiled.",
        );
        return false;
    }
    if is_new {
        let text = |name: &CStr| {
            // SAFETY: the function has this type, and gives a static string.
            library.symbol(name).map(|found| unsafe { bytes_of(function::<extern "C" fn() -> _>(found)()) })
        };
        session::saw(HOST, text(c"ggml_version").unwrap_or(b"(no version)"));
        // SAFETY: no observer exists yet, and the result is null or a static string.
        let lack = String::from_utf8_lossy(unsafe { bytes_of(observer_bind(library.handle())) });
        if !lack.is_empty() {
            session::warn(HOST, &format!("this version of ggml is not profiled: it lacks {lack}."));
        }
        VERDICT.store(if lack.is_empty() { KNOWN } else { UNKNOWN }, Release);
    }
    VERDICT.load(Acquire) == KNOWN
}

/// The host's callback runs outside the node's span, and only hears of the nodes that it asked for.
unsafe extern "C-unwind" fn both_callbacks(node: Opaque, is_asking: bool, scheduler: Opaque) -> bool {
    // SAFETY: `compute` passed its scheduler, and holds no reference to it meanwhile.
    let this = unsafe { &mut *scheduler.cast::<Scheduler>() };
    let (hosts, observer) =
        (this.hosts_callback, this.watch.as_ref().map_or(ptr::null_mut(), |watch| watch.1));
    // SAFETY: both callbacks get what the scheduler would have passed them.
    unsafe {
        let call_host = || hosts.is_some_and(|(callback, data)| callback(node, is_asking, data));
        if is_asking {
            this.is_wanted_by_host = call_host();
            this.began_ns = observer_see(node, true, observer).then(monotonic_ns);
            return this.is_wanted_by_host || this.began_ns.is_some();
        }
        if let Some(began_ns) = this.began_ns {
            (this.nodes, this.quickest_ns) =
                (this.nodes + 1, this.quickest_ns.min(monotonic_ns() - began_ns));
            observer_see(node, false, observer);
        }
        !this.is_wanted_by_host || call_host()
    }
}

export_with_caller!(ggml_backend_sched_graph_compute_async => compute);
unsafe extern "C-unwind" fn compute(
    handle: Opaque,
    graph: Opaque,
    _: usize,
    _: usize,
    _: usize,
    caller: usize,
) -> c_int {
    let Some(this) = Scheduler::of(handle, caller) else { return FAILED };
    // SAFETY: the state lasts until its scheduler is freed, and this thread is the one that uses both.
    unsafe {
        let Scheduler { compute, set_callback, synchronize, hosts_callback, .. } = *this;
        let Some((run, tokens)) = contained(|| (*this).begin_run(graph)) else {
            return compute(handle, graph);
        };
        // Without a callback, the scheduler runs the graph in one piece.
        if run.is_sampled {
            set_callback(handle, Some(both_callbacks), this.cast());
        }
        let status = compute(handle, graph);
        // A device may still be working.
        synchronize(handle);
        // The quickest node does next to no work, so its time is the least that it costs to dispatch one by
        // itself. Out of cache, most take a few times that.
        let toll_ns = (*this).quickest_ns.saturating_mul(2 * (*this).nodes);
        contained(|| {
            run.end(Outcome { has_failed: status < 0, tokens: (tokens > 0).then_some(tokens), toll_ns })
        });
        let (callback, data) = hosts_callback.unzip();
        set_callback(handle, callback, data.unwrap_or(ptr::null_mut()));
        status
    }
}

export_with_caller!(ggml_backend_sched_set_eval_callback => set_callback);
unsafe extern "C" fn set_callback(
    handle: Opaque,
    callback: Option<Callback>,
    data: Opaque,
    _: usize,
    _: usize,
    caller: usize,
) {
    // SAFETY: as in `compute`.
    if let Some(this) = Scheduler::of(handle, caller).map(|this| unsafe { &mut *this }) {
        this.hosts_callback = callback.map(|callback| (callback, data));
        (this.set_callback)(handle, callback, data);
    }
}

export_with_caller!(ggml_backend_sched_free => free);
unsafe extern "C" fn free(handle: Opaque, _: usize, _: usize, _: usize, _: usize, caller: usize) {
    // SAFETY: the state came from a box, the host is done with its scheduler, and the function has this type.
    unsafe {
        if let Some(this) = SCHEDULERS.with(|all| all.remove(&handle.addr()))
            && let Some((_, observer)) =
                Box::<Scheduler>::from_raw(ptr::with_exposed_provenance_mut(this)).watch
        {
            observer_free(observer);
        }
        if let Some(real) = displaced_symbol(c"ggml_backend_sched_free", caller) {
            function::<extern "C" fn(Opaque)>(real)(handle);
        }
    }
}
