//! The stored format: a profile as an `.opm` file.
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
mod wire;

pub use file::frame;
pub use file::{MAGIC, cannot_read, looks_like_capture, read};
pub use file::{from_bytes, load, to_bytes};

use opmeter_model::Error;

/// With a kind after it, the category of each event in our `chrome` export. The importer knows it by this.
pub const CHROME_CATEGORY_PREFIX: &str = "opmeter.";

/// Contents that break the format's rules. `file` says whether they were being read or written.
#[cold]
fn damaged(cause: &str) -> Error {
    Error::InvalidData(cause.into())
}
