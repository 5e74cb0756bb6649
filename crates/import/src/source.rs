//! The bytes of a trace as UTF-8, through gzip, a byte-order mark or UTF-16.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::rc::Rc;

use encoding_rs::{Decoder, UTF_16BE, UTF_16LE};
use flate2::bufread::GzDecoder;

use super::limits;
use opmeter_model::{Error, Result};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub struct Source<'a> {
    text: Box<dyn Read + 'a>,
    text_bytes: u64,
    /// How much of the file has been read, if it is a gzip.
    compressed_bytes: Option<Rc<Cell<u64>>>,
    /// The gzip stream stopped before its end.
    pub is_cut_short: bool,
}

impl<'a> Source<'a> {
    pub fn open(input: &'a mut dyn Read) -> Result<Self> {
        let mut source =
            Self { text: Box::new(input), text_bytes: 0, compressed_bytes: None, is_cut_short: false };
        let mut head = source.head()?;
        if head.starts_with(&GZIP_MAGIC) {
            let count = Rc::default();
            let file = Counted { inner: Box::new(Cursor::new(head).chain(source.text)), count };
            source.compressed_bytes = Some(Rc::clone(&file.count));
            source.text = Box::new(Gunzip(Some(GzDecoder::new(BufReader::with_capacity(32 << 10, file)))));
            head = source.head()?;
        }
        // JSON starts with ASCII, so a zero byte gives UTF-16 away even without a mark.
        let (mark, utf16) = match head[..] {
            [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] | [b'[' | b'{', 0, 0, 0] | [0, 0, 0, b'[' | b'{'] => {
                return Err(Error::Unsupported("the text is UTF-32; save it as UTF-8".into()));
            }
            [0xef, 0xbb, 0xbf, ..] => (3, None),
            [0xff, 0xfe, ..] => (2, Some(UTF_16LE)),
            [0xfe, 0xff, ..] => (2, Some(UTF_16BE)),
            [1..=127, 0, 1..=127, 0] => (0, Some(UTF_16LE)),
            [0, 1..=127, 0, 1..=127] => (0, Some(UTF_16BE)),
            _ => (0, None),
        };
        source.text = Box::new(Cursor::new(head.split_off(mark)).chain(source.text));
        if let Some(encoding) = utf16 {
            let decoder = encoding.new_decoder_without_bom_handling();
            source.text = Box::new(BufReader::new(Utf16 { units: BufReader::new(source.text), decoder }));
        }
        Ok(source)
    }

    fn head(&mut self) -> Result<Vec<u8>> {
        let mut head = [0; 4];
        let length = self.fill(&mut head)?;
        Ok(head[..length].to_vec())
    }

    /// The next bytes, which stay to be read.
    pub fn peek(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut head = vec![0; length];
        let length = self.fill(&mut head)?;
        head.truncate(length);
        let rest = std::mem::replace(&mut self.text, Box::new(io::empty()));
        self.text = Box::new(Cursor::new(head.clone()).chain(rest));
        Ok(head)
    }

    /// Fills `buffer`, unless the input ends first.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let is_gzip = self.compressed_bytes.is_some();
        let mut filled = 0;
        while filled < buffer.len() && !self.is_cut_short {
            match self.text.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(length) => filled += length,
                Err(cause) => match cause.kind() {
                    ErrorKind::Interrupted => {}
                    ErrorKind::UnexpectedEof if is_gzip => self.is_cut_short = true,
                    ErrorKind::InvalidInput | ErrorKind::InvalidData if is_gzip => {
                        return Err(Error::InvalidData(format!("the gzip is damaged: {cause}")));
                    }
                    _ => return Err(Error::io("cannot read", cause)),
                },
            }
        }
        self.text_bytes += filled as u64;
        self.check_size()?;
        Ok(filled)
    }

    fn check_size(&self) -> Result<()> {
        if self.text_bytes > limits::TEXT_BYTES {
            return Err(limits::exceeded(limits::TEXT_BYTES >> 30, "GiB of text"));
        }
        let allowed =
            |count: &Rc<Cell<u64>>| limits::FREE_EXPANSION_BYTES.max(count.get() * limits::EXPANSION);
        if self.compressed_bytes.as_ref().is_some_and(|count| self.text_bytes > allowed(count)) {
            return Err(Error::Limit(format!(
                "the gzip expands past the limit of {} times its size; if it is a real trace, unpack it first",
                limits::EXPANSION
            )));
        }
        Ok(())
    }
}

struct Counted<'a> {
    inner: Box<dyn Read + 'a>,
    count: Rc<Cell<u64>>,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&length| self.count.set(self.count.get() + length as u64))
    }
}

/// Reads every member of a gzip and, as `gzip -d` does, ignores padding after the last.
struct Gunzip<'a>(Option<GzDecoder<BufReader<Counted<'a>>>>);

impl Read for Gunzip<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(buffer)?;
            if length > 0 {
                return Ok(length);
            }
            let has_more = member.get_mut().fill_buf()?.first() == GZIP_MAGIC.first();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Reads UTF-16 as UTF-8. The buffer that it reads into must have room for a whole character.
///
/// The decoder is never told that the input has ended. It would turn half a character into U+FFFD,
/// and a trace that was only cut short would then be invalid JSON.
struct Utf16<'a> {
    units: BufReader<Box<dyn Read + 'a>>,
    decoder: Decoder,
}

impl Read for Utf16<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (_, read, written, _) = self.decoder.decode_to_utf8(self.units.fill_buf()?, buffer, false);
            self.units.consume(read);
            if written > 0 || read == 0 {
                return Ok(written);
            }
        }
    }
}
