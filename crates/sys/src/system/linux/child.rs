//! Runs a command so that signals reach it as if it had been started directly. The library never calls this.
//!
//! The command stays in our process group, so the terminal and `kill -PGID` reach it by themselves. A signal
//! that was sent to us alone has to be passed on. The kernel does not say which of the two a signal was, so
//! a *witness*, an idle process in the same group, is asked whether it got the signal too.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{mem, ptr};

use super::signals::set_of;
pub use crate::process::Ending;

const PASSED_ON: [c_int; 8] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGWINCH,
];
/// A signal reaches a group's members one after another, and `timeout` signals its child before the group.
const WITNESS_WAITS: Duration = Duration::from_millis(20);

static WAS_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust ignores `SIGPIPE` before `main`, so a program has to call this earlier for its child to inherit the truth.
pub extern "C" fn note_inherited_signals() {
    // SAFETY: all zeros is a valid action, and with no new one the call only reads.
    let action = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGPIPE, ptr::null(), &mut action);
        action
    };
    WAS_SIGPIPE_IGNORED.store(action.sa_sigaction == libc::SIG_IGN, Relaxed);
}

pub struct Child {
    process: process::Child,
    witness: (libc::pid_t, UnixStream),
    awaited: libc::sigset_t,
}

impl Child {
    /// From here on, the signals that are passed on no longer end this process, which must have one thread.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let awaited = set_of(&[&PASSED_ON[..], &[libc::SIGCHLD]].concat());
        let mut first_mask = set_of(&[]);
        // SAFETY: the sets are valid. An ignored `SIGCHLD` would throw the command's status away.
        let first_on_child = unsafe {
            libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut first_mask);
            libc::signal(libc::SIGCHLD, libc::SIG_DFL)
        };
        let witness = start_witness()?;
        let as_we_began = move || {
            // SAFETY: these calls are allowed between `fork` and `exec`, and change only the new process.
            unsafe {
                // `SIGKILL` cannot be passed on in any other way.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                libc::signal(libc::SIGCHLD, first_on_child);
                if WAS_SIGPIPE_IGNORED.load(Relaxed) {
                    libc::signal(libc::SIGPIPE, libc::SIG_IGN);
                }
                libc::sigprocmask(libc::SIG_SETMASK, &first_mask, ptr::null_mut());
            }
            Ok(())
        };
        // SAFETY: the closure allocates nothing and takes no lock.
        let process = unsafe { command.pre_exec(as_we_began) }.spawn()?;
        Ok(Self { process, witness, awaited })
    }

    /// Returns after `longest` at the latest, and sooner if a signal came.
    pub fn wait(&mut self, longest: Duration) -> io::Result<Option<Ending>> {
        let signal = take_signal(&self.awaited, longest).filter(|&signal| signal != libc::SIGCHLD);
        if let Some(signal) = signal.filter(|&signal| !self.was_for_the_group(signal)) {
            // SAFETY: the command has not been waited for, so its id is still its own.
            unsafe { libc::kill(self.process.id() as libc::pid_t, signal) };
        }
        Ok(self.process.try_wait()?.map(|status| match status.code() {
            Some(code) => Ending::Exit(code as u8),
            None => Ending::Signal(status.signal().unwrap_or(0) as u8),
        }))
    }

    fn was_for_the_group(&mut self, signal: c_int) -> bool {
        let (mut answer, line) = ([0], &mut self.witness.1);
        let is_answered = line.write_all(&[signal as u8]).and_then(|()| line.read_exact(&mut answer)).is_ok();
        let was_for_the_group = is_answered && answer == [1];
        if was_for_the_group {
            // If we were signalled first and the group next, the second is now waiting for us too.
            take_signal(&set_of(&[signal]), Duration::ZERO);
        }
        was_for_the_group
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // SAFETY: the witness is our child, and has not been waited for.
        unsafe {
            libc::kill(self.witness.0, libc::SIGKILL);
            libc::waitpid(self.witness.0, ptr::null_mut(), 0);
        }
    }
}

fn take_signal(set: &libc::sigset_t, longest: Duration) -> Option<c_int> {
    let longest = libc::timespec { tv_sec: longest.as_secs() as _, tv_nsec: longest.subsec_nanos().into() };
    // SAFETY: the set and the timeout are valid, and the details may be null.
    Some(unsafe { libc::sigtimedwait(set, ptr::null_mut(), &longest) }).filter(|&signal| signal > 0)
}

/// It answers each signal's number with whether it has had that signal, and ends when we do.
fn start_witness() -> io::Result<(libc::pid_t, UnixStream)> {
    let (ours, mut theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(Duration::from_secs(1)))?;
    // SAFETY: this process has one thread, so the child may do anything. It leaves through `_exit`.
    unsafe {
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::close(ours.as_raw_fd());
                // Under our own name, `pkill opmeter` would look like a signal to the group.
                libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr());
                let mut signal = [0];
                while theirs.read_exact(&mut signal).is_ok() {
                    let has_had_it = take_signal(&set_of(&[signal[0].into()]), WITNESS_WAITS).is_some();
                    drop(theirs.write_all(&[has_had_it.into()]));
                }
                libc::_exit(0)
            }
            id => Ok((id, ours)),
        }
    }
}
