pub mod call_tree;
pub mod interner;
pub mod names;
pub mod settings;
