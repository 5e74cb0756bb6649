//! Text from a host: any bytes, cheap to clone.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

/// Not necessarily UTF-8, and free to hold control bytes: each format escapes it in its own way.
#[derive(Clone, Default, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Name(Arc<[u8]>);

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        // Most comparisons of keys begin with two clones of one model's name.
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Name {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// False for the characters that control a terminal or the direction of text.
    pub fn is_printable(c: char) -> bool {
        !c.is_control() && !matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    }

    /// UTF-8, with each invalid byte spelled `\xNN` so that distinct names stay distinct.
    pub fn to_text(&self) -> Cow<'_, str> {
        if let Ok(text) = str::from_utf8(&self.0) {
            return Cow::Borrowed(text);
        }
        let mut text = String::with_capacity(self.0.len());
        for chunk in self.0.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().escape_ascii().map(char::from));
        }
        Cow::Owned(text)
    }
}

impl From<&[u8]> for Name {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl From<Vec<u8>> for Name {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

/// Safe to print on a terminal: control and text-direction characters are escaped.
impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printable = String::with_capacity(self.0.len());
        for c in self.to_text().chars() {
            if !Self::is_printable(c) {
                printable.extend(c.escape_default());
            } else {
                printable.push(c);
            }
        }
        out.pad(&printable)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{self}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_and_control_bytes_are_spelled_out() {
        let name = Name::from(&b"a\xff\x1b[0m\n\xc3\xa9"[..]);
        assert_eq!(name.to_text(), "a\\xff\x1b[0m\né");
        assert_eq!(name.to_string(), "a\\xff\\u{1b}[0m\\né");
    }
}
