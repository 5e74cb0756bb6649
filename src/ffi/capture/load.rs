//! Making a profile from a capture or from other profiles.

use std::ffi::{c_char, c_void};

use crate::ffi::args;
use crate::ffi::profile::opmeter_profile;
use crate::ffi::status::{guard, opmeter_status};
use opmeter_model::compare::Merger;
use opmeter_sys::headroom;

/// Loads the capture at `path`: a file written in the "capture" format. The caller releases the
/// profile with opmeter_profile_free.
///
/// A cut or damaged file gives OPMETER_ERROR_INVALID_DATA, one in a newer format version
/// OPMETER_ERROR_UNSUPPORTED, and one past the limits of size OPMETER_ERROR_LIMIT. Other tools'
/// traces are read by the `opmeter` command, which can turn them into captures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_load(
    path: *const c_char,
    out: *mut *mut opmeter_profile,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the path is null or a C string, and `out` is null or writable.
        let (path, out) = unsafe { (args::path(path, "path")?, args::output(out, "out")?) };
        out.write(opmeter_profile::into_raw(opmeter_capture::load(path)?));
        Ok(())
    })
}

/// As opmeter_profile_load, from `size` bytes in memory. They are not needed after the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_load_bytes(
    bytes: *const c_void,
    size: usize,
    out: *mut *mut opmeter_profile,
) -> opmeter_status {
    guard(|| {
        // SAFETY: `bytes` is null or has `size` bytes, and `out` is null or writable.
        let (bytes, out) = unsafe { (args::sized_bytes(bytes, size, "bytes")?, args::output(out, "out")?) };
        out.write(opmeter_profile::into_raw(opmeter_capture::from_bytes(bytes)?));
        Ok(())
    })
}

/// Adds up `count` profiles, at least one, into a new one that the caller releases with
/// opmeter_profile_free. The inputs are unchanged and stay the caller's.
///
/// Counts, sums and histograms are exact, and the order of the inputs makes no difference. The
/// timeline keeps a million events, from the newest processes, and counts the rest as lost.
///
/// A sum that would take more than 640 MiB, or more memory than is free, gives OPMETER_ERROR_LIMIT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_merge(
    profiles: *const *const opmeter_profile,
    count: usize,
    out: *mut *mut opmeter_profile,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the array has `count` profiles that are null or alive, and `out` is null or writable.
        let (profiles, out) =
            unsafe { (super::profiles(profiles, count, "profiles")?, args::output(out, "out")?) };
        out.write(opmeter_profile::into_raw(Merger::default().sum_of(&profiles, headroom::check)?));
        Ok(())
    })
}
