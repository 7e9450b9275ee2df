//! Answers worksheets. A set is an array of fixed length, so its loops unroll into a few vector operations.

use fearless_simd::dispatch;

use super::Machine;
use crate::engine::bulk::{LONGEST_STRETCH, Query, Question, Set, SetId, Stretch, Variation, Worksheet};
use crate::trace::{Column, match_values};
use crate::{bits, simd};

type Instants = [u64; bits::words(LONGEST_STRETCH)];

const NONE: Instants = [0; _];

/// One thread's state over one stretch.
pub struct Counter<'a> {
    stretch: Stretch<'a>,
    machine: Machine<'a>,
    everywhere: Instants,
    /// Those of the latest worksheet.
    sets: Vec<Instants>,
    /// For each column, once a worksheet has asked.
    changes: Vec<Option<Box<Instants>>>,
}

impl<'a> Counter<'a> {
    pub fn new(stretch: Stretch<'a>) -> Self {
        let machine = Machine::over(stretch.kinds, stretch.columns, stretch.len);
        let everywhere = padded(&bits::full(stretch.len));
        Self { stretch, machine, everywhere, sets: Vec::new(), changes: vec![None; stretch.columns.len()] }
    }

    pub fn answers(&mut self, worksheet: &Worksheet) -> Vec<u32> {
        self.sets.resize(self.sets.len().max(worksheet.sets.len()), NONE);
        self.evaluate_formulas(worksheet);
        self.make_other_sets(worksheet);

        let mut answers = Vec::with_capacity(worksheet.answer_words);
        dispatch!(simd::level(), _ => for query in &worksheet.queries {
            self.answer(worksheet, query, &mut answers);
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
    fn answer(&self, worksheet: &Worksheet, query: &Query, answers: &mut Vec<u32>) {
        let among = worksheet.operands(&query.among);
        let news = worksheet.operands(&query.news);
        if !query.is_table {
            let mut instants = self.everywhere;
            for set in among {
                combine(&mut instants, &self.sets[set.index()], |a, b| a & b);
            }
            return self.answer_cell(worksheet, query, &instants, news, answers);
        }
        for row in among {
            for column in news.chunks(1) {
                self.answer_cell(worksheet, query, &self.sets[row.index()], column, answers);
            }
        }
    }

    #[inline(always)]
    fn answer_cell(
        &self,
        worksheet: &Worksheet,
        query: &Query,
        instants: &Instants,
        news: &[SetId],
        answers: &mut Vec<u32>,
    ) {
        if let (Question::Variation { most_runs }, &[changes]) = (query.question, news)
            && let Set::Changes(column) = worksheet.sets[changes]
        {
            let column = &self.stretch.columns[column as usize];
            let found = variation(column, instants, &self.sets[changes.index()], most_runs);
            return answers.extend([found.runs, found.first, found.latest]);
        }
        let mut hits = NONE;
        for set in news {
            combine(&mut hits, &self.sets[set.index()], |a, b| a | b);
        }
        if query.question == Question::Occasions {
            let mut carry = false;
            combine(&mut hits, instants, |news, instants| bits::occasions_of_word(instants, news, &mut carry));
        }
        answers.extend([count_both(instants, instants), count_both(instants, &hits)]);
        for mark in worksheet.operands(&query.marks) {
            answers.push(count_both(&hits, &self.sets[mark.index()]));
        }
    }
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

#[inline(always)]
fn combine(own: &mut Instants, other: &Instants, mut op: impl FnMut(u64, u64) -> u64) {
    for word in 0..own.len() {
        own[word] = op(own[word], other[word]);
    }
}

#[inline(always)]
fn count_both(a: &Instants, b: &Instants) -> u32 {
    let mut count = 0u64;
    for word in 0..a.len() {
        count = count.wrapping_add((a[word] & b[word]).count_ones().into());
    }
    count as u32
}

/// Only the first instant, and those after a change, need a look.
#[inline(always)]
fn variation(column: &Column, instants: &Instants, changes: &Instants, most_runs: u32) -> Variation {
    let mut found = Variation::default();
    let mut carry = true;
    let known = column.known();
    for word in 0..bits::words(column.len()) {
        let tested = instants[word] & known.map_or(!0, |known| known[word]);
        let mut occasions = bits::occasions_of_word(tested, changes[word], &mut carry);
        while occasions != 0 {
            let at = 64 * word + occasions.trailing_zeros() as usize;
            occasions &= occasions - 1;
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
