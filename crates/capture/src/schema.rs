//! The field numbers of everything in a profile. `docs/capture.proto` says the same to other readers.
//!
//! Structs are listed in the `messages!` table. Each enum with data is written by hand below it, as a
//! `oneof`: a message that holds exactly one field, whose number says which variant it is.
//!
//! Old files must keep opening, and older releases must not misread new ones. So:
//!
//! - A number keeps its type and its meaning for ever. Give a new field the next free one.
//! - A field that a file lacks reads as zero, empty or `None`. That must be right for old files.
//! - An older reader skips a new field, but refuses a new variant. A new variant, or a field that changes
//!   what others mean, needs a new version in `file`.
//! - A struct that grows keeps the size that it is charged, from `footprint::counted`.

use super::codec::{Field, Reader, SharedKey, Value, Writer, parse};
use super::damaged;
use super::wire::{FIELD_LIMIT, Message, Raw, take_varint};
use opmeter_model::footprint::{self, counted};
use opmeter_model::{
    ArrayShape, Breakdown, CallPath, Cost, Counters, Detail, Dim, Event, Extent, Fate, Graph, GraphCycles,
    GraphKey, GraphRuns, Histogram, IrSizes, Kind, Name, OpId, OpInfo, OpenSpan, Partition, Peaks, Phase,
    Process, Profile, Row, RowKey, RunEvent, RunKey, RunTime, Runs, Sample, Series, SettingsKey, Shape,
    SlowRun, Stamp, TelemetryKey, Thread, Timing, Tokens, Unsampled, Work, Workers,
};
use opmeter_model::{Error, Result};

/// Stores each struct as a message. Leaving out one of its fields is a compile error.
///
/// The fields after a semicolon came with version 2. Those after a second one came later, but an older
/// reader gets nothing wrong by skipping them, so they raise no version. The size that is charged may
/// follow the name.
macro_rules! messages {
    ($(
        $type:ident $(($size:expr))? {
            $($number:literal $field:ident),* $(; $($newer_number:literal $newer:ident),*
            $(; $($later_number:literal $later:ident),*)?)?
        }
    )*) => {$(
        const _: () = assert!(are_in_order(&[$($number),* $($(, $newer_number)* $($(, $later_number)*)?)?]));

        impl Value for $type {
            $(const SIZE: usize = $size;)?
            const BLOCK: usize = 0 $(+ blocks_of(|value: &Self| &value.$field))*;

            fn write(&self, number: usize, writer: &mut Writer) {
                let Self { $($field),* $($(, $newer)* $($(, $later)*)?)? } = self;
                writer.message(number, |writer| {
                    $($field.write_field($number, writer);)*
                    $(
                        writer.since_version(2, |_writer| { $($newer.write_field($newer_number, _writer);)* });
                        $($($later.write_field($later_number, writer);)*)?
                    )?
                });
            }

            fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
                let message = parse(raw)?;
                Ok(Self {
                    $($field: Field::read_field(&message, $number, reader)?,)*
                    $(
                        $($newer: reader.since_version(2, &message, $newer_number)?,)*
                        $($($later: Field::read_field(&message, $later_number, reader)?,)*)?
                    )?
                })
            }
        }
    )*};
}

/// The function is never called. It only lets the compiler infer the type of a field.
const fn blocks_of<T, F: Field>(_field: fn(&T) -> &F) -> usize {
    F::BLOCKS
}

#[allow(dead_code, reason = "Rust 1.88 overlooks its use in an unnamed constant")]
const fn are_in_order(numbers: &[usize]) -> bool {
    match numbers {
        [] => true,
        [last] => *last < FIELD_LIMIT,
        [first, rest @ ..] => *first < rest[0] && are_in_order(rest),
    }
}

