//! The fast paths for a row of short natural numbers with single spaces, straight into narrow values.
//!
//! In [`scan`], every byte is treated as if a token ended there, by loading the text again one, two and more bytes
//! earlier. The values at the spaces are then kept. So the next window's place is known at once, and
//! no branch depends on how long the tokens are.

use fearless_simd::{mask8x64, mask16x32, prelude::*, u8x64, u16x8, u16x32};

use crate::read::text::digits;

/// How much longer than its values an output must be, since whole vectors are written.
pub const SLACK: usize = 32;

/// The most digits that a token may have.
const BEHIND: usize = 8;

/// 64 bytes of text, after those that its first token may start in.
type Window = [u8; BEHIND + 64];

/// A type that the tokens of up to so many digits are converted to.
pub trait Natural: Copy {
    const DIGITS: usize;

    /// Stores the values of the lanes that have a token, from their last four digits and the four before.
    fn store<S: Simd>(low: u16x32<S>, high: u16x32<S>, tokens: mask16x32<S>, values: &mut [Self; SLACK]);
}

impl Natural for u16 {
    const DIGITS: usize = 4;

    #[inline(always)]
    fn store<S: Simd>(low: u16x32<S>, _: u16x32<S>, tokens: mask16x32<S>, values: &mut [Self; SLACK]) {
        let simd = low.token();
        if compresses_at_once(simd) {
            return low.compress(tokens).store_slice(values);
        }
        let tokens = tokens.to_bitmask();
        let mut count = 0;
        for (eight, lanes) in low.as_slice().chunks_exact(8).enumerate() {
            let tokens = tokens >> (8 * eight) & 0xff;
            let kept = u16x8::from_slice(simd, lanes).compress(SimdMask::from_bitmask(simd, tokens));
            kept.store_slice(&mut values[count..][..8]);
            count += tokens.count_ones() as usize;
        }
    }
}

impl Natural for u32 {
    const DIGITS: usize = 8;

    #[inline(always)]
    fn store<S: Simd>(low: u16x32<S>, high: u16x32<S>, tokens: mask16x32<S>, values: &mut [Self; SLACK]) {
        let low = low.compress(tokens).widen();
        let high = high.compress(tokens).widen();
        (high.0 * 10_000 + low.0).store_slice(&mut values[..16]);
        (high.1 * 10_000 + low.1).store_slice(&mut values[16..]);
    }
}

/// Whether one instruction gathers the chosen lanes of 64 bytes. Without it, eight digits take longer
/// here than a token at a time.
#[inline(always)]
pub fn compresses_at_once<S: Simd>(simd: S) -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return simd.level().as_avx512().is_some();
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    {
        _ = simd;
        false
    }
}

/// A number that is written over and over, as a signal that holds still is.
pub struct Repeats {
    pub value: u64,
    pub count: usize,
    /// The length of their text.
    pub bytes: usize,
}

/// The repeats that `text` starts with, or all but the last few. They are found by comparing the
/// text with itself, one token later.
#[inline(always)]
pub fn repeats<S: Simd>(simd: S, text: &[u8]) -> Option<Repeats> {
    /// Any number of so many digits is a real too, so it needs no note if the row turns out to be real.
    const MOST_DIGITS: usize = 15;
    let len = text.iter().take(MOST_DIGITS + 1).position(|&byte| byte == b' ')?;
    let value = digits(&text[..len]).filter(|_| len == 1 || text[0] != b'0')?;
    let period = len + 1;
    let mut equal = 0;
    for (earlier, later) in text.chunks_exact(64).zip(text[period..].chunks_exact(64)) {
        if !u8x64::from_slice(simd, earlier).simd_eq(u8x64::from_slice(simd, later)).all_true() {
            break;
        }
        equal += 64;
    }
    let count = 1 + equal / period;
    Some(Repeats { value, count, bytes: count * period })
}

/// Converts the tokens from `at`, where one starts, and returns where it stopped and how many it took.
///
/// It stops before the first 64 bytes that hold anything but natural numbers that fit `T` in their
/// shortest spelling, each with one space after it, and when `values` is nearly full.
#[inline(always)]
pub fn scan<S: Simd, T: Natural>(simd: S, text: &[u8], at: usize, values: &mut [T]) -> (usize, usize) {
    let Some(head) = text[at..].first_chunk::<64>() else { return (at, 0) };
    // The text may not reach back far enough for the first window.
    let mut first: Window = [b' '; _];
    first[BEHIND..].copy_from_slice(head);

    let mut window = &first;
    let mut end = at;
    let mut count = 0;
    while let Some(out) = values[count..].first_chunk_mut()
        && let Some(taken) = convert(simd, window, out)
    {
        count += taken;
        end += 64;
        let Some(next) = text[end - BEHIND..].first_chunk() else { break };
        window = next;
    }
    // The last window may end inside a token.
    let taken = text[at..end].iter().rposition(|&byte| byte == b' ').map_or(0, |space| space + 1);
    (at + taken, count)
}

