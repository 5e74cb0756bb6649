//! Counts what a trace holds that is not read, so that the user can be told.

use std::collections::BTreeMap;

/// By what the events are called.
#[derive(Default)]
pub struct Unread(BTreeMap<&'static str, u64>);

impl Unread {
    pub const INSTANTS: &str = "instants";

    pub fn add(&mut self, what: &'static str) {
        *self.0.entry(what).or_default() += 1;
    }

    pub fn add_phase(&mut self, phase: &[u8]) {
        self.add(match phase {
            b"i" | b"I" | b"n" | b"R" => Self::INSTANTS,
            b"C" => "counters",
            b"s" | b"t" | b"f" => "flows",
            b"T" | b"p" => "steps of asynchronous spans",
            b"P" => "samples",
            b"N" | b"O" | b"D" | b"(" | b")" | b"=" => "objects",
            b"V" | b"v" => "memory dumps",
            b"c" => "clock markers",
            _ => "events of unknown phases",
        });
    }

    /// For events that turn out to be a producer's own bookkeeping.
    pub fn forget(&mut self, what: &str) {
        self.0.remove(what);
    }

    pub fn count(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn warning(&self) -> Option<String> {
        let parts: Vec<String> = self.0.iter().map(|(what, count)| format!("{what} ({count})")).collect();
        (!parts.is_empty()).then(|| format!("not read: {}", parts.join(", ")))
    }
}