messages! {
    Profile {
        1 rows, 2 paths, 3 runs, 4 telemetry, 5 settings, 6 outside_passes_ns, 7 graphs, 8 counters,
        9 peaks, 10 losses, 11 timeline, 12 threads, 13 processes, 14 labels, 15 overhead_ns;
        16 open_spans
    }

    RowKey(counted::ROW_KEY) { 1 phase, 2 model, 3 kind, 4 graph, 5 parent, 6 index, 7 name, 8 op_type; 9 variant, 10 device }
    Row(counted::ROW) {
        1 time, 2 self_ns, 3 recursive_ns, 4 uncertain_ns, 5 run_order, 6 memory, 7 sizes, 8 work,
        9 failures; 10 helping_ns, 11 workers, 12 details
    }
    IrSizes { 1 calls, 2 before, 3 after }
    Work(counted::WORK) { 1 calls, 2 flops, 3 bytes; 4 without_flops, 5 without_bytes }
    Workers { 1 total_ns, 2 threads }
    Breakdown { 1 named, 2 other }
    Detail { 1 count, 2 total_ns, 3 self_ns, 4 is_partial }
    CallPath { 1 parent, 2 key, 3 count, 4 self_ns }

    Timing { 1 series, 2 histogram }
    Series { 1 count, 2 sum, 3 sum_of_squares, 4 min, 5 max, 6 first, 7 last }
    Sample { 1 at, 2 value }
    Stamp { 1 time_ns, 2 sequence }

    RunKey(counted::RUN_KEY) { 1 model, 2 phase; 3 variant }
    Runs(counted::RUNS) {
        1 time, 2 split, 3 given_total, 4 given_memory, 5 graphs, 6 delegate_total;
        7 workers, 8 unsampled; 9 slowest, 10 tokens
    }
    Unsampled { 1 count, 2 total_ns }
    Tokens { 1 count, 2 runs, 3 total_ns }
    SlowRun { 1 start_unix_ns, 2 duration_ns, 3 waiting_ns, 4 is_unsampled, 5 has_lost_events, 6 events }
    StoredRunEvent { 1 key, 2 offset_ns, 3 duration_ns, 4 self_ns, 5 is_added }
    RunTime { 1 attributed_ns, 2 unattributed_ns, 3 overlap_ns }
    GraphRuns { 1 self_time, 2 step_total } // `tflite_total` in docs/capture.proto

    TelemetryKey { 1 model, 2 name, 3 source, 4 code, 5 graph, 6 op }
    SettingsKey { 1 name, 2 source, 3 key }

    GraphKey(counted::GRAPH_KEY) { 1 model, 2 index; 3 variant }
    Graph { 1 name, 2 is_entry, 3 ops }
    OpInfo(counted::OP_INFO) {
        1 op_type, 2 name, 3 long_name, 4 short_name, 5 description, 6 category, 7 layer,
        8 output_names, 9 operands, 10 results, 11 attributes, 12 calls, 13 replaces, 14 cost;; 15 source
    }
    Cost { 1 flops, 2 transcendentals, 3 bytes, 4 optimal_seconds, 5 lower_bound, 6 changed }
    ArrayShape { 1 element, 2 dims }
    Peaks { 1 flops, 2 transcendentals, 3 bytes }
    Counters { 1 clock_ghz, 2 graphs, 3 extra_metrics }
    GraphCycles { 1 total, 2 ops }

    StoredEvent { 1 key, 2 thread, 3 time_ns, 4 extent, 5 metadata }
    StoredOpenSpan { 1 key, 2 thread, 3 elapsed_ns }
    Thread(counted::THREAD) { 1 process, 2 id, 3 name, 4 split; 5 is_track, 6 device }
    Process(counted::PROCESS) { 1 id, 2 name, 3 origin_unix_ns, 4 host;; 5 fate }
}

/// An [`Event`] whose key is stored in the key table.
struct StoredEvent {
    key: SharedKey,
    thread: u32,
    time_ns: u64,
    extent: Extent,
    metadata: Option<[i64; 2]>,
}

