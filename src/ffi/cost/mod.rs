//! Modules, analyses and cost maps.

mod analysis;
mod map;
mod module;
mod op;
mod results;
mod shape;

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::status::{OPMETER_ERROR_NOT_FOUND, OPMETER_OK, opmeter_status};
use opmeter_model::{Error, Result};

/// Every change under these locks is a single step, so a panic cannot leave one half made.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a cost function gave an answer.
fn answered(status: opmeter_status) -> Result<bool> {
    match status {
        OPMETER_OK => Ok(true),
        OPMETER_ERROR_NOT_FOUND => Ok(false),
        _ => Err(Error::Callback(format!("it returned status {status}"))),
    }
}
