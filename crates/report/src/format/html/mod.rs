//! `html`: one page that needs no other file and no network. Its script draws the embedded JSON.

mod drawings;
mod names;
mod views;

use std::io::{self, Write};

use flate2::bufread::DeflateDecoder;

use super::WorkingMemory;
use crate::format::json::Document;
use crate::layout::json_writer::Json;
use crate::query::{View, ViewOptions};
use crate::{Format, Options};
use opmeter_model::Profile;
use opmeter_model::Result;

pub const FORMATS: &[Format] = &[Format {
    name: "html",
    extensions: &[".html", ".htm"],
    is_binary: false,
    working_memory: WorkingMemory::HOLDS_EVENTS,
    write,
}];

/// The rows of a table, unless the options give a limit. Far more would make the page slow to open.
const ROWS: usize = 5_000;

/// The page up to the profile's JSON, and from there to its script.
const BEFORE_DATA: &str = concat!(
    include_str!("page.html"),
    "<style>\n",
    include_str!("page.css"),
    "</style>\n<script id=\"profile\" type=\"application/json\">",
);
const AFTER_DATA: &str = "</script>\n<script>\n\"use strict\";\n";
/// `build.rs` lists the files of the script.
const SCRIPT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/page.js.deflate"));
const AFTER_SCRIPT: &str = "</script>\n</body>\n</html>\n";

fn write(profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let options = &ViewOptions { limit: options.view.limit.or(Some(ROWS)), ..options.view.clone() };
    out.write_all(BEFORE_DATA.as_bytes())?;
    let mut script = InScript(out);
    let mut json = Json::new(&mut script);
    json.object(|json| {
        Document { profile, options, is_for_page: true }.members(json);
        json.field("phase", options.phase.label());
        json.field("sort", options.sort.label());
        let all = View::all(profile, options);
        json.key("options").object(|json| views::options(json, options));
        json.key("views").objects(&all, views::write);
        json.key("short_names").object(|json| names::write(json, &all, options));
        drawings::write(json, profile, &all, options);
    });
    json.finish()?;
    out.write_all(AFTER_DATA.as_bytes())?;
    io::copy(&mut DeflateDecoder::new(SCRIPT), out)?;
    Ok(out.write_all(AFTER_SCRIPT.as_bytes())?)
}

/// Escapes `<`, which JSON only has in strings, so that no name can end the script element.
struct InScript<'w>(&'w mut dyn Write);

impl Write for InScript<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for (at, part) in bytes.split(|&byte| byte == b'<').enumerate() {
            if at > 0 {
                self.0.write_all(b"\\u003c")?;
            }
            self.0.write_all(part)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::format::sample;
    use opmeter_model::{CallPath, Event, Extent, RowKey};

    fn data_of(profile: &Profile) -> Value {
        let page = sample::render(profile, "html", ViewOptions::default());
        let data = page.strip_prefix(BEFORE_DATA).unwrap().split_once(AFTER_DATA).unwrap().0;
        assert!(!data.contains('<'));
        serde_json::from_str(data).unwrap()
    }

    #[test]
    fn markup_in_a_name_stays_in_the_data() {
        let mut profile = Profile::default();
        sample::add(&mut profile, sample::op("</script><!--<b>", 0, 0), 3, 40, 40);
        let op = &data_of(&profile)["ops"][0];
        assert_eq!((&op["name"], &op["histogram"]), (&json!("</script><!--<b>"), &json!([40, 3])));
    }

    #[test]
    fn a_large_profile_keeps_its_heaviest_paths_and_newest_events() {
        let mut profile = Profile::default();
        let key = Arc::new(sample::op("a", 0, 0));
        let count = drawings::EVENTS as u64 + 10;
        for n in 0..count {
            let extent = Extent::Span { duration_ns: n };
            profile.timeline.push(Event { key: key.clone(), thread: 0, time_ns: n, extent, metadata: None });
            let parent = (n > 0).then_some(0);
            profile.paths.push(CallPath { parent, key: key.clone(), count: 1, self_ns: n });
        }
        let data = data_of(&profile);
        assert_eq!(data["events_omitted"], 10);
        assert_eq!(data["events"][0], json!([0, 0, 0, 10, "span"]));
        assert_eq!(data["paths"].as_array().unwrap().len(), drawings::PATHS);
        assert_eq!(data["paths"][0], json!([null, 0, 1, 0, count * (count - 1) / 2]));
        assert_eq!(data["paths"][1], json!([0, 0, 1, count - 1, count - 1]));
    }

    #[test]
    fn a_busy_model_leaves_room_for_the_events_of_an_older_one() {
        let mut profile = Profile::default();
        for (model, times) in [("old", 0..5), ("busy", 5..drawings::EVENTS as u64 + 5)] {
            let key = Arc::new(RowKey { model: model.into(), ..sample::op("a", 0, 0) });
            let extent = Extent::Span { duration_ns: 1 };
            let event = |time_ns| Event { key: key.clone(), thread: 0, time_ns, extent, metadata: None };
            profile.timeline.extend(times.map(event));
        }
        let data = data_of(&profile);
        let start = |at: usize| data["events"][at][2].as_u64().unwrap();
        assert_eq!((start(0), start(4), start(5)), (0, 4, 10));
        assert_eq!(data["events_omitted"], 5);
    }
}
