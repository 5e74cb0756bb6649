//! `pprof`: a gzipped `perftools.profiles.Profile`, with a sample for each call path.

use std::io::Write;

use prost::encoding::{bytes, uint64};

use super::stacks;
use crate::Options;
use opmeter_capture::checksum::CRC32;
use opmeter_model::Result;
use opmeter_model::{Lookup, Profile};

// The fields of `Profile` in profile.proto.
const SAMPLE_TYPE: u32 = 1;
const SAMPLE: u32 = 2;
const MAPPING: u32 = 3;
const LOCATION: u32 = 4;
const FUNCTION: u32 = 5;
const STRING_TABLE: u32 = 6;
const COMMENT: u32 = 13;

pub fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let mut message = Message::default();
    message.string("");
    // The last type is the one that pprof shows first.
    for (quantity, unit) in [("calls", "count"), ("time", "nanoseconds")] {
        let value_type = numbers(&[(1, message.string(quantity)), (2, message.string(unit))]);
        message.add(SAMPLE_TYPE, value_type);
    }
    // `id` and `has_functions`, so that pprof looks for no binary to take symbols from.
    message.add(MAPPING, numbers(&[(1, 1), (7, 1)]));

    let names = stacks::frame_names(profile);
    let mut locations = Lookup::default();
    for (position, path) in stacks::chosen(profile, &options.view) {
        if path.count == 0 && path.self_ns == 0 {
            continue;
        }
        let stack: Vec<u64> = stacks::ancestry(profile, position)
            .map(|at| *locations.entry(names[at].as_str()).or_insert_with(|| message.location(&names[at])))
            .collect();
        let mut sample = Vec::new();
        uint64::encode_packed(1, &stack, &mut sample);
        uint64::encode_packed(
            2,
            &[path.count, path.self_ns].map(|value| value.min(i64::MAX as u64)),
            &mut sample,
        );
        message.add(SAMPLE, sample);
    }
    let labels = profile.labels.iter().map(|(key, value)| format!("{key}: {value}"));
    for comment in labels.chain(profile.losses.iter().map(|(cause, count)| format!("loss {cause}: {count}")))
    {
        let position = message.string(&comment);
        uint64::encode(COMMENT, &position, &mut message.bytes);
    }

    Ok(write_gzip(&message.bytes, out)?)
}

/// pprof files are gzip files. These are small, so their blocks are stored as they are, which spares
/// the library a compressor.
fn write_gzip(bytes: &[u8], out: &mut dyn Write) -> std::io::Result<()> {
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
    const EMPTY_LAST_BLOCK: [u8; 5] = [1, 0, 0, 0xff, 0xff];
    out.write_all(&HEADER)?;
    for block in bytes.chunks(u16::MAX.into()) {
        let [low, high] = (block.len() as u16).to_le_bytes();
        out.write_all(&[0, low, high, !low, !high])?;
        out.write_all(block)?;
    }
    out.write_all(&EMPTY_LAST_BLOCK)?;
    out.write_all(&CRC32.checksum(bytes).to_le_bytes())?;
    out.write_all(&(bytes.len() as u32).to_le_bytes())
}

#[derive(Default)]
struct Message {
    bytes: Vec<u8>,
    strings: u64,
}

impl Message {
    fn add(&mut self, field: u32, value: Vec<u8>) {
        bytes::encode(field, &value, &mut self.bytes);
    }

    /// Returns its position in the string table.
    fn string(&mut self, text: &str) -> u64 {
        self.add(STRING_TABLE, text.into());
        self.strings += 1;
        self.strings - 1
    }

    /// Adds a function and a location in it. The position of the name is the id of both.
    fn location(&mut self, name: &str) -> u64 {
        let id = self.string(name);
        // With no system name, pprof does not strip `<...>` from the name as it would from C++.
        self.add(FUNCTION, numbers(&[(1, id), (2, id)]));
        // `id`, `mapping_id`, and a `line` that has the `function_id`.
        let mut location = numbers(&[(1, id), (2, 1)]);
        bytes::encode(4, &numbers(&[(1, id)]), &mut location);
        self.add(LOCATION, location);
        id
    }
}

/// A message whose fields are all integers.
fn numbers(fields: &[(u32, u64)]) -> Vec<u8> {
    let mut message = Vec::new();
    fields.iter().for_each(|(field, value)| uint64::encode(*field, value, &mut message));
    message
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    #[test]
    fn a_real_gzip_reader_takes_any_length() {
        for length in [0, 1, 65_535, 65_536, 200_000] {
            let bytes: Vec<u8> = (0..length).map(|at| (at % 251) as u8).collect();
            let (mut file, mut read) = (Vec::new(), Vec::new());
            super::write_gzip(&bytes, &mut file).unwrap();
            flate2::read::GzDecoder::new(&file[..]).read_to_end(&mut read).unwrap();
            assert_eq!(read, bytes);
        }
    }
}
