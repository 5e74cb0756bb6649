//! Names: as a host passes them, and as the context keeps them.

use std::borrow::Borrow;
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr::NonNull;

use crate::budget::Budget;
use crate::identity::interner::Interner;

/// Stands in for a null name.
const NULL_NAME: &CStr = c"(null)";

/// A name from the host, good for the length of a call.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Null,
    /// Not measured yet: the fast path compares it without knowing its length.
    C(NonNull<c_char>, PhantomData<&'a CStr>),
    Bytes(&'a [u8]),
}

impl<'a> Text<'a> {
    /// # Safety
    /// `string` must be null, or a C string that lasts for `'a`.
    #[inline(always)]
    pub unsafe fn from_c(string: *const c_char) -> Self {
        match NonNull::new(string.cast_mut()) {
            Some(string) => Self::C(string, PhantomData),
            None => Self::Null,
        }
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
            // SAFETY: `from_c` requires a C string.
            Self::C(string, _) => unsafe { CStr::from_ptr(string.as_ptr()) }.to_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }

    /// Calls `with` on the bytes, which are followed by a NUL. `None` if there is no memory for that.
    pub fn terminated<T>(self, with: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let Self::Bytes(bytes) = self else { return Some(with(self.bytes())) };
        let (mut short, mut long) = ([0; 128], Vec::new());
        let copy = if bytes.len() < short.len() {
            &mut short[..]
        } else {
            long.try_reserve_exact(bytes.len() + 1).ok()?;
            long.resize(bytes.len() + 1, 0);
            &mut long[..]
        };
        copy[..bytes.len()].copy_from_slice(bytes);
        Some(with(&copy[..bytes.len()]))
    }

    #[inline(always)]
    pub(crate) fn pack(self) -> PackedText<'a> {
        let (data, size) = match self {
            Self::Null => (std::ptr::null(), UNMEASURED),
            Self::C(string, _) => (string.as_ptr().cast_const(), UNMEASURED),
            Self::Bytes(bytes) => (bytes.as_ptr().cast(), bytes.len()),
        };
        PackedText { data, size, text: PhantomData }
    }

    /// Compares bytes, never addresses: a host may reuse a buffer. `kept` must hold no NUL.
    #[inline(always)]
    pub(crate) fn equals(self, kept: KeptName) -> bool {
        match self {
            Self::Null => false,
            // SAFETY: both are C strings.
            Self::C(string, _) => unsafe { libc::strcmp(string.as_ptr(), kept.data.as_ptr().cast()) == 0 },
            Self::Bytes(bytes) => bytes == kept.bytes(),
        }
    }
}

/// No slice is this long.
const UNMEASURED: usize = usize::MAX;

/// A [`Text`] in two words, which a call passes in registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct PackedText<'a> {
    data: *const c_char,
    size: usize,
    text: PhantomData<Text<'a>>,
}

impl<'a> PackedText<'a> {
    pub fn unpack(self) -> Text<'a> {
        // SAFETY: these are the parts of a text that lasts for `'a`.
        unsafe {
            if self.size == UNMEASURED {
                Text::from_c(self.data)
            } else {
                Text::from_parts(self.data, self.size)
            }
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

/// A name that [`Names`] holds, followed by a NUL. It must not leave the recorder that it came from.
#[derive(Clone, Copy)]
pub(crate) struct KeptName {
    data: NonNull<u8>,
    size: usize,
}

impl KeptName {
    pub const EMPTY: Self = Self { data: NonNull::new(c"".as_ptr().cast_mut().cast()).unwrap(), size: 0 };

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: a recorder never frees or moves a name's bytes while it lives.
        unsafe { std::slice::from_raw_parts(self.data.as_ptr(), self.size) }
    }

    pub fn text(&self) -> Text<'_> {
        Text::Bytes(self.bytes())
    }
}

struct Terminated(Vec<u8>);

impl Borrow<[u8]> for Terminated {
    fn borrow(&self) -> &[u8] {
        &self.0[..self.0.len() - 1]
    }
}

#[derive(Default)]
pub(crate) struct Names(Interner<Terminated>);

impl Names {
    pub fn intern(&mut self, name: &[u8], budget: &Budget) -> Option<u32> {
        /// Roughly what the allocator adds to a block.
        const OVERHEAD: usize = 24;
        self.0.intern_with(name, budget, || {
            let mut copy = budget.with_capacity(name.len() + OVERHEAD)?;
            copy.extend_from_slice(name);
            copy.push(0);
            Some(Terminated(copy))
        })
    }

    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.0.find(name)
    }

    pub fn kept(&self, number: u32) -> KeptName {
        let bytes = self.0.get(number).0.as_slice();
        KeptName { data: NonNull::from(bytes).cast(), size: bytes.len() - 1 }
    }

    /// By number.
    pub fn all(&self) -> impl Iterator<Item = &[u8]> {
        self.0.values().iter().map(Borrow::borrow)
    }
}
