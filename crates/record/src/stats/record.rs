//! What a thread writes down for the fold.
//!
//! An event is one record of four words. Anything else that the host says about it, such as its memory
//! or its FLOPs, follows as a *note*: another record, which carries values where an event has times.
//!
//! To add a kind of note, give it a [`RecordType`] and a field of [`Details`]. The compiler then asks
//! for the rest: the line of `emit` that writes it, and the arm of the fold that counts it.

use super::buffer::Words;

/// What a record is, and so what its fields hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum RecordType {
    /// `start`, `end` and `child` are ticks.
    Span,
    /// A *lone pass*: a span that is an outermost pass outside any run.
    LonePass,
    /// A *straggler*: a span that ended after its run or its thread, and so is part of no run's totals.
    Straggler,
    Run,
    /// `start` is when it was added, and `end` its duration in nanoseconds.
    Added,
    /// `start` is when it was reported.
    Status,
    /// The end of a run that is not counted. From here on, the types are not events.
    DiscardedRun,
    // The rest are notes. `start` and `end` hold their values.
    Metadata,
    Memory,
    Work,
    Sizes,
    GivenTotal,
}

/// A [`RecordType`] in the top 8 bits, and a node's index in the rest. So the tag of a plain span is
/// just the index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag(pub u32);

impl Tag {
    pub const MAX_NODES: usize = 1 << 24;

    #[inline(always)]
    pub fn new(record_type: RecordType, index: usize) -> Self {
        Self((record_type as u32) << 24 | index as u32)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize % Self::MAX_NODES
    }

    pub fn record_type(self) -> RecordType {
        RecordType::from_repr((self.0 >> 24) as u8).expect("a tag is made from a type")
    }

    #[inline(always)]
    pub fn is(self, record_type: RecordType) -> bool {
        self.0 >> 24 == record_type as u32
    }

    #[inline(always)]
    pub fn as_a(self, record_type: RecordType) -> Self {
        Self::new(record_type, self.index())
    }

    #[inline(always)]
    pub fn is_event(self) -> bool {
        self.0 < (RecordType::DiscardedRun as u32) << 24
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub start: u64,
    pub end: u64,
    /// The ticks of the span that were not its own.
    pub child: u64,
    pub tag: Tag,
    /// Counts the events of a thread in the order they began.
    pub sequence: u32,
}

impl Record {
    #[inline(always)]
    pub fn to_words(self) -> Words {
        [self.start, self.end, self.child, u64::from(self.sequence) << 32 | u64::from(self.tag.0)]
    }

    #[inline(always)]
    pub fn from_words([start, end, child, last]: Words) -> Self {
        Self { start, end, child, tag: Tag(last as u32), sequence: (last >> 32) as u32 }
    }

    /// A note about this record's event. Its `child` carries the event's time.
    fn note(&self, record_type: RecordType, first: u64, second: u64) -> Self {
        let time = if self.tag.record_type() == RecordType::Added { self.start } else { self.end };
        Self {
            start: first,
            end: second,
            child: time,
            tag: self.tag.as_a(record_type),
            sequence: self.sequence,
        }
    }
}

/// What a host can say about one call besides its time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Details {
    pub metadata: Option<[i64; 2]>,
    pub memory_bytes: Option<i64>,
    /// FLOPs and bytes.
    pub work: Option<[u64; 2]>,
    /// For a run: the total to show in place of the sum of its steps.
    pub total_ns: Option<u64>,
}

impl Details {
    /// The most records that one event can take: its own, and one for each field.
    pub const MAX_RECORDS: usize = 5;

    /// Passes on the event's record, and a note for each detail.
    pub fn emit(&self, event: Record, mut push: impl FnMut(Record)) {
        push(event);
        if !event.tag.is_event() {
            return;
        }
        let Self { metadata, memory_bytes, work, total_ns } = *self;
        let notes: [_; Self::MAX_RECORDS - 1] = [
            metadata
                .map(|[first, second]| (RecordType::Metadata, first.cast_unsigned(), second.cast_unsigned())),
            memory_bytes.map(|bytes| (RecordType::Memory, bytes.cast_unsigned(), 0)),
            work.map(|[flops, bytes]| (RecordType::Work, flops, bytes)),
            total_ns.map(|total_ns| (RecordType::GivenTotal, total_ns, 0)),
        ];
        for &(record_type, first, second) in notes.iter().flatten() {
            push(event.note(record_type, first, second));
        }
    }
}
