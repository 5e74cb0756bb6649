//! A live file: a context's state in a shared mapping, from which another process makes a profile while
//! the host runs, or after it has died.
//!
//! ```text
//!   header ─┬─ counts of losses
//!           ├─ log of descriptions        shared/published.rs
//!           ├─ log of the catalog         identity/published.rs
//!           └─ log of lanes ─┬─ buffer    the very one that events are written to
//!                            ├─ journal   stats/journal.rs
//!                            └─ log of the mailbox ─ stack, the very one that spans are opened in
//! ```
//!
//! So an event costs nothing more until it is folded, and is in the file from the moment that it begins.
//! All the rest is in logs (`mapped/log.rs`), each written under the lock that guards what it describes.
//! A log is whole at every instruction, so the reader needs nothing of the host: no lock, and no answer.

mod catalog;
mod lanes;
mod read;
mod start;

pub use read::{read_bytes, read_file, read_unchecked, read_with_era};

/// How a live file starts.
pub const MAGIC: [u8; 8] = crate::mapped::header::MAGIC;
