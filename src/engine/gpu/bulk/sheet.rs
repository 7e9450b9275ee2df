//! A worksheet as the words that its kernels read. `sets.wgsl`, `failures.wgsl` and `queries.wgsl` describe them.

use crate::binding::Batch;
use crate::engine::bulk::{Question, Set, SetId, Stretch, Worksheet};
use crate::engine::cpu::Machine;
use crate::wgsl::{BulkKernels, Formula};

const KNOWN: u32 = 0;
const LEVEL: u32 = 1;
const CHANGES: u32 = 2;
const FLIPS: u32 = 3;
const GIVEN: u32 = 4;
const FAILURES: u32 = 5;

const FRESH: u32 = 0;
const OCCASIONS: u32 = 1;
const VARIATION: u32 = 2;
const IS_TABLE: u32 = 4;

pub struct PackedWorksheet {
    len: u32,
    /// Of one set.
    pub words: usize,
    pub recipes: Vec<[u32; 4]>,
    pub given: Vec<u32>,
    pub queries: Vec<[u32; 8]>,
    pub operands: Vec<u32>,
    pub cells: usize,
}

impl PackedWorksheet {
    /// It leaves all formulas to kernels.
    pub fn new(stretch: Stretch<'_>, worksheet: &Worksheet) -> Self {
        let has_first = |column: u32| u32::from(stretch.starts_anew[column as usize]);
        let recipe = |set: &Set| match *set {
            Set::Known(column) => [KNOWN, column, 0, 0],
            Set::Level(column, value) => [LEVEL, column, value.into(), 0],
            Set::Changes(column) => [CHANGES, column, 0, has_first(column)],
            Set::Flips(of, column) => [FLIPS, column, of.raw(), has_first(column)],
            Set::Failures => [FAILURES, 0, 0, 0],
        };
        let mut queries = Vec::with_capacity(worksheet.queries.len());
        let mut cells = 0;
        let mut answer = 0;
        for query in worksheet.queries.iter().filter(|query| query.cells() > 0) {
            let (question, most_runs) = match query.question {
                Question::Fresh => (FRESH, 0),
                Question::Occasions => (OCCASIONS, 0),
                Question::Variation { most_runs } => (VARIATION, most_runs),
            };
            let question = question | if query.is_table { IS_TABLE } else { 0 };
            let [among, news, marks] = [&query.among, &query.news, &query.marks];
            queries.push([
                cells as u32,
                answer as u32,
                question,
                most_runs,
                among.start,
                news.start,
                marks.start,
                marks.end,
            ]);
            cells += query.cells();
            answer += query.cells() * query.words_of_a_cell();
        }
        Self {
            len: stretch.len as u32,
            words: stretch.len.div_ceil(32).next_multiple_of(4),
            recipes: worksheet.sets.iter().map(recipe).collect(),
            given: Vec::new(),
            queries,
            operands: worksheet.operands.iter().map(|set| set.raw()).collect(),
            cells,
        }
    }

    /// Evaluates a batch on the host. `machine` has taken up the stretch.
    pub fn give(&mut self, machine: &mut Machine<'_>, batch: &Batch, sets: &[SetId]) {
        let mut failures = Vec::new();
        for (binding, set) in batch.iter().zip(sets) {
            machine.failures(batch.program(), binding, &mut failures);
            self.recipes[set.index()] = [GIVEN, 0, self.given.len() as u32, 0];
            self.given.extend_from_slice(bytemuck::cast_slice(&failures));
        }
    }

    /// The threads that make so many sets, in whole workgroups for each.
    pub fn threads(&self, sets: usize) -> usize {
        sets * self.words.next_multiple_of(BulkKernels::THREADS as usize)
    }

    /// The `Job` of `sets.wgsl`.
    pub fn sets_job(&self, makes_flips: bool) -> [u32; 6] {
        self.job(self.recipes.len(), 0, makes_flips)
    }

    pub fn queries_job(&self) -> [u32; 6] {
        self.job(self.cells, self.queries.len(), false)
    }

    /// The `Job` and the `parameters` of `failures.wgsl`.
    pub fn failures_job(&self, formula: &Formula, batch: &Batch, sets: &[SetId]) -> ([u32; 6], Vec<u32>) {
        let inputs = batch.program().inputs.len();
        let size = 1 + inputs + formula.parameter_words();
        let mut rows = vec![0; size * sets.len()];
        for ((row, binding), set) in rows.chunks_mut(size).zip(batch.iter()).zip(sets) {
            row[0] = set.raw();
            row[1..][..inputs].copy_from_slice(binding.columns);
            formula.encode(binding.parameters, &mut row[1 + inputs..]);
        }
        (self.job(sets.len(), size, false), rows)
    }

    fn job(&self, count: usize, size: usize, makes_flips: bool) -> [u32; 6] {
        [self.len, self.words as u32, count as u32, size as u32, makes_flips.into(), 2]
    }
}
