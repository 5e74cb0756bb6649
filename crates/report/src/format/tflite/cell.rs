//! Text cells of upstream's CSV, changed only where a reader would go wrong.

use crate::format::csv::text_cell;

/// Appends the first cell of a line.
pub fn push_first(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(&text_cell(text));
}

/// Appends the cell after the first, with its separator. Commas become TABs, as upstream has it.
pub fn push_name(out: &mut Vec<u8>, text: &[u8]) {
    let text: Vec<u8> = text.iter().map(|&byte| if byte == b',' { b'\t' } else { byte }).collect();
    let cell = text_cell(&text);
    // RFC 4180 readers only honour a quote that follows the comma.
    out.extend_from_slice(if cell.starts_with(b"\"") { b"," } else { b", " });
    out.extend_from_slice(&cell);
}

/// Whether free text, such as a heading, can stand in a CSV file as it is.
pub fn is_harmless(line: &[u8]) -> bool {
    line.split(|&byte| byte == b',').all(|cell| *text_cell(cell) == *cell)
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
