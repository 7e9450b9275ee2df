//! Picks, from findings, those that the others follow from.
//!
//! Inference scans only these, and `--keep minimal` reports only these.

use std::cmp::Reverse;

use itertools::Itertools;
use smallvec::SmallVec;

use super::{Finding, Meanings, Space};
use crate::logic::{Claim, Knowledge, Meaning, Origin, Statements};
use crate::trace::ColumnId;
use crate::view::{Cover, Masks};

/// A finding, what it says, and where it is tested.
pub struct Stated {
    pub finding: Finding,
    /// `None` if the prover cannot read it.
    claim: Option<Claim>,
    pub cover: Cover,
}

impl Stated {
    /// How many columns it is about, once constants and equals are put in.
    pub fn columns(&self) -> usize {
        self.claim.as_ref().map_or(self.finding.signals.len(), |claim| claim.columns.into())
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self.claim.is_some() && self.claim == other.claim && self.cover == other.cover
    }

    /// Whether it is true of any signals that are constant, equal or opposite as these are.
    pub fn is_tautology(&self) -> bool {
        self.claim.as_ref().is_some_and(Claim::is_tautology)
    }
}

pub struct Reducer<'a> {
    space: Space<'a>,
    meanings: &'a Meanings,
    masks: &'a Masks<'a>,
    statements: Statements,
}

type Inputs = SmallVec<[Meaning; 6]>;

impl<'a> Reducer<'a> {
    pub fn new(space: Space<'a>, meanings: &'a Meanings, masks: &'a Masks<'a>) -> Self {
        Self { space, meanings, masks, statements: Statements::default() }
    }

    fn inputs(&self, columns: &[ColumnId]) -> Inputs {
        columns.iter().map(|&column| self.meanings.of(column).clone()).collect()
    }

    pub fn state(&mut self, finding: Finding) -> Stated {
        let (dictionary, bound) = (self.space.dictionary(&finding), self.space.bind(&finding));
        let inputs = self.inputs(&bound.columns);
        // A family is tested member by member, so in more places than its cover says.
        let claim = dictionary
            .members
            .is_empty()
            .then(|| self.statements.claim(&dictionary.typed.formula.program, &inputs, &bound.parameters));
        Stated { finding, claim: claim.flatten(), cover: self.masks.cover(bound.columns) }
    }

    /// Whether each of `open` is needed, for all of them to follow from those and from `given`.
    pub fn needed(&mut self, given: &[Stated], open: &[Stated]) -> Vec<bool> {
        let mut needed = vec![true; open.len()];
        self.reduce(given, open, |index, _| needed[index] = false);
        needed
    }

    /// Tells `follows` of each of `open` that follows, and from which others among `given` and `open`.
    pub fn reduce(&mut self, given: &[Stated], open: &[Stated], mut follows: impl FnMut(usize, &[u32])) {
        let mut knowledge = Knowledge::new(self.masks);
        for (stated, claim) in given.iter().zip(0..) {
            self.learn(&mut knowledge, stated, Origin { cover: stated.cover, claim });
        }
        let readable = open
            .iter()
            .enumerate()
            .filter_map(|(index, stated)| Some((index, stated.claim.as_ref()?)))
            .collect_vec();
        let weaknesses = Knowledge::weaknesses(&self.statements, readable.iter().map(|(_, claim)| *claim));
        // Of two that say the same, the one that was tested more and reads more simply is kept.
        let rank = |&(weakness, &(index, _)): &(_, &(usize, &Claim))| {
            let Stated { finding, cover, .. } = &open[index];
            let template = &self.space.catalog.templates[self.space.dictionary(finding).template];
            (
                weakness,
                Reverse(self.masks.support(*cover)),
                template.variables.len(),
                template.expr.size(),
                index,
            )
        };
        for (_, &(index, claim)) in weaknesses.into_iter().zip(&readable).sorted_by_cached_key(rank) {
            let Stated { finding, cover, .. } = &open[index];
            let origin = Origin { cover: *cover, claim: (given.len() + index) as u32 };
            knowledge.premises.clear();
            let mut implied = knowledge.implies(&self.statements, claim, *cover);
            if !implied {
                let (program, bound) =
                    (&self.space.dictionary(finding).typed.formula.program, self.space.bind(finding));
                let inputs = self.inputs(&bound.columns);
                knowledge.premises.clear();
                if let Some(simpler) = knowledge.under_guard(
                    &mut self.statements,
                    claim,
                    program,
                    (&inputs, &bound.parameters),
                    *cover,
                ) {
                    implied = knowledge.implies(&self.statements, &simpler, *cover);
                    knowledge.learn(&self.statements, &simpler, origin);
                }
            }
            if implied {
                follows(index, &knowledge.premises);
            }
            // What follows is of use only as a link in a chain, and links are short.
            if !implied || claim.columns <= 3 {
                self.learn(&mut knowledge, &open[index], origin);
            }
        }
    }

    fn learn(&mut self, knowledge: &mut Knowledge<'_>, stated: &Stated, origin: Origin) {
        let (Some(claim), view) = (&stated.claim, self.space.view) else { return };
        knowledge.learn(&self.statements, claim, origin);

        // What holds at every instant also held at the one before.
        let formula = &self.space.dictionary(&stated.finding).typed.formula;
        if claim.columns <= 2
            && !view.guarded
            && view.delays.contains(&1)
            && formula.operands.iter().all(|operand| operand.delay == 0)
        {
            let bound = self.space.bind(&stated.finding);
            let earlier: SmallVec<[ColumnId; 6]> =
                bound.columns.iter().map(|&signal| view.column(signal, 1)).collect();
            let inputs = self.inputs(&earlier);
            if let Some(claim) = self.statements.claim(&formula.program, &inputs, &bound.parameters) {
                knowledge.learn(
                    &self.statements,
                    &claim,
                    Origin { cover: self.masks.cover(earlier), ..origin },
                );
            }
        }
    }
}
