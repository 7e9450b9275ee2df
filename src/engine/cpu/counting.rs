//! Answers worksheets. A set is at most eight vectors of 512 instants.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, mask64x8, u64x8};

use super::Machine;
use crate::engine::bulk::{LONGEST_STRETCH, Query, Question, Set, SetId, Stretch, Variation, Worksheet};
use crate::trace::{Column, match_values};
use crate::{bits, simd};

type Instants = [u64; bits::words(LONGEST_STRETCH)];

const VECTORS: usize = LONGEST_STRETCH / 512;
const NONE: Instants = [0; _];

/// One thread's state over one stretch.
pub struct Counter<'a> {
    stretch: Stretch<'a>,
    machine: Machine<'a>,
    everywhere: Instants,
    /// Those that the stretch reaches into.
    vectors: usize,
    /// Those of the latest worksheet.
    sets: Vec<Instants>,
    /// For each column, once a worksheet has asked.
    changes: Vec<Option<Box<Instants>>>,
}

impl<'a> Counter<'a> {
    pub fn new(stretch: Stretch<'a>) -> Self {
        let machine = Machine::over(stretch.kinds, stretch.columns, stretch.len);
        let everywhere = padded(&bits::full(stretch.len));
        Self {
            stretch,
            machine,
            everywhere,
            vectors: stretch.len.div_ceil(512),
            sets: Vec::new(),
            changes: vec![None; stretch.columns.len()],
        }
    }

    pub fn answers(&mut self, worksheet: &Worksheet) -> Vec<u32> {
        self.sets.resize(self.sets.len().max(worksheet.sets.len()), NONE);
        self.evaluate_formulas(worksheet);
        self.make_other_sets(worksheet);

        let mut answers = Vec::with_capacity(worksheet.answer_words);
        dispatch!(simd::level(), simd => for query in &worksheet.queries {
            self.answer(simd, worksheet, query, &mut answers);
        });
        answers
    }

    fn evaluate_formulas(&mut self, worksheet: &Worksheet) {
        let mut failures = Vec::new();
        for (batch, sets) in &worksheet.formulas {
            let program = batch.program();
            let mut latest = None;
            for (binding, set) in batch.iter().zip(sets) {
                match latest.replace(binding) {
                    Some(previous) => self.machine.run_after(program, binding, previous),
                    None => self.machine.run(program, binding),
                }
                self.machine.known(binding.columns.iter().copied(), &mut failures);
                self.machine.retain(program.root(), false, &mut failures);
                self.sets[set.index()] = padded(&failures);
            }
        }
    }

    fn make_other_sets(&mut self, worksheet: &Worksheet) {
        let Stretch { columns, starts_anew, .. } = self.stretch;
        for (id, &set) in worksheet.sets.iter_enumerated() {
            self.sets[id.index()] = match set {
                Set::Failures => continue,
                Set::Known(column) => self.known(&columns[column as usize]),
                Set::Level(column, value) => {
                    let column = &columns[column as usize];
                    let mut instants = self.known(column);
                    let keep = if value { bits::retain } else { bits::exclude };
                    keep(&mut instants, column.words());
                    instants
                }
                Set::Changes(column) => {
                    let column = column as usize;
                    let make = || Box::new(starting(padded(&columns[column].changes()), starts_anew[column]));
                    **self.changes[column].get_or_insert_with(make)
                }
                Set::Flips(of, column) => {
                    let mut instants = self.everywhere;
                    let flips = bits::flips(self.sets[of.index()]);
                    instants.iter_mut().zip(flips).for_each(|(word, flips)| *word &= flips);
                    starting(instants, starts_anew[column as usize])
                }
            };
        }
    }

    #[inline(always)]
    fn known(&self, column: &Column) -> Instants {
        column.known().map_or(self.everywhere, padded)
    }

    #[inline(always)]
    fn answer<S: Simd>(&self, simd: S, worksheet: &Worksheet, query: &Query, answers: &mut Vec<u32>) {
        let among = worksheet.operands(&query.among);
        let news = worksheet.operands(&query.news);
        let marks = worksheet.operands(&query.marks);
        let [height, width] = if query.is_table { [among.len(), news.len()] } else { [1, 1] };
        for row in 0..height {
            for column in 0..width {
                let [among, news] =
                    if query.is_table { [&among[row..=row], &news[column..=column]] } else { [among, news] };
                match query.question {
                    Question::Variation { most_runs } => {
                        let Set::Changes(column) = worksheet.sets[news[0]] else { continue };
                        let found = self.variation(
                            simd,
                            among,
                            news,
                            &self.stretch.columns[column as usize],
                            most_runs,
                        );
                        answers.extend([found.runs, found.first, found.latest]);
                    }
                    question => self.count(simd, question, [among, news, marks], answers),
                }
            }
        }
    }