/// Converts the tokens that end in the window and counts them, if all its bytes are in order.
#[inline(always)]
fn convert<S: Simd, T: Natural>(simd: S, window: &Window, values: &mut [T; SLACK]) -> Option<usize> {
    let zeros = u8x64::splat(simd, 0);
    let spaces = earlier(simd, window, 0).simd_eq(b' ');

    // `runs[n]` has the bytes that follow more than `n` digits, and `digits[n]` the digit that is worth 10^n there.
    let mut runs = [spaces; BEHIND];
    let mut digits = [zeros; BEHIND];
    let mut run = mask8x64::splat(simd, true);
    for place in 0..T::DIGITS {
        let digit = earlier(simd, window, place + 1) - b'0';
        run &= digit.simd_lt(10);
        runs[place] = run;
        digits[place] = run.select(digit, zeros);
    }

    let after_lone_zero = runs[0] & !runs[1] & digits[0].simd_eq(0);
    let sound_digits = (earlier(simd, window, 0) - b'0').simd_lt(10) & !(after_lone_zero | run);
    if !(sound_digits | spaces & runs[0]).all_true() {
        return None;
    }

    // No two neighbouring bytes both end a token, so 32 lanes have room for all.
    let tokens = spaces.select(!zeros, zeros).bitcast::<u16x32<S>>().simd_ne(0);
    let low = two_digits(spaces, &digits[2..]) * 100 + two_digits(spaces, &digits[0..]);
    let high = two_digits(spaces, &digits[6..]) * 100 + two_digits(spaces, &digits[4..]);
    T::store(low, high, tokens, values);
    Some(spaces.to_bitmask().count_ones() as usize)
}

/// For each byte of the window, the one that lies `distance` before it.
#[inline(always)]
fn earlier<S: Simd>(simd: S, window: &Window, distance: usize) -> u8x64<S> {
    u8x64::from_slice(simd, &window[BEHIND - distance..][..64])
}

/// For each pair of bytes that has a space, the value of the first two `digits` there, the lower first.
#[inline(always)]
fn two_digits<S: Simd>(spaces: mask8x64<S>, digits: &[u8x64<S>]) -> u16x32<S> {
    // Few processors multiply bytes, and ten times a digit carries nothing into the next one.
    let tens = (digits[1].bitcast::<u16x32<S>>() * 10).bitcast::<u8x64<S>>();
    spaces.select(tens + digits[0], u8x64::splat(tens.token(), 0)).pairwise_widening_add()
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use itertools::Itertools;

    use super::*;

    fn check<T: Natural + Default + Into<u64>>(rng: &mut fastrand::Rng) {
        let widest = rng.u32(1..=T::DIGITS as u32);
        let count = rng.usize(..200);
        let mut number = |_| {
            let digits = rng.u32(1..=widest);
            rng.u64(..10u64.pow(digits))
        };
        let plain = (0..count).map(&mut number).collect_vec();
        let spell = |numbers: &[u64]| numbers.iter().map(|number| format!("{number} ")).join("");
        let long = "1".repeat(T::DIGITS + 1);
        let odd =
            rng.choice(["", "01", "00", "-1", "1.5", "1\n2", "x", "1\t2", ":", "/", "é", &long]).unwrap();
        let before = rng.choice(["", "7 ", "123456789\n"]).unwrap();
        let text = format!("{before}{}{odd}{}", spell(&plain), " 1".repeat(64));
        for (name, level) in crate::simd::available() {
            let mut values = [T::default(); 200 + SLACK];
            let (end, count) =
                dispatch!(level, simd => scan(simd, text.as_bytes(), before.len(), &mut values));
            let values = values[..count].iter().map(|&value| value.into()).collect_vec();
            assert!(plain.starts_with(&values), "{name}: {text}");
            assert_eq!(end, before.len() + spell(&values).len(), "{name}: {text}");
            assert!(spell(&plain[count..]).len() < 64 + BEHIND + 1, "{name}: {text}");
        }
    }

    #[test]
    fn every_level_stops_just_before_an_odd_token_and_gives_the_values_up_to_there() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1500 {
            check::<u16>(&mut rng);
            check::<u32>(&mut rng);
        }
    }
}
