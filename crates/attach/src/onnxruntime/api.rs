//! ONNX Runtime's tables of functions. They only ever grow, so a slot has the same function in every version.

use std::ffi::{CStr, c_char};
use std::num::NonZeroUsize;
use std::ptr;

use crate::{Opaque, bytes_of, function};

/// Null for success. Otherwise it has to be released, or returned to the host.
pub type Status = Opaque;
pub const OK: Status = ptr::null_mut();
/// The first whose profiler calls a provider's.
pub const VERSION: u32 = 25;

/// In `OrtApi`.
pub mod slot {
    pub const GET_ERROR_MESSAGE: usize = 2;
    pub const CREATE_SESSION: usize = 7;
    pub const CREATE_SESSION_FROM_ARRAY: usize = 8;
    pub const RUN: usize = 9;
    pub const CREATE_SESSION_OPTIONS: usize = 10;
    pub const CLONE_SESSION_OPTIONS: usize = 12;
    pub const CREATE_RUN_OPTIONS: usize = 39;
    pub const GET_DIMENSIONS_COUNT: usize = 61;
    pub const GET_DIMENSIONS: usize = 62;
    pub const GET_TENSOR_TYPE_AND_SHAPE: usize = 65;
    pub const RELEASE_STATUS: usize = 93;
    pub const RELEASE_SESSION: usize = 95;
    pub const RELEASE_RUN_OPTIONS: usize = 97;
    pub const RELEASE_TYPE_AND_SHAPE: usize = 99;
    pub const RELEASE_SESSION_OPTIONS: usize = 100;
    pub const RUN_WITH_BINDING: usize = 133;
    pub const CREATE_SESSION_WITH_WEIGHTS: usize = 168;
    pub const CREATE_SESSION_FROM_ARRAY_WITH_WEIGHTS: usize = 169;
    pub const RUN_ASYNC: usize = 260;
    pub const REGISTER_PROVIDER_LIBRARY: usize = 301;
    pub const GET_PROVIDER_DEVICES: usize = 303;
    pub const APPEND_PROVIDER: usize = 304;
    pub const SET_PROVIDER_POLICY: usize = 305;
    pub const SET_PROVIDER_POLICY_DELEGATE: usize = 306;
    pub const HARDWARE_DEVICE_TYPE: usize = 307;
    pub const DEVICE_PROVIDER_NAME: usize = 312;
    pub const GET_PROVIDER_API: usize = 317;
    pub const ENABLE_RUN_PROFILING: usize = 415;
    pub const DISABLE_RUN_PROFILING: usize = 416;
}

/// In `OrtEpApi`.
pub mod provider_slot {
    pub const CREATE_DEVICE: usize = 0;
    pub const EVENT_NAME: usize = 68;
    pub const EVENT_ARGUMENT: usize = 71;
}

/// `OrtApiBase`.
#[repr(C)]
pub struct Base {
    pub get_api: extern "C" fn(u32) -> Option<Table>,
    pub get_version: extern "C" fn() -> *const c_char,
}

impl Base {
    pub fn version(&self) -> &[u8] {
        // SAFETY: it gives a static string.
        unsafe { bytes_of((self.get_version)()) }
    }
}

/// The address of one.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Table(pub NonZeroUsize);

/// An argument of one of these functions, none of which takes a float or a struct.
pub trait Word {
    fn word(self) -> usize;
}

impl Word for usize {
    fn word(self) -> usize {
        self
    }
}

impl<T> Word for *const T {
    fn word(self) -> usize {
        self.expose_provenance()
    }
}

impl<T> Word for *mut T {
    fn word(self) -> usize {
        self.expose_provenance()
    }
}

/// Calls a function of a [`Table`], and gives its result as a [`Status`]. It is unsafe as `Table::call` is.
macro_rules! call {
    ($table:expr, $slot:expr $(, $argument:expr)*) => {
        $table.call($slot, &[$($crate::onnxruntime::api::Word::word($argument)),*])
    };
}
pub(super) use call;

impl Table {
    pub fn at(start: *const usize) -> Option<Self> {
        NonZeroUsize::new(start.expose_provenance()).map(Self)
    }

    pub fn start(self) -> *const usize {
        ptr::with_exposed_provenance(self.0.get())
    }

    /// # Safety
    /// The table must have the slot, and the arguments must be what its function takes.
    pub unsafe fn call(self, slot: usize, arguments: &[usize]) -> Status {
        type Widest =
            extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize, usize) -> Status;
        let [a, b, c, d, e, f, g, h, i, j] =
            std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
        // SAFETY: the caller's contract. In the C calling conventions, a function ignores further arguments.
        unsafe { function::<Widest>(*self.start().add(slot))(a, b, c, d, e, f, g, h, i, j) }
    }

    /// Releases a status of ours. This must be an `OrtApi`.
    pub fn check(self, status: Status) -> Result<(), String> {
        if status.is_null() {
            return Ok(());
        }
        // SAFETY: every version has these two, and the message is copied before it is released.
        unsafe {
            let message =
                CStr::from_ptr(call!(self, slot::GET_ERROR_MESSAGE, status).cast()).to_string_lossy();
            let message = message.into_owned();
            call!(self, slot::RELEASE_STATUS, status);
            Err(message)
        }
    }
}
