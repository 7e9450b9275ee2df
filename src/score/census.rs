//! The round that counts, before the search, how often simple conditions occur alone and in pairs.
//!
//! A *condition* is a literal of one signal being false, such as `past(valid)` being 1 or `data` changing.

use index_vec::{IndexVec, define_index_type};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::counts::Variation;
use super::predicate;
use crate::bits;
use crate::derive::{Segment, Segments};
use crate::error::Result;
use crate::round::Merge;
use crate::space::{Class, ClassId, Space};
use crate::template::Lowered;
use crate::trace::Table;

/// The instants that a sample gets of each pair of conditions. A false clause of three literals fails at
/// those of one of its pairs, as a rule.
const WITNESSES: u8 = 4;
/// A trace of up to this many instants is its own sample, and a longer one gives about as many at most.
pub const MOST_WITNESSES: usize = 4096;

define_index_type! {
    /// A position among the literals that conditions are made of.
    pub struct FormId = u32;
}

/// One kind of condition, for each of some classes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Conditions {
    pub form: FormId,
    /// Rising.
    pub classes: Vec<ClassId>,
}

/// Some numbers at one delay.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Numbers {
    pub delay: usize,
    /// Rising.
    pub classes: Vec<ClassId>,
}

/// What is to be counted.
#[derive(Default, Hash)]
pub struct Questions {
    /// Literals of variable 0.
    pub forms: IndexVec<FormId, Lowered>,
    /// How often each condition of the first set occurs with each of the second.
    pub meetings: Vec<[Conditions; 2]>,
    /// Whether each number has more than one value under each condition.
    pub variations: Vec<(Conditions, Numbers)>,
}

/// The answers, each table by rows.
#[derive(Serialize, Deserialize)]
pub struct Census {
    /// For each column. The start of a trace counts as one.
    pub changes: Vec<u64>,
    /// For each form and class, the instants at which the condition holds.
    pub occurrences: IndexVec<FormId, IndexVec<ClassId, u64>>,
    /// They stop at 255, which is past any bar.
    pub meetings: Vec<Vec<u8>>,
    pub variations: Vec<Vec<Variation>>,
}

/// Over one segment: for each form and class, the instants at which the condition holds, if there are any.
type Occurrences = IndexVec<FormId, IndexVec<ClassId, Option<Vec<u64>>>>;

impl Census {
    /// Also gives instants at which each pair of conditions meets, if it ever does.
    pub fn of_trace(space: &Space, questions: &Questions, table: &Table) -> Result<(Self, Vec<u64>)> {
        let mut census = Self {
            changes: vec![0; table.kinds.len()],
            occurrences: questions.forms.iter().map(|_| space.classes.iter().map(|_| 0).collect()).collect(),
            meetings: questions
                .meetings
                .iter()
                .map(|[a, b]| vec![0; a.classes.len() * b.classes.len()])
                .collect(),
            variations: questions
                .variations
                .iter()
                .map(|(a, b)| vec![Variation::default(); a.classes.len() * b.classes.len()])
                .collect(),
        };
        let is_own_sample = table.instants() <= MOST_WITNESSES as u64;
        let mut lacking = census
            .meetings
            .iter()
            .map(|counts| vec![if is_own_sample { 0 } else { WITNESSES }; counts.len()])
            .collect_vec();
        let mut witnesses = if is_own_sample { (0..table.instants()).collect() } else { Vec::new() };

        let varying = space.layout.columns().positions(|(class, _)| space.classes[class].varies());
        let columns = varying.filter(|&column| space.sources[column].is_some()).map(|column| column as u32);
        for segment in Segments::new(table, columns) {
            let segment = segment?;
            let occurrences = evaluate(space, questions, table, &segment);
            census.count_alone(&segment, &occurrences);
            census.observe_numbers(space, questions, &segment, &occurrences);

            let mut chosen = vec![0; bits::words(segment.len)];
            let mut room = MOST_WITNESSES.saturating_sub(witnesses.len());
            for ((question, counts), lacking) in
                questions.meetings.iter().zip(&mut census.meetings).zip(&mut lacking)
            {
                for (cell, a, b) in cells(question, &occurrences) {
                    if counts[cell] == u8::MAX && lacking[cell] == 0 {
                        continue;
                    }
                    let together = bits::count_both(a, b);
                    counts[cell] = counts[cell].saturating_add(together.min(255) as u8);
                    if together > 0 && lacking[cell] > 0 {
                        lacking[cell] = choose_witnesses([a, b], lacking[cell], &mut chosen, &mut room);
                    }
                }
            }
            witnesses.extend(bits::ones(chosen).map(|offset| segment.start + offset as u64));
        }
        // Neighbouring instants are alike, and the sieve tries the first few.
        fastrand::Rng::with_seed(0).shuffle(&mut witnesses);
        // A sample has at least one instant.
        witnesses.extend(witnesses.is_empty().then_some(0));
        Ok((census, witnesses))
    }

