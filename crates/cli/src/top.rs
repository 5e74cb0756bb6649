//! `opmeter top`.
//!
//! ```text
//!   source ──readings──▶ window ──what happened in between──▶ sheet ──▶ screen, or one plain frame
//! ```

mod screen;
mod sheet;
mod source;
mod window;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use self::sheet::{Choices, SORT_KEYS, Sheet};
use self::source::Source;
use self::window::Window;
use super::choices::{one_of, row_limit};
use super::terminal;
use opmeter_model::Result;
use opmeter_report::layout::table::Page;
use opmeter_report::query::SortKey;

pub const EXAMPLES: &str = "\
The host needs a live file: start it with OPMETER_LIVE=/dev/shm/host-%p.live in its environment.
If the output is no terminal, one plain frame is printed.

Keys:
  q  quit      space  pause      s  next order      /  filter      Esc  no filter
  a  the last few seconds, or the whole recording      arrows, Page Up, Page Down, Home  scroll

Examples:
  opmeter top                       your one running host
  opmeter top 4711 --sort p99       that process
  opmeter top host.live > now.txt   one frame, of one second";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A process id, or a live file [default: your one running host]
    #[arg(value_name = "PID or FILE")]
    host: Option<PathBuf>,
    /// The time between readings; figures cover the last five of them
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = interval)]
    interval: Duration,
    /// Order ops by this
    #[arg(long, value_name = "BY", default_value = "self", value_parser = one_of(&SORT_KEYS, SortKey::label))]
    sort: SortKey,
    /// Keep ops whose name, type or layer contains this, in either case
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// The most rows in a table of a plain frame, or `all`
    #[arg(long, value_name = "N", default_value = "20", value_parser = row_limit)]
    top: usize,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.01..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds from 0.01 to 3600")
}

pub fn run(args: &Args) -> Result<()> {
    opmeter_sys::Feature::Top.require()?;
    let mut source = Source::find(args.host.as_deref())?;
    let mut window = Window::new(source.read()?);
    let choices =
        Choices { sort: args.sort, filter: args.filter.clone().unwrap_or_default(), is_whole: false };
    if io::stdout().is_terminal() && !terminal::is_dumb() {
        return screen::run(source, window, choices, args.interval);
    }
    if window.latest().is_moving() {
        thread::sleep(args.interval);
        window.add(source.read()?);
    }
    let mut page = Page::new(false);
    Sheet::new(&window, &choices, 0..args.top).print(&mut page);
    Ok(io::stdout().write_all(page.as_bytes())?)
}
