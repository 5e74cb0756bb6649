//! A part of a shared file.

use std::ptr::NonNull;

/// Some zeroed bytes of a `SharedFile`, which stay where they are for as long as that lives.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: NonNull<u8>,
    pub size: usize,
    /// Within the file.
    pub offset: u64,
}

// SAFETY: a block is only an address. Whoever follows it answers for that.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}
