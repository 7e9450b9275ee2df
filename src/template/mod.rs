//! The template language: from text to typed programs.
//!
//! Text is parsed into a [`Definition`], resolved against a trace's signals into a [`Template`],
//! and lowered, for the kinds of the signals bound to it, into a [`Program`].

pub mod choices;
mod definition;
mod interval;
mod learners;
mod lower;
mod mined;
mod monitor;
mod packs;
mod program;
mod resolved;
pub mod scalar;
pub mod syntax;
pub mod text;
pub mod windows;

pub use definition::{Definition, Scope};
pub use interval::Interval;
pub use learners::Learner;
pub use lower::{Lowered, MAX_MEMBERS, Operand, Parameter, position_or_push};
pub use mined::Goal;
pub use monitor::Watch;
pub use packs::{DEFAULT_TOLERANCE, PACKS, load, programs};
pub use program::{Binary, Comparison, Node, NodeId, Op, Program, Unary};
pub use resolved::{Fit, Template, Typed, Variable, members, split_family};

#[cfg(test)]
mod tests;
