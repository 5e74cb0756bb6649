//! Loading, merging and comparing profiles.

mod changes;
mod diff;
mod load;

use super::args;
use super::profile::opmeter_profile;
use opmeter_model::Profile;
use opmeter_model::{Error, Result};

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
    // SAFETY: the array and each of its elements is null or valid, by the caller's contract.
    unsafe {
        let pointers = args::slice(array, count, what)?.iter();
        pointers.map(|&pointer| Ok(&args::required(pointer, &one)?.profile)).collect()
    }
}
