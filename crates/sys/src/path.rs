//! File paths from C.

use std::path::Path;

use opmeter_model::{Error, Result};

/// Makes its second path lead to its first.
pub use crate::system::link;
/// For a folder that only its owner may enter.
pub use crate::system::private_permissions;

/// The path that a C string's bytes, without their NUL, stand for. Only on Windows must they be UTF-8.
pub fn from_bytes(bytes: &[u8]) -> Result<&Path> {
    let invalid = || Error::InvalidArgument(format!("the path {} is not UTF-8", bytes.escape_ascii()));
    crate::system::path_from_bytes(bytes).ok_or_else(invalid)
}
