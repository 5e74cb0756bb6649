//! Imports Chrome trace JSON.
