//! The process's one context, which is made when the first host is seen.
//!
//! Under `opmeter run` it records from the start. In a program that imports the Python package, it records
//! while a profile is open. In any other process, such as a daemon that outlived the command, there is none.

use std::ffi::c_char;
use std::path::Path;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use opmeter_sys::output::write_to_stderr;
use opmeter_sys::panics::contained;
use opmeter_sys::process::setting;

use crate::library::Context;
use crate::{Opaque, bytes_of};

static CONTEXT: AtomicPtr<Context> = AtomicPtr::new(ptr::null_mut());
static HAS_FAILED: AtomicBool = AtomicBool::new(false);
static IS_PACKAGE_LOADED: AtomicBool = AtomicBool::new(false);
static IS_PROFILE_OPEN: AtomicBool = AtomicBool::new(false);

pub fn is_under_the_command() -> bool {
    setting("OPMETER_RUN").is_some_and(|folder| Path::new(&folder).is_dir())
}

/// Whether adapters are to attach. Unlike [`context`], it loads nothing.
pub fn is_wanted() -> bool {
    !HAS_FAILED.load(Relaxed) && (IS_PACKAGE_LOADED.load(Relaxed) || is_under_the_command())
}

/// Whoever opens a profile has chosen what is to be in it, so none of that is set apart as warm-up.
pub fn has_warmup() -> bool {
    !IS_PROFILE_OPEN.load(Relaxed)
}

fn existing() -> Option<&'static Context> {
    // SAFETY: it is null, or a box that is never freed.
    unsafe { CONTEXT.load(Acquire).as_ref() }
}

pub fn context() -> Option<&'static Context> {
    existing().or_else(make)
}

/// Unlike [`recording`], it makes no context.
pub fn is_recording() -> bool {
    existing().is_some_and(Context::is_recording)
}

/// The context, unless it is stopped.
pub fn recording() -> Option<&'static Context> {
    context().filter(|context| context.is_recording())
}

/// It holds no lock, since it calls the loader, which may be waiting for another thread that needs a context.
#[cold]
fn make() -> Option<&'static Context> {
    if !is_wanted() {
        return None;
    }
    match Context::new() {
        Ok(context) => {
            context.set_recording(is_to_record());
            let ours = Box::into_raw(Box::new(context));
            if CONTEXT.compare_exchange(ptr::null_mut(), ours, SeqCst, SeqCst).is_err() {
                // SAFETY: another thread's was first, so nobody has seen this one.
                drop(unsafe { Box::from_raw(ours) });
            }
        }
        Err(cause) if !HAS_FAILED.swap(true, Relaxed) => {
            drop(write_to_stderr(format!("opmeter: not profiling: {cause}\n").as_bytes()));
        }
        Err(_) => {}
    }
    existing()
}

fn is_to_record() -> bool {
    IS_PROFILE_OPEN.load(SeqCst) || is_under_the_command()
}

/// Labels the profile with a host that was seen.
pub fn saw(host: &str, version: &[u8]) {
    context().inspect(|context| context.label(host, version));
}

/// Says what the profile will lack. The key follows from the message, so that processes which say the same merge.
pub fn warn(host: &str, message: &str) {
    let key = format!("{host}_warning_{:04x}", crc32fast::hash(message.as_bytes()) as u16);
    context().inspect(|context| context.label(&key, message.as_bytes()));
}

#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_enable() {
    IS_PACKAGE_LOADED.store(true, Relaxed);
}

/// Null if there can be none.
#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_context() -> Opaque {
    contained(context).map_or(ptr::null_mut(), Context::handle)
}

#[unsafe(no_mangle)]
extern "C" fn opmeter_attach_set_profiling(is_open: bool) {
    IS_PROFILE_OPEN.store(is_open, SeqCst);
    contained(context).inspect(|context| context.set_recording(is_to_record()));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opmeter_attach_saw(host: *const c_char, version: *const c_char) {
    // SAFETY: the package passes C strings.
    contained(|| unsafe { saw(&String::from_utf8_lossy(bytes_of(host)), bytes_of(version)) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opmeter_attach_warn(host: *const c_char, message: *const c_char) {
    // SAFETY: the package passes C strings.
    let [host, message] = [host, message].map(|text| String::from_utf8_lossy(unsafe { bytes_of(text) }));
    contained(|| warn(&host, &message));
}
