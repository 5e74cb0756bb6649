//! The C API: a program gets a copy of the runtime's table, with our functions in a few of its slots.

use std::ffi::{CString, c_char};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::{ptr, slice};

use opmeter_sys::binary::readable_around;
use opmeter_sys::export_with_caller;
use opmeter_sys::loader::displaced_symbol;
use opmeter_sys::panics::contained;

use super::api::{Base, Status, Table, call, slot};
use super::{HOST, MAKING, Session, check_version, end_run, provider, run_options};
use crate::library::own_path;
use crate::shared::{Map, Shared, new_map};
use crate::{Opaque, bytes_of, function, session};

/// Nothing says how long a table is, so the copy has room for twice today's.
const MOST_SLOTS: usize = 1024;

static REAL_BASE: AtomicPtr<Base> = AtomicPtr::new(ptr::null_mut());
/// The runtime's table and our copy. The runtime gives one table for all the versions that it has.
static TABLES: OnceLock<(Table, Table)> = OnceLock::new();
static SESSIONS: Shared<Map<usize, Arc<Session>>> = Shared::new(new_map());
/// A provider that is added by name would take the place of those that a policy picks.
static HAS_POLICY: AtomicBool = AtomicBool::new(false);

export_with_caller!(OrtGetApiBase => get_base);
extern "C" fn get_base(_: usize, _: usize, _: usize, _: usize, _: usize, caller: usize) -> *const Base {
    static OURS: Base = Base { get_api, get_version };
    let Some(real) = displaced_symbol(c"OrtGetApiBase", caller) else { return ptr::null() };
    // SAFETY: the function has this type in every version.
    let real = unsafe { function::<extern "C" fn() -> *mut Base>(real)() };
    if !contained(session::is_wanted) {
        return real;
    }
    match REAL_BASE.compare_exchange(ptr::null_mut(), real, AcqRel, Acquire) {
        Err(first) if first != real => {
            contained(|| {
                session::warn(
                    HOST,
                    "the process has several copies of ONNX Runtime, and only the first is profiled.",
                )
            });
            real
        }
        _ => &OURS,
    }
}

fn real_base() -> &'static Base {
    // SAFETY: ours is only handed out once this is set, and it is static in a library that is never closed.
    unsafe { &*REAL_BASE.load(Acquire) }
}

extern "C" fn get_version() -> *const c_char {
    (real_base().get_version)()
}

extern "C" fn get_api(version: u32) -> Option<Table> {
    let real = (real_base().get_api)(version)?;
    let Some(mapping) = readable_around(real.start().addr()) else { return Some(real) };
    let &(first, ours) = TABLES.get_or_init(|| {
        let mut slots = vec![0; MOST_SLOTS];
        let readable = MOST_SLOTS.min((mapping.end - real.start().addr()) / size_of::<usize>());
        // SAFETY: that many words are mapped. Those past the table's end are never called.
        slots[..readable].copy_from_slice(unsafe { slice::from_raw_parts(real.start(), readable) });
        for (slot, wrapper) in [
            (slot::CREATE_SESSION, from_file::<{ slot::CREATE_SESSION }> as *const ()),
            (slot::CREATE_SESSION_WITH_WEIGHTS, from_file::<{ slot::CREATE_SESSION_WITH_WEIGHTS }> as _),
            (slot::CREATE_SESSION_FROM_ARRAY, from_bytes::<{ slot::CREATE_SESSION_FROM_ARRAY }> as _),
            (
                slot::CREATE_SESSION_FROM_ARRAY_WITH_WEIGHTS,
                from_bytes::<{ slot::CREATE_SESSION_FROM_ARRAY_WITH_WEIGHTS }> as _,
            ),
            (slot::RELEASE_SESSION, release_session as _),
            (slot::RUN, run as _),
            (slot::RUN_WITH_BINDING, run_with_binding as _),
            (slot::RUN_ASYNC, run_async as _),
            (slot::RELEASE_RUN_OPTIONS, release_run_options as _),
            (slot::ENABLE_RUN_PROFILING, switch_profiling::<{ slot::ENABLE_RUN_PROFILING }> as _),
            (slot::DISABLE_RUN_PROFILING, switch_profiling::<{ slot::DISABLE_RUN_PROFILING }> as _),
            (slot::SET_PROVIDER_POLICY, set_policy::<{ slot::SET_PROVIDER_POLICY }> as _),
            (slot::SET_PROVIDER_POLICY_DELEGATE, set_policy::<{ slot::SET_PROVIDER_POLICY_DELEGATE }> as _),
        ] {
            slots[slot] = wrapper as usize;
        }
        (real, Table::at(slots.leak().as_ptr()).unwrap_or(real))
    });
    Some(if first.start() == real.start() { ours } else { real })
}

