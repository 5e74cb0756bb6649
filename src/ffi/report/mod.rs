//! Writing and reading a profile.

/// What the calls that walk a profile keep between calls.
#[derive(Default)]
pub(crate) struct Views {}
