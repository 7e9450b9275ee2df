//! The round that counts each candidate's evidence, a segment of a trace at a time.
//!
//! Rates are taken within a segment, so a long quiet trace does not thin out what happens in a short one.
//! All counts are of bits: a literal is evaluated once, however many candidates share it.

use std::sync::{Arc, Mutex, PoisonError};

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::Scorer;
use super::counts::{Counts, Measure, Variation};
use super::measures::{LiteralMeasures, Measures};
use super::predicate::{self, Predicate};
use crate::binding::Binding;
use crate::derive::{Segment, Segments};
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::progress::Progress;
use crate::round::{Tables, round};
use crate::space::{Candidate, ClassId};
use crate::template::Program;
use crate::trace::{Column, ColumnId, Table};
use crate::value::Kind;
use crate::{bits, parallel};

/// Candidates in one task.
const SHARE: usize = 512;

/// The columns that some candidates read, and those that they also need shuffled.
struct Needs {
    read: Vec<ColumnId>,
    is_shuffled: Vec<bool>,
    /// The program of `u == v`.
    equality: Arc<Program>,
}

/// A segment, and what is made of it once for all candidates.
struct Prepared {
    segment: Segment,
    /// For each flag, the literal that is false where it is 0, and the one that is false where it is 1.
    flags: Vec<Option<[Predicate; 2]>>,
    /// For each column, its own values at other instants.
    shuffled: Vec<Arc<Column>>,
}

/// What is worked out of a literal that is more than a flag.
#[derive(Default)]
struct Evaluated {
    predicate: Predicate,
    /// Where any operand changes.
    changes: Vec<u64>,
    /// For each measure that counts occasions, the instants that count.
    counted: Vec<Vec<u64>>,
}

impl Scorer<'_> {
    /// The counts of each candidate, which must hold. It sorts them, so that neighbours share their literals.
    pub fn weigh(
        &self,
        tables: &dyn Tables,
        candidates: &mut [Candidate],
        progress: &Progress,
    ) -> Result<Vec<Counts>> {
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        candidates.par_sort_by_cached_key(|candidate| {
            let literals = self.measures[candidate.dictionary].literals.iter().rev();
            let variables = literals.flat_map(|measures| measures.literal.formula.variables());
            (
                candidate.dictionary,
                variables.map(|variable| candidate.variables[variable]).collect::<SmallVec<[ClassId; 4]>>(),
            )
        });
        let needs = self.needs(candidates)?;
        progress.begin("weighing", Some(self.space.instants));
        Ok(round(tables, &*candidates, |table| self.weigh_trace(table, candidates, &needs, progress))?
            .unwrap_or_default())
    }

    /// What each of a candidate's figures counts, in order.
    pub(super) fn measures_of(&self, candidate: &Candidate) -> impl Iterator<Item = Measure> {
        let Measures { literals } = &self.measures[candidate.dictionary];
        literals.iter().flat_map(|own| {
            let numbers = [
                (Measure::Chance, usize::from(literals.len() > 1)),
                (Measure::Occasions, usize::from(own.needs_occasions)),
                (Measure::Shuffled, own.shuffled.len()),
                (Measure::Differing, own.differing.len()),
                (Measure::Arrivals, own.arrival.as_ref().map_or(0, |_| candidate.constants.len())),
            ];
            numbers.into_iter().flat_map(|(measure, count)| std::iter::repeat_n(measure, count))
        })
    }

    fn needs(&self, candidates: &[Candidate]) -> Result<Needs> {
        let layout = &self.space.layout;
        let mut is_read = vec![false; self.space.sources.len()];
        let mut is_shuffled = is_read.clone();
        for candidate in candidates {
            let formula = &self.space.dictionary(candidate).typed.formula;
            layout.operands(formula, &candidate.variables).for_each(|column| is_read[column as usize] = true);
            let literals =
                self.measures[candidate.dictionary].literals.iter().filter(|own| !own.shuffled.is_empty());
            let shuffled =
                literals.flat_map(|own| layout.operands(&own.literal.formula, &candidate.variables));
            shuffled.for_each(|column| is_shuffled[column as usize] = true);
        }
        let read = is_read.iter().positions(|&is_read| is_read).map(|column| column as ColumnId).collect();
        Ok(Needs { read, is_shuffled, equality: Program::parse("nVar0 == nVar1", &[])? })
    }

    fn weigh_trace(
        &self,
        table: &Table,
        candidates: &[Candidate],
        needs: &Needs,
        progress: &Progress,
    ) -> Result<Vec<Counts>> {
        // The shuffled columns follow the table's own.
        let kinds = table.kinds.repeat(2);
        let mut counts = vec![Counts::default(); candidates.len()];
        let shares = candidates.chunks(SHARE).zip(counts.chunks_mut(SHARE).map(Mutex::new)).collect_vec();
        for segment in Segments::new(table, needs.read.iter().copied()) {
            let prepared = Prepared::new(segment?, &table.kinds, needs);
            let worker = || Worker::new(self, needs, &kinds, &prepared);
            parallel::in_order(shares.len(), worker, |worker, share| {
                let (candidates, counts) = &shares[share];
                let mut counts = counts.lock().unwrap_or_else(PoisonError::into_inner);
                candidates
                    .iter()
                    .zip(counts.iter_mut())
                    .for_each(|(candidate, counts)| worker.count(candidate, counts));
                Ok(())
            })?;
            progress.advance(prepared.segment.len as u64);
        }
        drop(shares);
        Ok(counts)
    }
}

