//! The process and the machine that it runs on.

use std::ffi::OsString;

use crate::system;
/// The most memory that the process has had resident so far.
pub use crate::system::peak_resident_bytes;
/// As a file, so that one can tell what it is, and map it.
pub use crate::system::standard_input;
pub use crate::system::{Once, on_exit, on_fork};

/// A process to ask the system about.
#[derive(Clone, Copy)]
pub enum Which {
    This,
    Other(u64),
    Gone,
}

impl Which {
    pub fn name(self) -> Vec<u8> {
        system::process_name(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exit(u8),
    Signal(u8),
}

/// A variable of the environment that is not empty. A set-id process has none, since whoever started
/// it could otherwise have it write files with its rights.
pub fn setting(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty() && !system::is_set_id())
}

/// The operating system, the architecture and the processor, as keys and values.
pub fn describe_machine() -> Vec<(&'static str, String)> {
    let mut facts = vec![
        ("os", system::system_name()),
        ("arch", std::env::consts::ARCH.to_owned()),
        ("cpus", system::processor_count().to_string()),
    ];
    facts.extend(system::processor_name().map(|name| ("cpu", name)));
    facts
}
