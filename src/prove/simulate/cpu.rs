//! Runs a tape on 512 tests at once, in vectors.

use fearless_simd::{dispatch, prelude::*, u32x16};
use rayon::prelude::*;

use super::{Batch, Hit, Program};
use crate::netlist::Deadline;
use crate::netlist::tape::{Draw, Gate, Operand, ROW_WORDS, cycle_key, mix, random_word};
use crate::simd;

/// The threads of a kernel that one group stands for. Each has 32 tests.
pub const THREADS: usize = 16;

/// A word for each thread.
pub type Words = [u32; THREADS];

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Slot(Words);

pub struct Group<'p> {
    program: &'p Program,
    seed: u32,
    first_thread: u32,
    slots: Vec<Slot>,
}

impl<'p> Group<'p> {
    pub fn new(program: &'p Program, seed: u32, first_thread: u32) -> Self {
        let mut group =
            Self { program, seed, first_thread, slots: vec![Slot([0; THREADS]); program.tape.slots] };
        group.draw(&program.tape.initial, u32::MAX);
        group
    }

    /// Works out a cycle. They are counted from 0, and all but the first follow the one before.
    pub fn step(&mut self, cycle: u32) {
        let tape = &self.program.tape;
        for &(latch, next) in tape.moves.iter().filter(|_| cycle > 0) {
            self.slots[latch as usize] = Slot(self.words(next));
        }
        self.draw(&tape.inputs, cycle);
        let slots = &mut self.slots[..];
        dispatch!(simd::level(), simd => {
            for &Gate { output, condition, high, low } in &tape.gates {
                let condition = u32x16::from_slice(simd, &slots[condition as usize].0);
                let high = u32x16::from_slice(simd, &slots[high.slot()].0) ^ high.mask();
                let low = u32x16::from_slice(simd, &slots[low.slot()].0) ^ low.mask();
                slots[output as usize] = Slot((low ^ (condition & (high ^ low))).into());
            }
        });
    }

    /// One of the tape's outputs in the cycle that was worked out last.
    pub fn output(&self, position: usize) -> Words {
        self.words(self.program.tape.outputs[position])
    }

    #[inline(always)]
    fn words(&self, operand: Operand) -> Words {
        let mut words = self.slots[operand.slot()].0;
        words.iter_mut().for_each(|word| *word ^= operand.mask());
        words
    }

    fn draw(&mut self, draws: &[(u32, Draw)], cycle: u32) {
        let keys: Words =
            std::array::from_fn(|at| cycle_key(self.seed, self.first_thread + at as u32, cycle));
        let first_row = mix(self.seed ^ cycle).wrapping_add(self.first_thread) as usize;
        let rows = &self.program.rows;
        let slots = &mut self.slots[..];
        dispatch!(simd::level(), _ => {
            for &(slot, draw) in draws {
                let words = &mut slots[slot as usize].0;
                match draw {
                    Draw::Constant(value) => *words = [u32::from(value).wrapping_neg(); THREADS],
                    Draw::Random => (0..THREADS).for_each(|at| words[at] = random_word(keys[at], slot)),
                    Draw::Row(bit) => {
                        (0..THREADS).for_each(|at| words[at] = rows[bit * ROW_WORDS + (first_row + at) % ROW_WORDS]);
                    }
                }
            }
        });
    }
}

/// The first hit of each check. At the deadline it gives those so far.
pub fn run(program: &Program, batch: Batch, deadline: &Deadline) -> Vec<Option<Hit>> {
    let of_group = |first_thread: u32| {
        let mut group = Group::new(program, batch.seed, first_thread);
        let mut hits = vec![None; program.checks];
        let mut waiting: Vec<usize> = (0..program.checks).collect();
        for cycle in (0..batch.cycles).take_while(|_| !deadline.has_passed()) {
            group.step(cycle);
            waiting.retain(|&check| {
                let words = group.output(check);
                if words.iter().fold(0, |any, word| any | word) == 0 {
                    return true;
                }
                let hit = |(&word, thread): (&u32, u32)| Hit { cycle, thread, bit: word.trailing_zeros() };
                hits[check] = words.iter().zip(first_thread..).find(|(word, _)| **word != 0).map(hit);
                false
            });
        }
        hits
    };
    let groups = (0..batch.threads).into_par_iter().step_by(THREADS).map(of_group);
    groups.reduce(|| vec![None; program.checks], Hit::earliest)
}
