//! A line on standard error that shows how far long reading has got. Only a terminal gets it.

use std::fmt::Write;
use std::io::Read;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressState, ProgressStyle};

use super::terminal;

/// Quicker work shows nothing.
const FIRST_DELAY: Duration = Duration::from_millis(500);
const DRAWS_PER_SECOND: u8 = 10;

/// The line is erased when this is dropped.
pub struct Progress {
    bar: ProgressBar,
    files: usize,
    files_begun: usize,
}

impl Progress {
    /// `bytes` is the size of all the files, or 0 where that is unknown.
    pub fn new(files: usize, bytes: u64) -> Self {
        let bar =
            ProgressBar::with_draw_target(Some(bytes), ProgressDrawTarget::stderr_with_hz(DRAWS_PER_SECOND));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), files, files_begun: 0 }
    }

    /// Counts one more file, and the bytes that are read from it.
    pub fn watch<R: Read>(&mut self, input: R) -> impl Read + use<R> {
        self.files_begun += 1;
        let file = if self.files > 1 {
            format!(" file {} of {},", self.files_begun, self.files)
        } else {
            String::new()
        };
        let line = move |state: &ProgressState, out: &mut dyn Write| {
            if state.elapsed() >= FIRST_DELAY {
                let share = state.len().filter(|&all| (1..=all).contains(&state.pos()));
                let share = share.map(|all| format!(" ({}%)", state.pos() * 100 / all)).unwrap_or_default();
                _ = write!(out, "reading{file} {:.1} MB{share}", state.pos() as f64 / 1e6);
            }
        };
        let style = ProgressStyle::with_template("{line}").expect("the template is valid");
        self.bar.set_style(style.with_key("line", line));
        self.bar.wrap_read(input)
    }

    pub fn warn(&self, message: &str) {
        self.bar.suspend(|| terminal::say(&format!("warning: {message}")));
    }
}
