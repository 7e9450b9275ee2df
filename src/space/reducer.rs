//! Picks, from candidates that hold, those that the others follow from.

use std::cmp::Reverse;

use itertools::Itertools;
use smallvec::SmallVec;

use super::{Candidate, Covers, Meanings, Space};
use crate::logic::{Claim, ClaimId, CoverId, Effort, Goal, Knowledge, Meaning, Origin, Statements, Weakness};
use crate::trace::ColumnId;

/// A claim that follows from others is of use only as a link in a chain, and links have few columns.
const LINK_COLUMNS: u8 = 3;

/// A candidate, what it says, and where it is tested.
pub struct Stated {
    pub candidate: Candidate,
    /// `None` if the prover cannot read it.
    claim: Option<Claim>,
    pub cover: CoverId,
}

impl Stated {
    /// Whether it is true of any signals that are constant, equal or opposite as these are.
    pub fn is_tautology(&self) -> bool {
        self.claim.as_ref().is_some_and(Claim::is_tautology)
    }
}

pub struct Reducer<'a> {
    space: &'a Space,
    meanings: &'a Meanings,
    covers: &'a Covers<'a>,
    effort: Effort,
    statements: Statements,
}

type Inputs = SmallVec<[Meaning; 6]>;

impl<'a> Reducer<'a> {
    /// `covers` has counted the candidates that will be stated.
    pub fn new(space: &'a Space, meanings: &'a Meanings, covers: &'a Covers<'a>, effort: Effort) -> Self {
        Self { space, meanings, covers, effort, statements: Statements::default() }
    }

    pub fn state(&mut self, candidate: Candidate) -> Stated {
        let dictionary = self.space.dictionary(&candidate);
        let binding = self.space.bind(&candidate);
        let mut claim = None;
        // A family is tested member by member, so in more places than its cover says.
        if dictionary.members.is_empty() {
            let inputs = self.inputs(&binding.columns);
            claim = self.statements.claim(&dictionary.typed.formula.program, &inputs, &binding.parameters);
        }
        Stated { candidate, claim, cover: self.covers.id(binding.columns) }
    }

    /// Whether each of `open` is needed, for all of them to follow from those and from `given`.
    pub fn needed(&mut self, given: &[Stated], open: &[Stated]) -> Vec<bool> {
        let mut needed = vec![true; open.len()];
        let given = given.iter().collect_vec();
        let open = open.iter().collect_vec();
        self.reduce(&given, &open, |_, weakness| weakness, |index, _| needed[index] = false);
        needed
    }

    /// Tells `follows` of each of `open` that follows from others. Those premises are numbered through
    /// `given` and then `open`, and follow from none themselves. Claims are taken by rising `priority`.
    pub fn reduce<K: Ord>(
        &mut self,
        given: &[&Stated],
        open: &[&Stated],
        priority: impl Fn(usize, Weakness) -> K,
        mut follows: impl FnMut(usize, Vec<ClaimId>),
    ) {
        let mut knowledge = Knowledge::new(self.covers, self.effort);
        for (index, stated) in given.iter().enumerate() {
            self.learn(
                &mut knowledge,
                stated,
                Origin { cover: stated.cover, claim: ClaimId::new(index) },
                true,
            );
        }
        for (index, claim) in self.in_order(open, priority) {
            let Stated { candidate, cover, .. } = open[index];
            let binding = self.space.bind(candidate);
            let goal = Goal {
                claim,
                program: &self.space.dictionary(candidate).typed.formula.program,
                inputs: &self.inputs(&binding.columns),
                parameters: &binding.parameters,
                origin: Origin { cover: *cover, claim: ClaimId::new(given.len() + index) },
            };
            match knowledge.consider(&mut self.statements, goal) {
                None => self.learn(&mut knowledge, open[index], goal.origin, true),
                Some(proof) => {
                    follows(index, knowledge.premises(proof));
                    if claim.columns <= LINK_COLUMNS {
                        self.learn(&mut knowledge, open[index], proof, false);
                    }
                }
            }
        }
    }

    /// The claims that the prover can read, with their positions, strongest first.
    fn in_order<'s, K: Ord>(
        &self,
        open: &[&'s Stated],
        priority: impl Fn(usize, Weakness) -> K,
    ) -> Vec<(usize, &'s Claim)> {
        let readable =
            open.iter().enumerate().filter_map(|(index, stated)| Some((index, stated.claim.as_ref()?)));
        let weaknesses = Knowledge::weaknesses(&self.statements, readable.clone().map(|(_, claim)| claim));
        // Of two that say the same, the one that was tested more and reads more simply is kept.
        let key = |&(weakness, (index, _)): &(Weakness, (usize, &Claim))| {
            let template = self.space.catalog.template(open[index].candidate.dictionary);
            let support = self.covers.support(open[index].cover);
            (
                priority(index, weakness),
                Reverse(support),
                template.variables.len(),
                template.expr.size(),
                index,
            )
        };
        weaknesses.into_iter().zip(readable).sorted_by_cached_key(key).map(|(_, claim)| claim).collect()
    }

    fn inputs(&self, columns: &[ColumnId]) -> Inputs {
        columns.iter().map(|&column| self.meanings.of(column).clone()).collect()
    }

    fn learn(&mut self, knowledge: &mut Knowledge<'_>, stated: &Stated, origin: Origin, is_kept: bool) {
        let Some(claim) = &stated.claim else { return };
        let learn = if is_kept { Knowledge::learn } else { Knowledge::learn_link };
        learn(knowledge, &self.statements, claim, origin);

        // What holds at every instant also held at the one before.
        let is_worth_it = claim.columns <= 2 || is_kept && self.effort == Effort::Thorough;
        if let Some(earlier) = is_worth_it.then(|| earlier_columns(self.space, &stated.candidate)).flatten() {
            let program = &self.space.dictionary(&stated.candidate).typed.formula.program;
            let parameters = self.space.bind(&stated.candidate).parameters;
            let inputs = self.inputs(&earlier);
            if let Some(claim) = self.statements.claim(program, &inputs, &parameters) {
                learn(
                    knowledge,
                    &self.statements,
                    &claim,
                    Origin { cover: self.covers.id(earlier), ..origin },
                );
            }
        }
    }
}

/// The columns of a candidate that reads only the present, one instant earlier, if any formula may need them.
pub fn earlier_columns(space: &Space, candidate: &Candidate) -> Option<SmallVec<[ColumnId; 6]>> {
    let formula = &space.dictionary(candidate).typed.formula;
    let applies = !space.hides_instants && space.layout.delays.get(1) == Some(&1) && formula.depth() == 0;
    applies.then(|| {
        formula.variables().map(|variable| space.layout.column(candidate.variables[variable], 1)).collect()
    })
}
