//! Mining from end to end: templates and traces in, a list out.
//!
//! Every job takes the same steps. A survey sorts the signals into classes, the sieve searches a sample, and
//! inference decides its survivors on all the traces. `--keep` chooses the classes, the tasks of the sieve,
//! and what is made of the candidates that hold.

mod likely;
mod options;
mod proposals;
mod scope;
mod stats;

pub use likely::Likely;
pub use options::MineOptions;
pub use stats::Stats;

use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;

use crate::engine::bulk::Bulk;
use crate::engine::{Cpu, Engine};
use crate::error::{Result, bail};
use crate::infer::{Inference, Limits, Method, Overview, Samples, Scanner, Search};
use crate::job::{Chosen, Job, Pace, Sampling};
use crate::list::{Every, Invariant, Invariants, Keep, List, Section};
use crate::read::IntoInput;
use crate::round::Tables;
use crate::score::Scorer;
use crate::select;
use crate::space::{
    Candidate, Catalog, Class, Classes, Covers, Meanings, Region, SieveTask, Space, Vocabulary,
};
use crate::survey::{Questions, Survey};
use crate::template::syntax::Functions;
use crate::template::{self, Definition, Learner, Template};
use crate::trace::{Shape, Signal, Table};
use crate::traces::{Recording, Traces, Wanted};

const DEFAULT_MAX_CANDIDATES: u64 = 1_000_000_000;
/// About what one survivor takes, from the sieve to the prover.
const BYTES_PER_SURVIVOR: u64 = 384;
/// The prover takes as long over one survivor as the sieve over this many candidates.
const WORK_PER_SURVIVOR: u64 = 250;
/// The fewest and the most survivors in a batch, where they need not be held all at once. Each batch costs
/// rounds over the traces.
const BATCH: (u64, u64) = (1 << 14, 1 << 20);

/// A search whose templates are parsed.
pub struct Miner<'a> {
    pub job: &'a Job,
    pub options: &'a MineOptions,
    definitions: Vec<Definition>,
    learners: Vec<Learner>,
    pub functions: Functions,
    engine: Option<Chosen>,
    stats: Stats,
}

/// A recording after the first round.
pub struct Surveyed<'t> {
    pub recording: Recording<'t>,
    catalog: Arc<Catalog>,
    /// The templates that are not in the catalog, as no sieve can search them.
    one_by_one: Vec<Template>,
    survey: Survey,
    keep: Keep,
}

/// What the sieve is to search, and how its survivors are decided.
struct Plan<'a> {
    space: &'a Space,
    tables: &'a dyn Tables,
    overview: &'a Overview,
    tasks: Vec<SieveTask>,
    witnesses: Option<&'a Table>,
    /// If present, it drops the survivors that could have no evidence.
    scorer: Option<&'a Scorer<'a>>,
    /// Whether all that holds is wanted at once. Otherwise it comes in batches that suit the memory budget.
    is_one_batch: bool,
}

impl<'a> Miner<'a> {
    pub fn new(job: &'a Job, options: &'a MineOptions) -> Result<Self> {
        let mut functions = Functions::default();
        let definitions = template::load(&options.templates, &mut functions)?;
        let learners = options.templates.iter().filter_map(|source| Learner::named(source)).collect_vec();
        if definitions.is_empty() && learners.is_empty() && !options.templates.is_empty() {
            bail!("there is no template in {}", options.templates.join(", "));
        }
        Ok(Self { job, options, definitions, learners, functions, engine: None, stats: Stats::default() })
    }

