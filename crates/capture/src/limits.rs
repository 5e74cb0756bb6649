//! What a capture may hold. The writer and the reader apply the same limits.
//!
//! Old files must keep opening, so a limit may rise but never fall.

use opmeter_model::{Error, Result};

const MIB: u64 = 1 << 20;

pub const PAYLOAD_BYTES: u64 = 256 * MIB;
/// Memory is charged by the sizes of the model's types, through `opmeter_model::footprint`. When one
/// of those types grows, this limit has to grow with it.
const MEMORY_BYTES: u64 = 640 * MIB;
/// Names are stored once, but a report spells them out at every use. This bounds that text, so that a
/// small file cannot make a huge report.
const TEXT_BYTES: u64 = 256 * MIB;
const TEXT_BYTES_PER_PAYLOAD_BYTE: u64 = 256;
pub const SHAPE_DEPTH: u32 = 128;
pub const PATH_DEPTH: u32 = 8192;

/// Running totals of what a profile takes once it is loaded.
#[derive(Default)]
pub struct Budget {
    memory: u64,
    text: u64,
    text_limit: u64,
    shape_depth: u32,
    deepest_shape: u32,
}

impl Budget {
    pub fn allow_text_for(&mut self, payload_bytes: usize) {
        self.text_limit = TEXT_BYTES + TEXT_BYTES_PER_PAYLOAD_BYTE * payload_bytes as u64;
    }

    pub fn spend_text(&mut self, bytes: usize) {
        self.text = self.text.saturating_add(bytes as u64);
    }

    pub fn spend_memory(&mut self, bytes: usize) {
        self.memory = self.memory.saturating_add(bytes as u64);
    }

    pub fn enter_shape(&mut self) {
        self.shape_depth += 1;
        self.deepest_shape = self.deepest_shape.max(self.shape_depth);
    }

    pub fn leave_shape(&mut self) {
        self.shape_depth -= 1;
    }

    pub fn check(&self) -> Result<()> {
        if self.memory > MEMORY_BYTES {
            Err(exceeded("the profile would take more than", MEMORY_BYTES / MIB, "MiB once loaded"))
        } else if self.text > self.text_limit {
            Err(exceeded("the names would expand to more than", self.text_limit / MIB, "MiB of text"))
        } else if self.deepest_shape > SHAPE_DEPTH {
            Err(exceeded("a shape is nested more than", SHAPE_DEPTH.into(), "deep"))
        } else {
            Ok(())
        }
    }
}

pub fn check_payload(bytes: u64) -> Result<()> {
    if bytes > PAYLOAD_BYTES {
        return Err(exceeded("the contents are longer than", PAYLOAD_BYTES / MIB, "MiB"));
    }
    Ok(())
}

#[cold]
pub fn exceeded(what: &str, limit: u64, unit: &str) -> Error {
    Error::Limit(format!("{what} {limit} {unit}, which is the limit for a capture"))
}
