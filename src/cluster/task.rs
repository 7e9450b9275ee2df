//! The part of a task: to answer for its share of the traces, and for those of tasks that are not running.

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use itertools::Itertools;

use super::Patience;
use super::folder::{Folder, Plan, RoundFolder, RoundNames};
use super::slurm::{FOLDER_VARIABLE, TASK_VARIABLE};
use crate::error::{Result, bail};
use crate::job::Pace;
use crate::round::{Cluster, Exchange};

/// A task that hears nothing for this long gives its node back, as its coordinator may have been killed. One
/// that is alive submits it again.
const SILENCE: Duration = Duration::from_secs(30 * 60);

pub struct Task {
    folder: Folder,
    plan: Plan,
    /// Its place in the array, which is also its own share.
    number: usize,
    names: Mutex<RoundNames>,
}

impl Task {
    /// `None` unless a coordinator submitted this process. `command` is as in the plan.
    pub fn of_this_process(command: u64) -> Result<Option<Self>> {
        let Some(path) = std::env::var_os(FOLDER_VARIABLE) else { return Ok(None) };
        let Some(number) = std::env::var(TASK_VARIABLE).ok().and_then(|number| number.parse().ok()) else {
            bail!("{FOLDER_VARIABLE} is set, and {TASK_VARIABLE} is not; only --slurm may set it");
        };
        let folder = Folder::at(Path::new(&path));
        let plan = folder.plan()?;
        if plan.command != command {
            bail!("the program, or a file that the command names, has changed since the run began");
        }
        folder.set_present(number, true)?;
        Ok(Some(Self { folder, plan, number, names: Mutex::new(RoundNames::new(&plan)) }))
    }

    pub fn pace(&self) -> Pace {
        self.plan.pace
    }

    /// Waits until the coordinator has come to the round.
    fn await_question(&self, question: u64) -> Result<RoundFolder> {
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        let name = names.next(question);
        let patience = Patience::new();
        loop {
            let asked = self.folder.round_names()?;
            if asked.contains(&name) {
                return Ok(self.folder.round(&name, &self.plan));
            }
            if asked.iter().any(|other| other.starts_with(&names.prefix())) {
                bail!(
                    "round {} is not the same here as for the coordinator; does this node see other traces?",
                    names.count
                );
            }
            pause(&patience)?;
        }
    }

    /// Its own share first, as it may still hold those traces.
    fn claim_a_share(&self, round: &RoundFolder, wanted: &[usize]) -> Result<Option<usize>> {
        let taken = &round.claimed()? | &round.answered()?;
        let present = self.folder.present_tasks()?;
        let open = wanted.iter().copied().filter(|share| !taken.contains(share));
        let own_first = open.sorted_by_key(|&share| (share < self.number, share));
        for share in own_first.filter(|share| *share == self.number || !present.contains(share)) {
            if round.claim(share, self.number)? {
                return Ok(Some(share));
            }
        }
        Ok(None)
    }
}

impl Cluster for Task {
    fn run(&self, question: u64, traces: &[usize], exchange: &mut dyn Exchange) -> Result<()> {
        let round = self.await_question(question)?;
        let shares = traces.iter().copied().into_group_map_by(|trace| trace % self.plan.shares);
        let wanted = shares.keys().copied().collect_vec();
        let mut patience = Patience::new();
        loop {
            if let Some(total) = round.total()? {
                return exchange.set_total(&total);
            }
            match self.claim_a_share(&round, &wanted)? {
                Some(share) => {
                    round.write_answers(share, shares[&share].iter().map(|&trace| exchange.answer(trace)))?;
                    patience = Patience::new();
                }
                None => pause(&patience)?,
            }
        }
    }
}

fn pause(patience: &Patience) -> Result<()> {
    if patience.waited() > SILENCE {
        bail!("nothing has come from the coordinator for {} minutes", SILENCE.as_secs() / 60);
    }
    patience.pause();
    Ok(())
}
