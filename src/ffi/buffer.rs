//! The buffer object.

use std::ffi::c_char;

use super::handle::{self, Handle, Owned};

/// Bytes that the library made and the caller owns.
pub struct opmeter_buffer {
    _opaque: [u8; 0],
}

impl Handle for opmeter_buffer {
    /// The bytes, with a NUL added at the end.
    type Object = Vec<u8>;
    type Ownership = Owned;
}

impl opmeter_buffer {
    pub(crate) fn into_raw(mut bytes: Vec<u8>) -> *mut Self {
        bytes.push(0);
        handle::give(bytes)
    }
}

/// The buffer's bytes, followed by a NUL that its size leaves out. They last until it is freed.
/// A NULL buffer gives "".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_buffer_data(buffer: *const opmeter_buffer) -> *const c_char {
    // SAFETY: the buffer is null or has not been freed.
    unsafe { handle::optional(buffer) }.map_or(c"".as_ptr(), |bytes| bytes.as_ptr().cast())
}

/// The number of bytes in the buffer, or 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_buffer_size(buffer: *const opmeter_buffer) -> usize {
    // SAFETY: the buffer is null or has not been freed.
    unsafe { handle::optional(buffer) }.map_or(0, |bytes| bytes.len() - 1)
}

/// Releases a buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_buffer_free(buffer: *mut opmeter_buffer) {
    // SAFETY: the caller owns the buffer, and gives it up.
    unsafe { handle::free(buffer) }
}