impl Value for Event {
    fn write(&self, number: usize, writer: &mut Writer) {
        let Self { key, thread, time_ns, extent, metadata } = self.clone();
        StoredEvent { key: SharedKey(key), thread, time_ns, extent, metadata }.write(number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        let StoredEvent { key: SharedKey(key), thread, time_ns, extent, metadata } =
            Value::read(raw, reader)?;
        Ok(Self { key, thread, time_ns, extent, metadata })
    }
}

/// An [`OpenSpan`] whose key is stored in the key table.
struct StoredOpenSpan {
    key: SharedKey,
    thread: u32,
    elapsed_ns: u64,
}

impl Value for OpenSpan {
    fn write(&self, number: usize, writer: &mut Writer) {
        let Self { key, thread, elapsed_ns } = self.clone();
        StoredOpenSpan { key: SharedKey(key), thread, elapsed_ns }.write(number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        let StoredOpenSpan { key: SharedKey(key), thread, elapsed_ns } = Value::read(raw, reader)?;
        Ok(Self { key, thread, elapsed_ns })
    }
}

/// A [`RunEvent`] whose key is stored in the key table.
struct StoredRunEvent {
    key: SharedKey,
    offset_ns: u64,
    duration_ns: u64,
    self_ns: u64,
    is_added: bool,
}

impl Value for RunEvent {
    fn write(&self, number: usize, writer: &mut Writer) {
        let Self { key, offset_ns, duration_ns, self_ns, is_added } = self.clone();
        StoredRunEvent { key: SharedKey(key), offset_ns, duration_ns, self_ns, is_added }
            .write(number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        let StoredRunEvent { key: SharedKey(key), offset_ns, duration_ns, self_ns, is_added } =
            Value::read(raw, reader)?;
        Ok(Self { key, offset_ns, duration_ns, self_ns, is_added })
    }
}

impl<A: Field, B: Field> Value for (A, B) {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.message(number, |writer| {
            self.0.write_field(1, writer);
            self.1.write_field(2, writer);
        });
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        let message = parse(raw)?;
        Ok((A::read_field(&message, 1, reader)?, B::read_field(&message, 2, reader)?))
    }
}

impl Value for [i64; 2] {
    fn write(&self, number: usize, writer: &mut Writer) {
        <(i64, i64)>::from(*self).write(number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        <(i64, i64)>::read(raw, reader).map(Self::from)
    }
}

/// Stored as the low half and the high half.
impl Value for u128 {
    fn write(&self, number: usize, writer: &mut Writer) {
        (*self as u64, (self >> 64) as u64).write(number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        <(u64, u64)>::read(raw, reader).map(|(low, high)| Self::from(high) << 64 | Self::from(low))
    }
}

impl Value for i128 {
    fn write(&self, number: usize, writer: &mut Writer) {
        (*self as u64, (self >> 64) as i64).write(number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        <(u64, i64)>::read(raw, reader).map(|(low, high)| Self::from(high) << 64 | Self::from(low))
    }
}

fn unknown(what: &str) -> Error {
    Error::Unsupported(format!("the capture holds {what} that this version of opmeter does not know"))
}

impl Value for Kind {
    fn write(&self, number: usize, writer: &mut Writer) {
        (*self as u32).write(number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        Self::from_bits(u32::read(raw, reader)?).ok_or_else(|| unknown("a kind of event"))
    }
}

impl Value for Phase {
    fn write(&self, number: usize, writer: &mut Writer) {
        (*self as u32).write(number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        Self::from_number(u32::read(raw, reader)?).ok_or_else(|| unknown("a phase"))
    }
}

impl Value for Fate {
    fn write(&self, number: usize, writer: &mut Writer) {
        (*self as u32).write(number, writer);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        let number = u32::read(raw, reader)?;
        let known = Self::ALL.into_iter().find(|&fate| fate as u32 == number);
        known.ok_or_else(|| unknown("a fate of a process"))
    }
}

/// Stored as packed pairs: how many empty buckets to skip, then the next bucket's count.
impl Value for Histogram {
    fn write(&self, number: usize, writer: &mut Writer) {
        let start = writer.out.open(number);
        let mut next = 0;
        for (bucket, count) in self.buckets() {
            writer.budget.spend_memory(footprint::BUCKET);
            writer.out.bare_varint((bucket - next).into());
            writer.out.bare_varint(count);
            next = bucket + 1;
        }
        writer.out.close(start);
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        let mut rest = raw.bytes()?;
        let mut histogram = Self::default();
        let mut next = 0;
        while !rest.is_empty() {
            let bucket = take_varint(&mut rest)?.saturating_add(next);
            let count = take_varint(&mut rest)?;
            if bucket > Self::LAST_BUCKET.into() || count == 0 {
                return Err(damaged("a histogram has an impossible bucket"));
            }
            reader.budget.spend_memory(footprint::BUCKET);
            histogram.add(bucket as u16, count);
            next = bucket + 1;
        }
        reader.budget.check()?;
        Ok(histogram)
    }
}

/// The number and the contents of the one field among the first `choices` that is there.
fn one_of(raw: Raw<'_>, choices: usize) -> Result<(usize, Raw<'_>)> {
    let message: Message = parse(raw)?;
    let mut present = (1..=choices).filter(|&number| message.count(number) > 0);
    match (present.next(), present.next()) {
        (Some(number), None) => Ok((number, message.single(number)?)),
        (None, _) => Err(unknown("a form of value")),
        _ => Err(damaged("a value has two forms at once")),
    }
}

impl Value for Partition {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.message(number, |writer| match self {
            Self::Index(index) => index.write(1, writer),
            Self::Named(name) => name.write(2, writer),
        });
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        match one_of(raw, 2)? {
            (1, raw) => i64::read(raw, reader).map(Self::Index),
            (_, raw) => Name::read(raw, reader).map(Self::Named),
        }
    }
}

impl Value for OpId {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.message(number, |writer| match self {
            Self::Index(index) => index.write(1, writer),
            Self::Name(name) => name.write(2, writer),
            &Self::Inner { partition, index } => (partition, index).write(3, writer),
        });
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        match one_of(raw, 3)? {
            (1, raw) => i64::read(raw, reader).map(Self::Index),
            (2, raw) => Name::read(raw, reader).map(Self::Name),
            (_, raw) => Value::read(raw, reader).map(|(partition, index)| Self::Inner { partition, index }),
        }
    }
}

impl Value for Extent {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.message(number, |writer| match *self {
            Self::Span { duration_ns } => duration_ns.write(1, writer),
            Self::Added { duration_ns } => duration_ns.write(2, writer),
            Self::Open => true.write(3, writer),
            Self::Status { source, code } => (source, code).write(4, writer),
        });
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        match one_of(raw, 4)? {
            (1, raw) => raw.varint().map(|duration_ns| Self::Span { duration_ns }),
            (2, raw) => raw.varint().map(|duration_ns| Self::Added { duration_ns }),
            (3, raw) => raw.varint().map(|_| Self::Open),
            (_, raw) => Value::read(raw, reader).map(|(source, code)| Self::Status { source, code }),
        }
    }
}

impl Value for Dim {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.message(number, |writer| match self {
            Self::Static(size) => size.write(1, writer),
            Self::Bounded(bound) => bound.write(2, writer),
            Self::Unknown => true.write(3, writer),
        });
    }