/// Only called by the wrappers, which nobody has before the tables are set.
fn real() -> Table {
    TABLES.wait().0
}

// Each wrapper passes the program's arguments on to the slot that the program called, which makes that call sound.

unsafe extern "C" fn from_file<const SLOT: usize>(
    env: Opaque,
    path: *const c_char,
    options: Opaque,
    a: usize,
    b: usize,
) -> Status {
    let out = if SLOT == slot::CREATE_SESSION { a } else { b };
    // SAFETY: see above. The path is a C string.
    unsafe {
        create(env, bytes_of(path), 0, options, out as _, |options| {
            call!(real(), SLOT, env, path, options, a, b)
        })
    }
}

unsafe extern "C" fn from_bytes<const SLOT: usize>(
    env: Opaque,
    model: *const u8,
    size: usize,
    options: Opaque,
    a: usize,
    b: usize,
) -> Status {
    let out = if SLOT == slot::CREATE_SESSION_FROM_ARRAY { a } else { b };
    // SAFETY: see above. The model has that many bytes.
    unsafe {
        let checksum = if model.is_null() { 0 } else { crc32fast::hash(slice::from_raw_parts(model, size)) };
        create(env, b"", checksum, options, out as _, |options| {
            call!(real(), SLOT, env, model, size, options, a, b)
        })
    }
}

/// # Safety
/// `make` must make a session in `env` with the options that it is given, and on success store it in `out`.
unsafe fn create(
    env: Opaque,
    path: &[u8],
    checksum: u32,
    options: Opaque,
    out: *const Opaque,
    make: impl FnOnce(Opaque) -> Status,
) -> Status {
    let mut ours = ptr::null_mut();
    let (session, has_provider) = contained(|| {
        let added = check_version(real_base().version()).then(|| {
            // SAFETY: the runtime has our version, and the program's objects are alive.
            unsafe { add_provider(env, options, &mut ours) }
                .inspect_err(|why| session::warn(HOST, &format!("a session only has its runs timed: {why}")))
        });
        (Some(Session::about_to_be_made(path, checksum)), added.is_some_and(|added| added.is_ok()))
    });
    let status = make(if has_provider { ours } else { options });
    MAKING.take();
    // SAFETY: a session copies its options, null ones may be released, and the caller vouches for `out`.
    unsafe {
        call!(real(), slot::RELEASE_SESSION_OPTIONS, ours);
        if let Some(session) = session.filter(|_| status.is_null()) {
            SESSIONS.with(|sessions| sessions.insert((*out).addr(), session));
        }
    }
    status
}

/// Makes `ours`, a copy of `options` that also has our provider.
///
/// # Safety
/// The runtime must have our version, `env` must be alive, and `options` null or alive.
unsafe fn add_provider(env: Opaque, options: Opaque, ours: *mut Opaque) -> Result<(), String> {
    if HAS_POLICY.load(Relaxed) {
        return Err("the program has its providers picked by a policy.".into());
    }
    let api = real();
    // SAFETY: the caller's contract, and the arguments are those of the header.
    unsafe {
        let our_device = || {
            let (mut devices, mut count) = (ptr::null::<Opaque>(), 0usize);
            api.check(call!(api, slot::GET_PROVIDER_DEVICES, env, &raw mut devices, &raw mut count)).ok()?;
            let is_ours = |&it: &Opaque| {
                bytes_of(call!(api, slot::DEVICE_PROVIDER_NAME, it).cast()) == provider::NAME.to_bytes()
            };
            (0..count).map(|position| *devices.add(position)).find(is_ours)
        };
        let mut registered = Ok(());
        if our_device().is_none() {
            let path = own_path()
                .and_then(|path| CString::new(path.as_os_str().as_encoded_bytes()).ok())
                .unwrap_or_default();
            registered = api.check(call!(
                api,
                slot::REGISTER_PROVIDER_LIBRARY,
                env,
                provider::NAME.as_ptr(),
                path.as_ptr()
            ));
        }
        // Another thread may have registered it meanwhile.
        let device =
            our_device().ok_or_else(|| registered.err().unwrap_or("our provider has no device.".into()))?;
        api.check(match options.is_null() {
            true => call!(api, slot::CREATE_SESSION_OPTIONS, ours),
            false => call!(api, slot::CLONE_SESSION_OPTIONS, options, ours),
        })?;
        api.check(call!(api, slot::APPEND_PROVIDER, *ours, env, &raw const device, 1, 0, 0, 0))
    }
}

unsafe extern "C" fn release_session(session: Opaque) {
    SESSIONS.with(|sessions| sessions.remove(&session.addr()));
    // SAFETY: see above.
    unsafe { call!(real(), slot::RELEASE_SESSION, session) };
}

