//! Writing and reading a profile.

mod options;
mod rows;
mod tables;
mod timeline;
pub(crate) mod write;

use once_cell::sync::OnceCell;

pub(crate) use {options::opmeter_format_options, rows::opmeter_identity};

use super::args::{self, Growable};
use super::handle;
use super::profile::opmeter_profile;
use super::status::{guard, opmeter_status};
use super::string::opmeter_str;
use opmeter_model::{Name, Profile};

/// A profile's tables as arrays of C structs, so that reading by index takes constant time. Each is
/// made when it is first read.
#[derive(Default)]
pub(crate) struct Tables {
    rows: Table<rows::opmeter_row>,
    details: Table<rows::opmeter_detail_entry>,
    runs: Table<rows::opmeter_run_entry>,
    telemetry: Table<tables::opmeter_telemetry_entry>,
    settings: Table<tables::opmeter_setting_entry>,
    losses: Table<tables::opmeter_loss_entry>,
}

// SAFETY: the pointers in the tables lead to strings of the same profile, which never change.
unsafe impl Send for Tables {}
// SAFETY: as for `Send`.
unsafe impl Sync for Tables {}

type Table<T> = OnceCell<Vec<T>>;

/// The body of a call that copies one entry of a table out to C.
unsafe fn get<T: Growable>(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut T,
    table: fn(&Tables) -> &Table<T>,
    make: fn(&Profile) -> Vec<T>,
) -> opmeter_status {
    guard(|| {
        // SAFETY: the caller passes null or a profile that has not been freed.
        let profile = unsafe { handle::required(profile, "profile") }?;
        let entries = table(&profile.tables).get_or_init(|| make(&profile.profile));
        let entry = args::entry(entries, index, "entry")?;
        // SAFETY: `out` is null or has the size that it declares.
        unsafe { args::write_struct(out, entry, "out") }
    })
}

fn borrow(name: &Name) -> opmeter_str {
    opmeter_str::borrowing(name.as_bytes())
}
