//! Reads the runtime's own structures, for which no package ships headers. It knows nothing of recording.

pub mod check;
pub mod host;
pub mod layout;
pub mod names;
pub mod op;
pub mod signatures;
