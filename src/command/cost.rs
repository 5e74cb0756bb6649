//! `opmeter cost`.

use crate::error::{Error, Result};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> Result<()> {
    Err(Error::Unsupported("not built yet".into()))
}
