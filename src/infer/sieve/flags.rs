//! Solves for a boolean variable: the formula is evaluated once with it false and once with it
//! true, and the instants where each fails rule out all its signals at once.

use itertools::Itertools;
use smallvec::SmallVec;

use super::Sample;
use super::index::Index;
use super::walker::Walker;
use crate::bits;
use crate::space::Slot;
use crate::template::Lowered;

/// Failing instants to try on all signals together, before trying each that is left on all instants.
const PROBES: usize = 24;

pub struct Flags {
    variable: usize,
    /// One for each way to give values to the variable's operands.
    assignments: Vec<Assignment>,
    index: Index,
    known: Vec<u64>,
    /// As set bits, the positions in the domain that no probe has ruled out.
    alive: Vec<u64>,
}

struct Assignment {
    /// For each position in the domain, the instants at which its flag has these values.
    by_signal: Vec<Vec<u64>>,
    /// The same, transposed: for each instant, a row of words for the positions.
    by_instant: Vec<u64>,
    /// The instants at which the formula fails with these values, for the latest binding of the rest.
    failures: Vec<u64>,
}

impl Flags {
    /// Whether the variable is read at few enough delays.
    pub fn suits(formula: &Lowered, variable: usize) -> bool {
        formula.delays(variable).count() <= 2
    }

    pub fn new(sample: &Sample, formula: &Lowered, variable: usize, domain: &[Slot]) -> Self {
        let delays = formula.delays(variable).collect_vec();
        let assignments =
            (0..1 << delays.len()).map(|values| Assignment::new(sample, &delays, values, domain));
        let assignments: Vec<Assignment> = assignments.collect();

        let len = sample.len;
        let [when_false, when_true] = [0, 1].map(|values| &assignments[values].by_signal);
        let known = when_false
            .iter()
            .zip(when_true)
            .map(|(a, b)| bits::union(len, [&a[..], b].into_iter()))
            .collect_vec();
        let mut index = Index::new(len, known.iter());
        for (position, known) in known.iter().enumerate() {
            index.insert(position, known, hash(&when_true[position], &index.window));
        }
        Self { variable, assignments, index, known: Vec::new(), alive: Vec::new() }
    }

    /// Sets `out` to those of the `allowed` positions in the domain, which are set bits, for which the formula holds on the sample.
    pub fn solve(
        &mut self,
        walker: &mut Walker<'_>,
        allowed: &[u64],
        out: &mut Vec<usize>,
    ) {
        walker.known_but_for(Some(self.variable), &mut self.known);
        for (values, assignment) in self.assignments.iter_mut().enumerate() {
            assignment.failures.clone_from(&self.known);
            walker.assume(self.variable, values);
            walker.retain_failures(&mut assignment.failures);
        }

        let window = &self.index.window;
        let leaves_no_choice = |a: &[u64], b: &[u64]| {
            itertools::izip!(a, b, window).all(|(a, b, window)| window & !(a | b) == 0)
        };
        match &self.assignments[..] {
            // The variable must be true just where being false fails.
            [low, high] if leaves_no_choice(&low.failures, &high.failures) => {
                self.index.propose([hash(&low.failures, window)], out);
                out.retain(|&position| bits::get(allowed, position));
            }
            _ => self.probe(allowed, out),
        }

        let failing: SmallVec<[&Assignment; 4]> =
            self.assignments.iter().filter(|it| bits::first(&it.failures).is_some()).collect();
        let is_refuted =
            |position: usize| failing.iter().any(|it| bits::meet(&it.failures, &it.by_signal[position]));
        out.retain(|&position| !is_refuted(position));
    }

    fn probe(&mut self, allowed: &[u64], out: &mut Vec<usize>) {
        self.alive.clear();
        self.alive.extend_from_slice(allowed);
        for Assignment { by_instant, failures, .. } in &self.assignments {
            for instant in bits::ones(failures.iter().copied()).take(PROBES) {
                let refuted = &by_instant[allowed.len() * instant..];
                self.alive.iter_mut().zip(refuted).for_each(|(alive, refuted)| *alive &= !refuted);
            }
        }
        out.clear();
        out.extend(bits::ones(self.alive.iter().copied()));
    }
}

impl Assignment {
    /// Bit `i` of `values` is the flag's value at `delays[i]`.
    fn new(sample: &Sample, delays: &[usize], values: usize, domain: &[Slot]) -> Self {
        let mut by_signal = vec![bits::full(sample.len); domain.len()];
        for (instants, &slot) in by_signal.iter_mut().zip(domain) {
            for (bit, &delay) in delays.iter().enumerate() {
                let column = sample.column(slot, delay);
                let flip = if values >> bit & 1 == 1 { 0 } else { !0 };
                instants.iter_mut().zip(column.words()).for_each(|(instants, word)| *instants &= word ^ flip);
                bits::retain(instants, column.known().unwrap_or(&[]));
            }
        }
        let by_instant = bits::transposed(&by_signal, bits::words(domain.len()));
        Self { by_signal, by_instant, failures: Vec::new() }
    }
}

fn hash(words: &[u64], window: &[u64]) -> u64 {
    let mix = |hash: u64, word: u64| (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    words.iter().zip(window).fold(0, |hash, (word, window)| mix(hash, word & window))
}
