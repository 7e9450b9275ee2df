//! The result of `check`, as text, JSON and JUnit XML.

mod json;
mod junit;
mod text;

pub use json::{JsonViolation, json};
pub use junit::junit;
pub use text::{describe, idle_run, on_one_line, summary, text, value, values, verdict, when};
