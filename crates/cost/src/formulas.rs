//! The arithmetic that every cost model shares, in exact integers. A figure that does not fit in
//! 64 bits is an [`Overflow`], never a wrapped number. A multiply-add is two flops.

use opmeter_model::Error;

/// A count that does not fit in 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflow;

impl From<Overflow> for Error {
    fn from(_: Overflow) -> Self {
        Self::Limit("a size or count overflows 64 bits".into())
    }
}

pub type Count = Result<u64, Overflow>;

pub fn add(left: u64, right: u64) -> Count {
    left.checked_add(right).ok_or(Overflow)
}

/// The product; for dimensions, the element count. A zero wins over an overflow before it.
pub fn product(factors: &[u64]) -> Count {
    if factors.contains(&0) {
        return Ok(0);
    }
    factors.iter().try_fold(1u64, |product, &factor| product.checked_mul(factor)).ok_or(Overflow)
}

/// The bytes that `elements` of `bits` each take when packed.
pub fn byte_size(elements: u64, bits: u32) -> Count {
    u64::try_from((u128::from(elements) * u128::from(bits)).div_ceil(8)).map_err(|_| Overflow)
}

/// The bits that an unpacked element takes, by XLA's name for its type: a whole byte for `pred` and
/// the sub-byte types. `None` for a type with no fixed size, such as `string`.
pub fn element_bits(element: &[u8]) -> Option<u32> {
    let width = match element {
        b"token" => return Some(0),
        b"pred" => return Some(8),
        b"opaque" => return Some(64),
        [b'b', b'f', width @ ..] | [b's' | b'u' | b'f' | b'c', width @ ..] => width,
        _ => return None,
    };
    // Small floats go on to name their exponent, as in `f8e4m3fn`.
    match width.split(|&byte| byte == b'e').next()? {
        b"1" | b"2" | b"4" | b"6" | b"8" => Some(8),
        b"16" => Some(16),
        b"32" => Some(32),
        b"64" => Some(64),
        b"128" => Some(128),
        _ => None,
    }
}

/// A matrix product, batched or not, whose every output sums over `contracted` pairs.
pub fn matmul(outputs: u64, contracted: u64) -> Count {
    product(&[2, outputs, contracted])
}

/// An op that does `per_element` operations for each output.
pub fn elementwise(outputs: u64, per_element: u64) -> Count {
    product(&[outputs, per_element])
}

/// How often a reduction applies its reducer. An empty input needs none.
pub fn reduce(inputs: u64, outputs: u64) -> u64 {
    inputs.saturating_sub(outputs)
}

/// How often a pooling or reduce-window applies its reducer.
pub fn window(outputs: u64, window_elements: u64) -> Count {
    product(&[outputs, window_elements.saturating_sub(1)])
}

/// Whether a convolution is charged for the taps that fall on padding or on dilation holes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    /// As an im2col kernel works, and as most papers count.
    Counted,
    /// As XLA counts.
    Free,
}

/// One spatial dimension of a convolution.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub input: u64,
    pub kernel: u64,
    pub output: u64,
    pub stride: u64,
    pub padding_low: i64,
    pub input_dilation: u64,
    pub kernel_dilation: u64,
}

impl Axis {
    /// Stride 1, no padding, no dilation.
    pub fn plain(input: u64, kernel: u64, output: u64) -> Self {
        Self { input, kernel, output, stride: 1, padding_low: 0, input_dilation: 1, kernel_dilation: 1 }
    }

    /// The pairs of kernel and output position that meet a real input element.
    ///
    /// Gradients have kernels as large as the input, so the pairs are counted, not visited: those
    /// that miss the dilation holes form one lattice for each kernel position modulo the dilation.
    fn real_taps(&self) -> Count {
        const LARGEST: u64 = 1 << 62;
        const MOST_LATTICES: u64 = 1 << 20;
        let steps = [self.stride, self.input_dilation, self.kernel_dilation].map(|step| step.max(1));
        let extents = [self.input, self.kernel, self.output];
        if extents.contains(&0) {
            return Ok(0);
        }
        if steps.iter().chain(&extents).any(|&n| n > LARGEST) || self.kernel.min(steps[1]) > MOST_LATTICES {
            return Err(Overflow);
        }
        let [stride, holes, spacing] = steps.map(i128::from);
        let [input, kernel, output] = extents.map(i128::from);
        let (divisor, inverse) = gcd_and_inverse(stride, holes);
        let period = holes / divisor;
        let mut taps = 0u128;
        for first_tap in 0..kernel.min(holes) {
            let offset = first_tap * spacing - i128::from(self.padding_low);
            if offset % divisor != 0 {
                continue;
            }
            let first_output = ((-offset / divisor).rem_euclid(period) * inverse).rem_euclid(period);
            let across = (stride * period, (output - first_output + period - 1) / period);
            let down = (spacing * holes, (kernel - first_tap + holes - 1) / holes);
            let start = offset + first_output * stride;
            let inside = points_in_box((input - 1) * holes - start, across, down);
            taps += inside.wrapping_sub(points_in_box(-1 - start, across, down));
        }
        u64::try_from(taps).map_err(|_| Overflow)
    }
}

