//! The stored format: a profile as an `.opm` file, called a capture.
//!
//! Each module is one layer, from the outside in:
//!
//! ```text
//! file    the frame: magic number, version, length and checksum
//! schema  the field number of everything in a profile
//! codec   how each type of value is stored, and the tables of strings and keys
//! wire    the bytes of Protocol Buffers
//! ```
//!
//! A file may be damaged or hostile. `limits` bounds what loading it can cost, and `check` tests the
//! rules that formats rely on. The writer applies both too, so it never makes a file that cannot be read.
//! `fit` gives up detail, never rows, where a profile is past the limits.
//!
//! A stored capture must open in every later release. `docs/capture-format.md` specifies the format.
#![forbid(unsafe_code)]

mod check;
mod codec;
mod file;
mod fit;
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

use opmeter_model::{Error, Profile, Result};

/// In our `chrome` export, each event's category is this followed by its kind. The importer recognizes
/// the export by it.
pub const CHROME_CATEGORY_PREFIX: &str = "opmeter.";
/// The category of the events that show a kept slow run. Some may be in the timeline too, and the rest
/// are no fair sample, so the importer leaves them out.
pub const CHROME_SLOW_RUN_CATEGORY: &str = "opmeter.slow_run";

/// Tests the rules that formats rely on, for a profile that was read from something else.
pub fn check_rules(profile: &Profile) -> Result<()> {
    check::profile(profile, &mut limits::Budget::default(), 0)
}

/// Contents that break the format's rules. `file` says whether they were being read or written.
#[cold]
fn damaged(cause: &str) -> Error {
    Error::InvalidData(cause.into())
}
