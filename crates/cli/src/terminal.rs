//! Where the command's output goes, and whether it is coloured.

use std::env;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::ColorChoice;

use super::inputs::is_standard_stream;
use opmeter_model::{Error, Result};
use opmeter_report::layout::controls;
use opmeter_sys::output;

#[derive(Debug, clap::Args)]
pub struct Destination {
    /// Write to this file, atomically, instead of standard output
    #[arg(short, long, value_name = "PATH", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// When to use colour; `auto` means on a terminal, unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

impl Destination {
    pub fn path(&self) -> &Path {
        &self.output
    }

    pub fn is_terminal(&self) -> bool {
        (is_standard_stream(&self.output) || self.output == Path::new("/dev/stdout"))
            && io::stdout().is_terminal()
    }

    pub fn wants_colour(&self) -> bool {
        match self.color {
            ColorChoice::Always => true,
            ColorChoice::Never => false,
            ColorChoice::Auto => self.is_terminal() && allows_colour(),
        }
    }

    /// Fails before long work if its result could not be written.
    pub fn check(&self) -> Result<()> {
        output::check_writable(&self.output)
    }

    /// A reader that goes away early, as `head` does, is no error. A terminal gets no control bytes but colours.
    pub fn write(&self, produce: &dyn Fn(&mut dyn Write) -> Result<()>) -> Result<()> {
        let written = if output::terminal_at(Some(&self.output)).is_some() {
            let mut bytes = Vec::new();
            produce(&mut bytes).and_then(|()| output::write(&self.output, &controls::escaped(&bytes, true)))
        } else if is_standard_stream(&self.output) {
            let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
            produce(&mut out).and_then(|()| Ok(out.flush()?))
        } else {
            let mut bytes = Vec::new();
            produce(&mut bytes).and_then(|()| output::write(&self.output, &bytes))
        };
        written.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
    }
}

pub fn is_closed_pipe(error: &Error) -> bool {
    matches!(error, Error::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe)
}

pub fn allows_colour() -> bool {
    !is_dumb() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn is_dumb() -> bool {
    env::var_os("TERM").is_some_and(|name| name == "dumb")
}

/// Unlike `eprintln!`, does not panic when standard error is closed.
pub fn say(message: &str) {
    let _ = writeln!(io::stderr(), "opmeter: {message}");
}

/// For output that cannot itself say that a host died, or that its live file was full.
pub fn sound_alarms(profile: &opmeter_model::Profile) {
    opmeter_report::query::alarms(profile)
        .iter()
        .for_each(|alarm| say(&format!("warning: {}", alarm.message)));
}
