//! The diff object: making one, and writing it out.

use std::ffi::c_char;
use std::path::Path;

use crate::ffi::args::{self, Growable};
use crate::ffi::buffer::opmeter_buffer;
use crate::ffi::handle::{self, Handle, Owned};
use crate::ffi::profile::opmeter_profile;
use crate::ffi::report::opmeter_format_options;
use crate::ffi::status::{guard, opmeter_status};
use opmeter_model::Phase;
use opmeter_model::compare::{Comparison, Diff, DiffOptions, Side};
use opmeter_model::{Error, Result};
use opmeter_report::diff::DiffFormat;
use opmeter_sys::{headroom, output};

/// What changed between two sets of profiles. It is immutable, and outlives the profiles.
pub struct opmeter_diff {
    _opaque: [u8; 0],
}

impl Handle for opmeter_diff {
    type Object = Diff;
    type Ownership = Owned;
}

/// How profiles are compared.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_diff_options {
    /// `sizeof(opmeter_diff_options)`.
    pub struct_size: usize,
    /// The smallest change that counts, as a fraction. 0 is the default, 0.05.
    pub threshold: f64,
    /// The largest change common to all rows that is put down to the machine, as a fraction. 0 is
    /// the default, 0.25. It is never less than `threshold`.
    pub max_drift: f64,
    /// The OPMETER_PHASE_ value to compare.
    pub phase: u32,
    /// Must be 0.
    pub reserved: u32,
}

// SAFETY: `repr(C)`, size first, valid as zeros, and its last field ends it.
unsafe impl Growable for opmeter_diff_options {}

impl opmeter_diff_options {
    fn to_options(self) -> Result<DiffOptions> {
        let Self { struct_size: _, threshold, max_drift, phase, reserved } = self;
        // Refused, so that a later version can give the field a meaning.
        if reserved != 0 {
            return Err(Error::InvalidArgument(format!("options has {reserved} in reserved, not 0")));
        }
        let unknown = || Error::InvalidArgument(format!("options has the unknown phase {phase}"));
        let given = |value: f64| (value != 0.0).then_some(value);
        DiffOptions::new(given(threshold), given(max_drift), Phase::from_number(phase).ok_or_else(unknown)?)
    }
}

/// Compares the profiles from before a change with those from after it, as `opmeter diff` does. The
/// caller releases the result with opmeter_diff_free. `options` may be NULL.
///
/// Each side needs at least one profile. Noise is measured between the profiles of a side, so do not
/// merge them first, and give three or more, each from its own process.
///
/// A side that recorded nothing in the phase, or has nothing in common with the other, gives
/// OPMETER_ERROR_INVALID_ARGUMENT. Too many different rows, or too little free memory, gives
/// OPMETER_ERROR_LIMIT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_diff_new(
    base_profiles: *const *const opmeter_profile,
    base_count: usize,
    new_profiles: *const *const opmeter_profile,
    new_count: usize,
    options: *const opmeter_diff_options,
    out: *mut *mut opmeter_diff,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the array has `base_count` profiles, each null or alive.
        let base = unsafe { super::profiles(base_profiles, base_count, "base_profiles") }?;
        // SAFETY: the array has `new_count` profiles, each null or alive.
        let new = unsafe { super::profiles(new_profiles, new_count, "new_profiles") }?;
        // SAFETY: `options` is null or has the size that it declares.
        let options = unsafe { args::read_options(options, "options") }?.to_options()?;
        // SAFETY: `out` is null or writable.
        let out = unsafe { args::output(out, "out") }?;
        let mut comparison = Comparison::new(options);
        for (side, profiles) in [(Side::Base, base), (Side::New, new)] {
            for profile in profiles {
                headroom::check(comparison.bytes_to_add(profile))?;
                comparison.add(side, profile)?;
            }
        }
        headroom::check(comparison.bytes_to_finish())?;
        out.write(handle::give(comparison.finish()?));
        Ok(())
    })
}

/// Releases a diff, and with it every string that was read from it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_diff_free(diff: *mut opmeter_diff) {
    // SAFETY: the caller owns the diff, and gives it up.
    unsafe { handle::free(diff) }
}

/// Writes a diff to `path`, where "-" is standard output. A file is replaced whole or not at all.
///
/// `format` is "text" or "json". If it is NULL the path's extension decides, and failing that it is
/// "text". Of `options`, which may be NULL, `limit` and `color` apply.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_diff_write(
    diff: *const opmeter_diff,
    format: *const c_char,
    options: *const opmeter_format_options,
    path: *const c_char,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the path is null or a C string.
        let path = unsafe { args::path(path, "path") }?;
        // SAFETY: each pointer is null or valid for the length of this call.
        let bytes = unsafe { render(diff, format, options, Some(path)) }?;
        match output::terminal_at(Some(path)) {
            Some(_) => output::write(path, &opmeter_report::layout::controls::escaped(&bytes, true)),
            None => output::write(path, &bytes),
        }
    })
}

/// As opmeter_diff_write, into a new buffer that the caller releases with opmeter_buffer_free.
/// A NULL `format` is "text".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_diff_write_buffer(
    diff: *const opmeter_diff,
    format: *const c_char,
    options: *const opmeter_format_options,
    out: *mut *mut opmeter_buffer,
) -> opmeter_status {
    guard(|| {
        // SAFETY: `out` is null or writable, and each other pointer is null or valid during this call.
        let (out, bytes) = unsafe { (args::output(out, "out")?, render(diff, format, options, None)?) };
        out.write(opmeter_buffer::into_raw(bytes));
        Ok(())
    })
}

unsafe fn render(
    diff: *const opmeter_diff,
    format: *const c_char,
    options: *const opmeter_format_options,
    path: Option<&Path>,
) -> Result<Vec<u8>> {
    // SAFETY: the diff is null or alive, and the format is null or a C string.
    let (diff, name) = unsafe { (handle::required(diff, "diff")?, args::format_name(format)) };
    // SAFETY: `options` is null or has the size that it declares, and what it points to is valid.
    let options = unsafe { opmeter_format_options::read(options)?.to_options() }?;
    let mut bytes = Vec::new();
    DiffFormat::choose(name.as_deref(), path)?.write(diff, &options.view, &mut bytes)?;
    Ok(bytes)
}
