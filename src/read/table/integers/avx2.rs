//! AVX2 moves bytes only within 16, so a window is taken eight bytes at a time. At most four tokens
//! end there, and a table says where each one's last eight bytes lie.

use std::arch::x86_64::*;

use fearless_simd::{i64x4, kernel, prelude::*, u8x16, u8x32};

use super::{READ, SLACK, Tokens};

/// By the token ends among eight bytes: for each token, its last eight bytes among those and the eight before.
static PLACES: [[u8; 32]; 256] = {
    let (mut table, mut ends) = ([[0; 32]; 256], 0);
    while ends < 256 {
        let mut place = 0;
        while place < 32 {
            let (mut rest, mut token) = (ends, 0);
            while token < place / 8 {
                (rest, token) = (rest & usize::wrapping_sub(rest, 1), token + 1);
            }
            table[ends][place] = (usize::trailing_zeros(rest) % 8) as u8 + place as u8 % 8;
            place += 1;
        }
        ends += 1;
    }
    table
};

kernel!(
    #[inline(always)]
    pub(super) fn convert(simd: Avx2, window: &[u8; READ], tokens: Tokens, values: &mut [i64; SLACK]) {
        // The 16 bytes that end with the window's `end`th eight. Before the window lie zeros.
        let sixteen = |end: usize| {
            let bytes: __m128i = u8x16::from_slice(simd, &window[8 * end.saturating_sub(2)..][..16]).into();
            _mm256_broadcastsi128_si256(match end {
                0 => _mm_setzero_si128(),
                1 => _mm_slli_si128::<8>(bytes),
                _ => bytes,
            })
        };
        // The value of each lane's last digits, its bytes that precede them, and whether the nearest is a minus.
        let read = |bytes: __m256i| {
            let mut before = _mm256_cmpgt_epi8(_mm256_set1_epi8(b'0' as i8), bytes);
            before = _mm256_or_si256(before, _mm256_cmpgt_epi8(bytes, _mm256_set1_epi8(b'9' as i8)));
            before = _mm256_or_si256(before, _mm256_srli_epi64::<8>(before));
            before = _mm256_or_si256(before, _mm256_srli_epi64::<16>(before));
            before = _mm256_or_si256(before, _mm256_srli_epi64::<32>(before));
            let digits = _mm256_andnot_si256(before, _mm256_and_si256(bytes, _mm256_set1_epi8(15)));
            let pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
            let fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
            let value = _mm256_add_epi64(
                _mm256_mul_epu32(fours, _mm256_set1_epi64x(10_000)),
                _mm256_srli_epi64::<32>(fours),
            );
            let minuses = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'-' as i8));
            (value, before, _mm256_andnot_si256(_mm256_srli_epi64::<8>(before), minuses))
        };
        let is_zero = |lanes: __m256i| _mm256_cmpeq_epi64(lanes, _mm256_setzero_si256());
        let mut count = 0;
        let mut put = |eight: usize, value: __m256i| {
            i64x4::simd_from(simd, value).store_slice(&mut values[count..][..4]);
            count += ((tokens.ends >> (8 * eight)) as u8).count_ones() as usize;
        };
        let lined_up = |eight: usize, end: usize| {
            let places = u8x32::from_slice(simd, &PLACES[usize::from((tokens.ends >> (8 * eight)) as u8)]);
            _mm256_shuffle_epi8(sixteen(end), places.into())
        };
        if !tokens.any_long && tokens.minuses == 0 {
            for eight in 0..8 {
                put(eight, read(lined_up(eight, eight + 1)).0);
            }
            return;
        }
        for eight in 0..8 {
            let (mut value, before, mut minus) = read(lined_up(eight, eight + 1));
            if tokens.any_long {
                let ((high, _, high_minus), is_long) = (read(lined_up(eight, eight)), is_zero(before));
                let high = _mm256_mul_epu32(_mm256_and_si256(high, is_long), _mm256_set1_epi64x(100_000_000));
                value = _mm256_add_epi64(value, high);
                minus = _mm256_or_si256(minus, _mm256_and_si256(high_minus, is_long));
            }
            let is_negative = _mm256_xor_si256(is_zero(minus), _mm256_set1_epi8(-1));
            put(eight, _mm256_sub_epi64(_mm256_xor_si256(value, is_negative), is_negative));
        }
    }
);
