//! The list of formats. A format is a pure function from a profile and options to bytes.
//!
//! | module | formats | for |
//! | --- | --- | --- |
//! | `text`, `csv`, `json`, `html` | `text`, `short`, `csv`, `json`, `html` | opmeter's own reports |
//! | `export` | `chrome`, `pprof`, `folded`, `prometheus` | other tools |
//! | `tflite`, `xla` | `tflite*`, `xla-*` | scripts that read TFLite's and XLA's reports |
//! | the capture crate | `capture` | keeping a whole profile |
//!
//! The C ABI, checkpoints and the command all find a format through [`Format::all`].
//!
//! # Adding a format
//!
//! 1. Write a function with the type of [`Format::write`]. Take figures from [`crate::query`], so that
//!    they agree with the other formats. A name can hold any bytes, so escape it as the format requires.
//! 2. Add a [`Format`] to one of the lists that [`Format::all`] joins. The tests in `properties` then
//!    give it empty profiles and hostile names.
//! 3. Add its name to `c_tests/survive/no_memory_for_reports.c`, which tests its `working_memory`.
//! 4. Name it in the comment of `opmeter_profile_write` in `src/ffi/report/write.rs`, run `make header`,
//!    and describe it in `docs/`.
//!
//! `tests/python/test_same_bytes.py` pins the bytes of the existing formats.

mod csv;
mod export;
mod html;
pub mod json;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod sample;
#[cfg(test)]
mod tests;
pub mod text;
pub mod tflite;
mod working_memory;
pub mod xla;

use std::io::Write;
use std::path::Path;

use self::working_memory::WorkingMemory;
use crate::layout::controls;
use crate::query::ViewOptions;
use opmeter_model::Profile;
use opmeter_model::{Error, Result};
use opmeter_sys::headroom::{self, Buffer};
use opmeter_sys::output::Terminal;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Which rows to show, and how to group and order them.
    pub view: ViewOptions,
    /// For TFLite's layouts.
    pub summary: tflite::SummaryOptions,
}

#[derive(Debug)]
pub struct Format {
    pub name: &'static str,
    /// The endings of the file names that select it, dot included.
    pub extensions: &'static [&'static str],
    /// Whether the output would garble a terminal.
    pub is_binary: bool,
    /// What it allocates besides its output.
    working_memory: WorkingMemory,
    pub write: fn(&Profile, &Options, &mut dyn Write) -> Result<()>,
}

const REPORTS: &[Format] = &[
    Format {
        name: "text",
        extensions: &[".txt"],
        is_binary: false,
        working_memory: WorkingMemory::HOLDS_TABLES,
        write: text::write_full,
    },
    Format {
        name: "short",
        extensions: &[],
        is_binary: false,
        working_memory: WorkingMemory { shortens_names: true, ..WorkingMemory::STREAMS_ROWS },
        write: text::write_short,
    },
    Format {
        name: "csv",
        extensions: &[".csv"],
        is_binary: false,
        working_memory: WorkingMemory::STREAMS_ROWS,
        write: csv::write,
    },
    Format {
        name: "json",
        extensions: &[".json"],
        is_binary: false,
        working_memory: WorkingMemory::STREAMS_ROWS,
        write: json::write,
    },
];

const CAPTURE: Format = Format {
    name: "capture",
    extensions: &[".opm"],
    is_binary: true,
    working_memory: WorkingMemory::HOLDS_EVENTS,
    write: |profile, _, out| Ok(out.write_all(&opmeter_capture::to_bytes(profile)?)?),
};

impl Format {
    /// False for the layouts that others have fixed.
    pub fn has_room_for_warnings(&self) -> bool {
        !["csv", "tflite", "xla"].iter().any(|family| self.name.starts_with(family))
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        [REPORTS, tflite::FORMATS, xla::FORMATS, &[CAPTURE], export::FORMATS, html::FORMATS]
            .into_iter()
            .flatten()
    }

    pub fn named(name: &str) -> Result<&'static Self> {
        Self::all().find(|format| format.name == name).ok_or_else(|| {
            let known: Vec<&str> = Self::all().map(|format| format.name).collect();
            Error::InvalidArgument(format!("unknown format {name:?}; the formats are {}", known.join(", ")))
        })
    }

    /// The named format, or else the one that the path's longest known ending selects, or else `text`.
    pub fn choose(name: Option<&str>, path: Option<&Path>) -> Result<&'static Self> {
        let by_ending = || {
            let path = path?.as_os_str().as_encoded_bytes().to_ascii_lowercase();
            Self::all()
                .flat_map(|format| format.extensions.iter().map(move |ending| (ending, format.name)))
                .filter(|(ending, _)| path.ends_with(ending.as_bytes()))
                .max_by_key(|(ending, _)| ending.len())
                .map(|(_, name)| name)
        };
        Self::named(name.or_else(by_ending).unwrap_or("text"))
    }

    /// Chooses as [`Self::choose`] does, for output that has only the formats `text` and `json`. `what`
    /// names that output in an error.
    pub fn is_json(what: &str, name: Option<&str>, path: Option<&Path>) -> Result<bool> {
        match name.map_or_else(|| Self::choose(None, path).map(|format| format.name), Ok)? {
            "text" => Ok(false),
            "json" => Ok(true),
            other => Err(Error::InvalidArgument(format!(
                "{what} has no format {other:?}; its formats are text and json"
            ))),
        }
    }

    /// Writes the profile, or fails at once if the memory for that is not free. The library uses this,
    /// because running out of memory would abort its host.
    pub fn write_if_it_fits(&self, profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
        headroom::check(self.working_memory.bytes_for(profile))?;
        (self.write)(profile, options, out)
    }

    /// Writes the profile into memory, and also fails if there is no room for the output.
    pub fn to_bytes(&self, profile: &Profile, options: &Options) -> Result<Vec<u8>> {
        let mut buffer = Buffer::leaving(self.working_memory.bytes_for(profile))?;
        (self.write)(profile, options, &mut buffer)?;
        Ok(buffer.bytes)
    }

    /// As [`Self::to_bytes`], for a destination that may be a terminal. One that is gets no control bytes.
    pub fn to_bytes_for(
        &self,
        terminal: Option<Terminal>,
        profile: &Profile,
        options: &Options,
    ) -> Result<Vec<u8>> {
        let Some(terminal) = terminal else { return self.to_bytes(profile, options) };
        let mut options = options.clone();
        options.view.width = options.view.width.or(terminal.width);
        let bytes = self.to_bytes(profile, &options)?;
        // At worst each byte becomes six, in a vector that doubles.
        headroom::check(bytes.len().saturating_mul(12))?;
        Ok(controls::escaped(&bytes, matches!(self.name, "text" | "short")))
    }
}
