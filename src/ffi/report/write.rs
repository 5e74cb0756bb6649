//! Writing a report to a path, a buffer or a callback.

use std::ffi::{c_char, c_void};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::options::opmeter_format_options;
use crate::ffi::args;
use crate::ffi::buffer::opmeter_buffer;
use crate::ffi::handle;
use crate::ffi::profile::opmeter_profile;
use crate::ffi::status::{OPMETER_OK, guard, opmeter_status};
use opmeter_model::{Error, Profile, Result};
use opmeter_report::{Format, Options};
use opmeter_sys::{headroom, output};

/// Writes a report to `path`, where "-" is standard output. A file is replaced whole or not at all.
///
/// `format` is a report ("text", "short", "csv", "json", "html"), "capture", an export ("chrome",
/// "pprof", "folded", "prometheus") or one of upstream's layouts ("tflite", "tflite-short",
/// "tflite-csv", "tflite-proto", "tflite-benchmark-proto", "xla-passes", "xla-profile"). If it is NULL
/// the path's extension decides, and failing that it is "text". `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_write(
    profile: *const opmeter_profile,
    format: *const c_char,
    options: *const opmeter_format_options,
    path: *const c_char,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the path is null or a C string.
        let path = unsafe { args::path(path, "path") }?;
        // SAFETY: each pointer is null or valid for the length of this call.
        let (profile, format, options) = unsafe { read_arguments(profile, format, options, Some(path)) }?;
        output::write(path, &format.to_bytes_for(output::terminal_at(Some(path)), profile, &options)?)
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
    guard(|| {
        // SAFETY: `out` is null or writable.
        let out = unsafe { args::output(out, "out") }?;
        // SAFETY: each pointer is null or valid for the length of this call.
        let (profile, format, options) = unsafe { read_arguments(profile, format, options, None) }?;
        out.write(opmeter_buffer::into_raw(format.to_bytes(profile, &options)?));
        Ok(())
    })
}

/// Takes the next `size` bytes of a report, which last only for the call. It takes all of them or
/// fails, so it returns a status and not a count: OPMETER_OK to go on.
pub type opmeter_write_fn =
    Option<unsafe extern "C" fn(user_data: *mut c_void, bytes: *const c_char, size: usize) -> opmeter_status>;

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
        // SAFETY: each pointer is null or valid for the length of this call.
        let (profile, format, options) = unsafe { read_arguments(profile, format, options, None) }?;

        let mut out = BufWriter::new(Callback { write, user_data, status: OPMETER_OK });
        let rendered = format.write_if_it_fits(profile, &options, &mut out);
        let outcome = rendered.and_then(|()| Ok(out.flush()?));
        match out.into_parts().0.status {
            OPMETER_OK => outcome,
            status => Err(Error::Callback(format!("the write callback returned status {status}"))),
        }
    })
}

struct Callback {
    write: unsafe extern "C" fn(*mut c_void, *const c_char, usize) -> opmeter_status,
    user_data: *mut c_void,
    status: opmeter_status,
}

impl Write for Callback {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.status == OPMETER_OK {
            // SAFETY: the host vouches for its callback, and the bytes outlast the call.
            self.status = unsafe { (self.write)(self.user_data, bytes.as_ptr().cast(), bytes.len()) };
        }
        if self.status == OPMETER_OK { Ok(bytes.len()) } else { Err(io::ErrorKind::Other.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

unsafe fn read_arguments<'a>(
    profile: *const opmeter_profile,
    format: *const c_char,
    options: *const opmeter_format_options,
    path: Option<&Path>,
) -> Result<(&'a Profile, &'static Format, Options)> {
    // For the small allocations that come before the format's own check.
    headroom::check(0)?;
    // SAFETY: the profile is null or alive, and the format is null or a C string.
    let (profile, name) = unsafe { (handle::required(profile, "profile")?, args::format_name(format)) };
    // SAFETY: `options` is null or has the size that it declares.
    let options = unsafe { opmeter_format_options::read(options) }?;
    let format =
        Format::choose(name.as_deref().or((!options.formatter.is_null()).then_some("tflite")), path)?;
    // SAFETY: what the options point to lasts for the call that passed them.
    Ok((&profile.profile, format, unsafe { options.to_options() }?))
}
