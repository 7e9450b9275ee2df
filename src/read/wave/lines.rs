//! The fast path for the lines that make nearly all of a VCD's body: one timestamp, or one value of
//! up to 64 bits.
//!
//! Text is taken a *band* at a time, in several short loops over its lines. One long loop would
//! spend most of its time waiting, as each step on a line needs the step before. A scalar and a
//! vector take the same steps, since which comes next cannot be foreseen.

use std::hint::select_unpredictable;

use fearless_simd::{prelude::*, u8x64, u64x2};

use super::follower::Level;
use crate::read::text::leading_digits;
use crate::trace::Time;

/// The length of a band. It and its lines stay in the fastest cache.
pub const BAND: usize = 2048;

/// The most bytes of a code that is read here.
pub const LONGEST_CODE: usize = 7;

/// The newlines before a band's text, since a load reaches back from a line's end.
const LEAD: usize = 8;

/// Stands for the digits of a line that is not read here. No net takes so many.
const ODD: u8 = u8::MAX;

/// The whole lines at the start of some text. Places count from the start of that text.
pub struct Band {
    /// The lead, the text, and zeros. There is room for a load at any place.
    bytes: [u8; LEAD + BAND + 64],
    /// Two bit sets over the text, from the band's end backwards, so that a value's last digit is its
    /// lowest bit. The first has each 1, the second each `x` or `z`, and both have all that is no digit.
    planes: [[u64; 2]; BAND / 64 + 2],
    count: usize,
    /// Where each line starts, and the one after the last. Whole vectors are written here.
    starts: [u16; 1 + BAND + 64],
    /// Each line's first byte.
    firsts: [u8; BAND],
    /// Each line's last eight bytes, and then just its code.
    codes: [u64; BAND],
    value_ends: [u16; BAND],
    digits: [u8; BAND],
    /// Each value's share of the planes.
    values: [[u64; 2]; BAND],
}

/// A line such as `1!` or `b10x1 !`: a value of 0, 1, `x` and `z` and a code, with no white space to spare.
pub struct Assignment {
    /// The code's bytes, the first one lowest.
    pub code: u64,
    /// How many digits the value has. It is over 64 if the line is of any other kind.
    pub digits: u8,
    pub level: Level,
}

impl Band {
    pub fn new() -> Self {
        Self {
            bytes: [b'\n'; _],
            planes: [[0; 2]; _],
            count: 0,
            starts: [0; _],
            firsts: [0; _],
            codes: [0; _],
            value_ends: [0; _],
            digits: [0; _],
            values: [[0; 2]; _],
        }
    }

    /// Reads the lines that end within the first [`BAND`] bytes of `text`, which starts between two items.
    #[inline(always)]
    pub fn read<S: Simd>(&mut self, simd: S, text: &[u8]) {
        let len = text.len().min(BAND);
        self.bytes[LEAD..][..len].copy_from_slice(&text[..len]);
        self.bytes[LEAD + len..][..64].fill(0);
        self.find_lines(simd, len);
        self.load_edges();
        self.split_lines();
        self.cut_values(simd);
    }

    pub fn lines(&self) -> usize {
        self.count
    }

    /// Where a line starts. The line after the last has a start too.
    pub fn start(&self, line: usize) -> usize {
        self.starts[line].into()
    }

    #[inline(always)]
    pub fn assignment(&self, line: usize) -> Assignment {
        let line = line % BAND;
        let [ones, unknown] = self.values[line];
        let digits = if ones & unknown == 0 { self.digits[line] } else { ODD };
        Assignment { code: self.codes[line], digits, level: Level { known: unknown == 0, bits: ones } }
    }

    /// The time, if the line is `#` and up to 16 digits.
    #[inline(always)]
    pub fn timestamp(&self, line: usize) -> Option<Time> {
        let text = self.bytes[LEAD + self.start(line)..].strip_prefix(b"#")?;
        let (steps, digits) = leading_digits(text.first_chunk()?)?;
        matches!(text[digits..], [b'\n', ..] | [b'\r', b'\n', ..]).then_some(Time { steps, billionths: 0 })
    }

