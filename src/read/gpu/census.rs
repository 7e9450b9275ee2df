//! A glance at a passage on the host, which sizes its buffers and picks its kernels.
//!
//! The kernels count the tokens too, but to wait for their answer would take a round trip to the device.

use fearless_simd::{dispatch, prelude::*, u8x64};

use crate::read::table::Layout;
use crate::simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Census {
    pub tokens: usize,
    pub lines: usize,
    /// The bits that hold any token, if all are short and made of digits and minus signs. They are
    /// 8 for natural numbers of two digits, 16 for four characters, and else 32.
    pub integer_bits: Option<u32>,
}

impl Census {
    pub fn of(text: &[u8], layout: Layout) -> Self {
        dispatch!(simd::level(), simd => Self::with(simd, text, layout))
    }

    #[inline(always)]
    fn with<S: Simd>(simd: S, text: &[u8], layout: Layout) -> Self {
        let mut tokens = 0;
        let mut lines = 0;
        // Each has a set bit once such a byte, or a token longer than that, has been seen.
        let [mut minuses, mut strays, mut over_two, mut over_four, mut over_eleven] = [0; 5];
        let mut before = 0;

        let (whole, rest) = text.as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        for (index, window) in whole.iter().chain([&last]).enumerate() {
            let in_text = if index < whole.len() { u64::MAX } else { (1 << rest.len()) - 1 };
            let bytes = u8x64::from_slice(simd, window);
            let newlines = bytes.simd_eq(b'\n');
            let others = match layout {
                Layout::Csv { delimiter, .. } => bytes.simd_eq(delimiter),
                // Form feed and carriage return differ in their lowest bit alone.
                Layout::Mangrove { .. } => {
                    bytes.simd_eq(b' ') | bytes.simd_eq(b'\t') | (bytes | 1).simd_eq(b'\r')
                }
            };
            let separators = (newlines | others).to_bitmask() & in_text;
            let inside = !separators & in_text;
            let may_be_empty = if matches!(layout, Layout::Csv { .. }) { u64::MAX } else { 0 };
            tokens += (separators & (inside << 1 | before >> 63 | may_be_empty)).count_ones() as usize;
            lines += newlines.to_bitmask().count_ones() as usize;

            let minus = bytes.simd_eq(b'-').to_bitmask();
            minuses |= minus;
            strays |= inside & !(minus | (bytes - b'0').simd_lt(10).to_bitmask());
            // A token may have begun in the window before.
            let both = u128::from(inside) << 64 | u128::from(before);
            let threes = both & both << 1 & both << 2;
            let sixes = threes & threes << 3;
            over_two |= (threes >> 64) as u64;
            over_four |= ((threes & threes << 2) >> 64) as u64;
            over_eleven |= ((sixes & sixes << 6) >> 64) as u64;
            before = inside;
        }

        let integer_bits = match () {
            () if strays | over_eleven != 0 => None,
            () if over_four != 0 => Some(32),
            () if over_two | minuses != 0 => Some(16),
            () => Some(8),
        };
        Self { tokens, lines, integer_bits }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn every_level_agrees_with_splitting_the_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let is_csv = rng.bool();
            let (layout, separators): (_, &[u8]) = match is_csv {
                true => (Layout::Csv { delimiter: b';', columns: 1 }, b";\n"),
                false => (Layout::Mangrove { signals: 1, instants: 1 }, b" \n\t\r\x0c"),
            };
            let longest = rng.choice([2, 3, 4, 5, 11, 12]).unwrap();
            let letters = rng.choice([&b"09"[..], b"019", b"01234567-", b"0123456789.:/\x0b"]).unwrap();
            let mut text = Vec::new();
            for _ in 0..rng.usize(..40) {
                let length = rng.usize(..=longest);
                text.extend((0..length).filter_map(|_| rng.choice(letters)));
                text.extend(rng.choice(separators));
            }

            let tokens = text.split(|byte| separators.contains(byte)).dropping_back(1);
            let tokens = tokens.filter(|token| is_csv || !token.is_empty()).collect_vec();
            let is_integer = tokens.concat().iter().all(|byte| byte.is_ascii_digit() || *byte == b'-');
            let bits = match tokens.iter().map(|token| token.len()).max().unwrap_or(0) {
                0..=2 if !text.contains(&b'-') => Some(8),
                0..=4 => Some(16),
                5..=11 => Some(32),
                _ => None,
            };
            let lines = text.iter().filter(|&&byte| byte == b'\n').count();
            let expected = Census { tokens: tokens.len(), lines, integer_bits: bits.filter(|_| is_integer) };
            for (name, level) in simd::available() {
                assert_eq!(dispatch!(level, simd => Census::with(simd, &text, layout)), expected, "{name}");
            }
        }
    }
}
