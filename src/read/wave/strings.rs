//! Values that a dump writes as text: NVC's `strue`, MyHDL's `s0.5` and `s0x1f`, Amaranth's `sIDLE/0`.
//!
//! What such a signal is shows only at the end of the dump. Until then it is kept in three words, as
//! a real, an integer and the code of a text, and [`Spellings`] collects what decides between them.

use std::borrow::Cow;

use super::follower::Level;
use super::header::Net;
use crate::read::Decimal;
use crate::read::table::cell::{Cell, Notation};
use crate::read::text::decode;
use crate::trace::{Encoding, LeftOut, MOST_TEXTS, Texts, is_exact_as_real};
use crate::value::Kind;

/// The word of a net without bits that has its values as reals.
pub const REAL_WORD: u32 = 0;
/// The word that has them as integers.
pub const INTEGER_WORD: u32 = 1;
/// The word that has their codes as texts.
pub const TEXT_WORD: u32 = 2;

/// The bytes in the longest text of an enumeration, as the dump spells it.
const LONGEST_TEXT: usize = 4096;

/// The sorts of value that a word was given, other than bits.
#[derive(Clone, Debug, Default)]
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
    texts: Texts,
    /// Too many texts, one that is too long, or a value that was not written as text.
    pub is_no_enumeration: bool,
}

impl Spellings {
    /// Notes the text, and returns what it puts in the word at `position` of `net`.
    pub fn read(&mut self, text: &[u8], net: Net, position: u32) -> Level {
        if position == TEXT_WORD && !matches!(net, Net::Bits(1..)) {
            return self.read_text(text);
        }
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

    /// Only `x` and the empty text are unknown here, since a state may well be called `NONE`.
    fn read_text(&mut self, token: &[u8]) -> Level {
        self.is_no_enumeration |= token.len() > LONGEST_TEXT || self.texts.len() > MOST_TEXTS;
        if self.is_no_enumeration {
            return Level::default();
        }
        let bytes = unescaped(token);
        let text = decode(&bytes);
        // A string of fixed length is padded.
        let text = text.trim_matches([' ', '\0']);
        if matches!(text, "" | "x") {
            return Level::default();
        }
        let code = self.texts.insert(text);
        self.is_no_enumeration |= code.is_err();
        code.map_or_else(|_| Level::default(), |bits| Level { known: true, bits })
    }

    /// The texts of a [`TEXT_WORD`], if they make an enumeration.
    pub fn enumeration(&self) -> Option<&Texts> {
        (!self.is_no_enumeration && self.texts.len() <= MOST_TEXTS).then_some(&self.texts)
    }

    fn note_integer(&mut self, int: i128) -> i128 {
        self.integer = true;
        self.negative |= int < 0;
        self.past_i64 |= int > i64::MAX.into();
        self.inexact |= !is_exact_as_real(int);
        int
    }

    pub fn merge(&mut self, more: &Self) {
        self.flag |= more.flag;
        self.integer |= more.integer;
        self.negative |= more.negative;
        self.past_i64 |= more.past_i64;
        self.inexact |= more.inexact;
        self.real |= more.real;
        self.other |= more.other;
        self.is_no_enumeration |= more.is_no_enumeration;
        if self.enumeration().is_some() {
            self.is_no_enumeration = self.texts.merge(&more.texts).is_err();
        }
    }

    /// The type of a net without bits, or why it is no boolean or number.
    pub fn settle(&self, net: Net) -> Result<(Kind, Encoding), LeftOut> {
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

/// Undoes C's escapes, by which a dump keeps a text in one token: `50\040NS` is `50 NS`.
fn unescaped(token: &[u8]) -> Cow<'_, [u8]> {
    if !token.contains(&b'\\') {
        return token.into();
    }
    let mut bytes = Vec::with_capacity(token.len());
    let mut rest = token;
    while let Some(&first) = rest.first() {
        let (byte, length) = escape(rest).unwrap_or((first, 1));
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes.into()
}

/// The byte that an escape at the start of `text` stands for, and that escape's length.
fn escape(text: &[u8]) -> Option<(u8, usize)> {
    let number = |digits: &[u8], radix| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    match text.strip_prefix(b"\\")? {
        [b'x', digits @ ..] => Some((number(digits.get(..2)?, 16)?, 4)),
        digits @ [b'0'..=b'7', ..] => Some((number(digits.get(..3)?, 8)?, 4)),
        [mark @ (b'\\' | b'\'' | b'"' | b'?'), ..] => Some((*mark, 2)),
        // These stand for the bytes from 7 on.
        [letter, ..] => Some((7 + b"abtnvfr".iter().position(|known| known == letter)? as u8, 2)),
        [] => None,
    }
}
