//! `csv`: the rows of one phase as one RFC 4180 table.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::Options;
use crate::layout::json_writer::Value;
use crate::layout::{columns, units};
use crate::query::{self, Entry, Section, View};
use opmeter_model::Result;
use opmeter_model::{Kind, Profile, Row, RowKey, Runs};

pub fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let options = &options.view;
    let views = View::all(profile, options);
    let has_roofline = query::has_roofline(&views);
    let mut line = Line(Vec::new());

    let (key, row) = (RowKey::new(Kind::Op, ""), Row::default());
    let blank = Entry::new(profile, &key, &row, options);
    cells(&blank, has_roofline, &mut |column, _| line.push(column.into()));
    line.finish(out)?;

    let listed = query::listed(&views, options.phase);
    for section in Section::ALL {
        let rows = query::ranked(&listed, section, options.sort);
        for entry in rows.iter().take(options.limit.unwrap_or(usize::MAX)) {
            cells(entry, has_roofline, &mut |_, value| line.push(value));
            line.finish(out)?;
        }
    }
    Ok(())
}

fn cells(entry: &Entry, has_roofline: bool, put: columns::Sink) {
    put("phase", entry.key().phase.label().into());
    columns::statistics(entry, put);
    put("failures", units::failures(entry.row()).into());
    columns::sizes(entry.row(), put);
    put("operands", entry.info.map(|info| units::shapes(&info.operands)).into());
    put("results", entry.info.map(|info| units::shapes(&info.results)).into());
    columns::cost(entry, put);
    if has_roofline {
        columns::roofline(entry.load.optimum, put);
    }
    columns::whereabouts(entry, put);
    put("run_count", entry.runs.map(|runs| runs.time.series.count).into());
    put("sampled_count", entry.runs.map(Runs::sampled_count).into());
    columns::source(entry, put);
}

/// Cells, each with a comma after it.
struct Line(Vec<u8>);

impl Line {
    fn push(&mut self, value: Value) {
        // Writing to a vector cannot fail.
        let _ = match value {
            Value::Null => Ok(()),
            Value::Bool(flag) => write!(self.0, "{flag}"),
            Value::Int(number) => write!(self.0, "{number}"),
            Value::Float(number) => write!(self.0, "{number}"),
            Value::Text(text) => self.0.write_all(&text_cell(text.as_bytes())),
        };
        self.0.push(b',');
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.0.pop();
        self.0.extend_from_slice(b"\r\n");
        out.write_all(&self.0).map(|()| self.0.clear())
    }
}

/// Text as a cell that reads back as text: no formula, and quoted if it has to be.
pub fn text_cell(text: &[u8]) -> Cow<'_, [u8]> {
    let text: Cow<[u8]> = if starts_formula(text) { [b"'", text].concat().into() } else { text.into() };
    if !text.iter().any(|byte| b",\"\r\n".contains(byte)) {
        return text;
    }
    let mut cell = vec![b'"'; 2 * text.len() + 2];
    let (_, _, length) = csv_core::quote(&text, &mut cell[1..], b'"', b'"', true);
    cell.truncate(length + 2);
    cell.into()
}

/// Whether a spreadsheet would take the text for a formula. Some skip white space before they decide.
fn starts_formula(text: &[u8]) -> bool {
    matches!(text.first(), Some(b'\t' | b'\r'))
        || matches!(text.trim_ascii_start().first(), Some(b'=' | b'+' | b'-' | b'@'))
}
