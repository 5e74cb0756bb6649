//! `pprof`: a gzipped `perftools.profiles.Profile`, with a sample for each call path.
//!
//! Encoded messages that follow one another read as one message with all their fields. So each
//! string, location and sample is encoded as soon as it is known, and no tree of them is built.

use std::borrow::Cow;
use std::io::{self, Write};

use flate2::Compression;
use flate2::bufread::GzEncoder;
use prost::Message;

use super::{sampling_notes, stacks};
use crate::{Options, query};
use opmeter_model::{Lookup, Name, Profile, Result, Weights};

/// The one mapping, which every location is in.
const MAPPING_ID: u64 = 1;

pub fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let mut file = File::default();
    file.string("");
    let has_devices = stacks::chosen(profile, &options.view).any(|(_, path)| !path.key.device.is_empty());
    let device_time = has_devices.then_some(("device_time", "nanoseconds"));
    // The last type is the one that pprof shows first.
    for (quantity, unit) in
        [Some(("calls", "count")), device_time, Some(("time", "nanoseconds"))].into_iter().flatten()
    {
        let sample_type = ValueType { quantity: file.string(quantity), unit: file.string(unit) };
        file.append(Field::SampleType(sample_type));
    }
    // With `has_functions`, pprof looks for no binary to take symbols from.
    file.append(Field::Mapping(Mapping { id: MAPPING_ID, has_functions: true }));

    let names = stacks::frame_names(profile);
    let (mut locations, mut label_texts) = (Lookup::<Cow<str>, u64>::default(), Lookup::default());
    let mut add = |frames: Vec<_>, variant: &Name, device: &Name, count: u64, ns: u64| {
        let location = |name| *locations.entry(name).or_insert_with_key(|name| file.location(name));
        let location_ids = frames.into_iter().map(location).collect();
        let (host_ns, device_ns) = if device.is_empty() { (ns, 0) } else { (0, ns) };
        let values = [Some(count), has_devices.then_some(device_ns), Some(host_ns)];
        let values =
            values.into_iter().flatten().map(|value| i64::try_from(value).unwrap_or(i64::MAX)).collect();
        let mut labels = Vec::new();
        for (name, value) in [("variant", variant), ("device", device)] {
            if !value.is_empty() {
                let [key, text] = [Cow::Borrowed(name), value.to_string().into()]
                    .map(|text| *label_texts.entry(text).or_insert_with_key(|text| file.string(text)));
                labels.push(Label { key, text });
            }
        }
        file.append(Field::Sample(Sample { location_ids, values, labels }));
    };
    let weights = Weights::of(profile);
    for (position, path) in stacks::chosen(profile, &options.view) {
        if path.count == 0 && path.self_ns == 0 {
            continue;
        }
        let device = stacks::device_frame(&path.key).map(Cow::Owned);
        let frames = stacks::ancestry(profile, position).map(|at| Cow::Borrowed(&*names[at]));
        let [count, ns] =
            [path.count, path.self_ns].map(|sum| Weights::scale(sum, weights.of_path(position)));
        add(frames.chain(device).collect(), &path.key.variant, &path.key.device, count, ns);
    }
    for (name, key, runs) in stacks::never_sampled(profile, &options.view) {
        add(vec![name.into()], &key.variant, &Name::default(), runs.count, runs.total_ns);
    }
    let alarms = query::alarms(profile).into_iter().map(|alarm| alarm.message);
    let notes = alarms.chain(query::still_running(profile)).chain(sampling_notes(profile, &options.view));
    let labels = profile.labels.iter().map(|(key, value)| format!("{key}: {value}"));
    let losses = profile.losses.iter().map(|(cause, count)| format!("loss {cause}: {count}"));
    for comment in notes.chain(labels).chain(losses) {
        let position = file.string(&comment);
        file.append(Field::Comment(position));
    }

    io::copy(&mut GzEncoder::new(&file.bytes[..], Compression::default()), out)?;
    Ok(())
}

/// The encoded `Profile` so far.
#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    string_count: u64,
}

impl File {
    fn append(&mut self, field: Field) {
        field.encode(&mut self.bytes);
    }

    /// Adds text to the string table, and returns its position there.
    fn string(&mut self, text: &str) -> u64 {
        self.append(Field::StringTable(text.into()));
        self.string_count += 1;
        self.string_count - 1
    }

    /// Adds a function and a location in it. The position of the name is the id of both.
    fn location(&mut self, name: &str) -> u64 {
        let id = self.string(name);
        self.append(Field::Function(Function { id, name: id }));
        let line = Some(Line { function_id: id });
        self.append(Field::Location(Location { id, mapping_id: MAPPING_ID, line }));
        id
    }
}

// The rest of this file is the part of pprof's profile.proto that is written. Text is given as a
// position in the string table.

/// One element of one of `Profile`'s repeated fields.
#[derive(prost::Oneof)]
enum Field {
    #[prost(message, tag = "1")]
    SampleType(ValueType),
    #[prost(message, tag = "2")]
    Sample(Sample),
    #[prost(message, tag = "3")]
    Mapping(Mapping),
    #[prost(message, tag = "4")]
    Location(Location),
    #[prost(message, tag = "5")]
    Function(Function),
    #[prost(string, tag = "6")]
    StringTable(String),
    #[prost(uint64, tag = "13")]
    Comment(u64),
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    quantity: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    /// The innermost frame comes first.
    #[prost(uint64, repeated, tag = "1")]
    location_ids: Vec<u64>,
    /// One for each sample type.
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(message, optional, tag = "4")]
    line: Option<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
}

/// It has no system name, so pprof does not strip `<...>` from the name as it would from C++.
#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
}
