//! The round that counts each candidate's evidence, a segment of a trace at a time.
//!
//! Rates are taken within a segment, so a long quiet trace does not thin out what happens in a short one.
//! All counts are of sets of instants, which an engine takes from worksheets. A literal is evaluated once,
//! however many candidates of a worksheet share it.

use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::Scorer;
use super::counts::{Counts, Measure, Rates};
use super::measures::{LiteralMeasures, Measures};
use super::workbook::{Workbook, shuffled};
use crate::binding::OwnedBinding;
use crate::engine::bulk::{Answer, Set, SetId, Variation, Worksheet, WorksheetBuilder};
use crate::error::Result;
use crate::progress::Progress;
use crate::round::{Tables, round};
use crate::space::{Candidate, ClassId};
use crate::trace::Table;

pub(super) type Sets = SmallVec<[SetId; 8]>;

/// The sets of one literal under one binding.
struct LiteralSets {
    /// Where its operands are known and it is false.
    false_at: SetId,
    /// The instants that bring something new. For a test of one value, those at which its truth changes, so
    /// that `state == 3` counts just as a flag for that state would. Otherwise, those at which any operand does.
    news: Sets,
    /// Where any operand changes.
    changes: Sets,
    /// For each measure that counts some of its occasions, the instants that count.
    marks: Sets,
    /// Of the instants at which it is known, and of those at which it is false.
    known: Answer,
    failures: Answer,
}

/// Where the counts of one literal of one candidate are found. Those that it has no use for are left out.
#[derive(Clone, Copy, Default)]
struct LiteralAnswers {
    known: Answer,
    failures: Answer,
    /// Of the instants at which it is tested, with the news of the other literals.
    tested: Answer,
    occasions: Answer,
    marks: Answer,
    /// Those of its operands follow each other.
    variations: Answer,
}

/// Writes the worksheet of some candidates.
struct Planner<'a> {
    scorer: &'a Scorer<'a>,
    builder: WorksheetBuilder,
    literals: HashMap<(*const LiteralMeasures, OwnedBinding), Rc<LiteralSets>>,
    /// For each literal of each candidate.
    answers: Vec<LiteralAnswers>,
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
        let size = self.bulk.worksheet_size();
        let (worksheets, places): (Vec<_>, Vec<_>) =
            candidates.par_chunks(size).map(|share| Planner::plan(self, share)).unzip();
        let workbook = Workbook::new(self.space, worksheets);

        let of_trace = |table: &Table| {
            let mut counts = vec![Counts::default(); candidates.len()];
            workbook.answer(self.bulk, table, |instants, answers| {
                let shares = (candidates.par_chunks(size), counts.par_chunks_mut(size), &places, answers);
                shares.into_par_iter().for_each(|(candidates, counts, places, answers)| {
                    self.add_share(candidates, places, answers, counts);
                });
                progress.advance(instants as u64);
            })?;
            Ok(counts)
        };
        progress.begin("weighing", Some(self.space.instants));
        Ok(round(tables, &*candidates, of_trace)?.unwrap_or_default())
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
                (Measure::Arrivals, own.arrivals(candidate)),
            ];
            numbers.into_iter().flat_map(|(measure, count)| std::iter::repeat_n(measure, count))
        })
    }

    fn add_share(
        &self,
        candidates: &[Candidate],
        mut places: &[LiteralAnswers],
        answers: &[u32],
        counts: &mut [Counts],
    ) {
        for (candidate, counts) in candidates.iter().zip(counts) {
            let own;
            (own, places) = places.split_at(self.measures[candidate.dictionary].literals.len());
            self.add(candidate, own, answers, counts);
        }
    }

    /// Adds what one segment says of a candidate, in the order of [`Scorer::measures_of`].
    fn add(&self, candidate: &Candidate, places: &[LiteralAnswers], answers: &[u32], counts: &mut Counts) {
        let literals = &self.measures[candidate.dictionary].literals;
        // A segment that never tests the relation says nothing of its guard either.
        let last = literals.len() - 1;
        if literals[last].is_relation && places[last].tested.of(answers)[0] == 0 {
            return;
        }
        let mut figure = 0..;
        let mut variation = 0..;
        for (own, place) in literals.iter().zip(places) {
            let mut add = |amount: f64| counts.add(figure.next().unwrap_or_default(), amount);
            let tested = place.tested.of(answers);
            if literals.len() > 1 {
                let failures = place.failures.of(answers);
                let rates = Rates::new(place.known.of(answers)[0].into(), failures[0].into(), failures[1].into());
                add(rates.expected_failures(tested[0].into(), tested[1].into()));
            }
            if own.needs_occasions {
                add(place.occasions.of(answers)[1].into());
            }
            for mark in 0..own.shuffled.len() + own.differing.len() + own.arrivals(candidate) {
                add(place.marks.of(answers)[2 + mark].into());
            }
            let operands = if own.is_relation { own.literal.formula.operands.len() } else { 0 };
            let variations = place.variations.of(answers).chunks(Variation::WORDS).take(operands);
            for (words, at) in variations.zip(&mut variation) {
                counts.variations.resize(counts.variations.len().max(at + 1), Variation::default());
                counts.variations[at].extend(Variation::of_words(words));
            }
            counts.tight += u64::from(tested[0]);
        }
    }
}

