//! Attaches to runtimes in programs that were not written for it.
//!
//! `opmeter run` preloads this library, and the Python package loads it. But for [`python_path`], it does nothing
//! until a host calls one of its exports. Only then does it load `libopmeter`, which it uses through the C ABI like any host.
//!
//! | module | gets in as |
//! | --- | --- |
//! | [`litert`] | wrappers of TFLite's C API, and an accelerator of LiteRT's |
//! | [`ggml`] | wrappers of the scheduler's functions |
//! | [`pytorch`] | a RecordFunction callback, which Python asks for |
//! | [`onnxruntime`] | an execution provider, which Python or a wrapper of the C API adds |
//! | [`itt`] | the collector that OpenVINO and oneDNN load |
//!
//! An adapter checks its host before it touches it. If a check fails, it says why with [`session::warn`] and
//! passes every call on. Its own work runs inside `contained`, and the host's never does.
//!
//! The exports named `opmeter_attach_` are for the Python package of the same release, and are no promise.

mod ggml;
mod itt;
mod library;
mod litert;
mod onnxruntime;
mod python_path;
mod pytorch;
mod runs;
mod session;
mod shared;
mod toll;

use std::ffi::{CStr, c_char, c_void};

/// A host's object that is only passed on.
type Opaque = *mut c_void;

/// # Safety
/// `text` must be null, or a C string that lasts for `'a`.
unsafe fn bytes_of<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's contract.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// # Safety
/// `F` must be the type of the function at `address`.
unsafe fn function<F: Copy>(address: usize) -> F {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: the caller's contract.
    unsafe { std::mem::transmute_copy(&address) }
}

/// The first two numbers of a version such as `2.13.0+cpu`.
fn release_of(version: &[u8]) -> Option<(u32, u32)> {
    let mut numbers =
        version.split(|byte| !byte.is_ascii_digit()).map(|it| str::from_utf8(it).ok()?.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}
