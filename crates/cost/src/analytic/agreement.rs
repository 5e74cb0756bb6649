//! Checks that the attributes which a formula uses agree with the op's shapes.
//!
//! HLO leaves an empty list or a default out of its text, so an attribute that is absent may be right.
//! The shapes tell: an outer product and a matrix product whose contracting dimensions were forgotten
//! differ only in the size of their results. An attribute that no formula uses is not asked for.

use super::site::{Figured, Site, Stop, dim, elements, last_dim};
use crate::formulas::product;
use crate::hlo::values::WindowDim;
use crate::shape::{self, Shape};

pub fn require(holds: bool, key: &'static str) -> Figured<()> {
    if holds { Ok(()) } else { Err(Stop::Attribute(key)) }
}

/// An extent is `None` if it is unknown.
pub fn extents(shape: &Shape) -> Figured<Vec<Option<u64>>> {
    let dims = shape.as_array().ok_or(Stop::Needs("an array, not a tuple"))?.dims.as_ref();
    Ok(dims.ok_or(Stop::UnknownSize)?.iter().copied().map(shape::extent).collect())
}

/// How many places a window has along one dimension. `None` if that is past all reason.
pub fn window_places(input: u64, size: u64, window: &WindowDim) -> Option<u64> {
    let dilated = |extent: u64, by: u64| Some(((i128::from(extent) - 1).checked_mul(by.into())? + 1).max(0));
    let padded = dilated(input, window.input_dilation)? + window.padding.map(i128::from).iter().sum::<i128>();
    match padded - dilated(size, window.kernel_dilation)? {
        ..0 => Some(0),
        room => u64::try_from(room / i128::from(window.stride) + 1).ok(),
    }
}

impl Site<'_> {
    /// The product of the extents of the dimensions that the attribute `key` lists.
    pub fn listed_elements(&self, shape: &Shape, key: &'static str) -> Figured {
        let (list, mut factors) = (self.list(key)?, Vec::new());
        for (position, &index) in list.iter().enumerate() {
            require(!list[..position].contains(&index), key)?;
            factors.push(dim(shape, index, key)?);
        }
        Ok(product(&factors)?)
    }

    /// A sparse operand is stored smaller than the matrix that it stands for.
    pub fn is_sparse(&self) -> bool {
        self.op.attributes.0.iter().any(|(key, _)| key.as_bytes().starts_with(b"sparsity"))
    }

    /// Checks that each output of a dot is a sum of `contracted` products.
    pub fn check_dot(&self, contracted: u64) -> Figured<()> {
        const KEY: &str = "lhs_contracting_dims";
        let (left, right) = (self.operand(0)?, self.operand(1)?);
        let is_outer = self.list(KEY)?.is_empty();
        // Versions of XLA differ in whether the second operand is the right matrix or the left one's scale.
        if self.opcode == "scaled-dot" {
            return require(!is_outer, KEY);
        }
        let batch_rank = self.list("lhs_batch_dims")?.len();
        let check_ranks = |dropped: usize| {
            let rank = |shape| Figured::Ok(extents(shape)?.len());
            require(!is_outer || rank(left)? + rank(right)? == rank(self.result)? + dropped, KEY)
        };
        if self.opcode == "ragged-dot" {
            check_ranks(batch_rank + self.list("rhs_group_dims")?.len())?;
            return require(!self.is_exact() || !self.list("lhs_ragged_dims")?.is_empty(), "lhs_ragged_dims");
        }
        let [Some(left_count), Some(right_count), Some(outputs)] =
            [left, right, self.result].map(Shape::elements)
        else {
            return check_ranks(batch_rank);
        };
        if contracted == 0 || outputs == 0 || self.is_sparse() {
            return Ok(());
        }
        if !self.list("rhs_contracting_dims")?.is_empty() {
            require(self.listed_elements(right, "rhs_contracting_dims")? == contracted, KEY)?;
        }
        // The result has the other dimensions of both operands, with those of the batch only once.
        let [left_rest, right_rest] = [left_count, right_count].map(|count| u128::from(count / contracted));
        let batch = match is_outer || batch_rank > 0 {
            true => self.listed_elements(left, "lhs_batch_dims")?.into(),
            false => left_rest * right_rest / u128::from(outputs),
        };
        let is_whole =
            right_count % contracted == 0 && batch > 0 && left_rest % batch + right_rest % batch == 0;
        require(is_whole && left_rest / batch * right_rest == u128::from(outputs), KEY)
    }

    /// The window of a pooling that takes the first operand to `pooled`. A host may give only the
    /// dimensions that it pools over, so there have to be as many as change their extent.
    pub fn pooling_window(&self, pooled: &Shape) -> Figured<Vec<WindowDim>> {
        let window = self.window()?;
        require(window.iter().all(|dim| dim.size > 0), "window")?;
        let input = extents(self.operand(0)?);
        if window.is_empty() {
            require(input?.is_empty(), "window")?;
        } else if let (Ok(input), Ok(output)) = (input, extents(pooled)) {
            let changed = input.iter().zip(&output).filter(|(from, to)| from.is_some() && from != to);
            require((changed.count()..=input.len()).contains(&window.len()), "window")?;
        }
        Ok(window)
    }

    /// The elements that go into a reduction, and those that come out.
    pub fn reduced_elements(&self) -> Figured<[u64; 2]> {
        let (inputs, outputs) = (elements(self.operand(0)?)?, elements(self.first_result()?)?);
        match inputs.is_multiple_of(outputs) {
            true => Ok([inputs, outputs]),
            false => Err(Stop::Needs("a result that is a reduction of its operand")),
        }
    }

    /// The lengths of a transform, which are the last dimensions of its real side, or of both sides.
    pub fn fft_lengths(&self, input: &Shape) -> Figured<Vec<i64>> {
        let lengths = self.list("fft_length")?;
        let wanted: Vec<_> = lengths.iter().map(|&length| Some(length.cast_unsigned())).collect();
        let fits = elements(input)? == 0
            || extents(input)?.ends_with(&wanted)
            || extents(self.first_result()?)?.ends_with(&wanted);
        require(fits && !lengths.is_empty(), "fft_length")?;
        Ok(lengths)
    }

    /// The extent of the first operand along `dimensions`, or else along its last dimension, which is
    /// the default of StableHLO's sort.
    pub fn along_dimension(&self) -> Figured {
        match self.list("dimensions")?.first() {
            Some(&index) => dim(self.operand(0)?, index, "dimensions"),
            None => last_dim(self.operand(0)?),
        }
    }
}
