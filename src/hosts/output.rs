//! Where a host wants its report written, for those that are not there to write it themselves.
#![forbid(unsafe_code)]

use std::path::Path;
use std::sync::Arc;

use super::shared_path::Writer;
use opmeter_model::Profile;
use opmeter_model::{Error, Result};
use opmeter_record::Recorder;
use opmeter_report::{Format, Options};
use opmeter_sys::output::{self, PathPattern};
use opmeter_sys::process::setting;

#[derive(Clone)]
pub struct Output {
    /// `None` is standard error.
    path: Option<PathPattern>,
    format: &'static Format,
    /// Without one, the report replaces whatever is at the path.
    writer: Option<Writer>,
}

impl Output {
    /// Without a path, `OPMETER_OUTPUT` and `OPMETER_FORMAT` apply, and failing those `text` goes to
    /// standard error. Fails now if the report could not be written later.
    pub fn new(path: Option<&Path>, format: Option<&str>) -> Result<Self> {
        let (path_variable, format_variable) = (setting("OPMETER_OUTPUT"), setting("OPMETER_FORMAT"));
        let format_variable =
            format_variable.filter(|_| path.is_none()).map(|name| name.to_string_lossy().into_owned());
        let path = path.or(path_variable.as_deref().map(Path::new));
        let format = Format::choose(format.or(format_variable.as_deref()), path)?;
        let path = path.map(PathPattern::new);
        match &path {
            Some(path) => output::check_writable(&path.resolve())?,
            None if format.is_binary => {
                return Err(Error::InvalidArgument(format!(
                    "the {} format needs an output path",
                    format.name
                )));
            }
            None => {}
        }
        Ok(Self { path, format, writer: None })
    }

    /// For a delegate, whose path often comes from a setting that all of a process's delegates get.
    pub fn sharing_its_path(self) -> Self {
        Self { writer: Some(Writer::next()), ..self }
    }

    fn write(&self, snapshot: Result<Profile>) -> Result<()> {
        // With no memory for a snapshot, there is none for a path either.
        let snapshot = snapshot?;
        let path = self.path.as_ref().map(PathPattern::resolve);
        let terminal = output::terminal_at(path.as_deref());
        let bytes = self.format.to_bytes_for(terminal, &snapshot, &Options::default())?;
        match (path, self.writer) {
            (Some(path), Some(writer)) => writer.write(&path, &bytes),
            (Some(path), None) => output::write(&path, &bytes),
            (None, _) => output::write_to_stderr(&bytes),
        }
    }

    /// Writes when the recorder is dropped, or at exit if it never is. A failure then is printed,
    /// since there is no caller to return it to.
    pub fn write_at_end(self, recorder: &Recorder) {
        let write = move |snapshot| match self.write(snapshot) {
            Ok(()) => Ok(()),
            Err(Error::NoMemory) => {
                output::write_to_stderr(b"opmeter: there is not enough free memory for the report\n")
            }
            Err(error) => output::write_to_stderr(format!("opmeter: {error}\n").as_bytes()),
        };
        recorder.set_final_sink(Some(Arc::new(write)));
    }

    /// Writes at the ends of runs and outermost passes, at most once per interval.
    pub fn write_checkpoints(self, recorder: &Recorder, interval_ns: u64) {
        recorder.set_checkpoint(Some(Arc::new(move |snapshot| self.write(snapshot))), interval_ns);
    }
}
