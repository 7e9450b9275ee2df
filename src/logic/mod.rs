//! What a formula means, apart from how it is written.
//!
//! A program becomes clauses over terms. Equal clauses give a template's symmetries, and a small
//! prover over them tells which candidates follow from others. All of it errs on one side only:
//! what it cannot express or prove is scanned and reported.
//!
//! That prover is made for millions of claims. Where a few answers are wanted, as in `diff` and
//! `explain`, formulas become circuits over their signals' bits instead, and a SAT solver decides.

mod blast;
mod circuit;
mod clauses;
mod context;
mod entailment;
mod gates;
mod knowledge;
mod origin;
mod premises;
mod propagation;
mod set;
mod statements;
mod symmetry;
mod term;
mod translate;
mod unknowns;
mod words;

pub use blast::Blaster;
pub use context::COUNT_BITS;
pub use entailment::Theory;
pub use gates::{Bit, Gates};
pub use knowledge::{Effort, Goal, Knowledge, Weakness};
pub use origin::{ClaimId, CoverId, Coverage, Origin};
pub use premises::Premise;
pub use statements::{Claim, Meaning, Statements};
pub use symmetry::{Symmetry, equivalent, symmetries};
pub use unknowns::Unknowns;
pub use words::{Arithmetic, Word};

#[cfg(test)]
mod tests;
