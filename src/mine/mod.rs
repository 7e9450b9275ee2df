//! Mining from end to end: templates and traces in, invariants out.

mod options;
mod outcome;
mod timed;

pub use options::{Keep, Search};
pub use outcome::{Mined, Section, Stats};

use std::path::PathBuf;
use std::time::Instant;

use itertools::Itertools;

use crate::error::{Result, bail};
use crate::evidence::{Evidence, Interest, Memo, excerpt};
use crate::infer::{self, Inference, Limits};
use crate::invariant::{All, Invariants, Minimal, likely};
use crate::job::{Input, Job, Sampling, Wanted};
use crate::search::{Catalog, Classes, Finding, Meanings, Space, Vocabulary};
use crate::template::syntax::Functions;
use crate::template::{self, Definition, Template};
use crate::trace::Shape;
use crate::view::{Masks, Recording, View};
use outcome::Seconds;
use timed::Timed;

const DEFAULT_MAX_CANDIDATES: u64 = 1_000_000_000;
/// About what one survivor takes, from the sieve to the prover.
const BYTES_PER_SURVIVOR: u64 = 384;
/// The prover takes as long over one survivor as the sieve over this many candidates.
const WORK_PER_SURVIVOR: u64 = 250;

/// A search whose templates are parsed.
pub struct Miner<'a> {
    job: &'a Job,
    search: &'a Search,
    definitions: Vec<Definition>,
    pub functions: Functions,
    engine: Option<Timed>,
    stats: Stats,
}

impl<'a> Miner<'a> {
    pub fn new(job: &'a Job, search: &'a Search) -> Result<Self> {
        let mut functions = Functions::default();
        let definitions = template::load(&search.templates, &mut functions)?;
        if definitions.is_empty() && !search.templates.is_empty() {
            bail!("there is no template in {}", search.templates.join(", "));
        }
        Ok(Self { job, search, definitions, functions, engine: None, stats: Stats::default() })
    }

    /// Reads the selected signals, those that the templates name, and `named`.
    pub fn read(
        &mut self,
        paths: &[PathBuf],
        sampling: &Sampling,
        named: impl IntoIterator<Item = String>,
    ) -> Result<Input> {
        let named = self.definitions.iter().flat_map(Definition::signal_names).chain(named).collect();
        let input = self.job.read(
            paths,
            sampling.clone(),
            Wanted { named, ..Wanted::default() },
            &mut self.functions,
        )?;
        if self.search.templates.is_empty() {
            let is_waveform = input.recordings.iter().any(|recording| recording.shape == Shape::Waveform);
            let packs = ["paper", if is_waveform { "hardware" } else { "software" }].map(String::from);
            self.definitions = template::load(&packs, &mut Functions::default())?;
        }
        Ok(input)
    }

