//! Straight-line WGSL over `vec4u`, one `let` a value. Constants fold, and equal values are shared.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

use foldhash::HashMap;
use itertools::Itertools;

/// Four lanes of 32 bits. A *mask* is a word whose lanes are all ones or all zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Constant(u32),
    Line(usize),
}

use Word::Constant;

pub const NONE: Word = Constant(0);
pub const ALL: Word = Constant(u32::MAX);

impl Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            NONE => f.write_str("NONE"),
            ALL => f.write_str("ALL"),
            Constant(constant) => write!(f, "vec4u({constant}u)"),
            Self::Line(line) => write!(f, "t{line}"),
        }
    }
}

/// What code asks of the kernel that holds it.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// Roughly, its operations on quads, with each loop's body counted once.
    pub size: u32,
    /// The iterations of its loops.
    pub iterations: u32,
    /// Whole functions that it calls.
    pub functions: BTreeSet<String>,
}

#[derive(Debug)]
struct Line {
    expression: String,
    operands: Vec<Word>,
    needs: Needs,
}

#[derive(Debug, Default)]
pub struct Code {
    lines: Vec<Line>,
    by_expression: HashMap<String, usize>,
}

impl Code {
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Names `expression`, which reads only `operands` and the function's arguments.
    pub fn line(&mut self, expression: String, operands: &[Word]) -> Word {
        self.costly_line(expression, operands, Needs { size: 1, ..Needs::default() })
    }

    pub fn costly_line(&mut self, expression: String, operands: &[Word], needs: Needs) -> Word {
        let line = *self.by_expression.entry(expression.clone()).or_insert(self.lines.len());
        if line == self.lines.len() {
            self.lines.push(Line { expression, operands: operands.to_vec(), needs });
        }
        Word::Line(line)
    }

    pub fn call(&mut self, function: &str, operands: &[Word], size: u32) -> Word {
        let expression = format!("{function}({})", operands.iter().format(", "));
        self.costly_line(expression, operands, Needs { size, ..Needs::default() })
    }

    /// The lines that `results` depend on, each after `indent`.
    pub fn finish(self, results: &[Word], indent: &str) -> (String, Needs) {
        let mut needed = vec![false; self.lines.len()];
        let mut pending = results.to_vec();
        while let Some(word) = pending.pop() {
            if let Word::Line(line) = word
                && !std::mem::replace(&mut needed[line], true)
            {
                pending.extend(&self.lines[line].operands);
            }
        }
        let (mut text, mut needs) = (String::new(), Needs::default());
        for (index, line) in self.lines.into_iter().enumerate().filter(|&(index, _)| needed[index]) {
            let _ = writeln!(text, "{indent}let t{index} = {};", line.expression);
            needs.size += line.needs.size;
            needs.iterations += line.needs.iterations;
            needs.functions.extend(line.needs.functions);
        }
        (text, needs)
    }

    fn infix(&mut self, a: Word, operator: &str, b: Word, fold: impl Fn(u32, u32) -> u32) -> Word {
        match (a, b) {
            (Constant(a), Constant(b)) => Constant(fold(a, b)),
            _ => self.line(format!("{a} {operator} {b}"), &[a, b]),
        }
    }

    pub fn not(&mut self, a: Word) -> Word {
        match a {
            Constant(a) => Constant(!a),
            Word::Line(line) if self.lines[line].expression.starts_with('~') => self.lines[line].operands[0],
            _ => self.line(format!("~{a}"), &[a]),
        }
    }

    pub fn and(&mut self, a: Word, b: Word) -> Word {
        match (a, b) {
            (NONE, _) | (_, NONE) => NONE,
            (ALL, other) | (other, ALL) => other,
            _ if a == b => a,
            _ => self.infix(a, "&", b, |a, b| a & b),
        }
    }

    pub fn or(&mut self, a: Word, b: Word) -> Word {
        match (a, b) {
            (ALL, _) | (_, ALL) => ALL,
            (NONE, other) | (other, NONE) => other,
            _ if a == b => a,
            _ => self.infix(a, "|", b, |a, b| a | b),
        }
    }

    pub fn xor(&mut self, a: Word, b: Word) -> Word {
        match (a, b) {
            (NONE, other) | (other, NONE) => other,
            _ => self.infix(a, "^", b, |a, b| a ^ b),
        }
    }

    pub fn and_not(&mut self, a: Word, b: Word) -> Word {
        let inverse = self.not(b);
        self.and(a, inverse)
    }

    pub fn any(&mut self, words: &[Word]) -> Word {
        words.iter().fold(NONE, |any, &word| self.or(any, word))
    }

    pub fn add(&mut self, a: Word, b: Word) -> Word {
        match (a, b) {
            (NONE, other) | (other, NONE) => other,
            _ => self.infix(a, "+", b, u32::wrapping_add),
        }
    }

    pub fn subtract(&mut self, a: Word, b: Word) -> Word {
        if b == NONE { a } else { self.infix(a, "-", b, u32::wrapping_sub) }
    }

    /// The low and the high word of a product.
    pub fn multiply(&mut self, a: Word, b: Word) -> (Word, Word) {
        match (a, b) {
            (NONE, _) | (_, NONE) => (NONE, NONE),
            (Constant(1), other) | (other, Constant(1)) => (other, NONE),
            _ => (self.infix(a, "*", b, u32::wrapping_mul), self.call("multiply_high", &[a, b], 14)),
        }
    }

    /// By the low five bits of `count`.
    pub fn shift_left(&mut self, a: Word, count: Word) -> Word {
        let count = self.and(count, Constant(31));
        if a == NONE || count == NONE { a } else { self.infix(a, "<<", count, u32::wrapping_shl) }
    }

    /// By the low five bits of `count`.
    pub fn shift_right(&mut self, a: Word, count: Word) -> Word {
        let count = self.and(count, Constant(31));
        if a == NONE || count == NONE { a } else { self.infix(a, ">>", count, u32::wrapping_shr) }
    }

    /// A mask of the top bit.
    pub fn sign(&mut self, a: Word) -> Word {
        match a {
            Constant(a) => mask(a.cast_signed() < 0),
            _ => self.call("sign_of", &[a], 1),
        }
    }

    /// A mask. The words are unsigned.
    pub fn less(&mut self, a: Word, b: Word) -> Word {
        match (a, b) {
            (Constant(a), Constant(b)) => mask(a < b),
            _ if a == b || b == NONE => NONE,
            _ => self.line(format!("mask({a} < {b})"), &[a, b]),
        }
    }

    /// A mask.
    pub fn equal(&mut self, a: Word, b: Word) -> Word {
        match (a, b) {
            (Constant(a), Constant(b)) => mask(a == b),
            _ if a == b => ALL,
            _ => self.line(format!("mask({a} == {b})"), &[a, b]),
        }
    }

    /// `chosen` in the lanes where `choice` is not zero.
    pub fn pick(&mut self, choice: Word, chosen: Word, otherwise: Word) -> Word {
        match choice {
            NONE => otherwise,
            Constant(_) => chosen,
            _ if chosen == otherwise => chosen,
            _ => self.call("pick", &[choice, chosen, otherwise], 2),
        }
    }
}

fn mask(flag: bool) -> Word {
    if flag { ALL } else { NONE }
}
