//! The flops and transcendentals of an op.

use super::agreement::{extents, require, window_places};
use super::opcodes::Class;
use super::site::{Figured, Site, Stop, dim, elements, last_dim, scatter_update};
use super::{Estimate, Gap};
use crate::formulas::{self, Padding, product};
use crate::hlo::values::{self, WindowDim};

fn log2_ceiling(count: u64) -> u64 {
    u64::from(u64::BITS - count.saturating_sub(1).leading_zeros())
}

fn window_elements(window: &[WindowDim]) -> Figured {
    Ok(product(&window.iter().map(|dim| dim.size).collect::<Vec<_>>())?)
}

impl Site<'_> {
    pub fn work(&self) -> Figured<Estimate> {
        let outputs = || elements(self.some_result()?);
        let inputs = || elements(self.operand(0)?);
        let exact = self.is_exact();
        match self.opcode {
            _ if self.class == Class::Arithmetic => self.counts(formulas::elementwise(outputs()?, 1)?, 0),
            _ if self.class == Class::Transcendental => self.counts(0, outputs()?),
            "rng" | "rng-bit-generator" => self.counts(0, outputs()?),
            "dot" | "scaled-dot" | "ragged-dot" => self.counts(self.dot()?, 0),
            "convolution" => self.counts(self.convolution()?, 0),
            "fft" => self.counts(self.fft()?, 0),
            "sort" => self.counts(self.sort()?, 0),
            "cholesky" => self.counts(product(&[last_dim(self.operand(0)?)?, inputs()?])? / 3, 0),
            "triangular-solve" => {
                self.counts(formulas::matmul(elements(self.operand(1)?)?, last_dim(self.operand(0)?)?)?, 0)
            }
            "fusion" => self.applied(0, 1),
            "map" => self.applied(0, outputs()?.into()),
            "scatter" => self.applied(0, elements(scatter_update(self.op, 0)?)?.into()),
            "reduce" => match self.reduced_elements()? {
                [inputs, outputs] if exact => self.applied(0, formulas::reduce(inputs, outputs).into()),
                [inputs, outputs] => self.applied(0, i128::from(inputs) - i128::from(outputs)),
            },
            "reduce-window" => self.applied(0, self.window_reductions()?.into()),
            "select-and-scatter" => {
                let sources = elements(self.operand(1)?)?;
                let window = self.pooling_window(self.operand(1)?)?;
                let selects =
                    self.applied(0, formulas::window(sources, window_elements(&window)?)?.into())?;
                Ok(selects.plus(1, &self.applied(1, sources.into())?, self.convention)?)
            }
            "scan" if exact => self.applied(0, self.along_dimension()?.into()),
            "scan" => self.applied(0, elements(self.operand(1)?)?.into()),
            "all-reduce" | "all-reduce-start" | "collective-reduce" if exact => match self.devices() {
                Some(devices) => self.applied(0, product(&[outputs()?, devices.saturating_sub(1)])?.into()),
                None => Ok(Estimate::ZERO.with_gap(Gap::GroupSize)),
            },
            "all-reduce" | "all-reduce-start" => self.counts(outputs()?, 0),
            _ if !exact => Ok(Estimate::ZERO),

            "reduce-scatter" => {
                self.operand(0)?;
                let mut operands = self.op.operands.iter().map(|operand| elements(&operand.shape));
                let inputs = operands.try_fold(0, |sum, count| Figured::Ok(formulas::add(sum, count?)?))?;
                self.applied(0, formulas::reduce(inputs, outputs()?).into())
            }
            // Each element passes through a heap of k.
            "topk" => {
                self.counts(product(&[inputs()?, log2_ceiling(last_dim(self.first_result()?)?).max(1)])?, 0)
            }
            "batch-norm-inference" => self.batch_norm(3),
            "batch-norm-training" => self.batch_norm(7),
            "batch-norm-grad" => self.batch_norm(9),
            _ => Ok(Estimate::ZERO),
        }
    }

    pub fn counts(&self, flops: u64, transcendentals: u64) -> Figured<Estimate> {
        let store = |count: u64| self.convention.store(count.into()).map(Some);
        Ok(Estimate { flops: store(flops)?, transcendentals: store(transcendentals)?, ..Estimate::ZERO })
    }

    /// The work, but not the bytes, of so many runs of a called graph.
    fn applied(&self, callee: usize, times: i128) -> Figured<Estimate> {
        if self.module.graphs[self.callee_index(callee)?].ops.is_empty() {
            return Err(Stop::Needs("a computation with ops"));
        }
        let once = Estimate { bytes: Some(0), seconds: None, ..*self.callee(callee)? };
        Ok(Estimate::ZERO.plus(times, &once, self.convention)?)
    }

    fn dot(&self) -> Figured {
        const KEY: &str = "lhs_contracting_dims";
        let (contracted, summed) = (self.list(KEY)?, self.listed_elements(self.operand(0)?, KEY)?);
        let mut outputs = elements(self.some_result()?)?;
        self.check_dot(summed)?;
        // Where a contracted dimension is ragged, the result leads with the groups that share it out.
        // XLA divides by that dimension in the other case instead.
        let is_shared_out = match self.is_exact() {
            true => self.list("lhs_ragged_dims")?.iter().any(|ragged| contracted.contains(ragged)),
            false => !self.list("rhs_group_dims")?.is_empty(),
        };
        if is_shared_out {
            outputs /= dim(self.result, 0, "lhs_ragged_dims")?.max(1);
        }
        Ok(formulas::matmul(outputs, summed)?)
    }

    fn convolution(&self) -> Figured {
        const KEY: &str = "dim_labels";
        let labels = self.op.attributes.get(KEY).and_then(values::dim_labels).ok_or(Stop::Attribute(KEY))?;
        let shapes = [self.operand(0)?, self.operand(1)?, self.some_result()?];
        for (shape, labels) in shapes.into_iter().zip(labels) {
            require(extents(shape)?.len() == labels.len(), KEY)?;
        }
        let [input, kernel, output] = [0, 1, 2].map(|which| {
            move |label: u8| {
                let index = labels[which].iter().position(|&other| other == label);
                dim(shapes[which], index.ok_or(Stop::Attribute(KEY))? as i64, KEY)
            }
        });
        let groups = |key| match self.op.attributes.get(key).map_or(Ok(1), |_| self.number(key))? {
            0 => Err(Stop::Attribute(key)),
            count => Ok(count),
        };
        let window = self.window()?;
        if window.len() != labels[0].iter().filter(|label| label.is_ascii_digit()).count() {
            return Err(Stop::Attribute("window"));
        }
        let mut axes = Vec::new();
        for (label, dim) in (b'0'..=b'9').zip(window) {
            // A stride or a padding that was left out shows in the size of the result.
            require(window_places(input(label)?, kernel(label)?, &dim) == Some(output(label)?), "window")?;
            axes.push(dim.axis(input(label)?, kernel(label)?, output(label)?));
        }
        let batch = input(b'b')? / groups("batch_group_count")?;
        let features = input(b'f')? / groups("feature_group_count")?;
        // The formula does not use these two extents, so they need not be known.
        let agrees = |extent: Figured, expected| match extent {
            Err(Stop::UnknownSize) => Ok(true),
            extent => extent.map(|extent| extent == expected),
        };
        require(agrees(output(b'b'), batch)?, "batch_group_count")?;
        require(agrees(kernel(b'i'), features)? || self.is_sparse(), "feature_group_count")?;
        Ok(formulas::convolution(batch, features, output(b'f')?, &axes, Padding::Free)?)
    }

    fn fft(&self) -> Figured {
        let input = self.operand(0)?.members().first().ok_or(Stop::Needs("more operands"))?;
        let lengths = self.fft_lengths(input)?;
        let stages: Vec<u64> =
            lengths.iter().map(|length| length.checked_ilog2().unwrap_or(0).into()).collect();
        let stages = if self.is_exact() { stages.iter().sum() } else { product(&stages)? };
        Ok(product(&[8, elements(input)?, stages])?)
    }

    fn sort(&self) -> Figured {
        let count = elements(self.operand(0)?)?;
        let run = if self.is_exact() { self.along_dimension()? } else { count };
        Ok(product(&[count, log2_ceiling(run)])?)
    }

    fn window_reductions(&self) -> Figured {
        let window = self.pooling_window(self.first_result()?)?;
        let outputs = elements(self.first_result()?)?;
        let mut wide = (0..).zip(&window).filter(|(_, dim)| dim.size != 1);
        let padded = window.iter().filter(|dim| dim.padding != [0, 0]).count();
        if let (Some((index, wide)), None, 1, Some(_)) =
            (wide.next(), wide.next(), padded, self.result.as_array())
        {
            // Every window covers the whole dimension: one reduction a row, then a broadcast.
            let extent = dim(self.result, index, "window")?;
            if extent > 1 && wide.size == 2 * extent - 1 && wide.padding == [extent as i64 - 1; 2] {
                let rows = outputs / extent;
                return Ok(if self.is_exact() { rows * (extent - 1) } else { rows + extent - 1 });
            }
        }
        Ok(formulas::window(outputs, window_elements(&window)?)?)
    }

    /// How many devices take part in a collective. No groups means all of them.
    fn devices(&self) -> Option<u64> {
        let (op, module) = (&self.op.attributes, &self.module.attributes);
        let (replicas, partitions) = (module.number("replica_count"), module.number("num_partitions"));
        // With a channel, a group of replicas takes in all their partitions.
        let partitions = partitions.filter(|_| op.get("channel_id").is_some());
        match op.get("replica_groups").filter(|&groups| groups != b"{}") {
            None if replicas.or(partitions).is_none() => None,
            None => replicas.unwrap_or(1).checked_mul(partitions.unwrap_or(1)),
            Some(groups) => {
                let are_devices = op.get("use_global_device_ids") == Some(b"true");
                let each = partitions.filter(|_| !are_devices).unwrap_or(1);
                values::group_size(groups, op.get("device_ids"))?.checked_mul(each)
            }
        }
    }

    /// Each feature takes one reciprocal square root.
    fn batch_norm(&self, flops_per_element: u64) -> Figured<Estimate> {
        let flops = formulas::elementwise(elements(self.operand(0)?)?, flops_per_element)?;
        self.counts(flops, elements(self.operand(1)?)?)
    }
}
