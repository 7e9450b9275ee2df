//! Proves the open lines by induction, and keeps the facts and lemmas for that.

use foldhash::HashSet;
use itertools::Itertools;

use super::state::Prover;
use crate::logic::Bit;
use crate::netlist::Deadline;
use crate::prove::goals::{Fate, Method};
use crate::prove::induction::{Effort, Hypotheses, Induction, Standing};
use crate::prove::lemmas::{self, Lemmas};
use crate::prove::stimulus::Stimulus;

impl Prover<'_> {
    pub(super) fn mine_lemmas(&mut self, deadline: &Deadline) -> Lemmas {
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
    pub(super) fn deduce(&mut self, method: Method, effort: Effort, deadline: &Deadline) {
        let goals = self.goals.to_prove();
        if self.uses(method) && !goals.is_empty() && !deadline.has_passed() {
            self.attempt(method, &goals, Vec::new(), Hypotheses::Facts, effort, deadline);
            self.log(&format!("deduction at depth {}", effort.depth));
        }
    }

    /// Tries these goals with the lemmas so far. A goal that changes no verdict is a lemma too.
    pub(super) fn induct(&mut self, method: Method, goals: &[usize], effort: Effort, deadline: &Deadline) {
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

    /// What it proves by mutual induction joins the facts. It gives back the lemmas that are still undecided.
    pub(super) fn prove(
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
}