    fn read(raw: Raw, _: &mut Reader) -> Result<Self> {
        match one_of(raw, 3)? {
            (1, raw) => raw.varint().map(Self::Static),
            (2, raw) => raw.varint().map(Self::Bounded),
            (_, raw) => raw.varint().map(|_| Self::Unknown),
        }
    }
}

/// The dimensions are stored in a message of their own, so that a scalar's empty list differs from an
/// unknown rank.
impl Field for Option<Vec<Dim>> {
    fn write_field(&self, number: usize, writer: &mut Writer) {
        if let Some(dims) = self {
            writer.message(number, |writer| dims.write_field(1, writer));
        }
    }

    fn read_field(message: &Message, number: usize, reader: &mut Reader) -> Result<Self> {
        match message.single(number)? {
            Raw::Absent => Ok(None),
            raw => Field::read_field(&parse(raw)?, 1, reader).map(Some),
        }
    }
}

impl Value for Shape {
    fn write(&self, number: usize, writer: &mut Writer) {
        writer.budget.enter_shape();
        writer.message(number, |writer| match self {
            Self::Array(array) => array.write(1, writer),
            Self::Tuple(elements) => writer.message(2, |writer| elements.write_field(1, writer)),
        });
        writer.budget.leave_shape();
    }

    fn read(raw: Raw, reader: &mut Reader) -> Result<Self> {
        reader.budget.enter_shape();
        reader.budget.check()?;
        let shape = match one_of(raw, 2)? {
            (1, raw) => Self::Array(Value::read(raw, reader)?),
            (_, raw) => Self::Tuple(Field::read_field(&parse(raw)?, 1, reader)?),
        };
        reader.budget.leave_shape();
        Ok(shape)
    }
}
