//! The attribute values that costs depend on. Each parser gives `None` for what it cannot read.

use winnow::Parser;
use winnow::ascii::dec_int;
use winnow::combinator::{delimited, opt, separated};
use winnow::error::EmptyError;
use winnow::token::{take_till, take_while};

use crate::formulas::Axis;
use crate::scanner::{Comments, Scanner, string_length};

type Parsed<T> = Result<T, EmptyError>;

fn integer(input: &mut &[u8]) -> Parsed<i64> {
    delimited(blank, dec_int, blank).parse_next(input)
}

/// Space and comments.
fn blank(input: &mut &[u8]) -> Parsed<()> {
    *input = Scanner::new(input, Comments::Slashes).rest();
    Ok(())
}

fn joined_by(separator: u8, input: &mut &[u8]) -> Parsed<Vec<i64>> {
    let list = separated(0.., integer, separator).parse_next(input)?;
    blank(input).map(|()| list)
}

fn enclosed([open, close]: [u8; 2], input: &mut &[u8]) -> Parsed<Vec<i64>> {
    delimited(open, |input: &mut &[u8]| joined_by(b',', input), close).parse_next(input)
}

/// What follows the first `marker` in `text`.
pub fn after<'a>(text: &'a [u8], marker: &str) -> Option<&'a [u8]> {
    let at = text.windows(marker.len()).position(|window| window == marker.as_bytes())?;
    Some(&text[at + marker.len()..])
}

/// `{1,0}`
pub fn list(mut text: &[u8]) -> Option<Vec<i64>> {
    enclosed(*b"{}", &mut text).ok()
}

/// The order of dimensions and the bits of a packed element, from `{1,0:T(8,128)E(4)}`.
pub fn layout(text: &[u8]) -> Option<(Vec<i64>, Option<u32>)> {
    let mut rest = text.strip_prefix(b"{")?;
    let order = joined_by(b',', &mut rest).ok()?;
    let bits = after(rest, "E(").and_then(|mut bits| u32::try_from(integer(&mut bits).ok()?).ok());
    matches!(rest.first()?, b':' | b'}').then_some((order, bits.filter(|&bits| bits > 0)))
}

pub fn is_permutation(order: &[i64], rank: usize) -> bool {
    order.len() == rank && (0..rank as i64).all(|dim| order.contains(&dim))
}

#[derive(Clone, Copy, Debug)]
pub struct WindowDim {
    /// 0 if it is not given.
    pub size: u64,
    pub stride: u64,
    pub padding: [i64; 2],
    pub input_dilation: u64,
    pub kernel_dilation: u64,
}

impl WindowDim {
    /// One dimension of a convolution with these extents.
    pub fn axis(&self, input: u64, kernel: u64, output: u64) -> Axis {
        let Self { stride, padding: [padding_low, _], input_dilation, kernel_dilation, .. } = *self;
        Axis { input, kernel, output, stride, padding_low, input_dilation, kernel_dilation }
    }
}

/// `{size=3x3 stride=2x2 pad=1_1x0_-1 lhs_dilate=1x1 rhs_dilate=2x2}`
pub fn window(text: &[u8]) -> Option<Vec<WindowDim>> {
    const PLAIN: WindowDim =
        WindowDim { size: 0, stride: 1, padding: [0; 2], input_dilation: 1, kernel_dilation: 1 };
    let mut rest = text.strip_prefix(b"{")?.trim_ascii_start();
    let mut dims = Vec::new();
    while !rest.starts_with(b"}") {
        let key = take_till::<_, _, EmptyError>(1.., b'=').parse_next(&mut rest).ok()?;
        rest = rest.strip_prefix(b"=")?;
        let pair = (integer, opt((b'_', integer)));
        let values: Vec<_> = separated(1.., pair, b'x').parse_next(&mut rest).ok()?;
        if dims.is_empty() {
            dims.resize(values.len(), PLAIN);
        }
        if dims.len() != values.len() {
            return None;
        }
        for (dim, (value, high)) in dims.iter_mut().zip(values) {
            let positive = u64::try_from(value).ok().filter(|&value| value > 0);
            match key.trim_ascii() {
                b"size" => dim.size = u64::try_from(value).ok()?,
                b"stride" => dim.stride = positive?,
                b"pad" => dim.padding = [value, high?.1],
                b"lhs_dilate" => dim.input_dilation = positive?,
                b"rhs_dilate" => dim.kernel_dilation = positive?,
                _ => {}
            }
        }
    }
    Some(dims)
}

