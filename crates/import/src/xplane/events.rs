//! Turns a plane's events into those that XLA's JSON would have.

use std::io::Read;

use super::plane::{Plane, Stat};
use super::programs::Programs;
use super::spool::checked;
use super::wire::{Step, Stop, Value, fields};
use crate::document::OnEvent;
use crate::event::Event;
use crate::json::Scanner;
use crate::limits;

/// Notes that tie other events together. XLA keeps them out of its JSON.
const NOTES: [&str; 13] = [
    "MapAndBatchConsume",
    "MapAndBatchProduce",
    "MemoryAllocation",
    "MemoryDeallocation",
    "ParallelInterleaveConsume",
    "ParallelInterleaveInitializeInput",
    "ParallelInterleaveProduce",
    "ParallelMapConsume",
    "ParallelMapProduce",
    "ParseExampleConsume",
    "ParseExampleProduce",
    "PrefetchConsume",
    "PrefetchProduce",
];

/// How many events could not be passed on.
#[derive(Default)]
pub struct LeftOut {
    pub sums: u64,
    pub nameless: u64,
}

pub fn replay(
    plane: &mut Plane,
    process: u64,
    programs: &mut Programs,
    on_event: OnEvent<'_>,
) -> Step<LeftOut> {
    let mut spool = std::mem::take(&mut plane.spool);
    let mut events = spool.read_from(0)?;
    let mut writer =
        Writer { plane, programs, on_event, process, json: Vec::new(), left_out: LeftOut::default() };
    writer.name("process_name", 0, plane.name.as_bytes())?;
    let mut event = Vec::new();
    for line in &plane.lines {
        // The JSON has only the lower half of a line's number.
        let thread = line.id as u32;
        writer.name("thread_name", thread, &line.name)?;
        for _ in 0..line.events {
            let mut length = [0; 4];
            checked(events.read_exact(&mut length))?;
            event.resize(u32::from_ne_bytes(length) as usize, 0);
            checked(events.read_exact(&mut event))?;
            writer.event(&event, thread, line.start_ns)?;
        }
    }
    Ok(writer.left_out)
}

struct Writer<'a> {
    plane: &'a Plane,
    programs: &'a mut Programs,
    on_event: OnEvent<'a>,
    process: u64,
    json: Vec<u8>,
    left_out: LeftOut,
}

impl Writer<'_> {
    fn name(&mut self, what: &str, thread: u32, name: &[u8]) -> Step<()> {
        self.begin(b"M", thread, what.as_bytes());
        self.json.extend_from_slice(br#""args":{"#);
        self.text("name", name);
        self.finish()
    }

    fn event(&mut self, message: &[u8], thread: u32, line_start_ns: i64) -> Step<()> {
        let (mut id, mut offset_ps, mut duration_ps) = (0, Some(0), 0);
        for field in fields(message) {
            match field? {
                (1, Value::Number(number)) => id = number,
                (2, Value::Number(number)) => offset_ps = Some(number as i64),
                (3, Value::Number(number)) => duration_ps = number as i64,
                (5, Value::Number(_)) => offset_ps = None,
                _ => {}
            }
        }
        let (Some(shared), Some(offset_ps)) = (self.plane.event_types.get(&id), offset_ps) else {
            *if offset_ps.is_some() { &mut self.left_out.nameless } else { &mut self.left_out.sums } += 1;
            return Ok(());
        };
        if NOTES.iter().any(|note| note.as_bytes() == shared.name) {
            return Ok(());
        }
        let has_two_names = !shared.display_name.is_empty();
        self.begin(b"X", thread, if has_two_names { &shared.display_name } else { &shared.name });
        self.microseconds("ts", i128::from(line_start_ns) * 1000 + i128::from(offset_ps));
        self.microseconds("dur", duration_ps.into());
        self.json.extend_from_slice(br#""args":{"#);
        if has_two_names {
            self.text("long_name", &shared.name[..shared.name.len().min(limits::XPLANE_STAT_BYTES)]);
        }
        shared.stats.iter().for_each(|(id, stat)| self.stat(*id, stat));
        for field in fields(message) {
            // A reference of a few bytes can stand for a long text.
            if let (4, Value::Bytes(stat)) = field?
                && self.json.len() < limits::EVENT_BYTES
            {
                self.own_stat(stat)?;
            }
        }
        self.finish()
    }

    fn own_stat(&mut self, message: &[u8]) -> Step<()> {
        let (mut id, mut value) = (0, None);
        for field in fields(message) {
            match field? {
                (1, Value::Number(number)) => id = number,
                (2, Value::Fixed(bytes)) => value = Stat::of_double(bytes),
                (5, Value::Bytes(text)) => {
                    value = Some(Stat::Text(&text[..text.len().min(limits::XPLANE_STAT_BYTES)]))
                }
                (field, Value::Number(number)) => value = Stat::of_number(field, number).or(value),
                _ => {}
            }
        }
        value.inspect(|stat| self.stat(id, stat));
        Ok(())
    }

    fn stat(&mut self, id: u64, stat: &Stat<impl AsRef<[u8]>>) {
        let names = &self.plane.stat_names;
        let Some(key) = names.get(&id).and_then(|name| name.key()) else { return };
        match stat {
            _ if key == "program_id" => {
                stat.whole_number().into_iter().for_each(|id| self.programs.note_run(id))
            }
            Stat::Double(number) => self.text(key, number.to_string().as_bytes()),
            Stat::Unsigned(number) => self.number(key, *number),
            Stat::Signed(number) => self.number(key, *number),
            Stat::Text(text) => self.text(key, text.as_ref()),
            Stat::Reference(id) => self.text(key, names.get(id).map_or(&[], |name| &name.text)),
        }
    }

    fn begin(&mut self, phase: &[u8], thread: u32, name: &[u8]) {
        self.json.clear();
        self.json.push(b'{');
        self.text("ph", phase);
        self.number("pid", self.process);
        self.number("tid", thread);
        self.text("name", name);
    }

    fn key(&mut self, key: &str) {
        self.json.push(b'"');
        self.json.extend_from_slice(key.as_bytes());
        self.json.extend_from_slice(b"\":");
    }

    /// The scanner takes any other byte as it is, and a comma before a closing brace.
    fn text(&mut self, key: &str, mut text: &[u8]) {
        self.key(key);
        self.json.push(b'"');
        while let Some(at) = crate::json::find_quote_or_backslash(text, 0) {
            self.json.extend_from_slice(&text[..at]);
            self.json.extend_from_slice(&[b'\\', text[at]]);
            text = &text[at + 1..];
        }
        self.json.extend_from_slice(text);
        self.json.extend_from_slice(b"\",");
    }

    fn number(&mut self, key: &str, number: impl itoa::Integer) {
        self.key(key);
        self.json.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        self.json.push(b',');
    }

    fn microseconds(&mut self, key: &str, picoseconds: i128) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(picoseconds.unsigned_abs()).as_bytes();
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(6));
        self.key(key);
        let sign = if picoseconds < 0 { "-" } else { "" }.as_bytes();
        let whole = if whole.is_empty() { b"0" } else { whole };
        for part in [sign, whole, &b".000000"[..7 - fraction.len()], fraction, b","] {
            self.json.extend_from_slice(part);
        }
    }

    fn finish(&mut self) -> Step<()> {
        self.json.extend_from_slice(b"}}");
        let mut event = Event::default();
        event.scan(&mut Scanner::new(&self.json), &self.json).map_err(|_| Stop::Damaged)?;
        Ok((self.on_event)(&event)?)
    }
}
