//! Modules, analyses and cost maps.

mod analysis;
mod map;
mod module;
mod op;
mod results;
mod shape;
