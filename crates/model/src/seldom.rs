//! Parts of a row that most rows lack.

use std::ops::{Deref, DerefMut};

/// A type with a value that stands for nothing having been recorded.
pub trait Blank: Clone + PartialEq + 'static {
    const BLANK: &'static Self;
}

/// Reads and writes as a `T`, but takes one word until it is written to. Small rows matter,
/// because the time to make and report a large profile grows with the size of a row.
#[derive(Clone, Debug, Default)]
pub struct Seldom<T>(Option<Box<T>>);

impl<T: Blank> Seldom<T> {
    pub fn is_blank(&self) -> bool {
        self.0.as_deref().is_none_or(|value| value == T::BLANK)
    }

    /// Merges `other` into this value. Nothing is allocated if `other` was never written to.
    pub fn merge_with(&mut self, other: &Self, merge: fn(&mut T, &T)) {
        if let Some(other) = &other.0 {
            merge(self, other);
        }
    }
}

impl<T: Blank> From<T> for Seldom<T> {
    fn from(value: T) -> Self {
        Self((value != *T::BLANK).then(|| Box::new(value)))
    }
}

impl<T: Blank> Deref for Seldom<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::BLANK)
    }
}

impl<T: Blank> DerefMut for Seldom<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_with(|| Box::new(T::BLANK.clone()))
    }
}

impl<T: Blank> PartialEq for Seldom<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Blank + Eq> Eq for Seldom<T> {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{IrSizes, Row, Series, Stamp, Work};

    #[test]
    fn only_a_value_takes_memory() {
        let (memory, sizes, work) =
            (Series::default().into(), IrSizes::default().into(), Work::default().into());
        let mut row = Row { memory, sizes, work, ..Row::default() };
        row.merge(&Row::default());
        assert!(row.memory.0.is_none() && row.sizes.0.is_none() && row.work.0.is_none());

        let mut sampled = Row::default();
        sampled.memory.record(64, Stamp::default());
        row.merge(&sampled);
        assert_eq!((row.memory.count, row.memory.max, row.work.0.is_none()), (1, 64, true));
        assert_eq!(Seldom(Some(Box::<Work>::default())), row.work);
    }
}
