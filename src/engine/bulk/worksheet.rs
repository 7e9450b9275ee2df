//! Sets of instants, and what is to be counted of them.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use index_vec::{IndexVec, define_index_type};
use serde::{Deserialize, Serialize};

use crate::binding::{Batch, OwnedBinding};
use crate::template::Program;
use crate::trace::{Column, ColumnId};
use crate::value::Kind;

/// Instants in a stretch, at most. All the columns of one fit a processor's cache.
pub const LONGEST_STRETCH: usize = 4096;

/// The columns that worksheets read, over some instants that follow each other.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    pub len: usize,
    pub kinds: &'a [Kind],
    /// One that no worksheet reads may be empty.
    pub columns: &'a [Arc<Column>],
    /// For each column, whether it starts with another value than it had just before the stretch.
    pub starts_anew: &'a [bool],
}

define_index_type! {
    pub struct SetId = u32;
}

/// Some of a stretch's instants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Set {
    Known(ColumnId),
    /// Where a flag is known to have this value.
    Level(ColumnId, bool),
    /// Where a column's stored value differs from the one before.
    Changes(ColumnId),
    /// Where a set of levels or failures begins or ends. At the first instant, the column's change counts.
    Flips(SetId, ColumnId),
    /// Where one of the worksheet's formulas has its inputs known, and is false.
    Failures,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// How many instants there are, and how many of them bring news.
    Fresh,
    /// How many instants there are, and how many of them have had news since the one before. Then, how many of
    /// those *occasions* each mark has.
    Occasions,
    /// How a column varies over the instants at which it is known, until it has so many runs. The news is its changes.
    Variation { most_runs: u32 },
}

/// The ranges are of [`Worksheet::operands`].
#[derive(Clone, Debug)]
pub struct Query {
    pub question: Question,
    /// It is about the instants that all of these have.
    pub among: Range<u32>,
    /// An instant brings news if any of these has it.
    pub news: Range<u32>,
    pub marks: Range<u32>,
    /// Whether it is asked of each single set of `among` with each of `news`, by rows.
    pub is_table: bool,
}

/// Where the words of an answer start, among those of its worksheet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Answer(u32);

#[derive(Default)]
pub struct Worksheet {
    pub sets: IndexVec<SetId, Set>,
    /// With the set of each binding's failures.
    pub formulas: Vec<(Batch, Vec<SetId>)>,
    pub operands: Vec<SetId>,
    /// Their answers follow each other.
    pub queries: Vec<Query>,
    pub answer_words: usize,
}

/// Makes each set once, however often it is named.
#[derive(Default)]
pub struct WorksheetBuilder {
    worksheet: Worksheet,
    sets: HashMap<Set, SetId>,
    /// By the position of a batch.
    failures: HashMap<(usize, OwnedBinding), SetId>,
}

/// The runs of equal values that a signal has, over some of its instants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variation {
    /// Counting may stop once they are enough, and `latest` is then stale.
    pub runs: u32,
    /// Hashes of values.
    pub first: u32,
    pub latest: u32,
}

impl Variation {
    pub const WORDS: usize = 3;

    /// Of a value's 64 bits. Two unsigned values of 32 bits never share one.
    #[inline(always)]
    pub fn hash(bits: u64) -> u32 {
        bits as u32 ^ ((bits >> 32) as u32).wrapping_mul(0x9e37_79b9)
    }

    pub fn of_words(words: &[u32]) -> Self {
        Self { runs: words[0], first: words[1], latest: words[2] }
    }

    pub fn changes(self) -> u32 {
        self.runs.saturating_sub(1)
    }

    /// Takes in what came after. A signal that has one value in each trace, and another in the next, changes too.
    #[inline(always)]
    pub fn extend(&mut self, later: Self) {
        if self.runs == 0 {
            *self = later;
        } else if later.runs > 0 {
            self.runs = self.runs.saturating_add(later.runs - u32::from(self.latest == later.first));
            self.latest = later.latest;
        }
    }
}

impl Query {
    /// How many times it is asked.
    pub fn cells(&self) -> usize {
        if self.is_table { self.among.len() * self.news.len() } else { 1 }
    }

