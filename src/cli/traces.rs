//! The flags that all commands on traces share.

use std::path::Path;

use super::console;
use crate::cluster::{ClusterOptions, Invocation};
use crate::error::{Result, bail};
use crate::job::{Job, Resources, Sampling};
use crate::template::syntax::Functions;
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

    /// The same, on the `cluster` if that is asked for.
    pub fn run_on<T: Send>(
        &self,
        cluster: &ClusterOptions,
        invocation: Invocation<'_>,
        work: impl FnOnce(&Job) -> Result<T> + Send,
    ) -> Result<T> {
        let result = cluster.run(invocation, &self.resources, console::progress(), work);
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
}
