//! The calling thread.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::process::Which;
use crate::system;
pub use crate::system::ExitHook;
/// Unique among live threads, never 0, and a multiple of 8. Reading it allocates nothing.
pub use crate::system::thread_identity as identity;

/// A thread as the operating system knows it.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Label {
    pub id: u64,
    name: [u8; 16],
}

impl Label {
    pub fn current() -> Self {
        let mut name = [0; 16];
        Self { id: system::thread_id_and_name(&mut name), name }
    }

    /// The name that the thread has now if it is alive in `process`, since threads often name themselves late.
    pub fn name(&self, process: Which) -> Vec<u8> {
        let first_name = || self.name.iter().copied().take_while(|&byte| byte != 0).collect();
        system::present_thread_name(process, self.id).unwrap_or_else(first_name)
    }
}
