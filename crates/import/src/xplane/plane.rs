//! One plane: its lines, its tables of names, and its events in a spool.

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::programs::Programs;
use super::spool::Spool;
use super::wire::{Header, Step, Stream};
use crate::{limits, number};
use opmeter_model::Name;

/// What an entry of a table costs beside its text, with the room that a table keeps to grow.
const ENTRY_BYTES: usize = 160;
const STAT_BYTES: usize = 64;
/// A plane's own stats are few, but for one that stores a whole tree in them.
const MOST_PLANE_STATS: usize = 256;

/// The stats that the producer reads. The rest are not passed on.
const WANTED: [&str; 16] = [
    "bytes_accessed",
    "correlation_id",
    "device_id",
    "flops",
    "hlo_category",
    "hlo_module",
    "hlo_op",
    "model_flops",
    "module",
    "name",
    "program_id",
    "raw_bytes_accessed",
    "run_id",
    "source",
    "step_num",
    "tf_op",
];

#[derive(Default)]
pub struct Plane {
    pub id: u64,
    pub name: Name,
    pub lines: Vec<Line>,
    /// The events of all the lines in order, each after its length in four bytes.
    pub spool: Spool,
    pub event_types: HashMap<u64, EventType, RandomState>,
    pub stat_names: HashMap<u64, StatName, RandomState>,
    stats: Vec<(u64, Stat<Vec<u8>>)>,
    table_bytes: usize,
}

#[derive(Default)]
pub struct Line {
    pub id: u64,
    pub name: Vec<u8>,
    pub start_ns: i64,
    pub events: u64,
}

/// What all the events with one number share.
#[derive(Default)]
pub struct EventType {
    pub name: Vec<u8>,
    pub display_name: Vec<u8>,
    pub stats: Vec<(u64, Stat<Vec<u8>>)>,
}

pub struct StatName {
    pub text: Vec<u8>,
    /// Its place in [`WANTED`].
    wanted: Option<usize>,
}

impl StatName {
    pub fn key(&self) -> Option<&'static str> {
        self.wanted.map(|position| WANTED[position])
    }
}

pub enum Stat<Text> {
    Double(f64),
    Unsigned(u64),
    Signed(i64),
    Text(Text),
    /// Text that is stored as the name of the stat with this number.
    Reference(u64),
}

impl<Text> Stat<Text> {
    pub fn of_number(field: u32, number: u64) -> Option<Self> {
        match field {
            3 => Some(Self::Unsigned(number)),
            4 => Some(Self::Signed(number as i64)),
            7 => Some(Self::Reference(number)),
            _ => None,
        }
    }

    pub fn of_double(bytes: &[u8]) -> Option<Self> {
        Some(Self::Double(f64::from_le_bytes(bytes.try_into().ok()?)))
    }

    pub fn whole_number(&self) -> Option<u64> {
        match *self {
            Self::Unsigned(number) => Some(number),
            Self::Signed(number) => Some(number as u64),
            _ => None,
        }
    }
}

impl Plane {
    pub fn read(&mut self, stream: &mut Stream<'_>, length: u64, programs: &mut Programs) -> Step<()> {
        let end = stream.position + length;
        while let Some(field) = stream.field(end)? {
            match field {
                (1, Header::Number(id)) => self.id = id,
                (2, Header::Length(length)) => self.name = stream.head(length, 256)?[..].into(),
                (3, Header::Length(length)) => self.read_line(stream, length)?,
                (4, Header::Length(length)) => {
                    let (id, found) = read_entry(stream, length, |stream, id, length| {
                        self.read_event_type(stream, length, id, programs)
                    })?;
                    self.spend(ENTRY_BYTES)?;
                    self.event_types.insert(id, found);
                }
                (5, Header::Length(length)) => {
                    let (id, text) =
                        read_entry(stream, length, |stream, _, length| read_stat_name(stream, length))?;
                    self.spend(ENTRY_BYTES + text.len())?;
                    let wanted = WANTED.iter().position(|known| known.as_bytes() == text);
                    self.stat_names.insert(id, StatName { text, wanted });
                }
                (6, Header::Length(length)) if self.stats.len() < MOST_PLANE_STATS => {
                    self.stats.extend(read_stat(stream, length, |stream, _, length| {
                        stream.copy(length, |_| Ok(()))
                    })?);
                }
                (_, header) => stream.skip(header)?,
            }
        }
        // Each event repeats its type's stats, so there must be few.
        for EventType { stats, .. } in self.event_types.values_mut() {
            let mut is_seen = [false; WANTED.len()];
            stats.retain(|(id, _)| {
                let wanted = self.stat_names.get(id).and_then(|name| name.wanted);
                wanted.is_some_and(|position| !std::mem::replace(&mut is_seen[position], true))
            });
        }
        Ok(())
    }

