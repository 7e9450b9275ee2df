//! A list in memory.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Invariant, Options, Trace, trace};
use crate::error::{Error, Result, bail};
use crate::job::Job;
use crate::list::{self, ListFile, Proof};
use crate::mine::Miner;
use crate::read::Input;
use crate::report;

/// Invariants, with the options under which they hold and the widths of their signals.
#[derive(Clone)]
pub struct List {
    /// What messages call it.
    origin: String,
    /// The file that it was loaded from.
    pub(super) path: Option<PathBuf>,
    /// It is kept as a file would hold it, so that it means just what it does once it is saved and loaded.
    bytes: Arc<[u8]>,
    invariants: Vec<Invariant>,
    /// Where each of those is among the formulas of `bytes`.
    positions: Vec<usize>,
    /// Whether they are all of them.
    is_whole: bool,
}

impl List {
    /// What `mangrove mine` finds. With `--output` it is also written there, and a page then has waveforms.
    pub fn mine(traces: impl IntoIterator<Item = impl Into<Trace>>, options: &Options) -> Result<Self> {
        let inputs = trace::inputs(traces);
        options.run_as("mine", &inputs, &[], |job| {
            let list = mine(job, &inputs, options)?;
            let mut json = Vec::new();
            report::json::invariants(&mut json, &list, None).map_err(Error::new)?;
            Ok(Self::new("<mined list>".into(), json, Invariant::all_of(&list)))
        })
    }

    /// Reads the text or JSON that was saved of a list, or formulas written by hand.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| Error::io("read", path, &cause))?;
        let list = Self::of_bytes(path.display().to_string(), bytes)?;
        Ok(Self { path: std::path::absolute(path).ok(), ..list })
    }

    /// As [`List::load`], of what the file would hold.
    pub fn parse(text: &str) -> Result<Self> {
        Self::of_bytes("<list>".into(), text.into())
    }

    /// In the order of the list.
    pub fn invariants(&self) -> &[Invariant] {
        &self.invariants
    }

    /// Keeps the invariants that `is_kept` accepts. It is asked of each once, in order. If an assumption goes, so do
    /// the marks of the proofs that rest on it.
    pub fn retain(&mut self, mut is_kept: impl FnMut(&Invariant) -> bool) {
        let count = self.invariants.len();
        let assumptions = self.assumptions();
        let lines = self.invariants.drain(..).zip(self.positions.drain(..));
        let kept = lines.filter(|(invariant, _)| is_kept(invariant)).unzip();
        (self.invariants, self.positions) = kept;
        self.is_whole &= self.invariants.len() == count;
        if self.assumptions() < assumptions {
            self.invariants.iter_mut().for_each(|invariant| invariant.proof = None);
        }
    }

    fn assumptions(&self) -> usize {
        self.invariants.iter().filter(|invariant| invariant.proof == Some(Proof::Assumed)).count()
    }

    /// Writes it, whole or not at all, in the format that the extension names, or else as text.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.export(path, None::<Trace>, &Options::default())
    }

    /// Writes it as `mangrove export` does. The `traces`, if any, give the widths that it lacks and a page's waveforms.
    pub fn export(
        &self,
        path: impl AsRef<Path>,
        traces: impl IntoIterator<Item = impl Into<Trace>>,
        options: &Options,
    ) -> Result<()> {
        let inputs = trace::inputs(traces);
        let flags = &options.flags;
        let scope = flags.scope.as_deref();
        let output = flags.list_output(Some(path.as_ref()))?;
        flags.probe(output.path(), &inputs, &[])?;
        options.run(|job| {
            let mut file = self.to_file()?;
            file.sampling = flags.sampling.or(&file.sampling);
            let read = || crate::check::read(job, &inputs, &flags.sampling, &mut file);
            let traces = (!inputs.is_empty()).then(read).transpose()?;
            traces.iter().for_each(|traces| traces.announce());
            let list = output.resolve(&file, traces.as_ref(), scope)?;
            job.progress.go_on()?;
            output.write(&list, traces.as_ref(), scope, None, &job.progress)
        })
    }

    /// A file that holds just this list.
    pub(super) fn saved(&self) -> Result<&Path> {
        let holds_it =
            |path: &&Path| self.is_whole && std::fs::read(path).is_ok_and(|now| *now == *self.bytes);
        let Some(path) = self.path.as_deref().filter(holds_it) else {
            bail!(
                "{}: --slurm needs a file that the nodes can read; save the list, and load that",
                self.origin
            )
        };
        Ok(path)
    }

    pub(super) fn to_file(&self) -> Result<ListFile> {
        let mut file = ListFile::parse(self.origin.clone(), self.bytes.to_vec())?;
        let entries = file.entries.into_iter().enumerate();
        let kept = entries.filter(|(position, _)| self.positions.binary_search(position).is_ok());
        file.entries = kept.map(|(_, entry)| entry).collect();
        for (entry, invariant) in file.entries.iter_mut().zip(&self.invariants) {
            entry.findings.proof = invariant.proof;
        }
        Ok(file)
    }

    fn of_bytes(origin: String, bytes: Vec<u8>) -> Result<Self> {
        // A job's threads have the stack that a deep formula needs.
        let invariants = Options::from_flags(["--threads=1"])?
            .run(|_| Ok(Invariant::all_in(&ListFile::parse(origin.clone(), bytes.clone())?)))?;
        Ok(Self::new(origin, bytes, invariants))
    }

    fn new(origin: String, bytes: Vec<u8>, invariants: Vec<Invariant>) -> Self {
        let positions = (0..invariants.len()).collect();
        Self { origin, path: None, bytes: bytes.into(), invariants, positions, is_whole: true }
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.invariants).finish()
    }
}

/// Mines the traces, and writes `--output` if that is given.
pub(super) fn mine(job: &Job, inputs: &[Input], options: &Options) -> Result<list::List> {
    let flags = &options.flags;
    let scope = flags.scope.as_deref();
    let output = flags.list_output(flags.output.as_deref())?;
    flags.probe(output.path(), inputs, &[])?;

    let mut miner = Miner::new(job, &flags.search)?;
    let traces = miner.read_scope(inputs, &flags.sampling, scope, Vec::new())?;
    traces.announce();
    output.require_fit(&traces, scope)?;
    let (list, _) = miner.mine(&traces, flags.keep)?;
    let list = output.chosen(list);

    job.progress.go_on()?;
    if output.path().is_some() {
        output.write(&list, Some(&traces), scope, None, &job.progress)?;
    }
    Ok(list)
}
