//! Writing from inside someone else's process.

use std::mem::MaybeUninit;
use std::{io, ptr};

/// Runs `write` so that a closed pipe or a file size limit is an error, not a fatal signal.
pub fn without_write_signals(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let mut previous = MaybeUninit::uninit();
    // SAFETY: both sets are valid for the call, which fills in `previous`.
    unsafe {
        libc::pthread_sigmask(
            libc::SIG_BLOCK,
            &set_of(&[libc::SIGPIPE, libc::SIGXFSZ]),
            previous.as_mut_ptr(),
        );
    }
    let result = write();
    let raised = match result.as_ref().map_err(io::Error::raw_os_error) {
        Err(Some(libc::EPIPE)) => Some(libc::SIGPIPE),
        Err(Some(libc::EFBIG)) => Some(libc::SIGXFSZ),
        _ => None,
    };
    if let Some(signal) = raised {
        let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the timeout are valid, and the details may be null.
        unsafe { libc::sigtimedwait(&set_of(&[signal]), ptr::null_mut(), &no_wait) };
    }
    // SAFETY: `previous` was filled in above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), ptr::null_mut()) };
    result
}

pub(crate) fn set_of(signals: &[libc::c_int]) -> libc::sigset_t {
    // SAFETY: all zeros is a valid set, and the calls only write within it.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
