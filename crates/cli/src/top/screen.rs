//! `top` on a terminal: its keys, and its layout.

use std::io;
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Wrap};
use ratatui::{DefaultTerminal, Frame};

use super::sheet::{Choices, SORT_KEYS, Section, Sheet};
use super::source::Source;
use super::window::Window;
use opmeter_model::{Error, Name, Result};
use opmeter_report::layout::table::Style;
use opmeter_sys::terminal::{restore_on_signals, suspend};

/// Leaves the alternate screen, and shows the cursor.
const FAREWELL: &str = "\x1b[?1049l\x1b[?25h";
const KEYS: &str = "q quit  space pause  s sort  / filter  a all or recent  arrows scroll";
/// A blank line, a title and the headers.
const LINES_ABOVE_ROWS: usize = 3;

struct Screen {
    window: Window,
    choices: Choices,
    is_paused: bool,
    is_typing: bool,
    /// The first op that is shown, and how many there is room for.
    first_op: usize,
    page: usize,
    /// Why the last reading failed.
    trouble: Option<String>,
}

pub fn run(source: Source, window: Window, choices: Choices, interval: Duration) -> Result<()> {
    let mut screen =
        Screen { window, choices, is_paused: false, is_typing: false, first_op: 0, page: 1, trouble: None };
    let outcome = restore_on_signals(FAREWELL).and_then(|()| {
        // This also has a panic restore the terminal, and dropping it shows the cursor.
        let outcome =
            ratatui::try_init().and_then(|mut terminal| screen.watch(&mut terminal, source, interval));
        outcome.and(ratatui::try_restore())
    });
    outcome.map_err(|cause| Error::io("cannot use the terminal", cause))
}

impl Screen {
    fn watch(
        &mut self,
        terminal: &mut DefaultTerminal,
        mut source: Source,
        interval: Duration,
    ) -> io::Result<()> {
        let mut due = Instant::now() + interval;
        loop {
            if !self.is_paused && Instant::now() >= due {
                self.trouble = source.read().map(|it| self.window.add(it)).err().map(|it| it.to_string());
                due = Instant::now() + interval;
            }
            // A frame for each key of a paste would fall behind.
            if !event::poll(Duration::ZERO)? {
                terminal.draw(|frame| self.draw(frame))?;
            }
            if !self.is_paused && !event::poll(due.saturating_duration_since(Instant::now()))? {
                continue;
            }
            let Event::Key(key) = event::read()? else { continue };
            match (key.modifiers.contains(KeyModifiers::CONTROL), key.code) {
                (true, KeyCode::Char('c')) => return Ok(()),
                (true, KeyCode::Char('z')) => {
                    terminal.show_cursor()?;
                    ratatui::try_restore()?;
                    suspend();
                    *terminal = ratatui::try_init()?;
                }
                (true, _) => {}
                (_, KeyCode::Char('q')) if !self.is_typing => return Ok(()),
                _ => self.obey(key),
            }
        }
    }

    fn obey(&mut self, key: KeyEvent) {
        let (choices, first_op) = (&mut self.choices, std::mem::take(&mut self.first_op));
        match key.code {
            KeyCode::Esc => (choices.filter, self.is_typing) = (String::new(), false),
            KeyCode::Backspace if self.is_typing => _ = choices.filter.pop(),
            KeyCode::Char(typed) if self.is_typing => choices.filter.push(typed),
            KeyCode::Char('/') => (choices.filter, self.is_typing) = (String::new(), true),
            KeyCode::Char('a') => choices.is_whole = !choices.is_whole,
            KeyCode::Char('s') => {
                let place = SORT_KEYS.iter().position(|&key| key == choices.sort).unwrap_or(0);
                choices.sort = SORT_KEYS[(place + 1) % SORT_KEYS.len()];
            }
            KeyCode::Home => {}
            KeyCode::Up => self.first_op = first_op.saturating_sub(1),
            KeyCode::Down => self.first_op = first_op + 1,
            KeyCode::PageUp => self.first_op = first_op.saturating_sub(self.page),
            KeyCode::PageDown => self.first_op = first_op + self.page,
            other => {
                self.first_op = first_op;
                self.is_typing &= other != KeyCode::Enter;
                self.is_paused ^= matches!(other, KeyCode::Char(' ' | 'p'));
            }
        }
    }

    fn draw(&mut self, frame: &mut Frame) {
        let (width, height) = (usize::from(frame.area().width), usize::from(frame.area().height));
        let sheet = Sheet::new(&self.window, &self.choices, self.first_op..self.first_op + height);
        let trouble =
            self.trouble.iter().map(|cause| (Style::Red, format!("These figures are old: {cause}")));
        let notes = Vec::from_iter(trouble.chain(sheet.notes).map(styled));
        let notes_height: usize = notes.iter().map(|note| note.width().div_ceil(width.max(1))).sum();

        // The other tables get a sixth of the screen each, and the ops whatever is left.
        let side = |section: &Section| lines(section, width, 0, (height / 6).max(1));
        let (above, below) = (side(&sheet.runs), [side(&sheet.failures), side(&sheet.threads)].concat());
        let taken = notes_height + above.len() + below.len() + LINES_ABOVE_ROWS + 1;
        self.page = height.saturating_sub(taken).max(1);
        let last_start = sheet.ops.count.saturating_sub(self.page);
        if self.first_op > last_start {
            self.first_op = last_start;
            return self.draw(frame);
        }
        let mut ops = lines(&sheet.ops, width, self.first_op, self.page);
        if ops.is_empty() && !self.choices.filter.is_empty() {
            ops = vec![Line::default(), styled((Style::Bold, format!("{}: none", sheet.ops.title)))];
        }

        let heights = [Constraint::Length(notes_height as u16), Constraint::Fill(1), Constraint::Length(1)];
        let [top, middle, bottom] = Layout::vertical(heights).areas(frame.area());
        frame.render_widget(Paragraph::new(notes).wrap(Wrap { trim: true }), top);
        frame.render_widget(Paragraph::new([above, ops, below].concat()), middle);
        frame.render_widget(self.footer().reversed(), bottom);
    }

    fn footer(&self) -> Line<'static> {
        Line::from(match (self.is_typing, self.is_paused) {
            (true, _) => format!("filter: {}_  (Enter keeps, Esc clears)", Name::from(&*self.choices.filter)),
            (_, true) => format!("PAUSED  {KEYS}"),
            _ => KEYS.to_owned(),
        })
    }
}

/// At most `room` rows of a table that starts at row `first`. Its title says so if there are others.
fn lines(section: &Section, width: usize, first: usize, room: usize) -> Vec<Line<'static>> {
    let title = match section.count {
        0 => return Vec::new(),
        count if count <= room => section.title.clone(),
        count => format!("{} ({} to {} of {count})", section.title, first + 1, first + room),
    };
    let table = section.table.fitted(width).into_iter().take(1 + room);
    [(Style::Plain, String::new()), (Style::Bold, title)].into_iter().chain(table).map(styled).collect()
}

/// The backend leaves colours out under `NO_COLOR`.
fn styled((style, text): (Style, String)) -> Line<'static> {
    let line = Line::from(text);
    match style {
        Style::Plain => line,
        Style::Bold => line.bold(),
        Style::Dim => line.dim(),
        Style::Red => line.red(),
    }
}
