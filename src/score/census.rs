//! The round that counts, before the search, how often simple conditions occur alone and in pairs.
//!
//! A *condition* is a literal of one signal being false, such as `past(valid)` being 1 or `data` changing.

use std::ops::Range;

use index_vec::{IndexVec, define_index_type};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Scorer;
use crate::bits;
use crate::derive::{Segment, Segments};
use crate::engine::bulk::{Answer, Set, SetId, Stretch, Variation, Worksheet, WorksheetBuilder};
use crate::engine::cpu::Machine;
use crate::error::Result;
use crate::round::Merge;
use crate::space::{Class, ClassId, Literal, Space};
use crate::template::Lowered;
use crate::trace::Table;

/// The instants that a sample gets of each pair of conditions. A false clause of three literals fails at
/// those of one of its pairs, as a rule.
const WITNESSES: u8 = 4;
/// A trace of up to this many instants is its own sample, and a longer one gives about as many at most.
pub const MOST_WITNESSES: usize = 4096;
/// A worksheet has this many cells of tables in place of each candidate.
const CELLS_OF_A_CANDIDATE: usize = 64;
/// The words of answers that are held at one time, about.
const WORDS_AT_ONCE: usize = 1 << 21;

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
    /// How each number varies under each condition.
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

/// Some rows of one table, as a worksheet answers them.
struct Part {
    table: Asked,
    rows: Range<usize>,
    answer: Answer,
}

/// A table of the census, by its position among those of its kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Asked {
    Meetings(usize),
    Variations(usize),
}

/// The worksheets of a census.
pub struct Plan<'a> {
    scorer: &'a Scorer<'a>,
    questions: &'a Questions,
    worksheets: Vec<Worksheet>,
    parts: Vec<Vec<Part>>,
}

/// The instants of one trace at which pairs of conditions meet, as they are chosen.
struct Witnesses {
    instants: Vec<u64>,
    /// For each cell of each table of meetings, how many it still wants.
    lacking: Vec<Vec<u8>>,
    /// Those of the current segment.
    chosen: Vec<u64>,
    room: usize,
}

impl<'a> Plan<'a> {
    pub fn new(scorer: &'a Scorer<'a>, questions: &'a Questions) -> Self {
        let mut plan = Self { scorer, questions, worksheets: Vec::new(), parts: Vec::new() };
        let most_cells = CELLS_OF_A_CANDIDATE * scorer.bulk.worksheet_size();
        let meetings = questions.meetings.iter().enumerate();
        let meetings = meetings.map(|(at, [rows, columns])| (Asked::Meetings(at), rows, columns.classes.len()));
        let variations = questions.variations.iter().enumerate();
        let variations = variations.map(|(at, (rows, numbers))| (Asked::Variations(at), rows, numbers.classes.len()));

        let mut builder = WorksheetBuilder::default();
        let mut parts = Vec::new();
        for (table, conditions, width) in meetings.chain(variations) {
            let height = most_cells.div_ceil(width.max(1));
            for start in (0..conditions.classes.len()).step_by(height) {
                let rows = start..conditions.classes.len().min(start + height);
                let sets = plan.sets(&mut builder, conditions.form, &conditions.classes[rows.clone()]);
                parts.push(Part { table, rows, answer: plan.ask(&mut builder, table, &sets) });
                if builder.answer_words() >= most_cells {
                    plan.worksheets.push(std::mem::take(&mut builder).finish());
                    plan.parts.push(std::mem::take(&mut parts));
                }
            }
        }
        plan.worksheets.push(builder.finish());
        plan.parts.push(parts);
        plan
    }

    fn sets(&self, builder: &mut WorksheetBuilder, form: FormId, classes: &[ClassId]) -> Vec<SetId> {
        let form = &self.questions.forms[form];
        let set = |&class: &ClassId| {
            let binding = self.scorer.space.layout.bind(form, &[class], &[]);
            match Literal::level(form) {
                Some(value) => builder.set(Set::Level(binding.columns[0], value)),
                None => builder.failures(&form.program, binding),
            }
        };
        classes.iter().map(set).collect()
    }

    fn ask(&self, builder: &mut WorksheetBuilder, table: Asked, rows: &[SetId]) -> Answer {
        let Scorer { space, policy, .. } = self.scorer;
        match table {
            Asked::Meetings(table) => {
                let [_, conditions] = &self.questions.meetings[table];
                let columns = self.sets(builder, conditions.form, &conditions.classes);
                builder.meetings(rows, &columns)
            }
            Asked::Variations(table) => {
                let (_, Numbers { delay, classes }) = &self.questions.variations[table];
                let columns = classes.iter().map(|&class| space.layout.column(class, *delay)).collect_vec();
                builder.variations(rows, &columns, policy.changes_where_tested())
            }
        }
    }

