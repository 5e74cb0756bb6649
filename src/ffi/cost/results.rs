//! What an analysis says about an op.

use crate::ffi::args::Growable;
use crate::ffi::event::{
    OPMETER_GIVEN_BYTES, OPMETER_GIVEN_FLOPS, OPMETER_GIVEN_OPTIMAL_SECONDS, OPMETER_GIVEN_TRANSCENDENTALS,
};
use opmeter_cost::analytic::{Estimate, Gap, OpCost};
use opmeter_cost::heuristic::Source;
use opmeter_cost::schedule::Weight;
use opmeter_model::{Error, Result};

/// The cost comes from the library's own rules.
pub const OPMETER_COST_BUILT_IN: u32 = 1;
/// The cost comes from a function that the host registered.
pub const OPMETER_COST_FUNCTION: u32 = 2;
/// The op declared the cost itself.
pub const OPMETER_COST_DECLARED: u32 = 3;
/// The cost comes from the cost map.
pub const OPMETER_COST_MEASURED: u32 = 4;

/// An op's cost for scheduling: measured if the cost map has its key, or else heuristic.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_op_cost {
    /// `sizeof(opmeter_op_cost)`.
    pub struct_size: usize,
    /// In the cost map's unit if it was measured, and unitless otherwise. To compare ops, use
    /// `nanoseconds`.
    pub cost: u64,
    /// The heuristic cost, even where a measurement overrides it.
    pub heuristic: u64,
    /// The measured time, or else the heuristic cost times the nanoseconds that a unit of heuristic
    /// cost took over all the measured ops.
    pub nanoseconds: f64,
    /// The key that was looked up.
    pub key: i64,
    /// Where `cost` came from: an OPMETER_COST_ value.
    pub source: u32,
    /// Not 0 for every op as soon as one op is measured, and for none before.
    pub has_nanoseconds: u32,
    /// Not 0 if the op has a key.
    pub has_key: u32,
    /// Not 0 if `cost` counts a dimension of unknown extent as 1.
    pub is_lower_bound: u32,
}

// SAFETY: `repr(C)`, starts with its size, valid as zeros, and ends without padding.
unsafe impl Growable for opmeter_op_cost {}

impl From<&Weight> for opmeter_op_cost {
    fn from(weight: &Weight) -> Self {
        let (cost, source) = weight.cost();
        Self {
            struct_size: size_of::<Self>(),
            cost,
            heuristic: weight.heuristic.cost,
            nanoseconds: weight.nanoseconds.unwrap_or(0.0),
            key: weight.key.unwrap_or(0),
            source: source as u32,
            has_nanoseconds: weight.nanoseconds.is_some().into(),
            has_key: weight.key.is_some().into(),
            is_lower_bound: (weight.heuristic.is_lower_bound && weight.measured.is_none()).into(),
        }
    }
}

/// An op of unknown cost, such as a custom call, is left out.
pub const OPMETER_LOWER_BOUND_UNKNOWN_OP: u32 = 1;
/// A loop of unknown trip count is counted once.
pub const OPMETER_LOWER_BOUND_UNKNOWN_TRIP_COUNT: u32 = 2;
/// A tensor with an unknown dimension or element width is left out.
pub const OPMETER_LOWER_BOUND_UNKNOWN_SIZE: u32 = 4;
/// The arithmetic of an all-reduce over an unknown number of devices is left out.
pub const OPMETER_LOWER_BOUND_UNKNOWN_GROUP_SIZE: u32 = 8;

