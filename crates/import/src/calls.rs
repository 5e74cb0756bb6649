//! What single calls came with, beyond their row's identity: a detail, shapes and a cost.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::limits;
use super::numbering::Numbering;
use opmeter_model::{Breakdown, Name, Shape};

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shapes {
    pub operands: Vec<Shape>,
    pub results: Vec<Shape>,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub detail: Option<Name>,
    pub shapes: Option<Arc<Shapes>>,
    pub flops: Option<u64>,
    pub bytes: Option<u64>,
    pub memory: Option<i64>,
}

impl Call {
    /// The detail is cut where the recorder would cut it.
    pub fn with_detail(text: &[u8]) -> Self {
        let detail = (!text.is_empty()).then(|| text[..text.len().min(Breakdown::LONGEST)].into());
        Self { detail, ..Self::default() }
    }
}

pub struct Calls(Numbering<Call>);

impl Default for Calls {
    fn default() -> Self {
        Self(Numbering::new(vec![Call::default(); 2], limits::CALLS, limits::ALL_CALLS_BYTES))
    }
}

impl Calls {
    /// A call that came with nothing.
    pub const PLAIN: u32 = 0;
    /// One that came with something for which there was no room.
    pub const OVERFLOW: u32 = 1;

    pub fn has_any(&self) -> bool {
        self.0.all.len() > Self::OVERFLOW as usize + 1
    }

    /// `family` is a letter that keeps one kind of call apart from the others.
    pub fn find(&mut self, family: u8, parts: &[&[u8]], make: impl FnOnce() -> Call) -> u32 {
        self.0.find(family, parts, |_| make()).unwrap_or(Self::OVERFLOW)
    }

    /// The call that `change` makes of another. `how` must identify the change.
    pub fn derive(&mut self, call: u32, how: &[&[u8]], change: impl FnOnce(&Call) -> Call) -> u32 {
        if call == Self::OVERFLOW {
            return call;
        }
        let number = call.to_ne_bytes();
        let found = self.0.find(0, &[&[&number[..]], how].concat(), |all| change(&all[call as usize]));
        found.unwrap_or(Self::OVERFLOW)
    }
}

impl Index<u32> for Calls {
    type Output = Call;

    fn index(&self, call: u32) -> &Call {
        &self.0.all[call as usize]
    }
}

impl IndexMut<u32> for Calls {
    fn index_mut(&mut self, call: u32) -> &mut Call {
        &mut self.0.all[call as usize]
    }
}
