//! The one type that says what an event is.

use borsh::{BorshDeserialize, BorshSerialize};
use opmeter_model::{Kind, Phase};

use super::{Terminated, Text};

/// What a host reports about how something ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Status {
    /// Who reports it, such as an interpreter or a delegate.
    pub source: u32,
    /// 0 is success.
    pub code: u32,
}

impl Status {
    /// The C ABI passes a status as one word, with the source in the high half.
    #[inline(always)]
    pub fn from_word(word: u64) -> Self {
        Self { source: (word >> 32) as u32, code: word as u32 }
    }

    pub fn to_word(self) -> u64 {
        u64::from(self.source) << 32 | u64::from(self.code)
    }

    pub fn is_failure(self) -> bool {
        self.code != 0
    }
}

/// What a key stands for, which decides what is counted for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum Role {
    /// A span, or a duration that the host timed.
    Span,
    /// A span whose path has its own site in it, although that earlier span has ended.
    SpanAfresh,
    /// A report of this status.
    Status(Status),
    /// A run in this phase. The key's name is the model's. If it has a variant, a NUL and the variant
    /// follow, and the key's index is where that NUL is.
    Run(Phase),
    /// Not an event: a delegate's partition that has no span, as the parent of its operators. The
    /// key's index counts the partitions of its graph.
    Partition,
    /// Not an event: a span of another thread, as the parent of a span on this one. The key's index is
    /// the number of the name of this one's device.
    Elsewhere,
}

impl Role {
    pub fn is_span(self) -> bool {
        matches!(self, Self::Span | Self::SpanAfresh)
    }
}

/// What tells one event from another that begins in the same place.
///
/// Only the form of the name changes on the way in: a [`Text`] from the host, plain bytes during a
/// search, a [`Terminated`] copy in a thread's cache, and a number in the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct SpanKey<Name, K = Kind> {
    pub name: Name,
    pub kind: K,
    pub(crate) role: Role,
    /// The op's index in its graph. Any negative number means "none".
    pub index: i64,
    pub graph: i64,
}

/// A key as a host gave it. Its kind is still a plain number: the fast path only compares it with a
/// kind that is known to be valid, and leaves the checking to the general path.
pub type GivenKey<'a> = SpanKey<Text<'a>, u32>;

impl<Name, K> SpanKey<Name, K> {
    #[inline(always)]
    pub fn new(name: Name, kind: K, index: i64, graph: i64) -> Self {
        Self { name, kind, role: Role::Span, index, graph }
    }

    /// For something that is not an op of a graph.
    pub(crate) fn unindexed(name: Name, kind: K) -> Self {
        Self::new(name, kind, -1, -1)
    }

    #[inline(always)]
    pub(crate) fn with_name<Other>(self, name: Other) -> SpanKey<Other, K> {
        SpanKey { name, kind: self.kind, role: self.role, index: self.index, graph: self.graph }
    }

    pub(crate) fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }
}

impl<Name> SpanKey<Name> {
    /// The key that an event is counted under, in which an absent index is always -1.
    pub(crate) fn normalized(self) -> Self {
        // A runtime event's two values are statuses, not indices.
        let is_indexed = self.kind != Kind::Runtime;
        let (index, graph) = if is_indexed { (self.index.max(-1), self.graph.max(-1)) } else { (-1, -1) };
        Self { index, graph, ..self }
    }
}

impl SpanKey<&[u8]> {
    pub(crate) fn elsewhere(device: u32) -> Self {
        Self::new(b"", Kind::Default, device.into(), -1).with_role(Role::Elsewhere)
    }
}

impl<'a> SpanKey<Terminated<'a>> {
    /// The model and the variant of a run that has one.
    #[inline(always)]
    pub(crate) fn model_and_variant(&self) -> Option<(Terminated<'a>, Terminated<'a>)> {
        self.name.split_at_nul(usize::try_from(self.index).ok().filter(|_| self.kind == Kind::Run)?)
    }
}

impl<'a> GivenKey<'a> {
    /// For a caller that has a valid kind.
    #[inline(always)]
    pub fn of(name: impl Into<Text<'a>>, kind: Kind, index: i64, graph: i64) -> Self {
        Self::new(name.into(), kind as u32, index, graph)
    }

    /// A begin takes a pass too, if it has no indices.
    pub(crate) fn as_pass(self) -> Option<SpanKey<Text<'a>>> {
        let is_pass = self.kind == Kind::Pass as u32 && self.index < 0 && self.graph < 0;
        is_pass.then(|| SpanKey::unindexed(self.name, Kind::Pass))
    }

    /// `None` if the kind is not one that the event calls take.
    pub(crate) fn checked(self) -> Option<SpanKey<Text<'a>>> {
        Some(SpanKey::new(self.name, event_kind(self.kind)?, self.index, self.graph))
    }
}

/// Passes and runs have calls of their own, so their kinds are not among these.
pub fn event_kind(bits: u32) -> Option<Kind> {
    Kind::from_bits(bits).filter(|&kind| kind < Kind::Pass)
}
