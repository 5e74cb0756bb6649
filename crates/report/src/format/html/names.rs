//! The names in the page's tables, shortened as those of `text` are.

use crate::layout::json_writer::Json;
use crate::layout::names::shorten_apart;
use crate::query::{self, Section, View, ViewOptions};
use opmeter_model::Phase;

/// The characters that a table has for a name.
const ROOM: usize = 48;
/// Names are told apart in batches of this size, since that takes many times their size in memory.
const BATCH_BYTES: usize = 24 << 10;

/// By phase and section, in the order of the rows. A name that is shown whole is null.
pub fn write(json: &mut Json, views: &[View], options: &ViewOptions) {
    for phase in Phase::ALL {
        let views: Vec<&View> = views.iter().filter(|view| view.phase == phase).collect();
        json.key(phase.label()).object(|json| {
            for section in Section::ALL {
                let mut rows = query::ranked(&views, section, options.sort);
                rows.truncate(options.limit.unwrap_or(usize::MAX));
                let texts: Vec<_> = rows.iter().map(|entry| entry.name().to_text()).collect();
                let names: Vec<&str> = texts.iter().map(|text| start_of(text)).collect();
                json.key(section.label()).array(|json| in_batches(json, &names));
            }
        });
    }
}

/// As much as is sure to fit in a batch.
fn start_of(text: &str) -> &str {
    text.char_indices().nth(BATCH_BYTES / 4).map_or(text, |(end, _)| &text[..end])
}

fn in_batches(json: &mut Json, mut names: &[&str]) {
    while !names.is_empty() {
        let mut bytes = 0;
        let fits = |name: &&&str| {
            bytes += name.len();
            bytes <= BATCH_BYTES
        };
        let (batch, rest) = names.split_at(names.iter().take_while(fits).count());
        for (&name, short) in batch.iter().zip(shorten_apart(batch, ROOM)) {
            json.value((short != name).then_some(short));
        }
        names = rest;
    }
}
