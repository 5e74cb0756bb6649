//! What a thread writes down for the fold.
//!
//! An event is one record of four words. Anything else that the host says about it, such as its memory
//! or its FLOPs, follows as a *note*: another record, which carries values where an event has times.
//!
//! The notes that the fold needs together with the event's times, its *preface*, go ahead of it instead.
//!
//! To add a kind of note, give it a [`RecordType`] and a field of [`Details`]. The compiler then asks
//! for the rest: the line of `emit` that writes it, and the arm of the fold that counts it.

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::Breakdown;

use super::buffer::Words;

/// Tells one open run of a thread from the others. 0 is no run.
pub type RunId = u32;

/// The bytes of text that one record holds.
const PIECE: usize = 24;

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
    /// A run whose ops the overhead budget left out.
    UnsampledRun,
    /// `start` is when it was added, and `end` its duration in nanoseconds.
    Added,
    /// Added to a track. `start` and `end` are its start and duration in nanoseconds, and `child` is
    /// when it was added.
    Placed,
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
    /// The next event may be inside a call of its own row, or around one.
    Nested,
    /// A piece of the next event's detail.
    Text,
    /// The events that follow are of the run `end`, and no longer of the run `start`.
    ResumeRun,
    /// The same, for a run that begins here.
    BeginRun,
    /// The run that has just ended began in the present one. The first value is 1 if it outlived
    /// the span that it began in.
    InnerRun,
    /// `start` events were left out of unsampled runs.
    Skipped,
    /// The run with the sequence number `start`, which ends next, used `end` nanoseconds of processor time.
    ProcessorTime,
    /// The run that has just ended handled `start` tokens in `end` ticks.
    Tokens,
    /// The host's own instrumentation took `start` nanoseconds for the run that has just ended.
    HostsOverhead,
}

/// A [`RecordType`] in the top 8 bits, and a node's index in the rest. So the tag of a plain span is
/// just the index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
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

    pub fn is_run(self) -> bool {
        self.is(RecordType::Run) || self.is(RecordType::UnsampledRun)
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

    /// For a run.
    pub fn id(&self) -> RunId {
        self.sequence << 1 | 1
    }

    /// A note that concerns no node.
    pub fn of(record_type: RecordType, first: u32, second: u32) -> Self {
        Self { start: first.into(), end: second.into(), child: 0, tag: Tag::new(record_type, 0), sequence: 0 }
    }

    /// Its `sequence` is where the piece ends in the whole text.
    fn of_text(offset: usize, piece: &[u8]) -> Self {
        let mut bytes = [0; PIECE];
        bytes[..piece.len()].copy_from_slice(piece);
        let word = |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
        let (tag, sequence) = (Tag::new(RecordType::Text, 0), (offset + piece.len()) as u32);
        Self { start: word(0), end: word(1), child: word(2), tag, sequence }
    }

    /// For a piece of text: its offset in the whole, its bytes, and how many of those count.
    pub fn text_piece(&self) -> (usize, [u8; PIECE], usize) {
        let mut bytes = [0; PIECE];
        bytes.copy_from_slice([self.start, self.end, self.child].map(u64::to_le_bytes).as_flattened());
        let offset = (self.sequence as usize - 1) / PIECE * PIECE;
        (offset, bytes, self.sequence as usize - offset)
    }

    /// A note about this record's event. Its `child` carries the event's time.
    fn note(&self, record_type: RecordType, first: u64, second: u64) -> Self {
        let time = match self.tag.record_type() {
            RecordType::Added => self.start,
            RecordType::Placed => self.child,
            _ => self.end,
        };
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
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Details<'a> {
    pub metadata: Option<[i64; 2]>,
    pub memory_bytes: Option<i64>,
    pub flops: Option<u64>,
    pub bytes: Option<u64>,
    /// For a run: the total to show in place of the sum of its steps.
    pub total_ns: Option<u64>,
    /// For a run: how many tokens it handled.
    pub tokens: Option<u64>,
    /// For a sampled run: what the host's own instrumentation took.
    pub overhead_ns: Option<u64>,
    /// The call's detail, as [`Breakdown`] defines it. Empty for none.
    #[borsh(skip)]
    pub text: &'a [u8],
}

impl<'a> Details<'a> {
    /// The most records that one end can take: a text, the event, its other notes, and changes of run.
    pub const MAX_RECORDS: usize = Breakdown::LONGEST.div_ceil(PIECE) + 16;

    pub fn with_text<'b>(&self, text: &'b [u8]) -> Details<'b> {
        let Self { metadata, memory_bytes, flops, bytes, total_ns, tokens, overhead_ns, text: _ } = *self;
        Details { metadata, memory_bytes, flops, bytes, total_ns, tokens, overhead_ns, text }
    }

    /// As much of the text as is kept. It is not cut inside a UTF-8 character.
    pub fn kept_text(&self) -> &'a [u8] {
        let is_boundary = |&at: &usize| self.text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
        let end =
            (Breakdown::LONGEST - 3..=Breakdown::LONGEST).rfind(is_boundary).unwrap_or(Breakdown::LONGEST);
        &self.text[..end.min(self.text.len())]
    }

    /// Passes on the event's record, and a note for each detail. `outer` is given for an event that is
    /// [`RecordType::Nested`].
    pub fn emit(&self, event: Record, outer: Option<u32>, mut push: impl FnMut(Record)) {
        if !event.tag.is_event() {
            return push(event);
        }
        let Self { metadata, memory_bytes, flops, bytes, total_ns, tokens, overhead_ns, text } = *self;
        if let Some(outer) = outer {
            push(Record::of(RecordType::Nested, outer, 0));
        }
        if !text.is_empty() {
            let pieces = self.kept_text().chunks(PIECE).enumerate();
            pieces.for_each(|(number, piece)| push(Record::of_text(number * PIECE, piece)));
        }
        push(event);
        if let Some([first, second]) = metadata {
            push(event.note(RecordType::Metadata, first.cast_unsigned(), second.cast_unsigned()));
        }
        if let Some(bytes) = memory_bytes {
            push(event.note(RecordType::Memory, bytes.cast_unsigned(), 0));
        }
        if flops.is_some() || bytes.is_some() {
            // It needs no time, so its `child` says which of the two is missing.
            let child = u64::from(flops.is_none()) | u64::from(bytes.is_none()) << 1;
            push(Record { child, ..event.note(RecordType::Work, flops.unwrap_or(0), bytes.unwrap_or(0)) });
        }
        if let Some(total_ns) = total_ns {
            push(event.note(RecordType::GivenTotal, total_ns, 0));
        }
        if let Some(tokens) = tokens.filter(|_| event.tag.is_run()) {
            push(event.note(RecordType::Tokens, tokens, event.end.saturating_sub(event.start)));
        }
        if let Some(ns) = overhead_ns.filter(|_| event.tag.is(RecordType::Run)) {
            push(event.note(RecordType::HostsOverhead, ns, 0));
        }
    }
}
