//! The newest value of each setting that a host reported as a key and a value.

use super::Interner;
use super::names::Names;
use crate::memory::{Arena, Budget};

/// The report's name, its source and the setting's key, with names as numbers.
pub type SettingId = (u32, u32, u32);

#[derive(Default)]
pub struct Settings {
    ids: Interner<SettingId>,
    values: Vec<Vec<u8>>,
}

impl Settings {
    pub fn set<'r>(
        &mut self,
        names: &mut Names<'r>,
        (report, source): (&[u8], u32),
        (key, value): (&[u8], &[u8]),
        arena: &'r Arena,
        budget: &Budget,
    ) -> Option<SettingId> {
        let known = || self.ids.find(&(names.find(report)?, source, names.find(key)?));
        if let Some(position) = known() {
            let kept = &mut self.values[position as usize];
            budget.reserve(kept, value.len().saturating_sub(kept.len()))?;
            kept.clear();
            kept.extend_from_slice(value);
            return Some(*self.ids.get(position));
        }
        budget.has_room_for_rows().then_some(())?;
        let id = (names.intern(report, arena, budget)?, source, names.intern(key, arena, budget)?);
        let mut kept = budget.with_capacity(value.len())?;
        kept.extend_from_slice(value);
        budget.reserve(&mut self.values, 1)?;
        self.ids.intern(id, budget)?;
        self.values.push(kept);
        Some(id)
    }

    pub fn all(&self) -> impl Iterator<Item = (SettingId, &[u8])> {
        self.ids.values().iter().copied().zip(self.values.iter().map(Vec::as_slice))
    }
}
