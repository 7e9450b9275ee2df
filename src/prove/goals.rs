//! What is to be settled, and how far that has come.

use itertools::Itertools;
use serde::Serialize;

use super::dump::Run;
use super::model::Model;
use crate::logic::{Bit, Gates};

/// A way to settle a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Refute by random tests, and by the dump itself
    Simulation,
    /// Refute by bounded model checking
    Bmc,
    /// Prove by mutual induction over the list
    Induction,
    /// Prove by induction with lemmas that are mined from random tests
    Lemmas,
    /// Prove with lemmas from ABC's pdr, if ABC is installed
    Pdr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Open,
    /// Its bit is never true.
    Never(Method),
    /// It is true in some run of the proof's model. That need not be one that a simulator gives.
    Sometimes,
}

/// The question whether a bit can be true: that a member of a line fails, or that the line is put to the test.
pub struct Goal {
    pub line: usize,
    /// `None` for the test.
    pub member: Option<usize>,
    pub fate: Fate,
    /// The first cycle that bounded model checking has not cleared.
    pub searched: usize,
    /// How often `pdr` has had it.
    pub pdr_turns: u32,
}

/// Lines come in the list's order, which is by rank. The questions of tests come after all others.
pub struct Goals {
    pub all: Vec<Goal>,
    /// For each line.
    pub refutations: Vec<Option<(Run, Method)>>,
    /// For each line, the positions of its members' goals.
    members: Vec<Vec<usize>>,
}

impl Goal {
    /// Its bit, but in reset too. What a line says of a register that no reset clears is inductive only so.
    pub fn falsehood(&self, model: &Model) -> Option<Bit> {
        Some(model.checks[self.line].as_ref().ok()?.falsehoods[self.member?])
    }

    pub fn bit(&self, model: &Model) -> Bit {
        match (&model.checks[self.line], self.member) {
            (Ok(checks), Some(member)) => checks.failures[member],
            (Ok(checks), None) => checks.fires,
            // Both models support the same lines, and only those have goals. This one could never be proved.
            (Err(_), _) => model.graph().constant(true),
        }
    }
}

impl Goals {
    /// For the lines that the model supports, and that are not assumed.
    pub fn new(model: &Model, is_assumed: &[bool]) -> Self {
        let lines = model.checks.iter().enumerate().filter(|&(line, _)| !is_assumed[line]);
        let lines = lines.filter_map(|(line, checks)| Some((line, checks.as_ref().ok()?.failures.len())));
        let failures =
            lines.clone().flat_map(|(line, members)| (0..members).map(move |member| (line, Some(member))));
        let questions = failures.chain(lines.map(|(line, _)| (line, None)));
        let all = questions
            .map(|(line, member)| Goal { line, member, fate: Fate::Open, searched: 0, pdr_turns: 0 })
            .collect_vec();
        let mut members = vec![Vec::new(); is_assumed.len()];
        all.iter()
            .positions(|goal| goal.member.is_some())
            .for_each(|goal| members[all[goal].line].push(goal));
        Self { all, refutations: vec![None; is_assumed.len()], members }
    }

    pub fn members(&self, line: usize) -> &[usize] {
        &self.members[line]
    }

    /// The method that proved the last of its members.
    pub fn proved_by(&self, line: usize) -> Option<Method> {
        let method =
            |&goal: &usize| if let Fate::Never(method) = self.all[goal].fate { Some(method) } else { None };
        let methods: Vec<Method> = self.members[line].iter().map(method).collect::<Option<_>>()?;
        methods.into_iter().max_by_key(|&method| method as u8)
    }

    pub fn is_unprovable(&self, line: usize) -> bool {
        self.members[line].iter().any(|&goal| self.all[goal].fate == Fate::Sometimes)
    }

    pub fn is_vacuous(&self, line: usize) -> bool {
        self.all
            .iter()
            .rev()
            .any(|goal| goal.line == line && goal.member.is_none() && matches!(goal.fate, Fate::Never(_)))
    }

    pub fn open(&self) -> Vec<usize> {
        self.all.iter().positions(|goal| goal.fate == Fate::Open).collect()
    }

    /// Those whose proof would change a verdict.
    pub fn to_prove(&self) -> Vec<usize> {
        self.wanted(|goal| goal.fate == Fate::Open && !self.is_unprovable(goal.line))
    }

    /// Those for which a run would change a verdict.
    pub fn to_reach(&self) -> Vec<usize> {
        self.wanted(|goal| {
            goal.searched < usize::MAX
                && (goal.fate == Fate::Open || goal.fate == Fate::Sometimes && goal.member.is_some())
        })
    }

    /// Whether a line is ever tested matters only once it is proved.
    fn wanted(&self, is_wanted: impl Fn(&Goal) -> bool) -> Vec<usize> {
        let matters = |goal: &Goal| {
            self.refutations[goal.line].is_none()
                && (goal.member.is_some() || self.proved_by(goal.line).is_some())
        };
        self.all.iter().positions(|goal| matters(goal) && is_wanted(goal)).collect()
    }
}
