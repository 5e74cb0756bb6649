//! The delegate's options, and reading them from the keys and values of `load_delegate`.
#![forbid(unsafe_code)]

use std::path::PathBuf;
use std::time::Duration;

use crate::hosts::environment::{A_PERCENTAGE, parse_percent};
use opmeter_model::{Error, Name, Result};
use opmeter_sys::path;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Without one, the model is named after its file.
    pub model: Option<Name>,
    /// How many of each interpreter's first invokes of a variant are warm-up.
    pub warmup_runs: u64,
    /// Whether other delegates are asked to time their operators.
    pub inner_events: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { model: None, warmup_runs: 1, inner_events: true }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PluginOptions {
    pub output: Option<PathBuf>,
    pub format: Option<String>,
    pub checkpoint: Option<Duration>,
    pub process_memory: bool,
    pub overhead_percent: Option<f64>,
    pub live: Option<PathBuf>,
    pub settings: Settings,
}

impl PluginOptions {
    pub fn set(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(value);
        let wrong = |wanted: &str| {
            Error::InvalidArgument(format!("the option {} must be {wanted}, not {text:?}", Name::from(key)))
        };
        // Python passes `True` and `False`.
        let switch = || match &value.to_ascii_lowercase()[..] {
            b"true" | b"on" | b"1" => Ok(true),
            b"false" | b"off" | b"0" => Ok(false),
            _ => Err(wrong("true or false")),
        };
        match key {
            b"output" | b"model" | b"live" if value.is_empty() => return Err(wrong("a name")),
            b"output" => self.output = Some(path::from_bytes(value)?.into()),
            b"live" => self.live = Some(path::from_bytes(value)?.into()),
            b"overhead" => {
                self.overhead_percent = Some(parse_percent(&text).ok_or_else(|| wrong(A_PERCENTAGE))?)
            }
            b"format" => self.format = Some(text.into_owned()),
            b"model" => self.settings.model = Some(value.into()),
            b"warmup" => self.settings.warmup_runs = text.parse().map_err(|_| wrong("a number of runs"))?,
            b"checkpoint_seconds" => {
                let interval =
                    text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                let interval = interval.filter(|interval| !interval.is_zero());
                self.checkpoint = Some(interval.ok_or_else(|| wrong("a number of seconds above 0"))?);
            }
            b"inner_events" => self.settings.inner_events = switch()?,
            b"process_memory" => self.process_memory = switch()?,
            _ => {
                return Err(Error::InvalidArgument(format!(
                    "unknown option {:?}; the options are output, format, model, warmup, \
                     checkpoint_seconds, inner_events, process_memory, overhead and live",
                    Name::from(key)
                )));
            }
        }
        Ok(())
    }
}
