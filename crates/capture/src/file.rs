//! The frame around a capture's contents: magic number, version, length and checksum.
//!
//! The frame is the same in every version, so any reader can tell a newer file from a damaged one.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{codec, damaged, fit, limits};
use opmeter_model::Profile;
use opmeter_model::{Error, Result};

/// The high bit and the line endings give away a transfer in text mode.
pub const MAGIC: [u8; 8] = *b"\x89OPM\r\n\x1a\n";
/// The newest version. A file has the lowest that can hold its profile.
const VERSION: u32 = 2;
const HEADER_SIZE: usize = 20;
const CHECKSUM_SIZE: usize = 4;

/// A profile that is past the limits is stored with less detail, as `fit` describes.
pub fn to_bytes(profile: &Profile) -> Result<Vec<u8>> {
    let encoded =
        fit::encode(profile, HEADER_SIZE, limits::Limits::OF_A_CAPTURE).map_err(|error| match error {
            Error::InvalidData(_) => error.within("cannot store this profile"),
            other => other,
        })?;
    Ok(seal(encoded.bytes, encoded.version))
}

/// Fills in the header at the start of `bytes`, and appends the checksum.
fn seal(mut bytes: Vec<u8>, version: u32) -> Vec<u8> {
    let length = (bytes.len() - HEADER_SIZE) as u64;
    bytes[..8].copy_from_slice(&MAGIC);
    bytes[8..12].copy_from_slice(&version.to_le_bytes());
    bytes[12..HEADER_SIZE].copy_from_slice(&length.to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Whether a file that starts like this was meant to be a capture, even if it is cut or damaged.
pub fn looks_like_capture(start: &[u8]) -> bool {
    let same = start.iter().zip(MAGIC).filter(|&(&ours, theirs)| ours == theirs).count();
    start.starts_with(&MAGIC[..4]) || same == start.len() || same >= MAGIC.len() - 1
}

struct Header {
    version: u32,
    length: u64,
}

impl Header {
    fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Err(Error::InvalidData("the file is empty".into()));
        }
        if bytes.iter().zip(MAGIC).any(|(&ours, theirs)| ours != theirs) {
            return Err(Error::InvalidData("not a capture, or a damaged one: wrong magic number".into()));
        }
        let fields = bytes.get(MAGIC.len()..).and_then(|rest| {
            let (version, rest) = rest.split_first_chunk()?;
            Some((u32::from_le_bytes(*version), u64::from_le_bytes(*rest.first_chunk()?)))
        });
        let cut = || Error::InvalidData("the capture is cut short, within its header".into());
        fields.map(|(version, length)| Self { version, length }).ok_or_else(cut)
    }

    fn file_size(&self) -> u64 {
        self.length.saturating_add((HEADER_SIZE + CHECKSUM_SIZE) as u64)
    }

    fn payload<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        if self.length > limits::PAYLOAD_BYTES {
            let claim = "the capture is damaged or too large: its header gives more than";
            return Err(limits::exceeded(claim, limits::PAYLOAD_BYTES >> 20, "MiB"));
        }
        let (size, expected) = (bytes.len(), self.file_size() as usize);
        if size < expected {
            let message = format!("the capture is cut short or damaged: it has {size} of {expected} bytes");
            return Err(Error::InvalidData(message));
        }
        let (covered, rest) = bytes.split_at(expected - CHECKSUM_SIZE);
        match rest.strip_prefix(&crc32fast::hash(covered).to_le_bytes()) {
            None => Err(Error::InvalidData("the capture is damaged: its checksum does not match".into())),
            Some([]) => Ok(&covered[HEADER_SIZE..]),
            Some(_) => Err(Error::InvalidData(
                "more data follows the end of the capture; each capture needs a file of its own".into(),
            )),
        }
    }
}

/// Loads a capture from memory.
pub fn from_bytes(bytes: &[u8]) -> Result<Profile> {
    let header = Header::parse(bytes)?;
    let payload = header.payload(bytes);
    if header.version > VERSION {
        let doubt = if payload.is_ok() { "" } else { "is damaged, or " };
        return Err(Error::Unsupported(format!(
            "the capture {doubt}has format version {}; this opmeter reads up to version {VERSION}, so it \
             takes a newer one",
            header.version
        )));
    }
    let payload = payload?;
    let profile = if header.version == 0 {
        Err(damaged("its version is 0"))
    } else {
        codec::decode(payload, header.version)
    };
    let mut profile = profile.map_err(|error| match error {
        Error::InvalidData(_) => error.within("the capture is invalid"),
        other => other,
    })?;
    for graph in profile.graphs.values_mut() {
        opmeter_model::correct_fused_layers(&mut Vec::from_iter(graph.ops.values_mut()));
    }
    Ok(profile)
}

/// Loads a capture from a stream, reading no more than its header announces. Errors name `source`.
pub fn read(input: &mut dyn Read, source: &str) -> Result<Profile> {
    let mut bytes = Vec::new();
    let mut read_more = |bytes: &mut Vec<u8>, count| {
        (&mut *input).take(count).read_to_end(bytes).map_err(|cause| cannot_read(source, cause))
    };
    read_more(&mut bytes, HEADER_SIZE as u64)?;
    if let Ok(Header { length: length @ ..=limits::PAYLOAD_BYTES, .. }) = Header::parse(&bytes) {
        // One byte more shows whether anything follows.
        let rest = length + CHECKSUM_SIZE as u64 + 1;
        bytes.try_reserve_exact(rest as usize).map_err(|cause| cannot_read(source, cause.into()))?;
        read_more(&mut bytes, rest)?;
    }
    from_bytes(&bytes).map_err(|error| error.within(source))
}

pub fn load(path: &Path) -> Result<Profile> {
    let source = path.display().to_string();
    read(&mut File::open(path).map_err(|cause| cannot_read(&source, cause))?, &source)
}

pub fn cannot_read(source: &str, cause: std::io::Error) -> Error {
    Error::io(format!("cannot read {source}"), cause)
}

/// A whole file around any contents, so that tests and fuzzers get past the checksum.
pub fn frame(payload: &[u8], version: u32) -> Vec<u8> {
    seal([&[0; HEADER_SIZE], payload].concat(), version)
}
