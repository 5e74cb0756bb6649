//! The stored format, and importers of other tools' traces.
#![forbid(unsafe_code)]

mod check;
mod codec;
mod file;
#[cfg(test)]
mod fixture;
mod limits;
mod schema;
#[cfg(test)]
mod tests;
pub mod trace;
mod wire;

#[cfg(any(test, fuzzing))]
pub use file::frame;
#[cfg(feature = "cli")]
pub use file::{MAGIC, cannot_read, looks_like_capture, read};
pub use file::{from_bytes, load, to_bytes};

use crate::error::Error;

/// With a kind after it, the category of each event in our `chrome` export. The importer knows it by this.
pub const CHROME_CATEGORY_PREFIX: &str = "opmeter.";

/// Contents that break the format's rules. `file` says whether they were being read or written.
#[cold]
#[inline(never)]
fn damaged(cause: &str) -> Error {
    Error::InvalidData(cause.into())
}
