//! The tokens of HLO text and of protobuf's text format, and errors with a line and a column.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use winnow::Parser;
use winnow::combinator::{alt, repeat};
use winnow::error::EmptyError;
use winnow::token::{any, take_till, take_until, take_while};

use opmeter_model::{Error, Name, Result};

/// Parses a file of at most `limit` bytes, and puts its path before any complaint.
pub fn parse_file<T>(path: &Path, limit: usize, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let name = path.display().to_string();
    parse_open_file(File::open(path), &name, limit, parse)
}

pub fn parse_open_file<T>(
    file: io::Result<File>,
    name: &str,
    limit: usize,
    parse: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<T> {
    parse(&read_file(file, name, limit)?).map_err(|error| error.within(name))
}

fn read_file(file: io::Result<File>, name: &str, limit: usize) -> Result<Vec<u8>> {
    let cannot_read = |cause| Error::io(format!("cannot read {name}"), cause);
    let file = file.map_err(cannot_read)?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    check_size(size, limit).map_err(|error| error.within(name))?;
    let mut bytes = Vec::new();
    // A pipe has no size. Left to itself, `read_to_end` would double the buffer far past the limit.
    let mut step = size as usize + 1;
    while step > 0 {
        bytes.try_reserve_exact(step).map_err(|cause| cannot_read(cause.into()))?;
        if (&file).take(step as u64).read_to_end(&mut bytes).map_err(cannot_read)? < step {
            break;
        }
        step = bytes.len().min(limit + 1 - bytes.len());
    }
    bytes.shrink_to_fit();
    Ok(bytes)
}

pub fn check_size(size: u64, limit: usize) -> Result<()> {
    if size > limit as u64 {
        return Err(Error::Limit(format!("larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comments {
    /// `// ...` and `/* ... */`
    Slashes,
    /// `# ...`
    Hash,
}

/// Always rests on the start of a token, or at the end. Copy it to look ahead or to keep a place.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    text: &'a [u8],
    rest: &'a [u8],
    comments: Comments,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], comments: Comments) -> Self {
        let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
        let mut scanner = Self { text, rest: text, comments };
        scanner.advance(0);
        scanner
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// All that lies behind.
    pub fn passed(&self) -> &'a [u8] {
        &self.text[..self.text.len() - self.rest.len()]
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    /// Takes `length` bytes, and skips the space and comments after them.
    pub fn advance(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_ascii_start();
        while let Some(length) = comment_length(self.rest, self.comments) {
            self.rest = self.rest[length..].trim_ascii_start();
        }
        taken
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token.as_bytes());
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// The name, keyword or unsigned number that comes next. Empty if there is none.
    pub fn peek_word(&self) -> &'a [u8] {
        let is_part = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-');
        take_while::<_, _, EmptyError>(0.., is_part).parse_peek(self.rest).map_or(&[], |(_, word)| word)
    }

    pub fn word(&mut self, what: &str) -> Result<&'a [u8]> {
        match self.peek_word().len() {
            0 => Err(self.expected(what)),
            length => Ok(self.advance(length)),
        }
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word.as_bytes() && self.eat(word)
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match &self.rest[..self.peek_word().len().clamp(1, 40).min(self.rest.len())] {
            [] => "the end of the text".to_owned(),
            token => format!("`{}`", Name::from(token)),
        };
        self.error(&format!("expected {what}, found {found}"))
    }

    pub fn error(&self, message: &str) -> Error {
        Error::InvalidData(self.placed(message))
    }

    pub fn limit(&self, message: &str) -> Error {
        Error::Limit(self.placed(message))
    }

    /// A place `offset` bytes on, for an error inside a token.
    pub fn at(&self, offset: usize) -> Self {
        Self { rest: &self.rest[offset..], ..*self }
    }

    fn placed(&self, message: &str) -> String {
        let before = self.passed();
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        let in_line = before.iter().rev().take_while(|&&byte| byte != b'\n');
        let column = 1 + in_line.filter(|&&byte| byte & 0xc0 != 0x80).count();
        format!("line {line}, column {column}: {message}")
    }
}

/// The length of the comment that `text` starts with.
pub fn comment_length(text: &[u8], comments: Comments) -> Option<usize> {
    let line = take_till::<_, _, EmptyError>(0.., b'\n');
    let comment = match (comments, text) {
        (Comments::Hash, [b'#', ..]) | (Comments::Slashes, [b'/', b'/', ..]) => line.take().parse_peek(text),
        (Comments::Slashes, [b'/', b'*', ..]) => ("/*", take_until(0.., "*/"), "*/").take().parse_peek(text),
        _ => return None,
    };
    comment.ok().map(|(_, comment)| comment.len())
}

/// The length of the quoted string that `text` starts with, if it is closed.
pub fn string_length(text: &[u8]) -> Option<usize> {
    let quote = *text.first().filter(|quote| matches!(quote, b'"' | b'\''))?;
    let plain = take_till::<_, _, EmptyError>(1.., (quote, b'\\')).void();
    let inside = repeat::<_, _, (), _, _>(0.., alt((plain, (b'\\', any).void())));
    (quote, inside, quote).take().parse_peek(text).ok().map(|(_, string)| string.len())
}
