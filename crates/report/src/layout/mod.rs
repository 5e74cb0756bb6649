//! The pieces from which several formats lay out their output.

pub mod bounds;
pub mod columns;
pub mod controls;
pub mod json_writer;
pub mod mention;
pub mod names;
pub mod printf;
pub mod table;
pub mod units;
