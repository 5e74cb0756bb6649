//! The newest value of each setting.
#![forbid(unsafe_code)]

use crate::budget::Budget;
use crate::identity::interner::Interner;
use crate::identity::names::Names;

/// The report's name, its source and the setting's key, with names as numbers.
pub type SettingId = (u32, u32, u32);

#[derive(Default)]
pub struct Settings {
    ids: Interner<SettingId>,
    values: Vec<Vec<u8>>,
}

impl Settings {
    pub fn set(
        &mut self,
        names: &mut Names,
        (report, source): (&[u8], u32),
        (key, value): (&[u8], &[u8]),
        budget: &Budget,
    ) -> Option<()> {
        let known = || self.ids.find(&(names.find(report)?, source, names.find(key)?));
        if let Some(position) = known() {
            let kept = &mut self.values[position as usize];
            budget.reserve(kept, value.len().saturating_sub(kept.len()))?;
            kept.clear();
            kept.extend_from_slice(value);
            return Some(());
        }
        budget.has_room_for_rows().then_some(())?;
        let id = (names.intern(report, budget)?, source, names.intern(key, budget)?);
        let mut kept = budget.with_capacity(value.len())?;
        kept.extend_from_slice(value);
        budget.reserve(&mut self.values, 1)?;
        self.ids.intern(id, budget)?;
        self.values.push(kept);
        Some(())
    }

    pub fn all(&self) -> impl Iterator<Item = (SettingId, &[u8])> {
        self.ids.values().iter().copied().zip(self.values.iter().map(Vec::as_slice))
    }
}
