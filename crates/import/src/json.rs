//! A JSON scanner that borrows from its input and decodes nothing until asked.
//!
//! It accepts what tracers write beyond the standard: a comma before a closing bracket, `NaN` and
//! `Infinity`, and any bytes inside strings.
//!
//! Every byte of a trace passes through the small functions here, so they are always inlined into the
//! loop that reads an event.

use std::borrow::Cow;

use super::limits;

/// Why scanning stopped. The scanner is left at the offending byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The bytes ran out.
    Incomplete,
    TooDeep,
    NoValue,
    NoKey,
    NoColon,
    NoComma,
}

pub type Scan<T> = Result<T, Stop>;

pub struct Scanner<'a> {
    bytes: &'a [u8],
    pub at: usize,
    /// Whether any string so far held a backslash.
    pub saw_escape: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, saw_escape: false }
    }

    /// Skips white space, and returns the byte after it.
    #[inline(always)]
    pub fn peek(&mut self) -> Scan<u8> {
        loop {
            let byte = *self.bytes.get(self.at).ok_or(Stop::Incomplete)?;
            if byte > b' ' || !byte.is_ascii_whitespace() {
                return Ok(byte);
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> Scan<bool> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    /// After an element: takes its comma, or checks that `close` is next.
    #[inline(always)]
    pub fn separator(&mut self, close: u8) -> Scan<()> {
        match self.peek()? {
            b',' => self.at += 1,
            byte if byte == close => {}
            _ => return Err(Stop::NoComma),
        }
        Ok(())
    }

    /// The next key of an object, with its colon taken, or `None` once the object has closed.
    #[inline(always)]
    pub fn key(&mut self) -> Scan<Option<&'a [u8]>> {
        match self.peek()? {
            b'"' => {
                let key = self.string()?;
                if self.eat(b':')? { Ok(Some(key)) } else { Err(Stop::NoColon) }
            }
            b'}' => {
                self.at += 1;
                Ok(None)
            }
            _ => Err(Stop::NoKey),
        }
    }

    /// A string's still escaped content, nothing for `null`, or the text of any other value.
    #[inline(always)]
    pub fn value(&mut self) -> Scan<&'a [u8]> {
        match self.peek()? {
            b'"' => self.string(),
            b'{' | b'[' => self.container(0),
            _ => self.word(),
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Scan<&'a [u8]> {
        let start = self.at + 1;
        let mut at = start;
        loop {
            at = find_quote_or_backslash(self.bytes, at).ok_or(Stop::Incomplete)?;
            if self.bytes[at] == b'"' {
                self.at = at + 1;
                return Ok(&self.bytes[start..at]);
            }
            self.saw_escape = true;
            at += 2;
        }
    }

    /// A number or a literal. A number's spelling is checked by whoever needs its value.
    #[inline(always)]
    fn word(&mut self) -> Scan<&'a [u8]> {
        const IS_IN_WORD: [bool; 256] = {
            let mut table = [false; 256];
            let mut byte = 0u8;
            while byte < 128 {
                table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
                byte += 1;
            }
            table
        };
        let rest = &self.bytes[self.at..];
        let length = rest.iter().position(|&byte| !IS_IN_WORD[usize::from(byte)]).ok_or(Stop::Incomplete)?;
        let word = match &rest[..length] {
            word @ ([b'0'..=b'9' | b'-', ..] | b"true" | b"false" | b"NaN" | b"Infinity") => word,
            b"null" => b"",
            _ => {
                // If zero bytes cut the word short, stop at them, so that the trace counts as cut short.
                self.at += if rest[length] == 0 { length } else { 0 };
                return Err(Stop::NoValue);
            }
        };
        self.at += length;
        Ok(word)
    }

    fn container(&mut self, depth: usize) -> Scan<&'a [u8]> {
        if depth >= limits::JSON_DEPTH {
            return Err(Stop::TooDeep);
        }
        let start = self.at;
        let is_object = self.bytes[start] == b'{';
        self.at += 1;
        while if is_object { self.key()?.is_some() } else { !self.eat(b']')? } {
            match self.peek()? {
                b'"' => self.string()?,
                b'{' | b'[' => self.container(depth + 1)?,
                _ => self.word()?,
            };
            self.separator(if is_object { b'}' } else { b']' })?;
        }
        Ok(&self.bytes[start..self.at])
    }
}

