//! Parses the body of a table with kernels.
//!
//! Text goes up in *passages*, several of which are in [`flight`]. [`tokenize`] brings back each passage's [`tokens`], and
//! [`rows`] makes blocks of them. A file of booleans at a fixed stride takes the shortcut in
//! [`flags`].

mod census;
mod flags;
mod flight;
mod kernels;
mod parser;
mod passage;
mod queue;
mod resident;
mod rows;
mod self_test;
mod session;
mod specimens;
mod stop;
#[cfg(test)]
mod tests;
mod tokenize;
mod tokens;

pub use parser::GpuParser;
pub use self_test::self_test;
pub use specimens::specimens;
