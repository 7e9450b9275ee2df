//! Values that a dump writes as text: NVC's `strue`, MyHDL's `s0.5` and `s0x1f`, Amaranth's `sIDLE/0`.
//!
//! What such a signal is shows only at the end of the dump. Until then it is kept in two words, as
//! a real and as an integer, and [`Spellings`] collects what decides between them.

use super::follower::Level;
use super::header::Net;
use crate::read::Decimal;
use crate::read::table::cell::{Cell, Notation};
use crate::trace::{Encoding, LeftOut, is_exact_as_real};
use crate::value::Kind;

/// The word of a net without bits that has its values as reals.
pub const REAL_WORD: u32 = 0;
/// The word that has them as integers.
pub const INTEGER_WORD: u32 = 1;

/// The sorts of value that a word was given, other than bits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spellings {
    /// `true` or `false`.
    flag: bool,
    integer: bool,
    negative: bool,
    past_i64: bool,
    /// An integer that no real equals.
    inexact: bool,
    pub real: bool,
    pub other: bool,
}

impl Spellings {
    /// Notes the text, and returns what it puts in the word at `position` of `net`.
    pub fn read(&mut self, text: &[u8], net: Net, position: u32) -> Level {
        let known = |bits| Level { known: true, bits };
        let int = match cell(text) {
            Cell::Unknown => return Level::default(),
            Cell::Flag(flag) if text[0].is_ascii_alphabetic() => {
                self.flag = true;
                i128::from(flag)
            }
            Cell::Flag(digit) => self.note_integer(digit.into()),
            Cell::Int(int) | Cell::Sized(int, _) => self.note_integer(int),
            Cell::Real(real) if !matches!(net, Net::Bits(1..)) => {
                self.real = true;
                return if position == REAL_WORD { known(real.to_bits()) } else { Level::default() };
            }
            _ => {
                self.other = true;
                return Level::default();
            }
        };
        match net {
            Net::Bits(width @ 1..) if int >> width.min(64) != 0 => {
                self.other = true;
                Level::default()
            }
            Net::Bits(1..) => known(if position == 0 { int as u64 } else { 0 }),
            _ if position == REAL_WORD => known((int as f64).to_bits()),
            _ => known(int as u64),
        }
    }

    fn note_integer(&mut self, int: i128) -> i128 {
        self.integer = true;
        self.negative |= int < 0;
        self.past_i64 |= int > i64::MAX.into();
        self.inexact |= !is_exact_as_real(int);
        int
    }

    pub fn merge(&mut self, more: Self) {
        self.flag |= more.flag;
        self.integer |= more.integer;
        self.negative |= more.negative;
        self.past_i64 |= more.past_i64;
        self.inexact |= more.inexact;
        self.real |= more.real;
        self.other |= more.other;
    }

    /// The type of a net without bits, or why it is no signal.
    pub fn settle(self, net: Net) -> Result<(Kind, Encoding), LeftOut> {
        match self {
            Self { other: true, .. } | Self { real: true, inexact: true, .. } => Err(LeftOut::Text),
            Self { flag: true, integer: false, real: false, .. } => Ok((Kind::Boolean, Encoding::Unsigned)),
            Self { flag: true, .. } => Err(LeftOut::Text),
            Self { real: true, .. } => Ok((Kind::Real, Encoding::Real)),
            Self { negative: true, past_i64: true, .. } => Err(LeftOut::TooWide),
            Self { negative: true, .. } => Ok((Kind::Integer, Encoding::Signed)),
            Self { integer: true, .. } => Ok((Kind::Integer, Encoding::Unsigned)),
            _ => match net {
                Net::Real => Ok((Kind::Real, Encoding::Real)),
                Net::Text => Err(LeftOut::Text),
                Net::Bits(_) => Err(LeftOut::NoValue),
            },
        }
    }
}

/// As a table's cell, but for what is a number only to a spreadsheet. `0011` may well be bits.
fn cell(text: &[u8]) -> Cell {
    if matches!(text, [b'0', b'0'..=b'9', ..]) || text.contains(&b',') {
        return Cell::Word;
    }
    Notation { decimal: Some(Decimal::Point), ..Notation::default() }.read(text)
}
