//! What a column's cells were besides their values, and the column that they make.

use itertools::Itertools;

use super::cell::{Cell, objection};
use crate::bits;
use crate::trace::Column;

/// What decides a column's type, and whether it is at fault. A decimal integer of up to 64 bits,
/// with no plus sign and no leading zero, need not be noted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// Whether a number is spelled other than as a boolean, even if it is 0 or 1.
    pub numeric: bool,
    pub real: bool,
    /// The greatest width of a Verilog literal.
    pub width: Option<u32>,
    pub words: u64,
    /// Its line, and the objection to it.
    pub first_word: Option<(u64, String)>,
    /// Its line.
    pub first_unknown: Option<u64>,
}

impl Tally {
    pub fn note(&mut self, cell: Cell, token: &[u8], line: u64) {
        match cell {
            Cell::Flag(_) | Cell::Wide(_) => {}
            Cell::Int(_) => self.numeric = true,
            Cell::Sized(_, width) => {
                self.numeric |= width > 1;
                self.width = self.width.max(Some(width));
            }
            Cell::Real(_) => self.real = true,
            Cell::Unknown => _ = self.first_unknown.get_or_insert(line),
            Cell::Word | Cell::Ambiguous => {
                self.words += 1;
                self.first_word.get_or_insert_with(|| (line, objection(token, cell)));
            }
        }
    }

    /// Adds the tally of later cells, whose lines count from `line`.
    pub fn merge(&mut self, later: Self, line: u64) {
        self.numeric |= later.numeric;
        self.real |= later.real;
        self.width = self.width.max(later.width);
        self.words += later.words;
        self.first_word = self.first_word.take().or(later.first_word.map(|(at, why)| (line + at, why)));
        self.first_unknown = self.first_unknown.or(later.first_unknown.map(|at| line + at));
    }
}

/// The cells of one column that the fast path left, while its other values are in an array of `i64`.
#[derive(Clone, Debug, Default)]
pub struct Exceptions {
    pub tally: Tally,
    unknown: Vec<u32>,
    /// Integers past `i64::MAX`, whose bits are in the array.
    high: Vec<u32>,
    /// Reals, whose bits are in the array.
    reals: Vec<u32>,
}

impl Exceptions {
    /// Notes the cell at `index`, and returns what the array is to hold for it.
    pub fn add(&mut self, index: usize, cell: Cell, token: &[u8], line: u64) -> i64 {
        self.tally.note(cell, token, line);
        let (list, bits) = match cell {
            Cell::Flag(flag) => return flag.into(),
            Cell::Int(int) | Cell::Sized(int, _) if int <= i64::MAX.into() => return int as i64,
            Cell::Int(int) | Cell::Sized(int, _) => (&mut self.high, int as i64),
            Cell::Wide(real) | Cell::Real(real) => (&mut self.reals, real.to_bits().cast_signed()),
            Cell::Unknown | Cell::Ambiguous | Cell::Word => (&mut self.unknown, 0),
        };
        list.push(index as u32);
        bits
    }

    pub fn column(&self, array: &[i64]) -> Column {
        let known = (!self.unknown.is_empty()).then(|| {
            let mut known = bits::full(array.len());
            self.unknown.iter().for_each(|&index| known[index as usize / 64] ^= 1 << (index % 64));
            known
        });
        if self.high.is_empty() && self.reals.is_empty() {
            return Column::from_integers(array, known);
        }
        let mut ints = array.iter().map(|&int| i128::from(int)).collect_vec();
        self.high.iter().for_each(|&index| ints[index as usize] += 1 << 64);
        if self.reals.is_empty() {
            return Column::from_integers(&ints, known);
        }
        let mut reals = array.iter().map(|&int| int as f64).collect_vec();
        self.high.iter().for_each(|&index| reals[index as usize] = ints[index as usize] as f64);
        for &index in &self.reals {
            reals[index as usize] = f64::from_bits(array[index as usize].cast_unsigned());
        }
        Column::from_reals(&reals, known)
    }
}
