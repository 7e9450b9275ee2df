//! Waveforms: a header of declarations, then value changes, which are sampled into instants.

mod binary;
mod body;
mod changes;
mod follower;
mod harness;
mod header;
mod lines;
mod naming;
mod plan;
mod rollover;
mod sampler;
mod shard;
mod strings;
#[cfg(test)]
pub(super) mod tests;
mod track;

pub use binary::{binary_format, read_binary, serve_if_asked};
pub use header::is_vcd;
pub use plan::is_named_like_a_clock;
pub use rollover::{lacks_header, later_pieces};

use std::path::Path;

use super::reader::{Reader, Reading};
use super::source::Source;
use crate::error::Result;
use body::read_body;
use header::Header;
use plan::Plan;

pub fn read_vcd(reader: &Reader, source: &mut Source, path: &Path) -> Result<Reading> {
    let mut warnings = Vec::new();
    let header = Header::read(source)?;
    let plan = Plan::new(reader, &source.name, &header, &mut warnings)?;
    read_body(reader, source, &later_pieces(path), &header, plan, warnings)
}
