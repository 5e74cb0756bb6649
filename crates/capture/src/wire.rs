//! The Protocol Buffers wire format, read in place.
//!
//! Generated message types would build a whole tree before any limit could be applied to it. Here a
//! message is first scanned, without allocating, to find where each field is and how often it occurs.
//! The caller can then refuse a count that is too large before it makes anything.
//!
//! A *varint* is an integer in seven bits to a byte, lowest first. A message is a series of fields:
//!
//! ```text
//! +-------------------------------+---------------------------------------------+
//! | key, a varint:                | wire type 0: a varint                       |
//! | field number << 3 | wire type | wire type 1: 8 bytes;  wire type 5: 4 bytes |
//! |                               | wire type 2: a length, then that many bytes |
//! +-------------------------------+---------------------------------------------+
//! ```
//!
//! Strings and nested messages both have wire type 2. A field whose number is unknown is skipped, which
//! is how an older release reads a newer file.

use prost::encoding::{decode_varint, encode_varint};

use super::damaged;
use opmeter_model::Result;

/// Fields from this number up are skipped. The schema's macro checks that it uses none.
pub const FIELD_LIMIT: usize = 24;

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

/// One occurrence of a field. An absent field reads as zero or as no bytes.
#[derive(Clone, Copy)]
pub enum Raw<'a> {
    Absent,
    Varint(u64),
    Fixed64(u64),
    Fixed32,
    Bytes(&'a [u8]),
}

impl<'a> Raw<'a> {
    pub fn varint(self) -> Result<u64> {
        match self {
            Self::Absent => Ok(0),
            Self::Varint(number) => Ok(number),
            _ => Err(damaged("a field that should be an integer is not")),
        }
    }

    pub fn double(self) -> Result<f64> {
        match self {
            Self::Absent => Ok(0.0),
            Self::Fixed64(bits) => Ok(f64::from_bits(bits)),
            _ => Err(damaged("a field that should be a double is not")),
        }
    }

    pub fn bytes(self) -> Result<&'a [u8]> {
        match self {
            Self::Absent => Ok(&[]),
            Self::Bytes(bytes) => Ok(bytes),
            _ => Err(damaged("a field that should have a length has none")),
        }
    }
}

/// A message whose fields have been located but not decoded.
pub struct Message<'a> {
    bytes: &'a [u8],
    /// By field number: where it first occurs, and how often. A capture is far smaller than 4 GiB.
    fields: [(u32, u32); FIELD_LIMIT],
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut fields = [(0, 0); FIELD_LIMIT];
        let mut rest = bytes;
        while !rest.is_empty() {
            let offset = (bytes.len() - rest.len()) as u32;
            if let Some((first, count)) = fields.get_mut(take_field(&mut rest)?.0) {
                if *count == 0 {
                    *first = offset;
                }
                *count += 1;
            }
        }
        Ok(Self { bytes, fields })
    }

    pub fn count(&self, number: usize) -> usize {
        self.fields[number].1 as usize
    }

    /// A field that may occur once.
    pub fn single(&self, number: usize) -> Result<Raw<'a>> {
        match self.fields[number] {
            (_, 0) => Ok(Raw::Absent),
            (first, 1) => Ok(take_field(&mut &self.bytes[first as usize..])?.1),
            _ => Err(damaged("a field that may occur once is repeated")),
        }
    }

    /// Visits every occurrence of a field, in order.
    pub fn each(&self, number: usize, mut visit: impl FnMut(Raw<'a>) -> Result<()>) -> Result<()> {
        let (first, mut left) = self.fields[number];
        let mut rest = &self.bytes[first as usize..];
        while left > 0 {
            let (found, raw) = take_field(&mut rest)?;
            if found == number {
                visit(raw)?;
                left -= 1;
            }
        }
        Ok(())
    }
}

pub fn take_varint(rest: &mut &[u8]) -> Result<u64> {
    decode_varint(rest).map_err(|_| damaged("an integer is malformed"))
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Result<(usize, Raw<'a>)> {
    let overrun = || damaged("a field runs past the end of its message");
    let key = take_varint(rest)?;
    let mut take = |length: u64| {
        let length = usize::try_from(length).map_err(|_| overrun())?;
        rest.split_off(..length).ok_or_else(overrun)
    };
    let raw = match key & 7 {
        FIXED_64 => Raw::Fixed64(u64::from_le_bytes(take(8)?.try_into().map_err(|_| overrun())?)),
        FIXED_32 => take(4).map(|_| Raw::Fixed32)?,
        VARINT => Raw::Varint(take_varint(rest)?),
        DELIMITED => {
            let length = usize::try_from(take_varint(rest)?).map_err(|_| overrun())?;
            Raw::Bytes(rest.split_off(..length).ok_or_else(overrun)?)
        }
        _ => return Err(damaged("a field has an unknown wire type")),
    };
    Ok((usize::try_from(key >> 3).unwrap_or(usize::MAX), raw))
}

/// Appends fields to a buffer.
#[derive(Default)]
pub struct Encoder {
    pub bytes: Vec<u8>,
}

impl Encoder {
    pub fn bare_varint(&mut self, value: u64) {
        encode_varint(value, &mut self.bytes);
    }

    fn key(&mut self, number: usize, wire_type: u64) {
        self.bare_varint((number as u64) << 3 | wire_type);
    }

    pub fn varint(&mut self, number: usize, value: u64) {
        self.key(number, VARINT);
        self.bare_varint(value);
    }

    pub fn double(&mut self, number: usize, value: f64) {
        self.key(number, FIXED_64);
        self.bytes.extend_from_slice(&value.to_le_bytes());
    }

    /// Starts a field that has a length. Give the result to [`Self::close`] after its contents.
    pub fn open(&mut self, number: usize) -> usize {
        self.key(number, DELIMITED);
        self.bytes.len()
    }

    /// The length belongs in front of the contents, but its own size was unknown until they were
    /// written. So it is appended, and then rotated into place.
    pub fn close(&mut self, start: usize) {
        let end = self.bytes.len();
        self.bare_varint((end - start) as u64);
        let length_size = self.bytes.len() - end;
        self.bytes[start..].rotate_right(length_size);
    }

    /// Takes back the field written since `start` if it holds zero or no bytes.
    pub fn drop_if_zero(&mut self, start: usize) {
        let mut field = &self.bytes[start..];
        if take_varint(&mut field).is_ok() && field == [0] {
            self.bytes.truncate(start);
        }
    }
}
