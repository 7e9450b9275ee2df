//! What one cell of a table means.

use crate::read::Decimal;
use crate::read::text::{digits, quote};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    /// Spelled `0`, `1`, `true` or `false`.
    Flag(bool),
    /// It fits `i64` or `u64`.
    Int(i128),
    /// A Verilog literal with its width, which is up to 64.
    Sized(i128, u32),
    /// An integer of more than 64 bits, rounded.
    Wide(f64),
    Real(f64),
    Unknown,
    /// Such as `1,234`, where nothing tells which mark is the decimal one.
    Ambiguous,
    Word,
}

/// How a file writes its numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notation {
    /// `None` if neither the user nor the file's first rows have told.
    pub decimal: Option<Decimal>,
    /// Whether an untold `1.234` might be a thousand and more, as it might between semicolons.
    pub doubts_points: bool,
    /// Whether the unknown bits of a literal are 0, rather than making it all unknown.
    pub unknown_is_zero: bool,
}

const MISSING: [&str; 12] = ["", "-", "--", "?", "u", "w", "na", "n/a", "#n/a", "<na>", "null", "none"];

impl Notation {
    /// `token` is without its quotes.
    pub fn read(self, token: &[u8]) -> Cell {
        match token.trim_ascii() {
            b"0" => Cell::Flag(false),
            b"1" => Cell::Flag(true),
            [] => Cell::Unknown,
            token => self.number(token).unwrap_or_else(|| self.other(token)),
        }
    }

    /// As [`Self::read`], in a column whose plain digits are binary.
    pub fn read_binary(self, token: &[u8]) -> Cell {
        self.in_radix(token.trim_ascii(), 2).unwrap_or_else(|| self.read(token))
    }

    /// As [`Self::read`], in a column whose bare digits are known to be of this base.
    pub fn read_in_radix(self, token: &[u8], radix: u32) -> Cell {
        let token = token.trim_ascii();
        if radix == 10 || matches!(token, b"" | b"0" | b"1" | b"-") {
            return self.read(token);
        }
        let (negative, body) = sign(token);
        // In `0xff` the `x` is a prefix, and in the bits `0x10` it is an unknown.
        let is_prefixed = radix != 2 && matches!(body, [b'0', b'x' | b'X', _, ..]);
        match self.in_radix(body, radix).filter(|_| !is_prefixed) {
            Some(Cell::Int(int)) => integer(negative, int.unsigned_abs()),
            Some(Cell::Wide(real)) if negative => Cell::Wide(-real),
            Some(cell) => cell,
            // A decimal number is out of place here, but a literal names its own base.
            None => match self.read(token) {
                Cell::Real(_) | Cell::Ambiguous => Cell::Word,
                _ if body.iter().all(u8::is_ascii_digit) => Cell::Word,
                cell => cell,
            },
        }
    }

    /// The forms that programs write.
    fn number(self, token: &[u8]) -> Option<Cell> {
        let (negative, body) = sign(token);
        if let Some(magnitude) = digits(body) {
            return Some(integer(negative, magnitude.into()));
        }
        let points_differ = self.decimal == Some(Decimal::Comma)
            || (self.decimal.is_none() && self.doubts_points && could_be_grouped(body, b'.'));
        if points_differ && body.contains(&b'.') {
            return None;
        }
        Some(match fast_float2::parse::<f64, _>(token).ok()? {
            real if real.is_nan() => Cell::Unknown,
            real if body.iter().all(u8::is_ascii_digit) => Cell::Wide(real),
            real => Cell::Real(real),
        })
    }

