//! The profile object.

use super::handle::{self, Handle, Owned};
use opmeter_model::Profile;

/// An immutable snapshot of a context, or the contents of a capture. Any number of threads may read
/// it at once, and it outlives the context that it came from.
pub struct opmeter_profile {
    _opaque: [u8; 0],
}

impl Handle for opmeter_profile {
    type Object = ProfileWithTables;
    type Ownership = Owned;
}

pub(crate) struct ProfileWithTables {
    pub(crate) profile: Profile,
    pub(crate) tables: super::report::Tables,
}

impl opmeter_profile {
    /// Hands the profile to the C caller.
    pub(crate) fn into_raw(profile: Profile) -> *mut Self {
        handle::give(ProfileWithTables { profile, tables: Default::default() })
    }
}

/// Releases a profile, and with it every string that was read from it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_free(profile: *mut opmeter_profile) {
    // SAFETY: the caller owns the profile, and gives it up.
    unsafe { handle::free(profile) }
}
