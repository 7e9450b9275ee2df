//! Narrows `u` in `g -> u == f(v, w)` before any formula is evaluated for it.
//!
//! A few instants at which a guard is on are enough to rule out nearly every `u`. Each instant has
//! a byte of hash for every signal, so one vector comparison tries 64 of them.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};
use itertools::Itertools;

use super::equation::Sides;
use super::walker::Walker;
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::template::Lowered;
use crate::trace::Table;
use crate::view::View;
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

/// Up to 64 signals of the domain that give the other side the same width to read.
struct Rack {
    positions: Range<usize>,
    /// By instant: each signal's hash, and the signals that are unknown.
    rows: Vec<([u8; 64], u64)>,
    /// By position of the flag: the signals that are wanted under it.
    wanted: Vec<u64>,
}

pub struct Probes<'a> {
    equation: &'a GuardedEquation,
    domain: &'a [u32],
    /// Each flag, and the instants at which it turns the guard on.
    flags: Vec<(u32, Vec<usize>)>,
    racks: Vec<Rack>,
}

fn hash(value: i64) -> u8 {
    ((value as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8
}

impl<'a> Probes<'a> {
    /// `may_pair` says whether a flag and a signal for `u` are worth trying together.
    pub fn new(
        view: &'a View<'a>,
        sample: &'a Table,
        equation: &'a GuardedEquation,
        domains: &'a [Vec<u32>],
        may_pair: impl Fn(u32, u32) -> bool,
    ) -> Result<Self> {
        let GuardedEquation { guard, body, flag, sides } = equation;
        let (block, mut machine, mut on) = (&sample.blocks[0], Machine::new(sample), Vec::new());
        let mut flags = Vec::new();
        for &signal in &domains[*flag] {
            let bound = view.bind(guard, &vec![signal; flag + 1], &[]);
            machine.load(block, bound.columns.iter().copied())?;
            machine.successes(&guard.program, bound.candidate(), &mut on);
            flags.push((signal, bits::ones(on.iter().copied()).collect()));
        }
        let (domain, mut walker) = (&domains[sides.variable][..], Walker::new(view, sample, body, domains)?);
        let (mut racks, mut start, mut known) = (Vec::new(), 0, Vec::new());
        let alike = domain.chunk_by(|&a, &b| !sides.reads_width || view.width(a) == view.width(b));
        for signals in alike.flat_map(|alike| alike.chunks(64)) {
            let mut rows = vec![([0; 64], 0); block.len];
            for (slot, &signal) in signals.iter().enumerate() {
                let values = sides.own(&mut walker, signal);
                rows.iter_mut().zip(values).for_each(|((hashes, _), &value)| hashes[slot] = hash(value));
                walker.machine.known(walker.columns_of(&[sides.variable]), &mut known);
                let unknown = rows.iter_mut().enumerate().filter(|(instant, _)| !bits::get(&known, *instant));
                unknown.for_each(|(_, (_, unknown))| *unknown |= 1 << slot);
            }
            let wanted = |&flag: &u32| bits::collect(signals.iter().map(|&signal| may_pair(flag, signal)))[0];
            let wanted = domains[*flag].iter().map(wanted).collect_vec();
            racks.push(Rack { positions: start..start + signals.len(), rows, wanted });
            start += signals.len();
        }
        Ok(Self { equation, domain, flags, racks })
    }

    /// The signals for `u` that may satisfy the equation under one of the `wanted` flags, or any flag.
    /// `walker` is the body's, with the other variables bound.
    pub fn propose(&self, walker: &mut Walker<'_>, wanted: Option<&[u64]>) -> Vec<u32> {
        let (sides, mut known, mut proposed) = (&self.equation.sides, Vec::new(), Vec::new());
        walker.known(&[sides.variable], &mut known);
        let is_wanted = |(flag, _): &(u32, _)| wanted.is_none_or(|wanted| bits::get(wanted, *flag as usize));
        let open = self.flags.iter().positions(is_wanted).collect_vec();
        for Rack { positions, rows, wanted } in self.racks.iter().filter(|_| !open.is_empty()) {
            let (values, mut passed) = (sides.other(walker, self.domain[positions.start]), 0);
            dispatch!(simd::level(), simd => for &flag in &open {
                let mut alive = wanted[flag] & !passed;
                for &instant in self.flags[flag].1.iter().filter(|&&at| bits::get(&known, at)).take(PROBES) {
                    if alive == 0 {
                        break;
                    }
                    let (hashes, unknown) = &rows[instant];
                    alive &= unknown | u8x64::from_slice(simd, hashes).simd_eq(hash(values[instant])).to_bitmask();
                }
                passed |= alive;
            });
            proposed.extend(bits::ones([passed]).map(|slot| self.domain[positions.start + slot]));
        }
        proposed
    }
}
