//! The flags that all commands on traces share.

use std::path::Path;

use super::console;
use crate::error::Result;
use crate::job::{Input, Job, Resources, Sampling, Wanted};
use crate::template::syntax::Functions;
use crate::trace::Shape;

#[derive(Debug, clap::Args)]
pub struct TraceOptions {
    #[command(flatten)]
    pub sampling: Sampling,
    #[command(flatten)]
    resources: Resources,
}

impl TraceOptions {
    pub fn run<T: Send>(&self, work: impl FnOnce(&Job) -> Result<T> + Send) -> Result<T> {
        let result = Job::run(&self.resources, console::progress(), work);
        console::clear_progress();
        result
    }

    /// The files that these flags name.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sampling.read.decls.iter().map(|path| &**path)
    }

    /// Reads the selected signals of one trace, for a command that has no formulas of its own.
    pub fn read(&self, job: &Job, trace: &Path) -> Result<Input> {
        job.read(&[trace.into()], self.sampling.clone(), Wanted::default(), &mut Functions::default())
    }
}

/// Shows what reading had to say.
pub fn announce(input: &Input) {
    input.warnings.iter().for_each(console::warning);
    let unclocked = input
        .recordings
        .iter()
        .filter(|recording| recording.shape == Shape::Waveform && recording.clock.is_none());
    if let Some(clock) = unclocked.flat_map(|recording| &recording.likely_clocks).next() {
        console::hint(format!(
            "every timestamp is an instant; `{clock}` looks like a clock, and --clock samples on it"
        ));
    }
}
