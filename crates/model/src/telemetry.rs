//! What identifies a reported status or setting.

use super::Name;

/// Counted over all phases.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TelemetryKey {
    pub model: Name,
    pub name: Name,
    pub source: u32,
    /// Anything but 0 is a failure.
    pub code: u32,
    pub graph: Option<i64>,
    pub op: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SettingsKey {
    /// The name of the report that carried the setting.
    pub name: Name,
    pub source: u32,
    pub key: Name,
}
