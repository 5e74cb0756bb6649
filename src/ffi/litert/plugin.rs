//! The two functions that TFLite looks up in an external delegate. They stay out of the header,
//! because TFLite's own declares them.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use super::{TfLiteDelegate, opmeter_tflite_delegate_free};
use crate::ffi::args;
use crate::ffi::status::{OPMETER_OK, guard, opmeter_last_error};
use crate::hosts::litert::{Delegate, PluginOptions};
use opmeter_sys::panics::contained;

/// cbindgen:ignore
#[unsafe(no_mangle)]
unsafe extern "C" fn tflite_plugin_create_delegate(
    keys: *const *const c_char,
    values: *const *const c_char,
    count: usize,
    report_error: Option<unsafe extern "C" fn(*const c_char)>,
) -> *mut TfLiteDelegate {
    // Python passes an `int`, so the upper half may hold anything.
    let count = count as u32 as usize;
    let mut delegate = ptr::null();
    // SAFETY: TFLite passes `count` keys and values, each a C string.
    let status = guard(|| unsafe {
        let mut options = PluginOptions::default();
        for (&key, &value) in
            args::slice(keys, count, "keys")?.iter().zip(args::slice(values, count, "values")?)
        {
            options.set(args::bytes(key, "a key")?, args::bytes(value, "a value")?)?;
        }
        delegate = Delegate::plugin(options)?;
        Ok(())
    });
    if let Some(report_error) = report_error.filter(|_| status != OPMETER_OK) {
        // SAFETY: the last error is a C string, and the callback takes one.
        contained(|| unsafe {
            let message = [b"opmeter: ", CStr::from_ptr(opmeter_last_error()).to_bytes()].concat();
            report_error(CString::new(message).unwrap_or_default().as_ptr());
        });
    }
    delegate.cast_mut().cast()
}

/// cbindgen:ignore
#[unsafe(no_mangle)]
unsafe extern "C" fn tflite_plugin_destroy_delegate(delegate: *mut TfLiteDelegate) {
    // SAFETY: it is null or came from the function above.
    unsafe { opmeter_tflite_delegate_free(delegate) };
}
