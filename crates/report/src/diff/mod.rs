//! A comparison of two sets of captures, as text, JSON, Markdown or a page.
//!
//! Only the command writes the last two. They are not in [`DiffFormat`], so the library does not hold them.

pub mod html;
mod json;
pub mod markdown;
mod sheet;
mod text;
mod wording;

use std::io::Write;
use std::path::Path;

use crate::Format;
use crate::query::ViewOptions;
use opmeter_model::Result;
use opmeter_model::compare::Diff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffFormat {
    Text,
    Json,
}

impl DiffFormat {
    /// As [`Format::choose`] does.
    pub fn choose(name: Option<&str>, path: Option<&Path>) -> Result<Self> {
        Ok(if Format::is_json("a diff", name, path)? { Self::Json } else { Self::Text })
    }

    /// Of the options, `limit`, `color` and `width` apply.
    pub fn write(self, diff: &Diff, options: &ViewOptions, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Text => text::write(diff, options, out),
            Self::Json => json::write(diff, options, out),
        }
    }
}
