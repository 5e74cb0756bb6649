//! What changed between two sets of profiles, as text and JSON.
