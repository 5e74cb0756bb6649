//! A diff for a pull request, in GitHub's Markdown.

use std::io::Write;

use super::sheet::{Holds, Remark, Section, Sheet};
use crate::layout::names::shorten_apart;
use crate::query::ViewOptions;
use opmeter_model::Result;
use opmeter_model::compare::{Diff, Verdict};

/// A comment is about 100 characters wide, and a longer name would push the figures out of sight.
const NAME_WIDTH: usize = 44;

pub fn write(diff: &Diff, options: &ViewOptions, out: &mut dyn Write) -> Result<()> {
    let sheet = Sheet::of(diff, options.limit, true);
    writeln!(out, "### {}\n\n{}", sheet.headline, sheet.basis)?;
    for (at, Remark { label, device, text }) in sheet.remarks.iter().enumerate() {
        let device = device.as_ref().map_or_else(String::new, |device| format!("on {}, ", code(device)));
        writeln!(out, "{}- **{label}:** {device}{text}", if at == 0 { "\n" } else { "" })?;
    }
    sheet.sections.iter().try_for_each(|section| table(section, out))
}

fn table(section: &Section, out: &mut dyn Write) -> Result<()> {
    let mut lines = vec![String::from("|"); 2 + section.rows.len()];
    for (at, &(header, holds)) in section.columns.iter().enumerate() {
        let cells: Vec<&str> = section.rows.iter().map(|row| row.cells[at].as_str()).collect();
        lines[0] += &format!(" {header} |");
        lines[1] += if holds == Holds::Figures { " ---: |" } else { " --- |" };
        for ((line, row), cell) in
            lines[2..].iter_mut().zip(&section.rows).zip(shorten_apart(&cells, NAME_WIDTH))
        {
            let cell = match holds {
                Holds::Names => in_table(&code(&cell)),
                // A number stays on one line with its unit.
                _ => cell.replace(' ', "\u{a0}"),
            };
            let is_bold = at == 0 && matches!(row.verdict, Verdict::Regression | Verdict::Improvement);
            *line += &if is_bold { format!(" **{cell}** |") } else { format!(" {cell} |") };
        }
    }
    writeln!(out, "\n**{}**\n\n{}", section.title, lines.join("\n"))?;
    Ok(section.rest().map_or(Ok(()), |rest| writeln!(out, "\n{rest}"))?)
}

/// A code span. Unlike backslashes, it also keeps a forge from making links and mentions of a name.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    // One space is taken off each end, if both have one.
    let pad = if text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) { " " } else { "" };
    if text.is_empty() { String::new() } else { format!("{0}{pad}{text}{pad}{0}", "`".repeat(longest + 1)) }
}

/// A bar ends a cell even in a code span. Parsers disagree on one that follows a backslash, so there it
/// is spelled as a control character would be.
fn in_table(cell: &str) -> String {
    cell.replace("\\|", "\\\\u{7c}").replace('|', "\\|")
}
