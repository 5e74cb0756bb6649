//! LiteRT and TFLite: ways to hand `libopmeter`'s delegate to interpreters that did not ask for it.
//! The delegate checks each runtime itself.

mod accelerator;

use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use opmeter_sys::export_with_caller;
use opmeter_sys::loader::{Library, displaced_symbol, global_symbol};
use opmeter_sys::panics::contained;

use crate::{Opaque, bytes_of, function, session};

const HOST: &str = "litert";

/// All interpreters share one, which is never freed. Null if there can be none.
#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_delegate() -> Opaque {
    static DELEGATE: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(ptr::null_mut());
    if DELEGATE.load(Acquire).is_null()
        && let Some(context) = contained(session::context)
    {
        let new = context.new_delegate(session::is_under_the_command());
        _ = DELEGATE.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire);
    }
    DELEGATE.load(Acquire)
}

/// With two of opmeter's delegates, an interpreter would be in the report twice.
fn has_its_own_delegate() -> bool {
    global_symbol(c"opmeter_tflite_delegate_new").is_some()
}

/// Adds the delegate to new options, which `maker` made. So it comes before any that the host adds.
fn add_delegate(options: Opaque, maker: usize) -> Option<()> {
    if options.is_null() || !session::is_wanted() || has_its_own_delegate() {
        return None;
    }
    let runtime = Library::around(maker)?;
    // SAFETY: the function has this type in TFLite's C API, and gives a static string.
    let version = unsafe { bytes_of(function::<extern "C" fn() -> _>(runtime.symbol(c"TfLiteVersion")?)()) };
    session::saw("tflite", version);
    let add = runtime.symbol(c"TfLiteInterpreterOptionsAddDelegate")?;
    let delegate = Some(opmeter_attach_delegate()).filter(|delegate| !delegate.is_null())?;
    // SAFETY: the function has this type in TFLite's C API, and the delegate outlives every interpreter.
    unsafe { function::<extern "C" fn(Opaque, Opaque)>(add)(options, delegate) };
    Some(())
}

const MAKE_OPTIONS: &CStr = c"TfLiteInterpreterOptionsCreate";

export_with_caller!(TfLiteInterpreterOptionsCreate => new_options);
extern "C" fn new_options(_: usize, _: usize, _: usize, _: usize, _: usize, caller: usize) -> Opaque {
    let Some(real) = displaced_symbol(MAKE_OPTIONS, caller) else { return ptr::null_mut() };
    // SAFETY: the function has this type in TFLite's C API.
    let options = unsafe { function::<extern "C" fn() -> Opaque>(real)() };
    contained(|| add_delegate(options, real));
    options
}

export_with_caller!(TfLiteInterpreterCreate => new_interpreter);
extern "C" fn new_interpreter(
    model: Opaque,
    options: Opaque,
    _: usize,
    _: usize,
    _: usize,
    caller: usize,
) -> Opaque {
    let Some(real) = displaced_symbol(c"TfLiteInterpreterCreate", caller) else { return ptr::null_mut() };
    // SAFETY: the function has this type in TFLite's C API.
    let create = unsafe { function::<extern "C" fn(Opaque, Opaque) -> Opaque>(real) };
    let delete = Library::around(real).and_then(|runtime| runtime.symbol(c"TfLiteInterpreterOptionsDelete"));
    let Some(delete) = delete.filter(|_| options.is_null()) else { return create(model, options) };
    // New options are the defaults, and may be deleted as soon as the interpreter is made.
    let options = new_options(0, 0, 0, 0, 0, real);
    let interpreter = create(model, options);
    // SAFETY: the function has this type in TFLite's C API.
    unsafe { function::<extern "C" fn(Opaque)>(delete)(options) };
    interpreter
}