impl Prepared {
    fn new(segment: Segment, kinds: &[Kind], needs: &Needs) -> Self {
        let prepare = |(column, values): (usize, &Arc<Column>)| {
            let is_flag = kinds[column] == Kind::Boolean && values.len() > 0;
            let flag = is_flag
                .then(|| [false, true].map(|value| Predicate::of_flag(&segment, column as ColumnId, value)));
            (flag, if needs.is_shuffled[column] { shuffle(values) } else { values.clone() })
        };
        let (flags, shuffled) = segment.columns.par_iter().enumerate().with_min_len(32).map(prepare).unzip();
        Self { segment, flags, shuffled }
    }
}

/// Gives each instant the value of a known instant drawn at random. That keeps the signal's values and how
/// common each is, and breaks its ties to all others.
fn shuffle(column: &Arc<Column>) -> Arc<Column> {
    if column.summary().known == 0 || column.summary().constant().is_some() {
        return column.clone();
    }
    let mut rng = Rng::with_seed(0);
    let known = column.known().map(|known| bits::ones(known.iter().copied()).collect_vec());
    let mut draw = || {
        let rank = rng.u32(..column.summary().known as u32) as usize;
        known.as_ref().map_or(rank, |known| known[rank])
    };
    Arc::new(column.pick_known(&(0..column.len()).map(|_| draw()).collect_vec()))
}

/// One thread's state over one segment.
struct Worker<'a> {
    scorer: &'a Scorer<'a>,
    needs: &'a Needs,
    prepared: &'a Prepared,
    machine: Machine<'a>,
    /// By the position of a literal: the latest candidate that it was evaluated for, and the result.
    latest: Vec<(Option<&'a Candidate>, Evaluated)>,
    known: Vec<u64>,
    tested: Vec<u64>,
    news: Vec<u64>,
    occasions: Vec<u64>,
}

impl<'a> Worker<'a> {
    fn new(scorer: &'a Scorer<'a>, needs: &'a Needs, kinds: &'a [Kind], prepared: &'a Prepared) -> Self {
        let columns = prepared.segment.columns.iter().chain(&prepared.shuffled).cloned();
        Self {
            scorer,
            needs,
            prepared,
            machine: predicate::machine(kinds, &prepared.segment, columns),
            latest: Vec::new(),
            known: Vec::new(),
            tested: Vec::new(),
            news: Vec::new(),
            occasions: Vec::new(),
        }
    }

    /// Adds what the segment says of a candidate, in the order of [`Scorer::measures_of`].
    fn count(&mut self, candidate: &'a Candidate, counts: &mut Counts) {
        let Scorer { space, policy, measures } = self.scorer;
        let literals = &measures[candidate.dictionary].literals;
        let segment = &self.prepared.segment;
        let formula = &space.dictionary(candidate).typed.formula;
        predicate::known(segment, space.layout.operands(formula, &candidate.variables), &mut self.known);
        if !self.evaluate_all(candidate) {
            return;
        }

        let Self { prepared, latest, known, tested, news, occasions, .. } = self;
        let predicate = |position: usize| predicate_of(self.scorer, prepared, latest, candidate, position);
        let mut place = 0..;
        let mut variation = 0..;
        for (position, own) in literals.iter().enumerate() {
            let mut add = |amount: f64| counts.add(place.next().unwrap_or_default(), amount);
            tested.clone_from(known);
            news.clear();
            news.resize(known.len(), 0);
            for other in (0..literals.len()).filter(|&other| other != position).map(predicate) {
                bits::retain(tested, &other.false_at);
                bits::include(news, &other.news);
            }
            let instants = bits::count(tested);
            if literals.len() > 1 {
                add(predicate(position).expected_failures(instants, bits::count_both(tested, news)));
            }
            if own.needs_occasions {
                bits::occasions(tested, &predicate(position).news, occasions);
                add(bits::count(occasions) as f64);
            }
            let evaluated = &latest[position].1;
            if own.literal.false_when.is_none() && !evaluated.counted.is_empty() {
                bits::occasions(tested, &evaluated.changes, occasions);
                evaluated.counted.iter().for_each(|counted| add(bits::count_both(occasions, counted) as f64));
            }
            if own.literal.is_relation() {
                for (column, at) in
                    space.layout.operands(&own.literal.formula, &candidate.variables).zip(&mut variation)
                {
                    counts.variations.resize(counts.variations.len().max(at + 1), Variation::default());
                    let values = &segment.columns[column as usize];
                    counts.variations[at].observe(
                        values,
                        bits::ones(occasions.iter().copied()),
                        policy.changes_where_tested(),
                    );
                }
            }
            counts.tight += instants;
        }
    }

