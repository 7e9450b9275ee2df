//! Finds the signals that cross an instance's boundary. A dump gives no directions, but it shows a port twice.

use foldhash::HashMap;
use itertools::Itertools;

use super::Preview;
use crate::error::{Result, bail};
use crate::trace::{ColumnId, Signal};

impl Preview {
    /// The full names of the ports of the instances whose path is `scope`, or ends in it.
    pub fn ports(&self, scope: &str) -> Result<Vec<String>> {
        let signals = &self.trace.signals;
        let ending = format!(".{scope}");
        let is_own = |signal: &Signal| format!(".{}", signal.instance().join(".")).ends_with(&ending);
        let by_instance = (0..signals.len())
            .filter(|&signal| is_own(&signals[signal]))
            .into_group_map_by(|&signal| signals[signal].instance());
        if by_instance.is_empty() {
            bail!("{}: --scope `{scope}` matches no instance that has signals", self.trace.path);
        }

        let mut ports = Vec::new();
        for (instance, own) in by_instance {
            let is_around = |&signal: &usize| {
                signals[signal].instance_depth < instance.len()
                    && instance.starts_with(signals[signal].instance())
            };
            let outside: HashMap<Vec<u64>, Vec<usize>> = (0..signals.len())
                .filter(is_around)
                .into_group_map_by(|&signal| self.identity(signal))
                .into_iter()
                .collect();
            for (identity, equals) in own.into_iter().into_group_map_by(|&signal| self.identity(signal)) {
                // Icarus gives a register and the port that it drives two codes, and only their values tie them.
                let Some(outer) = outside.get(&identity) else { continue };
                let is_plain = |&signal: &usize| {
                    signals[signal].is_port
                        || outer.iter().any(|&other| signals[other].leaf() == signals[signal].leaf())
                };
                let varies = self.trace.table.summary(equals[0] as ColumnId).constant().is_none();
                let shortest = equals
                    .iter()
                    .copied()
                    .min_by_key(|&signal| signals[signal].name.len())
                    .filter(|_| varies);
                let plain = equals.iter().copied().filter(is_plain).collect_vec();
                ports.extend(if plain.is_empty() { Vec::from_iter(shortest) } else { plain });
            }
        }
        if ports.is_empty() {
            bail!(
                "{}: --ports: the dump shows no signal of `{scope}` outside it, so it does not tell the ports\n\
                 dump the instance around it too, or name the ports with --signals",
                self.trace.path
            );
        }
        Ok(ports.into_iter().sorted().map(|port| signals[port].name.clone()).collect())
    }
}
