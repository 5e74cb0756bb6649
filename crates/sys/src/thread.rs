//! The calling thread.

use std::ffi::c_void;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::process::Which;

/// Unique among live threads, never 0, and a multiple of 8. Reading it is one instruction, where a
/// thread-local variable in a shared library is a call that can allocate.
#[inline(always)]
pub fn identity() -> usize {
    let pointer: usize;
    // SAFETY: the ELF TLS ABI keeps the thread pointer here, and the read changes nothing. It counts
    // as a read of memory so that it is made again after a call, in which a fiber may change threads.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(pure, readonly, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(pure, readonly, nostack, preserves_flags));
    }
    pointer
}

/// A thread as the operating system knows it.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Label {
    pub id: u64,
    name: [u8; 16],
}

impl Label {
    pub fn current() -> Self {
        let mut name = [0; 16];
        // SAFETY: the name has the 16 bytes that `PR_GET_NAME` writes, and `gettid` takes nothing.
        let id = unsafe {
            libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
            libc::syscall(libc::SYS_gettid)
        };
        Self { id: id as u64, name }
    }

    /// The name that the thread has now if it is alive in `process`, since threads often name themselves late.
    pub fn name(&self, process: Which) -> Vec<u8> {
        let path = process.file(&format!("task/{}/comm", self.id));
        match super::process::read_start(&path, &mut [0; 32]).strip_suffix(b"\n") {
            Some(name) => name.to_vec(),
            None => self.name.iter().copied().take_while(|&byte| byte != 0).collect(),
        }
    }
}

/// A function that runs when a thread that asked for it exits.
#[derive(Clone, Copy)]
pub struct ExitHook(libc::pthread_key_t);

impl ExitHook {
    pub fn new(hook: extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: `key` is valid to write, and the library is never unloaded (`-z nodelete`).
        (unsafe { libc::pthread_key_create(&mut key, Some(hook)) } == 0).then_some(Self(key))
    }

    /// Works from another exit destructor too: the C library then makes a further round.
    pub fn arm(self) {
        // SAFETY: the key exists, and the hook ignores the value.
        unsafe { libc::pthread_setspecific(self.0, std::ptr::dangling()) };
    }
}
