//! A span, and how it is packed into a record.

use super::sort::Record;

#[derive(Clone, Copy)]
pub struct Span {
    pub time_ns: i64,
    /// `None` if it never ended.
    pub duration_ns: Option<u64>,
    pub label: u32,
    pub track: u32,
    /// The id of its run, or of its asynchronous pair. Until a producer has rewritten the trace, it may be
    /// any number that the producer needs.
    pub family: Option<u64>,
    pub call: u32,
}

impl Span {
    /// One that never ended lasts for ever.
    pub fn end_ns(&self) -> i64 {
        self.time_ns.saturating_add_unsigned(self.duration_ns.unwrap_or(u64::MAX))
    }
}

/// The tag of a record that has no family. No real id is likely to have this value.
const NO_FAMILY: u64 = u64::MAX / 3;

/// Of the spans that begin together, the longest comes first.
impl From<Span> for Record {
    fn from(Span { time_ns, duration_ns, label, track, family, call }: Span) -> Self {
        Self {
            time_ns,
            order: !duration_ns.unwrap_or(u64::MAX),
            label,
            track,
            tag: family.unwrap_or(NO_FAMILY),
            call,
        }
    }
}

impl From<Record> for Span {
    fn from(Record { time_ns, order, label, track, tag, call }: Record) -> Self {
        Self {
            time_ns,
            duration_ns: (order != 0).then_some(!order),
            label,
            track,
            family: (tag != NO_FAMILY).then_some(tag),
            call,
        }
    }
}