    /// Also gives instants at which each pair of conditions meets, if it ever does.
    pub fn census(&self, table: &Table) -> Result<(Census, Vec<u64>)> {
        let Scorer { space, bulk, .. } = self.scorer;
        let mut census = Census::empty(space, self.questions);
        let mut witnesses = Witnesses::new(table, &census);
        let varying = space.layout.columns().positions(|(class, _)| space.classes[class].varies());
        let columns = varying.filter(|&column| space.sources[column].is_some()).map(|column| column as u32);
        for segment in Segments::new(table, columns) {
            let segment = segment?;
            let occurrences = evaluate(space, self.questions, table, &segment);
            census.count_alone(&segment, &occurrences);

            let starts_anew = &segment.starts_anew();
            let stretch = Stretch { len: segment.len, kinds: &table.kinds, columns: &segment.columns, starts_anew };
            witnesses.chosen = vec![0; bits::words(segment.len)];
            // The answers of a few worksheets at a time, as all would take several times the census itself.
            let together = (WORDS_AT_ONCE / self.worksheets[0].answer_words.max(1)).max(1);
            for (worksheets, parts) in self.worksheets.chunks(together).zip(self.parts.chunks(together)) {
                for (answers, parts) in bulk.count(stretch, worksheets)?.iter().zip(parts) {
                    for part in parts {
                        self.take(part, part.answer.of(answers), &occurrences, &mut census, &mut witnesses);
                    }
                }
            }
            let chosen = bits::ones(witnesses.chosen.iter().copied());
            witnesses.instants.extend(chosen.map(|offset| segment.start + offset as u64));
        }
        Ok((census, witnesses.finish()))
    }

    fn take(
        &self,
        Part { table, rows, .. }: &Part,
        answers: &[u32],
        occurrences: &Occurrences,
        census: &mut Census,
        witnesses: &mut Witnesses,
    ) {
        match *table {
            Asked::Variations(table) => {
                let width = self.questions.variations[table].1.classes.len();
                let cells = &mut census.variations[table][rows.start * width..rows.end * width];
                for (cell, words) in cells.iter_mut().zip(answers.chunks(Variation::WORDS)) {
                    cell.extend(Variation::of_words(words));
                }
            }
            Asked::Meetings(table) => {
                let [first, second] = &self.questions.meetings[table];
                let width = second.classes.len();
                let instants = |conditions: &Conditions, at: usize| {
                    occurrences[conditions.form][conditions.classes[at]].as_deref().unwrap_or_default()
                };
                for (cell, words) in (rows.start * width..rows.end * width).zip(answers.chunks(2)) {
                    let together = words[1].min(255) as u8;
                    let count = &mut census.meetings[table][cell];
                    *count = count.saturating_add(together);
                    if together > 0 && witnesses.lacking[table][cell] > 0 {
                        let pair = [instants(first, cell / width), instants(second, cell % width)];
                        witnesses.lacking[table][cell] = witnesses.choose(pair, witnesses.lacking[table][cell]);
                    }
                }
            }
        }
    }
}

impl Witnesses {
    fn new(table: &Table, census: &Census) -> Self {
        let is_own_sample = table.instants() <= MOST_WITNESSES as u64;
        let wanted = if is_own_sample { 0 } else { WITNESSES };
        Self {
            instants: if is_own_sample { (0..table.instants()).collect() } else { Vec::new() },
            lacking: census.meetings.iter().map(|cells| vec![wanted; cells.len()]).collect(),
            chosen: Vec::new(),
            room: MOST_WITNESSES,
        }
    }

    /// Adds instants at which both conditions hold, until there are `wanted` or room runs out. Gives how many
    /// are still wanted.
    fn choose(&mut self, [a, b]: [&[u64]; 2], wanted: u8) -> u8 {
        let mut missing = usize::from(wanted).min(self.room);
        let present = bits::ones(itertools::izip!(a, b, &self.chosen).map(|(a, b, chosen)| a & b & chosen));
        missing -= present.take(missing).count();
        if missing == 0 {
            return 0;
        }
        let open = itertools::izip!(a, b, &self.chosen).map(|(a, b, chosen)| a & b & !chosen).collect_vec();
        let count = bits::count(&open) as usize;
        let taken = missing.min(count);
        let spread = bits::nth_ones(&open, (0..taken).map(|turn| turn * count / taken));
        spread.into_iter().for_each(|at| bits::set(&mut self.chosen, at));
        self.room -= taken;
        (missing - taken) as u8
    }

    fn finish(mut self) -> Vec<u64> {
        // Neighbouring instants are alike, and the sieve tries the first few.
        fastrand::Rng::with_seed(0).shuffle(&mut self.instants);
        // A sample has at least one instant.
        if self.instants.is_empty() { vec![0] } else { self.instants }
    }
}

impl Census {
    fn empty(space: &Space, questions: &Questions) -> Self {
        let meetings = |[a, b]: &[Conditions; 2]| vec![0; a.classes.len() * b.classes.len()];
        let variations =
            |(a, b): &(Conditions, Numbers)| vec![Variation::default(); a.classes.len() * b.classes.len()];
        Self {
            changes: vec![0; space.sources.len()],
            occurrences: questions.forms.iter().map(|_| space.classes.iter().map(|_| 0).collect()).collect(),
            meetings: questions.meetings.iter().map(meetings).collect(),
            variations: questions.variations.iter().map(variations).collect(),
        }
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
        let mut machine = Machine::over(&table.kinds, &segment.columns, segment.len);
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
