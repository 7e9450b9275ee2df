//! Runs a job's sieve tasks on every thread, and hands their survivors on a batch at a time.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use index_vec::IndexVec;
use itertools::Itertools;
use rayon::prelude::*;

use super::sieve::{Sample, Sampled, Strategy};
use crate::engine::bulk::Bulk;
use crate::error::{Result, bail};
use crate::progress::Progress;
use crate::space::{Candidate, DictionaryId, Region, SieveTask, Space};
use crate::trace::Table;

/// A task of more evaluations than this is split. Each part prepares its solver anew, which costs thousands.
const PART_WORK: f64 = 200_000.0;
/// An engine that tries every binding wants far more of them at a time.
const OFFLOADED_PART_WORK: f64 = 64.0 * PART_WORK;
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

/// A task, or some of one.
struct Part {
    task: SieveTask,
    work: f64,
    is_offloaded: bool,
    /// That of its region, which the first part to need it makes, and the last frees.
    sample: Arc<OnceLock<Sample>>,
}

impl Part {
    /// Into parts of the size that suits whatever is to search them.
    fn split(self, strategy: &Strategy<'_>) -> Vec<Self> {
        let Self { task, work, is_offloaded, sample } = self;
        let most = if is_offloaded { OFFLOADED_PART_WORK } else { PART_WORK };
        let tasks = strategy.split(task, (work / most).ceil() as usize);
        let work = work / tasks.len() as f64;
        tasks.into_iter().map(|task| Self { task, work, is_offloaded, sample: sample.clone() }).collect()
    }
}

/// An iterator over batches of survivors.
pub struct Search<'a> {
    space: &'a Space,
    /// The common one, and any witnesses. With none, every candidate survives.
    samples: Vec<Sampled>,
    bulk: &'a dyn Bulk,
    is_wanted: Wanted<'a>,
    strategies: IndexVec<DictionaryId, Strategy<'a>>,
    /// What is still to do.
    parts: VecDeque<Part>,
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
        bulk: &'a dyn Bulk,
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

        let mut bindings: IndexVec<DictionaryId, f64> = strategies.iter().map(|_| 0.0).collect();
        tasks.iter().for_each(|(_, task)| bindings[task.dictionary] += task.bindings());
        let mut parts = VecDeque::new();
        let mut of_regions: HashMap<_, Arc<OnceLock<Sample>>> = HashMap::default();
        for (work, task) in tasks {
            let strategy = &strategies[task.dictionary];
            let is_offloaded = samples.is_some()
                && strategy.can_offload()
                && bulk.sifts(task.bindings(), bindings[task.dictionary]);
            let sample = of_regions.entry((Arc::as_ptr(&task.region), task.needs_witnesses)).or_default();
            parts.extend(Part { task, work, is_offloaded, sample: sample.clone() }.split(strategy));
        }
        let tables = samples.into_iter().flat_map(|samples| [Some(samples.common), samples.witnesses]);
        let samples = tables.flatten().map(Sampled::new).try_collect()?;
        Ok(Self { space, samples, bulk, is_wanted, strategies, parts, limits, progress })
    }

    fn batch(&mut self) -> Result<Vec<Candidate>> {
        let mut batch = Vec::new();
        while batch.len() < self.limits.batch && !self.parts.is_empty() {
            let mut room = PARTS_PER_WAVE * PART_WORK * self.limits.threads as f64;
            let fitting = self.parts.iter().take_while(|Part { work, .. }| {
                let has_room = room > 0.0;
                room -= work.min(PART_WORK);
                has_room
            });
            let wave = self.parts.drain(..fitting.count()).collect_vec();
            let found: Vec<_> =
                wave.par_iter().with_max_len(1).map(|part| self.survivors(part)).collect::<Result<_>>()?;
            for (part, survivors) in wave.into_iter().zip(found) {
                let Some(mut survivors) = survivors else {
                    let strategy = &self.strategies[part.task.dictionary];
                    let smaller = Part { is_offloaded: false, ..part }.split(strategy);
                    smaller.into_iter().rev().for_each(|part| self.parts.push_front(part));
                    continue;
                };
                self.progress.advance(part.work as u64);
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

    /// `None` if the engine hands the part back.
    fn survivors(&self, part: &Part) -> Result<Option<Vec<Candidate>>> {
        self.progress.go_on()?;
        let task = &part.task;
        let strategy = &self.strategies[task.dictionary];
        let sampled = if task.needs_witnesses { self.samples.last() } else { self.samples.first() };
        let sample =
            sampled.map(|sampled| part.sample.get_or_init(|| sampled.of_region(self.space, &task.region)));
        let found = match sample {
            Some(sample) if part.is_offloaded => strategy.survivors_on(self.bulk, task, sample)?,
            Some(sample) => Some(strategy.survivors(task, sample)),
            None => Some(strategy.everything(task)),
        };
        let Some(found) = found else { return Ok(None) };
        let over_classes = found.iter().map(|candidate| candidate.map(|_, slot| task.region.classes[slot]));
        Ok(Some(over_classes.filter(|candidate| (self.is_wanted)(&task.region, candidate)).collect()))
    }
}

impl Iterator for Search<'_> {
    type Item = Result<Vec<Candidate>>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.parts.is_empty()).then(|| self.batch())
    }
}
