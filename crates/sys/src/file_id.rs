//! Tells whether two paths lead to the same file, without holding either open.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// Equal for every path to one file, through links of either kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}