    fn count_alone(&mut self, segment: &Segment, occurrences: &Occurrences) {
        self.changes
            .iter_mut()
            .zip(&segment.changes)
            .for_each(|(count, changes)| *count += bits::count(changes));
        for (count, instants) in self.occurrences.iter_mut().flatten().zip(occurrences.iter().flatten()) {
            *count += instants.as_deref().map_or(0, bits::count);
        }
    }

    fn observe_numbers(
        &mut self,
        space: &Space,
        questions: &Questions,
        segment: &Segment,
        occurrences: &Occurrences,
    ) {
        for ((conditions, numbers), table) in questions.variations.iter().zip(&mut self.variations) {
            let rows =
                table.par_chunks_mut(numbers.classes.len().max(1)).zip(&conditions.classes).with_min_len(32);
            rows.for_each(|(row, &class)| {
                let Some(instants) = &occurrences[conditions.form][class] else { return };
                for (variation, &number) in row.iter_mut().zip(&numbers.classes) {
                    let column = space.layout.column(number, numbers.delay) as usize;
                    let values = &segment.columns[column];
                    // An instant that follows another, and repeats it, has nothing to add.
                    let news = |(at, instants): (usize, &u64)| {
                        let tested = instants & values.known().map_or(!0, |known| known[at]);
                        tested & (segment.changes[column][at] | !(tested << 1))
                    };
                    variation.observe(values, bits::ones(instants.iter().enumerate().map(news)), 1);
                }
            });
        }
    }
}

impl Merge for Census {
    fn merge(&mut self, other: Self) {
        let own = self.changes.iter_mut().chain(self.occurrences.iter_mut().flatten());
        own.zip(other.changes.iter().chain(other.occurrences.iter().flatten()))
            .for_each(|(own, other)| *own += other);
        for (own, other) in self.meetings.iter_mut().zip(&other.meetings) {
            own.iter_mut().zip(other).for_each(|(own, &other)| *own = own.saturating_add(other));
        }
        self.variations.merge(other.variations);
    }
}

fn evaluate(space: &Space, questions: &Questions, table: &Table, segment: &Segment) -> Occurrences {
    let of_form = |form: &Lowered| {
        let mut machine = predicate::machine(&table.kinds, segment, segment.columns.iter().cloned());
        let of_class = |(id, class): (ClassId, &Class)| {
            let suits = class.varies() && class.kind == form.program.inputs[0];
            let binding = suits.then(|| space.layout.bind(form, &[id], &[]))?;
            binding.columns.iter().all(|&column| space.sources[column as usize].is_some()).then_some(())?;
            let mut instants = Vec::new();
            machine.failures(&form.program, binding.borrowed(), &mut instants);
            bits::first(&instants).map(|_| instants)
        };
        space.classes.iter().map(of_class).collect()
    };
    questions.forms.raw.par_iter().map(of_form).collect::<Vec<_>>().into()
}

/// Each pair of conditions that both occur, with its position in their table.
fn cells<'a>(
    [rows, columns]: &'a [Conditions; 2],
    occurrences: &'a Occurrences,
) -> impl Iterator<Item = (usize, &'a [u64], &'a [u64])> {
    let occurring = |conditions: &'a Conditions| {
        let instants = conditions.classes.iter().map(|&class| occurrences[conditions.form][class].as_deref());
        instants.enumerate().filter_map(|(at, instants)| Some((at, instants?)))
    };
    let pairs = occurring(rows).cartesian_product(occurring(columns));
    pairs.map(|((row, a), (column, b))| (row * columns.classes.len() + column, a, b))
}

/// Adds instants at which both conditions hold, until `chosen` has `wanted` or `room` runs out. Gives how
/// many are still wanted.
fn choose_witnesses([a, b]: [&[u64]; 2], wanted: u8, chosen: &mut [u64], room: &mut usize) -> u8 {
    let present =
        itertools::izip!(a, b, &*chosen).map(|(a, b, chosen)| (a & b & chosen).count_ones()).sum::<u32>();
    let wanted = usize::from(wanted).saturating_sub(present as usize).min(*room);
    if wanted == 0 {
        return 0;
    }
    let open = itertools::izip!(a, b, &*chosen).map(|(a, b, chosen)| a & b & !chosen).collect_vec();
    let count = bits::count(&open) as usize;
    let taken = wanted.min(count);
    let spread = (0..taken).map(|turn| turn * count / taken).map(|rank| rank..rank + 1);
    bits::select(&open, spread).into_iter().for_each(|at| bits::set(chosen, at));
    *room -= taken;
    (wanted - taken) as u8
}
