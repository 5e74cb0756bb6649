//! A diff for a terminal.

use std::io::Write;

use super::sheet::{Holds, Remark, Sheet};
use crate::layout::table::{Column, Page, Style, Table};
use crate::query::ViewOptions;
use opmeter_model::Result;
use opmeter_model::compare::{Diff, Verdict};

pub fn write(diff: &Diff, options: &ViewOptions, out: &mut dyn Write) -> Result<()> {
    let sheet = Sheet::of(diff, options.limit, false);
    let mut page = Page::new(options.color).with_width(options.width);
    let headline_style = if diff.verdict == Verdict::Regression { Style::Red } else { Style::Bold };
    page.wrapped(headline_style, "", &sheet.headline);
    page.wrapped(Style::Dim, "", &sheet.basis);
    for Remark { label, device, text } in sheet.remarks {
        let device = device.map_or_else(String::new, |device| format!("on {device}, "));
        page.wrapped(Style::Plain, &format!("{:7}", format!("{label}:")), &(device + &text));
    }
    for section in sheet.sections {
        page.heading(&section.title);
        let column = |&(header, holds): &(&'static str, Holds)| match holds {
            Holds::Figures => Column::Number(header),
            Holds::Words | Holds::Names => Column::Text(header),
        };
        let mut table = Table::new(&section.columns.iter().map(column).collect::<Vec<_>>());
        let rest = section.rest();
        for row in section.rows {
            let style = match row.verdict {
                Verdict::Regression => Style::Red,
                Verdict::Improvement => Style::Bold,
                Verdict::Unchanged => Style::Dim,
                _ => Style::Plain,
            };
            table.row(style, row.cells);
        }
        rest.into_iter().for_each(|rest| table.note(Style::Dim, 0, rest));
        table.print(&mut page);
    }
    Ok(out.write_all(page.as_bytes())?)
}