    /// Reads the selected signals, those that the templates name, and `named`.
    pub fn read(
        &mut self,
        inputs: &[impl IntoInput],
        sampling: &Sampling,
        named: impl IntoIterator<Item = String>,
    ) -> Result<Traces<'a>> {
        let named = self.definitions.iter().flat_map(Definition::signal_names).chain(named).collect();
        let wanted = Wanted { named, ..Wanted::default() };
        let traces = Traces::open(self.job, inputs, sampling.clone(), wanted, &mut self.functions)?;
        if self.options.templates.is_empty() {
            let is_waveform = traces.recordings().any(|recording| recording.schema.shape == Shape::Waveform);
            let packs = ["paper", if is_waveform { "hardware" } else { "software" }].map(String::from);
            self.definitions = template::load(&packs, &mut Functions::default())?;
            self.learners = if is_waveform { Learner::ALL.into() } else { Vec::new() };
        }
        Ok(traces)
    }

    pub fn mine(mut self, traces: &Traces<'_>, keep: Keep) -> Result<(List, Stats)> {
        traces.require_signals()?;
        let named =
            self.learners.first().filter(|_| keep != Keep::Likely && !self.options.templates.is_empty());
        if let Some(learner) = named {
            bail!(
                "-t {}: a learner chooses among true formulas by their evidence, so it needs --keep likely",
                learner.name()
            );
        }
        let started = Instant::now();
        let mut list = List {
            sampling: traces.sampling.clone(),
            keep: Some(keep),
            instants: None,
            left_out: 0,
            sections: Vec::new(),
        };
        let mut instants = 0;
        for recording in traces.recordings() {
            let surveyed = self.survey(traces, recording, keep)?;
            let invariants = match (&surveyed, keep) {
                (None, _) => Invariants::Listed(Vec::new()),
                (Some(surveyed), Keep::All) => {
                    Invariants::Every(self.all(surveyed)?, self.every_one_by_one(surveyed)?)
                }
                (Some(surveyed), Keep::Minimal) => {
                    Invariants::Listed([self.minimal(surveyed)?, self.every_one_by_one(surveyed)?].concat())
                }
                (Some(surveyed), Keep::Likely) => {
                    let likely = self.likely(surveyed)?;
                    list.left_out += likely.weak;
                    Invariants::Listed(likely.ledger.lines)
                }
            };
            let survey = surveyed.as_ref().map(|surveyed| &surveyed.survey);
            instants += survey.map_or(0, |survey| survey.instants);
            list.sections.push(Section::surveyed(recording, survey, invariants));
        }
        list.instants = Some(instants);

        let mut stats = self.stats;
        let place = |on_gpu: bool| if on_gpu { "gpu" } else { "cpu" };
        let mining = started.elapsed().as_secs_f64();
        stats.adapter = self.engine.and_then(|chosen| chosen.adapter);
        stats.engine = place(stats.adapter.is_some());
        stats.parser = place(traces.parsed_on_gpu);
        stats.seconds.read = traces.seconds;
        stats.seconds.infer = (mining - stats.seconds.scan - stats.seconds.reduce).max(0.0);
        stats.seconds.total = traces.seconds + mining;
        Ok((list, stats))
    }

    /// The templates for one recording. Among program points, one that names a signal goes where that is.
    pub fn templates(&self, traces: &Traces<'_>, recording: Recording<'_>) -> Result<Vec<Template>> {
        let names = recording.schema.names();
        let applying =
            self.definitions.iter().filter(|definition| recording.is_place_for(definition, &names));
        applying.map(|definition| definition.resolve(&names, traces.sampling.tolerance())).collect()
    }

    /// `None` for a program point that has no instant left.
    pub fn survey<'t>(
        &mut self,
        traces: &Traces<'_>,
        recording: Recording<'t>,
        keep: Keep,
    ) -> Result<Option<Surveyed<'t>>> {
        let (one_by_one, sieved) =
            self.templates(traces, recording)?.into_iter().partition(Template::is_tried_one_by_one);
        let catalog = Arc::new(Catalog::new(sieved, recording.schema));
        self.stats.candidates = self.stats.candidates.saturating_add(catalog.candidates(recording.schema));
        let questions = Questions { delays: &catalog.delays(), counts_changes: keep == Keep::Likely };
        self.job.progress.begin("surveying", None);
        let survey = Survey::of(recording, questions)?;
        if survey.is_none() && recording.schema.program_point().is_none() {
            let cause = if traces.recorded_instants() == 0 {
                "it has no instant"
            } else {
                "--reset and --when leave none of its instants"
            };
            bail!("{}: nothing to mine: {cause}", traces.paths()[0]);
        }
        Ok(survey.map(|survey| Surveyed { recording, catalog, one_by_one, survey, keep }))
    }

    fn all(&mut self, surveyed: &Surveyed<'_>) -> Result<Every> {
        // Without inference the classes go unused too, so that they are checked as well.
        let space = surveyed.space(|_| (!self.options.no_inference).then_some(()));
        let held = self.everything_that_holds(surveyed, &space, None)?;
        let tables = surveyed.recording.tables(space.sources.clone());
        let covers =
            Covers::count(&space.masks, &tables, held.iter().map(|candidate| space.bind(candidate).columns))?;
        let supported = held.into_iter().map(|candidate| {
            let support = covers.support(covers.id(space.bind(&candidate).columns));
            (candidate, support)
        });
        let tested = supported.filter(|(_, support)| *support > 0).collect();
        Ok(Every::new(space, tested))
    }

    fn minimal(&mut self, surveyed: &Surveyed<'_>) -> Result<Vec<Invariant>> {
        let vocabulary = Vocabulary::of(&surveyed.catalog)?;
        // Signals are one class only if the list can say why.
        let space = surveyed.space(|class| {
            (vocabulary.can_equate(class.kind) || vocabulary.fixed_value(class).is_some()).then_some(())
        });
        let meanings = Meanings::new(&space, Some(&vocabulary));
        let held = if self.options.no_inference {
            let singletons = surveyed.space(|_| None::<()>);
            let held = self.everything_that_holds(surveyed, &singletons, None)?;
            let over_classes = |candidate: &Candidate| {
                candidate.map(|_, class| space.classes.of(singletons.classes[class].leader()))
            };
            let is_vacuous = |candidate: &Candidate| {
                let dictionary = space.dictionary(candidate);
                let mut variables = candidate.variables.iter().enumerate();
                variables.any(|(variable, &class)| meanings.is_vacuous(&space, dictionary, variable, class))
            };
            held.iter().map(over_classes).filter(|candidate| !is_vacuous(candidate)).collect()
        } else {
            self.everything_that_holds(surveyed, &space, Some(&meanings))?
        };
        self.job.progress.begin("reducing", None);
        let started = Instant::now();
        let invariants =
            select::minimal(&space, &surveyed.recording.tables(space.sources.clone()), &vocabulary, held)?;
        self.stats.seconds.reduce += started.elapsed().as_secs_f64();
        Ok(invariants)
    }

    /// With `meanings`, it passes over the candidates that one constant makes true.
    fn everything_that_holds(
        &mut self,
        surveyed: &Surveyed<'_>,
        space: &Space,
        meanings: Option<&Meanings>,
    ) -> Result<Vec<Candidate>> {
        let tables = &surveyed.recording.tables(space.sources.clone());
        let overview = &self.overview(space, tables)?;
        let dictionaries = &space.catalog.dictionaries;
        let mut tasks =
            SieveTask::for_each(space, &overview.overlaps, &Region::whole(space), dictionaries.indices());
        for task in &mut tasks {
            let dictionary = &dictionaries[task.dictionary];
            task.retain(|variable, class| {
                meanings.is_none_or(|it| !it.is_vacuous(space, dictionary, variable, class))
            });
        }
        let mut held = Vec::new();
        let plan = Plan { space, tables, overview, tasks, witnesses: None, scorer: None, is_one_batch: true };
        self.search(
            plan,
            |_, _| true,
            |mut batch| {
                held.append(&mut batch);
                Ok(())
            },
        )?;
        Ok(held)
    }

    /// The second round. It chooses the engine too, as only now is the size of the job known.
    fn overview(&mut self, space: &Space, tables: &dyn Tables) -> Result<Overview> {
        // Inference leaves about as many candidates as there are columns, each reading a few.
        let columns = if self.options.no_inference {
            space.catalog.candidates(&space.schema)
        } else {
            4 * space.sources.len() as u64
        };
        let chosen = match &mut self.engine {
            Some(chosen) => chosen,
            unset => unset.insert(self.job.engine(columns.saturating_mul(space.instants))?),
        };
        self.job.progress.begin("sampling", None);
        Overview::of(space, tables, &mut *chosen.engine, self.options.sample)
    }

    /// That of the engine, once [`Miner::overview`] has chosen one.
    fn bulk(&self) -> Arc<dyn Bulk> {
        self.engine.as_ref().map_or_else(|| Cpu.bulk(), |chosen| chosen.engine.bulk())
    }

    /// Hands the candidates that hold to `take`, a batch at a time. `is_wanted` is asked of each survivor
    /// of the sieve, with the region in which it was found.
    fn search(
        &mut self,
        plan: Plan<'_>,
        is_wanted: impl Fn(&Region, &Candidate) -> bool + Sync,
        mut take: impl FnMut(Vec<Candidate>) -> Result<()>,
    ) -> Result<()> {
        let Plan { space, tables, overview, tasks, witnesses, scorer, is_one_batch } = plan;
        let Some(Chosen { engine, .. }) = &mut self.engine else { return Ok(()) };
        let method = match self.options.no_inference {
            true => Method::Exhaustive,
            // The prover needs all the survivors at once, and on few instants it costs more than a scan.
            false if is_one_batch && space.instants > overview.sample.instants() => Method::Prove,
            false => Method::Scan,
        };
        let samples =
            (method != Method::Exhaustive).then_some(Samples { common: &overview.sample, witnesses });
        let limits = limits(self.job, self.options, is_one_batch && method != Method::Exhaustive);
        let inference = Inference { space, tables, ranges: &overview.ranges, method };
        // A cluster's machines must come to the same survivors in the same order, whatever engines they have.
        let bulk = if tables.round().is_on_a_cluster() { Cpu.bulk() } else { engine.bulk() };
        let mut scanner = Scanner::new(&mut **engine, self.job.progress.clone());

        for survivors in
            Search::new(space, tasks, samples, &is_wanted, &*bulk, limits, self.job.progress.clone())?
        {
            let mut survivors = survivors?;
            let count = survivors.len();
            if let Some(scorer) = scorer {
                scorer.retain_testable(tables, &mut survivors)?;
            }
            tracing::debug!("{} of {count} survivors could have evidence", survivors.len());
            let held = inference.holding(&mut scanner, survivors)?;
            tracing::info!(
                "{count} candidates pass a sample of {} instants, and {} hold",
                overview.sample.instants(),
                held.len()
            );
            for (dictionary, count) in
                held.iter().map(|candidate| candidate.dictionary).counts().into_iter().sorted()
            {
                tracing::debug!("{}: {count} hold", space.catalog.template(dictionary).name);
            }
            take(held)?;
        }
        self.stats.add(scanner.tally);
        Ok(())
    }
}

