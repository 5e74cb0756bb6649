//! What the page says about each view that it cannot work out from rows, since it may not have them all.

use crate::layout::json_writer::Json;
use crate::query::{self, Entry, Interval, Section, View, ViewOptions};
use opmeter_model::{Distinct, Kind};

/// As many as the page has distinct colours.
const TYPES: usize = 8;

/// The options that the page was written with.
pub fn options(json: &mut Json, options: &ViewOptions) {
    json.field("group", options.group.label());
    json.field("filter", options.text.as_deref());
    json.field("model", options.model.as_ref());
    json.field("graph", options.graph);
    json.key("kinds").array(|json| {
        let kinds = (0..u32::BITS).filter_map(|bit| Kind::from_bits(options.kinds & 1 << bit));
        kinds.for_each(|kind| json.value(kind.label()));
    });
}

pub fn write(json: &mut Json, view: &View) {
    json.field("phase", view.phase.label());
    for section in Section::ALL {
        let all = || view.entries.iter().filter(|entry| entry.section() == section);
        json.key(section.label()).object(|json| {
            json.field("count", all().count());
            json.field("kept_count", all().filter(|entry| entry.is_kept).count());
            json.field("line_count", view.rows(section).count());
            json.field("whole_ns", view.whole_ns(section));
            time(json, all().filter(|entry| entry.is_kept).fold(Interval::default(), add));
        });
    }
    json.field("own_ns", view.entries.iter().fold(Interval::default(), add).ns);

    let (mut names, mut times) = (Distinct::default(), Vec::new());
    for entry in Section::ALL.into_iter().flat_map(|section| view.rows(section)) {
        let at = names.insert_full(&entry.key().op_type).0;
        times.resize(names.len(), Interval::default());
        times[at] = add(times[at], entry);
    }
    let order = query::largest_first((0..times.len()).collect(), |&at| times[at].ns as u64);
    json.key("types").objects(order.into_iter().take(TYPES), |json, at| {
        json.field("type", names[at]);
        time(json, times[at]);
    });
}

fn add(sum: Interval, entry: &Entry) -> Interval {
    sum.plus(Interval { ns: entry.own_ns() as f64, ..entry.self_time() })
}

fn time(json: &mut Json, time: Interval) {
    json.field("own_ns", time.ns);
    json.field("under_ns", time.under_ns);
    json.field("over_ns", time.over_ns);
}
