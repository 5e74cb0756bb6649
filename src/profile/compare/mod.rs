//! Merging profiles, and telling what changed between them.
