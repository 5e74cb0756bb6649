//! Bytes that are set aside: in memory while they are few, and then in a file that has no name.

use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

use super::wire::{Step, Stream};
use crate::sort::temporary_file_failed;

/// Small in tests, so that they spill.
const MEMORY_BYTES: usize = if cfg!(test) { 1 << 10 } else { 4 << 20 };

pub struct Spool {
    file: BufWriter<SpooledTempFile>,
    pub length: u64,
}

impl Default for Spool {
    fn default() -> Self {
        Self { file: BufWriter::new(SpooledTempFile::new(MEMORY_BYTES)), length: 0 }
    }
}

impl Spool {
    pub fn write(&mut self, bytes: &[u8]) -> Step<()> {
        self.length += bytes.len() as u64;
        checked(self.file.write_all(bytes))
    }

    pub fn take_from(&mut self, stream: &mut Stream<'_>, length: u64) -> Step<()> {
        stream.copy(length, |piece| self.write(piece))
    }

    /// Nothing may be written after this.
    pub fn read_from(&mut self, offset: u64) -> Step<impl Read> {
        checked(self.file.seek(SeekFrom::Start(offset)))?;
        Ok(BufReader::new(self.file.get_mut()))
    }
}

pub fn checked<T>(result: io::Result<T>) -> Step<T> {
    Ok(result.map_err(temporary_file_failed)?)
}
