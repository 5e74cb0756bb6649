pub mod epoch;
pub mod list;
