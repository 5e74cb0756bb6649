//! Checked conversions of the strings, arrays, structs and outputs that C passes in.
//!
//! Each unsafe function here has the same contract: its pointer is null, or valid for the lifetime
//! that the caller picks. Null is never undefined behaviour. It is either allowed or an error, in whose
//! message `what` names the argument.
//!
//! A *growable* struct starts with `struct_size`, which the caller sets to the size that its own header
//! gave the struct. Only the bytes that both sides know are copied:
//!
//! ```text
//! an older caller's   | size | a | b |             c is taken as 0, and is not written
//! ours                | size | a | b | c |
//! a newer caller's    | size | a | b | c | d |     d is not read, and is written as 0
//! ```

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr;

use opmeter_model::{Error, Kind, Name, Result};

/// Far above any struct that we will have, and far below most uninitialized values.
const LARGEST_STRUCT: usize = 4096;

pub(crate) fn null(what: &str) -> Error {
    Error::InvalidArgument(format!("{what} is null"))
}

/// An output, checked before the work and written only once the work has succeeded.
pub(crate) unsafe fn output<'a, T>(pointer: *mut T, what: &str) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: null or valid to write, and `MaybeUninit` allows whatever is there now.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| null(what))
}

/// For an output that the caller may leave out.
pub(crate) unsafe fn write_optional<T>(pointer: *mut T, value: T) {
    if !pointer.is_null() {
        // SAFETY: valid to write, by this module's contract.
        unsafe { pointer.write(value) };
    }
}

/// As [`slice`], without a message, which would allocate.
pub(crate) unsafe fn slice_quietly<'a, T>(pointer: *const T, count: usize) -> Option<&'a [T]> {
    if count == 0 {
        return Some(&[]);
    }
    let is_possible = !pointer.is_null() && count <= isize::MAX as usize / size_of::<T>().max(1);
    // SAFETY: not null, not too long, and valid by this module's contract.
    is_possible.then(|| unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// An empty array may be null.
pub(crate) unsafe fn slice<'a, T>(pointer: *const T, count: usize, what: &str) -> Result<&'a [T]> {
    // SAFETY: the pointer is null or valid, by this module's contract.
    unsafe { slice_quietly(pointer, count) }.ok_or_else(|| wrong_array(what, pointer.is_null(), count))
}

/// `size` bytes, however C types the pointer to them.
pub(crate) unsafe fn sized_bytes<'a, T>(pointer: *const T, size: usize, what: &str) -> Result<&'a [u8]> {
    // SAFETY: the pointer is null or has `size` bytes, by this module's contract.
    unsafe { slice(pointer.cast::<u8>(), size, what) }
}

fn wrong_array(what: &str, is_null: bool, count: usize) -> Error {
    if is_null {
        null(what)
    } else {
        Error::InvalidArgument(format!("{what} has the impossible length {count}"))
    }
}

/// A mask of kinds, where 0 is all. Other bits may be set beside a kind's, as they are in `~KIND`.
pub(crate) fn kinds(mask: u32, what: &str) -> Result<u32> {
    if mask == 0 || (0..u32::BITS).any(|bit| Kind::from_bits(mask & 1 << bit).is_some()) {
        return Ok(mask);
    }
    Err(Error::InvalidArgument(format!("{what} has only the unknown kind {mask}")))
}

/// The entry that the caller asked for by its position.
pub(crate) fn entry<'a, T>(entries: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    let missing = || Error::NotFound(format!("there is no {what} {index}; the count is {}", entries.len()));
    entries.get(index).ok_or_else(missing)
}

pub(crate) unsafe fn optional_bytes<'a>(string: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: not null, so it ends in NUL by this module's contract.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_bytes())
}

pub(crate) unsafe fn bytes<'a>(string: *const c_char, what: &str) -> Result<&'a [u8]> {
    // SAFETY: the pointer is null or valid, by this module's contract.
    unsafe { optional_bytes(string) }.ok_or_else(|| null(what))
}

/// Null is the unnamed model.
pub(crate) unsafe fn model(string: *const c_char) -> Name {
    // SAFETY: the pointer is null or valid, by this module's contract.
    unsafe { optional_bytes(string) }.unwrap_or_default().into()
}

