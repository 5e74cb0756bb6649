//! Adds what calls came with to their rows, and describes the rows' ops.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::tables::Tables;
use crate::calls::{Call, Calls, Shapes};
use crate::labels::Label;
use crate::limits;
use opmeter_model::{Detail, GraphKey, Lookup, Name, OpInfo, Profile, Row, Stamp, Work};

/// The shapes of a row's calls.
#[derive(Clone, Default)]
enum Seen {
    #[default]
    None,
    Same(Arc<Shapes>),
    Different,
}

impl Seen {
    fn add(&mut self, other: &Self) {
        match (&*self, other) {
            (_, Self::None) => {}
            (Self::None, _) => self.clone_from(other),
            (Self::Same(ours), Self::Same(theirs)) if ours == theirs => {}
            _ => *self = Self::Different,
        }
    }
}

#[derive(Default)]
pub struct Extras {
    /// By row and text. `None` is for those that there was no room to name.
    details: Lookup<(u32, Option<Name>), Detail>,
    /// The position in `details`, if any, of each row and call that has been seen.
    known: HashMap<(u32, u32), Option<u32>, RandomState>,
    shapes: HashMap<u32, Seen, RandomState>,
}

impl Extras {
    /// Adds a call's cost and memory to its row, and gives the position of its detail.
    pub fn record(&mut self, row: (u32, &mut Row), call: (u32, &Call), at: Stamp) -> Option<u32> {
        let ((row, figures), (number, call)) = (row, call);
        if call.flops.or(call.bytes).is_some() {
            figures.work.merge(&Work {
                calls: 1,
                flops: call.flops.unwrap_or(0).into(),
                bytes: call.bytes.unwrap_or(0).into(),
                without_flops: call.flops.is_none().into(),
                without_bytes: call.bytes.is_none().into(),
            });
        }
        if let Some(bytes) = call.memory {
            figures.memory.record(bytes, at);
        }
        if let Some(&position) = self.known.get(&(row, number)) {
            return position;
        }
        let is_lost = number == Calls::OVERFLOW;
        let shapes =
            if is_lost { Seen::Different } else { call.shapes.clone().map_or(Seen::None, Seen::Same) };
        self.shapes.entry(row).or_default().add(&shapes);
        let position = (is_lost || call.detail.is_some()).then(|| {
            let named = (row, call.detail.clone());
            let has_room = self.details.len() < limits::DETAILS || self.details.contains_key(&named);
            let entry = self.details.entry(if has_room { named } else { (row, None) });
            let position = entry.index() as u32;
            entry.or_default();
            position
        });
        if self.known.len() < limits::DETAILS {
            self.known.insert((row, number), position);
        }
        position
    }

    pub fn detail(&mut self, position: u32) -> &mut Detail {
        &mut self.details[position as usize]
    }

    pub fn move_into(self, tables: &mut Tables, labels: &[Label], profile: &mut Profile) {
        for ((row, name), detail) in self.details {
            let details = &mut tables.rows[row as usize].1.details;
            match name {
                Some(name) => drop(details.named.insert(name, detail)),
                None => details.other = detail,
            }
        }
        // The rows of one op in every phase and on every device share a description.
        let mut described: BTreeMap<_, (Option<&OpInfo>, Seen)> = BTreeMap::new();
        for (row, (key, _)) in tables.rows.iter().enumerate() {
            let info = labels[tables.labels[row] as usize].info.as_deref();
            let shapes = self.shapes.get(&(row as u32)).unwrap_or(&Seen::None);
            if let Some(id) = key.op_id().filter(|_| info.is_some() || !matches!(shapes, Seen::None)) {
                let graph =
                    GraphKey { model: key.model.clone(), variant: key.variant.clone(), index: key.graph };
                let known = described.entry((graph, id)).or_default();
                known.0 = known.0.or(info);
                known.1.add(shapes);
            }
        }
        for ((graph, id), (info, shapes)) in described {
            let mut info = info.cloned().unwrap_or_default();
            match shapes {
                Seen::None => {}
                Seen::Same(shapes) => {
                    (info.operands, info.results) = (shapes.operands.clone(), shapes.results.clone())
                }
                // One call's shapes would not fit the mean of the costs.
                Seen::Different => info.cost.changed = true,
            }
            profile.graphs.entry(graph).or_default().ops.insert(id, info);
        }
    }
}
