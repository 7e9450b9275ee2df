//! AVX-512 can move bytes across a whole window, which lines eight tokens up in one step.

use std::arch::x86_64::*;

use fearless_simd::{i64x8, kernel, prelude::*, u8x64};

use super::{READ, SLACK, Tokens};

kernel!(
    #[inline(always)]
    pub(super) fn convert(simd: Avx512, window: &[u8; READ], tokens: Tokens, values: &mut [i64; SLACK]) {
        let places: __m512i = u8x64::from_fn(simd, |place| place as u8).into();
        let starts = _mm512_maskz_compress_epi8(tokens.starts, places);
        let ends = _mm512_maskz_compress_epi8(tokens.ends, places);
        // A minus sign saturates to 0.
        let digits =
            _mm512_subs_epu8(u8x64::from_slice(simd, &window[..64]).into(), _mm512_set1_epi8(b'0' as i8));
        let mut negative = _pext_u64(tokens.minuses, tokens.starts);
        let mut lanes: __m512i = u8x64::from_fn(simd, |place| place as u8 / 8).into();
        let last_eight: __m512i = u8x64::from_fn(simd, |place| (place as u8 % 8).wrapping_sub(8)).into();
        for out in values.chunks_exact_mut(8).take(tokens.ends.count_ones().div_ceil(8) as usize) {
            let start = _mm512_permutexvar_epi8(lanes, starts);
            let eight_digits = |places| {
                let digits =
                    _mm512_maskz_permutexvar_epi8(_mm512_cmpge_epi8_mask(places, start), places, digits);
                let pairs = _mm512_maddubs_epi16(digits, _mm512_set1_epi16(1 << 8 | 10));
                let fours = _mm512_madd_epi16(pairs, _mm512_set1_epi32(1 << 16 | 100));
                _mm512_add_epi64(
                    _mm512_mul_epu32(fours, _mm512_set1_epi64(10_000)),
                    _mm512_srli_epi64::<32>(fours),
                )
            };
            let places = _mm512_add_epi8(_mm512_permutexvar_epi8(lanes, ends), last_eight);
            let mut value = eight_digits(places);
            if tokens.any_long {
                let high = eight_digits(_mm512_sub_epi8(places, _mm512_set1_epi8(8)));
                value = _mm512_add_epi64(value, _mm512_mul_epu32(high, _mm512_set1_epi64(100_000_000)));
            }
            let signed = _mm512_mask_sub_epi64(value, negative as u8, _mm512_setzero_si512(), value);
            i64x8::simd_from(simd, signed).store_slice(out);
            (negative, lanes) = (negative >> 8, _mm512_add_epi8(lanes, _mm512_set1_epi8(8)));
        }
    }
);
