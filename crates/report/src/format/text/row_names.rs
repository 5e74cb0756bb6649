//! What stands for a row in a table's `name` column.

use crate::query::{Entry, View};
use opmeter_model::{Distinct, Lookup, Name, OpInfo};

/// About what the figures and the other columns take of a line.
const OTHER_COLUMNS: usize = 110;
/// A name of this length stays, and is cut as any other is.
const SHORT_NAME: usize = 32;

/// TFLite's converter names an op after all that it fused, which runs to hundreds of characters. Where that
/// does not fit, the op's layer says most, provided that it tells the op from the others of its type.
pub struct RowNames<'a> {
    room: usize,
    /// The fused names that are the only one of their layer and type.
    alone: Distinct<&'a Name>,
}

impl<'a> RowNames<'a> {
    pub fn new(view: &View<'a>, page_width: usize) -> Self {
        let mut fused = Lookup::default();
        let replaced = view.partitions.iter().flat_map(|one| &one.replaced).map(|op| op.1);
        // An operator has the name of the op that it replaced.
        let ops = view.entries.iter().filter(|entry| !entry.has_parent()).map(|entry| entry.info);
        for info in ops.chain(replaced).flatten() {
            if let Some(name) = info.name.as_ref().filter(|name| name.as_bytes().contains(&b';')) {
                let known = fused.entry((&info.layer, &info.op_type)).or_insert(Some(name));
                *known = known.filter(|&known| known == name);
            }
        }
        Self {
            room: page_width.saturating_sub(OTHER_COLUMNS).max(SHORT_NAME),
            alone: fused.into_values().flatten().collect(),
        }
    }

    pub fn of(&self, name: &Name, info: Option<&OpInfo>) -> String {
        match info.and_then(|info| info.layer.as_ref()) {
            Some(layer) if name.as_bytes().len() > self.room && self.alone.contains(name) => {
                format!("{layer}/..")
            }
            _ => name.to_string(),
        }
    }

    /// The name, where it says more than the type.
    pub fn beside_type(&self, entry: &Entry) -> String {
        if entry.name() == &entry.key().op_type { String::new() } else { self.of(entry.name(), entry.info) }
    }

    /// For a table with one column for both. Where ops are named after their modules, several share a name.
    pub fn with_type(&self, entry: &Entry) -> String {
        match entry.info.is_some_and(|info| info.layer.as_ref() == Some(entry.name())) {
            true => format!("{} {}", entry.name(), entry.key().op_type),
            false => self.of(entry.name(), entry.info),
        }
    }
}
