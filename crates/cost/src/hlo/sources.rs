//! Where the user's program has each instruction, as `FILE:LINE`.
//!
//! Older modules say so in an instruction's `metadata`. Newer ones give a `stack_frame_id` there, which
//! leads through the tables at the head of the module: to a frame, to its location, and to that one's file.

use super::{Reader, text, values};
use crate::module::{Module, Op};
use opmeter_model::{Name, Result};

/// The tables that a frame refers to. An id is a position, counted from 1.
#[derive(Default)]
pub struct Tables<'a> {
    files: Vec<&'a [u8]>,
    locations: Vec<Option<Name>>,
}

impl Reader<'_> {
    /// Reads any tables that come next: each is a heading, then numbered strings or records.
    pub(super) fn tables(&mut self) -> Result<()> {
        loop {
            let mut ahead = self.input;
            let heading = ahead.advance(ahead.peek_word().len());
            if !matches!(heading, b"FileNames" | b"FunctionNames" | b"FileLocations" | b"StackFrames")
                || matches!(ahead.peek(), Some(b'{' | b'('))
            {
                return Ok(());
            }
            self.input = ahead;
            while self.input.peek().is_some_and(|byte| byte.is_ascii_digit()) {
                self.input.word("a number")?;
                let entry = text::value(&mut self.input)?;
                self.spend(32)?;
                match heading {
                    b"FileNames" => self.tables.files.push(entry),
                    b"FileLocations" => {
                        let file = by_id(&self.tables.files, entry, "file_name_id").copied();
                        self.spend(64 + file.map_or(0, <[u8]>::len))?;
                        self.tables.locations.push(file_and_line(file, values::field(entry, "line")));
                    }
                    b"StackFrames" => {
                        let location = by_id(&self.tables.locations, entry, "file_location_id");
                        self.module.frames.push(location.cloned().flatten());
                    }
                    _ => {}
                }
            }
        }
    }
}

fn number(digits: &[u8]) -> Option<usize> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn by_id<'t, T>(table: &'t [T], record: &[u8], key: &str) -> Option<&'t T> {
    table.get(number(values::field(record, key)?)?.checked_sub(1)?)
}

fn file_and_line(file: Option<&[u8]>, line: Option<&[u8]>) -> Option<Name> {
    let (file, line) = (values::unescaped(values::unquoted(file?)), line?);
    (!file.is_empty() && number(line)? > 0).then(|| [&file, &b":"[..], line].concat().into())
}

fn own_source(module: &Module, op: &Op) -> Option<Name> {
    let metadata = op.attributes.get("metadata")?;
    let framed = by_id(&module.frames, metadata, "stack_frame_id").cloned().flatten();
    framed.or_else(|| {
        file_and_line(values::field(metadata, "source_file"), values::field(metadata, "source_line"))
    })
}

/// Indexed by graph and then by op. A fusion or an asynchronous op that names no source of its own has that
/// of the last op inside it that does.
pub fn sources(module: &Module) -> Result<Vec<Vec<Option<Name>>>> {
    let mut sources = vec![Vec::new(); module.graphs.len()];
    let mut last = vec![None; module.graphs.len()];
    for index in module.callees_first()? {
        for op in &module.graphs[index].ops {
            let inside = op.calls.first().filter(|_| op.is_fusion() || op.opcode() == "async-start");
            sources[index].push(own_source(module, op).or_else(|| last[*inside?].clone()));
        }
        last[index] = sources[index].iter().flatten().next_back().cloned();
    }
    Ok(sources)
}
