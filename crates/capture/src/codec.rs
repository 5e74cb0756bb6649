//! How numbers, names, options, lists and maps are stored, and what it may cost to load them.
//!
//! The contents of a capture are one message with four fields:
//!
//! ```text
//! 1 profile   the data, which refers to both tables by position
//! 2 keys      the table of the row keys that timeline events and open spans share
//! 3 strings   the table of all names; the first is always the empty string
//! 4 padding   zeros, in the rare file that would otherwise be too short for its text; see `limits`
//! ```
//!
//! The writer fills the tables while it writes the profile, so they come last in the file. The reader
//! takes them in the opposite order.
//!
//! A type that is stored as one field implements [`Value`]. [`Field`] builds on that for a field that
//! may be absent or repeated. `schema` uses the two to store the model's structs.
//!
//! # Invariants
//!
//! - The reader charges its [`Budget`] for a list, a map or a table, and checks it, before allocating.
//! - `write` charges exactly what `read` does. Otherwise a file could be written that cannot be read.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::limits::{Budget, Limits};
use super::wire::{Encoder, Message, Raw};
use super::{check, damaged};
use opmeter_model::{Blank, Distinct, Name, Profile, Result, RowKey, Seldom, footprint};

// The fields of the outermost message.
const PROFILE: usize = 1;
const KEYS: usize = 2;
const STRINGS: usize = 3;
const PADDING: usize = 4;

/// A type that is stored as one occurrence of a field.
pub trait Value: Sized {
    /// What is charged for the value itself.
    const SIZE: usize = size_of::<Self>();
    /// The bytes that every value of this type allocates. A list or a map charges them for all its
    /// values before it makes any.
    const BLOCK: usize = 0;

    fn write(&self, number: usize, writer: &mut Writer);
    fn read(raw: Raw, reader: &mut Reader) -> Result<Self>;
}

/// A type that is stored as all the occurrences of a field: none, one or many.
pub trait Field: Sized {
    /// The same as [`Value::SIZE`] and [`Value::BLOCK`], for a whole field.
    const FIELD_SIZE: usize = size_of::<Self>();
    const BLOCKS: usize = 0;

    fn write_field(&self, number: usize, writer: &mut Writer);
    fn read_field(message: &Message, number: usize, reader: &mut Reader) -> Result<Self>;
}

/// Charges its budget as the reader will, so that no file is written that cannot be read.
#[derive(Default)]
pub struct Writer {
    pub out: Encoder,
    pub budget: Budget,
    /// The lowest version that has every field which was written.
    version: u32,
    strings: Distinct<Name>,
    keys: Distinct<Arc<RowKey>>,
}

#[derive(Default)]
pub struct Reader {
    pub budget: Budget,
    strings: Vec<Name>,
    keys: Vec<Arc<RowKey>>,
    version: u32,
    /// A row, its call paths and its events share one copy of their key.
    known_keys: Distinct<Arc<RowKey>>,
}

/// The outermost message at the end of `bytes`, not yet checked against the rules or the limits.
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub version: u32,
    pub budget: Budget,
}

impl Encoded {
    pub fn pad(&mut self, zeros: usize) -> Result<()> {
        /// For the field's key and length, and the frame's checksum.
        const MORE_BYTES: usize = 16;
        self.bytes.try_reserve_exact(zeros + MORE_BYTES).map_err(std::io::Error::from)?;
        let mut out = Encoder { bytes: std::mem::take(&mut self.bytes) };
        let start = out.open(PADDING);
        out.bytes.resize(start + zeros, 0);
        out.close(start);
        self.bytes = out.bytes;
        Ok(())
    }
}

/// Appends the outermost message to `bytes`.
pub fn encode(profile: &Profile, bytes: Vec<u8>) -> Encoded {
    let mut writer = Writer { out: Encoder { bytes }, version: 1, ..Writer::default() };
    writer.strings.insert(Name::default());
    profile.write(PROFILE, &mut writer);
    writer.budget.spend_memory(footprint::of_shared_list(writer.keys.len(), RowKey::SIZE));
    for key in std::mem::take(&mut writer.keys) {
        RowKey::write(&key, KEYS, &mut writer);
    }
    writer.budget.spend_memory(footprint::of_shared_list(writer.strings.len(), 0));
    for string in &writer.strings {
        writer.budget.spend_memory(string.as_bytes().len());
        let start = writer.out.open(STRINGS);
        writer.out.bytes.extend_from_slice(string.as_bytes());
        writer.out.close(start);
    }
    Encoded { bytes: writer.out.bytes, version: writer.version, budget: writer.budget }
}

