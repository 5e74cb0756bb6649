//! Aligned tables and wrapped lines that fit a terminal, whatever the text in them.

use super::names::shorten_apart;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// No line is wider than this, unless a page is given a width. Sentences never are.
pub const WIDTH: usize = 120;
const NARROWEST_PAGE: usize = 60;
/// A longer name pushes the rest of its own line along, and does not widen every other.
const WIDEST_COLUMN: usize = 400;
const GAP: usize = 2;
pub(super) const ELLIPSIS: &str = "..";
/// Text is not squeezed below this while a column can be dropped instead.
const NARROWEST_TEXT: usize = 16;
/// Nor below this while there is a spare column.
const READABLE_TEXT: usize = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Bold,
    Dim,
    Red,
}

/// A report in the making. What goes into it must be printable, as a `Name`'s `Display` is.
pub struct Page {
    text: String,
    color: bool,
    width: usize,
}

impl Page {
    pub fn new(color: bool) -> Self {
        Self { text: String::new(), color, width: WIDTH }
    }

    /// For a screen of so many columns. With `usize::MAX`, no name is cut.
    pub fn with_width(self, width: Option<usize>) -> Self {
        Self { width: width.map_or(WIDTH, |width| width.max(NARROWEST_PAGE)), ..self }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// Starts a section, after an empty line.
    pub fn heading(&mut self, text: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.wrapped(Style::Bold, "", text);
    }

    /// Breaks `text` at spaces where it can. Later lines line up under the end of `lead`.
    pub fn wrapped(&mut self, style: Style, lead: &str, text: &str) {
        let (mut lead, mut rest) = (lead.to_owned(), text);
        let indent = width(&lead);
        loop {
            let mut end = prefix(rest, self.width.min(WIDTH).saturating_sub(indent).max(2)).len();
            if end < rest.len() && !rest[end..].starts_with(' ') {
                end = rest[..end].rfind(' ').filter(|&space| space > 0).unwrap_or(end);
            }
            self.line(style, &(lead + &rest[..end]));
            rest = rest[end..].trim_start_matches(' ');
            if rest.is_empty() {
                return;
            }
            lead = " ".repeat(indent);
        }
    }

    fn line(&mut self, style: Style, text: &str) {
        let escape = match style {
            Style::Bold if self.color => "\x1b[1m",
            Style::Dim if self.color => "\x1b[2m",
            Style::Red if self.color => "\x1b[31m",
            _ => "",
        };
        self.text.extend([escape, text.trim_end(), if escape.is_empty() { "\n" } else { "\x1b[0m\n" }]);
    }
}

/// Numbers are aligned right and never cut. The rest is aligned left, and cut if it must be.
#[derive(Clone, Copy)]
pub enum Column {
    Number(&'static str),
    /// A number that gives way to names. Those on the left go first.
    Spare(&'static str),
    /// Names, which keep what tells them from the others in the column.
    Text(&'static str),
    /// Text that says most at its ends, such as shapes. It loses its middle.
    Ends(&'static str),
}

enum Line {
    Cells(Style, Vec<String>),
    /// Runs across the table, from the start of the column with this position.
    Note(Style, usize, String),
}

/// A column with nothing in it is left out, and so are the last number columns if there is no room.
pub struct Table {
    columns: Vec<Column>,
    lines: Vec<Line>,
}

impl Table {
    pub fn new(columns: &[Column]) -> Self {
        Self { columns: columns.to_vec(), lines: Vec::new() }
    }

    /// Cells that are missing at the end are empty.
    pub fn row(&mut self, style: Style, mut cells: Vec<String>) {
        cells.resize(self.columns.len(), String::new());
        self.lines.push(Line::Cells(style, cells));
    }

    pub fn note(&mut self, style: Style, column: usize, text: String) {
        self.lines.push(Line::Note(style, column, text));
    }

    pub fn print(&self, page: &mut Page) {
        let widths = self.widths(page.width, NARROWEST_TEXT);
        let mut rows = self.laid_out(&widths, page.width == usize::MAX).into_iter();
        page.line(Style::Dim, &rows.next().unwrap_or_default());
        for line in &self.lines {
            match line {
                Line::Cells(style, _) => page.line(*style, &rows.next().unwrap_or_default()),
                Line::Note(style, column, text) => {
                    let indent = (GAP + total(&widths[..*column])).min(page.width.min(WIDTH) / 2);
                    page.wrapped(*style, &" ".repeat(indent), text);
                }
            }
        }
    }

    /// For a screen that is `room` columns wide: the headers, and then a line for each row. Notes are left out.
    pub fn fitted(&self, room: usize) -> Vec<(Style, String)> {
        let styles = [Style::Dim].into_iter().chain(self.rows().map(|(style, _)| style));
        styles
            .zip(self.laid_out(&self.widths(room, NARROWEST_TEXT.min(room / 7).max(ELLIPSIS.len())), false))
            .collect()
    }

    /// Whether the column with this header has something in it, and room on the page.
    pub fn shows(&self, header: &str, page: &Page) -> bool {
        self.columns
            .iter()
            .zip(self.widths(page.width, NARROWEST_TEXT))
            .any(|(column, width)| column.header() == header && width > 0)
    }

    fn rows(&self) -> impl Iterator<Item = (Style, &[String])> {
        self.lines.iter().filter_map(|line| match line {
            Line::Cells(style, cells) => Some((*style, &cells[..])),
            Line::Note(..) => None,
        })
    }

    /// 0 for a column that is left out.
    fn widths(&self, room: usize, narrowest: usize) -> Vec<usize> {
        let mut widths = vec![0; self.columns.len()];
        for line in &self.lines {
            let Line::Cells(_, cells) = line else { continue };
            for (at, cell) in cells.iter().enumerate().filter(|(_, cell)| !matches!(cell.as_str(), "" | "-"))
            {
                widths[at] = widths[at]
                    .max(width(cell).min(room).min(WIDEST_COLUMN))
                    .max(self.columns[at].header().len());
            }
        }
        let is_text = |at: &usize| self.columns[*at].is_text();
        let whole = widths.clone();
        while total(&widths) > room {
            let widest = (0..widths.len()).filter(is_text).max_by_key(|&at| widths[at]);
            let is_spare = |&at: &usize| matches!(self.columns[at], Column::Spare(_)) && widths[at] > 0;
            if let Some(spare) = (0..widths.len())
                .find(is_spare)
                .filter(|_| widest.is_none_or(|at| widths[at] <= READABLE_TEXT))
            {
                widths[spare] = 0;
                // The text gets the room that this leaves.
                (0..widths.len()).filter(is_text).for_each(|at| widths[at] = whole[at]);
                continue;
            }
            let last_number = (0..widths.len()).rfind(|at| !is_text(at) && widths[*at] > 0);
            match (widest, last_number) {
                (Some(at), None) => widths[at] -= 1,
                (Some(at), _) if widths[at] > narrowest => widths[at] -= 1,
                (_, Some(at)) => widths[at] = 0,
                (None, None) => break,
            }
        }
        widths
    }

    /// The headers, and then a line for each row.
    fn laid_out(&self, widths: &[usize], is_whole: bool) -> Vec<String> {
        let mut lines = vec![String::new(); 1 + self.rows().count()];
        for (at, (column, &room)) in self.columns.iter().zip(widths).enumerate().filter(|one| *one.1.1 > 0) {
            let cells: Vec<&str> = self.rows().map(|(_, cells)| cells[at].as_str()).collect();
            let cells = match column {
                _ if is_whole => cells.iter().map(|&cell| cell.to_owned()).collect(),
                Column::Text(_) => shorten_apart(&cells, room),
                _ => cells.iter().map(|cell| shorten(cell, room)).collect(),
            };
            for (line, cell) in lines.iter_mut().zip([shorten(column.header(), room)].iter().chain(&cells)) {
                let padding = room.saturating_sub(width(cell));
                let before = if column.is_text() { 0 } else { padding };
                line.extend(
                    [&" ".repeat(GAP + before), cell, &" ".repeat(padding - before)].map(String::as_str),
                );
            }
        }
        lines
    }
}

impl Column {
    fn is_text(self) -> bool {
        matches!(self, Self::Text(_) | Self::Ends(_))
    }

    fn header(self) -> &'static str {
        let (Self::Number(header) | Self::Spare(header) | Self::Text(header) | Self::Ends(header)) = self;
        header
    }
}

fn total(widths: &[usize]) -> usize {
    widths.iter().filter(|&&width| width > 0).map(|width| GAP + width).sum()
}

/// Terminals disagree on sequences such as emoji, so this takes the wider of the two readings.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width().max(text.chars().map(char_width).sum()) }
}

/// The selector that asks for an emoji makes the character before it one column wider.
fn char_width(c: char) -> usize {
    if c == '\u{fe0f}' { 1 } else { c.width().unwrap_or(1) }
}

/// The longest start of `text` that fits.
fn prefix(text: &str, room: usize) -> &str {
    let mut used = 0;
    let past = text.char_indices().find(|&(_, c)| {
        used += char_width(c);
        used > room
    });
    past.map_or(text, |(at, _)| &text[..at])
}

/// Takes out the middle, for text that has no neighbours to be told from.
pub fn shorten(text: &str, room: usize) -> String {
    if width(text) <= room {
        return text.to_owned();
    }
    let room = room.saturating_sub(ELLIPSIS.len());
    let head = prefix(text, room / 2);
    let reversed: String = text[head.len()..].chars().rev().take(WIDTH * 4).collect();
    let tail_length = prefix(&reversed, room.saturating_sub(width(head))).len();
    [head, ELLIPSIS, &text[text.len() - tail_length..]].concat()
}
