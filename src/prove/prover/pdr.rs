//! Gives the open lines to ABC's `pdr`, and checks what it says.

use foldhash::HashSet;
use itertools::Itertools;

use super::state::Prover;
use crate::error::{Error, Result};
use crate::logic::{Bit, Gates};
use crate::netlist::{Abc, Deadline, Node};
use crate::prove::bmc::Bounds;
use crate::prove::goals::{Fate, Method};
use crate::prove::induction::Effort;

/// A goal's first turn lasts so long, and each later one so many times longer.
const FIRST_SECONDS: u64 = 2;
const GROWTH: u64 = 4;
/// Where `pdr` gives up, its cubes of at most so many latches are still tried as lemmas.
const SHORT_CUBE: usize = 5;

impl Prover<'_> {
    /// One goal at a time, as `pdr` gets nowhere with many. Its cubes then go through induction like any lemma.
    pub(super) fn ask_pdr(&mut self, abc: &Abc, conflicts: u32, deadline: &Deadline) -> Result<()> {
        let mut goals = self.goals.to_prove();
        if goals.is_empty() || deadline.has_passed() {
            return Ok(());
        }
        // What it learns of the control logic serves most other lines too.
        goals.sort_by_key(|&goal| (self.goals.all[goal].pdr_turns, !self.is_on_control(goal)));
        self.job.progress.begin("pdr", Some(goals.len() as u64));
        let failure = |&goal: &usize| {
            let bit = self.goals.all[goal].bit(&self.proof);
            self.proof.design.graph.and(bit, self.proof.is_legal)
        };
        let failures = goals.iter().map(failure).collect_vec();
        let asking = deadline.share(0.9);
        let ask = |_: &mut (), position: usize| {
            let seconds = FIRST_SECONDS * GROWTH.pow(self.goals.all[goals[position]].pdr_turns);
            let findings = (!asking.has_passed()).then(|| {
                abc.pdr(self.proof.graph(), failures[position], self.proof.started, seconds, &asking)
            });
            self.job.progress.advance(1);
            findings.transpose().map_err(|cause| Error::new(format!("cannot run ABC: {cause}")))
        };
        let answers = crate::parallel::in_order(goals.len(), || (), ask)?;

        let mut claimed = Vec::new();
        let mut reached = Vec::new();
        let mut cubes = HashSet::default();
        for (&goal, findings) in
            goals.iter().zip(answers).filter_map(|(goal, findings)| Some((goal, findings?)))
        {
            let own = &mut self.goals.all[goal];
            own.pdr_turns += 1;
            if let Some(cycle) = findings.failure {
                own.fate = Fate::Sometimes;
                own.searched = own.searched.max(cycle);
                reached.push((goal, cycle));
            } else if findings.is_complete {
                claimed.push(goal);
                cubes.extend(findings.cubes);
            } else {
                cubes.extend(findings.cubes.into_iter().filter(|cube| cube.len() <= SHORT_CUBE));
            }
        }
        tracing::info!(
            "pdr claims {} of {} goals with {} cubes, and reaches {}",
            claimed.len(),
            goals.len(),
            cubes.len(),
            reached.len()
        );
        if !claimed.is_empty() || !cubes.is_empty() {
            let lemmas = cubes.into_iter().sorted().map(|cube| self.conjunction(&cube)).collect();
            let unproved =
                self.prove(Method::Pdr, &claimed, lemmas, Effort { depth: 1, conflicts }, deadline);
            self.lemmas.extend(unproved);
        }
        let cycles = reached.iter().map(|&(_, cycle)| cycle + 1).max().unwrap_or(0);
        self.reach(
            &reached.into_iter().map(|(goal, _)| goal).collect_vec(),
            &Bounds { cycles, conflicts, deadline },
        )
    }

    /// A cube of `pdr`'s, in which a latch with no initial value is false in the first cycle.
    fn conjunction(&mut self, cube: &[Bit]) -> Bit {
        let graph = &mut self.proof.design.graph;
        let literal = |&bit: &Bit| match graph.node(bit) {
            Node::Latch { initial: None, .. } => {
                graph.and(bit ^ !bit.sign(), self.proof.started) ^ !bit.sign()
            }
            _ => bit,
        };
        let literals = cube.iter().map(literal).collect_vec();
        graph.all(literals)
    }
}