/// What one run of an op or a graph should take, with all that it calls. A figure is negative only
/// under OPMETER_CONVENTION_XLA.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct opmeter_estimate {
    /// `sizeof(opmeter_estimate)`.
    pub struct_size: usize,
    /// OPMETER_GIVEN_ bits for those of the next four figures that are known.
    pub given: u64,
    /// Arithmetic operations, with a multiply-add as two.
    pub flops: i64,
    /// Evaluations of exp, tanh and the like.
    pub transcendentals: i64,
    /// Bytes read and written.
    pub bytes: i64,
    /// The time that the slowest of those three takes at the analysis's rates.
    pub optimal_seconds: f64,
    /// How often a loop's body was counted.
    pub trip_count: u64,
    /// Not 0 for a loop whose trip count was found, under OPMETER_CONVENTION_EXACT.
    pub has_trip_count: u32,
    /// OPMETER_LOWER_BOUND_ bits that say why the figures are only a lower bound, or 0.
    pub lower_bound: u32,
    /// OPMETER_COST_FUNCTION or OPMETER_COST_BUILT_IN.
    pub source: u64,
}

// SAFETY: `repr(C)`, starts with its size, valid as zeros, and ends without padding.
unsafe impl Growable for opmeter_estimate {}

impl From<OpCost> for opmeter_estimate {
    fn from(OpCost { estimate, trip_count, is_custom, .. }: OpCost) -> Self {
        let bit = |is_known, bit| if is_known { bit } else { 0 };
        Self {
            struct_size: size_of::<Self>(),
            flops: estimate.flops.unwrap_or(0),
            transcendentals: estimate.transcendentals.unwrap_or(0),
            bytes: estimate.bytes.unwrap_or(0),
            optimal_seconds: estimate.seconds.unwrap_or(0.0),
            trip_count: trip_count.unwrap_or(0),
            given: bit(estimate.flops.is_some(), OPMETER_GIVEN_FLOPS)
                | bit(estimate.transcendentals.is_some(), OPMETER_GIVEN_TRANSCENDENTALS)
                | bit(estimate.bytes.is_some(), OPMETER_GIVEN_BYTES)
                | bit(estimate.seconds.is_some(), OPMETER_GIVEN_OPTIMAL_SECONDS),
            has_trip_count: trip_count.is_some().into(),
            lower_bound: estimate.gaps,
            source: if is_custom { OPMETER_COST_FUNCTION } else { OPMETER_COST_BUILT_IN }.into(),
        }
    }
}

impl opmeter_estimate {
    /// What a cost function filled in.
    pub(super) fn checked(&self) -> Result<Estimate> {
        let has = |bit| self.given & bit != 0;
        let estimate = Estimate {
            flops: has(OPMETER_GIVEN_FLOPS).then_some(self.flops),
            transcendentals: has(OPMETER_GIVEN_TRANSCENDENTALS).then_some(self.transcendentals),
            bytes: has(OPMETER_GIVEN_BYTES).then_some(self.bytes),
            seconds: has(OPMETER_GIVEN_OPTIMAL_SECONDS).then_some(self.optimal_seconds),
            gaps: Gap::each(self.lower_bound).map(|gap| gap as u32).sum(),
        };
        let counts = [estimate.flops, estimate.transcendentals, estimate.bytes];
        let is_time = estimate.seconds.is_none_or(|seconds| seconds.is_finite() && seconds >= 0.0);
        if !is_time || counts.into_iter().flatten().any(i64::is_negative) {
            return Err(Error::Callback("it gave a figure that is negative or not finite".into()));
        }
        Ok(estimate)
    }
}

const _: () = {
    assert!(
        OPMETER_COST_BUILT_IN == Source::BuiltIn as u32 && OPMETER_COST_FUNCTION == Source::Function as u32
    );
    assert!(
        OPMETER_COST_DECLARED == Source::Declared as u32 && OPMETER_COST_MEASURED == Source::Measured as u32
    );
    assert!(OPMETER_LOWER_BOUND_UNKNOWN_OP == Gap::Op as u32);
    assert!(OPMETER_LOWER_BOUND_UNKNOWN_TRIP_COUNT == Gap::TripCount as u32);
    assert!(OPMETER_LOWER_BOUND_UNKNOWN_SIZE == Gap::Size as u32);
    assert!(OPMETER_LOWER_BOUND_UNKNOWN_GROUP_SIZE == Gap::GroupSize as u32);
};
