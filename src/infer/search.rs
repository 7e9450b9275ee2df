//! Runs a job's sieve tasks on every thread, and hands their survivors on a batch at a time.

use std::collections::VecDeque;

use index_vec::IndexVec;
use itertools::Itertools;
use rayon::prelude::*;

use super::sieve::{Sample, Strategy};
use crate::error::{Result, bail};
use crate::progress::Progress;
use crate::space::{Candidate, DictionaryId, Region, SieveTask, Space};
use crate::trace::Table;

/// A task of more evaluations than this is split. Each part prepares its solver anew, which costs thousands.
const PART_WORK: f64 = 200_000.0;
/// The parts that each thread gets before survivors are counted.
const PARTS_PER_WAVE: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The estimated work that a job may take, in candidates tested.
    pub candidates: u64,
    /// A batch ends once it has this many survivors.
    pub batch: usize,
    /// The threads whose work is waited for before survivors are counted.
    pub threads: usize,
    /// A batch with more than this is an error.
    pub survivors: usize,
}

/// The instants on which candidates are tried, as tables of one block.
#[derive(Clone, Copy)]
pub struct Samples<'a> {
    pub common: &'a Table,
    /// For the tasks that need witnesses.
    pub witnesses: Option<&'a Table>,
}

/// Whether a survivor is to be kept, given the region in which it was found. Regions may overlap.
type Wanted<'a> = &'a (dyn Fn(&Region, &Candidate) -> bool + Sync);

/// An iterator over batches of survivors.
pub struct Search<'a> {
    space: &'a Space,
    /// With none, every candidate survives.
    samples: Option<Samples<'a>>,
    is_wanted: Wanted<'a>,
    strategies: IndexVec<DictionaryId, Strategy<'a>>,
    /// What is still to do, each with its work.
    parts: VecDeque<(SieveTask, f64)>,
    limits: Limits,
    progress: Progress,
}

impl<'a> Search<'a> {
    /// Refuses a job that is too large, before any of it is done.
    pub fn new(
        space: &'a Space,
        tasks: Vec<SieveTask>,
        samples: Option<Samples<'a>>,
        is_wanted: Wanted<'a>,
        limits: Limits,
        progress: Progress,
    ) -> Result<Self> {
        let catalog = &space.catalog;
        let strategies: IndexVec<DictionaryId, _> =
            catalog.dictionaries.indices().map(|id| Strategy::new(catalog, id)).collect();
        let work = |task: &SieveTask| strategies[task.dictionary].work(task, samples.is_some());
        let tasks = tasks
            .into_iter()
            .filter(|task| task.bindings() > 0.0)
            .map(|task| (work(&task), task))
            .collect_vec();

        let total: f64 = tasks.iter().map(|(work, _)| work).sum();
        tracing::info!("{} tasks will test about {total:.1e} candidates", tasks.len());
        if let Some((_, largest)) =
            tasks.iter().max_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| total > limits.candidates as f64)
        {
            bail!(
                "this job would test about {total:.1e} candidates, more than --max-candidates ({}); the largest dictionary is that of `{}`\n\
                 narrow it with --signals or --exclude, choose fewer templates with -t, or raise --max-candidates",
                limits.candidates,
                catalog.template(largest.dictionary).name
            );
        }
        progress.begin("inferring", Some(total as u64));

        let mut parts = VecDeque::new();
        for (work, task) in tasks {
            let split = strategies[task.dictionary].split(task, (work / PART_WORK).ceil() as usize);
            let each = work / split.len() as f64;
            parts.extend(split.into_iter().map(|part| (part, each)));
        }
        Ok(Self { space, samples, is_wanted, strategies, parts, limits, progress })
    }

    fn batch(&mut self) -> Result<Vec<Candidate>> {
        let mut batch = Vec::new();
        while batch.len() < self.limits.batch && !self.parts.is_empty() {
            let mut room = PARTS_PER_WAVE * PART_WORK * self.limits.threads as f64;
            let fitting = self.parts.iter().take_while(|(_, work)| {
                let has_room = room > 0.0;
                room -= work.min(PART_WORK);
                has_room
            });
            let wave = self.parts.drain(..fitting.count()).collect_vec();
            let found = wave
                .par_iter()
                .with_max_len(1)
                .map(|(task, work)| self.survivors(task).inspect(|_| self.progress.advance(*work as u64)));
            for mut survivors in found.collect::<Result<Vec<_>>>()? {
                if let Some(latest) =
                    survivors.last().filter(|_| batch.len() + survivors.len() > self.limits.survivors)
                {
                    bail!(
                        "millions of candidates hold, the latest of `{}`, as they do when a guard is seldom on\n\
                         narrow the job with --signals or -t, use --keep likely, or raise --max-candidates and --memory",
                        self.space.catalog.template(latest.dictionary).name
                    );
                }
                batch.append(&mut survivors);
            }
        }
        Ok(batch)
    }

    fn survivors(&self, task: &SieveTask) -> Result<Vec<Candidate>> {
        let strategy = &self.strategies[task.dictionary];
        let found = match self.samples {
            Some(Samples { common, witnesses }) => {
                let table = witnesses.filter(|_| task.needs_witnesses).unwrap_or(common);
                strategy.survivors(task, &Sample::of_region(table, &self.space.layout, &task.region))?
            }
            None => strategy.everything(task),
        };
        let over_classes = found.iter().map(|candidate| candidate.map(|_, slot| task.region.classes[slot]));
        Ok(over_classes.filter(|candidate| (self.is_wanted)(&task.region, candidate)).collect())
    }
}

impl Iterator for Search<'_> {
    type Item = Result<Vec<Candidate>>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.parts.is_empty()).then(|| self.batch())
    }
}