impl<'a> Planner<'a> {
    fn plan(scorer: &'a Scorer<'a>, candidates: &[Candidate]) -> (Worksheet, Vec<LiteralAnswers>) {
        let builder = WorksheetBuilder::default();
        let mut planner = Self { scorer, builder, literals: HashMap::default(), answers: Vec::new() };
        candidates.iter().for_each(|candidate| planner.add(candidate));
        (planner.builder.finish(), planner.answers)
    }

    fn add(&mut self, candidate: &Candidate) {
        let Scorer { space, policy, measures, .. } = self.scorer;
        let literals = &measures[candidate.dictionary].literals;
        let sets: SmallVec<[_; 4]> = literals.iter().map(|own| self.literal(own, candidate)).collect();
        let builder = &mut self.builder;
        let columns = space.layout.operands(&space.dictionary(candidate).typed.formula, &candidate.variables);
        let masks = space.masks.representatives(columns);
        let known: Sets = masks.into_iter().map(|column| builder.set(Set::Known(column))).collect();

        for (position, (own, own_sets)) in literals.iter().zip(&sets).enumerate() {
            let others = || sets[..position].iter().chain(&sets[position + 1..]);
            let tested: Sets = others().map(|other| other.false_at).chain(known.iter().copied()).collect();
            let news: Sets = others().flat_map(|other| other.news.iter().copied()).collect();
            let mut answers = LiteralAnswers {
                known: own_sets.known,
                failures: own_sets.failures,
                tested: builder.fresh(&tested, &news),
                ..LiteralAnswers::default()
            };
            let has_marks = !own_sets.marks.is_empty();
            if has_marks {
                answers.marks = builder.occasions(&tested, &own_sets.changes, &own_sets.marks);
            }
            if has_marks && own_sets.news == own_sets.changes {
                answers.occasions = answers.marks;
            } else if own.needs_occasions {
                answers.occasions = builder.occasions(&tested, &own_sets.news, &[]);
            }
            let operands = space.layout.operands(&own.literal.formula, &candidate.variables);
            for (place, column) in operands.enumerate().filter(|_| own.is_relation) {
                let answer = builder.variation(&tested, column, policy.changes_where_tested());
                if place == 0 {
                    answers.variations = answer;
                }
            }
            self.answers.push(answers);
        }
    }

    fn literal(&mut self, own: &LiteralMeasures, candidate: &Candidate) -> Rc<LiteralSets> {
        let layout = &self.scorer.space.layout;
        let binding = layout.bind(&own.literal.formula, &candidate.variables, &candidate.constants);
        let make = |(_, binding): &(_, OwnedBinding)| {
            Rc::new(LiteralSets::new(self.scorer, &mut self.builder, own, candidate, binding))
        };
        self.literals.entry((own, binding)).or_insert_with_key(make).clone()
    }
}

impl LiteralSets {
    fn new(
        scorer: &Scorer<'_>,
        builder: &mut WorksheetBuilder,
        own: &LiteralMeasures,
        candidate: &Candidate,
        binding: &OwnedBinding,
    ) -> Self {
        let space = scorer.space;
        let program = &own.literal.formula.program;
        let columns = &binding.columns;
        let false_at = match own.literal.false_when {
            Some(value) => builder.set(Set::Level(columns[0], value)),
            None => builder.failures(program, binding.clone()),
        };
        let changes: Sets = columns.iter().map(|&column| builder.set(Set::Changes(column))).collect();
        let news = match columns[..] {
            [column] => Sets::from_slice(&[builder.set(Set::Flips(false_at, column))]),
            _ => changes.clone(),
        };

        let mut marks = Sets::new();
        for operands in &own.shuffled {
            let mut other = binding.clone();
            operands.iter().for_each(|&operand| other.columns[operand] = shuffled(space, columns[operand]));
            marks.push(builder.failures(program, other));
        }
        for pair in &own.differing {
            marks.push(scorer.differences(builder, program.inputs[pair[0]], pair.map(|operand| columns[operand])));
        }
        if let Some(elsewhere) = &own.elsewhere {
            for constant in candidate.constants.chunks(1) {
                let binding = space.layout.bind(elsewhere, &candidate.variables, constant);
                marks.push(builder.failures(&elsewhere.program, binding));
            }
        }

        let masks = space.masks.representatives(columns.iter().copied());
        let known = masks.into_iter().map(|column| builder.set(Set::Known(column))).collect_vec();
        let known = builder.fresh(&known, &[]);
        let failures = builder.fresh(&[false_at], &news);
        Self { false_at, news, changes, marks, known, failures }
    }
}
