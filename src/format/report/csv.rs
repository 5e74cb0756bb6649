//! `csv`: the rows of one phase as one RFC 4180 table.

use std::borrow::Cow;
use std::io::{self, Write};

use super::json_writer::Value;
use super::view::{self, Entry, Section, View};
use super::{columns, units};
use crate::error::Result;
use crate::format::Options;
use crate::profile::{Kind, Profile, Row, RowKey};

pub fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let options = &options.view;
    let views = View::all(profile, options);
    let has_roofline = view::has_roofline(&views);
    let mut table = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out);
    let mut record = csv::ByteRecord::new();

    let (key, row) = (RowKey::new(Kind::Op, ""), Row::default());
    let blank = Entry::new(profile, &key, &row, options);
    cells(&blank, has_roofline, &mut |column, _| record.push_field(column.as_bytes()));
    table.write_byte_record(&record).map_err(io::Error::from)?;

    let listed = view::listed(&views, options.phase);
    for section in Section::ALL {
        for entry in
            view::ranked(&listed, section, options.sort).iter().take(options.limit.unwrap_or(usize::MAX))
        {
            record.clear();
            cells(entry, has_roofline, &mut |_, value| push(&mut record, value));
            table.write_byte_record(&record).map_err(io::Error::from)?;
        }
    }
    Ok(table.flush()?)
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
}

fn push(record: &mut csv::ByteRecord, value: Value) {
    let number = match value {
        Value::Text(text) => return record.push_field(&guard_formula(text.as_bytes())),
        Value::Null => String::new(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
    };
    record.push_field(number.as_bytes());
}

/// Puts an apostrophe before text that a spreadsheet would take for a formula. Not for numbers.
pub fn guard_formula(text: &[u8]) -> Cow<'_, [u8]> {
    // Some spreadsheets skip leading white space before they decide.
    let starts_formula = matches!(text.first(), Some(b'\t' | b'\r'))
        || matches!(text.trim_ascii_start().first(), Some(b'=' | b'+' | b'-' | b'@'));
    if starts_formula { [b"'", text].concat().into() } else { text.into() }
}
