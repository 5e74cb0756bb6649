//! The custom calls whose cost the text of a module settles, under the exact convention.
//!
//! A call of a library costs what the op that it replaced did, so a program has the same FLOPs before and
//! after XLA hands its products to cuBLAS. What a library fuses onto a product, such as a bias, is left out,
//! as it is by XLA's analysis for GPUs. A call that lacks what its formula needs is of unknown cost.

use super::Estimate;
use super::agreement::{extents, require};
use super::site::{Figured, Site, Stop, bytes, dim, elements, last_dim};
use crate::formulas::{self, Axis, add, product};
use crate::hlo::{config, values};
use crate::shape::Shape;

/// They tell the compiler where or how to keep a value, and leave no code.
const ANNOTATIONS: &str = "Sharding SPMDFullToShardShape SPMDShardToFullShape InspectSharding LayoutConstraint \
    annotate_device_placement MoveToHost MoveToDevice PinToDevice PinToDeviceSram AllocateBuffer CreateBuffer Pin \
    Unpin ConcatBitcast AssumeGatherIndicesInBound shape_assertion";
const MOVEMENTS: &str = "PadToStatic SliceToDynamic X64Combine X64SplitHigh X64SplitLow __cudnn$convReorderFilter \
    __cudnn$convReorderFilterAndBias";
const UNKNOWN: Stop = Stop::Needs("a known target");

fn is_among(list: &str, target: &[u8]) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|name| name == target)
}

/// The only custom calls whose cost XLA's own analysis knows: it is 0.
pub fn is_call_marker(target: &[u8]) -> bool {
    is_among("__xla_internal_call_marker_before __xla_internal_call_marker_after", target)
}

impl Site<'_> {
    pub fn custom_call(&self) -> Figured<Estimate> {
        let target = self.op.target().unwrap_or_default();
        let config = self.op.attributes.get("backend_config").unwrap_or_default();
        let is_annotation = is_among(ANNOTATIONS, target) || target.starts_with(b"xla.sdy.");
        if (is_annotation || is_call_marker(target)) && self.op.calls.is_empty() {
            return Ok(Estimate::ZERO);
        }
        let (work, bytes) = match declared(config) {
            Some([flops, transcendentals, bytes]) => (self.counts(flops, transcendentals)?, bytes),
            None => (self.library_work(target, config)?, 0),
        };
        let bytes = if bytes > 0 { bytes } else { self.library_traffic()? };
        Ok(Estimate { bytes: Some(self.convention.store(bytes.into())?), ..work })
    }

    fn library_work(&self, target: &[u8], config: &[u8]) -> Figured<Estimate> {
        let like = |opcode| Site { opcode, ..*self }.work();
        let (result, operand) = (self.first_result()?, |index| self.operand(index));
        let flops = match target {
            b"TopK" | b"__gpu$TopK" => return like("topk"),
            b"__cub$DeviceRadixSort" => return like("sort"),
            b"__cublas$triangularSolve" => return like("triangular-solve"),
            b"__cusolver$cholesky" => return like("cholesky"),
            _ if target.starts_with(b"__cudnn$fmha") => return self.attention(target, config),
            b"__cublas$gemm" | b"__cublas$lt$groupedMatmul" => self.gemm(config)?,
            _ if target.starts_with(b"__cublas$lt$matmul") => self.gemm(config)?,
            b"__onednn$matmul" | b"__op$block_scaled_dot" | b"__cudnn$blockScaledDot" => {
                let from_end = if config::word(config, "transpose_a") == Some(b"true") { 2 } else { 1 };
                let contracted = extents(operand(0)?)?.len() as i64 - from_end;
                formulas::matmul(elements(result)?, dim(operand(0)?, contracted, "backend_config")?)?
            }
            b"__cudnn$convForward" | b"__cudnn$convForwardGraph" | b"__cudnn$convBiasActivationForward" => {
                self.cudnn_convolution([operand(0)?, operand(1)?, result])?
            }
            b"__cudnn$convBackwardInput" => self.cudnn_convolution([result, operand(1)?, operand(0)?])?,
            b"__cudnn$convBackwardFilter" => self.cudnn_convolution([operand(0)?, result, operand(1)?])?,
            b"__onednn$convolution" => {
                onednn_convolution([operand(0)?, operand(1)?, result], config).ok_or(UNKNOWN)?
            }
            _ if is_among(MOVEMENTS, target) => 0,
            _ => return Err(UNKNOWN),
        };
        self.counts(flops, 0)
    }

    /// A library's last result is its scratch memory, as a row of bytes. It is sized for the worst case.
    fn library_traffic(&self) -> Figured {
        let is_scratch = |shape: &Shape| {
            let is_bytes =
                shape.as_array().is_some_and(|array| matches!(array.element.as_bytes(), b"s8" | b"u8"));
            is_bytes && extents(shape).is_ok_and(|dims| dims.len() == 1)
        };
        let scratch = match self.result.members() {
            [_, .., last] if is_scratch(last) => bytes(last)?,
            _ => 0,
        };
        Ok(self.plain_traffic()? - scratch)
    }

    fn gemm(&self, config: &[u8]) -> Figured {
        const KEY: &str = "backend_config";
        let (left, result) = (self.operand(0)?, self.first_result()?);
        config::member(config, "dot_dimension_numbers").ok_or(UNKNOWN)?;
        let ragged = config::numbers(config, "lhs_ragged_dimensions").ok_or(UNKNOWN)?;
        let (mut outputs, mut summed) = (elements(result)?, 1);
        for index in config::numbers(config, "lhs_contracting_dimensions").ok_or(UNKNOWN)? {
            summed = product(&[summed, dim(left, index as i64, KEY)?])?;
            // The groups, which lead the result, share this dimension out.
            if ragged.first() == Some(&index) {
                outputs /= dim(result, 0, KEY)?.max(1);
            }
        }
        require(summed == 0 || outputs.is_multiple_of(elements(left)? / summed), KEY)?;
        Ok(formulas::matmul(outputs, summed)?)
    }

    /// The window and the labels are always those of the forward convolution, whose input, kernel and
    /// output are `shapes`. Either gradient takes the same products.
    fn cudnn_convolution(&self, shapes: [&Shape; 3]) -> Figured {
        const KEY: &str = "dim_labels";
        let labels = self.op.attributes.get(KEY).and_then(values::dim_labels).ok_or(UNKNOWN)?;
        let of = |which: usize, label: u8| {
            require(extents(shapes[which])?.len() == labels[which].len(), KEY)?;
            dim(
                shapes[which],
                labels[which].iter().position(|&other| other == label).ok_or(UNKNOWN)? as i64,
                KEY,
            )
        };
        let mut axes = Vec::new();
        for (label, window) in (b'0'..=b'9').zip(self.window()?) {
            axes.push(window.axis(of(0, label)?, of(1, label)?, of(2, label)?));
        }
        require(axes.len() == labels[0].iter().filter(|label| label.is_ascii_digit()).count(), KEY)?;
        convolution(of(2, b'b')?, shapes[1], &axes)
    }

    /// Two products forward. Backward there are five, since the scores are worked out again. Each score
    /// that the mask lets through takes an exponential.
    fn attention(&self, target: &[u8], config: &[u8]) -> Figured<Estimate> {
        let scores = config::member(config, "intermediate_tensor_shape");
        let scores = scores.and_then(|shape| config::numbers(shape, "dimensions"));
        let Some(&[batch, heads, queries, keys]) = scores.as_deref() else { return Err(UNKNOWN) };
        // With padding, pages or packed sequences, the work depends on values.
        let is_plain = config::number(config, "sliding_window_length") == Some(0)
            && config::number(config, "max_seg_per_batch") <= Some(1)
            && config::word(config, "is_paged_attention") != Some(b"true");
        let is_causal = match config::word(config, "mask_type") {
            None | Some(b"NO_MASK") if is_plain => config::word(config, "is_causal_mask") == Some(b"true"),
            Some(b"CAUSAL") if is_plain => true,
            _ => return Err(UNKNOWN),
        };
        let mut pairs = product(&[queries, keys])?;
        if is_causal {
            let side = queries.min(keys);
            pairs = add(product(&[side, add(side, 1)?])? / 2, (queries - side) * keys)?;
        }
        let scores = product(&[batch, heads, pairs])?;
        let (query_width, value_width) = (last_dim(self.operand(0)?)?, last_dim(self.operand(2)?)?);
        require(
            product(&[batch, heads, queries, query_width])? == elements(self.operand(0)?)?,
            "backend_config",
        )?;
        let [by_query, by_value] = if values::after(target, "Backward").is_some() { [3, 2] } else { [1, 1] };
        let summed = add(product(&[by_query, query_width])?, product(&[by_value, value_width])?)?;
        self.counts(formulas::matmul(scores, summed)?, scores)
    }
}