impl Surveyed<'_> {
    /// Equal signals are one class if `bond` gives them the same key.
    fn space<K: Eq + std::hash::Hash>(&self, bond: impl Fn(&Class) -> Option<K>) -> Space {
        let schema = self.recording.schema;
        // Nobody writes a rule on a subroutine's variables, and few tools let an assertion read them.
        let is_mined =
            |signal: &Signal| signal.mined && !(self.keep == Keep::Likely && signal.is_in_subroutine);
        let classes = Classes::singletons(schema, &self.survey, is_mined).joined(schema, &self.catalog, bond);
        Space::new(
            schema.clone(),
            self.catalog.clone(),
            classes,
            self.survey.instants,
            self.recording.conditions.when.is_some(),
        )
    }
}

fn limits(job: &Job, options: &MineOptions, is_one_batch: bool) -> Limits {
    let candidates = options.max_candidates.unwrap_or(DEFAULT_MAX_CANDIDATES);
    let Pace { threads, budget } = job.pace;
    if is_one_batch {
        let by_work = candidates.max(DEFAULT_MAX_CANDIDATES) / WORK_PER_SURVIVOR;
        let by_memory = budget.max(2 << 30) / BYTES_PER_SURVIVOR;
        Limits { candidates, threads, batch: usize::MAX, survivors: by_work.min(by_memory) as usize }
    } else {
        let batch = (budget / 4 / BYTES_PER_SURVIVOR).clamp(BATCH.0, BATCH.1);
        Limits { candidates, threads, batch: batch as usize, survivors: usize::MAX }
    }
}

#[cfg(test)]
mod tests;
