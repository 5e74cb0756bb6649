//! The operators that a partition reported when it last ran.

use std::ffi::{CStr, c_char};

use opmeter_model::Name;
use opmeter_record::Id;
use opmeter_sys::{are_c_strings_equal, prefetch};

/// In bytes: a few names.
const PREFETCH_DISTANCE: usize = 192;

#[derive(Default)]
pub struct Operators {
    /// Each followed by a NUL, in one block, since a partition's work pushes them out of cache.
    names: Vec<u8>,
    /// Where each one's name starts, and its id.
    list: Vec<(usize, Id)>,
}

impl Operators {
    /// # Safety
    /// `name` must be a C string.
    #[inline(always)]
    pub unsafe fn id_if_named(&self, index: usize, name: *const c_char) -> Option<Id> {
        let &(start, id) = self.list.get(index)?;
        let known = self.names.as_ptr().wrapping_add(start);
        prefetch(known.wrapping_add(PREFETCH_DISTANCE));
        // SAFETY: both are C strings.
        unsafe { are_c_strings_equal(name, known.cast()) }.then_some(id)
    }

    /// Makes this the last operator, unless some before it are missing. They arrive in order, and a
    /// resize can change their kinds and their number.
    pub fn replace_from(&mut self, index: usize, name: &CStr, id: Id) -> bool {
        if index > self.list.len() {
            return false;
        }
        self.names.truncate(self.list.get(index).map_or(self.names.len(), |&(start, _)| start));
        self.list.truncate(index);
        self.list.push((self.names.len(), id));
        self.names.extend_from_slice(name.to_bytes_with_nul());
        true
    }

    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.list.len() as u64
    }

    pub fn names(&self) -> Vec<Name> {
        self.names.split(|&byte| byte == 0).take(self.list.len()).map(Name::from).collect()
    }
}
