//! The two functions that TFLite looks up in an external delegate. They stay out of the header,
//! because TFLite's own declares them.
//!
//! Where symbols cannot be made weak, the static library leaves them to a vendor's own delegate.
#![cfg_attr(without_plugin, allow(dead_code))]

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use super::{TfLiteDelegate, opmeter_tflite_delegate_free};
use crate::ffi::args;
use crate::ffi::handle;
use crate::ffi::status::{OPMETER_OK, guard, opmeter_last_error};
use crate::hosts::litert::{Delegate, PluginOptions};
use opmeter_sys::panics::contained;

/// cbindgen:ignore
#[cfg_attr(not(without_plugin), unsafe(no_mangle))]
unsafe extern "C" fn tflite_plugin_create_delegate(
    keys: *const *const c_char,
    values: *const *const c_char,
    count: usize,
    report_error: Option<unsafe extern "C" fn(*const c_char)>,
) -> *mut TfLiteDelegate {
    // Python passes an `int`, so the upper half may hold anything.
    let count = count as u32 as usize;
    let mut delegate = ptr::null();
    let status = guard(|| {
        opmeter_sys::Feature::LiteRtDelegate.require()?;
        // SAFETY: TFLite passes `count` keys and as many values.
        let (keys, values) =
            unsafe { (args::slice(keys, count, "keys")?, args::slice(values, count, "values")?) };
        let mut options = PluginOptions::default();
        for (&key, &value) in keys.iter().zip(values) {
            // SAFETY: each of them is null or a C string.
            let (key, value) = unsafe { (args::bytes(key, "a key")?, args::bytes(value, "a value")?) };
            options.set(key, value)?;
        }
        delegate = Delegate::plugin(options)?;
        Ok(())
    });
    if let Some(report_error) = report_error.filter(|_| status != OPMETER_OK) {
        contained(|| {
            // SAFETY: the last error is a C string, which lasts until this thread's next failure.
            let cause = unsafe { CStr::from_ptr(opmeter_last_error()) };
            let message = CString::new([b"opmeter: ", cause.to_bytes()].concat()).unwrap_or_default();
            // SAFETY: TFLite's callback takes a C string, and does not keep it.
            unsafe { report_error(message.as_ptr()) };
        });
    }
    handle::from_pointer(delegate)
}

/// cbindgen:ignore
#[cfg_attr(not(without_plugin), unsafe(no_mangle))]
unsafe extern "C" fn tflite_plugin_destroy_delegate(delegate: *mut TfLiteDelegate) {
    // SAFETY: TFLite passes null or a delegate from the function above, and gives it up.
    unsafe { opmeter_tflite_delegate_free(delegate) };
}
