//! PyTorch's matrix products, convolutions and attention.
//!
//! Its ops nest, and several levels of one call can have a formula. The caller counts only the innermost.

use crate::formulas::{self, product};

/// An op's arguments, by position. Each method gives `None` for an argument of another kind.
pub trait Arguments {
    fn dims(&self, position: usize) -> Option<&[u64]>;
    /// An item of a list of integers or booleans. A list of one stands for any number of the same.
    fn item(&self, position: usize, item: usize) -> Option<i64>;
    fn flag(&self, position: usize) -> Option<bool>;
}

/// These take the same time whatever their shapes, and are two in three of a model's events.
pub fn is_bookkeeping(op: &[u8]) -> bool {
    const OPS: &str = "_reshape_alias _unsafe_view alias as_strided as_strided_ detach empty empty_like \
        empty_strided expand narrow permute resize_ resolve_conj resolve_neg select slice squeeze t transpose \
        unsqueeze view";
    op.strip_prefix(b"aten::").is_some_and(|op| OPS.split(' ').any(|known| known.as_bytes() == op))
}

/// The fields are positions of arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    /// The right operand comes next. Either may be a vector, and both may be batched alike.
    Product {
        left: usize,
    },
    /// An input, and a weight with a row for each output.
    Linear,
    Convolution {
        stride: usize,
        padding: usize,
        dilation: Option<usize>,
        transposed: Option<usize>,
    },
    ConvolutionBackward,
    /// A query, a key and a value.
    Attention,
    AttentionBackward,
}

impl Formula {
    pub fn of(op: &[u8]) -> Option<Self> {
        let convolution = |stride, padding, dilation, transposed| Self::Convolution {
            stride,
            padding,
            dilation,
            transposed,
        };
        Some(match op.strip_prefix(b"aten::")? {
            b"mm" | b"bmm" | b"mv" | b"dot" | b"vdot" | b"_int_mm" => Self::Product { left: 0 },
            b"addmm" | b"addmm_" | b"_addmm_activation" | b"addmv" | b"addmv_" => Self::Product { left: 1 },
            b"baddbmm" | b"baddbmm_" | b"addbmm" | b"addbmm_" => Self::Product { left: 1 },
            b"linear" | b"mkldnn_linear" => Self::Linear,
            b"convolution" | b"_convolution" => convolution(3, 4, Some(5), Some(6)),
            b"mkldnn_convolution" => convolution(4, 3, Some(5), None),
            b"_slow_conv2d_forward" | b"slow_conv3d_forward" => convolution(4, 5, None, None),
            b"convolution_backward" => Self::ConvolutionBackward,
            b"scaled_dot_product_attention" | b"_scaled_dot_product_flash_attention_for_cpu" => {
                Self::Attention
            }
            b"_scaled_dot_product_flash_attention_for_cpu_backward" => Self::AttentionBackward,
            _ => return None,
        })
    }