/// The FLOPs, transcendentals and bytes that a kernel's author gave. All zeros say nothing.
fn declared(config: &[u8]) -> Option<[u64; 3]> {
    let estimate = config::record(config, "cost_estimate")?;
    let figure = |key| config::number(estimate, key);
    Some([figure("flops")?, figure("transcendentals")?, figure("bytes_accessed")?])
        .filter(|&all| all != [0; 3])
}

/// Each place in the kernel has one weight for each pair of features, however they are grouped or packed
/// into vectors.
fn convolution(batch: u64, kernel: &Shape, axes: &[Axis]) -> Figured {
    let pairs = axes.iter().fold(elements(kernel)?, |weights, axis| weights / axis.kernel.max(1));
    Ok(formulas::convolution(batch, pairs, 1, axes, formulas::Padding::Free)?)
}

fn onednn_convolution(shapes: [&Shape; 3], config: &[u8]) -> Option<u64> {
    let [input, kernel, output, window] =
        ["input", "kernel", "output", "window"].map(|key| config::record(config, key));
    let (layouts, rank) = ([input?, kernel?, output?], extents(shapes[1]).ok()?.len() as u64);
    // Some versions add 1 to every member of a list. The numbers of all dimensions have a known sum.
    let mut numbers =
        config::numbers(layouts[0], "spatial_dims").filter(|dims| dims.len() as u64 + 2 == rank)?;
    numbers.extend([config::number(layouts[0], "batch_dim")?, config::number(layouts[0], "feature_dim")?]);
    let added = u64::from(numbers.into_iter().fold(0, u64::saturating_add) != rank * (rank - 1) / 2);
    let mut axes = Vec::new();
    for axis in 0..rank as usize - 2 {
        let listed = |record: &[u8], key| config::numbers(record, key)?.get(axis)?.checked_sub(added);
        let of = |which: usize| dim(shapes[which], listed(layouts[which], "spatial_dims")? as i64, "").ok();
        axes.push(Axis {
            stride: listed(window?, "strides")?,
            padding_low: listed(window?, "pad_left")?.try_into().ok()?,
            kernel_dilation: listed(window?, "window_dilations")?,
            ..Axis::plain(of(0)?, of(1)?, of(2)?)
        });
    }
    let batch = dim(shapes[2], config::number(layouts[2], "batch_dim")? as i64, "").ok()?;
    convolution(batch, shapes[1], &axes).ok()
}

#[cfg(test)]
mod tests;
