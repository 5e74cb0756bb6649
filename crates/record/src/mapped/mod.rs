//! The bytes of a live file: its header, its blocks and its logs. `live/mod.rs` has the whole picture.

mod file;
mod log;
mod reading;

pub use file::{LiveFile, header};
pub use log::Log;
pub use reading::{Items, Mark, Words, damaged};
