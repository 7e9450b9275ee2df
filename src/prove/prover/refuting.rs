//! Looks for runs that break the open lines.

use std::time::Instant;

use itertools::Itertools;

use super::state::Prover;
use crate::error::Result;
use crate::netlist::Deadline;
use crate::prove::bmc::{self, Bounds, Finding, Target};
use crate::prove::counterexample::confirm;
use crate::prove::dump::Run;
use crate::prove::goals::{Fate, Method};
use crate::prove::simulate::{Program, Simulator};
use crate::prove::stimulus::Stimulus;
use crate::prove::subject::Subject;

impl Prover<'_> {
    pub fn simulate(&mut self, deadline: &Deadline) -> Result<()> {
        if !self.uses(Method::Simulation) || self.goals.all.is_empty() {
            return Ok(());
        }
        let Subject { drive, .. } = self.subject;
        let checks = self.goals.all.iter().map(|goal| goal.bit(&self.search)).collect_vec();
        let program =
            Program::new(&self.search, Stimulus::new(&self.search, drive, self.assumptions), drive, &checks);
        self.stats.gates = program.tape.gates.len();
        let Some(simulator) = Simulator::new(&program, self.job, deadline)? else { return Ok(()) };
        self.stats.adapter = self.job.asked_gpu()?.map(|gpu| gpu.name().to_owned());

        let batches = program.batches(self.settings.seed, self.settings.cycles);
        self.job.progress.begin("simulating", Some(batches.len() as u64));
        for batch in batches.into_iter().take_while(|_| !deadline.has_passed()) {
            let started = Instant::now();
            let hits = simulator.run(batch, deadline)?;
            if !deadline.has_passed() {
                self.stats.simulated_cycles += batch.total_cycles();
                self.stats.simulation_seconds += started.elapsed().as_secs_f64();
            }
            let hits =
                hits.into_iter().enumerate().filter_map(|(goal, hit)| Some((goal, hit?))).collect_vec();
            hits.iter().for_each(|&(goal, _)| self.goals.all[goal].fate = Fate::Sometimes);
            let goals = &self.goals;
            let line_of = |&(goal, _): &(usize, _)| goals.all[goal].line;
            let failures = hits
                .into_iter()
                .filter(|hit| goals.all[hit.0].member.is_some() && goals.refutations[line_of(hit)].is_none());
            let earliest = failures.sorted_by_key(|&(_, hit)| hit).unique_by(line_of).collect_vec();
            let runs = earliest.iter().map(line_of).zip(program.runs(batch, &earliest)?).collect();
            self.refute(runs, Method::Simulation)?;
            self.job.progress.advance(1);
        }
        self.log("simulation");
        Ok(())
    }

    /// Takes in lines that the dump violates at these instants, while it keeps the assumptions.
    pub fn add_dumped_failures(&mut self, failures: &[(usize, u64)]) -> Result<()> {
        let mut runs = Vec::new();
        for &(line, instant) in failures {
            let Some(&first) = self.goals.members(line).first() else { continue };
            // The dump was read with its unknowns, which may break a line that zeros in their place keep.
            if !self.subject.meaning.reads_unknown_as_zero {
                self.goals.all[first].fate = Fate::Sometimes;
            }
            runs.extend(self.subject.drive.until(instant).map(|run| (line, run)));
        }
        // Random tests come first, as their runs are shorter.
        runs.retain(|&(line, _)| self.uses(Method::Simulation) && self.goals.refutations[line].is_none());
        self.refute(runs, Method::Simulation)
    }

    pub(super) fn check_bounded(&mut self, cycles: usize, conflicts: u32, deadline: &Deadline) -> Result<()> {
        let goals = self.goals.to_reach();
        self.reach(&goals, &Bounds { cycles, conflicts, deadline })
    }

    pub(super) fn reach(&mut self, goals: &[usize], bounds: &Bounds<'_>) -> Result<()> {
        if !self.uses(Method::Bmc) || goals.is_empty() || bounds.deadline.has_passed() {
            return Ok(());
        }
        self.job.progress.begin("searching", None);
        let target = |&goal: &usize| Target {
            bit: self.goals.all[goal].bit(&self.search),
            from: self.goals.all[goal].searched,
        };
        let findings =
            bmc::search(&self.search, &goals.iter().map(target).collect_vec(), bounds, &self.job.progress);
        let mut runs = Vec::new();
        for (&goal, finding) in goals.iter().zip(findings) {
            let goal = &mut self.goals.all[goal];
            match finding {
                Finding::ClearBefore(cycle) => goal.searched = cycle,
                Finding::Reached(run) => {
                    goal.fate = Fate::Sometimes;
                    goal.searched = usize::MAX;
                    runs.extend(goal.member.map(|_| (goal.line, run)));
                }
            }
        }
        self.refute(runs, Method::Bmc)?;
        self.log(&format!("bounded model checking to {} cycles", bounds.cycles));
        Ok(())
    }

    /// Keeps the runs that `check` agrees with.
    fn refute(&mut self, runs: Vec<(usize, Run)>, method: Method) -> Result<()> {
        let claims = runs.iter().map(|(line, run)| (&self.lines[*line], run)).collect_vec();
        let verdicts = confirm(self.subject, &self.search, &self.assumptions.lines, &claims)?;
        for ((line, run), is_confirmed) in runs.into_iter().zip(verdicts) {
            if is_confirmed {
                self.goals.refutations[line].get_or_insert((run, method));
            } else {
                tracing::debug!("a run does not refute {}", self.lines[line].text);
            }
        }
        Ok(())
    }
}