    #[inline(always)]
    fn count<S: Simd>(
        &self,
        simd: S,
        question: Question,
        [among, news, marks]: [&[SetId]; 3],
        answers: &mut Vec<u32>,
    ) {
        let zero = u64x8::splat(simd, 0);
        let mut all_hits = [zero; VECTORS];
        let mut totals = [zero; 2];
        let mut carry = 0;
        for (place, hits) in all_hits.iter_mut().enumerate().take(self.vectors) {
            let instants = self.in_all(simd, among, place);
            let news = self.in_any(simd, news, place);
            *hits = if question == Question::Occasions {
                occasions(simd, instants, news, &mut carry)
            } else {
                instants & news
            };
            totals[0] += instants.count_ones();
            totals[1] += hits.count_ones();
        }
        answers.extend([totals[0].reduce_sum() as u32, totals[1].reduce_sum() as u32]);
        for mark in marks {
            let mut total = zero;
            for (place, &hits) in all_hits.iter().enumerate().take(self.vectors) {
                total += (hits & vector(simd, &self.sets[mark.index()], place)).count_ones();
            }
            answers.push(total.reduce_sum() as u32);
        }
    }

    /// Only the first instant, and those after a change, need a look.
    #[inline(always)]
    fn variation<S: Simd>(
        &self,
        simd: S,
        among: &[SetId],
        changes: &[SetId],
        column: &Column,
        most_runs: u32,
    ) -> Variation {
        let mut found = Variation::default();
        let mut carry = 1;
        for place in 0..self.vectors {
            let mut tested = self.in_all(simd, among, place);
            if let Some(known) = column.known() {
                let mut own = [0; 8];
                own.iter_mut().zip(&known[8 * place..]).for_each(|(own, word)| *own = *word);
                tested &= u64x8::from_slice(simd, &own);
            }
            let occasions = occasions(simd, tested, self.in_any(simd, changes, place), &mut carry);
            if occasions.simd_eq(0).all_true() {
                continue;
            }
            for offset in bits::ones(<[u64; 8]>::from(occasions)) {
                let at = 512 * place + offset;
                let hash = Variation::hash(match_values!(column.values(),
                    Bits(words) => bits::get(words, at).into(),
                    Ints(ints) => i128::from(ints[at]) as u64,
                    Real(reals) => reals[at].to_bits(),
                ));
                found.extend(Variation { runs: 1, first: hash, latest: hash });
                if found.runs >= most_runs {
                    return found;
                }
            }
        }
        found
    }

    #[inline(always)]
    fn in_all<S: Simd>(&self, simd: S, sets: &[SetId], place: usize) -> u64x8<S> {
        let mut instants = vector(simd, &self.everywhere, place);
        for set in sets {
            instants &= vector(simd, &self.sets[set.index()], place);
        }
        instants
    }

    #[inline(always)]
    fn in_any<S: Simd>(&self, simd: S, sets: &[SetId], place: usize) -> u64x8<S> {
        let mut instants = u64x8::splat(simd, 0);
        for set in sets {
            instants |= vector(simd, &self.sets[set.index()], place);
        }
        instants
    }
}

#[inline(always)]
fn vector<S: Simd>(simd: S, instants: &Instants, place: usize) -> u64x8<S> {
    u64x8::from_slice(simd, &instants[8 * place..][..8])
}

/// [`bits::occasions`] of eight words. Each adds on its own, and one more addition passes their carries along.
#[inline(always)]
fn occasions<S: Simd>(simd: S, instants: u64x8<S>, news: u64x8<S>, carry: &mut u64) -> u64x8<S> {
    let gaps = !instants;
    let sums = gaps + (news & gaps);
    let generating = sums.simd_lt(gaps).to_bitmask();
    let propagating = sums.simd_eq(u64::MAX).to_bitmask();
    let carries = ((generating << 1 | *carry) + propagating) ^ propagating;
    *carry = carries >> 8;
    (mask64x8::from_bitmask(simd, carries & 0xff).select(sums + 1, sums) | news) & instants
}

#[inline(always)]
fn padded(words: &[u64]) -> Instants {
    let mut instants = NONE;
    instants[..words.len()].copy_from_slice(words);
    instants
}

/// With or without the first instant.
fn starting(mut instants: Instants, has_first: bool) -> Instants {
    instants[0] = instants[0] & !1 | u64::from(has_first);
    instants
}
