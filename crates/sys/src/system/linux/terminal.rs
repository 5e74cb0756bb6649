//! Gives a terminal back as it was when a signal ends the command. The library never calls this.

use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::{io, ptr};

/// The terminal's first settings, and what to write to it.
static WAY_BACK: OnceLock<(libc::termios, &'static str)> = OnceLock::new();

/// Those that end a process by default, can be caught, and are sent in practice. Rust's own abort, as
/// for want of memory, is among them.
const FATAL: [libc::c_int; 12] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGSEGV,
    libc::SIGILL,
];

extern "C" fn restore_and_die(signal: libc::c_int) {
    // SAFETY: these calls are allowed in a handler, and their arguments are static. The handler has been
    // reset, so the signal has its default effect once this returns.
    unsafe {
        if let Some((settings, farewell)) = WAY_BACK.get() {
            libc::tcsetattr(libc::STDOUT_FILENO, libc::TCSANOW, settings);
            libc::write(libc::STDOUT_FILENO, farewell.as_ptr().cast(), farewell.len());
        }
        libc::raise(signal);
    }
}

/// From here on, a fatal signal first puts back the present settings of standard output's terminal, and
/// writes `farewell` to it.
pub fn restore_on_signals(farewell: &'static str) -> io::Result<()> {
    let mut settings = MaybeUninit::uninit();
    // SAFETY: the settings are valid to write, and are only read if the call has filled them in. All zeros
    // is a valid action, and the handler is safe at any moment.
    unsafe {
        if libc::tcgetattr(libc::STDOUT_FILENO, settings.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        _ = WAY_BACK.set((settings.assume_init(), farewell));
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = restore_and_die as extern "C" fn(libc::c_int) as usize;
        action.sa_flags = libc::SA_RESETHAND | libc::SA_ONSTACK;
        // In the background, a change to the terminal would stop the process in place of ending it.
        libc::sigaddset(&mut action.sa_mask, libc::SIGTTOU);
        for signal in FATAL {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
    Ok(())
}

/// What Ctrl-Z does on a terminal that is not raw. It returns when the shell resumes the job.
pub fn suspend() {
    // SAFETY: it only sends a signal, to the process's own group.
    unsafe { libc::kill(0, libc::SIGTSTP) };
}
