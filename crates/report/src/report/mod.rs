//! Our own reports. `view` works out what they say; the other files only lay it out.

pub mod columns;
mod csv;
pub mod json;
pub mod json_writer;
mod options;
#[cfg(test)]
pub mod sample;
pub mod table;
#[cfg(test)]
mod tests;
mod text;
pub mod units;
pub mod view;

pub use self::csv::text_cell;
pub use options::{Grouping, SortKey, ViewOptions};
pub use text::cells::place_of;

use crate::Format;

pub const FORMATS: &[Format] = &[
    Format { name: "text", extensions: &[".txt"], is_binary: false, write: text::write_full },
    Format { name: "short", extensions: &[], is_binary: false, write: text::write_short },
    Format { name: "csv", extensions: &[".csv"], is_binary: false, write: csv::write },
    Format { name: "json", extensions: &[".json"], is_binary: false, write: json::write },
];
