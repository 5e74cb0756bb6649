//! Loading, merging and comparing profiles.

mod changes;
mod diff;
mod load;

use super::args;
use super::handle;
use super::profile::opmeter_profile;
use opmeter_model::{Error, Profile, Result};

/// An array of profiles from C, which has at least one and no nulls.
unsafe fn profiles<'a>(
    array: *const *const opmeter_profile,
    count: usize,
    what: &str,
) -> Result<Vec<&'a Profile>> {
    if count == 0 {
        return Err(Error::InvalidArgument(format!("{what} is empty")));
    }
    let one = format!("an element of {what}");
    // SAFETY: the caller vouches for `count` elements.
    let handles = unsafe { args::slice(array, count, what) }?;
    // SAFETY: each element is null or a profile that has not been freed.
    handles.iter().map(|&profile| Ok(&unsafe { handle::required(profile, &one) }?.profile)).collect()
}
