pub mod assemble;
pub mod copy;
