//! Tokens: the numbers that stand for open spans.
//!
//! ```text
//!   63  62                                         14 13          0
//!   │ 0 │ sequence: counts the events of the lane    │ lane's number │
//! ```
//!
//! So a lane's tokens ascend, none is used twice, and any thread can tell whose a token is. The top
//! bit is only set for a span that was skipped.

/// A token for an open span, or 0 for "not recorded".
pub type Span = u64;

const LANE_BITS: u32 = 14;
/// One fewer than the bits allow, so that a token's low 32 bits are never all ones.
pub const MAX_LANES: u64 = (1 << LANE_BITS) - 1;

/// The token of a span that an unsampled run leaves out, inside the open span `around`.
#[inline(always)]
pub fn skipped_in(around: Span) -> Span {
    around | 1 << 63
}

#[inline(always)]
pub fn is_skipped(token: Span) -> bool {
    token.cast_signed() < 0
}

/// Whether a token could have a frame.
#[inline(always)]
pub fn is_recorded(token: Span) -> bool {
    token.cast_signed() > 0
}

/// The span around one that was skipped.
pub fn nearest_recorded(token: Span) -> Span {
    token & !skipped_in(0)
}

#[inline(always)]
pub fn token(sequence: u64, lane: u64) -> Span {
    sequence << LANE_BITS | lane
}

#[inline(always)]
pub fn after(token: Span) -> Span {
    token + (1 << LANE_BITS)
}

pub fn lane_of(token: Span) -> u64 {
    token % (1 << LANE_BITS)
}

/// The low bits of the sequence, which are enough to put nearby events in order.
#[inline(always)]
pub fn sequence_of(token: Span) -> u32 {
    (token >> LANE_BITS) as u32
}

/// Tells a span from the others that are open in its lane, in fewer bits. It is never 0.
#[inline(always)]
pub fn id_of(token: Span) -> u32 {
    sequence_of(token) << 1 | 1
}
