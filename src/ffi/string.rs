//! Strings with a length.

use std::ffi::c_char;

use super::args;
use opmeter_model::{Name, Result};

/// Bytes that need not end in NUL. A NULL `data` with `size` 0 means "not given" or "absent".
/// Print one with `printf("%.*s", (int)s.size, s.data)`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct opmeter_str {
    /// The first byte.
    pub data: *const c_char,
    /// The number of bytes.
    pub size: usize,
}

impl Default for opmeter_str {
    fn default() -> Self {
        Self { data: std::ptr::null(), size: 0 }
    }
}

impl opmeter_str {
    /// Good for as long as `bytes` is.
    pub(crate) fn borrowing(bytes: &[u8]) -> Self {
        let data = if bytes.is_empty() { c"".as_ptr() } else { bytes.as_ptr().cast() };
        Self { data, size: bytes.len() }
    }

    /// A copy of the string, or `None` if it was not given. `what` names it in an error.
    pub(crate) unsafe fn to_name(self, what: &str) -> Result<Option<Name>> {
        // SAFETY: the caller vouches for `size` bytes at `data`.
        let bytes = unsafe { args::sized_bytes(self.data, self.size, what) }?;
        Ok((!self.data.is_null()).then(|| bytes.into()))
    }

    pub(crate) unsafe fn to_name_or_empty(self, what: &str) -> Result<Name> {
        // SAFETY: the caller vouches for `size` bytes at `data`.
        unsafe { self.to_name(what) }.map(Option::unwrap_or_default)
    }
}

/// A key and its value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_pair {
    /// The key.
    pub key: opmeter_str,
    /// The value.
    pub value: opmeter_str,
}

/// Copies in an array of pairs, in which a string that was not given is empty.
pub(crate) unsafe fn read_pairs(
    pairs: *const opmeter_pair,
    count: usize,
    what: &str,
) -> Result<Vec<(Name, Name)>> {
    // SAFETY: the caller vouches for `count` pairs.
    let pairs = unsafe { args::slice(pairs, count, what) }?;
    // SAFETY: the caller vouches for the strings of each pair.
    let name = |string: opmeter_str| unsafe { string.to_name_or_empty(what) };
    pairs.iter().map(|pair| Ok((name(pair.key)?, name(pair.value)?))).collect()
}
