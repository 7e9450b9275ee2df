//! Takes a step of a search for a guard. It counts 512 conditions at once, in adders that are sliced by bit.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, mask8x64, u8x64, u64x8};

use crate::engine::bulk::keys::{self, Gain};
use crate::engine::bulk::{Ranker, Rows, Shortlist, Step};
use crate::{bits, simd};

/// The words that one vector holds.
const GROUP: usize = 8;

/// Plane `p` has bit `p` of each condition's count.
type Planes = [[u64; GROUP]; 7];

impl Ranker for Rows {
    fn shortlists(&self, steps: &[Step<'_>]) -> Vec<Shortlist> {
        steps.iter().map(|step| dispatch!(simd::level(), simd => shortlist(simd, self, step))).collect()
    }
}

#[inline(always)]
fn shortlist<S: Simd>(simd: S, rows: &Rows, step: &Step<'_>) -> Shortlist {
    let gain = step.weights.map(|weights| Gain::new(step, weights));
    let mut flawless = Best::<{ Shortlist::FLAWLESS }>::default();
    let mut promising = Best::<{ Shortlist::PROMISING }>::default();
    for (group, allowed) in step.allowed.as_chunks::<GROUP>().0.iter().enumerate() {
        if *allowed == [0; GROUP] {
            continue;
        }
        let fails = count(simd, rows, &step.fails, group);
        let flawed = any(&fails);
        if gain.is_none() && (0..GROUP).all(|place| allowed[place] & !flawed[place] == 0) {
            continue;
        }
        let wanted = count(simd, rows, &step.wanted, group);
        let covering = any(&wanted);

        for place in 0..GROUP {
            let word = GROUP * group + place;
            let first = 64 * word as u32;
            let useful = allowed[place] & covering[place];
            let of_wanted = unpack(simd, &wanted, place, useful);
            for bit in bits::ones([useful & !flawed[place]]) {
                let is_always_known = rows.always_known[word] >> bit & 1 == 1;
                flawless.offer(keys::flawless(first + bit as u32, of_wanted[bit].into(), is_always_known));
            }
            if let Some(gain) = gain.filter(|_| useful & flawed[place] != 0) {
                let keys = gains(gain, first, &of_wanted, &unpack(simd, &fails, place, useful));
                if keys.iter().fold(0, |best, &key| key.max(best)) > promising.bar {
                    keys.into_iter().for_each(|key| promising.offer(key));
                    promising.trim();
                }
            }
        }
    }
    Shortlist { flawless: flawless.finish(), promising: promising.finish() }
}

/// At how many of `instants` each condition of a group holds.
#[inline(always)]
fn count<S: Simd>(simd: S, rows: &Rows, instants: &[u32], group: usize) -> Planes {
    #[inline(always)]
    fn add<S: Simd>(sum: &mut u64x8<S>, a: u64x8<S>, b: u64x8<S>) -> u64x8<S> {
        let either = a ^ b;
        let carry = (a & b) | (either & *sum);
        *sum ^= either;
        carry
    }
    let zero = u64x8::splat(simd, 0);
    let mut planes = [zero; 7];
    for four in instants.chunks(4) {
        let mut loaded = [zero; 4];
        for (loaded, &instant) in loaded.iter_mut().zip(four) {
            *loaded = u64x8::from_slice(simd, &rows.row(instant)[GROUP * group..][..GROUP]);
        }
        let twos = add(&mut planes[0], loaded[0], loaded[1]);
        let more_twos = add(&mut planes[0], loaded[2], loaded[3]);
        let mut carry = add(&mut planes[1], twos, more_twos);
        for plane in &mut planes[2..] {
            carry = add(plane, carry, zero);
        }
    }
    let mut words = Planes::default();
    for (words, plane) in words.iter_mut().zip(planes) {
        *words = plane.into();
    }
    words
}

/// The conditions whose count is not 0.
#[inline(always)]
fn any(planes: &Planes) -> [u64; GROUP] {
    std::array::from_fn(|place| planes.iter().fold(0, |any, plane| any | plane[place]))
}

/// The counts of one word's conditions, with 0 for those that are not `chosen`.
#[inline(always)]
fn unpack<S: Simd>(simd: S, planes: &Planes, place: usize, chosen: u64) -> [u8; 64] {
    let mut counts = u8x64::splat(simd, 0);
    for (bit, plane) in planes.iter().enumerate() {
        let has_bit = mask8x64::from_bitmask(simd, plane[place] & chosen);
        counts = has_bit.select(counts | u8x64::splat(simd, 1 << bit), counts);
    }
    counts.into()
}

#[inline(always)]
fn gains(gain: Gain, first: u32, wanted: &[u8; 64], fails: &[u8; 64]) -> [u32; 64] {
    let mut keys = [0; 64];
    for bit in 0..64 {
        keys[bit] = gain.key(first.wrapping_add(bit as u32), wanted[bit].into(), fails[bit].into());
    }
    keys
}

/// The `N` highest of the keys that it is offered.
#[derive(Default)]
struct Best<const N: usize> {
    keys: Vec<u32>,
    /// No lower key can be among them.
    bar: u32,
}

impl<const N: usize> Best<N> {
    #[inline(always)]
    fn offer(&mut self, key: u32) {
        if key > self.bar {
            self.keys.push(key);
            if self.keys.len() >= 3 * N {
                self.trim();
            }
        }
    }

    fn trim(&mut self) {
        if self.keys.len() > N {
            self.bar = *self.keys.select_nth_unstable_by(N - 1, |a, b| b.cmp(a)).1;
            self.keys.truncate(N);
        }
    }

    fn finish(mut self) -> Vec<usize> {
        self.trim();
        self.keys.sort_unstable_by(|a, b| b.cmp(a));
        self.keys.into_iter().map(keys::condition).collect()
    }
}
