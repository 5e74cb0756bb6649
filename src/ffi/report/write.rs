//! Writing a report to a path, a buffer or a callback.

use std::ffi::{c_char, c_int, c_void};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::options::opmeter_format_options;
use crate::error::{Error, Result};
use crate::ffi::args;
use crate::ffi::buffer::opmeter_buffer;
use crate::ffi::profile::opmeter_profile;
use crate::ffi::status::{guard, opmeter_status};
use crate::format::Format;
use crate::output;

/// Writes a report to `path`, where "-" is standard output. A file is replaced whole or not at all.
///
/// `format` is a name such as "text", "short", "csv", "json" or "html"; the error for an unknown one
/// lists them all. If it is NULL the path's extension decides, and failing that it is "text".
/// `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_write(
    profile: *const opmeter_profile,
    format: *const c_char,
    options: *const opmeter_format_options,
    path: *const c_char,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let path = args::path(path, "path")?;
        let mut bytes = Vec::new();
        render(profile, format, options, Some(path), &mut bytes)?;
        output::write(path, &bytes)
    })
}

/// As opmeter_profile_write, into a new buffer that the caller releases with opmeter_buffer_free.
/// A NULL `format` is "text".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_write_buffer(
    profile: *const opmeter_profile,
    format: *const c_char,
    options: *const opmeter_format_options,
    out: *mut *mut opmeter_buffer,
) -> opmeter_status {
    // SAFETY: the header's contract for pointers.
    guard(|| unsafe {
        let out = args::output(out, "out")?;
        let mut bytes = Vec::new();
        render(profile, format, options, None, &mut bytes)?;
        out.write(opmeter_buffer::into_raw(bytes));
        Ok(())
    })
}

/// Takes the next `size` bytes of a report, which last only for the call. Returns 0 to go on, or
/// anything else to stop with OPMETER_ERROR_CALLBACK.
pub type opmeter_write_fn =
    Option<unsafe extern "C" fn(user_data: *mut c_void, bytes: *const c_char, size: usize) -> c_int>;

/// As opmeter_profile_write, in pieces to `write`, on the calling thread and before this returns.
/// A NULL `format` is "text". After a failure `write` is not called again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_write_callback(
    profile: *const opmeter_profile,
    format: *const c_char,
    options: *const opmeter_format_options,
    write: opmeter_write_fn,
    user_data: *mut c_void,
) -> opmeter_status {
    guard(|| {
        let write = write.ok_or_else(|| args::null("write"))?;
        let mut out = BufWriter::new(Callback { write, user_data, result: 0 });
        // SAFETY: the header's contract for pointers.
        let rendered = unsafe { render(profile, format, options, None, &mut out) };
        let outcome = rendered.and_then(|()| Ok(out.flush()?));
        match out.into_parts().0.result {
            0 => outcome,
            result => Err(Error::Callback(format!("the write callback returned {result}"))),
        }
    })
}

struct Callback {
    write: unsafe extern "C" fn(*mut c_void, *const c_char, usize) -> c_int,
    user_data: *mut c_void,
    result: c_int,
}

impl Write for Callback {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.result == 0 {
            // SAFETY: the host vouches for its callback, and the bytes outlast the call.
            self.result = unsafe { (self.write)(self.user_data, bytes.as_ptr().cast(), bytes.len()) };
        }
        if self.result == 0 { Ok(bytes.len()) } else { Err(io::ErrorKind::Other.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

unsafe fn render(
    profile: *const opmeter_profile,
    format: *const c_char,
    options: *const opmeter_format_options,
    path: Option<&Path>,
    out: &mut dyn Write,
) -> Result<()> {
    // SAFETY: each pointer is null or valid, by the caller's contract.
    unsafe {
        let profile = args::required(profile, "profile")?;
        let name = args::format_name(format);
        let options = opmeter_format_options::read(options)?;
        let format =
            Format::choose(name.as_deref().or((!options.formatter.is_null()).then_some("tflite")), path)?;
        (format.write)(&profile.profile, &options.to_options()?, out)
    }
}
