//! A column's name, and the type that a header such as `logic [7:0] v` gives it.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::cell::{Cell, Notation};
use crate::trace::EXACT;
use crate::value::Kind;

#[derive(Clone, Debug, PartialEq)]
pub struct Heading {
    /// Empty for a column with no name, which is skipped.
    pub name: String,
    /// The column is of this kind at least.
    pub kind: Kind,
    pub width: Option<u32>,
    pub indices: Option<(i64, i64)>,
    pub signed: bool,
    /// The values of the integer or boolean type that the header declares.
    pub range: Option<RangeInclusive<i128>>,
    /// The base of its bare digits, if the file or `--radix` gives one.
    pub radix: Option<u32>,
    /// Whether its bare digits are taken for binary, as there is one for each declared bit.
    pub binary: bool,
    pub role: Role,
}

/// What a column is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Signal,
    /// It describes the capture and not the design, so it is read only if a formula names it.
    Bookkeeping,
    /// Such a column that counts from 0 in each window of a capture. Time passes between windows.
    PlaceInWindow,
}

/// The range of an integer type that has no fixed size.
const ANY: RangeInclusive<i128> = i128::MIN..=i128::MAX;

impl Heading {
    pub fn plain(name: String) -> Self {
        Self {
            name,
            kind: Kind::Boolean,
            width: None,
            indices: None,
            signed: false,
            range: None,
            radix: None,
            binary: false,
            role: Role::Signal,
        }
    }

    /// Whether bare digits are decimal, as the fast parsers take them.
    pub fn is_decimal(&self) -> bool {
        self.radix.map_or(!self.binary, |radix| radix == 10)
    }

    /// What a cell of this column means.
    #[inline]
    pub fn read(&self, notation: Notation, token: &[u8]) -> Cell {
        let cell = match self.radix {
            Some(radix) => notation.read_in_radix(token, radix),
            None if self.binary => notation.read_binary(token),
            None => notation.read(token),
        };
        self.conform(cell)
    }

    /// A whole real as an integer, in a column that is declared to hold those.
    #[inline]
    pub fn conform(&self, cell: Cell) -> Cell {
        match cell {
            // Programs print integers as `1.0`. Past 2^53 the real may have been rounded already.
            Cell::Real(real) if self.range.is_some() && real.fract() == 0.0 && real.abs() < EXACT as f64 => {
                if real == 0.0 || real == 1.0 {
                    Cell::Flag(real == 1.0)
                } else {
                    Cell::Int(real as i128)
                }
            }
            cell => cell,
        }
    }

    pub fn parse(cell: &str) -> Self {
        let cell = cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        // An apostrophe keeps a spreadsheet from running a name as a formula.
        let unguarded =
            cell.strip_prefix('\'').filter(|name| name.trim_start().starts_with(['=', '+', '-', '@']));
        Self::typed(cell).unwrap_or_else(|| Self::plain(unguarded.unwrap_or(cell).to_owned()))
    }

