//! What a caller can ask of a job.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Parser, ValueEnum};
use itertools::Itertools;

use crate::check::CheckOptions;
use crate::cluster::{ClusterOptions, Invocation};
use crate::error::{Error, Result, bail};
use crate::job::{Job, Processor, Resources, Sampling};
use crate::list::Keep;
use crate::mine::MineOptions;
use crate::output::{self, ListOutput};
use crate::progress::{Progress, Watcher};
use crate::read::Input;
use crate::report::sva;
use crate::tier::Tier;

/// How to read traces and what to look for. Each method is the command-line flag of its name, and
/// [`Options::from_flags`] has the other flags.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(super) flags: Flags,
    /// The flags as they were given, for the tasks on a cluster.
    words: Vec<OsString>,
    progress: Progress,
}

// Programs catch panics around calls that borrow their options. A job only counts its progress in them, and a panic
// leaves nothing there that a later job would trust.
impl std::panic::UnwindSafe for Options {}
impl std::panic::RefUnwindSafe for Options {}

/// Those of `mine`, `check` and `export` together.
#[derive(Clone, Debug, Default, Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
pub(super) struct Flags {
    #[arg(short, long)]
    pub output: Option<PathBuf>,
    /// It is text here, as a list and a report have different formats.
    #[arg(long)]
    format: Option<String>,
    #[arg(long)]
    tier: Option<Tier>,
    #[arg(long, value_enum, default_value_t)]
    pub keep: Keep,
    #[arg(long)]
    pub scope: Option<String>,
    #[command(flatten)]
    sva: sva::Options,
    #[command(flatten)]
    pub search: MineOptions,
    #[command(flatten)]
    pub checking: CheckOptions,
    #[command(flatten)]
    pub sampling: Sampling,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

impl Options {
    /// Takes the flags of `mine`, `check` and `export`, as in `["--when", "valid", "--threads=2"]`. A job passes
    /// over those of another command. `--invariants`, `--trace` and `--stats` are not among them, and `--slurm` is an
    /// error, as the library has no command to start on the nodes.
    pub fn from_flags(flags: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self> {
        let words: Vec<OsString> = flags.into_iter().map(Into::into).collect();
        let flags = Flags::try_parse_from(&words).map_err(|refusal| {
            // The paragraphs after the first are about a command line's usage.
            let text = refusal.to_string();
            let cause = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
            Error::new(cause.map(str::trim).join(" "))
        })?;
        Ok(Self { flags, words, progress: Progress::default() })
    }

    /// Adds a pack, a file of templates, or one formula.
    pub fn templates(mut self, source: &str) -> Self {
        self.flags.search.templates.push(source.into());
        self
    }

    /// Takes one instant per rising edge of this signal.
    pub fn clock(mut self, name: &str) -> Self {
        self.flags.sampling.read.clocks = vec![name.into()];
        self
    }

    /// Drops the instants where this formula is true or unknown.
    pub fn reset(mut self, formula: &str) -> Self {
        self.flags.sampling.reset = Some(formula.into());
        self
    }

    /// Adds a glob; only the signals that match one are mined.
    pub fn signals(mut self, glob: &str) -> Self {
        self.flags.sampling.read.signals.push(glob.into());
        self
    }

    /// Under [`Keep::Likely`], also relates signals that no one instance names together.
    pub fn across_scopes(mut self, across_scopes: bool) -> Self {
        self.flags.search.across_scopes = across_scopes;
        self
    }

    /// Chooses which of the invariants that hold are reported.
    pub fn keep(mut self, keep: Keep) -> Self {
        self.flags.keep = keep;
        self
    }

    /// Makes [`check`](crate::check()) report every violation of a tentative invariant, however seldom it is broken.
    pub fn strict(mut self, strict: bool) -> Self {
        self.flags.checking.strict = strict;
        self
    }

    /// Chooses what tests the candidates.
    pub fn engine(mut self, engine: Processor) -> Self {
        self.flags.resources.engine = engine;
        self
    }

    /// Gives a job's progress and warnings to `watcher`, which may also stop it.
    pub fn watcher(mut self, watcher: Arc<dyn Watcher>) -> Self {
        self.progress = Progress::to(watcher);
        self
    }

    pub(super) fn run<T: Send>(&self, work: impl FnOnce(&Job) -> Result<T> + Send) -> Result<T> {
        Job::run(&self.flags.resources, self.progress.clone(), work)
    }

    /// The same, or on a cluster. `work` must take the rounds that the `command` does of these inputs and lists.
    pub(super) fn run_as<T: Send>(
        &self,
        command: &str,
        inputs: &[Input],
        lists: &[&Path],
        work: impl FnOnce(&Job) -> Result<T> + Send,
    ) -> Result<T> {
        let flags = &self.flags;
        if !flags.cluster.slurm {
            return self.run(work);
        }
        if let Some(table) = inputs.iter().find(|input| input.path().is_none()) {
            bail!("{}: --slurm needs files that the nodes can read", table.name().display());
        }
        let mut arguments = [&[command.into()], &self.words[..]].concat();
        for list in lists {
            arguments.extend(["--invariants".into(), list.into()]);
        }
        let traces = paths(inputs);
        arguments.push("--".into());
        arguments.extend(traces.iter().map(Into::into));

        let invocation = Invocation { arguments: &arguments, traces: &traces, files: &flags.files(lists) };
        flags.cluster.run(invocation, &flags.resources, self.progress.clone(), work)
    }
}

impl Flags {
    /// The format that `--format` names, or else the extension of `path`.
    pub fn format<F: ValueEnum>(&self, path: Option<&Path>) -> Result<Option<F>> {
        let parse = |name: &String| {
            F::from_str(name, false).map_err(|_| {
                Error::new(format!("`{name}` is no format; --format chooses among {}", output::names::<F>()))
            })
        };
        output::format(self.format.as_ref().map(parse).transpose()?, path)
    }

    pub fn list_output(&self, path: Option<&Path>) -> Result<ListOutput> {
        let format = self.format(path)?;
        Ok(ListOutput { output: path.map(Path::to_owned), format, tier: self.tier, sva: self.sva })
    }

    /// Fails now if `path` could not be written later, or is among what the job reads.
    pub fn probe(&self, path: Option<&Path>, inputs: &[Input], lists: &[&Path]) -> Result<()> {
        output::probe(path, &paths(inputs), self.files(lists))
    }

    /// What a job reads besides its traces, in the order in which the command has them.
    fn files<'a>(&'a self, lists: &[&'a Path]) -> Vec<&'a Path> {
        let templates = self.search.templates.iter().map(Path::new).filter(|path| !path.is_dir());
        let others = self.checking.waive.iter().chain(&self.sampling.read.decls).map(PathBuf::as_path);
        lists.iter().copied().chain(templates).chain(others).collect()
    }
}

fn paths(inputs: &[Input]) -> Vec<PathBuf> {
    inputs.iter().filter_map(Input::path).map(Path::to_owned).collect()
}
