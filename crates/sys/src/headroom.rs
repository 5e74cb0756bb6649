//! Rust aborts when an allocation fails. Work that allocates much in a host first asks whether the
//! memory is there, so that a shortage becomes an error.
#![forbid(unsafe_code)]

use std::io::{self, Write};

use opmeter_model::{Error, Result};

/// For the parts of the work that do not grow with its input.
const FIXED_BYTES: usize = 1 << 20;

/// Allocates that much and frees it again, without touching it.
pub fn check(bytes: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(bytes.saturating_add(FIXED_BYTES)).map_err(|_| Error::NoMemory)?;
    std::hint::black_box(&probe);
    Ok(())
}

/// Bytes of any number, which never take the last of the memory.
pub struct Buffer {
    pub bytes: Vec<u8>,
    /// What their writer still needs for itself.
    spare_bytes: usize,
}

impl Buffer {
    /// Fails unless that much is free already.
    pub fn leaving(spare_bytes: usize) -> Result<Self> {
        check(spare_bytes)?;
        Ok(Self { bytes: Vec::new(), spare_bytes })
    }
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // One byte always stays free, for a NUL at the end.
        if bytes.len() >= self.bytes.capacity() - self.bytes.len() {
            self.bytes.try_reserve(bytes.len() + 4096)?;
            check(self.spare_bytes).map_err(|_| io::ErrorKind::OutOfMemory)?;
        }
        self.bytes.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