/// The greatest common divisor g, and an x with `a * x = g` modulo `modulus`.
fn gcd_and_inverse(a: i128, modulus: i128) -> (i128, i128) {
    let ((mut rest, mut next_rest), (mut x, mut next_x)) = ((a, modulus), (1, 0));
    while next_rest != 0 {
        let quotient = rest / next_rest;
        (rest, next_rest) = (next_rest, rest - quotient * next_rest);
        (x, next_x) = (next_x, x - quotient * next_x);
    }
    (rest, x)
}

/// The points `0 <= x < width`, `0 <= y < height` with `a * x + b * y <= limit`. The four terms may
/// wrap, but their sum fits.
fn points_in_box(limit: i128, (a, width): (i128, i128), (b, height): (i128, i128)) -> u128 {
    let under =
        |limit: i128| u128::try_from(limit).map_or(0, |limit| points_under(limit, a as u128, b as u128));
    under(limit)
        .wrapping_sub(under(limit - a * width))
        .wrapping_sub(under(limit - b * height))
        .wrapping_add(under(limit - a * width - b * height))
}

/// The points `x, y >= 0` with `a * x + b * y <= limit`, modulo 2^128, by Euclid's algorithm.
fn points_under(mut limit: u128, mut a: u128, mut b: u128) -> u128 {
    let mut points = 0u128;
    loop {
        // Shear the triangle until its slope is under 1, counting the columns that this cuts off.
        let (last, shear) = (limit / a, a / b);
        let rest = limit - last * a;
        let triangle = last.div_ceil(2).wrapping_mul(last | 1);
        let columns = (last + 1).wrapping_mul(rest / b + 1);
        points = points.wrapping_add(triangle.wrapping_mul(shear)).wrapping_add(columns);
        match (last * (a % b) + rest % b).checked_sub(b) {
            Some(smaller) => (limit, a, b) = (smaller, b, a % b),
            None => return points,
        }
    }
}

/// A convolution. With groups, `input_features` is what one output feature sees: 1 if depthwise.
pub fn convolution(
    batch: u64,
    input_features: u64,
    output_features: u64,
    axes: &[Axis],
    padding: Padding,
) -> Count {
    let mut factors = vec![2, batch, input_features, output_features];
    for axis in axes {
        match padding {
            Padding::Counted => factors.extend([axis.kernel, axis.output]),
            Padding::Free => factors.push(axis.real_taps()?),
        }
    }
    product(&factors)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn taps_equal_those_visited_one_by_one(
            [input, kernel, output] in [0..14u64, 0..14, 0..14],
            [stride, input_dilation, kernel_dilation] in [1..7u64, 1..7, 1..7],
            padding_low in -9..20i64,
        ) {
            let positions = (0..kernel).flat_map(|k| (0..output).map(move |o| o * stride + k * kernel_dilation));
            let visited = positions
                .filter_map(|position| u64::try_from(position as i64 - padding_low).ok())
                .filter(|position| position % input_dilation == 0 && position / input_dilation < input);
            let axis = Axis { input, kernel, output, stride, padding_low, input_dilation, kernel_dilation };
            prop_assert_eq!(axis.real_taps(), Ok(visited.count() as u64));
        }
    }

    #[test]
    fn padding_is_counted_or_free() {
        let same = [Axis { padding_low: 1, ..Axis::plain(8, 3, 8) }];
        assert_eq!(convolution(1, 3, 5, &same, Padding::Counted), Ok(2 * 15 * 24));
        assert_eq!(convolution(1, 3, 5, &same, Padding::Free), Ok(2 * 15 * 22));
        assert_eq!(Axis::plain(1 << 32, 1 << 31, 1 << 31).real_taps(), Ok(1 << 62));
    }

    #[test]
    fn sizes_are_exact_or_refused() {
        assert_eq!(product(&[1 << 32, 1 << 32]), Err(Overflow));
        assert_eq!(product(&[1 << 32, 1 << 32, 0]), Ok(0));
        assert_eq!(byte_size(3, 4), Ok(2));
        assert_eq!(byte_size(1 << 62, 32), Err(Overflow));
        let bits = ["bf16", "f8e4m3fn", "s4", "c128", "string"].map(|name| element_bits(name.as_bytes()));
        assert_eq!(bits, [Some(16), Some(8), Some(8), Some(128), None]);
    }
}