    fn other(self, token: &[u8]) -> Cell {
        let is = |word: &str| token.eq_ignore_ascii_case(word.as_bytes());
        if is("true") || is("false") {
            Cell::Flag(is("true"))
        } else if MISSING.iter().any(|word| is(word)) || token.iter().all(|byte| b"xXzZ".contains(byte)) {
            Cell::Unknown
        } else if let Some(real) = non_finite(token) {
            if real.is_nan() { Cell::Unknown } else { Cell::Real(real) }
        } else if !token.is_ascii() {
            // Word processors and spreadsheets bring in a minus sign and spaces of their own.
            let plain = |c: char| {
                if c.is_whitespace() {
                    ' '
                } else if c == '\u{2212}' {
                    '-'
                } else {
                    c
                }
            };
            let plain: String = crate::read::text::decode(token).chars().map(plain).collect();
            if plain.is_ascii() { self.read(plain.as_bytes()) } else { Cell::Word }
        } else {
            self.literal(token).or_else(|| self.punctuated(token)).unwrap_or(Cell::Word)
        }
    }

    /// `0xff`, `0b101`, `0o17`, `1_000`, and Verilog's `8'hff`, `'b1x`, `8'sd5` and `'1`.
    fn literal(self, token: &[u8]) -> Option<Cell> {
        let (negative, body) = sign(token);
        let radix = |letter: &u8| match letter.to_ascii_lowercase() {
            b'b' => Some(2),
            b'o' => Some(8),
            b'd' => Some(10),
            b'h' | b'x' => Some(16),
            _ => None,
        };
        let (mut width, mut signed) = (None, false);
        let magnitude = match (body, body.iter().position(|&byte| byte == b'\'')) {
            ([b'0', letter, rest @ ..], None) if radix(letter).is_some() => {
                self.in_radix(rest, radix(letter)?)?
            }
            ([b'0'..=b'9', .., b'0'..=b'9'], None) if is_grouped(body, b'_') => self.in_radix(body, 10)?,
            ([b'\'', b'x' | b'X' | b'z' | b'Z'], _) => Cell::Unknown,
            // The apostrophe is a spreadsheet's mark for text, or quotes a bit of VHDL.
            ([b'\'', digit @ (b'0' | b'1')] | [b'\'', digit @ (b'0' | b'1'), b'\''], _) if !negative => {
                return Some(Cell::Flag(*digit == b'1'));
            }
            (_, Some(tick)) => {
                width =
                    if tick == 0 { None } else { Some(digits(&body[..tick]).filter(|&width| width > 0)?) };
                signed = body.get(tick + 1).is_some_and(|letter| letter.eq_ignore_ascii_case(&b's'));
                let (letter, rest) = body[tick + 1 + usize::from(signed)..].split_first()?;
                self.in_radix(rest, radix(letter)?)?
            }
            _ => return None,
        };
        Some(match (magnitude, width) {
            (Cell::Int(int), Some(width @ ..=64)) => {
                if int >> width != 0 {
                    return None;
                }
                let int = if signed && int >> (width - 1) == 1 { int - (1 << width) } else { int };
                match integer(negative != (int < 0), int.unsigned_abs()) {
                    Cell::Int(int) => Cell::Sized(int, width as u32),
                    wide => wide,
                }
            }
            (Cell::Int(int), _) => integer(negative, int.unsigned_abs()),
            (Cell::Wide(real), _) if negative => Cell::Wide(-real),
            (other, _) => other,
        })
    }

    fn in_radix(self, text: &[u8], radix: u32) -> Option<Cell> {
        let (mut exact, mut rounded, mut known) = (Some(0u128), 0.0, true);
        for &byte in text.iter().filter(|&&byte| byte != b'_') {
            let is_unknown = b"xXzZ?".contains(&byte);
            let digit = if is_unknown { 0 } else { char::from(byte).to_digit(radix)? };
            exact = exact.and_then(|exact| exact.checked_mul(radix.into())?.checked_add(digit.into()));
            rounded = rounded * f64::from(radix) + f64::from(digit);
            known &= !is_unknown;
        }
        text.first().filter(|&&first| first != b'_')?;
        Some(match exact {
            _ if !known && !self.unknown_is_zero => Cell::Unknown,
            Some(exact) => integer(false, exact),
            None => Cell::Wide(rounded),
        })
    }