    fn read_line(&mut self, stream: &mut Stream<'_>, length: u64) -> Step<()> {
        if self.lines.len() == limits::THREADS {
            return Err(limits::exceeded(limits::THREADS, "threads").into());
        }
        let (end, mut line) = (stream.position + length, Line::default());
        let (mut display_id, mut display_name) = (0, Vec::new());
        while let Some(field) = stream.field(end)? {
            match field {
                (1, Header::Number(id)) => line.id = id,
                (2, Header::Length(length)) => line.name = stream.head(length, 256)?,
                (3, Header::Number(time_ns)) => line.start_ns = time_ns as i64,
                (4, Header::Length(length)) => {
                    if length > limits::EVENT_BYTES as u64 {
                        return Err(limits::exceeded(limits::EVENT_BYTES >> 20, "MiB in one event").into());
                    }
                    self.spool.write(&(length as u32).to_ne_bytes())?;
                    self.spool.take_from(stream, length)?;
                    line.events += 1;
                }
                (10, Header::Number(id)) => display_id = id,
                (11, Header::Length(length)) => display_name = stream.head(length, 256)?,
                (_, header) => stream.skip(header)?,
            }
        }
        let id = if display_id == 0 { line.id } else { display_id };
        let name = if display_name.is_empty() { line.name } else { display_name };
        self.lines.push(Line { id, name, ..line });
        Ok(())
    }

    fn read_event_type(
        &mut self,
        stream: &mut Stream<'_>,
        length: u64,
        id: u64,
        programs: &mut Programs,
    ) -> Step<EventType> {
        let (end, mut found) = (stream.position + length, EventType::default());
        let has_programs = self.name.as_bytes().ends_with(b"/host:metadata");
        while let Some(field) = stream.field(end)? {
            match field {
                (2, Header::Length(length)) => found.name = stream.head(length, limits::XPLANE_NAME_BYTES)?,
                (4, Header::Length(length)) => {
                    found.display_name = stream.head(length, limits::XPLANE_NAME_BYTES)?
                }
                (5, Header::Length(length)) => {
                    let stat = read_stat(stream, length, |stream, stat, length| match has_programs {
                        true => programs.set_aside(stream, length, (id, &found.name), stat),
                        false => stream.copy(length, |_| Ok(())),
                    })?;
                    let text_bytes = if let Some((_, Stat::Text(text))) = &stat { text.len() } else { 0 };
                    self.spend(STAT_BYTES + text_bytes)?;
                    found.stats.extend(stat);
                }
                (_, header) => stream.skip(header)?,
            }
        }
        self.spend(found.name.len() + found.display_name.len())?;
        Ok(found)
    }

    fn spend(&mut self, bytes: usize) -> Step<()> {
        self.table_bytes += bytes;
        if self.table_bytes > limits::XPLANE_TABLE_BYTES {
            let limit = limits::XPLANE_TABLE_BYTES >> 20;
            return Err(limits::exceeded(limit, "MiB of names and stats in one plane's tables").into());
        }
        Ok(())
    }

    pub fn has_events(&self) -> bool {
        self.spool.length > 0
    }

    pub fn is_stat_named(&self, id: u64, name: &str) -> bool {
        self.stat_names.get(&id).is_some_and(|found| found.text == name.as_bytes())
    }

    /// One of the plane's own stats.
    pub fn number(&self, name: &str) -> Option<u64> {
        match &self.stats.iter().find(|&&(id, _)| self.is_stat_named(id, name))?.1 {
            Stat::Text(text) => number::integer(text)?.try_into().ok(),
            stat => stat.whole_number(),
        }
    }
}

/// An entry of a map. `read_value` is given the key, which comes first, and the value's length.
fn read_entry<T: Default>(
    stream: &mut Stream<'_>,
    length: u64,
    mut read_value: impl FnMut(&mut Stream<'_>, u64, u64) -> Step<T>,
) -> Step<(u64, T)> {
    let (end, mut key, mut value) = (stream.position + length, 0, T::default());
    while let Some(field) = stream.field(end)? {
        match field {
            (1, Header::Number(number)) => key = number,
            (2, Header::Length(length)) => value = read_value(stream, key, length)?,
            (_, header) => stream.skip(header)?,
        }
    }
    Ok((key, value))
}

fn read_stat_name(stream: &mut Stream<'_>, length: u64) -> Step<Vec<u8>> {
    let (end, mut name) = (stream.position + length, Vec::new());
    while let Some(field) = stream.field(end)? {
        match field {
            (2, Header::Length(length)) => name = stream.head(length, limits::XPLANE_STAT_BYTES)?,
            (_, header) => stream.skip(header)?,
        }
    }
    Ok(name)
}

/// A value that is bytes goes to `take_bytes`, with the stat's number and its length.
fn read_stat(
    stream: &mut Stream<'_>,
    length: u64,
    mut take_bytes: impl FnMut(&mut Stream<'_>, u64, u64) -> Step<()>,
) -> Step<Option<(u64, Stat<Vec<u8>>)>> {
    let (end, mut id, mut value) = (stream.position + length, 0, None);
    while let Some(field) = stream.field(end)? {
        match field {
            (1, Header::Number(number)) => id = number,
            (2, Header::Fixed(length)) => value = Stat::of_double(&stream.head(length, 8)?),
            (5, Header::Length(length)) => {
                value = Some(Stat::Text(stream.head(length, limits::XPLANE_STAT_BYTES)?))
            }
            (6, Header::Length(length)) => take_bytes(stream, id, length)?,
            (field, Header::Number(number)) => value = Stat::of_number(field, number).or(value),
            (_, header) => stream.skip(header)?,
        }
    }
    Ok(value.map(|value| (id, value)))
}