/// The labels of the input, the kernel and the output, from `b01f_01io->b01f`.
pub fn dim_labels(mut text: &[u8]) -> Option<[&[u8]; 3]> {
    let labels =
        || take_while::<_, _, EmptyError>(2.., |byte: u8| byte.is_ascii_alphanumeric() || byte == b'?');
    let (input, _, kernel, _, output) =
        (labels(), b'_', labels(), "->", labels()).parse_next(&mut text).ok()?;
    Some([input, kernel, output])
}

/// The size of a replica group, from `{{0,1},{2,3}}`, `[2,2]<=[4]` or `mesh['x'=2,'y'=2] {'y'}`.
/// A mesh with its own device order has its axes at the end of `device_ids` instead.
pub fn group_size(groups: &[u8], device_ids: Option<&[u8]>) -> Option<u64> {
    if let Some(mut first) = groups.strip_prefix(b"{").map(<[u8]>::trim_ascii_start) {
        return enclosed(*b"{}", &mut first).ok().map(|members| members.len() as u64);
    }
    let Some(mesh) = groups.strip_prefix(b"mesh") else {
        return u64::try_from(*enclosed(*b"[]", &mut { groups }).ok()?.last()?).ok();
    };
    let axes = after(device_ids.unwrap_or(mesh), "{")?.strip_suffix(b"}")?;
    axes.split(|&byte| byte == b',').try_fold(1u64, |size, axis| {
        // Part of an axis is written `'x':(before)size`.
        let mut extent = match after(axis, ")") {
            Some(extent) => extent,
            None => after(mesh, &format!("{}=", str::from_utf8(axis.trim_ascii()).ok()?))?,
        };
        size.checked_mul(u64::try_from(integer(&mut extent).ok()?).ok()?)
    })
}

/// From `{"known_trip_count":{"n":"20"}}`, which may itself be in a string. JSON made from a
/// protobuf leaves a zero out.
pub fn known_trip_count(backend_config: &[u8]) -> Option<u64> {
    let record =
        after(after(backend_config, "known_trip_count")?, ":")?.trim_ascii_start().strip_prefix(b"{")?;
    let record = record.split(|&byte| byte == b'}').next()?;
    match record.iter().position(|&byte| byte.is_ascii_digit() || byte == b'-') {
        Some(start) => u64::try_from(integer(&mut &record[start..]).ok()?).ok(),
        None => record.trim_ascii().is_empty().then_some(0),
    }
}

/// The value of `key` in a record like `{op_name="jit(f)/mul" source_line=3}`. A string keeps its quotes.
pub fn field<'a>(record: &'a [u8], key: &str) -> Option<&'a [u8]> {
    let mut input = Scanner::new(record, Comments::Slashes);
    loop {
        let is_key = input.eat_word(key) && input.eat("=");
        let length = match input.peek()? {
            b'"' | b'\'' => string_length(input.rest())?,
            // A comment with no end.
            b'/' => return None,
            _ => input.peek_word().len().max(1),
        };
        let token = input.advance(length);
        if is_key {
            return Some(token);
        }
    }
}

/// The inside of a string, still escaped. Anything else is left as it is.
pub fn unquoted(string: &[u8]) -> &[u8] {
    match string {
        [b'"', inside @ .., b'"'] | [b'\'', inside @ .., b'\''] => inside,
        _ => string,
    }
}

/// XLA escapes as C does, with each byte outside ASCII in octal.
pub fn unescaped(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match *text {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, 4)
            }
            [b'\\', byte @ (b'\\' | b'"' | b'\''), ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return bytes,
        };
        bytes.push(byte);
        text = &text[length..];
    }
}