    /// A decimal comma, or marks between thousands.
    fn punctuated(self, token: &[u8]) -> Option<Cell> {
        let (negative, body) = sign(token);
        let mark = match self.decimal.or_else(|| decimal_of(body)) {
            Some(Decimal::Point) => b'.',
            Some(Decimal::Comma) => b',',
            None if could_be_grouped(body, b',') || could_be_grouped(body, b'.') => {
                return Some(Cell::Ambiguous);
            }
            None => b'.',
        };
        let (whole, fraction) =
            body.split_at(body.iter().position(|&byte| byte == mark).unwrap_or(body.len()));
        let grouped = b",. '".iter().any(|&between| is_grouped(whole, between));
        if !grouped && (fraction.is_empty() || !whole.iter().all(u8::is_ascii_digit)) {
            return None;
        }
        let mut plain = if negative { vec![b'-'] } else { Vec::new() };
        plain.extend(whole.iter().filter(|byte| byte.is_ascii_digit()));
        plain.extend(fraction.iter().map(|&byte| if byte == mark { b'.' } else { byte }));
        Self::default().number(&plain)
    }
}

/// NaN or an infinity as some C library prints it, other than the plain `nan` and `inf`: C99's
/// `nan(0x1)`, Microsoft's `-nan(ind)` and older `1.#QNAN0` and `-1.#INF`, and AIX's `NaNQ`.
pub fn non_finite(token: &[u8]) -> Option<f64> {
    let (negative, body) = sign(token);
    let starts = |text: &[u8], start: &str| {
        text.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start.as_bytes()))
    };
    if let [b'1', b'.' | b',', b'#', name @ ..] = body {
        // The name is padded to the precision, as in `1.#INF00e+000`.
        let is = |known: &str| {
            starts(name, known) && name[known.len()..].iter().all(|byte| b"0eE+".contains(byte))
        };
        let infinity = if negative { f64::NEG_INFINITY } else { f64::INFINITY };
        return if is("inf") {
            Some(infinity)
        } else {
            ["ind", "qnan", "snan"].into_iter().any(is).then_some(f64::NAN)
        };
    }
    let is_nan = (starts(body, "nan(") && body.ends_with(b")"))
        || starts(body, "nan0x")
        || (body.len() == 4 && ["nanq", "nans", "qnan", "snan"].iter().any(|name| starts(body, name)));
    is_nan.then_some(f64::NAN)
}

/// The decimal mark that a number can only be read with, if there is one.
pub fn decimal_of(token: &[u8]) -> Option<Decimal> {
    let reads = |decimal| {
        let notation = Notation { decimal: Some(decimal), ..Notation::default() };
        notation.number(token).or_else(|| notation.punctuated(token)).is_some()
    };
    match (reads(Decimal::Point), reads(Decimal::Comma)) {
        (true, false) => Some(Decimal::Point),
        (false, true) => Some(Decimal::Comma),
        _ => None,
    }
}

/// Why a [`Cell::Word`] or a [`Cell::Ambiguous`] is refused.
pub fn objection(token: &[u8], cell: Cell) -> String {
    let token = quote(token.trim_ascii());
    match cell {
        Cell::Ambiguous => {
            format!("{token} may or may not have a fraction; give --decimal point or --decimal comma")
        }
        _ => format!("{token} is not a number"),
    }
}

fn sign(token: &[u8]) -> (bool, &[u8]) {
    match token {
        [sign @ (b'-' | b'+'), body @ ..] => (*sign == b'-', body),
        _ => (false, token),
    }
}

fn integer(negative: bool, magnitude: u128) -> Cell {
    let sign = if negative { -1 } else { 1 };
    match magnitude <= if negative { 1 << 63 } else { u64::MAX.into() } {
        true => Cell::Int(i128::from(sign) * magnitude as i128),
        false => Cell::Wide(f64::from(sign) * magnitude as f64),
    }
}

