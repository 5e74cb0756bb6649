//! `CompiledModel` takes no delegate, but applies that of each accelerator in its environment.
//!
//! A new environment that misses a GPU plugin's file looks for the plugin's entry point among the global
//! symbols. Ours registers an accelerator and then reports failure, so the search for the real one goes on.

use std::ffi::{CStr, c_char, c_int};

use opmeter_sys::export_with_caller;
use opmeter_sys::loader::{Library, displaced_symbol, path_around};
use opmeter_sys::panics::contained;

use super::{HOST, has_its_own_delegate, opmeter_attach_delegate};
use crate::shared::{Map, Shared, new_map};
use crate::{Opaque, bytes_of, function, session};

type Status = c_int;
const OK: Status = 0;
const NOT_FOUND: Status = 6;
const CPU: c_int = 1;
const NAME: &CStr = c"opmeter";

/// For each of our accelerators, the `LiteRtWrapDelegate` of its runtime.
static WRAPPERS: Shared<Map<usize, usize>> = Shared::new(new_map());

export_with_caller!(LiteRtRegisterGpuAccelerator => entry_point);
extern "C" fn entry_point(
    environment: Opaque,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
    caller: usize,
) -> Status {
    // SAFETY: LiteRT passes an environment that it is setting up.
    contained(|| unsafe { attach(environment, caller) });
    // SAFETY: a plugin's entry point has this type.
    let call = |real| unsafe { function::<extern "C" fn(Opaque) -> Status>(real)(environment) };
    displaced_symbol(c"LiteRtRegisterGpuAccelerator", caller).map_or(NOT_FOUND, call)
}

/// # Safety
/// `environment` must be one that the code at `caller` is setting up.
unsafe fn attach(environment: Opaque, caller: usize) {
    if !session::is_wanted() || has_its_own_delegate() {
        return;
    }
    // This came with the forms of the delegate's functions that are used below.
    let is_known = |runtime: &Library| runtime.symbol(c"LiteRtDestroyDelegateWrapper").is_some();
    // Python's copy of the runtime exports nothing, but the library beside it is of the same build.
    let beside = || Library::load(&path_around(caller)?.with_file_name("libLiteRt.so")).ok();
    let runtime = Library::around(caller).filter(is_known).or_else(|| beside().filter(is_known));
    // SAFETY: the runtime is the environment's.
    if runtime.and_then(|runtime| unsafe { register(runtime, environment) }).is_none() {
        session::warn(
            HOST,
            "CompiledModel is not profiled: this LiteRT lacks the accelerator interface of 2.2 to 2.4.",
        );
    }
}

/// # Safety
/// `runtime` must be of the same build as `environment`.
unsafe fn register(runtime: Library, environment: Opaque) -> Option<()> {
    // Each of these functions takes at most four integers or pointers, and gives a status.
    let call = |name, [a, b, c]: [usize; 3]| {
        // SAFETY: the arguments are those that LiteRT's headers give, and a function ignores any further one.
        let status =
            unsafe { function::<extern "C" fn(_, _, _, usize) -> Status>(runtime.symbol(name)?)(a, b, c, 0) };
        (status == OK).then_some(())
    };
    let fetch = |name, leading: &[usize]| {
        let (mut result, mut arguments) = (0usize, [0; 3]);
        arguments[..leading.len()].copy_from_slice(leading);
        arguments[leading.len()] = (&raw mut result).expose_provenance();
        call(name, arguments).map(|()| result)
    };
    let environment = environment.expose_provenance();
    // The entry point is called once for each file that is missing.
    for position in 0..fetch(c"LiteRtGetNumAccelerators", &[environment])? {
        let accelerator = fetch(c"LiteRtGetAccelerator", &[environment, position])?;
        // SAFETY: an accelerator's name is a C string.
        if unsafe { bytes_of(fetch(c"LiteRtGetAcceleratorName", &[accelerator])? as _) } == NAME.to_bytes() {
            return Some(());
        }
    }
    let wrap = runtime.symbol(c"LiteRtWrapDelegate").filter(|_| !opmeter_attach_delegate().is_null())?;
    let accelerator = fetch(c"LiteRtCreateAccelerator", &[])?;
    for (setter, callback) in [
        (c"LiteRtSetAcceleratorGetName", name as *const ()),
        (c"LiteRtSetAcceleratorGetVersion", version as *const ()),
        (c"LiteRtSetAcceleratorGetHardwareSupport", hardware as *const ()),
        (c"LiteRtSetDelegateFunction", delegate as *const ()),
    ] {
        call(setter, [accelerator, callback as usize, 0])?;
    }
    WRAPPERS.with(|wrappers| wrappers.insert(accelerator, wrap));
    call(c"LiteRtRegisterAccelerator", [environment, accelerator, 0])
}

extern "C" fn name(_: Opaque, out: &mut *const c_char) -> Status {
    *out = NAME.as_ptr();
    OK
}

extern "C" fn version(_: Opaque, out: &mut [c_int; 3]) -> Status {
    *out = [1, 0, 0];
    OK
}

/// Every compiled model may fall back on the processor, so every one applies our delegate.
extern "C" fn hardware(_: Opaque, out: &mut c_int) -> Status {
    *out = CPU;
    OK
}

extern "C" fn delegate(_: Opaque, _: Opaque, accelerator: Opaque, _: Opaque, out: *mut Opaque) -> Status {
    extern "C" fn keep(_: Opaque) {}
    type Wrap = extern "C" fn(Opaque, extern "C" fn(Opaque), *mut Opaque) -> Status;
    match WRAPPERS.with(|wrappers| wrappers.get(&accelerator.addr()).copied()) {
        // SAFETY: the function has this type in the runtimes that `attach` accepts.
        Some(wrap) => unsafe { function::<Wrap>(wrap)(opmeter_attach_delegate(), keep, out) },
        None => NOT_FOUND,
    }
}
