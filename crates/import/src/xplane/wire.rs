//! The fields of a protobuf message, from memory or from a stream.
//!
//! Generated message types would build a whole plane, which can be most of the file, before any limit
//! could be applied to it. So fields are taken one at a time, and nothing is copied.

use prost::encoding::{WireType, decode_key, decode_varint};

use crate::source::Source;
use opmeter_model::Error;

/// A key and a varint.
const LONGEST_HEADER: usize = 20;

/// Why reading stopped.
pub enum Stop {
    /// The bytes ran out.
    CutShort,
    /// The bytes are not protobuf's.
    Damaged,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Step<T> = Result<T, Stop>;

/// What follows a field's key.
#[derive(Clone, Copy)]
pub enum Header {
    Number(u64),
    /// So many bytes of a string or a message.
    Length(u64),
    /// So many bytes of a fixed-width number, of which none is needed.
    Fixed(u64),
}

pub fn take_header(bytes: &mut &[u8]) -> Option<(u32, Header)> {
    let (field, wire_type) = decode_key(bytes).ok()?;
    let header = match wire_type {
        WireType::Varint => Header::Number(decode_varint(bytes).ok()?),
        WireType::LengthDelimited => Header::Length(decode_varint(bytes).ok()?),
        WireType::SixtyFourBit => Header::Fixed(8),
        WireType::ThirtyTwoBit => Header::Fixed(4),
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((field, header))
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Fixed(&'a [u8]),
}

/// The fields of a message in memory, with their numbers.
pub fn fields(mut message: &[u8]) -> impl Iterator<Item = Step<(u32, Value<'_>)>> {
    std::iter::from_fn(move || {
        if message.is_empty() {
            return None;
        }
        let field = take_field(&mut message);
        message = if field.is_some() { message } else { &[] };
        Some(field.ok_or(Stop::Damaged))
    })
}

fn take_field<'a>(message: &mut &'a [u8]) -> Option<(u32, Value<'a>)> {
    let (field, header) = take_header(message)?;
    let value = match header {
        Header::Number(number) => Value::Number(number),
        Header::Length(length) => Value::Bytes(message.split_off(..length.try_into().ok()?)?),
        Header::Fixed(length) => Value::Fixed(message.split_off(..length as usize)?),
    };
    Some((field, value))
}

/// The numbers of a repeated field, which may come packed or one at a time.
pub fn numbers(value: Value<'_>) -> impl Iterator<Item = u64> {
    let (single, mut packed) = match value {
        Value::Number(number) => (Some(number), &[][..]),
        Value::Bytes(bytes) => (None, bytes),
        Value::Fixed(_) => (None, &[][..]),
    };
    single.into_iter().chain(std::iter::from_fn(move || decode_varint(&mut packed).ok()))
}

/// A message that is too large for memory.
pub struct Stream<'a> {
    source: Source<'a>,
    buffer: Vec<u8>,
    /// The part of `buffer` that is still to be read.
    start: usize,
    end: usize,
    /// How many bytes have been read.
    pub position: u64,
}

impl<'a> Stream<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, buffer: vec![0; 64 << 10], start: 0, end: 0, position: 0 }
    }

    /// Up to `wanted` bytes or more. It gives fewer only where the input ends.
    fn available(&mut self, wanted: usize) -> Step<&[u8]> {
        if self.end - self.start < wanted {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            self.end += self.source.fill(&mut self.buffer[self.end..])?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    fn consume(&mut self, length: usize) {
        self.start += length;
        self.position += length as u64;
    }

    pub fn is_finished(&mut self) -> Step<bool> {
        let is_empty = self.available(1)?.is_empty();
        if is_empty && self.source.is_cut_short { Err(Stop::CutShort) } else { Ok(is_empty) }
    }

    /// The next field of the message that stops at `end`. Its bytes must be taken before the next call.
    pub fn field(&mut self, end: u64) -> Step<Option<(u32, Header)>> {
        if self.position == end {
            return Ok(None);
        }
        let bytes = self.available(LONGEST_HEADER)?;
        let mut rest = bytes;
        let Some((field, header)) = take_header(&mut rest) else {
            // A varint goes on while its top bit is set, so only the end of the input leaves one open.
            let is_open = bytes.len() < LONGEST_HEADER && bytes.iter().skip(1).all(|byte| byte & 0x80 != 0);
            return Err(if is_open { Stop::CutShort } else { Stop::Damaged });
        };
        let length = bytes.len() - rest.len();
        self.consume(length);
        match self.position.checked_add(header.length()) {
            Some(field_end) if field_end <= end => Ok(Some((field, header))),
            _ => Err(Stop::Damaged),
        }
    }

    /// Hands over the next `length` bytes, a piece at a time.
    pub fn copy(&mut self, mut length: u64, mut take: impl FnMut(&[u8]) -> Step<()>) -> Step<()> {
        while length > 0 {
            let bytes = self.available(1)?;
            let piece = bytes.len().min(length.try_into().unwrap_or(usize::MAX));
            if piece == 0 {
                return Err(Stop::CutShort);
            }
            take(&bytes[..piece])?;
            self.consume(piece);
            length -= piece as u64;
        }
        Ok(())
    }

    pub fn skip(&mut self, header: Header) -> Step<()> {
        self.copy(header.length(), |_| Ok(()))
    }

    /// Passes over the next `length` bytes, and gives the first `most` of them.
    pub fn head(&mut self, length: u64, most: usize) -> Step<Vec<u8>> {
        let mut head = Vec::new();
        self.copy(length, |piece| {
            head.extend_from_slice(&piece[..piece.len().min(most - head.len())]);
            Ok(())
        })?;
        Ok(head)
    }
}

impl Header {
    fn length(self) -> u64 {
        match self {
            Self::Number(_) => 0,
            Self::Length(length) | Self::Fixed(length) => length,
        }
    }
}
