//! A comparison of two sets of captures, as text or JSON.

mod json;
mod text;
mod wording;

use std::io::Write;
use std::path::Path;

use crate::error::{Error, Result};
use crate::format::Format;
use crate::format::report::ViewOptions;
use crate::profile::compare::Diff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffFormat {
    Text,
    Json,
}

impl DiffFormat {
    /// As [`Format::choose`] does.
    pub fn choose(name: Option<&str>, path: Option<&Path>) -> Result<Self> {
        match name.map_or_else(|| Format::choose(None, path).map(|format| format.name), Ok)? {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            other => Err(Error::InvalidArgument(format!(
                "a diff has no format {other:?}; its formats are text and json"
            ))),
        }
    }

    /// Of the options, `limit` and `color` apply.
    pub fn write(self, diff: &Diff, options: &ViewOptions, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Text => text::write(diff, options, out),
            Self::Json => json::write(diff, options, out),
        }
    }
}
