//! Brings what ops took into a profile from sources other than events, so that reports can show it beside
//! what they should cost.
//!
//! - Generated code may add up cycles in a flat array of counters. `layout.rs` says which *slot* of the
//!   array belongs to which op, `counters.rs` keeps the raw sums, and `rows.rs` turns each run into rows.
//! - A trace names the instructions that ran, and no more. `join.rs` matches them to their module.

mod counters;
mod join;
mod layout;
mod rows;
#[cfg(test)]
mod tests;

pub use counters::{add_counters, cycles, extra_metric, set_extra_metric, set_graph_cycles};
pub use join::{KERNEL, join_module, kernel_name};
pub use layout::Layout;

use opmeter_model::Peaks;
use opmeter_model::{Error, Result};

/// Rates per second from a host or a user, for whom 0 means unknown.
pub fn peaks(flops: f64, transcendentals: f64, bytes: f64) -> Result<Peaks> {
    let checked = |rate: f64, what: &str| {
        if (0.0..f64::INFINITY).contains(&rate) {
            Ok((rate > 0.0).then_some(rate))
        } else {
            Err(Error::InvalidArgument(format!(
                "{what}_per_second is {rate}; it must be finite and not negative"
            )))
        }
    };
    Ok(Peaks {
        flops: checked(flops, "flops")?,
        transcendentals: checked(transcendentals, "transcendentals")?,
        bytes: checked(bytes, "bytes")?,
    })
}
