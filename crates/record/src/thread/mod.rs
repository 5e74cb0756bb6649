pub mod cache;
pub mod frame;
pub mod lane;
pub mod owner;
pub mod stack;
pub mod table;
