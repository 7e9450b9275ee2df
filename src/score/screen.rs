//! The round that drops the survivors of the sieve that could have no evidence, before any is scanned.
//!
//! Of the formulas such as `g -> u == v + w` that fire often enough, most still hold for want of a test: one of
//! their signals is at rest while the guard is on, or two are equal there.
//! The counts that tell so need no formula to be evaluated, so templates of one *shape* share them, as the ten
//! guarded operations of the `hardware` pack do. Each count bounds one of [`Scorer::judge`] from above.

use foldhash::HashMap;
use index_vec::IndexVec;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Scorer;
use super::measures::Measures;
use super::weigh::Sets;
use super::workbook::{Workbook, shuffled};
use crate::engine::bulk::{Answer, Set, Variation, Worksheet, WorksheetBuilder};
use crate::error::Result;
use crate::parallel::retain_in_parallel;
use crate::round::{Merge, Tables, round};
use crate::space::{Candidate, ClassId, DictionaryId};
use crate::template::{Operand, position_or_push};
use crate::trace::{ColumnId, Table};
use crate::value::Kind;

/// What is counted for the dictionaries whose formulas are some flags and one other literal, the *body*.
#[derive(PartialEq, Eq)]
struct Shape {
    /// Each with the value that turns the formula on.
    flags: Vec<(Operand, bool)>,
    /// The body's. The lists below are of positions here.
    operands: Vec<(Operand, Kind)>,
    needs_occasions: bool,
    /// Whether each operand must change.
    is_relation: bool,
    /// A true body can fail for a shuffled value only where that is not the operand's own.
    shuffled: Vec<usize>,
    differing: Vec<[usize; 2]>,
}

/// A shape, bound to classes. The body's come first, so that neighbours in order share their sets.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Case {
    body: SmallVec<[ClassId; 4]>,
    shape: usize,
    flags: SmallVec<[ClassId; 2]>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Bounds {
    /// As a worksheet answers: the instants, the occasions, and those of each mark.
    counts: SmallVec<[u32; 8]>,
    variations: SmallVec<[Variation; 3]>,
}

impl Merge for Bounds {
    fn merge(&mut self, other: Self) {
        self.add(&other.counts, other.variations.into_iter());
    }
}

impl Bounds {
    fn add(&mut self, counts: &[u32], variations: impl ExactSizeIterator<Item = Variation>) {
        self.counts.resize(counts.len(), 0);
        self.counts.iter_mut().zip(counts).for_each(|(own, &more)| *own = own.saturating_add(more));
        self.variations.resize(variations.len(), Variation::default());
        self.variations.iter_mut().zip(variations).for_each(|(own, later)| own.extend(later));
    }
}

impl Shape {
    fn of(measures: &Measures) -> Option<Self> {
        let (body, guards) = measures.literals.split_last()?;
        let flags = guards.iter().map(|own| Some((own.literal.formula.operands[0], own.literal.false_when?)));
        let flags: Vec<_> = flags.collect::<Option<_>>()?;
        let formula = &body.literal.formula;
        let is_worth_it = body.literal.false_when.is_none() && (body.is_relation || !flags.is_empty());
        is_worth_it.then(|| Self {
            flags,
            operands: formula.operands.iter().copied().zip(formula.program.inputs.iter().copied()).collect(),
            needs_occasions: body.needs_occasions,
            is_relation: body.is_relation,
            shuffled: body.shuffled.iter().filter_map(|operands| operands.iter().copied().exactly_one().ok()).collect(),
            differing: body.differing.clone(),
        })
    }

    fn counts(&self) -> usize {
        2 + self.shuffled.len() + self.differing.len()
    }

    fn variations(&self) -> usize {
        if self.is_relation { self.operands.len() } else { 0 }
    }
}

