//! The one error type. Each variant maps to a status code of the C ABI.

use std::borrow::Cow;
use std::io;

const NO_MEMORY: &str = "there is not enough free memory for a snapshot or a report";

/// A failure, with a message that names its cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller passed something that can never work.
    #[error("{0}")]
    InvalidArgument(String),
    /// What was asked for is not there.
    #[error("{0}")]
    NotFound(String),
    /// A file or text is damaged or is not what it claims to be.
    #[error("{0}")]
    InvalidData(String),
    /// The input is well formed, but this version cannot handle it.
    #[error("{0}")]
    Unsupported(String),
    /// A size, nesting or memory limit was reached.
    #[error("{0}")]
    Limit(String),
    /// Memory is short. Neither making this error nor getting its [`Error::message`] allocates.
    #[error("{NO_MEMORY}")]
    NoMemory,
    /// One of the host's callbacks reported a failure.
    #[error("{0}")]
    Callback(String),
    /// The operating system refused.
    #[error("{action}: {source}")]
    Io { action: String, source: io::Error },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// `action` reads like "cannot read run.opm".
    pub fn io(action: impl Into<String>, source: io::Error) -> Self {
        Self::Io { action: action.into(), source }
    }

    pub fn message(&self) -> Cow<'static, str> {
        if let Self::NoMemory = self { NO_MEMORY.into() } else { self.to_string().into() }
    }

    /// The same failure, with the file or the step that it is about in front.
    pub fn within(mut self, place: &str) -> Self {
        let (Self::InvalidArgument(message)
        | Self::NotFound(message)
        | Self::InvalidData(message)
        | Self::Unsupported(message)
        | Self::Limit(message)
        | Self::Callback(message)
        | Self::Io { action: message, .. }) = &mut self
        else {
            return self;
        };
        *message = format!("{place}: {message}");
        self
    }
}

/// Lets a format use `?` on its writer.
impl From<io::Error> for Error {
    fn from(source: io::Error) -> Self {
        match source.kind() {
            io::ErrorKind::OutOfMemory => Self::NoMemory,
            _ => Self::io("cannot write the report", source),
        }
    }
}
