//! Solves for a boolean variable: the formula is evaluated once with it false and once with it
//! true, and the instants where each fails rule out all its signals at once.

use itertools::Itertools;
use smallvec::SmallVec;

use super::index::Index;
use super::walker::Walker;
use crate::bits;
use crate::error::Result;
use crate::template::Lowered;
use crate::trace::Table;
use crate::view::View;

/// Failing instants to try on all signals together, before trying each that is left on all instants.
const PROBES: usize = 24;
/// A sample of more words than this is in the order of the trace.
const LONG: usize = 256;

pub struct Flags {
    variable: usize,
    /// For each assignment of the variable's operands: per signal, the instants where it has that.
    by_signal: Vec<Vec<Vec<u64>>>,
    /// The same, transposed: per instant, a row of words for the signals.
    by_instant: Vec<Vec<u64>>,
    index: Index,
}

/// Buffers that a thread reuses.
#[derive(Default)]
pub struct Scratch {
    known: Vec<u64>,
    failures: [Vec<u64>; 4],
    alive: Vec<u64>,
}

impl Flags {
    /// Whether the variable is read at few enough delays.
    pub fn suits(formula: &Lowered, variable: usize) -> bool {
        formula.operands.iter().filter(|operand| operand.variable == variable).count() <= 2
    }

    pub fn new(
        view: &View<'_>,
        sample: &Table,
        formula: &Lowered,
        variable: usize,
        domain: &[u32],
    ) -> Result<Self> {
        let (block, delays) = (
            &sample.blocks[0],
            formula
                .operands
                .iter()
                .filter(|operand| operand.variable == variable)
                .map(|operand| operand.delay)
                .collect_vec(),
        );
        let mut by_signal = vec![vec![bits::full(block.len); domain.len()]; 1 << delays.len()];
        let row = bits::words(domain.len());
        let mut by_instant = vec![vec![0; row * block.len]; by_signal.len()];
        for (assignment, (by_signal, by_instant)) in by_signal.iter_mut().zip(&mut by_instant).enumerate() {
            for (position, (instants, &signal)) in by_signal.iter_mut().zip(domain).enumerate() {
                for (bit, &delay) in delays.iter().enumerate() {
                    let column = block.chunks[view.column(signal, delay) as usize].load()?;
                    let (words, flip): (&[u64], _) = (
                        bytemuck::cast_slice(column.values().bytes()),
                        if assignment >> bit & 1 == 1 { 0 } else { !0 },
                    );
                    instants.iter_mut().zip(words).for_each(|(instants, word)| *instants &= word ^ flip);
                    bits::retain(instants, column.known().unwrap_or(&[]));
                }
                bits::ones(instants.iter().copied())
                    .for_each(|instant| bits::set(&mut by_instant[row * instant..], position));
            }
        }
        let known = by_signal[0]
            .iter()
            .zip(&by_signal[1])
            .map(|(low, high)| low.iter().zip(high).map(|(a, b)| a | b).collect_vec())
            .collect_vec();
        let mut index = Index::new(block.len, known.iter());
        for (position, known) in known.iter().enumerate() {
            index.insert(position, known, hash(&by_signal[1][position], &index.window));
        }
        Ok(Self { variable, by_signal, by_instant, index })
    }

    /// Sets `out` to the positions in the domain for which the formula holds on the sample whatever
    /// the flag `other` is. That variable must be bound anew afterwards.
    pub fn solve_without(
        &self,
        other: usize,
        walker: &mut Walker<'_>,
        scratch: &mut Scratch,
        out: &mut Vec<usize>,
    ) {
        walker.known(&[self.variable, other], &mut scratch.known);
        walker.assume(other, 0);
        self.solve_where_known(walker, scratch, |_| true, out);
        let when_false = std::mem::take(out);
        walker.assume(other, 1);
        self.solve_where_known(walker, scratch, |position| when_false.contains(&position), out);
    }

    /// Whether the formula held in the last solution whatever the variable was.
    pub fn was_idle(&self, scratch: &Scratch) -> bool {
        scratch.failures[..self.by_signal.len()].iter().all(|failures| bits::first(failures).is_none())
    }

    /// Sets `out` to the wanted positions in the domain for which the formula holds on the sample.
    pub fn solve(
        &self,
        walker: &mut Walker<'_>,
        scratch: &mut Scratch,
        is_wanted: impl Fn(usize) -> bool,
        out: &mut Vec<usize>,
    ) {
        walker.known(&[self.variable], &mut scratch.known);
        self.solve_where_known(walker, scratch, is_wanted, out);
    }

    fn solve_where_known(
        &self,
        walker: &mut Walker<'_>,
        scratch: &mut Scratch,
        is_wanted: impl Fn(usize) -> bool,
        out: &mut Vec<usize>,
    ) {
        let failures = &mut scratch.failures[..self.by_signal.len()];
        for (assignment, failures) in failures.iter_mut().enumerate() {
            failures.clone_from(&scratch.known);
            walker.assume(self.variable, assignment);
            walker.retain_failures(failures);
        }
        let window = &self.index.window;
        match &*failures {
            // The formula leaves the variable no choice: it is true just where being false fails.
            [low, high]
                if itertools::izip!(low, high, window)
                    .all(|(low, high, window)| (low | high) & window == *window) =>
            {
                self.index.propose([hash(low, window)], out);
            }
            _ => {
                let count = self.by_signal[0].len();
                scratch.alive.clear();
                scratch.alive.resize(bits::words(count), !0);
                for (failures, by_instant) in failures.iter().zip(&self.by_instant) {
                    // Neighbouring instants are alike, so a long sample gives one from each word.
                    let stride = if failures.len() > LONG {
                        |word: &u64| word & word.wrapping_neg()
                    } else {
                        |word: &u64| *word
                    };
                    for instant in bits::ones(failures.iter().map(stride)).take(PROBES) {
                        scratch
                            .alive
                            .iter_mut()
                            .zip(&by_instant[bits::words(count) * instant..])
                            .for_each(|(alive, refuted)| *alive &= !refuted);
                    }
                }
                out.clear();
                out.extend(
                    bits::ones(scratch.alive.iter().copied()).take_while(|&position| position < count),
                );
            }
        }
        out.retain(|&position| is_wanted(position));
        let failing: SmallVec<[_; 4]> = failures
            .iter()
            .zip(&self.by_signal)
            .filter(|(failures, _)| bits::first(failures).is_some())
            .collect();
        out.retain(|&position| {
            failing.iter().all(|(failures, by_signal)| {
                failures.chunks(64).zip(by_signal[position].chunks(64)).all(|(a, b)| !bits::meet(a, b))
            })
        });
    }
}

fn hash(words: &[u64], window: &[u64]) -> u64 {
    let mix = |hash: u64, word: u64| (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    words.iter().zip(window).fold(0, |hash, (word, window)| mix(hash, word & window))
}
