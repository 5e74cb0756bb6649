//! PyTorch: a global RecordFunction callback hears of every op, on every thread. The Python package
//! says where runs begin and end, and which module a thread is in.

mod layout;
mod ops;

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use opmeter_sys::loader::any_symbol;
use opmeter_sys::panics::contained;

use self::layout::{Keys, Layout, Probe};
pub use self::ops::{enclosing_op, is_in_a_costed_op};
use crate::runs::{Outcome, Run, Subject, model_name};
use crate::{Opaque, bytes_of, function, release_of, session};

const HOST: &str = "pytorch";
/// Where a callback's flags are cannot be checked before PyTorch reads them, so other releases are left alone.
const KNOWN_RELEASES: std::ops::RangeInclusive<(u32, u32)> = (2, 7)..=(2, 16);
const SCOPES: usize = 10;
/// That of the ranges which a program marks with `record_function`.
const USER_SCOPE: usize = 7;

type Record = *const usize;
/// It gives a `unique_ptr`, which on x86-64 is stored through a hidden first argument.
type Start = unsafe extern "C" fn(*mut Opaque, Record) -> *mut Opaque;

/// `at::RecordFunctionCallback`.
#[repr(C)]
struct Callback {
    start: Start,
    end: Option<unsafe extern "C" fn(Record, Opaque)>,
    sampling_probability: f64,
    scopes: [bool; SCOPES],
    needs_inputs: bool,
    /// Whether it needs outputs and ids, and then padding.
    other_needs: [bool; 5],
}

#[derive(Clone, Copy)]
struct Functions {
    add_callback: extern "C" fn(Callback) -> u64,
    remove_callback: extern "C" fn(u64),
    name: unsafe extern "C" fn(Record) -> *const c_char,
    /// These three are about the calling thread, and the first two about all callbacks.
    are_callbacks_on: extern "C" fn() -> bool,
    switch_callbacks: extern "C" fn(bool),
    has_own_callbacks: extern "C" fn() -> bool,
}

impl Functions {
    fn find() -> Result<Self, String> {
        let find = |name: &CStr| {
            any_symbol(name).ok_or_else(|| format!("it does not export {}", name.to_string_lossy()))
        };
        // SAFETY: a C++ function's name spells out its type.
        unsafe {
            Ok(Self {
                add_callback: function(find(c"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE")?),
                remove_callback: function(find(c"_ZN2at14removeCallbackEm")?),
                name: function(find(c"_ZNK2at14RecordFunction4nameEv")?),
                are_callbacks_on: function(find(c"_ZN2at23isRecordFunctionEnabledEv")?),
                switch_callbacks: function(find(c"_ZN2at20enableRecordFunctionEb")?),
                has_own_callbacks: function(find(c"_ZN2at23hasThreadLocalCallbacksEv")?),
            })
        }
    }

    fn add(
        self,
        start: Start,
        end: Option<unsafe extern "C" fn(Record, Opaque)>,
        is_for_ranges: bool,
    ) -> u64 {
        let scopes = std::array::from_fn(|scope| (scope == USER_SCOPE) == is_for_ranges);
        let (needs_inputs, other_needs) = (!is_for_ranges, [false; 5]);
        (self.add_callback)(Callback {
            start,
            end,
            sampling_probability: 1.0,
            scopes,
            needs_inputs,
            other_needs,
        })
    }
}

/// Set once PyTorch has passed the checks. Only Python sets it, under its own lock.
static CHECKED: OnceLock<(Functions, Layout)> = OnceLock::new();

/// For oneDNN's kernels, which by themselves could be taken for all of PyTorch's work.
pub fn warn_if_unheard() {
    if CHECKED.get().is_none() && session::is_under_the_command() && Functions::find().is_ok() {
        session::warn(
            HOST,
            "PyTorch is loaded but its ops are not followed, so only its oneDNN kernels are shown.",
        );
    }
}

thread_local! {
    static PROBE: RefCell<Option<(Probe, Option<Layout>)>> = const { RefCell::new(None) };
}

/// The calls that the package's `make_call` makes, in its order.
fn probes(tensors: [usize; 2], keys: Keys) -> [Probe; 2] {
    let [first, second] = tensors;
    [
        Probe {
            tensor: first,
            keys,
            argument_count: 4,
            dims: &[3, 7, 11],
            element_type: "f32",
            order: &[5, 2],
        },
        Probe {
            tensor: second,
            keys,
            argument_count: 2,
            dims: &[2, 1, 3, 1, 5, 7],
            element_type: "s64",
            order: &[4, 5, 1, 0, 3, 2],
        },
    ]
}

unsafe extern "C" fn start_probe(result: *mut Opaque, record: Record) -> *mut Opaque {
    // SAFETY: PyTorch passes room for the result, and a record that is starting.
    unsafe {
        result.write(ptr::null_mut());
        contained(|| {
            _ = PROBE.try_with(|probe| {
                if let Some((probe, layout @ None)) = &mut *probe.borrow_mut() {
                    *layout = probe.find_layout(record);
                }
            })
        });
    }
    result
}

