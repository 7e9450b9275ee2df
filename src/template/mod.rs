//! The template language: from text to typed programs.

mod interval;
mod program;
pub mod scalar;

pub use interval::Interval;
pub use program::{Binary, Comparison, Node, NodeId, Op, Program, Unary};
