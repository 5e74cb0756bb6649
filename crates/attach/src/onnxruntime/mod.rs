//! ONNX Runtime. While its own profiler is on, it tells each provider of every node. So a provider that
//! claims no node is added to each session, and the profiler is switched on for the runs that are sampled.
//!
//! `wrappers` does that for the C API, and the Python package for its own sessions, through the exports here.

mod api;
mod nodes;
mod provider;
mod run_options;
mod wrappers;

use std::cell::{Cell, RefCell};
use std::ffi::c_char;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use opmeter_model::Name;
use opmeter_sys::panics::contained;

use self::api::Table;
use self::nodes::Nodes;
use crate::runs::{Outcome, Run, Subject, model_name};
use crate::shared::fingerprint;
use crate::{Opaque, bytes_of, release_of, session};

const HOST: &str = "onnxruntime";

pub struct Session {
    model: Name,
    /// Set if it has our provider.
    api: OnceLock<Table>,
    /// Whether the program has the profiler on for the whole session, which rules out that of a run.
    has_own_profiler: AtomicBool,
}

thread_local! {
    /// The session that the thread is making, for the provider to find.
    static MAKING: Cell<Option<Arc<Session>>> = const { Cell::new(None) };
    static RUNNING: RefCell<Vec<Running>> = const { RefCell::new(Vec::new()) };
}

struct Running {
    run: Option<Run>,
    nodes: Option<Arc<Nodes>>,
    /// The program's own options, if they have to be given back.
    options: Option<(Table, Opaque)>,
}

/// Labels the profile, and gives whether this version can report its nodes.
fn check_version(version: &[u8]) -> bool {
    session::saw(HOST, version);
    let has_nodes = release_of(version).is_some_and(|(major, minor)| major == 1 && minor >= api::VERSION);
    if !has_nodes {
        let version = String::from_utf8_lossy(version);
        session::warn(
            HOST,
            &format!("ONNX Runtime {version} only has its runs timed: its nodes need 1.25 or a later 1.x."),
        );
    }
    has_nodes
}

impl Session {
    /// For the session that this thread makes next, of the file at `path` or else of a model with this checksum.
    fn about_to_be_made(path: &[u8], checksum: u32) -> Arc<Self> {
        let file = opmeter_sys::path::from_bytes(path).unwrap_or(std::path::Path::new(""));
        let model = match file.file_stem() {
            Some(stem) => {
                model_name(stem.as_encoded_bytes(), fingerprint(std::path::absolute(file).ok()), HOST)
            }
            None => model_name(format!("model-{checksum:08x}").as_bytes(), 0, HOST),
        };
        let new = Arc::new(Self { model, api: OnceLock::new(), has_own_profiler: AtomicBool::new(false) });
        MAKING.set(Some(new.clone()));
        new
    }

    /// Gives whether the run needs the profiler and `options`, the program's own, are null.
    /// Each call has to be followed by [`end_run`].
    fn begin_run(&self, variant: &[u8], options: Opaque) -> bool {
        let run = session::recording().map(|context| Run::begin(context, Subject::of(&self.model, variant)));
        let sampled = run.as_ref().filter(|run| run.is_sampled);
        let api = self.api.get().copied().filter(|_| !self.has_own_profiler.load(Relaxed));
        let (needs_profiler, nodes) =
            (sampled.is_some() && api.is_some(), sampled.map(|run| Arc::new(Nodes::of(run))));
        let borrowed = api.filter(|_| !options.is_null()).map(|api| (api, options));
        if let Some((api, options)) = borrowed {
            // SAFETY: the program is about to run with these options.
            unsafe { run_options::borrow(api, options, needs_profiler) };
        }
        let new = Running { run, nodes, options: borrowed };
        RUNNING.with_borrow_mut(|running| running.push(new));
        needs_profiler && options.is_null()
    }
}

/// The nodes of the thread's innermost run, if that is sampled.
fn running_nodes() -> Option<Arc<Nodes>> {
    RUNNING.try_with(|running| running.borrow().last()?.nodes.clone()).ok()?
}

fn end_run(has_failed: bool) {
    let Some(Running { run, nodes, options }) = RUNNING.with_borrow_mut(Vec::pop) else { return };
    if let Some(run) = run {
        let toll_ns = nodes.map_or(0, |nodes| nodes.profilers_share(run.elapsed_ns()));
        run.end(Outcome { has_failed, toll_ns, tokens: None });
    }
    if let Some((api, options)) = options {
        // SAFETY: the program's call has not returned yet, so its options are alive.
        unsafe { run_options::give_back(api, options) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opmeter_attach_onnx_check(version: *const c_char) -> bool {
    // SAFETY: the package passes a C string.
    contained(|| check_version(unsafe { bytes_of(version) }))
}

/// To be called before the session is made, and `opmeter_attach_onnx_made` after.
#[unsafe(no_mangle)]
unsafe extern "C" fn opmeter_attach_onnx_session(path: *const c_char, checksum: u32) -> *const Session {
    // SAFETY: the package passes null or a C string.
    contained(|| Some(Session::about_to_be_made(unsafe { bytes_of(path) }, checksum)))
        .map_or(ptr::null(), Arc::into_raw)
}

#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_onnx_made() {
    contained(|| MAKING.take());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opmeter_attach_onnx_release(session: *const Session) {
    if !session.is_null() {
        // SAFETY: the package gives up what `opmeter_attach_onnx_session` gave it.
        drop(unsafe { Arc::from_raw(session) });
    }
}

/// Gives whether the run is to use the options that have the profiler on.
#[unsafe(no_mangle)]
unsafe extern "C" fn opmeter_attach_onnx_begin(
    session: &Session,
    variant: *const c_char,
    options: Opaque,
) -> bool {
    // SAFETY: the package passes a C string.
    contained(|| session.begin_run(unsafe { bytes_of(variant) }, options))
}

#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_onnx_end(has_failed: bool) {
    contained(|| end_run(has_failed));
}

/// Python does not show the address of its `RunOptions`, but a provider is given it. This gives that of the
/// thread's latest run, once. With `is_for_profiling`, their profiler is switched on for good.
#[unsafe(no_mangle)]
unsafe extern "C" fn opmeter_attach_onnx_latest_options(is_for_profiling: bool) -> Opaque {
    let Some((api, options)) = provider::LATEST_OPTIONS.take() else { return ptr::null_mut() };
    if is_for_profiling {
        // SAFETY: the package has just run with these options, and still has them.
        unsafe { run_options::switch(api, options, true) };
    }
    options
}