fn check(
    version: &[u8],
    tensors: [usize; 2],
    keys: Keys,
    make_call: extern "C" fn(usize),
) -> Result<(Functions, Layout), String> {
    if !cfg!(target_arch = "x86_64") {
        return Err("its callbacks are only known on x86-64".into());
    }
    if !release_of(version).is_some_and(|release| KNOWN_RELEASES.contains(&release)) {
        let [(major, minor), (last_major, last_minor)] = [*KNOWN_RELEASES.start(), *KNOWN_RELEASES.end()];
        return Err(format!(
            "its callbacks are private, and only known from {major}.{minor} to {last_major}.{last_minor}"
        ));
    }
    let functions = Functions::find()?;
    let handle = functions.add(start_probe, None, false);
    let mut number = 0;
    let layouts = probes(tensors, keys).map(|probe| {
        PROBE.set(Some((probe, None)));
        make_call(number);
        number += 1;
        PROBE.take()?.1
    });
    (functions.remove_callback)(handle);
    match layouts {
        [Some(first), Some(second)] if first == second => Ok((functions, first)),
        _ => Err("a test call's arguments were not where they were expected".into()),
    }
}

/// Whether this PyTorch can be profiled. It is given the addresses of the tensors that `make_call` uses, and [`Keys`].
#[unsafe(no_mangle)]
unsafe extern "C" fn opmeter_attach_pytorch_check(
    version: *const c_char,
    first: usize,
    second: usize,
    of_tensor: u64,
    python: u64,
    make_call: extern "C" fn(usize),
) -> bool {
    // SAFETY: the package passes a C string.
    let version = unsafe { bytes_of(version) };
    contained(|| {
        session::saw(HOST, version);
        match check(version, [first, second], Keys { of_tensor, python }, make_call) {
            Ok(checked) => drop(CHECKED.set(checked)),
            Err(why) => {
                session::warn(
                    HOST,
                    &format!("PyTorch {} is not profiled: {why}.", String::from_utf8_lossy(version)),
                );
            }
        }
        CHECKED.get().is_some()
    })
}

/// Adds the callbacks or removes them, since PyTorch is a little slower while it has any.
#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_pytorch_listen(is_on: bool) {
    static HANDLES: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
    let Some(&(functions, _)) = CHECKED.get() else { return };
    let starts: [(Start, bool); 2] = [(ops::start_op, false), (ops::start_range, true)];
    for (handle, (start, is_for_ranges)) in HANDLES.iter().zip(starts) {
        let old =
            handle.swap(if is_on { functions.add(start, Some(ops::end), is_for_ranges) } else { 0 }, Relaxed);
        if old != 0 {
            (functions.remove_callback)(old);
        }
    }
}

thread_local! {
    /// The name of the module that the thread is in, as a C string, or null. Python stores to it directly.
    static LAYER: Cell<*const c_char> = const { Cell::new(ptr::null()) };
    static RUN: Cell<Option<Run>> = const { Cell::new(None) };
    static HAS_PAUSED_CALLBACKS: Cell<bool> = const { Cell::new(false) };
}

/// Where the calling thread is to store its layer. The package keeps each such string for ever.
#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_pytorch_layer() -> *mut *const c_char {
    LAYER.with(Cell::as_ptr)
}

/// `structure` tells apart models whose classes have one name.
#[unsafe(no_mangle)]
unsafe extern "C" fn opmeter_attach_pytorch_model(
    name: *const c_char,
    structure: u64,
) -> Option<&'static Subject> {
    // SAFETY: the package passes a C string.
    contained(|| Some(Subject::of(&model_name(unsafe { bytes_of(name) }, structure, HOST), b"")))
}

/// Gives whether the run's ops are measured. PyTorch's calls of a callback cost a few percent even if it does
/// nothing. So a run that is left out has them paused, unless another profiler would miss them.
#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_pytorch_begin(model: Option<&'static Subject>, has_profiler: bool) -> bool {
    contained(|| {
        let run = Run::begin(session::recording()?, model?);
        let (is_sampled, (functions, _)) = (run.is_sampled, CHECKED.get()?);
        RUN.set(Some(run));
        ops::take_toll_ns();
        if !is_sampled && !has_profiler && !(functions.has_own_callbacks)() && (functions.are_callbacks_on)()
        {
            (functions.switch_callbacks)(false);
            HAS_PAUSED_CALLBACKS.set(true);
        }
        Some(is_sampled)
    }) == Some(true)
}

/// Also for a profiler that starts in the middle of a run.
#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_pytorch_resume() {
    if let Some((functions, _)) = CHECKED.get().filter(|_| HAS_PAUSED_CALLBACKS.take()) {
        (functions.switch_callbacks)(true);
    }
}

#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_pytorch_end(has_failed: bool) {
    opmeter_attach_pytorch_resume();
    contained(|| {
        RUN.take().map(|run| run.end(Outcome { has_failed, tokens: None, toll_ns: ops::take_toll_ns() }))
    });
}
