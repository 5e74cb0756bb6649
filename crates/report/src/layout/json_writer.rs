//! JSON written as it is made, so that a large profile never becomes a tree.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use opmeter_model::Name;

const CHUNK: usize = 64 << 10;

/// A scalar. `None`, NaN and infinity all become `Null`.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Cow<'a, str>),
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Value<'_> {
            fn from(number: $integer) -> Self {
                Self::Int(i128::try_from(number).unwrap_or(i128::MAX))
            }
        }
    )*};
}
from_integers!(u32, u64, u128, usize, i64, i128);

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<f64> for Value<'_> {
    fn from(number: f64) -> Self {
        if number.is_finite() { Self::Float(number) } else { Self::Null }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> From<&'a Name> for Value<'a> {
    fn from(name: &'a Name) -> Self {
        Self::Text(name.to_text())
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// The first write error is kept for [`Json::finish`], so that the other calls need no checking.
pub struct Json<'w> {
    out: &'w mut dyn Write,
    pending: Vec<u8>,
    outcome: io::Result<()>,
    depth: usize,
    needs_comma: bool,
}

impl<'w> Json<'w> {
    pub fn new(out: &'w mut dyn Write) -> Self {
        Self { out, pending: Vec::new(), outcome: Ok(()), depth: 0, needs_comma: false }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.pending.push(b'\n');
        self.flush();
        self.outcome
    }

    /// Starts a member of an object; its value comes next.
    pub fn key(&mut self, key: &str) -> &mut Self {
        self.separate();
        if self.depth == 1 {
            self.pending.push(b'\n');
        }
        self.string(key);
        self.pending.push(b':');
        self.needs_comma = false;
        self
    }

    pub fn field<'a>(&mut self, key: &str, value: impl Into<Value<'a>>) {
        self.key(key).put(value.into());
    }

    pub fn value<'a>(&mut self, value: impl Into<Value<'a>>) {
        self.put(value.into());
    }

    pub fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.open(b'{');
        members(self);
        self.close(b'}');
    }

    pub fn array(&mut self, elements: impl FnOnce(&mut Self)) {
        self.open(b'[');
        elements(self);
        self.close(b']');
    }

    /// An array with one object for each item.
    pub fn objects<T>(&mut self, items: impl IntoIterator<Item = T>, mut members: impl FnMut(&mut Self, T)) {
        self.array(|json| items.into_iter().for_each(|item| json.object(|json| members(json, item))));
    }

    /// An object whose keys and values are the host's.
    pub fn texts(&mut self, texts: &BTreeMap<Name, Name>) {
        self.object(|json| texts.iter().for_each(|(key, value)| json.field(&key.to_text(), value)));
    }

    fn put(&mut self, value: Value) {
        self.separate();
        // Writing to a vector cannot fail.
        let _ = match value {
            Value::Null => self.pending.write_all(b"null"),
            Value::Bool(flag) => write!(self.pending, "{flag}"),
            Value::Int(number) => write!(self.pending, "{number}"),
            Value::Float(number) => serde_json::to_writer(&mut self.pending, &number).map_err(Into::into),
            Value::Text(text) => return self.string(&text),
        };
    }

    fn string(&mut self, text: &str) {
        let _ = serde_json::to_writer(&mut self.pending, text);
    }

    fn open(&mut self, bracket: u8) {
        self.separate();
        // An object in an array gets a line of its own, for the sake of grep and diff.
        if bracket == b'{' && matches!(self.pending.last(), Some(b'[' | b',')) {
            self.pending.push(b'\n');
        }
        self.pending.push(bracket);
        self.depth += 1;
        self.needs_comma = false;
    }

    fn close(&mut self, bracket: u8) {
        self.pending.push(bracket);
        self.depth -= 1;
        self.needs_comma = true;
        if self.pending.len() >= CHUNK {
            self.flush();
        }
    }

    fn separate(&mut self) {
        if std::mem::replace(&mut self.needs_comma, true) {
            self.pending.push(b',');
        }
    }

    fn flush(&mut self) {
        if self.outcome.is_ok() {
            self.outcome = self.out.write_all(&self.pending);
        }
        self.pending.clear();
    }
}