    /// Brings the candidate's literals up to date. False if it has a relation that the segment never tests,
    /// which is then not worth evaluating.
    fn evaluate_all(&mut self, candidate: &'a Candidate) -> bool {
        let literals = &self.scorer.measures[candidate.dictionary].literals;
        self.latest.resize_with(self.latest.len().max(literals.len()), Default::default);
        self.tested.clone_from(&self.known);
        for (position, own) in literals.iter().enumerate() {
            let is_last = position + 1 == literals.len();
            if is_last && own.literal.is_relation() && bits::first(&self.tested).is_none() {
                return false;
            }
            let is_same = |earlier: &Candidate| {
                earlier.dictionary == candidate.dictionary
                    && own
                        .literal
                        .formula
                        .variables()
                        .all(|variable| earlier.variables[variable] == candidate.variables[variable])
                    && (!own.literal.has_constants() || earlier.constants == candidate.constants)
            };
            if own.literal.false_when.is_none() && !self.latest[position].0.is_some_and(is_same) {
                self.latest[position] = (Some(candidate), self.evaluate(own, candidate));
            }
            let predicate = predicate_of(self.scorer, self.prepared, &self.latest, candidate, position);
            bits::retain(&mut self.tested, &predicate.false_at);
        }
        true
    }

    fn evaluate(&mut self, own: &LiteralMeasures, candidate: &Candidate) -> Evaluated {
        let layout = &self.scorer.space.layout;
        let segment = &self.prepared.segment;
        let program = &own.literal.formula.program;
        let binding = layout.bind(&own.literal.formula, &candidate.variables, &candidate.constants);
        let predicate = Predicate::evaluate(&mut self.machine, segment, program, &binding);

        let mut counted = Vec::new();
        let mut add = |program: &Program, binding: Binding<'_>, wanted: bool| {
            let mut instants = Vec::new();
            self.machine.instants_where(program, binding, wanted, &mut instants);
            counted.push(instants);
        };
        for operands in &own.shuffled {
            let mut shuffled = binding.clone();
            operands
                .iter()
                .for_each(|&operand| shuffled.columns[operand] += segment.columns.len() as ColumnId);
            add(program, shuffled.borrowed(), false);
        }
        for pair in &own.differing {
            let columns = pair.map(|operand| binding.columns[operand]);
            add(&self.needs.equality, Binding { columns: &columns, parameters: &[] }, false);
        }
        if let Some(arrival) = &own.arrival {
            for constant in candidate.constants.chunks(1) {
                add(&arrival.program, layout.bind(arrival, &candidate.variables, constant).borrowed(), true);
            }
        }
        Evaluated { predicate, changes: predicate::changes(segment, &binding.columns), counted }
    }
}

/// The truth of a candidate's literal, once it has been evaluated.
fn predicate_of<'p>(
    scorer: &Scorer<'_>,
    prepared: &'p Prepared,
    latest: &'p [(Option<&Candidate>, Evaluated)],
    candidate: &Candidate,
    position: usize,
) -> &'p Predicate {
    let literal = &scorer.measures[candidate.dictionary].literals[position].literal;
    let of_flag = |value: bool| {
        let column = scorer.space.layout.operands(&literal.formula, &candidate.variables).next()?;
        Some(&prepared.flags[column as usize].as_ref()?[usize::from(value)])
    };
    literal.false_when.and_then(of_flag).unwrap_or(&latest[position].1.predicate)
}