pub fn decode(bytes: &[u8], version: u32) -> Result<Profile> {
    let message = Message::parse(bytes)?;
    let mut reader = Reader { budget: Budget::for_reading(bytes.len()), version, ..Reader::default() };
    reader.budget.spend_memory(footprint::of_shared_list(message.count(STRINGS), 0));
    reader.budget.spend_memory(footprint::of_shared_list(message.count(KEYS), RowKey::SIZE));
    reader.budget.check()?;
    reader.strings.reserve_exact(message.count(STRINGS));
    message.each(STRINGS, |raw| {
        let string = raw.bytes()?;
        reader.budget.spend_memory(string.len());
        reader.budget.check()?;
        reader.strings.push(string.into());
        Ok(())
    })?;
    if !reader.strings.first().is_some_and(Name::is_empty) {
        return Err(damaged("the string table does not start with the empty string"));
    }
    reader.keys.reserve_exact(message.count(KEYS));
    message.each(KEYS, |raw| {
        let key = Value::read(raw, &mut reader)?;
        reader.keys.push(key);
        Ok(())
    })?;
    let profile = Profile::read_field(&message, PROFILE, &mut reader)?;
    let Reader { mut budget, known_keys, .. } = reader;
    drop(known_keys);
    check::profile(&profile, &mut budget, Limits::OF_A_CAPTURE.text_for(bytes.len() as u64) as usize)?;
    budget.check()?;
    Ok(profile)
}

impl Writer {
    /// Writes a nested message.
    pub fn message(&mut self, number: usize, fields: impl FnOnce(&mut Self)) {
        let start = self.out.open(number);
        fields(self);
        self.out.close(start);
    }

    /// Writes fields that came with `version`. The file gets that version only if one holds something,
    /// so older releases go on reading every capture that they can read whole.
    pub fn since_version(&mut self, version: u32, fields: impl FnOnce(&mut Self)) {
        let start = self.out.bytes.len();
        fields(self);
        if self.out.bytes.len() > start {
            self.version = self.version.max(version);
        }
    }
}

impl Reader {
    /// Reads a field that came with `version`. In an older file, its number means nothing.
    pub fn since_version<T: Field + Default>(
        &mut self,
        version: u32,
        message: &Message,
        number: usize,
    ) -> Result<T> {
        if self.version < version || message.count(number) == 0 {
            return Ok(T::default());
        }
        T::read_field(message, number, self)
    }
}

pub fn parse(raw: Raw<'_>) -> Result<Message<'_>> {
    Message::parse(raw.bytes()?)
}

fn look_up<'a, T>(table: &'a [T], raw: Raw) -> Result<&'a T> {
    let position = usize::try_from(raw.varint()?).ok();
    position.and_then(|at| table.get(at)).ok_or_else(|| damaged("a string or key is not in its table"))
}

impl Value for u64 {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.out.varint(number, *self);
    }

    fn read(raw: Raw, _: &mut Reader) -> Result<Self> {
        raw.varint()
    }
}

impl Value for u32 {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.out.varint(number, (*self).into());
    }

    fn read(raw: Raw, _: &mut Reader) -> Result<Self> {
        raw.varint()?.try_into().map_err(|_| damaged("a 32-bit field holds a larger number"))
    }
}

impl Value for bool {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.out.varint(number, (*self).into());
    }

    fn read(raw: Raw, _: &mut Reader) -> Result<Self> {
        Ok(raw.varint()? != 0)
    }
}

/// Stored as a `sint64`, whose lowest bit is the sign.
impl Value for i64 {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.out.varint(number, (self << 1 ^ self >> 63) as u64);
    }

    fn read(raw: Raw, _: &mut Reader) -> Result<Self> {
        raw.varint().map(|zigzag| (zigzag >> 1) as Self ^ -((zigzag & 1) as Self))
    }
}

impl Value for f64 {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.out.double(number, *self);
    }

    fn read(raw: Raw, _: &mut Reader) -> Result<Self> {
        raw.double()
    }
}

/// Stored as a position in the string table.
impl Value for Name {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.budget.spend_text(self.as_bytes().len());
        let position = if self.is_empty() { 0 } else { writer.strings.insert_full(self.clone()).0 };
        writer.out.varint(number, position as u64);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        let name = look_up(&reader.strings, raw)?;
        reader.budget.spend_text(name.as_bytes().len());
        reader.budget.check()?;
        Ok(name.clone())
    }
}

/// The keys that opmeter itself chooses, which formats print as they are.
impl Value for String {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.budget.spend_memory(self.len());
        Name::from(self.as_str()).write(number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        let name = Name::read(raw, reader)?;
        reader.budget.spend_memory(name.as_bytes().len());
        reader.budget.check()?;
        str::from_utf8(name.as_bytes()).map(Self::from).map_err(|_| damaged("a key is not UTF-8"))
    }
}

