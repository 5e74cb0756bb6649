//! Text cells of upstream's CSV, changed only where a reader would go wrong.

use crate::format::report::guard_formula;

/// Appends the first cell of a line.
pub fn push_first(out: &mut Vec<u8>, text: &[u8]) {
    push(out, text, "");
}

/// Appends the cell after the first, with its separator. Commas become TABs, as upstream has it.
pub fn push_name(out: &mut Vec<u8>, text: &[u8]) {
    let text: Vec<u8> = text.iter().map(|&byte| if byte == b',' { b'\t' } else { byte }).collect();
    out.push(b',');
    push(out, &text, " ");
}

/// Whether free text, such as a heading, can stand in a CSV file as it is.
pub fn is_harmless(line: &[u8]) -> bool {
    !has_quote_or_break(line) && !line.split(|&byte| byte == b',').any(starts_formula)
}

/// A quoted cell gets no `gap`: RFC 4180 readers only honour a quote that follows the comma.
fn push(out: &mut Vec<u8>, text: &[u8], gap: &str) {
    let quoted = has_quote_or_break(text) || text.contains(&b',');
    out.extend(if quoted { "\"" } else { gap }.bytes());
    for &byte in guard_formula(text).iter() {
        if byte == b'"' {
            out.push(byte);
        }
        out.push(byte);
    }
    if quoted {
        out.push(b'"');
    }
}

fn has_quote_or_break(text: &[u8]) -> bool {
    text.iter().any(|byte| b"\"\r\n".contains(byte))
}

fn starts_formula(text: &[u8]) -> bool {
    guard_formula(text).len() != text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_change_only_where_they_must() {
        for (op_type, name, expected) in [
            ("ADD", "[a, b]:0", "ADD, [a\t b]:0"),
            ("Add (ND, F32)", "x-y", "\"Add (ND, F32)\", x-y"),
            ("a\"b", "c\nd", "\"a\"\"b\",\"c\nd\""),
            ("=1", " @x", "'=1, ' @x"),
            ("-a,b", ",=1", "\"'-a,b\", '\t=1"),
        ] {
            let mut line = Vec::new();
            push_first(&mut line, op_type.as_bytes());
            push_name(&mut line, name.as_bytes());
            assert_eq!(String::from_utf8(line).unwrap(), expected);
        }
    }
}