    pub fn flops(self, arguments: &impl Arguments) -> Option<u64> {
        let elements = |position| product(arguments.dims(position)?).ok();
        // The weights that meet one element of a convolution's output or, if it is transposed, of its input.
        let taps = |position| product(arguments.dims(position)?.get(1..)?).ok();
        match self {
            Self::Product { left } => {
                let columns = match arguments.dims(left + 1)? {
                    [_] => 1,
                    right => *right.last()?,
                };
                formulas::matmul(elements(left)?, columns).ok()
            }
            Self::Linear => match arguments.dims(1)? {
                &[outputs, _] => formulas::matmul(elements(0)?, outputs).ok(),
                _ => None,
            },
            Self::Convolution { stride, padding, dilation, transposed } => {
                if transposed.map_or(Some(false), |position| arguments.flag(position))? {
                    return formulas::matmul(elements(0)?, taps(1)?).ok();
                }
                let (input, weight) = (arguments.dims(0)?, arguments.dims(1)?);
                let ([batch, _, input @ ..], [features, _, kernel @ ..]) = (input, weight) else {
                    return None;
                };
                let mut outputs = (input.len() == kernel.len()).then(|| batch.checked_mul(*features))??;
                for (axis, (&input, &kernel)) in input.iter().zip(kernel).enumerate() {
                    let setting = |position| u64::try_from(arguments.item(position, axis)?).ok();
                    let reach = dilation.map_or(Some(1), setting)?.checked_mul(kernel.checked_sub(1)?)?;
                    let padded = input.checked_add(setting(padding)?.checked_mul(2)?)?;
                    let steps = padded.checked_sub(reach)?.checked_sub(1)?.checked_div(setting(stride)?)?;
                    outputs = outputs.checked_mul(steps + 1)?;
                }
                formulas::matmul(outputs, taps(1)?).ok()
            }
            Self::ConvolutionBackward => {
                // The input's gradient and the weight's each take as much as the convolution did.
                let gradients =
                    u64::from(arguments.item(10, 0)? != 0) + u64::from(arguments.item(10, 1)? != 0);
                let positions = elements(usize::from(arguments.flag(7)?))?;
                formulas::matmul(positions, taps(2)?).ok()?.checked_mul(gradients)
            }
            Self::Attention => attention(arguments, 0, [1, 1]),
            // It works the scores out again, and then the gradients of all four operands.
            Self::AttentionBackward => attention(arguments, 1, [3, 2]),
        }
    }
}

/// `products` says how many are as large as that of queries and keys, and how many as that of scores and values.
fn attention(arguments: &impl Arguments, query: usize, products: [u64; 2]) -> Option<u64> {
    let (key_width, queries) = arguments.dims(query)?.split_last()?;
    let [.., keys, value_width] = arguments.dims(query + 2)? else { return None };
    let width =
        formulas::add(key_width.checked_mul(products[0])?, value_width.checked_mul(products[1])?).ok()?;
    formulas::matmul(product(queries).ok()?.checked_mul(*keys)?, width).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    enum Given {
        Dims(&'static [u64]),
        List(&'static [i64]),
        Flag(bool),
        Absent,
    }
    use Given::*;

    impl Arguments for &[Given] {
        fn dims(&self, position: usize) -> Option<&[u64]> {
            if let Dims(dims) = self.get(position)? { Some(dims) } else { None }
        }
        fn item(&self, position: usize, item: usize) -> Option<i64> {
            if let List(list) = self.get(position)? { list.get(item).copied() } else { None }
        }
        fn flag(&self, position: usize) -> Option<bool> {
            if let Flag(flag) = self.get(position)? { Some(*flag) } else { None }
        }
    }

    fn flops(op: &str, arguments: &[Given]) -> Option<u64> {
        Formula::of(op.as_bytes())?.flops(&arguments)
    }

    #[test]
    fn products_count_each_multiply_add_twice() {
        assert_eq!(flops("aten::addmm", &[Dims(&[7]), Dims(&[3, 5]), Dims(&[5, 7])]), Some(2 * 3 * 5 * 7));
        assert_eq!(flops("aten::bmm", &[Dims(&[2, 3, 5]), Dims(&[2, 5, 7])]), Some(2 * 2 * 3 * 5 * 7));
        assert_eq!(flops("aten::mv", &[Dims(&[3, 5]), Dims(&[5])]), Some(2 * 3 * 5));
        assert_eq!(flops("aten::mm", &[Dims(&[3, 5]), Absent]), None);
        assert_eq!(flops("aten::add", &[Dims(&[3]), Dims(&[3])]), None);
    }

    #[test]
    fn a_convolution_follows_its_settings_and_refuses_impossible_ones() {
        let with = |stride: &'static [i64]| {
            let (input, weight) = (Dims(&[2, 6, 11, 9]), Dims(&[4, 3, 3, 2]));
            flops(
                "aten::convolution",
                &[input, weight, Absent, List(stride), List(&[1, 0]), List(&[1, 2]), Flag(false)],
            )
        };
        assert_eq!(with(&[2, 1]), Some(2 * (2 * 4 * 6 * 7) * (3 * 3 * 2)));
        assert_eq!(with(&[0, 1]), None);
    }
}
