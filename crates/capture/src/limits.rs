//! What a capture may hold. The writer and the reader apply the same limits.
//!
//! Old files must keep opening, so a limit may rise but never fall.

use opmeter_model::{Error, Result, footprint};

pub const MIB: u64 = 1 << 20;

pub const PAYLOAD_BYTES: u64 = 256 * MIB;
pub const TEXT_BYTES_PER_PAYLOAD_BYTE: u64 = 256;
pub const SHAPE_DEPTH: u32 = 128;
pub const PATH_DEPTH: u32 = 8192;

/// The limits of size, in bytes.
#[derive(Clone, Copy)]
pub struct Limits {
    pub payload: u64,
    /// As `opmeter_model::footprint` estimates it.
    pub memory: u64,
    /// Names are stored once, but a report spells them out at every use. That text is bounded by this
    /// much plus a multiple of the payload, so that a small file cannot make a huge report.
    pub text: u64,
}

impl Limits {
    pub const OF_A_CAPTURE: Self =
        Self { payload: PAYLOAD_BYTES, memory: footprint::MOST_LOADED as u64, text: 256 * MIB };

    pub fn text_for(self, payload_bytes: u64) -> u64 {
        self.text + TEXT_BYTES_PER_PAYLOAD_BYTE * payload_bytes
    }

    pub fn check(self, budget: &Budget, payload_bytes: u64) -> Result<()> {
        let text_limit = self.text_for(payload_bytes);
        if budget.memory > self.memory {
            Err(exceeded("the profile would take more than", self.memory / MIB, "MiB once loaded"))
        } else if payload_bytes > self.payload {
            Err(exceeded("the contents are longer than", self.payload / MIB, "MiB"))
        } else if budget.text > text_limit {
            Err(exceeded("the names would expand to more than", text_limit / MIB, "MiB of text"))
        } else if budget.deepest_shape > SHAPE_DEPTH {
            Err(exceeded("a shape is nested more than", SHAPE_DEPTH.into(), "deep"))
        } else {
            Ok(())
        }
    }
}

/// Running totals of what a profile takes once it is loaded.
#[derive(Default)]
pub struct Budget {
    pub memory: u64,
    pub text: u64,
    /// Of the file that is being read.
    payload_bytes: u64,
    shape_depth: u32,
    deepest_shape: u32,
}

impl Budget {
    pub fn for_reading(payload_bytes: usize) -> Self {
        Self { payload_bytes: payload_bytes as u64, ..Self::default() }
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

    /// For the reader, which stops as soon as it is past a limit.
    pub fn check(&self) -> Result<()> {
        Limits::OF_A_CAPTURE.check(self, self.payload_bytes)
    }
}

#[cold]
pub fn exceeded(what: &str, limit: u64, unit: &str) -> Error {
    Error::Limit(format!("{what} {limit} {unit}, which is the limit for a capture"))
}
