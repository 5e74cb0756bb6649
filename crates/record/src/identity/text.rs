//! Names as they cross the C boundary, in either direction. A name may hold any bytes.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr::NonNull;

use opmeter_sys::are_c_strings_equal;

/// Stands in for a null name.
const NULL_NAME: &CStr = c"(null)";

/// A name from the host, good for the length of a call.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Null,
    C(Unmeasured<'a>),
    Bytes(&'a [u8]),
}

/// A C string whose length is not known yet. The fast path compares it without finding out.
#[derive(Clone, Copy)]
pub struct Unmeasured<'a>(NonNull<c_char>, PhantomData<&'a CStr>);

impl<'a> Unmeasured<'a> {
    fn measure(self) -> &'a CStr {
        // SAFETY: only `Text::from_c` makes one of these, and it requires a C string.
        unsafe { CStr::from_ptr(self.0.as_ptr()) }
    }
}

impl<'a> Text<'a> {
    /// # Safety
    /// `string` must be null, or a C string that lasts for `'a`.
    #[inline(always)]
    pub unsafe fn from_c(string: *const c_char) -> Self {
        NonNull::new(string.cast_mut()).map_or(Self::Null, |string| Self::C(Unmeasured(string, PhantomData)))
    }

    /// # Safety
    /// `data` must be null, or point to `size` bytes that last for `'a`.
    #[inline(always)]
    pub unsafe fn from_parts(data: *const c_char, size: usize) -> Self {
        match (data.is_null(), isize::try_from(size)) {
            (true, Ok(0)) => Self::Bytes(&[]),
            (true, _) | (_, Err(_)) => Self::Null,
            // SAFETY: the caller vouches for the bytes.
            (false, Ok(_)) => Self::Bytes(unsafe { std::slice::from_raw_parts(data.cast(), size) }),
        }
    }

    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Null => NULL_NAME.to_bytes(),
            Self::C(string) => string.measure().to_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }

    /// For a name that may be left out: a null one is empty.
    #[inline(always)]
    pub(crate) fn or_empty(self) -> Self {
        if self.is_null() { Self::Bytes(&[]) } else { self }
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        match self {
            Self::Null => false,
            // SAFETY: a C string has at least its NUL.
            Self::C(string) => unsafe { string.0.read() == 0 },
            Self::Bytes(bytes) => bytes.is_empty(),
        }
    }

    /// Calls `with` on the name, copying it if it lacks a NUL. `None` if there is no memory for that.
    pub(crate) fn terminated<T>(self, with: impl FnOnce(Terminated) -> T) -> Option<T> {
        let bytes = match self {
            Self::Null => return Some(with(NULL_NAME.into())),
            Self::C(string) => return Some(with(string.measure().into())),
            Self::Bytes(bytes) => bytes,
        };
        let (mut short, mut long) = ([0; 128], Vec::new());
        if bytes.len() < short.len() {
            return Some(with(Terminated::copy(bytes, &mut short)));
        }
        long.try_reserve_exact(bytes.len() + 1).ok()?;
        long.resize(bytes.len() + 1, 0);
        Some(with(Terminated::copy(bytes, &mut long)))
    }

    #[inline(always)]
    pub(crate) fn pack(self) -> PackedText<'a> {
        let (data, size) = match self {
            Self::Null => (std::ptr::null(), UNMEASURED),
            Self::C(string) => (string.0.as_ptr().cast_const(), UNMEASURED),
            Self::Bytes(bytes) => (bytes.as_ptr().cast(), bytes.len()),
        };
        PackedText { data, size, text: PhantomData }
    }

    /// Compares bytes, never addresses, since a host may reuse a buffer. The answer is only right if
    /// `known` has no NUL inside it.
    #[inline(always)]
    pub(crate) fn equals(self, known: Terminated) -> bool {
        match self {
            Self::Null => false,
            // SAFETY: both types guarantee a NUL at the end.
            Self::C(string) => unsafe { are_c_strings_equal(string.0.as_ptr(), known.as_ptr()) },
            Self::Bytes(bytes) => bytes == known.bytes(),
        }
    }
}

impl<'a> From<&'a [u8]> for Text<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

/// No slice is this long.
const UNMEASURED: usize = usize::MAX;

/// A [`Text`] in two words, which a call passes in registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PackedText<'a> {
    data: *const c_char,
    size: usize,
    text: PhantomData<Text<'a>>,
}

impl<'a> PackedText<'a> {
    pub fn unpack(self) -> Text<'a> {
        // SAFETY: only `Text::pack` makes one of these, from the parts of a text that lasts for `'a`.
        unsafe {
            if self.size == UNMEASURED {
                Text::from_c(self.data)
            } else {
                Text::from_parts(self.data, self.size)
            }
        }
    }
}

/// A name with a NUL after it, so that C can read it. Unlike a `CStr`, it may have NULs inside too.
#[derive(Clone, Copy)]
pub struct Terminated<'a> {
    with_nul: &'a [u8],
}

impl<'a> Terminated<'a> {
    /// Copies `name` to the start of `buffer`, which must be longer.
    pub(crate) fn copy(name: &[u8], buffer: &'a mut [u8]) -> Self {
        buffer[..name.len()].copy_from_slice(name);
        buffer[name.len()] = 0;
        Self { with_nul: &buffer[..=name.len()] }
    }

    /// Without the NUL.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        self.with_nul.split_last().map_or(&[], |(_, name)| name)
    }

    /// The names before and after the NUL at `position`, if there is one.
    #[inline(always)]
    pub(crate) fn split_at_nul(self, position: usize) -> Option<(Self, Self)> {
        (*self.bytes().get(position)? == 0).then(|| {
            let (before, after) = self.with_nul.split_at(position + 1);
            (Self { with_nul: before }, Self { with_nul: after })
        })
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *const c_char {
        self.with_nul.as_ptr().cast()
    }
}

impl<'a> From<&'a CStr> for Terminated<'a> {
    fn from(string: &'a CStr) -> Self {
        Self { with_nul: string.to_bytes_with_nul() }
    }
}
