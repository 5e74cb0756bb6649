//! Status codes, the thread's last error, and the guards that keep panics in.

use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use opmeter_model::{Error, Result};
use opmeter_sys::ThreadMessage;

/// The outcome of a call: OPMETER_OK or an OPMETER_ERROR_ value. Later versions may add errors.
pub type opmeter_status = u32;

/// As an opmeter_status: success.
pub const OPMETER_OK: u32 = 0;
/// A null pointer, an unknown enum value, a wrong struct size or the like.
pub const OPMETER_ERROR_INVALID_ARGUMENT: u32 = 1;
/// What was asked for is not there.
pub const OPMETER_ERROR_NOT_FOUND: u32 = 2;
/// A file or text is damaged, or is not what it claims to be.
pub const OPMETER_ERROR_INVALID_DATA: u32 = 3;
/// The input is well formed, but this version or this machine cannot handle it.
pub const OPMETER_ERROR_UNSUPPORTED: u32 = 4;
/// A size, nesting or memory limit was reached.
pub const OPMETER_ERROR_LIMIT: u32 = 5;
/// One of the host's callbacks reported a failure.
pub const OPMETER_ERROR_CALLBACK: u32 = 6;
/// The operating system refused a read or a write.
pub const OPMETER_ERROR_IO: u32 = 7;
/// A bug in opmeter. The host can carry on.
pub const OPMETER_ERROR_INTERNAL: u32 = 8;

static LAST_ERROR: ThreadMessage = ThreadMessage::new();

/// The message of the calling thread's latest failed call, or "" if there was none. Never NULL.
/// The library owns it; it lasts until the thread's next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn opmeter_last_error() -> *const c_char {
    LAST_ERROR.get()
}

/// The library's version, such as "0.1.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn opmeter_version() -> *const c_char {
    const VERSION: &CStr =
        match CStr::from_bytes_with_nul(concat!(env!("CARGO_PKG_VERSION"), "\0").as_bytes()) {
            Ok(version) => version,
            Err(_) => unreachable!(),
        };
    VERSION.as_ptr()
}

/// Runs the body of a call that returns a status.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> opmeter_status {
    silence_panics();
    finish(panic::catch_unwind(AssertUnwindSafe(body)))
}

fn finish(outcome: std::thread::Result<Result<()>>) -> opmeter_status {
    let (status, message) = match outcome {
        Ok(Ok(())) => return OPMETER_OK,
        Ok(Err(error)) => (status_of(&error), error.message()),
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("unknown panic");
            (OPMETER_ERROR_INTERNAL, format!("internal error in opmeter: {text}").into())
        }
    };
    LAST_ERROR.set(&message);
    status
}

fn status_of(error: &Error) -> opmeter_status {
    match error {
        Error::InvalidArgument(_) => OPMETER_ERROR_INVALID_ARGUMENT,
        Error::NotFound(_) => OPMETER_ERROR_NOT_FOUND,
        Error::InvalidData(_) => OPMETER_ERROR_INVALID_DATA,
        Error::Unsupported(_) => OPMETER_ERROR_UNSUPPORTED,
        Error::Limit(_) | Error::NoMemory => OPMETER_ERROR_LIMIT,
        Error::Callback(_) => OPMETER_ERROR_CALLBACK,
        Error::Io { .. } => OPMETER_ERROR_IO,
    }
}

/// The installed libraries carry a private copy of Rust's runtime, so this hook is ours alone.
/// Every object comes from a guarded call, so it is in place before any other call can panic.
fn silence_panics() {
    static DONE: AtomicBool = AtomicBool::new(cfg!(test));
    if !DONE.load(Ordering::Relaxed) && !DONE.swap(true, Ordering::Relaxed) {
        panic::set_hook(Box::new(|_| {}));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_with_its_message() {
        assert_eq!(guard(|| panic!("boom {}", 7)), OPMETER_ERROR_INTERNAL);
        // SAFETY: the message is a C string that lasts until this thread's next failure.
        let message = unsafe { CStr::from_ptr(opmeter_last_error()) };
        assert_eq!(message, c"internal error in opmeter: boom 7");
        assert_eq!(opmeter_sys::panics::contained(|| -> u64 { panic!("boom") }), 0);
    }
}
