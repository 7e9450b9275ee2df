//! What a formula means, apart from how it is written.
//!
//! A program becomes clauses over terms. Equal clauses give a template's symmetries, and a small
//! prover over them tells which candidates follow from others. All of it errs on one side only:
//! what it cannot express or prove is scanned and reported.

mod clauses;
mod knowledge;
mod set;
mod statements;
mod symmetry;
mod term;
mod translate;

pub use knowledge::{Covers, Knowledge, Origin};
pub use statements::{Claim, Meaning, Statements};
pub use symmetry::{Symmetry, equivalent, symmetries};

#[cfg(test)]
mod tests;
