//! A list, or the result of `check`, as one self-contained page.
//!
//! The markup, the style and the script are fixed, and results go in as JSON. All that needs the meaning of a
//! formula is worked out here, so the script only filters, lays out and joins text.

mod document;
mod invariants;
mod machines;
mod options;
mod probe;
mod row;
mod spots;
mod subject;
mod violations;
mod waves;

pub use invariants::invariants;
pub use violations::violations;
