//! `--scope` and `--ports`, which choose the signals to mine by where they are.

use itertools::Itertools;

use super::Miner;
use crate::error::{Error, Result, bail};
use crate::job::Sampling;
use crate::preview::Preview;
use crate::read::{Globs, Input, IntoInput, ReadOptions};
use crate::traces::Traces;

impl<'j> Miner<'j> {
    /// As [`Miner::read`], but a `scope` selects its own signals, unless `--signals` does.
    pub fn read_scope(
        &mut self,
        inputs: &[impl IntoInput],
        sampling: &Sampling,
        scope: Option<&str>,
        named: Vec<String>,
    ) -> Result<Traces<'j>> {
        let mut sampling = sampling.clone();
        if self.options.ports {
            let Some(scope) = scope else {
                bail!("--ports mines the ports of an instance; name it with --scope")
            };
            let ports = self.ports(&Input::expand(inputs)?, &sampling.read, scope)?;
            sampling.read.signals = ports.iter().map(|port| globset::escape(port)).collect();
        }
        let Some(scope) = scope.filter(|_| sampling.read.signals.is_empty()) else {
            return self.read(inputs, &sampling, named);
        };
        let glob = format!("{}.*", globset::escape(scope));
        sampling.read.signals.push(glob.clone());
        // The reader would blame a flag that was not given.
        let reword = |error: Error| {
            error.to_string().replace(&format!("--signals `{glob}`"), &format!("--scope `{scope}`"))
        };
        self.read(inputs, &sampling, named).map_err(|error| Error::new(reword(error)))
    }

    /// The ports of `scope` that `--signals` leaves.
    fn ports(&self, inputs: &[Input], options: &ReadOptions, scope: &str) -> Result<Vec<String>> {
        let preview = Preview::read(self.job, inputs, options, "--ports")?;
        let selected = Globs::new("--signals", &options.signals)?;
        let ports = preview.ports(scope)?.into_iter();
        let ports = ports.filter(|port| options.signals.is_empty() || selected.matches(port));
        let ports = ports.collect_vec();
        if ports.is_empty() {
            bail!("--signals matches none of the ports of `{scope}`");
        }
        // A port that is tied to nothing outside cannot be told from an inner signal, so say what was found.
        let leaves = ports.iter().filter_map(|port| port.rsplit('.').next());
        self.job.progress.note(&format!("--ports chose {}", leaves.unique().join(", ")));
        Ok(ports)
    }
}
