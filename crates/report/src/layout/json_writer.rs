//! JSON that is written as it is made, so that a large profile never becomes a tree.
//!
//! serde_json's streaming formatter spells every token. This file adds two things. Callers nest
//! closures, where serde would need a `Serialize` type for each object. And each top-level key and each
//! object in an array starts a line, for the sake of grep and diff.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::ser::{CompactFormatter, Formatter};

use opmeter_model::Name;

/// Output is handed on once this many bytes are waiting.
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

/// Where the next key or value goes.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// At the start of the document, of an object or of an array.
    First,
    AfterKey,
    AfterValue,
}

/// The first write error is kept for [`Json::finish`], so that the other calls need no checking.
pub struct Json<'w> {
    out: &'w mut dyn Write,
    pending: Vec<u8>,
    outcome: io::Result<()>,
    /// How many objects and arrays are open.
    depth: usize,
    place: Place,
}

impl<'w> Json<'w> {
    pub fn new(out: &'w mut dyn Write) -> Self {
        Self { out, pending: Vec::new(), outcome: Ok(()), depth: 0, place: Place::First }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.pending.push(b'\n');
        self.flush();
        self.outcome
    }

    /// Starts a member of an object; its value comes next.
    pub fn key(&mut self, key: &str) -> &mut Self {
        let is_first = self.place == Place::First;
        self.emit(|tokens, out| tokens.begin_object_key(out, is_first));
        if self.depth == 1 {
            self.pending.push(b'\n');
        }
        self.emit(|_, out| Ok(serde_json::to_writer(out, key)?));
        self.emit(Formatter::begin_object_value);
        self.place = Place::AfterKey;
        self
    }

    pub fn field<'a>(&mut self, key: &str, value: impl Into<Value<'a>>) {
        self.key(key).value(value);
    }

    pub fn value<'a>(&mut self, value: impl Into<Value<'a>>) {
        self.begin_value();
        self.emit(|tokens, out| match value.into() {
            Value::Null => tokens.write_null(out),
            Value::Bool(flag) => tokens.write_bool(out, flag),
            Value::Int(number) => tokens.write_i128(out, number),
            Value::Float(number) => tokens.write_f64(out, number),
            Value::Text(text) => Ok(serde_json::to_writer(out, &text)?),
        });
        self.place = Place::AfterValue;
    }

    pub fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.begin_value();
        if self.depth > 0 && self.place != Place::AfterKey {
            self.pending.push(b'\n');
        }
        self.emit(Formatter::begin_object);
        self.nest(members);
        self.emit(Formatter::end_object);
    }

    pub fn array(&mut self, elements: impl FnOnce(&mut Self)) {
        self.begin_value();
        self.emit(Formatter::begin_array);
        self.nest(elements);
        self.emit(Formatter::end_array);
    }

    /// An array with one object for each item.
    pub fn objects<T>(&mut self, items: impl IntoIterator<Item = T>, mut members: impl FnMut(&mut Self, T)) {
        self.array(|json| items.into_iter().for_each(|item| json.object(|json| members(json, item))));
    }

    /// An object whose keys and values are the host's.
    pub fn texts(&mut self, texts: &BTreeMap<Name, Name>) {
        self.object(|json| texts.iter().for_each(|(key, value)| json.field(&key.to_text(), value)));
    }

    fn begin_value(&mut self) {
        if self.place != Place::AfterKey {
            let is_first = self.place == Place::First;
            self.emit(|tokens, out| tokens.begin_array_value(out, is_first));
        }
    }

    /// Writes what lies between a pair of brackets.
    fn nest(&mut self, contents: impl FnOnce(&mut Self)) {
        self.depth += 1;
        self.place = Place::First;
        contents(self);
        self.depth -= 1;
        self.place = Place::AfterValue;
        if self.pending.len() >= CHUNK {
            self.flush();
        }
    }

    fn emit(&mut self, token: impl FnOnce(&mut CompactFormatter, &mut Vec<u8>) -> io::Result<()>) {
        // Writing to a vector cannot fail.
        let _ = token(&mut CompactFormatter, &mut self.pending);
    }

    fn flush(&mut self) {
        if self.outcome.is_ok() {
            self.outcome = self.out.write_all(&self.pending);
        }
        self.pending.clear();
    }
}
