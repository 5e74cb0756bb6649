//! Keeping control bytes from a terminal, in output that passes names through as they are.

use std::io::Write;

/// What a [`super::table::Page`] uses for colour.
const STYLES: [&str; 4] = ["\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[31m"];

/// Spells each control character as JSON would, so that JSON stays valid, and each byte that is not UTF-8
/// as `\xNN`. Tabs and the ends of lines are layout, and stay. With `has_colour`, so do our own styles.
pub fn escaped(output: &[u8], has_colour: bool) -> Vec<u8> {
    let mut safe = Vec::with_capacity(output.len());
    for chunk in output.utf8_chunks() {
        let text = chunk.valid();
        for (at, c) in text.char_indices() {
            let is_harmless = match c {
                '\t' | '\n' => true,
                '\r' => text[at..].starts_with("\r\n"),
                '\x1b' => has_colour && STYLES.iter().any(|style| text[at..].starts_with(style)),
                _ => opmeter_model::Name::is_printable(c),
            };
            if is_harmless {
                safe.extend_from_slice(&text.as_bytes()[at..at + c.len_utf8()]);
            } else {
                // Writing to a vector cannot fail.
                let _ = write!(safe, "\\u{:04x}", u32::from(c));
            }
        }
        safe.extend(chunk.invalid().escape_ascii());
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_layout_and_our_own_colours_pass() {
        let output =
            [&b"a\tb\r\n\x1b[1m\x1b]0;x\x07\rc\x9b\x7f"[..], "é\u{9b}\u{202e}\n".as_bytes()].concat();
        let rest = "\\u001b]0;x\\u0007\\u000dc\\x9b\\u007fé\\u009b\\u202e\n";
        assert_eq!(escaped(&output, true), format!("a\tb\r\n\x1b[1m{rest}").as_bytes());
        assert_eq!(escaped(&output, false), format!("a\tb\r\n\\u001b[1m{rest}").as_bytes());
    }
}
