//! Places a formula that holds among what was mined: reported, implied, or short of evidence.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use super::{Premise, Standing};
use crate::error::Result;
use crate::evidence::{Evidence, THRESHOLD};
use crate::invariant::{Invariant, Likely, Minimal, likely};
use crate::logic::equivalent;
use crate::search::{Finding, Stated};
use crate::spelling::Speller;
use crate::template::members;
use crate::template::syntax::{Expr, Pattern};

pub struct Judge<'a, 'm> {
    minimal: &'a Minimal<'m>,
    evidence: &'a Evidence<'a>,
    /// The formulas to place.
    riders: Vec<Stated>,
    speller: Speller<'m>,
    likely: Likely,
    /// For each finding and then each rider, the findings that it follows from, if it does.
    premises: Vec<Option<Vec<u32>>>,
}

/// Whether an invariant, or a member of the family that it is, is written as `text`.
pub fn has_member(speller: &Speller<'_>, invariant: &Invariant, text: &str) -> bool {
    let is_it = |member: &Arc<Expr>| speller.formula(&Pattern::of(member), &invariant.signals) == text;
    members(&invariant.statement.expr).iter().any(is_it)
}

impl<'a, 'm> Judge<'a, 'm> {
    pub fn new(
        minimal: &'a mut Minimal<'m>,
        evidence: &'a Evidence<'a>,
        riders: Vec<Finding>,
    ) -> Result<Self> {
        let Minimal { reducer, stated, .. } = &mut *minimal;
        let riders = riders.into_iter().map(|rider| reducer.state(rider)).collect_vec();
        let mut premises = vec![None; stated.len() + riders.len()];
        reducer.reduce(&[], stated, |index, used| premises[index] = Some(used.to_vec()));
        reducer.reduce(stated, &riders, |index, used| premises[stated.len() + index] = Some(used.to_vec()));
        let (speller, likely) = (Speller::short(minimal.space.view.recording), likely(minimal, evidence)?);
        Ok(Self { minimal, evidence, riders, speller, likely, premises })
    }

    pub fn standings(&self) -> Result<Vec<Standing>> {
        self.riders.iter().enumerate().map(|(index, rider)| self.standing(index, rider)).collect()
    }

    fn standing(&self, index: usize, rider: &Stated) -> Result<Standing> {
        let Minimal { stated, needed, .. } = self.minimal;
        let twin =
            stated.iter().positions(|other| other.says_the_same_as(rider)).max_by_key(|&twin| needed[twin]);
        let found = twin.map(|twin| self.named(twin)).or_else(|| self.as_definition(rider));
        if let Some(standing) = found.and_then(|found| self.listed(&found, rider)) {
            return Ok(standing);
        }
        if let Some(premises) = self.grounds(twin.unwrap_or(stated.len() + index)) {
            return Ok(self.follows(rider, &premises));
        }
        let signals = &self.minimal.space.view.recording.signals;
        let skipped = self.read_by(rider).into_iter().find(|&signal| !signals[signal as usize].mined);
        if let (Some(signal), None) = (skipped, twin) {
            return Ok(Standing::NotSelected(self.speller.name(signal).to_owned()));
        }
        let evidence = self.evidence.weigh(std::slice::from_ref(&rider.finding))?[0];
        let is_weak = twin.is_some() || evidence < THRESHOLD;
        Ok(if is_weak { Standing::Weak { evidence: evidence as u64 } } else { Standing::NoTemplate })
    }

    /// A finding as it would be reported.
    fn named(&self, finding: usize) -> Invariant {
        self.minimal.invariant(&self.minimal.named(&self.minimal.stated[finding].finding))
    }

    fn spell(&self, invariant: &Invariant) -> String {
        self.speller.formula(&invariant.statement.pattern, &invariant.signals)
    }

    /// A member of a family is bound to all the family's signals, and reads only some.
    fn read_by(&self, rider: &Stated) -> Vec<u32> {
        let operands = &self.minimal.space.dictionary(&rider.finding).typed.formula.operands;
        operands.iter().map(|operand| rider.finding.signals[operand.variable]).unique().collect()
    }

