//! Gives a number to each distinct thing that events describe, so that a record need not hold text.

use foldhash::fast::RandomState;
use hashbrown::HashMap;

pub struct Numbering<T> {
    pub all: Vec<T>,
    positions: HashMap<Box<[u8]>, u32, RandomState>,
    spare_items: usize,
    spare_bytes: usize,
    scratch: Vec<u8>,
}

impl<T> Numbering<T> {
    /// `reserved` take the first numbers. The limits are on the others, and on the text that identifies them.
    pub fn new(reserved: Vec<T>, most_items: usize, most_bytes: usize) -> Self {
        let (positions, scratch) = Default::default();
        Self { all: reserved, positions, spare_items: most_items, spare_bytes: most_bytes, scratch }
    }

    /// The item that `parts` identify within `family`, if it is known or there is room to make it.
    #[inline]
    pub fn find(&mut self, family: u8, parts: &[&[u8]], make: impl FnOnce(&[T]) -> T) -> Option<u32> {
        self.scratch.clear();
        self.scratch.push(family);
        for part in parts {
            self.scratch.extend_from_slice(&(part.len() as u32).to_ne_bytes());
            self.scratch.extend_from_slice(part);
        }
        if let Some(&position) = self.positions.get(&self.scratch[..]) {
            return Some(position);
        }
        (self.spare_items, self.spare_bytes) =
            (self.spare_items.checked_sub(1)?, self.spare_bytes.checked_sub(self.scratch.len())?);
        let position = self.all.len() as u32;
        self.all.push(make(&self.all));
        self.positions.insert(self.scratch[..].into(), position);
        Some(position)
    }
}
