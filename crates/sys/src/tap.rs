//! What `variadic` calls.

use std::ffi::c_void;

/// Sees each call of `tapped` before the function that it was meant for.
pub trait Tap {
    /// Gets the first five arguments, of which any that the caller did not pass as integers or pointers
    /// are meaningless. Returns the function to go on to.
    ///
    /// # Safety
    /// The arguments must be those of a call of the function that is tapped.
    unsafe extern "C" fn see(
        first: *mut c_void,
        second: *const c_void,
        third: usize,
        fourth: *const c_void,
        fifth: *const c_void,
    ) -> *const c_void;
}
