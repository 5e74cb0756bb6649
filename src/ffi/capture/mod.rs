//! Loading, merging and comparing profiles.
