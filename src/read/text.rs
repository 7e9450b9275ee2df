//! Bytes from a file as names, as numbers, and as parts of messages.

pub use crate::text::decode;

/// The start of a token, in backticks.
pub fn quote(token: &[u8]) -> String {
    const SHOWN: usize = 40;
    let start = decode(&token[..token.len().min(4 * SHOWN)]);
    let more = if start.chars().count() > SHOWN { "…" } else { "" };
    format!("`{}{more}`", crate::inert::line(&start.chars().take(SHOWN).collect::<String>()))
}

pub fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// A count and its noun, as in `1 cell` and `2 cells`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A number written in decimal digits alone.
pub fn digits(token: &[u8]) -> Option<u64> {
    let push = |number: u64, byte: &u8| {
        number.checked_mul(10)?.checked_add(byte.is_ascii_digit().then(|| byte - b'0')?.into())
    };
    token.iter().try_fold(0, push).filter(|_| !token.is_empty())
}

/// The number that the decimal digits at the start of `bytes` spell, and how many they are, if there are any.
#[inline(always)]
pub fn leading_digits(bytes: &[u8; 16]) -> Option<(u64, usize)> {
    const EACH_BYTE: u128 = u128::MAX / 255;
    let bytes = u128::from_le_bytes(*bytes);
    // A digit becomes its value, and adding 0x76 to any greater byte sets its top bit. A carry
    // comes only out of a byte that is no digit, so it cannot hide the first such byte.
    let values = bytes ^ (0x30 * EACH_BYTE);
    let others = (values.wrapping_add(0x76 * EACH_BYTE) | values) & (0x80 * EACH_BYTE);
    let len = others.trailing_zeros() / 8;
    let digits = bytes.checked_shl(128 - 8 * len)?;
    Some((eight_digits(digits as u64) * 100_000_000 + eight_digits((digits >> 64) as u64), len as usize))
}

/// The value of eight digits, the first in the low byte: pairs merge, then fours, then all.
#[inline(always)]
pub fn eight_digits(bytes: u64) -> u64 {
    let pairs = (bytes & 0x0f0f_0f0f_0f0f_0f0f).wrapping_mul(10 << 8 | 1) >> 8;
    let fours = (pairs & 0x00ff_00ff_00ff_00ff).wrapping_mul(100 << 16 | 1) >> 16;
    (fours & 0x0000_ffff_0000_ffff).wrapping_mul(10_000 << 32 | 1) >> 32
}
