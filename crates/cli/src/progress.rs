//! A line on standard error that shows how far long reading has got. Only a terminal gets it.

use std::io::{self, IsTerminal, Read, Write};
use std::time::{Duration, Instant};

use super::terminal;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    files: usize,
    /// 0 where it is unknown.
    bytes: u64,
    files_begun: usize,
    bytes_read: u64,
    /// `None` if nothing is ever to be drawn.
    next_draw: Option<Instant>,
    is_drawn: bool,
}

impl Progress {
    pub fn new(files: usize, bytes: u64) -> Self {
        let is_wanted = io::stderr().is_terminal() && !terminal::is_dumb();
        let next_draw = is_wanted.then(|| Instant::now() + FIRST_DELAY);
        Self { files, bytes, files_begun: 0, bytes_read: 0, next_draw, is_drawn: false }
    }

    /// Counts one more file, and the bytes that are read from it.
    pub fn watch<R: Read>(&mut self, input: R) -> Watched<'_, R> {
        self.files_begun += 1;
        Watched { input, progress: self }
    }

    pub fn warn(&mut self, message: &str) {
        self.erase();
        terminal::say(&format!("warning: {message}"));
    }

    fn advance(&mut self, bytes: usize) {
        self.bytes_read += bytes as u64;
        if self.next_draw.is_none_or(|due| Instant::now() < due) {
            return;
        }
        let mut line = format!("{ERASE_LINE}reading");
        if self.files > 1 {
            line += &format!(" file {} of {},", self.files_begun, self.files);
        }
        line += &format!(" {:.1} MB", self.bytes_read as f64 / 1e6);
        if (1..=self.bytes).contains(&self.bytes_read) {
            line += &format!(" ({}%)", self.bytes_read * 100 / self.bytes);
        }
        self.is_drawn = io::stderr().write_all(line.as_bytes()).is_ok();
        self.next_draw = Some(Instant::now() + INTERVAL);
    }

    fn erase(&mut self) {
        if self.is_drawn {
            self.is_drawn = io::stderr().write_all(ERASE_LINE.as_bytes()).is_err();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.erase();
    }
}

pub struct Watched<'a, R> {
    input: R,
    progress: &'a mut Progress,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&count| self.progress.advance(count))
    }
}
