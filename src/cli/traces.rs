//! The flags that all commands on traces share.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::console;
use crate::error::{Error, Result, bail};
use crate::job::{Job, Resources, Sampling};
use crate::mine::Miner;
use crate::preview::Preview;
use crate::read::{self, Globs};
use crate::template::syntax::Functions;
use crate::trace::Shape;
use crate::traces::{Traces, Wanted};

#[derive(Debug, clap::Args)]
pub struct TraceOptions {
    #[command(flatten)]
    pub sampling: Sampling,
    #[command(flatten)]
    pub resources: Resources,
}

impl TraceOptions {
    pub fn run<T: Send>(&self, work: impl FnOnce(&Job) -> Result<T> + Send) -> Result<T> {
        let result = Job::run(&self.resources, console::progress(), work);
        console::clear_progress();
        result
    }

    /// The files that these flags name.
    pub fn files(&self) -> impl Iterator<Item = &Path> + Clone {
        self.sampling.read.decls.iter().map(|path| &**path)
    }

    /// Reads the selected signals of one trace, for a command that has no formulas of its own.
    pub fn read<'j>(&self, job: &'j Job, trace: &Path) -> Result<Traces<'j>> {
        let paths = [trace.to_owned()];
        let traces =
            Traces::open(job, &paths, self.sampling.clone(), Wanted::default(), &mut Functions::default())?;
        if let clocks @ [_, _, ..] = &traces.sampling.read.clocks[..] {
            bail!("this command samples on one clock at a time; choose among {}", clocks.join(", "));
        }
        Ok(traces)
    }

    /// Reads what `miner` needs, and the signals in `named`. A `scope` selects its own, unless `--signals` does.
    pub fn read_to_mine<'j>(
        &self,
        miner: &mut Miner<'j>,
        paths: &[PathBuf],
        scope: Option<&str>,
        named: Vec<String>,
    ) -> Result<Traces<'j>> {
        let mut sampling = self.sampling.clone();
        if miner.options.ports {
            let Some(scope) = scope else {
                bail!("--ports mines the ports of an instance; name it with --scope")
            };
            let preview = Preview::read(miner.job, &read::expand(paths)?, &sampling.read, "--ports")?;
            let selected = Globs::new("--signals", &self.sampling.read.signals)?;
            let ports = preview.ports(scope)?.into_iter();
            let ports = ports.filter(|port| self.sampling.read.signals.is_empty() || selected.matches(port));
            let ports = ports.collect_vec();
            if ports.is_empty() {
                bail!("--signals matches none of the ports of `{scope}`");
            }
            // A port that is tied to nothing outside cannot be told from an inner signal, so say what was found.
            let leaves = ports.iter().filter_map(|port| port.rsplit('.').next());
            console::note(format!("--ports chose {}", leaves.unique().join(", ")));
            sampling.read.signals = ports.iter().map(|port| globset::escape(port)).collect();
        }
        let Some(scope) = scope.filter(|_| sampling.read.signals.is_empty()) else {
            return miner.read(paths, &sampling, named);
        };
        let glob = format!("{}.*", globset::escape(scope));
        sampling.read.signals.push(glob.clone());
        // The reader would blame a flag that was not given.
        let reword = |error: Error| {
            error.to_string().replace(&format!("--signals `{glob}`"), &format!("--scope `{scope}`"))
        };
        miner.read(paths, &sampling, named).map_err(|error| Error::new(reword(error)))
    }
}

/// Shows what reading had to say.
pub fn announce(traces: &Traces<'_>) {
    traces.choices.iter().for_each(console::note);
    traces.warnings.iter().for_each(console::warning);
    let schemas = traces.recordings().map(|recording| recording.schema);
    let unclocked = schemas.filter(|schema| schema.shape == Shape::Waveform && schema.clock.is_none());
    if let Some(clock) = unclocked.flat_map(|schema| &schema.likely_clocks).next() {
        console::hint(format!(
            "every timestamp is an instant; `{clock}` looks like a clock, and --clock samples on it"
        ));
    }
}
