//! Snapshots: `copy.rs` copies a context under its locks, and `assemble.rs` turns the copies into a
//! profile with no lock held. A snapshot's memory is not charged to the budget.

mod assemble;
mod copy;
mod failures;
mod identities;
mod origin;
mod paths;
mod slowest;
mod threads;

pub use assemble::LaneCopy;
pub use identities::Identities;
pub use origin::Origin;