impl Scorer<'_> {
    /// Drops the candidates that are tested too little to have evidence, whether they hold or not.
    pub fn retain_testable(&self, tables: &dyn Tables, candidates: &mut Vec<Candidate>) -> Result<()> {
        self.retain_firing(tables, candidates)?;

        let mut shapes = Vec::new();
        let shape_of: IndexVec<DictionaryId, Option<usize>> =
            self.measures.iter().map(|measures| Some(position_or_push(&mut shapes, Shape::of(measures)?))).collect();
        let case = |candidate: &Candidate| {
            let shape = shape_of[candidate.dictionary]?;
            let Shape { flags, operands, .. } = &shapes[shape];
            let class = |operand: &Operand| candidate.variables[operand.variable];
            let body = operands.iter().map(|(operand, _)| class(operand)).collect();
            Some(Case { body, shape, flags: flags.iter().map(|(operand, _)| class(operand)).collect() })
        };
        let mut cases: Vec<Case> = candidates.par_iter().filter_map(case).collect();
        cases.par_sort_unstable();
        cases.dedup();
        if cases.is_empty() {
            return Ok(());
        }

        let bounds = self.bounds(tables, &shapes, &cases)?;
        let is_enough: HashMap<&Case, bool> =
            cases.iter().zip(&bounds).map(|(case, bounds)| (case, self.is_enough(&shapes[case.shape], bounds))).collect();
        let is_kept = |candidate: &Candidate| case(candidate).is_none_or(|case| is_enough.get(&case) == Some(&true));
        retain_in_parallel(candidates, is_kept);
        Ok(())
    }

    fn is_enough(&self, shape: &Shape, Bounds { counts, variations }: &Bounds) -> bool {
        let policy = self.policy;
        // Chance cannot be expected to break a formula more often than it is tested.
        let mut against_chance = counts[..1].iter().chain(&counts[2..]);
        against_chance.all(|&count| f64::from(count) >= policy.evidence())
            && (!shape.needs_occasions || f64::from(counts[1]) >= policy.occasions())
            && variations.iter().all(|variation| variation.changes() >= policy.changes_where_tested())
    }

    fn bounds(&self, tables: &dyn Tables, shapes: &[Shape], cases: &[Case]) -> Result<Vec<Bounds>> {
        // A case needs few sets of its own, so a worksheet has room for more than it has for candidates.
        let size = 4 * self.bulk.worksheet_size();
        let (worksheets, places): (Vec<_>, Vec<_>) =
            cases.par_chunks(size).map(|share| self.worksheet(shapes, share)).unzip();
        let workbook = Workbook::new(self.space, worksheets);

        let of_trace = |table: &Table| {
            let mut bounds = vec![Bounds::default(); cases.len()];
            workbook.answer(self.bulk, table, |_, answers| {
                let shares = (cases.par_chunks(size), bounds.par_chunks_mut(size), &places, answers);
                shares.into_par_iter().for_each(|(cases, bounds, places, answers)| {
                    for (case, bounds, place) in itertools::izip!(cases, bounds, places) {
                        let shape = &shapes[case.shape];
                        let (counts, rest) = place.of(answers).split_at(shape.counts());
                        let variations = rest.chunks(Variation::WORDS).take(shape.variations());
                        bounds.add(counts, variations.map(Variation::of_words));
                    }
                });
            })?;
            Ok(bounds)
        };
        Ok(round(tables, cases, of_trace)?.unwrap_or_default())
    }

    /// With where the answers of each case start: its counts, and then its variations.
    fn worksheet(&self, shapes: &[Shape], cases: &[Case]) -> (Worksheet, Vec<Answer>) {
        let space = self.space;
        let mut builder = WorksheetBuilder::default();
        let mut places = Vec::new();
        for alike in cases.chunk_by(|a, b| a.shape == b.shape && a.body == b.body) {
            let shape = &shapes[alike[0].shape];
            let operands = shape.operands.iter().zip(&alike[0].body);
            let body = operands.map(|((operand, _), &class)| space.layout.column(class, operand.delay)).collect_vec();
            let changes: Sets = body.iter().map(|&column| builder.set(Set::Changes(column))).collect();
            let displaced = shape.shuffled.iter().map(|&at| (at, [body[at], shuffled(space, body[at])]));
            let differing = shape.differing.iter().map(|pair| (pair[0], pair.map(|at| body[at])));
            let mark = |(at, pair): (usize, [ColumnId; 2])| self.differences(&mut builder, shape.operands[at].1, pair);
            let marks: Sets = displaced.chain(differing).map(mark).collect();
            let masks = space.masks.representatives(body.iter().copied());
            let known: Sets = masks.into_iter().map(|column| builder.set(Set::Known(column))).collect();

            for case in alike {
                let mut tested = known.clone();
                for (&(operand, value), &class) in shape.flags.iter().zip(&case.flags) {
                    tested.push(builder.set(Set::Level(space.layout.column(class, operand.delay), value)));
                }
                places.push(builder.occasions(&tested, &changes, &marks));
                for &column in &body[..shape.variations()] {
                    builder.variation(&tested, column, self.policy.changes_where_tested());
                }
            }
        }
        (builder.finish(), places)
    }
}
