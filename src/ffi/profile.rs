//! The profile object.

use super::args;
use opmeter_model::Profile;

/// An immutable snapshot of a context, or the contents of a capture. Any number of threads may read
/// it at once, and it outlives the context that it came from.
pub struct opmeter_profile {
    pub(crate) profile: Profile,
    pub(crate) views: super::report::Views,
}

impl opmeter_profile {
    /// Hands the profile to the C caller.
    pub(crate) fn into_raw(profile: Profile) -> *mut Self {
        Box::into_raw(Box::new(Self { profile, views: Default::default() }))
    }
}

/// Releases a profile, and with it every string that was read from it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opmeter_profile_free(profile: *mut opmeter_profile) {
    // SAFETY: profiles come from `into_raw`, and the caller gives this one up.
    unsafe { args::free(profile) }
}
