//! Writing and reading a profile.

mod options;
mod rows;
mod tables;
mod timeline;
pub(crate) mod write;

use std::sync::OnceLock;

pub(crate) use {options::opmeter_format_options, rows::opmeter_identity};

use super::args::{self, Growable};
use super::profile::opmeter_profile;
use super::status::{guard, opmeter_status};
use super::string::opmeter_str;
use opmeter_model::{Name, Profile};

/// What the calls that walk a profile keep between calls: each table, made when it is first read.
#[derive(Default)]
pub(crate) struct Views {
    rows: Table<rows::opmeter_row>,
    runs: Table<rows::opmeter_run_entry>,
    telemetry: Table<tables::opmeter_telemetry_entry>,
    settings: Table<tables::opmeter_setting_entry>,
    losses: Table<tables::opmeter_loss_entry>,
}

// SAFETY: the pointers in the tables lead to strings of the same profile, which never change.
unsafe impl Send for Views {}
// SAFETY: as above.
unsafe impl Sync for Views {}

type Table<T> = OnceLock<Vec<T>>;

/// The body of a call that copies one entry of a table out to C.
unsafe fn get<T: Growable>(
    profile: *const opmeter_profile,
    index: usize,
    out: *mut T,
    table: fn(&Views) -> &Table<T>,
    make: fn(&Profile) -> Vec<T>,
) -> opmeter_status {
    // SAFETY: the caller's pointers are null or valid.
    guard(|| unsafe {
        let profile = args::required(profile, "profile")?;
        let entries = table(&profile.views).get_or_init(|| make(&profile.profile));
        args::write_struct(out, args::entry(entries, index, "entry")?, "out")
    })
}

fn borrow(name: &Name) -> opmeter_str {
    opmeter_str::borrowing(name.as_bytes())
}