/// A key that many events share, stored as a position in the key table.
pub struct SharedKey(pub Arc<RowKey>);

impl Value for SharedKey {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.out.varint(number, writer.keys.insert_full(self.0.clone()).0 as u64);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        look_up(&reader.keys, raw).cloned().map(Self)
    }
}

/// Stored as the value that it points to.
impl<T: Value> Value for Box<T> {
    const BLOCK: usize = footprint::of_bytes(T::SIZE);

    fn write(&self, number: usize, writer: &mut Writer) {
        T::write(self, number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        T::read(raw, reader).map(Self::new)
    }
}

/// Stored in full, and charged so, at each use.
impl Value for Arc<RowKey> {
    const BLOCK: usize = footprint::of_bytes(RowKey::SIZE);

    fn write(&self, number: usize, writer: &mut Writer) {
        RowKey::write(self, number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        let key = Self::new(RowKey::read(raw, reader)?);
        let (position, _) = reader.known_keys.insert_full(key);
        Ok(reader.known_keys[position].clone())
    }
}

impl<T: Value + Blank> Value for Seldom<T> {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.budget.spend_memory(footprint::of_list((!self.is_blank()).into(), T::SIZE));
        T::write(self, number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        let value = Self::from(T::read(raw, reader)?);
        reader.budget.spend_memory(footprint::of_list((!value.is_blank()).into(), T::SIZE));
        reader.budget.check().map(|()| value)
    }
}

/// Left out when it is zero or empty.
impl<T: Value> Field for T {
    const FIELD_SIZE: usize = T::SIZE;
    const BLOCKS: usize = T::BLOCK;

    fn write_field(&self, number: usize, writer: &mut Writer) {
        let start = writer.out.bytes.len();
        self.write(number, writer);
        writer.out.drop_if_zero(start);
    }

    fn read_field(message: &Message, number: usize, reader: &mut Reader) -> Result<Self> {
        T::read(message.single(number)?, reader)
    }
}

impl<T: Value> Field for Option<T> {
    fn write_field(&self, number: usize, writer: &mut Writer) {
        if let Some(value) = self {
            value.write(number, writer);
        }
    }

    fn read_field(message: &Message, number: usize, reader: &mut Reader) -> Result<Self> {
        (message.count(number) > 0).then(|| T::read_field(message, number, reader)).transpose()
    }
}

/// Stored as one occurrence for each element. Numbers are never packed into one.
impl<T: Value> Field for Vec<T> {
    fn write_field(&self, number: usize, writer: &mut Writer) {
        writer.budget.spend_memory(footprint::of_list(self.len(), T::SIZE + T::BLOCK));
        self.iter().for_each(|value| value.write(number, writer));
    }

    fn read_field(message: &Message, number: usize, reader: &mut Reader) -> Result<Self> {
        reader.budget.spend_memory(footprint::of_list(message.count(number), T::SIZE + T::BLOCK));
        reader.budget.check()?;
        let mut values = Self::with_capacity(message.count(number));
        message.each(number, |raw| T::read(raw, reader).map(|value| values.push(value)))?;
        Ok(values)
    }
}

const fn entry_size<K: Field, V: Field>() -> usize {
    (K::FIELD_SIZE + V::FIELD_SIZE).next_multiple_of(align_of::<(K, V)>())
}

/// Stored as repeated entries, with the key in field 1 and the value in field 2.
impl<K: Field + Ord, V: Field> Field for BTreeMap<K, V> {
    fn write_field(&self, number: usize, writer: &mut Writer) {
        writer.budget.spend_memory(footprint::of_tree(
            self.len(),
            entry_size::<K, V>(),
            K::BLOCKS + V::BLOCKS,
        ));
        for (key, value) in self {
            writer.message(number, |writer| {
                key.write_field(1, writer);
                value.write_field(2, writer);
            });
        }
    }

    fn read_field(message: &Message, number: usize, reader: &mut Reader) -> Result<Self> {
        reader.budget.spend_memory(footprint::of_tree(
            message.count(number),
            entry_size::<K, V>(),
            K::BLOCKS + V::BLOCKS,
        ));
        reader.budget.check()?;
        let mut map = Self::new();
        message.each(number, |raw| {
            let entry = parse(raw)?;
            match map.insert(K::read_field(&entry, 1, reader)?, V::read_field(&entry, 2, reader)?) {
                None => Ok(()),
                Some(_) => Err(damaged("two entries have the same key")),
            }
        })?;
        Ok(map)
    }
}
