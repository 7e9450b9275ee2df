//! Bytes from a file as names, and as parts of messages.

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
