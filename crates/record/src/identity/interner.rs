//! Gives each distinct value a number, counting from 0, within the budget.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::memory::Budget;

pub fn hash_of(value: &(impl Hash + ?Sized)) -> u64 {
    FixedState::default().hash_one(value)
}

#[derive(Clone)]
pub struct Interner<T> {
    values: Vec<T>,
    /// Each number with its value's hash, cut to 32 bits.
    table: HashTable<(u32, u32)>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), table: HashTable::new() }
    }
}

/// Makes a cut hash whole again, since the table uses bits from both of its ends.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<T> Interner<T> {
    /// In the order of their numbers.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn get(&self, number: u32) -> &T {
        &self.values[number as usize]
    }

    pub fn find<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<u32>
    where
        T: Borrow<Q>,
    {
        let found =
            self.table.find(spread(hash_of(key) as u32), |&(number, _)| self.get(number).borrow() == key);
        found.map(|&(number, _)| number)
    }

    /// The number of `key`, whose value `make` supplies if it is new.
    pub fn intern_with<Q: Hash + Eq + ?Sized>(
        &mut self,
        key: &Q,
        budget: &Budget,
        make: impl FnOnce() -> Option<T>,
    ) -> Option<u32>
    where
        T: Borrow<Q>,
    {
        if let Some(number) = self.find(key) {
            return Some(number);
        }
        budget.reserve_in_table(&mut self.table, |&(_, hash)| spread(hash))?;
        budget.reserve(&mut self.values, 1)?;
        let (number, hash) = (budget.push(&mut self.values, make()?)?, hash_of(key) as u32);
        self.table.insert_unique(spread(hash), (number, hash), |&(_, hash)| spread(hash));
        Some(number)
    }

    pub fn intern(&mut self, value: T, budget: &Budget) -> Option<u32>
    where
        T: Copy + Hash + Eq,
    {
        self.intern_with(&value, budget, || Some(value))
    }
}
