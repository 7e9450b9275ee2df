//! The library's public face. It is small on purpose: all that is here stays in every later release.

use std::path::{Path, PathBuf};

use crate::check::{Settings, Severity};
use crate::error::{Error, Result};
use crate::job::{Job, Processor, Resources, Sampling};
use crate::list::{Keep, ListFile};
use crate::mine::{MineOptions, Miner};
use crate::progress::Progress;
use crate::report::violations::{describe, idle_run};
use crate::schema::Speller;
use crate::tier::Tier;

/// How to read traces and what to look for. Each method is the command-line flag of its name.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    sampling: Sampling,
    search: MineOptions,
    resources: Resources,
    keep: Keep,
    is_strict: bool,
}

impl Options {
    /// Adds a pack, a file of templates, or one formula.
    pub fn templates(mut self, source: &str) -> Self {
        self.search.templates.push(source.into());
        self
    }

    /// Takes one instant per rising edge of this signal.
    pub fn clock(mut self, name: &str) -> Self {
        self.sampling.read.clocks = vec![name.into()];
        self
    }

    /// Drops the instants where this formula is true or unknown.
    pub fn reset(mut self, formula: &str) -> Self {
        self.sampling.reset = Some(formula.into());
        self
    }

    /// Adds a glob; only the signals that match one are mined.
    pub fn signals(mut self, glob: &str) -> Self {
        self.sampling.read.signals.push(glob.into());
        self
    }

    /// Under [`Keep::Likely`], also relates signals that no one instance names together.
    pub fn across_scopes(mut self, across_scopes: bool) -> Self {
        self.search.across_scopes = across_scopes;
        self
    }

    /// Chooses which of the invariants that hold are reported.
    pub fn keep(mut self, keep: Keep) -> Self {
        self.keep = keep;
        self
    }

    /// Makes [`check`] report every violation of a tentative invariant, however seldom it is broken.
    pub fn strict(mut self, strict: bool) -> Self {
        self.is_strict = strict;
        self
    }

    /// Chooses what tests the candidates.
    pub fn engine(mut self, engine: Processor) -> Self {
        self.resources.engine = engine;
        self
    }
}

/// A relation that held throughout the traces.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invariant {
    /// The name of its template.
    pub template: String,
    /// The full names of its signals.
    pub variables: Vec<String>,
    /// The relation, in the template language.
    pub formula: String,
    /// The instants at which it was tested.
    pub support: u64,
    /// Its program point, in a Daikon trace.
    pub point: Option<String>,
    /// The path of the innermost instance that holds all its signals. It is empty for a table.
    pub scope: String,
    /// How far it is trusted. Only [`Keep::Likely`] gives tentative ones.
    pub tier: Tier,
}

/// How one formula fails on one trace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The formula, as it was written.
    pub formula: String,
    /// The trace's path.
    pub trace: String,
    /// The first failing instant, counted from 0 in that trace.
    pub instant: u64,
    /// That instant's time, if the trace has times.
    pub time: Option<String>,
    /// The instants at which it fails.
    pub count: u64,
}

/// The invariants of `traces`, as `mangrove mine` reports them. Warnings go to the `tracing` log.
pub fn mine(traces: &[impl AsRef<Path>], options: &Options) -> Result<Vec<Invariant>> {
    let paths = owned(traces);
    Job::run(&options.resources, Progress::default(), |job| {
        let mut miner = Miner::new(job, &options.search)?;
        let traces = miner.read(&paths, &options.sampling, [])?;
        traces.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let (list, _) = miner.mine(&traces, options.keep)?;
        let mut invariants = Vec::new();
        for section in list.sections {
            let schema = &section.schema;
            let speller = Speller::full(schema);
            section.invariants.each(|found| {
                invariants.push(Invariant {
                    template: found.wording.template.clone(),
                    variables: found
                        .signals
                        .iter()
                        .map(|&signal| schema.signals[signal].name.clone())
                        .collect(),
                    formula: speller.formula(&found.wording.pattern, &found.signals),
                    support: found.support.unwrap_or(0),
                    point: schema.program_point().map(String::from),
                    scope: schema.common_instance(&found.signals).join("."),
                    tier: found.tier.unwrap_or(Tier::Firm),
                });
                Ok::<(), Error>(())
            })?;
        }
        Ok(invariants)
    })
}

/// Where `traces` break the formulas in the file `invariants`, earliest first, as `mangrove check` reports it.
/// A tentative invariant that is seldom broken is a warning, which goes to the `tracing` log.
pub fn check(
    traces: &[impl AsRef<Path>],
    invariants: impl AsRef<Path>,
    options: &Options,
) -> Result<Vec<Violation>> {
    let paths = owned(traces);
    let invariants = invariants.as_ref();
    Job::run(&options.resources, Progress::default(), |job| {
        let mut list = ListFile::read(invariants)?;
        crate::check::require_formulas(&list)?;
        if options.is_strict {
            list.make_all_firm();
        }
        let traces = crate::check::read(job, &paths, &options.sampling, &mut list)?;
        traces.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let checked = crate::check::check(&traces, &list.entries, Settings::FIRST_FAILURES)?;
        checked.idle_runs.iter().for_each(|run| tracing::warn!("{}", idle_run(run)));
        checked.of_severity(Severity::Warning).for_each(|warning| tracing::warn!("{}", describe(warning)));
        let errors = checked.violations.into_iter().filter(|found| found.severity == Severity::Error);
        Ok(errors
            .map(|found| Violation {
                formula: found.formula,
                trace: found.trace,
                instant: found.first.at.instant,
                time: found.first.at.time,
                count: found.count,
            })
            .collect())
    })
}

fn owned(traces: &[impl AsRef<Path>]) -> Vec<PathBuf> {
    traces.iter().map(|trace| trace.as_ref().to_owned()).collect()
}
