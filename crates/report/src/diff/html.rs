//! A diff as one page, which has no script and needs no other file.

use std::io::Write;

use super::sheet::{Holds, Remark, Section, Sheet};
use crate::layout::names::shorten_apart;
use crate::query::ViewOptions;
use opmeter_model::Result;
use opmeter_model::compare::Diff;

/// The rows of a table, unless the options give a limit. Far more would make the page slow to open.
const ROWS: usize = 2_000;
/// A longer name is cut, and opens to show the whole.
const NAME_WIDTH: usize = 48;

pub fn write(diff: &Diff, options: &ViewOptions, out: &mut dyn Write) -> Result<()> {
    let sheet = Sheet::of(diff, options.limit.or(Some(ROWS)), true);
    out.write_all(include_bytes!("page.html"))?;
    writeln!(out, "<h1 class={}>{}</h1>", diff.verdict.label(), escape(&sheet.headline))?;
    writeln!(out, "<p>{}</p>\n<dl>", escape(&sheet.basis))?;
    for Remark { label, device, text } in &sheet.remarks {
        let device = device.as_ref().map_or_else(String::new, |device| format!("on {device}, "));
        writeln!(out, "<dt>{label}</dt><dd>{}</dd>", escape(&(device + text)))?;
    }
    writeln!(out, "</dl>")?;
    // The rows of every table share a scale, so that an added op can be weighed against a slower one.
    let longest_ns = diff.changes.iter().map(|change| change.change_ns.abs()).fold(1.0, f64::max);
    for section in &sheet.sections {
        table(section, longest_ns, out)?;
    }
    Ok(writeln!(out, "</main>\n</body>\n</html>")?)
}

fn table(section: &Section, longest_ns: f64, out: &mut dyn Write) -> Result<()> {
    let class = |holds| match holds {
        Holds::Words => "words",
        Holds::Figures => "figure",
        Holds::Names => "name",
    };
    let has_bars = section.rows.iter().any(|row| row.bar_ns.is_some());
    let title = escape(&section.title);
    write!(
        out,
        "<section>\n<h2>{title}</h2>\n<div tabindex=0 role=region aria-label=\"{title}\"><table>\n<thead><tr>"
    )?;
    for (at, &(header, holds)) in section.columns.iter().enumerate() {
        let bars = if has_bars && at == 1 { "<td class=bar></td>" } else { "" };
        write!(out, "<th class={}>{header}</th>{bars}", class(holds))?;
    }
    writeln!(out, "</tr></thead>\n<tbody>")?;
    let short = |at: usize| {
        shorten_apart(&section.rows.iter().map(|row| row.cells[at].as_str()).collect::<Vec<_>>(), NAME_WIDTH)
    };
    let short: Vec<Vec<String>> = (0..section.columns.len()).map(short).collect();
    for (number, row) in section.rows.iter().enumerate() {
        write!(out, "<tr class={}>", row.verdict.label())?;
        for (at, (cell, &(header, holds))) in row.cells.iter().zip(&section.columns).enumerate() {
            let (class, whole, short) = (class(holds), escape(cell), escape(&short[at][number]));
            if short == whole {
                write!(out, "<td class={class} data-header=\"{header}\">{whole}</td>")?;
            } else {
                write!(out, "<td class={class}><details><summary>{short}</summary>{whole}</details></td>")?;
            }
            if let Some(ns) = row.bar_ns.filter(|_| at == 1) {
                let width = 50.0 * ns.abs() / longest_ns;
                let left = if ns < 0.0 { 50.0 - width } else { 50.0 };
                write!(out, "<td class=bar><i style=\"margin-left:{left:.1}%;width:{width:.1}%\"></i></td>")?;
            }
        }
        writeln!(out, "</tr>")?;
    }
    let rest = section.rest().map_or_else(String::new, |rest| format!("<p>{rest}</p>"));
    Ok(writeln!(out, "</tbody>\n</table></div>{rest}\n</section>")?)
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
