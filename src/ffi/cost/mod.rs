//! Cost analysis.
