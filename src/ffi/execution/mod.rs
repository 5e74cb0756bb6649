//! Execution profiles.
