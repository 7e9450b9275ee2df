//! `mangrove doctor`.

use super::Outcome;
use crate::error::{Result, bail};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> Result<Outcome> {
    bail!("not built yet")
}