    fn typed(cell: &str) -> Option<Self> {
        let (mut declaration, name) = cell.split_at(cell.rfind([' ', ']'])? + 1);
        let mut heading = Self::plain(Some(name).filter(|name| !name.is_empty())?.to_owned());
        if let Some((words, range)) = declaration.split_once('[') {
            let (left, right) = range.trim_end().strip_suffix(']')?.split_once(':')?;
            let (left, right): (i64, i64) = (left.trim().parse().ok()?, right.trim().parse().ok()?);
            heading.width = Some(u32::try_from(left.abs_diff(right)).ok()?.checked_add(1)?);
            (heading.indices, declaration) = (Some((left, right)), words);
        }
        let words = declaration.split_whitespace().collect_vec();
        // Alone, these also start names, such as `bit rate` and `real power`.
        let may_be_name =
            matches!(words[..], ["bit" | "byte" | "input" | "output" | "inout" | "real" | "const"]);
        if words.is_empty() || (may_be_name && heading.width.is_none()) {
            return None;
        }
        let mut size = None;
        let mut signed = None;
        let mut is_one_bit = false;
        for word in words {
            match word.strip_prefix("std::").unwrap_or(word) {
                "wire" | "reg" | "input" | "output" | "inout" | "const" | "volatile" => {}
                "logic" | "bit" | "bool" | "_Bool" => is_one_bit = true,
                "real" | "double" | "float" | "shortreal" => heading.kind = Kind::Real,
                "signed" | "unsigned" => signed = Some(word == "signed"),
                // In `long int` and `int long`, the other word gives the size.
                "int" => size = size.or(integer_type("int32_t")),
                word => size = Some(integer_type(word)?),
            }
        }
        heading.signed = signed == Some(true);
        if heading.kind == Kind::Real {
            return Some(heading);
        }
        if size.is_some() || signed.is_some() || heading.width > Some(1) {
            heading.kind = Kind::Integer;
        }
        heading.range = match (heading.width, size) {
            // A vector's bits may be printed signed or not, unless the header says `unsigned`.
            (Some(bits @ ..=64), _) => Some(range(bits, signed.filter(|&signed| !signed))),
            (Some(_), _) => None,
            (None, Some(Size::Bits(bits, default))) => Some(range(bits, signed.or(default))),
            (None, _) if heading.kind == Kind::Boolean => is_one_bit.then_some(0..=1),
            (None, _) if signed == Some(false) => Some(0..=i128::MAX),
            (None, _) => Some(ANY),
        };
        Some(heading)
    }
}

#[derive(Clone, Copy)]
enum Size {
    /// With whether the type is signed, unless that is up to the compiler.
    Bits(u32, Option<bool>),
    Any,
}

/// An integer type of C or SystemVerilog. One whose size depends on the platform has the largest.
fn integer_type(word: &str) -> Option<Size> {
    let (bits, signed) = match word {
        "integer" => return Some(Size::Any),
        "char" | "byte" => return Some(Size::Bits(8, None)),
        "short" | "shortint" => (16, true),
        "long" | "longint" | "ssize_t" | "ptrdiff_t" | "intptr_t" | "intmax_t" | "off_t" | "time_t" => {
            (64, true)
        }
        "size_t" | "uintptr_t" | "uintmax_t" => (64, false),
        _ => {
            let bits = word.strip_prefix('u').unwrap_or(word).strip_prefix("int")?.strip_suffix("_t")?;
            (bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))?, !word.starts_with('u'))
        }
    };
    Some(Size::Bits(bits, Some(signed)))
}

/// What so many bits can spell: signed, unsigned, or either.
fn range(bits: u32, signed: Option<bool>) -> RangeInclusive<i128> {
    let half = 1 << (bits - 1);
    let min = if signed == Some(false) { 0 } else { -half };
    let max = if signed == Some(true) { half - 1 } else { 2 * half - 1 };
    min..=max
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_comes_off_a_name_and_nothing_else_does() {
        let cases = [
            ("logic [7:0] v", "v", Kind::Integer, Some(8), false),
            ("input logic signed[0:3]top.v", "top.v", Kind::Integer, Some(4), true),
            ("bool ok", "ok", Kind::Boolean, None, false),
            ("unsigned int n", "n", Kind::Integer, None, false),
            ("double x", "x", Kind::Real, None, false),
            ("bit rate", "bit rate", Kind::Boolean, None, false),
            ("data[127:64]", "data[127:64]", Kind::Boolean, None, false),
            ("lane[1:0].x", "lane[1:0].x", Kind::Boolean, None, false),
            ("'=1+1", "=1+1", Kind::Boolean, None, false),
        ];
        for (cell, name, kind, width, signed) in cases {
            let heading = Heading::parse(cell);
            assert_eq!(
                (&*heading.name, heading.kind, heading.width, heading.signed),
                (name, kind, width, signed)
            );
        }
    }
}
