//! oneDNN's kernels, from the line that describes one, as its verbose mode prints it.

use crate::formulas::{self, product};

#[derive(Debug, PartialEq, Eq)]
pub struct Kernel<'a> {
    /// Such as `brg_conv_fwd:avx2`.
    pub implementation: &'a str,
    /// Such as `mb1_ic3oc8_ih96oh48kh3sh2dh0ph0_iw96ow48kw3sw2dw0pw0` or `8x64:64x32`.
    pub problem: &'a str,
    pub flops: Option<u64>,
}

impl<'a> Kernel<'a> {
    pub fn described_by(line: &'a str) -> Option<Self> {
        let mut fields = line.split(',');
        let (engine, kind, implementation) = (fields.next()?, fields.next()?, fields.next()?);
        let problem = fields.next_back()?;
        let flops = match kind {
            // The host's time for another engine's kernel is only that of its launch.
            _ if engine != "cpu" => None,
            "convolution" => sliding(problem, ["kd", "kh", "kw", "od", "oh", "ow"]),
            "deconvolution" => sliding(problem, ["kd", "kh", "kw", "id", "ih", "iw"]),
            "inner_product" => sliding(problem, ["id", "ih", "iw"]),
            "matmul" => matmul(problem),
            _ => None,
        };
        Some(Self { implementation, problem, flops })
    }
}

/// The number after `key`, in text such as `mb1_ic3oc8`.
fn size(problem: &str, key: &str) -> Option<u64> {
    let keys = problem.split(|letter: char| !letter.is_ascii_lowercase()).filter(|key| !key.is_empty());
    let sizes = problem.split(|digit: char| !digit.is_ascii_digit()).filter(|size| !size.is_empty());
    keys.zip(sizes).find(|&(found, _)| found == key)?.1.parse().ok()
}

fn sliding<const N: usize>(problem: &str, extents: [&str; N]) -> Option<u64> {
    let inputs = size(problem, "ic")?.checked_div(size(problem, "g").unwrap_or(1))?;
    let extents = product(&extents.map(|key| size(problem, key).unwrap_or(1))).ok()?;
    formulas::matmul(product(&[size(problem, "mb")?, size(problem, "oc")?, extents]).ok()?, inputs).ok()
}

fn matmul(problem: &str) -> Option<u64> {
    let dims = |text: &str| text.split('x').map(|size| size.parse().ok()).collect::<Option<Vec<u64>>>();
    let mut operands = problem.split(':');
    let (left, right) = (dims(operands.next()?)?, dims(operands.next()?)?);
    let ([left @ .., rows, depth], [right @ .., _, columns]) = (&left[..], &right[..]) else { return None };
    // A batch dimension of 1 is broadcast.
    let mut outputs: Vec<u64> = left.iter().zip(right).map(|(&left, &right)| left.max(right)).collect();
    outputs.extend([rows, columns]);
    formulas::matmul(product(&outputs).ok()?, *depth).ok()
}

#[cfg(test)]
mod tests {
    use super::Kernel;

    #[test]
    fn the_problem_gives_the_flops() {
        for (kind, problem, flops) in [
            (
                "convolution",
                "mb2_ic3oc8_ih96oh48kh3sh2dh0ph-1_iw96ow47kw5sw2dw0pw0",
                Some(2 * 48 * 48 * 47 * 15),
            ),
            ("convolution", "g8mb1_ic8oc16_iw10ow8kw3sw1dw0pw0", Some(2 * 16 * 8 * 3)),
            ("deconvolution", "mb1_ic3oc8_iw4ow9kw3sw2dw0pw0", Some(2 * 24 * 4 * 3)),
            ("inner_product", "mb5ic7oc11", Some(2 * 5 * 7 * 11)),
            ("matmul", "1x12x5x7:2x1x7x11", Some(2 * 24 * 5 * 7 * 11)),
            ("matmul", "*x7:7x11", None),
            ("reorder", "8x3x3x3", None),
        ] {
            let line = format!("cpu,{kind},jit:avx2,forward_inference,src:f32::blocked:ab::f0,,,{problem}");
            assert_eq!(
                Kernel::described_by(&line),
                Some(Kernel { implementation: "jit:avx2", problem, flops })
            );
        }
        assert_eq!(Kernel::described_by("no fields"), None);
    }
}