    pub fn words_of_a_cell(&self) -> usize {
        match self.question {
            Question::Variation { .. } => Variation::WORDS,
            _ => 2 + self.marks.len(),
        }
    }
}

impl Answer {
    /// Its words, and those of all later answers.
    pub fn of(self, answers: &[u32]) -> &[u32] {
        &answers[self.0 as usize..]
    }
}

impl Worksheet {
    pub fn operands(&self, range: &Range<u32>) -> &[SetId] {
        &self.operands[range.start as usize..range.end as usize]
    }

    /// The columns that it reads, some more than once.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        let of_sets = self.sets.iter().filter_map(|set| match *set {
            Set::Known(column) | Set::Level(column, _) | Set::Changes(column) | Set::Flips(_, column) => {
                Some(column)
            }
            Set::Failures => None,
        });
        let bindings = self.formulas.iter().flat_map(|(batch, _)| batch.iter());
        of_sets.chain(bindings.flat_map(|binding| binding.columns.iter().copied()))
    }
}

impl WorksheetBuilder {
    pub fn set(&mut self, set: Set) -> SetId {
        *self.sets.entry(set).or_insert_with(|| self.worksheet.sets.push(set))
    }

    pub fn failures(&mut self, program: &Arc<Program>, binding: OwnedBinding) -> SetId {
        let Worksheet { sets, formulas, .. } = &mut self.worksheet;
        let batch = formulas.iter().rposition(|(batch, _)| Arc::ptr_eq(batch.program(), program));
        let batch = batch.unwrap_or_else(|| {
            formulas.push((Batch::new(program.clone()), Vec::new()));
            formulas.len() - 1
        });
        *self.failures.entry((batch, binding)).or_insert_with_key(|(_, binding)| {
            let (batch, own_sets) = &mut formulas[batch];
            let set = sets.push(Set::Failures);
            batch.push(binding.borrowed());
            own_sets.push(set);
            set
        })
    }

    pub fn fresh(&mut self, among: &[SetId], news: &[SetId]) -> Answer {
        self.ask(Question::Fresh, [among, news, &[]], false)
    }

    pub fn occasions(&mut self, among: &[SetId], news: &[SetId], marks: &[SetId]) -> Answer {
        self.ask(Question::Occasions, [among, news, marks], false)
    }

    /// It is counted no further than `enough` changes.
    pub fn variation(&mut self, among: &[SetId], column: ColumnId, enough: u32) -> Answer {
        let changes = self.set(Set::Changes(column));
        self.ask(Question::Variation { most_runs: enough + 1 }, [among, &[changes], &[]], false)
    }

    /// [`WorksheetBuilder::fresh`] for each row with each column.
    pub fn meetings(&mut self, rows: &[SetId], columns: &[SetId]) -> Answer {
        self.ask(Question::Fresh, [rows, columns, &[]], true)
    }

    /// [`WorksheetBuilder::variation`] for each row with each column.
    pub fn variations(&mut self, rows: &[SetId], columns: &[ColumnId], enough: u32) -> Answer {
        let changes: Vec<SetId> = columns.iter().map(|&column| self.set(Set::Changes(column))).collect();
        self.ask(Question::Variation { most_runs: enough + 1 }, [rows, &changes, &[]], true)
    }

    fn ask(&mut self, question: Question, lists: [&[SetId]; 3], is_table: bool) -> Answer {
        let Worksheet { operands, queries, answer_words, .. } = &mut self.worksheet;
        let [among, news, marks] = lists.map(|list| {
            let start = operands.len() as u32;
            operands.extend_from_slice(list);
            start..operands.len() as u32
        });
        let query = Query { question, among, news, marks, is_table };
        let answer = Answer(*answer_words as u32);
        *answer_words += query.cells() * query.words_of_a_cell();
        queries.push(query);
        answer
    }

    pub fn answer_words(&self) -> usize {
        self.worksheet.answer_words
    }

    pub fn finish(self) -> Worksheet {
        self.worksheet
    }
}
