//! CRC-32, as gzip and zlib have it.
#![forbid(unsafe_code)]

use crc::{CRC_32_ISO_HDLC, Crc};

/// With a table of 1 KB. The fastest implementations take 20 times the space.
pub static CRC32: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);
