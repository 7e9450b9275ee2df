//! What a column's cells were besides their values, and the column that they make.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::cell::{Cell, objection};
use crate::bits;
use crate::read::text::quote;
use crate::trace::{Column, EXACT, is_exact_as_real};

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
    /// Whether some word is all hexadecimal digits.
    pub hexadecimal: bool,
    /// Its line, and the objection to it.
    pub first_word: Option<(u64, String)>,
    /// Its line.
    pub first_unknown: Option<u64>,
    /// The first integer that no real equals, which is a fault if the column is real: its line and its text.
    pub first_inexact: Option<(u64, String)>,
    /// The first value outside the declared type: its line and its text.
    pub first_misfit: Option<(u64, String)>,
}

impl Tally {
    pub fn note(&mut self, cell: Cell, token: &[u8], line: u64) {
        match cell {
            Cell::Flag(_) => {}
            Cell::Wide(real) => {
                let digits = token.trim_ascii().strip_prefix(b"+").unwrap_or(token.trim_ascii());
                if self.first_inexact.is_none() && format!("{real:.0}").as_bytes() != digits {
                    self.first_inexact = Some((line, quote(token.trim_ascii())));
                }
            }
            Cell::Int(_) => self.numeric = true,
            Cell::Sized(_, width) => {
                self.numeric |= width > 1;
                self.width = self.width.max(Some(width));
            }
            Cell::Real(_) => self.real = true,
            Cell::Unknown => _ = self.first_unknown.get_or_insert(line),
            Cell::Word | Cell::Ambiguous => {
                self.words += 1;
                self.hexadecimal |= token.trim_ascii().iter().all(u8::is_ascii_hexdigit);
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
        self.hexadecimal |= later.hexadecimal;
        self.first_word = self.first_word.take().or(later.first_word.map(|(at, why)| (line + at, why)));
        self.first_unknown = self.first_unknown.or(later.first_unknown.map(|at| line + at));
        keep_first(&mut self.first_inexact, later.first_inexact.map(|(at, text)| (line + at, text)));
        keep_first(&mut self.first_misfit, later.first_misfit.map(|(at, text)| (line + at, text)));
    }
}

/// Of two cells, each with its line, keeps the earlier.
fn keep_first(first: &mut Option<(u64, String)>, other: Option<(u64, String)>) {
    if let Some(other) = other.filter(|(line, _)| first.as_ref().is_none_or(|(first, _)| line < first)) {
        *first = Some(other);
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

    /// Notes the first integer that would be rounded if the column were real. `column` is what
    /// `array` made, and `line` gives a cell's line.
    pub fn note_inexact(&mut self, array: &[i64], column: &Column, line: impl Fn(usize) -> u64) {
        let range = column.summary().range.as_ref();
        if range.is_some_and(|(min, max)| min.to_real().abs().max(max.to_real().abs()) >= EXACT as f64) {
            let inexact = self.integers(array).find(|&(_, int)| !is_exact_as_real(int));
            keep_first(
                &mut self.tally.first_inexact,
                inexact.map(|(index, int)| (line(index), format!("`{int}`"))),
            );
        }
    }

    /// In the same way, notes the first value that is no integer in the `declared` range.
    pub fn note_misfit(
        &mut self,
        array: &[i64],
        column: &Column,
        declared: &RangeInclusive<i128>,
        line: impl Fn(usize) -> u64,
    ) {
        if column.summary().is_within(declared) {
            return;
        }
        let outside = self.integers(array).find(|(_, int)| !declared.contains(int));
        keep_first(
            &mut self.tally.first_misfit,
            outside.map(|(index, int)| (line(index), format!("`{int}`"))),
        );
        // An integer of over 64 bits is held as a real, but fits a type that has no size.
        let fits =
            |real: f64| *declared.end() == i128::MAX && real.is_finite() && real.abs() >= i64::MAX as f64;
        let mut reals = self
            .reals
            .iter()
            .map(|&index| (index as usize, f64::from_bits(array[index as usize].cast_unsigned())));
        let real = reals.find(|&(_, real)| !fits(real));
        keep_first(
            &mut self.tally.first_misfit,
            real.map(|(index, real)| (line(index), format!("`{real:?}`"))),
        );
    }

    /// The integers among the cells, each with its position.
    fn integers(&self, array: &[i64]) -> impl Iterator<Item = (usize, i128)> {
        let is_in = |list: &[u32], index: usize| list.binary_search(&(index as u32)).is_ok();
        let cells = array.iter().enumerate();
        let integers =
            cells.filter(move |&(index, _)| !is_in(&self.unknown, index) && !is_in(&self.reals, index));
        integers.map(move |(index, &bits)| {
            (index, if is_in(&self.high, index) { bits.cast_unsigned().into() } else { bits.into() })
        })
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
