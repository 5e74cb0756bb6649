//! Where a profile came from.

use std::collections::BTreeMap;

use super::{Name, RunTime};

/// What had become of a process when its live file was read. The values are those of captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Fate {
    Running = 1,
    /// It freed its context, or exited in the ordinary way.
    Finished = 2,
    /// It crashed, was killed, or left through `_exit` or `exec`. Nobody knows when, so the elapsed
    /// times of its open spans only go as far as its last event, and are lower bounds.
    Died = 3,
}

impl Fate {
    pub const ALL: [Self; 3] = [Self::Running, Self::Finished, Self::Died];

    /// The spelling in reports.
    pub fn label(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Finished => "finished",
            Self::Died => "died",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Process {
    pub id: u64,
    pub name: Name,
    /// The Unix time at which the timeline's clock read 0, or 0 if that is unknown.
    pub origin_unix_ns: u64,
    /// The machine and the recording: `os`, `arch`, `cpu`, `cpus`, `clock`, `opmeter` and the like.
    /// `memory` says what the rows' memory figures count, if the library sampled them, and
    /// `overhead_budget` gives that option, as in `1%`.
    pub host: BTreeMap<Name, Name>,
    /// `None` unless the profile was read from a live file.
    pub fate: Option<Fate>,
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
