//! Typed casts between C's opaque pointers, called handles here, and the objects behind them.
//!
//! Each opaque C type implements [`Handle`] once, to say which Rust type it stands for and who owns
//! that object. The functions here are the only casts of handles, and each takes only the ownerships
//! that it suits. So the compiler refuses code that frees a borrowed handle, or reads a handle as the
//! wrong type.

use std::ptr;

use opmeter_model::Result;

use super::args;

pub(crate) trait Handle {
    type Object;
    /// [`Owned`], [`Borrowed`], [`Exclusive`] or [`Custom`].
    type Ownership;
}

/// The object is in a box that the C caller owns, until it calls the type's `_free`.
pub(crate) enum Owned {}
/// The object belongs to another, which outlives every use of the handle.
pub(crate) enum Borrowed {}
/// The object is lent to one callback, which may change it, and is gone when that returns.
pub(crate) enum Exclusive {}
/// The handle may lead to something that this copy of the library did not make, or that counts its
/// own references. The type's own file says how to use it.
pub(crate) enum Custom {}

/// The ownerships whose handles, unless they are null, always lead to an object of ours.
pub(crate) trait Readable {}
impl Readable for Owned {}
impl Readable for Borrowed {}
impl Readable for Exclusive {}

/// # Safety
/// The handle is null, or came from this module and its object lasts for `'a`.
#[inline(always)]
pub(crate) unsafe fn optional<'a, H: Handle<Ownership: Readable>>(handle: *const H) -> Option<&'a H::Object> {
    // SAFETY: the handle was made from a pointer to this type, and the caller vouches that it is alive.
    unsafe { handle.cast::<H::Object>().as_ref() }
}

/// As [`optional`], but null is an error that names the argument `what`.
pub(crate) unsafe fn required<'a, H: Handle<Ownership: Readable>>(
    handle: *const H,
    what: &str,
) -> Result<&'a H::Object> {
    // SAFETY: the caller promises what `optional` needs.
    unsafe { optional(handle) }.ok_or_else(|| args::null(what))
}

/// Gives an object to the C caller.
pub(crate) fn give<H: Handle<Ownership = Owned>>(object: H::Object) -> *mut H {
    Box::into_raw(Box::new(object)).cast()
}

/// # Safety
/// The handle is null or came from [`give`], and nothing uses it afterwards.
pub(crate) unsafe fn free<H: Handle<Ownership = Owned>>(handle: *mut H) {
    if !handle.is_null() {
        // SAFETY: `give` made this pointer from a box of this type, which the caller gives up.
        let object = unsafe { Box::from_raw(handle.cast::<H::Object>()) };
        opmeter_sys::panics::contained(|| drop(object));
    }
}

/// The pointer is `mut` only to suit the C signatures. `None` gives null.
pub(crate) fn lend<H: Handle<Ownership = Borrowed>>(object: Option<&H::Object>) -> *mut H {
    object.map_or(ptr::null(), ptr::from_ref).cast_mut().cast()
}

pub(crate) fn lend_exclusively<H: Handle<Ownership = Exclusive>>(object: &mut H::Object) -> *mut H {
    ptr::from_mut(object).cast()
}

/// # Safety
/// The handle is null or came from [`lend_exclusively`], and nothing else uses its object during `'a`.
pub(crate) unsafe fn required_mut<'a, H: Handle<Ownership = Exclusive>>(
    handle: *mut H,
    what: &str,
) -> Result<&'a mut H::Object> {
    // SAFETY: the handle was made from a unique reference to this type, which is still unique.
    unsafe { handle.cast::<H::Object>().as_mut() }.ok_or_else(|| args::null(what))
}

pub(crate) fn from_pointer<H: Handle<Ownership = Custom>>(object: *const H::Object) -> *mut H {
    object.cast_mut().cast()
}

#[inline(always)]
pub(crate) fn to_pointer<H: Handle<Ownership = Custom>>(handle: *const H) -> *mut H::Object {
    handle.cast_mut().cast()
}