/// Options with the profiler on, for runs that have none. They never change, so all runs can share them.
fn profiling_options() -> Opaque {
    static OPTIONS: AtomicUsize = AtomicUsize::new(0);
    if OPTIONS.load(Acquire) == 0 {
        let mut new: Opaque = ptr::null_mut();
        // SAFETY: only a runtime with our provider gets here, and nobody else has these options yet.
        unsafe {
            if real().check(call!(real(), slot::CREATE_RUN_OPTIONS, &raw mut new)).is_ok() {
                run_options::switch(real(), new, true);
            }
        }
        _ = OPTIONS.compare_exchange(0, new.expose_provenance(), AcqRel, Acquire);
    }
    ptr::with_exposed_provenance_mut(OPTIONS.load(Acquire))
}

fn as_a_run(
    session: Opaque,
    options: Opaque,
    variant: impl FnOnce() -> String,
    run: impl FnOnce(Opaque) -> Status,
) -> Status {
    let needs_options = contained(|| {
        let session = SESSIONS.with(|sessions| sessions.get(&session.addr()).cloned());
        let Some(session) = session else {
            session::warn(
                HOST,
                "a session is not profiled, since it was not made by one of the CreateSession functions.",
            );
            return None;
        };
        Some(session.begin_run(variant().as_bytes(), options))
    });
    let status = run(if needs_options == Some(true) { profiling_options() } else { options });
    if needs_options.is_some() {
        contained(|| end_run(!status.is_null()));
    }
    status
}

/// Like `[1,128]`. `None` for a value that is no tensor.
///
/// # Safety
/// `value` must be alive.
unsafe fn shape_of(value: Opaque) -> Option<String> {
    let (api, mut shape, mut rank) = (real(), ptr::null_mut::<()>(), 0usize);
    // SAFETY: every version has these, and the arguments are those of the header.
    unsafe {
        api.check(call!(api, slot::GET_TENSOR_TYPE_AND_SHAPE, value, &raw mut shape)).ok()?;
        drop(api.check(call!(api, slot::GET_DIMENSIONS_COUNT, shape, &raw mut rank)));
        let mut dims = vec![0i64; rank];
        drop(api.check(call!(api, slot::GET_DIMENSIONS, shape, dims.as_mut_ptr(), rank)));
        call!(api, slot::RELEASE_TYPE_AND_SHAPE, shape);
        Some(format!("{dims:?}").replace(' ', ""))
    }
}

unsafe extern "C" fn run(
    session: Opaque,
    options: Opaque,
    names: usize,
    inputs: *const Opaque,
    count: usize,
    a: usize,
    b: usize,
    c: usize,
) -> Status {
    // SAFETY: see above. There are that many inputs, and the runtime is left to refuse a null one.
    unsafe {
        let values =
            (0..count).filter(|_| !inputs.is_null()).map(|at| *inputs.add(at)).filter(|it| !it.is_null());
        let variant = || Vec::from_iter(values.filter_map(|value| shape_of(value))).join(" ");
        as_a_run(session, options, variant, |options| {
            call!(real(), slot::RUN, session, options, names, inputs, count, a, b, c)
        })
    }
}

unsafe extern "C" fn run_with_binding(session: Opaque, options: Opaque, binding: Opaque) -> Status {
    // SAFETY: see above.
    as_a_run(session, options, String::new, |options| unsafe {
        call!(real(), slot::RUN_WITH_BINDING, session, options, binding)
    })
}

#[allow(clippy::too_many_arguments, reason = "it has the runtime's own")]
unsafe extern "C" fn run_async(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
    i: usize,
    j: usize,
) -> Status {
    contained(|| session::warn(HOST, "the runs of RunAsync are not profiled."));
    // SAFETY: see above.
    unsafe { real().call(slot::RUN_ASYNC, &[a, b, c, d, e, f, g, h, i, j]) }
}

unsafe extern "C" fn release_run_options(options: Opaque) {
    run_options::forget(options);
    // SAFETY: see above.
    unsafe { call!(real(), slot::RELEASE_RUN_OPTIONS, options) };
}

unsafe extern "C" fn switch_profiling<const SLOT: usize>(options: Opaque, prefix: usize) -> Status {
    run_options::note_programs_choice(options, SLOT == slot::ENABLE_RUN_PROFILING);
    // SAFETY: see above.
    unsafe { call!(real(), SLOT, options, prefix) }
}

unsafe extern "C" fn set_policy<const SLOT: usize>(options: Opaque, a: usize, b: usize) -> Status {
    HAS_POLICY.store(true, Relaxed);
    // SAFETY: see above.
    unsafe { call!(real(), SLOT, options, a, b) }
}
