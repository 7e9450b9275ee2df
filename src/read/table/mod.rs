//! Tables: `.mangrove` text, with a row per signal, CSV, with a row per instant, and columns in memory.
//!
//! Reading one takes three steps: the head gives a [`Body`], a parser turns that into [`Cells`],
//! and those become a trace. Only the parser differs between the CPU and the GPU.

mod body;
pub mod cell;
mod csv;
mod cutter;
mod dialect;
mod edges;
mod finish;
mod flags;
mod frame;
mod heading;
mod integers;
mod mangrove;
mod naturals;
mod preamble;
mod record;
mod tally;
#[cfg(test)]
mod tests;
mod total;

pub(super) use body::decline;
pub use body::{Body, BodyParser, Cells, Layout, Outcome};
pub use csv::read_csv;
pub use cutter::Cutter;
pub use finish::{conform, fits_integers};
pub use frame::{Frame, Series, read_frame};
pub use mangrove::{block_length, mangrove_counts, read_mangrove, table_of_rows};
pub use tally::{Exceptions, Tally};
