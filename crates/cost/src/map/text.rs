//! OpCostMapProto in protobuf's text format.

use std::io::Write;

use super::{CostMap, is_unit};
use crate::scanner::{Comments, Scanner};
use opmeter_model::{Error, Result};

const UNIT_COMMENT: &str = "# unit_ns:";

pub fn print(map: &CostMap) -> Vec<u8> {
    let mut text = Vec::new();
    // Writing to a vector cannot fail.
    if let Some(unit_ns) = map.unusual_unit() {
        let _ = writeln!(text, "{UNIT_COMMENT} {unit_ns}");
    }
    for (key, value) in &map.costs {
        let _ = writeln!(text, "op_cost_map {{\n  key: {key}\n  value: {value}\n}}");
    }
    text
}

pub fn parse(text: &[u8], map: &mut CostMap) -> Result<()> {
    let mut input = Scanner::new(text, Comments::Hash);
    for line in input.passed().split(|&byte| byte == b'\n') {
        if let Some(unit) = line.strip_prefix(UNIT_COMMENT.as_bytes()) {
            let unit = str::from_utf8(unit).ok().and_then(|unit| unit.trim().parse().ok());
            let broken =
                || Error::InvalidData(format!("`{UNIT_COMMENT}` is not followed by a positive number"));
            map.unit_ns = unit.filter(|&unit| is_unit(unit)).ok_or_else(broken)?;
        }
    }
    while input.peek().is_some() {
        if !input.eat_word("op_cost_map") {
            return Err(input.expected("`op_cost_map`"));
        }
        input.eat(":");
        if !input.eat("[") {
            entry(&mut input, map)?;
        } else if !input.eat("]") {
            entry(&mut input, map)?;
            while !input.eat("]") {
                input.expect(",")?;
                entry(&mut input, map)?;
            }
        }
        end_field(&mut input);
    }
    Ok(())
}

fn entry(input: &mut Scanner, map: &mut CostMap) -> Result<()> {
    let close = if input.eat("<") { ">" } else { input.expect("{").map(|()| "}")? };
    let (mut key, mut value) = (0, 0);
    while !input.eat(close) {
        if input.eat_word("key") {
            key = integer(input, "a signed 64-bit key", i64::MIN.into(), i64::MAX.into())? as i64;
        } else if input.eat_word("value") {
            value = integer(input, "an unsigned 64-bit cost", 0, u64::MAX.into())? as u64;
        } else {
            return Err(input.expected(&format!("`key`, `value` or `{close}`")));
        }
        end_field(input);
    }
    map.costs.insert(key, value);
    Ok(())
}

fn end_field(input: &mut Scanner) {
    let _ = input.eat(",") || input.eat(";");
}

fn integer(input: &mut Scanner, what: &str, least: i128, most: i128) -> Result<i128> {
    input.expect(":")?;
    let start = *input;
    let sign = if input.eat("-") { -1 } else { 1 };
    let (digits, radix) = match input.word(what)? {
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        digits @ [b'0', ..] => (digits, 8),
        digits => (digits, 10),
    };
    let magnitude = str::from_utf8(digits).ok().and_then(|digits| u64::from_str_radix(digits, radix).ok());
    let number = magnitude.map(|magnitude| sign * i128::from(magnitude));
    number.filter(|number| (least..=most).contains(number)).ok_or_else(|| start.expected(what))
}
