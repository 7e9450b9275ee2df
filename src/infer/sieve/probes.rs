//! Narrows `u` in `g -> u == f(v, w)` before any formula is evaluated for it.
//!
//! A few instants at which a guard is on are enough to rule out nearly every `u`. Each instant has
//! a byte of hash for every signal, so one vector comparison tries 64 of them.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};
use index_vec::IndexVec;
use itertools::Itertools;

use super::Sample;
use super::equation::Sides;
use super::walker::Walker;
use crate::space::{SieveTask, Slot};
use crate::template::Lowered;
use crate::{bits, simd};

/// Instants to try for one guard, at most.
const PROBES: usize = 12;

/// An equation under a guard that reads one flag and nothing else.
pub struct GuardedEquation {
    pub guard: Lowered,
    pub body: Lowered,
    pub flag: usize,
    pub sides: Sides,
}

/// Up to 64 choices for `u`, a lane each, that give the other side the same width to read.
struct Lanes<'a> {
    slots: &'a [Slot],
    /// By instant: the hash in each lane, and the lanes that are unknown.
    rows: Vec<([u8; 64], u64)>,
    /// By flag: the lanes that the filters allow with it.
    allowed_with: IndexVec<Slot, u64>,
}

pub struct Probes<'a> {
    sides: &'a Sides,
    /// For the equation alone.
    walker: Walker<'a>,
    /// By flag: the instants at which it turns the guard on.
    firings: IndexVec<Slot, Vec<u64>>,
    groups: Vec<Lanes<'a>>,
    known: Vec<u64>,
}

fn hash(value: i64) -> u8 {
    ((value as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8
}

impl<'a> Probes<'a> {
    pub fn new(sample: &'a Sample, equation: &'a GuardedEquation, task: &'a SieveTask) -> Self {
        let GuardedEquation { guard, body, flag, sides } = equation;
        let mut machine = sample.machine();
        let mut firings: IndexVec<Slot, Vec<u64>> = task.region.classes.iter().map(|_| Vec::new()).collect();
        for &slot in &task.domains[*flag] {
            let binding = sample.layout.bind(guard, &vec![slot; flag + 1], &[]);
            machine.successes(&guard.program, binding.borrowed(), &mut firings[slot]);
        }

        let mut walker = Walker::new(sample, body, &task.domains);
        let alike = task.domains[sides.variable]
            .chunk_by(|&a, &b| sides.width(&walker, a) == sides.width(&walker, b));
        let mut groups = Vec::new();
        let mut known = Vec::new();
        for slots in alike.flat_map(|alike| alike.chunks(64)).collect_vec() {
            let mut rows = vec![([0; 64], 0); sample.len];
            let mut allowed_with: IndexVec<Slot, u64> = firings.iter().map(|_| 0).collect();
            for (lane, &slot) in slots.iter().enumerate() {
                rows.iter_mut()
                    .zip(sides.own(&mut walker, slot))
                    .for_each(|((hashes, _), &value)| hashes[lane] = hash(value));
                walker.known_of(sides.variable, &mut known);
                for (instant, (_, unknown)) in rows.iter_mut().enumerate() {
                    *unknown |= u64::from(!bits::get(&known, instant)) << lane;
                }
                let mut flags = task.choices(*flag);
                task.partners(*flag, sides.variable, slot)
                    .for_each(|partners| bits::retain(&mut flags, partners));
                bits::ones(flags).for_each(|flag| allowed_with[flag] |= 1 << lane);
            }
            groups.push(Lanes { slots, rows, allowed_with });
        }
        Self { sides, walker, firings, groups, known }
    }

    /// Those of the `choices` for `u` that may satisfy the equation under one of `flags`. Both are set bits.
    /// `bound` holds what the `outer` variables are bound to.
    pub fn propose(&mut self, bound: &[Slot], outer: &[usize], choices: &[u64], flags: &[u64]) -> Vec<Slot> {
        let Self { sides, walker, firings, groups, known } = self;
        for &variable in outer {
            if walker.slots[variable] != bound[variable] {
                walker.bind(variable, bound[variable]);
            }
        }
        walker.known_but_for(Some(sides.variable), known);

        let mut proposed = Vec::new();
        for Lanes { slots, rows, allowed_with } in &*groups {
            let open = slots
                .iter()
                .rev()
                .fold(0, |open, slot| open << 1 | u64::from(bits::get(choices, slot.index())));
            if open == 0 {
                continue;
            }
            let values = sides.other(walker, slots[0]);
            let mut passed = 0;
            dispatch!(simd::level(), simd => for flag in bits::ones(flags.iter().copied()) {
                let mut alive = open & allowed_with[flag] & !passed;
                let tested = firings[flag].iter().zip(&*known).map(|(firings, known)| firings & known);
                let mut probes = bits::ones(tested).take(PROBES);
                while alive != 0 && let Some(instant) = probes.next() {
                    let (hashes, unknown) = &rows[instant];
                    alive &= unknown | u8x64::from_slice(simd, hashes).simd_eq(hash(values[instant])).to_bitmask();
                }
                passed |= alive;
            });
            proposed.extend(bits::ones([passed]).map(|lane| slots[lane]));
        }
        proposed
    }
}