/// The values that an object has for `keys`. Each is empty if it is absent, or if the text is no object.
pub fn fields<'a, const N: usize>(object: &'a [u8], keys: [&str; N]) -> [&'a [u8]; N] {
    let mut values = [&[][..]; N];
    for (key, value) in members(object) {
        if let Some(position) = keys.iter().position(|known| known.as_bytes() == key) {
            values[position] = value;
        }
    }
    values
}

/// An object's keys and values, as far as it is valid.
pub fn members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut scanner = Scanner::new(object);
    let is_object = scanner.eat(b'{') == Ok(true);
    std::iter::from_fn(move || {
        let member = (scanner.key().ok().filter(|_| is_object)??, scanner.value().ok()?);
        scanner.separator(b'}').ok().map(|()| member)
    })
}

/// An array's elements, as far as it is valid.
pub fn elements(array: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut scanner = Scanner::new(array);
    let is_array = scanner.eat(b'[') == Ok(true);
    std::iter::from_fn(move || {
        let element = scanner.value().ok().filter(|_| is_array)?;
        scanner.separator(b']').ok().map(|()| element)
    })
}

/// Looks at eight bytes at a time.
#[inline(always)]
pub fn find_quote_or_backslash(bytes: &[u8], mut at: usize) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    while let Some(chunk) = bytes.get(at..)?.first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        // The lowest byte that is zero gets its top bit set; higher ones may be wrong.
        let zeros = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
        let found = zeros(word ^ (ONES * u64::from(b'"'))) | zeros(word ^ (ONES * u64::from(b'\\')));
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\')).map(|offset| at + offset)
}

/// Decodes a string's escapes. One that means nothing, as in an unescaped Windows path, stays as it is.
pub fn unescape(mut raw: &[u8]) -> Cow<'_, [u8]> {
    if !raw.contains(&b'\\') {
        return Cow::Borrowed(raw);
    }
    let mut text = Vec::with_capacity(raw.len());
    while let Some((&first, rest)) = raw.split_first() {
        let mut units = Vec::new();
        while let Some(unit) = utf16_escape(raw) {
            units.push(unit);
            raw = &raw[6..];
        }
        if !units.is_empty() {
            text.extend_from_slice(String::from_utf16_lossy(&units).as_bytes());
            continue;
        }
        let escaped = rest.first().filter(|_| first == b'\\').and_then(|letter| {
            let position = b"\"\\/bfnrt".iter().position(|known| known == letter)?;
            Some(b"\"\\/\x08\x0c\n\r\t"[position])
        });
        text.push(escaped.unwrap_or(first));
        raw = &rest[usize::from(escaped.is_some())..];
    }
    Cow::Owned(text)
}

fn utf16_escape(raw: &[u8]) -> Option<u16> {
    let digits = raw.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn strings_read_back_as_serde_wrote_them() {
        let text = prop::collection::vec(any::<char>(), 0..40).prop_map(String::from_iter);
        let check = |text: String| {
            let json = serde_json::to_vec(&text).unwrap();
            prop_assert_eq!(&*unescape(Scanner::new(&json).value().unwrap()), text.as_bytes());
            prop_assert_eq!(Scanner::new(&json[..json.len() - 1]).value(), Err(Stop::Incomplete));
            Ok(())
        };
        TestRunner::deterministic().run(&text, check).unwrap();
    }

    #[test]
    fn odd_escapes_lose_nothing() {
        assert_eq!(&*unescape(br"\ud83d\ude00\ud83d C:\x\u12"), "😀\u{fffd} C:\\x\\u12".as_bytes());
    }
}