/// Whether `whole` is digits in groups of three, with `between` them.
fn is_grouped(whole: &[u8], between: u8) -> bool {
    let mut groups = whole.split(|&byte| byte == between);
    let leads = groups.next().is_some_and(|first| {
        matches!(first, [b'1'..=b'9', ..]) && first.len() <= 3 && digits(first).is_some()
    });
    leads && whole.len() > 3 && groups.all(|group| group.len() == 3 && digits(group).is_some())
}

/// Whether the one `mark` in `body` might stand between thousands.
fn could_be_grouped(body: &[u8], mark: u8) -> bool {
    body.len() <= 7 && is_grouped(body, mark)
}

pub fn is_number(cell: &[u8]) -> bool {
    !matches!(Notation::default().read(cell), Cell::Word | Cell::Unknown)
}

pub fn is_word(cell: &[u8]) -> bool {
    Notation::default().read(cell) == Cell::Word
}

#[cfg(test)]
mod tests {
    use super::Cell::*;
    use super::*;

    #[test]
    fn each_spelling_has_its_value() {
        let cases = [
            (" TRUE ", Flag(true)),
            ("False", Flag(false)),
            ("'1'", Flag(true)),
            ("01", Int(1)),
            ("+7", Int(7)),
            ("\u{2212}7\u{a0}", Int(-7)),
            ("18446744073709551615", Int(u64::MAX.into())),
            ("18446744073709551616", Wide(18446744073709551616.0)),
            ("-9223372036854775808", Int(i64::MIN.into())),
            ("-9223372036854775809", Wide(-9223372036854775808.0)),
            ("0xFF", Int(255)),
            ("-0b101", Int(-5)),
            ("1_000", Int(1000)),
            ("1 234 567", Int(1234567)),
            ("1,234,567", Int(1234567)),
            ("8'hF_F", Sized(255, 8)),
            ("8'shFF", Sized(-1, 8)),
            ("-8'd3", Sized(-3, 8)),
            ("'d12", Int(12)),
            ("4'hFF", Word),
            ("4'b1x01", Unknown),
            ("1.0", Real(1.0)),
            ("1.234", Real(1.234)),
            ("-1e-3", Real(-0.001)),
            ("-inf", Real(f64::NEG_INFINITY)),
            ("1,5", Real(1.5)),
            ("0,125", Real(0.125)),
            ("1.234,5", Real(1234.5)),
            ("1,234.5", Real(1234.5)),
            ("1,234", Ambiguous),
            ("NaN", Unknown),
            ("-nan(ind)", Unknown),
            ("nan(0x8000000000000)", Unknown),
            ("-1.#IND00", Unknown),
            ("1.#QNAN0e+000", Unknown),
            ("NaNQ", Unknown),
            ("-1.#INF", Real(f64::NEG_INFINITY)),
            ("nano", Word),
            ("N/A", Unknown),
            ("xxxx", Unknown),
            ("0x", Word),
            ("1.2.3", Word),
            ("2024-01-02", Word),
            ("2024_01_02", Word),
            ("01.02.2024", Word),
            ("12:30", Word),
            ("5 V", Word),
            (",", Word),
        ];
        for (token, cell) in cases {
            assert_eq!(Notation::default().read(token.as_bytes()), cell, "{token}");
        }
    }

    #[test]
    fn the_notation_settles_what_is_ambiguous() {
        let told = |decimal| Notation { decimal: Some(decimal), ..Notation::default() };
        let read = |notation: Notation| [&b"1,234"[..], b"1.234", b"1.5"].map(|token| notation.read(token));
        assert_eq!(read(told(Decimal::Point)), [Int(1234), Real(1.234), Real(1.5)]);
        assert_eq!(read(told(Decimal::Comma)), [Real(1.234), Int(1234), Word]);
        assert_eq!(
            read(Notation { doubts_points: true, ..Notation::default() }),
            [Ambiguous, Ambiguous, Real(1.5)]
        );
        assert_eq!(Notation { unknown_is_zero: true, ..Notation::default() }.read(b"4'b1x01"), Sized(9, 4));
    }
}