    pub fn mine<'i>(mut self, input: &'i Input, keep: Keep) -> Result<Mined<'i>> {
        input.require_signals()?;
        let (started, mut sections) = (Instant::now(), Vec::new());
        for recording in &input.recordings {
            let templates = self.templates(input, recording)?;
            sections.push(match keep {
                Keep::All => self.all(input, recording, templates)?,
                _ => self.with_minimal(
                    input,
                    recording,
                    templates,
                    keep,
                    |_, _| {},
                    |minimal, evidence| {
                        let (invariants, left_out) = match evidence {
                            Some(evidence) => likely(minimal, evidence).map(|likely| {
                                (likely.invariants, likely.weak.len() + likely.repeated.len())
                            })?,
                            None => {
                                (minimal.kept().iter().map(|finding| minimal.invariant(finding)).collect(), 0)
                            }
                        };
                        Ok(Section::new(
                            recording,
                            &minimal.space.view.table,
                            Invariants::Listed(invariants),
                            left_out,
                        ))
                    },
                )?,
            });
        }
        let Stats { seconds, .. } = &mut self.stats;
        let (mining, scan) =
            (started.elapsed().as_secs_f64(), self.engine.as_ref().map_or(0.0, |engine| engine.seconds));
        *seconds = Seconds {
            read: input.seconds,
            infer: seconds.infer - scan,
            scan,
            reduce: mining - seconds.infer,
            total: input.seconds + mining,
        };
        let adapter = self.engine.and_then(|engine| engine.chosen.adapter);
        let place = |on_gpu: bool| if on_gpu { "gpu" } else { "cpu" };
        let stats = Stats {
            engine: place(adapter.is_some()),
            parser: place(input.parsed_on_gpu),
            adapter,
            ..self.stats
        };
        Ok(Mined { input, keep, sections, stats })
    }

    /// The templates for one recording. Among program points, one that names a signal goes where that is.
    pub fn templates(&self, input: &Input, recording: &Recording) -> Result<Vec<Template>> {
        let scope = recording.scope();
        let applies = |definition: &&Definition| input.is_place_for(definition, recording, &scope);
        self.definitions
            .iter()
            .filter(applies)
            .map(|definition| definition.resolve(&scope, input.sampling.tolerance()))
            .collect()
    }

    fn view<'r>(&self, input: &Input, recording: &'r Recording, catalog: &Catalog) -> Result<View<'r>> {
        let view = View::new(
            recording,
            &input.conditions(&recording.scope())?,
            catalog.formulas(),
            &self.job.store,
        )?;
        if view.table.instants() == 0 && recording.point.is_none() {
            let cause = if recording.table.instants() == 0 {
                "it has no instant"
            } else {
                "--reset and --when leave none of its instants"
            };
            bail!("{}: nothing to mine: {cause}", recording.parts[0].path);
        }
        Ok(view)
    }

    fn all<'r>(
        &mut self,
        input: &Input,
        recording: &'r Recording,
        templates: Vec<Template>,
    ) -> Result<Section<'r>> {
        let catalog = Catalog::new(templates, &recording.signals);
        let view = self.view(input, recording, &catalog)?;
        let classes = if self.search.no_inference {
            Classes::singletons(&view)
        } else {
            Classes::new(&view, &catalog, |_| true)
        };
        let (space, masks) =
            (Space { view: &view, catalog: &catalog, classes: &classes }, Masks::new(&view.table));
        let supported = |finding: Finding| {
            let support = masks.support(masks.cover(space.bind(&finding).columns));
            (finding, support)
        };
        let findings = self.find(space, &masks, None)?.into_iter().map(supported).collect();
        let widths = (0..recording.signals.len() as u32).map(|signal| view.width(signal)).collect();
        let invariants = Invariants::All(All::new(catalog, classes, widths, findings));
        Ok(Section::new(recording, &view.table, invariants, 0))
    }

    /// Mines one recording, and hands the minimal form of what `choose` leaves of it to `finish`.
    /// For `likely`, that also gets what judges evidence.
    pub fn with_minimal<T>(
        &mut self,
        input: &Input,
        recording: &Recording,
        templates: Vec<Template>,
        keep: Keep,
        choose: impl FnOnce(&Catalog, &mut Vec<Finding>),
        finish: impl FnOnce(&mut Minimal<'_>, Option<&Evidence<'_>>) -> Result<T>,
    ) -> Result<T> {
        let catalog = Catalog::new(templates, &recording.signals);
        let (view, vocabulary) = (self.view(input, recording, &catalog)?, Vocabulary::of(&catalog)?);
        let classes = Classes::new(&view, &catalog, |signal| vocabulary.can_merge(&view, signal));
        let meanings =
            Meanings::new(&view, &classes, |column| view.table.summary(column), Some(&vocabulary))?;
        let (space, masks) =
            (Space { view: &view, catalog: &catalog, classes: &classes }, Masks::new(&view.table));

        let excerpt =
            (keep == Keep::Likely && view.table.instants() > 0).then(|| excerpt(space)).transpose()?;
        let evidence =
            excerpt.as_ref().map(|excerpt| Evidence::new(space, &vocabulary, excerpt)).transpose()?;
        let interest = Interest::new(
            space,
            &meanings,
            evidence.as_ref().filter(|evidence| self.search.is_crowded || evidence.is_crowded()),
        );

        let mut findings = if self.search.no_inference {
            let mut findings =
                self.find(Space { classes: &Classes::singletons(&view), ..space }, &masks, None)?;
            findings
                .iter_mut()
                .flat_map(|finding| &mut finding.signals)
                .for_each(|signal| *signal = classes.leader(*signal));
            findings.retain(|finding| {
                masks.support(masks.cover(space.bind(finding).columns)) >= interest.least_support()
            });
            let mut memo = Memo::default();
            let wanted = findings
                .into_iter()
                .map(|finding| Ok(interest.wants(&mut memo, &finding)?.then_some(finding)));
            interest.screen(wanted.flatten_ok().collect::<Result<_>>()?)?
        } else {
            self.find(space, &masks, Some(&interest))?
        };
        findings = findings.into_iter().map(|finding| catalog.canonical(finding)).collect();
        findings.sort_unstable_by(|a, b| catalog.order(a).cmp(&catalog.order(b)));
        findings.dedup_by(|a, b| catalog.order(a) == catalog.order(b));
        choose(&catalog, &mut findings);
        self.job.progress.begin("reducing", None);
        let result =
            finish(&mut Minimal::new(space, &masks, &vocabulary, &meanings, findings), evidence.as_ref())?;
        masks.check().map(|()| result)
    }

    /// The findings that hold and have support.
    fn find(
        &mut self,
        space: Space<'_>,
        masks: &Masks<'_>,
        interest: Option<&Interest<'_>>,
    ) -> Result<Vec<Finding>> {
        let (started, Space { view, catalog, classes }, progress) =
            (Instant::now(), space, &self.job.progress);
        let candidates = catalog.candidates(&view.recording.signals);
        self.stats.candidates = self.stats.candidates.saturating_add(candidates);
        if view.table.instants() == 0 {
            return Ok(Vec::new());
        }
        // Inference leaves about as many candidates as there are columns, each reading a few.
        let columns = if self.search.no_inference {
            candidates
        } else {
            4 * (classes.leaders().count() * view.delays.len()) as u64
        };
        let engine = match &mut self.engine {
            Some(engine) => engine,
            unset => unset.insert(Timed {
                chosen: self.job.engine(columns.saturating_mul(view.table.instants()))?,
                seconds: 0.0,
            }),
        };
        let most = self.search.max_candidates.unwrap_or(DEFAULT_MAX_CANDIDATES);
        let (by_work, by_memory) = (
            most.max(DEFAULT_MAX_CANDIDATES) / WORK_PER_SURVIVOR,
            self.job.store.budget().max(2 << 30) / BYTES_PER_SURVIVOR,
        );
        let limits = Limits {
            candidates: most,
            survivors: by_work.min(by_memory) as usize,
            sample: self.search.sample,
        };
        let (mut findings, tally) = match self.search.no_inference {
            true => infer::exhaustive(space, engine, &limits, progress)?,
            false => Inference { space, masks, limits: &limits, progress, interest }.run(engine)?,
        };
        findings.retain(|finding| masks.overlap(space.bind(finding).columns));
        infer::retain_whole_families(space, engine, &mut findings)?;
        self.stats.scanned += tally.scanned;
        self.stats.scanned_on_gpu += tally.on_gpu;
        self.stats.seconds.infer += started.elapsed().as_secs_f64();
        tracing::info!(
            "{} candidates hold among the leaders; {} were scanned",
            findings.len(),
            tally.scanned
        );
        masks.check().map(|()| findings)
    }
}

#[cfg(test)]
mod tests;
