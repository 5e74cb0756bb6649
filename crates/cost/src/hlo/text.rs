//! Finds where a literal or an attribute's value ends, without interpreting it.

use crate::scanner::{self, Comments, Scanner};
use opmeter_model::Result;

const DEEPEST_BRACKETS: usize = 2048;

/// Takes the bracket that comes next, up to its match.
pub fn group<'a>(input: &mut Scanner<'a>) -> Result<&'a [u8]> {
    let end = group_end(input, 0)?;
    Ok(input.advance(end))
}

/// Takes everything up to a comma, a space or a closing bracket that is outside brackets and strings.
pub fn value<'a>(input: &mut Scanner<'a>) -> Result<&'a [u8]> {
    let text = input.rest();
    let mut end = 0;
    loop {
        end = match &text[end..] {
            [b'(' | b'[' | b'{', ..] => group_end(input, end)?,
            [b'"' | b'\'', ..] => string_end(input, end)?,
            [b' ' | b'\t' | b'\r' | b'\n', ..]
                if end > 0 && goes_on(&text[..end], text[end..].trim_ascii_start()) =>
            {
                text.len() - text[end..].trim_ascii_start().len()
            }
            [] | [b',' | b')' | b']' | b'}' | b' ' | b'\t' | b'\r' | b'\n', ..] | [b'/', b'/' | b'*', ..] => {
                break;
            }
            _ => end + 1,
        };
    }
    if end == 0 { Err(input.expected("a value")) } else { Ok(input.advance(end)) }
}

/// A few values go on after a space: `mesh['x'=2] {'x'}`, `s32[2]{0} {1, 2}`, `f32[] -1`, `[2,2] <= [4] T(0)`.
fn goes_on(value: &[u8], rest: &[u8]) -> bool {
    match (value, rest) {
        (_, [b'{' | b'(' | b'[' | b'<', ..]) | ([.., b']'], [b'T', b'(', ..]) => true,
        ([.., b'[', b']'], _) => {
            let word = Scanner::new(rest, Comments::Slashes).peek_word();
            matches!(word, [b'0'..=b'9' | b'-', ..] | b"true" | b"false" | b"inf" | b"nan")
        }
        _ => false,
    }
}

fn string_end(input: &Scanner, start: usize) -> Result<usize> {
    let text = &input.rest()[start..];
    // A string may hold a whole computation. One that lacks its end instead stops at the start of the next.
    let runs_on = |length: usize| {
        !matches!(text.get(length), None | Some(b',' | b'}' | b' ' | b'\t' | b'\r' | b'\n'))
            && text[..length].split(|&byte| byte == b'\n').skip(1).any(starts_instruction)
    };
    let length = scanner::string_length(text).filter(|&length| !runs_on(length));
    length.map(|length| start + length).ok_or_else(|| input.at(start).error("this string is never closed"))
}

fn group_end(input: &Scanner, start: usize) -> Result<usize> {
    let text = input.rest();
    let mut open = vec![start];
    let mut at = start + 1;
    while let Some(&opener) = open.last() {
        let unclosed = || input.at(opener).error(&format!("this `{}` is never closed", text[opener] as char));
        at = match *text.get(at).ok_or_else(unclosed)? {
            b'(' | b'[' | b'{' if open.len() == DEEPEST_BRACKETS => {
                return Err(input
                    .at(at)
                    .limit(&format!("brackets nest deeper than the limit of {DEEPEST_BRACKETS}")));
            }
            b'(' | b'[' | b'{' => {
                open.push(at);
                at + 1
            }
            closer @ (b')' | b']' | b'}') => {
                if !matches!((text[opener], closer), (b'(', b')') | (b'[', b']') | (b'{', b'}')) {
                    return Err(unclosed());
                }
                open.pop();
                at + 1
            }
            b'"' => string_end(input, at)?,
            b'\'' if text[at - 1] == b'=' => string_end(input, at)?,
            b'/' if matches!(text.get(at + 1), Some(b'/' | b'*')) => {
                let length = scanner::comment_length(&text[at..], Comments::Slashes);
                at + length.ok_or_else(|| input.at(at).error("this comment is never closed"))?
            }
            // Without this, the complaint would come at the end of the computation or later.
            b'\n' if starts_instruction(&text[at + 1..]) => return Err(unclosed()),
            _ => at + 1,
        };
    }
    Ok(at)
}

/// Whether the line goes on like `name = f32[`.
fn starts_instruction(text: &[u8]) -> bool {
    let line = text[..text.len().min(512)].split(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut ahead = Scanner::new(line, Comments::Slashes);
    ahead.eat_word("ROOT");
    ahead.eat("%");
    ahead.advance(ahead.peek_word().len());
    ahead.eat("= ") && matches!(ahead.rest().get(ahead.peek_word().len()), Some(b'[' | b'('))
}
