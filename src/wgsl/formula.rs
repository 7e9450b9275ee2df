//! One program as a WGSL function.
//!
//! The function gives the lanes at which the formula *may* be true. Integers and uncomputed reals
//! are exact, and then that is where it *is* true. Otherwise it can only refute.

use std::sync::Arc;

use super::class::{Bounds, Lanes, parameter_words, words_before};
use super::code::Needs;
use super::integer::words_of;
use super::real;
use super::translator::translate;
use crate::template::Program;
use crate::value::{Kind, Value};

/// Past these, a driver would take longer to compile a program than the CPU takes to test it.
const MOST_INPUTS: usize = 64;
const MOST_SIZE: u32 = 4000;
/// A thread must be able to test an entry many times within Mesa's 65,535 loop iterations.
const MOST_ITERATIONS: u32 = 1024;

/// A program, translated for one class of operands.
#[derive(Clone, Debug)]
pub struct Formula {
    pub program: Arc<Program>,
    pub lanes: Lanes,
    /// Those of each parameter.
    pub bounds: Vec<Bounds>,
    /// Whether a candidate that it does not refute holds.
    pub exact: bool,
    /// It reads `x0`, `x1`, … and `parameters` from `at` on.
    pub(super) body: String,
    pub(super) needs: Needs,
}

impl Formula {
    /// Whether a program can be tested on packed booleans.
    pub fn is_boolean(program: &Program) -> bool {
        let kinds = program.nodes.iter().map(|node| node.kind);
        kinds.chain(program.inputs.iter().copied()).all(|kind| kind == Kind::Boolean)
    }

    /// `None` if the program is too large for a kernel.
    pub fn new(program: &Arc<Program>, lanes: Lanes, bounds: Vec<Bounds>) -> Option<Self> {
        if program.inputs.len() > MOST_INPUTS {
            return None;
        }
        let (code, root) = translate(program, lanes, &bounds, 8 * MOST_SIZE as usize)?;
        let (mut body, needs) = code.finish(&[root.yes], "    ");
        body += &format!("    return {};\n", root.yes);
        let fits = needs.size <= MOST_SIZE && needs.iterations <= MOST_ITERATIONS;
        fits.then(|| Self { program: program.clone(), lanes, bounds, exact: root.exact, body, needs })
    }

    pub fn parameter_words(&self) -> usize {
        words_before(&self.program, &self.bounds, self.bounds.len())
    }

    /// Lays out a candidate's parameters as the function reads them.
    pub fn encode(&self, parameters: &[Value], words: &mut [u32]) {
        let mut words = words.iter_mut();
        for (value, &kind, &bounds) in itertools::izip!(parameters, &self.program.parameters, &self.bounds) {
            let int = value.to_int().filter(|_| kind != Kind::Real);
            let int = int.unwrap_or_else(|| real::key(value.to_real()).into());
            words_of(&int, parameter_words(kind, bounds)).zip(&mut words).for_each(|(encoded, word)| *word = encoded);
        }
    }
}