    /// The constant, equality or opposition that the rider is, perhaps written the other way round.
    fn as_definition(&self, rider: &Stated) -> Option<Invariant> {
        let (space, own) = (self.minimal.space, &rider.finding);
        let program = |finding: &Finding| &space.dictionary(finding).typed.formula.program;
        let is_it = |other: &&Finding| {
            other.signals.iter().sorted().eq(own.signals.iter().sorted())
                && equivalent(
                    (program(other), &space.bind(other).parameters),
                    (program(own), &space.bind(own).parameters),
                )
        };
        let definition = self.minimal.definitions.iter().find(is_it).filter(|_| rider.is_tautology())?;
        Some(self.minimal.invariant(definition))
    }

    /// Its place among the likely invariants, alone or in a family, or among the weak ones.
    fn listed(&self, found: &Invariant, rider: &Stated) -> Option<Standing> {
        let (text, Likely { invariants, weak, repeated }) = (self.spell(found), &self.likely);
        let has_it = |invariant: &Invariant| {
            found.signals.iter().all(|signal| invariant.signals.contains(signal))
                && has_member(&self.speller, invariant, &text)
        };
        let Some(place) = invariants.iter().position(has_it) else {
            if let Some((_, better)) = repeated.iter().find(|(repeated, _)| has_it(repeated)) {
                return Some(Standing::Repeats(better.iter().map(|better| self.spell(better)).collect()));
            }
            let evidence = weak.iter().find(|weak| has_it(weak))?.evidence;
            return Some(Standing::Weak { evidence: evidence.unwrap_or(0.0) as u64 });
        };
        let replaced = self.read_by(rider).into_iter().filter(|signal| !found.signals.contains(signal));
        Some(Standing::Reported {
            rank: place + 1,
            of: invariants.len(),
            formula: self.spell(&invariants[place]),
            given: self.definitions(&replaced.collect_vec(), &found.signals),
        })
    }

    /// The kept findings that a finding or a rider follows from, through any that are implied in turn.
    fn grounds(&self, conclusion: usize) -> Option<Vec<usize>> {
        let (mut pending, mut seen) = (self.premises[conclusion].clone()?, HashSet::default());
        let mut grounds = Vec::new();
        while let Some(premise) = pending.pop() {
            match &self.premises[premise as usize] {
                _ if !seen.insert(premise) => {}
                Some(further) => pending.extend(further),
                None => grounds.push(premise as usize),
            }
        }
        grounds.sort_unstable();
        // Another rider is no part of what was mined.
        grounds.iter().all(|&ground| ground < self.minimal.stated.len()).then_some(grounds)
    }

    fn follows(&self, rider: &Stated, premises: &[usize]) -> Standing {
        let premises = premises.iter().map(|&premise| self.named(premise)).collect_vec();
        let others = premises.iter().flat_map(|premise| &premise.signals).copied().collect_vec();
        let weak = |premise: &Invariant| {
            matches!(self.listed(premise, rider), Some(Standing::Weak { .. } | Standing::Repeats(_)))
        };
        let stated =
            premises.iter().map(|premise| Premise { formula: self.spell(premise), is_weak: weak(premise) });
        let definitions = self.definitions(&self.read_by(rider), &others).into_iter();
        let all = stated.chain(definitions.map(|formula| Premise { formula, is_weak: false }));
        Standing::Follows(all.unique().collect())
    }

    /// The definitions that fix any of `own`, or tie it to another of them or of `others`.
    fn definitions(&self, own: &[u32], others: &[u32]) -> Vec<String> {
        let (definitions, mentioned) = (&self.minimal.definitions, [own, others].concat());
        let touches =
            |definition: &&Finding| definition.signals.iter().any(|signal| mentioned.contains(signal));
        let near = definitions.iter().filter(touches).collect_vec();
        // Two signals of a class are each defined by a third, which links them.
        let uses = near.iter().flat_map(|definition| &definition.signals).counts();
        let is_link = |signal: &u32| mentioned.contains(signal) || uses[signal] > 1;
        let is_needed = |definition: &&&Finding| {
            definition.signals.iter().all(is_link)
                && (definition.signals.iter().any(|signal| own.contains(signal))
                    || !own.is_empty() && definition.signals.iter().any(|signal| !mentioned.contains(signal)))
        };
        near.iter()
            .filter(is_needed)
            .map(|definition| self.spell(&self.minimal.invariant(definition)))
            .collect()
    }
}
