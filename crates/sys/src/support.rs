//! What only some systems can do.
#![forbid(unsafe_code)]

use opmeter_model::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum Feature {
    Run,
    Top,
    LiveFile,
    /// It takes hold of a runtime through that runtime's C++ objects and its code in memory.
    LiteRtDelegate,
}

impl Feature {
    pub const fn is_supported(self) -> bool {
        cfg!(target_os = "linux") || (cfg!(target_os = "android") && !matches!(self, Self::Run | Self::Top))
    }

    pub fn require(self) -> Result<()> {
        if self.is_supported() { Ok(()) } else { Err(Error::Unsupported(self.refusal())) }
    }

    pub(crate) fn refusal(self) -> String {
        let (what, needs) = match self {
            Self::Run => ("opmeter run", "Linux"),
            Self::Top => ("opmeter top", "Linux"),
            Self::LiveFile => ("a live file", "Linux or Android"),
            Self::LiteRtDelegate => {
                ("the LiteRT delegate", "Linux or Android; opmeter_tflite_profiler works anywhere")
            }
        };
        format!("{what} is not supported here: it needs {needs}")
    }
}
