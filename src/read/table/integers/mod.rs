//! The fast path for plain decimal integers, 64 bytes at a time.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;

use fearless_simd::{prelude::*, u8x64};

use crate::read::text::eight_digits;

/// How much longer than its values an output must be, since whole vectors are written.
pub const SLACK: usize = 40;

/// A window, and what the conversion of its last token may read past it.
const READ: usize = 64 + 16;

/// Where a scan stopped.
pub struct Scanned {
    pub at: usize,
    pub count: usize,
    /// Whether a line's end followed the last value, and was taken with it.
    pub ended_line: bool,
}

/// Converts the tokens from `at` for as long as each is an integer of up to 16 characters in its
/// shortest spelling, with a separator after it. Stops at a line's end, near the end of `text`, and
/// when `values` is nearly full.
#[inline(always)]
pub fn scan<S: Simd>(simd: S, text: &[u8], mut at: usize, separator: u8, values: &mut [i64]) -> Scanned {
    let mut count = 0;
    while let (Some(window), Some(out)) =
        (text[at..].first_chunk::<READ>(), values[count..].first_chunk_mut::<SLACK>())
    {
        let bytes = u8x64::from_slice(simd, &window[..64]);
        let feeds = bytes.simd_eq(b'\n').to_bitmask();
        let line_ends = feeds | bytes.simd_eq(b'\r').to_bitmask() & feeds >> 1;
        let mut ends = bytes.simd_eq(separator).to_bitmask() | line_ends;
        let starts = ends << 1 | 1;
        let digits = (bytes - b'0').simd_lt(10).to_bitmask();
        let (zeros, minuses) = (bytes.simd_eq(b'0').to_bitmask(), bytes.simd_eq(b'-').to_bitmask());
        let eights = [1, 2, 4].iter().fold(!ends, |run, len| run & run >> len);
        let nines = eights & eights >> 1;
        let odd = !(digits | ends | minuses)
            | starts & (ends | zeros & digits >> 1)
            | minuses & !(starts & (digits & !zeros) >> 1)
            | nines & nines >> 8;
        // A branch keeps this off the path to the next window. The last byte cannot be judged
        // unless it ends a token.
        if (odd | line_ends) & (ends | u64::MAX >> 1) != 0 {
            ends &= !odd & odd.wrapping_sub(1) & (line_ends ^ line_ends.wrapping_sub(1));
        }
        if ends == 0 {
            break;
        }
        convert(simd, window, Tokens { starts, ends, minuses, any_long: nines != 0 }, out);
        count += ends.count_ones() as usize;
        let last = 63 - ends.leading_zeros() as usize;
        at += last + 1;
        if ends & line_ends != 0 {
            return Scanned { at: at + usize::from(window[last % 64] == b'\r'), count, ended_line: true };
        }
    }
    Scanned { at, count, ended_line: false }
}

/// A bit for each byte of a window.
#[derive(Clone, Copy)]
struct Tokens {
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only x86's vector code reads it"))]
    starts: u64,
    ends: u64,
    minuses: u64,
    /// Whether a token may be longer than eight characters.
    any_long: bool,
}

#[inline(always)]
fn convert<S: Simd>(simd: S, window: &[u8; READ], tokens: Tokens, values: &mut [i64; SLACK]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return avx512::convert(avx512, window, tokens, values);
    } else if let Some(avx2) = simd.level().as_avx2() {
        return avx2::convert(avx2, window, tokens, values);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = simd;
    let (mut ends, mut start) = (tokens.ends, 0);
    for value in values.iter_mut().take(ends.count_ones() as usize) {
        let end = ends.trailing_zeros() as usize % 64;
        let negative = tokens.minuses >> start & 1;
        let first = start + negative as usize;
        let magnitude = if tokens.any_long {
            let digits = u128::from_le_bytes(*window[first..].first_chunk().unwrap_or(&[0; 16]))
                << (128 - 8 * (end - first));
            eight_digits(digits as u64) * 100_000_000 + eight_digits((digits >> 64) as u64)
        } else {
            eight_digits(
                u64::from_le_bytes(*window[first..].first_chunk().unwrap_or(&[0; 8]))
                    << (64 - 8 * (end - first)),
            )
        };
        *value = ((magnitude ^ negative.wrapping_neg()).wrapping_add(negative)).cast_signed();
        (ends, start) = (ends & (ends - 1), (end + 1) % 64);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use itertools::Itertools;

    use super::*;

    #[test]
    fn every_level_takes_just_the_plain_tokens_and_gives_their_values() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..3000 {
            let widest = rng.u32(1..17);
            let number = |rng: &mut fastrand::Rng| {
                let bound = 10i64.pow(rng.u32(1..=widest));
                rng.i64(-bound / 10 + 1..bound)
            };
            let plain = (0..rng.usize(1..100)).map(|_| number(&mut rng)).collect_vec();
            let odd =
                [",", ",01", ",-0", ",-", ",1-2", ",1.5", ", 1", ",1\r", ",12345678901234567", "\n", "\r\n"];
            let odd = rng.choice(odd).unwrap();
            let taken = plain.iter().join(",") + if odd.starts_with(',') { "," } else { odd };
            let text = format!("{}{odd}{}", plain.iter().join(","), ",1".repeat(READ));
            for (name, level) in crate::simd::available() {
                let mut values = [0; 100 + SLACK];
                let scanned = dispatch!(level, simd => scan(simd, text.as_bytes(), 0, b',', &mut values));
                assert_eq!(values[..scanned.count], plain, "{name}: {text}");
                assert_eq!(
                    (scanned.at, scanned.ended_line),
                    (taken.len(), odd.ends_with('\n')),
                    "{name}: {text}"
                );
            }
        }
    }
}
