//! Walks a trace's outer structure through a window that holds a few events at a time.
//!
//! ```text
//! buffer:  | already read | start ... still to read ... end | free |
//! ```
//!
//! A scan never resumes. If it runs out of bytes, the unread part moves to the front, more is read, and
//! the scan starts again from `start`. The buffer doubles when one event fills it. An event borrows from
//! the buffer, so it is valid only during the call that it is handed to.
//!
//! Running out of input is not an error, since a tracer that crashed leaves a trace with no end.

use super::event::Event;
use super::json::{Scan, Scanner, Stop, find_quote_or_backslash, unescape};
use super::source::Source;
use super::{limits, number};
use opmeter_model::{Error, Result};

/// What a trace says outside its events.
#[derive(Default)]
pub struct Document {
    /// The Unix time at which the trace's clock read 0, or 0.
    pub origin_unix_ns: u64,
    pub is_cut_short: bool,
    /// Whether it has the keys that PyTorch's profiler writes first.
    pub has_kineto_header: bool,
    /// The parts beside the events that hold recorded data.
    pub other_recordings: Vec<&'static str>,
}

const OTHER_RECORDINGS: [&str; 3] = ["samples", "systemTraceEvents", "powerTraceAsString"];

pub type OnEvent<'a> = &'a mut dyn FnMut(&Event<'_>) -> Result<()>;

pub fn read(source: Source<'_>, on_event: OnEvent<'_>) -> Result<Document> {
    let mut window = Window { source, buffer: vec![0; 256 << 10], start: 0, end: 0, offset: 0, lines: 0 };
    let mut document = Document::default();
    document.is_cut_short = match window.document(&mut document, on_event) {
        Ok(()) => window.source.is_cut_short,
        Err(Halt::CutShort) => true,
        Err(Halt::Failed(error)) => return Err(error),
    };
    Ok(document)
}

pub fn not_a_trace(why: &str) -> Error {
    Error::Unsupported(format!("not a capture or a Chrome trace: {why}"))
}

enum Halt {
    CutShort,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Step<T> = Result<T, Halt>;

struct Window<'a> {
    source: Source<'a>,
    buffer: Vec<u8>,
    /// The part of `buffer` that is still to be read.
    start: usize,
    end: usize,
    /// The bytes and the line breaks that came before `buffer`.
    offset: u64,
    lines: u64,
}

impl Window<'_> {
    fn document(&mut self, document: &mut Document, on_event: OnEvent<'_>) -> Step<()> {
        match self.peek() {
            Ok(b'[') => self.events(on_event)?,
            Ok(b'{') => self.object(document, on_event)?,
            Err(Halt::CutShort) if !self.source.is_cut_short => {
                return Err(Error::InvalidData("the file is empty".into()).into());
            }
            Err(halt) => return Err(halt),
            Ok(_) => {
                let head = &self.buffer[self.start..self.end.min(self.start + 12)];
                let why = format!("it starts with \"{}\", not with JSON's {{ or [", head.escape_ascii());
                return Err(not_a_trace(&why).into());
            }
        }
        if self.only_padding_remains()? {
            return Ok(());
        }
        let place = self.place();
        Err(Error::InvalidData(format!("more follows the end of the trace, {place}; give each trace a file"))
            .into())
    }

    fn object(&mut self, document: &mut Document, on_event: OnEvent<'_>) -> Step<()> {
        self.start += 1;
        let mut has_events = false;
        while let Some(key) = self.scan(|scanner| Ok(scanner.key()?.map(|key| unescape(key).into_owned())))? {
            match (&key[..], self.peek()?) {
                (b"traceEvents", b'[') => {
                    has_events = true;
                    self.events(on_event)?;
                }
                (b"beginningOfTime", _) => {
                    let origin = self.scan(|scanner| scanner.value().map(number::nanoseconds))?;
                    document.origin_unix_ns = origin.unwrap_or(0).try_into().unwrap_or(0);
                }
                (b"baseTimeNanoseconds", _) => {
                    let origin = self.scan(|scanner| scanner.value().map(number::integer))?;
                    document.origin_unix_ns = origin.unwrap_or(0).try_into().unwrap_or(0);
                }
                (key, b'"' | b'[' | b'{') => {
                    let before = self.offset + self.start as u64;
                    self.skip_value()?;
                    let is_empty = self.offset + self.start as u64 - before <= 2;
                    document.has_kineto_header |= key == b"deviceProperties";
                    let known = OTHER_RECORDINGS.into_iter().find(|known| known.as_bytes() == key);
                    let is_new = |key: &&str| !is_empty && !document.other_recordings.contains(key);
                    document.other_recordings.extend(known.filter(is_new));
                }
                _ => self.scan(|scanner| scanner.value().map(drop))?,
            }
            self.scan(|scanner| scanner.separator(b'}'))?;
        }
        if has_events { Ok(()) } else { Err(not_a_trace("this JSON has no \"traceEvents\" array").into()) }
    }

    fn events(&mut self, on_event: OnEvent<'_>) -> Step<()> {
        self.start += 1;
        while self.peek()? != b']' {
            let bytes = &self.buffer[self.start..self.end];
            let mut scanner = Scanner::new(bytes);
            let mut event = Event::default();
            if let Err(stop) = event.scan(&mut scanner, bytes) {
                self.recover(stop, scanner.at)?;
                continue;
            }
            on_event(&event)?;
            self.start += scanner.at;
            self.peek()?;
            self.scan(|scanner| scanner.separator(b']'))?;
        }
        self.start += 1;
        Ok(())
    }

    /// Passes over a string, array or object of any size, such as a system trace.
    fn skip_value(&mut self) -> Step<()> {
        let mut depth = 0;
        loop {
            let byte = self.peek()?;
            self.start += 1;
            match byte {
                b'"' => self.skip_string()?,
                b'[' | b'{' if depth == limits::JSON_DEPTH => return self.recover(Stop::TooDeep, 0),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    fn skip_string(&mut self) -> Step<()> {
        loop {
            self.start = find_quote_or_backslash(&self.buffer[..self.end], self.start).unwrap_or(self.end);
            match self.buffer[self.start..self.end] {
                [b'"', ..] => {
                    self.start += 1;
                    return Ok(());
                }
                [_, _, ..] => self.start += 2,
                _ => self.refill()?,
            }
        }
    }

    /// Discards white space, and returns the byte after it.
    fn peek(&mut self) -> Step<u8> {
        loop {
            let mut scanner = Scanner::new(&self.buffer[self.start..self.end]);
            let byte = scanner.peek();
            self.start += scanner.at;
            match byte {
                Ok(byte) => return Ok(byte),
                Err(_) => self.refill()?,
            }
        }
    }

    /// Runs `step`, again with more input if it ran out.
    fn scan<T>(&mut self, step: impl Fn(&mut Scanner<'_>) -> Scan<T>) -> Step<T> {
        loop {
            let mut scanner = Scanner::new(&self.buffer[self.start..self.end]);
            match step(&mut scanner) {
                Ok(value) => {
                    self.start += scanner.at;
                    return Ok(value);
                }
                Err(stop) => self.recover(stop, scanner.at)?,
            }
        }
    }

    /// Succeeds if the scan that stopped `at` bytes in is worth another try.
    #[cold]
    fn recover(&mut self, stop: Stop, at: usize) -> Step<()> {
        let expected = match stop {
            Stop::Incomplete => return self.refill(),
            Stop::TooDeep => {
                return Err(limits::exceeded(limits::JSON_DEPTH, "levels of JSON nesting").into());
            }
            Stop::NoValue => "a value",
            Stop::NoKey => "a key in double quotes",
            Stop::NoColon => "a colon",
            Stop::NoComma => "a comma or a closing bracket",
        };
        self.start += at;
        let (found, place) = (self.buffer[self.start].escape_ascii(), self.place());
        // A file system can leave zeros where a crashed writer's last blocks should be.
        if self.only_padding_remains()? {
            return Err(Halt::CutShort);
        }
        Err(Error::InvalidData(format!("invalid JSON {place}: expected {expected}, found '{found}'")).into())
    }

    fn only_padding_remains(&mut self) -> Step<bool> {
        loop {
            match self.peek() {
                Ok(0 | 0x1a) => self.start += 1,
                Ok(_) => return Ok(false),
                Err(Halt::CutShort) => return Ok(true),
                Err(failed) => return Err(failed),
            }
        }
    }

    fn place(&self) -> String {
        let line = self.lines + count_lines(&self.buffer[..self.start]) + 1;
        format!("at line {line}, byte {}", self.offset + self.start as u64)
    }

    fn refill(&mut self) -> Step<()> {
        self.offset += self.start as u64;
        self.lines += count_lines(&self.buffer[..self.start]);
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;
        if self.end >= limits::EVENT_BYTES {
            let what = format!("MiB in one event, {}", self.place());
            return Err(limits::exceeded(limits::EVENT_BYTES >> 20, &what).into());
        }
        if self.end == self.buffer.len() {
            self.buffer.resize(self.end * 2, 0);
        }
        match self.source.fill(&mut self.buffer[self.end..])? {
            0 => return Err(Halt::CutShort),
            length => self.end += length,
        }
        Ok(())
    }
}

/// Sums in single bytes, which the compiler does sixteen at a time.
fn count_lines(bytes: &[u8]) -> u64 {
    let in_chunk = |chunk: &[u8]| chunk.iter().map(|&byte| u8::from(byte == b'\n')).sum::<u8>();
    bytes.chunks(224).map(|chunk| u64::from(in_chunk(chunk))).sum()
}