    #[inline(always)]
    fn find_lines<S: Simd>(&mut self, simd: S, len: usize) {
        let next_places = u8x64::from_fn(simd, |place| place as u8 + 1);
        let mut count = 0;
        for start in (0..len).step_by(64) {
            let bytes = u8x64::from_slice(simd, &self.bytes[LEAD + start..][..64]);
            self.planes[(BAND - 64 - start) / 64] = planes_of(bytes.reverse());

            let newlines = bytes.simd_eq(b'\n');
            let found = newlines.to_bitmask().count_ones() as usize;
            let (first, second) = next_places.compress(newlines).widen();
            let starts = &mut self.starts[1 + count..][..64];
            (first + start as u16).store_slice(&mut starts[..32]);
            if found > 32 {
                (second + start as u16).store_slice(&mut starts[32..]);
            }
            count += found;
        }
        self.count = count;
    }

    /// Copies what [`Self::split_lines`] needs of each line to arrays, so that its loop is vectorised.
    #[inline(always)]
    fn load_edges(&mut self) {
        for line in 0..self.count.min(BAND) {
            let start = usize::from(self.starts[line]) % BAND;
            let newline = usize::from(self.starts[line + 1]).wrapping_sub(1) % BAND;
            self.firsts[line] = self.bytes[LEAD + start];
            self.codes[line] =
                u64::from_le(bytemuck::pod_read_unaligned(&self.bytes[LEAD + newline - 8..][..8]));
        }
    }

    /// Finds each line's code and the digits before it.
    #[inline(always)]
    fn split_lines(&mut self) {
        const EACH_BYTE: u64 = u64::MAX / 255;
        for line in 0..self.count.min(BAND) {
            let vector = u64::from(self.firsts[line] == b'b');
            let carriage_return = u64::from(self.codes[line] >> 56 == u64::from(b'\r'));
            let last = self.codes[line] << (8 * carriage_return);
            let end = u64::from(self.starts[line + 1]).wrapping_sub(1 + carriage_return);

            // The last token is a vector's code, or else a scalar's digit and code. A blank is a space or less.
            let blanks = !(((last & (0x7f * EACH_BYTE)) + 0x5f * EACH_BYTE) | last) & (0x80 * EACH_BYTE);
            let token_len = u64::from((blanks | 0x80).leading_zeros() / 8);
            let separator = last >> (56 - 8 * token_len) & 0xff;
            let code_len = (token_len + vector).wrapping_sub(1);
            let value_end = end.wrapping_sub(code_len).wrapping_sub(vector);
            let digits = value_end.wrapping_sub(u64::from(self.starts[line]) + vector);

            let is_plain = (separator == u64::from(select_unpredictable(vector == 1, b' ', b'\n')))
                & (code_len.wrapping_sub(1) < LONGEST_CODE as u64)
                & (digits.wrapping_sub(1) <= 63 * vector);
            self.codes[line] = select_unpredictable(is_plain, last >> (8 * (code_len.wrapping_neg() % 8)), 0);
            self.value_ends[line] = value_end as u16;
            self.digits[line] = select_unpredictable(is_plain, digits as u8, ODD);
        }
    }

    #[inline(always)]
    fn cut_values<S: Simd>(&mut self, simd: S) {
        for line in 0..self.count.min(BAND) {
            let lowest = BAND - usize::from(self.value_ends[line]) % BAND;
            let shift = lowest as u32 % 64;
            let low = u64x2::from_slice(simd, &self.planes[lowest / 64]) >> shift;
            let high = u64x2::from_slice(simd, &self.planes[lowest / 64 + 1]) << 1 << (63 - shift);
            let in_value = u64::MAX >> (self.digits[line].wrapping_neg() % 64);
            ((low | high) & in_value).store_slice(&mut self.values[line]);
        }
    }
}

#[inline(always)]
fn planes_of<S: Simd>(bytes: u8x64<S>) -> [u64; 2] {
    let zeros = bytes.simd_eq(b'0').to_bitmask();
    let ones = bytes.simd_eq(b'1').to_bitmask();
    // `x` and `z` differ in one bit.
    let unknown = (bytes | 2).simd_eq(b'z').to_bitmask();
    [!(zeros | unknown), !(zeros | ones)]
}
