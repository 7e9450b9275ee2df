//! The fast paths for text that is only 0 and 1, each with one separator: it packs straight into bits.

use fearless_simd::{prelude::*, u8x64, u16x32};

use crate::bits;

/// For each of 32 pairs of bytes, whether it is a 1, and whether it is a 0 or 1 and then `separator`.
#[inline(always)]
fn pairs<S: Simd>(simd: S, bytes: &[u8], separator: u8) -> (u64, u64) {
    let pairs: u16x32<S> = u8x64::from_slice(simd, &bytes[..64]).bitcast();
    let digit = u16::from_ne_bytes([1, 0]);
    let sound = (pairs | digit).simd_eq(u16::from_ne_bytes([b'1', separator]));
    ((pairs & digit).simd_eq(digit).to_bitmask(), sound.to_bitmask())
}

/// The values that `text` starts with, in whole words of 64.
#[inline(always)]
pub fn along_row<S: Simd>(simd: S, text: &[u8]) -> Vec<u64> {
    let mut words = Vec::new();
    for group in text.chunks_exact(128) {
        let (low, high) = (pairs(simd, group, b' '), pairs(simd, &group[64..], b' '));
        if low.1 & high.1 != u64::from(u32::MAX) {
            break;
        }
        if words.is_empty() {
            words.reserve_exact(text.len() / 128);
        }
        words.push(low.0 | high.0 << 32);
    }
    words
}

/// The number of rows and each column's bits, if all of `text` is rows of `columns` flags.
#[inline(always)]
pub fn down_columns<S: Simd>(
    simd: S,
    text: &[u8],
    delimiter: u8,
    columns: usize,
) -> Option<(usize, Vec<Vec<u64>>)> {
    let last = 2 * columns - 2;
    let ending: &[u8] = if *text.get(last + 1)? == b'\r' { b"\r\n" } else { b"\n" };
    let stride = last + 1 + ending.len();
    let rows = text.len() / stride;
    if rows * stride != text.len() || text[stride - 1] != b'\n' {
        return None;
    }
    let mut packed: Vec<_> = (0..columns).map(|_| Vec::with_capacity(bits::words(rows))).collect();
    let mut padded;
    for top in (0..text.len()).step_by(64 * stride) {
        let height = (rows - top / stride).min(64);
        let mut band = &text[top..];
        if band.len() < height * stride + 64 {
            padded = [band, &[0; 64]].concat();
            band = &padded;
        }
        let mut faults = 0;
        for row in band.chunks_exact(stride).take(height) {
            faults |= u64::from((row[last] | 1) ^ b'1' | row[last + 1] ^ ending[0] | row[stride - 1] ^ b'\n');
        }
        for (strip, packed) in packed.chunks_mut(32).enumerate() {
            let delimited = (1u64 << (columns - 1 - 32 * strip).min(32)) - 1;
            let mut ones = [0u32; 64];
            for (row, ones) in ones.iter_mut().enumerate().take(height) {
                let (flags, sound) = pairs(simd, &band[row * stride + 64 * strip..], delimiter);
                *ones = flags as u32;
                faults |= delimited & !sound;
            }
            for (byte, packed) in packed.chunks_mut(8).enumerate() {
                let eight = u8x64::from_fn(simd, |row| (ones[row] >> (8 * byte)) as u8);
                for (bit, column) in packed.iter_mut().enumerate() {
                    column.push((eight & (1 << bit)).simd_ne(0).to_bitmask());
                }
            }
        }
        if faults != 0 {
            return None;
        }
    }
    Some((rows, packed))
}
