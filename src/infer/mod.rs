//! Finds the candidates that hold while leaving few for a pass over the whole trace.
//!
//! Equal signals are mined once, as classes. The sieve refutes nearly all false candidates on a
//! sample. Constants, occurrence counts and intervals prove many true ones, and most of the rest
//! follow from the few that an engine then scans.

mod exhaustive;
mod families;
mod fit;
pub mod sample;
mod settle;
mod sieve;

pub use exhaustive::exhaustive;
pub use families::retain_whole_families;

use std::sync::atomic::AtomicUsize;

use foldhash::HashMap;
use itertools::Itertools;

use crate::candidate::Verdict;
use crate::engine::Engine;
use crate::error::{Result, bail};
use crate::evidence::Interest;
use crate::progress::Progress;
use crate::search::{Catalog, Finding, Meanings, Reducer, Space};
use crate::template::Interval;
use crate::trace::{ColumnId, Summary};
use crate::view::Masks;
use settle::Settler;
use sieve::Plan;

/// For `likely`, a trace up to this long is scanned for every survivor.
const FEW_INSTANTS: u64 = 1 << 17;

/// How many candidates were left for a pass over the whole trace, and how many a kernel decided.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub scanned: u64,
    pub on_gpu: u64,
}

impl Tally {
    pub fn add(&mut self, scanned: usize, on_gpu: u64) {
        self.scanned += scanned as u64;
        self.on_gpu += on_gpu;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The estimated work that a job may take, in candidates tested.
    pub candidates: u64,
    /// The survivors of the sieve that may be held.
    pub survivors: usize,
    /// Instants in the sample, if not as many as suit the trace.
    pub sample: Option<usize>,
}

impl Limits {
    /// `work` is that of each dictionary.
    fn check(&self, catalog: &Catalog, work: impl Iterator<Item = f64> + Clone) -> Result<f64> {
        let total: f64 = work.clone().sum();
        match work.position_max_by(f64::total_cmp) {
            Some(largest) if total > self.candidates as f64 => bail!(
                "this job would test about {total:.1e} candidates, more than --max-candidates ({}); the largest dictionary is that of `{}`\n\
                 narrow it with --signals or --exclude, choose fewer templates with -t, or raise --max-candidates",
                self.candidates,
                catalog.templates[catalog.dictionaries[largest].template].name
            ),
            _ => Ok(total),
        }
    }
}

pub struct Inference<'a> {
    pub space: Space<'a>,
    pub masks: &'a Masks<'a>,
    pub limits: &'a Limits,
    pub progress: &'a Progress,
    /// If given, only the candidates that it wants are found.
    pub interest: Option<&'a Interest<'a>>,
}

impl Inference<'_> {
    /// The findings that hold, up to symmetry.
    pub fn run(&self, engine: &mut dyn Engine) -> Result<(Vec<Finding>, Tally)> {
        let (space @ Space { view, classes, .. }, mut tally) = (self.space, Tally::default());
        let columns = space.columns();
        let length = self
            .limits
            .sample
            .map_or_else(|| sample::length(&view.table, &classes.leaders().collect_vec()), Ok)?;
        let survivors = self.sieve(&columns, length)?;

        let summaries: HashMap<ColumnId, Summary> =
            columns.iter().copied().zip(engine.summarize(&view.table, &columns)?).collect();
        let mut ranges = vec![Interval::ANY; view.table.kinds.len()];
        summaries
            .iter()
            .for_each(|(&column, summary)| ranges[column as usize] = Interval::of_summary(summary));
        let (mut proved, mut open) = (Vec::new(), Vec::new());
        for finding in survivors {
            let bound = space.bind(&finding);
            let bounds = space
                .dictionary(&finding)
                .typed
                .formula
                .program
                .bounds(|input| ranges[bound.columns[input] as usize], &bound.parameters);
            match bounds.verdict() {
                Some(true) => proved.push(finding),
                Some(false) => {}
                None => open.push(finding),
            }
        }
        tracing::info!("ranges prove {} survivors, and leave {}", proved.len(), open.len());

        // On few instants a scan costs less than a proof, and little of what has evidence follows from the rest.
        let few =
            if self.interest.and_then(Interest::excerpt).is_some() { FEW_INSTANTS } else { length as u64 };
        if view.table.instants() <= few {
            proved.extend(scan_all(space, engine, open, &mut tally, self.progress)?);
        } else {
            let meanings = Meanings::new(view, classes, |column| summaries[&column].clone(), None)?;
            let mut reducer = Reducer::new(space, &meanings, self.masks);
            let (tautologies, open): (Vec<_>, Vec<_>) = open
                .into_iter()
                .map(|finding| reducer.state(finding))
                .partition(|stated| stated.is_tautology());
            tracing::info!(
                "constants and classes prove {} more, and leave {}",
                tautologies.len(),
                open.len()
            );
            proved.extend(tautologies.into_iter().map(|stated| stated.finding));
            proved.extend(
                Settler { space, reducer, columns: &columns, progress: self.progress }
                    .settle(engine, open, &mut tally)?,
            );
        }
        self.masks.check().map(|()| (proved, tally))
    }

    /// The candidates that hold on a sample, with the constants that the whole trace gives them.
    fn sieve(&self, columns: &[ColumnId], length: usize) -> Result<Vec<Finding>> {
        let space @ Space { view, catalog, .. } = self.space;
        let plans = (0..catalog.dictionaries.len()).map(|index| Plan::new(self, index)).collect_vec();
        let work = self.limits.check(catalog, plans.iter().map(Plan::work))?;

        self.progress.begin("inferring", Some(work as u64));
        let has_guards = catalog.templates.iter().any(|template| template.is_guarded());
        let guards = space.classes.leaders().filter(|_| has_guards).collect_vec();
        let sample =
            sample::gather(&view.table, columns, &sample::choose(&view.table, columns, &guards, length)?)?;
        let mut survivors = Vec::new();
        for (plan, dictionary) in plans.iter().zip(&catalog.dictionaries) {
            let room = AtomicUsize::new(self.limits.survivors.saturating_sub(survivors.len()));
            let (unfitted, mut found): (Vec<_>, Vec<_>) = plan
                .run(&sample, &room, self.progress)?
                .into_iter()
                .partition(|finding| dictionary.typed.fit.is_some() && finding.constants.is_empty());
            let sieved = unfitted.len() + found.len();
            found.extend(fit::fit_all(space, &unfitted)?);
            if let Some(interest) = self.interest {
                found = interest.screen(found)?;
            }
            let name = &catalog.templates[dictionary.template].name;
            tracing::debug!("{name}: {sieved} pass the sample, and {} go on", found.len());
            survivors.append(&mut found);
        }
        tracing::info!(
            "{} candidates over {} classes survive a sample of {} instants",
            survivors.len(),
            space.classes.leaders().count(),
            sample.instants()
        );
        Ok(survivors)
    }
}

/// Those of `findings` that the engine finds to hold.
fn scan_all(
    space: Space<'_>,
    engine: &mut dyn Engine,
    findings: Vec<Finding>,
    tally: &mut Tally,
    progress: &Progress,
) -> Result<Vec<Finding>> {
    let (verdicts, on_gpu) = space.scan(engine, &space.view.table, findings.iter(), progress)?;
    tally.add(verdicts.len(), on_gpu);
    Ok(findings
        .into_iter()
        .zip(verdicts)
        .filter(|(_, verdict)| *verdict == Verdict::Holds)
        .map(|(finding, _)| finding)
        .collect())
}
