//! The buffer object.

use std::ffi::c_char;

use super::args;

/// Bytes that the library made and the caller owns.
pub struct opmeter_buffer {
    /// With a NUL added at the end.
    bytes: Vec<u8>,
}

impl opmeter_buffer {
    pub(crate) fn into_raw(mut bytes: Vec<u8>) -> *mut Self {
        bytes.push(0);
        Box::into_raw(Box::new(Self { bytes }))
    }
}

/// The buffer's bytes, followed by a NUL that its size leaves out. They last until it is freed.
/// A NULL buffer gives "".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_buffer_data(buffer: *const opmeter_buffer) -> *const c_char {
    // SAFETY: the header's contract for pointers.
    unsafe { buffer.as_ref() }.map_or(c"".as_ptr(), |buffer| buffer.bytes.as_ptr().cast())
}

/// The number of bytes in the buffer, or 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_buffer_size(buffer: *const opmeter_buffer) -> usize {
    // SAFETY: the header's contract for pointers.
    unsafe { buffer.as_ref() }.map_or(0, |buffer| buffer.bytes.len() - 1)
}

/// Releases a buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_buffer_free(buffer: *mut opmeter_buffer) {
    // SAFETY: buffers come from `into_raw`, and the caller gives this one up.
    unsafe { args::free(buffer) }
}
