//! The interpreter's state. [`super::statement`] and [`super::expression`] move it on.

use super::launch::Options;
use super::layout::Layouts;
use super::memory::{Region, Value};
use super::observer::Observer;
use super::source::Source;

/// What a statement or an expression costs beyond its words.
pub const OVERHEAD: usize = 24;

pub struct Machine<'a> {
    pub source: &'a Source,
    pub layouts: Layouts<'a>,
    pub options: Options<'a>,
    pub observers: Vec<&'a mut dyn Observer>,
    pub threads: usize,
    /// The globals, then each open call's locals.
    pub regions: Vec<Region<'a>>,
    pub constants: Vec<Value>,
    pub open_loops: usize,
    pub work: usize,
    pub phases: u32,
}
