//! The methods at work on one list, and the order in which they get the time.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use itertools::Itertools;

use super::assume::Assumptions;
use super::bmc::{self, Bounds, Finding, Target};
use super::counterexample::confirm;
use super::dump::{Agreement, Comparison, Run};
use super::goals::{Fate, Goal, Goals, Method};
use super::induction::{Effort, Hypotheses, Induction, Standing};
use super::lemmas::{self, Lemmas};
use super::line::Line;
use super::model::{Model, NARROW_BITS, Purpose};
use super::settings::{Settings, Stats};
use super::simulate::{Program, Simulator};
use super::stimulus::Stimulus;
use super::subject::Subject;
use super::verdict::{Status, Verdict};
use crate::error::{Error, Result};
use crate::job::Job;
use crate::logic::{Bit, Gates};
use crate::netlist::{Abc, Deadline, Node};
use crate::schema::SignalId;

/// The goals that are tried by themselves first, so that a short time limit leaves the best lines settled.
const BEST_GOALS: usize = 64;
/// Each round looks this many times further, and tries this many times harder.
const GROWTH: usize = 4;
const ROUNDS: u32 = 4;
const QUICK: Effort = Effort { depth: 1, conflicts: 5_000 };
/// Fewer lemmas take about as long as so many.
const FEWEST_TIMED: usize = 1_000;
const FIRST_CYCLES: usize = 8;
const FIRST_PDR_SECONDS: u64 = 2;
/// Where `pdr` gives up, its cubes of at most so many latches are still tried as lemmas.
const SHORT_CUBE: usize = 5;

const UNPROVABLE: &str =
    "some run breaks it, but that may take certain values in unknown state or a large memory";

pub struct Prover<'a> {
    job: &'a Job,
    subject: &'a Subject<'a>,
    settings: &'a Settings,
    assumptions: &'a Assumptions,
    lines: &'a [Line],
    pub search: Model,
    proof: Model,
    goals: Goals,
    /// Bits of the proof's model that are never true, and those that may yet be shown so.
    facts: Vec<Bit>,
    lemmas: Vec<Bit>,
    /// Bits of that model that random tests have made true.
    reached: HashSet<Bit>,
    /// A time in which induction on all goals did not come to an end.
    too_short: Duration,
    pub stats: Stats,
    pub lacks_abc: bool,
}