pub(crate) unsafe fn format_name<'a>(string: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the pointer is null or valid, by this module's contract.
    unsafe { optional_bytes(string) }.map(String::from_utf8_lossy)
}

pub(crate) unsafe fn optional_path<'a>(string: *const c_char) -> Result<Option<&'a Path>> {
    // SAFETY: the pointer is null or valid, by this module's contract.
    unsafe { optional_bytes(string) }.map(opmeter_sys::path::from_bytes).transpose()
}

pub(crate) unsafe fn path<'a>(string: *const c_char, what: &str) -> Result<&'a Path> {
    // SAFETY: the pointer is null or valid, by this module's contract.
    unsafe { optional_path(string) }?.ok_or_else(|| null(what))
}

/// A C struct that can grow.
///
/// # Safety
/// The type is `repr(C)`, starts with `struct_size: usize`, is valid when all zeros, and has no
/// padding at its end (a later field could hide there).
pub(crate) unsafe trait Growable: Copy {}

fn is_possible_size<T: Growable>(size: usize) -> bool {
    size <= LARGEST_STRUCT && size.is_multiple_of(align_of::<T>())
}

/// The `struct_size` that the caller set, or `None` for null.
unsafe fn declared_size<T: Growable>(pointer: *const T) -> Option<usize> {
    // SAFETY: every version of the struct starts with its size.
    unsafe { pointer.cast::<usize>().as_ref() }.copied()
}

fn wrong_size(what: &str, size: usize) -> Error {
    Error::InvalidArgument(format!("{what} has struct_size {size}; set it to the struct's sizeof"))
}

/// As [`read_options`], without a message, which would allocate.
pub(crate) unsafe fn read_quietly<T: Growable>(pointer: *const T) -> Option<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: the pointer is null or valid, by this module's contract.
    if let Some(size) = unsafe { declared_size(pointer) } {
        is_possible_size::<T>(size).then_some(())?;
        let known = size.min(size_of::<T>());
        // SAFETY: the caller's struct has the size that it declares, and ours has room for `known` bytes.
        unsafe { ptr::copy_nonoverlapping(pointer.cast::<u8>(), value.as_mut_ptr().cast(), known) };
    }
    // SAFETY: zeros are valid for every field that was not copied.
    Some(unsafe { value.assume_init() })
}

/// Copies in a struct of any version; fields that it lacks are 0. Null gives all zeros.
pub(crate) unsafe fn read_options<T: Growable>(pointer: *const T, what: &str) -> Result<T> {
    // SAFETY: the pointer is null or valid, by this module's contract.
    let (value, size) = unsafe { (read_quietly(pointer), declared_size(pointer)) };
    value.ok_or_else(|| wrong_size(what, size.unwrap_or(0)))
}

/// As [`read_options`], for a struct that has to be there.
pub(crate) unsafe fn read_struct<T: Growable>(pointer: *const T, what: &str) -> Result<T> {
    // SAFETY: the pointer is null or valid, by this module's contract.
    unsafe {
        nonzero_size(pointer, what)?;
        read_options(pointer, what)
    }
}

/// Fills in a result struct of any version, keeping its `struct_size`. Fields that this version
/// does not know become 0.
pub(crate) unsafe fn write_struct<T: Growable>(pointer: *mut T, value: &T, what: &str) -> Result<()> {
    // SAFETY: the pointer is null or valid, by this module's contract.
    let size = unsafe { nonzero_size(pointer, what) }?;
    let known = size.min(size_of::<T>());
    // SAFETY: the caller's struct has the size that it declares, and no write goes past that.
    unsafe {
        ptr::copy_nonoverlapping(ptr::from_ref(value).cast::<u8>(), pointer.cast(), known);
        pointer.cast::<u8>().add(known).write_bytes(0, size - known);
        pointer.cast::<usize>().write(size);
    }
    Ok(())
}

unsafe fn nonzero_size<T: Growable>(pointer: *const T, what: &str) -> Result<usize> {
    // SAFETY: the pointer is null or valid, by this module's contract.
    let size = unsafe { declared_size(pointer) }.ok_or_else(|| null(what))?;
    if size > 0 && is_possible_size::<T>(size) { Ok(size) } else { Err(wrong_size(what, size)) }
}
