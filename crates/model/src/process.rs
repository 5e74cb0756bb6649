//! Where a profile came from.

use std::collections::BTreeMap;

use super::{Name, RunTime};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    pub id: u64,
    pub name: Name,
    /// The Unix time at which the timeline's clock read 0, or 0 if that is unknown.
    pub origin_unix_ns: u64,
    /// The machine and the recording: `os`, `arch`, `cpu`, `cpus`, `clock`, `opmeter` and the like.
    /// `memory` says what the rows' memory figures count, if the library sampled them.
    pub host: BTreeMap<Name, Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    /// A position in `Profile::processes`.
    pub process: u32,
    /// The operating system's id, or 0 for the entry that sums threads which have exited. A track has
    /// a number that no thread of its process has.
    pub id: u64,
    pub name: Name,
    /// Over its runs of every model and phase.
    pub split: RunTime,
    pub is_track: bool,
    /// Where a track's work ran. Empty for the host.
    pub device: Name,
}