impl<'a> Prover<'a> {
    pub fn new(
        job: &'a Job,
        subject: &'a Subject<'a>,
        settings: &'a Settings,
        assumptions: &'a Assumptions,
        lines: &'a [Line],
        is_assumed: &[bool],
    ) -> Result<Self> {
        let model = |purpose: Purpose| Model::new(subject, purpose, &assumptions.lines, lines);
        let (search, proof) = rayon::join(|| model(Purpose::Search), || model(Purpose::Proof));
        let search = search?;
        let proof = proof?;
        tracing::info!(
            "the models have {} and {} nodes",
            search.graph().nodes().len(),
            proof.graph().nodes().len()
        );
        let goals = Goals::new(&search, is_assumed);
        let Comparison { instants, agreement } = &subject.comparison;
        let stats = Stats {
            compared_instants: *instants,
            signals_with_other_unknowns: agreement.iter().filter(|&&own| own != Agreement::Same).count(),
            ..Stats::default()
        };
        Ok(Self {
            job,
            subject,
            settings,
            assumptions,
            lines,
            search,
            proof,
            goals,
            facts: Vec::new(),
            lemmas: Vec::new(),
            reached: HashSet::default(),
            too_short: Duration::ZERO,
            stats,
            lacks_abc: false,
        })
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

    /// Cheap methods come first. Then all take turns, each round with more effort, while anything is open.
    pub fn settle(&mut self, deadline: &Deadline) -> Result<()> {
        self.check_bounded(FIRST_CYCLES, QUICK.conflicts, &deadline.share(0.05))?;
        let Lemmas { simple, mut exclusions, reached } = self.mine_lemmas(&deadline.share(0.1));
        self.reached = reached;
        let best = self.goals.open().into_iter().take(BEST_GOALS).collect_vec();
        self.induct(Method::Induction, &best, Effort { depth: 2, ..QUICK }, &deadline.share(0.05));
        self.deduce(Method::Induction, QUICK, &deadline.share(0.2));

        let method = if self.uses(Method::Lemmas) { Method::Lemmas } else { Method::Induction };
        let started = Instant::now();
        let tried = simple.len().max(FEWEST_TIMED);
        self.lemmas = simple;
        self.induct(Method::Lemmas, &[], QUICK, &deadline.share(0.2));
        // An induction that is cut short proves nothing, so it gets only as many lemmas as there is time for.
        let affordable = 0.4 * tried as f64 * deadline.left().div_duration_f64(started.elapsed());
        let later = exclusions.split_off(exclusions.len().min(affordable as usize));
        self.lemmas.extend(exclusions);
        self.induct_on_control(method, deadline);
        self.lemmas.extend(later);

        let mut effort = QUICK;
        for _ in 0..2 {
            self.induct_on_all(method, &mut effort, &deadline.share(0.1));
        }

        let abc = self.uses(Method::Pdr).then(Abc::find).flatten();
        self.lacks_abc = self.uses(Method::Pdr) && abc.is_none();
        for round in 1..=ROUNDS {
            let growth = GROWTH.pow(round);
            effort.conflicts = QUICK.conflicts * growth as u32;
            self.check_bounded(FIRST_CYCLES * growth, effort.conflicts, &deadline.share(0.08))?;
            if let Some(abc) = &abc {
                let known = self.facts.len();
                self.ask_pdr(abc, effort.conflicts, &deadline.share(0.4))?;
                if self.facts.len() > known {
                    self.induct_on_control(method, deadline);
                }
            }
            self.deduce(method, Effort { depth: 2 << round, ..effort }, &deadline.share(0.2));
            self.induct_on_all(method, &mut effort, &deadline.share(0.5));
        }
        Ok(())
    }

    /// The lemmas and the lines on narrow signals touch a small part of the model, so they are far cheaper by
    /// themselves. Most other lines then follow from them.
    fn induct_on_control(&mut self, method: Method, deadline: &Deadline) {
        let mut goals = self.goals.open();
        goals.retain(|&goal| self.is_on_control(goal));
        self.induct(method, &goals, QUICK, &deadline.share(0.8));
        for depth in [1, 2] {
            self.deduce(method, Effort { depth, ..QUICK }, &deadline.share(0.6));
        }
    }

    /// Doubles the depth for the next call if this one comes to an end. If not, the next needs far more time.
    fn induct_on_all(&mut self, method: Method, effort: &mut Effort, deadline: &Deadline) {
        let allowed = deadline.left();
        if allowed < self.too_short * GROWTH as u32 {
            return;
        }
        self.induct(method, &self.goals.open(), *effort, deadline);
        match deadline.has_passed() {
            true => self.too_short = allowed,
            false => effort.depth *= 2,
        }
    }

    fn is_on_control(&self, goal: usize) -> bool {
        let Goal { line, member, .. } = self.goals.all[goal];
        let Some(formula) = member.map(|member| &self.lines[line].members[member]) else { return false };
        let is_narrow = |signal: SignalId| self.subject.wiring.nets(signal).len() <= NARROW_BITS;
        formula.monitors().next().is_none() && formula.signals().into_iter().all(is_narrow)
    }

    /// Of a line that is not assumed.
    pub fn verdict(&self, line: usize) -> Verdict {
        if let Err(reason) = &self.search.checks[line] {
            return Verdict { reason: Some(reason.clone()), ..Verdict::plain(Status::Unsupported) };
        }
        match (&self.goals.refutations[line], self.goals.proof(line)) {
            (Some((run, method)), _) => Verdict {
                method: Some(*method),
                counterexample: Some(run.clone()),
                ..Verdict::plain(Status::Refuted)
            },
            (None, method @ Some(_)) => {
                Verdict { method, is_vacuous: self.goals.is_vacuous(line), ..Verdict::plain(Status::Proved) }
            }
            (None, None) => {
                let reason = self.goals.is_unprovable(line).then(|| UNPROVABLE.to_owned());
                Verdict { reason, ..Verdict::plain(Status::Open) }
            }
        }
    }

    fn uses(&self, method: Method) -> bool {
        self.settings.methods.contains(&method)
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

    fn check_bounded(&mut self, cycles: usize, conflicts: u32, deadline: &Deadline) -> Result<()> {
        let goals = self.goals.to_reach();
        self.reach(&goals, &Bounds { cycles, conflicts, deadline })
    }

    fn reach(&mut self, goals: &[usize], bounds: &Bounds<'_>) -> Result<()> {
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

    fn mine_lemmas(&mut self, deadline: &Deadline) -> Lemmas {
        if !self.uses(Method::Lemmas) || self.goals.to_prove().is_empty() || deadline.has_passed() {
            return Lemmas::default();
        }
        self.job.progress.begin("lemmas", None);
        let open = self.goals.all.iter().filter(|goal| goal.fate == Fate::Open);
        let watched =
            open.flat_map(|goal| goal.falsehood(&self.proof).into_iter().chain([goal.bit(&self.proof)]));
        let watched = watched.collect_vec();
        let Self { proof, subject, assumptions, settings, .. } = self;
        let lemmas = lemmas::mine(proof, &subject.drive, assumptions, &watched, settings.seed, deadline);
        for goal in self.goals.all.iter_mut().filter(|goal| lemmas.reached.contains(&goal.bit(proof))) {
            goal.fate = Fate::Sometimes;
        }
        lemmas
    }

    /// Proves the goals that follow from the facts. They add nothing to those, and would only slow the solver.
    fn deduce(&mut self, method: Method, effort: Effort, deadline: &Deadline) {
        let goals = self.goals.to_prove();
        if self.uses(method) && !goals.is_empty() && !deadline.has_passed() {
            self.attempt(method, &goals, Vec::new(), Hypotheses::Facts, effort, deadline);
            self.log(&format!("deduction at depth {}", effort.depth));
        }
    }

    /// Tries these goals with the lemmas so far. A goal that changes no verdict is a lemma too.
    fn induct(&mut self, method: Method, goals: &[usize], effort: Effort, deadline: &Deadline) {
        if !self.uses(method) || self.goals.to_prove().is_empty() || deadline.has_passed() {
            return;
        }
        let falsehoods = goals.iter().filter_map(|&goal| self.goals.all[goal].falsehood(&self.proof));
        let falsehoods = falsehoods.filter(|bit| method == Method::Lemmas && !self.reached.contains(bit));
        let falsehoods: HashSet<Bit> = falsehoods.collect();
        let lemmas = self.lemmas.drain(..).chain(falsehoods.iter().copied().sorted()).collect();
        self.lemmas = self.prove(method, goals, lemmas, effort, deadline);
        self.lemmas.retain(|lemma| !falsehoods.contains(lemma));
    }

    /// Settles what it can of the goals. Gives the standing of each goal's bit, and then of each lemma.
    fn attempt(
        &mut self,
        method: Method,
        goals: &[usize],
        lemmas: Vec<Bit>,
        hypotheses: Hypotheses,
        effort: Effort,
        deadline: &Deadline,
    ) -> Vec<(Bit, Standing)> {
        let claims =
            goals.iter().map(|&goal| self.goals.all[goal].bit(&self.proof)).chain(lemmas).collect_vec();
        if claims.is_empty() || deadline.has_passed() {
            return claims.into_iter().map(|claim| (claim, Standing::Unproved)).collect();
        }
        self.job.progress.begin("proving", None);
        let induction = Induction {
            model: &self.proof,
            stimulus: &Stimulus::new(&self.proof, &self.subject.drive, self.assumptions),
            facts: &self.facts,
            claims: &claims,
            hypotheses,
            effort,
            deadline,
            progress: &self.job.progress,
        };
        let standings = induction.run();
        for (&goal, standing) in goals.iter().zip(&standings) {
            self.goals.all[goal].fate = match standing {
                Standing::Proved => Fate::Never(method),
                Standing::False => Fate::Sometimes,
                Standing::Unproved => Fate::Open,
            };
        }
        claims.into_iter().zip(standings).collect()
    }

    /// What it proves by mutual induction joins the facts. It gives back the lemmas that are still undecided.
    fn prove(
        &mut self,
        method: Method,
        goals: &[usize],
        lemmas: Vec<Bit>,
        effort: Effort,
        deadline: &Deadline,
    ) -> Vec<Bit> {
        let claims = self.attempt(method, goals, lemmas, Hypotheses::FactsAndClaims, effort, deadline);
        let having = |wanted: Standing, skipped: usize| {
            claims[skipped..].iter().filter(move |(_, own)| *own == wanted).map(|&(claim, _)| claim)
        };
        self.facts.extend(having(Standing::Proved, 0));
        self.stats.lemmas += having(Standing::Proved, goals.len()).count();
        self.log(&format!("induction at depth {} on {} claims", effort.depth, claims.len()));
        having(Standing::Unproved, goals.len()).collect()
    }

    /// One goal at a time, as `pdr` gets nowhere with many. Its cubes then go through induction like any lemma.
    fn ask_pdr(&mut self, abc: &Abc, conflicts: u32, deadline: &Deadline) -> Result<()> {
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
            let seconds = FIRST_PDR_SECONDS * (GROWTH as u64).pow(self.goals.all[goals[position]].pdr_turns);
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

    fn log(&self, after: &str) {
        let lines = 0..self.lines.len();
        let proved = lines.clone().filter(|&line| self.goals.proof(line).is_some()).count();
        let refuted = self.goals.refutations.iter().flatten().count();
        tracing::info!("after {after}: {proved} proved, {refuted} refuted, {} facts", self.facts.len());
    }
}
